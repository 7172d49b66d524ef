"""The rules across calls: no recursion, and no cap above one that encloses it."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeAlias

from mas_compiler import ir
from mas_compiler.ir.limits import amount, spell_cap
from mas_compiler.ir.nodes import blocks_of
from mas_compiler.validator.findings import CalleeKey, Findings, Rule

_Caller: TypeAlias = ir.Agent | ir.Graph
_Scope: TypeAlias = _Caller | ir.Node | ir.Allow
_INNERMOST = (ir.Step, ir.Let, ir.Allow)


class _Declared(NamedTuple):
    """The largest value of one cap. `where` is `None` for a `for`'s own concurrency."""

    value: float
    where: ir.Limits | None


def called_by(site: _Scope) -> CalleeKey | None:
    match site:
        case ir.Task():
            return "tool", site.tool
        case ir.AgentCall():
            return "agent", site.agent
        case ir.Subgraph():
            return "workflow", site.workflow
        case ir.Allow():
            return site.calls, site.name
    return None


def scopes_in(scope: _Scope) -> list[_Scope]:
    if isinstance(scope, _INNERMOST):
        return []
    match scope:
        case ir.Agent():
            return list(scope.tools)
        case ir.Graph():
            return list(scope.body.nodes)
    return [node for block in blocks_of(scope) for node in block.nodes]


def call_sites(scope: _Scope) -> dict[CalleeKey, _Scope]:
    """Everything that this scope calls directly, with one place where it does."""
    sites = {key: scope} if (key := called_by(scope)) else {}
    for inner in scopes_in(scope):
        sites |= call_sites(inner)
    return sites


def reachable(findings: Findings) -> list[CalleeKey]:
    """The agents and workflows that a run can reach, callees first."""
    return _reached_from({("workflow", findings.document.entry)}, findings)


def agents_under(cap: str, findings: Findings) -> set[str]:
    """Those that may be activated in a scope that declares this cap."""
    capped: set[CalleeKey] = set()

    def search(scope: _Scope) -> bool:
        is_capped = getattr(getattr(scope, "limits", None), cap, None) is not None
        if is_capped:
            capped.update(call_sites(scope))
        else:
            for inner in scopes_in(scope):
                search(inner)
        return is_capped

    for key in reachable(findings):
        if search(_caller(key, findings)):
            capped.add(key)
    return {name for kind, name in _reached_from(capped, findings) if kind == "agent"}


def _caller(key: CalleeKey, findings: Findings) -> _Caller:
    kind, name = key
    return findings.document.agents[name] if kind == "agent" else findings.document.workflows[name]


def _reached_from(reached: set[CalleeKey], findings: Findings) -> list[CalleeKey]:
    for key in reversed(findings.callees_first):
        if key in reached:
            reached.update(call_sites(_caller(key, findings)))
    return [key for key in findings.callees_first if key in reached]


def check_calls(findings: Findings) -> None:
    document = findings.document
    callers: dict[CalleeKey, _Caller] = {("agent", n): a for n, a in document.agents.items()}
    callers |= {("workflow", name): graph for name, graph in document.workflows.items()}
    sites = {key: call_sites(caller) for key, caller in callers.items()}
    edges = {key: [callee for callee in sites[key] if callee in callers] for key in callers}
    try:
        findings.callees_first = list(TopologicalSorter(edges).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"these call each other: {' → '.join(name for _, name in cycle)}"
        site = sites[cycle[0]][cycle[1]]
        findings.report(Rule.RECURSION, site, message, "repeat work with a `loop` instead")
    caps = _CapChecker(findings)
    for key in findings.callees_first:
        caps.check_caller(key, callers[key])


class _CapChecker:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._in_callee: dict[CalleeKey | None, dict[str, _Declared]] = {}

    def check_caller(self, key: CalleeKey, caller: _Caller) -> None:
        self._in_callee[key] = largest = self._largest(caller)
        self._findings.largest_caps[key] = {cap: found.value for cap, found in largest.items()}

    def _largest(self, scope: _Scope) -> dict[str, _Declared]:
        largest = dict(self._in_callee.get(called_by(scope), {}))
        inside = [self._largest(inner) for inner in scopes_in(scope)]
        if isinstance(scope, ir.Each):
            inside.append({"concurrency": _Declared(scope.concurrency, None)})
        for caps in inside:
            for cap, found in caps.items():
                if cap not in largest or found.value > largest[cap].value:
                    largest[cap] = found
        limits: ir.Limits | None = getattr(scope, "limits", None)
        for cap, value in self._valid_caps(limits).items():
            inner = largest.get(cap)
            if inner and inner.where and inner.value > value:
                message = (
                    f"`{cap}` is {spell_cap(cap, inner.value)} here, "
                    f"above the {spell_cap(cap, value)} of a scope around it"
                )
                hint = "lower this cap, or raise the outer one"
                self._findings.report(Rule.CAP, inner.where, message, hint, f"/{cap}")
            largest[cap] = _Declared(value, limits)
        return largest

    def _valid_caps(self, limits: ir.Limits | None) -> dict[str, float]:
        if limits is None:
            return {}
        caps = {}
        for cap, value in limits.declared().items():
            try:
                caps[cap] = amount(cap, value)
            except ValueError as error:
                hint = "correct the value, or leave the cap out"
                self._findings.report(Rule.CAP, limits, f"`{cap}` {error}", hint, f"/{cap}")
        return caps
