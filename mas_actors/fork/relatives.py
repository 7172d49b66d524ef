"""The runs that are tied together by forking, found by their labels."""

from mas_actors.fork.origin import LABEL
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_stores import Filter, Run, Store


async def with_its_forks(store: Store, run: Run) -> list[Run]:
    """The run first, and then its forks, and theirs."""
    runs, known = [run], {run.key}
    for source in runs:
        forks = await store.runs(Filter(labels={LABEL: source.id}), LARGEST_COUNT)
        runs += [fork for fork in forks if fork.key not in known]
        known.update(fork.key for fork in forks)
    return runs


async def relatives_of(store: Store, run: Run) -> list[Run]:
    """The run that it comes from in the first place, and all the other forks of that."""
    first, seen = run, set()
    while first.key not in seen:  # Anyone can give a run the label, so it may lead in a circle.
        seen.add(first.key)
        if source_id := (await store.labels([first.key]))[first.key].get(LABEL):
            first = await store.run(source_id) or first
    return [other for other in await with_its_forks(store, first) if other.key != run.key]
