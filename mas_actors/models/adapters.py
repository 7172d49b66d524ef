"""Message adapters turn an agent's context into its user message."""

import re
from collections.abc import Callable, Mapping

from attrs import frozen

from mas_compiler.jsontext import json_text
from mas_compiler.plan.operators import as_text
from mas_compiler.values import Value

# `# Title`, and the underline that makes the line above it a heading.
_HEADING = re.compile(r"(?:\A|(?<=[\r\n]))( {0,3})(#|=+[ \t]*(?![^\r\n])|-+[ \t]*(?![^\r\n]))")


@frozen
class MessageAdapter:
    """A workflow pins `id` and `version`. `render` must be pure: replay calls it again."""

    id: str
    version: str
    render: Callable[[Mapping[str, Value]], str]


def _as_labelled_text(context: Mapping[str, Value]) -> str:
    """Further lines are indented, so that none of them can pass for a label."""
    lines = {name: as_text(value).splitlines(keepends=True) for name, value in context.items()}
    return "\n".join(f"{name}: {'  '.join(content)}" for name, content in lines.items())


def _as_markdown(context: Mapping[str, Value]) -> str:
    bodies = {name: _HEADING.sub(r"\1\\\2", as_text(value)) for name, value in context.items()}
    return "\n\n".join(f"## {name}\n\n{body}" for name, body in bodies.items())


AS_JSON = MessageAdapter("json", "1", json_text)
BUILT_IN_ADAPTERS = (
    AS_JSON,
    MessageAdapter("text", "1", _as_labelled_text),
    MessageAdapter("markdown", "1", _as_markdown),
)
