"""A person's approval of one call: one that a model asked for, or a write in a fork."""

from attrs import evolve

from mas_actors.actors.inbox import Question
from mas_actors.actors.outcomes import Declined, Parked
from mas_actors.actors.scope import Scope
from mas_actors.journal.events import Event
from mas_compiler.ir.types import APPROVAL
from mas_compiler.plan.model import Approval, Offer, Shape, ToolPlan
from mas_compiler.values import Value

_ANSWER = Shape(APPROVAL, {})


def require_approval(
    scope: Scope, path: str, offer: Offer, approval: Approval, agent_input: Value, admitted: Value
) -> None:
    """Returns if the call may go ahead. Raises `Parked` until then, or `Declined` with why not.

    The path ties the approval to the call, whose arguments come from a recorded reply.
    """
    fork, journal = scope.run.fork, scope.run.journal
    tool = offer.callee if isinstance(offer.callee, ToolPlan) else None
    if fork and tool and fork.reuse_call(scope, path, tool, admitted):
        return
    args = admitted if approval.takes_fields else {"input": admitted}
    last = journal.latest("wait", path)
    if last is None or (last.kind == "wait.expired" and last.seq <= scope.forgiven):
        if approval.guard and not approval.guard([scope.run.id, agent_input, args]):
            return
        question = _question(offer.name, args, approval.seconds)
        if not (fork and fork.reuse_answer(scope, {path: question})):
            concern = fork.concern_about(scope, path, tool, admitted) if fork and tool else None
            _ask(scope, path, question, concern)
    _heed(journal.latest("wait", path), path)


def require_approval_of_repeat(scope: Scope, path: str, tool: ToolPlan, args: Value) -> None:
    """For a fork's call that is not reused. Whoever approved it for its agent was told as much."""
    fork, journal = scope.run.fork, scope.run.journal
    last = journal.latest("tool", path)
    if fork is None or (last and last.kind != "tool.reused"):
        return
    if asked := journal.latest("wait", path):
        _heed(asked, path)
    elif concern := fork.concern_about(scope, path, tool, args):
        _ask(scope, path, _question(tool.name, args, None), concern)
        raise Parked


def _question(tool: str, args: Value, seconds: float | None) -> Question:
    return Question("approval", {"tool": tool, "args": args}, _ANSWER.form, seconds)


def _ask(scope: Scope, path: str, question: Question, concern: str | None) -> None:
    scope.cancellation.check()
    if concern:
        question = evolve(question, shown=question.shown | {"reason": concern})
    scope.run.inbox.open({path: question})


def _heed(last: Event | None, path: str) -> None:
    if last is None or last.kind == "wait.opened":
        raise Parked
    if last.kind != "wait.answered":
        raise Declined("nobody approved this call in time", path)
    answer = last.data["value"]
    if not answer["approved"]:
        reason = f": {answer['reason']}" if answer.get("reason") else ""
        raise Declined(f"a person refused this call{reason}", path)
