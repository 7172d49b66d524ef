"""Workflow files, compiled and bound once for as long as their text stays the same."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from pathlib import Path
from typing import Any, Protocol

from attrs import evolve

from mas_actors.files import load, read_text
from mas_actors.models.simulated import Script
from mas_compiler.builder.tools import Tool
from mas_compiler.compile import compile_mail
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.mail.modules import Unreadable
from mas_compiler.text import is_unicode, on_disk
from mas_compiler.workflow import PythonParts, Workflow

DEFAULT_SECONDS = 300
PROGRAMS_AT_HAND = 64


class Caller(Protocol):
    async def call(self, tool: str, arguments: dict[str, Any]) -> Any: ...


# All executions of a program share its bindings, and a run's actors inherit its starter's context.
CALLER: ContextVar[Caller] = ContextVar("caller")


class Program:
    def __init__(self, path: str) -> None:
        """Raises `CompileError`."""
        self._texts: dict[str, str] = {}
        self._workflow = workflow = self._compile(path)
        self.document = workflow.document
        workflow.python = PythonParts({name: _remote_tool(name) for name in self.document.tools})
        workflow.plan = evolve(workflow.plan, default_caps=_default_caps(workflow))

    def is_current(self) -> bool:
        """By text, as two saves can share a size and a time."""
        try:
            return all(read_text(path) == text for path, text in self._texts.items())
        except Unreadable:
            return False

    def workflow(self, scripts: Mapping[str, Script]) -> Workflow[Any, Any]:
        """One whose tools are the `CALLER`'s. Only executions without scripts can share it."""
        if not scripts:
            return self._workflow
        scripted = copy(self._workflow)
        scripted.python = evolve(scripted.python, clients=scripts)
        return scripted

    def _compile(self, path: str) -> Workflow[Any, Any]:
        with suppress(Unreadable):  # `load` says why.
            if Path(path).suffix.lower() == ".mail":
                return compile_mail(path, self._read(path), self._read)
            if Path(path).suffix.lower() == ".json":
                self._read(path)
        return load(path)

    def _read(self, path: str) -> str:
        self._texts[path] = text = read_text(path)
        return text


class Programs:
    def __init__(self) -> None:
        self._by_path: dict[str, Program] = {}

    def get(self, path: object) -> Program:
        """Raises `CompileError`."""
        if not (isinstance(path, str) and path and "\0" not in path and is_unicode(path)):
            message, hint = "`path` must be a file's path", "give the path of a .mail file"
            raise CompileError([Diagnostic("MAIL-IMPORT-NOT-FOUND", message, hint)])
        path = on_disk(path)
        known = self._by_path.pop(path, None)
        self._by_path[path] = program = known if known and known.is_current() else Program(path)
        if len(self._by_path) > PROGRAMS_AT_HAND:
            del self._by_path[next(iter(self._by_path))]
        return program


def _default_caps(workflow: Workflow[Any, Any]) -> dict[str, float]:
    """As any default does, the protocol's rises to fit a larger cap declared inside the run."""
    largest = workflow.findings.largest_caps["workflow", workflow.name]
    return {**workflow.plan.default_caps, "time": max(DEFAULT_SECONDS, largest.get("time", 0))}


def _remote_tool(name: str) -> Tool[..., Any]:
    async def call(**arguments: Any) -> Any:
        return await CALLER.get().call(name, arguments)

    return Tool(call, name=name)
