"""The types of values."""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

from attrs import frozen

from mas_compiler.ir.part import Part


@frozen
class Named(Part):
    """A built-in or declared type. A document writes it as a bare string."""

    name: str

    def __eq__(self, other: object) -> bool:
        # The validator compares little else, so it is spared the general way.
        return self.name == other.name if isinstance(other, Named) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)


@frozen
class ListOf(Part):
    kind = "list"
    of: "Type"


@frozen
class Nullable(Part):
    kind = "nullable"
    of: "Type"


@frozen
class Field(Part):
    """`default` is JSON text. It fills an optional field wherever a value is checked."""

    name: str
    type: "Type"
    optional: bool = False
    description: str | None = None
    default: str | None = None

    @property
    def may_be_absent(self) -> bool:
        return self.optional and self.default is None


@frozen
class Schema(Part):
    """A record type: declared under a name, or written in place as a tool's fields are."""

    kind = "schema"
    fields: tuple[Field, ...] = ()
    description: str | None = None

    @cached_property
    def field_types(self) -> Mapping[str, "Type"]:
        return {field.name: field.type for field in self.fields}

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {field.name: position for position, field in enumerate(self.fields)}

    @cached_property
    def required(self) -> Mapping[str, "Type"]:
        return {field.name: field.type for field in self.fields if not field.optional}

    @cached_property
    def has_defaults(self) -> bool:
        return any(field.default is not None for field in self.fields)


@frozen
class Enum(Part):
    kind = "enum"
    symbols: tuple[str, ...]

    @cached_property
    def symbol_set(self) -> frozenset[str]:
        return frozenset(self.symbols)


Type: TypeAlias = Named | ListOf | Nullable | Schema
Types: TypeAlias = Mapping[str, Schema | Enum]

STRING = Named("String")
BOOL = Named("Bool")
INT = Named("Int")
DECIMAL = Named("Decimal")
FLOAT = Named("Float")
JSON = Named("Json")
BUILT_IN = frozenset(named.name for named in (STRING, BOOL, INT, DECIMAL, FLOAT, JSON))

# Types that expressions have, but that no document can name.
NULL = Named("<null>")
NEVER = Named("<never>")
UNKNOWN = Named("<unknown>")

APPROVAL = Schema((Field("approved", BOOL), Field("reason", STRING, optional=True)))
FAILURE = Schema((Field("code", STRING), Field("message", STRING), Field("path", STRING)))


def definition(type_: Type, types: Types) -> Type | Enum:
    """What a declared name stands for; any other type stands for itself."""
    return types.get(type_.name, type_) if isinstance(type_, Named) else type_


def takes_null(type_: Type) -> bool:
    return isinstance(type_, Nullable) or type_ == JSON


def spell_type(type_: Type) -> str:
    match type_:
        case Named(name):
            return name.strip("<>")
        case ListOf(of):
            return f"List<{spell_type(of)}>"
        case Nullable(of):
            return f"Nullable<{spell_type(of)}>"
        case Schema(fields):
            return "{" + ", ".join(field.name for field in fields) + "}"
