"""The actor at the root of a run. It claims the run, walks it, and records how that ended."""

from functools import lru_cache
from typing import Any

from attrs import frozen

from mas_actors import errors
from mas_actors.actors.budget import Account, Budget
from mas_actors.actors.cancellation import Cancellation
from mas_actors.actors.outcomes import Aborted, CapSpent, Failure, Parked, Uncertain
from mas_actors.actors.scope import Actor, RunState, Scope
from mas_actors.actors.supervision import time_cap
from mas_actors.executor import NO_STATE, RunWorkflow, run_workflow
from mas_actors.journal.events import Kind
from mas_actors.journal.journal import Abandoned
from mas_actors.logs import RunLog
from mas_compiler.ir.limits import Caps
from mas_compiler.plan.model import Plan
from mas_compiler.values import Value
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, Status, Transition


@frozen
class Walk:
    """Go as far as the run can."""

    workflow: Workflow[Any, Any]
    input: Value


@frozen
class Stop:
    """With an `ending` the run ends so; without, it is left for a later owner.

    Every call in flight gets `grace` seconds to finish, and an effectful one at least the host's.
    """

    ending: "Ending | None" = None
    grace: float = 0


@frozen
class Ending:
    """How an owner left a run. `cap` is the spent cap's name, and its scope's path."""

    status: Status
    output: Value = None
    error: dict[str, str] | None = None
    cap: tuple[str, str] | None = None

    def __str__(self) -> str:
        """With no message, as that may quote a payload."""
        if self.status != "failed" or not self.error:
            return self.status
        return f"failed with {self.error['code']} at {self.error['path'] or 'its top'}"

    def to_json(self) -> dict[str, Any]:
        if self.status == "completed":
            return {"status": self.status, "output": self.output}
        details = {"status": self.status, "error": self.error, "cap": self.cap}
        return {name: value for name, value in details.items() if value}


CANCELLED = Ending(
    "cancelled", error={"code": errors.CANCELLED, "message": "the run was cancelled", "path": ""}
)


@lru_cache(maxsize=256)
def _caps_of(plan: Plan) -> Caps:
    return {**plan.default_caps, **plan.entry.caps}


class RunActor(Actor[Walk, Ending | None]):
    """Replies with how it left the run, once that is committed; `None` if it lost the claim."""

    __slots__ = ("_stop",)
    kind = "run"

    def __init__(self, run: RunState, plan: Plan, ceilings: Caps) -> None:
        totals = run.journal.totals
        budget = Budget(None, (Account("", _caps_of(plan), totals, ceilings),), totals)
        Scope.__init__(self, run, budget, Cancellation(), None, False, totals.forgiven)
        self.path = ""
        self._stop: Stop | None = None

    def tell(self, stop: Stop) -> None:
        """The mailbox has one place, and an ending takes it from a release."""
        if self._stop is None or stop.ending:
            self._stop = stop
        reason = "the run was cancelled" if stop.ending else "the engine stopped"
        self.cancellation.cancel(reason, stop.grace)

    async def receive(self, message: Walk) -> Ending | None:
        self.run.journal.token = self.cancellation
        try:
            return await self._leave(await self._walk(message))
        except Abandoned:
            return None
        finally:
            self.run.inbox.close()

    async def _walk(self, walk: Walk) -> Ending:
        """Walks again for as long as that can find something new."""
        inbox, call = self.run.inbox, RunWorkflow(walk.workflow.plan.entry, walk.input, NO_STATE)
        try:
            self.cancellation.check()
            with time_cap(self) as token:
                scope = await self._caught_up(token)
                while True:
                    news = inbox.news
                    try:
                        output = (await run_workflow(call, scope, ""))["output"]
                        break
                    except Parked:
                        await inbox.catch_up()
                        if inbox.news == news:
                            raise
            return Ending("completed", output)
        except (Aborted, Parked, Failure) as error:
            return self._ending(error)
        except Abandoned:
            raise
        except Exception as error:
            RunLog(self.run.id).exception("crashed")
            message = f"the engine met {type(error).__name__}: {error}"
            return self._ending(Failure(errors.INTERNAL, message, ""))

    async def _caught_up(self, token: Cancellation) -> Scope:
        journal, scope = self.run.journal, self.under(self.budget, token)
        await self.run.inbox.catch_up()
        if scope.forgiven == journal.first_seq:
            # Nobody could answer a failed run, so its resume also voids what expired meanwhile.
            scope.forgiven = journal.totals.forgiven = journal.last_seq
        return scope

    async def _leave(self, ending: Ending) -> Ending:
        journal, inbox = self.run.journal, self.run.inbox
        if ending.status == "cancelled":
            inbox.withdraw("")
        self.budget.restate()
        kind: Kind = "execution.ended" if ending.status in ENDED else "execution.suspended"
        journal.add(kind, "", ending.to_json())
        now = self.run.host.store.now()
        due_at = now if ending.status == "queued" else inbox.due_at()
        journal.extras.transition = Transition(ending.status, None, inbox.notices, now, due_at)
        await journal.sync()
        return ending

    def _ending(self, error: Aborted | Parked | Failure) -> Ending:
        if self._stop and self._stop.ending:
            return self._stop.ending
        if isinstance(error, Parked):
            return Ending(self.run.inbox.status())
        if isinstance(error, Aborted):
            return Ending("queued")
        if isinstance(error, Uncertain):
            if self._stop and error.cause is error:
                return Ending("queued" if error.had_siblings else "needs_resolution")
            error = error.cause
        if not isinstance(error, CapSpent):
            return Ending("failed", error=error.to_json())
        if not error.account.path and error.cap not in error.account.ceilings:
            error.message += _advice_on(error.cap, self.message.workflow)
        return Ending("failed", error=error.to_json(), cap=(error.cap, error.account.path))


def _advice_on(cap: str, workflow: Workflow[Any, Any]) -> str:
    """Whoever raises one default cap for a batch would only meet the next."""
    from mas_compiler.bounds import limits_to_declare

    limits = limits_to_declare(workflow)
    return f". At worst, this workflow needs `{limits}`" if limits and cap in limits else ""
