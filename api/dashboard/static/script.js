// Every page works without this. It adds local times, copying, confirmation, live regions and code that follows a form.
"use strict";

const CLOCK = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, CLOCK);
const anyYear = new Intl.DateTimeFormat(undefined, { ...CLOCK, year: "numeric" });
const RETRY_MS = 5000;
const TYPING_PAUSE_MS = 200;
let hasTyped = false;

function enhance(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    const moment = new Date(time.dateTime);
    time.textContent = (moment.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(moment);
  }
  for (const button of root.querySelectorAll("[data-copy]")) button.hidden = false;
  for (const field of root.querySelectorAll("[data-zone]")) field.value = thisYear.resolvedOptions().timeZone;
}

// The element with this id, from a page of ours. Null if the page has none, as when the session has ended.
async function fetchPart(url, id) {
  const response = await fetch(url);
  if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
}

function announce(text) {
  let speaker = document.getElementById("speaker");
  if (!speaker) {
    speaker = Object.assign(document.createElement("p"), { id: "speaker", className: "unseen" });
    speaker.setAttribute("role", "status");
    document.body.append(speaker);
  }
  if (text && speaker.textContent !== text) speaker.textContent = text;
}

// Keeps what the reader has opened, and where the keyboard is.
function replaceContents(region, fresh) {
  const identity = (element) => element.getAttribute("href") ?? element.textContent;
  const controls = () => [...region.querySelectorAll("a, button, summary")];
  const focused = region.contains(document.activeElement) ? identity(document.activeElement) : null;
  const opened = new Map([...region.querySelectorAll("summary")].map((s) => [identity(s), s.parentNode.open]));
  enhance(fresh);
  region.replaceChildren(...fresh.childNodes);
  for (const summary of region.querySelectorAll("summary")) {
    summary.parentNode.open = opened.get(identity(summary)) ?? summary.parentNode.open;
  }
  controls().find((control) => identity(control) === focused)?.focus({ preventScroll: true });
  if (!focused) region.querySelector("[autofocus]")?.focus();
}

// Reloading would lose what the reader has typed or chosen, so that is left to them.
function offerReload(region) {
  const text = "This page has changed. It was not reloaded, so that you keep what you have typed. ";
  const link = Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Reload it" });
  region.replaceChildren(text, link);
  announce(text);
}

async function follow(region) {
  let pause = Number(region.dataset.live);
  let shown = null;
  while (pause) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const selection = getSelection();
    if (document.hidden || (!selection.isCollapsed && region.contains(selection.anchorNode))) continue;
    try {
      const fresh = await fetchPart(location.href, region.id);
      if (!fresh) return hasTyped ? offerReload(region) : location.reload();
      pause = Number(fresh.dataset.live ?? 0);
      if (fresh.innerHTML !== shown) {
        shown = fresh.innerHTML;
        replaceContents(region, fresh);
      }
      announce(region.querySelector("[data-announce]")?.textContent);
    } catch {
      pause = RETRY_MS;
    }
  }
}

async function load(region) {
  const fallback = [...region.childNodes];
  region.replaceChildren(Object.assign(document.createElement("p"), { className: "muted", textContent: "Looking…" }));
  const fresh = await fetchPart(region.dataset.load, region.id).catch(() => null);
  region.replaceChildren(...(fresh ? fresh.childNodes : fallback));
}

// Has the server write the region anew from the form's values. Of a file, only the name is sent.
function mirror(region) {
  const form = document.querySelector("form.arguments");
  let timer;
  async function update() {
    const asked = timer;
    const body = new FormData();
    for (const [name, value] of new FormData(form)) body.append(name, value instanceof File ? new File([], value.name) : value);
    const response = await fetch(region.dataset.mirror, { method: "POST", body, redirect: "error" }).catch(() => null);
    const html = response?.ok ? await response.text() : "<p>Reload the page to see the code.</p>";
    if (asked !== timer) return;
    region.innerHTML = html;
    enhance(region);
  }
  form?.addEventListener("input", () => {
    clearTimeout(timer);
    region.replaceChildren(Object.assign(document.createElement("p"), { className: "muted", textContent: "…" }));
    timer = setTimeout(update, TYPING_PAUSE_MS);
  });
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const block = button.closest(".copyable").querySelector("pre");
  try {
    await navigator.clipboard.writeText(block.textContent);
    button.textContent = "Copied";
  } catch {
    // There is no clipboard over plain HTTP, other than on this machine.
    getSelection().selectAllChildren(block);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

document.addEventListener("input", () => (hasTyped = true));

document.addEventListener("submit", (event) => {
  const form = event.target;
  // A second click must not run a function twice.
  const repeated = form.method === "post" && form.getAttribute("aria-busy");
  if (repeated || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  // A download leaves the page as it is.
  if (form.classList.contains("download")) return;
  form.setAttribute("aria-busy", "true");
  for (const sign of form.querySelectorAll("[data-waiting]")) {
    sign.hidden = false;
    announce(sign.textContent);
  }
});

addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("[aria-busy]")) form.removeAttribute("aria-busy");
  for (const sign of document.querySelectorAll("[data-waiting]")) sign.hidden = true;
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const decides = target.closest("#decide");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target.form && !decides) target.form.requestSubmit();
});

enhance(document);
document.querySelectorAll("[data-live]").forEach(follow);
document.querySelectorAll("[data-load]").forEach(load);
document.querySelectorAll("[data-mirror]").forEach(mirror);
