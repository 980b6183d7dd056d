// One recording: its samples, level, picture and playback.

const FULL_SCALE = 32768;
const CLIPPING_LEVEL = 0.99;
const MAX_CLIPPED_SAMPLE_COUNT = 10;
const QUIET_PEAK = 0.02;
const SILENT_PEAK = 0.002;
const BAR_COUNT = 64;
const WAV_HEADER_BYTES = 44;

export class Take {
  blocks = [];
  blockPeaks = [];
  sampleCount = 0;
  clippedCount = 0;
  peak = 0;

  constructor(prompt, rateHz) {
    this.prompt = prompt;
    this.rateHz = rateHz;
  }

  get durationS() {
    return this.sampleCount / this.rateHz;
  }

  get isClipped() {
    return this.clippedCount > MAX_CLIPPED_SAMPLE_COUNT;
  }

  appendBlock(block) {
    let minimum = block[0];
    let maximum = block[0];
    for (const sample of block) {
      minimum = Math.min(minimum, sample);
      maximum = Math.max(maximum, sample);
      if (Math.abs(sample) >= CLIPPING_LEVEL * FULL_SCALE) this.clippedCount++;
    }
    const peak = (maximum - minimum) / 2 / FULL_SCALE; // Independent of a constant offset.
    this.peak = Math.max(this.peak, peak);
    this.blockPeaks.push(peak);
    this.blocks.push(block);
    this.sampleCount += block.length;
  }

  /** Return the verdict on the finished take. One that is not `isGood` may still be kept if it `isUsable`. */
  checkLevel(minDurationS) {
    if (this.durationS < minDurationS) return { text: "Too short. Tap Redo, make the sound, then tap Stop." };
    if (this.peak <= (this.prompt.isBackground ? 0 : SILENT_PEAK)) {
      return { text: "Nothing was heard. Check that the microphone is not muted or covered." };
    }
    if (this.isClipped) {
      return { text: "Too loud: the sound is clipping. Move further away, and redo it.", isUsable: true };
    }
    if (this.peak < QUIET_PEAK && !this.prompt.isBackground) {
      return { text: "Too quiet. Move closer, and redo it.", isUsable: true };
    }
    return { text: "The level is good.", isUsable: true, isGood: true };
  }

  /** Return the samples as one ArrayBuffer. */
  toPcm() {
    const samples = new Int16Array(this.sampleCount);
    this.blocks.forEach((block, index) => samples.set(block, index * block.length));
    return samples.buffer;
  }

  toWavBlob() {
    const header = new DataView(new ArrayBuffer(WAV_HEADER_BYTES));
    const byteCount = 2 * this.sampleCount;
    for (const [offset, text] of [[0, "RIFF"], [8, "WAVEfmt "], [36, "data"]]) {
      new Uint8Array(header.buffer).set(new TextEncoder().encode(text), offset);
    }
    const sizes = [[4, byteCount + 36], [16, 16], [24, this.rateHz], [28, 2 * this.rateHz], [40, byteCount]];
    for (const [offset, value] of sizes) header.setUint32(offset, value, true);
    // PCM, one channel, two bytes a frame, 16 bits a sample.
    for (const [offset, value] of [[20, 1], [22, 1], [32, 2], [34, 16]]) header.setUint16(offset, value, true);
    return new Blob([header, ...this.blocks], { type: "audio/wav" });
  }
}

/** Draw `blockPeaks`, in [0, 1], as bars from the left. */
export function drawLevels(canvas, blockPeaks) {
  const context = canvas.getContext("2d");
  const barWidth = canvas.width / BAR_COUNT;
  const blocksPerBar = Math.max(1, blockPeaks.length / BAR_COUNT);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.fillStyle = getComputedStyle(canvas).color;
  for (let index = 0; index < BAR_COUNT; index++) {
    const peaks = blockPeaks.slice(Math.floor(index * blocksPerBar), Math.ceil((index + 1) * blocksPerBar));
    const height = Math.max(4, Math.sqrt(Math.max(0, ...peaks)) * canvas.height);
    context.globalAlpha = peaks.length ? 1 : 0.3;
    context.fillRect(index * barWidth, (canvas.height - height) / 2, barWidth * 0.6, height);
  }
}
