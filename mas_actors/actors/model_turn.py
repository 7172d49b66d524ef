"""One turn of a conversation: the recorded reply, or requests until there is a new one."""

from functools import partial
from typing import Any

from mas_actors import errors
from mas_actors.actors.model_call import ModelCall
from mas_actors.actors.outcomes import Failure, Final, Transient, Unserved
from mas_actors.actors.scope import Scope
from mas_actors.actors.supervision import supervise
from mas_actors.models.conversation import Conversation


async def model_turn(
    scope: Scope, path: str, conversation: Conversation, rounds: int
) -> dict[str, Any]:
    """The reply's record. Once an activation has fallen back, it stays with that model."""
    journal, agent = scope.run.journal, conversation.agent
    may_fall_back = conversation.model is not agent.models[-1]
    _keep_within_history(conversation, path)
    if scope.run.fork and not journal.latest("model", path):
        scope.run.fork.reuse_turn(scope, path, conversation)
    recorded = journal.latest("model", path)
    if recorded and "error" in recorded.data:  # Only a fork keeps a failure, until it is resumed.
        if recorded.seq > journal.totals.forgiven:
            raise Failure(**recorded.data["error"])
    elif recorded:
        if may_fall_back and "is_fallback" in recorded.data:
            conversation.fall_back()
        return recorded.data
    call = partial(_call, path, conversation, rounds)
    try:
        return await supervise(scope, path, conversation.model.policy, call, Transient)
    except Unserved:
        if not may_fall_back:
            raise
    conversation.fall_back()
    model = conversation.model
    journal.add("model.fallback", path, {"provider": model.provider, "model": model.id})
    return await supervise(scope, f"{path}[fallback]", model.policy, call, Transient)


async def _call(path: str, conversation: Conversation, rounds: int, scope: Scope) -> dict[str, Any]:
    return await ModelCall(scope, path, conversation).make(rounds)


def _keep_within_history(conversation: Conversation, path: str) -> None:
    most = conversation.agent.history
    if conversation.chars > most:
        conversation.trim(int(most))
    if conversation.chars > most:
        message = (
            f"the request has {conversation.chars} characters even with its old turns left out, "
            f"and the `history` of agent `{conversation.agent.name}` is {most}; raise it"
        )
        raise Final(errors.CAP_SPENT, message, path)
