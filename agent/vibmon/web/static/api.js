// The JSON API, as docs/web.md describes it.

const PATIENCE_MS = 8000; // before the connection counts as lost
const PLOT_PATIENCE_MS = 120_000; // asking again sooner would only queue more work on a slow board
let csrfToken;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function address(path, query = {}) {
  return `api/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""))}`;
}

export async function request(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("vibmon does not answer.");
  });
  if (!answer.ok) throw new Refusal(answer.status, (await answer.json()).error);
  return answer;
}

export async function get(path, query, patienceMs = PATIENCE_MS) {
  return (await request(address(path, query), { signal: AbortSignal.timeout(patienceMs) })).json();
}

export async function session() {
  const state = await get("session");
  csrfToken = state.csrf_token;
  return state;
}

export async function post(path, body = {}) {
  await session(); // the server may have restarted since the page was loaded
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": csrfToken };
  return (await request(address(path), { method: "POST", headers, body: JSON.stringify(body) })).json();
}

// A `get` that hands on only the answer to the newest question, or its failure, and says whether it did.
export function newest(show, fail) {
  let asked = 0;
  return (path, query) => {
    const number = ++asked;
    const ifNewest = (act) => (outcome) => (number === asked && act(outcome), number === asked);
    return get(path, query, PLOT_PATIENCE_MS).then(ifNewest(show), ifNewest(fail));
  };
}
