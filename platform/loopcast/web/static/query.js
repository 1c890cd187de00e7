// The SQL page.

import { ActionRunner, createElement, createTable, fetchApi, fetchJson, formatCount, getElement, onSubmit } from "./shared.js";

const MAX_DISPLAYED_ROWS = 500;
// Separate runners, so that a download does not cancel a running query.
const queryRunner = new ActionRunner(getElement("query"), "sql");
const downloadRunner = new ActionRunner(getElement("query"), "sql");

async function showResult(unlessCancelled) {
  getElement("result").hidden = false;
  getElement("count").textContent = "Running…";
  getElement("rows").replaceChildren();
  const request = { sql: getElement("sql").value, rows: MAX_DISPLAYED_ROWS };
  const result = await unlessCancelled(fetchJson("query", request).catch((error) => error));
  if (result instanceof Error) {
    getElement("result").hidden = true;
    throw result;
  }
  const { columns, rows, truncated } = result;
  getElement("count").textContent = `${truncated ? "The first " : ""}${formatCount(rows.length, "row")}`;
  getElement("rows").append(createTable("Result", columns, rows.map((row) => columns.map((column) => row[column]))));
  getElement("count").scrollIntoView({ block: "nearest" });
}

async function downloadResult(unlessCancelled) {
  const response = await unlessCancelled(fetchApi("query", { sql: getElement("sql").value, format: "csv" }));
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: "query.csv" }).click();
  URL.revokeObjectURL(href);
}

for (const button of document.querySelectorAll("[data-sql]")) {
  button.addEventListener("click", () => {
    getElement("sql").value = button.dataset.sql;
    queryRunner.run(showResult);
  });
}
getElement("download").addEventListener("click", () => downloadRunner.run(downloadResult));
onSubmit(getElement("query"), () => queryRunner.run(showResult));
