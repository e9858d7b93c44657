// What a person can tell vibmon. Each asks in a dialog first; the server says what came of it.

import { address, post, request } from "./api.js";
import { el, toast } from "./dom.js";

const LONGEST_NOTE = 1000;
const LENGTHS = [["1 hour", "1h"], ["4 hours", "4h"], ["8 hours", "8h"], ["1 day", "1d"], ["3 days", "3d"], ["1 week", "7d"]];
const PERIODS = [["The last day's unfamiliar running", ""], ["The last hour", "1h"], ["The last 8 hours", "8h"], ["The last day", "1d"], ["The last week", "7d"]];

const select = (label, name, options) =>
  el("label", {}, label, el("select", { name }, options.map(([words, value]) => el("option", { value }, words))));

const ACTIONS = {
  acknowledge: {
    title: "Acknowledge",
    about: "Record that you have seen this. It stays open, and a worse one is still told.",
    offered: (points) => points.some((point) => flagged(point) && !point.acknowledged),
  },
  resolve: {
    title: "Resolve",
    about: "Close it after a repair, without relearning. It reopens if the fault is still there.",
    offered: (points) => points.some(flagged),
  },
  note: { title: "Add a note", about: "For the next shift. It shows here, in the report and in the terminal.", required: true },
  maintenance: {
    title: "Start maintenance",
    about: "Suspend alarms and learning while someone works on the machine. It ends by itself.",
    fields: () => select("For", "length", LENGTHS),
    offered: (points) => points.some((point) => !point.maintenance),
  },
  "maintenance/end": {
    title: "End maintenance",
    about: "Alarms and learning resume at once.",
    offered: (points) => points.some((point) => point.maintenance),
  },
  accept: {
    title: "Accept as normal",
    about: "Add a period of running to the baseline. You see what it holds before anything changes.",
    fields: () => select("Period", "since", PERIODS),
    button: "Review",
  },
};

const flagged = (point) => ["warning", "alarm"].includes(point.condition);

export function actionButtons(machine, done) {
  return Object.entries(ACTIONS)
    .filter(([, { offered }]) => !offered || offered(machine.points))
    .map(([path, { title }]) =>
      el("button", { class: path === "acknowledge" && "primary", name: path, onclick: () => ask(path, machine.name, done) }, title));
}

function ask(path, machine, done) {
  const { title, about, fields, required, button } = ACTIONS[path];
  const [problem, proposal] = [el("p.problem", { role: "alert" }), el("div.proposal", { role: "status" })];
  const submit = el("button.primary", {}, button ?? title);
  let proposed;

  async function send(values) {
    if (path !== "accept" || proposed) return post(path, { machine, ...values, ...proposed, confirmed: "confirmed" in values });
    const { words, risk, ...period } = await post("accept/proposal", { machine, since: values.since });
    [proposed, submit.textContent] = [period, "Accept"];
    const sure = risk && el("label.notice", {}, el("input", { type: "checkbox", name: "confirmed", required: true }), ` ${risk}`);
    proposal.replaceChildren(el("div", {}, words.split("\n").map((line) => el("p", {}, line)), sure));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    [problem.textContent, form.ariaBusy] = ["", "true"];
    const values = Object.fromEntries(new FormData(form));
    localStorage.who = values.who;
    try {
      const answer = await send(values);
      if (answer) dialog.close(), toast(answer.message), done();
    } catch (error) {
      problem.textContent = error.message;
    }
    form.ariaBusy = "false";
  }

  function onchange({ target }) {
    if (target.name !== "since") return;
    [proposed, submit.textContent] = [null, button];
    proposal.replaceChildren();
  }

  const form = el("form", { onsubmit, onchange },
    el("h2", { id: "asking" }, `${title}: ${machine}`),
    el("p.aside", {}, about),
    fields?.(),
    proposal,
    el("label", {}, "Note", el("input", { name: "note", maxlength: LONGEST_NOTE, required, autocomplete: "off" })),
    el("label", {}, "Your name", el("input", { name: "who", maxlength: 64, value: localStorage.who ?? "" })),
    problem,
    el("div.buttons", {}, submit, el("button", { type: "button", onclick: () => dialog.close() }, "Cancel")));
  const dialog = el("dialog.card", { "aria-labelledby": "asking", onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

// The report takes seconds to make, so the button says that it is at work, and why it failed.
export function reportButton(machine) {
  async function onclick() {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    try {
      const href = URL.createObjectURL(await (await request(address("report", { machine }))).blob());
      el("a", { href, download: `${machine ?? "vibmon"} report.html` }).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      toast(error.message);
    }
    button.ariaBusy = "false";
  }
  const button = el("button", { onclick }, "Download report");
  return button;
}
