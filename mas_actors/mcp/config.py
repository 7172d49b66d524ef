"""Reads a standard `mcpServers` file, or the same as a mapping. No error quotes a value."""

import os
import re
from collections.abc import Mapping
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from attrs import field, frozen
from mcp.server import MCPServer, Server

from mas_actors import errors
from mas_actors.files import read_text
from mas_actors.mcp.masking import Masker
from mas_actors.mcp.names import prefix_of
from mas_compiler.jsontext import JsonNumber, json_text, parse_json
from mas_compiler.mail.modules import Unreadable

STARTUP_TIMEOUT = 60.0  # `npx` and `uvx` may have to download the server first.

_SECTIONS = ("mcpServers", "servers")
_HTTP_TYPES = ("http", "streamable-http", "streamable_http", "streamableHttp")
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


@frozen(repr=False)
class Program:
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str | None


@frozen(repr=False)
class Endpoint:
    url: str
    headers: dict[str, str]
    is_sse: bool


Target: TypeAlias = Program | Endpoint | MCPServer | Server[Any]


@frozen
class ServerConfig:
    name: str
    target: Target
    masker: Masker = field(factory=lambda: Masker(()))
    startup_timeout: float = STARTUP_TIMEOUT


def read_config(given: object) -> dict[str, ServerConfig]:
    """The enabled servers, by the prefix of their tools. Raises `Refused`."""
    configs: dict[str, ServerConfig] = {}
    for name, entry in _entries(given).items():
        if isinstance(entry, MCPServer | Server):
            config = ServerConfig(name, entry)
        elif not isinstance(entry, Mapping):
            raise _refusal(f"MCP server `{name}` must be an object with a `command` or a `url`")
        elif entry.get("disabled"):
            continue
        else:
            config = _Entry(name, entry).read()
        if (other := configs.setdefault(prefix_of(name), config)) is not config:
            message = f"MCP servers `{other.name}` and `{name}` would name their tools alike"
            raise _refusal(f"{message}; rename one")
    return configs


def _entries(given: object) -> Mapping[str, Any]:
    if isinstance(given, str | os.PathLike):
        given = _read_file(os.fspath(given))
    if isinstance(given, Mapping):
        given = next((given[key] for key in _SECTIONS if key in given), given)
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise _refusal('expected MCP servers by name, as in {"mcpServers": {"git": {…}}}')
    return given


def _read_file(path: str) -> Any:
    if path.lstrip().startswith("{"):
        raise _refusal("MCP servers are read from a file; give its path, not its text")
    try:
        return parse_json(read_text(path))
    except Unreadable as cause:
        raise _refusal(f"cannot read the MCP servers in {path}: {cause}") from None
    except ValueError as error:
        raise _refusal(f"{path} is not valid JSON: {error}") from None


class _Entry:
    """One server's settings. Those that only other clients know are ignored."""

    def __init__(self, name: str, entry: Mapping[str, Any]) -> None:
        self._name = name
        self._entry = {key: value for key, value in entry.items() if value is not None}
        self._settings: list[tuple[str, str]] = []

    def read(self) -> ServerConfig:
        kind = self._entry.get("type", "http" if "url" in self._entry else "stdio")
        if kind not in ("stdio", "sse", *_HTTP_TYPES):
            raise self._wrong("`type` must be stdio, http or sse")
        if ("command" in self._entry) == ("url" in self._entry):
            raise self._wrong("give either a `command` or a `url`")
        target = self._program() if kind == "stdio" else self._endpoint(is_sse=kind == "sse")
        timeout = self._entry.get("startupTimeout", STARTUP_TIMEOUT)
        if type(timeout) not in (int, float, JsonNumber) or not 0 < timeout <= 86400:
            raise self._wrong("`startupTimeout` must be a number of seconds, from above 0 to a day")
        return ServerConfig(self._name, target, Masker(self._settings), float(timeout))

    def _program(self) -> Program:
        args, cwd = self._entry.get("args", []), self._entry.get("cwd")
        if not isinstance(args, list | tuple):
            raise self._wrong("`args` must be a list")
        return Program(
            self._text("command", self._entry.get("command")),
            [self._text("args", arg) for arg in args],
            self._table("env"),
            self._text("cwd", cwd) if cwd else None,
        )

    def _endpoint(self, *, is_sse: bool) -> Endpoint:
        url, headers = self._text("url", self._entry.get("url")), self._table("headers")
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise self._wrong("`url` must be like https://host/path")
        self._settings += [
            ("url", url),
            ("password", parts.password or ""),
            *parse_qsl(parts.query),
        ]
        for name, value in headers.items():
            headers[name] = value = value.strip()
            if not _HEADER_NAME.fullmatch(name):
                raise self._wrong("a name in `headers` holds a character that HTTP cannot send")
            if not (value.isascii() and value.isprintable()):
                raise self._wrong(f"the header `{name}` holds a character that HTTP cannot send")
        return Endpoint(url, headers, is_sse)

    def _table(self, key: str) -> dict[str, str]:
        given = self._entry.get(key, {})
        if not isinstance(given, Mapping):
            raise self._wrong(f"`{key}` must be an object of names and values")
        table = {str(name): self._text(f"{key}.{name}", value) for name, value in given.items()}
        self._settings += table.items()
        return table

    def _text(self, where: str, value: object) -> str:
        def expand(reference: re.Match[str]) -> str:
            variable, default = reference.groups()
            if found := os.environ.get(variable):
                self._settings.append((variable, found))
                return found
            if default is None and found is None:
                raise self._wrong(f"`{where}` needs the environment variable {variable}; set it")
            return default or ""

        if isinstance(value, int | float | JsonNumber):
            return json_text(value) if isinstance(value, bool) else str(value)
        if not isinstance(value, str | os.PathLike):
            raise self._wrong(f"`{where}` must be text")
        return _VARIABLE.sub(expand, os.fspath(value))

    def _wrong(self, problem: str) -> errors.Refused:
        return _refusal(f"MCP server `{self._name}`: {problem}")


def _refusal(message: str) -> errors.Refused:
    return errors.Refused(errors.NOT_GRANTED, message)
