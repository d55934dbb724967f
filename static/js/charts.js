// Draws each element with a data-figure. Plotly is large, so it loads only when there is one.
(() => {
  const plotlyUrl = document.currentScript.dataset.plotly;
  let loading;

  function loadPlotly() {
    loading ??= new Promise((resolve, reject) => {
      const script = document.createElement("script");
      document.head.append(Object.assign(script, { src: plotlyUrl, onload: resolve, onerror: reject }));
    });
    return loading;
  }

  function themed(layout, element) {
    const style = getComputedStyle(element);
    const colour = (name) => style.getPropertyValue(name).trim();
    const axis = { gridcolor: colour("--border"), zerolinecolor: colour("--border"), ticklabelstandoff: 6, fixedrange: true, automargin: true };
    const narrow = element.clientWidth < 700;
    return {
      ...layout,
      height: undefined, // the element's, so that the chart can follow its width
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
      font: { family: style.fontFamily, color: colour("--muted"), size: 13 },
      legend: layout.legend ?? { tracegroupgap: 0, ...(narrow && { orientation: "h", y: 1.02, yanchor: "bottom" }) },
      hoverlabel: { namelength: -1 },
      margin: { t: 24, r: 8, b: 48, l: 56, ...layout.margin },
      paper_bgcolor: colour("--surface"),
      plot_bgcolor: colour("--surface"),
    };
  }

  async function draw(selector) {
    for (const element of document.querySelectorAll(selector)) {
      await loadPlotly();
      if (!element.isConnected) continue;
      const { data, layout, minWidth } = JSON.parse(document.getElementById(element.dataset.figure).textContent);
      // On a phone the legend goes above the plot, and needs room of its own.
      const legendRows = element.parentElement.clientWidth < 700 && layout.showlegend ? data.filter((trace) => trace.showlegend !== false).length : 0;
      element.style.height = `${(layout.height ?? 380) + 18 * legendRows}px`;
      element.style.minWidth = `${minWidth ?? 0}px`;
      const config = { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtons: [["toImage"]] };
      Plotly.react(element, data, themed(layout, element), config);
    }
  }

  const drawNew = () => draw("[data-figure]:not(.js-plotly-plot)");
  drawNew();
  document.addEventListener("htmx:afterSettle", drawNew);
  // A responsive chart listens to the window, which would keep each replaced one in memory.
  document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
    if (target.matches?.(".js-plotly-plot")) Plotly.purge(target);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw("[data-figure]"));
})();
