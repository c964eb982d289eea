// A box of clips: recorded, chosen or dropped. The clips that it lists are those that are sent.

import { access } from "./api.js";
import { button, element } from "./dom.js";
import { microphoneFault, record } from "./recorder.js";

const UPDATE_S = 0.1;
const NAME_CHARACTERS = 80;

export class ClipBox {
  /** Each has a `file`, a `name`, and the `selection` of its track, channel and voice. */
  clips = [];
  #stop = null;
  #recording = null;
  #isSeveral;

  /** `taken(name)` says if the form has a clip of that name; `changed()` is called on any change. */
  constructor(box, { taken, changed }) {
    box.append(document.getElementById("clip").content.cloneNode(true));
    this.field = box.dataset.field;
    this.prefix = box.dataset.prefix ?? "";
    this.part = (selector) => box.querySelector(selector);
    this.label = this.part("legend").textContent;
    Object.assign(this, { taken, changed });

    const input = this.part("input");
    this.#isSeveral = input.multiple = "several" in box.dataset;
    if (this.#isSeveral) this.part(".choose").textContent = "Choose files";
    this.part(".choose").onclick = () => input.click();
    input.onchange = () => {
      this.#take([...input.files]);
      input.value = "";
    };
    box.ondragover = () => box.classList.add("over");
    box.ondragleave = () => box.classList.remove("over");
    box.ondrop = (event) => {
      box.classList.remove("over");
      if (!box.matches(":disabled")) this.#take([...event.dataTransfer.files]);
    };
    this.part(".record").onclick = (event) => {
      if (event.detail > 1) return;
      if (this.#stop) this.stop();
      else this.#recording = this.#record();
    };
    this.#prompt();
  }

  /** End any recording, and wait until it is a clip. */
  async stop() {
    this.#stop?.abort();
    await this.#recording;
  }

  clear() {
    this.clips.forEach((clip) => this.#drop(clip));
  }

  /** Use only a track, channel or voice of a clip, and say so under it. */
  select(clip, field, value, words) {
    clip.selection[field] = value;
    clip.words.push(words);
    const undo = () => {
      Object.assign(clip, { selection: {}, words: [] });
      clip.item.querySelector(".note").replaceChildren();
      this.part(".record").focus();
      this.changed();
    };
    clip.item.querySelector(".note").replaceChildren(`${clip.words.join(" ")} `, button("Undo", undo, "link"));
  }

  async #take(files) {
    if (!files.length) return;
    await this.stop();
    if (!this.#isSeveral) this.clear();
    if (this.#isSeveral || files.length === 1) files.forEach((file) => this.#hold(file));
    else this.#say(`This box takes one clip, and you gave ${files.length}. Drop only one.`, "error");
    this.changed();
  }

  #hold(file) {
    const clip = { file, name: this.#freeName(file.name), selection: {}, words: [] };
    const player = Object.assign(element("audio"), { controls: true, src: URL.createObjectURL(file) });
    player.onerror = () => player.replaceWith(element("p", "unplayable", "This browser cannot play it."));
    const remove = button("Remove", () => {
      this.#drop(clip);
      this.part(".record").focus();
      this.changed();
    }, "link");
    remove.ariaLabel = `Remove ${clip.name}`;
    clip.url = player.src;
    clip.item = element("li", "", element("div", "spread", element("span", "name", clip.name), remove),
      player, element("p", "note"));
    this.clips.push(clip);
    this.part(".held").append(clip.item);
    this.#prompt();
  }

  #drop(clip) {
    URL.revokeObjectURL(clip.url);
    clip.item.remove();
    this.clips = this.clips.filter((other) => other !== clip);
    this.#prompt();
  }

  /** Return a name that the service repeats unchanged, so that its answers tell the clips apart. */
  #freeName(name) {
    const plain = [...name.replace(/["\\\p{C}\p{Z}]/gu, " ")].slice(0, NAME_CHARACTERS).join("").trim() || "clip";
    let free = plain;
    for (let number = 2; this.taken(free); number++) free = `${plain} (${number})`;
    return free;
  }

  #say(text, className = "") {
    const about = this.part(".about");
    about.className = `about ${className}`;
    if (about.textContent !== text) about.textContent = text;
  }

  #prompt() {
    if (this.#stop) return;
    if (this.#isSeveral) this.#say(this.clips.length ? "You can add more." : "Record, or drop files here.");
    else this.#say(this.clips.length ? "" : "Record, or drop a file here.");
  }

  async #record() {
    const [control, meter] = [".record", "meter"].map(this.part);
    const show = (label) => {
      control.textContent = label;
      control.classList.toggle("recording", label === "Stop");
      meter.hidden = label !== "Stop";
    };
    let [shown, loudest] = [-Infinity, 0];
    const progress = (seconds, peak) => {
      loudest = Math.max(loudest, peak);
      if (seconds < shown + UPDATE_S) return;
      if (meter.hidden) show("Stop");
      this.#say(`Recording: ${Math.floor(seconds)} s`);
      meter.value = Math.sqrt(loudest);
      [shown, loudest] = [seconds, 0];
    };
    for (const player of document.querySelectorAll("audio")) player.pause();
    if (!this.#isSeveral) this.clear();
    this.changed();
    this.#stop = new AbortController();
    show("Cancel");
    this.#say("Waiting for the microphone. If the browser asks, allow it.");
    const outcome = await record({ signal: this.#stop.signal, maxSeconds: access.max_seconds, progress })
      .then((sound) => ({ sound }), (error) => ({ error }));
    this.#stop = null;
    show("Record");
    if (outcome.error) this.#say(microphoneFault(outcome.error), "error");
    else if (outcome.sound) this.#hold(new File([outcome.sound], "recording", { type: outcome.sound.type }));
    else this.#prompt();
  }
}
