"""One client's whole conversation: the handshake, then loads and overlapping runs."""

import asyncio
from collections.abc import AsyncIterator
from typing import assert_never

from mas_actors.engine import Engine
from mas_actors.errors import ToolError
from mas_actors.integration import messages
from mas_actors.integration.client import Client
from mas_actors.integration.contracts import describe_errors, describe_tools
from mas_actors.integration.execution import Execution
from mas_actors.integration.messages import VERSION, TooLong, Unusable, decode, fitted
from mas_actors.integration.programs import Programs
from mas_compiler.diagnostics import CompileError


class Fatal(Exception):
    """The client has been told why the conversation cannot go on."""


class Conversation:
    def __init__(self, engine: Engine, client: Client, *, kept: bool) -> None:
        self._engine = engine
        self._client = client
        self._kept = kept
        self._programs = Programs()
        self._is_greeted = False
        self._executions: dict[str, tuple[Execution, asyncio.Task[None]]] = {}

    async def listen(self, lines: AsyncIterator[bytes]) -> None:
        """Until the lines end. Raises `Fatal`."""
        async for line in lines:
            try:
                if message := decode(line):
                    self._take(message)
            except Unusable as unusable:
                self._refuse(str(unusable), fatal=not self._is_greeted)
                self._client.lose_answer_in(line, str(unusable))

    async def cancel_all(self, patience: float) -> None:
        """Waits for the runs' endings, unless their database is out of reach."""
        for execution, _ in self._executions.values():
            execution.cancel()
        if tasks := [task for _, task in self._executions.values()]:
            await asyncio.wait(tasks, timeout=patience)

    def _take(self, message: messages.Message) -> None:
        if not (self._is_greeted or isinstance(message, messages.Handshake)):
            self._refuse("the first message must be a `handshake`", fatal=True)
        match message:
            case messages.Handshake(version):
                self._greet(version)
            case messages.Load(load_id, path):
                self._load(load_id, path)
            case messages.Run():
                self._run(message)
            case messages.ToolResponse(request_id, output):
                self._client.settle(request_id, output)
            case messages.ToolFailure(request_id, error):
                self._client.settle(request_id, ToolError(error))
            case messages.Cancel(execution_id):
                if execution_id in self._executions:
                    self._executions[execution_id][0].cancel()
            case _:
                assert_never(message)

    def _greet(self, version: object) -> None:
        if self._is_greeted:
            self._refuse("there has been a `handshake` already", fatal=True)
        if type(version) is not int or version != VERSION:
            reason = f"`protocol_version` must be {VERSION}, the only one that this server speaks"
            self._client.send("handshake_error", reason=reason)
            raise Fatal(reason)
        self._is_greeted = True
        self._client.send("handshake_ok", protocol_version=VERSION)

    def _load(self, load_id: str, path: object) -> None:
        try:
            tools = describe_tools(self._programs.get(path).document)
            self._client.send("loaded", load_id=load_id, tools=tools)
        except CompileError as error:
            self._client.send("load_error", load_id=load_id, diagnostics=describe_errors(error))
        except TooLong as too_long:
            diagnostic = {"severity": "error", "message": str(too_long)}
            self._client.send("load_error", load_id=load_id, diagnostics=[diagnostic])

    def _run(self, message: messages.Run) -> None:
        if message.execution_id in self._executions:
            # A `run_error` would read as the ending of the execution that has the id.
            self._refuse(f"the execution_id `{message.execution_id}` is active", fatal=False)
            return
        execution = Execution(message, self._engine, self._client, kept=self._kept)
        self._executions[execution.id] = execution, asyncio.create_task(self._perform(execution))

    async def _perform(self, execution: Execution) -> None:
        try:
            await execution.perform(self._programs)
        finally:
            del self._executions[execution.id]

    def _refuse(self, reason: str, *, fatal: bool) -> None:
        self._client.send("protocol_error", reason=fitted(reason), fatal=fatal)
        if fatal:
            raise Fatal(reason)
