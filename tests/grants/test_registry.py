import attrs
import pytest

from mas_actors import (
    Catalog,
    CompileError,
    Engine,
    Refused,
    Registry,
    RunFailed,
    ir,
    tool,
    validate,
    workflow,
)

HOST = {"provider": "Main", "definition": {"kind": "host"}, "model": "small"}


def places(diagnostics):
    return [(diagnostic.code, diagnostic.pointer) for diagnostic in diagnostics]


@pytest.fixture
def registry(desk, echo):
    return {
        "roles": {"clerk": "Be brief."},
        "types": desk.document.types,
        "tools": desk.document.tools,
        "sources": {"wiki": 500},
        "subgraphs": {"Echo": echo},
    }


CATALOG = {
    "profiles": {"cheap": HOST},
    "tools": ["Read", "Erase"],
    "sources": ["wiki"],
    "limits": {"model_calls": 20},
}


def test_a_workflow_within_its_grants_passes(desk, registry):
    assert validate(desk, registry=Registry(**registry), catalog=Catalog(**CATALOG)) == []


def changed(tools, name, **changes):
    return {**tools, name: attrs.evolve(tools[name], **changes)}


@pytest.mark.parametrize(
    ("section", "edit", "code", "pointer"),
    [
        ("roles", lambda _: {"clerk": "Be chatty."}, "TMAS1009", "/agents/Clerk/system"),
        ("tools", lambda tools: {"Read": tools["Read"]}, "TMAS1009", "/tools/Erase"),
        (
            "tools",
            lambda t: changed(t, "Read", effect="effectful"),
            "TMAS1009",
            "/tools/Read/effect",
        ),
        ("tools", lambda t: changed(t, "Erase", output=ir.STRING), "TMAS1009", "/tools/Erase"),
        ("types", lambda _: {"Note": ir.Schema()}, "TMAS1009", "/types/Note"),
        ("adapters", lambda _: {"text": "2"}, "TMAS1009", "/agents/Clerk/adapter"),
        ("sources", lambda _: {}, "TMAS1009", "/agents/Clerk/sources/0"),
        ("sources", lambda _: {"wiki": 499}, "TMAS1008", "/agents/Clerk/sources/0/max_chars"),
        ("subgraphs", lambda _: {}, "TMAS1009", "/workflows/Echo"),
    ],
)
def test_the_registry_refuses(desk, registry, section, edit, code, pointer):
    snapshot = Registry(**registry | {section: edit(registry.get(section))})
    assert places(validate(desk, registry=snapshot)) == [(code, pointer)]


def test_a_subgraph_of_the_same_name_must_be_the_same(desk, registry, mail):
    other = mail('workflow Echo { input String output String finish with "other" }')
    snapshot = Registry(**registry | {"subgraphs": {"Echo": other}})
    assert places(validate(desk, registry=snapshot)) == [("TMAS1009", "/workflows/Echo")]


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        ({"tools": ["Read"]}, "TMAS1009", "/tools/Erase"),
        ({"sources": []}, "TMAS1009", "/agents/Clerk/sources/0"),
        ({"profiles": {"a": HOST | {"model": "large"}}}, "TMAS1009", "/agents/Clerk/model"),
        (
            {"profiles": {"a": HOST | {"definition": {"kind": "simulated"}}}},
            "TMAS1009",
            "/agents/Clerk/model",
        ),
        ({"limits": {"model_calls": 19}}, "TMAS1008", "/workflows/Desk/limits/model_calls"),
    ],
)
def test_the_catalog_refuses(desk, change, code, pointer):
    assert places(validate(desk, catalog=Catalog(**CATALOG | change))) == [(code, pointer)]


def test_a_snapshots_hash_follows_its_content_and_not_its_order():
    first = Registry(roles={"a": "A", "b": "B"})
    assert first.version == Registry.from_json({"roles": {"b": "B", "a": "A"}}).version
    assert first.version != Registry(roles={"a": "A", "b": "b"}).version


def test_a_snapshot_does_not_follow_what_it_was_made_from():
    roles = {"a": "A"}
    snapshot = Registry(roles=roles)
    roles["a"] = "changed"
    assert snapshot.to_json() == {"roles": {"a": "A"}}


@pytest.mark.parametrize(
    ("kind", "data", "code", "pointer"),
    [
        (Registry, {"role": {}}, "TMAS1001", "/role"),
        (
            Registry,
            {"tools": {"T": {"input": {"kind": "schema"}, "output": "Missing"}}},
            "TMAS1003",
            "/tools/T/output",
        ),
        (Catalog, {"limits": {"time": "soon"}}, "TMAS1008", "/limits/time"),
    ],
)
def test_a_snapshot_is_itself_checked(kind, data, code, pointer):
    with pytest.raises(CompileError) as raised:
        kind.from_json(data)
    assert places(raised.value.diagnostics) == [(code, pointer)]


def test_validate_returns_issues_for_what_is_no_workflow():
    assert places(validate([1])) == [("TMAS1001", "")]


CHATTY = """
provider Main { type host }
agent A { provider Main model "small" output Int }
workflow W { input Int output Int step a { agent A save as a } finish with a }
"""


async def test_an_engine_refuses_what_its_catalog_does_not_grant_and_stores_nothing(db, mail):
    async with Engine(db, catalog=Catalog(), scripts={"A": []}) as engine:
        with pytest.raises(Refused, match=r"TMAS1009.*no profile"):
            await engine.run(mail(CHATTY), 1)
        assert await engine.runs() == []


async def test_a_catalogs_caps_are_ceilings_over_the_defaults(db, mail):
    catalog = Catalog(profiles={"cheap": HOST}, limits={"model_calls": 1})
    script = {"A": [{"type": "text", "text": "one"}, {"type": "text", "text": "1"}]}
    async with Engine(db, catalog=catalog, scripts=script) as engine:
        with pytest.raises(RunFailed, match="the host's cap `model_calls` of 1"):
            await engine.run(mail(CHATTY), 1)


def test_grants_take_tool_functions_in_any_order():
    @tool(effect="read")
    def look(name: str) -> str:
        return name

    @workflow
    def peek(name: str) -> str:
        return look(name)

    assert validate(peek, registry=Registry(tools=[look]), catalog=Catalog(tools={look})) == []
    assert Catalog(tools=["b", "a"]).version == Catalog(tools=["a", "b"]).version
