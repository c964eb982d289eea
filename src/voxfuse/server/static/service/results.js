// What the page shows of each operation's answer: plain words first, and the figures under them.

import { capital, count, duration, element, note, panel, table } from "./dom.js";
import { bar, contours } from "./plots.js";
import { timeline } from "./voices.js";
import { warnings } from "./wording.js";

const CLAIMS = { same: "the same speaker", different: "different speakers" };
const CONDITIONS = { same: "if they are one person", different: "if they are two people" };
const CUES = {
  neural: "the voice as a whole",
  spectrum: "timbre",
  prosody: "melody and rhythm",
  voice_quality: "roughness",
  offset: "the clips' length and quality",
};
const RATIO = "log10 LR is the likelihood ratio in powers of ten: +1 is 10 times as likely with the same speaker, and −1 with different speakers.";

export function compare(result) {
  const cues = Object.entries(result.cues);
  const parts = [...cues.map(([, cue]) => cue.contribution), result.offset];
  const largest = Math.max(1, ...parts.map(Math.abs));
  const row = (name, alone, part) =>
    [element("div", "", name, element("div", "note", CUES[name] ?? "")), bar(part, largest), signed(part), alone];
  return [
    comparisonVerdict(result),
    ...warnings(result),
    element("h3", "", "What the result rests on"),
    note("Each row is one way of measuring a voice. A bar to the right speaks for the same speaker, and one to the left for different speakers."),
    table("cues", ["Cue", "", "adds", "alone"], [
      ...cues.map(([name, cue]) => row(name, cue.score === null ? "–" : signed(cue.score), cue.contribution)),
      row("offset", "", result.offset),
    ]),
    ...cues.map(([name, cue]) => note(`${name}: ${cue.explanation}.`)),
    note(`The sum, kept within ${result.bounds.map(signed).join(" and ")}, is log10 LR ${signed(result.log10_lr)}.`),
    element("h3", "", "How the pitch rises and falls, in Hz"),
    ...contours(result.contours, result.contours.map((_, at, all) => (at < all.length - 1 ? "known" : "questioned"))),
    figures(result, table("names", ["Clip", "speech", "bandwidth", "SNR"], result.recordings.map((one) => [
      one.name, `${one.speech_seconds.toFixed(1)} s`,
      `${(one.bandwidth_hz / 1000).toFixed(1)} kHz`, `${one.snr_db.toFixed(0)} dB`,
    ]))),
  ];
}

export function consent(references) {
  return references.length ? `Consent on file: ${references.join("; ")}.` : "No consent reference is on file.";
}

export function enroll(result) {
  const { speaker, added, created } = result;
  const title = created ? `Enrolled ${speaker}` : `Added ${added ? count(added, "clip") : "no clip"} to ${speaker}`;
  const total = `${count(result.recordings, "clip")}, with ${duration(result.speech_seconds)} of speech`;
  return [
    panel(`verdict ${added ? "for" : ""}`, title,
      created ? `A new person was stored from ${total}.` : `They now have ${total}.`,
      result.explanation, consent(result.consent)),
    ...warnings(result),
  ];
}

export function verify(result) {
  if (!result.reason) {  // The key may see only the decision.
    return [result.accepted
      ? panel("verdict for", "Accepted")
      : panel("verdict against", "Not accepted", result.explanation || "Check the name, and try again with a new clip.")];
  }
  const [side, title] = { accepted: ["for", "Accepted"], near_miss: ["", "Not sure enough to accept"] }[result.reason]
    ?? ["against", "Rejected"];
  const digits = result.words_checked ? "The right digits were said." : "No digits were asked for, so this could be a recording.";
  return [
    panel(`verdict ${side}`, title, result.explanation, result.accepted && digits),
    ...warnings(result),
    figures(result, note(`log10 LR ${signed(result.log10_lr)}, where ${signed(result.threshold)} is needed.`)),
  ];
}

export function identify(result) {
  if (!result.candidates.length) return [panel("verdict", "Unknown", "Nobody is enrolled yet.")];
  const [title, line] = {
    named: [`Speaker: ${result.speaker}`, "The voice is a clear match."],
    unknown: ["Unknown", "Nobody who is enrolled matches well enough. This is a stranger, or the clip is too short or noisy."],
    ambiguous: ["Not sure who", `The closest is ${result.candidates[0].speaker}, but others are too close to tell. A longer clip may help.`],
  }[result.outcome];
  return [
    panel(`verdict ${result.speaker === null ? "" : "for"}`, title, line,
      result.same_audio && "This is the same audio as a clip that the store already knows."),
    ...warnings(result),
    figures(result,
      table("names", ["Closest voices", "log10 LR", "unbounded"], result.candidates.map((one) => [
        one.speaker, signed(one.log10_lr), signed(one.unbounded_log10_lr),
      ])),
      note(`Among ${count(result.enrolled, "person", "people")}, the best needs ${signed(result.threshold)} unbounded to be named.`)),
  ];
}

export function diarize(result, task) {
  return [
    panel("verdict", count(result.voices.length, "voice"), "Each row shows when one person speaks."),
    ...warnings(result),
    timeline(result, task.boxes[0].clips[0]),
  ];
}

function comparisonVerdict({ supports, strength, log10_lr: value, bounds }) {
  if (supports === "neither") {
    return panel("verdict", "Inconclusive",
      "The clips are about as likely to sound like this if they are one person as if they are two. Longer or cleaner clips may help.");
  }
  const other = supports === "same" ? "different" : "same";
  return panel(
    `verdict ${supports === "same" ? "for" : "against"}`,
    `${capital(strength)} support for ${CLAIMS[supports]}`,
    `The clips are ${times(value)} times as likely to sound like this ${CONDITIONS[supports]} as ${CONDITIONS[other]}.`,
    bounds.includes(value) && "That is the most that this system ever claims.",
    "It is evidence to weigh with what else you know, and no proof.",
  );
}

function figures(result, ...parts) {
  return element("details", "", element("summary", "", "Technical details"), ...parts,
    note(RATIO), note(`System: ${result.system} (${result.fingerprint})`));
}

function signed(value) {
  const size = Math.abs(value).toFixed(2);
  return size === "0.00" ? size : `${value < 0 ? "−" : "+"}${size}`;
}

/** Two figures, rounded towards 1, as the command line gives it. */
function times(log10Lr) {
  const size = Math.abs(log10Lr) + 1e-9;
  const unit = 10 ** (Math.floor(size) - 1);
  return (Math.floor(10 ** size / unit) * unit).toLocaleString("en", { maximumSignificantDigits: 2 });
}
