"""Lowers again only the declarations that an edit has changed."""

from collections.abc import Mapping
from typing import NamedTuple

from mas_actors.lsp.notes import Notes
from mas_compiler import ir
from mas_compiler.diagnostics import Diagnostic
from mas_compiler.mail.lower import lower_definition
from mas_compiler.mail.modules import Module
from mas_compiler.mail.syntax import UNRESOLVED, Definition


class Lowered(NamedTuple):
    """A definition that had no error. `names` are those that its references stood for."""

    definition: Definition
    part: ir.Part
    notes: Notes
    names: list[str]


class Lowering:
    """`earlier` and `kept` go by the `id()` of a definition, which the parser keeps if it can."""

    def __init__(self, earlier: Mapping[int, Lowered], notes: Notes) -> None:
        self.kept: dict[int, Lowered] = {}
        self._earlier = earlier
        self._notes = notes

    def lower(self, definition: Definition, module: Module, problems: list[Diagnostic]) -> ir.Part:
        lowered, before = self._earlier.get(id(definition)), len(problems)
        if lowered is None or lowered.names != _names(lowered.notes, module):
            notes = Notes()
            part = lower_definition(definition, module, problems, notes)
            lowered = Lowered(definition, part, notes, _names(notes, module))
        if len(problems) == before and UNRESOLVED not in lowered.names:
            self.kept[id(definition)] = lowered
        self._notes.include(lowered.notes)
        return lowered.part


def _names(notes: Notes, module: Module) -> list[str]:
    return [module.name_of(reference) for reference in notes.references.values()]
