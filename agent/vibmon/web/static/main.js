// Chooses the screen, keeps it current, and says plainly when it is not.

import { get, post, session } from "./api.js";
import { el, moment, update } from "./dom.js";
import { fleetScreen } from "./fleet.js";
import { machineScreen } from "./machine.js";

const POLL_MS = 2000;
const FRESH_MS = 10_000;
const [main, banners, pulse, logout] = ["main", "#banners", "#pulse", "#logout"].map((name) => document.querySelector(name));

let screen, overview, answeredAt, failure, timer, polls = 0;

function open(next) {
  screen?.close?.();
  screen = next;
  main.replaceChildren(screen.node);
}

async function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  open(place.has("machine") ? machineScreen(place.get("machine"), place.get("sensor"), poll) : fleetScreen());
  render();
  await poll();
}

async function poll() {
  const number = ++polls;
  clearTimeout(timer);
  try {
    overview = await get("overview");
    [answeredAt, failure] = [Date.now(), null];
  } catch (error) {
    if (error.status === 401) return askPassword();
    failure = error.message;
  }
  if (number !== polls) return;
  if (!document.hidden) timer = setTimeout(poll, POLL_MS);
  render();
}

function render() {
  const lost = failure || (overview && Date.now() - answeredAt > FRESH_MS);
  const since = answeredAt ? ` What you see is from ${moment(answeredAt)}.` : "";
  const notices = lost ? [`Connection lost: ${failure ?? "waiting for vibmon."}${since}`] : (overview?.notices ?? []);
  document.body.classList.toggle("lost", Boolean(lost));
  update(banners, notices.map((words) => el("p.banner", {}, words)));
  update(pulse, overview && (lost ? "Not live" : `Updated ${moment(answeredAt)}`));
  if (overview) screen.show(lost ? outdated(overview) : overview);
}

// A warning or an alarm stands while nothing is heard. Nothing else does.
function outdated(known) {
  const unknown = { verdict: "offline", headline: "No news" };
  const stands = (each) => ["warning", "alarm"].includes(each.verdict);
  const point = (each) => {
    const words = stands(each.summary) ? {} : { ...unknown, explanation: "This page has lost its connection to vibmon." };
    return { ...each, summary: { ...each.summary, ...words, tiles: [] } };
  };
  const machine = (each) => ({ ...each, ...(stands(each) ? {} : unknown), points: each.points.map(point) });
  return { lost: true, headline: "The state of the machines is unknown.", machines: known.machines.map(machine) };
}

function askPassword() {
  [overview, failure, logout.hidden, document.title] = [null, null, true, "Log in · vibmon"];
  const password = el("input", { type: "password", autocomplete: "current-password", required: true });
  const problem = el("p.problem", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    post("login", { password: password.value }).then(start, (error) => (problem.textContent = error.message));
  };
  const form = [el("h1", {}, "Log in"), el("label", {}, "Password", password), problem, el("button.primary", {}, "Log in")];
  open({ node: el("form.card.login", { onsubmit }, form), locked: true });
  render();
  password.focus();
}

async function start() {
  const state = await session().catch(() => ({}));
  if (state.password && !state.logged_in) return askPassword();
  logout.hidden = !state.password;
  await route();
}

logout.onclick = () => post("logout").then(askPassword);
addEventListener("hashchange", () => (scrollTo(0, 0), route()));
document.addEventListener("visibilitychange", () => document.hidden || screen.locked || (render(), poll()));
start();
