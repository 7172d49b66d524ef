"""A caller's request for a fork, and what it takes from the source by default."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

from attrs import evolve, frozen

from mas_actors import errors
from mas_actors.archive import Archive
from mas_actors.dispatcher import Dispatcher
from mas_actors.fork.fork import Fork
from mas_actors.fork.origin import LABEL, Origin
from mas_actors.fork.reading import count_writes_since, read_ended
from mas_actors.fork.source import Source
from mas_actors.journal.totals import Raised
from mas_actors.submission import Submission, check_text
from mas_compiler.workflow import Workflow


@frozen
class ForkRequest:
    workflow: Workflow[Any, Any]
    _archive: Archive
    _origin: Origin
    _source: Source
    _labels: Mapping[str, str]
    _writes_since: Counter[str]
    _raised: Raised

    @classmethod
    async def read(cls, dispatcher: Dispatcher, origin: Origin) -> Self:
        """Raises `Refused` if the source cannot be forked so."""
        check_text(path=origin.from_path)
        archive = dispatcher.archive
        source = await read_ended(origin.source, archive)
        if origin.from_path is not None:
            origin = evolve(origin, from_path=source.locate(origin.from_path))
        run = await archive.run(source.id)
        # A copy, since the archive's may hold the functions of another caller.
        workflow: Workflow[Any, Any] = Workflow(source.workflow.findings)
        if lender := dispatcher.lender_of(run):
            workflow.python = lender.python
        labels = (await archive.store.labels([run.key]))[run.key]
        writes_since = await count_writes_since(run, archive)
        return cls(
            workflow, archive, origin, source, labels, writes_since, await archive.top_ups(run)
        )

    @property
    def input(self) -> Any:
        return self._source.recording.created["input"]

    def as_fork(self, submission: Submission) -> Submission:
        """It has the source's labels too, as it holds the source's data, for `erase` to find."""
        workflow, source = submission.workflow, self._source
        labels = {**submission.labels, **self._labels, LABEL: source.id}
        for name, value in submission.labels.items():
            if labels[name] != value:
                message = f"a fork keeps its source's labels, and `{name}` is {labels[name]!r}"
                raise errors.Malformed(errors.INVALID, message)
        writes = source.count_writes(workflow) + self._writes_since
        origin = evolve(self._origin, writes=writes)
        fork = Fork(origin, source, workflow, submission.input)
        return evolve(submission, labels=labels, fork=fork, raised=_without_money(self._raised))

    async def check_made(self, run_id: str, workflow: Workflow[Any, Any]) -> None:
        """Attaching to a run that differs would pass its old output off as the edit's."""
        run = await self._archive.whole_run(run_id)
        origin = Origin.of((await self._archive.creation(run)).data)
        if origin != self._origin or run.version != workflow.version:
            message = f"run {run_id} exists, and is not this fork of this workflow; give another id"
            raise errors.Refused(errors.IMMUTABLE, message)


def _without_money(raised: Raised) -> Raised:
    """Reused calls count against the other caps, so a fork needs its source's top-ups of those."""
    return {
        scope: {cap: value for cap, value in caps.items() if cap not in ("tokens", "cost")}
        for scope, caps in raised.items()
    }
