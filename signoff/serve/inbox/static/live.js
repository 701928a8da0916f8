// Talks to the server, and keeps the page current. The server draws everything.

const POLL_MS = 1500;
const OPEN_PAGE = { "X-Open-Page": "1" };
const NOTICE_MS = 7000;
export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const visible = (element) => element.checkVisibility();
export const on = (type, selector, handle, capture) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  }, capture);

// The token is kept in this origin's storage. A cookie would also go to every other port of the host.
const address = new URL(location);
if (!$("#locked") && address.searchParams.has("token")) localStorage.setItem("token", address.searchParams.get("token"));
address.searchParams.delete("token");
history.replaceState(null, "", address);

export const request = (path, { headers, ...options } = {}) =>
  fetch(path, { ...options, headers: { ...headers, Authorization: `Bearer ${localStorage.getItem("token")}` } });
const here = () => location.pathname + location.search;
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// The reply's JSON. A refusal has `error`, and so has a server that does not answer.
export async function post(path, body, method = "POST") {
  try {
    const reply = await request(path, { method, headers: OPEN_PAGE, body: body instanceof Blob ? body : JSON.stringify(body) });
    const text = await reply.text();
    return text.startsWith("{") ? JSON.parse(text) : { error: text };
  } catch {
    return { error: "The server did not answer. Check that signoff serve runs, then try again." };
  }
}

// A browser follows a link without the token, and gets an empty page, which is filled here.
if ($("#locked")) {
  const reply = await request(here());
  if (reply.status === 401) {
    $("#locked").hidden = false;
    await new Promise(() => {}); // nothing more to do on this page
  }
  const page = parse(await reply.text());
  document.title = page.title;
  document.body.replaceWith(page.body);
}

let fading;
export function notify(text, isWarning = false) {
  Object.assign($("#notice"), { textContent: text, hidden: false, className: isWarning ? "toast warning" : "toast" });
  clearTimeout(fading);
  if (!isWarning) fading = setTimeout(() => ($("#notice").hidden = true), NOTICE_MS);
}
on("click", "#notice", (notice) => (notice.hidden = true));

// Whatever must be done to a part of the page each time that it is drawn.
const preparations = [];
export const whenDrawn = (prepare) => preparations.push(prepare);

// A part is an element with an id, inside one that has `data-parts`. It is replaced only if the server draws it anew.
const drawn = new WeakMap();
function remember(part) {
  if ("parts" in part.dataset) [...part.children].forEach(remember);
  else drawn.set(part, part.outerHTML);
}

function update(old, fresh, changed) {
  if ("parts" in fresh.dataset) {
    const wanted = [...fresh.children];
    for (const part of [...old.children]) if (!wanted.some(({ id }) => id === part.id)) part.remove();
    wanted.forEach((part, at) => {
      if (old.children[at]?.id === part.id) return update(old.children[at], part, changed);
      [...old.children].find(({ id }) => id === part.id)?.remove();
      remember(part);
      old.insertBefore(part, old.children[at] ?? null);
      changed.push(part);
    });
  } else if (!("keep" in old.dataset) && drawn.get(old) !== fresh.outerHTML) {
    remember(fresh);
    replace(old, fresh);
    changed.push(fresh);
  }
}

function replace(old, fresh) {
  const withId = (selector) => [old, ...$$("[id]", old)].filter((each) => each.matches(selector));
  const scrolls = withId("[data-scrolls]").map(({ id, scrollLeft, scrollTop }) => [id, scrollLeft, scrollTop]);
  const [opened, typed] = [withId("details[open]"), withId("[data-query]:focus")];
  const isSameThing = old.dataset.cell === fresh.dataset.cell;
  old.replaceWith(fresh);
  for (const [id, ...place] of isSameThing ? scrolls : []) document.getElementById(id)?.scrollTo(...place);
  for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  for (const input of typed) document.getElementById(input.id)?.replaceWith(input);
}

const waiting = (root) => $$("[data-item]", root).map((item) => item.dataset.item);
let etag = "";
let latest = 0; // a reply that a later request has overtaken is dropped
export let busy = 0;
export async function whileBusy(work) {
  busy++;
  latest++;
  try {
    return await work();
  } finally {
    busy--;
  }
}

// An item that waits is never replaced under its reader, who could then approve what they have not read.
// `settled` is the item that the reader has just acted on, or true if they asked to see what is new.
export async function refresh(settled) {
  const mine = ++latest;
  let page;
  try {
    const reply = await request(here(), { headers: { "If-None-Match": settled ? "" : etag } });
    const html = await reply.text();
    if (mine !== latest) return;
    if (reply.status === 401) location.reload();
    $("#offline").hidden = true;
    if (reply.status !== 200) return;
    [etag, page] = [reply.headers.get("ETag"), parse(html)];
  } catch {
    $("#offline").hidden = false;
    return;
  }
  const gone = waiting(document).filter((id) => !waiting(page).includes(id) && id !== settled);
  const changed = [];
  const focused = document.activeElement;
  document.title = page.title;
  $("#changed").hidden = !gone.length || Boolean(settled);
  if (gone.length && !settled) {
    for (const id of gone) $$(`#item-${id} button[name]`).forEach((button) => (button.disabled = true));
    return;
  }
  if (gone.length && settled !== true) notify("This changed since you opened it. Read it again before you decide.", true);
  for (const id of ["next", "main"]) if ($(`#${id}`, page)) update($(`#${id}`), $(`#${id}`, page), changed);
  for (const part of changed) for (const prepare of preparations) prepare(part);
  if (focused !== document.activeElement && focused.id && document.activeElement === document.body) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
}

// Shows another view of the same page, without loading it again.
export function go(url, { settled, inPlace } = {}) {
  history[inPlace ? "replaceState" : "pushState"](null, "", url);
  return whileBusy(() => refresh(settled));
}

export async function start() {
  const isLive = "parts" in $("#main").dataset;
  if (isLive) $$("#main, #next").forEach(remember);
  for (const prepare of preparations) prepare(document.body);
  document.body.dataset.ready = "";
  if (!isLive) return;
  addEventListener("popstate", () => refresh());
  document.addEventListener("visibilitychange", () => busy || refresh());
  for (let pause = $("#head .running") ? POLL_MS / 4 : POLL_MS; ; ) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? POLL_MS * 10 : pause));
    const began = performance.now();
    if (!busy) await refresh();
    const usual = $("#head .running, .thinking") ? POLL_MS / 2 : POLL_MS;
    pause = Math.max(usual, 5 * (performance.now() - began)); // watching a huge run must not slow it down
  }
}
