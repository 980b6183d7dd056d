const LIGHT_COLORS = { text: "#1b2030", card: "#ffffff" };
const PLOT_CONFIG = { displayModeBar: false };
const MIN_EXPORT_WIDTH_PX = 560;
const NARROW_WIDTH_PX = 480;
const MIN_SLANTED_TICK_WIDTH_PX = 34;
const MAX_PRINT_HEIGHT_PX = 1200;
const ROW_NAME_HEIGHT_PX = 20;
const root = document.documentElement;
const charts = [...document.querySelectorAll(".chart")].map((element) => ({
  element,
  plot: element.querySelector(".plot"),
  figure: readJson(element, ".figure"),
  isOutdated: true,
  onClick: null,
}));

function readJson(element, selector) {
  return JSON.parse(element.querySelector(`script${selector}`).textContent);
}

function getChart(element) {
  return charts.find((chart) => chart.element === element);
}

// Return a copy, since Plotly mutates its arguments.
function applyColors(figure, colors, width) {
  const { data, layout } = structuredClone(figure);
  const hoverlabel = { ...layout.hoverlabel, bgcolor: colors.card, font: { color: colors.text } };
  const font = { ...layout.font, color: colors.text };
  // On a phone, dragging must scroll the page and not zoom the figure.
  return { data, layout: { ...layout, font, hoverlabel, width, dragmode: false } };
}

// On a phone, the names of the runs would leave no width for their intervals.
function moveRowNamesAboveRows(layout) {
  const { tickvals, ticktext, range } = layout.yaxis;
  const position = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: 5, showarrow: false };
  layout.annotations = ticktext.map((text, index) => ({ ...position, text, y: tickvals[index] }));
  layout.yaxis.showticklabels = false;
  layout.height += ROW_NAME_HEIGHT_PX * (ticktext.length + 1);
  for (const axis of [layout.yaxis, layout.yaxis2 ?? {}]) {
    axis.range = [range[0], range[1] - 0.3];
  }
}

// Adapt a figure that was laid out for the app to a narrow column, a phone or a sheet of paper.
function fitLayout(layout, name) {
  if (name.endsWith("intervals") && layout.yaxis.ticktext && layout.width < NARROW_WIDTH_PX) {
    moveRowNamesAboveRows(layout);
  }
  if (layout.xaxis.tickangle && layout.width < MIN_SLANTED_TICK_WIDTH_PX * layout.xaxis.tickvals?.length) {
    layout.xaxis.tickangle = -90;
  }
  if (root.classList.contains("printing")) {
    layout.height = Math.min(layout.height, MAX_PRINT_HEIGHT_PX);
  }
}

async function drawChart(chart) {
  const { element, plot } = chart;
  const colors = {
    text: getComputedStyle(document.body).color,
    card: getComputedStyle(document.querySelector(".card")).backgroundColor,
  };
  const { data, layout } = applyColors(chart.figure, colors, plot.clientWidth);
  fitLayout(layout, element.dataset.name);
  plot.style.height = `${layout.height}px`;
  chart.isOutdated = false;
  if (layout.width === plot.layout?.width) {
    return Plotly.react(plot, data, layout, PLOT_CONFIG);
  }
  // An update would keep the margins of the previous width.
  await Plotly.newPlot(plot, data, layout, PLOT_CONFIG);
  if (chart.onClick) {
    plot.on("plotly_click", chart.onClick);
  }
}

// A figure in a closed section is drawn when that opens.
function drawOpenCharts() {
  const needsDrawing = ({ element, plot, isOutdated }) =>
    !element.closest("details:not([open])") && (isOutdated || plot.layout?.width !== plot.clientWidth);
  return Promise.all(charts.filter(needsDrawing).map(drawChart));
}

function redrawCharts(outdatedCharts = charts) {
  for (const chart of outdatedCharts) {
    chart.isOutdated = true;
  }
  return drawOpenCharts();
}

// The file is for paper, so it has the light colors in either theme.
function downloadSvg({ element, plot, figure }) {
  const width = Math.max(plot.clientWidth, MIN_EXPORT_WIDTH_PX);
  const exportedFigure = applyColors(figure, LIGHT_COLORS, width);
  exportedFigure.layout.paper_bgcolor = LIGHT_COLORS.card;
  const filename = `earmark-${element.dataset.name}`;
  return Plotly.downloadImage(exportedFigure, { format: "svg", filename, width, height: figure.layout.height });
}

for (const chart of charts) {
  chart.element.querySelector("button.download").addEventListener("click", () => downloadSvg(chart));
}
document.addEventListener("toggle", drawOpenCharts, { capture: true });
addEventListener("resize", drawOpenCharts);
