// The enrolled people: listing, showing, unlocking and removing them, and checking the store.

import { ask } from "./api.js";
import { actions, button, capital, count, duration, element, minutesLeft, note, panel, table } from "./dom.js";
import { consent } from "./results.js";
import { Panel } from "./task.js";

const PAGE = 25;
const EVENTS = 50;
const ACTIONS = {
  stream: "live listening", enroll: "enrol", show: "view", list: "view the list" };

const named = (name, more = {}) => new URLSearchParams({ name, ...more });
const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const holdings = (person) => `${count(person.recordings, "clip")}, ${duration(person.speech_seconds)} of speech`;

export class People extends Panel {
  #offset = 0;

  constructor(form) {
    super(form);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.run(() => this.#person(form.querySelector("input").value));
    };
    form.querySelector(".everybody").onclick = () => this.run(() => this.#list(0));
    form.querySelector(".check").onclick = () => this.run(() => this.#check());
    form.querySelector(".audit").onclick = () => this.run(() => this.#activity());
  }

  enter() {
    this.run(() => this.#list(), { focus: false });
  }

  #action(label, work, className) {
    return button(label, () => this.run(work), className);
  }

  #link(name) {
    return this.#action(name, () => this.#person(name), "link");
  }

  async #list(offset = this.#offset) {
    const [{ total, speakers }, locks] = await Promise.all([
      ask(`speakers?offset=${offset}&limit=${PAGE}`), ask("speakers/locked"),
    ]);
    if (offset && !speakers.length) return this.#list(0);
    this.#offset = offset;
    if (!total) return [panel("verdict", "Nobody is enrolled yet", "Add the first person under Enrol.")];
    const rows = speakers.map((person) => element("li", "spread",
      element("span", "", this.#link(person.name),
        ...(locks.some(({ speaker_id: id }) => id === person.id) ? [" ", element("span", "tag", "locked")] : [])),
      element("span", "note", holdings(person))));
    const pages = [
      ...(offset ? [this.#action("Previous", () => this.#list(offset - PAGE))] : []),
      ...(total > PAGE ? [note(`${offset + 1} to ${offset + speakers.length}`)] : []),
      ...(offset + PAGE < total ? [this.#action("Next", () => this.#list(offset + PAGE))] : []),
    ];
    return [element("h2", "", `${count(total, "person", "people")} enrolled`), element("ul", "rows", ...rows), actions(...pages)];
  }

  async #person(name, done = "") {
    const person = await ask("speakers/show", named(name));
    const [events, locks] = await Promise.all([ask("speakers/audit", named(name, { last: EVENTS })), ask("speakers/locked")]);
    const lock = locks.find(({ speaker_id: id }) => id === person.id);
    const unlock = async () => {
      await ask("speakers/unlock", named(name));
      return this.#person(name, "Unlocked. Their failed attempts are forgotten.");
    };
    return [
      panel("verdict", person.name,
        done && element("p", "", element("strong", "", done)),
        lock && element("p", "", element("strong", "", `Locked for ${minutesLeft(lock.seconds)}, after too many failed attempts.`)),
        `Enrolled on ${day(person.created)}: ${holdings(person)}${person.faces ? `, ${count(person.faces, "photo")}` : ""}.`,
        consent(person.consent),
        actions(
          this.#action("Back to the list", () => this.#list()),
          this.#action("Unlock", unlock),
          button("Remove…", () => this.#confirmRemoval(person), "danger"),
        )),
      element("h3", "", "Recent activity"),
      history(events, { withNames: false }),
    ];
  }

  #confirmRemoval(person) {
    const remove = async () => {
      await ask("speakers/remove", named(person.name));
      const done = panel("verdict", `Removed ${person.name}`,
        "Their name and voiceprint are erased from the store. Any backups still hold them.");
      return [done, actions(this.#action("Back to the list", () => this.#list()))];
    };
    this.show([panel("question", `Remove ${person.name} for good?`,
      `This erases their name, their consent references and the voiceprint from ${holdings(person)}. It cannot be undone.`,
      actions(this.#action("Keep", () => this.#person(person.name)), this.#action("Remove for good", remove, "danger")))]);
  }

  async #activity() {
    const events = await ask("speakers/audit", new URLSearchParams({ last: EVENTS }));
    return [element("h2", "", "Recent activity"), history(events, { withNames: true })];
  }

  async #check() {
    const { summary, confusable, need_speech: needSpeech } = await ask("speakers/check");
    const section = (title, advice, rows) =>
      (rows.length ? [element("h3", "", title), note(advice), element("ul", "rows", ...rows)] : []);
    return [
      panel("verdict", "How well the store tells people apart", ...summary),
      ...section("Easily confused", "Check that each pair is two people. If so, enrol more speech of both.",
        confusable.map(({ first, second, same_audio: same }) => element("li", "",
          this.#link(first), " and ", this.#link(second), same ? ", who have the same clip enrolled" : ""))),
      ...section("In need of more speech", "Add clips under Enrol, so that they are accepted more often.",
        needSpeech.map((person) => element("li", "spread", this.#link(person.name), element("span", "note", holdings(person))))),
    ];
  }
}

function history(events, { withNames }) {
  return table("events", ["When", "What", "By"], events.toReversed().map((event) => {
    const name = event.speaker ?? (event.speaker_id === null ? "" : "a removed person");
    const outcome = event.outcome === "done" ? "" : `: ${event.outcome}`;
    const what = capital(ACTIONS[event.action] ?? event.action) + (withNames && name ? ` (${name})` : "") + outcome;
    return [moment(event.time), what, event.actor ?? "a program"];
  }));
}
