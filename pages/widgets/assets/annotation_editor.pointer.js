// The mouse, pen or finger on the canvases. What a drag does depends only on where it starts.

const DRAG_THRESHOLD_PX = 3;
const EDGE_TOLERANCE_PX = 5;
const MIN_BAND_HEIGHT_PX = 16; // A flatter drag marks all frequencies.
const WHEEL_ZOOM_PER_PX = 0.003;
const CURSOR_BY_EDGES = {
  start: "ew-resize",
  end: "ew-resize",
  high_hz: "ns-resize",
  low_hz: "ns-resize",
  "start high_hz": "nwse-resize",
  "end low_hz": "nwse-resize",
  "end high_hz": "nesw-resize",
  "start low_hz": "nesw-resize",
  "": "move",
};

class Pointer {
  constructor(editor) {
    this.editor = editor;
    this.position = null;
    this.draftBox = null;
    const { canvas, overviewCanvas } = editor;
    canvas.onpointerdown = (event) => this.startDrag(event, (origin) => this.selectGesture(event, origin));
    overviewCanvas.onpointerdown = (event) => this.startDrag(event, (origin) => this.createOverviewGesture(origin));
    for (const element of [canvas, overviewCanvas]) {
      element.onpointermove = (event) => this.handleMove(event);
      element.onpointerup = () => this.endDrag(true);
      element.onpointercancel = () => this.endDrag(false);
    }
    canvas.onpointerleave = () => {
      this.position = null;
      editor.panels.renderReadout();
    };
    canvas.ondblclick = () => editor.selectedBox && editor.commands.playSelection();
    canvas.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
  }

  locateEvent(event) {
    const { view } = this.editor;
    const bounds = event.currentTarget.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const y = event.clientY - bounds.top;
    const timeS = clamp(view.computeTime(x), 0, view.recording.durationS);
    return { x, y, timeS, hz: clamp(view.computeFrequency(y), view.lowHz, view.highHz) };
  }

  // Returns the names of the selected box's edges that lie at a point: none inside it, and null outside.
  findEdges({ x, y }) {
    const { selectedBox, view, isSingleLabel } = this.editor;
    if (!selectedBox || y > view.height) return null;
    const { left, right, top, bottom } = view.computeRectangle(selectedBox);
    const tolerance = EDGE_TOLERANCE_PX;
    if (x < left - tolerance || x > right + tolerance || y < top - tolerance || y > bottom + tolerance) return null;
    // The middle third of a small box is left for moving it.
    const findEdge = (position, min, max, names) => {
      const innerTolerance = Math.min(tolerance, (max - min) / 3);
      return [position < min + innerTolerance && names[0], position > max - innerTolerance && names[1]].find(Boolean);
    };
    const frequencyEdge = !isSingleLabel && findEdge(y, top, bottom, ["high_hz", "low_hz"]);
    return [findEdge(x, left, right, ["start", "end"]), frequencyEdge].filter(Boolean);
  }

  // A gesture has `move`, and optionally `finish` for the end of a drag and `click` for a press without one.
  selectGesture(event, origin) {
    const { view } = this.editor;
    if (event.button === 1 || origin.x < view.left || origin.y > view.axisTop) return this.createPanGesture(origin);
    const click = () => this.clickCanvas(origin);
    if (origin.y > view.height) return { click, move: (point) => this.dragStretch(origin, point) };
    const edges = event.shiftKey ? null : this.findEdges(origin);
    const box = edges && this.editor.selectedBox;
    this.isChangingBox = Boolean(box);
    const move = (point) => {
      this.draftBox = box ? this.dragBox(box, edges, origin, point) : this.drawBox(origin, point);
    };
    return { click, move, finish: () => this.editor.commands.replaceBox(box, this.draftBox) };
  }

  createPanGesture(origin) {
    const { view } = this.editor;
    const { startS, spanS, lowHz, highHz } = view;
    const move = ({ x, y }) => {
      const shiftHz = ((y - origin.y) / view.height) * (highHz - lowHz);
      if (origin.x >= view.left) view.setTimes(startS - ((x - origin.x) / view.width) * spanS, spanS);
      if (origin.y < view.height) view.setBand(lowHz + shiftHz, highHz + shiftHz);
    };
    return { move, click: () => origin.x >= view.left && this.editor.setCursor(origin.timeS) };
  }

  createOverviewGesture(origin) {
    const { view, overviewSize } = this.editor;
    const computeTime = ({ x }) => (x / overviewSize.width) * view.recording.durationS;
    const offsetS = computeTime(origin) - view.startS;
    const grabOffsetS = offsetS >= 0 && offsetS <= view.spanS ? offsetS : view.spanS / 2;
    const move = (point) => view.setTimes(computeTime(point) - grabOffsetS, view.spanS);
    move(origin);
    return { move };
  }

  dragStretch(origin, point) {
    const [start, end] = [origin.timeS, point.timeS].sort((first, second) => first - second);
    this.editor.selectStretch(start < end ? { start, end } : null);
  }

  drawBox(origin, point) {
    const { editor } = this;
    const box = editor.createBox(Math.min(origin.timeS, point.timeS), Math.max(origin.timeS, point.timeS));
    if (editor.display.hasBands && !editor.isSingleLabel && Math.abs(point.y - origin.y) >= MIN_BAND_HEIGHT_PX) {
      Object.assign(box, { low_hz: Math.min(origin.hz, point.hz), high_hz: Math.max(origin.hz, point.hz) });
    }
    return box;
  }

  dragBox(box, edges, origin, point) {
    const { view } = this.editor;
    if (!edges.length) return this.editor.shiftBox(box, point.timeS - origin.timeS, point.hz - origin.hz);
    const draft = { ...box };
    if (edges.at(-1).endsWith("hz"))
      Object.assign(draft, { low_hz: box.low_hz ?? 0, high_hz: box.high_hz ?? view.nyquistHz });
    for (const edge of edges) draft[edge] = edge.endsWith("hz") ? point.hz : point.timeS;
    // An edge that is dragged past the opposite one takes its role.
    if (draft.start > draft.end) [draft.start, draft.end] = [draft.end, draft.start];
    if (draft.low_hz > draft.high_hz) [draft.low_hz, draft.high_hz] = [draft.high_hz, draft.low_hz];
    return draft;
  }

  // Selects the smallest box under the pointer; another click there selects the next larger one.
  clickCanvas({ x, y, timeS }) {
    const { editor } = this;
    const { view } = editor;
    const candidates = editor.store
      .listBoxesBetween(view.computeTime(x - 2), view.computeTime(x + 2))
      .map((box) => ({ box, ...view.computeRectangle(box) }))
      .filter(({ top, bottom }) => y <= view.height && y >= top - TAG_HEIGHT_PX && y <= bottom + 2)
      .map(({ box, left, right, top, bottom }) => ({ box, area: (right - left) * (bottom - top) }))
      .sort((first, second) => first.area - second.area);
    const index = candidates.findIndex(({ box }) => box.key === editor.selectedBox?.key);
    editor.selectBox(candidates[(index + 1) % candidates.length]?.box ?? null, { isRevealed: false });
    editor.setCursor(timeS);
  }

  startDrag(event, createGesture) {
    if (event.button > 1 || !this.editor.view || this.drag) return;
    event.preventDefault();
    this.editor.focusStage();
    event.currentTarget.setPointerCapture(event.pointerId);
    const origin = this.locateEvent(event);
    this.drag = { origin, hasMoved: false, ...createGesture(origin) };
    this.editor.requestPaint();
  }

  handleMove(event) {
    const { editor, drag } = this;
    if (!editor.view) return;
    const point = this.locateEvent(event);
    this.position = event.currentTarget === editor.canvas ? point : null;
    if (drag) {
      drag.hasMoved ||= Math.hypot(point.x - drag.origin.x, point.y - drag.origin.y) > DRAG_THRESHOLD_PX;
      if (drag.hasMoved) drag.move(point);
      editor.requestPaint();
    } else if (this.position) {
      const isOnAxis = point.x < editor.view.left || point.y > editor.view.axisTop;
      const cursor =
        CURSOR_BY_EDGES[this.findEdges(point)?.join(" ")] ?? (point.y > editor.view.height ? "text" : "crosshair");
      editor.canvas.style.cursor = isOnAxis ? "grab" : cursor;
    }
    editor.panels.renderReadout();
  }

  endDrag(isCommitted) {
    const { drag } = this;
    this.drag = null;
    if (drag && isCommitted) (drag.hasMoved ? drag.finish : drag.click)?.();
    this.draftBox = null;
    this.editor.requestRender();
  }

  handleWheel(event) {
    const { view } = this.editor;
    if (!view) return;
    event.preventDefault();
    const point = this.locateEvent(event);
    const [deltaX, deltaY] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? 30 * delta : delta));
    const factor = 2 ** (WHEEL_ZOOM_PER_PX * deltaY * (event.ctrlKey ? 4 : 1.5)); // A pinch sets `ctrlKey`.
    if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) view.panTime((deltaX || deltaY) / view.width);
    else if (point.x < view.left || event.altKey) view.zoomBand(factor, point.hz);
    else view.zoomTime(factor, point.timeS);
    this.editor.requestRender();
  }
}
