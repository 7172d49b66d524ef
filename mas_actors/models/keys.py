"""API keys: from the environment, then from `.env` in the working folder."""

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from mas_actors.errors import Refused
from mas_actors.files import read_text
from mas_compiler.mail.modules import Unreadable

ENV_FILE = ".env"
BAD_SETTING = "MAIL-CONFIG-002"


def find_key(variables: Sequence[str], provider: str) -> str:
    """The first that is set. Raises `Refused`. No message holds a key, or a line that might."""
    variable, key = _first(variables, os.environ) or _first(variables, _read_env_file()) or ("", "")
    if not key:
        names = " or ".join(variables)
        message = f"provider `{provider}` needs a key: set {names}, or add it to {ENV_FILE}"
        raise Refused(BAD_SETTING, message)
    if not (key.isascii() and key.isprintable()):
        message = f"{variable} holds a character that no key has, such as a curly quote"
        raise Refused(BAD_SETTING, message)
    return key


def _first(variables: Sequence[str], values: Mapping[str, str]) -> tuple[str, str] | None:
    keys = ((variable, values.get(variable, "").strip()) for variable in variables)
    return next(((variable, key) for variable, key in keys if key), None)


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
