"""Hypothesis strategies for valid workflows."""

from generated.strategies.graphs import document_from, documents
from generated.strategies.themes import THEMES

__all__ = ["THEMES", "document_from", "documents"]
