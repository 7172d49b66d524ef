"""A person's approval of one call that a model asked for."""

from mas_actors.actors.inbox import Question
from mas_actors.actors.outcomes import Declined, Parked
from mas_actors.actors.scope import Scope
from mas_compiler.plan.model import Approval, Offer
from mas_compiler.values import Value


def require_approval(
    scope: Scope, path: str, offer: Offer, approval: Approval, agent_input: Value, admitted: Value
) -> None:
    """Returns if the call may go ahead. Raises `Parked` until then, or `Declined` with why not.

    The path ties the approval to the call, whose arguments come from a recorded reply.
    """
    args = admitted if approval.takes_fields else {"input": admitted}
    last = scope.run.journal.latest("wait", path)
    if last is None or (last.kind == "wait.expired" and last.seq <= scope.forgiven):
        if approval.guard and not approval.guard([scope.run.id, agent_input, args]):
            return
        scope.cancellation.check()
        shown = {"tool": offer.name, "args": args}
        scope.run.inbox.open({path: Question("approval", shown, approval.form, approval.seconds)})
        raise Parked
    if last.kind == "wait.opened":
        raise Parked
    if last.kind != "wait.answered":
        raise Declined("nobody approved this call in time", path)
    answer = last.data["value"]
    if not answer["approved"]:
        reason = f": {answer['reason']}" if answer.get("reason") else ""
        raise Declined(f"a person refused this call{reason}", path)
