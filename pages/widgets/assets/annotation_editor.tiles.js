// Spectrogram and waveform tiles: their selection, download and coloring. The constants are the server's.

const TILE_COLUMN_COUNT = 256;
const ENVELOPE_BUCKET_COUNT = 1024;
const STEPS_PER_DB = 4;
const MIN_WINDOW_LENGTH = 32;
const MAX_WINDOW_LENGTH = 32768;
const MIN_BIN_COUNT = 16;
const MAX_TILE_COUNT = 160;
const MAX_REQUEST_COUNT = 3; // Browsers open six connections to a host, and audio needs some.
const FAILURE_DELAY_MS = 2000;
const MAX_PREFETCHED_SAMPLES = 2 ** 30;

function roundToPowerOfTwo(value) {
  return 2 ** Math.round(Math.log2(value));
}

// Returns the rise of the noise level that a column's maximum over its frames causes.
function computePoolingGain(windowLength, zoom) {
  const frameCount = Math.max(2 ** (zoom + 1) / windowLength, 1);
  return 10 * Math.log10(Math.log(frameCount) + 0.5772 + 1 / (2 * frameCount + 1 / 3));
}

function buildPalette(colors) {
  const stops = colors.map(parseColor);
  const bytes = Uint8Array.from({ length: 4 * 256 }, (_, offset) => {
    const position = ((offset >> 2) / 255) * (stops.length - 1);
    const [lower, upper] = [Math.floor(position), Math.ceil(position)].map((index) => stops[index][offset % 4] ?? 255);
    return Math.round(lower + (position % 1) * (upper - lower));
  });
  return new Uint32Array(bytes.buffer);
}

class TileSet {
  constructor(recording, channel, palette, onLoad) {
    Object.assign(this, { recording, channel, palette, onLoad });
    this.tiles = new Map(); // By URL, the least recently used first.
    this.requests = new Map();
    this.failureTimes = new Map();
    this.profiles = new Map();
    this.neededTiles = [];
    this.prefetchedTiles = [];
  }

  dispose() {
    this.setQueue([], []);
    for (const request of this.requests.values()) request.controller.abort();
  }

  formatUrl(extension, parameters) {
    return `${this.recording.url}.${extension}?${new URLSearchParams({ ...parameters, channel: this.channel ?? "" })}`;
  }

  // Without a `windowLength`, a pixel is blurred equally in time and in frequency, as in Python's `select_resolution`.
  selectLayer(view, spanS, windowLength) {
    const { rateHz } = this.recording;
    const pixelS = spanS / view.width;
    const pixelHz = (view.highHz - view.lowHz) / view.height;
    const balancedLength = Math.min(1.4 * rateHz * Math.sqrt(pixelS / pixelHz), rateHz / pixelHz);
    const window = windowLength || clamp(roundToPowerOfTwo(balancedLength), MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH);
    const bins = clamp(2 ** Math.ceil(Math.log2((view.highHz / rateHz) * window)), MIN_BIN_COUNT, window / 2);
    const zoom = Math.max(Math.round(Math.log2(pixelS * rateHz)), Math.log2(window) - 5);
    return { window, bins, zoom };
  }

  selectEnvelopeLayer(view, spanS) {
    return { zoom: Math.max(Math.floor(Math.log2((spanS / view.width) * this.recording.rateHz)), 0) };
  }

  // Returns the tiles of `layer` that cover an interval. A layer without a window is a waveform envelope.
  listTiles(layer, startS, endS) {
    const tileS =
      ((layer.window ? TILE_COLUMN_COUNT : ENVELOPE_BUCKET_COUNT) * 2 ** layer.zoom) / this.recording.rateHz;
    const tiles = [];
    for (
      let index = Math.max(Math.floor(startS / tileS), 0);
      index * tileS < Math.min(endS, this.recording.durationS);
      index++
    ) {
      const url = this.formatUrl(layer.window ? "tile" : "envelope", { ...layer, index });
      tiles.push({ ...layer, url, startS: index * tileS, endS: (index + 1) * tileS });
    }
    return tiles;
  }

  // Returns the loaded tile, or undefined, and marks it as recently used.
  getTile({ url }) {
    const tile = this.tiles.get(url);
    if (this.tiles.delete(url)) this.tiles.set(url, tile);
    return tile;
  }

  // Returns other spectrogram tiles that can stand in for `missingTile`, the closest in scale last.
  listSubstitutes(missingTile) {
    const computeDistance = (tile) =>
      Math.abs(tile.zoom - missingTile.zoom) +
      Math.abs(Math.log2(tile.bins / tile.window) - Math.log2(missingTile.bins / missingTile.window));
    return [...this.tiles.values()]
      .filter((tile) => tile.window && tile.startS < missingTile.endS && tile.endS > missingTile.startS)
      .sort((first, second) => computeDistance(second) - computeDistance(first));
  }

  // Returns the tiles that the next step of the user probably needs, the most probable first.
  listLikelyTiles(view, windowLength, nextBox) {
    const { durationS, rateHz } = this.recording;
    const listViewTiles = (startS, spanS) => [
      ...this.listTiles(this.selectLayer(view, spanS, windowLength), startS, startS + spanS),
      ...this.listTiles(this.selectEnvelopeLayer(view, spanS), startS, startS + spanS),
    ];
    const { startS, spanS } = view;
    const wholeTiles = listViewTiles(0, durationS);
    return [
      ...(nextBox ? listViewTiles(nextBox.start - REVEAL_MARGIN_FRACTION * spanS, spanS) : []),
      ...listViewTiles(startS + spanS, spanS),
      ...listViewTiles(startS - spanS, spanS),
      ...listViewTiles(startS - spanS / 2, Math.min(2 * spanS, durationS)),
      ...listViewTiles(startS + spanS / 4, spanS / 2),
      ...wholeTiles.filter((tile) => !tile.window),
      // These make the server cache every coarse level.
      ...wholeTiles.filter((tile) => tile.window && durationS * rateHz < MAX_PREFETCHED_SAMPLES),
    ];
  }

  setQueue(neededTiles, prefetchedTiles) {
    this.neededTiles = neededTiles;
    this.prefetchedTiles = prefetchedTiles;
    this.startRequests();
  }

  get isViewLoaded() {
    return this.neededTiles.every(({ url }) => this.tiles.has(url));
  }

  get hasFailure() {
    return this.neededTiles.some(({ url }) => this.failureTimes.has(url));
  }

  startRequests() {
    const isMissing = ({ url }) => !this.tiles.has(url);
    const canStart = ({ url }) => !this.requests.has(url) && performance.now() > (this.failureTimes.get(url) ?? 0);
    const missingTiles = this.neededTiles.filter(isMissing);
    const isCurrent = (url) => missingTiles.some((tile) => tile.url === url);
    for (const tile of missingTiles.filter(canStart)) {
      if ([...this.requests.keys()].filter(isCurrent).length >= MAX_REQUEST_COUNT) break;
      const staleUrls = [...this.requests.keys()].filter((url) => !isCurrent(url));
      if (staleUrls.length > 1) {
        this.requests.get(staleUrls.at(-1)).controller.abort();
        this.requests.delete(staleUrls.at(-1));
      }
      this.loadTile(tile);
    }
    // One at a time, and only when the view is complete, so that prefetching never competes with it for long.
    const nextTile = this.prefetchedTiles.filter(isMissing).find(canStart);
    if (nextTile && !missingTiles.length && !this.requests.size) this.loadTile(nextTile);
  }

  async fetchResponse(url, signal) {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`${url} returned status ${response.status}.`);
    return response;
  }

  loadProfile({ window, bins }) {
    const url = this.formatUrl("profile", { window, bins });
    if (!this.profiles.has(url)) {
      const profile = this.fetchResponse(url).then((response) => response.json());
      profile.catch(() => this.profiles.delete(url));
      this.profiles.set(url, profile);
    }
    return this.profiles.get(url);
  }

  async loadTile(tile) {
    const request = { controller: new AbortController() };
    this.requests.set(tile.url, request);
    try {
      const content = this.fetchResponse(tile.url, request.controller.signal).then((response) =>
        response.arrayBuffer(),
      );
      const [buffer, profile] = await Promise.all([content, tile.window && this.loadProfile(tile)]);
      this.tiles.set(tile.url, {
        ...tile,
        profile,
        values: tile.window ? new Int16Array(buffer) : new Float32Array(buffer),
      });
      this.failureTimes.delete(tile.url);
      if (this.tiles.size > MAX_TILE_COUNT) this.tiles.delete(this.tiles.keys().next().value);
    } catch {
      if (request.controller.signal.aborted) return;
      this.failureTimes.set(tile.url, performance.now() + FAILURE_DELAY_MS);
      setTimeout(() => this.startRequests(), FAILURE_DELAY_MS + 1);
    }
    if (this.requests.get(tile.url) === request) this.requests.delete(tile.url);
    this.onLoad(tile);
    this.startRequests();
  }

  // Returns the canvas of a loaded spectrogram tile, colored for `display`.
  getImage(tile, { brightnessDb, contrast, isFlattened }) {
    const signature = `${brightnessDb} ${contrast} ${isFlattened}`;
    if (tile.signature === signature) return tile.canvas;
    const { floorDb, rangeDb } = tile.profile;
    const rowCount = floorDb.length;
    const medianDb = floorDb.toSorted((first, second) => first - second)[rowCount >> 1];
    const offsetDb = computePoolingGain(tile.window, tile.zoom) - brightnessDb;
    const scale = (255 * 2 ** contrast) / (STEPS_PER_DB * rangeDb);
    const image = new ImageData(TILE_COLUMN_COUNT, rowCount);
    const pixels = new Uint32Array(image.data.buffer);
    const { values } = tile;
    const { palette } = this;
    for (let row = 0; row < rowCount; row++) {
      const blackLevel = STEPS_PER_DB * ((isFlattened ? floorDb[row] : medianDb) + offsetDb);
      const rowOffset = (rowCount - 1 - row) * TILE_COLUMN_COUNT;
      for (let column = 0; column < TILE_COLUMN_COUNT; column++) {
        const intensity = (values[column * rowCount + row] - blackLevel) * scale;
        pixels[rowOffset + column] = palette[intensity < 0 ? 0 : intensity > 255 ? 255 : intensity | 0];
      }
    }
    tile.canvas ??= new OffscreenCanvas(TILE_COLUMN_COUNT, rowCount);
    tile.canvas.getContext("2d").putImageData(image, 0, 0);
    tile.signature = signature;
    return tile.canvas;
  }

  // Returns the frequencies at the lower and upper edge of a loaded tile. Its first row is centered on 0 Hz.
  getBand(tile) {
    const binHz = this.recording.rateHz / tile.window;
    return [-binHz / 2, (tile.bins - 0.5) * binHz];
  }

  // Returns the displayed level in decibels relative to full scale, or undefined if it is not loaded.
  findLevel(timeS, hz) {
    const tile = this.tiles.get(
      this.neededTiles.find((item) => item.window && item.startS <= timeS && timeS < item.endS)?.url,
    );
    if (!tile) return undefined;
    const rowCount = tile.profile.floorDb.length;
    const [lowHz, highHz] = this.getBand(tile);
    const row = clamp(Math.floor(((hz - lowHz) / (highHz - lowHz)) * rowCount), 0, rowCount - 1);
    const column = Math.floor(((timeS - tile.startS) / (tile.endS - tile.startS)) * TILE_COLUMN_COUNT);
    return tile.values[column * rowCount + row] / STEPS_PER_DB;
  }
}
