// Something that is fetched: its latest value, and its latest failure.

import { redraw } from "./dom.js";

const PAUSE_IN_TYPING = 150;

export class Resource {
  value = null;
  error = null;
  isLoading = false;
  #fetch;
  #turn = 0;
  #input;
  #timer;

  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** An answer that a later request has overtaken is dropped. A failure keeps the old value. */
  load = async () => {
    const turn = ++this.#turn;
    this.isLoading = true;
    const outcome = await this.#fetch().then((value) => ({ value, error: null }), (error) => ({ error }));
    if (turn !== this.#turn) return;
    Object.assign(this, outcome, { isLoading: false });
    redraw();
  };

  /** Loads again if `input` is not what it was last time. A view may call it on every redraw. */
  follow(input) {
    const text = JSON.stringify(input);
    if (text === this.#input) return;
    const pause = this.#input === undefined ? 0 : PAUSE_IN_TYPING;
    this.#input = text;
    this.#turn += 1;
    this.isLoading = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.load, pause);
  }
}

/** Runs `work` now and after each pause while the tab is visible, until `signal` aborts. */
export async function poll(work, pause, signal) {
  await work();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) {
      await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
    }
    if (signal?.aborted) return;
    await work();
  }
}
