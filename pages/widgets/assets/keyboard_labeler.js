const PRELOAD_COUNT = 12;
const PINNED_COUNT = 3;
const MAX_LABEL_BUTTONS = 48;
const MAX_CONFLICT_MESSAGES = 5;
const RETRY_INTERVAL_MS = 1000;
const STALL_TIMEOUT_MS = 4000;
const MIN_RERUN_DELAY_MS = 2000;
const MAX_RERUN_DELAY_MS = 16000;
const LEASE_RENEWAL_INTERVAL_MS = 30000; // A quarter of `LEASE_DURATION_S` in Python.
const WAITING_POLL_INTERVAL_MS = 3000;
const TEXT_INPUT_SELECTOR = "textarea, input:not([type=radio], [type=checkbox]), [role=combobox]";

function createElement(tagName, properties) {
  return Object.assign(document.createElement(tagName), properties);
}

function createKeyButton(key, text) {
  const button = createElement("button");
  button.append(createElement("kbd", { textContent: key }), text);
  return button;
}

function formatConflict(press, clip) {
  if (!clip) return "A clip was deleted in another window, so your label was not stored.";
  const state = clip.label === null ? "has no label" : `is “${clip.label}”`;
  const action = press.is_undo ? "Your undo" : `Your “${press.label}”`;
  return `${clip.name} ${state} after a change in another window. ${action} was not applied.`;
}

// Presses that the server has not acknowledged, kept across reloads. Their fields are those of `KeyPress` in Python.
class KeyPressQueue {
  constructor(corpusId) {
    this.storageKey = `earmark pending presses ${corpusId}`;
    this.presses = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "[]");
    this.stream = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.sequence = 0;
    this.waitingSince = performance.now();
  }

  get isStalled() {
    return this.presses.length > 0 && performance.now() - this.waitingSince > STALL_TIMEOUT_MS;
  }

  setPresses(presses) {
    this.presses = presses;
    sessionStorage.setItem(this.storageKey, JSON.stringify(presses));
  }

  append(fields) {
    if (!this.presses.length) this.waitingSince = performance.now();
    this.sequence += 1;
    this.setPresses([...this.presses, { stream: this.stream, sequence: this.sequence, ...fields }]);
  }

  // Removes and returns the presses up to each stream's acknowledged sequence number.
  removeAcknowledged(acknowledged) {
    const isStored = (press) => press.sequence <= (acknowledged[press.stream] ?? 0);
    const storedPresses = this.presses.filter(isStored);
    if (storedPresses.length) {
      this.waitingSince = performance.now();
      this.setPresses(this.presses.filter((press) => !isStored(press)));
    }
    return storedPresses;
  }
}

class Labeler {
  constructor(root, data) {
    this.root = root;
    this.queue = new KeyPressQueue(data.corpusId);
    this.sentAt = performance.now();
    this.visitedClips = []; // Each as it was displayed, for undo.
    this.upcomingClips = [];
    this.keysByLabel = new Map();
    this.mediaByClipId = new Map();
    this.typedLabels = new Set();
    this.conflictMessages = new Map();
    this.searchInput = root.querySelector(".search");
    this.searchInput.oninput = () => this.renderLabelButtons();
    for (const button of root.querySelectorAll("[data-action]")) {
      button.onclick = () => this[button.dataset.action]();
    }
    this.keyListener = (event) => this.handleKey(event);
    document.addEventListener("keydown", this.keyListener, true);
    this.clickListener = ({ detail }) => detail > 0 && setTimeout(() => this.takeFocus());
    document.addEventListener("click", this.clickListener, true);
    // Someone who is moving through the page by keyboard keeps their focus.
    if (!document.activeElement.matches(":focus-visible")) this.takeFocus();
    this.retryTimer = setInterval(() => this.retrySend(), RETRY_INTERVAL_MS / 4);
  }

  dispose() {
    this.isDisposed = true;
    this.playingAudio?.pause();
    clearInterval(this.retryTimer);
    document.removeEventListener("keydown", this.keyListener, true);
    document.removeEventListener("click", this.clickListener, true);
  }

  // After a click with the pointer, the keys work again, unless it went to a text input or opened something.
  takeFocus() {
    const element = this.root.getRootNode().activeElement ?? document.activeElement;
    const isInUse = element.matches(TEXT_INPUT_SELECTOR) || element.closest("[aria-haspopup], [role=dialog], [role=menu]");
    if (!isInUse) this.root.focus({ preventScroll: true });
  }

  update(data, setStateValue) {
    if (String(data.version) !== String(this.data?.version)) this.typedLabels.clear();
    this.data = data;
    this.rerunAt = performance.now();
    this.rerunDelayMs = MIN_RERUN_DELAY_MS;
    this.setStateValue = setStateValue;
    this.applyConflicts(this.queue.removeAcknowledged(data.acknowledged));
    this.updateUpcomingClips();
    // A label typed here keeps its button when an undo leaves it without clips.
    const labels = new Set(data.labels);
    const keyedLabels = data.keys.filter(([label]) => labels.has(label) || this.typedLabels.has(label));
    this.keysByLabel = new Map(keyedLabels);
    for (const label of labels) if (!this.keysByLabel.has(label)) this.keysByLabel.set(label, "");
    this.render();
    this.isAwaitingReply = false;
    // `retrySend` delivers the presses recovered after a reload.
    if (this.hasUnsentState) this.send();
  }

  applyConflicts(storedPresses) {
    for (const { stream, sequence, clip } of this.data.conflicts) {
      const press = storedPresses.find((stored) => stored.stream === stream && stored.sequence === sequence);
      if (!press) continue;
      this.conflictMessages.set(press.clip_id, formatConflict(press, clip));
      // Going back to the clip then displays the other window's label, which a key can replace.
      const localClip = [...this.visitedClips, ...this.upcomingClips].find(({ id }) => id === press.clip_id);
      if (localClip && clip) {
        Object.assign(localClip, { label: clip.label, version: this.data.version, hasEdit: false });
      }
    }
  }

  updateUpcomingClips() {
    const { clips, clipCount, takenIds, version } = this.data;
    const serverClips = new Map(clips.map((clip) => [clip.id, { ...clip, version }]));
    const pendingIds = new Set(this.queue.presses.map((press) => press.clip_id));
    // The displayed clip and the next two keep their order, label and suggestion, so that a press means what was
    // seen. A first suggestion may appear, all go when suggestions are turned off, and a rename replaces both names.
    // A clip whose lease has passed to someone else is dropped.
    const retainedClips = this.upcomingClips.filter(({ id }) => !takenIds.includes(id) || pendingIds.has(id));
    const pinnedClips = retainedClips.slice(0, PINNED_COUNT).map((clip) => {
      const serverClip = serverClips.get(clip.id);
      if (!serverClip || pendingIds.has(clip.id)) return clip;
      if (String(clip.version) !== String(version)) return serverClip;
      const { suggested, confidence } = serverClip;
      return clip.suggested == null || suggested == null ? { ...clip, suggested, confidence } : clip;
    });
    const localIds = new Set([...this.visitedClips, ...pinnedClips].map((clip) => clip.id));
    const otherClips = [...serverClips.values()].filter(({ id }) => !localIds.has(id) && !pendingIds.has(id));
    this.upcomingClips = [...pinnedClips, ...otherClips];
    this.unloadedCount = clipCount - clips.length;
  }

  // One message at a time: a new one would interrupt the server's work on the previous one.
  send() {
    if (this.isAwaitingReply && performance.now() - this.sentAt < RETRY_INTERVAL_MS) return;
    this.isAwaitingReply = true;
    this.hasUnsentState = false;
    this.sentAt = performance.now();
    const visitedIds = this.visitedClips.map((clip) => clip.id);
    const openIds = this.upcomingClips.slice(0, PINNED_COUNT).map((clip) => clip.id);
    this.setStateValue("queue", { presses: this.queue.presses, visitedIds, openIds, sentAt: this.sentAt });
  }

  // A hidden window lets its leases expire. One that has run out of clips asks for those that others release.
  isRenewalDue() {
    const isWaiting = !this.upcomingClips.length && this.data.waitingCount > 0;
    const intervalMs = isWaiting ? WAITING_POLL_INTERVAL_MS : LEASE_RENEWAL_INTERVAL_MS;
    return this.data.isBlind && !document.hidden && performance.now() - this.sentAt > intervalMs;
  }

  retrySend() {
    if (!this.root.isConnected) return this.dispose();
    if (this.queue.presses.length || this.hasUnsentState || this.isRenewalDue()) this.send();
    if (this.queue.presses.length) this.rerunPageIfUnanswered();
    this.renderStatus();
  }

  // A restarted server ignores messages for a fragment until the whole page has run in its new session.
  // The delay doubles, because each request interrupts a run in progress.
  rerunPageIfUnanswered() {
    if (performance.now() - Math.max(this.queue.waitingSince, this.rerunAt) < this.rerunDelayMs) return;
    this.rerunAt = performance.now();
    this.rerunDelayMs = Math.min(2 * this.rerunDelayMs, MAX_RERUN_DELAY_MS);
    globalThis.earmarkRerunPage?.();
  }

  queuePress(clip, fields) {
    const client = globalThis.earmarkWindowId ?? this.data.windowId;
    const context = { is_blind: this.data.isBlind && clip.label === null, has_suggestion: clip.suggested != null };
    this.queue.append({ client, clip_id: clip.id, seen_label: clip.label, seen_version: clip.version, ...context, ...fields });
    this.conflictMessages.delete(clip.id);
  }

  // `version` identifies the renames that `label` reflects; null stores the text as it is.
  assignLabel(label, version) {
    const clip = this.upcomingClips[0];
    if (!clip) return;
    this.queuePress(clip, { label, label_version: version });
    this.advanceCursor(true);
  }

  selectLabel(label) {
    const isExisting = this.keysByLabel.has(label);
    if (!isExisting) this.typedLabels.add(label);
    this.assignLabel(label, isExisting ? this.data.version : null);
  }

  acceptSuggestion() {
    const clip = this.upcomingClips[0];
    const label = clip?.suggested ?? clip?.label;
    if (label != null) this.assignLabel(label, clip.version);
  }

  skipClip() {
    if (this.upcomingClips.length) this.advanceCursor(false);
  }

  advanceCursor(hasEdit) {
    this.visitedClips.push({ ...this.upcomingClips.shift(), hasEdit });
    this.handleCursorMove();
  }

  undoPress() {
    const clip = this.visitedClips.pop();
    if (!clip) return;
    if (clip.hasEdit) this.queuePress(clip, { is_undo: true, label: clip.label, label_version: clip.version });
    this.upcomingClips.unshift(clip);
    this.handleCursorMove();
  }

  handleCursorMove() {
    this.searchInput.value = "";
    this.hasUnsentState = true;
    this.render();
    this.send();
  }

  playClip() {
    this.playingAudio?.pause();
    this.playingAudio = this.upcomingClips.length ? this.loadMedia(this.upcomingClips[0]).audio : null;
    if (!this.playingAudio) return;
    this.playingAudio.currentTime = 0;
    this.playingAudio.play().catch(() => {}); // Browsers reject playback before the first user gesture.
  }

  getSearchText() {
    return this.searchInput.value.normalize("NFC").trim().replace(/\s+/g, " ");
  }

  // Returns the search text itself, which Enter sets, then the labels that contain it, prefix matches first.
  findLabels() {
    const labels = [...this.keysByLabel.keys()];
    const text = this.getSearchText();
    if (!text) return labels;
    const findIndex = (label) => label.toLowerCase().indexOf(text.toLowerCase());
    const matches = labels.filter((label) => label !== text && findIndex(label) >= 0);
    return [text, ...matches.sort((first, second) => findIndex(first) - findIndex(second))];
  }

  handleSearchKey(event) {
    event.stopPropagation();
    if (event.isComposing) return;
    const text = this.getSearchText();
    if (event.key === "Tab" && text && !event.shiftKey) {
      const completion = this.findLabels()[1];
      if (completion === undefined) return;
      event.preventDefault();
      this.searchInput.value = completion;
      this.renderLabelButtons();
    }
    if (event.key === "Enter" && text) this.selectLabel(text);
    if (event.key === "Enter" || event.key === "Escape") {
      this.searchInput.value = "";
      this.root.focus({ preventScroll: true });
      this.renderLabelButtons();
    }
  }

  handleKey(event) {
    if (!this.root.isConnected) return this.dispose();
    const target = event.composedPath()[0];
    if (target === this.searchInput) return this.handleSearchKey(event);
    if (target.matches?.(TEXT_INPUT_SELECTOR) || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const label = [...this.keysByLabel].find(([, key]) => key === event.key.toLowerCase())?.[0];
    // Any other focused element keeps Enter, Space and the arrows, and a button of the labeler the first two.
    const isActivation = target.matches?.("button") && ["Enter", " "].includes(event.key);
    const hasFocus = target === document.body || (this.root.contains(target) && !isActivation);
    if (!hasFocus && label === undefined) return;
    const commands = {
      " ": this.playClip,
      ArrowRight: this.skipClip,
      ArrowLeft: this.undoPress,
      Backspace: this.undoPress,
      Enter: this.acceptSuggestion,
      "/": () => this.searchInput.focus(),
    };
    const action = label === undefined ? commands[event.key] : () => this.selectLabel(label);
    if (!action) return;
    // Streamlit's own shortcuts must not also act on the key.
    event.preventDefault();
    event.stopPropagation();
    action.call(this);
  }

  loadMedia(clip) {
    if (!this.mediaByClipId.has(clip.id)) {
      const url = `${this.data.mediaUrl}/${clip.id}`;
      const image = createElement("img", { src: `${url}.png`, alt: "Spectrogram" });
      const audio = createElement("audio", { src: `${url}.wav`, preload: "auto" });
      this.mediaByClipId.set(clip.id, { image, audio });
    }
    return this.mediaByClipId.get(clip.id);
  }

  setText(selector, text) {
    const element = this.root.querySelector(selector);
    if (element.textContent !== text) element.textContent = text;
    element.hidden = !text;
  }

  renderLabelButtons() {
    const isSearching = this.getSearchText() !== "";
    const labels = this.findLabels();
    const colors = new Map(this.data.colors);
    const entries = labels.slice(0, MAX_LABEL_BUTTONS).map((label, index) => ({
      label,
      color: colors.get(label) ?? "transparent",
      key: isSearching ? (["Enter", "Tab"][index] ?? "") : this.keysByLabel.get(label),
      text: this.keysByLabel.has(label) ? label : `add “${label}”`,
    }));
    // Replacing unchanged buttons would cancel a click in progress.
    const signature = JSON.stringify(entries);
    if (signature === this.buttonSignature) return;
    this.buttonSignature = signature;
    const buttons = entries.map(({ label, color, key, text }) =>
      Object.assign(createKeyButton(key, text), { onclick: () => this.selectLabel(label), style: `--label-color: ${color}` }),
    );
    const children = buttons.length ? buttons : ["No labels yet. Type the first one below."];
    this.root.querySelector(".keys").replaceChildren(...children);
  }

  renderStatus() {
    const { presses, isStalled } = this.queue;
    const remainingCount = this.upcomingClips.length + this.unloadedCount;
    const pendingStatus = isStalled ? `${presses.length} not saved yet` : "saving…";
    this.setText(".progress", `${remainingCount.toLocaleString()} to go · ${presses.length ? pendingStatus : "all saved"}`);
    const stallMessage =
      "Your latest labels are not saved yet. Keep this window open: they are saved as soon as Earmark answers.";
    this.setText(".stalled", isStalled ? stallMessage : "");
    const messages = [...this.conflictMessages.values()];
    const omittedCount = messages.length - MAX_CONFLICT_MESSAGES;
    const lines = messages.slice(-MAX_CONFLICT_MESSAGES).reverse();
    if (omittedCount > 0) lines.push(`And ${omittedCount} more.`);
    this.setText(".conflicts", lines.join("\n"));
  }

  renderMedia(clip) {
    this.displayedClipId = clip?.id;
    const nearbyClips = [...this.upcomingClips.slice(0, PRELOAD_COUNT), ...this.visitedClips.slice(-2)];
    for (const nearbyClip of nearbyClips) this.loadMedia(nearbyClip);
    for (const clipId of this.mediaByClipId.keys()) {
      if (!nearbyClips.some(({ id }) => id === clipId)) this.mediaByClipId.delete(clipId);
    }
    this.root.querySelector(".spectrogram").replaceChildren(...(clip ? [this.loadMedia(clip).image] : []));
    this.playClip();
  }

  describeEmptyQueue() {
    if (this.unloadedCount > 0) return "Fetching more clips…";
    return this.data.waitingCount > 0 ? "Other people have the remaining clips open." : "No clips left to go through.";
  }

  render() {
    const clip = this.upcomingClips[0];
    this.root.classList.toggle("finished", !clip);
    this.root.dataset.clip = clip?.id ?? "";
    this.setText(".name", clip?.name ?? this.describeEmptyQueue());
    this.setText(".note", clip?.note ?? "");
    this.setText(".current-label", clip?.label != null ? `now “${clip.label}”` : "");
    this.renderStatus();
    const acceptButton = this.root.querySelector(".suggestion");
    const acceptText =
      clip?.suggested != null
        ? `“${clip.suggested}” (${Math.round(100 * clip.confidence)}% sure)`
        : `keep “${clip?.label}”`;
    acceptButton.replaceChildren(...createKeyButton("Enter", acceptText).childNodes);
    acceptButton.hidden = (clip?.suggested ?? clip?.label) == null;
    this.renderLabelButtons();
    if (clip?.id !== this.displayedClipId) this.renderMedia(clip);
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".labeler");
  if (!root.labeler || root.labeler.isDisposed) root.labeler = new Labeler(root, data);
  root.labeler.update(data, setStateValue);
}
