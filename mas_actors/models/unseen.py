"""What a provider bills for, beyond the messages that it is sent."""

from math import inf

from attrs import define

# What a provider hides may differ from one agent to the next, as with their tools.
LEAST_DOUBT = 4096


@define
class Unseen:
    """The tokens of a model's bills that are in no message, as far as an engine knows them.

    declared:      at most, in its `options` and its provider's template
    instructions:  at most, in what its API is known to add for tools or a schema
    doubt:         any number more until the first reply, where a gateway may add a prompt
    hidden:        how many more its bills have shown
    smallest_bill: a prompt that is hidden in every request can be no larger
    is_erratic:    it has billed past every bound, as by ignoring the output limit
    """

    declared: int = 0
    instructions: int = 0
    doubt: float = 0
    hidden: int = 0
    smallest_bill: int = 0
    is_erratic: bool = False

    @property
    def is_unbounded(self) -> bool:
        return self.is_erratic or self.doubt == inf

    @property
    def concealed(self) -> int:
        """A long prompt's bound has slack, in which more could hide than the bills have shown."""
        return max(LEAST_DOUBT, self.smallest_bill - self.hidden)
