"""The grammar of providers: request templates and reply selectors."""

from typing import Any, cast, get_args

from mas_compiler import ir
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.expressions import at_number, parse_constant, parse_number
from mas_compiler.mail.properties import RETRY, Parsers, Properties, parse_count
from mas_compiler.mail.tokens import Token

_WITHOUT_HTTP: dict[str, type[ir.SimulatedProvider | ir.HostProvider]] = {
    "simulated": ir.SimulatedProvider,
    "host": ir.HostProvider,
}
_TYPES = (*get_args(ir.Api), *_WITHOUT_HTTP)
_PACE: Parsers = {
    **dict.fromkeys(("concurrency", "requests_per_minute", "tokens_per_minute"), parse_count),
    **RETRY,
}

# What is missing is reported, then stood in for, so that the rest is checked too.
_STAND_INS: dict[str, Any] = {
    "base_url": "http://missing",
    "api_key": "MISSING",
    "call": {"path": "", "body": ir.Object()},
    "response": ir.Response(ir.Selector("missing")),
}


def parse_provider(cursor: Cursor, name: Token) -> ir.Provider:
    parsers = {
        "type": _provider_type,
        "base_url": _base_url,
        "api_key": _key_variable,
        "stream": _flag,
        "call": _call,
        "response": _response,
        **_PACE,
    }
    given = Properties(cursor, parsers).read_block("a provider").values
    shared: dict[str, Any] = {key: given.pop(key) for key in _PACE if key in given}
    shared["origin"] = name
    kind = given.pop("type", None)
    provider: ir.Provider
    if kind is None:
        provider = _template(cursor, name, given, shared)
    elif kind in _WITHOUT_HTTP:
        provider = _WITHOUT_HTTP[kind](**shared)
    else:
        url, variable = given.pop("base_url", None), given.pop("api_key", None)
        provider = ir.BuiltInProvider(kind, url, variable, given.pop("stream", True), **shared)
    for keyword in given:
        what = f"a provider of type `{kind}`" if kind else "a template"
        cursor.report("MAIL-SEM", name, f"{what} has no `{keyword}`", "remove it")
    return provider


def _template(
    cursor: Cursor, name: Token, given: dict[str, Any], shared: dict[str, Any]
) -> ir.HttpProvider:
    """Takes its own properties out of `given`."""
    for keyword in _STAND_INS:
        if keyword not in given:
            hint = "give it a `type`, or else `base_url`, `api_key`, `call` and `response`"
            cursor.report("MAIL-SEM-P03", name, f"`{name.text}` has no `{keyword}`", hint)
    whole = {keyword: given.pop(keyword, stand_in) for keyword, stand_in in _STAND_INS.items()}
    return ir.HttpProvider(
        base_url=whole["base_url"],
        key_variable=whole["api_key"],
        response=whole["response"],
        **whole["call"],
        **shared,
    )


def _provider_type(cursor: Cursor) -> str:
    return cursor.one_of("a provider type", _TYPES)


def _flag(cursor: Cursor) -> bool:
    return cursor.one_of("`true` or `false`", ("true", "false")) == "true"


def _base_url(cursor: Cursor) -> str:
    url = cursor.need("string", "a URL in double quotes")
    if "@" in url.value:
        url.hide()
    return url.value


def _key_variable(cursor: Cursor) -> str:
    hint = 'write `api_key env("MY_KEY")`, and set MY_KEY in the environment or in .env'
    first = cursor.peek()
    if first.kind == "string":
        cursor.take().hide()
        cursor.report("MAIL-SEM-P10", first, "a key cannot be written here", hint)
        return str(_STAND_INS["api_key"])
    if not cursor.accept("env"):
        first.to_line_end().hide()
        raise cursor.refuse(first, "expected `env`", hint)
    cursor.expect("(", hint=hint)
    variable = cursor.need("string", "the variable's name in double quotes")
    if not variable.value.isidentifier():
        variable.hide()
    cursor.expect(")")
    return variable.value


def _call(cursor: Cursor) -> dict[str, Any]:
    keyword = cursor.peek(-1)
    parsers = {
        "method": _method,
        "path": lambda cursor: cursor.string("a path"),
        "headers": lambda cursor: cursor.braced(lambda: _header(cursor)),
        "body": parse_object,
    }
    given = Properties(cursor, parsers).read_block("`call`").values
    given.pop("method", None)
    if "body" not in given:
        cursor.report("MAIL-SEM-P03", keyword, "`call` has no `body`", "add `body {…}`")
    return {**_STAND_INS["call"], **given}


def _method(cursor: Cursor) -> None:
    method = cursor.need("word", "`POST`")
    if method.text != "POST":
        hint = "write `method POST`, or leave the method out"
        cursor.report("MAIL-CONFIG-003", method, "POST is the only method", hint)


def _header(cursor: Cursor) -> ir.Header:
    def part() -> ir.Constant | ir.Placeholder:
        token = cursor.peek()
        if token.kind == "word":
            return ir.Placeholder(cursor.take().text, origin=token)
        return ir.Constant(cursor.string("`api_key`, `base_url` or text"), origin=token)

    name = cursor.need("string", "a header's name in double quotes")
    parts = [part()]
    while cursor.accept("+"):
        parts.append(part())
    return ir.Header(name.value, tuple(parts), origin=name)


def parse_object(cursor: Cursor) -> ir.Object:
    def entry() -> ir.Entry:
        if cursor.at("...", "?"):
            return ir.Entry("", _value(cursor))  # The validator says where these belong.
        key = cursor.need("string", "a key in double quotes", 'write `"key" value`')
        if cursor.at(":"):
            raise cursor.unexpected("a value", 'write `"key" value`, with no colon')
        return ir.Entry(key.value, _value(cursor), origin=key)

    opening = cursor.peek()
    return ir.Object(cursor.braced(entry), origin=opening)


def _value(cursor: Cursor) -> ir.Template:
    first = cursor.peek()
    if constant := parse_constant(cursor):
        return constant
    if at_number(cursor):
        return parse_number(cursor)
    if cursor.at("{"):
        return parse_object(cursor)
    if cursor.accept("["):
        return ir.Array(_array_items(cursor), origin=first)
    if cursor.accept("?"):
        cursor.expect("$text", hint="write `?$text {…}`")
        span = cursor.since(first)
        return ir.IfText(parse_object(cursor), origin=span)
    spread = cursor.accept("...") is not None
    name = cursor.need("variable", "a value", "write a literal, `{…}`, `[…]` or a `$variable`")
    span = cursor.since(first)
    if spread or (name.text in ("$calls", "$tools") and cursor.at("{")):
        return ir.Repeat(name.text[1:], parse_object(cursor), spread, origin=span)
    if name.text == "$messages":
        return ir.Messages(cursor.braced(lambda: _message_form(cursor)), origin=span)
    return ir.Placeholder(name.text[1:], origin=span)


def _array_items(cursor: Cursor) -> tuple[ir.Template, ...]:
    items = []
    with cursor.nested():
        while not cursor.accept("]"):
            items.append(_value(cursor))
            cursor.accept(",")
    return tuple(items)


def _message_form(cursor: Cursor) -> ir.MessageForm:
    first = cursor.peek()
    role = cast(ir.Role, cursor.one_of("a kind of message", get_args(ir.Role)))
    cursor.expect("->")
    return ir.MessageForm(role, parse_object(cursor), origin=first)


def _response(cursor: Cursor) -> ir.Response:
    keyword = cursor.peek(-1)
    parsers = {
        "finish_reason": _finish_reason,
        "text": _selector,
        "tool_calls": _call_selectors,
        "usage": _usage,
    }
    given = Properties(cursor, parsers).read_block("`response`")
    return ir.Response(**given.values, origin=keyword)


def _selector(cursor: Cursor) -> ir.Selector:
    token = cursor.need("string", "a selector in double quotes")
    return ir.Selector(token.value, origin=token)


def _finish_reason(cursor: Cursor) -> ir.FinishReason:
    def reason(cursor: Cursor) -> str:
        return cursor.string("the provider's word for it")

    keyword = cursor.peek(-1)
    given = Properties(cursor, {"path": _selector, "stop": reason, "tool_calls": reason})
    given.read_block("`finish_reason`").demand(keyword, "path")
    return ir.FinishReason(given.values.pop("path"), **given.values, origin=keyword)


def _call_selectors(cursor: Cursor) -> ir.CallSelectors:
    keyword = cursor.peek(-1)
    at = _selector(cursor)
    given = Properties(cursor, dict.fromkeys(("id", "tool_name", "args"), _selector))
    given.read_block("`tool_calls`").demand(keyword, "tool_name", "args")
    return ir.CallSelectors(at, **given.values, origin=keyword)


def _usage(cursor: Cursor) -> ir.UsageSelectors:
    keyword = cursor.peek(-1)
    given = Properties(cursor, dict.fromkeys(("input", "output", "cached"), _selector))
    given.read_block("`usage`").demand(keyword, "input", "output")
    return ir.UsageSelectors(**given.values, origin=keyword)
