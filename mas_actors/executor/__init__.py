"""The one executor. It walks a plan, and takes from the journal whatever is recorded there.

A live run and a recovered one take the same walk. Everything here is a pure function of the
run's input and its recorded events, so nothing else needs to be saved.
"""

# Importing these registers the code for each kind of node.
from mas_actors.executor import branches, loops, steps, waits
from mas_actors.executor.workflows import NO_STATE, RunWorkflow, run_workflow

__all__ = ["NO_STATE", "RunWorkflow", "branches", "loops", "run_workflow", "steps", "waits"]
