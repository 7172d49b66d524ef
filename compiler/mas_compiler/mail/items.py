"""The grammar of a workflow's items, and recovery from an error in one of them."""

from collections.abc import Callable
from typing import Any

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.expressions import spell
from mas_compiler.ir.part import rewrite
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor, Derailed
from mas_compiler.mail.expressions import (
    at_number,
    parse_expression,
    parse_members,
    parse_number,
    parse_type,
    use_name,
)
from mas_compiler.mail.properties import LIMITS, RETRY, Parsers, Properties
from mas_compiler.mail.tokens import Stretch, Token

_BLOCK_ENDS = ("}", "finish", "save", "yield")
_BODIES = ("call", "agent", "workflow", "ask", "receive", "if")
_STEP_OPTIONS = {**LIMITS, **RETRY}
_SAVING = ("step", "loop", "for")
_LEAVING = ("break", "continue", "fail")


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
    return cursor.at(*_BLOCK_ENDS) or token.kind == "end" or lacks_brace


def _item(cursor: Cursor) -> syntax.Item:
    start = cursor.position
    try:
        keyword = cursor.accept(*_ITEMS)
        if not keyword:
            raise cursor.unexpected_word("an item", [*_ITEMS, "finish"])
        item = _ITEMS[keyword.text](cursor, keyword)
    except Derailed:
        return _skip_item(cursor, start)
    cursor.accept(",")
    return item


def _skip_item(cursor: Cursor, start: int) -> syntax.Broken:
    """Moves to where the next item seems to begin."""
    keyword = cursor.tokens[start]
    failed_at, cursor.position = max(cursor.position, start + 1), start
    bindings = []
    depth = unnamed = 0
    while cursor.peek().kind != "end":
        if cursor.position >= failed_at and _can_resume(cursor, depth, keyword):
            break
        unnamed += cursor.at(*_SAVING) - cursor.at("as")
        token = cursor.take()
        depth = max(0, depth + (token.text == "{") - (token.text == "}"))
        if token.text in ("as", "let"):
            bindings.append(cursor.peek().text)
    cursor.stay_quiet()
    return syntax.Broken(tuple(bindings), keyword.text in _LEAVING, max(0, unnamed))


def _can_resume(cursor: Cursor, depth: int, keyword: Token) -> bool:
    if cursor.at_declaration() or (cursor.at("finish") and cursor.peek(1).text == "with"):
        return True
    at_item = cursor.at(*_ITEMS) and cursor.starts_line()
    if not depth:
        return at_item or cursor.at(*_BLOCK_ENDS)
    if keyword.text != "step":
        return False
    # A brace is missing if the step seems to hold another, or if the indentation has left it.
    if cursor.at("step", "loop") and cursor.peek(2).text == "{":
        return True
    indent = cursor.peek().column - keyword.column
    return indent <= 0 if at_item else indent < 0 and cursor.at("}")


def _block(cursor: Cursor) -> syntax.Items:
    cursor.expect("{")
    items = parse_items(cursor)
    cursor.expect("}", hint="close the block above")
    return items


def _save_as(cursor: Cursor, keyword: Token) -> Token:
    cursor.expect("save", "as", hint=f"a `{keyword.text}` ends with `save as name`")
    binding = cursor.need("word", "a name for the result")
    cursor.expect("}", hint=f"`save as` is the last thing in a `{keyword.text}`")
    return binding


def _step(cursor: Cursor, keyword: Token) -> syntax.Step:
    name = cursor.need("word", "the step's name")
    cursor.expect("{")
    options = Properties(cursor, _STEP_OPTIONS).read()
    node = _body(cursor, name.text)
    options.read()

    def with_options(part: object) -> ir.Step | None:
        if isinstance(part, ir.Interaction | ir.Receive):
            message = f"a wait takes no `{next(iter(options.values))}`"
            cursor.report("MAIL-SEM", name, message, "give it `expires` instead")
        return evolve(part, **options.values) if isinstance(part, ir.Step) else None

    if options.values:
        node = rewrite(node, with_options)
    return syntax.Step(name, node, _save_as(cursor, keyword))


def _body(cursor: Cursor, node_id: str) -> ir.Node:
    first = cursor.peek()
    if cursor.accept("call"):
        tool = cursor.reference("tool", "MAIL-E004")
        return ir.Task(node_id, tool, parse_members(cursor), origin=Stretch(first, tool.span))
    if cursor.accept("agent"):
        agent = cursor.reference("agent", "MAIL-E005")
        values = dict.fromkeys(("input", "memory"), parse_expression)
        given = Properties(cursor, {**values, "context": _context}).read()
        return ir.AgentCall(node_id, agent, **given.values, origin=Stretch(first, agent.span))
    if cursor.accept("workflow"):
        child = cursor.reference("workflow", "MAIL-SYMBOL-NOT-FOUND")
        cursor.expect("input", hint="a child workflow is called as `workflow A.Name input value`")
        return ir.Subgraph(node_id, child, parse_expression(cursor), origin=child.span)
    if cursor.accept("ask"):
        response = parse_type(cursor)
        given = _wait(cursor, first, "prompt", {"prompt": parse_expression, "context": _context})
        return ir.Interaction(node_id, response=response, **given.values, origin=first)
    if cursor.accept("receive"):
        value = parse_type(cursor)
        given = _wait(cursor, first, "signal", {"signal": lambda cursor: cursor.string("a name")})
        return ir.Receive(node_id, value=value, **given.values, origin=first)
    if cursor.accept("if"):
        when = parse_expression(cursor, before_block=True)
        then = _branch_body(cursor, "if-true")
        cursor.expect("else", hint="a step must give a result, so its `if` needs an `else`")
        otherwise = _branch_body(cursor, "if-false")
        return ir.Switch(node_id, (ir.Case(when, then),), otherwise, origin=first)
    raise cursor.unexpected_word("the step's body", _BODIES)


def _wait(cursor: Cursor, keyword: Token, required: str, parsers: Parsers) -> Properties:
    given = Properties(cursor, {**parsers, "expires": Cursor.duration})
    given.read_block(f"`{keyword.text}`").demand(keyword, required)
    return given


def _branch_body(cursor: Cursor, node_id: str) -> ir.Block:
    is_chained = cursor.peek(-1).text == "else" and cursor.at("if")
    if not is_chained:
        cursor.expect("{")
    with cursor.nested():
        node = _body(cursor, node_id)
    if not is_chained:
        cursor.expect("}", hint="a branch holds one body; `save as` comes after the `else`")
    return ir.Block((node,), ir.Yield(ir.Result(node_id, origin=node.origin)))


def _context(cursor: Cursor) -> tuple[ir.Member, ...]:
    def member() -> ir.Member:
        name = cursor.need("word", "a name", "list names, or give values as `label: value`")
        value = parse_expression(cursor) if cursor.accept(":") else use_name(cursor, name)
        return ir.Member(name.text, value, origin=name)

    return cursor.braced(member)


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
    subject = parse_expression(cursor, before_block=True)
    cursor.expect("{")
    cases: list[tuple[ir.Expression, syntax.Items]] = []
    seen: set[ir.Expression] = set()
    while not cursor.at("}", "else"):
        first = cursor.peek()
        labels = [_label(cursor, seen)]
        while cursor.accept(","):
            labels.append(_label(cursor, seen))
        guard = ir.Binary("in", subject, ir.Items(tuple(labels)), origin=cursor.since(first))
        cases.append((guard, _block(cursor)))
        cursor.accept(",")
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
    return syntax.Loop(name, node, parse_items(cursor), _save_as(cursor, keyword))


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
    return syntax.For(variable, node, body, _save_as(cursor, keyword))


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
    "step": _step,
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
