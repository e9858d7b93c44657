// A machine's page: the verdict and advice first, then the evidence from one of its points.

import { actionButtons, reportButton } from "./actions.js";
import { badge, el, facts, update } from "./dom.js";
import { linkTo } from "./fleet.js";
import { eventList, liveSpectrum, trends, waveforms } from "./sections.js";

export function machineScreen(name, sensor, refresh) {
  const [verdict, actions, tabs, tiles, evidence, details] = ["div", "div.buttons", "nav.tabs", "div", "div", "div.grid"].map((tag) => el(tag));
  const report = reportButton(name);
  let sections;
  tabs.ariaLabel = "Measuring points";
  const top = el("section.card.verdict", {}, verdict, el("div.bar", {}, actions, report));
  const node = el("div", {}, el("a.back", { href: "#" }, "← All machines"), top, tabs, tiles, evidence, details);

  function show({ machines, lost }) {
    const machine = machines.find((each) => !each.node && each.name === name);
    report.hidden = !machine;
    if (!machine) return update(verdict, el("h1", {}, `There is no machine called ${name} here.`));
    const point = machine.points.find((each) => each.sensor === sensor) ?? machine.points[0];
    sensor = point.sensor;
    document.title = `${name}: ${machine.headline} · vibmon`;
    top.className = `card verdict ${machine.verdict}`;
    update(verdict, summary(machine));
    update(actions, actionButtons(machine, refresh));
    update(tabs, machine.points.length > 1 && machine.points.toSorted((a, b) => a.sensor.localeCompare(b.sensor)).map((each) =>
      el("a", { href: linkTo(name, each.sensor), "aria-current": each === point && "page" }, each.sensor, badge(each.summary.verdict, each.summary.headline))));
    update(tiles, point.summary.tiles.length > 0 && el("dl.card.tiles", {}, point.summary.tiles.map(({ label, value, unit }) =>
      el("div", {}, el("dt", {}, label), el("dd", {}, value, " ", el("small", {}, unit))))));
    update(details, learning(point), el("section.card", {}, el("h3", {}, "Sensor and link"), facts(point.summary.link)));
    if (!sections) {
      sections = [trends, liveSpectrum, waveforms, eventList].map((section) => section(point));
      evidence.append(...sections.map((section) => section.node));
    }
    sections.forEach((section) => section.show(point, lost));
  }

  return { node, show, close: () => sections?.forEach((section) => section.close?.()) };
}

function summary(machine) {
  const [{ sensor, summary: worst }] = machine.points;
  return [
    el("h1", {}, badge(machine.verdict, machine.headline), " ", machine.name),
    machine.todo && el("p.advice", {}, machine.todo),
    worst.explanation !== machine.todo && el("p.reason", {}, machine.points.length > 1 && `${sensor}: `, worst.explanation),
    facts(worst.facts),
    worst.notices.length > 0 && el("p.notice", {}, worst.notices.join(" ")),
  ];
}

function learning({ learning: progress, summary }) {
  return el("section.card", {},
    el("h3", {}, "Learning"),
    progress?.share != null && el("progress", { value: progress.share, "aria-label": "Learning" }),
    facts(summary.learning));
}
