// Loads an exported classifier, and runs it on samples at any rate.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const METADATA_FIELD_NUMBER = 14; // ModelProto.metadata_props
const KERNEL_RADIUS = 64; // In samples at the lower rate.
const KERNEL_STEPS_PER_SAMPLE = 4096;
const CUTOFF = 0.955; // Of the lower Nyquist frequency, so that the stop band begins there.

// One half of a sinc with a Blackman window.
const KERNEL = Float32Array.from({ length: KERNEL_RADIUS * KERNEL_STEPS_PER_SAMPLE + 1 }, (_, index) => {
  const angle = (Math.PI * index) / KERNEL_STEPS_PER_SAMPLE;
  const taper = 0.42 + 0.5 * Math.cos(angle / KERNEL_RADIUS) + 0.08 * Math.cos((2 * angle) / KERNEL_RADIUS);
  return index ? (taper * Math.sin(CUTOFF * angle)) / angle : CUTOFF;
});

/** Resample with a low-pass filter. Web Audio's own conversion aliases in some browsers, and refuses low rates. */
export function resampleAudio(samples, inputRateHz, outputRateHz) {
  if (inputRateHz === outputRateHz) return samples;
  const scale = Math.min(1, outputRateHz / inputRateHz);
  const radius = KERNEL_RADIUS / scale;
  return Float32Array.from({ length: Math.round((samples.length * outputRateHz) / inputRateHz) }, (_, outputIndex) => {
    const center = (outputIndex * inputRateHz) / outputRateHz;
    const lastIndex = Math.min(samples.length - 1, center + radius);
    let sum = 0;
    for (let index = Math.max(0, Math.ceil(center - radius)); index <= lastIndex; index++) {
      sum += samples[index] * KERNEL[Math.round(Math.abs(index - center) * scale * KERNEL_STEPS_PER_SAMPLE)];
    }
    return scale * sum;
  });
}

/** Yield [number, bytes] for each length-delimited field of a protobuf message whose other fields are varints. */
function* iterateFields(bytes) {
  let offset = 0;
  const readVarint = () => {
    const byte = bytes[offset++];
    return byte < 128 ? byte : byte - 128 + 128 * readVarint();
  };
  while (offset < bytes.length) {
    const tag = readVarint();
    const value = readVarint();
    if ((tag & 7) === 2) yield [tag >> 3, bytes.subarray(offset, (offset += value))];
  }
}

/** Return the metadata of an ONNX file, which onnxruntime-web does not expose. */
function readMetadata(modelBytes) {
  const decodeEntry = (entry) => Array.from(iterateFields(entry), ([, text]) => new TextDecoder().decode(text));
  const fields = iterateFields(modelBytes).filter(([number]) => number === METADATA_FIELD_NUMBER);
  return Object.fromEntries(fields.map(([, entry]) => decodeEntry(entry)));
}

export async function loadClassifier(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} could not be loaded (status ${response.status}).`);
  const modelBytes = new Uint8Array(await response.arrayBuffer());
  const session = await ort.InferenceSession.create(modelBytes);
  if (!session.outputNames.includes("accepted")) throw new Error(`${url} must be a classifier; got a detector.`);
  const metadata = readMetadata(modelBytes);
  const labels = JSON.parse(metadata.labels);

  /** Return the likeliest label of mono samples. It is an answer only if `accepted` is true. */
  async function classifySamples(samples, rateHz) {
    const input = resampleAudio(samples, rateHz, Number(metadata.sample_rate_hz));
    const { probabilities, accepted } = await session.run({ samples: new ort.Tensor(input) });
    const confidence = Math.max(...probabilities.data);
    return { label: labels[probabilities.data.indexOf(confidence)], confidence, accepted: Boolean(accepted.data[0]) };
  }
  return { labels, classifySamples };
}
