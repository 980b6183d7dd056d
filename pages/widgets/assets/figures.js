// Additions to Streamlit's Plotly charts.
const PAPER_TEMPLATE = { layout: { font: { color: "#1B2030" }, yaxis: { automargin: true } } };
const MIN_EXPORT_WIDTH_PX = 480;
const OFFSCREEN_DELAY_MS = 400;
const OFFSCREEN_INTERVAL_MS = 50;

// Plotly's own export would keep the dark theme's light text, and embed WebGL traces as a bitmap.
function downloadSvg(plot) {
  const data = plot.data.map((trace) => ({ ...trace, type: trace.type === "scattergl" ? "scatter" : trace.type }));
  const layout = { ...plot.layout, template: PAPER_TEMPLATE, paper_bgcolor: "white" };
  const { filename } = plot._context.toImageButtonOptions;
  const width = Math.max(plot.layout.width, MIN_EXPORT_WIDTH_PX);
  return Plotly.downloadImage({ data, layout }, { format: "svg", filename, width, height: plot.layout.height });
}

// Streamlit turns selection by click off while the lasso is the tool.
function enableClickSelection(plot) {
  if (plot.hasClickSelection) return;
  plot.hasClickSelection = true;
  plot.on("plotly_click", async ({ points: [point] }) => {
    if (plot.layout.dragmode !== "lasso") return;
    const selectedpoints = plot.data.map((_, index) => (index === point.curveNumber ? [point.pointIndex] : []));
    if (plot.layout.selections?.length) await Plotly.relayout(plot, { selections: [] });
    await Plotly.restyle(plot, { selectedpoints });
    // The rest of `point` has circular references, which Streamlit can't serialize.
    const { curveNumber, pointIndex, customdata } = point;
    plot.emit("plotly_selected", { points: [{ curveNumber, pointIndex, customdata, data: {} }] });
  });
}

function isInWindow(element) {
  const { top, bottom } = element.closest(".stPlotlyChart").getBoundingClientRect();
  return top < innerHeight && bottom > 0;
}

// Drawing a figure blocks the page, so those in the window come first and the others follow one at a time.
function deferOffscreenFigures(plotly) {
  const drawFigure = plotly.react;
  const resolversByPlot = new Map();
  let timer = null;

  function releaseFigure(plot) {
    resolversByPlot.get(plot)();
    resolversByPlot.delete(plot);
  }

  function releaseNextFigure() {
    const [plot] = resolversByPlot.keys();
    if (!plot) return;
    if (!plot.isConnected || !document.querySelector("[data-test-script-state=running]")) releaseFigure(plot);
    timer = setTimeout(releaseNextFigure, plot.isConnected ? OFFSCREEN_INTERVAL_MS : 0);
  }

  function releaseVisibleFigures() {
    for (const plot of resolversByPlot.keys()) if (plot.isConnected && isInWindow(plot)) releaseFigure(plot);
  }

  plotly.react = async (plot, ...figure) => {
    if (!plot.data && plot.closest?.(".stPlotlyChart") && !isInWindow(plot)) {
      clearTimeout(timer);
      timer = setTimeout(releaseNextFigure, OFFSCREEN_DELAY_MS);
      await new Promise((resolve) => resolversByPlot.set(plot, resolve));
      if (!plot.isConnected) return plot;
    }
    return drawFigure(plot, ...figure);
  };
  addEventListener("scroll", releaseVisibleFigures, true);
}

// Streamlit loads Plotly with the first figure, which may be before or after this script runs.
function installFigureScheduler() {
  if (globalThis.Plotly) return deferOffscreenFigures(globalThis.Plotly);
  const setPlotly = (plotly) => {
    Object.defineProperty(globalThis, "Plotly", { value: plotly, writable: true });
    deferOffscreenFigures(plotly);
  };
  Object.defineProperty(globalThis, "Plotly", { configurable: true, set: setPlotly });
}

function installFigureListeners() {
  const handleClick = (event) => {
    const button = event.target.closest?.('.stPlotlyChart .modebar-btn[aria-label^="Download"]');
    if (!button) return;
    event.stopPropagation();
    downloadSvg(button.closest(".js-plotly-plot"));
  };
  const handlePointerDown = ({ target }) => {
    const plot = target.closest?.(".stPlotlyChart .js-plotly-plot");
    if (plot?.on) enableClickSelection(plot);
  };
  addEventListener("click", handleClick, true);
  addEventListener("pointerdown", handlePointerDown, true);
}
