// Who speaks when in a clip, listening to a part of it, and picking the part to use.

import { actions, button, capital, count, duration, element, note, panel } from "./dom.js";
import { clockAxis, lane } from "./plots.js";

export const COLOURS = 6;
const PAUSE_S = 0.15;
const DECODING_RATE = 24_000;

let stopCurrent = null;

export function stopPlaying() {
  stopCurrent?.();
}

/** A button that plays `spans` of a clip, or all of it, and only `channel` (from 1) if given. */
function playButton(clip, what, { spans, channel = clip.selection.channel }) {
  const label = (control, verb) => Object.assign(control, { textContent: verb, ariaLabel: `${verb} ${what}` });
  const control = button("Play", async () => {
    const wasPlaying = control.textContent === "Stop";
    stopPlaying();
    if (wasPlaying) return;
    for (const player of document.querySelectorAll("audio")) player.pause();
    const context = new AudioContext({ sampleRate: DECODING_RATE });
    const stop = () => {
      if (stopCurrent !== stop) return;
      stopCurrent = null;
      context.close();
      label(control, "Play");
    };
    stopCurrent = stop;
    label(control, "Stop");
    try {
      const buffer = await context.decodeAudioData(await clip.file.arrayBuffer());
      if (stopCurrent === stop) schedule(context, buffer, spans, channel).onended = stop;
    } catch {
      if (stopCurrent !== stop) return;
      stop();
      control.replaceWith(note("This browser cannot play it."));
    }
  });
  // A browser decodes one track, which need not be the chosen one.
  control.hidden = "track" in clip.selection;
  return label(control, "Play");
}

/** Queue the spans one after another, and return the last one's source. */
function schedule(context, buffer, spans = [{ start: 0, end: buffer.duration }], channel) {
  let output = context.destination;
  if (channel) {
    output = new ChannelSplitterNode(context, { numberOfOutputs: buffer.numberOfChannels });
    output.connect(context.destination, channel - 1);
  }
  let when = context.currentTime;
  return spans.map(({ start, end }) => {
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(output);
    source.start(when, start, end - start);
    when += end - start + PAUSE_S;
    return source;
  }).at(-1);
}

/** A row for each voice, which can be played. With `pick(voice, name)`, it can be chosen too. */
export function timeline({ voices, turns, seconds }, clip, pick) {
  const rows = voices.map((voice, at) => {
    const name = voice.log10_lr === null ? `Voice ${at + 1}` : voice.speaker;
    const own = turns.filter((turn) => turn.speaker === voice.speaker);
    const controls = [playButton(clip, name, { spans: voice.spans.length ? voice.spans : own })];
    if (pick) controls.push(button(`Use voice ${at + 1}`, () => pick(voice, `voice ${at + 1}`), "main"));
    const title = element("div", "", element("strong", "", name), element("div", "note", duration(voice.seconds)));
    return element("div", `voice colour-${at % COLOURS}`,
      element("div", "spread", title, actions(...controls)), lane(own, voice.spans, seconds));
  });
  return element("div", "timeline", ...rows, clockAxis(seconds),
    note("Pale stretches are unsure, or have two people at once. They are left out when a voice is played or used."));
}

/** Ask which voice of a clip is meant. `choose(field, value, words)` takes the answer. */
export function askForVoice(diarization, clip, choose) {
  return [
    panel("question", `“${clip.name}” holds ${count(diarization.voices.length, "voice")}`,
      "A mix of people would give a wrong result. Listen to each voice, and pick the one that you mean."),
    timeline(diarization, clip, (voice, name) => choose("voice", voice.selector, `Only ${name} is used.`)),
    actions(button("It is all one person", () => choose("voice", "one-voice", "It is taken as one person."))),
  ];
}

/** Ask which channel or track of a clip is meant. */
export function askForPart({ what, count: parts }, clip, choose) {
  const rows = Array.from({ length: parts }, (_, at) => {
    const name = `${what} ${at + 1}`;
    const side = what === "channel" && parts === 2 ? [" (left)", " (right)"][at] : "";
    const play = what === "channel" ? [playButton(clip, name, { channel: at + 1 })] : [];
    const use = button(`Use ${name}`, () => choose(what, at + 1, `Only ${name} is used.`), "main");
    return element("div", "voice spread", element("strong", "", capital(name) + side), actions(...play, use));
  });
  return [panel("question", `“${clip.name}” has ${parts} ${what}s that differ`, "Pick the one that you mean."), ...rows];
}
