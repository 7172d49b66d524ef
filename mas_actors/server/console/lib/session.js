// The operator's sign-in.
//
// It is kept in the tab's own storage, and sent as a header. A cookie would go to every port of
// the host, and along with requests that other pages make.

const PLACE = `mas-actors ${location.pathname}`;

class Session extends EventTarget {
  isRefused = false;
  #held = JSON.parse(sessionStorage.getItem(PLACE));
  // It reaches only this origin's tabs, so that a link opened in a new one needs no sign-in.
  #tabs = new BroadcastChannel(PLACE);

  constructor() {
    super();
    this.#tabs.onmessage = ({ data }) => this.#hear(data);
    if (!this.#held) this.#tabs.postMessage({ kind: "wanted" });
  }

  get token() {
    return this.#held?.token;
  }

  /** What answers are recorded as being `by`. */
  get name() {
    return this.#held?.name || "console";
  }

  signIn(token, name) {
    this.#hold({ token, name });
  }

  signOut() {
    this.#tabs.postMessage({ kind: "left" });
    this.#hold(null);
  }

  /** The server has refused this token, or the lack of one. */
  refuse(token) {
    if (token === this.token && !this.isRefused) this.#hold(null);
  }

  #hear({ kind, held }) {
    if (kind === "wanted" && this.#held) this.#tabs.postMessage({ kind: "held", held: this.#held });
    if (kind === "held" && !this.#held) this.#hold(held);
    if (kind === "left" && this.#held) this.#hold(null);
  }

  #hold(held) {
    this.#held = held;
    this.isRefused = !held;
    if (held) sessionStorage.setItem(PLACE, JSON.stringify(held));
    else sessionStorage.removeItem(PLACE);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
