// A form that asks the service one thing at a time, and shows what came of it.

import { Failure, access, ask, readAccess } from "./api.js";
import { ClipBox } from "./clip.js";
import { note } from "./dom.js";
import { askForPart, askForVoice, stopPlaying } from "./voices.js";
import { failurePanel } from "./wording.js";

const FORM_BYTES = 20_000;

export class Panel {
  #isWorking = false;

  constructor(form) {
    this.form = form;
    this.controls = form.querySelector(".controls");
    this.output = form.querySelector(".result");
  }

  /** Called when its tab is chosen, and when another is. */
  enter() {}
  leave() {}

  /** Show the elements that `work` returns, or why it failed. Meanwhile the form takes no input. */
  async run(work, { focus = true } = {}) {
    if (this.#isWorking) return;
    this.#isWorking = this.controls.disabled = true;
    this.show([note("Working…")], { focus });
    const shown = await work().catch((failure) => [failurePanel(failure)]);
    this.#isWorking = this.controls.disabled = false;
    this.show(shown, { focus });
  }

  show(elements, { focus = true } = {}) {
    stopPlaying();
    this.output.replaceChildren(...elements);
    if (!focus) return;
    this.output.focus({ preventScroll: true });
    this.output.scrollIntoView({ block: this.output.offsetHeight < innerHeight ? "nearest" : "start" });
  }
}

/** A form with clips, for the operation that has its id. `describe(answer, task)` gives elements. */
export class Task extends Panel {
  constructor(form, describe) {
    super(form);
    this.describe = describe;
    this.submit = form.querySelector(".primary");
    const options = { taken: (name) => Boolean(this.#find(name)), changed: () => this.changed() };
    this.boxes = [...form.querySelectorAll("[data-field]")].map((box) => new ClipBox(box, options));
    form.oninput = (event) => event.target.type !== "file" && this.changed();
    form.onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
  }

  /** A result must never stand beside other clips or names than its own. */
  changed() {
    if (this.controls.disabled) return;
    this.show([], { focus: false });
    this.submit.disabled = false;
  }

  enter() {
    this.submit.disabled = false;
  }

  leave() {
    this.boxes.forEach((box) => box.stop());
  }

  /** Send the form. `decided` holds the fields that the user's answers to questions have set. */
  send(decided = {}) {
    const typed = [...new FormData(this.form)].filter(([, value]) => value);
    const fields = { ...Object.fromEntries(typed), ...decided };
    return this.run(async () => {
      await Promise.all(this.boxes.map((box) => box.stop()));
      await readAccess();
      try {
        const shown = await this.request(fields, decided);
        this.submit.disabled = true;  // The same request again would count as another attempt.
        return shown;
      } catch (failure) {
        failure.file ??= this.#clips().find(({ name }) => failure.detail?.startsWith(`${name}: `))?.name;
        failure.file ??= failure.diarization?.name;
        return this.question(failure, fields, decided) ?? [failurePanel(failure)];
      }
    });
  }

  async request(fields) {
    return this.describe(await ask(this.form.id, await this.body(fields)), this);
  }

  /** Return a question whose answer gets past a refusal, if there is one. */
  question({ file, diarization, choice }, fields, decided) {
    const [box, clip] = this.#find(file) ?? [];
    const choose = (...selected) => {
      box.select(clip, ...selected);
      this.send(decided);
    };
    if (clip && diarization) return askForVoice(diarization, clip, choose);
    return clip && choice ? askForPart(choice, clip, choose) : null;
  }

  async body(fields) {
    const size = this.#clips().reduce((sum, { file }) => sum + file.size, FORM_BYTES);
    if (size > access.max_megabytes * 1e6) throw new Failure("too_large");
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    for (const { clips, field, label, prefix } of this.boxes) {
      if (!clips.length) throw new Failure("no_clip", { box: label });
      if (clips.length > access.max_files) throw new Failure("too_many", { box: label });
      for (const { file, name } of clips) {
        // A file that fails to be read during the upload would look like a broken connection.
        const bytes = await file.arrayBuffer().catch(() => Promise.reject(new Failure("unreadable", { file: name })));
        body.append(field, new Blob([bytes]), name);
      }
      for (const key of new Set(clips.flatMap(({ selection }) => Object.keys(selection)))) {
        for (const { selection } of clips) body.append(prefix + key, selection[key] ?? "");
      }
    }
    return body;
  }

  #clips() {
    return this.boxes.flatMap((box) => box.clips);
  }

  #find(name) {
    return this.boxes.flatMap((box) => box.clips.map((clip) => [box, clip])).find(([, clip]) => clip.name === name);
  }
}
