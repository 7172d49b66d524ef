"""The grammar of a file: its imports and declarations."""

from collections.abc import Callable
from typing import Any, cast, get_args

from mas_compiler import ir
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import DECLARATIONS, Cursor, Derailed
from mas_compiler.mail.expressions import parse_expression, parse_members, parse_type
from mas_compiler.mail.items import parse_items
from mas_compiler.mail.models import MODEL_SETTINGS, parse_fallback, parse_provider_name
from mas_compiler.mail.properties import CONTRACT, LIMITS, RETRY, Parsers, Properties, parse_count
from mas_compiler.mail.providers import parse_provider
from mas_compiler.mail.recovery import skip_to_declaration
from mas_compiler.mail.tokens import Token


def parse_file(cursor: Cursor) -> syntax.File:
    file = syntax.File(cursor.tokens)
    while cursor.peek().kind != "end":
        start = cursor.position
        try:
            _top_level(cursor, file)
        except Derailed:
            cursor.position = max(cursor.position, start + 1)
            skip_to_declaration(cursor)
        cursor.accept(",")
    return file


def _top_level(cursor: Cursor, file: syntax.File) -> None:
    if cursor.accept("import"):
        path = cursor.need("string", "a path in double quotes")
        cursor.expect("as", hint='write `import "file.mail" as Alias`')
        file.imports.append(syntax.Import(path, cursor.need("word", "an alias")))
        return
    keyword = cursor.accept(*DECLARATIONS)
    if not keyword:
        file.unreadable.add(cursor.peek(1).text)
        raise cursor.unexpected_word("a declaration", ["import", *DECLARATIONS])
    name = cursor.need("word", f"the {keyword.text}'s name")
    name.doc = keyword.doc
    definition = None
    try:
        definition = cursor.unit(lambda cursor: _DEFINITIONS[keyword.text](cursor, name))
    finally:
        file.declarations.append(syntax.Declaration(DECLARATIONS[keyword.text], name, definition))


def _enum(cursor: Cursor, name: Token) -> ir.Enum:
    return ir.Enum(cursor.braced(lambda: cursor.need("word", "a symbol").text), origin=name)


def _schema(cursor: Cursor, name: Token) -> ir.Schema:
    return ir.Schema(_fields(cursor).fields, name.doc, origin=name)


def _fields(cursor: Cursor) -> ir.Schema:
    def field() -> ir.Field:
        name = cursor.need("word", "a field", "write `name: Type`")
        cursor.expect(":", hint="write `name: Type`")
        type_ = parse_type(cursor)
        optional = cursor.accept("optional") is not None
        return ir.Field(name.text, type_, optional, name.doc, origin=name)

    opening = cursor.peek()
    return ir.Schema(cursor.braced(field), origin=opening)


def _tool(cursor: Cursor, name: Token) -> ir.Tool:
    def output(cursor: Cursor) -> ir.Type:
        return _fields(cursor) if cursor.at("{") else parse_type(cursor)

    parsers = {"input": _fields, "output": output, "effect": _effect, **CONTRACT, **RETRY}
    given = Properties(cursor, parsers).read_block("a tool")
    given.demand(name, "input", "output")
    return ir.Tool(**given.values, description=name.doc, origin=name)


def _effect(cursor: Cursor) -> str:
    return cursor.one_of("an effect", get_args(ir.Effect))


def _agent(cursor: Cursor, name: Token) -> ir.Agent:
    parsers: Parsers = {
        "provider": parse_provider_name,
        "model": _model,
        "system": lambda cursor: cursor.string("the prompt"),
        "input": parse_type,
        "output": parse_type,
        "tools": lambda cursor: cursor.braced(lambda: _allow(cursor)),
        "sources": lambda cursor: cursor.braced(lambda: _source(cursor)),
        "fallback": parse_fallback,
        "history": parse_count,
        "on_limit": lambda cursor: cursor.one_of("`answer` or `fail`", ("answer", "fail")),
        **MODEL_SETTINGS,
        **CONTRACT,
        **LIMITS,
    }
    given = Properties(cursor, parsers).read_block("an agent")
    given.demand(name, "output")
    model: Token | None = given.values.pop("model", None)
    hint = 'write `provider Name` and `model "model-id"`'
    if model and model.kind == "word":
        cursor.report("MAIL-SEM-P11", model, "a model is named by a string", hint)
    elif "provider" not in given.values:
        cursor.report("MAIL-SEM-P11", name, f"agent `{name.text}` has no provider", hint)
    model_id = "" if model is None else model.value if model.kind == "string" else model.text
    values: dict[str, Any] = {"provider": syntax.UNRESOLVED, "model": model_id} | given.values
    return ir.Agent(**values, description=name.doc, origin=name)


def _model(cursor: Cursor) -> Token | None:
    followers = ("provider", "system", "input", "output", "tools", "limits", "require", "}")
    if cursor.peek().text in followers or cursor.at_declaration():
        return None
    if cursor.peek().kind == "word":
        return cursor.take()
    return cursor.need("string", "the model's id in double quotes")


def _source(cursor: Cursor) -> ir.ContextSource:
    hint = "write `Name max_chars 4000`"
    name = cursor.need("word", "a source's name", hint)
    cursor.expect("max_chars", hint=hint)
    return ir.ContextSource(name.text, parse_count(cursor), origin=name)


def _allow(cursor: Cursor) -> ir.Allow:
    cursor.expect("allow", hint="write `allow ToolName`")
    calls: ir.CalleeKind = "tool"
    follower = cursor.peek(1)
    if cursor.at("agent", "workflow") and follower.kind == "word" and follower.text != "allow":
        calls = cast(ir.CalleeKind, cursor.take().text)
    codes = {"tool": "MAIL-E003", "agent": "MAIL-E005", "workflow": "MAIL-SYMBOL-NOT-FOUND"}
    name = cursor.reference(calls, codes[calls])
    bind = parse_members(cursor) if cursor.at("{") else ()
    when = parse_expression(cursor) if cursor.accept("when") else None
    return ir.Allow(name, calls, when, bind, _approve(cursor), origin=name.span)


def _approve(cursor: Cursor) -> ir.Approve | None:
    keyword = cursor.accept("approve")
    if not keyword:
        return None
    given = Properties(cursor, {"when": parse_expression, "expires": Cursor.duration}).read()
    return ir.Approve(**given.values, origin=keyword)


def _workflow(cursor: Cursor, name: Token) -> syntax.Workflow:
    cursor.expect("{")
    first_use = len(cursor.uses)
    parsers: Parsers = {
        "input": parse_type,
        "output": parse_type,
        "exclusive": parse_expression,
        **CONTRACT,
        **LIMITS,
    }
    header = Properties(cursor, parsers).read()
    header.demand(name, "input", "output")
    body = parse_items(cursor)
    result: ir.Expression = ir.Variable(syntax.UNRESOLVED)
    try:
        cursor.expect("finish", "with", hint="a workflow ends with `finish with value`")
        result = parse_expression(cursor)
        cursor.expect("}", hint="`finish with` is the last thing in a workflow")
    except Derailed:
        skip_to_declaration(cursor)
    ending = ir.Block(end=ir.Yield(result))
    graph = ir.Graph(body=ending, **header.values, description=name.doc, origin=name)
    return syntax.Workflow(graph, body, cursor.uses[first_use:])


_DEFINITIONS: dict[str, Callable[[Cursor, Token], syntax.Definition]] = {
    "enum": _enum,
    "schema": _schema,
    "tool": _tool,
    "provider": parse_provider,
    "agent": _agent,
    "workflow": _workflow,
}
