"""A run that has ended, as much of it as a replay needs: from a database, or to and from a file."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import orjson
from attrs import evolve, frozen

from mas_actors import errors
from mas_actors.archive import Archive
from mas_actors.files import read_text
from mas_actors.fork.recording import Recording
from mas_actors.journal.events import Event
from mas_actors.views import Error
from mas_compiler.diagnostics import CompileError
from mas_compiler.jsontext import json_text
from mas_compiler.mail.modules import Unreadable
from mas_compiler.workflow import Workflow
from mas_stores import Store, StoreError

Location: TypeAlias = str | os.PathLike[str]

FORMAT = 1
LARGEST_FILE = 256 * 2**20
# Who answered, and what only the provider or the tool's server can use, stay out of a repository.
_LEFT_OUT = ("by", "opaque", "response", "idempotency_key", "deadline")
_NEEDED = ("tool.", "model.", "wait.", "memory.", "restart.", "failure.")
_MARKS = ("execution.resumed", "execution.ended")
_SETBACKS = ("failed", "aborted", "caught", "scheduled")


@frozen
class StoredRun:
    """`events` are those of its calls, waits and failures."""

    id: str
    status: Literal["completed", "failed"]
    input: Any
    events: list[Event]
    workflow: Workflow[Any, Any]

    @property
    def error(self) -> Error | None:
        return Error.of(self.events[-1].data.get("error")) if self.events else None

    @cached_property
    def has_failures(self) -> bool:
        kinds = (event.kind for event in self.events)
        return self.status == "failed" or any(kind.endswith(_SETBACKS) for kind in kinds)

    def recording(self) -> Recording:
        recording = Recording(created={"input": self.input, "nonce": ""})
        for event in self.events:
            recording.add(event)
        return recording


def export_run(database: Location, run_id: str, file: Location) -> None:
    """Saves a run for `replay`. The file holds its input, replies and results, unredacted."""
    run = from_database(database, run_id)
    saved = {
        "format": FORMAT,
        "id": run.id,
        "status": run.status,
        "input": run.input,
        "events": [{"kind": e.kind, "path": e.path, "data": e.data} for e in run.events],
        "workflow": run.workflow.to_json(),
    }
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).touch(mode=0o600)
    Path(file).write_text(json_text(saved, indent=True) + "\n", "utf-8")


def from_file(file: Location) -> StoredRun:
    __tracebackhide__ = True
    name = os.fspath(file)
    if "://" in name:
        raise TypeError("give the `run_id` of the run to replay from that database")
    try:
        saved = orjson.loads(read_text(name, LARGEST_FILE))
        if saved["format"] != FORMAT:
            raise ValueError(f"it is in format {saved['format']!r}, and not {FORMAT}")
        events = [Event(seq, 0, **event) for seq, event in enumerate(saved["events"], 1)]
        workflow = Workflow.from_json(saved["workflow"])
        run = StoredRun(saved["id"], saved["status"], saved["input"], events, workflow)
        run.recording()  # It refuses events that have been edited out of shape.
        return run
    except (Unreadable, ValueError, CompileError) as error:
        cause = str(error)
    except (AttributeError, KeyError, TypeError):
        cause = "it is not a run"
    advice = "give a file that `export_run` wrote, or a database and a `run_id`"
    raise errors.Refused(errors.INVALID, f"cannot replay {name}: {cause}; {advice}")


def from_database(database: Location, run_id: str) -> StoredRun:
    name = os.fspath(database)
    if "://" not in name and not Path(name).expanduser().exists():
        raise StoreError(f"there is no database {name}")  # Opening it would make one.
    # In a thread, as the caller's may be running an event loop already.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, _read(name, run_id)).result()


async def _read(database: str, run_id: str) -> StoredRun:
    store = await Store.open(database)
    try:
        archive = Archive(store, redact=None)
        run = await archive.whole_run(run_id)
        if run.status != "completed" and run.status != "failed":
            message = f"run {run_id} is {run.status}; a replay needs one that completed or failed"
            raise errors.Refused(errors.WRONG_STATUS, message)
        events = [event async for event in archive.events(run, 0)]
        given, workflow = await archive.input(run), await archive.workflow(run)
    finally:
        await store.close()
    return StoredRun(run_id, run.status, given, list(needed(events)), workflow)


def needed(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if event.kind in _MARKS:
            yield evolve(event, data={"error": event.data.get("error")})
        elif event.kind.startswith(_NEEDED):
            data = {name: value for name, value in event.data.items() if name not in _LEFT_OUT}
            yield evolve(event, data=data)
