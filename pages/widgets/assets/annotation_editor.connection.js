// Delivery of the edit queue, and of the request for a recording, to the server.

const SEND_DELAY_MS = 400;
const MAX_SEND_DELAY_MS = 2000;
const RETRY_INTERVAL_MS = 1000;
const JOB_POLL_INTERVAL_MS = 500;
const IDLE_POLL_INTERVAL_MS = 5000; // Shows the edits of other windows.
const STALL_TIMEOUT_MS = 6000;
const MIN_RERUN_DELAY_MS = 4000;
const MAX_RERUN_DELAY_MS = 16000;

class Connection {
  constructor(queue, isPolling) {
    this.queue = queue;
    this.isPolling = isPolling;
    this.request = {}; // The recording, and the filter of the list.
    this.messageCount = 0;
    this.sentAt = performance.now();
    this.unansweredSince = null;
    this.hasUnsentState = queue.edits.length > 0;
    this.queuedAt = this.hasUnsentState ? -Infinity : null; // Edits that an earlier editor left are sent at once.
  }

  get isStalled() {
    return this.queue.edits.length > 0 && performance.now() - this.queue.waitingSince > STALL_TIMEOUT_MS;
  }

  receiveData(data, setStateValue) {
    this.setStateValue = setStateValue;
    this.isJobRunning = Boolean(data.job?.isRunning);
    this.rerunDelayMs = MIN_RERUN_DELAY_MS;
    const isAnswered = this.unansweredSince === null || data.replyTo === this.messageId;
    this.unansweredSince = isAnswered ? null : performance.now();
    if (isAnswered && this.hasUnsentState) this.queueState();
  }

  // A message makes Streamlit render the page, which delays keys, so it waits for a pause in the edits.
  // There is one at a time, so that a slow server receives the edits in batches.
  queueState(request = {}) {
    Object.assign(this.request, request);
    this.hasUnsentState = true;
    this.queuedAt ??= performance.now();
    clearTimeout(this.timer);
    const delayMs = Math.min(SEND_DELAY_MS, this.queuedAt + MAX_SEND_DELAY_MS - performance.now());
    this.timer = setTimeout(() => this.unansweredSince === null && this.flushState(), delayMs);
  }

  // Call before the user can leave the page, which discards whatever has not been sent.
  flushState() {
    if (this.hasUnsentState) this.sendState();
  }

  // A repeated message keeps its ID, so that a late reply to the first copy still counts.
  sendState() {
    if (this.hasUnsentState || this.unansweredSince === null) this.messageCount += 1;
    this.hasUnsentState = false;
    this.queuedAt = null;
    this.sentAt = performance.now();
    this.unansweredSince ??= this.sentAt;
    this.messageId = `${this.queue.stream} ${this.messageCount}`;
    this.setStateValue("queue", { ...this.request, edits: this.queue.edits, id: this.messageId, sentAt: this.sentAt });
  }

  pollServer(isUserIdle) {
    if (this.unansweredSince !== null) return this.repeatIfUnanswered();
    if (this.hasUnsentState) return;
    let intervalMs = this.isPolling && isUserIdle && !document.hidden ? IDLE_POLL_INTERVAL_MS : Infinity;
    if (this.isJobRunning) intervalMs = JOB_POLL_INTERVAL_MS;
    if (this.queue.edits.length) intervalMs = RETRY_INTERVAL_MS;
    if (performance.now() - this.sentAt > intervalMs) this.sendState();
  }

  // A restarted server ignores messages for a fragment until the whole page has run in its new session.
  // The delay doubles, because each request interrupts a run in progress.
  repeatIfUnanswered() {
    if (performance.now() - this.unansweredSince > this.rerunDelayMs) {
      this.sendState();
      this.unansweredSince = performance.now();
      this.rerunDelayMs = Math.min(2 * this.rerunDelayMs, MAX_RERUN_DELAY_MS);
      globalThis.earmarkRerunPage?.();
    }
  }
}
