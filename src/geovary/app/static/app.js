// Sends what the user does to the server, one action at a time, and shows the screen that the server then draws.
// Nothing is sent but the user's own actions, and nothing is known here that a reload would lose.

const byId = (id) => document.getElementById(id);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const POLL = 500;

let queue = Promise.resolve();
let waiting = 0;
let unsent = 0;
let typing = null; // the field whose text has not been sent yet
let released = Promise.resolve();

// Every step ends by drawing the screen, unless another is waiting: it would show a choice undone.
function enqueue(step = async () => {}) {
  document.body.ariaBusy = String(++waiting > 0);
  queue = queue
    .then(step)
    .then(() => waiting === 1 && draw())
    .catch((error) => refuse(error.message))
    .finally(() => (document.body.ariaBusy = String(--waiting > 0)));
  return queue;
}

function refuse(message) {
  byId("refusal").textContent = message;
  byId("refusal").hidden = !message;
}

// Waits for a server that is away. If it is there and a request still fails, the fault is the request's.
async function request(address, options) {
  for (let tries = 1; ; ) {
    const response = await fetch(address, options).catch(() => null);
    if (response?.ok) return response.text();
    if (response) throw new Error(response.status === 400 ? await response.text() : document.body.dataset.failed);
    if ((await status()) && ++tries > 3) throw new Error(document.body.dataset.unsent);
    await pause(POLL);
  }
}

async function status() {
  const text = await fetch("status").then((response) => (response.ok ? response.text() : null)).catch(() => null);
  byId("stopped").hidden = text !== null;
  return text && parse(text).getElementById("status");
}

function act(action, value = "", files = []) {
  const body = new FormData();
  body.append("value", value);
  for (const file of files) body.append("files", file);
  unsent++;
  return enqueue(() => {
    refuse("");
    return request(`do/${action}`, { method: "POST", body }).finally(() => unsent--);
  });
}

async function draw() {
  const fresh = parse(await request(location.pathname));
  await released; // a button that moved between press and release would lose the click
  if (waiting > 1) return;
  const [before, focused] = [{ ...document.querySelector("main").dataset }, document.activeElement];
  morph(byId("page"), fresh.getElementById("page"));
  document.title = fresh.title;
  const main = document.querySelector("main");
  if (!focused.isConnected) (document.getElementsByName(focused.name)[0] ?? main).focus({ preventScroll: true });
  const sameScreen = main.dataset.screen === before.screen;
  if (!sameScreen) scrollTo(0, 0);
  if (sameScreen && before.fitting && Number(main.dataset.fits) > Number(before.fits)) visit("results");
}

function visit(screen) {
  history.pushState(null, "", screen);
  refuse("");
  enqueue();
}

const keyOf = (node) => node.dataset?.key || (node.getAttribute?.("id") ?? "");

// Changes only what differs, so that the focus, an open list and the report's frame stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const { value, checked } = fresh;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !["open", "style"].includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  let cursor = old.firstChild;
  const removeUpTo = (end) => {
    while (cursor !== end) [cursor] = [cursor.nextSibling, cursor.remove()];
  };
  for (const child of [...fresh.childNodes]) {
    const alike = (node) => node.nodeName === child.nodeName && keyOf(node) === keyOf(child);
    let match = cursor;
    while (match && !alike(match)) match = keyOf(child) ? match.nextSibling : null;
    if (match) {
      removeUpTo(match);
      cursor = match.nextSibling;
      morph(match, child);
    } else old.insertBefore(child, cursor);
  }
  removeUpTo(null);
  if (old.matches("[type=checkbox], [type=radio]")) old.checked = checked;
  else if (old.matches("[name]") && old !== typing && old.value !== value) old.value = value;
}

// Whether the user agrees to a control's question. It is read once earlier actions are drawn, as they may raise it.
async function agreed(control) {
  await queue;
  if (!control.dataset.ask) return true;
  const dialog = byId("question");
  dialog.querySelector("p").textContent = control.dataset.ask;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "yes";
}

document.addEventListener("input", ({ target }) => (typing = target));

document.addEventListener("change", async ({ target }) => {
  typing = null;
  if (target.id === "language") {
    document.cookie = `geovary-language=${target.value}; path=/; max-age=${400 * 86400}; samesite=strict`;
    await queue;
    location.reload();
  } else if (target.type === "file") {
    const files = [...target.files];
    target.value = ""; // so that the same file, once corrected, can be chosen again
    if (files.length && (!("ask" in target.dataset) || (await agreed(target)))) act(target.dataset.upload, "", files);
  } else {
    const value = target.type === "checkbox" && !target.checked ? "" : target.value;
    act("choose", JSON.stringify({ [target.name]: value }));
  }
});

document.addEventListener("click", async (event) => {
  const [button, link] = ["[data-action]", "a[href]:not([target])"].map((kind) => event.target.closest(kind));
  if (button) {
    const { action, value } = button.dataset;
    if (!("ask" in button.dataset) || (await agreed(button))) act(action, value);
  } else if (link && event.isTrusted && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    // A download waits for a name that has just been typed.
    if (link.hasAttribute("download")) queue.then(() => link.click());
    else visit(link.getAttribute("href"));
  }
});

document.addEventListener("pointerdown", ({ target }) => {
  if (!target.closest("button, a, label, summary, [type=checkbox], [type=radio]")) return;
  released = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => setTimeout(resolve), { once: true });
  });
});

addEventListener("popstate", () => enqueue());

addEventListener("beforeunload", (event) => {
  typing?.blur();
  if (unsent) event.preventDefault();
});

// The report says how tall it is on paper, so that printing this page cuts none of it off.
addEventListener("message", ({ source, data }) => {
  const frame = byId("report");
  if (source === frame?.contentWindow) frame.style.setProperty("--printed", `${Number(data.printedHeight)}px`);
});

(async () => {
  for (;;) {
    await pause(POLL);
    const fresh = await status();
    if (fresh?.dataset.version === byId("status").dataset.version) morph(byId("status"), fresh);
    else if (fresh && !waiting) enqueue();
  }
})();
