from dataclasses import dataclass

import pytest

from mas_actors import Catalog, CompileError, Engine, Registry, Template, tool, when, workflow

CLERK = "/agents/Clerk"
LOOP = "/workflows/Desk/body/nodes/1"
SKIP = f"{LOOP}/body/nodes/0/cases/0/when/value"
NAMES = {"kind": "list", "of": "String"}
PARAMETERS = {"text": "String", "names": NAMES, "count": "Int", "flag": "Bool"}


def template_json(desk, *bindings):
    document = {k: v for k, v in desk.to_json().items() if k not in ("version", "format")}
    fields = [{"name": name, "type": kind, "optional": True} for name, kind in PARAMETERS.items()]
    return {
        "workflow": document,
        "parameters": {"kind": "schema", "fields": fields},
        "bindings": [{"parameter": name, "target": target} for name, target in bindings],
    }


def places(raised):
    return [(diagnostic.code, diagnostic.pointer) for diagnostic in raised.value.diagnostics]


def at(document, pointer):
    for step in pointer.split("/")[1:]:
        document = document[int(step) if isinstance(document, list) else step]
    return document


@pytest.mark.parametrize(
    ("parameter", "target", "value", "expected"),
    [
        ("text", f"{CLERK}/adapter", "markdown", {"id": "markdown"}),
        ("names", f"{CLERK}/tools", ["Read"], [{"name": "Read"}]),
        ("names", f"{CLERK}/sources", ["wiki"], [{"id": "wiki", "max_chars": 500}]),
        ("count", f"{CLERK}/limits/model_calls", 2, 2),
        ("text", f"{CLERK}/limits/time", "90s", "90s"),
        ("count", f"{LOOP}/max", 1, 1),
        ("flag", SKIP, True, True),
        ("flag", f"{CLERK}/tools/1/when/value", False, False),
    ],
)
def test_what_a_binding_may_set(desk, parameter, target, value, expected):
    template = Template.from_json(template_json(desk, (parameter, target)))
    assert at(template.instantiate({parameter: value}).to_json(), target) == expected
    assert template.instantiate({}).version == desk.version


def test_roles_come_from_the_registry_and_profiles_from_the_catalog(desk, echo):
    data = template_json(desk, ("text", f"{CLERK}/role"))
    registry = Registry(
        roles={"warm": "Be kind."},
        tools=desk.document.tools,
        types=desk.document.types,
        sources={"wiki": 500},
        subgraphs={"Echo": echo},
        templates={"desk": data},
    )
    warm = registry.template("desk").instantiate({"text": "warm"}, registry=registry)
    assert warm.document.agents["Clerk"].system == "Be kind."

    profile = {"provider": "Sim", "definition": {"kind": "simulated"}, "model": "large"}
    catalog = Catalog(profiles={"big": profile}, tools=["Read", "Erase"], sources=["wiki"])
    template = Template.from_json(template_json(desk, ("text", f"{CLERK}/profile")))
    clerk = template.instantiate({"text": "big"}, catalog=catalog).document.agents["Clerk"]
    assert (clerk.provider, clerk.model) == ("Sim", "large")


FORBIDDEN = [
    ([("text", f"{CLERK}/system")], "TMAS1009", "/bindings/0/target"),
    ([("text", f"{CLERK}/output")], "TMAS1009", "/bindings/0/target"),
    ([("text", "/agents/Nobody/role")], "TMAS1009", "/bindings/0/target"),
    ([("text", "/tools/Erase/effect")], "TMAS1009", "/bindings/0/target"),
    ([("text", "/types/Note")], "TMAS1009", "/bindings/0/target"),
    ([("text", LOOP)], "TMAS1009", "/bindings/0/target"),
    ([("names", f"{LOOP}/after")], "TMAS1009", "/bindings/0/target"),
    ([("count", f"{CLERK}/limits/tool_calls")], "TMAS1009", "/bindings/0/target"),
    (
        [("text", f"{LOOP}/body/nodes/0/cases/0/body/end/value/value")],
        "TMAS1009",
        "/bindings/0/target",
    ),
    ([("count", f"{LOOP}/max"), ("count", f"{LOOP}/max")], "TMAS1002", "/bindings/1/target"),
    (
        [("names", f"{CLERK}/tools"), ("flag", f"{CLERK}/tools/1/when/value")],
        "TMAS1002",
        "/bindings/1/target",
    ),
    ([("nothing", f"{LOOP}/max")], "TMAS1003", "/bindings/0/parameter"),
    ([("count", f"{CLERK}/role")], "TMAS1004", "/bindings/0/parameter"),
]


@pytest.mark.parametrize(("bindings", "code", "pointer"), FORBIDDEN)
def test_a_forbidden_binding_is_refused_both_alone_and_at_registration(
    desk, bindings, code, pointer
):
    data = template_json(desk, *bindings)
    with pytest.raises(CompileError) as alone:
        Template.from_json(data)
    with pytest.raises(CompileError) as registered:
        Registry(templates={"desk": data})
    assert places(alone) == [(code, pointer)]
    assert places(registered) == [(code, f"/templates/desk{pointer}")]


@pytest.mark.parametrize(
    ("parameter", "target", "given", "code", "pointer"),
    [
        ("count", f"{CLERK}/limits/model_calls", {"count": 9}, "TMAS1008", "/bindings/0"),
        ("count", f"{CLERK}/limits/model_calls", {"count": -1}, "TMAS1008", "/bindings/0"),
        ("text", f"{CLERK}/limits/time", {"text": "1h"}, "TMAS1008", "/bindings/0"),
        ("count", f"{LOOP}/max", {"count": 6}, "TMAS1008", "/bindings/0"),
        ("count", f"{LOOP}/max", {"count": 0}, "TMAS1007", f"{LOOP}/max"),
        (
            "count",
            "/workflows/Desk/limits/model_calls",
            {"count": 7},
            "TMAS1008",
            f"{CLERK}/limits/model_calls",
        ),
        ("names", f"{CLERK}/tools", {"names": ["Read", "Pay"]}, "TMAS1009", "/bindings/0"),
        ("names", f"{CLERK}/sources", {"names": ["mail"]}, "TMAS1009", "/bindings/0"),
        ("text", f"{CLERK}/role", {"text": "root"}, "TMAS1009", "/bindings/0"),
        ("text", f"{CLERK}/profile", {"text": "big"}, "TMAS1009", "/bindings/0"),
        ("text", f"{CLERK}/adapter", {"text": "yaml"}, "TMAS1009", "/bindings/0"),
        ("flag", SKIP, {"flag": "yes"}, "TMAS1004", "/parameters"),
        ("flag", SKIP, {"flog": True}, "TMAS1004", "/parameters"),
    ],
)
def test_a_value_that_would_widen_or_break_is_refused(
    desk, parameter, target, given, code, pointer
):
    template = Template.from_json(template_json(desk, (parameter, target)))
    with pytest.raises(CompileError) as raised:
        template.instantiate(given)
    assert places(raised) == [(code, pointer)]


def test_a_profile_cannot_replace_a_provider_that_others_use(desk):
    profile = {"provider": "Main", "definition": {"kind": "simulated"}, "model": "m"}
    template = Template.from_json(template_json(desk, ("text", f"{CLERK}/profile")))
    with pytest.raises(CompileError) as raised:
        template.instantiate({"text": "p"}, catalog=Catalog(profiles={"p": profile}))
    assert places(raised) == [("TMAS1002", "/bindings/0")]


def test_a_templates_own_workflow_is_checked(desk):
    data = template_json(desk)
    data["workflow"]["entry"] = "Nothing"
    with pytest.raises(CompileError) as raised:
        Template.from_json(data)
    assert places(raised) == [("TMAS1003", "/workflow/entry")]


async def test_instances_of_a_python_template_keep_its_functions(db):
    @tool
    def shout(text: str) -> str:
        return text.upper()

    @workflow
    def greet(name: str) -> str:
        return when(False, lambda: shout(name), lambda: name)

    @dataclass
    class Style:
        loud: bool | None = None

    template = Template(greet, Style, {"/workflows/greet/body/nodes/0/cases/0/when/value": "loud"})
    async with Engine(db) as engine:
        assert await engine.run(template.instantiate(Style(loud=True)), "hi") == "HI"
        assert await engine.run(template.instantiate({"loud": None}), "hi") == "hi"
