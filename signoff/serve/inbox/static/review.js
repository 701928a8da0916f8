// Reviewing: a cell beside its source, comments on the lines of a change, and taking the result away.

import { store, stored } from "./drafts.js";
import { $, $$, notify, on, parse, post, request, whenDrawn } from "./live.js";

function centre(box, mark) {
  if (!mark) return;
  const [outer, inner] = [box.getBoundingClientRect(), mark.getBoundingClientRect()];
  box.scrollBy(inner.left - outer.left - 24, inner.top - outer.top - outer.height / 3);
}

async function loadPicture(sheet) {
  const reply = await request(sheet.dataset.load).catch(() => null);
  sheet.replaceChildren(...(reply?.ok ? parse(await reply.text()).body.childNodes : []));
  if (!sheet.isConnected) return;
  if ($(".paper rect", sheet)) centre($(".paper", sheet), $(".paper rect", sheet));
  else $("#page-text").open = true;
}

function zoom(paper) {
  paper.classList.toggle("large");
  centre(paper, $("rect", paper));
}
on("click", ".paper", zoom);
on("keydown", ".paper", (paper, { key }) => key === "Enter" && zoom(paper));
on("toggle", "#page-text", (details) => centre($(".source", details), $("mark", details)), true);

export function markOpenCell() {
  const opened = $(`#cell-${$("#panel")?.dataset.cell}`);
  for (const cell of $$(".grid [aria-current]")) cell.removeAttribute("aria-current");
  opened?.setAttribute("aria-current", "true");
  return opened;
}

let selected = "";
export const selectedWords = () => selected;
document.addEventListener("selectionchange", () => {
  const [button, selection] = [$("[data-selection]"), getSelection()];
  if (!button || button.matches(":active, :focus")) return;
  const isInside = [selection.anchorNode, selection.focusNode].every((node) => $("[data-source]").contains(node));
  selected = isInside ? selection.toString().trim() : "";
  button.hidden = !selected;
});

export const comments = (form) =>
  $$(".comment", form).map((box) => ({
    file: box.closest(".file").dataset.path,
    line: Number($("input", box).value),
    text: $("textarea", box).value,
  }));

function keepComments(form) {
  const written = comments(form).filter(({ text }) => text.trim());
  store(form.dataset.comments, written.length ? written : null);
}

function addComment(file, line, text = "") {
  const box = $("template", file.closest("form")).content.firstElementChild.cloneNode(true);
  $("input", box).value = line;
  $("textarea", box).value = text;
  const commented = $(`[data-line="${line}"]`, file);
  if (commented) commented.after(box);
  else $(".lines", file).append(box);
  return $("textarea", box);
}
on("click", "[data-comments] [data-line] i", (number) => {
  addComment(number.closest(".file"), number.parentElement.dataset.line).focus();
});
on("click", "[data-comment]", (button) => {
  const file = button.closest(".file");
  addComment(file, ($(".added[data-line]", file) ?? $("[data-line]", file))?.dataset.line ?? 1).focus();
});
on("input", ".comment", (box) => keepComments(box.closest("form")));
on("click", "[data-uncomment]", (button) => {
  const [form, file] = [button.form, button.closest(".file")];
  button.closest(".comment").remove();
  $("[data-comment]", file).focus();
  keepComments(form);
});

on("click", "[data-file]", async (button) => {
  const tab = "open" in button.dataset && open("", "_blank"); // at once, or the browser takes it for a pop-up
  const { url, error } = await post(`${button.dataset.file}/ticket`, {});
  if (error) {
    if (tab) tab.close();
    notify(error, true);
  } else if (tab) {
    tab.opener = null;
    tab.location = `${url}&open`;
  } else {
    Object.assign(document.createElement("a"), { href: url, download: "" }).click();
  }
});

whenDrawn((part) => {
  markOpenCell();
  $$("[data-load]", part).forEach(loadPicture);
  for (const source of $$(".source", part)) centre(source, $("mark", source));
  for (const time of $$("time", part)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  const form = part.matches("[data-comments]") ? part : $("[data-comments]", part);
  for (const { file, line, text } of (form && stored(form.dataset.comments)?.value) ?? []) {
    const shown = $$(".file", form).find((each) => each.dataset.path === file);
    if (shown) addComment(shown, line, text);
  }
});
