/** The address holds the whole view, as #step=4&find=text, so that any view can be linked to and returned to. */
const hashOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value || value === 0))}`;
const stateOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const link = (text, state) => html("a", { href: hashOf(state) }, text);

/** A call is named by its step where it can be, as `swemem show --step` names it. */
function atCall(ordinal) {
  const { step } = data.calls[ordinal - 1];
  return callOfStep.get(step) === ordinal ? { step } : { call: ordinal };
}

class Address {
  #pending = null;
  #timer;

  /** `onchange` is called for Back, Forward and an address that was typed. */
  constructor(onchange) {
    addEventListener("popstate", () => {
      this.#pending = null;
      onchange();
    });
  }

  read() {
    return stateOf(location.hash);
  }

  /** A new entry for Back to return to. */
  push(state) {
    this.#flush();
    if (hashOf(state) !== location.hash) history.pushState(null, "", hashOf(state));
  }

  /** The same entry, once the drag or the typing pauses: browsers refuse addresses that change that fast. */
  replace(state) {
    this.#pending = hashOf(state);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#flush(), 150);
  }

  #flush() {
    if (this.#pending) history.replaceState(null, "", this.#pending);
    this.#pending = null;
  }
}
