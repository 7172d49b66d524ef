"""The grammar of a workflow's items."""

from collections.abc import Callable
from typing import Any

from mas_compiler import ir
from mas_compiler.ir.expressions import spell
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor, Derailed
from mas_compiler.mail.expressions import (
    at_number,
    parse_expression,
    parse_members,
    parse_number,
    parse_type,
)
from mas_compiler.mail.properties import LIMITS, Properties
from mas_compiler.mail.recovery import BLOCK_ENDS, skip_item
from mas_compiler.mail.steps import parse_save_as, parse_step
from mas_compiler.mail.tokens import Token


def parse_items(cursor: Cursor) -> syntax.Items:
    """Items up to the end of their block, which is left for the caller."""
    opening = cursor.peek(-1)
    items = []
    with cursor.nested():
        while not _at_block_end(cursor):
            items.append(cursor.unit(_item))
    return syntax.Items(tuple(items), opening, cursor.peek())


def _at_block_end(cursor: Cursor) -> bool:
    token = cursor.peek()
    starts_next_block = token.text in ("else", "catch") and cursor.at(token.text)
    lacks_brace = starts_next_block or cursor.at_declaration()
    return cursor.at(*BLOCK_ENDS) or token.kind == "end" or lacks_brace


def _item(cursor: Cursor) -> syntax.Item:
    start = cursor.position
    try:
        keyword = cursor.accept(*_ITEMS)
        if not keyword:
            raise cursor.unexpected_word("an item", [*_ITEMS, "finish"])
        item = _ITEMS[keyword.text](cursor, keyword)
    except Derailed:
        return skip_item(cursor, start, _ITEMS)
    cursor.accept(",")
    return item


def _block(cursor: Cursor) -> syntax.Items:
    cursor.expect("{")
    items = parse_items(cursor)
    cursor.expect("}", hint="close the block above")
    return items


def _if(cursor: Cursor, keyword: Token) -> syntax.Choice:
    cases = [(parse_expression(cursor, before_block=True), _block(cursor))]
    default = syntax.Items((), keyword, keyword)
    while cursor.accept("else"):
        if not cursor.accept("if"):
            default = _block(cursor)
            break
        cases.append((parse_expression(cursor, before_block=True), _block(cursor)))
    return syntax.Choice(keyword, tuple(cases), default, cursor.since(keyword))


def _switch(cursor: Cursor, keyword: Token) -> syntax.Choice:
    def case(cursor: Cursor) -> tuple[ir.Expression, syntax.Items]:
        first = cursor.peek()
        labels = [_label(cursor, seen)]
        while cursor.accept(","):
            labels.append(_label(cursor, seen))
        guard = ir.Binary("in", subject, ir.Items(tuple(labels)), origin=cursor.since(first))
        return guard, _block(cursor)

    subject = parse_expression(cursor, before_block=True)
    cursor.expect("{")
    seen: set[ir.Expression] = set()
    cases = []
    while not cursor.at("}", "else"):
        cases.append(case(cursor))
        cursor.accept(",")
    # Only the guards hold the subject.
    if not cases and (stand_in := cursor.supply(case)):
        cases.append(stand_in)
    default = _block(cursor) if cursor.accept("else") else None
    cursor.expect("}", hint="`else` is the last branch of a `switch`")
    return syntax.Choice(keyword, tuple(cases), default, cursor.since(keyword))


def _label(cursor: Cursor, seen: set[ir.Expression]) -> ir.Expression:
    first = cursor.peek()
    label: ir.Expression
    if first.kind == "string":
        label = ir.Constant(cursor.take().value, origin=first)
    elif at_number(cursor):
        label = parse_number(cursor)
    else:
        symbol = cursor.need("word", "a symbol, a string or a number")
        if cursor.at("."):
            raise cursor.unexpected("`{`", "write the symbol alone, without its enum")
        label = ir.Symbol(symbol.text, origin=first)
    if label in seen:
        message = f"`{spell(label)}` already has a branch"
        cursor.report("MAIL-E001", cursor.since(first), message, "keep one of them")
    seen.add(label)
    return label


def _loop(cursor: Cursor, keyword: Token) -> syntax.Loop:
    name = cursor.need("word", "the loop's name")
    cursor.expect("{")
    parsers = {"params": _parameters, "output": parse_type, "max": _bound, **LIMITS}
    header = Properties(cursor, parsers).read()
    header.demand(name, "output", "max")
    node = ir.Loop(name.text, body=ir.Block(), **header.values, origin=name)
    return syntax.Loop(name, node, parse_items(cursor), parse_save_as(cursor, keyword))


def _parameters(cursor: Cursor) -> tuple[ir.Parameter, ...]:
    def parameter() -> ir.Parameter:
        hint = "a parameter reads `name: Type = value`"
        name = cursor.need("word", "a parameter", hint)
        cursor.expect(":", hint=hint)
        type_ = parse_type(cursor)
        cursor.expect("=", hint=hint)
        return ir.Parameter(name.text, type_, parse_expression(cursor), origin=name)

    return cursor.braced(parameter)


def _bound(cursor: Cursor) -> int:
    return cursor.integer("a bound")


def _for(cursor: Cursor, keyword: Token) -> syntax.For:
    variable = cursor.need("word", "a name for the item")
    cursor.expect("in")
    over = parse_expression(cursor, before_block=True)
    header = Properties(cursor, {"max": _bound, "concurrency": _bound, **LIMITS}).read()
    header.demand(keyword, "max")
    cursor.expect("{")
    options: dict[str, Any] = header.values | Properties(cursor, LIMITS).read().values
    body = parse_items(cursor)
    result = cursor.expect("yield", hint="a `for` ends with `yield value`, then `save as name`")
    value = parse_expression(cursor)
    when = parse_expression(cursor) if cursor.accept("when") else None
    ending = ir.Block(end=ir.Yield(value, when, origin=result))
    node = ir.Each("for", variable.text, over, body=ending, **options, origin=keyword)
    return syntax.For(variable, node, body, parse_save_as(cursor, keyword))


def _parallel(cursor: Cursor, keyword: Token) -> syntax.Parallel:
    def branch() -> syntax.Items:
        if cursor.accept("branch"):
            return _block(cursor)
        if _at_block_end(cursor):
            raise cursor.unexpected("`}`", "close the `parallel` above")
        return syntax.Items((cursor.unit(_item),), keyword, cursor.peek())

    return syntax.Parallel(cursor.braced(branch), cursor.since(keyword))


def _race(cursor: Cursor, keyword: Token) -> syntax.Race:
    def branch() -> syntax.Items:
        cursor.expect("branch", hint="a `race` holds only `branch {…}`, each starting with a wait")
        return _block(cursor)

    return syntax.Race(keyword, cursor.braced(branch), cursor.since(keyword))


def _sleep(cursor: Cursor, keyword: Token) -> ir.Sleep:
    return ir.Sleep("sleep", cursor.duration(), origin=cursor.since(keyword))


def _try(cursor: Cursor, keyword: Token) -> syntax.Try:
    body = _block(cursor)
    cursor.expect("catch", hint="write `try {…} catch err {…}`")
    variable = cursor.need("word", "a name for the error", "write `catch err {…}`")
    return syntax.Try(keyword, body, variable, _block(cursor), cursor.since(keyword))


def _let(cursor: Cursor, keyword: Token) -> syntax.Let:
    binding = cursor.need("word", "a name", "write `let name = value`")
    cursor.expect("=", hint="write `let name = value`")
    return syntax.Let(binding, parse_expression(cursor))


def _fail(cursor: Cursor, keyword: Token) -> ir.Fail:
    return ir.Fail("fail", parse_expression(cursor), origin=keyword)


def _break(cursor: Cursor, keyword: Token) -> ir.Break:
    return ir.Break(parse_expression(cursor), origin=keyword)


def _continue(cursor: Cursor, keyword: Token) -> ir.Continue:
    return ir.Continue(parse_members(cursor), origin=keyword)


_ITEMS: dict[str, Callable[[Cursor, Token], syntax.Item]] = {
    "step": parse_step,
    "let": _let,
    "if": _if,
    "switch": _switch,
    "loop": _loop,
    "for": _for,
    "parallel": _parallel,
    "race": _race,
    "sleep": _sleep,
    "try": _try,
    "fail": _fail,
    "break": _break,
    "continue": _continue,
}
