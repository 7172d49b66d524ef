"""Source text to a checked workflow."""

import json
from typing import Any

from attrs import evolve

from mas_compiler.collector import collector_paused
from mas_compiler.diagnostics import CompileError, Diagnostic, Source, Span
from mas_compiler.jsontext import parse_json
from mas_compiler.mail.lower import lower
from mas_compiler.mail.modules import Reader
from mas_compiler.validator import Rule, check_document
from mas_compiler.workflow import Workflow, diagnose


@collector_paused()
def compile_mail(path: str, text: str, read: Reader) -> Workflow[Any, Any]:
    """`read` fetches imports. Raises `CompileError` with every error, in source order."""
    document, problems = lower(path, text, read)
    findings = check_document(document)
    if not problems and not findings.issues:
        return Workflow(findings)
    # The front end has resolved every name, so whatever is missing was reported there.
    issues = [issue for issue in findings.issues if not (problems and issue.rule is Rule.MISSING)]
    # A `switch` repeats its subject in each guard, so only the pointers of its errors differ.
    problems += [evolve(found, pointer=None) for found in diagnose(document, issues, mail=True)]
    raise CompileError(sorted(problems, key=_place))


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
