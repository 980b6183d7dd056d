// One detection: its spectrogram, which plays it, and the state of its review.
class DetectionCard {
  constructor(template, detection) {
    this.element = template.content.firstElementChild.cloneNode(true);
    this.element.dataset.id = detection.id;
    this.playButton = this.element.querySelector(".play");
    const image = this.element.querySelector("img");
    image.onerror = () => this.element.classList.add("unavailable");
    image.src = detection.imageUrl;
    const [left, right] = detection.extent;
    Object.assign(this.element.querySelector(".extent").style, { left: `${left}%`, right: `${100 - right}%` });
    this.element.querySelector(".source").title = `${detection.name}, ${detection.time}`;
    this.setText(".time", detection.time);
    this.setText(".name", detection.name);
    this.setText(".confidence", `${Math.floor(100 * detection.confidence)}%`);
  }

  setText(selector, text) {
    const element = this.element.querySelector(selector);
    if (element.textContent !== text) element.textContent = text;
  }

  render({ detection, review, isFalseAlarm, isCurrent, color }) {
    let verdict = "unreviewed";
    if (review !== null) verdict = review === detection.label ? "confirmed" : "relabeled";
    if (isFalseAlarm) verdict = "rejected";
    const badge = { confirmed: "✓ right", relabeled: `→ ${review}`, rejected: "✕ false alarm" }[verdict] ?? "";
    this.element.dataset.verdict = verdict;
    this.element.classList.toggle("current", isCurrent);
    this.element.style.setProperty("--label-color", color);
    this.setText(".label", detection.label);
    this.setText(".badge", badge);
    this.playButton.ariaLabel = `Play ${detection.label} at ${detection.time} in ${detection.name} ${badge}`.trim();
    this.element.querySelector(".confirm").ariaPressed = verdict === "confirmed";
    this.element.querySelector(".reject").ariaPressed = verdict === "rejected";
    // Only the current card is a tab stop, so that Tab leaves the grid.
    for (const button of this.element.querySelectorAll("button")) button.tabIndex = isCurrent ? 0 : -1;
  }
}

// Plays one card at a time, and moves a line across its spectrogram.
class CardPlayer {
  play(card, url) {
    this.stop();
    this.audio = new Audio(url);
    this.audio.onplaying = ({ target }) => {
      const playhead = card.element.querySelector(".playhead");
      this.animation?.cancel();
      this.animation = playhead.animate({ left: ["0", "100%"] }, 1000 * target.duration);
    };
    this.audio.play().catch(() => {}); // Rejected before the first user gesture, and by the next `stop`.
  }

  stop() {
    this.audio?.pause();
    this.animation?.cancel();
  }
}
