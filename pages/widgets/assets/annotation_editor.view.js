// The visible times and frequencies, and their position on the canvas in CSS pixels.

const AXIS_WIDTH_PX = 58;
const AXIS_HEIGHT_PX = 24;
const WAVEFORM_HEIGHT_PX = 54;
const DEFAULT_VIEW_SAMPLES = 240_000;
const BOXES_PER_VIEW = 60;
const MIN_VIEW_S = 0.002;
const MIN_VIEW_SAMPLES = 32;
const REVEAL_MARGIN_FRACTION = 0.08;

class View {
  constructor(recording, size) {
    this.recording = recording;
    this.nyquistHz = recording.rateHz / 2;
    this.setSize(size);
    this.setTimes(0, DEFAULT_VIEW_SAMPLES / recording.rateHz);
    this.setBand(0, recording.usedHz);
  }

  get spanS() {
    return this.endS - this.startS;
  }

  get centerS() {
    return (this.startS + this.endS) / 2;
  }

  setSize({ width, height }) {
    this.left = AXIS_WIDTH_PX;
    this.width = Math.max(width - AXIS_WIDTH_PX, 100);
    this.height = Math.max(height - WAVEFORM_HEIGHT_PX - AXIS_HEIGHT_PX, 100); // Of the spectrogram.
    this.axisTop = this.height + WAVEFORM_HEIGHT_PX;
  }

  // Chooses a scale at which the existing boxes are easy to edit.
  fitBoxes(boxes) {
    if (!boxes.length) return;
    const durationsS = boxes.map((box) => box.end - box.start).sort((first, second) => first - second);
    this.setTimes(0, BOXES_PER_VIEW * durationsS[boxes.length >> 1]);
    const highHz = boxes.reduce((highest, box) => Math.max(highest, box.high_hz ?? Infinity), 0);
    if (highHz < this.highHz / 4) this.setBand(0, 2.5 * highHz);
  }

  setTimes(startS, spanS) {
    const { durationS, rateHz } = this.recording;
    const validSpanS = Math.min(Math.max(spanS, MIN_VIEW_S, MIN_VIEW_SAMPLES / rateHz), durationS);
    this.startS = clamp(startS, 0, durationS - validSpanS);
    this.endS = Math.min(this.startS + validSpanS, durationS);
  }

  setBand(lowHz, highHz) {
    const spanHz = clamp(highHz - lowHz, this.nyquistHz / 1024, this.nyquistHz);
    this.lowHz = clamp(lowHz, 0, this.nyquistHz - spanHz);
    this.highHz = this.lowHz + spanHz;
  }

  panTime(viewFraction) {
    this.setTimes(this.startS + viewFraction * this.spanS, this.spanS);
  }

  // `anchorS` keeps its position on the screen, as `anchorHz` does.
  zoomTime(factor, anchorS) {
    const anchorFraction = (anchorS - this.startS) / this.spanS;
    this.setTimes(0, this.spanS * factor);
    this.setTimes(anchorS - anchorFraction * this.spanS, this.spanS);
  }

  zoomBand(factor, anchorHz) {
    this.setBand(anchorHz - factor * (anchorHz - this.lowHz), anchorHz + factor * (this.highHz - anchorHz));
  }

  // Moves a whole page at a time, so that most steps from box to box leave the picture still.
  revealBox(box) {
    const durationS = box.end - box.start;
    if (box.start < this.startS || box.end > this.endS) {
      const spanS = Math.max(this.spanS, durationS / (1 - 2 * REVEAL_MARGIN_FRACTION));
      const marginS = REVEAL_MARGIN_FRACTION * spanS;
      const isJustBefore = box.start < this.startS && box.end > this.startS - spanS;
      this.setTimes(isJustBefore ? box.end + marginS - spanS : box.start - marginS, spanS);
    }
    if (box.high_hz != null && (box.high_hz <= this.lowHz || box.low_hz >= this.highHz)) {
      this.setBand(Math.min(this.lowHz, 0.8 * box.low_hz), Math.max(this.highHz, 1.2 * box.high_hz));
    }
  }

  computeX(timeS) {
    return this.left + ((timeS - this.startS) / this.spanS) * this.width;
  }

  computeY(hz) {
    return ((this.highHz - hz) / (this.highHz - this.lowHz)) * this.height;
  }

  computeTime(x) {
    return this.startS + ((x - this.left) / this.width) * this.spanS;
  }

  computeFrequency(y) {
    return this.highHz - (y / this.height) * (this.highHz - this.lowHz);
  }

  // Returns the edges of `box`. Those outside the view are kept just outside it.
  computeRectangle(box) {
    const [left, right] = [box.start, box.end].map((timeS) =>
      clamp(this.computeX(timeS), 0, 2 * this.width + this.left),
    );
    const top = box.high_hz == null ? 1 : clamp(this.computeY(box.high_hz), -20, this.height + 20);
    const bottom = box.low_hz == null ? this.height - 1 : clamp(this.computeY(box.low_hz), -20, this.height + 20);
    return { left, right, top, bottom };
  }
}
