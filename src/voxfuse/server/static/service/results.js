// What the page shows of each operation's answer.

import { element, table } from "./dom.js";
import { bar, contours } from "./plots.js";

const CLAIMS = { same: "the same speaker", different: "different speakers" };

export function compare(result) {
  const cues = Object.entries(result.cues);
  const parts = [...cues.map(([, cue]) => cue.contribution), result.offset];
  const largest = Math.max(1, ...parts.map(Math.abs));
  const row = (name, alone, part) => [name, bar(part, largest), signed(part), alone];
  return [
    comparisonVerdict(result),
    ...warnings(result),
    element("h3", "", "What each cue contributes"),
    table("cues", ["Cue", "", "adds", "alone"], [
      ...cues.map(([name, cue]) => row(name, cue.score === null ? "–" : signed(cue.score), cue.contribution)),
      row("offset", "", result.offset),
    ]),
    ...cues.filter(([, cue]) => cue.reason).map(([name, cue]) => note(`${name}: ${cue.reason}.`)),
    note("In log10 LR: to the right for the same speaker, to the left for different speakers. " +
      `The sum is kept within ${result.bounds.map(signed).join(" and ")}.`),
    element("h3", "", "Pitch, in Hz"),
    ...contours(result.contours, ["known", "questioned"]),
    element("h3", "", "The clips"),
    table("", ["Clip", "speech", "bandwidth", "SNR"], result.recordings.map((one) => [
      one.role, `${one.speech_seconds.toFixed(1)} s`,
      `${(one.bandwidth_hz / 1000).toFixed(1)} kHz`, `${one.snr_db.toFixed(0)} dB`,
    ])),
    note(`System: ${result.system} (${result.fingerprint})`),
  ];
}

export function enroll(result) {
  const total = `${result.recordings} enrolled, with ${result.speech_seconds.toFixed(1)} s of speech.`;
  const title = result.added ? `Enrolled ${result.speaker}` : "Nothing was added";
  return [verdict(result.added ? "for" : "", title, `Clips: ${total}`), ...warnings(result)];
}

export function verify(result) {
  const lines = [];
  if (result.same_audio) lines.push("This is a replay of a clip that was enrolled.");
  if ("log10_lr" in result) {
    lines.push(`log10 LR ${signed(result.log10_lr)}, threshold ${signed(result.threshold)}.`);
  }
  const [side, title] = result.accepted ? ["for", "Accepted"] : ["against", "Rejected"];
  return [verdict(side, title, ...lines, "Liveness is not checked."), ...warnings(result)];
}

export function identify(result) {
  if (!result.candidates.length) return [verdict("", "Unknown", "Nobody is enrolled yet.")];
  const title = {
    named: `Speaker: ${result.speaker}`,
    unknown: "Unknown: nobody enrolled matches well enough",
    ambiguous: "Unknown: nobody stands out from the other candidates",
  }[result.outcome];
  const lines = [
    `Among ${result.enrolled.toLocaleString("en")} enrolled, the best needs ` +
    `${signed(result.threshold)} unbounded to be named.`,
  ];
  if (result.same_audio) lines.push("This is the same audio as a clip that was enrolled.");
  return [
    verdict(result.speaker === null ? "" : "for", title, ...lines),
    ...warnings(result),
    element("h3", "", "Candidates"),
    table("names", ["Speaker", "log10 LR", "unbounded"], result.candidates.map((one) => [
      one.speaker, signed(one.log10_lr), signed(one.unbounded_log10_lr),
    ])),
  ];
}

function comparisonVerdict({ supports, strength, log10_lr: value, bounds }) {
  const figure = `log10 LR ${signed(value)}.`;
  if (supports === "neither") {
    return verdict("", "Inconclusive", `The evidence is about as likely either way: ${figure}`);
  }
  const [claim, other] = [CLAIMS[supports], CLAIMS[supports === "same" ? "different" : "same"]];
  return verdict(
    supports === "same" ? "for" : "against",
    `${strength[0].toUpperCase()}${strength.slice(1)} support for ${claim}`,
    `The evidence is ${times(value)} times as likely with ${claim} as with ${other}: ${figure}`,
    ...(bounds.includes(value) ? ["That is the most that the calibration data can support."] : []),
  );
}

function verdict(side, title, ...lines) {
  return element("div", `verdict ${side}`, element("h2", "", title), ...lines.map((line) => element("p", "", line)));
}

function warnings(result) {
  return (result.warnings ?? []).map((warning) => element("p", "warning", warning));
}

function note(text) {
  return element("p", "note", text);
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
