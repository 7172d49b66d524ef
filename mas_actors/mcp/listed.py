"""A tool as a server lists it: compared with a declaration, and given its arguments."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
from mcp.types import Tool
from referencing import Registry

from mas_actors.mcp.schemas import Translator, is_open
from mas_actors.tools.comparison import Comparison
from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.types import definition
from mas_compiler.validator.fitting import present
from mas_compiler.values import Invalid, Value

_SENDABLE = {
    (ir.INT, ir.FLOAT),
    (ir.DECIMAL, ir.FLOAT),
    (ir.DECIMAL, ir.INT),
    (ir.DECIMAL, ir.STRING),
}

# Patterns are left to the server: they are in JavaScript's dialect, and may take for ever.
_Validator = validators.extend(Draft202012Validator, {"pattern": lambda *_: ()})


class ListedTool:
    def __init__(
        self, name: str, tool: Tool, types: dict[str, ir.Schema | ir.Enum] | None = None
    ) -> None:
        self.tool = tool
        self.types = {} if types is None else types
        self.input, self._wire_names = Translator(tool.input_schema, name, self.types).arguments()
        self.output: ir.Type = ir.STRING
        if tool.output_schema is not None:
            self.output = Translator(tool.output_schema, f"{name} output", self.types).result()

    def disagreements(self, declared: ir.Tool, types: ir.Types) -> Iterator[str]:
        taken = self.input.field_types
        for field in declared.input.fields:
            if field.name in taken:
                sending = Comparison(types, self.types, _SENDABLE, closed=True)
                if clash := sending.clash(field.type, taken[field.name]):
                    yield f"cannot take `{field.name}`: {clash}"
            elif not is_open(self.tool.input_schema) or field.name == "ctx":
                hint = suggest(field.name, taken, f"it takes {listing(taken)}")
                yield f"has no argument `{field.name}`; {hint}"
        for field in self.input.fields:
            if not field.optional and field.name not in declared.input.field_types:
                yield f"requires `{field.name}`, which is not one of its declared inputs"
        is_typed = self.tool.output_schema is not None and declared.output != ir.STRING
        receiving = Comparison(self.types, types)
        if is_typed and (clash := receiving.clash(self.output, declared.output)):
            yield f"does not return its declared output: {clash}"

    def encode(self, arguments: dict[str, Value]) -> dict[str, Any]:
        """Raises `Invalid` for what the server would refuse, while that is sure to be harmless."""
        members = self._encode(arguments, self.input)
        encoded = {self._wire_names.get(name, name): value for name, value in members.items()}
        schema = {key: value for key, value in self.tool.input_schema.items() if key != "$schema"}
        try:
            # An empty registry, so that no `$ref` is fetched.
            error = next(_Validator(schema, registry=Registry()).iter_errors(encoded), None)
        except Exception:
            return encoded  # The schema is broken, so only the server can judge.
        if error:
            raise Invalid(error.message).within(error.json_path.removeprefix("$"))
        return encoded

    def _encode(self, value: Value, type_: ir.Type) -> Any:
        taken = definition(present(type_), self.types)
        match value:
            case Decimal():
                return _number(value, taken)
            case list():
                item_type = taken.of if isinstance(taken, ir.ListOf) else ir.JSON
                return [self._encode(item, item_type) for item in value]
            case dict():
                fields = taken.field_types if isinstance(taken, ir.Schema) else {}
                return {key: self._encode(value[key], fields.get(key, ir.JSON)) for key in value}
        return value


def _number(value: Decimal, taken: ir.Type | ir.Enum) -> int | float | str:
    if taken != ir.STRING:
        if value == value.to_integral():
            return int(value)
        if Decimal(repr(float(value))) == value:
            return float(value)
    if taken == ir.FLOAT:
        raise Invalid(f"{value} has too many digits to be sent exactly as a JSON number")
    return format(value, "f")
