// Drawing of the spectrogram, the waveforms, and the axes.

const COMPLETE_COLOR = "#1FA876";
const MIN_TICK_SPACING_PX = 90;

class Painter {
  constructor(editor) {
    this.editor = editor;
    this.boxPainter = new BoxPainter(editor);
    this.spectrogramLayer = createElement("canvas");
    this.overviewLayer = createElement("canvas");
  }

  // Returns whether every tile of the view was there.
  paintFrame() {
    const { root, view, tiles, display, store, canvas, size } = this.editor;
    const style = getComputedStyle(root);
    this.textColor = style.color;
    this.font = `12px ${style.fontFamily}`;
    this.accentColor = style.accentColor;
    const context = prepareCanvas(canvas, size);
    context.font = this.font;
    const spectrogramTiles = tiles.listTiles(
      tiles.selectLayer(view, view.spanS, display.windowLength),
      view.startS,
      view.endS,
    );
    const envelopeTiles = tiles.listTiles(tiles.selectEnvelopeLayer(view, view.spanS), view.startS, view.endS);
    const boxes = store.listBoxesBetween(view.startS, view.endS);
    drawClipped(context, [view.left, 0, view.width, view.height], () => {
      this.drawSpectrogram(context, spectrogramTiles);
      this.boxPainter.drawBoxes(context, boxes);
    });
    drawClipped(context, [view.left, 0, view.width, view.axisTop], () => {
      this.drawWaveform(context, envelopeTiles, boxes);
      this.drawMarkers(context);
    });
    this.drawAxes(context);
    this.drawOverview();
    const nextBox = store.boxes.find((box) => box.status === "proposed" && box.end > view.endS);
    const neededTiles = [...spectrogramTiles, ...envelopeTiles];
    tiles.setQueue(neededTiles, tiles.listLikelyTiles(view, display.windowLength, nextBox));
    return tiles.isViewLoaded;
  }

  // Scaling the tiles is most of a frame's work, so the result is kept while the view stays the same.
  drawSpectrogram(context, neededTiles) {
    const { view, tiles, display, size } = this.editor;
    const loadedUrls = neededTiles.map((tile) => tiles.getTile(tile)?.url);
    const signature = JSON.stringify([
      view.startS,
      view.endS,
      view.lowHz,
      view.highHz,
      size,
      devicePixelRatio,
      display,
      loadedUrls,
    ]);
    if (signature !== this.spectrogramSignature || loadedUrls.includes(undefined)) {
      this.spectrogramSignature = signature;
      this.drawTiles(prepareCanvas(this.spectrogramLayer, size), neededTiles);
    }
    context.drawImage(this.spectrogramLayer, 0, 0, size.width, size.height);
  }

  drawTiles(context, neededTiles) {
    const { view, tiles, display, data } = this.editor;
    context.fillStyle = data.colors[0];
    context.fillRect(view.left, 0, view.width, view.height);
    const drawTile = (tile) => {
      // Whole pixels leave no seam between tiles.
      const [left, right] = [tile.startS, tile.endS].map((timeS) => Math.round(view.computeX(timeS)));
      const [bottom, top] = tiles.getBand(tile).map((hz) => view.computeY(hz));
      context.drawImage(tiles.getImage(tile, display), left, top, right - left, bottom - top);
    };
    const loadedTiles = neededTiles.map((tile) => tiles.getTile(tile));
    const substitutes = neededTiles.flatMap((tile, index) =>
      loadedTiles[index] ? [] : tiles.listSubstitutes(tile).slice(-2),
    );
    const coarsestFirst = [...new Set(substitutes)].sort((first, second) => second.zoom - first.zoom);
    for (const tile of [...coarsestFirst, ...loadedTiles.filter(Boolean)]) drawTile(tile);
  }

  drawWaveform(context, envelopeTiles, boxes) {
    const { view, tiles, store } = this.editor;
    const fillInterval = ([start, end], top, height) =>
      context.fillRect(
        view.computeX(Math.max(start, view.startS)),
        top,
        view.computeX(Math.min(end, view.endS)) - view.computeX(Math.max(start, view.startS)),
        height,
      );
    context.fillStyle = this.textColor;
    context.globalAlpha = 0.05;
    context.fillRect(view.left, view.height, view.width, WAVEFORM_HEIGHT_PX);
    context.globalAlpha = 0.22;
    for (const box of boxes.length > MAX_OUTLINED_COUNT ? [] : boxes.filter(({ status }) => status === "accepted")) {
      context.fillStyle = this.editor.getColor(box);
      fillInterval([box.start, box.end], view.height, WAVEFORM_HEIGHT_PX);
    }
    context.globalAlpha = 0.7;
    context.fillStyle = context.strokeStyle = this.textColor;
    const area = { top: view.height + 4, height: WAVEFORM_HEIGHT_PX - 12, startS: view.startS, endS: view.endS };
    drawEnvelope(
      context,
      envelopeTiles.map((tile) => tiles.getTile(tile)).filter(Boolean),
      (timeS) => view.computeX(timeS),
      area,
    );
    context.globalAlpha = 1;
    context.fillStyle = COMPLETE_COLOR;
    for (const interval of store.complete) {
      if (interval[0] < view.endS && interval[1] > view.startS) fillInterval(interval, view.axisTop - 4, 4);
    }
  }

  drawMarkers(context) {
    const { view, stretch, cursorS, player } = this.editor;
    if (stretch) {
      const { left, right } = view.computeRectangle(stretch);
      context.fillStyle = "rgb(130 190 255 / 0.25)";
      context.fillRect(left, 0, right - left, view.axisTop);
      context.strokeStyle = "rgb(110 175 255)";
      context.strokeRect(left, -1, right - left, view.axisTop + 2);
    }
    const drawLine = (timeS, color, width) => {
      const x = Math.round(view.computeX(timeS));
      context.fillStyle = color;
      context.fillRect(x, 0, width, view.height);
      context.fillStyle = this.textColor;
      context.fillRect(x, view.height, width, WAVEFORM_HEIGHT_PX);
    };
    drawLine(cursorS, "rgb(255 255 255 / 0.6)", 1);
    if (player.isPlaying) drawLine(player.positionS, "#fff", 2);
  }

  drawAxes(context) {
    const { view } = this.editor;
    context.fillStyle = this.textColor;
    context.globalAlpha = 0.8;
    const stepS = selectTimeStep((MIN_TICK_SPACING_PX * view.spanS) / view.width);
    const decimalCount = Math.max(Math.ceil(-Math.log10(stepS) - 1e-9), 0);
    context.textAlign = "center";
    context.textBaseline = "top";
    for (const timeS of listTicks(view.startS, view.endS, stepS)) {
      const x = view.computeX(timeS);
      const text = formatTime(timeS, decimalCount) + (timeS < 60 ? " s" : "");
      context.fillRect(Math.round(x), view.axisTop, 1, 4);
      context.fillText(
        text,
        Math.min(x, view.left + view.width - context.measureText(text).width / 2),
        view.axisTop + 7,
      );
    }
    const stepHz = selectDecimalStep(((MIN_TICK_SPACING_PX / 2.5) * (view.highHz - view.lowHz)) / view.height);
    const [unitHz, unit] = view.highHz >= 2000 ? [1000, "kHz"] : [1, "Hz"];
    context.textAlign = "right";
    context.textBaseline = "middle";
    for (const hz of listTicks(view.lowHz, view.highHz, stepHz)) {
      const y = view.computeY(hz);
      context.fillRect(view.left - 4, Math.round(y), 4, 1);
      context.fillText(`${Number((hz / unitHz).toPrecision(6))} ${unit}`, view.left - 7, Math.max(y, 7), view.left - 7);
    }
    context.globalAlpha = 1;
  }

  // The layer under the view's frame is redrawn only when its content changes.
  drawOverview() {
    const { view, tiles, store, overviewCanvas, overviewSize } = this.editor;
    const { durationS } = view.recording;
    const { width, height } = overviewSize;
    const computeX = (timeS) => (timeS / durationS) * width;
    const envelopeTiles = tiles
      .listTiles(tiles.selectEnvelopeLayer(view, durationS), 0, durationS)
      .map((tile) => tiles.getTile(tile))
      .filter(Boolean);
    const inputs = [this.editor.settledBoxes, tiles, envelopeTiles.length, this.textColor, width, devicePixelRatio];
    if (inputs.some((input, index) => input !== this.overviewInputs?.[index])) {
      this.overviewInputs = inputs;
      const layer = prepareCanvas(this.overviewLayer, overviewSize);
      layer.fillStyle = lightenColor(COMPLETE_COLOR, 0, 0.25);
      for (const [start, end] of store.complete) layer.fillRect(computeX(start), 0, computeX(end - start), height);
      layer.fillStyle = layer.strokeStyle = this.textColor;
      layer.globalAlpha = 0.45;
      drawEnvelope(layer, envelopeTiles, computeX, { top: 6, height: height - 12, startS: 0, endS: durationS });
      layer.globalAlpha = 1;
      const drawnPixels = new Set();
      for (const box of store.boxes.filter(({ status }) => status !== "rejected")) {
        const pixel = `${Math.floor(computeX(box.start))} ${Math.floor(computeX(box.end))} ${box.status}`;
        if (drawnPixels.has(pixel)) continue;
        drawnPixels.add(pixel);
        layer.fillStyle = this.editor.getColor(box);
        layer.fillRect(
          computeX(box.start),
          box.status === "proposed" ? 0 : height - 4,
          Math.max(computeX(box.end - box.start), 1),
          4,
        );
      }
    }
    const context = prepareCanvas(overviewCanvas, overviewSize);
    context.drawImage(this.overviewLayer, 0, 0, width, height);
    const frame = [
      clamp(computeX(view.startS), 1, width - 4),
      1,
      clamp(computeX(view.spanS), 3, width - 2),
      height - 2,
    ];
    context.fillStyle = context.strokeStyle = this.accentColor;
    context.lineWidth = 2;
    context.strokeRect(...frame);
    context.globalAlpha = 0.1;
    context.fillRect(...frame);
    context.globalAlpha = 1;
  }
}
