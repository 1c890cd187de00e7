// The Browse page. The URL holds its state: `run` (a map run, a loop run, or both), `region` and `variant`.

import {
  GenomeView, createAxisRow, createGeneRow, createLoopRow, createMapRow, createSiteRow, createTrackRow, formatPosition,
} from "./genome_view.js";
import { ActionRunner, createElement, createTable, createVerdict, fetchJson, getElement, onSubmit } from "./shared.js";

const MIN_VIEW_WIDTH = 10_000; // bp
const MAP_COLOR_LIMIT = 1.5; // ln(observed / expected)
const MIN_DIFFERENCE_LIMIT = 0.2;
const LISTED_LOOP_COUNT = 10;
const WHEEL_DEBOUNCE_MS = 250;
const RUN_SELECT_IDS = ["map_run", "loop_run"];
const form = getElement("browse");
const viewport = getElement("viewport");
const runner = new ActionRunner(form, "browse");

let response; // the latest response of /api/browse
let region; // the visible interval; differs from the response's during a drag or until the next one arrives
let views = [];

const formatRegion = ({ chrom, start, end }) => `${chrom}:${formatPosition(start + 1)}-${formatPosition(end)}`;

function updateUrl(regionText) {
  const parameters = new URLSearchParams();
  for (const id of RUN_SELECT_IDS) {
    if (getElement(id).value) parameters.append("run", getElement(id).value);
  }
  for (const [name, text] of [["region", regionText], ["variant", getElement("variant").value]]) {
    if (text.trim()) parameters.set(name, text.trim());
  }
  if (`?${parameters}` !== location.search) history.pushState(null, "", `?${parameters}`);
}

function navigate(regionText = getElement("region").value) {
  updateUrl(regionText);
  runner.run(loadView);
}

/** Loads the form's view, and moves to a newly entered variant if it lies elsewhere. */
async function submitView(unlessCancelled) {
  const isNewVariant = getElement("variant").value.trim() !== (new URLSearchParams(location.search).get("variant") ?? "");
  updateUrl(getElement("region").value);
  await loadView(unlessCancelled);
  if (isNewVariant && response.alternative && !getVisibleVariantRegions().length) {
    getElement("region").value = "";
    updateUrl("");
    await loadView(unlessCancelled);
  }
}

function fillFormFromUrl() {
  const parameters = new URLSearchParams(location.search);
  const runs = parameters.getAll("run");
  for (const select of RUN_SELECT_IDS.map(getElement)) {
    select.value = [...select.options].find((option) => runs.includes(option.value))?.value ?? "";
  }
  for (const id of ["region", "variant"]) getElement(id).value = parameters.get(id) ?? "";
}

async function loadView(unlessCancelled) {
  const result = await unlessCancelled(fetchJson(`browse${location.search}`).catch((error) => error));
  getElement("result").hidden = result instanceof Error;
  if (result instanceof Error) throw result;
  response = result;
  region = response.region;
  getElement("location").textContent = formatRegion(region);
  getElement("notes").replaceChildren(...response.notes.map((note) => createElement("li", {}, note)));
  getElement("trust").replaceChildren(...response.runs.map(createRunSummary));
  showViews();
  showLoopTable();
}

function createRunSummary({ run, model, verdict }) {
  const link = createElement("a", { href: `report?${new URLSearchParams({ run })}` }, run);
  const heading = createElement("h2", {}, link, createElement("span", { className: "hint" }, ` ${model}`));
  return createElement("div", { className: "card" }, heading, verdict ? createVerdict(verdict, "Held out") : "No verdict.");
}

function subtractBands(minuend, subtrahend) {
  const values = minuend.values.map((diagonals, bin) =>
    diagonals.map((value, offset) => {
      const other = subtrahend.values[bin][offset];
      return value === null || other === null ? null : value - other;
    }));
  return { ...minuend, values };
}

function createDifferenceRow(height) {
  const band = subtractBands(response.alternative.map, response.reference.map);
  const maxChange = band.values.flat().reduce((max, value) => Math.max(max, Math.abs(value)), MIN_DIFFERENCE_LIMIT);
  const limit = Math.min(Math.ceil(10 * maxChange) / 10, MAP_COLOR_LIMIT);
  return createMapRow("Alternative minus reference", band, { height, limit, isFlipped: true });
}

/** Creates the rows of one allele. Both alleles get rows of equal heights, so that they align. */
function createRows(allele, width) {
  const { reference, alternative, observed_map: observedMap, called_loops: calledLoops } = response;
  const height = Math.min(Math.max(width / 4, 150), 230);
  const mapOptions = { height, limit: MAP_COLOR_LIMIT };
  const rows = [];
  if (allele.map) rows.push(createMapRow("Predicted ln(observed / expected)", allele.map, mapOptions));
  if (allele.map && allele === alternative) rows.push(createDifferenceRow(height));
  else if (observedMap) rows.push(createMapRow("Observed ln(observed / expected)", observedMap, { ...mapOptions, isFlipped: Boolean(allele.map) }));
  else if (allele.map && alternative) rows.push({ label: "No observed map", height, draw() {} });
  rows.push(createAxisRow());
  if (allele.loops) {
    const maxProbability = Math.max(0.1, ...[reference, alternative].flatMap((side) => side?.loops ?? []).map((loop) => loop.probability));
    const label = `Predicted loops (height: probability, up to ${maxProbability.toFixed(2)})`;
    rows.push(createLoopRow(label, allele.loops, { height: 90, maxProbability }));
  }
  if (calledLoops.length) rows.push(createLoopRow("Called loops of the run", calledLoops, { height: 44, isFlipped: true }));
  if (allele.sites) rows.push(createSiteRow("Sites", allele.sites));
  rows.push(...response.tracks.map(createTrackRow));
  if (response.genes) rows.push(createGeneRow(response.genes, getElement("region").value.trim()));
  return rows;
}

const getVisibleVariantRegions = () =>
  response.variant_regions.filter(({ chrom, start, end }) => chrom === region.chrom && start < region.end && end > region.start);

function showViews() {
  const alleles = { Reference: response.reference };
  if (response.alternative) alleles[`Alternative: ${new URLSearchParams(location.search).get("variant")}`] = response.alternative;
  const figures = Object.keys(alleles).map((title) => {
    const canvas = createElement("canvas", { role: "img", ariaLabel: `${title}, ${formatRegion(region)}` });
    return createElement("figure", {}, createElement("figcaption", { hidden: !response.alternative }, title), canvas);
  });
  viewport.replaceChildren(...figures);
  views = Object.values(alleles).map((allele, index) => {
    const canvas = figures[index].lastChild;
    return new GenomeView(canvas, createRows(allele, canvas.clientWidth), getVisibleVariantRegions());
  });
  drawViews();
}

function drawViews() {
  for (const view of views) view.draw(region);
}

/** Lists the most probable loops, or with a variant those whose probability changes most. */
function showLoopTable() {
  const { reference, loop_changes: changes } = response;
  const loops = (changes?.map(({ loop, ...change }) => ({ ...loop, ...change })) ?? reference.loops ?? []).slice(0, LISTED_LOOP_COUNT);
  getElement("loops").hidden = !reference.loops;
  getElement("loops-title").textContent = changes ? "Loops that the variant changes" : "The most probable loops in view";
  const formatAnchor = (start, end) => formatRegion({ chrom: region.chrom, start, end });
  const columns = ["Left anchor", "Right anchor", ...(changes ? ["Reference", "Alternative", "Effect"] : ["Probability"])];
  const rows = loops.map((loop) => [
    formatAnchor(loop.start1, loop.end1),
    formatAnchor(loop.start2, loop.end2),
    ...(changes ? [loop.probability, loop.alt_probability, loop.effect] : [loop.probability]),
  ]);
  const content = rows.length ? createTable("Loops", columns, rows) : createElement("p", { className: "hint" }, "None.");
  getElement("loop-table").replaceChildren(content);
}

/** Redraws the loaded data for another interval, which is kept within the chromosome. */
function setRegion(start, width) {
  const clampedWidth = Math.round(Math.min(width, response.chrom_length));
  const clampedStart = Math.round(Math.min(Math.max(start, 0), response.chrom_length - clampedWidth));
  region = { chrom: region.chrom, start: clampedStart, end: clampedStart + clampedWidth };
  getElement("location").textContent = formatRegion(region);
  drawViews();
}

function commitRegion() {
  getElement("region").value = formatRegion(region);
  navigate(`${region.chrom}:${region.start + 1}-${region.end}`);
}

/** Multiplies the view's width by `factor`, keeping the position at `anchorFraction` of the width fixed. */
function zoomView(factor, anchorFraction = 0.5) {
  const width = region.end - region.start;
  const newWidth = Math.min(Math.max(width * factor, MIN_VIEW_WIDTH), response.max_width);
  setRegion(region.start + anchorFraction * (width - newWidth), newWidth);
}

function panView(widthFraction, from = region) {
  const width = from.end - from.start;
  setRegion(from.start + widthFraction * width, width);
}

const MOVES = {
  ArrowLeft: () => panView(-0.25),
  ArrowRight: () => panView(0.25),
  "+": () => zoomView(0.5),
  "-": () => zoomView(2),
};

function moveView(key) {
  MOVES[key]();
  commitRegion();
}

let drag; // the pointer's x and the region when a drag began
let wheelTimer;

viewport.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || event.target.tagName !== "CANVAS") return;
  runner.cancel();
  drag = { x: event.clientX, region };
  event.target.setPointerCapture(event.pointerId);
});
viewport.addEventListener("pointermove", (event) => {
  const view = views.find(({ canvas }) => canvas === event.target);
  if (!view) return;
  if (drag) panView((drag.x - event.clientX) / view.canvas.clientWidth, drag.region);
  else getElement("readout").textContent = view.describe(event.offsetX, event.offsetY);
});
viewport.addEventListener("lostpointercapture", () => {
  drag = undefined;
  if (region.start !== response.region.start || region.end !== response.region.end) commitRegion();
});
viewport.addEventListener("dblclick", (event) => {
  if (event.target.tagName !== "CANVAS") return;
  zoomView(0.5, event.offsetX / event.target.clientWidth);
  commitRegion();
});
viewport.addEventListener("wheel", (event) => {
  if (!event.ctrlKey || event.target.tagName !== "CANVAS") return; // a pinch also sets ctrlKey
  event.preventDefault();
  runner.cancel();
  zoomView(event.deltaY > 0 ? 1.15 : 1 / 1.15, event.offsetX / event.target.clientWidth);
  clearTimeout(wheelTimer);
  wheelTimer = setTimeout(commitRegion, WHEEL_DEBOUNCE_MS);
}, { passive: false });
viewport.addEventListener("keydown", (event) => {
  if (!(event.key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  moveView(event.key);
});
for (const button of document.querySelectorAll("[data-key]")) button.addEventListener("click", () => moveView(button.dataset.key));
for (const id of RUN_SELECT_IDS) getElement(id).addEventListener("change", () => navigate());
onSubmit(form, () => runner.run(submitView));
addEventListener("resize", drawViews);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawViews);

function loadFromUrl() {
  if (!location.search) history.replaceState(null, "", `?${new URLSearchParams({ run: form.dataset.defaultRun })}`);
  fillFormFromUrl();
  runner.run(loadView);
}

addEventListener("popstate", loadFromUrl);
loadFromUrl();
