"""The IR as JSON: what is refused and where, and what graphs compute."""

import asyncio

import pytest

from mas_actors import CompileError, Workflow, load, tool

TRUE = {"kind": "constant", "value": True}
FALSE = {"kind": "constant", "value": False}
INPUT = {"kind": "variable", "name": "input"}
OUTPUT = {"kind": "variable", "name": "output"}
TOTAL = {"kind": "pull", "member": "total"}
BODY = "/workflows/W/body"
FIRST, SECOND = f"{BODY}/nodes/0", f"{BODY}/nodes/1"


def number(value):
    return {"kind": "number", "value": str(value)}


def result(node):
    return {"kind": "result", "node": node}


def binary(left, operator, right):
    return {"kind": "binary", "operator": operator, "left": left, "right": right}


def listed(*items):
    return {"kind": "list", "items": list(items)}


def members(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def let(id, value=INPUT, **rest):
    return {"kind": "let", "id": id, "value": value, **rest}


def pushing(id, value=INPUT, **rest):
    return let(id, value, push=members(total=OUTPUT), **rest)


def task(id, n=INPUT, **rest):
    return {"kind": "task", "id": id, "tool": "Double", "args": members(n=n), **rest}


def block(*nodes, value=INPUT, end="yield"):
    return {"nodes": list(nodes), "end": {"kind": end, "value": value}}


def switch(*cases, **rest):
    cases = [{"when": when, "body": body} for when, body in cases]
    return {"kind": "switch", "id": "s", "cases": cases, **rest}


def loop(body, max=1):
    return {"kind": "loop", "id": "l", "output": "Int", "max": max, "body": body}


def graph(*nodes, value=INPUT, **rest):
    state = [{"name": "total", "type": "Int", "initial": number(1)}]
    body = block(*nodes, value=value)
    return {"input": "Int", "output": "Json", "state": state, "body": body, **rest}


def document(*nodes, **rest):
    fields = {"kind": "schema", "fields": [{"name": "n", "type": "Int"}]}
    return {
        "entry": "W",
        "tools": {"Double": {"input": fields, "output": "Int"}},
        "workflows": {
            "W": graph(*nodes, **rest),
            "Child": graph(pushing("add", binary(TOTAL, "+", INPUT))),
        },
    }


def race(*branches):
    return {"kind": "race", "id": "race", "branches": list(branches)}


def child(id, workflow="Child", **rest):
    return {"kind": "graph", "id": id, "workflow": workflow, "input": INPUT, **rest}


@tool(name="Double")
async def double(n: int) -> int:
    await asyncio.sleep(0.02 if n == 1 else 0)
    return 2 * n


FAILING = {"kind": "fail", "id": "f", "message": {"kind": "run_id"}}
LEAVING = switch((TRUE, block(end="break")))
SLEEP = {"kind": "sleep", "id": "z", "duration": "1s"}
RECEIVE = {"kind": "receive", "id": "r", "signal": "s", "value": "Int"}
ASK = {"kind": "interaction", "id": "q", "prompt": {"kind": "run_id"}, "response": "Int"}
EXCLUSIVE_CHILD = {"W": graph(child("a")), "Child": graph(exclusive=INPUT)}
WRAPPED = [let(f"n{n}", listed(result(f"n{n - 1}") if n else INPUT)) for n in range(150)]

REFUSED = [
    (1001, "", []),
    (1001, "/format", document() | {"format": 2}),
    (1001, "/a~1b~0", document() | {"a/b~": 1}),
    (1001, "/\ud800", document() | {"\ud800": 1}),
    (1001, FIRST, document({"kind": "let", "id": "a"})),
    (1001, f"{FIRST}/kind", document({"kind": "lett"})),
    (1001, f"{FIRST}/id", document(let("a/b"))),
    (1001, f"{FIRST}/max", document(loop(block(end="break"), max=True))),
    (1001, f"{FIRST}/value/value", document(let("a", number("1e3")))),
    (1002, "/version", document() | {"version": "0" * 64}),
    (1002, f"{SECOND}/id", document(let("a"), let("a"))),
    (1002, "/types/Int", document() | {"types": {"Int": {"kind": "schema"}}}),
    (1003, "/entry", document() | {"entry": "X"}),
    (1003, "/workflows/W/input", document(input="Integer")),
    (1003, f"{FIRST}/tool", document(task("a", tool="Triple"))),
    (1003, f"{FIRST}/after/0", document(let("a", after=["b"]))),
    (1003, f"{FIRST}/value/node", document(let("a", result("b")))),
    (1003, f"{BODY}/end/value/node", document(switch((TRUE, block(let("a")))), value=result("a"))),
    (1004, f"{FIRST}/args/0/value", document(task("a", TRUE))),
    (1004, FIRST, document(task("a", args=[]))),
    (1004, f"{BODY}/end/value", document(output="String")),
    (1005, FIRST, document(let("a", result("b")), let("b", after=["a"]))),
    (1005, FIRST, document(child("a", "W"))),
    (1005, SECOND, document(FAILING, let("a", after=["f"]))),
    (1006, FIRST, document(switch((FALSE, block())))),
    (1006, f"{FIRST}/cases", document(switch())),
    (1006, f"{FIRST}/cases/0/when", document(switch((INPUT, block()), default=block()))),
    (1007, f"{FIRST}/max", document(loop(block(end="break"), max=0))),
    (1007, f"{FIRST}/body/end", document(loop(block()))),
    (1007, f"{FIRST}/cases/0/body/end", document(LEAVING)),
    (1007, f"{FIRST}/body/nodes/0", document(loop({"nodes": [LEAVING, task("a")]}))),
    (1008, "/workflows/W/limits/time", document(limits={"time": "soon"})),
    (
        1008,
        f"{FIRST}/limits/tokens",
        document(task("a", limits={"tokens": 2}), limits={"tokens": 1}),
    ),
    (1010, f"{FIRST}/value/member", document(let("a", TOTAL | {"member": "sum"}))),
    (1010, f"{FIRST}/push/0/value", document(pushing("a", TRUE))),
    (1010, f"{FIRST}/state/0/name", document(child("a", state=members(sum=INPUT)))),
    (1010, f"{SECOND}/push/0", document(pushing("a"), pushing("b"))),
    (1010, f"{SECOND}/value", document(pushing("a"), let("b", TOTAL))),
    (1010, f"{FIRST}/value", document(let("a", TOTAL), pushing("b"), pushing("c", after=["b"]))),
    (1010, f"{FIRST}/cases/0/body/nodes/0/push", document(switch((TRUE, block(pushing("a")))))),
    (1011, f"{FIRST}/retry", document(task("a", retry=1))),
    (1011, f"{BODY}/nodes/99", document(*WRAPPED)),
    (1001, f"{FIRST}/signal", document(RECEIVE | {"signal": ""})),
    (1003, f"{FIRST}/response", document(ASK | {"response": "Nope"})),
    (1004, f"{FIRST}/prompt", document(ASK | {"prompt": INPUT})),
    (1004, f"{SECOND}/value", document(RECEIVE, RECEIVE | {"id": "other", "value": "Bool"})),
    (1004, "/workflows/W/exclusive", document(exclusive=TRUE)),
    (1006, f"{FIRST}/branches", document(race())),
    (1006, f"{FIRST}/branches/0", document(race(block(let("a"), SLEEP)))),
    (1006, f"{FIRST}/branches/0", document(race(block(SLEEP | {"after": ["a"]}, let("a"))))),
    (1008, f"{FIRST}/duration", document(SLEEP | {"duration": "0s"})),
    (1008, f"{FIRST}/expires", document(ASK | {"expires": "soon"})),
    (1011, "/workflows/Child/exclusive", document() | {"workflows": EXCLUSIVE_CHILD}),
]


@pytest.mark.parametrize(
    ("code", "pointer", "data"), REFUSED, ids=[ascii(row[:2]) for row in REFUSED]
)
def test_refusal(code, pointer, data):
    with pytest.raises(CompileError) as raised:
        Workflow.from_json(data)
    assert [(d.code, d.pointer) for d in raised.value.diagnostics] == [(f"TMAS{code}", pointer)]
    assert b"hint: " in str(raised.value).encode()


@pytest.mark.parametrize("text", ["{", '{"a": 1, "a": 2}', "NaN", "[" * 9999], ids=range(4))
def test_a_file_that_is_not_json_is_refused(tmp_path, text):
    (tmp_path / "w.json").write_text(text)
    with pytest.raises(CompileError, match=r"TMAS1001.*not valid JSON"):
        load("w.json")


SLOW_THEN_FAST = (task("slow", number(1)), task("fast"))
CHILD_TOTAL = {"kind": "get", "of": {"kind": "variable", "name": "child"}, "field": "total"}

GRAPHS = {
    "diamond, declared backwards": (
        document(
            let("sum", binary(result("left"), "+", result("right"))),
            task("left", result("top")),
            let("right", result("top")),
            task("top"),
            value=result("sum"),
        ),
        30,
    ),
    "ordered list": (
        document(*SLOW_THEN_FAST, value=listed(result("slow"), result("fast"))),
        [2, 10],
    ),
    "named object": (
        document(
            *SLOW_THEN_FAST,
            value={"kind": "record", "members": members(a=result("slow"), b=result("fast"))},
        ),
        {"a": 2, "b": 10},
    ),
    "multi-select": (
        document(
            switch(
                (TRUE, block(task("slow", number(1)), value=result("slow"))),
                (FALSE, block()),
                (TRUE, block(task("fast"), value=result("fast"))),
                mode="multi-select",
            ),
            value=result("s"),
        ),
        [2, 10],
    ),
    "multi-select's default": (
        document(switch((FALSE, block()), mode="multi-select", default=block()), value=result("s")),
        [5],
    ),
    "pull and push": (
        document(
            task("a", TOTAL, push=members(total=OUTPUT)),
            pushing("b", binary(TOTAL, "*", INPUT), after=["a"]),
            value=listed(result("a"), TOTAL),
        ),
        [2, 10],
    ),
    "a child's state is its own": (
        document(child("a", push=members(total=binary(TOTAL, "-", CHILD_TOTAL))), value=TOTAL),
        -5,
    ),
    "a child starts from what it pulls": (
        document(
            child("a", state=members(total=number(100)), push=members(total=CHILD_TOTAL)),
            value=TOTAL,
        ),
        105,
    ),
}


@pytest.mark.parametrize(("data", "expected"), GRAPHS.values(), ids=GRAPHS)
async def test_graph(run, data, expected):
    assert await run(Workflow.from_json(data), 5, tools=[double]) == expected


async def test_proving_coverage_leaves_a_guards_meaning_alone(run):
    only = {"kind": "symbol", "name": "Only", "enum": "One"}
    cases = [(binary(number("0.1"), "==", INPUT), block(value=TRUE))]
    cases += [(binary(only, "==", only), block(value=FALSE))]
    data = document(switch(*cases), value=result("s"), input="Float")
    data["types"] = {"One": {"kind": "enum", "symbols": ["Only"]}}
    assert await run(Workflow.from_json(data), 0.1, tools=[double]) is True
