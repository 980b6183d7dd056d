// The boxes of the open recording: those that the server has stored, with the unacknowledged edits on top.

const BOX_FIELDS = ["start", "end", "label", "low_hz", "high_hz", "channel", "status"]; // As in Python's `Box`.
const MAX_HISTORY_LENGTH = 500;

function serializeBox(box) {
  return box ? BOX_FIELDS.map((field) => box[field] ?? null) : null;
}

function parseBox([start, end, label, low_hz, high_hz, channel, status, confidence]) {
  const key = `${Math.round(1000 * start)} ${Math.round(1000 * end)} ${low_hz} ${high_hz} ${channel} ${status} ${label}`;
  return { start, end, label, low_hz, high_hz, channel, status, confidence, key };
}

function getBoxKey(box) {
  return parseBox(serializeBox(box)).key;
}

function invertEdit(edit) {
  const changes = edit.changes.map(([before, after]) => [after, before]).reverse();
  return { ...edit, changes, completed: edit.reopened, reopened: edit.completed };
}

// Edits that the server has not acknowledged. Their fields are those of `EditorEdit` in Python.
// Each stream has an entry in localStorage, so that the next editor in this browser delivers what a closed tab left.
class EditQueue {
  constructor(scope) {
    this.keyPrefix = `earmark pending edits ${scope} `;
    this.stream = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))}`; // Sorts by age.
    this.sequence = 0;
    this.waitingSince = performance.now();
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.keyPrefix));
    this.edits = keys.sort().flatMap((key) => readStoredValue(localStorage, key, []));
  }

  append(fields) {
    if (!this.edits.length) this.waitingSince = performance.now();
    this.sequence += 1;
    this.edits.push({ ...fields, stream: this.stream, sequence: this.sequence });
    const ownEdits = this.edits.filter(({ stream }) => stream === this.stream);
    writeStoredValue(localStorage, this.keyPrefix + this.stream, ownEdits);
  }

  // Removes and returns the edits up to each stream's acknowledged sequence number.
  removeAcknowledged(acknowledged) {
    const isPending = (edit) => edit.sequence > (acknowledged[edit.stream] ?? 0);
    const storedEdits = this.edits.filter((edit) => !isPending(edit));
    this.edits = this.edits.filter(isPending);
    for (const stream of new Set(storedEdits.map((edit) => edit.stream))) {
      const remainder = readStoredValue(localStorage, this.keyPrefix + stream, []).filter(isPending);
      writeStoredValue(localStorage, this.keyPrefix + stream, remainder.length ? remainder : null);
      this.waitingSince = performance.now();
    }
    return storedEdits;
  }
}

class BoxStore {
  constructor(scope) {
    this.queue = new EditQueue(scope);
    this.historyKey = `earmark edit history ${scope}`;
    this.history = readStoredValue(sessionStorage, this.historyKey, { undo: [], redo: [] });
    this.boxes = [];
    this.complete = [];
  }

  setRecording(recording, labelVersion) {
    this.recording = recording;
    this.labelVersion = labelVersion;
    this.boxesByKey = new Map(recording.boxes.map(parseBox).map((box) => [box.key, box]));
    this.complete = recording.complete;
    this.applyEdits(this.queue.edits);
  }

  applyEdits(edits) {
    for (const edit of edits.filter(({ recording_key }) => recording_key === this.recording.key)) {
      for (const [before, after] of edit.changes) {
        const replacedBox = before && this.boxesByKey.get(parseBox(before).key);
        const box = after && parseBox([...after, replacedBox?.confidence]);
        this.boxesByKey.delete(replacedBox?.key);
        if (box) this.boxesByKey.set(box.key, box);
      }
      this.complete = subtractIntervals(mergeIntervals([...this.complete, ...edit.completed]), edit.reopened);
    }
    this.boxes = [...this.boxesByKey.values()].sort(
      (first, second) => first.start - second.start || first.end - second.end || (first.key < second.key ? -1 : 1),
    );
  }

  enqueueEdit(edit) {
    this.queue.append(edit);
    this.applyEdits([edit]);
  }

  // `changes` are [before, after] pairs of boxes, of which either may be null.
  commitEdit({ changes = [], completed = [], reopened = [], command = null }) {
    // A box that exists already must survive the undo of this edit.
    const distinctChanges = changes
      .map(([before, after]) => {
        const isDuplicate = after && getBoxKey(after) !== before?.key && this.boxesByKey.has(getBoxKey(after));
        return [before, isDuplicate ? null : after].map(serializeBox);
      })
      .filter(([before, after]) => JSON.stringify(before) !== JSON.stringify(after));
    const edit = { recording_key: this.recording.key, label_version: this.labelVersion, completed, reopened, command };
    edit.changes = distinctChanges;
    const isUndoable = distinctChanges.length + completed.length + reopened.length > 0;
    if (isUndoable) this.saveHistory([...this.history.undo, edit].slice(-MAX_HISTORY_LENGTH), []);
    if (isUndoable || command) this.enqueueEdit(edit);
  }

  saveHistory(undo, redo) {
    this.history = { undo, redo };
    // A stored history that is out of date would undo the wrong edit after a reload.
    if (!writeStoredValue(sessionStorage, this.historyKey, this.history)) {
      writeStoredValue(sessionStorage, this.historyKey, null);
    }
  }

  // Both return the edit that they apply, or undefined if there is none.
  undoEdit() {
    const edit = this.history.undo.at(-1);
    if (!edit) return undefined;
    this.saveHistory(this.history.undo.slice(0, -1), [...this.history.redo, edit]);
    this.enqueueEdit(invertEdit(edit));
    return invertEdit(edit);
  }

  redoEdit() {
    const edit = this.history.redo.at(-1);
    if (!edit) return undefined;
    this.saveHistory([...this.history.undo, edit], this.history.redo.slice(0, -1));
    this.enqueueEdit(edit);
    return edit;
  }

  // Removes a refused edit from the history, since its inverse would change a box that it never touched.
  forgetEdit(refusedEdit) {
    const signatures = [refusedEdit, invertEdit(refusedEdit)].map((edit) => JSON.stringify(edit.changes));
    const isOther = (edit) => !edit.changes.length || !signatures.includes(JSON.stringify(edit.changes));
    this.saveHistory(this.history.undo.filter(isOther), this.history.redo.filter(isOther));
  }

  listBoxesBetween(startS, endS) {
    return this.boxes.filter((box) => box.end > startS && box.start < endS);
  }

  // Less than a millisecond may be missing, since stored durations are rounded.
  isComplete(interval) {
    return subtractIntervals([interval], this.complete).every(([start, end]) => end - start < 0.001);
  }
}
