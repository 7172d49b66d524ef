"""Turns the names in parsed IR into what they stand for."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from attrs import Factory, define

from mas_compiler import ir
from mas_compiler.diagnostics import Diagnostic, Span, suggest, worth_searching
from mas_compiler.ir.part import altered, rewrite, unshared
from mas_compiler.mail import syntax
from mas_compiler.mail.modules import Module
from mas_compiler.observer import Observer

T = TypeVar("T")

BROKEN = ir.Variable(syntax.UNRESOLVED)
_NAMING = frozenset((syntax.Reference, ir.Variable, ir.Get, ir.Approve))


@define
class History:
    """What a workflow has bound so far, in any block."""

    bound: set[str] = Factory(set)
    unnamed_results: int = 0
    excused: set[str] = Factory(set)

    def excuses(self, name: str) -> bool:
        """A step that lacks its `save as` was probably meant to bind the next unknown name."""
        if len(self.excused) < self.unnamed_results:
            self.excused.add(name)
        return name in self.excused


class Binding(NamedTuple):
    """What a name stands for, and where it was bound. One that outlives branches has theirs."""

    value: ir.Expression
    span: Span | None = None
    branches: tuple["Binding", ...] = ()


class Scope:
    """The bindings at one point of a module. `own` has those that were made in this scope."""

    def __init__(
        self,
        module: Module,
        problems: list[Diagnostic],
        observer: Observer,
        outer: "Scope | None" = None,
    ) -> None:
        self._module = module
        self._problems = problems
        self._observer = observer
        self._outer = outer
        self.history: History = outer.history if outer else History()
        self.own: dict[str, Binding] = {}

    def nested(self, variables: Iterable[str] = ()) -> "Scope":
        inner = Scope(self._module, self._problems, self._observer, self)
        inner.own = {name: Binding(ir.Variable(name)) for name in variables}
        return inner

    def find(self, name: str) -> Binding | None:
        return self.own.get(name) or (self._outer.find(name) if self._outer else None)

    def names(self) -> Iterator[str]:
        if self._outer:
            yield from self._outer.names()
        yield from self.own

    def introduce(
        self, name: str, value: ir.Expression, span: Span | None, *, by: Span | None
    ) -> None:
        """`by` is the origin of the part that gives the name its type."""
        self._observer.bound(span, by)
        self.bind(name, Binding(value, span))

    def bind(self, name: str, binding: Binding) -> None:
        earlier = self.find(name)
        if earlier and earlier.value is not BROKEN and binding.value is not BROKEN:
            hint = "names never change and are never shadowed: choose another"
            self.report("MAIL-E008", binding.span, f"`{name}` is already bound", hint)
        else:
            self.own[name] = binding
        self.history.bound.add(name)

    def publish_to(self, outer: "Scope") -> None:
        for name, binding in self.own.items():
            outer.bind(name, binding)

    def resolve(self, value: T) -> T:
        resolved: T = rewrite(value, _NAMING, self._replacement)
        return resolved

    def report(self, code: str, span: Span | None, message: str, hint: str) -> None:
        self._problems.append(Diagnostic(code, message, hint, span))

    def _replacement(self, part: Any) -> Any:
        if isinstance(part, ir.Variable):
            return self._lookup(part)
        if isinstance(part, syntax.Reference):
            self._observer.referred(part)
            return self._module.resolve(part, self._problems)
        if isinstance(part, ir.Approve):
            return altered(part, when=self.nested(["args"]).resolve(part.when))
        return self._qualified(part)

    def _lookup(self, variable: ir.Variable) -> ir.Expression:
        binding = self.find(variable.name)
        self._observer.looked_up(variable, binding, self)
        if binding is None:
            return self._unknown(variable)
        bound = binding.value
        # These two are by far the commonest, so they are spared the general way.
        if isinstance(bound, ir.Result):
            return ir.Result(bound.node, origin=variable.origin)
        if isinstance(bound, ir.Variable):
            return ir.Variable(bound.name, origin=variable.origin)
        return altered(unshared(bound), origin=variable.origin)

    def _unknown(self, variable: ir.Variable) -> ir.Expression:
        name = variable.name
        if name in self.history.bound:
            hint = "it is bound in another block; a name outlives an `if` when all branches bind it"
        else:
            known = worth_searching(self.names(), self._problems)
            hint = suggest(name, known, "bind it first, with `save as` or `let`")
        if name != syntax.UNRESOLVED and not self.history.excuses(name):
            self.report("MAIL-E007", variable.origin, f"unknown name `{name}`", hint)
        return altered(BROKEN, origin=variable.origin)

    def _qualified(self, get: ir.Get) -> ir.Expression | None:
        """`run.id`, `Enum.Symbol` and `Alias.Enum.Symbol`, where no binding has the name."""
        module = self._module
        first = get.of.of if isinstance(get.of, ir.Get) else get.of
        if not isinstance(first, ir.Variable) or self.find(first.name):
            return None
        match get.of:
            case ir.Variable("run") if get.field == "id":
                return ir.RunId(origin=get.origin)
            case ir.Variable(name, origin=Span() as span) if ("type", name) in module.declared:
                enum = self.resolve(syntax.Reference(name, "type", None, span, "MAIL-E002"))
                return ir.Symbol(get.field, enum, origin=get.origin)
            case ir.Get(ir.Variable(alias), name, origin=Span() as span) if alias in module.imports:
                enum = self.resolve(syntax.Reference(name, "type", alias, span, "MAIL-E002"))
                return ir.Symbol(get.field, enum, origin=get.origin)
        return None
