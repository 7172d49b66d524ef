"""Everything that `mas_actors` exports."""

from mas_actors.engine import Engine
from mas_actors.errors import Refused, RunFailed, RunWaiting, ToolError
from mas_actors.files import load
from mas_actors.handle import RunHandle
from mas_actors.journal.events import Event
from mas_actors.models.adapters import MessageAdapter
from mas_actors.models.messages import (
    ModelClient,
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)
from mas_actors.views import Pending, RunSummary, RunView
from mas_compiler import ir
from mas_compiler.builder.tools import Tool, ToolContext, tool
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.ir import Limits
from mas_compiler.workflow import Workflow
from mas_stores import StoreError

__all__ = [
    "CompileError",
    "Diagnostic",
    "Engine",
    "Event",
    "Limits",
    "MessageAdapter",
    "ModelClient",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "Pending",
    "Refused",
    "RunFailed",
    "RunHandle",
    "RunSummary",
    "RunView",
    "RunWaiting",
    "StoreError",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "Workflow",
    "ir",
    "load",
    "tool",
]
