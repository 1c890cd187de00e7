// The Predict page: selects a model, and scores one pair or an uploaded file.

import { createLogo } from "./logo.js";
import {
  ActionRunner, createElement, createFieldError, createNoteItems, createTable, createVerdict, encodeQuery, fetchApi,
  fetchJson, formatCount, getElement, onSubmit, setOptions,
} from "./shared.js";

const PREVIEW_ROW_COUNT = 8;
const SEQUENCE_IDS = ["seq1", "seq2"];
const genomeName = getElement("paste").dataset.genome;
const selectionRunner = new ActionRunner(document.querySelector(".choices"), "run");
const pairRunner = new ActionRunner(getElement("paste"), "paste");
const uploadRunner = new ActionRunner(getElement("upload"), "file");

let modelCard; // the response of /api/model for the selection
let pendingSelection; // settles when the latest selection has loaded or failed
let exampleIndex = 0;
let isShowingExample = false;
let savedTexts; // what the user had entered before pressing Example

const formatPercent = (fraction) => `${100 * fraction}%`;
const isLocusRun = () => modelCard?.kind === "locus";
const getTexts = () => SEQUENCE_IDS.map((id) => getElement(id).value);

/** The URL holds the selection, so that Back and reload keep it. */
function getSelection() {
  const parameters = new URLSearchParams(location.search);
  const selection = { run: parameters.get("run") || getElement("run").value };
  for (const name of ["model", "task"]) {
    if (parameters.get(name)) selection[name] = parameters.get(name);
  }
  return selection;
}

const setSelection = (selection) => history.replaceState(null, "", `?${encodeQuery(selection)}`);

function changeSelection(selection) {
  setSelection(selection);
  pairRunner.cancel();
  uploadRunner.cancel();
  clearPrediction();
  clearUploadResult();
  getElement("run").value = selection.run;
  getElement("report").href = `report?${encodeQuery({ run: selection.run })}`;
  getElement("trust").replaceChildren(createElement("p", { className: "hint" }, "Loading the model…"));
  pendingSelection = selectionRunner.run(loadModel);
}

async function loadModel(unlessCancelled) {
  const { run, model, task } = getSelection();
  try {
    const { models, tasks } = await unlessCancelled(fetchJson(`choices?${encodeQuery({ run })}`));
    setOptions(getElement("model"), models, model);
    setOptions(getElement("task"), tasks, tasks.length ? task : "");
    getElement("task-field").hidden = !tasks.length;
    const selection = { run, model: getElement("model").value, task: getElement("task").value };
    setSelection(selection);
    modelCard = await unlessCancelled(fetchJson(`model?${encodeQuery(selection)}`));
  } catch (error) {
    if (error.name !== "AbortError") showLoadFailure();
    throw error;
  }
  showModelCard();
}

function showLoadFailure() {
  const button = createElement("button", { type: "button" }, "Try again");
  button.addEventListener("click", () => changeSelection(getSelection()));
  getElement("trust").replaceChildren(
    createElement("p", { className: "hint" }, "The model could not be loaded."),
    createElement("p", { className: "actions" }, button),
  );
}

/** Loads the model before every action, which retries a failure and picks up a replaced run's verdict. */
async function reloadModel(unlessCancelled) {
  await unlessCancelled(pendingSelection);
  selectionRunner.cancel();
  await loadModel(unlessCancelled);
}

function showModelCard() {
  const needsGenome = modelCard.needs_genome;
  const noun = needsGenome ? "Region" : "Sequence";
  getElement("seq1-field").hidden = isLocusRun();
  getElement("seq1-label").textContent = `${noun} 1`;
  getElement("seq2-label").textContent = isLocusRun() ? `${noun} of the partner` : `${noun} 2`;
  const sequenceRowCount = isLocusRun() ? 10 : 4;
  for (const id of SEQUENCE_IDS) getElement(id).rows = needsGenome ? 1 : sequenceRowCount;
  getElement("no-genome").hidden = !needsGenome || Boolean(genomeName);

  const inputHint = needsGenome
    ? `Write chrom:start-end, counting from 1${genomeName && `, on ${genomeName}`}.`
    : `Bare DNA or FASTA${genomeName && ", or a region as chrom:start-end"}.`;
  const lengths = [...new Set(modelCard.lengths)].map((length) => length.toLocaleString("en")).join(" to ");
  getElement("paste-hint").textContent = `${inputHint} The model learned from sequences of ${lengths} bp.`;

  const fileKinds = [];
  if (!needsGenome) fileKinds.push(isLocusRun() ? "FASTA of partners" : "A table of seq1 and seq2");
  if (needsGenome || genomeName) fileKinds.push(isLocusRun() ? "BED" : "BEDPE");
  getElement("file-kinds").textContent = `${fileKinds.join(", or ")}.`;

  getElement("baseline").hidden = modelCard.scan_probability;
  getElement("baseline").style.left = formatPercent(modelCard.positive_share);
  getElement("trust").replaceChildren(
    ...modelCard.verdicts.slice(0, 1).map((row) => createVerdict(row, isLocusRun() ? "All loci, held out" : "Held out")),
    ...modelCard.task_verdicts.slice(0, 1).map((row) => createVerdict(row, "This locus, held out")),
  );
}

function clearPrediction() {
  getElement("probability").textContent = "";
  getElement("meter").style.width = 0;
  getElement("answer-hint").textContent = "Fill in the form, or press Example.";
  getElement("notes").replaceChildren();
  getElement("bases").hidden = true;
}

function showPrediction({ results: [{ score, probability }], notes }, remark) {
  const rounded = probability.toFixed(2);
  getElement("probability").textContent = { "0.00": "< 0.01", "1.00": "> 0.99" }[rounded] ?? rounded;
  getElement("meter").style.width = formatPercent(probability);
  const positivePercent = Number((100 * modelCard.positive_share).toPrecision(2));
  const population = modelCard.scan_probability
    ? "among all pairs of sites, as in a scan"
    : `for samples like the run's: ${positivePercent}% of those are contacts (the mark)`;
  getElement("answer-hint").textContent = `From a score of ${score.toFixed(3)}, ${population}. ${remark}`;
  getElement("notes").replaceChildren(...createNoteItems(notes));
  getElement("probability").scrollIntoView({ block: "nearest" });
}

function getLogoTitle({ side, chrom }) {
  if (isLocusRun()) return "Partner";
  if (!chrom) return `Sequence ${side}`;
  return side === 1 ? "Left anchor" : "Right anchor";
}

async function showAttributions(request, unlessCancelled) {
  const container = getElement("logos");
  getElement("bases").hidden = false;
  container.replaceChildren();
  getElement("bases-hint").textContent = "Computing each base's attribution…";
  const sides = await unlessCancelled(fetchJson("explain", request).catch((error) => error));
  if (sides instanceof Error) {
    getElement("bases-hint").textContent = sides.message;
    return;
  }
  const meaning = sides[0].exact ? "its share of the score" : "what the score loses when it is replaced";
  getElement("bases-hint").textContent =
    `A base's height is ${meaning}. Bases below the line lower the score. Drag the window to move along the sequence.`;
  container.replaceChildren(...sides.map((side) => createLogo(side, getLogoTitle(side), container.clientWidth)));
}

async function scorePair(unlessCancelled, remark = "") {
  const [seq1, seq2] = getTexts();
  const request = { ...getSelection(), pairs: [{ seq1: isLocusRun() ? null : seq1, seq2 }] };
  showPrediction(await unlessCancelled(fetchJson("predict", request)), remark);
  getElement("paste").ariaBusy = "false";
  await showAttributions(request, unlessCancelled);
}

async function predictPair(unlessCancelled) {
  clearPrediction();
  await reloadModel(unlessCancelled);
  await scorePair(unlessCancelled);
}

async function predictExample(unlessCancelled) {
  clearPrediction();
  await reloadModel(unlessCancelled);
  const pair = await unlessCancelled(fetchJson(`example?${encodeQuery({ ...getSelection(), number: exampleIndex++ })}`));
  if (!isShowingExample && getTexts().some((text) => text.trim())) {
    savedTexts = getTexts();
    getElement("restore").hidden = false;
  }
  for (const id of SEQUENCE_IDS) getElement(id).value = pair[id] ?? "";
  isShowingExample = true;
  await scorePair(unlessCancelled, "The example is a positive sample of the run, so the model may have trained on it.");
}

function handleTextChange() {
  isShowingExample = false;
  pairRunner.cancel();
  clearPrediction();
}

function restoreTexts() {
  SEQUENCE_IDS.forEach((id, index) => (getElement(id).value = savedTexts[index]));
  getElement("restore").hidden = true;
  handleTextChange();
}

function clearUploadResult() {
  URL.revokeObjectURL(getElement("scored").querySelector("a")?.href);
  getElement("scored").replaceChildren();
  getElement("preview").replaceChildren();
}

async function getSelectedFile() {
  const [file] = getElement("file").files;
  const maxBytes = Number(getElement("upload").dataset.limit);
  if (!file) throw createFieldError("Choose a file first.");
  if (file.size > maxBytes) throw createFieldError(`${file.name} exceeds the limit of ${maxBytes / 1e6} MB. Split the file.`);
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    // Browsers refuse to read a file that was modified after it was selected.
    getElement("file").value = "";
    throw createFieldError(`${file.name} has changed since you chose it. Choose it again.`);
  }
}

async function uploadFile(unlessCancelled) {
  clearUploadResult();
  const file = await unlessCancelled(getSelectedFile());
  await reloadModel(unlessCancelled);
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...getSelection(), file })) form.append(name, value);
  const progress = createElement("p", { className: "actions" }, `Scoring ${file.name}…`);
  getElement("scored").append(progress);
  const response = await unlessCancelled(fetchApi("upload", form).finally(() => progress.remove()));
  showUploadResult(file.name, await unlessCancelled(response.text()), JSON.parse(response.headers.get("Loopcast-Notes")));
}

function showUploadResult(fileName, tsv, notes) {
  const [header, ...lines] = tsv.slice(0, -1).split("\n");
  const columns = header.split("\t");
  const parseCell = (cell, index) =>
    cell && /^(line|start\d?|end\d?|score|probability)$/.test(columns[index]) ? Number(cell) : cell;
  const rows = lines.slice(0, PREVIEW_ROW_COUNT).map((line) => line.split("\t").map(parseCell));
  const href = URL.createObjectURL(new Blob([tsv], { type: "text/tab-separated-values" }));
  const download = `${fileName.replace(/\..*/, "")}.scores.tsv`;
  const link = createElement("a", { className: "button primary", href, download }, "Download the table");
  const previewHint = lines.length > rows.length ? ` The first ${rows.length} are below.` : "";
  getElement("scored").replaceChildren(
    createElement("p", { className: "actions" }, link, `${formatCount(lines.length, "row")} from ${fileName}.${previewHint}`),
    createElement("ul", { className: "notes" }, ...createNoteItems(notes)),
  );
  getElement("preview").replaceChildren(createTable("The first scores", columns, rows));
}

getElement("run").addEventListener("change", () => {
  for (const id of ["model", "task"]) getElement(id).replaceChildren();
  changeSelection({ run: getElement("run").value });
});
for (const id of ["model", "task"]) {
  getElement(id).addEventListener("change", () => changeSelection({ ...getSelection(), [id]: getElement(id).value }));
}
getElement("paste").addEventListener("input", handleTextChange);
getElement("example").addEventListener("click", () => pairRunner.run(predictExample));
getElement("restore").addEventListener("click", restoreTexts);
onSubmit(getElement("paste"), () => pairRunner.run(predictPair));
onSubmit(getElement("upload"), () => uploadRunner.run(uploadFile));
changeSelection(getSelection());
