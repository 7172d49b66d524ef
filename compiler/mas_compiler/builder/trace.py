"""The state of one workflow while its function is being traced."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from mas_compiler import ir
from mas_compiler.builder.annotations import TypeMapper, Unmappable
from mas_compiler.builder.origins import span_in, users_frame
from mas_compiler.diagnostics import CompileError, Diagnostic, Span
from mas_compiler.ir.declarations import SECTIONS, unique_name
from mas_compiler.sequence import Numbering, Sequence

T = TypeVar("T")

_CURRENT: ContextVar["Trace | None"] = ContextVar("trace", default=None)


class Leave(BaseException):
    """Ends the block that is being traced. It is no `Exception`, so user code lets it by."""

    def __init__(self, end: ir.Break | ir.Continue | None) -> None:
        self.end = end


class Trace:
    """`sequence` is `None` in a contract or guard, where nothing may be called."""

    def __init__(self) -> None:
        self.mapper = TypeMapper()
        self.sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
        self.functions: dict[str, Any] = {}
        self.clients: dict[str, Any] = {}
        self.agents: dict[str, object] = {}
        self.sequence: Sequence | None = None
        self.loop: object = None
        self.ids = Numbering()
        self.answers: dict[str, Any] = {}
        self.on_step: Callable[[], None] = lambda: None
        self.formatted: list[ir.Expression] = []
        self._steps: Counter[str] = Counter()
        self._variables = ["input"]

    @contextmanager
    def running(self) -> Iterator["Trace"]:
        token = _CURRENT.set(self)
        try:
            yield self
        finally:
            _CURRENT.reset(token)

    @contextmanager
    def inside(self, sequence: Sequence | None, loop: object) -> Iterator[None]:
        outer = self.sequence, self.loop
        self.sequence, self.loop = sequence, loop
        try:
            yield
        finally:
            self.sequence, self.loop = outer

    @contextmanager
    def variables(self, *names: str) -> Iterator[list[str]]:
        """Names that hide none around them, which the user's closures may still be using."""
        outer = len(self._variables)
        for name in names:
            self._variables.append(unique_name(name, self._variables))
        try:
            yield self._variables[outer:]
        finally:
            del self._variables[outer:]

    def add(self, node: ir.Node) -> ir.Result:
        if self.sequence is None:
            hint = "call it in the workflow, and pass its result in"
            raise mistake("a contract or guard can only compute; it cannot call or branch", hint)
        self.sequence.add(node)
        if not isinstance(node, ir.Let):
            self.on_step()
        return ir.Result(node.id, origin=node.origin)

    def step_id(self, callee: str) -> str:
        self._steps[callee] += 1
        count = self._steps[callee]
        return callee if count == 1 else f"{callee}-{count}"

    def type_of(self, annotation: Any) -> ir.Type:
        return self.mapped(lambda: self.mapper.type_of(annotation))

    def mapped(self, convert: Callable[[], T]) -> T:
        try:
            return convert()
        except Unmappable as error:
            hint = "use plain types, enums, Literal, dataclasses, attrs classes or Pydantic models"
            raise mistake(str(error), hint) from None

    def declare(self, section: str, declarations: Mapping[str, Any]) -> None:
        for name, declaration in declarations.items():
            if self.sections[section].setdefault(name, declaration) != declaration:
                raise mistake(f"two different {section} are named `{name}`", "rename one of them")


def tracing() -> Trace | None:
    return _CURRENT.get()


def current() -> Trace:
    if trace := tracing():
        return trace
    hint = "use it in a function marked @workflow, and run that with `engine.run`"
    raise mistake("this only works while a workflow is being defined", hint)


def here() -> Span:
    return span_in(users_frame())


def mistake(message: str, hint: str, span: Span | None = None) -> CompileError:
    return CompileError([Diagnostic("TMAS1011", message, hint, span or here())])


def refuse_unknown_options(what: str, given: Mapping[str, Any], known: Any) -> None:
    """`known` is the `TypedDict` that type checkers hold the options to."""
    for name in given.keys() - known.__annotations__.keys():
        raise TypeError(f"{what} has no option `{name}`")
