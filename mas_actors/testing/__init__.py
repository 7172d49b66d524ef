"""Runs a workflow on the real engine and store, in simulated time and under faults."""

from mas_actors.testing.answering import NO_ANSWER
from mas_actors.testing.crashes import crash_everywhere
from mas_actors.testing.faults import FAULT_KINDS, Fault, FaultKind
from mas_actors.testing.ledger import Call
from mas_actors.testing.replaying import replay
from mas_actors.testing.replies import use
from mas_actors.testing.simulation import Simulation, simulate
from mas_actors.testing.store import Crash, FaultyStore
from mas_actors.testing.stored import export_run
from mas_actors.testing.trial import Trial, Violation

__all__ = [
    "FAULT_KINDS",
    "NO_ANSWER",
    "Call",
    "Crash",
    "Fault",
    "FaultKind",
    "FaultyStore",
    "Simulation",
    "Trial",
    "Violation",
    "crash_everywhere",
    "export_run",
    "replay",
    "simulate",
    "use",
]
