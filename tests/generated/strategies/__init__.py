"""Hypothesis strategies for valid workflows."""

from generated.strategies.graphs import documents

__all__ = ["documents"]
