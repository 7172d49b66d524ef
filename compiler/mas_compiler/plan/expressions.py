"""Expressions as closures over a frame: a list with a slot for every name."""

from collections import ChainMap
from collections.abc import Callable, Sequence, Set
from operator import itemgetter
from typing import TypeAlias

from mas_compiler import ir
from mas_compiler.ir.expressions import spell
from mas_compiler.plan import operators
from mas_compiler.sizes import check_size, known_size, list_of, record_of
from mas_compiler.validator import Findings
from mas_compiler.values import Checker, Invalid, Value

Frame: TypeAlias = list[Value]
Evaluate: TypeAlias = Callable[[Frame], Value]
Name: TypeAlias = ir.Variable | ir.Result | ir.Pull

# Every frame starts with these. In a contract's, `output` comes third.
RUN_ID_SLOT, INPUT_SLOT, OUTPUT_SLOT = range(3)

# So few parts fit in memory, however large each is, and are measured once they are all there.
_FEW_PARTS = 8


class Absent(Invalid):
    """An optional field was left out, or a record was null."""


class Evaluators:
    """Compiles the expressions of one scope."""

    def __init__(self, findings: Findings, checker: Checker, slots: ChainMap[Name, int]) -> None:
        self._findings = findings
        self._checker = checker
        self.slots = slots

    def nested(self, slots: dict[Name, int]) -> "Evaluators":
        return Evaluators(self._findings, self._checker, self.slots.new_child(slots))

    def compile(self, expression: ir.Expression) -> Evaluate:
        evaluate = self._unconverted(expression)
        if target := self._findings.conversions.get(id(expression)):
            return self._converting(evaluate, target)
        return evaluate

    def optional(self, expression: ir.Expression | None) -> Evaluate | None:
        return self.compile(expression) if expression else None

    def record(self, members: Sequence[ir.Member]) -> Evaluate:
        compiled = self._members(members)
        return lambda frame: {name: evaluate(frame) for name, evaluate in compiled}

    def bounded_record(self, members: Sequence[ir.Member]) -> Evaluate:
        return _measuring(_building(self._members(members), set(), is_bounded=True))

    def fields(
        self, members: Sequence[ir.Member], schema: ir.Schema, *, is_bounded: bool = False
    ) -> Evaluate:
        """A record in which an absent value leaves an optional field absent."""
        compiled = self._members(sorted(members, key=lambda member: schema.positions[member.name]))
        may_vanish = {
            m.name for m in members if isinstance(m.value, ir.Get) and m.name not in schema.required
        }
        return _building(compiled, may_vanish, is_bounded=is_bounded)

    def _members(self, members: Sequence[ir.Member]) -> list[tuple[str, Evaluate]]:
        return [(member.name, self.compile(member.value)) for member in members]

    def _converting(self, evaluate: Evaluate, target: ir.Type) -> Evaluate:
        convert = self._checker.check_for(target)
        return lambda frame: convert(evaluate(frame))

    def _unconverted(self, expression: ir.Expression) -> Evaluate:
        match expression:
            case ir.Constant(value) | ir.Symbol(value):
                return lambda frame: value
            case ir.Number():
                number = self._findings.numbers[id(expression)]
                return lambda frame: number
            case ir.Variable() | ir.Result() | ir.Pull():
                return itemgetter(self.slots[expression])
            case ir.RunId():
                return itemgetter(RUN_ID_SLOT)
            case ir.Get():
                return self._get(expression)
            case ir.Index(of, at):
                return self._applying(expression, operators.item_at, (of, at))
            case ir.Unary("not", of):
                operand = self.compile(of)
                return lambda frame: not operand(frame)
            case ir.Unary(_, of):
                return self._applying(expression, operators.negate, (of,))
            case ir.Binary():
                return self._binary(expression)
            case ir.Conditional(when, then, otherwise):
                test, yes, no = self.compile(when), self.compile(then), self.compile(otherwise)
                return lambda frame: yes(frame) if test(frame) else no(frame)
            case ir.Items(items):
                return self._applying(expression, list_of, items)
            case ir.Record():
                return self._literal(expression)
            case ir.Format(parts):
                return self._applying(expression, operators.concatenate, parts)
            case ir.Apply("sum", args):
                zero = self._checker.check_for(self._findings.types[id(expression)])(0)
                return self._applying(expression, lambda items: operators.total(items, zero), args)
            case ir.Apply(function, args):
                return self._applying(expression, operators.FUNCTIONS[function], args)

    def _literal(self, literal: ir.Record) -> Evaluate:
        name = literal.schema
        schema = self._findings.document.types[name] if name else None
        if not (name and isinstance(schema, ir.Schema)):
            return self.bounded_record(literal.members)
        build = _measuring(self.fields(literal.members, schema, is_bounded=True))
        return self._converting(build, ir.Named(name)) if schema.has_defaults else build

    def _get(self, get: ir.Get) -> Evaluate:
        owner, field = self.compile(get.of), get.field

        def evaluate(frame: Frame) -> Value:
            record = owner(frame)
            if record is None:
                raise Absent(f"`{spell(get.of)}` is null; `??` can say what stands in")
            if field not in record:
                raise Absent(f"`{spell(get)}` is absent; `??` can say what stands in")
            return record[field]

        return evaluate

    def _binary(self, binary: ir.Binary) -> Evaluate:
        if binary.operator == "??":
            return self._fallback(binary)
        left, right = self.compile(binary.left), self.compile(binary.right)
        if binary.operator == "and":
            return lambda frame: left(frame) and right(frame)
        if binary.operator == "or":
            return lambda frame: left(frame) or right(frame)
        apply = operators.BINARY[binary.operator]

        def evaluate(frame: Frame) -> Value:
            first, second = left(frame), right(frame)
            try:
                return apply(first, second)
            except Invalid as invalid:
                raise _naming(binary, invalid) from None

        return evaluate

    def _fallback(self, binary: ir.Binary) -> Evaluate:
        left, right = self.compile(binary.left), self.compile(binary.right)
        convert = self._checker.check_for(self._findings.types[id(binary)])

        def evaluate(frame: Frame) -> Value:
            try:
                value = left(frame)
            except Absent:
                value = None
            return right(frame) if value is None else convert(value)

        return evaluate

    def _applying(
        self, whole: ir.Expression, apply: Callable[..., Value], args: Sequence[ir.Expression]
    ) -> Evaluate:
        compiled = [self.compile(arg) for arg in args]
        has_many = len(compiled) > _FEW_PARTS

        def evaluate(frame: Frame) -> Value:
            values = _while_they_fit(compiled, frame) if has_many else [f(frame) for f in compiled]
            try:
                return apply(*values)
            except Invalid as invalid:
                raise _naming(whole, invalid) from None

        return evaluate


def _while_they_fit(parts: Sequence[Evaluate], frame: Frame) -> list[Value]:
    values, size = [], 0
    for evaluate in parts:
        values.append(evaluate(frame))
        size += known_size(values[-1])
        check_size(size)
    return values


def _building(
    members: Sequence[tuple[str, Evaluate]], may_vanish: Set[str], *, is_bounded: bool
) -> Evaluate:
    has_many = is_bounded and len(members) > _FEW_PARTS

    def build(frame: Frame) -> Value:
        record, size = {}, 0
        for name, evaluate in members:
            try:
                record[name] = evaluate(frame)
            except Absent:
                if name not in may_vanish:
                    raise
            if has_many:
                size += known_size(record.get(name))
                check_size(size)
        return record

    return build


def _measuring(build: Evaluate) -> Evaluate:
    return lambda frame: record_of(build(frame))


def _naming(expression: ir.Expression, invalid: Invalid) -> Invalid:
    return Invalid(f"{invalid}, in `{spell(expression)}`")
