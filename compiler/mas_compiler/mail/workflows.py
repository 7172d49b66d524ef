"""Lowers a workflow's items to a graph. Bindings become references to nodes' results."""

import sys
from bisect import bisect_left
from collections import ChainMap, defaultdict
from functools import partial

from attrs import define

from mas_compiler import ir
from mas_compiler.diagnostics import Span
from mas_compiler.ir.part import altered
from mas_compiler.mail import syntax
from mas_compiler.mail.names import BROKEN, Binding, Scope
from mas_compiler.mail.tokens import Token
from mas_compiler.sequence import Numbering, Sequence, bundle


@define
class _Draft:
    """A block being lowered. One that `leaves` never reaches its end.

    Its names can be used up to the offset `end`, and in the stretches of source `beyond`.
    """

    scope: Scope
    steps: ChainMap[str, Token]
    sequence: Sequence
    end: int
    beyond: tuple[range, ...] = ()
    in_parallel: bool = False
    exit: ir.Break | ir.Continue | None = None
    leaves: bool = False

    def after(self, item: Span) -> tuple[range, ...]:
        return (range(item.end, self.end), *self.beyond)

    def branch(self, items: syntax.Items, of: Span) -> "_Draft":
        scope, steps = self.scope.nested(), self.steps.new_child()
        return _Draft(scope, steps, Sequence(), items.end.start, self.after(of), self.in_parallel)

    def repeated(self, until: Token) -> "_Draft":
        return _Draft(self.scope.nested(), self.steps.new_child(), Sequence(), until.start)


def lower_body(workflow: syntax.Workflow, scope: Scope) -> ir.Block:
    draft = _Draft(scope.nested(["input"]), ChainMap(), Sequence(), sys.maxsize)
    return _Lowering(workflow.uses).body(workflow.body, workflow.graph.body, draft)


class _Lowering:
    def __init__(self, uses: list[Token]) -> None:
        self._uses: dict[str, list[int]] = defaultdict(list)
        for use in uses:
            self._uses[use.text].append(use.start)
        self._ids = Numbering()

    def body(self, items: syntax.Items, ending: ir.Block, draft: _Draft) -> ir.Block:
        self._items(items, draft)
        return draft.sequence.block(draft.exit or draft.scope.resolve(ending.end), items.span)

    def _items(self, items: syntax.Items, draft: _Draft) -> _Draft:
        for item in items.items:
            if draft.exit and not isinstance(item, syntax.Broken):
                message = f"what follows this `{draft.exit.kind}` can never run"
                draft.scope.report("MAIL-SEM", draft.exit.origin, message, "remove what follows")
            self._item(item, draft)
        return draft

    def _item(self, item: syntax.Item, draft: _Draft) -> None:
        scope = draft.scope
        match item:
            case syntax.Step(name, node, binding):
                node = scope.resolve(node)
                if (node_id := self._step_id(name, draft)) != node.id:
                    node = altered(node, id=node_id)
                self._publish(node, binding, draft)
            case syntax.Let(binding, value):
                node = ir.Let(self._ids.next("let"), scope.resolve(value), origin=binding)
                self._publish(node, binding, draft)
            case syntax.Choice():
                self._choice(item, draft)
            case syntax.Loop():
                self._loop(item, draft)
            case syntax.For():
                self._for(item, draft)
            case syntax.Parallel():
                self._parallel(item, draft)
            case syntax.Race():
                self._race(item, draft)
            case ir.Sleep():
                draft.sequence.add(altered(item, id=self._ids.next("sleep")))
            case syntax.Try():
                self._try(item, draft)
            case ir.Fail():
                draft.sequence.add(altered(scope.resolve(item), id=self._ids.next("fail")))
                draft.leaves = True
            case ir.Break() | ir.Continue() if draft.in_parallel:
                message = f"`{item.kind}` cannot cross `parallel`"
                scope.report("MAIL-SEM", item.origin, message, "decide after the `parallel`")
            case ir.Break() | ir.Continue():
                draft.exit, draft.leaves = scope.resolve(item), True
            case syntax.Broken(bindings, leaves, unnamed_results):
                scope.history.unnamed_results += unnamed_results
                draft.leaves |= leaves
                for broken in bindings:
                    scope.bind(broken, Binding(BROKEN))

    def _step_id(self, name: Token, draft: _Draft) -> str:
        if name.text in draft.steps:
            message = f"duplicate step `{name.text}`"
            draft.scope.report("MAIL-E001", name, message, "rename one of them")
            return self._ids.next(name.text)
        draft.steps[name.text] = name
        return name.text

    def _publish(self, node: ir.Node, binding: Token, draft: _Draft) -> None:
        draft.sequence.add(node)
        draft.scope.introduce(binding.text, ir.Result(node.id), binding, by=node.origin)

    def _choice(self, item: syntax.Choice, draft: _Draft) -> None:
        node_id = self._ids.next(item.keyword.text)
        guards = [draft.scope.resolve(guard) for guard, _ in item.cases]
        bodies = [body for _, body in item.cases] + ([item.default] if item.default else [])
        branches = [
            (self._items(body, draft.branch(body, item.span)), body.span) for body in bodies
        ]
        blocks = self._merge(node_id, branches, item.span, draft)
        cases = tuple(map(ir.Case, guards, blocks))
        default = blocks[-1] if item.default else None
        draft.sequence.add(ir.Switch(node_id, cases, default, origin=item.keyword))

    def _race(self, item: syntax.Race, draft: _Draft) -> None:
        node_id = self._ids.next("race")
        branches = [(self._items(b, draft.branch(b, item.span)), b.span) for b in item.branches]
        blocks = self._merge(node_id, branches, item.span, draft)
        draft.sequence.add(ir.Race(node_id, tuple(blocks), origin=item.keyword))

    def _try(self, item: syntax.Try, draft: _Draft) -> None:
        node_id, error = self._ids.next("try"), item.variable
        attempt = self._items(item.body, draft.branch(item.body, item.span))
        handling = draft.branch(item.handler, item.span)
        handling.scope.introduce(error.text, ir.Variable(error.text), error, by=item.handler.span)
        handling.scope = handling.scope.nested()
        self._items(item.handler, handling)
        branches = [(attempt, item.body.span), (handling, item.handler.span)]
        body, handler = self._merge(node_id, branches, item.span, draft)
        draft.sequence.add(ir.Try(node_id, body, error.text, handler, origin=item.keyword))

    def _merge(
        self, node_id: str, branches: list[tuple[_Draft, Span]], span: Span, draft: _Draft
    ) -> list[ir.Block]:
        """Publishes what every branch that ends binds. Only names used later are handed on."""
        ending = [branch.scope.own for branch, _ in branches if not branch.leaves]
        draft.leaves |= not ending
        shared = sorted(set.intersection(*map(set, ending))) if ending else []
        used = [name for name in shared if self._is_used(name, draft.after(span))]
        for name in shared:
            result = ir.Result(node_id)
            value = ir.Get(result, name) if len(used) > 1 else result
            draft.scope.bind(name, Binding(value, span, tuple(own[name] for own in ending)))
        blocks = []
        for branch, opening in branches:
            end: ir.End | None = branch.exit
            if not branch.leaves:
                own = branch.scope.own
                values = {name: ir.Variable(name, origin=own[name].span) for name in used}
                end = branch.scope.resolve(bundle(values, opening))
            blocks.append(branch.sequence.block(end, opening))
        return blocks

    def _is_used(self, name: str, stretches: tuple[range, ...]) -> bool:
        uses = self._uses.get(name, [])
        return any(bisect_left(uses, s.start) < bisect_left(uses, s.stop) for s in stretches)

    def _loop(self, item: syntax.Loop, draft: _Draft) -> None:
        header = draft.scope.resolve(item.node)
        node_id = self._step_id(item.name, draft)
        inside = draft.repeated(item.binding)
        for name, param in {param.name: param for param in header.params}.items():
            inside.scope.introduce(name, ir.Variable(name), param.origin, by=param.origin)
        body = self.body(item.body, item.node.body, inside)
        self._publish(altered(header, id=node_id, body=body), item.binding, draft)

    def _for(self, item: syntax.For, draft: _Draft) -> None:
        node_id, variable = self._ids.next("for"), item.variable
        header = draft.scope.resolve(altered(item.node, id=node_id, body=ir.Block()))
        inside = draft.repeated(item.binding)
        inside.scope.introduce(
            variable.text, ir.Variable(variable.text), variable, by=item.body.span
        )
        body = self.body(item.body, item.node.body, inside)
        self._publish(altered(header, body=body), item.binding, draft)

    def _parallel(self, item: syntax.Parallel, draft: _Draft) -> None:
        def branch(items: syntax.Items) -> _Draft:
            inside = draft.branch(items, item.span)
            inside.steps, inside.sequence, inside.in_parallel = draft.steps, sequence, True
            return self._items(items, inside)

        sequence = draft.sequence
        drafts = sequence.side_by_side(partial(branch, items) for items in item.branches)
        for done in drafts:
            draft.leaves |= done.leaves
            done.scope.publish_to(draft.scope)
