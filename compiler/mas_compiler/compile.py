"""Source text to a checked workflow."""

import json
from typing import Any

from mas_compiler.collector import collector_paused
from mas_compiler.diagnostics import CompileError, Diagnostic, Source, Span
from mas_compiler.jsontext import parse_json
from mas_compiler.mail.lower import entry_workflow, lower
from mas_compiler.mail.modules import Loader, Reader
from mas_compiler.validator import Findings, Rule, check_document
from mas_compiler.workflow import Workflow


@collector_paused()
def compile_mail(path: str, text: str, read: Reader) -> Workflow[Any, Any]:
    """`read` fetches imports. Raises `CompileError` with every error, in source order."""
    loader = Loader(read)
    module = loader.load(path, text)
    findings = check_document(lower(loader, module, entry_workflow(module, loader.problems)))
    if loader.problems or findings.issues:
        raise CompileError(mail_errors(loader.problems, findings))
    return Workflow(findings)


def mail_errors(problems: list[Diagnostic], findings: Findings) -> list[Diagnostic]:
    """The front end's problems and the validator's issues, in source order."""
    errors = list(problems)
    for issue in findings.issues:
        # The front end has resolved every name, so whatever is missing was reported there.
        if not (problems and issue.rule is Rule.MISSING):
            span = issue.subject.origin or findings.document.origin
            errors.append(Diagnostic(issue.rule.mail_code, issue.message, issue.hint, span))
    return sorted(errors, key=_place)


@collector_paused()
def compile_json(path: str, text: str) -> Workflow[Any, Any]:
    try:
        data = parse_json(text)
    except ValueError as error:
        cause, span = str(error), None
        if isinstance(error, json.JSONDecodeError):
            cause, span = error.msg, Span(Source(path, text), error.pos, error.pos + 1)
        message = f"{path} is not valid JSON: {cause}"
        hint = "`mas-actors compile` prints a workflow in this format"
        raise CompileError([Diagnostic("TMAS1001", message, hint, span)]) from None
    return Workflow.from_json(data)


def _place(diagnostic: Diagnostic) -> tuple[str, int]:
    span = diagnostic.span
    return (span.source.path, span.start) if span else ("", 0)
