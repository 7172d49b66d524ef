"""Python that would trace without complaint, and give a workflow that does something else.

`is`, `try` and the workings of a real string cannot be overloaded. So the user's functions are
watched while they are traced, and their source is then searched for such uses.
"""

import ast
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, TypeAlias

from attrs import Factory, define

from mas_compiler import ir
from mas_compiler.builder.origins import end_of_expression, is_users, span_at
from mas_compiler.builder.symbolic import MARK_EDGES, MARK_NAME, Symbolic, is_unknown, may_be_none
from mas_compiler.diagnostics import Diagnostic
from mas_compiler.ir.part import members_of, walk

_Position: TypeAlias = tuple[int | None, int | None]
_Advice: TypeAlias = tuple[str, str]

_UNKNOWN = "this value is only known when the workflow runs"
_IDENTITY = (
    f"{_UNKNOWN}, so `is`, `isinstance` and `match` cannot test it",
    "write `or_else(value, fallback)`, `when(value == None, …)` or `switch(value, {…})`",
)
_TEXT = (
    "part of this text is only known when the workflow runs, so Python cannot work on it",
    "pass an f-string on unchanged, or work on the text in a tool",
)
_EAGER = (
    "a step here would run whether or not its value is chosen",
    "write `when(condition, lambda: …, lambda: …)`, or call the step on a line of its own",
)
_GUARDED = (
    "Python's `try` is over before any run starts, so it cannot guard a step",
    "write `try_(lambda: …, lambda error: …)`",
)
_CHOOSERS = ("select", "or_else", "keep_if")


@define
class _Seen:
    """Of one function: its locals when it returned, and where expressions of two kinds end."""

    names: dict[str, Any] = Factory(dict)
    unknowns: set[_Position] = Factory(set)
    steps: set[_Position] = Factory(set)

    def check(self, node: ast.AST) -> _Advice | None:
        match node:
            case ast.Compare(subject, [ast.Is() | ast.IsNot()], [other]):
                is_presence_test = isinstance(other, ast.Constant) and other.value is None
                if self._is_symbolic(subject) and not (
                    is_presence_test and self._is_there(subject)
                ):
                    return _IDENTITY
            case ast.Match(subject) | ast.Call(ast.Name("isinstance" | "type"), [subject, *_]):
                return _IDENTITY if self._is_symbolic(subject) else None
            case ast.Try(body) if any(map(self._has_step, body)):
                return _GUARDED
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), [_, *later]) if (
                name in _CHOOSERS
            ):
                choices = [*later, *(keyword.value for keyword in node.keywords)]
                return _EAGER if any(map(self._has_step, choices)) else None
        return _TEXT if self._works_on_unknown_text(node) else None

    def _works_on_unknown_text(self, node: ast.AST) -> bool:
        match node:
            case ast.Compare(left, _, others):
                sides = [left, *others]
                # With a symbolic value on one side, the comparison is itself symbolic.
                return any(map(self._is_text, sides)) and not any(map(self._is_symbolic, sides))
            case ast.Call(ast.Attribute(text, "strip" | "lstrip" | "rstrip"), []):
                return self._is_text(text) and self._may_have_unknown_edge(text)
            case ast.Call(ast.Attribute(text, method)):
                return method not in ("format", "join") and self._is_text(text)
            case (
                ast.Subscript(text)
                | ast.Call(ast.Name("len"), [text])
                | ast.If(text)
                | ast.IfExp(text)
            ):
                return self._is_text(text)
        return False

    def _is_symbolic(self, node: ast.expr) -> bool:
        if isinstance(node, ast.NamedExpr):
            return self._is_symbolic(node.value)
        if isinstance(node, ast.Name):
            return isinstance(self.names.get(node.id), Symbolic)
        return _end(node) in self.unknowns

    def _is_there(self, node: ast.expr) -> bool:
        """A helper may ask whether it was given an argument at all."""
        return isinstance(node, ast.Name) and not may_be_none(self.names[node.id])

    def _is_text(self, node: ast.expr) -> bool:
        if isinstance(node, ast.JoinedStr):
            values = (part.value for part in node.values if isinstance(part, ast.FormattedValue))
            return any(self._is_symbolic(value) or self._is_text(value) for value in values)
        value = self.names.get(node.id) if isinstance(node, ast.Name) else None
        return isinstance(value, str) and is_unknown(value)

    def _may_have_unknown_edge(self, text: ast.expr) -> bool:
        """Stripping the margins of a prompt is fine; stripping an unknown part would be lost."""
        if isinstance(text, ast.JoinedStr):
            return all(isinstance(part, ast.FormattedValue) for part in text.values)
        return isinstance(text, ast.Name) and self.names[text.id].startswith(MARK_EDGES[0])

    def _has_step(self, node: ast.AST) -> bool:
        return any(isinstance(n, ast.Call) and _end(n) in self.steps for n in ast.walk(node))


class Watch:
    def __init__(self) -> None:
        self._seen: dict[CodeType, _Seen] = defaultdict(_Seen)
        self._running: list[FrameType] = []

    def note_step(self) -> None:
        for frame in self._running:
            self._seen[frame.f_code].steps.add(end_of_expression(frame))

    def on_event(self, frame: FrameType, event: str, result: object) -> None:
        if event == "call" and is_users(frame.f_code):
            self._running.append(frame)
        elif event == "return" and self._running:
            if self._running[-1] is frame:
                self._running.pop()
                if unknown := {n: v for n, v in frame.f_locals.items() if is_unknown(v)}:
                    self._seen[frame.f_code].names |= unknown
            caller = frame.f_back
            if isinstance(result, Symbolic) and self._running and caller is self._running[-1]:
                self._seen[caller.f_code].unknowns.add(end_of_expression(caller))

    def pitfalls(self) -> Iterator[Diagnostic]:
        for code, seen in self._seen.items():
            path = code.co_filename
            by_line = _nodes_by_line("".join(linecache.getlines(path)))
            for line in sorted({line for _, _, line in code.co_lines() if line}):
                for node in by_line.get(line, ()):
                    if advice := seen.check(node):
                        last = node.end_col_offset if node.end_lineno == line else None
                        yield Diagnostic(
                            "TMAS1011", *advice, span_at(path, line, node.col_offset, last)
                        )


@contextmanager
def watching() -> Iterator[Watch]:
    watch = Watch()
    profiler: Any = sys.getprofile()
    sys.setprofile(watch.on_event)
    try:
        yield watch
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
        if hasattr(profiler, "enable"):
            profiler.enable()  # `cProfile` has to put its own hook back.


@lru_cache(maxsize=16)
def _nodes_by_line(source: str) -> dict[int, list[ast.expr | ast.stmt]]:
    by_line = defaultdict(list)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.expr | ast.stmt):
            by_line[node.lineno].append(node)
    return by_line


def _end(node: ast.expr) -> _Position:
    return node.end_lineno, node.end_col_offset


def spoiled_marks(document: ir.Document) -> Iterator[Diagnostic]:
    """A mark that is left in the document was escaped, cut, or put where no value can go."""
    for part in walk(document):
        texts = (getattr(part, member.name) for member in members_of(type(part)))
        if any(isinstance(text, str) and _has_mark(text) for text in texts):
            yield Diagnostic("TMAS1011", *_TEXT, part.origin or document.origin)


def _has_mark(text: str) -> bool:
    return MARK_NAME.casefold() in text.casefold() or any(edge in text for edge in MARK_EDGES)
