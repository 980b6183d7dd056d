// The heat map's values for each kind of cell, as in figures/count_matrix.py.
const CELL_OFFSETS = { correct: 1, error: 3, rejected: 5 };

function computeCellValues(counts, hasRejectionColumn) {
  const labelCount = counts.length - (hasRejectionColumn ? 0 : 1); // A detector's last row holds false alarms.
  return counts.map((rowCounts, row) => {
    const total = rowCounts.reduce((sum, count) => sum + count);
    return rowCounts.map((count, column) => {
      let offset = row === column && row < labelCount ? CELL_OFFSETS.correct : CELL_OFFSETS.error;
      if (hasRejectionColumn && column === rowCounts.length - 1) {
        offset = CELL_OFFSETS.rejected;
      }
      return count ? offset + Math.sqrt(count / total) : 0;
    });
  });
}

function formatCellCount(count) {
  return count >= 1000 ? `${(count / 1000).toFixed(count < 9950 ? 1 : 0)}k` : String(count || "");
}

function setMatrixCounts({ data: [heatmap, cells] }, counts, hasRejectionColumn) {
  const cellCounts = counts.flat();
  heatmap.z = computeCellValues(counts, hasRejectionColumn);
  cells.text = cellCounts.map(formatCellCount);
  cells.hovertext = cells.hovertext.map((text, index) =>
    text.replace(/^[\d,]+/, cellCounts[index].toLocaleString("en-US")),
  );
}

function moveThresholdShapes({ layout }, threshold) {
  for (const shape of layout.shapes) {
    shape.x1 = threshold;
    if (shape.name === "threshold") {
      shape.x0 = threshold;
    }
  }
}

function initializeSideBySide(container) {
  const slider = container.querySelector("input");
  const hasRejectionColumn = JSON.parse(container.dataset.hasRejectionColumn);
  const panels = [...container.querySelectorAll(".panel")].map((element) => ({
    effect: element.querySelector(".effect"),
    steps: readJson(element, ".steps"),
    charts: [...element.querySelectorAll(".chart")].map(getChart),
  }));
  let pendingFrame = 0;

  function showStep(stepIndex, threshold) {
    const text = `${(100 * threshold).toFixed(1)}%`;
    container.querySelector("output").textContent = text;
    slider.ariaValueText = text;
    for (const { effect, steps, charts: [matrix, ...otherCharts] } of panels) {
      const { counts, summary } = steps.at(stepIndex);
      effect.textContent = summary;
      setMatrixCounts(matrix.figure, counts, hasRejectionColumn);
      otherCharts.forEach((chart) => moveThresholdShapes(chart.figure, threshold));
    }
    cancelAnimationFrame(pendingFrame);
    pendingFrame = requestAnimationFrame(() => redrawCharts(panels.flatMap((panel) => panel.charts)));
  }

  slider.addEventListener("input", () => showStep(Math.round(slider.value / slider.step), slider.valueAsNumber));
  container.querySelector(".slider button").addEventListener("click", () => {
    slider.value = container.dataset.initialThreshold;
    showStep(-1, Number(container.dataset.initialThreshold));
  });
}

// The embedded examples are keyed by "row,column". The list offers the keyboard what a click on a cell does.
function initializeCellPlayer(container) {
  const chart = getChart(container.closest(".chart"));
  const examplesByCell = readJson(chart.element, ".examples");
  const list = container.querySelector("select");
  const player = container.querySelector("audio");

  function playCell(cell) {
    const example = examplesByCell[cell];
    container.querySelector("p").textContent = example?.description ?? "The report holds no sound from this cell.";
    list.value = example ? cell : "";
    player.pause();
    player.hidden = !example;
    if (example) {
      player.src = example.audio_url;
      player.play().catch(() => {}); // A second click interrupts the first playback.
    }
  }

  for (const [cell, { description }] of Object.entries(examplesByCell)) {
    list.add(new Option(description, cell));
  }
  list.addEventListener("change", () => playCell(list.value));
  chart.onClick = ({ points: [point] }) => playCell(`${point.y},${point.x}`);
}

function initializeTheme(button) {
  const darkQuery = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : darkQuery.matches);

  function applyTheme() {
    button.textContent = isDark() ? "Light" : "Dark";
    button.ariaLabel = `${button.textContent} theme`;
    return redrawCharts();
  }

  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    applyTheme();
  });
  darkQuery.addEventListener("change", applyTheme);
  return applyTheme();
}

// Plotly doesn't resize figures for printing, so the page takes its printed layout, and draws them again.
function initializePrinting(button) {
  let openedSections = [];
  button.addEventListener("click", () => print());
  addEventListener("beforeprint", () => {
    openedSections = document.querySelectorAll("details[data-printed]:not([open])");
    openedSections.forEach((section) => (section.open = true));
    root.classList.add("printing");
    redrawCharts();
  });
  addEventListener("afterprint", () => {
    openedSections.forEach((section) => (section.open = false));
    root.classList.remove("printing");
    redrawCharts();
  });
}

// In an embedded preview, a link to a fragment would load the embedding page instead.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
document.querySelectorAll(".side-by-side").forEach(initializeSideBySide);
document.querySelectorAll(".cell").forEach(initializeCellPlayer);
initializePrinting(document.getElementById("print"));
await initializeTheme(document.getElementById("theme"));
document.body.dataset.ready = "true";
