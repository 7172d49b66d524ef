// The list of runs, a page at a time.

import { get } from "../lib/api.js";
import { fill, h, slot, sync } from "../lib/dom.js";
import { ago, count, duration, moment, money, secondsBetween } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { inboxLink, runLink, runsLink } from "../lib/routes.js";
import {
  STATUS_NAMES,
  badFilterNotice,
  hasEnded,
  labelChips,
  notice,
  pager,
  statusBadge,
  tab,
  tabBar,
} from "../lib/widgets.js";

const PAGE_SIZE = 50;
const COLUMNS = ["Status", "Run", "Workflow", "Labels", "Tokens", "Cost", "Took", "Started"];

export function runsPage(query, signal) {
  const filter = {
    status: query.get("status"),
    workflow: query.get("workflow"),
    label: query.getAll("label"),
  };
  const before = query.get("before");
  const rows = h("tbody");
  const heads = COLUMNS.map((name) => h(`th.${name.toLowerCase()}-cell`, { scope: "col" }, name));
  const table = h("table.runs", { hidden: true }, h("thead", {}, h("tr", {}, heads)), rows);
  const message = h("div");
  const links = h("div.pager");
  const showMessage = slot(message, (isEmpty) => isEmpty && emptyNotice(query));
  const showLinks = slot(links, (next) =>
    pager(
      ["Newest", before && runsLink(filter)],
      ["Older", next && runsLink({ ...filter, before: next })],
    ),
  );

  async function refresh() {
    const page = await get("v1/runs", { ...filter, before, limit: PAGE_SIZE, spend: true }, signal);
    const version = (run) => JSON.stringify([run, ago(run.created_at)]);
    sync(rows, page.runs, { key: (run) => run.id, version, draw: row });
    table.hidden = page.runs.length === 0;
    showMessage(table.hidden);
    showLinks(page.next);
  }

  poll(signal, refresh, (refusal) => fill(message, badFilterNotice(refusal)));
  const heading = h("header.heading", {}, h("h1", {}, "Runs"), searchForm(filter, signal));
  return {
    title: "Runs",
    element: h(
      "section.page",
      {},
      heading,
      statusTabs(filter),
      filter.status === "needs_resolution" && uncertainElsewhere(),
      table,
      message,
      links,
    ),
  };
}

function row(run) {
  const { tokens, cost } = run.spend;
  const link = h("a.mono", { href: runLink(run.id), title: run.id, "data-stop": true }, run.id);
  const onclick = (event) => event.target.closest("a") || String(getSelection()) || link.click();
  const took = hasEnded(run) && duration(secondsBetween(run.created_at, run.updated_at));
  return h(
    "tr",
    { onclick },
    h("td.status-cell", {}, statusBadge(run.status)),
    h("td.run-cell", {}, link),
    h("td.workflow-cell", {}, run.workflow),
    h("td.labels-cell", {}, labelChips(run.labels)),
    h("td.tokens-cell", {}, tokens > 0 && count(tokens)),
    h("td.cost-cell", { title: cost }, Number(cost) > 0 && money(cost)),
    h("td.took-cell", {}, took),
    h("td.started-cell", { title: moment(run.created_at) }, ago(run.created_at)),
  );
}

function statusTabs(filter) {
  const tabs = [[null, "All"], ...Object.entries(STATUS_NAMES)].map(([status, name]) =>
    tab(runsLink({ ...filter, status }), status === filter.status, name),
  );
  return tabBar("Status", tabs);
}

function searchForm(filter, signal) {
  const placeholder = "Id, or label=value";
  const value = filter.label.join(", ");
  const search = h("input", { type: "search", placeholder, value, "aria-label": placeholder });
  const workflow = h("input", {
    list: "workflows",
    placeholder: "Workflow",
    value: filter.workflow,
    "aria-label": "Workflow",
  });
  const served = h("datalist", { id: "workflows" });
  get("v1/workflows", {}, signal).then(
    ({ workflows }) =>
      fill(
        served,
        workflows.map(({ name }) => h("option", { value: name })),
      ),
    () => {}, // They are only suggestions, and the list itself reports an outage.
  );
  const onsubmit = (event) => {
    event.preventDefault();
    const text = search.value.trim();
    const label = text.split(/,\s*(?=[^,=]+=)/);
    const isId = text && !text.includes("=");
    location.assign(
      isId ? runLink(text) : runsLink({ ...filter, label, workflow: workflow.value.trim() }),
    );
  };
  return h(
    "form.search",
    { role: "search", onsubmit },
    search,
    workflow,
    served,
    h("button", {}, "Find"),
  );
}

function uncertainElsewhere() {
  const inbox = h("a", { href: inboxLink({ kind: "resolution" }) }, "The inbox");
  return h(
    "p.more",
    {},
    inbox,
    " also has the uncertain calls of runs that failed or were cancelled.",
  );
}

function emptyNotice(query) {
  if (query.size) return notice("No runs match", h("a", { href: runsLink() }, "Show all runs"));
  return notice(
    "No runs yet",
    "Start one with ",
    h("code", {}, "POST /v1/runs"),
    " or ",
    h("code", {}, "mas-actors run"),
    ".",
  );
}
