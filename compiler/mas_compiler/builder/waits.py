"""Durable waits. While all its branches wait, a run holds no task, memory or claim."""

from collections.abc import Callable
from typing import TypeVar

from mas_compiler import ir
from mas_compiler.builder.annotations import checks_itself
from mas_compiler.builder.control import merged, trace_block
from mas_compiler.builder.symbolic import context_of, is_unknown, lift, stand_in
from mas_compiler.builder.trace import current, here, mistake

T = TypeVar("T")


def ask(
    answer: type[T],
    prompt: str,
    /,
    *context: object,
    expires: str | None = None,
    name: str | None = None,
    **labelled: object,
) -> T:
    """Waits for a person's answer. They are shown the prompt and the context."""
    trace = current()
    node_id, shown = name or trace.ids.next("ask"), context_of(context, labelled)
    node = ir.Interaction(
        node_id, lift(prompt), _answer_type(answer), shown, expires, origin=here()
    )
    return stand_in(trace.add(node), answer, name or "answer")


def receive(
    value: type[T], signal: str, /, *, expires: str | None = None, name: str | None = None
) -> T:
    """Takes the oldest unread signal of that name, and waits if there is none."""
    trace = current()
    node_id = name or trace.ids.next("receive")
    node = ir.Receive(node_id, signal, _answer_type(value), expires, origin=here())
    return stand_in(trace.add(node), value, signal)


def sleep(duration: str) -> None:
    if not isinstance(duration, str) or is_unknown(duration):
        hint = (
            'write `sleep("90s")`; to choose among delays, put a `sleep` in each case of a `switch`'
        )
        raise mistake("the length of a `sleep` is fixed when the workflow is defined", hint)
    trace = current()
    trace.add(ir.Sleep(trace.ids.next("sleep"), duration, origin=here()))


def race(*branches: Callable[[], T]) -> T:
    """Each branch begins with a wait. The first wait to end picks its branch."""
    trace = current()
    node_id = trace.ids.next("race")
    traced = [trace_block(branch, trace.loop) for branch in branches]
    return merged(ir.Race(node_id, tuple(branch.block for branch in traced), origin=here()), traced)


def _answer_type(annotation: object) -> ir.Type:
    type_ = current().type_of(annotation)
    if checks_itself(annotation):
        message = "an answer can come from a process that cannot run this class's validators"
        raise mistake(message, "use a plain class, and test the answer with `when`")
    return type_
