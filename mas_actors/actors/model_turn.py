"""One turn of a conversation: the recorded reply, or a request for a new one."""

import logging
from functools import partial

from mas_actors import errors
from mas_actors.actors.cancellation import Interruptible
from mas_actors.actors.outcomes import INTERRUPTIONS, Aborted, Failure, Transient
from mas_actors.actors.reservation import Reservation
from mas_actors.actors.scope import Scope
from mas_actors.actors.supervision import supervise
from mas_actors.models.bound import BoundAgent
from mas_actors.models.conversation import Conversation
from mas_actors.models.messages import MODEL_FAILED, ModelError, ModelReply
from mas_actors.models.replies import reply_from_record, reply_to_record
from mas_compiler.plan.model import Policy
from mas_compiler.values import Invalid

logger = logging.getLogger("mas_actors")

ON_TRANSIENT_FAULT = Policy(restarts=2)


async def model_turn(
    scope: Scope, path: str, agent: BoundAgent, conversation: Conversation
) -> ModelReply:
    if recorded := scope.run.journal.latest("model", path):
        return reply_from_record(recorded.data)
    request = partial(_request, path, agent, conversation)
    return await supervise(scope, path, ON_TRANSIENT_FAULT, request, Transient)


async def _request(
    path: str, agent: BoundAgent, conversation: Conversation, scope: Scope
) -> ModelReply:
    journal = scope.run.journal
    scope.budget.permit("context_chars", conversation.chars, path)
    reservation = Reservation(scope, "model_calls")
    try:
        await reservation.take(path)
        journal.add("model.requested", path, {"agent": agent.name, "model": agent.model})
        await journal.sync()
        if scope.cancellation.reason:
            reservation.refund()
        try:
            with Interruptible(scope.cancellation, grace=0):
                reply = await agent.client(journal.totals).complete(conversation.request())
            record = reply_to_record(reply, conversation.chars)
        except INTERRUPTIONS:
            raise
        except BaseException as error:
            if scope.cancellation.reason:
                journal.add("model.aborted", path, {})
                raise Aborted from None
            failure = _explain(error, agent, path)
            journal.add("model.failed", path, {"error": failure.to_json()})
            raise failure from None
        journal.add("model.responded", path, record)
        _settle(scope, path, reply, record)
        return reply_from_record(record)
    finally:
        reservation.settle()


def _settle(scope: Scope, path: str, reply: ModelReply, record: dict[str, object]) -> None:
    usage = reply.usage
    tokens = usage.input_tokens + usage.output_tokens if usage else record["estimated_tokens"]
    assert isinstance(tokens, int)
    scope.budget.charge("tokens", tokens)
    if usage and usage.cost:
        scope.budget.charge_cost(usage.cost)
    scope.budget.keep(record)
    for warning in reply.warnings:
        scope.run.journal.note("warning", path, warning, code="MAIL-WARN")


def _explain(error: BaseException, agent: BoundAgent, path: str) -> Failure:
    who = f"provider `{agent.provider}`"
    if isinstance(error, Invalid):
        return Failure(errors.INVALID, f"{who} returned an invalid reply: {error}", path)
    if not isinstance(error, ModelError):
        logger.info("%s raised", who, exc_info=error)
        return Failure(MODEL_FAILED, f"{who} raised {type(error).__name__}: {error}", path)
    if error.retry_after is None:
        return Failure(error.code, f"{who}: {error}", path)
    failure = Transient(error.code, f"{who}: {error}", path)
    failure.delay = error.retry_after
    return failure
