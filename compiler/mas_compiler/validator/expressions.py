"""The type of every expression."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from attrs import Factory, frozen

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.types import NEVER, NULL, UNKNOWN, definition, spell_type
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.fitting import is_unknown, join, mismatch, present
from mas_compiler.validator.literals import is_literal, number_type
from mas_compiler.validator.operations import applied_type, binary_type, unary_type


@frozen
class Names:
    """What an expression can name, with the type of each."""

    variables: Mapping[str, ir.Type] = Factory(dict)
    results: ChainMap[str, ir.Type] = Factory(ChainMap)
    state: Mapping[str, ir.Type] = Factory(dict)

    def binding(self, variables: Mapping[str, ir.Type]) -> "Names":
        return Names({**self.variables, **variables}, self.results, self.state)


class Typer:
    def __init__(self, findings: Findings, names: Names) -> None:
        self.findings = findings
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
            self.findings.report(rule, expression, f"{what}: {problem}", hint)
        else:
            self.findings.conversions[id(expression)] = target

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
        self.findings.check_unique("name", ((member.name, member) for member in members))
        declared = schema.field_types
        given = {member.name for member in members}
        unfilled = [] if partial else [name for name in schema.required if name not in given]
        for member in members:
            self.findings.observer.selected(member, schema)
            if type_ := declared.get(member.name):
                self.expect(member.value, type_, f"`{member.name}` of {what}", type_rule)
                continue
            self.infer(member.value)
            hint = suggest(member.name, declared.keys() - given, f"it has {listing(declared)}")
            message = f"{what} has no `{member.name}`"
            self.findings.report(name_rule, member, message, hint, "/name")
            # A misspelling is one mistake, though it also leaves a field unfilled.
            unfilled = [name for name in unfilled if f"mean `{name}`" not in hint]
        for name in unfilled:
            hint = f"add `{name}`, of type `{spell_type(schema.required[name])}`"
            self.findings.report(name_rule, owner, f"{what} needs `{name}`", hint)

    def merge(self, typed: Sequence[tuple[ir.Expression, ir.Type]], what: str) -> ir.Type:
        """The type that all of these share; each is converted to it."""
        if len(typed) == 2 and (shared := typed[0][1]) == typed[1][1]:
            return UNKNOWN if is_unknown(shared, self._types) else shared
        merged: ir.Type = NEVER
        for expression, type_ in typed:
            joined = join(merged, type_, self._types)
            if joined is None:
                message = f"{what} have incompatible types: {mismatch(type_, merged, self._types)}"
                self.findings.report(Rule.TYPE, expression, message, "give them one type")
                return UNKNOWN
            merged = joined
        for expression, type_ in typed:
            if type_ != merged:
                self.findings.conversions[id(expression)] = merged
        return merged

    def item_type(self, expression: ir.Expression) -> ir.Type:
        """The type of the items of an expression that must be a list."""
        type_ = self.infer(expression)
        if isinstance(type_, ir.ListOf):
            return type_.of
        return self.refuse(expression, type_, "expected a list", "name a `List<…>` value")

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
                return number_type(expression, wanted, self.findings)
            case ir.Binary():
                return binary_type(self, expression, wanted)
            case ir.Variable():
                return self._named("name", expression.name, self._names.variables, expression)
            case ir.Constant():
                return self._constant(expression, wanted)
            case ir.Conditional():
                self.condition(expression.when)
                branches = expression.then, expression.otherwise
                return self.alike(branches, wanted, "the two branches")
            case ir.Symbol(name, enum):
                return self._symbol(expression, name, ir.Named(enum) if enum else wanted)
            case ir.Pull():
                return self._pull(expression)
            case ir.RunId():
                return ir.STRING
            case ir.Index(of, at):
                self.expect(at, ir.INT, "an index")
                return self.item_type(of)
            case ir.Unary():
                return unary_type(self, expression, wanted)
            case ir.Items(items):
                item = wanted.of if isinstance(wanted, ir.ListOf) else _if_json(wanted)
                return ir.ListOf(self.alike(items, item, "the list's items"))
            case ir.Record():
                return self._record(expression, wanted)
            case ir.Format(parts):
                for part in parts:
                    self.infer(part)
                return ir.STRING
            case ir.Apply():
                self.findings.types[id(expression)] = result = applied_type(self, expression)
                return result

    def _constant(self, constant: ir.Constant, wanted: ir.Type | None) -> ir.Type:
        if not isinstance(constant.value, str):
            return NULL if constant.value is None else ir.BOOL
        if wanted and isinstance(definition(wanted, self._types), ir.Enum):
            return self._symbol(constant, constant.value, wanted)
        return ir.STRING

    def _symbol(self, subject: ir.Expression, name: str, type_: ir.Type | None) -> ir.Type:
        if isinstance(subject, ir.Symbol) and subject.enum and subject.enum not in self._types:
            self.findings.missing("type", subject.enum, self._types, subject, "/enum")
            return UNKNOWN
        enum = type_ and definition(type_, self._types)
        if type_ is None or not isinstance(enum, ir.Enum):
            hint = "quote a string, or name the enum"
            return self.refuse(subject, type_ or NULL, f"`{name}` needs an enum", hint)
        self.findings.observer.selected(subject, type_)
        if name not in enum.symbol_set:
            hint = self.findings.hint_among("symbol", name, enum.symbols)
            self.findings.report(
                Rule.FIELD, subject, f"`{spell_type(type_)}` has no `{name}`", hint
            )
        return type_

    def _named(
        self, what: str, name: str, known: Mapping[str, ir.Type], subject: ir.Part
    ) -> ir.Type:
        try:
            type_ = known[name]
        except KeyError:
            self.findings.missing(what, name, known, subject, f"/{what}")
            return UNKNOWN
        self.findings.observer.typed(subject, type_)
        return type_

    def _pull(self, pull: ir.Pull) -> ir.Type:
        state = self._names.state
        if pull.member not in state:
            hint = self.findings.hint_among("state member", pull.member, state)
            message = f"no state member `{pull.member}` can be pulled here"
            self.findings.report(Rule.STATE, pull, message, hint, "/member")
        return state.get(pull.member, UNKNOWN)

    def _get(self, get: ir.Get) -> ir.Type:
        owner = present(self.infer(get.of))
        if is_unknown(owner, self._types):
            return UNKNOWN
        self.findings.observer.selected(get, owner)
        shape = definition(owner, self._types)
        fields = shape.field_types if isinstance(shape, ir.Schema) else {}
        if get.field not in fields:
            hint = self.findings.hint_among("field", get.field, fields)
            message = f"`{spell_type(owner)}` has no field `{get.field}`"
            self.findings.report(Rule.FIELD, get, message, hint, "/field")
        self.findings.observer.typed(get, type_ := fields.get(get.field, UNKNOWN))
        return type_

    def alike(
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
            if is_literal(expression):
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
            self.findings.check_unique("name", ((m.name, m) for m in record.members))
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
            symbol = next(iter(declared.symbols), "")
            hint = f"write one of its symbols, as `{record.schema}.{symbol}`"
            return self.refuse(record, ir.Named(record.schema), "expected a schema", hint)
        self.findings.missing("type", record.schema, self._types, record, "/schema")
        return UNKNOWN

    def refuse(self, subject: ir.Expression, type_: ir.Type, message: str, hint: str) -> ir.Type:
        if not is_unknown(type_, self._types):
            self.findings.report(Rule.TYPE, subject, f"{message}: got `{spell_type(type_)}`", hint)
        return UNKNOWN

    def _advice(self, source: ir.Type, target: ir.Type) -> str:
        if isinstance(source, ir.Nullable) and not mismatch(source.of, target, self._types):
            return "say what stands in for null, with `??`"
        if target == ir.BOOL:
            return "compare it with something: only `true` and `false` are conditions"
        if target == ir.STRING:
            return 'turn it into text with f"{…}", or pass another value'
        return f"give a value of type `{spell_type(target)}`"


def _if_json(wanted: ir.Type | None) -> ir.Type | None:
    return wanted if wanted == ir.JSON else None
