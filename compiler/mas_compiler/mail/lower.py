"""An entry file and its imports, as one document."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from mas_compiler import ir
from mas_compiler.diagnostics import Diagnostic, Span
from mas_compiler.ir.part import altered
from mas_compiler.mail import syntax
from mas_compiler.mail.modules import Loader, Module
from mas_compiler.mail.names import Scope
from mas_compiler.mail.workflows import lower_body
from mas_compiler.observer import NOBODY, Observer

C = TypeVar("C", bound=ir.Callee)
LowerDefinition: TypeAlias = Callable[[syntax.Definition, Module, list[Diagnostic]], ir.Part]


def lower_definition(
    definition: syntax.Definition,
    module: Module,
    problems: list[Diagnostic],
    observer: Observer = NOBODY,
) -> ir.Part:
    """What it gives depends on other declarations only by the names that they have."""
    scope = Scope(module, problems, observer)
    if isinstance(definition, syntax.Workflow):
        header = _resolve_callee(altered(definition.graph, body=ir.Block()), scope)
        return altered(header, body=lower_body(definition, scope))
    if isinstance(definition, ir.Tool | ir.Agent):
        return _resolve_callee(definition, scope)
    return scope.resolve(definition)


def lower(
    loader: Loader, module: Module, entry: str, lower_one: LowerDefinition = lower_definition
) -> ir.Document:
    """Where it adds to the loader's problems, the document has holes. The rest can be validated."""
    sections: dict[syntax.Namespace, dict[str, Any]] = defaultdict(dict)
    for loaded in loader.modules.values():
        for (namespace, name), declaration in loaded.declarations.items():
            if definition := declaration.definition:
                sections[namespace][name] = lower_one(definition, loaded, loader.problems)
    return ir.Document(
        entry=entry,
        workflows=sections["workflow"],
        types=sections["type"],
        tools=sections["tool"],
        providers=sections["provider"],
        agents=sections["agent"],
        origin=Span(module.source, 0, 0),
    )


def _resolve_callee(callee: C, scope: Scope) -> C:
    """Only `require output` sees `output`, and only a callee with an input has `input`."""
    before = scope.nested(["input"] if callee.input else [])
    require_output = before.nested(["output"]).resolve(callee.require_output)
    resolved = before.resolve(altered(callee, require_output=None))
    return altered(resolved, require_output=require_output)


def entry_workflow(entry: Module, problems: list[Diagnostic]) -> str:
    names = [d.name for d in entry.declarations.values() if d.namespace == "workflow"]
    could_be_lost = any(problem.code == "MAIL-PARSE" for problem in problems)
    if not names and not could_be_lost:
        message, hint = "this file has no workflow", "add one, or give a file that imports this one"
        problems.append(Diagnostic("MAIL-ENTRY-WORKFLOW", message, hint, Span(entry.source, 0, 0)))
    for extra in names[1:]:
        message = "the entry file must have exactly one workflow"
        hint = f"move `{extra.text}` to another file, and import that"
        problems.append(Diagnostic("MAIL-ENTRY-WORKFLOW", message, hint, extra))
    return names[0].text if names else syntax.UNRESOLVED
