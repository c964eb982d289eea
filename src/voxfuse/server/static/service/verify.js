// Verifying, with a spoken challenge if the user asks for one or the service requires it.

import { Failure, access, ask } from "./api.js";
import { duration, element } from "./dom.js";
import { Task } from "./task.js";
import { failureLines } from "./wording.js";

export class Verification extends Task {
  #challenge = null;
  #timer;

  constructor(form, describe) {
    super(form, describe);
    const part = form.querySelector(".challenge");
    this.name = form.querySelector("[name=name]");
    this.digits = part.querySelector("[role=status]");
    this.name.addEventListener("input", () => this.#forgetDigits());
    part.querySelector("button").onclick = (event) => event.detail < 2 && this.#getDigits();
    addEventListener("access", () => (part.hidden = access.challenge === "unavailable"));
  }

  async request(fields) {
    if (!this.#challenge) {
      if (access.challenge === "required") throw new Failure("no_digits");
      const result = await ask("verify", await this.body(fields));
      // Clips that fell short may pass together with another. Others would spoil the next attempt.
      if (result.accepted || (result.reason && result.reason !== "near_miss")) this.boxes[0].clear();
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
