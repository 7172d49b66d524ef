"""Tool calls and agents' conversations."""

from functools import partial
from itertools import count

from generated import world
from generated.reference.expressions import evaluate
from generated.reference.history import INVALID, MODEL_FAILED, UNCERTAIN, Failure, retrying, within
from mas_actors import ToolError, ir

AGENT_DEFAULTS = {"model_calls": 10, "tool_calls": 20}


class Calls:
    def __init__(self, document, history, run_workflow):
        self._document = document
        self._history = history
        self._run_workflow = run_workflow

    def tool(self, name, number, accounts, path, retry=None):
        retries = self._document.tools[name].retry if retry is None else retry
        attempt = partial(self._attempt, name, number, accounts, path)
        return self._history.once(("tool", path), partial(retrying, retries, attempt))

    def _attempt(self, name, number, accounts, path):
        history = self._history
        if path in history.mishaps.given_up:
            self._waste(name, accounts, path, history.lose(path))
            raise Failure(INVALID, path, is_final=True)
        self._waste(name, accounts, path, history.lose(path))
        history.spend("tool_calls", accounts, path)
        history.calls["tool_calls", path, number] += 1
        history.attempts[path] += 1
        try:
            return world.tool_result(name, number, history.attempts[path])
        except ToolError:
            raise Failure(INVALID, path, declined=True) from None
        except ConnectionError:
            if self._document.tools[name].effect == "effectful":
                raise Failure(UNCERTAIN, path, leaves_doubt=True) from None
            raise Failure(INVALID, path) from None

    def _waste(self, name, accounts, path, attempts):
        """Lost attempts stay charged, but for reads. One that was aborted may not have begun."""
        history = self._history
        for _ in range(attempts):
            history.attempts[path] += 1
            is_free = self._document.tools[name].effect == "read"
            if path in history.mishaps.aborted:
                is_free = history.choose([False, True])
            if not is_free:
                history.spend("tool_calls", accounts, path)

    def agent(self, name, number, accounts, path, step_limits=None):
        agent = self._document.agents[name]
        accounts = within(accounts, path, step_limits, agent.limits, defaults=AGENT_DEFAULTS)
        names = {ir.Variable("input"): number}
        offers = {
            offer.name: offer
            for offer in agent.tools
            if offer.when is None or evaluate(offer.when, names, path)
        }
        results, rounds = [], 0
        for turn in count(1):
            turn_path = f"{path}/turn[{turn}]"
            ask = partial(self._ask, name, number, [*offers], turn, results, accounts, turn_path)
            move = self._history.once(("model", turn_path), ask)
            if isinstance(move.answer, int):
                return move.answer
            if move.calls:
                rounds += 1
                self._history.permit("tool_rounds", rounds, accounts, turn_path)
            for position, (callee, given) in enumerate(move.calls, 1):
                call_path = f"{turn_path}/call[{position}]"
                serve = partial(self._serve, offers[callee], given, accounts, call_path)
                results.append(self._history.once(("told", call_path), serve))
        raise AssertionError("the cap on model calls ends every conversation")

    def _ask(self, name, number, offered, turn, results, accounts, path):
        for _ in range(1 + self._history.lose(path)):
            self._history.spend("model_calls", accounts, path)
        self._history.calls["model_calls", path, name] += 1
        model = self._document.agents[name].model
        try:
            return world.model_move(model, number, offered, turn, results)
        except world.ModelDown:
            raise Failure(MODEL_FAILED, path) from None

    def _serve(self, offer, number, accounts, path):
        """What the model is told: the result, or `None` if its tool or a person declined."""
        if offer.approve and not world.is_approved(number):
            return None
        if offer.calls != "tool":
            return self._delegate(offer, number, accounts, path)
        try:
            return self.tool(offer.name, number, accounts, path)
        except Failure as failure:
            if failure.declined:
                return None
            raise

    def _delegate(self, offer, number, accounts, path):
        if path not in self._history.activated:
            self._history.spend("tool_calls", accounts, path)
        self._history.activate(accounts, path)
        if offer.calls == "agent":
            return self.agent(offer.name, number, accounts, path)
        output, _ = self._run_workflow(offer.name, number, accounts, path)
        return output
