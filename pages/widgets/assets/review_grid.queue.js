const STALL_TIMEOUT_MS = 4000;

// Reviews that the server has not acknowledged, kept across reloads. Each has the fields of `_QueuedReview`.
class ReviewQueue {
  constructor(corpusId) {
    this.storageKey = `earmark pending reviews ${corpusId}`;
    this.reviews = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "[]");
    this.stream = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.sequence = 0;
    this.waitingSince = performance.now();
  }

  get isStalled() {
    return this.reviews.length > 0 && performance.now() - this.waitingSince > STALL_TIMEOUT_MS;
  }

  setReviews(reviews) {
    this.reviews = reviews;
    sessionStorage.setItem(this.storageKey, JSON.stringify(reviews));
  }

  append(scanToken, detectionId, label) {
    if (!this.reviews.length) this.waitingSince = performance.now();
    this.sequence += 1;
    const { stream, sequence } = this;
    this.setReviews([...this.reviews, { stream, sequence, scan_token: scanToken, detection_id: detectionId, label }]);
  }

  findLatest(scanToken, detectionId) {
    return this.reviews.findLast((review) => review.scan_token === scanToken && review.detection_id === detectionId);
  }

  removeAcknowledged(acknowledged) {
    const pendingReviews = this.reviews.filter((review) => review.sequence > (acknowledged[review.stream] ?? 0));
    if (pendingReviews.length === this.reviews.length) return;
    this.waitingSince = performance.now();
    this.setReviews(pendingReviews);
  }
}
