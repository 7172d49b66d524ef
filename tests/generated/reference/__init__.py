"""A naive interpreter of the IR. It shares the IR's classes with the engine, and nothing else.

It does one thing at a time. Where timing would decide, it makes a choice, and it is run again
for every way of choosing.
"""

from generated.reference.history import Failed, Outcome
from generated.reference.interpreter import permitted_outcomes
from generated.reference.mishaps import Mishaps

__all__ = ["Failed", "Mishaps", "Outcome", "permitted_outcomes"]
