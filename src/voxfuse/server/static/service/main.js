// The key, the tabs and the four forms. The key stays in this page's memory, and goes in a header.

import { Clip } from "./clip.js";
import { element } from "./dom.js";
import * as results from "./results.js";

const key = document.getElementById("key");
const panels = new Map();
let maxSeconds = 120;

async function ask(operation, body) {
  const secret = key.value.trim();
  if (!/^[\w-]+$/.test(secret)) {
    key.focus();
    throw new Error("Enter a key at the top of the page.");
  }
  const options = { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${secret}` }, body };
  const response = await fetch(`v1/${operation}`, options).catch(() => {
    throw new Error("The service cannot be reached, or the file cannot be read.");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered with status ${response.status}.`);
}

async function checkKey() {
  const status = document.querySelector("#access .status");
  try {
    const access = await ask("access");
    maxSeconds = access.max_seconds;
    const scopes = access.scopes.includes("admin") ? ["everything"] : access.scopes;
    status.textContent = `The key “${access.key}” allows ${scopes.join(", ")}.`;
  } catch (error) {
    status.textContent = error.message;
  }
}

function fields(form, clips) {
  const body = new FormData();
  for (const [name, value] of new FormData(form)) if (value) body.append(name, value);
  for (const clip of clips) {
    if (!clip.file) throw new Error("Record or choose each clip first.");
    body.append(clip.field, clip.file);
  }
  if (form.id === "compare") body.append("contours", "true");
  return body;
}

function setUp(form) {
  const [output, button] = [".result", ".primary"].map((one) => form.querySelector(one));
  let version = 0;
  const changed = () => {  // A result must never stand beside other clips than its own.
    version += 1;
    output.replaceChildren();
  };
  const clips = [...form.querySelectorAll("fieldset")]
    .map((box) => new Clip(box, { maxSeconds: () => maxSeconds, changed }));
  panels.set(form, clips);
  form.oninput = changed;
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    await Promise.all(clips.map((clip) => clip.stop()));
    const asked = version;
    output.replaceChildren(element("p", "note", "Working…"));
    let shown;
    try {
      shown = results[form.id](await ask(form.id, fields(form, clips)));
    } catch (error) {
      shown = [element("p", "error", error.message)];
    }
    if (asked === version) output.replaceChildren(...shown);
    button.disabled = false;
  };
}

function choose(tab) {
  for (const other of tab.parentNode.children) other.setAttribute("aria-pressed", other === tab);
  for (const [form, clips] of panels) {
    form.hidden = form.id !== tab.dataset.panel;
    if (form.hidden) clips.forEach((clip) => clip.stop());
  }
}

document.querySelectorAll("main form").forEach(setUp);
for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => choose(tab);
key.onchange = checkKey;
key.form.onsubmit = (event) => {
  event.preventDefault();
  checkKey();
};
// A file dropped beside a box would else replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();
