"""Registry snapshots and catalogs: frozen, checked, and known by their hashes."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

from mas_compiler import ir
from mas_compiler.builder.tools import Tool
from mas_compiler.builder.trace import Trace
from mas_compiler.diagnostics import CompileError, Diagnostic, listing, suggest
from mas_compiler.grants import CatalogDocument, RegistryDocument, beyond_catalog, beyond_registry
from mas_compiler.ir.codec import digest, from_json, to_json
from mas_compiler.ir.limits import amount
from mas_compiler.templates import Template, check_template
from mas_compiler.validator import Issue, Rule, check_document
from mas_compiler.workflow import Workflow, diagnose

D = TypeVar("D", bound=ir.Part)


class _Grantor(Generic[D]):
    """Takes its sections as JSON, or as IR parts, workflows and templates."""

    _DOCUMENT: ClassVar[type[ir.Part]]

    def __init__(self, **sections: Any) -> None:
        self._adopt(_plain(sections))

    @classmethod
    def from_json(cls, data: object) -> Self:
        grantor = object.__new__(cls)
        grantor._adopt(data)
        return grantor

    @cached_property
    def version(self) -> str:
        return digest(self.to_json())

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = to_json(self.document)
        return data

    def refusals(self, workflow: Workflow[Any, Any]) -> list[Diagnostic]:
        return diagnose(workflow.document, self._beyond(workflow.document))

    def enforce(self, workflow: Workflow[Any, Any]) -> None:
        """Raises `CompileError` if the workflow asks for more than this grants."""
        if refusals := self.refusals(workflow):
            raise CompileError(refusals)

    def _adopt(self, data: object) -> None:
        document: Any = from_json(self._DOCUMENT, data)
        self.document: D = document
        if issues := list(self._check()):
            raise CompileError(diagnose(document, issues))

    def _check(self) -> Iterable[Issue]:
        raise NotImplementedError

    def _beyond(self, document: ir.Document) -> Iterable[Issue]:
        raise NotImplementedError


class Registry(_Grantor[RegistryDocument]):
    """`roles`, `types`, `tools`, `adapters`, `sources`, `templates` and `subgraphs`, by id."""

    _DOCUMENT = RegistryDocument

    def __init__(self, **sections: Any) -> None:
        """`tools` may also be a list of `@tool` functions, which bring their types along."""
        if isinstance(tools := sections.get("tools"), list | tuple | set):
            with Trace().running() as trace:
                for tool in tools:
                    (tool if isinstance(tool, Tool) else Tool(tool)).declare(trace)
            types = {**trace.mapper.types, **sections.get("types", {})}
            sections |= {"tools": trace.sections["tools"], "types": types}
        super().__init__(**sections)

    def template(self, name: str) -> Template[Any, Any]:
        templates = self.document.templates
        if name not in templates:
            hint = suggest(name, templates, f"its templates are: {listing(templates)}")
            raise CompileError([Diagnostic("TMAS1003", f"the registry has no `{name}`", hint)])
        return Template.from_json(to_json(templates[name]))

    def _check(self) -> Iterator[Issue]:
        registry = self.document
        # The tools are checked as a document's are, in one whose workflow does nothing.
        idle = ir.Graph(ir.JSON, ir.JSON, ir.Block(end=ir.Yield(ir.Constant(None))))
        holder = ir.Document("idle", {"idle": idle}, registry.types, registry.tools)
        yield from check_document(holder).issues
        for name, subgraph in registry.subgraphs.items():
            yield from check_document(subgraph).issues
            if subgraph.entry != name:
                message = f"subgraph `{name}` is a workflow named `{subgraph.entry}`"
                yield Issue(Rule.DUPLICATE, subgraph, message, "register it by that name", "/entry")
        for template in registry.templates.values():
            yield from check_template(template)

    def _beyond(self, document: ir.Document) -> Iterable[Issue]:
        return beyond_registry(document, self.document)


class Catalog(_Grantor[CatalogDocument]):
    """The `profiles`, `tools` and `sources` that a host allows, and its `limits`."""

    _DOCUMENT = CatalogDocument

    def _check(self) -> Iterator[Issue]:
        limits = self.document.limits or ir.Limits()
        for cap, value in limits.declared().items():
            try:
                amount(cap, value)
            except ValueError as error:
                yield Issue(Rule.CAP, limits, f"`{cap}` {error}", "correct the value", f"/{cap}")

    def _beyond(self, document: ir.Document) -> Iterable[Issue]:
        return beyond_catalog(document, self.document)


def validate(
    workflow: object, *, registry: Registry | None = None, catalog: Catalog | None = None
) -> list[Diagnostic]:
    """Everything that is wrong with a workflow, or with any JSON value offered as one."""
    try:
        checked = workflow if isinstance(workflow, Workflow) else Workflow.from_json(workflow)
    except CompileError as error:
        return list(error.diagnostics)
    return [
        found for grantor in (registry, catalog) if grantor for found in grantor.refusals(checked)
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, Workflow | Template):
        return to_json(value.document)
    if isinstance(value, Tool):
        return value.name
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    return to_json(value)
