"""Checks on what a caller hands in: a run's id, its input, its labels, and limits."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import define

from mas_actors import errors
from mas_actors.fork.relatives import with_its_forks
from mas_actors.journal.totals import Raised
from mas_actors.telemetry.callers import caller_of_run
from mas_actors.tools.conversion import check_by_class, from_python
from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.limits import CAPS, RUN_DEFAULTS, Caps, amount, as_amount, seconds
from mas_compiler.ir.part import walk
from mas_compiler.jsontext import encode_json
from mas_compiler.plan.operators import same
from mas_compiler.values import Invalid, Value
from mas_compiler.workflow import Workflow
from mas_stores import Run, Store

if TYPE_CHECKING:
    from mas_actors.fork.fork import Fork

GivenLimits: TypeAlias = ir.Limits | Mapping[str, int | float | str | Decimal]

MAX_NAME_LENGTH = 200
MAX_PATH_LENGTH = 2000
MAX_LABELS = 32


@define
class Submission:
    workflow: Workflow[Any, Any]
    id: str
    input: Value
    labels: Mapping[str, str]
    exclusive: str | None
    traceparent: str | None
    fork: "Fork | None" = None
    raised: Raised | None = None


def check_run_id(run_id: str | None) -> str:
    """A new id starts with the time, so that ids sort, and their index grows at one end."""
    if run_id is None:
        return f"{time.time_ns() // 1_000_000:x}{os.urandom(5).hex()}"
    check_text(id=run_id)
    if {".", ".."} & set(run_id.split("/")):
        raise errors.Malformed(
            errors.INVALID, "`id` cannot have `.` or `..` as a part: URLs drop them"
        )
    return run_id


def check_text(**texts: object) -> None:
    """Names that are stored as they are, and shown in terminals and headers."""
    for name, text in texts.items():
        most = MAX_PATH_LENGTH if name == "path" else MAX_NAME_LENGTH
        if not (
            text is None or (isinstance(text, str) and 0 < len(text) <= most and text.isprintable())
        ):
            message = f"`{name}` must be a string of 1 to {most} printable characters"
            raise errors.Malformed(errors.INVALID, message)


def check_labels(labels: Mapping[str, str] | None) -> Mapping[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or len(labels) > MAX_LABELS:
        raise errors.Malformed(errors.INVALID, f"labels map at most {MAX_LABELS} names to strings")
    for name, value in labels.items():
        check_text(label=name or "", value=value or "")
        if "=" in name:
            # No `NAME=VALUE` could list or erase the run.
            raise errors.Malformed(errors.INVALID, "a label's name cannot hold `=`")
    return dict(labels)


def read_labels(pairs: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise errors.Malformed(errors.INVALID, "write a label as NAME=VALUE")
        if labels.setdefault(name, value) != value:
            message = f"a run has one value for the label {name!r}; give one at a time"
            raise errors.Malformed(errors.INVALID, message)
    return labels


def admit(
    workflow: Workflow[Any, Any],
    run_id: str,
    given: Any,
    labels: Mapping[str, str] | None,
    traceparent: str | None,
) -> Submission:
    plan = workflow.plan
    try:
        value = from_python(given, plan.check_input)
        check_by_class(value, workflow.python.takes)
        if predicate := plan.entry.contract.require_input:
            predicate.enforce([run_id, value])
        key = encode_json(plan.exclusive([run_id, value])) if plan.exclusive else None
    except Invalid as invalid:
        message = f"the input of workflow `{workflow.name}` is invalid: {invalid}"
        raise errors.Malformed(errors.INVALID, message) from None
    # Hashed, as a key is often a customer's name, and may be of any length.
    exclusive = hashlib.sha256(key).hexdigest() if key else None
    return Submission(
        workflow, run_id, value, check_labels(labels), exclusive, caller_of_run(traceparent)
    )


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


async def add_labels(store: Store, run: Run, given: Mapping[str, str]) -> None:
    """A label that was dropped would make `erase` miss the run."""
    given, held = check_labels(given), (await store.labels([run.key]))[run.key]
    for name, value in given.items():
        if held.get(name, value) != value:
            message = f"run {run.id} exists with another value for the label `{name}`"
            raise errors.Refused(errors.IMMUTABLE, message)
    if given.keys() - held.keys():
        check_labels({**held, **given})
        # The run is last, so that a caller who tries again after a crash still finds work to do.
        for relative in reversed(await with_its_forks(store, run)):
            await store.add_labels(relative.key, given)


def read_duration(duration: str | timedelta) -> float:
    try:
        if isinstance(duration, timedelta):
            if duration < timedelta(0):
                raise ValueError("is negative")
            return duration.total_seconds()
        return 0 if duration in ("0", "0s", "0m", "0h", "0d") else seconds(duration)
    except ValueError as error:
        raise errors.Malformed(errors.INVALID, f"{duration!r} {error}") from None


def ceilings(*given: GivenLimits | None) -> Caps:
    lowest: dict[str, float] = {}
    for caps in map(read_limits, given):
        lowest |= {cap: min(value, lowest.get(cap, value)) for cap, value in caps.items()}
    return lowest


def check_raisable(top_up: Caps, workflow: Workflow[Any, Any], ceilings: Caps) -> None:
    """Whoever gives a cap that the run does not have may well believe that it now has one."""
    declared = (part.declared() for part in walk(workflow.document) if isinstance(part, ir.Limits))
    for cap in top_up.keys() - {*RUN_DEFAULTS, *ceilings}.union(*declared):
        message = f"a top-up only raises a cap, and this run has none on `{cap}`"
        raise errors.Malformed(errors.BAD_CAP, message)


def read_limits(limits: GivenLimits | None) -> Caps:
    given = limits.declared() if isinstance(limits, ir.Limits) else limits or {}
    if not isinstance(given, Mapping):
        raise errors.Malformed(errors.BAD_CAP, "limits map the names of caps to their values")
    caps = {}
    for cap, value in given.items():
        if cap not in CAPS:
            hint = suggest(cap, CAPS, f"the caps are {listing(CAPS)}")
            raise errors.Malformed(errors.BAD_CAP, f"unknown cap `{cap}`; {hint}")
        try:
            caps[cap] = amount(cap, _as_written(cap, value))
        except ValueError as error:
            raise errors.Malformed(errors.BAD_CAP, f"`{cap}` {error}") from None
    return caps


def _as_written(cap: str, value: Any) -> object:
    """In Python, seconds and money may be numbers."""
    if cap not in ("time", "cost") or type(value) not in (int, float, Decimal):
        return value
    return f"{value:.6f}s" if cap == "time" else as_amount(value)
