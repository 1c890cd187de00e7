// Draws the rows of the Browse page on a canvas. A row has a `label`, a `height` in pixels, a
// `draw(context, frame)` method, and optionally `describe(position, heightFraction, frame)` for the tooltip.
// Positions are 0-based. `frame` holds the visible `start` and `end`, the `width`, `toX(position)` and `colors`.

const ROW_GAP = 8;
const LABEL_HEIGHT = 18;
const FONT = "12px system-ui, sans-serif";
const NEGATIVE_RGB = [33, 102, 172];
const POSITIVE_RGB = [178, 24, 43];
const MISSING_RGB = [208, 212, 216];
const FIRST_SCORED_DIAGONAL = 2; // variant effects omit the nearer ones
const GENE_LANE_COUNT = 4;
const GENE_LANE_HEIGHT = 17;
const HIT_RADIUS = 5; // pixels

export const formatPosition = (position) => Math.round(position).toLocaleString("en");
const formatSigned = (value) => value.toFixed(2).replace("-", "−");

/** Maps a value in [-limit, limit] to blue, white and red. */
function toRgb(value, limit) {
  if (value === null) return MISSING_RGB;
  const saturation = Math.min(Math.abs(value) / limit, 1);
  return (value < 0 ? NEGATIVE_RGB : POSITIVE_RGB).map((channel) => 255 + (channel - 255) * saturation);
}

/** Paints a band into the upper triangle of a square image, with the first bin in rows. */
function createBandImage(values, limit) {
  const binCount = values.length;
  const image = new ImageData(binCount, binCount);
  values.forEach((diagonals, row) => {
    diagonals.slice(0, binCount - row).forEach((value, offset) => {
      if (value === null && offset < FIRST_SCORED_DIAGONAL) return;
      image.data.set([...toRgb(value, limit), 255], 4 * (row * binCount + row + offset));
    });
  });
  const canvas = new OffscreenCanvas(binCount, binCount);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function drawColorScale(context, frame, limit) {
  const barWidth = 64;
  const left = frame.width - barWidth - 32;
  const gradient = context.createLinearGradient(left, 0, left + barWidth, 0);
  for (const sign of [-1, 0, 1]) gradient.addColorStop((sign + 1) / 2, `rgb(${toRgb(sign, 1)})`);
  context.fillStyle = gradient;
  context.fillRect(left, -13, barWidth, 8);
  context.fillStyle = frame.colors.grey;
  context.fillText(`+${limit}`, left + barWidth + 4, -5);
  context.textAlign = "right";
  context.fillText(`−${limit}`, left - 4, -5);
}

/** A contact map rotated by 45 degrees. `band.values[i][d]` is the pixel of bins i and i + d. */
export function createMapRow(label, band, { height, limit, isFlipped = false }) {
  const { start, resolution, values } = band;
  const image = createBandImage(values, limit);
  const maxOffset = Math.max(values[0].length - 1, 1);
  return {
    label,
    height,
    drawLegend: (context, frame) => drawColorScale(context, frame, limit),
    draw(context, frame) {
      const halfBinWidth = (frame.toX(resolution) - frame.toX(0)) / 2;
      const stepY = (isFlipped ? height : -height) / maxOffset;
      context.transform(halfBinWidth, stepY, halfBinWidth, -stepY, frame.toX(start), isFlipped ? 0 : height);
      context.imageSmoothingEnabled = false;
      context.drawImage(image, 0, 0);
    },
    describe(position, heightFraction) {
      const halfOffset = ((isFlipped ? heightFraction : 1 - heightFraction) * maxOffset) / 2;
      const centre = (position - start) / resolution;
      const bins = [Math.floor(centre - halfOffset), Math.floor(centre + halfOffset)];
      const value = values[bins[0]]?.[bins[1] - bins[0]];
      if (value == null) return "";
      return `${bins.map((bin) => formatPosition(start + bin * resolution + 1)).join(" × ")}: ${formatSigned(value)}`;
    },
  };
}

/** Arcs whose height is their `probability`, relative to `maxProbability`. Called loops have none. */
export function createLoopRow(label, loops, { height, maxProbability, isFlipped = false }) {
  return {
    label,
    height,
    draw(context, frame) {
      context.strokeStyle = isFlipped ? frame.colors.grey : frame.colors.blue;
      for (const loop of loops) {
        const left = frame.toX((loop.start1 + loop.end1) / 2);
        const right = frame.toX((loop.start2 + loop.end2) / 2);
        const strength = loop.probability == null ? 0.7 : loop.probability / maxProbability;
        const radiusY = (height - 2) * (loop.probability == null ? Math.min(((right - left) / frame.width) ** 0.5 * 1.5, 1) : strength);
        context.globalAlpha = 0.25 + 0.75 * strength;
        context.lineWidth = 0.8 + strength;
        context.beginPath();
        context.ellipse((left + right) / 2, isFlipped ? 0 : height, (right - left) / 2, radiusY, 0, 0, Math.PI, !isFlipped);
        context.stroke();
      }
    },
  };
}

const isNear = (first, second, frame) => Math.abs(frame.toX(first) - frame.toX(second)) <= HIT_RADIUS;

/** Triangles that point along each site's motif, as opaque as its strength. */
export function createSiteRow(label, sites) {
  const height = 22;
  return {
    label,
    height,
    draw(context, frame) {
      for (const { position, strand, strength } of sites) {
        const x = frame.toX(position);
        const y = { 1: 5, 0: 11, "-1": 17 }[strand];
        context.fillStyle = { 1: frame.colors.red, 0: frame.colors.grey, "-1": frame.colors.blue }[strand];
        context.globalAlpha = 0.15 + 0.85 * strength;
        if (strand === 0) context.fillRect(x - 1, y - 3, 2, 6);
        else context.fill(new Path2D(`M${x - 3 * strand} ${y - 5}v10l${7 * strand} -5Z`));
      }
    },
    describe(position, _, frame) {
      const site = sites.filter((other) => isNear(other.position, position, frame)).sort((a, b) => b.strength - a.strength)[0];
      if (!site) return "";
      const orientation = { 1: "forward motif", 0: "no motif", "-1": "reverse motif" }[site.strand];
      return `${formatPosition(site.position + 1)}: ${orientation}, strength ${site.strength.toFixed(2)}`;
    },
  };
}

/** A signal in equal bins from `track.start` to `track.end`, scaled to its maximum. */
export function createTrackRow(track) {
  const height = 30;
  const binSize = (track.end - track.start) / track.values.length;
  const maxValue = Math.max(...track.values) || 1;
  return {
    label: track.name,
    height,
    draw(context, frame) {
      context.fillStyle = frame.colors.line;
      context.fillRect(0, height - 1, frame.width, 1);
      context.fillStyle = frame.colors.ink;
      const barWidth = Math.max(frame.toX(binSize) - frame.toX(0), 1);
      track.values.forEach((value, bin) => {
        context.fillRect(frame.toX(track.start + bin * binSize), height, barWidth, (-height * value) / maxValue);
      });
    },
  };
}

/** Genes with their names, packed into lanes. A gene that fits in no lane is only a tick with a tooltip. */
export function createGeneRow(genes, highlightedName) {
  const isHighlighted = (gene) => gene.name.toLowerCase() === highlightedName.toLowerCase();
  const orderedGenes = [...genes.filter(isHighlighted), ...genes.filter((gene) => !isHighlighted(gene))];
  return {
    label: "Genes",
    height: 8 + GENE_LANE_COUNT * GENE_LANE_HEIGHT,
    draw(context, frame) {
      const lanes = Array.from({ length: GENE_LANE_COUNT }, () => []);
      for (const gene of orderedGenes) {
        const left = frame.toX(gene.start);
        const right = Math.max(frame.toX(gene.end), left + 2);
        if (right < 0 || left > frame.width) continue;
        context.fillStyle = isHighlighted(gene) ? frame.colors.red : frame.colors.grey;
        context.fillRect(left, 0, right - left, 5);
        const textWidth = context.measureText(gene.name).width;
        const textLeft = Math.min(Math.max(left, 0), frame.width - textWidth);
        const textRight = textLeft + textWidth + 6;
        const laneIndex = lanes.findIndex((lane) => lane.every(([from, to]) => to <= textLeft || from >= textRight));
        if (laneIndex < 0) continue;
        lanes[laneIndex].push([textLeft, textRight]);
        context.fillStyle = isHighlighted(gene) ? frame.colors.red : frame.colors.ink;
        context.fillText(gene.name, textLeft, 4 + (laneIndex + 1) * GENE_LANE_HEIGHT);
      }
    },
    describe: (position, _, frame) =>
      genes
        .filter((gene) => isNear(Math.min(Math.max(position, gene.start), gene.end), position, frame))
        .map((gene) => gene.name)
        .join(", "),
  };
}

export function createAxisRow() {
  return {
    height: 20,
    draw(context, frame) {
      const minStep = ((frame.end - frame.start) * 90) / frame.width;
      const magnitude = 10 ** Math.floor(Math.log10(minStep));
      const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= minStep);
      const decimalCount = Math.max(0, -Math.floor(Math.log10(step / 1e6) + 1e-9));
      context.fillStyle = frame.colors.grey;
      context.fillRect(0, 0, frame.width, 1);
      context.textAlign = "center";
      for (let tick = Math.ceil(frame.start / step) * step; tick <= frame.end; tick += step) {
        const x = frame.toX(tick);
        context.fillRect(x, 0, 1, 5);
        if (x > 30 && x < frame.width - 30) context.fillText(`${(tick / 1e6).toFixed(decimalCount)} Mb`, x, 18);
      }
    },
  };
}

function readColors(element) {
  const style = getComputedStyle(element);
  return Object.fromEntries(["ink", "grey", "line", "blue", "red", "amber"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/** Stacks rows on one canvas. `markedRanges` are highlighted across all rows. */
export class GenomeView {
  #frame;

  constructor(canvas, rows, markedRanges = []) {
    this.canvas = canvas;
    this.markedRanges = markedRanges;
    this.height = 0;
    this.placements = rows.map((row) => {
      const top = this.height + (row.label ? LABEL_HEIGHT : 0);
      this.height = top + row.height + ROW_GAP;
      return { row, top };
    });
    canvas.style.height = `${this.height}px`;
  }

  draw({ start, end }) {
    const width = this.canvas.clientWidth;
    const toX = (position) => ((position - start) * width) / (end - start);
    const frame = { start, end, width, toX, colors: readColors(this.canvas) };
    this.#frame = frame;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    for (const { row, top } of this.placements) {
      context.save();
      context.translate(0, top);
      context.fillStyle = frame.colors.grey;
      context.fillText(row.label ?? "", 0, -5);
      if (width > 400) row.drawLegend?.(context, frame);
      context.textAlign = "left";
      context.clip(new Path2D(`M0 0h${width}v${row.height}H0Z`));
      row.draw(context, frame);
      context.restore();
    }
    context.fillStyle = frame.colors.amber;
    for (const range of this.markedRanges) {
      const left = toX(range.start);
      const right = Math.max(toX(range.end), left + 1);
      context.globalAlpha = 0.08;
      context.fillRect(left, LABEL_HEIGHT, right - left, this.height);
      context.globalAlpha = 0.7;
      for (const x of [left, right - 1]) context.fillRect(x, LABEL_HEIGHT, 1, this.height);
    }
  }

  /** Returns the tooltip for a point on the canvas, in CSS pixels. */
  describe(x, y) {
    const { start, end, width } = this.#frame;
    const placement = this.placements.find(({ row, top }) => y >= top && y < top + row.height);
    if (!placement?.row.describe) return "";
    return placement.row.describe(start + (x * (end - start)) / width, (y - placement.top) / placement.row.height, this.#frame);
  }
}
