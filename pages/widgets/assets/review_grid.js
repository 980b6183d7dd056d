// The cursor is in the browser, and the server sends the pages around it, so no key waits for a rerun.
const RETRY_INTERVAL_MS = 1000;
const MAX_LABEL_BUTTONS = 12;

class ReviewGrid {
  constructor(parentElement, data) {
    this.root = parentElement.querySelector(".review");
    this.template = parentElement.querySelector("template");
    this.list = this.root.querySelector(".cards");
    this.searchInput = this.root.querySelector(".search");
    this.pageInput = this.root.querySelector(".page");
    this.queue = new ReviewQueue(data.corpusId);
    this.player = new CardPlayer();
    this.cardsById = new Map();
    this.rerunDelayMs = STALL_TIMEOUT_MS;
    for (const button of this.root.querySelectorAll("[data-action]")) {
      button.onclick = () => this[button.dataset.action]();
    }
    this.pageInput.onchange = () => this.moveCursor(((this.pageInput.valueAsNumber || 1) - 1) * data.pageSize);
    this.list.onclick = (event) => this.handleClick(event);
    this.root.onkeydown = (event) => this.handleKey(event);
    this.retryTimer = setInterval(() => this.retrySend(), RETRY_INTERVAL_MS / 4);
  }

  get pageIndex() {
    return Math.floor(this.cursor / this.data.pageSize);
  }

  update({ data, setStateValue, setTriggerValue }) {
    const isNewView = data.viewKey !== this.data?.viewKey;
    Object.assign(this, { data, setStateValue, setTriggerValue, isAwaitingReply: false });
    this.queue.removeAcknowledged(data.acknowledged);
    if (isNewView) {
      this.cursor = data.startIndex;
      this.undoStack = [];
      this.cardsById.clear();
      // A keyboard user who is operating another control keeps the focus.
      this.isFocusDue = data.takesFocus && !document.activeElement?.matches(":focus-visible");
    }
    this.renderLabels();
    this.render({ preventScroll: isNewView });
    if (this.hasUnsentState) this.send();
  }

  getDetection(index) {
    return this.data.detections[index - this.data.firstIndex];
  }

  getReview(detection) {
    const queuedReview = this.queue.findLatest(this.data.scanToken, detection.id);
    return queuedReview ? queuedReview.label : detection.review;
  }

  listPageIndices(pageIndex) {
    const { pageSize } = this.data;
    const indices = Array.from({ length: pageSize }, (_, offset) => pageIndex * pageSize + offset);
    return indices.filter((index) => this.getDetection(index));
  }

  // One message at a time: a new one would interrupt the server's work on the previous one.
  send() {
    this.hasUnsentState = true;
    if (this.isAwaitingReply && performance.now() - this.sentAt < RETRY_INTERVAL_MS) return;
    Object.assign(this, { isAwaitingReply: true, hasUnsentState: false, sentAt: performance.now() });
    const { viewKey } = this.data;
    this.setStateValue("queue", { reviews: this.queue.reviews, viewKey, page: this.pageIndex, sentAt: this.sentAt });
  }

  retrySend() {
    if (!this.root.isConnected) {
      this.isDisposed = true;
      this.player.stop();
      return clearInterval(this.retryTimer);
    }
    if (this.queue.reviews.length || this.hasUnsentState || this.pageIndex !== this.data.pageIndex) this.send();
    // A restarted server ignores messages for a fragment until the whole page has run in its new session.
    if (!this.queue.isStalled) {
      this.rerunDelayMs = STALL_TIMEOUT_MS;
    } else if (performance.now() - this.queue.waitingSince > this.rerunDelayMs) {
      this.rerunDelayMs += Math.min(this.rerunDelayMs, 4 * STALL_TIMEOUT_MS);
      globalThis.earmarkRerunPage?.();
    }
    this.renderStatus();
  }

  moveCursor(index) {
    const previousCursor = this.cursor;
    this.cursor = Math.max(0, Math.min(index, this.data.detectionCount - 1));
    this.isFocusDue = true;
    this.render();
    if (this.cursor !== previousCursor && this.root.querySelector(".autoplay").checked) this.playDetection();
    if (this.pageIndex !== this.data.pageIndex) this.send();
  }

  showPreviousPage() {
    this.moveCursor((this.pageIndex - 1) * this.data.pageSize);
  }

  showNextPage() {
    this.moveCursor((this.pageIndex + 1) * this.data.pageSize);
  }

  // Stores `getLabel(detection)` for each index, as one step of the undo history.
  setReviews(indices, getLabel) {
    const detections = indices.map((index) => this.getDetection(index)).filter(Boolean);
    if (!detections.length) return;
    const previousReviews = detections.map((detection) => [detection.id, this.getReview(detection)]);
    this.undoStack.push({ cursor: this.cursor, previousReviews });
    for (const detection of detections) this.queue.append(this.data.scanToken, detection.id, getLabel(detection));
    this.send();
  }

  reviewAndAdvance(getLabel) {
    const detection = this.getDetection(this.cursor);
    if (!detection) return;
    const isFirstReview = this.getReview(detection) === null;
    this.setReviews([this.cursor], getLabel);
    let index = this.cursor + 1;
    while (isFirstReview && this.getDetection(index) && this.getReview(this.getDetection(index)) !== null) index += 1;
    this.moveCursor(index < this.data.detectionCount ? index : this.cursor);
  }

  confirmDetection() {
    this.reviewAndAdvance(({ label }) => label);
  }

  rejectDetection() {
    this.reviewAndAdvance(() => this.data.backgroundLabel);
  }

  confirmPage() {
    const indices = this.listPageIndices(this.pageIndex);
    if (!indices.length) return;
    const unreviewedIndices = indices.filter((index) => this.getReview(this.getDetection(index)) === null);
    this.setReviews(unreviewedIndices, ({ label }) => label);
    this.showNextPage();
  }

  undoReview() {
    const step = this.undoStack.pop();
    if (!step) return;
    for (const [detectionId, label] of step.previousReviews) this.queue.append(this.data.scanToken, detectionId, label);
    this.moveCursor(step.cursor);
    this.send();
  }

  playDetection() {
    const detection = this.getDetection(this.cursor);
    if (detection) this.player.play(this.getCard(detection), detection.audioUrl);
  }

  openInEditor() {
    const detection = this.getDetection(this.cursor);
    if (detection) this.setTriggerValue("open", { detectionId: detection.id });
  }

  handleClick({ target }) {
    const position = [...this.list.children].indexOf(target.closest(".card"));
    if (position < 0) return;
    this.cursor = this.listPageIndices(this.pageIndex)[position];
    if (target.closest(".play")) this.playDetection();
    if (target.matches("[aria-pressed]")) {
      const getLabel = ({ label }) => (target.matches(".confirm") ? label : this.data.backgroundLabel);
      this.setReviews([this.cursor], target.ariaPressed === "true" ? () => null : getLabel);
    }
    this.isFocusDue = true;
    this.render();
  }

  handleSearchKey(event) {
    const label = this.searchInput.value.normalize("NFC").trim().replace(/\s+/g, " ");
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && label))) return;
    event.preventDefault();
    this.searchInput.value = "";
    if (event.key === "Enter") this.reviewAndAdvance(() => label);
    else this.moveCursor(this.cursor);
  }

  findKeyAction(event) {
    if (event.ctrlKey || event.metaKey) return event.key === "z" && this.undoReview;
    // Enter and Space keep their usual meaning on every button but the spectrogram.
    if (["Enter", " "].includes(event.key) && !event.target.matches(".play")) return null;
    const columnCount = getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount }[event.key];
    if (step) return () => this.moveCursor(this.cursor + step);
    if (event.repeat) return () => {}; // A key that is held down must not review sounds unheard.
    const label = this.data.keys.find(([, key]) => key === event.key.toLowerCase())?.[0];
    if (label !== undefined) return () => this.reviewAndAdvance(() => label);
    return {
      Enter: event.shiftKey ? this.confirmPage : this.confirmDetection,
      Delete: this.rejectDetection,
      Backspace: this.rejectDetection,
      " ": this.playDetection,
      PageUp: this.showPreviousPage,
      PageDown: this.showNextPage,
      "/": () => this.searchInput.focus(),
    }[event.key];
  }

  handleKey(event) {
    if (event.key === "Tab" || event.altKey) return;
    // Streamlit sees only the shadow host, so it would take typed text for its own shortcuts.
    event.stopPropagation();
    if (event.target === this.searchInput) return this.handleSearchKey(event);
    const action = event.target.matches("input") ? null : this.findKeyAction(event);
    if (!action) return;
    event.preventDefault();
    action.call(this);
  }

  getCard(detection) {
    if (!this.cardsById.has(detection.id)) this.cardsById.set(detection.id, new DetectionCard(this.template, detection));
    return this.cardsById.get(detection.id);
  }

  renderLabels() {
    const { labels, keys, colors } = this.data;
    // Replacing unchanged buttons would cancel a click in progress.
    const signature = JSON.stringify([labels, keys]);
    if (signature === this.labelSignature) return;
    this.labelSignature = signature;
    this.colorsByLabel = new Map(labels.map((label, index) => [label, colors[index]]));
    this.root.querySelector("datalist").replaceChildren(...labels.map((label) => new Option(label)));
    const buttons = keys.slice(0, MAX_LABEL_BUTTONS).map(([label, key]) => {
      const button = Object.assign(document.createElement("button"), { title: `It is “${label}”` });
      button.append(Object.assign(document.createElement("kbd"), { textContent: key }), ` ${label}`);
      button.style.setProperty("--label-color", this.colorsByLabel.get(label));
      button.onclick = () => this.reviewAndAdvance(() => label);
      return button;
    });
    this.root.querySelector(".keys").replaceChildren(...buttons);
  }

  renderStatus() {
    const { reviews, isStalled } = this.queue;
    const status = this.root.querySelector(".saved");
    let text = reviews.length ? "Saving…" : "All saved";
    if (isStalled) text = `${reviews.length} not saved yet: keep this window open`;
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("stalled", isStalled);
  }

  renderCards() {
    const cards = this.listPageIndices(this.pageIndex).map((index) => {
      const detection = this.getDetection(index);
      const review = this.getReview(detection);
      const isFalseAlarm = this.data.backgroundLabels.includes(review);
      const color = this.colorsByLabel.get(review === null || isFalseAlarm ? detection.label : review) ?? "gray";
      const card = this.getCard(detection);
      card.render({ detection, review, isFalseAlarm, color, isCurrent: index === this.cursor });
      return card.element;
    });
    if (cards.length !== this.list.children.length || cards.some((card, index) => card !== this.list.children[index])) {
      this.isFocusDue ||= this.list.matches(":focus-within");
      this.list.replaceChildren(...cards);
    }
    // Creating a card requests its image, so the next page is ready when it is reached.
    for (const index of this.listPageIndices(this.pageIndex + 1)) this.getCard(this.getDetection(index));
    const loadedIds = new Set(this.data.detections.map(({ id }) => id));
    for (const id of this.cardsById.keys()) if (!loadedIds.has(id)) this.cardsById.delete(id);
  }

  render({ preventScroll = false } = {}) {
    const pageCount = Math.ceil(this.data.detectionCount / this.data.pageSize);
    const getButton = (action) => this.root.querySelector(`[data-action=${action}]`);
    this.renderCards();
    this.renderStatus();
    const currentCard = this.list.querySelector(".current");
    if (this.isFocusDue && currentCard) {
      this.isFocusDue = false;
      currentCard.querySelector(".play").focus({ preventScroll: true });
      if (!preventScroll) currentCard.scrollIntoView({ block: "nearest" });
    }
    if (!this.pageInput.matches(":focus")) this.pageInput.value = this.pageIndex + 1;
    this.pageInput.max = pageCount;
    this.root.querySelector(".page-count").textContent = `of ${pageCount.toLocaleString()}`;
    getButton("showPreviousPage").disabled = this.pageIndex === 0;
    getButton("showNextPage").disabled = this.pageIndex === pageCount - 1;
    getButton("undoReview").disabled = !this.undoStack.length;
  }
}

export default function (component) {
  const root = component.parentElement.querySelector(".review");
  if (!root.grid || root.grid.isDisposed) root.grid = new ReviewGrid(component.parentElement, component.data);
  root.grid.update(component);
}
