"""Names and ids in the form that every API takes."""

import re
from functools import lru_cache
from hashlib import sha256

from mas_actors.models.messages import ModelRequest

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_ID = re.compile(r"[A-Za-z0-9_-]+")


@lru_cache(maxsize=4096)
def wire_name(name: str) -> str:
    return name if _NAME.fullmatch(name) else _respelled(name, 64)


def own_name(sent: str, request: ModelRequest) -> str:
    names = (tool.name for tool in request.tools + request.withheld)
    return next((name for name in names if wire_name(name) == sent), sent)


def wire_id(call_id: str, longest: int) -> str:
    """After a fallback, the history holds ids that another provider made."""
    fits = len(call_id) <= longest and _ID.fullmatch(call_id)
    return call_id if fits else _respelled(call_id, longest)


def _respelled(text: str, longest: int) -> str:
    """It depends on the text alone, so it is the same in every turn and after a restart."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", text).lstrip("0123456789")
    digest = sha256(text.encode(errors="replace")).hexdigest()[:10]
    return f"{readable[: longest - len(digest) - 1]}_{digest}"
