"""What a server answered, as the value that the tool is declared to give."""

import json
from contextlib import suppress
from typing import Any

from mcp import types

from mas_actors.mcp.masking import Masker
from mas_compiler import ir
from mas_compiler.jsontext import parse_json

MAX_RESULT_CHARS = 4 * 2**20


def value_of(result: types.CallToolResult, declared: ir.Type, masker: Masker) -> Any:
    """For the value checker to judge. Raises `OverflowError` if it is too long."""
    text, structured = text_of(result), result.structured_content
    is_text = declared == ir.STRING or structured is None
    if (length := len(text if is_text else spelt_as_json(structured))) > MAX_RESULT_CHARS:
        message = f"the result has {length:,} characters, and the limit is {MAX_RESULT_CHARS:,}"
        raise OverflowError(message)
    if declared == ir.Schema():
        return {}
    value = text if is_text else structured
    if declared != ir.STRING:
        # The client reads fractions as floats. Text that says the same still has every digit.
        with suppress(ValueError, RecursionError):
            if structured is None or json.loads(text) == structured:
                value = parse_json(text)
    return masker.data(value)


def text_of(result: types.CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return spelt_as_json(result.structured_content)
    return "\n".join(map(_as_text, result.content))


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, left out]"
        case types.ResourceLink():
            return f"[link to {block.name}: {block.uri}]"
        case _:
            return f"[{block.mime_type} content, left out]"


def spelt_as_json(value: object) -> str:
    """Unlike `json_text`, it takes whatever a server sent, such as a huge integer."""
    return json.dumps(value, ensure_ascii=False)
