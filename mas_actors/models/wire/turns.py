"""For the APIs in which the user and the model must take turns."""

from collections.abc import Iterable

from mas_actors.models.wire.dialect import Json


def alternating(spoken: Iterable[tuple[str, list[Json]]], key: str) -> list[Json]:
    """Joins the parts of neighbours with one role, so a turn's results share a message."""
    turns: list[Json] = []
    for role, parts in spoken:
        if turns and turns[-1]["role"] == role:
            turns[-1][key] += parts
        elif parts:
            turns.append({"role": role, key: parts})
    return turns
