"""Checks on what a caller hands in: a run's id, its input, and limits."""

import os
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from mas_actors import errors
from mas_actors.tools.conversion import from_python
from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.limits import CAPS, Caps, amount
from mas_compiler.plan.operators import same
from mas_compiler.values import Invalid, Value
from mas_compiler.workflow import Workflow
from mas_stores import Run

GivenLimits: TypeAlias = ir.Limits | Mapping[str, int | float | str | Decimal]

MAX_ID_LENGTH = 200


def check_run_id(run_id: str | None) -> str:
    """A new id starts with the time, so that ids sort, and their index grows at one end."""
    if run_id is None:
        return f"{time.time_ns() // 1_000_000:x}{os.urandom(5).hex()}"
    if not (isinstance(run_id, str) and 0 < len(run_id) <= MAX_ID_LENGTH and run_id.isprintable()):
        message = f"a run's id is a string of 1 to {MAX_ID_LENGTH} printable characters"
        raise errors.Refused(errors.INVALID, message)
    return run_id


def admit(workflow: Workflow[Any, Any], run_id: str, given: Any) -> Value:
    if not isinstance(workflow, Workflow):
        raise TypeError(f"expected a workflow, got {workflow!r}; for a file, pass load(path)")
    plan = workflow.plan
    try:
        value = from_python(given, plan.check_input)
        if predicate := plan.entry.contract.require_input:
            predicate.enforce([run_id, value])
    except Invalid as invalid:
        message = f"the input of workflow `{workflow.name}` is invalid: {invalid}"
        raise errors.Refused(errors.INVALID, message) from None
    return value


def check_same(
    run: Run, stored: Workflow[Any, Any], recorded: Any, offered: Workflow[Any, Any], given: Any
) -> None:
    """An id names one piece of work, so that submitting it again can never pay again."""
    if offered.name != run.workflow:
        message = f"run {run.id} exists, and belongs to workflow `{run.workflow}`"
        raise errors.Refused(errors.IMMUTABLE, message)
    check = stored.plan.check_input
    try:
        if same(from_python(given, check), check(recorded)):
            return
    except Invalid:
        pass
    message = f"run {run.id} exists with other input; give that input, or another id"
    raise errors.Refused(errors.IMMUTABLE, message)


def ceilings(*given: GivenLimits | None) -> Caps:
    lowest: dict[str, float] = {}
    for caps in map(read_limits, given):
        lowest |= {cap: min(value, lowest.get(cap, value)) for cap, value in caps.items()}
    return lowest


def read_limits(limits: GivenLimits | None) -> Caps:
    given = limits.declared() if isinstance(limits, ir.Limits) else limits or {}
    caps = {}
    for cap, value in given.items():
        if cap not in CAPS:
            hint = suggest(cap, CAPS, f"the caps are {listing(CAPS)}")
            raise errors.Refused("TMAS1008", f"unknown cap `{cap}`; {hint}")
        if cap in ("tokens", "cost"):
            message = f"this version of the engine cannot enforce a cap on `{cap}`"
            raise errors.Refused(errors.CANNOT_RUN, message)
        try:
            is_seconds = cap == "time" and not isinstance(value, str)
            caps[cap] = amount(cap, f"{value:f}s" if is_seconds else value)
        except ValueError as error:
            raise errors.Refused("TMAS1008", f"`{cap}` {error}") from None
    return caps
