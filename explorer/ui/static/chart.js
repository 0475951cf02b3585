// A Plotly chart in the page's colours. plotly.js is fetched when the first one shows.

import * as store from "./store.js";

const PAUSE_MS = 300;
let plotly;

function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { onload: () => resolve(window.Plotly), onerror: reject });
    script.src = store.address("plotly.js");
    document.head.append(script);
  });
  return plotly;
}

export class Chart {
  constructor(host) {
    this.host = host;
    this.plot = host.appendChild(document.createElement("div"));
    this.observers = [new MutationObserver(() => this.draw()), new ResizeObserver(() => this.draw())];
    this.observers[0].observe(document.body, { attributeFilter: ["class"] });
    this.observers[1].observe(host);
  }

  update(props) {
    // While a job runs, answers come more often than the pause below, and would put off the drawing for good.
    if (JSON.stringify(props) === JSON.stringify(this.props)) return;
    this.props = props;
    this.host.style.height = `${props.layout.height ?? 260}px`;
    // Drawing is slow, so it waits for a pause in typing.
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.draw(), this.drawn ? PAUSE_MS : 0);
  }

  async draw() {
    if (!this.host.offsetWidth) return;
    const Plotly = await loadPlotly();
    const style = getComputedStyle(this.host);
    const axis = { gridcolor: "var(--line)", linecolor: "var(--line)", zerolinecolor: "var(--line)", automargin: true };
    const theme = {
      font: { color: "var(--text)", family: style.fontFamily, size: 12 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((number) => `var(--shade-${number})`),
      margin: { l: 8, r: 16, t: 8, b: 8 },
      xaxis: axis,
      yaxis: axis,
    };
    const size = { width: this.host.offsetWidth, height: this.host.offsetHeight };
    const figure = { data: this.props.data, layout: { template: { layout: theme }, ...this.props.layout, ...size } };
    const resolved = JSON.stringify(figure).replace(/"var\((--[\w-]+)\)"/g, (_, name) =>
      JSON.stringify(style.getPropertyValue(name).trim()),
    );
    if (resolved === this.drawn || !size.width) return;
    const isFirst = !this.drawn;
    this.drawn = resolved;
    await Plotly.react(this.plot, { ...JSON.parse(resolved), config: { displayModeBar: false } });
    if (!isFirst) return;
    this.plot.on("plotly_click", ({ points }) => this.report(points[0]));
    // Returning false keeps a treemap from zooming into a tile whose click is the tab's.
    this.plot.on("plotly_treemapclick", ({ points }) => !this.report(points[0]));
  }

  report({ customdata }) {
    if (!this.props.click || customdata === undefined || customdata === null) return false;
    store.act([...JSON.parse(this.props.click), customdata]);
    return true;
  }

  destroy() {
    clearTimeout(this.timer);
    for (const observer of this.observers) observer.disconnect();
    if (this.drawn) window.Plotly.purge(this.plot);
  }
}
