// What a person has typed is kept in this browser until it is sent, so a reload or a redrawn page loses nothing.
// A draft whose name starts with `unsent/` would change what is approved, so approving asks about it first.

import { $, $$, notify, on, whenDrawn } from "./live.js";

const prefix = `draft:${location.pathname}:`;
const names = (start) => Object.keys(localStorage).filter((key) => key.startsWith(prefix + start));

export const stored = (name) => JSON.parse(localStorage.getItem(prefix + name));
export const unsent = (start) => names(start).map((key) => JSON.parse(localStorage.getItem(key)));
export const discard = (start) => names(start).forEach((key) => localStorage.removeItem(key));

const unstored = new Set();
export function store(name, value, madeOn) {
  try {
    if (value === null) localStorage.removeItem(prefix + name);
    else localStorage.setItem(prefix + name, JSON.stringify({ value, madeOn, url: location.href }));
    unstored.delete(name);
  } catch {
    unstored.add(name); // the storage is full
  }
}
addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
export const isEdited = (control) =>
  control.matches("select") || valueOf(control) !== (control.type === "checkbox" ? false : control.defaultValue);

export function forget(root) {
  for (const control of $$("[data-draft]", root)) store(control.dataset.draft, null);
}

export function show(form, mode, focus = true) {
  form.dataset.showing = mode;
  for (const part of $$("[data-mode]", form)) part.hidden = !part.dataset.mode.split(" ").includes(mode);
  if (focus) $(mode === "read" ? "[data-show]" : `textarea[data-mode=${mode}], [data-mode=${mode}] button`, form)?.focus();
}

on("input", "[data-draft]", (control) => {
  const { draft, on: madeOn } = control.dataset;
  store(draft, isEdited(control) ? valueOf(control) : null, stored(draft)?.madeOn ?? madeOn);
});

whenDrawn((part) => {
  for (const control of $$("[data-draft]", part)) {
    const draft = stored(control.dataset.draft);
    if (!draft) continue;
    control[control.type === "checkbox" ? "checked" : "value"] = draft.value;
    if (control.dataset.mode === "edit") show(control.form, "edit", false);
    if (control.closest("details")) control.closest("details").open = true;
    if (draft.madeOn !== control.dataset.on) {
      notify("This changed since you opened it. Your unsaved edit is of the earlier text: Back shows the new one.", true);
    }
  }
});
