"""Runs and events as text for people."""

import textwrap
import time
from typing import TYPE_CHECKING

from mas_actors.cli.hints import command, outline, resume_command
from mas_actors.cli.terminal import one_line, table
from mas_compiler.jsontext import json_text
from mas_compiler.plan.operators import as_text
from mas_compiler.text import shorten

if TYPE_CHECKING:
    from mas_actors.journal.events import Event
    from mas_actors.views import Attempt, Pending, RunView

_NOT_WORTH_A_COLUMN = {
    "version",
    "nonce",
    "told",
    "declined",
    "estimated_tokens",
    "effect",
    "deadline",
}


def describe_event(event: "Event") -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.time))
    details = " ".join(
        f"{name}={shorten(as_text(value), 100)}"
        for name, value in event.data.items()
        if name not in _NOT_WORTH_A_COLUMN and (name, value) not in (("attempt", 1), ("text", ""))
    )
    columns = f"{event.seq:>4} {clock} {event.kind:<20}", event.path, details
    return one_line("  ".join(filter(None, columns)).rstrip())


def describe_question(pending: "Pending") -> str:
    """Whole, however long: a person must see exactly what they approve."""
    if pending.kind == "approval":
        return one_line(f"approve {pending.tool} {json_text(pending.args)}?")
    context = [f"  {name}: {as_text(value)}" for name, value in (pending.context or {}).items()]
    return "\n".join(map(one_line, [pending.prompt or "", *context]))


def describe_pending(run_id: str, pending: "Pending") -> str:
    path = pending.path
    until = f", until {pending.expires_at}" if pending.expires_at else ""
    match pending.kind:
        case "worker":
            resume = resume_command(run_id)
            return f"waiting for a worker: {pending.reason}\n  continue with: {resume}"
        case "timer":
            return f"sleeping at {path}{until}"
        case "signal":
            send = command(
                "signal", run_id, pending.signal or "", "--input", outline(pending.schema)
            )
            return f"waiting for a signal at {path}{until}\n  {send}"
        case "input" | "approval":
            question = textwrap.indent(describe_question(pending), "  ")
            respond = command("respond", run_id, path, "--input", outline(pending.schema))
            return f"waiting for {pending.kind} at {path}{until}\n{question}\n  {respond}"
    call = one_line(f"{pending.tool} {shorten(json_text(pending.args), 400)}")
    return (
        f"[TMAS2006] uncertain call at {path}: {call}\n"
        f"  {one_line(pending.reason or '')}\n"
        "  find out whether it took effect, then:\n"
        f"  {command('resolve', run_id, path)} --output JSON | --retry | --fail"
    )


def describe_run(view: "RunView") -> str:
    spend = view.spend
    rows = [
        ("run", view.id),
        ("workflow", f"{view.workflow} {view.version[:12]}"),
        ("status", view.status),
        ("created", view.created_at),
        (
            "spend",
            f"{spend.model_calls} model calls, {spend.tool_calls} tool calls, "
            f"{spend.tokens} tokens, {spend.time:.2f}s",
        ),
    ]
    if view.labels:
        rows.append(("labels", " ".join(map("=".join, view.labels.items()))))
    if view.absent.get("output") == "expired":
        return table([*(row for row in rows if row[0] != "spend"), ("contents", "expired")])
    if view.status == "completed":
        rows.append(("output", shorten(json_text(view.output), 400)))
    if error := view.error:
        where = f" (at {error.path})" if error.path else ""
        rows.append(("error", one_line(f"[{error.code}] {error.message}{where}")))
    pending = [describe_pending(view.id, item) for item in view.pending]
    return "\n\n".join(filter(None, [table(rows), _tree(view.attempts), *pending]))


def _tree(attempts: "list[Attempt]") -> str:
    """Each attempt goes under the activation whose path its own extends."""
    below: dict[str, list[Attempt]] = {"": []}
    for attempt in attempts:
        parent = attempt.path.rpartition("/")[0]
        while parent not in below:
            parent = parent.rpartition("/")[0]
        below[parent].append(attempt)
        if attempt.kind in ("agent", "workflow"):
            below[attempt.path] = []
    rows = []
    pending = [(attempt, "", 0) for attempt in reversed(below[""])]
    while pending:
        attempt, parent, depth = pending.pop()
        label = "  " * depth + attempt.path.removeprefix(f"{parent}/")
        rows.append((label, f"{attempt.kind} {one_line(attempt.name)}", attempt.status))
        inside = reversed(below.get(attempt.path, []))
        pending += [(child, attempt.path, depth + 1) for child in inside]
    return table(rows)
