"""Caps and durations."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import TypeAlias, cast

from attrs import field, frozen

from mas_compiler.ir.part import Part, members_of

Caps: TypeAlias = Mapping[str, float]

LARGEST_COUNT = 2**53 - 1
RUN_DEFAULTS: Caps = {
    "model_calls": 100,
    "tool_calls": 1000,
    "activations": 1000,
    "time": 3600,
    "concurrency": 16,
    "trace_bytes": 256 * 2**20,
}
AGENT_DEFAULTS: Caps = {"model_calls": 10, "tool_calls": 20}

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h|d)")
_AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,15})?")


def as_amount(given: str | float | Decimal | None) -> str | None:
    """In Python, a decimal may be a number. What is neither is left for the validator to name."""
    if type(given) in (int, float, Decimal):
        return format(Decimal(str(given)), "f")
    return cast(str | None, given)


@frozen(kw_only=True)
class Limits(Part):
    """The caps that a scope declares. `time` is a duration (`"10m"`), `cost` a decimal."""

    model_calls: int | None = None
    tool_calls: int | None = None
    activations: int | None = None
    time: str | None = None
    concurrency: int | None = None
    trace_bytes: int | None = None
    tokens: int | None = None
    cost: str | None = field(default=None, converter=as_amount)
    tool_rounds: int | None = None
    context_chars: int | None = None
    fan_out: int | None = None
    iterations: int | None = None

    def declared(self) -> dict[str, int | str]:
        return {cap: value for cap in CAPS if (value := getattr(self, cap)) is not None}

    def caps(self) -> dict[str, float]:
        """The declared caps as numbers, with `time` in seconds."""
        return {cap: amount(cap, value) for cap, value in self.declared().items()}


CAPS = tuple(member.name for member in members_of(Limits))


def seconds(duration: object) -> float:
    match = _DURATION.fullmatch(duration) if isinstance(duration, str) else None
    if not match or not float(match[1]):
        raise ValueError("must be a duration above zero, such as 250ms, 30s, 5m, 48h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def amount(cap: str, value: object) -> float:
    """A cap's value as a number. Raises `ValueError`, saying what it must be."""
    if cap == "time":
        return seconds(value)
    if cap == "cost":
        if not isinstance(value, str) or not _AMOUNT.fullmatch(value):
            raise ValueError("must be an amount such as 0.50")
        return float(value)
    # No call could ever start at a concurrency of zero; any other zero forbids something.
    least = 1 if cap == "concurrency" else 0
    if type(value) is not int or not least <= value <= LARGEST_COUNT:
        raise ValueError(f"must be a whole number from {least} to 2^53 - 1")
    return value


def spell_cap(cap: str, value: float) -> str:
    return f"{value:g}s" if cap == "time" else format(Decimal(f"{value:.15g}"), "f")
