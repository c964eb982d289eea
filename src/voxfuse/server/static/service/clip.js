// A box that holds one clip: recorded, chosen or dropped.

import { record } from "./recorder.js";

const UPDATE_S = 0.1;

export class Clip {
  file = null;
  #stop = null;
  #recording = null;

  /** `maxSeconds()` gives the longest recording; `changed()` is called for each new clip. */
  constructor(box, { maxSeconds, changed }) {
    box.append(document.getElementById("clip").content.cloneNode(true));
    this.field = box.dataset.field;
    this.part = (selector) => box.querySelector(selector);
    this.label = this.part("legend").textContent.toLowerCase();
    this.changed = changed;

    const input = this.part("input");
    this.part(".choose").onclick = () => input.click();
    input.onchange = () => {
      this.#take(input.files[0]);
      input.value = "";
    };
    box.ondragover = () => box.classList.add("over");
    box.ondragleave = () => box.classList.remove("over");
    box.ondrop = (event) => {
      box.classList.remove("over");
      this.#take(event.dataTransfer.files[0]);
    };
    this.part(".record").onclick = () => {
      if (this.#stop) this.stop();
      else this.#recording = this.#record(maxSeconds());
    };
  }

  /** End any recording, and wait until it is the clip. */
  async stop() {
    this.#stop?.abort();
    await this.#recording;
  }

  async #take(file) {
    if (!file) return;
    await this.stop();
    this.#hold(file);
  }

  #hold(file) {
    const player = this.part("audio");
    URL.revokeObjectURL(player.src);
    this.file = file;
    player.src = URL.createObjectURL(file);
    player.hidden = false;
    this.part(".about").textContent = file.name;
    this.changed();
  }

  async #record(maxSeconds) {
    const [button, meter, about] = [".record", "meter", ".about"].map(this.part);
    const show = (recording) => {
      button.textContent = recording ? "Stop" : "Record";
      button.classList.toggle("recording", recording);
      meter.hidden = !recording;
    };
    let [shown, loudest] = [0, 0];
    const progress = (seconds, peak) => {
      loudest = Math.max(loudest, peak);
      if (seconds < shown + UPDATE_S) return;
      const status = `Recording: ${Math.floor(seconds)} s`;
      if (about.textContent !== status) about.textContent = status;
      meter.value = Math.sqrt(loudest);
      [shown, loudest] = [seconds, 0];
    };
    for (const player of document.querySelectorAll("audio")) player.pause();
    this.#stop = new AbortController();
    show(true);
    try {
      const sound = await record({ signal: this.#stop.signal, maxSeconds, progress });
      this.#hold(new File([sound], `${this.label}.wav`, { type: sound.type }));
    } catch (error) {
      about.textContent = `The microphone cannot be used. ${error.message}`;
    } finally {
      this.#stop = null;
      show(false);
    }
  }
}
