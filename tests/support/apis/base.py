"""What the mocks share: a model's turn in neutral terms, and the rules common to every API."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from mas_actors.models.messages import Usage

# Every mock bills this for every turn, each in its own way of counting.
BILLED = Usage(100, 30, cached_tokens=60, reasoning_tokens=10)


@dataclass
class Call:
    id: str
    name: str
    arguments: str


@dataclass
class Result:
    id: str
    content: object


@dataclass
class Turn:
    """`stop` is `done`, `cut_off` or `refused`, or else the API's own word."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: str = "done"
    signature: str | None = None


def calling(tool, /, signature=None, **arguments):
    return Turn(calls=(Call(f"id_{tool}", tool, json.dumps(arguments)),), signature=signature)


def in_pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def as_object(arguments):
    """Where an API carries arguments as JSON, broken ones can only arrive as a string."""
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


@cache
def _adapter(type_):
    from pydantic import TypeAdapter

    return TypeAdapter(type_)


def validate(type_, value):
    """Raises `ValueError`."""
    _consume(_adapter(type_).validate_python(value, extra="forbid"))


def _consume(value):
    """Pydantic checks an `Iterable` field only while it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for inner in value:
            _consume(inner)


def pairing_violations(transcript):
    """`transcript` holds a `Call`, a `Result`, or the role of anything else that was said."""
    used, unanswered, answering = set(), [], False
    for entry in transcript:
        if isinstance(entry, Result):
            if entry.id not in unanswered:
                yield f"a result for {entry.id}, which awaits none"
            unanswered = [waiting for waiting in unanswered if waiting != entry.id]
        elif unanswered and (answering or entry == "user"):
            yield f"no result for {unanswered}"
        if isinstance(entry, Call):
            if not entry.id or entry.id in used:
                yield f"the call id {entry.id!r} is empty or used twice"
            if not isinstance(json.loads(entry.arguments), dict):
                yield "arguments that are not an object"
            yield from name_violations([entry.name])
            used.add(entry.id)
            unanswered.append(entry.id)
        answering = isinstance(entry, Result)
    if unanswered or not (answering or transcript[-1] == "user"):
        yield "the history does not end with a question, or with every result"


def name_violations(names):
    if len(set(names)) < len(names):
        yield "two tools with one name"
    for name in names:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
            yield f"the tool name {name!r}"


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in [*inner, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from subschemas(part)


def schema_violations(schema, *, all_required=False):
    """The limits on an answer's schema that the three vendors have between them."""
    known = {"type", "description", "enum", "anyOf", "items", "properties", "required"}
    if schema.get("type") != "object":
        yield "a schema whose root is not an object"
    for part in subschemas(schema):
        if unknown := part.keys() - known - {"additionalProperties"}:
            yield f"the schema keywords {unknown}"
        if not part.keys() & {"type", "anyOf"}:
            yield "a schema without a type"
        if part.get("type") == "object" and part["additionalProperties"] is not False:
            yield "an open object"
        if all_required and set(part.get("required", ())) != set(part.get("properties", ())):
            yield "an optional property"
