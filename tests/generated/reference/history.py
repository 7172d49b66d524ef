"""One way in which a run can go: its choices, its spend, and what a retry keeps."""

from collections import Counter

from attrs import define, evolve, frozen

INVALID, UNCERTAIN, CAP_SPENT = "TMAS2004", "TMAS2006", "TMAS2009"
ON_PURPOSE, MODEL_FAILED = "TMAS2012", "MAIL-PROVIDER-001"


@frozen
class Failed:
    code: str
    path: str


@frozen
class Outcome:
    """If a failure cancelled overlapping work, `calls` are only the most that can be made."""

    result: object
    calls: Counter
    activations: int
    was_cut_short: bool


@frozen
class Account:
    path: str
    caps: dict


@define
class Failure(Exception):
    """`spent` is the account whose cap ran out, and `declined` says that a tool refused."""

    code: str
    path: str
    spent: Account | None = None
    declined: bool = False
    leaves_doubt: bool = False
    is_final: bool = False

    def can_be_retried(self):
        return not (self.leaves_doubt or self.spent or self.is_final)

    def can_be_caught(self, enclosing_accounts):
        return not self.leaves_doubt and self.spent not in enclosing_accounts


def within(accounts, path, *limits, defaults=None):
    """Adds an account. A step shares one with its callee, whose caps are never higher."""
    caps = dict(defaults or {})
    for declared in filter(None, limits):
        caps |= declared.declared()
    return (*accounts, Account(path, caps))


class History:
    """Follows `choices`, then takes first options. `alternatives` lead to the other histories."""

    def __init__(self, choices, mishaps):
        self.mishaps = mishaps
        self._lost = mishaps.lost.copy()
        self.alternatives = []
        self.calls = Counter()
        self.attempts = Counter()
        self.activated = set()
        self.recorded = {}
        self.was_cut_short = False
        self._planned = iter(choices)
        self._chosen = []
        self._spent = Counter()

    def choose(self, options):
        choice = next(self._planned, None)
        if choice is None:
            choice = 0
            self.alternatives += [[*self._chosen, other] for other in range(1, len(options))]
        self._chosen.append(choice)
        return options[choice]

    def lose(self, path):
        """How many attempts are wasted before the next. Which try a fault met is not known."""
        if self._lost[path] <= 0:
            return 0
        lost = self.choose(range(self._lost[path], -1, -1))
        self._lost[path] -= lost
        return lost

    def spend(self, cap, accounts, path):
        self._refuse(cap, accounts, path, lambda account: self._spent[account.path, cap] + 1)
        self._spent.update((account.path, cap) for account in accounts)

    def permit(self, cap, size, accounts, path):
        self._refuse(cap, accounts, path, lambda account: size)

    def _refuse(self, cap, accounts, path, needed):
        capped = [account for account in accounts if cap in account.caps]
        if exceeded := [account for account in capped if needed(account) > account.caps[cap]]:
            # When several run out at once, any of them may be blamed.
            raise Failure(CAP_SPENT, path, spent=self.choose(exceeded))

    def activate(self, accounts, path):
        """A step that is tried again is still the same step."""
        if path not in self.activated:
            self.spend("activations", accounts, path)
            self.activated.add(path)

    def once(self, key, work):
        """A retry keeps what is already recorded."""
        if key not in self.recorded:
            self.recorded[key] = work()
        return self.recorded[key]

    def first_of(self, failures):
        """Of work that overlaps, any failure may be the first, and cancel the rest."""
        recorded = [failure for failure in failures if failure.path in self.mishaps.winners]
        first = self.choose(recorded + [failure for failure in failures if failure not in recorded])
        if not first.leaves_doubt and any(failure.leaves_doubt for failure in failures):
            # An effectful call in flight is let finish, and may end uncertain even so.
            return self.choose([first, evolve(first, leaves_doubt=True)])
        return first


def retrying(retries, work):
    for _ in range(retries or 0):
        try:
            return work()
        except Failure as failure:
            if not failure.can_be_retried():
                raise
    return work()
