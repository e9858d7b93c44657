// The first screen: every machine, worst first.

import { reportButton } from "./actions.js";
import { badge, el, update } from "./dom.js";

export const linkTo = (machine, sensor) => `#${new URLSearchParams(sensor ? { machine, sensor } : { machine })}`;

export function fleetScreen() {
  const [headline, counts, list] = [el("h1.headline"), el("p.counts"), el("ul.machines")];
  document.title = "vibmon";
  return {
    node: el("div", {}, headline, el("div.bar", {}, counts, reportButton()), list),
    show({ headline: words, machines }) {
      const [worst] = machines;
      document.title = worst?.todo ? `${worst.headline}: ${worst.name} · vibmon` : "vibmon";
      update(headline, words);
      const kinds = new Map(machines.map((machine) => [machine.headline, machine.verdict]));
      update(counts, [...kinds].map(([kind, verdict]) =>
        el("span.count", { class: verdict }, `${machines.filter((machine) => machine.headline === kind).length} ${kind.toLowerCase()}`)));
      update(list, machines.map(row));
    },
  };
}

function row(machine) {
  const [worst] = machine.points;
  const name = machine.node
    ? [machine.name, el("small", {}, ` on ${machine.node}`)]
    : el("a", { href: linkTo(machine.name) }, machine.name);
  const said = worst.summary.facts.filter((fact) => fact.brief).map(({ label, text }) => `${label}: ${text}`);
  return el("li.card.machine", { class: machine.verdict },
    badge(machine.verdict, machine.headline),
    el("div.about", {},
      el("h2", {}, name),
      machine.todo && el("p.todo", {}, machine.todo),
      said.map((words) => el("p.aside", {}, words))),
    el("ul.points", {}, machine.points.map((point) =>
      el("li", {},
        machine.points.length > 1 && el("span.count", { class: point.summary.verdict, title: point.summary.headline }, point.sensor),
        point.summary.tiles.filter((tile) => tile.brief).map(({ label, value, unit }) =>
          el("span.level", {}, el("b", {}, value), " ", el("small", {}, label === "Velocity" ? unit : label.toLowerCase())))))));
}
