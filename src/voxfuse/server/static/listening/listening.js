// The server holds all progress. A listener's token is the address's fragment, so a reload or a
// bookmark goes on where they were, and each tab can be another listener.

const PAIR = "Each recording holds two passages, with a pause between them.";
const TESTS = {
  1: {
    instruction: `${PAIR} Decide whether the same speaker says both.`,
    question: "Are the passages spoken by the same speaker?",
  },
  2: {
    instruction: `${PAIR} Now decide whether they have the same dialect, accent or regional
      variety, whoever is speaking.`,
    question: "Are the passages spoken with the same accent?",
  },
  3: {
    instruction: "Each recording now holds one passage. Choose the speaker's accent from the list.",
    question: "Which accent does the speaker have?",
  },
};
const UNFINISHED = "voxfuse-listener";

const find = (selector) => document.querySelector(selector);
const audio = find("audio");
const answering = find("#answer fieldset");
const token = () => location.hash.slice(1);
const own = (path = "") => `listeners/${encodeURIComponent(token())}${path}`;
let position;
let busy = false;

async function request(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("the server cannot be reached. Your earlier answers are saved; try again soon");
  });
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({ detail: "the server failed; try again" }));
  throw new Error(fault.detail);
}

function report(message) {
  find("#error").textContent = message ? `That did not work: ${message}.` : "";
  find("#error").hidden = !message;
}

/** An event handler that shows its failure, and ignores a second click while it works. */
function handler(action) {
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    report("");
    await action().catch((error) => report(error.message));
    busy = false;
  };
}

function showSection(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  find(`#${id} h1`).focus();
}

function showWelcome() {
  const unfinished = localStorage.getItem(UNFINISHED);
  find("#resume").hidden = !unfinished || unfinished === token();
  find("#resume a").href = `#${unfinished}`;
  showSection("welcome");
}

function show(state) {
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  audio.load();
  if (state.finished) {
    if (localStorage.getItem(UNFINISHED) === token()) localStorage.removeItem(UNFINISHED);
    return showSection("finished");
  }
  localStorage.setItem(UNFINISHED, token());
  position = state.position;
  find("#item h1").textContent = `Test ${state.test} of 3: item ${state.number} of ${state.count}`;
  Object.assign(find("progress"), { max: state.total, value: position });
  find("#instruction").textContent = TESTS[state.test].instruction;
  find("#question").textContent = TESTS[state.test].question;
  const controls = state.test === 3 ? [list(state.choices)] : state.choices.map(radio);
  find("#choices").replaceChildren(...controls);
  find("#play").textContent = "Play";
  find("#status").textContent = "Listen to the end, then answer.";
  answering.disabled = true;
  showSection("item");
  // A screen reader starts a new test at its heading, so that the instruction is not missed.
  if (state.number > 1) find("#play").focus();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function radio(value) {
  const input = element("input", { type: "radio", name: "answer", value, required: true });
  return element("label", { className: "choice" }, input, ` ${value}`);
}

function list(values) {
  const options = [new Option("Choose…", ""), ...values.map((value) => new Option(value, value))];
  return element("select", { name: "answer", required: true, ariaLabel: "Accent" }, ...options);
}

async function refresh() {
  show(await (await request(own())).json());
}

async function join() {
  const fields = Object.fromEntries(new FormData(find("#profile")));
  const response = await request("listeners", "POST", {
    ...fields,
    age: fields.age ? Number(fields.age) : null,
    first_language: fields.first_language.trim(),
    hearing_problem: fields.hearing_problem === "yes",
  });
  history.replaceState(null, "", `#${(await response.json()).token}`);
  await refresh();
}

async function play() {
  if (!audio.src) {
    // Another tab may have answered this item.
    const state = await (await request(own())).json();
    if (state.position !== position) return show(state);
    audio.src = URL.createObjectURL(await (await request(own(`/sounds/${position}`))).blob());
  }
  audio.currentTime = 0;
  await audio.play();
  find("#status").textContent = "Playing…";
}

async function save() {
  const answer = new FormData(find("#answer")).get("answer");
  show(await (await request(own(`/answers/${position}`), "PUT", { answer })).json());
}

async function start() {
  if (!token()) return showWelcome();
  await refresh().catch((error) => {
    showWelcome();
    throw error;
  });
}

audio.addEventListener("ended", () => {
  answering.disabled = false;
  find("#play").textContent = "Play again";
  find("#status").textContent = "You can answer now.";
});
find("#profile").addEventListener("submit", handler(join));
find("#play").addEventListener("click", handler(play));
find("#answer").addEventListener("submit", handler(save));
addEventListener("hashchange", () => location.reload());
handler(start)();
