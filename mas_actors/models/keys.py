"""API keys: from the environment, then from `.env` in the working folder."""

import io
import os
from pathlib import Path

from mas_actors.errors import Refused
from mas_actors.files import read_text
from mas_compiler.mail.modules import Unreadable

ENV_FILE = ".env"


def find_key(variable: str, provider: str) -> str:
    """Raises `Refused`. No message holds a key, or a line that might."""
    key = (os.environ.get(variable) or _read_env_file().get(variable) or "").strip()
    if not key:
        message = f"provider `{provider}` needs a key: set {variable}, or add it to {ENV_FILE}"
        raise Refused("MAIL-CONFIG-002", message)
    if not (key.isascii() and key.isprintable()):
        message = f"{variable} holds a character that no key has, such as a curly quote"
        raise Refused("MAIL-CONFIG-002", message)
    return key


def _read_env_file() -> dict[str, str]:
    from dotenv.parser import parse_stream

    if not Path(ENV_FILE).is_file():
        return {}
    try:
        text = read_text(ENV_FILE)
    except Unreadable as cause:
        raise Refused("MAIL-ENV-001", f"cannot read {ENV_FILE}: {cause}") from None
    values = {}
    for entry in parse_stream(io.StringIO(text)):
        written = entry.original.string
        line = entry.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if entry.error and "=" in written and ('"' in written or "'" in written):
            raise Refused("MAIL-ENV-002", f"{ENV_FILE}:{line}: close the value's quotes")
        if entry.error or (entry.key and entry.value is None):
            raise Refused("MAIL-ENV-001", f"{ENV_FILE}:{line}: expected NAME=value")
        if entry.key and entry.value:
            values[entry.key] = entry.value
    return values
