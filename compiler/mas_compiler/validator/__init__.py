"""The one validator. It reports issues, and never raises on a document's content."""

from mas_compiler import ir
from mas_compiler.ir.part import MAX_DEPTH, too_deep
from mas_compiler.observer import NOBODY, Observer
from mas_compiler.validator.blocks import BodyChecker
from mas_compiler.validator.calls import check_calls
from mas_compiler.validator.findings import Findings, Issue, Rule
from mas_compiler.validator.models import check_models
from mas_compiler.validator.providers import check_provider
from mas_compiler.validator.signatures import (
    check_agent,
    check_contract,
    check_declared_type,
    check_defaults,
    check_retry,
)

__all__ = ["Findings", "Issue", "Rule", "check_document"]


def check_document(document: ir.Document, observer: Observer = NOBODY) -> Findings:
    findings = Findings(document, observer)
    hint = "name the inner parts with `let`, or move them to a child workflow"
    if deep := too_deep(document):
        findings.report(Rule.PLAN, deep, f"this is nested more than {MAX_DEPTH} deep", hint)
        return findings
    try:
        _check(document, findings)
    except RecursionError:
        # A deep type inside a deep expression can exhaust the stack, though each is allowed.
        findings.report(Rule.PLAN, document, "a value's type is nested too deeply", hint)
    return findings


def _check(document: ir.Document, findings: Findings) -> None:
    if document.entry not in document.workflows:
        findings.missing("workflow", document.entry, document.workflows, document, "/entry")
    for name, declared in document.types.items():
        findings.check_name(name, declared)
        check_declared_type(name, declared, findings)
    for name, provider in document.providers.items():
        findings.check_name(name, provider)
        check_provider(provider, findings)
    for section in (document.tools, document.agents, document.workflows):
        for name, callee in section.items():
            findings.check_name(name, callee)
            check_contract(callee, findings)
    for tool in document.tools.values():
        check_retry(tool, tool, findings)
    for name, agent in document.agents.items():
        check_models(name, agent, findings)
        check_agent(name, agent, findings)
    for graph in document.workflows.values():
        BodyChecker(graph, findings).check()
    check_calls(findings)
    check_defaults(findings)
