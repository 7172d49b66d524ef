"""Which step of a fork's workflow is which of its source's.

Steps that their author did not name are numbered, as in `pay`, `pay-2` and `pay-3`. Those are a
*family*, and an edit that adds, removes or reorders any gives the others each other's names.
"""

import re
from collections import Counter, defaultdict

from mas_compiler import ir
from mas_compiler.ir.nodes import Vertex
from mas_compiler.ir.part import altered, walk

ANY_STEP = ""

_NAME = re.compile(r"(?<![^/])[^/\[]+")
_NUMBER = re.compile(r"-[0-9]+$")


class Steps:
    def __init__(self, old: ir.Document, new: ir.Document) -> None:
        before, after = _families(old), _families(new)
        had, has = _sizes(before), _sizes(after)
        self._lasting = had.keys() & has.keys()
        self._shrunk = set(had - has)
        self._renumbered = {
            family
            for workflow, family in {*before, *after}
            if _may_have_moved(before[workflow, family], after[workflow, family])
        }

    def lasting_name(self, step: str) -> str:
        """What the step is called in both workflows: `ANY_STEP` if it is new, or gone."""
        family = _family_of(step)
        if family not in self._lasting:
            return ANY_STEP
        return family if family in self._renumbered else step

    def may_be_renamed(self, step: str) -> bool:
        """Of one of the source's."""
        return _family_of(step) in self._shrunk

    def is_steady(self, path: str) -> bool:
        """Whether the path leads to the same step in both workflows, if to any."""
        return not any(_family_of(step) in self._renumbered for step in steps_on(path))

    def is_same_step(self, old_path: str, new_path: str) -> bool:
        """Whether they differ only in steps that were renumbered, added or removed."""
        return self._route(old_path) == self._route(new_path)

    def _route(self, path: str) -> list[str]:
        renamed = _NAME.sub(lambda step: self.lasting_name(step[0]), path)
        return [part for part in renamed.split("/") if part]


def steps_on(path: str) -> list[str]:
    return _NAME.findall(path)


def last_step_on(path: str) -> str:
    """An agent's turns, calls and sources are numbered parts of its step."""
    return next(part for part in reversed(path.split("/")) if not part.endswith("]"))


def _family_of(step: str) -> str:
    return _NUMBER.sub("", step)


def _families(document: ir.Document) -> defaultdict[tuple[str, str], dict[str, Vertex]]:
    """By workflow and family. What a step comes after says nothing of which one it is."""
    families: defaultdict[tuple[str, str], dict[str, Vertex]] = defaultdict(dict)
    for name, workflow in document.workflows.items():
        for part in walk(workflow):
            if isinstance(part, Vertex):
                families[name, _family_of(part.id)][part.id] = altered(part, after=())
    return families


def _sizes(families: dict[tuple[str, str], dict[str, Vertex]]) -> Counter[str]:
    return Counter(family for (_, family), steps in families.items() for _ in steps)


def _may_have_moved(before: dict[str, Vertex], after: dict[str, Vertex]) -> bool:
    """A single step that differs was edited where it stands."""
    if before.keys() != after.keys():
        return len(before | after) > 1
    return sum(step != after[name] for name, step in before.items()) > 1
