// The annotation editor. The files annotation_editor.*.js share this module's scope.
//
// Beside the fields that `mount_annotation_editor` adds, `data` has:
//   mode          "annotate", or "cut" for intervals that share one label
//   scope         Names the queue and the history in the browser's storage
//   recording     key, name, url, durationS, boxes, complete, and the fields of `describe_audio` or an error
//   labels        name, key and color of each; `labelVersion` identifies the renames that they reflect
//   isBlind       Whether the user is an annotator, who gets no proposals, since they derive from others' boxes
//   list, job     The recordings, and the search for proposals; absent in "cut" mode
//   link          The start and end that the URL asks for

const DEFAULT_LABEL = "event";
const DEFAULT_DISPLAY = {
  brightnessDb: 0,
  contrast: 0,
  windowLength: 0,
  isFlattened: true,
  isLooped: false,
  isBandOnly: false,
  isAutoPlayed: false,
  hasBands: true,
};
const DISPLAY_KEY = "earmark editor display";
const TICK_INTERVAL_MS = 250;
const IDLE_DELAY_MS = 2000;

class Editor {
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.isSingleLabel = data.mode === "cut";
    this.canvas = root.querySelector(".main");
    this.overviewCanvas = root.querySelector(".overview");
    this.stage = root.querySelector(".stage");
    this.positionKey = `earmark editor position ${data.scope}`;
    this.display = { ...DEFAULT_DISPLAY, ...readStoredValue(localStorage, DISPLAY_KEY, {}) };
    this.palette = buildPalette(data.colors);
    this.message = "";
    this.reportedJobId = data.job?.isRunning ? null : data.job?.id;
    this.store = new BoxStore(data.scope);
    this.connection = new Connection(this.store.queue, !this.isSingleLabel);
    this.player = new Player(data.playbackRateHz, () => this.requestRender());
    this.painter = new Painter(this);
    this.commands = new Commands(this);
    this.panels = new Panels(this);
    this.labelPicker = new LabelPicker(this);
    this.pointer = new Pointer(this);
    this.actions = createActions(this);
    this.panels.connectControls();
    this.measureCanvases();
    this.resizeObserver = new ResizeObserver(() => this.measureCanvases());
    this.resizeObserver.observe(this.canvas);
    this.listeners = new AbortController();
    const options = { capture: true, signal: this.listeners.signal };
    document.addEventListener("keydown", (event) => this.root.isConnected && handleKeyEvent(this, event), options);
    document.addEventListener(
      "pointerdown",
      (event) => event.composedPath().includes(root) || this.connection.flushState(),
      options,
    );
    root.addEventListener("focusout", () => this.connection.flushState(), { signal: this.listeners.signal });
    addEventListener("pagehide", () => this.savePosition(), options);
    this.timer = setInterval(() => this.handleTick(), TICK_INTERVAL_MS);
    if (!this.isSingleLabel && !document.activeElement?.matches(TEXT_INPUTS)) this.focusStage();
  }

  dispose() {
    this.isDisposed = true;
    clearTimeout(this.connection.timer);
    this.savePosition();
    clearInterval(this.timer);
    this.listeners.abort();
    this.resizeObserver.disconnect();
    this.player.dispose();
    this.tiles?.dispose();
  }

  get selectedBox() {
    return this.store.boxesByKey.get(this.selectedKey) ?? null;
  }

  // While another recording is on its way, a key must not act on the one that is still displayed.
  get isSwitching() {
    return this.requestedKey != null;
  }

  listActions() {
    return Object.values(this.actions).filter(
      ({ isForCorpus, usesProposals }) => !(isForCorpus && this.isSingleLabel) && !(usesProposals && this.data.isBlind),
    );
  }

  runAction(action, key) {
    if (action.needsAudio !== false && (!this.view || this.isSwitching)) return;
    this.message = "";
    this.actedAt = performance.now();
    action.run(key);
    this.requestRender();
  }

  updateData(data, setStateValue) {
    this.data = data;
    this.labelsByName = new Map(data.labels.map((label) => [label.name, label]));
    for (const edit of this.store.queue.removeAcknowledged(data.acknowledged)) {
      const refusal = data.refusals[`${edit.stream} ${edit.sequence}`];
      if (!refusal) continue;
      this.refusal = refusal;
      this.store.forgetEdit(edit);
    }
    const isLatestReply = data.replyTo === this.connection.messageId && !this.connection.hasUnsentState;
    if (isLatestReply || data.recording.key === this.requestedKey) this.requestedKey = null;
    const isOtherRecording = data.recording.key !== this.store.recording?.key || !this.view;
    const hasRenames = this.store.recording && String(data.labelVersion) !== String(this.store.labelVersion);
    if (isOtherRecording) this.savePosition();
    this.store.setRecording(data.recording, data.labelVersion);
    if (hasRenames && !this.labelsByName.has(this.currentLabel)) this.currentLabel = undefined;
    this.currentLabel ??= this.store.boxes.findLast((box) => box.label)?.label ?? data.labels[0]?.name ?? DEFAULT_LABEL;
    if (isOtherRecording) this.showRecording(data.recording);
    this.reportJob(data.job);
    this.connection.receiveData(data, setStateValue);
    this.requestRender();
  }

  // The first proposal is selected only if the user has done nothing since asking, so that no key lands on it.
  reportJob(job) {
    if (!job || job.isRunning || job.id === this.reportedJobId) return;
    this.reportedJobId = job.id;
    const isIdle = this.isAwaitingProposals && this.view && !this.pointer.drag;
    if (isIdle && this.store.boxes.some(isProposal)) this.commands.selectProposalAfter({ start: this.view.startS });
    this.isAwaitingProposals = false;
    this.message = job.text;
  }

  // The scale, the speed and the channel carry over to a recording with the same sample rate.
  showRecording(recording) {
    const previousView = this.view;
    const isFirst = !this.tiles;
    this.pointer.endDrag(false);
    this.player.stopPlayback();
    this.selectBox(null);
    this.message = "";
    this.view = null;
    if (recording.error) return;
    const view = new View(recording, this.size);
    this.view = view;
    view.fitBoxes(this.store.boxes);
    const saved = readStoredValue(sessionStorage, this.positionKey, {});
    const isSameRate = (previousView?.recording.rateHz ?? saved.rateHz) === recording.rateHz;
    if (saved.rateHz === recording.rateHz) {
      if (saved.key === recording.key || !saved.isWhole)
        view.setTimes(saved.key === recording.key ? saved.startS : 0, saved.spanS);
      if (!saved.isDefaultBand) view.setBand(saved.lowHz, saved.highHz);
    }
    this.speed = isSameRate ? (saved.speed ?? recording.speed) : recording.speed;
    this.setChannel(isSameRate && recording.channelCount > Math.max(saved.channel, 1) ? (saved.channel ?? null) : null);
    if (isFirst && this.labelsByName.has(saved.label)) this.currentLabel = saved.label;
    this.cursorS = view.startS;
    if (isFirst) this.followLink();
    else if (this.store.boxes.some(isProposal)) this.selectBox(this.store.boxes.find(isProposal));
  }

  followLink() {
    const [start, end] = (this.data.link ?? []).map(parseFloat);
    if (!(start >= 0 && start < this.view.recording.durationS)) return;
    const spanS = Math.max(this.view.spanS, 2 * (end - start) || 0);
    this.view.setTimes((start + (end || start) - spanS) / 2, spanS);
    this.cursorS = start;
    const box = this.store.boxes.find((item) => Math.abs(item.start - start) + Math.abs(item.end - end) < 0.002);
    if (box) this.selectBox(box);
    else if (end > start) this.selectStretch({ start, end: Math.min(end, this.view.recording.durationS) });
  }

  savePosition() {
    if (!this.view) return;
    writeStoredValue(localStorage, DISPLAY_KEY, this.display);
    const { recording, startS, spanS, lowHz, highHz } = this.view;
    const { key, rateHz, durationS, usedHz } = recording;
    const flags = { isWhole: spanS >= durationS, isDefaultBand: lowHz === 0 && highHz === usedHz };
    const choices = { speed: this.speed, channel: this.channel, label: this.currentLabel };
    writeStoredValue(sessionStorage, this.positionKey, {
      key,
      rateHz,
      startS,
      spanS,
      lowHz,
      highHz,
      ...flags,
      ...choices,
    });
  }

  openRecording(key) {
    if (!key || key === (this.requestedKey ?? this.store.recording.key)) return;
    this.requestedKey = key;
    this.connection.queueState({ recording: key });
    this.connection.flushState();
    this.requestRender();
  }

  setChannel(channel) {
    this.channel = channel;
    this.tiles?.dispose();
    // Other tiles than the one that completes the view wait for the next tick, which saves a frame for each.
    this.tiles = new TileSet(this.view.recording, channel, this.palette, (tile) => {
      this.hasNewTiles ||= !this.isViewPainted || !tile.window;
      if (!this.isViewPainted && this.tiles.isViewLoaded) this.requestPaint();
    });
  }

  selectBox(box, { isRevealed = true } = {}) {
    this.selectedKey = box && getBoxKey(box);
    this.stretch = null;
    this.isAwaitingProposals = false;
    if (!box || !isRevealed) return;
    this.view.revealBox(box);
    this.cursorS = box.start;
  }

  selectStretch(stretch) {
    this.selectBox(null);
    this.stretch = stretch && { start: stretch.start, end: stretch.end };
  }

  setCursor(timeS) {
    this.cursorS = timeS;
  }

  getColor(box) {
    return this.labelsByName.get(box.label)?.color ?? UNLABELED_COLOR;
  }

  createBox(start, end) {
    const label = this.isSingleLabel ? this.data.labels[0].name : this.currentLabel;
    return { start, end, label, channel: this.isSingleLabel ? null : this.channel, status: "accepted" };
  }

  // Returns `box` moved as far as the recording allows.
  shiftBox(box, shiftS, shiftHz) {
    const validShiftS = clamp(shiftS, -box.start, this.view.recording.durationS - box.end);
    const draft = { ...box, start: box.start + validShiftS, end: box.end + validShiftS };
    if (box.low_hz == null || box.high_hz == null) return draft;
    const validShiftHz = clamp(shiftHz, -box.low_hz, Math.max(this.view.nyquistHz - box.high_hz, 0));
    return { ...draft, low_hz: box.low_hz + validShiftHz, high_hz: box.high_hz + validShiftHz };
  }

  commitEdit(edit) {
    this.refusal = "";
    this.store.commitEdit(edit);
    this.connection.queueState();
  }

  showMessage(text) {
    this.message = text;
    this.requestRender();
  }

  focusStage() {
    this.stage.focus({ preventScroll: true, focusVisible: false });
  }

  measureCanvases() {
    const measure = (canvas) => ({ width: Math.max(canvas.clientWidth, 1), height: Math.max(canvas.clientHeight, 1) });
    this.size = measure(this.canvas);
    this.overviewSize = measure(this.overviewCanvas);
    this.view?.setSize(this.size);
    this.requestPaint();
  }

  // The tables and the overview's marks are costly, so they follow in a pause and never delay a key.
  handleTick() {
    if (!this.root.isConnected) return this.dispose();
    this.connection.pollServer(performance.now() - this.paintedAt > IDLE_DELAY_MS);
    this.panels.renderStatus();
    const hasNewTheme = getComputedStyle(this.root).color !== this.painter.textColor;
    if (hasNewTheme || this.hasNewTiles) this.requestPaint();
    if (!this.areTablesStale || performance.now() - this.actedAt < TICK_INTERVAL_MS) return;
    this.areTablesStale = false;
    renderTables(this);
    if (this.settledBoxes !== this.store.boxes) this.requestPaint();
    this.settledBoxes = this.store.boxes;
  }

  requestRender() {
    this.arePanelsStale = true;
    this.areTablesStale = true;
    this.root.dataset.state = this.store.queue.edits.length ? "saving" : this.root.dataset.state;
    this.requestPaint();
  }

  requestPaint() {
    this.frameRequest ??= requestAnimationFrame(() => this.paintFrame());
  }

  paintFrame() {
    this.frameRequest = null;
    this.hasNewTiles = false;
    this.paintedAt = performance.now();
    if (this.isDisposed || !this.store.recording) return;
    const { view, player } = this;
    if (
      player.isPlaying &&
      this.isFollowingPlayhead &&
      player.positionS > view.endS &&
      player.positionS < view.endS + view.spanS
    ) {
      view.setTimes(player.positionS, view.spanS);
      this.areTablesStale = true;
    }
    this.isViewPainted = Boolean(view) && this.painter.paintFrame();
    if (this.arePanelsStale) this.panels.renderAll();
    this.arePanelsStale = false;
    this.root.classList.toggle("switching", this.isSwitching);
    this.root.classList.toggle("unreadable", !view);
    this.stage.ariaBusy = String(Boolean(view) && (!this.isViewPainted || this.isSwitching));
    if (player.isPlaying) this.requestPaint();
    this.root.dispatchEvent(new Event("paint"));
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".editor");
  if (!root.editor || root.editor.isDisposed) root.editor = new Editor(root, data);
  root.editor.updateData(data, setStateValue);
}
