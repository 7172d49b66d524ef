"""A model request's claim on the caps for tokens and cost.

The most that the request could be billed is charged before it leaves, and corrected when the
bill is known. So a request that is lost in a crash stays charged.

A provider may bill for a prompt that it hides. Room is kept for that doubt while the request is in
flight, but never charged, so it can delay a request and not refuse one. Requests whose bills
have no bound go one at a time, so that only one of them can pass a cap.
"""

from decimal import Decimal
from math import ceil, inf

from mas_actors.actors.budget import Account, Traffic
from mas_actors.actors.cancellation import Interruptible
from mas_actors.actors.outcomes import CapSpent
from mas_actors.actors.reservation import Reservation
from mas_actors.actors.scope import Scope
from mas_actors.models.conversation import Conversation
from mas_actors.models.messages import DEFAULT_MAX_TOKENS
from mas_actors.models.prices import exactly, highest_cost

# Fewer could hold no answer, and some APIs refuse to be asked for them.
FEWEST_OUTPUT_TOKENS = 16
# What a reply and its results are taken to add, in judging whether another turn could follow.
TOKENS_IN_A_TURN = 512


class Allowance(Reservation):
    """`max_tokens` is the request's output limit. `lowered_by` has the cap that cut that down.

    It `has_overrun` if, under a cap, the bill came to more than was reserved.
    """

    __slots__ = (
        "_conversation",
        "_cost",
        "_doubt",
        "_is_short",
        "_is_unbounded",
        "_kept",
        "_metered",
        "_model",
        "_rates",
        "_tokens",
        "has_overrun",
        "lowered_by",
        "max_tokens",
    )

    def __init__(self, scope: Scope, conversation: Conversation) -> None:
        super().__init__(scope, "model_calls")
        self._conversation = conversation
        self._model = model = conversation.model
        self._rates: dict[int, tuple[Decimal, Decimal]] = {}
        self._metered = [
            (account, cap)
            for account in scope.budget.accounts
            for cap in ("tokens", "cost")
            if cap in account.caps and (cap == "tokens" or model.tariff)
        ]
        self._is_short = self._is_unbounded = self.has_overrun = False
        self._doubt = 0
        self._kept: list[tuple[Traffic, str, Decimal, Decimal]] = []
        self._tokens = 0
        self._cost: Decimal | None = None
        self.max_tokens = model.max_tokens
        self.lowered_by: CapSpent | None = None

    def is_last(self) -> bool:
        """Whether the caps leave room for no request after this one."""
        return self._is_short or self._scope.budget.exhausted("model_calls") is not None

    def is_overrun_by(self, tokens: int) -> bool:
        return bool(self._metered) and tokens > self._tokens

    def bill(self, tokens: int, cost: Decimal | None) -> None:
        """Replaces what was reserved."""
        if tokens:
            self._judge(tokens, cost)
        if self._metered:
            self.has_overrun = tokens > self._tokens or (cost or 0) > (self._cost or 0)
        self._charge(tokens, cost)

    async def check_caps(self, path: str) -> None:
        """After `settle`. Raises `CapSpent` if the bill took a cap past its end.

        While that depends on what requests in flight give back, it waits for them.
        """
        for account, cap in self._metered:
            traffic = account.traffic
            while (excess := _excess(account, cap)) > 0:
                if excess > traffic.reserved[cap] or not traffic.in_flight["model_calls"]:
                    raise account.passed(cap, path, self._model.provider)
                self._scope.run.journal.flush()
                with Interruptible(self._scope.cancellation):
                    await traffic.eased.wait()

    def refund(self) -> None:
        super().refund()
        self._charge(0, None)

    def settle(self) -> None:
        for traffic, cap, reserved, doubt in self._kept:
            with exactly():
                traffic.reserved[cap] -= reserved
                traffic.doubt[cap] -= doubt
            if self._is_unbounded:
                traffic.has_unbounded = False
        super().settle()

    def _judge(self, tokens: int, cost: Decimal | None) -> None:
        """What the bill tells of the model. The prompt's bound has any hidden one by now."""
        unseen, tariff = self._model.unseen, self._model.tariff
        unseen.smallest_bill = min(unseen.smallest_bill or tokens, tokens)
        if not self._metered:
            return
        assert self.max_tokens
        prompt = self._conversation.most_tokens
        is_past_the_limit = tokens > prompt + self.max_tokens
        is_past_all_doubt = tokens > self._tokens + self._doubt and not self._is_unbounded
        unseen.is_erratic |= is_past_the_limit or is_past_all_doubt
        if tariff and cost and self._cost is not None and cost > self._cost:
            unseen.is_erratic |= cost > highest_cost(tariff, prompt, self.max_tokens)

    def _charge(self, tokens: int, cost: Decimal | None) -> None:
        budget = self._scope.budget
        budget.charge("tokens", tokens - self._tokens)
        if cost is not None or self._cost is not None:
            with exactly():
                budget.charge_cost((cost or 0) - (self._cost or Decimal()))
        self._tokens, self._cost = tokens, cost

    def _spend(self, path: str) -> None:
        limit = wanted = self._model.max_tokens or DEFAULT_MAX_TOKENS
        prompt = self._conversation.most_tokens
        for account, cap in self._metered:
            if (room := self._room(account, cap, prompt)) < limit:
                limit = int(room)
                self.lowered_by = account.spent_out(cap, path, self._in_full(cap, wanted))
            if not account.traffic.in_flight["model_calls"]:
                two_prompts = 2 * prompt + TOKENS_IN_A_TURN
                self._is_short |= self._room(account, cap, two_prompts) < TOKENS_IN_A_TURN
        if self.lowered_by and limit < min(wanted, FEWEST_OUTPUT_TOKENS):
            raise self.lowered_by
        super()._spend(path)
        if self._metered:
            self.max_tokens, tariff = limit, self._model.tariff
            self._charge(prompt + limit, tariff and highest_cost(tariff, prompt, limit))
            self._join_traffic(prompt)

    def _join_traffic(self, prompt: int) -> None:
        """Tells the other requests what this one reserved, and what room to keep for its doubt."""
        self._doubt, self._is_unbounded = self._in_doubt(), self._model.unseen.is_unbounded
        if not self._scope.concurrent:
            return
        for account, cap in self._metered:
            traffic, reserved, doubt = account.traffic, Decimal(self._tokens), Decimal(self._doubt)
            with exactly():
                if cap == "cost":
                    at_worst, _ = self._rates_after(prompt + self._doubt)
                    doubt = at_worst - self._rates_after(prompt)[0]
                    reserved = self._cost or Decimal()
                traffic.reserved[cap] += reserved
                traffic.doubt[cap] += doubt
            traffic.has_unbounded |= self._is_unbounded
            self._kept.append((traffic, cap, reserved, doubt))

    def _in_doubt(self) -> int:
        return 0 if self._conversation.is_measured else self._model.unseen.concealed

    def _in_full(self, cap: str, limit: int) -> float:
        """What the request would take of the cap with its whole output limit, to the next cent."""
        prompt, tariff = self._conversation.most_tokens, self._model.tariff
        if cap == "tokens" or tariff is None:
            return prompt + limit
        return ceil(float(highest_cost(tariff, prompt, limit)) * 100) / 100

    def _worth_waiting_for(self) -> Traffic | None:
        """The requests in flight will most likely give back most of what they reserved."""
        if traffic := super()._worth_waiting_for():
            return traffic
        limit: float = self._model.max_tokens or DEFAULT_MAX_TOKENS
        prompt = self._conversation.most_tokens
        for account, cap in self._metered:
            traffic = account.traffic
            if not traffic.in_flight["model_calls"]:
                limit = min(limit, self._room(account, cap, prompt))
                continue
            is_not_its_turn = traffic.has_unbounded and self._model.unseen.is_unbounded
            if is_not_its_turn or self._room(account, cap, prompt + self._in_doubt()) < limit:
                return traffic
        return None

    def _room(self, account: Account, cap: str, prompt: int) -> float:
        """How many tokens of output the account could pay for, after a prompt of this size."""
        spent, doubt = account.spent.get(cap, 0), account.traffic.doubt[cap]
        if cap == "tokens":
            return float(account.caps[cap] - spent - int(doubt) - prompt)
        with exactly():
            for_prompt, per_token = self._rates_after(prompt)
            left = Decimal(str(account.caps[cap])) - Decimal(spent) - doubt - for_prompt
            if left < 0:
                return -1
            return int(left // per_token) if per_token else inf

    def _rates_after(self, prompt: int) -> tuple[Decimal, Decimal]:
        """Kept, as a listed price is slow to work out, and every reply wakes all who wait."""
        if prompt not in self._rates:
            assert self._model.tariff
            for_prompt = highest_cost(self._model.tariff, prompt, 0)
            per_token = highest_cost(self._model.tariff, prompt, 1) - for_prompt
            self._rates[prompt] = for_prompt, per_token
        return self._rates[prompt]


def _excess(account: Account, cap: str) -> Decimal:
    """How far the account's charges are past the cap."""
    with exactly():
        return Decimal(account.spent[cap]) - Decimal(str(account.caps[cap]))
