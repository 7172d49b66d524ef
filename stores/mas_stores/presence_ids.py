"""Journals name presences, and a backup takes journals anywhere, so all ids have one form.

It fits a `BIGINT`, and holds the time of its making, to tell whether a restart may have freed it.
"""

import secrets

_RANDOM_BITS = 21


def new_id(now: float) -> str:
    return f"{int(now * 1000) << _RANDOM_BITS | secrets.randbits(_RANDOM_BITS):016x}"


def made_at(presence_id: str) -> float:
    return (int(presence_id, 16) >> _RANDOM_BITS) / 1000
