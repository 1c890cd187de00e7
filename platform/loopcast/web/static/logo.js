// Draws a sequence's attributions: an overview of all bases, and a movable window of letters.

import { createElement } from "./shared.js";

const GLYPHS = { // SVG paths in a 100 x 100 box
  A: "M0 100 38 0h24l38 100H78L50 24 22 100ZM27 62h46v17H27Z",
  C: "M97 30A50 50 0 1 0 97 70H74.5A30 32 0 1 1 74.5 30Z",
  G: "M97 30A50 50 0 1 0 100 58V47H54V63H78A30 32 0 1 1 74.5 30Z",
  T: "M0 0h100v18H61v82H39V18H0Z",
};
const LETTER_WIDTH = 13;
const LETTERS_HEIGHT = 96;
const OVERVIEW_HEIGHT = 34;
const LABEL_HEIGHT = 18;

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Returns a function from value to y, for a panel of `height` pixels that spans all `values` and zero. */
function createScale(values, height) {
  const max = values.reduce((a, b) => Math.max(a, b), 0);
  const min = values.reduce((a, b) => Math.min(a, b), 0);
  return (value) => (max === min ? height / 2 : ((max - value) / (max - min)) * height);
}

/** Returns the start of the window with the largest sum of squared values, weighted towards its centre. */
function findStrongestWindow(values, windowLength) {
  const computeStrength = (start) =>
    values
      .slice(start, start + windowLength)
      .reduce((sum, value, offset) => sum + value ** 2 * Math.min(offset + 1, windowLength - offset), 0);
  const strengths = Array.from({ length: values.length - windowLength + 1 }, (_, start) => computeStrength(start));
  return strengths.indexOf(strengths.reduce((a, b) => Math.max(a, b)));
}

function createOverviewPath(values, width) {
  const toY = createScale(values, OVERVIEW_HEIGHT);
  const binCount = Math.min(values.length, Math.floor(width / 2));
  const binWidth = width / binCount;
  const getBinStart = (bin) => Math.floor((bin * values.length) / binCount);
  const bars = Array.from({ length: binCount }, (_, bin) => {
    const binValues = values.slice(getBinStart(bin), getBinStart(bin + 1));
    const top = toY(Math.max(0, ...binValues));
    const bottom = toY(Math.min(0, ...binValues));
    return `M${bin * binWidth} ${top}h${binWidth}V${bottom + 0.5}h${-binWidth}Z`;
  });
  return createSvgElement("path", { class: "profile", d: bars.join("") });
}

function createLetters({ sequence, attributions }, start, windowLength, letterWidth, toY) {
  return [...sequence.slice(start, start + windowLength)].flatMap((base, offset) => {
    if (!(base in GLYPHS)) return [];
    const [top, bottom] = [toY(attributions[start + offset]), toY(0)].sort((a, b) => a - b);
    const transform = `translate(${offset * letterWidth + 0.5} ${top}) scale(${(letterWidth - 1) / 100} ${(bottom - top) / 100})`;
    return [createSvgElement("path", { class: `base-${base}`, d: GLYPHS[base], transform })];
  });
}

/** Creates a figure `width` pixels wide for one element of /api/explain's response. */
export function createLogo(side, title, width) {
  const values = side.attributions;
  const windowLength = Math.min(values.length, Math.floor(width / LETTER_WIDTH));
  const windowWidth = (width * windowLength) / values.length;
  const letterWidth = Math.min(width / windowLength, 3 * LETTER_WIDTH);
  const toY = createScale(values, LETTERS_HEIGHT);
  const formatPosition = (offset) => (side.start + offset + 1).toLocaleString("en");

  const lastPosition = formatPosition(values.length - 1);
  const extent = side.chrom ? `${side.chrom}:${formatPosition(0)}-${lastPosition}` : `${lastPosition} bp`;
  const hint = createElement("span", { className: "hint" }, ` ${extent}`);
  const caption = createElement("figcaption", {}, createElement("b", {}, title), hint);
  if (values.every((value) => value === 0)) {
    hint.append(". No single base changes the score.");
    return createElement("figure", {}, caption);
  }

  const detail = createSvgElement("svg", { viewBox: `0 0 ${width} ${LETTERS_HEIGHT + LABEL_HEIGHT + 8}`, role: "img" });
  const highlight = createSvgElement("rect", { class: "highlight", width: windowWidth, height: OVERVIEW_HEIGHT });
  const slider = createElement("input", { type: "range", max: values.length - windowLength, ariaLabel: `Move along ${title}` });
  const drawWindow = () => {
    const start = slider.valueAsNumber;
    const first = formatPosition(start);
    const last = formatPosition(start + windowLength - 1);
    const labelY = LETTERS_HEIGHT + LABEL_HEIGHT - 3;
    detail.replaceChildren(
      createSvgElement("rect", { class: "axis", y: toY(0) - 0.5, width: windowLength * letterWidth, height: 1 }),
      ...createLetters(side, start, windowLength, letterWidth, toY),
      createSvgElement("text", { y: labelY }, first),
      createSvgElement("text", { y: labelY, x: windowLength * letterWidth, "text-anchor": "end" }, last),
    );
    detail.setAttribute("aria-label", `Logo of ${title}, ${first} to ${last}: ${side.sequence.slice(start, start + windowLength)}`);
    slider.ariaValueText = `${first} to ${last}`;
    highlight.setAttribute("x", (width * start) / values.length);
  };
  slider.value = findStrongestWindow(values, windowLength);
  slider.style.setProperty("--window-width", `${windowWidth}px`);
  slider.addEventListener("input", drawWindow);
  drawWindow();

  const overviewAttributes = { viewBox: `0 0 ${width} ${OVERVIEW_HEIGHT + 1}`, "aria-hidden": true };
  const overview = createElement(
    "div", { className: "overview", hidden: windowLength === values.length },
    slider, createSvgElement("svg", overviewAttributes, createOverviewPath(values, width), highlight),
  );
  return createElement("figure", {}, caption, detail, overview);
}
