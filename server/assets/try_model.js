// The model's page: record or choose a sound, send it, and show the answer.

import { renderAnalysis } from "./analysis_view.js";
import { openCapture } from "./capture.js";
import { Take, drawLevels } from "./take.js";

const MIN_RECORDING_S = 0.2;
const MAX_RECORDING_S = 120;
const BYTES_PER_MB = 1e6;

const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const idleText = elements.status.textContent;
let recording = null; // Its `capture` and `take` are set once the microphone is open.
let request = null; // The AbortController of the sound that is being analysed.
let playbackTimer;

function setStatus(text) {
  // Screen readers announce every change.
  if (elements.status.textContent !== text) elements.status.textContent = text;
}

function showError(message) {
  elements.error.textContent = message;
  elements.error.hidden = !message;
  setStatus(idleText);
}

function setRecording(value) {
  recording?.capture?.close();
  recording = value;
  elements.record.textContent = value ? "Stop" : "Record";
  elements.record.classList.toggle("recording", Boolean(value));
  elements.waveform.hidden = !value;
}

/** Abandon any recording or request, so that no answer is ever shown beside another sound. */
function resetPage() {
  setRecording(null);
  request?.abort();
  elements.player.pause();
  elements.result.hidden = true;
  showError("");
}

function playEvent({ start, end }) {
  const player = elements.player;
  clearTimeout(playbackTimer);
  player.currentTime = start;
  player.play().then(
    () => (playbackTimer = setTimeout(() => player.pause(), 1000 * (end - start))),
    (error) => error.name === "AbortError" || showError("This browser can't play the file."),
  );
}

async function requestAnalysis(blob, signal) {
  const maxBytes = Number(elements.file.dataset.maxBytes);
  if (blob.size > maxBytes) throw new Error(`The file is larger than the limit of ${maxBytes / BYTES_PER_MB} MB.`);
  if (!blob.size) throw new Error("The file is empty.");
  const response = await fetch("/analyze", { method: "POST", body: blob, signal }).catch(() => {
    throw new Error("The sound could not be sent. Check that it is a file and that Earmark is running, and try again.");
  });
  if (response.status === 401) throw new Error("Reload the page to sign in again.");
  const body = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (body.error) throw new Error(body.error);
  return body;
}

async function analyzeSound(blob, name) {
  resetPage();
  request = new AbortController();
  const signal = request.signal;
  setStatus("Working on it…");
  try {
    renderAnalysis(name, await requestAnalysis(blob, signal), playEvent);
  } catch (error) {
    if (!signal.aborted) showError(error.message);
    return;
  }
  URL.revokeObjectURL(elements.player.src);
  elements.player.src = URL.createObjectURL(blob);
  elements.player.hidden = false;
  elements.result.hidden = false;
  elements.result.focus();
  setStatus(idleText);
}

function stopRecording() {
  const take = recording.take;
  resetPage();
  if (!take || take.durationS < MIN_RECORDING_S) {
    showError("That was too short. Press Record, make the sound, then press Stop.");
  } else if (!take.peak) {
    showError("Nothing was heard. Check that the microphone is not muted.");
  } else {
    analyzeSound(take.toWavBlob(), "Your recording");
  }
}

function appendBlock(take, block) {
  take.appendBlock(block);
  drawLevels(elements.waveform, take.blockPeaks);
  setStatus(take.isClipped ? "Too loud! Move further away." : `Recording… ${Math.floor(take.durationS)} s`);
  if (take.durationS >= MAX_RECORDING_S) stopRecording();
}

async function startRecording() {
  resetPage();
  const current = {};
  setRecording(current);
  drawLevels(elements.waveform, []);
  setStatus("Starting the microphone…");
  try {
    current.capture = await openCapture((block) => {
      if (recording === current && current.take) appendBlock(current.take, block);
    });
    current.take = new Take(null, current.capture.rateHz);
    if (recording !== current) current.capture.close();
  } catch (error) {
    if (recording !== current) return;
    setRecording(null);
    showError(error.message);
  }
}

function analyzeFiles(files) {
  if (files.length === 1) analyzeSound(files[0], files[0].name);
  else if (files.length) showError(`Drop one file at a time; that was ${files.length}.`);
}

elements.record.onclick = () => (recording ? stopRecording() : startRecording());
elements.choose.onclick = () => elements.file.click();
elements.file.onchange = () => {
  analyzeFiles([...elements.file.files]);
  elements.file.value = ""; // The same file can then be chosen again.
};
elements.player.onpause = () => clearTimeout(playbackTimer);
elements.player.onerror = () => (elements.player.hidden = true);
// The whole page accepts a drop, since the browser would otherwise navigate to the file.
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  analyzeFiles([...event.dataTransfer.files]);
};
