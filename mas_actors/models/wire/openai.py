"""What OpenAI's two APIs share."""

from hashlib import sha256

from mas_actors.models.messages import ModelRequest, ToolSpec, Usage
from mas_actors.models.wire.dialect import Json, present, usage_of
from mas_actors.models.wire.names import wire_name
from mas_actors.models.wire.schemas import Rules, native_schema
from mas_actors.models.wire.server import Server

_AZURE = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_STRICT = Rules(all_required=True)


def is_openai(server: Server) -> bool:
    """Whether OpenAI's own software answers, in one of its regions or on Azure."""
    return server.is_vendor or server.host.endswith((".api.openai.com", *_AZURE))


def headers_for(server: Server) -> dict[str, str]:
    if not server.key:
        return {}
    bearer = {"authorization": f"Bearer {server.key}"}
    return bearer | {"api-key": server.key} if server.host.endswith(_AZURE) else bearer


def common_members(server: Server, request: ModelRequest) -> Json:
    return present(
        model=request.model,
        temperature=request.temperature,
        stream=server.stream or None,
        tool_choice="none" if request.withheld and not request.tools else None,
        prompt_cache_key=_cache_key(request) if server.is_vendor else None,
    )


def function_of(tool: ToolSpec) -> Json:
    description = tool.description or None
    return present(name=wire_name(tool.name), description=description, parameters=tool.input_schema)


def answer_format(server: Server, request: ModelRequest) -> Json | None:
    # A compatible server forces the schema on all output, and so can no longer call a tool.
    if request.tools and not is_openai(server):
        return None
    schema = native_schema(request.output_schema, _STRICT)
    return schema and {"name": "answer", "schema": schema, "strict": True}


def read_usage(usage: Json | None, input_key: str, output_key: str) -> Usage | None:
    if not usage:
        return None
    read, written, total = usage.get(input_key), usage.get(output_key), usage.get("total_tokens")
    if isinstance(read, int) and isinstance(written, int) and isinstance(total, int):
        # Some compatible servers count reasoning in the total alone.
        written = max(written, total - read)
    cache = usage.get(f"{input_key}_details") or {}
    return usage_of(
        read,
        written,
        cached_tokens=cache.get("cached_tokens"),
        cache_write_tokens=cache.get("cache_write_tokens"),
        reasoning_tokens=(usage.get(f"{output_key}_details") or {}).get("reasoning_tokens"),
    )


def _cache_key(request: ModelRequest) -> str:
    """An agent's requests begin alike, so they should reach the same cache."""
    return sha256(f"{request.agent}\n{request.system}".encode()).hexdigest()[:32]
