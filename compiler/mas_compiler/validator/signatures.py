"""The rules for types, tools and agents, and for what all callees declare."""

from itertools import chain

from mas_compiler import ir
from mas_compiler.ir.declarations import parameters_of, simple_name
from mas_compiler.ir.limits import seconds
from mas_compiler.ir.types import BUILT_IN
from mas_compiler.jsontext import parse_json
from mas_compiler.validator.expressions import Names, Typer
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.values import Checker, Invalid


def check_type(type_: ir.Type, findings: Findings) -> None:
    types = findings.document.types
    match type_:
        case ir.Named(name) if name not in BUILT_IN and name not in types:
            findings.missing("type", name, chain(types, sorted(BUILT_IN)), type_)
        case ir.Nullable(ir.Nullable()):
            findings.report(Rule.TYPE, type_, "`Nullable` does not nest", "keep one `Nullable`")
        case ir.ListOf(of) | ir.Nullable(of):
            check_type(of, findings)
        case ir.Schema(fields):
            findings.check_unique("field", ((field.name, field) for field in fields))
            for field in fields:
                findings.observer.selected(field, type_)
                check_type(field.type, findings)
                if field.default is not None:
                    findings.defaults.append(field)


def check_defaults(findings: Findings) -> None:
    """Last, because a check can only be made of types that are valid."""
    if findings.issues or not findings.defaults:
        return
    checker = Checker(findings.document.types, closed=True)
    for field in findings.defaults:
        try:
            if not field.optional:
                raise Invalid("only an optional field can have one")
            checker.check_for(field.type)(parse_json(field.default or ""))
        except (ValueError, Invalid) as error:
            message = f"the default of `{field.name}` is invalid: {error}"
            findings.report(Rule.TYPE, field, message, "make it fit the field's type", "/default")


def check_declared_type(name: str, declared: ir.Schema | ir.Enum, findings: Findings) -> None:
    if name in BUILT_IN or name.startswith("<"):
        findings.report(Rule.DUPLICATE, declared, f"`{name}` is a built-in type", "rename it")
    if isinstance(declared, ir.Schema):
        check_type(declared, findings)
    elif declared.symbols:
        symbols = ((symbol, declared) for symbol in declared.symbols)
        findings.check_unique("symbol", symbols, "/symbols")
    else:
        findings.report(Rule.SHAPE, declared, f"enum `{name}` is empty", "add a symbol", "/symbols")


def check_contract(callee: ir.Callee, findings: Findings) -> None:
    check_type(callee.output, findings)
    if callee.input:
        check_type(callee.input, findings)
    names = _input_of(callee)
    Typer(findings, names).condition(callee.require_input)
    Typer(findings, names.binding({"output": callee.output})).condition(callee.require_output)


def check_duration(subject: ir.Part, member: str, value: str | None, findings: Findings) -> None:
    try:
        if value is not None:
            seconds(value)
    except ValueError as error:
        findings.report(Rule.CAP, subject, f"`{member}` {error}", "give a duration", f"/{member}")


def check_retry(subject: ir.Tool | ir.Step, tool: ir.Tool | None, findings: Findings) -> None:
    """`tool` is what the retry would call again directly, if anything."""
    check_duration(subject, "timeout", subject.timeout, findings)
    findings.check_at_least(0, subject, "retry")
    if (subject.retry or 0) > 0 and tool and tool.effect == "effectful":
        message = "`retry` could repeat an effectful call"
        hint = "declare the tool `effect read` or `effect idempotent` if it is safe to repeat"
        findings.report(Rule.PLAN, subject, message, hint, "/retry")


def check_agent(name: str, agent: ir.Agent, findings: Findings) -> None:
    if agent.system is not None and not agent.system.strip():
        message = f"the system prompt of agent `{name}` is empty"
        findings.report(Rule.EMPTY_PROMPT, agent, message, "write it, or leave it out", "/system")
    # One that is missing is reported as that, and `.mail` gives all of those one name.
    known = (allow for allow in agent.tools if allow.name in findings.document.section(allow.calls))
    findings.check_unique("tool", ((simple_name(allow.name), allow) for allow in known))
    for allow in agent.tools:
        _check_allow(allow, _input_of(agent), findings)
    findings.check_unique("source", ((source.id, source) for source in agent.sources), "/id")
    for source in agent.sources:
        findings.check_at_least(1, source, "max_chars")
        if source.id in findings.document.tools:
            message = f"`{source.id}` is both a source and a tool"
            findings.report(Rule.DUPLICATE, source, message, "rename one of them", "/id")
    findings.check_at_least(1, agent, "history")


def _check_allow(allow: ir.Allow, names: Names, findings: Findings) -> None:
    typer = Typer(findings, names)
    typer.condition(allow.when)
    section = findings.document.section(allow.calls)
    if allow.name not in section:
        findings.missing(allow.calls, allow.name, section, allow, "/name")
        return
    parameters = parameters_of(section[allow.name], findings.document.types)
    typer.fill(allow, allow.bind, parameters, f"{allow.calls} `{allow.name}`", partial=True)
    if approve := allow.approve:
        Typer(findings, names.binding({"args": parameters})).condition(approve.when)
        check_duration(approve, "expires", approve.expires, findings)


def _input_of(callee: ir.Callee) -> Names:
    return Names({"input": callee.input} if callee.input else {})
