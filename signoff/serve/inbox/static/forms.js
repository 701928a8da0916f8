// The widgets of a team's form: files and folders, paths on the server, and sets of questions.

import { store, stored } from "./drafts.js";
import { $, $$, notify, on, post, whenDrawn } from "./live.js";

const UPLOAD = "upload:";
const AT_ONCE = 4;
const lastPart = (source) => source.replace(/\/$/, "").split("/").pop();
const subjectOf = (source) =>
  source.match(/^https?:\/\/(?:[^/]*@)?(?:www\.)?([^/:?#]+)/)?.[1] ??
  lastPart(source).replace(source.endsWith("/") ? "" : /\.\w+$/, "");

function addRow(widget, source, name, before = null) {
  const row = $("template", widget).content.firstElementChild.cloneNode(true);
  const shown = source.startsWith(UPLOAD) ? source.split("/").slice(1).join("/") : source;
  const naming = $("input:not([type])", row);
  if (naming) {
    const taken = $$(".files input:not([type])", widget).map((input) => input.value);
    naming.value = name ?? subjectOf(source);
    for (let n = 2; name === undefined && taken.includes(naming.value); n++) naming.value = `${subjectOf(source)} ${n}`;
    naming.ariaLabel = `The name of the subject ${shown}`;
    $("[data-split]", row).hidden = !source.endsWith("/") || /^https?:/.test(source);
  }
  $("[type=hidden]", row).value = source.startsWith(UPLOAD) ? source.replace(/\/$/, "") : source;
  Object.assign($("span", row), { textContent: shown, title: shown });
  $("[data-remove]", row).ariaLabel = `Remove ${shown}`;
  row.dataset.source = source;
  if (widget.dataset.widget === "file") $(".files", widget).replaceChildren();
  $(".files", widget).insertBefore(row, before);
}

function keep(widget) {
  const rows = $$(".files li", widget).map((row) => [row.dataset.source, $("input:not([type])", row)?.value]);
  store(`files-${widget.dataset.files}`, rows.length ? rows : null);
}

export function clearFiles(form) {
  for (const widget of $$("[data-files]", form)) {
    $(".files", widget).replaceChildren();
    keep(widget);
  }
}

// A form's files go to one batch, so that a table can name the files beside it. A name that repeats starts another.
let batch = { names: new Set() };
const newId = () => [...crypto.getRandomValues(new Uint8Array(8))].map((n) => n.toString(16).padStart(2, "0")).join("");
let uploading = Promise.resolve();
export const uploaded = () => uploading;

// `files` are pairs of a relative path and a file.
async function upload(widget, files) {
  const [status, error] = [$("[role=status]", widget), $(".error", widget)];
  const queue = files.filter(([path]) => !/(^|\/)(\.|~\$)/.test(path));
  const topOf = (path) => path.match(/^[^/]*\/?/)[0];
  const [tops, total, kept, problems] = [new Set(queue.map(([path]) => topOf(path))), queue.length, new Set(), []];
  if (!batch.id || [...tops].some((top) => batch.names.has(top))) batch = { id: newId(), names: new Set() };
  for (const top of tops) batch.names.add(top);
  let done = 0;
  async function work() {
    for (let next; (next = queue.shift()); ) {
      const [path, file] = next;
      const url = `/uploads/${batch.id}/${path.split("/").map(encodeURIComponent).join("/")}`;
      const tooLarge = `${path} is past the limit of ${widget.dataset.largest / 1e6} MB a file.`;
      const reply = file.size > widget.dataset.largest ? { error: tooLarge } : await post(url, file, "PUT");
      if (reply.error) problems.push(reply.error);
      else kept.add(topOf(path));
      status.textContent = `Sending ${++done} of ${total}…`;
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  for (const top of tops) if (kept.has(top)) addRow(widget, `${UPLOAD}${batch.id}/${top}`);
  status.textContent = total ? `${total - problems.length} of ${total} ${total > 1 ? "files" : "file"} added.` : "There was no file in that.";
  error.textContent = problems.slice(0, 5).join("\n") + (problems.length > 5 ? `\nAnd ${problems.length - 5} more.` : "");
  keep(widget);
  return problems.length;
}

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const inner of some) found.push(...(await filesIn(inner)));
  }
  return found;
}

function enqueue(widget, files) {
  const unread = () => ($(".error", widget).textContent = "The browser could not read one of those files.");
  uploading = uploading.then(async () => upload(widget, await files)).catch(unread);
}

on("change", "[data-files] [type=file]", (input) => {
  enqueue(input.closest("[data-files]"), [...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
  input.value = "";
});
on("dragover", "[data-files]", (widget) => widget.classList.add("over"));
on("dragleave", "[data-files]", (widget) => widget.classList.remove("over"));
on("drop", "[data-files]", (widget, { dataTransfer }) => {
  widget.classList.remove("over");
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const lists = found.map(([entry, file]) => (entry ? filesIn(entry) : [[file.name, file]]));
  if (items.length) enqueue(widget, Promise.all(lists).then((all) => all.flat()));
});
// A file that misses the target would be opened in place of the form.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

// One source to a line. Two columns from a spreadsheet are a subject's name and its source.
export function addTyped(input, text = input.value) {
  const widget = input.closest("[data-files]");
  for (const line of text.split(/\r?\n/)) {
    const cells = line.split("\t").map((cell) => cell.trim()).filter(Boolean);
    if (cells.length) addRow(widget, cells.at(-1), cells.length > 1 ? cells[0] : undefined);
  }
  input.value = "";
  keep(widget);
}
on("click", "[data-add]", (button) => addTyped(button.previousElementSibling));
on("paste", "[data-typed]", (input, event) => {
  const text = event.clipboardData.getData("text").trim();
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  addTyped(input, text);
});
on("keydown", "[data-typed], [data-set-name]", (input, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  input.nextElementSibling.click();
});
on("input", ".files input", (input) => keep(input.closest("[data-files]")));
on("click", "[data-remove]", (button) => {
  const widget = button.closest("[data-files]");
  button.closest("li").remove();
  $("[type=file]", widget).focus();
  keep(widget);
});
on("click", "[data-split]", async (button) => {
  const [row, widget] = [button.closest("li"), button.closest("[data-files]")];
  const { entries = [], error = "" } = await post("/browse", { text: row.dataset.source });
  $(".error", widget).textContent = error;
  for (const entry of entries) addRow(widget, entry, undefined, row);
  if (entries.length) row.remove();
  keep(widget);
});

let browsed;
async function suggest(input) {
  const folder = input.value.slice(0, input.value.lastIndexOf("/") + 1);
  if (folder === browsed || folder.includes("://")) return;
  const { entries } = await post("/browse", { text: (browsed = folder) });
  if (entries) $("#paths").replaceChildren(...entries.map((entry) => new Option("", entry)));
}
for (const type of ["focusin", "input"]) on(type, "[list=paths]", suggest);

function insert(area, questions, ...range) {
  const before = area.value.slice(0, range[0]);
  area.setRangeText((before && !before.endsWith("\n") ? "\n" : "") + questions.join("\n") + "\n", ...range, "end");
  area.dispatchEvent(new Event("input", { bubbles: true }));
}
on("paste", "textarea.questions", async (area, event) => {
  const text = event.clipboardData.getData("text");
  if (!/[\t\n]/.test(text.trim())) return;
  event.preventDefault();
  const { questions = [text] } = await post("/questions/read", { text });
  insert(area, questions, area.selectionStart, area.selectionEnd);
});

function listSets(select, sets, chosen = "") {
  select.dataset.sets = JSON.stringify(sets);
  const options = Object.entries(sets).map(([name, questions]) => new Option(`${name} (${questions.length})`, name));
  select.replaceChildren(new Option("Use a saved set…", ""), ...options);
  select.hidden = !options.length;
  select.value = chosen;
  select.nextElementSibling.hidden = !select.value;
}
on("change", "[data-sets]", (select) => {
  const area = $("textarea", select.closest(".field"));
  const asked = area.value.split("\n");
  const questions = (JSON.parse(select.dataset.sets)[select.value] ?? []).filter((each) => !asked.includes(each));
  if (questions.length) insert(area, questions, area.value.length, area.value.length);
  select.nextElementSibling.hidden = !select.value;
});
on("click", "[data-set]", async (button) => {
  const field = button.closest(".field");
  const [select, naming, deletes] = [$("select", field), $("[data-set-name]", field), button.dataset.set === "delete"];
  if (deletes && !confirm(`Delete the set “${select.value}” for everyone?`)) return;
  const name = deletes ? select.value : naming.value;
  const reply = await post("/questions", { name, text: $("textarea", field).value, delete: deletes });
  $(".error", field).textContent = reply.error ?? "";
  if (reply.error) return;
  naming.value = "";
  listSets(select, reply.sets);
  notify(reply.notice);
});

whenDrawn((part) => {
  for (const select of $$("[data-sets]", part)) listSets(select, JSON.parse(select.dataset.sets));
  for (const widget of $$("[data-files]", part)) {
    for (const [source, name] of stored(`files-${widget.dataset.files}`)?.value ?? []) addRow(widget, source, name);
    if ($(".files li", widget)) widget.closest("details")?.setAttribute("open", "");
  }
});
