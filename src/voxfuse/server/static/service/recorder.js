// The microphone as a WAV file, without the browser's processing, which changes a voice.

const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

/**
 * Record until `signal` aborts or `maxSeconds` pass. `progress` gets the seconds and the peak.
 * Returns null if nothing was recorded, as when the browser's question is never answered.
 */
export async function record({ signal, maxSeconds, progress }) {
  if (!navigator.mediaDevices) throw new DOMException("Not a secure context", "SecurityError");
  const aborted = new Promise((done) => (signal.onabort = () => done(null)));
  const opening = navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  const context = new AudioContext();
  try {
    const ready = Promise.all([opening, context.audioWorklet.addModule("capture.js")]);
    const [stream] = (await Promise.race([ready, aborted])) ?? [];
    if (!stream) return null;
    const capture = new AudioWorkletNode(context, "capture", {
      numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit",
    });
    const samples = new Float32Array(maxSeconds * context.sampleRate);
    let count = 0;
    context.createMediaStreamSource(stream).connect(capture);
    await new Promise((done) => {
      aborted.then(done);
      stream.getAudioTracks()[0].onended = done;
      capture.port.onmessage = ({ data }) => {
        if (count + data.length > samples.length) return done();
        samples.set(data, count);
        count += data.length;
        progress(count / context.sampleRate, Math.max(...data.map(Math.abs)));
      };
    });
    capture.port.onmessage = null;
    return count ? wav(samples.subarray(0, count), context.sampleRate) : null;
  } finally {
    // This also closes a microphone that is allowed after the recording was cancelled.
    opening.then((stream) => stream.getTracks().forEach((track) => track.stop()), () => {});
    context.close();
  }
}

function wav(samples, rate) {
  const pcm = new DataView(new ArrayBuffer(2 * samples.length));
  samples.forEach((value, at) => {
    pcm.setInt16(2 * at, Math.round(32767 * Math.max(-1, Math.min(1, value))), true);
  });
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
