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
from mas_actors.fork.source import Source, read_ended, writes_by_forks
from mas_actors.submission import Submission, check_text
from mas_compiler.workflow import Workflow


@frozen
class ForkRequest:
    workflow: Workflow[Any, Any]
    _dispatcher: Dispatcher
    _origin: Origin
    _source: Source
    _labels: Mapping[str, str]
    _written_by_others: Counter[str]

    @classmethod
    async def read(cls, dispatcher: Dispatcher, origin: Origin) -> Self:
        """Raises `Refused` if the source cannot be forked so."""
        check_text(path=origin.from_path)
        archive, store = dispatcher.archive, dispatcher.store
        source = await read_ended(origin.source, archive, store)
        if origin.from_path is not None:
            origin = evolve(origin, from_path=source.locate(origin.from_path))
        run = await archive.run(source.id)
        # A copy, since the archive's may hold the functions of another caller.
        workflow: Workflow[Any, Any] = Workflow(source.workflow.findings)
        if lender := dispatcher.lender_of(run):
            workflow.python = lender.python
        labels = (await store.labels([run.key]))[run.key]
        others = await writes_by_forks(run, archive, store)
        return cls(workflow, dispatcher, origin, source, labels, sum(others.values(), Counter()))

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
        writes = source.count_writes(workflow) + self._written_by_others
        origin = evolve(self._origin, writes=writes)
        fork = Fork(origin, source, workflow, submission.input)
        return evolve(submission, labels=labels, fork=fork)

    async def check_made(self, run_id: str, workflow: Workflow[Any, Any]) -> None:
        """Attaching to a run that differs would pass its old output off as the edit's."""
        archive = Archive(self._dispatcher.store, redact=None)
        run = await archive.whole_run(run_id)
        created = await anext(archive.events(run, 0), None)
        is_same = created and Origin.of(created.data) == self._origin
        if not (is_same and run.version == workflow.version):
            message = f"run {run_id} exists, and is not this fork of this workflow; give another id"
            raise errors.Refused(errors.IMMUTABLE, message)
