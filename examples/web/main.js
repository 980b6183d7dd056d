// Cuts the microphone's signal at its pauses, and shows the classifier's answer for each sound.

import { loadClassifier } from "./classifier.js";

// Voice processing alters the sound, and removes steady ones.
const CONSTRAINTS = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };
const PAUSE_S = 0.25; // This much quiet ends a sound, and is kept on either side of it.
const MAX_SOUND_S = 5;
const MAX_RESULT_COUNT = 10;

const [status, toggle, level, trigger, results] = ["status", "toggle", "level", "trigger", "results"].map((id) =>
  document.getElementById(id),
);
let classifier;
let stopListening = null;

function showError(error) {
  status.textContent = error.message;
}

function showResult({ label, confidence, accepted }) {
  const item = document.createElement("li");
  item.textContent = accepted ? `${label} (${Math.round(100 * confidence)}%)` : "no answer";
  results.prepend(item);
  results.children[MAX_RESULT_COUNT]?.remove();
}

/** Return a function that takes consecutive blocks, and calls `onSound` with the samples of each sound. */
function createSegmenter(rateHz, onSound) {
  let blocks = [];
  let isInSound = false;
  let quietS = 0;
  return (block) => {
    const blockS = block.length / rateHz;
    const levelDb = 20 * Math.log10(Math.max(1e-6, ...block.map(Math.abs)));
    const isLoud = levelDb > trigger.valueAsNumber;
    level.value = Math.max(levelDb, level.value - 60 * blockS);
    blocks.push(block);
    isInSound ||= isLoud;
    quietS = isLoud ? 0 : quietS + blockS;
    if (!isInSound) {
      blocks = blocks.slice(-Math.ceil(PAUSE_S / blockS));
    } else if (quietS > PAUSE_S || blocks.length * blockS > MAX_SOUND_S) {
      onSound(Float32Array.from(blocks.flatMap((samples) => [...samples])));
      blocks = [];
      isInSound = false;
    }
  };
}

/** Start the microphone, and return a function that stops it. */
async function startListening() {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only to localhost and HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const appendBlock = createSegmenter(context.sampleRate, (samples) =>
    classifier.classifySamples(samples, context.sampleRate).then(showResult, showError),
  );
  const node = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
  node.port.onmessage = (event) => appendBlock(event.data);
  context.createMediaStreamSource(stream).connect(node).connect(context.destination); // The output is silent.
  return () => {
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  };
}

toggle.onclick = async () => {
  toggle.disabled = true;
  stopListening?.();
  stopListening = stopListening ? null : await startListening().catch(showError);
  toggle.textContent = stopListening ? "Stop listening" : "Start listening";
  toggle.disabled = false;
};

try {
  classifier = await loadClassifier("model.onnx");
  status.textContent = `It knows: ${classifier.labels.join(", ")}.`;
  toggle.disabled = false;
} catch (error) {
  showError(error);
}
