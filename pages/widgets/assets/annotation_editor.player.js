// Playback of any interval. The server filters it and changes its speed; it arrives in chunks that join exactly.

const SPEEDS = [0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 10, 25, 100];
const FIRST_CHUNK_S = 1; // Of playback time, as are the next two.
const CHUNK_S = 4;
const MAX_BUFFERED_S = 3;
const MAX_CHUNK_SAMPLES = 2 ** 21;
const MAX_LOOPED_CHUNK_COUNT = 16;
const LOOP_PAUSE_S = 0.15;
const PLAYBACK_PEAK = 0.7;
const MAX_GAIN = 300;

class Player {
  constructor(rateHz, onChange) {
    this.rateHz = rateHz;
    this.onChange = onChange;
    this.playback = null;
  }

  get isPlaying() {
    return this.playback !== null;
  }

  // The time in the recording that is being heard.
  get positionS() {
    const { chunks, startS, speed } = this.playback;
    const chunk = chunks.findLast(({ clockS }) => clockS <= this.context.currentTime);
    return chunk ? Math.min(chunk.startS + (this.context.currentTime - chunk.clockS) * speed, chunk.endS) : startS;
  }

  dispose() {
    this.stopPlayback();
    this.context?.close();
  }

  stopPlayback() {
    for (const { source } of this.playback?.chunks ?? []) source.stop();
    this.playback = null;
    this.onChange();
  }

  // `band` is empty or has `low` and `high`. `isLooped` is a function, so that looping can change during playback.
  async playInterval(tiles, { startS, endS, band, speed, isLooped }) {
    this.stopPlayback();
    this.context ??= new AudioContext({ sampleRate: this.rateHz });
    this.context.resume();
    const playback = { startS, speed, chunks: [], gain: MAX_GAIN, clockS: 0 };
    this.playback = playback;
    this.onChange();
    const samplesByUrl = new Map();
    const waitUntil = async (isDone) => {
      while (this.playback === playback && !isDone()) await new Promise((resolve) => setTimeout(resolve, 20));
    };
    try {
      do {
        for (let start = startS; start < endS - 1e-6 && this.playback === playback;) {
          const lengthS = Math.min(
            (start === startS ? FIRST_CHUNK_S : CHUNK_S) * speed,
            MAX_CHUNK_SAMPLES / tiles.recording.rateHz,
          );
          const end = start + 1.25 * lengthS > endS ? endS : start + lengthS;
          const url = tiles.formatUrl("samples", { start, end, speed, ...band });
          const samples =
            samplesByUrl.get(url) ?? new Float32Array(await (await tiles.fetchResponse(url)).arrayBuffer());
          if (samplesByUrl.size < MAX_LOOPED_CHUNK_COUNT) samplesByUrl.set(url, samples);
          if (this.playback === playback && samples.length) this.scheduleChunk(playback, samples, start, end);
          start = end;
          await waitUntil(() => playback.clockS - this.context.currentTime < MAX_BUFFERED_S);
        }
        await waitUntil(() => playback.clockS <= this.context.currentTime);
        playback.clockS += LOOP_PAUSE_S;
      } while (this.playback === playback && playback.chunks.length && isLooped());
    } finally {
      if (this.playback === playback) this.stopPlayback();
    }
  }

  // The gain makes faint sounds audible, and only ever falls, so that the volume does not pump.
  scheduleChunk(playback, samples, startS, endS) {
    playback.offset ??= samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
    const peak = samples.reduce((highest, sample) => Math.max(highest, Math.abs(sample - playback.offset)), 0);
    playback.gain = Math.min(playback.gain, PLAYBACK_PEAK / peak);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.rateHz });
    buffer.copyToChannel(
      samples.map((sample) => (sample - playback.offset) * playback.gain),
      0,
    );
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    const clockS = Math.max(playback.clockS, this.context.currentTime + 0.01);
    source.start(clockS);
    playback.clockS = clockS + buffer.duration;
    const audibleChunks = playback.chunks.filter((chunk) => chunk.clockS + 2 * CHUNK_S > this.context.currentTime);
    playback.chunks = [...audibleChunks, { source, clockS, startS, endS }];
  }
}
