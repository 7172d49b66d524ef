"""Forks: new runs that take from an ended run whatever they would only do again."""
