// Keeps the page current, sends decisions, and handles the keys. The server draws everything.

const POLL_MS = 1500;
const DECIDING_KEYS = ["a", "e", "r"];
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const visible = (element) => element.getClientRects().length > 0;
const items = (root) => $$(".item", root).map((item) => item.dataset.id);

// The token is kept in this origin's storage. A cookie would also go to every other port of the host.
const linked = !$("#locked") && new URLSearchParams(location.search).get("token");
if (linked) localStorage.setItem("token", linked);
history.replaceState(null, "", location.pathname + location.hash); // the token leaves the address bar
const request = (path, { headers, ...options } = {}) =>
  fetch(path, { ...options, headers: { ...headers, Authorization: `Bearer ${localStorage.getItem("token")}` } });

// A browser follows a link without the token, and gets an empty page, which is filled here.
if ($("#locked")) {
  const reply = await request(location.pathname);
  if (reply.status === 401) {
    $("#locked").hidden = false;
    await new Promise(() => {}); // nothing more to do on this page
  }
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  document.title = page.title;
  document.body.replaceWith(page.body);
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

const drawn = new Map($$("[data-live]").map((region) => [region.id, region.outerHTML]));
let etag = "";
let latest = 0; // a reply that a later request has overtaken is dropped

async function refresh() {
  const mine = ++latest;
  try {
    const reply = await request(location.pathname, { headers: { "If-None-Match": etag } });
    const html = await reply.text();
    if (mine !== latest) return;
    if (reply.status === 401) location.reload();
    $("#offline").hidden = true;
    if (reply.status !== 200) return;
    etag = reply.headers.get("ETag");
    const page = new DOMParser().parseFromString(html, "text/html");
    document.title = page.title;
    $$("[data-live]", page).forEach(update);
  } catch {
    $("#offline").hidden = false;
  }
}

// An item that waits is never replaced under its reader, who could then approve what they have not read.
function update(fresh) {
  const old = document.getElementById(fresh.id);
  const [shown, waiting] = [items(old), items(fresh)];
  if (shown.length) {
    $("#changed").hidden = String(shown) === String(waiting);
    for (const item of $$(".item", old).filter((item) => !waiting.includes(item.dataset.id))) {
      $$("button[name]", item).forEach((button) => (button.disabled = true));
      $(".error", item).textContent = "This was changed or settled elsewhere. Reload to see what waits now.";
    }
  } else if (drawn.get(fresh.id) !== fresh.outerHTML) {
    drawn.set(fresh.id, fresh.outerHTML);
    replace(old, fresh);
  }
}

function replace(old, fresh) {
  const focused = document.activeElement.id;
  const { scrollLeft = 0, scrollTop = 0 } = $(".canvas", old) ?? {};
  old.replaceWith(fresh);
  $(".canvas", fresh)?.scrollTo(scrollLeft, scrollTop);
  if (fresh.id === "review") $("#changed").hidden = true;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  filter();
  $$("details[open]", fresh).forEach(centreQuotes);
}

function filter() {
  if (!$("#filter")) return;
  const words = $("#filter").value.toLowerCase().split(/\s+/);
  for (const row of $$("a.row")) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
}

function centreQuotes(cell) {
  for (const mark of $$("mark", cell)) mark.parentElement.scrollTop = mark.offsetTop - 44;
}

function show(form, mode) {
  for (const part of $$("[data-mode]", form)) part.hidden = !part.dataset.mode.split(" ").includes(mode);
  (mode === "read" ? $("[data-show]", form) : $$("textarea", form).find(visible)).focus();
}

async function send(form, button) {
  if (form.ariaBusy || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const { id, digest, post } = form.dataset;
  const text = button.dataset.text ?? $$("textarea", form).find(visible)?.value ?? "";
  const body = JSON.stringify({ verdict: button.value, id, digest, text });
  form.ariaBusy = "true";
  try {
    const reply = await request(post + (id ? "decide" : button.value), { method: "POST", body });
    const answer = await reply.text();
    if (reply.ok) return location.reload();
    $(".error", form).textContent = answer.startsWith("{") ? JSON.parse(answer).error : answer;
  } catch {
    $(".error", form).textContent = "The server did not answer. Check that signoff serve runs, then try again.";
  }
  form.ariaBusy = null;
}

function step(by) {
  const stops = $$("[data-step]").filter(visible);
  const next = stops[Math.max(0, stops.indexOf(document.activeElement) + by)];
  if (next?.matches("summary")) for (const stop of stops) stop.parentElement.open = stop === next;
  next?.focus();
}

function whileTyping(event) {
  const form = event.target.closest(".item");
  if (event.isComposing) return; // Enter and Escape then belong to the input method
  if (event.key === "Escape") {
    if (form) show(form, "read");
    else event.target.blur();
  } else if (event.key === "Enter" && !form) {
    event.preventDefault();
    step(1);
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    $$("button[name]", form).find(visible).click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea, input")) return whileTyping(event);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  // A key that decides stays within the item that has the focus.
  const scope = (DECIDING_KEYS.includes(event.key) && event.target.closest(".item")) || document;
  const target = $$("[data-key]", scope).find((control) => control.dataset.key === event.key && visible(control));
  if (!target) return;
  event.preventDefault();
  // A key never decides by itself: it goes to the button, and Enter presses that.
  if (target.matches("[name], input")) target.focus();
  else target.click();
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.target, event.submitter);
});
document.addEventListener("click", ({ target }) => target.dataset.show && show(target.form, target.dataset.show));
document.addEventListener("toggle", ({ target }) => centreQuotes(target), true);
document.addEventListener("input", filter);
document.addEventListener("visibilitychange", refresh);

$$("details[open]").forEach(centreQuotes);
// The first looks come sooner, because a decision loads the page just before its outcome is in.
for (let pause = POLL_MS / 8; ; pause = Math.min(pause * 2, POLL_MS)) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? POLL_MS * 10 : pause));
  await refresh();
}
