"""Python that would trace without complaint, and give a workflow that does something else."""

import ast
import linecache
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from types import CodeType

from mas_compiler import ir
from mas_compiler.builder.origins import span_at
from mas_compiler.builder.symbolic import MARK_EDGES, Symbolic
from mas_compiler.diagnostics import Diagnostic
from mas_compiler.ir.part import members_of, walk

_UNKNOWN_YET = "this value is only known when the workflow runs"


def identity_tests(scopes: Iterable[tuple[CodeType, Mapping[str, object]]]) -> Iterator[Diagnostic]:
    """`is` and `isinstance` cannot be overloaded, so they are looked for in the source."""
    for code, names in scopes:
        lines = {line for _, _, line in code.co_lines()}
        for test, subject in _tests_in("".join(linecache.getlines(code.co_filename))):
            if test.lineno in lines and isinstance(names.get(subject), Symbolic):
                span = span_at(code.co_filename, test.lineno, test.col_offset, test.end_col_offset)
                message = f"{_UNKNOWN_YET}, so `is` and `isinstance` cannot test it"
                hint = "write `or_else(value, fallback)`, or `when(value == None, …)`"
                yield Diagnostic("TMAS1011", message, hint, span)


@lru_cache(maxsize=16)
def _tests_in(source: str) -> list[tuple[ast.expr, str]]:
    tests: list[tuple[ast.expr, str]] = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare(subject, [ast.Is() | ast.IsNot()]) | ast.Call(
                ast.Name("isinstance"), [subject, _]
            ):
                while isinstance(subject, ast.Attribute | ast.Subscript):
                    subject = subject.value
                if isinstance(subject, ast.Name):
                    tests.append((node, subject.id))
    return tests


def spoiled_marks(document: ir.Document) -> Iterator[Diagnostic]:
    """An f-string's symbolic parts survive only while the string is used as it is."""
    for part in walk(document):
        texts = (getattr(part, member.name) for member in members_of(type(part)))
        if any(isinstance(text, str) and set(MARK_EDGES) & set(text) for text in texts):
            message = f"{_UNKNOWN_YET}, so it cannot be part of this text"
            hint = "pass an f-string on unchanged, or pass the value itself as context"
            yield Diagnostic("TMAS1011", message, hint, part.origin or document.origin)
