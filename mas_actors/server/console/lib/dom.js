// Makes elements. A string always becomes a text node, so nothing from a run can become markup.

/** `h("a.link.small", { href }, "text")`. Null or false attributes and children are left out. */
export function h(selector, attributes, ...children) {
  return build("http://www.w3.org/1999/xhtml", selector, attributes, children);
}

export function svg(selector, attributes, ...children) {
  return build("http://www.w3.org/2000/svg", selector, attributes, children);
}

export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity).filter(isPresent)) parent.append(child);
  return parent;
}

const drawn = new WeakMap();

/**
 * Makes `parent` show `items`. An element stays, with its focus and selected text, for as long as
 * its item has the same key and version.
 */
export function sync(parent, items, { key = (item) => item, version = () => 0, draw }) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  let refocused;
  for (const item of items) {
    const old = before.get(key(item));
    const isCurrent = old !== undefined && old.version === version(item);
    const entry = isCurrent ? old : { version: version(item), element: draw(item, old?.element) };
    if (!isCurrent && old?.element.contains(document.activeElement)) refocused = entry.element;
    after.set(key(item), entry);
  }
  for (const [name, entry] of before) if (after.get(name) !== entry) entry.element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  drawn.set(parent, after);
  (refocused?.querySelector("a, summary") ?? refocused)?.focus({ preventScroll: true });
}

/** A function that fills `parent` with `draw(value)`, unless the value is as it was. */
export function slot(parent, draw) {
  let shown;
  return (value) => {
    const text = JSON.stringify(value);
    if (text !== shown) fill(parent, draw(value));
    shown = text;
  };
}

/** However often the result is called, `work` runs once before the next frame. */
export function oncePerFrame(work) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      work();
    });
  };
}

/** For what draws only its visible part. */
export function onViewportChange(pane, signal, redraw) {
  const observer = new ResizeObserver(redraw);
  observer.observe(pane);
  pane.addEventListener("scroll", redraw, { passive: true });
  signal.addEventListener("abort", () => observer.disconnect());
}

export function isScrolledToEnd(pane) {
  return pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
}

let lastId = 0;

export function newId() {
  return `id-${++lastId}`;
}

function build(namespace, selector, attributes = {}, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
