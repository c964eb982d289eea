// Signing in, and the tabs.

import { access, keyField, linkKey, readAccess, signIn, signOut } from "./api.js";
import { Enrolment } from "./enroll.js";
import { Speakers } from "./live.js";
import { People } from "./people.js";
import * as results from "./results.js";
import { Task } from "./task.js";
import { Verification } from "./verify.js";
import { stopPlaying } from "./voices.js";
import { failureLines } from "./wording.js";

const SPENT_LINK = "This link has been used, or is too old. Restart the service for a new one, or enter a key.";
const SCOPES = { enroll: "enrol", diarize: "who spoke" };

const form = (id) => document.getElementById(id);
const panels = [
  new Task(form("compare"), results.compare),
  new Enrolment(form("enroll"), results.enroll),
  new Verification(form("verify"), results.verify),
  new Task(form("identify"), results.identify),
  new Task(form("diarize"), results.diarize),
  new Speakers(form("live")),
  new People(form("people")),
];

function showAccess(text, isFault = false) {
  const part = (selector) => form("access").querySelector(selector);
  part(".entry").hidden = Boolean(linkKey());
  part(".sign-out").hidden = !linkKey();
  Object.assign(part("[role=status]"), { textContent: text, className: isFault ? "fault" : "" });
}

function showFailure(failure) {
  showAccess(failureLines(failure).filter(Boolean).join(". "), true);
}

async function checkKey() {
  try {
    await readAccess();
  } catch (failure) {
    return showFailure(failure);
  }
  const scopes = access.scopes.includes("admin") ? ["everything"] : access.scopes.map((one) => SCOPES[one] ?? one);
  showAccess(linkKey() ? "Signed in as administrator." : `The key “${access.key}” allows ${scopes.join(", ")}.`);
  panels.find((panel) => !panel.form.hidden).enter();
}

async function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (token) {
    history.replaceState(null, "", location.pathname);
    try {
      await signIn(token);
    } catch (failure) {
      if (!linkKey()) return failure.kind === "unauthorized" ? showAccess(SPENT_LINK, true) : showFailure(failure);
    }
  }
  if (linkKey()) await checkKey();
}

function choose(tab) {
  for (const other of tab.parentNode.children) other.setAttribute("aria-pressed", other === tab);
  stopPlaying();
  for (const panel of panels) {
    panel.form.hidden = panel.form.id !== tab.dataset.panel;
    if (panel.form.hidden) panel.leave();
    else panel.enter();
  }
}

for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => choose(tab);
keyField.onchange = checkKey;
form("access").onsubmit = (event) => {
  event.preventDefault();
  checkKey();
};
form("access").querySelector(".sign-out").onclick = () => signOut().then(() => location.reload(), showFailure);
addEventListener("signedout", () => showFailure({ kind: "signed_out" }));
addEventListener("hashchange", followLink);
// A file dropped beside a box would else replace the page.
window.ondragover = window.ondrop = (event) => event.preventDefault();
followLink();
