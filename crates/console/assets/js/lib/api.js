// Calls to the service, with the key that signing in gave this browser.

const KEY = "downpour-key";
const PLACE = "downpour-place";
const PATIENCE_FOR_A_POLL = 10_000;

let isLeaving = false;

/** `status` is 0 when the service did not answer. */
export class Refusal extends Error {
  constructor(status, { message, hint }) {
    super(message);
    this.status = status;
    this.hint = hint;
  }
}

/** Keeps the key that came with the page, and takes the token out of the address. */
export function takeKey() {
  const meta = document.querySelector(`meta[name="${KEY}"]`);
  // The link that a restart prints names no page, so it leads back to the one that was open.
  const isNewKey = meta.content && meta.content !== localStorage.getItem(KEY);
  const place = location.hash || (isNewKey && localStorage.getItem(PLACE)) || "";
  if (meta.content) localStorage.setItem(KEY, meta.content);
  meta.content = "";
  history.replaceState(null, "", `/${place}`);
  if (!localStorage.getItem(KEY)) signIn();
  return !isLeaving;
}

export const rememberPlace = () => localStorage.setItem(PLACE, location.hash);

/** The form, which says why it is there and leads back to this page. */
export const signInAddress = () => `/?${localStorage.getItem(KEY) ? "signed-out" : "sign-in"}${location.hash}`;

/** Only once, since someone with unsaved changes may choose to stay. */
function signIn() {
  if (!isLeaving) location.replace(signInAddress());
  isLeaving = true;
}

export async function send(path, { body, ...options } = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY)}` };
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`/api/${path}`, { ...options, headers, body: JSON.stringify(body) })
    .catch(() => {
      throw new Refusal(0, {
        message: "the service does not answer",
        hint: "check that `downpour run` is still running",
      });
    });
  if (response.ok) return response;
  if (response.status === 401) signIn();
  const answer = await response.json().catch(() => null);
  throw new Refusal(response.status, answer?.error ?? {
    message: `the service answered with status ${response.status}`,
    hint: "try again; if it lasts, look at its log and at any proxy in front of it",
  });
}

export const get = async (path, options) => (await send(path, options)).json();
export const post = (path, body) => get(path, { method: "POST", body });

/** For what the service answers from memory, so that silence means trouble. */
export const peek = (path) => get(path, { signal: AbortSignal.timeout(PATIENCE_FOR_A_POLL) });

export const objectPath = (name) => `objects/${encodeURIComponent(name)}`;
