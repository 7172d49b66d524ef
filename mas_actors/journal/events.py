"""Events, and how a page stores them."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Literal, TypeAlias

import orjson
from attrs import define

from mas_compiler.jsontext import encode_json
from mas_stores import Page, StoreError

Kind: TypeAlias = Literal[
    "execution.created",
    "execution.started",
    "execution.resumed",
    "execution.suspended",
    "execution.ended",
    "activation.started",
    "activation.confirmed",
    "activation.failed",
    "activation.aborted",
    "subworkflow.started",
    "branch.selected",
    "loop.started",
    "loop.iteration",
    "loop.break",
    "loop.completed",
    "memory.recalled",
    "model.requested",
    "model.delta",
    "model.fallback",
    "model.responded",
    "model.reused",
    "model.failed",
    "model.aborted",
    "tool.started",
    "tool.completed",
    "tool.reused",
    "tool.continued",
    "tool.failed",
    "tool.aborted",
    "tool.uncertain",
    "tool.released",
    "tool.denied",
    "contract.rejected",
    "failure.caught",
    "restart.scheduled",
    "wait.opened",
    "wait.answered",
    "wait.expired",
    "wait.withdrawn",
    "warning",
]
Subject: TypeAlias = Literal[
    "run",
    "activation",
    "branch",
    "loop",
    "iteration",
    "memory",
    "model",
    "tool",
    "failure",
    "restart",
    "wait",
]

# Replay asks for the latest event about one subject at one path. Other kinds only inform.
SUBJECTS: dict[Kind, Subject] = {
    "activation.started": "activation",
    "activation.confirmed": "activation",
    "branch.selected": "branch",
    "loop.started": "loop",
    "loop.completed": "loop",
    "loop.iteration": "iteration",
    "memory.recalled": "memory",
    "model.responded": "model",
    "model.reused": "model",
    "tool.started": "tool",
    "tool.completed": "tool",
    "tool.reused": "tool",
    "tool.failed": "tool",
    "tool.aborted": "tool",
    "tool.uncertain": "tool",
    "tool.released": "tool",
    "tool.denied": "failure",
    "contract.rejected": "failure",
    "failure.caught": "failure",
    "restart.scheduled": "restart",
    "wait.opened": "wait",
    "wait.answered": "wait",
    "wait.expired": "wait",
    "wait.withdrawn": "wait",
}


@define
class Event:
    """`seq` counts a run's events from 1. `time` is in seconds since the Unix epoch."""

    seq: int
    time: float
    kind: Kind
    path: str
    data: dict[str, Any]


_row_of = attrgetter("time", "kind", "path", "data")


def encode_page(events: Iterable[Event], totals: dict[str, Any]) -> bytes:
    rows = list(map(_row_of, events))
    # The encoder leaves 4 KB around even a small page, and a batch holds thousands.
    return bytes(memoryview(encode_json({"events": rows, "totals": totals})))


def decode_page(page: Page) -> tuple[list[Event], dict[str, Any]]:
    try:
        body = orjson.loads(page.body)
        events = [Event(seq, *row) for seq, row in enumerate(body["events"], page.seq)]
        return events, body["totals"]
    except (ValueError, TypeError, KeyError) as error:
        raise StoreError(f"the database is damaged: event {page.seq} cannot be read") from error
