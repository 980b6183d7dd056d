// The server's state of this contributor, and the uploads that lead to it.

import { Outbox } from "./outbox.js";

const REQUEST_TIMEOUT_MS = 90_000;
const MIN_RETRY_DELAY_MS = 500;
const MAX_RETRY_DELAY_MS = 5000;
const REJECTION_STATUSES = [400, 409, 413];

/** Return the URL of an endpoint. The page's own query selects the corpus for an owner. */
export function formatUrl(path, parameters = {}) {
  const query = new URLSearchParams([...new URLSearchParams(location.search), ...Object.entries(parameters)]);
  return `/contribute/${path}?${query}`;
}

async function fetchJson(url, options) {
  let response;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout?.(REQUEST_TIMEOUT_MS) });
    if (response.ok) return await response.json();
  } catch {
    throw new Error("The server can't be reached. Check that you are on the same network.");
  }
  const isSignedOut = response.status === 401 || response.status === 403;
  const body = await response.json().catch(() => ({}));
  const message = isSignedOut ? "Your link no longer works. Open a new one in this browser." : body.error;
  // A proxy's refusal has no JSON body, and is no reason to discard a recording.
  const isRejection = REJECTION_STATUSES.includes(response.status) && Boolean(body.error);
  throw Object.assign(new Error(message ?? "The server can't be reached."), { isRejection });
}

export class ContributionClient {
  state = null;
  /** Why the latest upload is being retried, or "". */
  retryReason = "";
  #outbox = new Outbox();
  #isSending = false;

  constructor({ onChange, onRejection }) {
    this.onChange = onChange;
    this.onRejection = onRejection;
  }

  async start() {
    await this.#outbox.load();
    await this.requestState("state");
  }

  async requestState(path, options) {
    this.state = await fetchJson(formatUrl(path), options);
    this.onChange();
    this.#sendUploads();
  }

  /** The current contributor's recordings that the server lacks. */
  get unsentUploads() {
    const contributor = this.state?.contributor;
    const storedIds = new Set(contributor?.clips.map((clip) => clip.id));
    return this.#outbox.listUploads(contributor?.key).filter((upload) => !storedIds.has(upload.id));
  }

  /** Return a prompt for each missing recording, in rounds, so that a person who stops early has every label. */
  listRemainingPrompts() {
    const { prompts, takeCount, contributor } = this.state;
    const counts = new Map();
    for (const { label } of [...contributor.clips, ...this.unsentUploads]) {
      counts.set(label, (counts.get(label) ?? 0) + 1);
    }
    return Array.from({ length: takeCount }, (_, takeIndex) =>
      prompts.filter((prompt) => takeIndex >= (counts.get(prompt.label) ?? 0)),
    ).flat();
  }

  queueTake(take) {
    this.#outbox.addUpload({
      id: crypto.randomUUID(),
      contributorKey: this.state.contributor.key,
      label: take.prompt.label,
      rateHz: take.rateHz,
      pcm: take.toPcm(),
      time: Date.now(),
    });
    this.#sendUploads();
  }

  async discardUploads() {
    const uploads = this.#outbox.listUploads(this.state?.contributor?.key);
    await Promise.all(uploads.map((upload) => this.#outbox.removeUpload(upload.id)));
  }

  async #sendUploads() {
    if (this.#isSending) return;
    this.#isSending = true;
    let delayMs = MIN_RETRY_DELAY_MS;
    let upload;
    while ((upload = this.#outbox.listUploads(this.state.contributor?.key)[0])) {
      this.retryReason = await this.#sendUpload(upload);
      this.onChange();
      if (this.retryReason) await new Promise((resolve) => setTimeout(resolve, delayMs));
      delayMs = this.retryReason ? Math.min(2 * delayMs, MAX_RETRY_DELAY_MS) : MIN_RETRY_DELAY_MS;
    }
    this.#isSending = false;
  }

  /** Return the reason to try again, or "". The server ignores an ID that it has already stored. */
  async #sendUpload({ id, contributorKey, label, rateHz, pcm }) {
    const url = formatUrl(`clips/${id}`, { contributor: contributorKey, prompt: label, rate: rateHz });
    try {
      const state = await fetchJson(url, { method: "PUT", body: pcm });
      if (this.state.contributor?.key === contributorKey) this.state = state;
    } catch (error) {
      if (!error.isRejection) return error.message;
      this.onRejection(error.message);
      this.state = await fetchJson(formatUrl("state")).catch(() => this.state);
    }
    await this.#outbox.removeUpload(id);
    return "";
  }
}
