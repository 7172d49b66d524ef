"""One activation of an agent: a conversation in which every turn is journaled."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any, TypeAlias

from attrs import frozen

from mas_actors import errors
from mas_actors.actors.approval import require_approval
from mas_actors.actors.memory import Memory
from mas_actors.actors.model_turn import model_turn
from mas_actors.actors.outcomes import CapSpent, Declined, Failure, Parked
from mas_actors.actors.scope import Actor, Scope
from mas_actors.actors.sources import passages_for
from mas_actors.actors.tool_call import call_tool
from mas_actors.journal.events import Kind
from mas_actors.models.bound import BoundAgent
from mas_actors.models.conversation import Conversation
from mas_actors.models.messages import ModelReply, ToolCall
from mas_actors.models.replies import read_answer, read_arguments, reply_from_record
from mas_actors.tools.conversion import check_by_class
from mas_compiler.diagnostics import listing
from mas_compiler.ir.declarations import unique_name
from mas_compiler.plan.model import AgentPlan, GraphPlan, Offer, ToolPlan
from mas_compiler.text import shorten, storable
from mas_compiler.values import Invalid, Value

MAX_REPAIRS = 2
# Turns that are replayed await nothing, and would keep other runs from the event loop.
YIELD_EVERY = 128
NO_MORE_CALLS = "no tool is available; give your final answer now"

Delegate: TypeAlias = Callable[[Scope, str, AgentPlan | GraphPlan, Value], Awaitable[Value]]


@frozen
class Activate:
    """`delegate` runs another agent or a workflow for this one."""

    agent: AgentPlan
    input: Value
    context: dict[str, Value]
    memory: Memory | None
    delegate: Delegate


class AgentActor(Actor[Activate, Value]):
    __slots__ = ("_conversation", "_offers")
    kind = "agent"

    async def receive(self, message: Activate) -> Value:
        agent, frame = message.agent, [self.run.id, message.input]
        bound = self.run.bindings.agents[agent.name]
        offers = {o.name: o for o in agent.offers if not o.guard or o.guard(frame)}
        hidden = [offer.name for offer in agent.offers if offer.name not in offers]
        remembered = await message.memory.recall(self, self.path) if message.memory else ()
        conversation = Conversation(bound, offers, await self._prompt(bound), remembered)
        conversation.fingerprint.add(" ".join([agent.name, *hidden]))
        self._conversation = conversation
        rounds = repairs = 0
        for turn in count(1):
            path = f"{self.path}/turn[{turn}]"
            if not turn % YIELD_EVERY:
                await asyncio.sleep(0)
            record = await model_turn(self, path, conversation, rounds)
            reply = reply_from_record(record)
            had_tools = "had_no_tools" not in record
            self._offers = offers if had_tools else {}
            if calls := conversation.add_reply(reply, had_tools=had_tools):
                rounds += 1
                self.budget.permit("tool_rounds", rounds, path)
                await self._answer_all(calls, path)
                continue
            try:
                return self._accept(reply, bound, path)
            except Invalid as invalid:
                # A fork's source may have had more repairs, from a resume.
                repairs += self._reject(path, invalid) and not record.get("went_on")
                if repairs > MAX_REPAIRS:
                    raise self._give_up(reply, invalid, path) from None
                conversation.ask_for_repair(storable(str(invalid)))
        raise AssertionError("a cap on model calls ends every conversation")

    async def _prompt(self, bound: BoundAgent) -> str:
        agent, context = self.message.agent, self.message.context
        prompt = bound.render(context)
        if agent.sources and (passages := await passages_for(self, self.path, agent, prompt)):
            return bound.render(context | {unique_name("passages", context): passages})
        return prompt

    def _accept(self, reply: ModelReply, bound: BoundAgent, path: str) -> Value:
        # A class may judge differently another day, but the conversation has gone on from here.
        if rejection := self.run.journal.latest("failure", path):
            raise Invalid(rejection.data["message"])
        agent = self.message.agent
        answer = read_answer(reply.text, agent.output)
        output = agent.contract.accept(self.run.id, self.message.input, answer)
        if bound.answer_class:
            check_by_class(output, bound.answer_class)
        if memory := self.message.memory:
            memory.offer(self._conversation.to_remember())
        return output

    def _reject(self, path: str, invalid: Invalid) -> bool:
        """Whether it counts: a retry or a resume brings a fresh allowance of repairs."""
        journal = self.run.journal
        rejection = journal.latest("failure", path)
        rejection = rejection or journal.note("contract.rejected", path, str(invalid))
        return rejection.seq > self.forgiven

    def _give_up(self, reply: ModelReply, invalid: Invalid, path: str) -> Failure:
        message = (
            f"agent `{self.message.agent.name}` gave no valid answer after {MAX_REPAIRS} repairs: "
            f"{invalid}. Its last was {shorten(reply.text, 200)!r}"
        )
        return Failure(errors.INVALID, message, path)

    async def _answer_all(self, calls: list[ToolCall], turn: str) -> None:
        """All approvals are asked for first, so that a person sees them together."""
        placed = {f"{turn}/call[{number}]": call for number, call in enumerate(calls, 1)}
        for path, call in placed.items():
            if (offer := self._offers.get(call.name)) and offer.approval and not self._told(path):
                # Its answer may come during an earlier call, which must not sum that up as its own.
                self.concurrent |= len(calls) > 1
                with suppress(Invalid, Declined, Parked):
                    self._cleared(offer, call, path)
        for path, call in placed.items():
            await self._answer(call, path)

    async def _answer(self, call: ToolCall, path: str) -> None:
        """Every call gets exactly one result: the callee's, or why there is none."""
        if told := self._told(path):
            self._conversation.add_error(call, told)
        elif offer := self._offers.get(call.name):
            try:
                self._conversation.add_result(call, await self._dispatch(offer, call, path))
            except Invalid as invalid:
                self._tell("contract.rejected", call, path, f"invalid arguments: {invalid}")
            except Declined as declined:
                if declined.path != path:
                    raise  # From inside a delegated workflow, whose earlier steps did happen.
                self._tell("failure.caught", call, path, declined.message)
            except CapSpent as spent:
                is_this_call = spent.cap == "tool_calls" and spent.path == path
                if not (is_this_call and self._conversation.agent.answers_on_limit):
                    raise
                self._tell("tool.denied", call, path, NO_MORE_CALLS)
        elif self._offers:
            known = listing(self._offers)
            self._tell("tool.denied", call, path, f"this tool is not available; those are: {known}")
        else:
            self._tell("tool.denied", call, path, NO_MORE_CALLS)

    def _cleared(self, offer: Offer, call: ToolCall, path: str) -> Value:
        """The callee's input, once it is valid and, where that is needed, approved."""
        given = offer.assemble(read_arguments(call), self._bound_arguments(offer, path))
        admitted = offer.callee.contract.admit(self.run.id, given)
        if offer.approval:
            require_approval(self, path, offer, offer.approval, self.message.input, admitted)
        return admitted

    async def _dispatch(self, offer: Offer, call: ToolCall, path: str) -> Value:
        callee, admitted = offer.callee, self._cleared(offer, call, path)
        if isinstance(callee, ToolPlan):
            return await call_tool(self, path, callee, admitted, callee.policy)
        return await self.message.delegate(self, path, callee, admitted)

    def _bound_arguments(self, offer: Offer, path: str) -> dict[str, Any]:
        try:
            arguments: dict[str, Any] = offer.bound([self.run.id, self.message.input])
        except Invalid as invalid:
            # The workflow's own mistake, which the model can neither see nor correct.
            raise Failure(errors.INVALID, f"a bound argument failed: {invalid}", path) from None
        return arguments

    def _told(self, path: str) -> str | None:
        """The error that the model was given for this call, if it was given one."""
        event = self.run.journal.latest("failure", path)
        return str(event.data["message"]) if event and "told" in event.data else None

    def _tell(self, kind: Kind, call: ToolCall, path: str, message: str) -> None:
        told = self.run.journal.note(kind, path, message, tool=call.name, told=True)
        self._conversation.add_error(call, told.data["message"])
