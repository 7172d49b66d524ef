"""What validation finds: issues, and the facts that the planner builds on."""

import re
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from typing import NamedTuple, TypeAlias

from attrs import Factory, define, frozen

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest, worth_searching
from mas_compiler.observer import NOBODY, Observer

CalleeKey: TypeAlias = tuple[ir.CalleeKind, str]

# Names become path segments, so they cannot hold what paths are made of.
_NAME = re.compile(r"[^\s/\[\]\x00-\x1f]{1,200}")


class Rule(Enum):
    """A rule's code in an IR document, and its code in a `.mail` file."""

    SHAPE = "TMAS1001", "MAIL-SEM"
    EMPTY_PROMPT = "TMAS1001", "MAIL-PROMPT-EMPTY"
    EMPTY_MODEL = "TMAS1001", "MAIL-SEM-P02"
    PROVIDER_ADDRESS = "TMAS1001", "MAIL-SEM-P03"
    EMPTY_RESPONSE = "TMAS1001", "MAIL-SEM-P08"
    SELECTOR = "TMAS1001", "MAIL-SEM-P09"
    KEY_VARIABLE = "TMAS1001", "MAIL-SEM-P10"
    MISPLACED_CALLS = "TMAS1001", "MAIL-SEM-P12"
    MISPLACED_SPREAD = "TMAS1001", "MAIL-SEM-P13"
    MISPLACED_IF_TEXT = "TMAS1001", "MAIL-SEM-P14"
    DUPLICATE = "TMAS1002", "MAIL-E001"
    DUPLICATE_HEADER = "TMAS1002", "MAIL-SEM-P04"
    DUPLICATE_KEY = "TMAS1002", "MAIL-SEM-P05"
    DUPLICATE_ROLE = "TMAS1002", "MAIL-SEM-P06"
    MISSING = "TMAS1003", "MAIL-E007"
    PLACEHOLDER = "TMAS1003", "MAIL-SEM-P07"
    FUNCTION = "TMAS1003", "MAIL-SEM"
    FIELD = "TMAS1004", "MAIL-E006"
    ARGUMENT = "TMAS1004", "MAIL-E009"
    RESULT = "TMAS1004", "MAIL-E010"
    TYPE = "TMAS1004", "MAIL-SEM"
    CYCLE = "TMAS1005", "MAIL-SEM"
    RECURSION = "TMAS1005", "MAIL-WORKFLOW-RECURSION"
    SWITCH = "TMAS1006", "MAIL-SEM"
    LOOP = "TMAS1007", "MAIL-SEM"
    CAP = "TMAS1008", "TMAS1008"
    GRANT = "TMAS1009", "TMAS1009"
    STATE = "TMAS1010", "TMAS1010"
    PLAN = "TMAS1011", "MAIL-SEM"

    def __init__(self, ir_code: str, mail_code: str) -> None:
        self.ir_code = ir_code
        self.mail_code = mail_code


@frozen
class Issue:
    """`member` is a pointer from the subject to the exact place, such as `/tool`."""

    rule: Rule
    subject: ir.Part
    message: str
    hint: str
    member: str = ""


class Schedule(NamedTuple):
    """A block's nodes in an order that they can run in, and what each waits for."""

    order: tuple[ir.Node, ...]
    needs: dict[str, set[str]]

    @property
    def is_chain(self) -> bool:
        pairs = zip(self.order, self.order[1:], strict=False)
        return all(earlier.id in self.needs[later.id] for earlier, later in pairs)


@define
class Findings:
    """Parts are keyed by `id()`, which is why a document must not share them."""

    document: ir.Document
    observer: Observer = NOBODY
    issues: list[Issue] = Factory(list)
    types: dict[int, ir.Type] = Factory(dict)
    numbers: dict[int, int | float | Decimal] = Factory(dict)
    conversions: dict[int, ir.Type] = Factory(dict)
    schedules: dict[int, Schedule] = Factory(dict)
    defaults: list[ir.Field] = Factory(list)
    signals: dict[str, ir.Type] = Factory(dict)
    callees_first: list[CalleeKey] = Factory(list)
    largest_caps: dict[CalleeKey, dict[str, float]] = Factory(dict)

    def report(
        self, rule: Rule, subject: ir.Part, message: str, hint: str, member: str = ""
    ) -> None:
        self.issues.append(Issue(rule, subject, message, hint, member))

    def hint_among(self, what: str, name: str, known: Iterable[str]) -> str:
        """The known name that was probably meant, or else the first few."""
        names = list(worth_searching(known, self.issues))
        if not names:
            return f"declare the {what}, or correct its name"
        return suggest(name, names, f"the {what}s here are: {listing(names[:12])}")

    def missing(
        self, what: str, name: str, known: Iterable[str], subject: ir.Part, member: str = ""
    ) -> None:
        hint = self.hint_among(what, name, known)
        self.report(Rule.MISSING, subject, f"unknown {what} `{name}`", hint, member)

    def check_name(self, name: str, subject: ir.Part, member: str = "") -> None:
        if not _NAME.fullmatch(name):
            hint = "use 1 to 200 characters, with no space, slash or bracket"
            self.report(Rule.SHAPE, subject, f"`{name}` cannot be a name", hint, member)

    def check_at_least(
        self, least: int, subject: ir.Part, *members: str, rule: Rule = Rule.CAP
    ) -> None:
        for member in members:
            if (count := getattr(subject, member)) is not None and count < least:
                message = f"`{member}` must be at least {least}"
                self.report(rule, subject, message, "raise it", f"/{member}")

    def check_unique(
        self,
        what: str,
        named: Iterable[tuple[str, ir.Part]],
        member: str = "/name",
        rule: Rule = Rule.DUPLICATE,
    ) -> None:
        seen: set[str] = set()
        for name, part in named:
            if name in seen:
                self.report(rule, part, f"duplicate {what} `{name}`", "keep one of them", member)
            seen.add(name)
