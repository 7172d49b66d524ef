"""A durable, typed execution engine for multi-agent workflows."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mas_actors.api import *  # noqa: F403

# `api` has every name. These, which run workflows from files, are found without loading it all.
_SHORTCUTS = {
    "mas_actors.engine": ("Engine",),
    "mas_actors.errors": ("Refused", "RunFailed", "RunWaiting", "ToolError"),
    "mas_actors.files": ("load",),
    "mas_actors.handle": ("RunHandle",),
    "mas_actors.journal.events": ("Event",),
    "mas_actors.models.messages": (
        "ModelClient",
        "ModelError",
        "ModelReply",
        "ModelRequest",
        "ToolCall",
        "ToolResult",
        "ToolSpec",
        "Usage",
        "UserMessage",
    ),
    "mas_compiler.builder.tools": ("Tool", "ToolContext", "tool"),
    "mas_compiler.diagnostics": ("CompileError",),
    "mas_compiler.workflow": ("Workflow",),
}


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `mas-actors validate` need not import the engine."""
    for module, names in _SHORTCUTS.items():
        if name in names:
            return getattr(import_module(module), name)
    if not find_spec(f"mas_actors.{name}"):
        api = import_module("mas_actors.api")
        if name in api.__all__ or name == "__all__":
            return getattr(api, name)
    raise AttributeError(f"module 'mas_actors' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(import_module("mas_actors.api").__all__)
