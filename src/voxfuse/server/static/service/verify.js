// Verifying clips or live speech, with a spoken challenge if the user asks for one or the service requires it.

import { Failure, access, ask } from "./api.js";
import { duration, element, panel } from "./dom.js";
import { LiveButton } from "./live.js";
import { Task } from "./task.js";
import { failureLines, failurePanel } from "./wording.js";

export class Verification extends Task {
  #challenge = null;
  #timer;
  #attempt = null;

  constructor(form, describe) {
    super(form, describe);
    const part = form.querySelector(".challenge");
    this.name = form.querySelector("[name=name]");
    this.digits = part.querySelector("[role=status]");
    this.name.addEventListener("input", () => this.#forgetDigits());
    part.querySelector("button").onclick = (event) => event.detail < 2 && this.#getDigits();
    addEventListener("access", () => (part.hidden = access.challenge === "unavailable"));
    this.live = new LiveButton(form, () => this.#listen());
  }

  changed() {
    this.#abandon();
    super.changed();
  }

  leave() {
    this.live.stop();
    super.leave();
  }

  send(decided) {
    this.#abandon();
    return super.send(decided);
  }

  async request(fields) {
    if (!this.#challenge) {
      if (access.challenge === "required") throw new Failure("no_digits");
      const result = await ask("verify", await this.body(fields));
      // Rejected clips stay, as they may pass together with another, or under the right name.
      if (result.accepted) this.boxes[0].clear();
      return this.describe(result, this);
    }
    const body = await this.body({ ...fields, challenge: this.#challenge.id });
    try {
      return this.describe(await ask("verify", body), this);
    } finally {
      // The digits are spent, and the clip must not go again without them.
      this.#forgetDigits();
      this.boxes[0].clear();
    }
  }

  question(failure, ...others) {
    return failure.diarization && !access.scopes.includes("identify") ? null : super.question(failure, ...others);
  }

  /** Stop listening, and show nothing more of it. */
  #abandon() {
    this.#attempt = null;
    this.live.stop();
  }

  async #listen() {
    if (!this.name.reportValidity()) return;
    await this.boxes[0].stop();
    if (access.challenge === "required" && !this.#challenge) return this.show([failurePanel(new Failure("no_digits"))]);
    const [attempt, challenge] = [(this.#attempt = Symbol()), this.#challenge?.id];
    let shown = [];
    const show = (...parts) => attempt === this.#attempt && this.show((shown = parts), { focus: false });
    const hear = ({ kind, result }) => {
      if (kind === "changed") return show(panel("verdict against", "Another voice has taken over", "The result no longer holds for whoever speaks now."));
      if (challenge && challenge === this.#challenge?.id) this.#forgetDigits();
      if (kind === "rejected") this.live.stop();
      show(...(result ? this.describe(result, this) : [panel("verdict against", "Not accepted", "No single voice was heard. Try again, and speak alone.")]));
    };
    const waiting = panel("verdict", "Listening…", challenge ? "Say the digits one by one, then wait." : "Keep speaking until the answer comes.");
    this.show((shown = [waiting]));
    await this.live.stream({ claim: this.name.value, challenge }, hear)
      .then(() => shown[0] === waiting && show(), (failure) => show(failurePanel(failure)));
    if (challenge && challenge === this.#challenge?.id) this.#forgetDigits();
  }

  async #getDigits() {
    if (!this.name.reportValidity()) return;
    const name = this.name.value;
    await this.boxes[0].stop();
    this.boxes[0].clear();
    this.#forgetDigits();
    this.changed();
    try {
      const challenge = await ask("challenge", new URLSearchParams({ name }));
      if (name === this.name.value) this.#showDigits(challenge);
    } catch (failure) {
      this.#say("error", failureLines(failure).filter(Boolean).join(". "));
    }
  }

  #showDigits(challenge) {
    this.#forgetDigits();
    this.#challenge = challenge;
    this.digits.replaceChildren(
      element("p", "digits", [...challenge.digits].join(" ")),
      element("p", "", `Press Record and say them one by one, then verify within ${duration(challenge.seconds)}.`),
    );
    this.#timer = setTimeout(() => this.#say("warning", "The time is up. Get new digits."), 1000 * challenge.seconds);
    this.boxes[0].part(".record").focus();
  }

  #say(className, text) {
    this.digits.replaceChildren(element("p", className, text));
  }

  #forgetDigits() {
    clearTimeout(this.#timer);
    this.#challenge = null;
    this.digits.replaceChildren();
  }
}
