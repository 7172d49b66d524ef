"""`@workflow`: a function, traced once into a checked document."""

import inspect
from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, Unpack, overload

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.annotations import Parameters, docstring, is_stricter_than_its_type
from mas_compiler.builder.callees import Callee, Contracts, compute, trace_contracts
from mas_compiler.builder.control import trace_body
from mas_compiler.builder.origins import span_of
from mas_compiler.builder.pitfalls import spoiled_marks, watching
from mas_compiler.builder.signatures import Signature
from mas_compiler.builder.symbolic import Symbolic, lift
from mas_compiler.builder.trace import Trace, here, mistake, refuse_unknown_options
from mas_compiler.builder.unused import drop_unused_results
from mas_compiler.diagnostics import CompileError
from mas_compiler.ir.codec import from_json, to_json
from mas_compiler.ir.part import unshared
from mas_compiler.validator import Issue, check_document
from mas_compiler.workflow import PythonParts, Workflow

P = ParamSpec("P")
In = TypeVar("In")
Out = TypeVar("Out")

_TRACING_NOTE = (
    "While a workflow is traced, its values are not known yet. Work on them in a tool, "
    "and build a class that validates its fields with record(Class, …)."
)
_SPELLINGS = {
    "`??`": "`or_else`",
    "(`else`)": "(`otherwise`)",
    "`effect read` or `effect idempotent`": '`effect="read"` or `effect="idempotent"`',
}


class WorkflowOptions(Contracts, total=False):
    name: str
    limits: ir.Limits
    exclusive: Callable[[Any], object]


class Child(Callee, Generic[In, Out]):
    """Any workflow as a step of another."""

    kind = "workflow"

    def __init__(self, workflow: Workflow[In, Out]) -> None:
        self.name = workflow.name
        self._workflow = workflow

    def __call__(self, input: In) -> Out:
        result: Out = self._step(ir.Subgraph, self._workflow.python.returns, lift(input))
        return result

    def declare(self, trace: Trace) -> None:
        for section in trace.sections:
            trace.declare(section, getattr(self._workflow.document, section))
        for tool in self._workflow.python.tools.values():
            tool.declare(trace)
        trace.clients.update(self._workflow.python.clients)
        trace.answers.update(self._workflow.python.answers)


def child(workflow: Workflow[In, Out]) -> Child[In, Out]:
    """Makes a workflow from `load` callable in this one, or gives any workflow `using`."""
    return Child(workflow)


class TracedWorkflow(Workflow[In, Out], Generic[P, In, Out]):
    """In another workflow, calling it adds a step."""

    def __init__(self, function: Callable[P, Out], options: WorkflowOptions) -> None:
        refuse_unknown_options("@workflow", options, WorkflowOptions)
        self._signature = Signature(function)
        with Trace().running() as trace, watching() as watch:
            trace.on_step = watch.note_step
            document = _document(function, self._signature, options, trace)
        if problems := [*watch.pitfalls(), *spoiled_marks(document)]:
            raise CompileError(problems)
        from_json(ir.Document, to_json(document))  # Options of the wrong type are found here.
        findings = check_document(unshared(document))
        findings.issues = [_in_python(issue) for issue in findings.issues]
        super().__init__(findings)
        takes, returns = _input_of(self._signature), self._signature.returns
        takes = takes if is_stricter_than_its_type(takes) else Any
        returns = Any if returns is NoneType else returns
        self.python = PythonParts(trace.functions, trace.clients, trace.answers, takes, returns)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Out:
        signature = self._signature
        is_single = len(signature.parameters) == 1
        given: Any = signature.arguments(args, kwargs, defaults=is_single)
        return Child(self)(next(iter(given.values())) if is_single else given)


def _document(
    function: Callable[..., Any], signature: Signature, options: WorkflowOptions, trace: Trace
) -> ir.Document:
    name, origin = options.get("name", function.__name__), span_of(function)
    parameters = signature.parameters
    if inspect.iscoroutinefunction(function):
        raise mistake("a workflow is traced, not awaited", "write a plain `def`", origin)
    signature.demand_annotations(f"workflow `{name}`", origin)
    takes = _input_of(signature)
    if isinstance(takes, Parameters):
        whole = Symbolic(ir.Variable("input"), takes)
        arguments = {parameter.name: whole[parameter.name] for parameter in parameters}
    else:
        label = parameters[0].name
        arguments = {label: Symbolic(ir.Variable("input"), takes, label)}

    def finishing(value: Any) -> ir.Yield:
        result = lift(value)
        # A part that was made only now, after the function returned, has no line of its own.
        return ir.Yield(evolve(result, origin=origin) if result.origin == here() else result)

    input_type, output_type = trace.type_of(takes), trace.type_of(signature.returns)
    try:
        body = trace_body(partial(function, **arguments), None, finishing).block
    except (TypeError, ValueError) as error:
        error.add_note(_TRACING_NOTE)
        raise
    graph = ir.Graph(
        input_type,
        output_type,
        drop_unused_results(body),
        limits=options.get("limits"),
        exclusive=compute(key, lift, input=takes) if (key := options.get("exclusive")) else None,
        description=docstring(function),
        origin=origin,
        **trace_contracts(options, takes, signature.returns),
    )
    trace.declare("workflows", {name: graph})
    trace.declare("types", trace.mapper.types)
    return ir.Document(name, **trace.sections, origin=origin)


def _input_of(signature: Signature) -> Any:
    """One parameter is the input itself. Any other number are the input's fields."""
    parameters = signature.parameters
    return parameters[0].annotation if len(parameters) == 1 else Parameters(tuple(parameters))


def _in_python(issue: Issue) -> Issue:
    hint = issue.hint
    for in_mail, in_python in _SPELLINGS.items():
        hint = hint.replace(in_mail, in_python)
    return evolve(issue, hint=hint)


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[[In], Out], /) -> TracedWorkflow[[In], In, Out]: ...
    @overload
    def __call__(self, function: Callable[P, Out], /) -> TracedWorkflow[P, Any, Out]: ...


@overload
def workflow(function: Callable[[In], Out], /) -> TracedWorkflow[[In], In, Out]: ...
@overload
def workflow(function: Callable[P, Out], /) -> TracedWorkflow[P, Any, Out]: ...
@overload
def workflow(**options: Unpack[WorkflowOptions]) -> _Decorator: ...
def workflow(function: Any = None, /, **options: Unpack[WorkflowOptions]) -> Any:
    """Traces a function into a workflow. Steps run in order, unless it asks otherwise.

    Raises `CompileError`, which points at the Python lines.
    """
    if function is None:
        return lambda function: TracedWorkflow(function, options)
    return TracedWorkflow(function, options)
