"""What the parser gives: IR with unresolved names, and the items that have no IR form yet."""

from typing import Literal, NamedTuple, Self, TypeAlias

from attrs import Factory, define

from mas_compiler import ir
from mas_compiler.diagnostics import Span
from mas_compiler.mail.tokens import Token

Namespace: TypeAlias = Literal["type", "tool", "provider", "agent", "workflow"]

# Nothing has this name. It stands where an error was reported, so that no other follows.
UNRESOLVED = "?"


class Reference(str):
    """A declaration's name as written. `code` is the error if there is no such thing."""

    namespace: Namespace
    alias: str | None
    span: Span
    code: str

    def __new__(
        cls, name: str, namespace: Namespace, alias: str | None, span: Span, code: str
    ) -> Self:
        self = super().__new__(cls, name)
        self.namespace, self.alias, self.span, self.code = namespace, alias, span, code
        return self


class Items(NamedTuple):
    """`span` is where they open, and `end` what follows them."""

    items: tuple["Item", ...]
    span: Span
    end: Span


class Step(NamedTuple):
    name: Token
    node: ir.Node
    binding: Token


class Let(NamedTuple):
    binding: Token
    value: ir.Expression


class Choice(NamedTuple):
    """An `if` with its `else if`s, or a `switch`."""

    keyword: Token
    cases: tuple[tuple[ir.Expression, Items], ...]
    default: Items | None
    span: Span


class Loop(NamedTuple):
    """`node` lacks only its body."""

    name: Token
    node: ir.Loop
    body: Items
    binding: Token


class For(NamedTuple):
    """The body of `node` has only its `yield`."""

    variable: Token
    node: ir.Each
    body: Items
    binding: Token


class Parallel(NamedTuple):
    branches: tuple[Items, ...]
    span: Span


class Race(NamedTuple):
    keyword: Token
    branches: tuple[Items, ...]
    span: Span


class Try(NamedTuple):
    keyword: Token
    body: Items
    variable: Token
    handler: Items
    span: Span


class Broken(NamedTuple):
    """An item that did not parse. What it would have done is assumed, to spare false errors."""

    bindings: tuple[str, ...]
    leaves: bool
    unnamed_results: int


Item: TypeAlias = (
    Step
    | Let
    | Choice
    | Loop
    | For
    | Parallel
    | Race
    | Try
    | ir.Sleep
    | ir.Fail
    | ir.Break
    | ir.Continue
    | Broken
)


class Workflow(NamedTuple):
    """The body of `graph` has only its result. `uses` has every use of a name, in order."""

    graph: ir.Graph
    body: Items
    uses: list[Token]


Definition: TypeAlias = ir.Schema | ir.Enum | ir.Tool | ir.Provider | ir.Agent | Workflow


class Declaration(NamedTuple):
    """`definition` is `None` when it did not parse."""

    namespace: Namespace
    name: Token
    definition: Definition | None


class Import(NamedTuple):
    path: Token
    alias: Token


@define
class File:
    """`unreadable` has the names after keywords that were misspelled."""

    tokens: list[Token]
    imports: list[Import] = Factory(list)
    declarations: list[Declaration] = Factory(list)
    unreadable: set[str] = Factory(set)
