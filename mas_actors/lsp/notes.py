"""What the compiler learned about each word of a program, kept by the `id()` of its token."""

from collections.abc import Iterator

from mas_compiler import ir
from mas_compiler.diagnostics import Span
from mas_compiler.mail.names import Binding, Scope
from mas_compiler.mail.probe import Probe
from mas_compiler.mail.syntax import Reference
from mas_compiler.mail.tokens import Stretch
from mas_compiler.observer import Observer


class Notes(Observer):
    """`visible` has the names in scope, if a probe stands where a value is named."""

    def __init__(self) -> None:
        self.visible: dict[str, Binding | None] | None = None
        self.references: dict[int, Reference] = {}
        self.bindings: dict[int, Binding | None] = {}
        self.owners: dict[int, ir.Type] = {}
        self._givers: dict[int, Span | None] = {}
        self._types: dict[int, ir.Type] = {}

    def include(self, lowering: "Notes") -> None:
        """What was learned as one declaration was lowered."""
        self.references |= lowering.references
        self.bindings |= lowering.bindings
        self._givers |= lowering._givers
        if lowering.visible is not None:
            self.visible = lowering.visible

    def referred(self, reference: Reference) -> None:
        self.references[id(last_word(reference.span))] = reference

    def looked_up(self, variable: ir.Variable, binding: Binding | None, scope: Scope) -> None:
        self.bindings.setdefault(id(variable.origin), binding)
        if variable.name == Probe.WORD:
            self.visible = {name: scope.find(name) for name in scope.names()}

    def bound(self, name: Span | None, by: Span | None) -> None:
        self._givers[id(name)] = by

    def typed(self, part: ir.Part, type_: ir.Type) -> None:
        self._types[id(part.origin)] = type_

    def selected(self, part: ir.Part, owner: ir.Type) -> None:
        self.owners[id(last_word(part.origin))] = owner

    def binds(self, word: Span) -> bool:
        return id(word) in self._givers

    def type_of(self, word: Span | None) -> ir.Type | None:
        """Of a name, where it is used or where it is bound."""
        return self._types.get(id(self._givers.get(id(word), word))) if word else None


def last_word(span: Span | None) -> Span | None:
    while type(span) is Stretch:
        span = span.last
    return span


def sites_of(binding: Binding) -> Iterator[Span]:
    """Where it is bound: once in each branch that it outlives, and nowhere if it is `input`."""
    for branch in binding.branches:
        yield from sites_of(branch)
    if binding.span and not binding.branches:
        yield binding.span
