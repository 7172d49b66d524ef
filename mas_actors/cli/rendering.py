"""Runs and events as text for people."""

import textwrap
import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING

from mas_actors.cli.hints import blank_answer, command, resume_command
from mas_actors.cli.terminal import one_line, table
from mas_actors.errors import UNCERTAIN
from mas_compiler.jsontext import json_text
from mas_compiler.plan.operators import as_text
from mas_compiler.text import shorten

if TYPE_CHECKING:
    from mas_actors.journal.events import Event
    from mas_actors.views import Pending, RunView, Saved, Spend

FAILURES_SHOWN = 10

_NOT_WORTH_A_COLUMN = {
    "version",
    "nonce",
    "told",
    "declined",
    "estimated_tokens",
    "effect",
    "deadline",
    "digest",
    "went_on",
    "tries",
    "is_write",
    "is_borrowed",
    "is_remembered",
    "idempotency_key",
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
        lines = [pending.reason, f"approve {pending.tool} {json_text(pending.args)}?"]
        return "\n".join(one_line(line) for line in lines if line)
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
                "signal", run_id, pending.signal or "", "--input", blank_answer(pending.schema)
            )
            return f"waiting for a signal at {path}{until}\n  {send}"
        case "input" | "approval":
            question = textwrap.indent(describe_question(pending), "  ")
            respond = command("respond", run_id, path, "--input", blank_answer(pending.schema))
            return f"waiting for {pending.kind} at {path}{until}\n{question}\n  {respond}"
    call = one_line(f"{pending.tool} {shorten(json_text(pending.args), 400)}")
    return (
        f"[{UNCERTAIN}] uncertain call at {path}: {call}\n"
        f"  {one_line(pending.reason or '')}\n"
        "  find out whether it took effect, then:\n"
        f"  {command('resolve', run_id, path)} --output JSON | --retry | --fail"
    )


def describe_run(view: "RunView") -> str:
    rows = [
        ("run", view.id),
        ("workflow", f"{view.workflow} {view.version[:12]}"),
        ("status", view.status),
        ("created", view.created_at),
        ("spend", describe_totals(view)),
    ]
    if saved := view.spend.saved:
        rows.append(("reused", describe_saved(saved)))
    if view.labels:
        rows.append(("labels", " ".join(map("=".join, view.labels.items()))))
    if view.absent.get("output") == "expired":
        return table([*(row for row in rows if row[0] != "spend"), ("contents", "expired")])
    if view.status == "completed":
        rows.append(("output", shorten(json_text(view.output), 400)))
    if error := view.error:
        where = f" (at {error.path})" if error.path else ""
        rows.append(("error", one_line(f"[{error.code}] {error.message}{where}")))
    return table(rows)


def describe_failures(view: "RunView", *, whole: bool) -> list[str]:
    """Why calls and agents failed in the end, other than with the run's own error."""
    last_tries = {attempt.path: attempt.error for attempt in view.attempts}
    errors = {error.path: error for error in last_tries.values() if error and error != view.error}
    lines = [
        one_line(f"failed at {path}: [{error.code}] {shorten(error.message or '', 200)}")
        for path, error in errors.items()
    ]
    if not whole and len(lines) > FAILURES_SHOWN:
        lines[FAILURES_SHOWN:] = [f"and {len(lines) - FAILURES_SHOWN:,} more; --all lists them"]
    return lines


def describe_totals(view: "RunView") -> str:
    return ", ".join([*describe_spend(view.spend, view.caps), spell_seconds(view.spend.time)])


def describe_saved(saved: "Saved") -> str:
    counts = {"model call": saved.model_calls, "tool call": saved.tool_calls, "wait": saved.waits}
    counted = [f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items() if n]
    reused = ", ".join(counted) or "nothing"
    savings = [f"{saved.tokens:,} tokens"] if saved.tokens else []
    savings += [spell_cost(cost)] if (cost := Decimal(saved.cost)) else []
    return f"{reused}, which saved {' and '.join(savings)}" if savings else reused


def describe_spend(spend: "Spend", caps: Mapping[str, float]) -> list[str]:
    """Tokens and cost are left out if there are none, and no cap on them."""

    def against(cap: str, spent: str, spell: Callable[[float], str] = "{:,.0f}".format) -> str:
        return f"{spent}/{spell(caps[cap])}" if cap in caps else spent

    parts = [
        against("model_calls", f"{spend.model_calls:,}") + " model calls",
        against("tool_calls", f"{spend.tool_calls:,}") + " tool calls",
    ]
    if spend.tokens or "tokens" in caps:
        parts.append(against("tokens", f"{spend.tokens:,}") + " tokens")
    if (cost := Decimal(spend.cost)) or "cost" in caps:
        parts.append(against("cost", spell_cost(cost), lambda cap: f"${Decimal(str(cap)):,f}"))
    return parts


def spell_seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{max(0, seconds) * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def spell_cost(cost: Decimal) -> str:
    """In dollars, to a hundredth of a cent, or to the first two digits of less than that."""
    places = max(4, 1 - cost.adjusted()) if cost else 4
    return f"${cost:,.{places}f}"
