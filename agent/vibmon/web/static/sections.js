// The parts of a machine's page that each ask the API for their own data. `show` is called at every poll.

import { newest } from "./api.js";
import { Charts } from "./chart.js";
import { badge, choice, el, moment, update } from "./dom.js";

const DAY_S = 86_400;
const RANGES = [["1 min", 60], ["1 hour", 3600], ["Day", DAY_S], ["Week", 7 * DAY_S], ["Month", 30 * DAY_S], ["Year", 365 * DAY_S]];
const [SHORTEST_S, LONGEST_S] = [30, 10 * 365 * DAY_S];
const FIRST_RANGE_S = 30 * DAY_S; // a year is slow to read from an SD card
const REFRESHES = 400; // in the length of a range: one for each point
const SLOWEST_MS = 60_000;
const EVENTS_A_PAGE = 15;
const KINDS = { alarm: "at an alarm", daily: "daily", baseline: "healthy baseline", asked: "on request" };

const heading = (title, ...controls) => el("div.bar.heading", {}, el("h2", {}, title), el("div.buttons", {}, controls));
const axisChoice = (axes, chosen, choose) =>
  axes.length > 1 && choice("Axis", [...axes].map((axis) => [axis, axis]), chosen, choose);

export function trends({ sensor }) {
  // `until` is null while the range follows the present, and `length` for all that is stored.
  let [length, until, shown, askedAt, news] = [FIRST_RANGE_S, null, null, 0, null];
  const charts = new Charts((low, high) => (low == null ? go(null, null) : go(high - low, high)));
  const [period, more] = [el("p.aside.period"), el("input", { type: "checkbox", onchange: () => load() })];
  const ask = newest((answer) => {
    const isYoung = !shown && length === FIRST_RANGE_S && !(answer.plots[0]?.series[0].x[0] < answer.since + DAY_S);
    shown = answer;
    if (isYoung) return go(null, null);
    if (until >= answer.now) until = null;
    update(period, `${moment(1000 * answer.since)} to ${until ? moment(1000 * answer.until) : "now"}. Drag across a plot to zoom in.`);
    charts.show(answer.plots, "Nothing was stored in this period.");
  }, (error) => (charts.show([], error.message), (askedAt = 0)));

  function load() {
    askedAt = Date.now();
    node.ariaBusy = "true";
    ask("trends", { sensor, length_s: length, until_s: until, indexes: more.checked || null }).then((last) => last && (node.ariaBusy = "false"));
  }

  function go(newLength, newUntil) {
    [length, until] = [newLength && Math.min(Math.max(Math.round(newLength), SHORTEST_S), LONGEST_S), newUntil];
    ranges.press(until ? undefined : length);
    load();
  }

  const step = (label, sign, scale, shift) => el("button", { "aria-label": label, title: label, onclick: () => {
    if (!shown) return;
    const [was, end] = [length ?? shown.until - shown.since, until ?? shown.until];
    go(was * scale, until || shift < 0 ? end + was * (shift + (scale - 1) / 2) : null);
  } }, sign);
  const ranges = choice("Period", [...RANGES, ["All", null]], length, (chosen) => go(chosen, null));
  const steps = el("div.choice", {}, step("Earlier", "←", 1, -0.5), step("Zoom in", "+", 0.5, 0), step("Zoom out", "−", 2, 0), step("Later", "→", 1, 0.5));
  const node = el("section", { id: "trends" }, heading("Trends", ranges, steps), period, charts.node, el("label.more", {}, more, " Show the clusterer's indexes"));
  return {
    node,
    show(point, lost) {
      const dueMs = shown && news === point.last_event ? Math.min((1000 * (shown.until - shown.since)) / REFRESHES, SLOWEST_MS) : 0;
      if (lost || node.ariaBusy === "true" || (until && askedAt) || Date.now() - askedAt <= dueMs) return;
      news = point.last_event;
      load();
    },
    close: () => charts.close(),
  };
}

export function liveSpectrum({ sensor }) {
  const charts = new Charts();
  const none = "There is no live spectrum, since no samples are arriving.";
  const ask = newest((plots) => charts.show(plots, none), (error) => charts.show([], error.message));
  charts.node.classList.add("thirds");
  return {
    node: el("section", { id: "live" }, heading("Live spectrum"), charts.node),
    show: (_, lost) => (lost ? charts.show([], "There is no live spectrum without a connection.") : ask("spectrum", { sensor })),
    close: () => charts.close(),
  };
}

export function waveforms({ sensor }) {
  let axis, news;
  const [charts, waterfall, axes, finding] = [new Charts(), new Charts(), el("span"), el("div")];
  const list = el("select", { "aria-label": "Waveform", hidden: true, onchange: () => load() });
  const failed = (error) => (charts.show([], error.message), (news = null));
  const askWaterfall = newest((plots) => waterfall.show(plots), failed);
  const askOne = newest((answer) => {
    if (axis !== answer.axis) axes.replaceChildren(axisChoice(answer.axes, answer.axis, (chosen) => ((axis = chosen), load())) || "");
    axis = answer.axis;
    update(finding, el("div.card.diagnosis", {},
      el("p", {}, el("b", {}, answer.summary)),
      el("details", {}, el("summary", {}, "Evidence"), el("ul.evidence", {}, answer.evidence.map((line) => el("li", {}, line))))));
    charts.show(answer.plots);
    askWaterfall("waterfall", { sensor, axis });
  }, failed);
  const load = () => askOne("waveform", { id: list.value, axis });
  const askList = newest((stored) => {
    const chosen = list.value;
    const words = (each) => [moment(each.time), KINDS[each.kind], each.speed_rpm && `${Math.round(each.speed_rpm)} rpm`].filter(Boolean).join(" · ");
    update(list, stored.map((each) => el("option", { value: each.id }, words(each))));
    list.hidden = !stored.length;
    if (!stored.length) return charts.show([], "None is stored yet. One is kept each day of running, and at each warning or alarm.");
    list.value = stored.some((each) => each.id == chosen) ? chosen : stored[0].id;
    if (list.value !== chosen || charts.empty) load();
  }, failed);
  charts.node.classList.add("lead");
  waterfall.node.classList.add("lead", "tall");
  return {
    node: el("section", { id: "waveforms" }, heading("Stored waveforms", list, axes), finding, charts.node, waterfall.node),
    show(point, lost) {
      const stamp = `${point.last_event} ${Math.floor(Date.now() / 15_000)}`;
      if (!lost && stamp !== news) (news = stamp), askList("waveforms", { sensor });
    },
    close: () => (charts.close(), waterfall.close()),
  };
}

export function eventList({ sensor }) {
  let [limit, news] = [EVENTS_A_PAGE, undefined];
  const list = el("ul.card.rows");
  const older = el("button", { hidden: true, onclick: () => ((limit *= 4), load()) }, "Show older");
  const ask = newest((events) => {
    older.hidden = events.length < limit;
    update(list, events.length ? events.map(eventRow) : el("li", {}, "None yet."));
  }, () => (news = undefined));
  const load = () => ask("events", { sensor, limit });
  return {
    node: el("section", { id: "events" }, heading("Events and notes", older), list),
    show(point, lost) {
      if (!lost && news !== point.last_event) (news = point.last_event), load();
    },
  };
}

function eventRow({ time, announces, kind, reason, finding, advice }) {
  return el("li", {},
    el("time", {}, moment(time)),
    badge(announces ?? "plain", (announces ?? kind).replace("_", " ")),
    el("span", {}, [reason, finding && `Found: ${finding}.`, advice].filter(Boolean).join(" ")));
}
