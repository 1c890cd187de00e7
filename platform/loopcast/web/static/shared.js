// Helpers for all pages. Text is inserted only as text nodes, never as markup.

const MAX_CELL_LENGTH = 2000; // characters
const SPLIT_NAMES = {
  test: "the test set",
  "test-all": "the whole test table",
  blocked: "blocked folds",
  random: "random folds, which inflate a model's score",
};
const METRIC_NAMES = { auc: "AUC", average_precision: "Average precision", pearson: "Pearson r" };

export const getElement = (id) => document.getElementById(id);
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** An error to show beside the input whose id is `field`. */
export const createFieldError = (message, field) => Object.assign(new Error(message), { field });

/** Requests `api/${path}`, by POST if there is a `body`. Throws a field error unless the status is 2xx. */
export async function fetchApi(path, body) {
  const options = {};
  if (body instanceof FormData) {
    Object.assign(options, { method: "POST", body });
  } else if (body) {
    Object.assign(options, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  }
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw createFieldError("The server does not respond. Check that it is still running.");
  });
  if (response.ok) return response;
  const error = await response.json().catch(() => ({ detail: `The server responded with status ${response.status}.` }));
  throw createFieldError(error.detail.replaceAll("`", ""), error.field);
}

export const fetchJson = async (path, body) => (await fetchApi(path, body)).json();

/** Encodes the non-empty values of `parameters` as a query string. */
export const encodeQuery = (parameters) =>
  String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== "" && value != null)));

function clearErrors(container) {
  for (const message of container.querySelectorAll(".error")) message.textContent = "";
  for (const input of container.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

/** Shows an error beside the visible input that it names, or else beside the element `fallbackId`. */
function showError(error, fallbackId) {
  const isFieldVisible = getElement(`${error.field}-error`) && getElement(error.field).offsetParent;
  const id = isFieldVisible ? error.field : fallbackId;
  getElement(`${id}-error`).textContent = error.message;
  if (getElement(id).tagName === "FORM") return;
  getElement(id).setAttribute("aria-invalid", "true");
  getElement(id).focus();
}

/**
 * Runs a form's asynchronous actions and shows their errors. Starting an action cancels the previous one,
 * which stops at its next `await unlessCancelled(promise)`.
 */
export class ActionRunner {
  #controller = new AbortController();

  constructor(form, fallbackErrorId) {
    this.form = form;
    this.fallbackErrorId = fallbackErrorId;
  }

  cancel() {
    this.#controller.abort();
    this.form.ariaBusy = "false";
    clearErrors(this.form);
  }

  async run(action) {
    this.cancel();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    const unlessCancelled = (promise) => Promise.resolve(promise).finally(() => signal.throwIfAborted());
    this.form.ariaBusy = "true";
    try {
      await action(unlessCancelled);
    } catch (error) {
      if (!signal.aborted) showError(error, this.fallbackErrorId);
    }
    if (!signal.aborted) this.form.ariaBusy = "false";
  }
}

/** Calls `handler`, without navigating, when `form` is submitted by its button or by Ctrl+Enter. */
export function onSubmit(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
}

/** Fills a `select`. A `selected` name that is not among `names` stays selected, so the server reports it. */
export function setOptions(select, names, selected) {
  select.replaceChildren();
  if (selected && !names.includes(selected)) select.add(new Option(selected, selected));
  for (const name of names) select.add(new Option(name, name));
  if (selected) select.value = selected;
}

/** Formats a non-integer with at least four significant digits. */
function formatNumber(value) {
  if (Number.isInteger(value)) return String(value);
  if (Math.abs(value) >= 0.1) return value.toFixed(4);
  return String(Number(value.toPrecision(4)));
}

function formatCell(value) {
  if (value == null) return "";
  if (typeof value === "number") return formatNumber(value);
  const text = typeof value === "object" ? JSON.stringify(value) : String(value);
  return text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH)}…` : text;
}

/** Creates a table that also scrolls by keyboard. Each of `rows` is an array of cell values. */
export function createTable(label, columns, rows) {
  const classNames = columns.map((_, index) => (rows.some((row) => typeof row[index] === "number") ? "number" : ""));
  const createRow = (tag, cells) =>
    createElement("tr", {}, ...cells.map((cell, index) => createElement(tag, { className: classNames[index] }, formatCell(cell))));
  const head = createElement("thead", {}, createRow("th", columns));
  const body = createElement("tbody", {}, ...rows.map((row) => createRow("td", row)));
  const properties = { className: "scroll", tabIndex: 0, role: "region", ariaLabel: label };
  return createElement("div", properties, createElement("table", {}, head, body));
}

/** Creates a list item for each note. The count follows the reason, whose subject is always plural. */
export const createNoteItems = (notes) =>
  notes.map(({ reason, count }) =>
    createElement("li", {}, `${reason[0].toUpperCase()}${reason.slice(1)} (${count.toLocaleString("en")}).`));

/** Creates the display of one verdict. `scope` begins the sentence that names its split. */
export function createVerdict(row, scope) {
  const metric = METRIC_NAMES[row.metric];
  const value = createElement("b", {}, row.value === null ? `No ${metric}` : `${metric} ${row.value.toFixed(2)}`);
  const className = row.verdict === "beats controls" ? "badge beats" : "badge doubt";
  const control = row.control_value === null ? "" : ` The best control, ${row.control}, has ${row.control_value.toFixed(2)}.`;
  return createElement(
    "div", { className: "verdict" },
    createElement("p", {}, value, createElement("span", { className }, row.verdict ?? "no verdict")),
    createElement("p", { className: "hint" }, `${scope} on ${SPLIT_NAMES[row.split] ?? row.split}.${control}`),
  );
}
