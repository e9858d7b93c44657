// Building the page. Strings only ever become text nodes, so names and notes stay text.

export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  node.classList.add(...classes);
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child);

// Like replaceChildren, but what has not changed stays, with its focus and selection.
export function update(parent, ...children) {
  const fresh = [...el("div", {}, children).childNodes];
  fresh.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(node);
    else if (!old.cloneNode().isEqualNode(node.cloneNode())) old.replaceWith(node);
    else if (node instanceof Element) update(old, ...node.childNodes);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

export const badge = (state, words) => el("b.badge", { class: state }, words);
export const facts = (rows) =>
  el("dl.facts", {}, rows.map(({ label, text, time }) => [
    el("dt", {}, label),
    el("dd", {}, text, text && time && " ", time && el("time", { class: text && "aside" }, moment(time))),
  ]));

// A row of buttons, of which one is pressed.
export function choice(label, options, chosen, choose) {
  const group = el("div.choice", { role: "group", "aria-label": label });
  group.press = (value) =>
    options.forEach(([, its], place) => group.children[place].setAttribute("aria-pressed", its === value));
  for (const [words, value] of options) {
    group.append(el("button", { onclick: () => (group.press(value), choose(value)) }, words));
  }
  group.press(chosen);
  return group;
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
export const moment = (time) => MOMENT.format(new Date(time));

let toastTimer;
export function toast(words) {
  const line = document.getElementById("toast");
  line.textContent = words;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (line.textContent = ""), 10_000);
}
