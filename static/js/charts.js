// Draws each element with a data-figure. Plotly is large, so it loads only when there is one.
(() => {
  const plotlyUrl = document.currentScript.dataset.plotly;
  const drawn = new WeakMap();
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

  async function draw({ again = false } = {}) {
    for (const element of document.querySelectorAll("[data-figure]")) {
      await loadPlotly();
      if (!element.isConnected) continue;
      const figure = document.getElementById(element.dataset.figure).textContent;
      if (drawn.get(element) === figure && !again) continue;
      drawn.set(element, figure);
      const { data, layout, minWidth } = JSON.parse(figure);
      // On a phone the legend goes above the plot, and needs room of its own.
      const legendRows = element.parentElement.clientWidth < 700 && layout.showlegend ? data.filter((trace) => trace.showlegend !== false).length : 0;
      element.style.height = `${(layout.height ?? 380) + 18 * legendRows}px`;
      element.style.minWidth = `${minWidth ?? 0}px`;
      const config = { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtons: [["toImage"]] };
      Plotly.react(element, data, themed(layout, element), config);
    }
  }

  draw();
  document.addEventListener("htmx:afterSettle", () => draw());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw({ again: true }));
})();
