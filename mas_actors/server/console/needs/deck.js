// The cards on a page. A refresh never moves one or clears what was typed: new ones come last.

import { h } from "../lib/dom.js";
import { Card, identityOf } from "./cards.js";

export class Deck {
  element = h("div.deck");
  #cards = new Map();
  #options;

  /** With `linger`, a settled card goes after that many milliseconds; without, it stays. */
  constructor({ namesRun, onAnswer, linger }) {
    this.#options = { namesRun, onAnswer, linger };
  }

  get isEmpty() {
    return !this.element.hasChildNodes();
  }

  /** `runs` have their `pending` items. `isCovered` says if the list would hold a run that waits. */
  show(runs, { mostPerRun, isCovered = () => true }) {
    const open = new Set();
    for (const { run, pending } of runs) {
      for (const [place, item] of pending.entries()) {
        const identity = identityOf(run, item);
        open.add(identity);
        if (place < mostPerRun) this.#keep(identity, run, item);
      }
    }
    for (const [identity, card] of this.#cards) {
      if (open.has(identity) || !isCovered(card.run)) continue;
      card.withdraw();
      if (card.isSettled) this.#retire(identity, card);
    }
  }

  #keep(identity, run, item) {
    if (!this.#cards.has(identity)) {
      this.#cards.set(identity, new Card(run, item, this.#options));
      this.element.append(this.#cards.get(identity).element);
    }
    this.#cards.get(identity).showExpiry();
  }

  #retire(identity, card) {
    this.#cards.delete(identity);
    if (this.#options.linger) setTimeout(() => card.element.remove(), this.#options.linger);
  }
}
