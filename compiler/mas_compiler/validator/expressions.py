"""The type of every expression."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from attrs import Factory, frozen

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.types import NEVER, NULL, UNKNOWN, definition, spell_type
from mas_compiler.jsontext import JsonNumber
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.fitting import is_unknown, join, mismatch, present
from mas_compiler.values import Checker, Invalid

NUMBERS = (ir.INT, ir.DECIMAL, ir.FLOAT)
_ORDERED = (*NUMBERS, ir.STRING)
_LITERALS = (ir.Constant, ir.Number, ir.Symbol, ir.Items)
_LITERAL_CHECKER = Checker({})
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,999})(\.[0-9]{1,1000})?")
FUNCTIONS = {
    "len": "len(list) or len(string)",
    "sum": "sum(list of numbers)",
    "min": "min(list) or min(a, b, …), of numbers or strings",
    "max": "max(list) or max(a, b, …), of numbers or strings",
    "join": "join(list of strings, separator)",
}


@frozen
class Names:
    """What an expression can name, with the type of each."""

    variables: Mapping[str, ir.Type] = Factory(dict)
    results: ChainMap[str, ir.Type] = Factory(ChainMap)
    state: Mapping[str, ir.Type] = Factory(dict)

    def binding(self, variables: Mapping[str, ir.Type]) -> "Names":
        return Names({**self.variables, **variables}, self.results, self.state)


@lru_cache(maxsize=1024)
def _literal(digits: str, type_name: str) -> Any:
    """Raises `Invalid`."""
    return _LITERAL_CHECKER.check_for(ir.Named(type_name))(JsonNumber(digits))


class Typer:
    def __init__(self, findings: Findings, names: Names) -> None:
        self._findings = findings
        self._names = names
        self._types = findings.document.types

    def expect(
        self,
        expression: ir.Expression,
        target: ir.Type,
        what: str,
        rule: Rule = Rule.TYPE,
        *,
        nominal: bool = False,
    ) -> None:
        source = self.infer(expression, target)
        if source == target:
            return
        if problem := mismatch(source, target, self._types, nominal=nominal):
            hint = self._advice(source, target)
            self._findings.report(rule, expression, f"{what}: {problem}", hint)
        else:
            self._findings.conversions[id(expression)] = target

    def condition(self, expression: ir.Expression | None, rule: Rule = Rule.TYPE) -> None:
        if expression is not None:
            self.expect(expression, ir.BOOL, "a condition", rule)

    def fill(
        self,
        owner: ir.Part,
        members: Sequence[ir.Member],
        schema: ir.Schema,
        what: str,
        rules: tuple[Rule, Rule] = (Rule.FIELD, Rule.ARGUMENT),
        *,
        partial: bool = False,
    ) -> None:
        """Members must name fields once each, fit them, and unless `partial`, cover them."""
        name_rule, type_rule = rules
        self._findings.check_unique("name", ((member.name, member) for member in members))
        declared = schema.field_types
        given = {member.name for member in members}
        unfilled = [] if partial else [name for name in schema.required if name not in given]
        for member in members:
            self._findings.observer.selected(member, schema)
            if type_ := declared.get(member.name):
                self.expect(member.value, type_, f"`{member.name}` of {what}", type_rule)
                continue
            self.infer(member.value)
            hint = suggest(member.name, declared.keys() - given, f"it has {listing(declared)}")
            message = f"{what} has no `{member.name}`"
            self._findings.report(name_rule, member, message, hint, "/name")
            # A misspelling is one mistake, though it also leaves a field unfilled.
            unfilled = [name for name in unfilled if f"mean `{name}`" not in hint]
        for name in unfilled:
            hint = f"add `{name}`, of type `{spell_type(schema.required[name])}`"
            self._findings.report(name_rule, owner, f"{what} needs `{name}`", hint)

    def merge(self, typed: Sequence[tuple[ir.Expression, ir.Type]], what: str) -> ir.Type:
        """The type that all of these share; each is converted to it."""
        if len(typed) == 2 and (shared := typed[0][1]) == typed[1][1]:
            return UNKNOWN if is_unknown(shared, self._types) else shared
        merged: ir.Type = NEVER
        for expression, type_ in typed:
            joined = join(merged, type_, self._types)
            if joined is None:
                message = f"{what} have incompatible types: {mismatch(type_, merged, self._types)}"
                self._findings.report(Rule.TYPE, expression, message, "give them one type")
                return UNKNOWN
            merged = joined
        for expression, type_ in typed:
            if type_ != merged:
                self._findings.conversions[id(expression)] = merged
        return merged

    def item_type(self, expression: ir.Expression) -> ir.Type:
        """The type of the items of an expression that must be a list."""
        type_ = self.infer(expression)
        if isinstance(type_, ir.ListOf):
            return type_.of
        return self._refuse(expression, type_, "expected a list", "name a `List<…>` value")

    def infer(self, expression: ir.Expression, wanted: ir.Type | None = None) -> ir.Type:
        """`wanted` only settles what a literal means; `expect` is what demands a fit."""
        wanted = wanted and present(wanted)
        # The commonest come first.
        match expression:
            case ir.Result():
                return self._named("node", expression.node, self._names.results, expression)
            case ir.Get():
                return self._get(expression)
            case ir.Number():
                return self._number(expression, wanted)
            case ir.Binary():
                return self._binary(expression, wanted)
            case ir.Variable():
                return self._named("name", expression.name, self._names.variables, expression)
            case ir.Constant():
                return self._constant(expression, wanted)
            case ir.Symbol(name, enum):
                return self._symbol(expression, name, ir.Named(enum) if enum else wanted)
            case ir.Pull():
                return self._pull(expression)
            case ir.RunId():
                return ir.STRING
            case ir.Index(of, at):
                self.expect(at, ir.INT, "an index")
                return self.item_type(of)
            case ir.Unary("not", of):
                self.condition(of)
                return ir.BOOL
            case ir.Unary(_, of):
                return self._among(expression, self.infer(of, wanted), NUMBERS, "`-`")
            case ir.Conditional(when, then, otherwise):
                self.condition(when)
                return self._alike((then, otherwise), wanted, "the two branches")
            case ir.Items(items):
                item = wanted.of if isinstance(wanted, ir.ListOf) else _if_json(wanted)
                return ir.ListOf(self._alike(items, item, "the list's items"))
            case ir.Record():
                return self._record(expression, wanted)
            case ir.Format(parts):
                for part in parts:
                    self.infer(part)
                return ir.STRING
            case ir.Apply():
                self._findings.types[id(expression)] = result = self._apply(expression)
                return result

    def _constant(self, constant: ir.Constant, wanted: ir.Type | None) -> ir.Type:
        if not isinstance(constant.value, str):
            return NULL if constant.value is None else ir.BOOL
        if wanted and isinstance(definition(wanted, self._types), ir.Enum):
            return self._symbol(constant, constant.value, wanted)
        return ir.STRING

    def _number(self, number: ir.Number, wanted: ir.Type | None) -> ir.Type:
        if not _NUMBER.fullmatch(number.value):
            hint = "write digits, such as 42 or -2.50"
            self._findings.report(Rule.SHAPE, number, "not a number", hint, "/value")
            return UNKNOWN
        type_ = ir.INT
        if "." in number.value:
            type_ = ir.FLOAT if wanted in (ir.FLOAT, ir.JSON) else ir.DECIMAL
        try:
            self._findings.numbers[id(number)] = _literal(number.value, type_.name)
        except Invalid as invalid:
            self._findings.report(Rule.TYPE, number, str(invalid), "use a smaller number")
        return type_

    def _symbol(self, subject: ir.Expression, name: str, type_: ir.Type | None) -> ir.Type:
        if isinstance(subject, ir.Symbol) and subject.enum and subject.enum not in self._types:
            self._findings.missing("type", subject.enum, self._types, subject, "/enum")
            return UNKNOWN
        enum = type_ and definition(type_, self._types)
        if type_ is None or not isinstance(enum, ir.Enum):
            hint = "quote a string, or name the enum"
            return self._refuse(subject, type_ or NULL, f"`{name}` needs an enum", hint)
        self._findings.observer.selected(subject, type_)
        if name not in enum.symbol_set:
            hint = self._findings.hint_among("symbol", name, enum.symbols)
            self._findings.report(
                Rule.FIELD, subject, f"`{spell_type(type_)}` has no `{name}`", hint
            )
        return type_

    def _named(
        self, what: str, name: str, known: Mapping[str, ir.Type], subject: ir.Part
    ) -> ir.Type:
        try:
            type_ = known[name]
        except KeyError:
            self._findings.missing(what, name, known, subject, f"/{what}")
            return UNKNOWN
        self._findings.observer.typed(subject, type_)
        return type_

    def _pull(self, pull: ir.Pull) -> ir.Type:
        state = self._names.state
        if pull.member not in state:
            hint = self._findings.hint_among("state member", pull.member, state)
            message = f"no state member `{pull.member}` can be pulled here"
            self._findings.report(Rule.STATE, pull, message, hint, "/member")
        return state.get(pull.member, UNKNOWN)

    def _get(self, get: ir.Get) -> ir.Type:
        owner = present(self.infer(get.of))
        if is_unknown(owner, self._types):
            return UNKNOWN
        self._findings.observer.selected(get, owner)
        shape = definition(owner, self._types)
        fields = shape.field_types if isinstance(shape, ir.Schema) else {}
        if get.field not in fields:
            hint = self._findings.hint_among("field", get.field, fields)
            message = f"`{spell_type(owner)}` has no field `{get.field}`"
            self._findings.report(Rule.FIELD, get, message, hint, "/field")
        self._findings.observer.typed(get, type_ := fields.get(get.field, UNKNOWN))
        return type_

    def _binary(self, binary: ir.Binary, wanted: ir.Type | None) -> ir.Type:
        operator, left, right = binary.operator, binary.left, binary.right
        sides = f"the two sides of `{operator}`"
        match operator:
            case "and" | "or":
                self.condition(left)
                self.condition(right)
            case "==" | "!=":
                self._alike((left, right), None, sides)
            case "<" | "<=" | ">" | ">=":
                type_ = self._alike((left, right), None, sides)
                self._among(binary, type_, _ORDERED, f"`{operator}`")
            case "in":
                self._membership(left, right)
            case "??":
                optional = present(self.infer(left, wanted))
                fallback = self.infer(right, optional)
                merged = self.merge([(left, optional), (right, fallback)], sides)
                # The left side is converted only once it is known to be there.
                self._findings.conversions.pop(id(left), None)
                self._findings.types[id(binary)] = merged
                return merged
            case _:
                return self._arithmetic(binary, wanted)
        return ir.BOOL

    def _arithmetic(self, binary: ir.Binary, wanted: ir.Type | None) -> ir.Type:
        what = f"`{binary.operator}`"
        wanted = None if wanted == ir.JSON else wanted
        type_ = self._alike((binary.left, binary.right), wanted, f"the two sides of {what}")
        if binary.operator == "+" and (type_ == ir.STRING or isinstance(type_, ir.ListOf)):
            return type_
        return self._among(binary, type_, NUMBERS, what)

    def _membership(self, item: ir.Expression, items: ir.Expression) -> None:
        what = "the two sides of `in`"
        if isinstance(items, ir.Items):
            self._alike((item, *items.items), None, what)
            return
        listed = self.item_type(items)
        shared = self.merge([(items, listed), (item, self.infer(item, listed))], what)
        if shared != listed:
            self._findings.conversions[id(items)] = ir.ListOf(shared)

    def _alike(
        self, expressions: Sequence[ir.Expression], wanted: ir.Type | None, what: str
    ) -> ir.Type:
        """Literals go last, so that `"Open"` beside an enum is read as its symbol."""
        if wanted == ir.JSON:
            for expression in expressions:
                self.expect(expression, ir.JSON, what)
            return ir.JSON
        found: dict[int, ir.Type] = {}
        literals = []
        for expression in expressions:
            if _is_literal(expression):
                literals.append(expression)
                continue
            found[id(expression)] = type_ = self.infer(expression, wanted)
            if wanted is None or type_ != ir.INT:
                wanted = type_
        for literal in literals:
            found[id(literal)] = self.infer(literal, wanted)
        return self.merge([(expression, found[id(expression)]) for expression in expressions], what)

    def _record(self, record: ir.Record, wanted: ir.Type | None) -> ir.Type:
        if record.schema is None:
            self._findings.check_unique("name", ((m.name, m) for m in record.members))
            shape = wanted and definition(wanted, self._types)
            hints = shape.field_types if isinstance(shape, ir.Schema) else {}
            fields = [
                ir.Field(m.name, self.infer(m.value, hints.get(m.name, _if_json(wanted))))
                for m in record.members
            ]
            return ir.Schema(tuple(fields))
        declared = self._types.get(record.schema)
        if isinstance(declared, ir.Schema):
            self.fill(record, record.members, declared, f"schema `{record.schema}`")
            return ir.Named(record.schema)
        if declared:
            hint = (
                f"write one of its symbols, as `{record.schema}.{next(iter(declared.symbols), '')}`"
            )
            return self._refuse(record, ir.Named(record.schema), "expected a schema", hint)
        self._findings.missing("type", record.schema, self._types, record, "/schema")
        return UNKNOWN

    def _apply(self, apply: ir.Apply) -> ir.Type:
        match apply.function, apply.args:
            case "len", [subject]:
                type_ = self.infer(subject)
                if type_ != ir.STRING and not isinstance(type_, ir.ListOf):
                    self._refuse(subject, type_, "`len` needs a list or a string", "pass one")
                return ir.INT
            case "sum", [items]:
                item = self.item_type(items)
                return ir.INT if item == NEVER else self._among(apply, item, NUMBERS, "`sum`")
            case "min" | "max" as name, [items]:
                return self._among(apply, self.item_type(items), _ORDERED, f"`{name}`")
            case "min" | "max" as name, [_, _, *_]:
                type_ = self._alike(apply.args, None, f"the arguments of `{name}`")
                return self._among(apply, type_, _ORDERED, f"`{name}`")
            case "join", [items, separator]:
                self.expect(items, ir.ListOf(ir.STRING), "the first argument of `join`")
                self.expect(separator, ir.STRING, "the separator of `join`")
                return ir.STRING
            case name, _ if name in FUNCTIONS:
                message = f"`{name}` has the wrong number of arguments"
                self._findings.report(Rule.TYPE, apply, message, f"write {FUNCTIONS[name]}")
            case name, _:
                hint = suggest(name, FUNCTIONS, f"the functions are {listing(FUNCTIONS)}")
                message = f"unknown function `{name}`"
                self._findings.report(Rule.FUNCTION, apply, message, hint, "/function")
        return UNKNOWN

    def _among(
        self, subject: ir.Expression, type_: ir.Type, allowed: Sequence[ir.Type], what: str
    ) -> ir.Type:
        if type_ in allowed:
            return type_
        hint = f"it works on {listing(map(spell_type, allowed))}"
        return self._refuse(subject, type_, f"{what} cannot work on this", hint)

    def _refuse(self, subject: ir.Expression, type_: ir.Type, message: str, hint: str) -> ir.Type:
        if not is_unknown(type_, self._types):
            self._findings.report(Rule.TYPE, subject, f"{message}: got `{spell_type(type_)}`", hint)
        return UNKNOWN

    def _advice(self, source: ir.Type, target: ir.Type) -> str:
        if isinstance(source, ir.Nullable) and not mismatch(source.of, target, self._types):
            return "say what stands in for null, with `??`"
        if target == ir.BOOL:
            return "compare it with something: only `true` and `false` are conditions"
        if target == ir.STRING:
            return 'turn it into text with f"{…}", or pass another value'
        return f"give a value of type `{spell_type(target)}`"


def _is_literal(expression: ir.Expression) -> bool:
    # Chains grow to the left, so the right side answers sooner.
    if isinstance(expression, ir.Binary):
        return _is_literal(expression.right) and _is_literal(expression.left)
    if isinstance(expression, ir.Conditional):
        return _is_literal(expression.otherwise) and _is_literal(expression.then)
    if isinstance(expression, ir.Unary):
        return _is_literal(expression.of)
    return isinstance(expression, _LITERALS)


def _if_json(wanted: ir.Type | None) -> ir.Type | None:
    return wanted if wanted == ir.JSON else None
