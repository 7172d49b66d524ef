"""Everything that `mas_actors` exports."""

from mas_actors.engine import Engine
from mas_actors.errors import Refused, RunFailed, RunWaiting, ToolError
from mas_actors.files import load, load_provider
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
from mas_actors.outline import Outline
from mas_actors.redaction import REDACTED
from mas_actors.views import Pending, RunSummary, RunView, WaitingRun
from mas_compiler import ir
from mas_compiler.bounds import Bounds, bounds
from mas_compiler.builder.agents import Agent, allow
from mas_compiler.builder.control import Caught, fail, let, parallel, switch, try_, when
from mas_compiler.builder.functions import (
    contains,
    join,
    largest,
    length,
    not_,
    or_else,
    quotient,
    record,
    remainder,
    run_id,
    select,
    smallest,
    total,
)
from mas_compiler.builder.loops import each, keep_if, loop
from mas_compiler.builder.models import Model, Provider
from mas_compiler.builder.tools import Tool, ToolContext, tool
from mas_compiler.builder.waits import ask, race, receive, sleep
from mas_compiler.builder.workflows import child, workflow
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.ir import Limits, Price
from mas_compiler.mermaid import mermaid
from mas_compiler.registry import Catalog, Registry, validate
from mas_compiler.templates import Template
from mas_compiler.workflow import Workflow
from mas_stores import StoreError

__all__ = [
    "REDACTED",
    "Agent",
    "Bounds",
    "Catalog",
    "Caught",
    "CompileError",
    "Diagnostic",
    "Engine",
    "Event",
    "Limits",
    "MessageAdapter",
    "Model",
    "ModelClient",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "Outline",
    "Pending",
    "Price",
    "Provider",
    "Refused",
    "Registry",
    "RunFailed",
    "RunHandle",
    "RunSummary",
    "RunView",
    "RunWaiting",
    "StoreError",
    "Template",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "WaitingRun",
    "Workflow",
    "allow",
    "ask",
    "bounds",
    "child",
    "contains",
    "each",
    "fail",
    "ir",
    "join",
    "keep_if",
    "largest",
    "length",
    "let",
    "load",
    "load_provider",
    "loop",
    "mermaid",
    "not_",
    "or_else",
    "parallel",
    "quotient",
    "race",
    "receive",
    "record",
    "remainder",
    "run_id",
    "select",
    "sleep",
    "smallest",
    "switch",
    "tool",
    "total",
    "try_",
    "validate",
    "when",
    "workflow",
]
