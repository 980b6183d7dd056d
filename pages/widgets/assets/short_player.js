// A browser's player counts whole seconds, so it shows 0:00 for most clips. Short sounds get these controls instead.
const MAX_SHORT_DURATION_S = 10;

function createPlayerControls(audio) {
  const controls = Object.assign(document.createElement("div"), { className: "earmark-player" });
  controls.innerHTML = '<button type="button"></button><input type="range" step="0.01" aria-label="Position"><span></span>';
  const [button, slider, durationText] = controls.children;

  function updateControls() {
    button.ariaLabel = audio.paused ? "Play" : "Pause";
    slider.max = audio.duration || 0;
    slider.value = audio.ended ? 0 : audio.currentTime;
    durationText.textContent = `${audio.duration.toFixed(2)} s`;
  }

  // "timeupdate" fires only four times a second.
  function followPlayback() {
    updateControls();
    if (!audio.paused) requestAnimationFrame(followPlayback);
  }

  button.onclick = () => (audio.paused ? audio.play().catch(() => {}) : audio.pause());
  slider.oninput = () => (audio.currentTime = slider.valueAsNumber);
  audio.addEventListener("play", followPlayback);
  for (const type of ["pause", "ended", "loadedmetadata"]) audio.addEventListener(type, updateControls);
  followPlayback();
  return controls;
}

function replaceControls(audio) {
  audio.controls = !(audio.duration <= MAX_SHORT_DURATION_S);
  if (audio.controls || audio.shortControls?.isConnected) return;
  audio.parentElement.querySelector(".earmark-player")?.remove();
  audio.shortControls = createPlayerControls(audio);
  audio.after(audio.shortControls);
}

function installShortPlayers() {
  const selector = "audio[data-testid=stAudio]";
  document.querySelectorAll(selector).forEach(replaceControls);
  document.addEventListener("loadedmetadata", ({ target }) => target.matches(selector) && replaceControls(target), true);
}
