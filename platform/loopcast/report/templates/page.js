const collator = new Intl.Collator("en", { numeric: true }); // chr5 sorts before chr20

function saveSvg(figure) {
  const text = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = figure.id + ".svg";
  link.click();
}

// Opens the print dialog with only this figure, on a page of the figure's size.
function savePdf(figure) {
  const svg = figure.querySelector("svg").cloneNode(true);
  const container = document.createElement("div");
  const style = document.createElement("style");
  style.textContent = `@page { margin: 0; size: ${svg.getAttribute("width")} ${svg.getAttribute("height")} }`;
  svg.style.cssText = "display: block; position: fixed; top: 0; left: 0";
  container.className = "alone";
  container.append(style, svg);
  document.body.prepend(container);
  addEventListener("afterprint", () => container.remove(), { once: true });
  print();
}

// `direction` is 1 or -1. In a numeric column, cells without a value sort last in both directions.
function compareCells(first, second, direction) {
  const firstKey = first.dataset.key;
  const secondKey = second.dataset.key;
  if (firstKey && secondKey) return direction * (firstKey - secondKey);
  if (firstKey) return -1;
  if (secondKey) return 1;
  return direction * collator.compare(first.textContent, second.textContent);
}

function sortTable(heading) {
  const [body] = heading.closest("table").tBodies;
  const column = heading.cellIndex;
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((first, second) => compareCells(first.cells[column], second.cells[column], direction)));
}

for (const buttons of document.querySelectorAll(".save")) buttons.hidden = false;
document.addEventListener("click", ({ target }) => {
  if (target.matches(".sortable th button")) sortTable(target.parentNode);
  else if (target.dataset.save === "svg") saveSvg(target.closest("figure"));
  else if (target.dataset.save === "pdf") savePdf(target.closest("figure"));
});
