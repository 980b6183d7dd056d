// What the keys and the buttons do.

const MIN_BOX_S = 0.0021; // Just above the shortest clip.
const NUDGE_PX = 2;
const CURSOR_STEP_PX = 8;

function isProposal(box) {
  return box.status === "proposed";
}

class Commands {
  constructor(editor) {
    this.editor = editor;
  }

  get view() {
    return this.editor.view;
  }

  get store() {
    return this.editor.store;
  }

  // The selected box, or else the selected stretch.
  get selection() {
    return this.editor.selectedBox ?? this.editor.stretch;
  }

  // Stores `draft` in place of `box`, which is null for a new one. Adjusting a proposal accepts it.
  replaceBox(box, draft) {
    const { durationS, rateHz } = this.view.recording;
    const minDurationS = Math.max(MIN_BOX_S, 2 / rateHz);
    const start = clamp(Number(draft.start.toFixed(6)), 0, Math.max(durationS - minDurationS, 0));
    const end = Math.min(Math.max(Number(draft.end.toFixed(6)), start + minDurationS), durationS);
    const [low_hz, high_hz] = [draft.low_hz, draft.high_hz].map((hz) =>
      hz == null || !draft.label ? null : Number(hz.toFixed(2)),
    );
    const newBox = { ...draft, start, end, low_hz, high_hz, status: "accepted" };
    this.editor.commitEdit({ changes: [[box, newBox]] });
    this.editor.selectBox(newBox, { isRevealed: false });
  }

  setLabel(label) {
    const { editor } = this;
    const box = editor.selectedBox;
    editor.currentLabel = label;
    if (!box) return editor.stretch && this.acceptSelection();
    if (box.status === "accepted") {
      editor.commitEdit({ changes: [[box, { ...box, label }]] });
      return editor.selectBox({ ...box, label }, { isRevealed: false });
    }
    if (box.label === label) return this.acceptSelection();
    editor.commitEdit({
      changes: [
        [box, { ...box, status: "rejected" }],
        [null, { ...box, label, status: "accepted" }],
      ],
    });
    return this.selectProposalAfter(box);
  }

  // Enter does the next useful thing: it accepts a proposal, turns a stretch into a box, or goes to a proposal.
  acceptSelection() {
    const { selectedBox, stretch, cursorS } = this.editor;
    if (stretch) this.replaceBox(null, this.editor.createBox(stretch.start, stretch.end));
    else if (selectedBox && selectedBox.status !== "accepted") this.reviewBoxes([selectedBox], "accepted");
    else if (!this.editor.isSingleLabel)
      this.selectProposalAfter(selectedBox ?? { start: Math.min(Math.max(cursorS, this.view.startS), this.view.endS) });
  }

  deleteSelection() {
    const box = this.editor.selectedBox;
    if (!box) return;
    if (isProposal(box)) return this.reviewBoxes([box], "rejected");
    this.editor.commitEdit({ changes: [[box, null]] });
    this.editor.setCursor(box.start);
  }

  reviewBoxes(boxes, status) {
    this.editor.commitEdit({ changes: boxes.map((box) => [box, { ...box, status }]) });
    this.selectProposalAfter(boxes.at(-1));
  }

  // Only what is drawn in full counts as seen.
  reviewVisible(status) {
    const { startS, endS, lowHz, highHz } = this.view;
    const visibleBoxes = this.store.listBoxesBetween(startS, endS);
    if (visibleBoxes.length > MAX_OUTLINED_COUNT)
      return this.editor.showMessage("Zoom in until you can see each proposal.");
    const isSeen = (box) =>
      box.start >= startS - 1e-6 && box.end <= endS + 1e-6 && (box.high_hz ?? Infinity) > lowHz && box.low_hz < highHz;
    const proposals = visibleBoxes.filter(isProposal).filter(isSeen);
    return proposals.length ? this.reviewBoxes(proposals, status) : this.selectProposalAfter({ start: startS });
  }

  selectProposalAfter({ start }) {
    const proposals = this.store.boxes.filter(isProposal);
    const nextBox = proposals.find((box) => box.start >= start) ?? proposals[0];
    this.editor.selectBox(nextBox ?? null);
    if (!nextBox)
      this.editor.showMessage("No proposals are left in this recording. Draw what is missing, then mark it complete.");
    else if (this.editor.display.isAutoPlayed) this.playSelection();
  }

  selectNeighbor(step) {
    const { selectedBox, cursorS } = this.editor;
    const boxes = this.store.boxes.filter((box) => box.status !== "rejected" || box === selectedBox);
    const { startS, endS } = this.view;
    const isCursorVisible = cursorS >= startS && cursorS <= endS;
    let box =
      step > 0
        ? boxes.find(({ start }) => start >= (isCursorVisible ? cursorS : startS))
        : boxes.findLast(({ start }) => start < (isCursorVisible ? cursorS : endS));
    if (selectedBox) box = boxes[boxes.indexOf(selectedBox) + step];
    if (!box) return;
    this.editor.selectBox(box);
    if (this.editor.display.isAutoPlayed) this.playSelection();
  }

  splitSelection() {
    const { selectedBox: box, cursorS } = this.editor;
    if (!box) return this.editor.showMessage("Select a box, and click where to split it.");
    const canSplitAt = (timeS) => timeS - box.start >= MIN_BOX_S && box.end - timeS >= MIN_BOX_S;
    const splitS = [cursorS, (box.start + box.end) / 2].map((timeS) => Number(timeS.toFixed(6))).find(canSplitAt);
    if (splitS === undefined) return this.editor.showMessage("This box is too short to split.");
    const secondBox = { ...box, start: splitS, status: "accepted" };
    this.editor.commitEdit({
      changes: [
        [box, { ...box, end: splitS, status: "accepted" }],
        [null, secondBox],
      ],
    });
    return this.editor.selectBox(secondBox, { isRevealed: false });
  }

  // The steps are -1, 0 or 1. Resizing moves the end and the top.
  nudgeSelection(timeStep, frequencyStep, isResized) {
    const { view } = this;
    const box = this.editor.selectedBox;
    if (!box) return;
    const shiftS = (timeStep * NUDGE_PX * view.spanS) / view.width;
    const shiftHz = (frequencyStep * NUDGE_PX * (view.highHz - view.lowHz)) / view.height;
    if (!isResized) return this.replaceBox(box, this.editor.shiftBox(box, shiftS, shiftHz));
    const draft = { ...box, end: box.end + shiftS };
    if (frequencyStep && !this.editor.isSingleLabel) {
      draft.low_hz = box.low_hz ?? view.lowHz;
      draft.high_hz = clamp((box.high_hz ?? view.highHz) + shiftHz, draft.low_hz + Math.abs(shiftHz), view.nyquistHz);
    }
    return this.replaceBox(box, draft);
  }

  // Moves the `edge` ("start" or "end") of the selection to the playhead or the cursor.
  setEdge(edge) {
    const { editor } = this;
    const timeS = editor.player.isPlaying ? editor.player.positionS : editor.cursorS;
    const draft = { start: this.view.startS, end: this.view.endS, ...this.selection, [edge]: timeS };
    if (draft.start >= draft.end && editor.selectedBox)
      editor.selectStretch(edge === "start" ? { start: timeS, end: this.view.endS } : null);
    else if (editor.selectedBox) this.replaceBox(editor.selectedBox, draft);
    else editor.selectStretch(draft.start < draft.end ? draft : null);
  }

  moveCursor(step) {
    const { view } = this;
    const timeS =
      clamp(this.editor.cursorS, view.startS, view.endS) + (step * CURSOR_STEP_PX * view.spanS) / view.width;
    this.editor.setCursor(clamp(timeS, 0, view.recording.durationS));
    if (timeS < view.startS || timeS > view.endS) view.panTime(step / 2);
  }

  restoreEdit(edit) {
    if (!edit) return;
    const [before, after] = edit.changes.findLast((change) => change[1]) ?? edit.changes[0] ?? [];
    this.editor.connection.queueState();
    if (edit.recording_key !== this.store.recording.key) return this.editor.openRecording(edit.recording_key);
    if (before || after) this.view.revealBox(parseBox(after ?? before));
    this.editor.selectBox(after ? parseBox(after) : null);
  }

  // Returns whether `interval` was marked as complete. If it was already, the mark is removed instead.
  toggleComplete([start, end]) {
    const { editor, store } = this;
    if (store.isComplete([start, end])) {
      editor.commitEdit({ reopened: [[start, end]] });
      return false;
    }
    const proposals = store.listBoxesBetween(start, end).filter(isProposal);
    if (proposals.length) {
      editor.selectBox(proposals[0]);
      editor.showMessage(`First accept or reject ${formatCount(proposals.length, "open proposal")} here.`);
      return false;
    }
    editor.commitEdit({ completed: subtractIntervals([[start, end]], store.complete) });
    return true;
  }

  completeStretch() {
    const { start, end } = this.editor.stretch ?? { start: this.view.startS, end: this.view.endS };
    this.toggleComplete([start, end]);
  }

  completeRecording() {
    const isMarked = this.toggleComplete([0, this.view.recording.durationS]);
    const { unfinishedKey } = this.editor.data.list;
    if (isMarked && unfinishedKey) this.editor.openRecording(unfinishedKey);
    else if (isMarked && this.editor.data.isBlind) this.editor.showMessage("Every listed recording is complete.");
    else if (isMarked)
      this.editor.showMessage("Every listed recording is complete. Train a detector on the Train page.");
  }

  startSearch(command) {
    this.editor.isAwaitingProposals = true;
    this.editor.commitEdit({ command });
  }

  findSimilar() {
    const box = this.editor.selectedBox;
    if (box?.label && box.status !== "rejected") this.startSearch({ name: "similar", box: serializeBox(box) });
    else this.editor.showMessage("Draw or select a box first. The search looks for sounds like the one in it.");
  }

  playInterval(startS, endS, box) {
    const { editor, view } = this;
    const { display } = editor;
    const band = display.isBandOnly ? { low: box?.low_hz ?? view.lowHz, high: box?.high_hz ?? view.highHz } : {};
    editor.isFollowingPlayhead = !box;
    editor.player
      .playInterval(editor.tiles, { startS, endS, band, speed: editor.speed, isLooped: () => display.isLooped })
      .catch(() => editor.showMessage("The sound could not be loaded."));
  }

  playSelection() {
    this.playInterval(this.selection.start, this.selection.end, this.selection);
  }

  // Stopping leaves the cursor at the playhead, so that playing resumes there.
  togglePlayback(isFromCursor) {
    const { editor, view } = this;
    if (editor.player.isPlaying) {
      if (editor.isFollowingPlayhead) editor.setCursor(editor.player.positionS);
      editor.player.stopPlayback();
    } else if (this.selection && !isFromCursor) this.playSelection();
    else {
      const isCursorVisible = editor.cursorS >= view.startS && editor.cursorS < view.endS - 1e-3;
      this.playInterval(isCursorVisible ? editor.cursorS : view.startS, view.recording.durationS, null);
    }
  }

  // Applies a new speed, band or channel to what is playing.
  restartPlayback() {
    if (!this.editor.player.isPlaying) return;
    const isFromCursor = this.editor.isFollowingPlayhead;
    this.togglePlayback();
    this.togglePlayback(isFromCursor);
  }

  zoomTime(factor) {
    const { view, selection } = this;
    const anchorS = selection ? (selection.start + selection.end) / 2 : this.editor.cursorS;
    view.zoomTime(factor, anchorS > view.startS && anchorS < view.endS ? anchorS : view.centerS);
  }

  zoomToSelection() {
    const { start, end } = this.selection ?? {};
    if (this.selection) this.view.setTimes(start - (end - start) / 4, 1.5 * (end - start));
  }

  showWholeRecording() {
    this.view.setTimes(0, this.view.recording.durationS);
    this.view.setBand(0, this.view.recording.usedHz);
  }

  clearSelection() {
    if (this.editor.pointer.drag) this.editor.pointer.endDrag(false);
    else this.editor.selectBox(null);
  }
}
