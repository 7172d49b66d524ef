"""A checked workflow, and the ways to get one."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from attrs import Factory, frozen

from mas_compiler import ir
from mas_compiler.collector import collector_paused
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.ir.codec import digest, from_json, to_json
from mas_compiler.ir.part import locate
from mas_compiler.jsontext import encode_json
from mas_compiler.validator import Findings, Issue, check_document

if TYPE_CHECKING:
    from mas_compiler.plan.model import Plan

FORMAT = 1
MANY_EXPRESSIONS = 1000

In = TypeVar("In")
Out = TypeVar("Out")


@frozen(eq=False)
class PythonParts:
    """What a workflow written in Python brings along.

    `answers` has, by agent, the classes that check more than a type can say; so may `takes`.
    """

    tools: Mapping[str, Any] = Factory(dict)
    clients: Mapping[str, Any] = Factory(dict)
    answers: Mapping[str, Any] = Factory(dict)
    takes: Any = Any
    returns: Any = Any


NOTHING_LENT = PythonParts()


class Workflow(Generic[In, Out]):
    """A document that the validator has passed. Get one from `load` or `@workflow`."""

    def __init__(self, findings: Findings) -> None:
        if findings.issues:
            raise CompileError(diagnose(findings.document, findings.issues))
        self.findings = findings
        self.python = NOTHING_LENT

    @staticmethod
    @collector_paused()
    def from_json(data: object) -> "Workflow[Any, Any]":
        """Raises `CompileError`. A `version`, if the document has one, must be its own."""
        claimed = None
        if isinstance(data, dict):
            data = dict(data)
            claimed = data.pop("version", None)
            _check_format(data.pop("format", FORMAT))
        workflow: Workflow[Any, Any] = Workflow(check_document(from_json(ir.Document, data)))
        if claimed is not None and claimed != workflow.version:
            message = "`version` is not the hash of this document"
            hint = f"after an edit, remove it, or set it to {workflow.version}"
            raise CompileError([Diagnostic("TMAS1002", message, hint, pointer="/version")])
        return workflow

    @staticmethod
    def from_ir(document: ir.Document) -> "Workflow[Any, Any]":
        """For a document built from the IR's own classes. Raises `CompileError`."""
        return Workflow.from_json(to_json(document))

    @property
    def document(self) -> ir.Document:
        return self.findings.document

    @property
    def name(self) -> str:
        return self.document.entry

    @cached_property
    def version(self) -> str:
        """SHA-256 of the document. Layout, comments, paths and aliases do not change it."""
        with collector_paused():
            return digest(self._unversioned())

    @cached_property
    def plan(self) -> "Plan":
        """The planner is loaded here, since checking a workflow has no use for it."""
        from mas_compiler.plan import make_plan

        with collector_paused():
            return make_plan(self.findings)

    @collector_paused()
    def to_json(self) -> dict[str, Any]:
        unversioned = self._unversioned()
        self.version = vars(self).get("version") or digest(unversioned)
        return {"version": self.version} | unversioned

    @cached_property
    def encoded(self) -> bytes:
        """As a database keeps it."""
        return encode_json(self.to_json())

    @property
    def is_slow_to_prepare(self) -> bool:
        return len(self.findings.types) > MANY_EXPRESSIONS and "plan" not in vars(self)

    def prepared(self) -> Self:
        """Works out now what a run will need, which is otherwise left to the first."""
        _ = self.encoded, self.plan
        return self

    def _unversioned(self) -> dict[str, Any]:
        return {"format": FORMAT, **to_json(self.document)}

    def __repr__(self) -> str:
        return f"<workflow {self.name} {self.version[:12]}>"


def diagnose(root: ir.Part, issues: Iterable[Issue]) -> list[Diagnostic]:
    """Issues with their places: a JSON Pointer, and a source line where there is one."""
    pointers = locate(root)
    return [
        Diagnostic(
            code=issue.rule.ir_code,
            message=issue.message,
            hint=issue.hint,
            span=issue.subject.origin or root.origin,
            pointer=pointers.get(id(issue.subject), "") + issue.member,
        )
        for issue in issues
    ]


def _check_format(format_: object) -> None:
    if type(format_) is not int or format_ != FORMAT:
        message = f"this engine reads documents of format {FORMAT} only"
        hint = "upgrade mas-actors, or compile the workflow again"
        raise CompileError([Diagnostic("TMAS1001", message, hint, pointer="/format")])
