// Draws the plots that report/plot.py describes, with uPlot.

import { el, moment, update } from "./dom.js";

const FONT = "12px system-ui, sans-serif";
const SNAP_PX = 6; // on a spectrum, the cursor goes to the highest line this near
const KEYS = "Arrow keys move the cursor, + and − zoom, and 0 zooms out.";
const dark = matchMedia("(prefers-color-scheme: dark)");
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const number = (value) => (value == null ? "–" : value.toLocaleString(undefined, { maximumSignificantDigits: 4 }));

// A grid of charts that follows a changing list of plots. With `zoom(low, high)`, zooming is left to the caller.
export class Charts {
  node = el("div.grid.charts");
  #charts = new Map();

  constructor(zoom) {
    this.zoom = zoom;
  }

  get empty() {
    return !this.#charts.size;
  }

  show(plots, otherwise) {
    if (plots.map((plot) => plot.title).join() !== [...this.#charts.keys()].join()) {
      this.close();
      this.#charts = new Map(plots.map((plot) => [plot.title, new Chart(this.zoom)]));
      this.node.replaceChildren(...[...this.#charts.values()].map((chart) => chart.node));
    }
    if (!plots.length) update(this.node, otherwise && el("p.card.none", {}, otherwise));
    plots.forEach((plot) => this.#charts.get(plot.title).show(plot));
  }

  close() {
    this.#charts.forEach((chart) => chart.close());
  }
}

class Chart {
  #title = el("h3");
  #caption = el("figcaption");
  #states = el("p.counts");
  #frame = el("div.frame", { tabindex: 0, role: "application", onkeydown: (event) => this.#key(event) });
  #resized = new ResizeObserver(() => this.#chart?.setSize(this.#size()));
  #redraw = () => ((this.#shape = null), this.show(this.#plot));
  #plot; #chart; #shape; #view; #zoom;

  constructor(zoom) {
    this.#zoom = zoom ?? ((low, high) => this.#look(low, high));
    const tool = (label, sign, onclick) => el("button", { "aria-label": label, title: label, tabindex: -1, onclick }, sign);
    const tools = !zoom && el("div.choice.tools", {}, tool("Zoom in", "+", () => this.#scale(0.5)), tool("Zoom out", "−", () => this.#scale(2)));
    this.node = el("figure.card", {}, el("div.bar", {}, this.#title, this.#states, tools), this.#frame, this.#caption);
    this.#resized.observe(this.#frame);
    dark.addEventListener("change", this.#redraw);
  }

  show(plot) {
    const shape = JSON.stringify([plot.x.kind, plot.y.kind, plot.y.ticks, plot.series.map(({ label, colour }) => [label, colour])]);
    const data = uPlot.join(plot.series.map(({ x, y }) => [x, y]));
    if (plot.x.high !== this.#plot?.x.high) this.#view = null;
    this.#plot = plot;
    this.#frame.ariaLabel = `${plot.title}. ${KEYS}`;
    update(this.#title, plot.title);
    update(this.#caption, plot.caption);
    update(this.#states, [...new Map(plot.states.map((state) => [state.label, state.colour]))].map(([label, state]) => el("span.count", { class: state }, label)));
    if (shape === this.#shape) return this.#chart.setData(data);
    this.#chart?.destroy();
    [this.#shape, this.#chart] = [shape, new uPlot(this.#options(), data, this.#frame)];
    this.#chart.over.addEventListener("touchmove", ({ touches: [finger] }) =>
      this.#chart.setCursor({ left: finger.clientX - this.#chart.over.getBoundingClientRect().left, top: 1 }), { passive: true });
  }

  close() {
    this.#resized.disconnect();
    dark.removeEventListener("change", this.#redraw);
    this.#chart?.destroy();
  }

  #size() {
    return { width: this.#frame.clientWidth, height: parseFloat(getComputedStyle(this.#frame).getPropertyValue("--height")) };
  }

  #options() {
    const { x, y, series, states, marks } = this.#plot;
    const [time, spectrum] = [x.kind === "time", x.kind === "frequency"];
    const axis = { font: FONT, labelFont: FONT, stroke: () => colour("muted"), grid: { stroke: () => colour("line"), width: 1 }, ticks: { show: false }, labelSize: 18 };
    const numbers = (scale) => (scale.kind === "log" ? { splits: (_, __, low, high) => roundNumbers(low, high), filter: (_, splits) => splits } : {});
    const values = (_, splits) => splits.map(number);
    const named = y.ticks.length ? { splits: () => y.ticks.map(([at]) => at), values: () => y.ticks.map(([, label]) => label), size: 92, label: null } : {};
    return {
      ...this.#size(),
      padding: [states.length || marks.some((mark) => mark.label) ? 18 : 8, 14, 0, 0],
      scales: {
        x: { time, distr: x.kind === "log" ? 3 : 1, range: () => this.#view ?? [this.#plot.x.low, this.#plot.x.high] },
        y: { distr: y.kind === "log" ? 3 : 1, range: (_, __, top) => this.#yRange(spectrum && !y.ticks.length && this.#view && top) },
      },
      axes: [
        time ? { ...axis, size: 26, space: 70, values: (_, splits, __, ___, stepS) => splits.map((at) => tick(at, stepS)) }
          : { ...axis, ...numbers(x), size: 24, values, label: x.label, grid: { ...axis.grid, show: !(spectrum && marks.length) } },
        { ...axis, ...numbers(y), size: 44, values, label: y.label, ...named },
      ],
      series: [
        { label: time ? "Time" : x.label, value: (_, at) => (at == null ? "–" : time ? moment(1000 * at) : this.#frequency(at)) },
        ...series.map((each) => ({
          label: each.label,
          class: each.label ? null : "unlisted",
          stroke: () => colour(each.colour),
          width: each.style === "broad" ? 3.5 : each.x.length > 1000 || !each.label ? 1 : 1.5,
          points: { show: false, size: 4, fill: () => colour(each.colour), filter: lonePoints },
          value: (_, value) => number(value),
        })),
      ],
      cursor: {
        y: false,
        drag: { setScale: false, dist: 8 },
        points: { show: y.ticks.length ? false : undefined, size: 7 },
        bind: { dblclick: () => () => this.#zoom(null, null) },
        ...(spectrum ? { dataIdx: peakNear } : {}),
        ...(time ? { sync: { key: "time", filters: { pub: (type) => ["mousemove", "mouseleave"].includes(type) } } } : {}),
      },
      hooks: {
        drawAxes: [(chart) => annotate(chart, this.#plot)],
        setCursor: [(chart) => this.node.classList.toggle("pointed", chart.cursor.left >= 0)],
        setSelect: [(chart) => {
          const { left, width } = chart.select;
          chart.setSelect({ width: 0 }, false);
          if (width) this.#zoom(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
        }],
      },
    };
  }

  #yRange(visibleTop) {
    const { low, high, kind } = this.#plot.y;
    const margin = kind === "log" ? 0 : 0.02 * ((visibleTop || high) - low);
    return [low - margin, (1.15 * visibleTop || high) + margin];
  }

  #frequency(hz) {
    const shaftHz = this.#plot.shaft_hz;
    return shaftHz ? `${number(hz)} (${(hz / shaftHz).toFixed(2)}× shaft)` : number(hz);
  }

  #look(low, high) {
    const at = this.#chart.data[0];
    const start = Math.max(Math.min(low, at.at(-1) - (high - low)), at[0]);
    const view = [start, Math.min(start + high - low, at.at(-1))];
    if (low != null && view[1] - view[0] < 4 * (at[1] - at[0])) return;
    this.#view = low == null ? null : view;
    this.#chart.setData(this.#chart.data);
  }

  // About the cursor, or else about the low end, where a spectrum has its orders.
  #scale(factor) {
    const { cursor, scales: { x: { min, max } } } = this.#chart;
    const middle = cursor.left >= 0 ? this.#chart.posToVal(cursor.left, "x") : min;
    this.#zoom(middle - factor * (middle - min), middle + factor * (max - middle));
  }

  #key(event) {
    const { cursor, over } = this.#chart;
    const move = (px) => this.#chart.setCursor({ left: Math.min(Math.max(cursor.left + px * (event.shiftKey ? 8 : 1), 0), over.clientWidth), top: 1 });
    const act = {
      ArrowLeft: () => move(-SNAP_PX), ArrowRight: () => move(SNAP_PX),
      "+": () => this.#scale(0.5), "-": () => this.#scale(2), 0: () => this.#zoom(null, null),
    }[event.key];
    if (act && !event.ctrlKey && !event.metaKey && !event.altKey) event.preventDefault(), act();
  }
}

function annotate(chart, { levels, marks, states }) {
  const { ctx, bbox: { left, top, width, height } } = chart;
  const [px, right, bottom] = [devicePixelRatio, left + width, top + height];
  const within = (value, low, high) => Math.min(Math.max(value, low), high);
  const [xOf, yOf] = ["x", "y"].map((scale) => (value) => chart.valToPos(value, scale, true));
  const box = (name, alpha, ...place) => {
    [ctx.fillStyle, ctx.globalAlpha] = [colour(name), alpha];
    ctx.fillRect(...place);
    ctx.globalAlpha = 1;
  };
  ctx.save();
  [ctx.font, ctx.textBaseline, ctx.textAlign] = [`${11 * px}px system-ui, sans-serif`, "middle", "left"];
  for (const { label, at, to, colour: name } of levels) {
    const [low, high] = [at, to ?? at].map((value) => within(yOf(value), top, bottom));
    if (low === top) continue;
    box(name, to ? 0.12 : 1, left, high, width, low - high || px);
    if (!to || low - high > 12 * px) ctx.fillText(label, left + 4 * px, high + (to ? 8 : -7) * px);
  }
  const taken = [];
  ctx.textAlign = "center";
  for (const { label, at, to, colour: name } of marks) {
    const [start, end, room] = [xOf(at), xOf(to ?? at), ctx.measureText(label).width / 2 + 3 * px];
    if (end < left || start > right) continue;
    box(name, to ? 0.3 : name === "muted" ? 0.3 : 0.6, Math.max(start, left), top, Math.min(end, right) - Math.max(start, left) || px, height);
    if (label && taken.every(([other, its]) => Math.abs(start - other) > room + its)) {
      ctx.fillText(label, start, top - 8 * px);
      taken.push([start, room]);
    }
  }
  for (const { at, to, colour: name } of states) {
    const [start, end] = [at, to].map((value) => Math.round(within(xOf(value), left, right)));
    box(name, 1, start, top - 15 * px, Math.max(end - start, 2 * px), 11 * px);
  }
  ctx.restore();
}

function peakNear(chart, series, index, hz) {
  const [first, last] = [-SNAP_PX, SNAP_PX].map((px) => chart.posToIdx(chart.valToPos(hz, "x") + px / 2));
  const values = chart.data[series || chart.data.length - 1]; // the frequency is that of the line in front
  for (let near = first; near <= last; near++) if (values[near] > (values[index] ?? -1)) index = near;
  return index;
}

// A line does not show a value with a gap on both sides.
function lonePoints(chart, series) {
  const values = chart.data[series];
  return values.flatMap((value, at) => (value != null && !values[at - 1]?.toFixed && values[at + 1] === null ? [at] : []));
}

function roundNumbers(low, high) {
  const firsts = high / low > 300 ? [1] : [1, 2, 5];
  return [-2, -1, 0, 1, 2, 3, 4, 5].flatMap((power) => firsts.map((first) => first * 10 ** power)).filter((at) => at >= low && at <= high);
}

function tick(atS, stepS) {
  const date = new Date(1000 * atS);
  const midnight = !(date.getHours() || date.getMinutes() || date.getSeconds());
  const parts = stepS >= 28 * 86_400 ? { month: "short", year: date.getMonth() ? undefined : "numeric" }
    : midnight || stepS >= 86_400 ? { day: "numeric", month: "short" }
    : { hour: "2-digit", minute: "2-digit", second: stepS < 60 ? "2-digit" : undefined, hourCycle: "h23" };
  return date.toLocaleString(undefined, parts);
}
