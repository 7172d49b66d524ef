"""`@workflow`: a function, traced once into a checked document."""

import inspect
from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, Unpack, overload

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.annotations import NO_DEFAULT, Parameters, docstring
from mas_compiler.builder.callees import Callee, Contracts, compute, trace_contracts
from mas_compiler.builder.control import trace_block
from mas_compiler.builder.origins import span_of
from mas_compiler.builder.pitfalls import identity_tests, spoiled_marks
from mas_compiler.builder.signatures import Signature
from mas_compiler.builder.symbolic import Symbolic, lift
from mas_compiler.builder.trace import Trace, mistake
from mas_compiler.builder.unused import drop_unused_results
from mas_compiler.diagnostics import CompileError
from mas_compiler.ir.codec import from_json, to_json
from mas_compiler.ir.part import rewrite
from mas_compiler.validator import check_document
from mas_compiler.workflow import PythonParts, Workflow

P = ParamSpec("P")
In = TypeVar("In")
Out = TypeVar("Out")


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


def child(workflow: Workflow[In, Out]) -> Child[In, Out]:
    """Makes a workflow from `load` callable in this one, or gives any workflow `using`."""
    return Child(workflow)


class TracedWorkflow(Workflow[In, Out], Generic[P, In, Out]):
    """In another workflow, calling it adds a step."""

    def __init__(self, function: Callable[P, Out], options: WorkflowOptions) -> None:
        if unknown := options.keys() - WorkflowOptions.__annotations__.keys():
            raise TypeError(f"@workflow has no option `{unknown.pop()}`")
        self._signature = Signature(function)
        with Trace().running() as trace:
            document = _document(function, self._signature, options, trace)
        if problems := [*identity_tests(trace.scopes()), *spoiled_marks(document)]:
            raise CompileError(problems)
        from_json(ir.Document, to_json(document))  # Options of the wrong type are found here.
        super().__init__(check_document(rewrite(document, lambda _: None)))
        returns = Any if self._signature.returns is NoneType else self._signature.returns
        self.python = PythonParts(trace.functions, trace.clients, returns)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Out:
        signature = self._signature
        is_single = len(signature.parameters) == 1
        given: Any = signature.arguments(args, kwargs, defaults=is_single)
        return Child(self)(next(iter(given.values())) if is_single else given)


def _document(
    function: Callable[..., Any], signature: Signature, options: WorkflowOptions, trace: Trace
) -> ir.Document:
    """One parameter is the input itself. Any other number are the input's fields."""
    name, origin = options.get("name", function.__name__), span_of(function)
    parameters = signature.parameters
    if inspect.iscoroutinefunction(function):
        raise mistake("a workflow is traced, not awaited", "write a plain `def`", origin)
    if NO_DEFAULT in (signature.returns, *(parameter.annotation for parameter in parameters)):
        hint = "annotate its parameters and its result"
        raise mistake(f"workflow `{name}` lacks a type", hint, origin)
    if len(parameters) == 1:
        takes, label = parameters[0].annotation, parameters[0].name
        arguments = {label: Symbolic(ir.Variable("input"), takes, label)}
    else:
        takes = Parameters(tuple(parameters))
        whole = Symbolic(ir.Variable("input"), takes)
        arguments = {parameter.name: whole[parameter.name] for parameter in parameters}

    trace.entry = function.__code__, arguments

    def finishing(value: Any) -> ir.Yield:
        return ir.Yield(evolve(lift(value), origin=origin))

    input_type, output_type = trace.type_of(takes), trace.type_of(signature.returns)
    body = trace_block(partial(_call, function, arguments), None, finishing).block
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


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    try:
        return function(**arguments)
    except ValueError as error:
        if "input_type=Symbolic" in str(error):
            error.add_note("A class that validates its fields is built with record(Class, …).")
        raise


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
