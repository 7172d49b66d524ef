"""The grammar of types and expressions. Every name is a `Variable` until it is resolved."""

from typing import cast

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.part import MAX_DEPTH, too_deep
from mas_compiler.mail.cursor import Cursor, Derailed
from mas_compiler.mail.tokens import FORMAT_END, FORMAT_START, Token

_NOT, _COMPARISON = 3, 4
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), _COMPARISON),
    "??": 5,
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/", "%"), 7),
}
_CLAUSES = {"save": "as", "finish": "with"}
CONSTANTS = {"true": True, "false": False, "null": None}


def parse_type(cursor: Cursor) -> ir.Type:
    first = cursor.peek()
    if not (cursor.at("List", "Nullable") and cursor.peek(1).text == "<"):
        name = cursor.reference("type", "MAIL-E002")
        return ir.Named(name, origin=name.span)
    cursor.expect(first.text, "<")
    with cursor.nested():
        inner = parse_type(cursor)
    if cursor.at(">="):
        # In `xs: List<Int>= []` the bracket and the equals sign were read as one token.
        cursor.tokens[cursor.position] = evolve(cursor.peek(), text="=")
    else:
        cursor.expect(">")
    wrapper = ir.ListOf if first.text == "List" else ir.Nullable
    return wrapper(inner, origin=cursor.since(first))


def parse_expression(cursor: Cursor, *, before_block: bool = False) -> ir.Expression:
    """With `before_block`, a brace ends the expression instead of opening a record."""
    first, start = cursor.peek(), cursor.position
    expression = _Parser(cursor, records=not before_block).expression()
    if cursor.position - start > MAX_DEPTH and too_deep(expression):
        message = f"this expression is more than {MAX_DEPTH} operations deep"
        raise cursor.refuse(first, message, "name its parts with `let`")
    return expression


def parse_members(cursor: Cursor) -> tuple[ir.Member, ...]:
    def member() -> ir.Member:
        if _at_next_clause(cursor):
            raise cursor.unexpected("`}`", "close the block above")
        name = cursor.need("word", "a name", "write `name: value`")
        cursor.expect(":", hint="write `name: value`")
        return ir.Member(name.text, parse_expression(cursor), origin=name)

    return cursor.braced(member)


def parse_number(cursor: Cursor) -> ir.Number:
    first = cursor.peek()
    sign = "-" if cursor.accept("-") else ""
    digits = cursor.need("number", "a number").text.lstrip("0")
    zero = "" if digits[:1].isdigit() else "0"
    return ir.Number(sign + zero + digits, origin=cursor.since(first))


def at_number(cursor: Cursor) -> bool:
    return cursor.peek(cursor.at("-")).kind == "number"


def parse_constant(cursor: Cursor) -> ir.Constant | None:
    token = cursor.peek()
    if token.kind == "string":
        return ir.Constant(cursor.take().value, origin=token)
    if cursor.accept(*CONSTANTS):
        return ir.Constant(CONSTANTS[token.text], origin=token)
    return None


def use_name(cursor: Cursor, name: Token) -> ir.Variable:
    cursor.uses.append(name)
    return ir.Variable(name.text, origin=name)


def _at_next_clause(cursor: Cursor) -> bool:
    follower = _CLAUSES.get(cursor.peek().text)
    return cursor.peek(1).text == follower if follower else cursor.at_heading()


def _no_value(cursor: Cursor) -> Derailed:
    return cursor.unexpected("a value", "write a name, a literal or an expression")


class _Parser:
    def __init__(self, cursor: Cursor, *, records: bool) -> None:
        self._cursor = cursor
        self._records = records

    def expression(self) -> ir.Expression:
        cursor = self._cursor
        with cursor.nested():
            keyword = cursor.accept("if")
            if not keyword:
                return self._binary(1)
            when = self.expression()
            cursor.expect("then", hint="a conditional value reads `if c then a else b`")
            then = self.expression()
            cursor.expect("else", hint="a conditional value needs its `else`")
            return ir.Conditional(when, then, self.expression(), origin=cursor.since(keyword))

    def _binary(self, loosest: int) -> ir.Expression:
        cursor = self._cursor
        first = cursor.peek()
        left: ir.Expression
        if first.text == "not" and loosest <= _NOT and cursor.accept("not"):
            with cursor.nested():
                left = ir.Unary("not", self._binary(_NOT), origin=cursor.since(first))
        else:
            left = self._signed()
        while (precedence := self._precedence()) >= loosest:
            operator = cast(ir.Operator, cursor.take().text)
            right = self._binary(precedence + 1)
            left = ir.Binary(operator, left, right, origin=cursor.since(first))
            if precedence == _COMPARISON and self._precedence() == _COMPARISON:
                hint = "join two comparisons with `and`"
                raise cursor.refuse(cursor.peek(), "comparisons do not chain", hint)
        return left

    def _precedence(self) -> int:
        cursor = self._cursor
        token = cursor.peek()
        if token.text == "=":
            raise cursor.unexpected("an operator", "compare with `==`")
        if token.kind == "word" and not cursor.at("and", "or", "in"):
            return 0
        return _PRECEDENCE.get(token.text, 0)

    def _signed(self) -> ir.Expression:
        cursor = self._cursor
        first = cursor.peek()
        if first.text == "-" and not at_number(cursor):
            cursor.take()
            with cursor.nested():
                return ir.Unary("-", self._signed(), origin=cursor.since(first))
        value = self._primary()
        while step := cursor.accept(".", "["):
            if step.text == ".":
                if _at_next_clause(cursor):
                    raise cursor.unexpected("a field's name", "write one after the dot")
                field = cursor.need("word", "a field's name").text
                value = ir.Get(value, field, origin=cursor.since(first))
            else:
                at = self._enclosed("]")
                value = ir.Index(value, at, origin=cursor.since(first))
        return value

    def _primary(self) -> ir.Expression:
        cursor = self._cursor
        first = cursor.peek()
        if first.kind == "word" and first.text not in CONSTANTS:
            return self._named(first)
        if at_number(cursor):
            return parse_number(cursor)
        if constant := parse_constant(cursor):
            return constant
        if cursor.accept("("):
            return self._enclosed(")")
        if cursor.accept("["):
            return ir.Items(self._separated("]"), origin=cursor.since(first))
        if cursor.accept(FORMAT_START):
            return self._format(first)
        raise _no_value(cursor)

    def _named(self, first: Token) -> ir.Expression:
        cursor = self._cursor
        if cursor.peek(1).text == ":" or _at_next_clause(cursor):
            raise _no_value(cursor)
        if self._at_record():
            schema = cursor.reference("type", "MAIL-E002")
            return ir.Record(parse_members(cursor), schema, origin=cursor.since(first))
        cursor.take()
        if cursor.accept("("):
            return ir.Apply(first.text, self._separated(")"), origin=cursor.since(first))
        return use_name(cursor, first)

    def _at_record(self) -> bool:
        brace = 3 if self._cursor.peek(1).text == "." else 1
        return self._records and self._cursor.peek(brace).text == "{"

    def _enclosed(self, closer: str) -> ir.Expression:
        inner = _Parser(self._cursor, records=True).expression()
        self._cursor.expect(closer)
        return inner

    def _separated(self, closer: str) -> tuple[ir.Expression, ...]:
        cursor = self._cursor
        found = []
        while not cursor.accept(closer):
            found.append(_Parser(cursor, records=True).expression())
            if not cursor.at(closer):
                cursor.expect(",", hint=f"put commas between values, and `{closer}` after them")
        return tuple(found)

    def _format(self, opening: Token) -> ir.Format:
        cursor = self._cursor
        parts: list[ir.Expression] = []
        while not cursor.accept(FORMAT_END):
            if text := parse_constant(cursor):
                parts.append(text)
            else:
                cursor.expect("{")
                parts.append(self._enclosed("}"))
        return ir.Format(tuple(parts), origin=cursor.since(opening))
