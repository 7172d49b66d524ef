"""A workflow with parameters, which can specialize it but never widen what it may do."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.annotations import TypeMapper, fields_of
from mas_compiler.builder.plain import plain
from mas_compiler.diagnostics import CompileError
from mas_compiler.grants import Binding, CatalogDocument, RegistryDocument, TemplateDocument
from mas_compiler.ir.codec import from_json, to_json
from mas_compiler.template_bindings import Editor, Refusal, check_bindings, targets_in
from mas_compiler.validator import Findings, Issue, Rule, check_document
from mas_compiler.validator.fitting import present
from mas_compiler.validator.signatures import check_defaults, check_type
from mas_compiler.values import Checker, Invalid
from mas_compiler.workflow import Workflow, diagnose

if TYPE_CHECKING:
    from mas_compiler.registry import Catalog, Registry

In = TypeVar("In")
Out = TypeVar("Out")


def check_template(template: TemplateDocument) -> list[Issue]:
    """The one check, made both when a template is registered and when it is used."""
    parameters = Findings(template.workflow)
    check_type(template.parameters, parameters)
    issues = check_document(template.workflow).issues
    if not issues:
        check_defaults(parameters)
    issues += parameters.issues
    return issues or list(check_bindings(template))


class Template(Generic[In, Out]):
    """`parameters` is a class, and `bindings` maps a pointer in the workflow to one of its fields.

    Raises `CompileError` for a binding that is not permitted.
    """

    def __init__(
        self, workflow: Workflow[In, Out], parameters: type, bindings: Mapping[str, str]
    ) -> None:
        fields = fields_of(parameters)
        if fields is None:
            raise TypeError("`parameters` must be a dataclass, an attrs class or a Pydantic model")
        # `None` is how a Python field says that it is absent.
        declared = TypeMapper().schema(fields).fields
        defaults = [None if field.default == "null" else field.default for field in declared]
        schema = ir.Schema(
            tuple(
                evolve(field, type=present(field.type), default=default)
                for field, default in zip(declared, defaults, strict=True)
            )
        )
        bound = tuple(Binding(parameter, target) for target, parameter in bindings.items())
        self._adopt(to_json(TemplateDocument(workflow.document, schema, bound)), workflow)

    @staticmethod
    def from_json(data: object) -> "Template[Any, Any]":
        template: Template[Any, Any] = object.__new__(Template)
        template._adopt(data, None)
        return template

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = to_json(self.document)
        return data

    def instantiate(
        self,
        parameters: object,
        *,
        registry: "Registry | None" = None,
        catalog: "Catalog | None" = None,
    ) -> Workflow[In, Out]:
        """From a dict or an instance. Roles come from the registry, profiles from the catalog."""
        document = self.document
        editor = Editor(
            to_json(document.workflow),
            registry.document if registry else RegistryDocument(),
            catalog.document if catalog else CatalogDocument(),
        )
        if issues := self._edit(editor, parameters):
            raise CompileError(diagnose(document, issues))
        workflow: Workflow[In, Out] = Workflow.from_json(editor.data)
        if self._original:
            workflow.python = self._original.python
        for grantor in (registry, catalog):
            if grantor:
                grantor.enforce(workflow)
        return workflow

    def _adopt(self, data: object, original: Workflow[Any, Any] | None) -> None:
        self.document = from_json(TemplateDocument, data)
        self._original = original
        if issues := check_template(self.document):
            raise CompileError(diagnose(self.document, issues))

    def _edit(self, editor: Editor, parameters: object) -> list[Issue]:
        document = self.document
        check = Checker(document.workflow.types, closed=True).check_for(document.parameters)
        try:
            values = check(plain(parameters))
        except Invalid as invalid:
            return [Issue(Rule.TYPE, document.parameters, str(invalid), "correct the parameters")]
        targets = targets_in(document.workflow)
        issues = []
        for binding in document.bindings:
            try:
                if binding.parameter in values:
                    editor.apply(binding, targets[binding.target], values[binding.parameter])
            except Refusal as refusal:
                issues.append(Issue(refusal.rule, binding, refusal.message, refusal.hint))
        return issues
