"""One request to a model: the only place where tokens are spent."""

from functools import partial
from typing import Any

from mas_actors import errors
from mas_actors.actors.allowance import Allowance
from mas_actors.actors.cancellation import Interruptible, Overdue
from mas_actors.actors.outcomes import INTERRUPTIONS, Aborted, Failure, Transient, Unserved
from mas_actors.actors.scope import Scope
from mas_actors.journal.watching import Draft
from mas_actors.logs import RunLog
from mas_actors.models.conversation import Conversation
from mas_actors.models.messages import CUT_OFF, MODEL_FAILED, MODEL_REFUSED, ModelError, Usage
from mas_actors.models.prices import cost_of
from mas_actors.models.replies import reply_to_record, usage_to_record
from mas_actors.models.sizes import CHARS_PER_TOKEN, chars_in
from mas_compiler.text import storable
from mas_compiler.values import Invalid

# Replay renders the prompt again. Only its start is recorded, for people to read.
PROMPT_CHARS_SHOWN = 2000


class ModelCall:
    __slots__ = ("_allowance", "_conversation", "_model", "_path", "_scope", "_tokens_used")

    def __init__(self, scope: Scope, path: str, conversation: Conversation) -> None:
        self._scope = scope
        self._path = path
        self._conversation = conversation
        self._model = conversation.model
        self._allowance = Allowance(scope, conversation)
        self._tokens_used: int | None = None

    async def make(self, rounds: int) -> dict[str, Any]:
        """The reply's record. `rounds` of tool calls came before."""
        scope, gate, admission = self._scope, self._model.gate, None
        scope.budget.permit("context_chars", self._conversation.chars, self._path)
        try:
            await self._allowance.take(self._path)
            offers_tools = self._may_offer_tools(rounds)
            try:
                if gate:
                    scope.run.journal.flush()
                    with Interruptible(scope.cancellation):
                        admission = await gate.enter(self._conversation.chars // CHARS_PER_TOKEN)
            except Aborted:
                self._allowance.refund()
                raise
            return await self._send(offers_tools=offers_tools)
        finally:
            if gate and admission:
                gate.leave(admission, self._tokens_used)
            self._allowance.settle()
            if self._allowance.has_overrun:
                await self._allowance.check_caps(self._path)

    def _may_offer_tools(self, rounds: int) -> bool:
        if not self._conversation.agent.answers_on_limit:
            return True
        budget = self._scope.budget
        is_out_of_calls = budget.exhausted("tool_calls") or budget.refuses(
            "tool_rounds", rounds + 1
        )
        return not (is_out_of_calls or self._allowance.is_last())

    async def _send(self, *, offers_tools: bool) -> dict[str, Any]:
        scope, path, conversation = self._scope, self._path, self._conversation
        journal, watches = scope.run.journal, scope.run.host.watches
        intent = journal.add("model.requested", path, self._intent())
        await journal.sync()
        if scope.cancellation.reason:
            self._allowance.refund()
        draft = watches.begin_draft(scope.run.id, intent)
        max_tokens = self._allowance.max_tokens
        request = conversation.request(max_tokens, draft.add, offers_tools=offers_tools)
        try:
            with (
                Interruptible(scope.cancellation, 0, self._model.policy.timeout),
                journal.observing(intent),
            ):
                send = partial(self._model.client(journal.totals).complete, request)
                intercept = scope.run.host.intercept
                reply = await (intercept(scope, intent, send) if intercept else send())
            record = reply_to_record(reply)
        except INTERRUPTIONS:
            raise
        except BaseException as error:
            raise self._ending(error, draft) from None
        finally:
            watches.end_draft(draft)
        estimate = Usage(conversation.chars // CHARS_PER_TOKEN, chars_in(reply) // CHARS_PER_TOKEN)
        record["estimated_tokens"] = estimate.input_tokens + estimate.output_tokens
        self._model.unseen.doubt = 0
        if reply.usage:
            self._learn_from(reply.usage)
        record |= self._bill(reply.usage or estimate)
        if self._model is not conversation.agent.models[0]:
            record["is_fallback"] = True
        if not offers_tools:
            record["had_no_tools"] = True
        journal.add("model.responded", path, record)
        scope.budget.keep(record)
        for warning in reply.warnings:
            journal.note("warning", path, warning, code="MAIL-WARN")
        return record

    def _intent(self) -> dict[str, Any]:
        model, prompt = self._model, self._conversation.opening.text
        intent: dict[str, Any] = {
            "agent": self._conversation.agent.name,
            "provider": model.provider,
            "model": model.id,
            "digest": str(self._conversation.fingerprint),
        }
        if model.api:
            intent["api"] = model.api
        if self._allowance.max_tokens:
            intent["max_tokens"] = self._allowance.max_tokens
        if self._path.endswith("/turn[1]"):
            intent |= {"prompt": storable(prompt[:PROMPT_CHARS_SHOWN]), "prompt_chars": len(prompt)}
        return intent

    def _learn_from(self, usage: Usage) -> None:
        """A bill past our bound shows a hidden prompt, which later requests must reserve for."""
        conversation, tokens = self._conversation, usage.input_tokens + usage.output_tokens
        if not conversation.is_measured and usage.input_tokens > conversation.most_tokens:
            self._model.unseen.hidden = usage.input_tokens - conversation.chars // CHARS_PER_TOKEN
        if self._allowance.is_overrun_by(tokens):
            message = (
                f"provider `{self._model.provider}` billed {tokens} tokens, more than was reserved"
            )
            self._scope.run.journal.note("warning", self._path, message, code="MAIL-WARN")

    def _bill(self, usage: Usage) -> dict[str, Any]:
        """Returns what to record of the cost."""
        cost = cost_of(usage, self._model.tariff)
        self._tokens_used = usage.input_tokens + usage.output_tokens
        self._allowance.bill(self._tokens_used, cost)
        return {} if cost is None else {"cost": format(cost, "f")}

    def _ending(self, error: BaseException, draft: Draft) -> Aborted | Failure:
        """Text that had arrived is kept for people to read. No model or step ever gets it."""
        scope, data = self._scope, {}
        if isinstance(error, ModelError) and error.usage:
            self._learn_from(error.usage)
            data = {"usage": usage_to_record(error.usage)} | self._bill(error.usage)
        if draft.pieces:
            data |= {"text": "".join(draft.pieces), "incomplete": True}
            scope.budget.keep(data)
        if scope.cancellation.reason:
            scope.run.journal.add("model.aborted", self._path, data)
            return Aborted()
        failure = self._explain(error)
        scope.run.journal.add("model.failed", self._path, data | {"error": failure.to_json()})
        return failure

    def _explain(self, error: BaseException) -> Failure:
        who, path = f"provider `{self._model.provider}`", self._path
        match error:
            case Invalid():
                return Unserved(errors.INVALID, f"{who} returned an invalid reply: {error}", path)
            case Overdue():
                message = f"{who} took longer than {self._model.policy.timeout:g}s"
                return Transient(errors.TIMED_OUT, message, path)
            case ModelError(code=code) if code == CUT_OFF and self._allowance.lowered_by:
                return self._allowance.lowered_by
            case ModelError(code=code) if code in (CUT_OFF, MODEL_REFUSED):
                return Failure(code, f"{who}: {error}", path)
            case ModelError(retry_after=None):
                return Unserved(error.code, f"{who}: {error}", path)
            case ModelError():
                failure = Transient(error.code, f"{who}: {error}", path)
                failure.delay = error.retry_after or 0
                return failure
        RunLog(self._scope.run.id).info("%s raised", who, exc_info=error)
        return Unserved(MODEL_FAILED, f"{who} raised {type(error).__name__}: {error}", path)
