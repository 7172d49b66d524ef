"""A durable, typed execution engine for multi-agent workflows."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mas_actors.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `mas-actors validate` need not import the engine."""
    if not find_spec(f"mas_actors.{name}"):
        api = import_module("mas_actors.api")
        if name in api.__all__ or name == "__all__":
            return getattr(api, name)
    raise AttributeError(f"module 'mas_actors' has no attribute {name!r}")
