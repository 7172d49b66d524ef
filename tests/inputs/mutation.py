"""Seeded damage to valid inputs. `MAS_FUZZ=100` tries a hundred times as many."""

import json
import os
from copy import deepcopy
from random import Random

EFFORT = int(os.environ.get("MAS_FUZZ", "1"))

# Each stands for text that `json.dumps` would never write.
RAW = ["1e999999999999999999999", "1e400", "-0.0", "9" * 5000, "NaN", "[" * 300 + "]" * 300]
JUNK = [
    *(None, True, False, 0, -1, 1, 0.5, 10**9, 2**63, 2**64, 10**30, "", " ", "x", "0", "²"),
    *("\0", "\ud800", "é\u2028", "${", "http://[", "\n", "[DONE]", [], [None], [[]], [{}], ["x"]),
    *({}, {"type": []}, {"type": "text"}, {"\ud800": 1}, {"": None}),
    *(f"<raw {number}>" for number in range(len(RAW))),
]
STRAY_BYTES = [b"", b"\0", b"\xff", b"\xc3", b"\r", b"\n\n", b'"', b"\\", b"{", b"]", b"data:"]


def chances(rounds):
    """The seed of a failure is the last line that the test printed."""
    for seed in range(rounds * EFFORT):
        try:
            yield Random(seed)
        except GeneratorExit:
            print("seed", seed)
            raise


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def changed(value, random):
    """With a few parts removed, moved, repeated, or replaced by junk."""
    holder = [deepcopy(value)]
    for _ in range(random.randint(1, 3)):
        places = list(places_in(holder))
        (container, key), (other, other_key) = random.choice(places), random.choice(places)
        action = random.random()
        if action < 0.15 and container is not holder:
            del container[key]
        elif action < 0.25 and container is not holder and isinstance(container, list):
            container.insert(key, deepcopy(random.choice(container)))
        else:
            container[key] = deepcopy(other[other_key] if action < 0.4 else random.choice(JUNK))
    return holder[0]


def written(value):
    text = json.dumps(value)
    for number, raw in enumerate(RAW):
        text = text.replace(f'"<raw {number}>"', raw)
    return text.encode()


def torn(content, random):
    start = random.randrange(len(content) + 1)
    end = start + random.choice([0, 1, 1, 10, len(content)])
    return content[:start] + random.choice(STRAY_BYTES) + content[end:]


def damaged(value, random):
    """As the bytes of a JSON text, which may no longer be one."""
    content = written(changed(value, random))
    return torn(content, random) if random.random() < 0.1 else content
