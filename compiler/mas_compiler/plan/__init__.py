"""From a validated document to what the executor walks."""

from mas_compiler.plan.callees import make_plan

__all__ = ["make_plan"]
