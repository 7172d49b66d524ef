"""What can be done to stored runs from any process, with no tools bound."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Final, get_args

import orjson

from mas_actors import errors
from mas_actors.actors.run import Stop
from mas_actors.answers import Action, Answers
from mas_actors.archive import Archive
from mas_actors.dispatcher import Dispatcher
from mas_actors.handle import RunHandle
from mas_actors.journal.events import Event
from mas_actors.submission import (
    GivenLimits,
    check_labels,
    check_raisable,
    read_duration,
    read_limits,
)
from mas_actors.views import Erasure, Need, RunSummary, RunView, Spend, WaitingRun, timestamp
from mas_compiler.ir.limits import Caps
from mas_compiler.jsontext import encode_json
from mas_compiler.workflow import Workflow
from mas_stores import Filter, Run, Status

if TYPE_CHECKING:
    from mas_actors.outline import Outline

NOTHING: Final[Any] = object()
MOST_LISTED = 1000


class Operations:
    _opened: Dispatcher | None = None
    _ceilings: Caps

    async def respond(
        self,
        run_id: str,
        value: Any,
        path: str | None = None,
        *,
        key: str | None = None,
        by: str | None = None,
    ) -> None:
        """Answers a question, or an approval with `{"approved": bool, "reason"?: str}`.

        `path` may be left out when one is open. The same `key` and value again do nothing.
        """
        run, answers = await self._answers(run_id)
        await answers.respond(value, path, key, by)
        self._dispatcher.tell_of_change(run)

    async def signal(self, run_id: str, name: str, value: Any, *, key: str | None = None) -> None:
        """It is kept until the run reads it. The same `key` and value again do nothing."""
        run, answers = await self._answers(run_id)
        await answers.signal(name, value, key)
        self._dispatcher.tell_of_change(run)

    async def resolve(
        self,
        run_id: str,
        path: str | None = None,
        *,
        output: Any = NOTHING,
        retry: bool = False,
        fail: bool = False,
        force: bool = False,
        seq: int | None = None,
        by: str | None = None,
    ) -> None:
        """Settles an uncertain call: it gave `output`, may be made again, or is to fail.

        With the pending item's `seq`, it is refused if the call has been tried again since.
        """
        chosen: dict[Action, bool] = {"output": output is not NOTHING, "retry": retry, "fail": fail}
        actions = [action for action, is_chosen in chosen.items() if is_chosen]
        if len(actions) != 1:
            raise TypeError("give exactly one of `output`, `retry` and `fail`")
        dispatcher = self._dispatcher
        run, answers = await self._answers(run_id)
        # If its process died, nobody may yet have looked for what that left uncertain.
        is_orphan = run.owner and not await dispatcher.archive.is_owned(run)
        if is_orphan and (prepared := await dispatcher.prepare(run, Stop())):
            await dispatcher.launch(*prepared).wait()
        await answers.resolve(actions[0], output, path, by, force=force, seq=seq)
        dispatcher.tell_of_change(run)

    async def requeue(self, run_id: str, *, limits: GivenLimits | None = None) -> None:
        """Is to `resume` as `submit` is to `run`: it leaves the run for a worker."""
        dispatcher, top_up = self._dispatcher, read_limits(limits)
        archive = dispatcher.archive
        run = await archive.whole_run(run_id)
        if top_up and await archive.is_owned(run):
            message = f"run {run_id} is running; it can be topped up once it waits or has run out"
            raise errors.Refused(errors.WRONG_STATUS, message)
        if top_up:
            check_raisable(top_up, await archive.workflow(run), self._ceilings)
            top_up = _with_earlier(top_up, run)
        if run.status == "failed":
            if pending := await archive.pending(run):
                raise errors.RunWaiting(run_id, pending)
            await _check_repeats_no_write(run, archive)
        if run.status == "failed" or top_up:
            await dispatcher.store.requeue(run, encode_json(top_up) if top_up else None)
            dispatcher.tell_of_change(run)

    async def cancel(self, run_id: str, *, wait: bool = True) -> bool:
        """Returns once the run has ended. False if it ended in some other way."""
        return await self.handle(run_id).cancel(wait=wait)

    async def show(self, run_id: str, *, attempts: bool = True) -> RunView:
        """Its `attempts` take a reading of the whole journal. The rest takes only its end."""
        archive = self._dispatcher.archive
        return await archive.view(await archive.run(run_id), self._ceilings, attempts=attempts)

    async def spend(self, run_id: str) -> Spend:
        archive = self._dispatcher.archive
        return await archive.spend(await archive.run(run_id))

    async def status(self, run_id: str) -> Status:
        return (await self._dispatcher.archive.run(run_id)).status

    async def workflow(self, run_id: str) -> Workflow[Any, Any]:
        """The workflow that is stored with a run."""
        archive = self._dispatcher.archive
        return await archive.workflow(await archive.run(run_id))

    async def outline(self, run_id: str) -> "Outline":
        """A run's workflow, ready to be drawn."""
        from mas_actors.outline import outline_of

        archive = self._dispatcher.archive
        workflow = await archive.workflow(await archive.whole_run(run_id))
        return await asyncio.to_thread(outline_of, workflow)

    async def runs(
        self,
        *,
        status: Status | None = None,
        workflow: str | None = None,
        labels: Mapping[str, str] | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[RunSummary]:
        """Newest first. For the next page, give the last run's id as `before`."""
        archive = self._dispatcher.archive
        older_than = None if before is None else (await archive.run(before)).key
        wanted = Filter(status, workflow, check_labels(labels), older_than)
        return await archive.summaries(wanted, limit)

    async def inbox(
        self, *, kind: Need | None = None, after: str | None = None, limit: int = 100
    ) -> list[WaitingRun]:
        """The runs that need something from outside, oldest first. `after` is a run's id."""
        archive = self._dispatcher.archive
        newer_than = 0 if after is None else (await archive.run(after)).key
        return await archive.inbox(get_args(Need) if kind is None else [kind], newer_than, limit)

    async def inbox_counts(self) -> dict[Need, int]:
        """How many waits of each kind are open. A count stops at 1,000."""
        waits = self._dispatcher.store.waits
        return {kind: await waits.count(kind, MOST_LISTED) for kind in get_args(Need)}

    def events(self, run_id: str, *, after: int = 0, follow: bool = False) -> AsyncIterator[Event]:
        return self.handle(run_id).events(after, follow=follow)

    def handle(self, run_id: str) -> RunHandle[Any]:
        """One that only watches."""
        return RunHandle(run_id, self._dispatcher, takes_up=False)

    async def prune(self, older_than: str | timedelta) -> int:
        """Empties the runs that ended that long ago with nothing uncertain. Returns how many."""
        return await self._dispatcher.store.prune(read_duration(older_than))

    async def erase(self, labels: Mapping[str, str]) -> Erasure:
        """Removes the runs with all of these labels, even if pruned, from the database's files.

        Their ids go too, and what they added to agents' memory. An id still cannot be used again.
        """
        if not check_labels(labels):
            raise errors.Malformed(errors.INVALID, "give at least one label")
        erased = await self._dispatcher.store.erase(labels)
        spared = await self.runs(labels=labels, limit=MOST_LISTED)
        return Erasure(erased, [run.id for run in spared])

    async def forget(self, key: str) -> int:
        """Erases what every agent remembers under this key. Returns how many exchanges that was."""
        if not isinstance(key, str):
            raise errors.Malformed(errors.INVALID, "the key of a memory is a string")
        return await self._dispatcher.store.memories.erase(key)

    async def backup(self, file: str | os.PathLike[str]) -> None:
        """Writes all that the database holds at this moment to a new, private SQLite file.

        In the file, each unfinished or failed run is held, as failed with TMAS2014.
        """
        store = self._dispatcher.store
        await store.back_up(file, f"a backup of {timestamp(store.now())}")

    async def restore(self, file: str | os.PathLike[str]) -> list[str]:
        """Fills this database, which must be empty. Returns the ids of the runs that are held."""
        dispatcher = self._dispatcher
        return await dispatcher.store.restore(file, await dispatcher.identity.vouch())

    async def ping(self) -> None:
        """Returns once the database would take a commit. Raises `StoreError` if it cannot."""
        await self._dispatcher.store.ping()

    @property
    def _dispatcher(self) -> Dispatcher:
        if self._opened is None or self._opened.is_closing:
            raise errors.Closed
        return self._opened

    async def _answers(self, run_id: str) -> tuple[Run, Answers]:
        archive = self._dispatcher.archive
        run = await archive.whole_run(run_id)
        return run, Answers(self._dispatcher.store, run, await archive.workflow(run))


async def _check_repeats_no_write(run: Run, archive: Archive) -> None:
    """A resume asks nobody before it tries a failed write again."""
    from mas_actors.fork.reading import writes_since

    if writers := await writes_since(run, archive):
        message = (
            f"run {run.id} could repeat a write made by run {min(writers)}, which a fork ties to "
            "it; go on with that run, or with a new fork, which asks first"
        )
        raise errors.Refused(errors.WRONG_STATUS, message)


def _with_earlier(top_up: Caps, run: Run) -> Caps:
    """One that no owner has taken in yet must not be overwritten."""
    earlier: Caps = orjson.loads(run.top_up or "{}")
    return {**earlier, **{cap: max(value, earlier.get(cap, 0)) for cap, value in top_up.items()}}
