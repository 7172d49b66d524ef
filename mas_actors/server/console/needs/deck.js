// The cards on a page. A refresh never moves one or clears what was typed: new ones come last.

import { h } from "../lib/dom.js";
import { Card, identityOf } from "./cards.js";

const MOST_PER_RUN = 10;

/** The items that get a card. A signal goes to the oldest wait for its name, so only that does. */
export function dealt(pending) {
  const names = new Set();
  const isNext = ({ kind, signal }) =>
    kind !== "signal" || (!names.has(signal) && names.add(signal));
  return pending.filter(isNext).slice(0, MOST_PER_RUN);
}

export class Deck {
  element = h("div.deck");
  #cards = new Map();
  #options;

  /** With `linger`, a settled card may go after that many milliseconds; without, it stays. */
  constructor({ namesRun, onAnswer, linger }) {
    this.#options = { namesRun, onAnswer, linger };
  }

  get isEmpty() {
    return !this.element.hasChildNodes();
  }

  /** `runs` have their `pending` items. `isCovered` says if they would include a given run. */
  show(runs, isCovered = () => true) {
    const open = new Set();
    for (const { run, pending } of runs) {
      for (const item of pending) open.add(identityOf(run, item));
      for (const item of dealt(pending)) this.#keep(identityOf(run, item), run, item);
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
    if (this.#options.linger) this.#removeLater(card.element);
  }

  /** Not while two open cards follow it, as one's button would slide to where the other's was. */
  #removeLater(element) {
    const follows = (card) =>
      element.compareDocumentPosition(card.element) & Node.DOCUMENT_POSITION_FOLLOWING;
    setTimeout(() => {
      const following = [...this.#cards.values()].filter(follows);
      if (element.isConnected && following.length > 1) this.#removeLater(element);
      else element.remove();
    }, this.#options.linger);
  }
}
