// Small pure helpers. Times are in seconds, frequencies in hertz, and an interval is [start, end].

function clamp(value, min, max) {
  return Math.min(max, Math.max(min, value));
}

function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function formatCount(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString()} ${count === 1 ? noun : plural}`;
}

// Returns "7.250", "1:07.250" or "1:00:07.250".
function formatTime(timeS, decimalCount = 3) {
  const roundedS = Number(timeS.toFixed(decimalCount));
  const seconds = (roundedS % 60).toFixed(decimalCount);
  if (roundedS < 60) return seconds;
  const paddedSeconds = seconds.padStart(decimalCount ? decimalCount + 3 : 2, "0");
  const minutes = Math.floor(roundedS / 60);
  if (minutes < 60) return `${minutes}:${paddedSeconds}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${paddedSeconds}`;
}

function formatDuration(durationS) {
  if (durationS < 1) return `${Number((1000 * durationS).toPrecision(3))} ms`;
  return durationS < 60 ? `${Number(durationS.toPrecision(3))} s` : formatTime(durationS, 0);
}

function formatFrequency(hz) {
  return hz < 1000 ? `${Number(hz.toPrecision(3))} Hz` : `${Number((hz / 1000).toPrecision(3))} kHz`;
}

function formatBand(box) {
  if (box.high_hz == null) return "";
  return `${formatFrequency(box.low_hz ?? 0)} – ${formatFrequency(box.high_hz)}`;
}

// Returns the smallest of 1, 2 or 5 times a power of ten that is at least `minStep`.
function selectDecimalStep(minStep) {
  const power = 10 ** Math.floor(Math.log10(minStep));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= minStep);
}

function selectTimeStep(minStepS) {
  const clockSteps = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
  return minStepS <= 2 ? selectDecimalStep(minStepS) : (clockSteps.find((step) => step >= minStepS) ?? 21600);
}

function listTicks(min, max, step) {
  const first = Math.ceil(min / step - 1e-9);
  return Array.from(
    { length: Math.max(Math.floor(max / step + 1e-9) - first + 1, 0) },
    (_, index) => (first + index) * step,
  );
}

function mergeIntervals(intervals) {
  const merged = [];
  for (const [start, end] of intervals.toSorted((first, second) => first[0] - second[0])) {
    if (start <= merged.at(-1)?.[1]) merged.at(-1)[1] = Math.max(merged.at(-1)[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

function subtractIntervals(intervals, removed) {
  let remainder = intervals;
  for (const [removedStart, removedEnd] of removed) {
    remainder = remainder
      .flatMap(([start, end]) => [
        [start, Math.min(end, removedStart)],
        [Math.max(start, removedEnd), end],
      ])
      .filter(([start, end]) => start < end);
  }
  return remainder;
}

function parseColor(hex) {
  return [1, 3, 5].map((offset) => parseInt(hex.slice(offset, offset + 2), 16));
}

// Returns `hex` mixed with `whiteFraction` of white, as a CSS color.
function lightenColor(hex, whiteFraction, opacity = 1) {
  const channels = parseColor(hex).map((channel) => Math.round(channel + whiteFraction * (255 - channel)));
  return `rgb(${channels.join(" ")} / ${opacity})`;
}

// Storage may be full or blocked. It only adds persistence across reloads, so a failure is ignored.
function readStoredValue(storage, key, fallback) {
  try {
    return JSON.parse(storage.getItem(key)) ?? fallback;
  } catch {
    return fallback;
  }
}

function writeStoredValue(storage, key, value) {
  try {
    if (value === null) storage.removeItem(key);
    else storage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
