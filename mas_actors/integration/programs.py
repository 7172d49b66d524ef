"""Workflow files, compiled and bound once for as long as their text stays the same."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from contextvars import ContextVar
from copy import copy
from pathlib import Path
from typing import Any, Protocol

from attrs import evolve

from mas_actors.files import load, read_text
from mas_actors.models.messages import ModelClient, ModelReply, ModelRequest
from mas_actors.models.simulated import SimulatedModel
from mas_compiler.builder.tools import Tool
from mas_compiler.compile import compile_mail
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.mail.modules import Unreadable
from mas_compiler.text import is_unicode
from mas_compiler.workflow import PythonParts, Workflow

DEFAULT_SECONDS = 300
PROGRAMS_AT_HAND = 64


class Caller(Protocol):
    models: Mapping[str, ModelClient]

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any: ...


# All executions of a program share its bindings, and a run's actors inherit its starter's context.
CALLER: ContextVar[Caller] = ContextVar("caller")


class Program:
    def __init__(self, path: str) -> None:
        """Raises `CompileError`."""
        self._texts: dict[str, str] = {}
        self._bound: dict[frozenset[str], Workflow[Any, Any]] = {}
        self._workflow = self._compile(path)
        self.document = self._workflow.document

    def is_current(self) -> bool:
        """By text, as two saves can share a size and a time."""
        try:
            return all(read_text(path) == text for path, text in self._texts.items())
        except Unreadable:
            return False

    def workflow(self, scripted: Collection[str]) -> Workflow[Any, Any]:
        """One whose tools, and whose `scripted` providers, are those of the `CALLER`."""
        key = frozenset(scripted)
        if key not in self._bound:
            self._bound[key] = workflow = copy(self._workflow)
            tools = {name: _remote_tool(name) for name in self.document.tools}
            workflow.python = PythonParts(tools, {name: _CallersModel(name) for name in key})
            workflow.plan = evolve(workflow.plan, default_caps=_default_caps(workflow))
        return self._bound[key]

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


class _CallersModel(SimulatedModel):
    """As a simulated model, it needs no price to run under a cap on `cost`."""

    def __init__(self, provider: str) -> None:
        self._provider = provider

    async def complete(self, request: ModelRequest) -> ModelReply:
        return await CALLER.get().models[self._provider].complete(request)
