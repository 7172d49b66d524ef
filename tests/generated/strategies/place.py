"""Where in a workflow the generator stands, and the expressions and limits that fit there."""

from collections.abc import Iterator
from random import Random

from attrs import Factory, evolve, frozen

from mas_actors import ir

COUNTED_CAPS = ("model_calls", "tool_calls", "activations")
LARGEST_CAP = 6


def number(value):
    return ir.Number(str(value))


@frozen
class Theme:
    """The kinds of node to choose from, how deep they nest, and how rare limits are."""

    leaves: tuple
    compounds: tuple
    depth: int = 2
    odds_of_limits: int = 5


@frozen
class Draft:
    """What all places in one document share."""

    chance: Random
    serials: Iterator
    theme: Theme
    predictable: bool
    agents: dict = Factory(dict)
    workflows: dict = Factory(dict)


@frozen
class Place:
    """`ints` and `lists` are the expressions in scope. No integer is ever negative."""

    draft: Draft
    depth: int
    ints: tuple = ()
    lists: tuple = ()
    ceilings: dict = Factory(dict)
    may_overlap: bool = True

    def pick(self, options):
        return self.draft.chance.choice(options)

    def between(self, least, most):
        return self.pick(range(least, most + 1))

    def one_in(self, times):
        return self.between(1, times) == times

    def name(self, stem):
        return f"{stem}{next(self.draft.serials)}"

    def deeper(self):
        return evolve(self, depth=self.depth - 1)

    def seeing(self, ints=(), lists=()):
        return evolve(self, ints=(*ints, *self.ints), lists=(*lists, *self.lists))

    def naming(self, node, result):
        gives_list = isinstance(node, ir.Each) or getattr(node, "mode", None) == "multi-select"
        return self.seeing(lists=[result]) if gives_list else self.seeing(ints=[result])

    def kind_of_node(self):
        theme = self.draft.theme
        return self.pick(theme.compounds + theme.leaves if self.depth > 0 else theme.leaves)

    def inside_callee(self):
        return evolve(self.deeper(), ints=(ir.Variable("input"),), lists=())

    def where_order_matters(self):
        """Under a counting cap or a retry, what overlapping work gives depends on its timing."""
        return evolve(self, may_overlap=False) if self.draft.predictable else self

    def limited(self, *caps):
        """Now and then some limits, and the place inside them."""
        if not self.one_in(self.draft.theme.odds_of_limits):
            return None, self
        cap = self.pick(("tool_calls", *COUNTED_CAPS, "concurrency", *caps))
        least = 1 if cap == "concurrency" else 0
        most = self.ceilings.get(cap, LARGEST_CAP)
        # The larger of two, or the caps nested inside would soon all be zero.
        value = max(self.between(least, most), self.between(least, most))
        inside = evolve(self, ceilings=self.ceilings | {cap: value})
        if cap in COUNTED_CAPS:
            inside = inside.where_order_matters()
        return ir.Limits(**{cap: value}), inside

    def integer(self):
        named = self.pick(self.ints)
        match self.pick(["name", "name", "offset", "offset", "add", "add", "list", "list", "risk"]):
            case "offset":
                return ir.Binary("+", named, number(self.between(1, 3)))
            case "add":
                return ir.Binary("+", named, self.pick(self.ints))
            case "list":
                return self._from_list()
            case "risk" if self.one_in(6):
                return ir.Binary("%", number(7), ir.Binary("%", named, number(3)))
        return named

    def _from_list(self):
        items = self.list()
        length = ir.Apply("len", (items,))
        first = ir.Index(items, number(0))
        first_or_zero = ir.Conditional(ir.Binary(">", length, number(0)), first, number(0))
        return self.pick([first_or_zero, ir.Apply("sum", (items,)), length, first])

    def list(self):
        if self.lists and self.one_in(2):
            return self.pick(self.lists)
        offsets = range(self.between(1, 4))
        return ir.Items(tuple(ir.Binary("+", self.pick(self.ints), number(n)) for n in offsets))

    def condition(self):
        remainder = ir.Binary("%", self.pick(self.ints), number(self.between(2, 3)))
        return ir.Binary(self.pick(["!=", "=="]), remainder, number(self.between(0, 1)))
