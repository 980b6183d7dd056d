// Unprocessed microphone samples. MediaRecorder would compress them, in a format that differs between browsers.

// The browser's audio processing attenuates steady sounds, which would alter the training data.
const CONSTRAINTS = { audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false } };
const MESSAGE_BY_ERROR_NAME = {
  NotAllowedError: "The microphone is blocked. Allow it in the browser's settings for this site, and try again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone is in use. Close other apps that use it, and try again.",
};
const START_TIMEOUT_MS = 10_000;

function waitUntilRunning(context) {
  return new Promise((resolve, reject) => {
    context.resume().then(resolve, reject);
    setTimeout(() => reject(new Error("the browser's audio did not start. Try again.")), START_TIMEOUT_MS);
  });
}

/** Open the microphone, and call `onBlock` with each Int16Array. Safari requires a call from a click handler. */
export async function openCapture(onBlock) {
  if (!navigator.mediaDevices?.getUserMedia) {
    throw new Error("This browser offers the microphone only at an address that starts with https://.");
  }
  // At the device's own rate, since Firefox connects a microphone to no other.
  const context = new AudioContext();
  context.resume().catch(() => {}); // Within the click; a failure is reported below.
  let stream;
  const close = () => {
    stream?.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  };
  try {
    stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
    await context.audioWorklet.addModule("/assets/capture_worklet.js");
    const node = new AudioWorkletNode(context, "earmark-capture", { channelCount: 1, channelCountMode: "explicit" });
    node.port.onmessage = (event) => onBlock(event.data);
    // Safari runs only the nodes that lead to the destination. The output is silent.
    context.createMediaStreamSource(stream).connect(node).connect(context.destination);
    await waitUntilRunning(context);
  } catch (error) {
    close();
    throw new Error(MESSAGE_BY_ERROR_NAME[error.name] ?? `The microphone could not be opened: ${error.message}`);
  }
  return {
    rateHz: context.sampleRate,
    close,
    isActive: () => stream.active && context.state === "running",
  };
}
