// Enrolling: it asks before it adds to somebody or overrides a check, and then starts afresh.

import { actions, button, element, panel } from "./dom.js";
import { Task } from "./task.js";
import { warningLines } from "./wording.js";

export class Enrolment extends Task {
  async request(fields) {
    const shown = await super.request(fields);
    // Whatever stayed in the form would be stored with the next person.
    this.form.reset();
    this.boxes.forEach((box) => box.clear());
    return shown;
  }

  question(failure, fields, decided) {
    const name = fields.name.trim();
    const back = (label, selector) => button(label, () => {
      this.changed();
      this.form.querySelector(selector).focus();
    });
    if (failure.kind === "name_taken") {
      return [panel("question", `${name} is already enrolled`,
        "Nothing has been stored yet. If this is another person, they need another name.",
        actions(
          back("Use another name", "[name=name]"),
          button("Same person: add the clips", () => this.send({ ...decided, only_new: false })),
        ))];
    }
    if (failure.kind === "odd_recording") {
      const causes = warningLines(failure).map((line) => element("li", "", line));
      return [panel("question", `Is this really ${name}?`, element("ul", "", ...causes),
        `Nothing has been stored yet. Somebody else's voice under this name could pass as ${name}.`,
        actions(
          back("Check the clips", ".record"),
          button("Yes, enrol anyway", () => this.send({ ...decided, force: true })),
        ))];
    }
    return super.question(failure, fields, decided);
  }
}
