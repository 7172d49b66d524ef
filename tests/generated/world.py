"""What the tools, models and people of generated workflows do.

All of it is pure, so the engine and the reference meet the same world whatever the timing.
"""

from attrs import frozen

from mas_actors import ToolError, ir

INT = ir.Named("Int")


def _declared(effect, retry=None):
    return ir.Tool(ir.Schema((ir.Field("input", INT),)), INT, effect, retry)


TOOLS = {
    "steady_read": _declared("read"),
    "steady_put": _declared("idempotent"),
    "steady_pay": _declared("effectful"),
    "flaky_read": _declared("read", retry=2),
    "flaky_put": _declared("idempotent"),
    "picky_read": _declared("read"),
    "picky_put": _declared("idempotent", retry=1),
    "picky_pay": _declared("effectful"),
    "broken_pay": _declared("effectful"),
}
MODELS = ("eager", "thorough", "curt", "sloppy", "unreliable", "endless")
NEVER_SENT = "never"
SIGNALLED = 7


def response_to(number):
    return (number + 5) % 101


def is_approved(number):
    return number % 3 != 1


def tool_result(name, number, attempt):
    temper = name.partition("_")[0]
    if temper == "flaky" and attempt <= 1 + number % 2:
        raise ConnectionError("try again")
    if temper == "picky" and number % 3 == 2:
        raise ToolError("not this number")
    if temper == "broken" and number % 5 == 4:
        raise ConnectionError("the line went dead")
    return (3 * number + len(name)) % 101


@frozen
class Move:
    """A model's reply: `calls` of (name, number) if there are any, else an answer."""

    calls: tuple = ()
    answer: object = None


class ModelDown(Exception):
    pass


def model_move(model, number, offered, turn, results):
    """`results` are those of the model's calls so far, with `None` for a refusal."""
    if model == "unreliable" and number % 2:
        raise ModelDown
    if model == "sloppy" and turn == 1:
        return Move(answer="no number")
    remaining = [] if model == "curt" else offered[len(results) :]
    if model == "endless":
        remaining = offered
    if model != "eager":
        remaining = remaining[:1]
    if remaining:
        return Move(calls=tuple((name, number + turn) for name in remaining))
    # Weighted, so that results in the wrong order give another answer.
    weighted = sum(place * (result or 0) for place, result in enumerate(results, 1))
    return Move(answer=(number + weighted) % 101)
