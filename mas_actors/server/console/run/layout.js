// Places a flow's nodes and edges, from top to bottom.
//
// Each part is measured as `{ width, height, goesOn, place(x, y) }`, where `x` is its centre line.
// `goesOn` is false if nothing can follow it, as after a `fail`.

export const CHARACTER_WIDTH = 6.2;
const BOX = { width: 164, height: 42 };
const PILL = { width: 68, height: 20 };
const END = { width: 8, height: 8 };
const FRAME = { title: 26, padding: 12 };
const LABEL = { height: 16, longest: 164 };
const GAP = 16;
const LANE_GAP = 14;
const MARGIN = 12;
const RADIUS = 6;

const ENDS = ["start", "finish"];
const LEAVING = ["fail", "break", "continue"];
const FORKS = ["parallel", "switch", "select", "race", "try"];

/** Items have a `type`, a `top` and a `bottom`. An edge has `isTaken`, to ask as it is drawn. */
export function layOut(flow) {
  const items = [];
  const whole = series(flow.root, items, () => false);
  const width = whole.width + 2 * MARGIN;
  whole.place(width / 2, MARGIN);
  return { items, width, height: whole.height + 2 * MARGIN };
}

/** `isPast` says whether the run has got beyond the lane's end. */
function series(lane, items, isPast) {
  const { nodes } = lane;
  const isBeyond = (place) => () =>
    place + 1 < nodes.length ? nodes[place + 1].isReached : isPast();
  const parts = nodes.map((node, place) => measure(node, items, isBeyond(place)));
  return {
    width: parts.reduce((most, part) => Math.max(most, part.width), 0),
    height: Math.max(sum(parts.map((part) => part.height + GAP)) - GAP, 0),
    goesOn: parts.every((part) => part.goesOn),
    place(x, y) {
      for (const [place, part] of parts.entries()) {
        part.place(x, y);
        y += part.height + GAP;
        if (part.goesOn && place + 1 < parts.length)
          items.push(edge([x, y - GAP], [x, y], isBeyond(place)));
      }
    },
  };
}

function measure(node, items, isPast) {
  if (FORKS.includes(node.kind)) return fork(node, items, isPast);
  if (node.lanes.length) return frame(node, items, isPast);
  if (ENDS.includes(node.kind)) return leaf("end", END, node, items);
  return LEAVING.includes(node.kind)
    ? leaf("pill", PILL, node, items)
    : leaf("box", BOX, node, items);
}

function leaf(type, size, node, items) {
  const place = (x, y) => items.push(shape(type, node, x, y, size));
  return { ...size, goesOn: type !== "pill", place };
}

function frame(node, items, isPast) {
  const body = series(node.lanes[0], items, isPast);
  const width = Math.max(body.width, BOX.width) + 2 * FRAME.padding;
  const height = body.height + FRAME.title + 1.25 * FRAME.padding;
  function place(x, y) {
    items.push(shape("frame", node, x, y, { width, height }));
    body.place(x, y + FRAME.title + FRAME.padding / 4);
  }
  return { width, height, goesOn: true, place };
}

function fork(node, items, isPast) {
  const isParallel = node.kind === "parallel";
  const head = isParallel ? 0 : PILL.height;
  const lanes = node.lanes.map((lane) => {
    const isTaken = () => (isParallel ? node.isReached : lane.isTaken);
    const hasLeft = () => isTaken() && isPast();
    const body = series(lane, items, hasLeft);
    const label = Math.min((lane.label ?? "").length * CHARACTER_WIDTH + 8, LABEL.longest);
    return { body, isTaken, hasLeft, label: lane.label, width: Math.max(body.width, label) };
  });
  const turn = head + (isParallel ? 0 : GAP / 2);
  const lanesTop = turn + GAP * 0.75 + (lanes.some((lane) => lane.label) ? LABEL.height + 4 : 0);
  const goesOn = lanes.some((lane) => lane.body.goesOn);
  const width = sum(lanes.map((lane) => lane.width + LANE_GAP)) - LANE_GAP;
  const height =
    lanesTop + Math.max(...lanes.map((lane) => lane.body.height)) + (goesOn ? GAP * 0.75 : 0);

  function place(x, y) {
    if (!isParallel) items.push(shape("pill", node, x, y, PILL));
    let left = x - width / 2;
    for (const { body, label, isTaken, hasLeft, width: laneWidth } of lanes) {
      const centre = left + laneWidth / 2;
      const [top, end] = [y + lanesTop, y + height];
      items.push(edge([x, y + head], [x, y + turn], [centre, y + turn], [centre, top], isTaken));
      if (body.goesOn)
        items.push(edge([centre, top + body.height], [centre, end], [x, end], hasLeft));
      const size = { width: laneWidth, height: LABEL.height };
      if (label)
        items.push({ ...shape("label", node, centre, y + turn + 8, size), label, isTaken });
      body.place(centre, top);
      left += laneWidth + LANE_GAP;
    }
  }
  return { width: Math.max(width, PILL.width), height, goesOn, place };
}

function shape(type, node, x, top, { width, height }) {
  return { type, node, left: x - width / 2, top, bottom: top + height, width, height };
}

/** Through these points, with its corners rounded. */
function edge(...route) {
  const isTaken = route.pop();
  const corners = route.slice(1, -1).map((corner, place) => {
    const [before, after] = [toward(corner, route[place]), toward(corner, route[place + 2])];
    return `L${before} Q${corner} ${after}`;
  });
  const path = `M${route[0]} ${corners.join(" ")} L${route.at(-1)}`;
  return { type: "edge", path, isTaken, top: route[0][1], bottom: route.at(-1)[1] };
}

function toward(from, to) {
  return from.map((start, axis) => start + Math.max(-RADIUS, Math.min(RADIUS, to[axis] - start)));
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
