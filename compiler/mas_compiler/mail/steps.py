"""The grammar of a step: its body, its options and its `save as`."""

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.part import rewrite
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.expressions import parse_expression, parse_members, parse_type, use_name
from mas_compiler.mail.properties import LIMITS, RETRY, Parsers, Properties
from mas_compiler.mail.tokens import Stretch, Token

_BODIES = ("call", "agent", "workflow", "ask", "receive", "if")
_CALLS_AND_WAITS = (ir.Task, ir.AgentCall, ir.Subgraph, ir.Interaction, ir.Receive)
_OPTIONS = {**LIMITS, **RETRY}


def parse_save_as(cursor: Cursor, keyword: Token) -> Token:
    cursor.expect("save", "as", hint=f"a `{keyword.text}` ends with `save as name`")
    binding = cursor.need("word", "a name for the result")
    cursor.expect("}", hint=f"`save as` is the last thing in a `{keyword.text}`")
    return binding


def parse_step(cursor: Cursor, keyword: Token) -> syntax.Step:
    name = cursor.need("word", "the step's name")
    cursor.expect("{")
    options = Properties(cursor, _OPTIONS).read()
    node = _body(cursor, name.text)
    options.read()

    def with_options(body: ir.Node) -> ir.Node:
        if isinstance(body, ir.Step):
            return evolve(body, **options.values)
        message = f"a wait takes no `{next(iter(options.values))}`"
        cursor.report("MAIL-SEM", name, message, "give it `expires` instead")
        return body

    if options.values:
        node = rewrite(node, _CALLS_AND_WAITS, with_options)
    return syntax.Step(name, node, parse_save_as(cursor, keyword))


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
