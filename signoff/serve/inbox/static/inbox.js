// Sends forms, follows links within a page, and handles the keys.

import { discard, forget, isEdited, show, store, unsent } from "./drafts.js";
import { addTyped, clearFiles, uploaded } from "./forms.js";
import { $, $$, go, notify, on, post, refresh, start, visible, whenDrawn, whileBusy } from "./live.js";
import { comments, markOpenCell, selectedWords } from "./review.js";

const DECIDING_KEYS = ["a", "e", "r"];
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const TYPING_MS = 200;

// A control hides its form's property of the same name, such as `id` or `dataset`. Such names start with a colon.
const nameOf = ({ name }) => name.replace(/^:/, "");

function contents(form, button) {
  const controls = $$(":is(input, textarea, select)[name]", form).filter(
    (control) => !control.closest("[hidden]") && (control.type !== "checkbox" || control.checked),
  );
  if ("fields" in form.dataset) {
    const fields = Object.create(null);
    for (const control of [...controls, button].filter(nameOf)) (fields[nameOf(control)] ??= []).push(control.value);
    return { fields, approver: $("#approver", form)?.value, key: form.dataset.keyOnce, stage: form.dataset.stage };
  }
  const values = Object.fromEntries([...controls, button].filter(nameOf).map((each) => [nameOf(each), each.value]));
  if ("text" in button.dataset) values.text = button.dataset.text;
  if ("selection" in button.dataset) values.quote = selectedWords();
  if (button.closest(".comment")) values.comments = comments(form);
  return values;
}

function hasUnsent(form, button) {
  const { after } = button.dataset;
  return after && (unsent(after).length || $$(".editor", form).some(isEdited));
}

async function send(form, button) {
  const error = $$(".error", form).at(-1);
  $$("[data-typed]", form).forEach((input) => addTyped(input));
  await uploaded();
  const values = contents(form, button);
  const reply = await post(button.getAttribute("formaction") ?? form.getAttribute("action"), values);
  error.textContent = reply.stale ? "" : (reply.error ?? "");
  if (reply.stale) {
    notify("This changed since you opened it, so nothing was done. Here is how it stands now.", true);
    await refresh(true);
    return scrollTo(0, 0);
  }
  if (reply.error) return error.scrollIntoView({ block: "nearest" });
  for (const part of $$("[data-mode][hidden] [data-draft], [data-draft][hidden]", form)) part.removeAttribute("data-draft");
  forget(form);
  if (values.comments) store(form.dataset.comments, null);
  if (reply.goto) return clearFiles(form), location.assign(reply.goto);
  if (reply.notice) notify(reply.notice);
  clearFiles(form);
  form.reset();
  if (form.popover) form.hidePopover();
  if (reply.show) showOnce(form, reply.show);
  await redraw(form, button, values);
}

function showOnce(form, text) {
  $("[data-shown]", form).hidden = false;
  Object.assign($("[data-shown] input", form), { value: text }).select();
}

async function redraw(form, button, { id = true, verdict }) {
  const isInPanel = form.closest("#panel");
  if (button.dataset.then) await visit(button.dataset.then, id);
  else await refresh(id);
  if ($("#message")) return $("#message").focus();
  if (isInPanel) $("#cell-title")?.focus({ preventScroll: true });
  else if (verdict && form.matches(".bar")) $("#outcome")?.focus({ preventScroll: true });
  if (!isInPanel && (form.matches(".bar, .change") || (verdict && !$(".item")))) scrollTo(0, 0);
}

on("submit", "form", async (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  if (form.ariaBusy || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  if (hasUnsent(form, button)) return show(form, "unsent");
  form.ariaBusy = "true";
  await whileBusy(() => send(form, button)).finally(() => (form.ariaBusy = null));
});

const unsentOf = (button) => $("[data-after]", button.form).dataset.after;
on("click", "[data-show]", (button) => show(button.form, button.dataset.show));
on("click", "[data-resume]", (button) => {
  if ($$(".editor", button.form).some(isEdited)) return show(button.form, "edit");
  show(button.form, "read", false);
  if ($(".comment")) $(".comment textarea").focus();
  else location.assign(unsent(unsentOf(button))[0].url);
});
on("click", "[data-discard]", (button) => {
  discard(unsentOf(button));
  for (const text of $$(`[data-draft^="${unsentOf(button)}"]`)) text.value = text.defaultValue;
  for (const box of $$(".comment")) box.remove();
  show(button.form, "read", false);
  $("[data-after]", button.form).focus();
});
on("click", "[data-accept]", () => whileBusy(() => refresh(true)));

// Opening a cell moves the focus to it, and closing it gives the focus back.
async function visit(url, settled) {
  const before = $("#panel")?.dataset.cell;
  await go(url, { settled });
  const opened = markOpenCell();
  if ($("#panel")?.dataset.cell === before) return;
  if (opened && !before) $("#toolbar").scrollIntoView({ block: "start" });
  opened?.scrollIntoView({ block: "nearest", inline: "nearest" });
  $(opened ? "#cell-title" : `#cell-${before}`)?.focus({ preventScroll: Boolean(opened) });
}
on("click", "a[data-swap]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.href);
});

let typing;
function search(input) {
  const url = new URL(location);
  clearTimeout(typing);
  url.searchParams.set(input.dataset.query, input.value);
  url.searchParams.delete(input.dataset.resets ?? "page");
  return go(url, { inPlace: true });
}
on("input", "[data-query]", (input) => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS, input);
});

function step(by) {
  const stops = $$("[data-step]").filter(visible);
  stops[Math.max(0, stops.indexOf(document.activeElement) + by)]?.focus();
}

function moveInGrid(cell, [down, across]) {
  const { rows } = cell.closest("table");
  for (let [row, column] = [cell.parentElement.rowIndex, cell.cellIndex]; (cell = rows[(row += down)]?.cells[(column += across)]); ) {
    if ($("a", cell)) return $("a", cell).focus();
  }
}

async function whileTyping(control, event) {
  const { form } = control;
  if (event.isComposing) return; // Enter and Escape then belong to the input method
  if (event.key === "Escape") {
    if (form?.dataset.showing) show(form, "read");
    else control.blur();
  } else if (event.key !== "Enter") {
    return;
  } else if ("query" in control.dataset) {
    await search(control);
    if (control.id === "filter") step(1);
  } else if ("noEnter" in control.dataset) {
    event.preventDefault();
    control.nextElementSibling.focus();
  } else if (form && (event.ctrlKey || event.metaKey || control.matches("#message") && !event.shiftKey)) {
    event.preventDefault();
    $$("button:not([type=button])", control.closest(".comment") ?? form).find(visible).click();
  } else if (control.matches("[data-fields] input:not([type=file])")) {
    event.preventDefault(); // a run starts only from its button
  }
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("textarea, input, select")) return whileTyping(target, event);
  if (event.ctrlKey || event.metaKey || event.altKey || ($(":popover-open") && key !== "?")) return;
  if (key in ARROWS && target.matches(".grid a")) {
    event.preventDefault();
    return moveInGrid(target.closest("td"), ARROWS[key]);
  }
  // A key that decides stays within the item that has the focus.
  const scope = (DECIDING_KEYS.includes(key) && target.closest(".item")) || document;
  const control = $$("[data-key]", scope).find((each) => each.dataset.key === key && visible(each));
  if (!control) return (key === "j" || key === "k") && !$("#panel") && step(key === "j" ? 1 : -1);
  event.preventDefault();
  // A key never decides by itself: it goes to the button, and Enter presses that.
  if (control.matches("[name], input")) control.focus();
  else control.click();
});

whenDrawn((part) => $("#lines") && !part.matches("#heading") && $("#composer").scrollIntoView({ block: "nearest" }));

$("#panel") && $("#toolbar").scrollIntoView({ block: "start" });
start();
