// Renders the response of /analyze. Labels are only ever set as text.

const EVENTS_PER_PAGE = 20;

const getElement = (id) => document.getElementById(id);

function createElement(tagName, className, ...children) {
  const element = document.createElement(tagName);
  element.className = className;
  element.append(...children);
  return element;
}

function createLabel(text, className = "") {
  return Object.assign(createElement("span", className, text), { dir: "auto" });
}

/** Return a bar from `start` to `end`, which are fractions of its track. */
function createBar(start, end, isAccepted = true) {
  const bar = createElement("span", isAccepted ? "bar" : "bar rejected");
  bar.style.left = `${100 * start}%`;
  bar.style.width = `${100 * (end - start)}%`;
  return bar;
}

/** Return a time as minutes and seconds, such as 1:05.3. */
function formatTime(timeS) {
  const tenthCount = Math.round(10 * timeS);
  return `${Math.floor(tenthCount / 600)}:${((tenthCount % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function renderHeadline(partName, part) {
  getElement(`${partName}-headline`).textContent = part.headline;
  getElement(`${partName}-headline`).classList.toggle("rejected", !part.accepted);
  getElement(`${partName}-explanation`).textContent = part.explanation;
}

function renderPrediction(prediction) {
  renderHeadline("prediction", prediction);
  const items = prediction.candidates.map(({ label, probability, text }) => {
    const track = createElement("span", "track", createBar(0, probability));
    return createElement("li", "", createLabel(label), track, createElement("span", "", text));
  });
  getElement("candidates").replaceChildren(...items);
  getElement("candidates").hidden = !items.length;
}

function renderTimeline({ events, duration }) {
  // A label may equal the title of a rejection, so the key includes the decision. Accepted rows sort first.
  const rows = Map.groupBy(events, (event) => `${Number(!event.accepted)} ${event.title}`);
  const cells = [...rows.keys()].sort().flatMap((key) => {
    const track = createElement("span", "track");
    for (const { start, end, accepted } of rows.get(key)) {
      track.append(createBar(start / duration, end / duration, accepted));
    }
    return [createLabel(rows.get(key)[0].title), track];
  });
  const ticks = [0, duration].map((timeS) => createElement("span", "", formatTime(timeS)));
  getElement("timeline").replaceChildren(...cells, createElement("span", "axis", ...ticks));
}

function createEventItem(event, onPlay) {
  const button = createElement(
    "button",
    "",
    createElement("span", "time", formatTime(event.start)),
    createLabel(event.title, event.accepted ? "name" : "name rejected"),
    createElement("span", "confidence", event.text),
  );
  button.title = "Play this sound";
  button.onclick = () => onPlay(event);
  return createElement("li", "", button);
}

function renderScan(scan, onPlay) {
  renderHeadline("scan", scan);
  renderTimeline(scan);
  const list = getElement("events");
  const moreButton = getElement("more-events");
  const appendPage = () => {
    const events = scan.events.slice(list.children.length, list.children.length + EVENTS_PER_PAGE);
    const items = events.map((event) => createEventItem(event, onPlay));
    list.append(...items);
    moreButton.hidden = list.children.length === scan.events.length;
    return items;
  };
  list.replaceChildren();
  appendPage();
  moreButton.onclick = () => appendPage()[0].firstChild.focus();
  list.hidden = getElement("timeline").hidden = !scan.events.length;
}

/** Show the analysis of the sound called `name`. `onPlay` receives an event that the user chooses. */
export function renderAnalysis(name, { prediction, scan }, onPlay) {
  getElement("result-title").textContent = name;
  getElement("prediction").hidden = !prediction;
  getElement("scan").hidden = !scan;
  if (prediction) renderPrediction(prediction);
  if (scan) renderScan(scan, onPlay);
}
