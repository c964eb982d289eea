// The microphone, live or as a WAV file, without the browser's processing, which changes a voice.

const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const FAULTS = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, beside the browser's address bar, or choose a file.",
  NotFoundError: "No microphone was found. Plug one in, or choose a file.",
  SecurityError: "Recording needs an address that begins with https, or localhost. Choose a file instead.",
  other: "The microphone cannot be used. Close other programs that use it and try again, or choose a file.",
};

export const microphoneFault = (error) => FAULTS[error.name] ?? FAULTS.other;

/**
 * Record until `signal` aborts or `maxSeconds` pass. `progress` gets the seconds and the peak.
 * Returns null if nothing was recorded, as when the browser's question is never answered.
 */
export async function record({ signal, maxSeconds, progress }) {
  let samples, rate, count = 0;
  await listen(signal, (block, blockRate) => {
    rate = blockRate;
    samples ??= new Float32Array(maxSeconds * rate);
    if (count + block.length > samples.length) return false;
    samples.set(block, count);
    count += block.length;
    progress(count / rate, Math.max(...block.map(Math.abs)));
    return true;
  });
  return count ? wav(samples.subarray(0, count), rate) : null;
}

/** Call `hear` with each block of samples and their rate, until it returns false or `signal` aborts. */
export async function listen(signal, hear) {
  if (!navigator.mediaDevices) throw new DOMException("Not a secure context", "SecurityError");
  const aborted = new Promise((done) => (signal.onabort = () => done(null)));
  const opening = navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  const context = new AudioContext();
  try {
    const ready = Promise.all([opening, context.audioWorklet.addModule("capture.js")]);
    const [stream] = (await Promise.race([ready, aborted])) ?? [];
    if (!stream) return;
    const capture = new AudioWorkletNode(context, "capture", {
      numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit",
    });
    context.createMediaStreamSource(stream).connect(capture);
    await new Promise((done) => {
      aborted.then(done);
      stream.getAudioTracks()[0].onended = done;
      capture.port.onmessage = ({ data }) => hear(data, context.sampleRate) || done();
    });
    capture.port.onmessage = null;
  } finally {
    // This also closes a microphone that is allowed after the recording was cancelled.
    opening.then((stream) => stream.getTracks().forEach((track) => track.stop()), () => {});
    context.close();
  }
}

export function pcm16(samples) {
  const pcm = new DataView(new ArrayBuffer(2 * samples.length));
  samples.forEach((value, at) => {
    pcm.setInt16(2 * at, Math.round(32767 * Math.max(-1, Math.min(1, value))), true);
  });
  return pcm;
}

function wav(samples, rate) {
  const pcm = pcm16(samples);
  const bytes = (count) => (value) =>
    Uint8Array.from({ length: count }, (_, at) => value >>> (8 * at));
  const [short, long] = [bytes(2), bytes(4)];
  const format = [short(1), short(1), long(rate), long(2 * rate), short(2), short(16)];
  const parts = [
    "RIFF", long(36 + pcm.byteLength), "WAVE",
    "fmt ", long(16), ...format,
    "data", long(pcm.byteLength), pcm,
  ];
  return new Blob(parts, { type: "audio/wav" });
}
