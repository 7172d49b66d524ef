"""Budget tokens. What a scope spends is charged to every account from it up to the run."""

import asyncio
from collections import Counter
from decimal import Decimal
from math import inf

from mas_actors.actors.outcomes import CapSpent
from mas_actors.journal.paths import without_indexes
from mas_actors.journal.totals import Spend, Totals
from mas_actors.latch import Latch
from mas_compiler.ir.limits import Caps, spell_cap
from mas_compiler.jsontext import encode_json


class Traffic:
    """The calls in flight under one account, kept only where calls can overlap.

    For each cap, `reserved` has what its model requests were charged, and `doubt` what they could
    be billed past that. It `has_unbounded` while there is one of which even that is not known.
    """

    def __init__(self, concurrency: float | None) -> None:
        self.slots = asyncio.Semaphore(int(concurrency)) if concurrency else None
        self.in_flight: Counter[str] = Counter()
        self.reserved = {"tokens": Decimal(), "cost": Decimal()}
        self.doubt = {"tokens": Decimal(), "cost": Decimal()}
        self.has_unbounded = False
        self.eased = Latch()


class Account:
    """The caps of one scope, and what has been spent in it across all restarts."""

    __slots__ = ("_since", "_traffic", "caps", "ceilings", "clock", "path", "spent")

    def __init__(self, path: str, caps: Caps, totals: Totals, ceilings: Caps) -> None:
        if totals.raised:
            raised = totals.raised.get(without_indexes(path), {})
            caps = {cap: max(value, raised.get(cap, 0)) for cap, value in caps.items()}
        if ceilings:
            caps = {**caps, **{c: min(most, caps.get(c, inf)) for c, most in ceilings.items()}}
        self.path = path
        self.caps = caps
        self.ceilings = ceilings
        self.spent = totals.spend.setdefault(path, {})
        self.clock = totals.clock
        self._since = self.clock.now() if "time" in caps else None
        self._traffic: Traffic | None = None

    @property
    def traffic(self) -> Traffic:
        self._traffic = self._traffic or Traffic(self.caps.get("concurrency"))
        return self._traffic

    def reading(self) -> Spend:
        if self._since is not None:
            now = self.clock.now()
            self.spent["time"] = round((self.spent.get("time", 0) + now - self._since) * 1e6) / 1e6
            self._since = now
        return self.spent

    def stop_clock(self) -> None:
        self.reading()
        self._since = None

    def out_of_time(self) -> CapSpent:
        return self.spent_out("time", self.path)

    def spent_out(self, cap: str, path: str, short_by: float = 0) -> CapSpent:
        state = "has too little left for a request" if cap in ("tokens", "cost") else "is spent"
        return self._failure(cap, path, state, short_by)

    def passed(self, cap: str, path: str, provider: str) -> CapSpent:
        spent = float(self.spent[cap])
        cause = f"provider `{provider}` billed more than was reserved"
        return self._failure(cap, path, f"was passed, at {spell_cap(cap, spent)}: {cause}", spent)

    def _failure(self, cap: str, path: str, state: str, short_by: float) -> CapSpent:
        value = self.caps[cap]
        if self.ceilings.get(cap) == value:
            whose, remedy = "the host's", "raise it in the engine's `limits`"
        else:
            whose = f"`{self.path}`'s" if self.path else "the run's"
            more = spell_cap(cap, value + max(value, short_by) or 1)
            remedy = f"resume with `--limit {cap}={more}`, or declare `limits {{ {cap} {more} }}`"
        message = f"{whose} cap `{cap}` of {spell_cap(cap, value)} {state}; {remedy}"
        return CapSpent(message, path, cap, self)


class Budget:
    """`accounts` runs from the innermost scope to the run."""

    __slots__ = ("_totals", "accounts", "parent")

    def __init__(
        self, parent: "Budget | None", accounts: tuple[Account, ...], totals: Totals
    ) -> None:
        self.parent = parent
        self.accounts = accounts
        self._totals = totals

    def child(self) -> "Budget":
        return Budget(self, self.accounts, self._totals)

    def limited(self, path: str, caps: Caps) -> "Budget":
        account = Account(path, caps, self._totals, {})
        return Budget(self, (account, *self.accounts), self._totals)

    def exhausted(self, cap: str) -> Account | None:
        for account in self.accounts:
            if account.spent.get(cap, 0) >= account.caps.get(cap, inf):
                return account
        return None

    def spend(self, cap: str, path: str) -> None:
        """Takes one, or raises `CapSpent` and takes none."""
        if account := self.exhausted(cap):
            raise account.spent_out(cap, path)
        self.charge(cap, 1)

    def charge(self, cap: str, amount: int) -> None:
        changed = self._totals.changed
        for account in self.accounts:
            account.spent[cap] = account.spent.get(cap, 0) + amount
            changed[account.path] = account

    def charge_cost(self, cost: Decimal) -> None:
        for account in self.accounts:
            account.spent["cost"] = (Decimal(account.spent.get("cost", 0)) + cost).normalize()
        self.restate()

    def keep(self, payload: object) -> int:
        """Counts a recorded payload. Paid work is always kept; `check_trace` stops what follows."""
        size = len(encode_json(payload))
        self._totals.unsealed_bytes += size
        self.charge("trace_bytes", size)
        return size

    def check_trace(self, path: str) -> None:
        for account in self.accounts:
            if account.spent.get("trace_bytes", 0) > account.caps.get("trace_bytes", inf):
                raise account.spent_out("trace_bytes", path)

    def refuses(self, cap: str, size: int) -> Account | None:
        """For caps on the size of one thing, which do not add up."""
        for account in self.accounts:
            if size > account.caps.get(cap, inf):
                return account
        return None

    def permit(self, cap: str, size: int, path: str) -> None:
        if account := self.refuses(cap, size):
            raise account.spent_out(cap, path)

    def restate(self) -> None:
        """Puts these accounts on the next page, as the pages that had them may be skipped."""
        for account in self.accounts:
            self._totals.changed[account.path] = account
