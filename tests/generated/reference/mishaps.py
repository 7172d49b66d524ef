"""What faults did to a run, as its journal records it. The reference is told no more than this."""

from collections import Counter

from attrs import Factory, frozen

BEGINNINGS = ("tool.started", "model.requested")
# A model's failure is not among them: it is asked again by whoever takes the run over.
RESULTS = ("tool.completed", "tool.failed", "model.responded")
LAST_WORDS = ("failure.caught", "execution.ended")


@frozen
class Mishaps:
    """All by path.

    lost:     how many attempts a change of owner wasted
    given_up: the calls that were resolved as failed
    winners:  the failures that came first, and so were caught or ended the run
    """

    lost: Counter = Factory(Counter)
    aborted: frozenset = frozenset()
    given_up: frozenset = frozenset()
    winners: frozenset = frozenset()

    @classmethod
    def of(cls, events):
        lost, unfinished, aborted, given_up = Counter(), Counter(), set(), set()
        too_late = set()
        for event in events:
            if event.kind in BEGINNINGS:
                unfinished[event.path] += 1
            elif event.kind in RESULTS and not event.data.get("resolved"):
                unfinished[event.path] -= 1
            elif event.kind == "tool.completed":
                lost[event.path] -= 1
            elif event.kind == "tool.failed":
                # If this owner saw the call go wrong, its doubt is ending the run already.
                (too_late if unfinished[event.path] else given_up).add(event.path)
            elif event.kind == "tool.aborted":
                aborted.add(event.path)
            elif event.kind == "execution.resumed":
                lost.update(+unfinished)
                unfinished.clear()
                given_up |= too_late
        errors = [event.data.get("error") for event in events if event.kind in LAST_WORDS]
        winners = frozenset(error["path"] for error in errors if error)
        return cls(lost, frozenset(aborted), frozenset(given_up), winners)
