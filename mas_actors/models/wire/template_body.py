"""Fills a provider's body template. Values go in as JSON values, never as text to be parsed."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import orjson
from attrs import evolve, frozen

from mas_actors.models.messages import Message, ModelReply, ModelRequest, ToolCall, UserMessage
from mas_actors.models.wire.dialect import Json, arguments_object, merged
from mas_compiler import ir
from mas_compiler.jsontext import json_text

Variables: TypeAlias = dict[str, Any]


def render_body(template: ir.Object, request: ModelRequest) -> Json:
    variables = {
        "model": request.model,
        "system": request.system,
        "output_schema": json_text(request.output_schema),
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
    }
    body = merged(_Place(request, variables).value(template), request.options)
    return merged(body, _limits(template, request.max_tokens)) if request.max_tokens else body


def _limits(template: ir.Object, max_tokens: int) -> Json:
    """The members that hold `$max_tokens`, which no option may change."""
    limits: Json = {}
    for entry in template.entries:
        match entry.value:
            case ir.Placeholder("max_tokens"):
                limits[entry.key] = max_tokens
            case ir.Object() as inner if found := _limits(inner, max_tokens):
                limits[entry.key] = found
    return limits


def _is_left_out(template: ir.Template, value: Any) -> bool:
    """Providers refuse an empty list of tools or calls, and null for a setting."""
    if isinstance(template, ir.Repeat):
        return not value
    return isinstance(template, ir.Placeholder) and value is None


@frozen
class _Place:
    request: ModelRequest
    variables: Variables
    calls: tuple[ToolCall, ...] = ()

    def value(self, template: ir.Template) -> Any:
        match template:
            case ir.Constant(value):
                return value
            case ir.Number(text):
                return orjson.Fragment(text)
            case ir.Placeholder(name):
                return self.variables[name]
            case ir.Object(entries):
                filled = ((entry.key, entry.value, self.value(entry.value)) for entry in entries)
                return {key: value for key, form, value in filled if not _is_left_out(form, value)}
            case ir.Array(items):
                return [value for item in items for value in self._array_values(item)]
            case ir.Repeat(over, each):
                inner = self._tools() if over == "tools" else map(_call_variables, self.calls)
                return [self._with(variables).value(each) for variables in inner]
            case ir.IfText(body):
                return self.value(body)
            case ir.Messages(forms):
                bodies = {form.role: form.body for form in forms}
                system = "system", self._with({"text": self.request.system})
                spoken = (system, *map(self._message, self.request.messages))
                return [place.value(bodies[role]) for role, place in spoken if role in bodies]

    def _array_values(self, item: ir.Template) -> list[Any]:
        if isinstance(item, ir.IfText) and not self.variables["text"]:
            return []
        value = self.value(item)
        return value if isinstance(item, ir.Repeat) and item.spread else [value]

    def _with(self, variables: Variables) -> "_Place":
        return evolve(self, variables=self.variables | variables)

    def _tools(self) -> Iterator[Variables]:
        for tool in self.request.tools:
            yield {
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool.input_schema,
                "output_schema": tool.output_schema,
            }

    def _message(self, message: Message) -> tuple[ir.Role, "_Place"]:
        if isinstance(message, UserMessage):
            return "user", self._with({"text": message.text})
        if isinstance(message, ModelReply):
            return "assistant", evolve(self._with({"text": message.text}), calls=message.tool_calls)
        return "tool_result", self._with(
            {
                "call_id": message.call_id,
                "tool_name": message.name,
                "result": orjson.Fragment(message.content),
                "result_json": message.content,
            }
        )


def _call_variables(call: ToolCall) -> Variables:
    return {
        "call_id": call.id,
        "tool_name": call.name,
        "args": arguments_object(call),
        "args_json": call.arguments,
    }
