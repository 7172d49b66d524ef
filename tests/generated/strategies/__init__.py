"""Hypothesis strategies for valid workflows."""

from generated.strategies.graphs import documents
from generated.strategies.themes import THEMES

__all__ = ["THEMES", "documents"]
