"""What tools, agents and workflows share: contracts, and being called as a step."""

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Self, TypedDict

from attrs import frozen

from mas_compiler import ir
from mas_compiler.builder.symbolic import Symbolic, lift
from mas_compiler.builder.trace import Trace, current, here


class Contracts(TypedDict, total=False):
    """Functions of the input, and of the input and the output. They are traced, not kept."""

    require_input: Callable[[Any], bool]
    require_output: Callable[[Any, Any], bool]


@frozen
class _Options:
    name: str | None = None
    retry: int | None = None
    timeout: str | None = None
    limits: ir.Limits | None = None


class Callee:
    kind: ClassVar[ir.CalleeKind]
    name: str
    _options = _Options()

    def using(
        self,
        *,
        name: str | None = None,
        retry: int | None = None,
        timeout: str | None = None,
        limits: ir.Limits | None = None,
    ) -> Self:
        """The same, with options for the step that calls it: `pay.using(timeout="10s")(…)`."""
        configured = copy(self)
        configured._options = _Options(name, retry, timeout, limits)
        return configured

    @property
    def takes(self) -> Any:
        """The annotation of its arguments as a record, where that is known."""
        return Any

    def declare(self, trace: Trace) -> None:
        """Puts it, and all that it uses, into the document that is being traced."""
        raise NotImplementedError

    def _step(self, kind: Callable[..., ir.Node], returns: Any, *members: Any) -> Any:
        trace, options = current(), self._options
        self.declare(trace)
        node = kind(
            options.name or trace.step_id(self.name),
            self.name,
            *members,
            retry=options.retry,
            timeout=options.timeout,
            limits=options.limits,
            origin=here(),
        )
        return Symbolic(trace.add(node), returns, self.name)


def compute(function: Callable[..., Any], convert: Callable[[Any], Any], **variables: Any) -> Any:
    """Traces a function of these variables, which are given with their annotations."""
    with current().inside(None, None):
        given = [Symbolic(ir.Variable(name), hint, name) for name, hint in variables.items()]
        return convert(function(*given))


def trace_contracts(contracts: Contracts, takes: Any, gives: Any) -> dict[str, Any]:
    traced = {}
    if before := contracts.get("require_input"):
        traced["require_input"] = compute(before, lift, input=takes)
    if after := contracts.get("require_output"):
        traced["require_output"] = compute(after, lift, input=takes, output=gives)
    return traced
