"""One call of a tool: the only place where an effect leaves the process."""

import asyncio
import hashlib
from collections.abc import Awaitable
from concurrent.futures import Future
from functools import partial
from traceback import walk_tb
from typing import Any

from attrs import evolve, frozen

from mas_actors import errors
from mas_actors.actors.approval import require_approval_of_repeat
from mas_actors.actors.cancellation import Interruptible, Overdue
from mas_actors.actors.outcomes import (
    INTERRUPTIONS,
    Aborted,
    Declined,
    Failure,
    Final,
    Parked,
    Uncertain,
)
from mas_actors.actors.reservation import Reservation
from mas_actors.actors.scope import Actor, Scope
from mas_actors.actors.supervision import supervise
from mas_actors.journal.events import Event
from mas_actors.logs import RunLog
from mas_actors.tools.bound import BoundTool
from mas_compiler.plan.model import Policy, ToolPlan
from mas_compiler.values import Invalid, Value
from mas_stores import Unavailable

ANNOUNCE_AGAIN_AFTER = 0.1

_OUTLIVE_CANCELLATION = frozenset(
    ("to_thread", "run_in_executor", "run_sync_in_worker_thread", "wrap_future", "shield")
)


@frozen
class CallTool:
    """`is_paid_for`: a crash lost this read, and calling it again is not charged."""

    tool: ToolPlan
    args: Value
    attempt: int
    timeout: float | None
    is_paid_for: bool


def call_tool(
    scope: Scope, path: str, tool: ToolPlan, args: Value, policy: Policy
) -> Awaitable[Value]:
    """The recorded result, else a new call's. Raises `Invalid` if the arguments are refused."""
    if fork := scope.run.fork:
        reused = fork.reuse_call(scope, path, tool, args)
        if reused and "error" in reused.data:
            raise _failure_in(reused)  # It is what the source's retries came to.
        if not reused:
            require_approval_of_repeat(scope, path, tool, args)
    if policy.restarts:
        attempt = partial(call_tool, path=path, tool=tool, args=args, policy=policy.once())
        return supervise(scope, path, policy, attempt)
    call = CallTool(tool, args, 1, policy.timeout, False)
    if last := scope.run.journal.latest("tool", path):
        return _call_again(scope, last, call)
    return ToolCallActor(scope, path).ask(call)


async def _call_again(scope: Scope, last: Event, call: CallTool) -> Value:
    if "output" in last.data:
        return call.tool.contract.check_output(last.data["output"])
    _raise_if_it_stands(last, scope)
    is_lost_read = last.kind == "tool.started" and call.tool.declared.effect == "read"
    again = evolve(call, attempt=last.data["attempt"] + 1, is_paid_for=is_lost_read)
    return await ToolCallActor(scope, last.path).ask(again)


def _raise_if_it_stands(last: Event, scope: Scope) -> None:
    if last.kind == "tool.uncertain":
        raise Parked
    # After an operator's word the effect may have happened, so no resume or retry may repeat it.
    if last.kind == "tool.failed" and (last.seq > scope.forgiven or last.data.get("resolved")):
        raise _failure_in(last)


def _failure_in(ending: Event) -> Failure:
    error = ending.data["error"]
    if ending.data.get("resolved"):
        return Final(**error)
    return Declined(error["message"], ending.path) if ending.data["declined"] else Failure(**error)


class ToolCallActor(Actor[CallTool, Value]):
    __slots__ = ("_thread",)
    kind = "tool"

    async def receive(self, message: CallTool) -> Value:
        bound = self.run.bindings.tools[message.tool.name]
        arguments = bound.arguments(message.args)
        if bound.wants_context:
            arguments["ctx"] = CallContext(self)
        self._thread: Future[None] | None = None
        reservation = Reservation(self, "tool_calls")
        try:
            intent = await self._declare(reservation)
            if observer := self.run.journal.observer:
                observer.enter(intent)
            grace = self.run.host.grace if message.tool.declared.effect == "effectful" else 0
            try:
                with Interruptible(self.cancellation, grace, message.timeout):
                    if intercept := self.run.host.intercept:
                        returned = await intercept(
                            self, intent, partial(self._call, bound, arguments)
                        )
                    else:
                        returned = await self._call(bound, arguments)
                output = bound.output(self.run.id, message.args, returned)
            except INTERRUPTIONS:
                raise
            except BaseException as error:
                raise await self._ending(error, intent.data) from None
            return self._complete(output)
        finally:
            reservation.settle()

    async def _declare(self, reservation: Reservation) -> Event:
        """Returns once the call may be made."""
        journal, call = self.run.journal, self.message
        await reservation.take(self.path, is_paid_for=call.is_paid_for)
        name, effect = call.tool.name, call.tool.declared.effect
        data = {"tool": name, "args": call.args, "effect": effect, "attempt": call.attempt}
        intent = journal.add("tool.started", self.path, data)
        self.budget.keep(call.args)
        if effect == "read" and intent.time < journal.trusted_until and not journal.is_far_ahead:
            journal.flush()
        else:
            await journal.sync()
        if self.cancellation.reason:
            reservation.refund()
            raise self._abort()
        return intent

    def _call(self, bound: BoundTool, arguments: dict[str, Any]) -> Awaitable[Any]:
        if bound.is_async:
            answer: Awaitable[Any] = bound.function(**arguments)
            return answer
        self._thread = Future()
        return bound.in_thread(arguments, self._thread)

    def _complete(self, output: Value) -> Value:
        journal, call = self.run.journal, self.message
        journal.add("tool.completed", self.path, {"attempt": call.attempt, "output": output})
        self.budget.keep(output)
        totals, is_effectful = journal.totals, call.tool.declared.effect == "effectful"
        if is_effectful and self.cancellation.is_overdue(totals.clock.now()):
            totals.late_effects = (*totals.late_effects, self.path)
        return output

    async def _ending(self, error: BaseException, intent: dict[str, Any]) -> Exception:
        is_declined = isinstance(error, errors.ToolError)
        if intent["effect"] == "effectful" and not is_declined:
            return await self._doubt(intent, self._explain(error), error)
        if self.cancellation.reason:
            return self._abort()  # Whatever it raised, it may only be answering the cancellation.
        if is_declined:
            return self._fail(Declined(str(error) or "the tool declined", self.path))
        return self._fail(self._explain(error))

    def _explain(self, error: BaseException) -> Failure:
        call, code = self.message, errors.INVALID
        match error:
            case Aborted():
                what = f"was still running after {self.cancellation.reason}"
            case Overdue():
                self.cancellation.cancel("it timed out")  # So that a thread can see it.
                code, what = errors.TIMED_OUT, f"took longer than {call.timeout:g}s"
            case Invalid():
                what = f"returned an invalid result: {error}"
                self.run.journal.note("contract.rejected", self.path, str(error))
            case _:
                what = f"raised {type(error).__name__}: {error}"
                RunLog(self.run.id).info("tool %s raised", call.tool.name, exc_info=error)
        return Failure(code, f"tool `{call.tool.name}` {what}", self.path)

    def _abort(self) -> Aborted:
        self.run.journal.add("tool.aborted", self.path, {"attempt": self.message.attempt})
        return Aborted()

    def _fail(self, failure: Failure) -> Failure:
        data = {
            "attempt": self.message.attempt,
            "error": failure.to_json(),
            "declined": isinstance(failure, Declined),
        }
        self.run.journal.add("tool.failed", self.path, data)
        return failure

    async def _doubt(
        self, intent: dict[str, Any], failure: Failure, error: BaseException
    ) -> Uncertain:
        holder = await self._announce_thread()
        if not self._thread and _left_a_thread_behind(error):
            holder = self.run.journal.totals.owner
        self.run.inbox.doubt(self.path, intent, failure.message, holder)
        message = f"{failure.message}. Whether it took effect is unknown, so it waits for `resolve`"
        return Uncertain(message, self.path, had_siblings=self.concurrent)

    async def _announce_thread(self) -> str | None:
        """A thread cannot be stopped. While it lives, `resolve --retry` must be able to tell."""
        thread = self._thread
        while thread and not (thread.cancel() or thread.done()):
            try:
                presence = await self.run.host.store.claims.announce()
                break
            except Unavailable:
                await asyncio.sleep(ANNOUNCE_AGAIN_AFTER)
        else:
            return None
        thread.add_done_callback(lambda _: presence.end())
        return presence.id


def _left_a_thread_behind(error: BaseException) -> bool:
    """Whether a coroutine was cut off in code that starts work which no cancellation stops."""
    cause = error.__context__
    while cause:
        frames = walk_tb(cause.__traceback__) if isinstance(cause, asyncio.CancelledError) else ()
        if any(_OUTLIVE_CANCELLATION.intersection(frame.f_code.co_names) for frame, _ in frames):
            return True
        cause = cause.__context__
    return False


def idempotency_key(nonce: str, path: str) -> str:
    return hashlib.sha256(f"{nonce}/{path}".encode()).hexdigest()[:32]


class CallContext:
    """The `ctx` that a tool may ask for."""

    def __init__(self, actor: ToolCallActor) -> None:
        self._actor = actor
        self.run_id = actor.run.id
        self.path = actor.path
        self.attempt = actor.message.attempt
        self.deps = actor.run.host.deps

    @property
    def idempotency_key(self) -> str:
        run = self._actor.run
        inherited = run.fork.idempotency_keys.get(self.path) if run.fork else None
        return inherited or idempotency_key(run.nonce, self.path)

    @property
    def cancelled(self) -> bool:
        return self._actor.cancellation.reason is not None
