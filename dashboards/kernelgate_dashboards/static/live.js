// Keeps a page current without disturbing whoever is reading it. Pages work without this file.
"use strict";

const VERSION = "X-Page-Version";
const main = document.getElementById("main");
const offline = document.getElementById("offline");
let version = "";
let refreshing = false;
let following = false;
let unchanged = 0; // Answers in a row with no news. A quiet page asks less often.
let turnsToSkip = 0;
let heldAt = 0; // While the reader has scrolled up in a live log, the line that its window starts at.

const log = () => document.getElementById("log-lines");
const atEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40;
const tailing = () => log() && (heldAt || log().hasAttribute("data-follow"));
const firstLine = () => Number(log().querySelector(".line")?.id.slice(1) ?? 0);

// A refresh leaves alone what the reader has typed or opened.
Object.assign(Idiomorph.defaults.callbacks, {
  beforeNodeMorphed: (node) => !(refreshing && node.matches?.("#filters, #log-search, .asking[open]")),
  beforeAttributeUpdated: (name, node) => !(name === "open" && node.matches("details")),
});

document.addEventListener("htmx:configRequest", (event) => {
  const { elt, headers, formData } = event.detail;
  if (elt !== main) {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  } else if (document.hidden || !getSelection().isCollapsed || turnsToSkip-- > 0) {
    event.preventDefault();
  } else {
    const query = new URLSearchParams(location.search);
    heldAt = tailing() && !atEnd(log()) ? firstLine() : 0;
    if (heldAt) query.set("start", heldAt);
    event.detail.path = `${location.pathname}?${query}`;
    headers[VERSION] = version;
  }
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  refreshing = detail.requestConfig.elt === main;
  following = !heldAt && detail.xhr.responseText.includes(" data-follow>");
  // The reader may have scrolled up since this was asked for.
  if (following && refreshing && log() && !atEnd(log())) detail.shouldSwap = following = false;
  unchanged = detail.shouldSwap ? 0 : unchanged + 1;
  turnsToSkip = Math.min(3, Math.floor(unchanged / 5));
  if (detail.shouldSwap) version = detail.xhr.getResponseHeader(VERSION) ?? "";
});

document.addEventListener("htmx:afterSwap", () => {
  if (following && log()) log().scrollTop = log().scrollHeight;
  following = false;
  keepScrollersReachable();
  if (!refreshing) showFailingColumns();
});

// A double click's second half may fall on the next page, where another button has taken the place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

// The service too takes a repeated request as one.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (Date.now() - (form.sentAt ?? 0) < 3000) event.preventDefault();
  else form.sentAt = Date.now();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status) offline.hidden = detail.xhr.status < 500;
});
for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, () => (offline.hidden = false));
}

document.addEventListener("visibilitychange", () => {
  turnsToSkip = 0;
  htmx.trigger(main, "catch-up");
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-prefer]")) {
    // The filters may have changed since this link was drawn.
    const address = new URL(location.pathname + location.search, location.origin);
    address.searchParams.delete("lang");
    address.searchParams.delete("theme");
    address.searchParams.set(...target.dataset.prefer.split("="));
    target.href = address;
  } else if (target.matches("[data-copy]")) {
    const [text, label] = [target.previousElementSibling, target.textContent];
    try {
      await navigator.clipboard.writeText(text.textContent);
    } catch {
      getSelection().selectAllChildren(text); // Plain HTTP has no clipboard API.
      if (!document.execCommand("copy")) return;
    }
    if (label === target.dataset.done) return;
    target.textContent = target.dataset.done;
    setTimeout(() => (target.textContent = label), 1500);
  }
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, select, textarea");
  if (event.key === "/" && !typing && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.querySelector("#log-search [type=search]")?.focus();
    if (!log()) document.querySelector(".find input").focus();
  }
});

// A table that overflows can be scrolled by keyboard only if it can take the focus.
function keepScrollersReachable() {
  for (const box of document.querySelectorAll(".scroll")) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
  }
}

// On a narrow screen, a wide table opens at the first column with a failure in its first such row.
function showFailingColumns() {
  for (const table of document.querySelectorAll("table.matrix, table.grid, table.health")) {
    const failing = table.querySelector("tbody .is-failed:not(.known), tbody .is-errored");
    const [box, cell] = [table.parentElement, failing?.closest("td")];
    if (!cell) continue;
    const hidden = cell.getBoundingClientRect().right - box.getBoundingClientRect().right;
    if (hidden > 0) box.scrollLeft += hidden + 8;
  }
}

keepScrollersReachable();
showFailingColumns();
if (log()) {
  const chosen = log().querySelector(".chosen");
  if (chosen) log().scrollTop = chosen.offsetTop - log().clientHeight / 3;
  else if (log().hasAttribute("data-follow")) log().scrollTop = log().scrollHeight;
}
