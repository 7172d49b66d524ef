"""Lists in the input that a fork was given with items corrected, added or removed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from attrs import frozen

from mas_actors.fork.places import Place
from mas_actors.journal.fingerprints import fingerprint
from mas_compiler.jsontext import encode_json
from mas_compiler.values import Value


@frozen
class EditedBatch:
    """Places in the source's list.

    whole:   that of the list itself
    dropped: those of the items that the fork's list lacks
    equals:  by the index of each item in the fork's list, those of the items that equal it
    """

    whole: Place
    dropped: list[Place]
    equals: dict[str, list[Place]]


def edited_batches(old: Any, new: Value) -> Iterator[tuple[str, EditedBatch]]:
    """Each with the fingerprint of the new list."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() & new.keys():
            yield from edited_batches(old[name], new[name])
    elif isinstance(old, list) and isinstance(new, list) and fingerprint(old) != fingerprint(new):
        yield fingerprint(new), _compare(old, new)


def _compare(old: list[Any], new: list[Value]) -> EditedBatch:
    whole = (fingerprint(old),)
    places: defaultdict[bytes, list[Place]] = defaultdict(list)
    for index, item in enumerate(old):
        places[encode_json(item)].append((*whole, f"[{index}]"))
    items = [encode_json(item) for item in new]
    dropped = [place for item in places.keys() - items for place in places[item]]
    equals = {f"[{index}]": places.get(item, []) for index, item in enumerate(items)}
    return EditedBatch(whole, dropped, equals)
