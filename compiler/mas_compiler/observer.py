"""What the front end and the validator learn on their way, for an editor to listen to."""

from typing import TYPE_CHECKING

from mas_compiler import ir
from mas_compiler.diagnostics import Span

if TYPE_CHECKING:
    from mas_compiler.mail.names import Binding, Scope
    from mas_compiler.mail.syntax import Reference


class Observer:
    """This one ignores it all."""

    def referred(self, reference: "Reference") -> None:
        """A declaration is named."""

    def looked_up(self, variable: ir.Variable, binding: "Binding | None", scope: "Scope") -> None:
        """A value is named. The scope goes on to change."""

    def bound(self, name: Span | None, by: Span | None) -> None:
        """A name is given the type of the part whose origin is `by`."""

    def typed(self, part: ir.Part, type_: ir.Type) -> None:
        """The type of a name, a node's result, or the variable that a block is given."""

    def selected(self, part: ir.Part, owner: ir.Type) -> None:
        """The part names a field or a symbol, which it looks for in `owner`."""


NOBODY = Observer()
