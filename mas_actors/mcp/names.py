"""What servers, their tools and their arguments are called in a workflow.

A tool is `server__tool`. The server's part never holds the separator, so the name alone says
where a call goes, whichever other servers exist or are down.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

SEPARATOR = "__"
LONGEST_NAME = 64  # All that model providers accept.
LONGEST_PREFIX = 24

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_identifier(name: object) -> bool:
    return isinstance(name, str) and _IDENTIFIER.fullmatch(name) is not None


def prefix_of(server: str) -> str:
    words = "_".join(re.findall(r"[A-Za-z0-9]+", server))
    prefix = words if is_identifier(words) else f"mcp{words}"
    if not words or len(prefix) > LONGEST_PREFIX:
        prefix = _fingerprinted(prefix, server, LONGEST_PREFIX).replace(SEPARATOR, "_")
    return prefix + SEPARATOR


def identifiers(
    names: Iterable[str], prefix: str = "", taken: Iterable[str] = ()
) -> dict[str, str]:
    """Each name's identifier. Names that would share one all lose it, so it never moves."""
    spellings = {name: _spell(prefix + name) for name in names}
    uses = Counter([*spellings.values(), *taken])
    for name, spelling in spellings.items():
        if uses[spelling] > 1 or len(spelling) > LONGEST_NAME or not name.isascii():
            spellings[name] = _fingerprinted(spelling, name, LONGEST_NAME)
    return spellings


def type_name(words: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", words))


def _spell(name: str) -> str:
    spelling = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return spelling if is_identifier(spelling) else f"_{spelling}"


def _fingerprinted(spelling: str, name: str, longest: int) -> str:
    fingerprint = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{spelling[: longest - len(fingerprint) - 1]}_{fingerprint}"
