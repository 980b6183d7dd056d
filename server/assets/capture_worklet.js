// Posts the first input channel as blocks of 16-bit samples.

const BLOCK_LENGTH = 2048;

class CaptureProcessor extends AudioWorkletProcessor {
  block = new Int16Array(BLOCK_LENGTH);
  length = 0;

  process(inputs) {
    for (const sample of inputs[0][0] ?? []) {
      this.block[this.length++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      if (this.length === BLOCK_LENGTH) {
        this.port.postMessage(this.block);
        this.length = 0;
      }
    }
    return true;
  }
}

registerProcessor("earmark-capture", CaptureProcessor);
