"""Programs as MAILang's users write them compile and run unchanged."""

import pytest

from mas_actors import CompileError, RunFailed, load, tool

ECHO = "tool Echo { input { text: String } output { text: String } }\n"
NEXT = "tool Next { input { n: Int } output { n: Int } }\n"
KEYWORDS = """input output model max type ask step save as call agent workflow tool schema enum
provider context finish with loop params break continue require allow when optional import system
let for in switch parallel try catch fail yield limits retry timeout run branch len f
größe 名前 नाम ชื่อ"""
KEYWORDS = KEYWORDS.split()


@tool(name="Echo")
async def echo(text: str) -> dict:
    return {"text": text}


@tool(name="Next")
async def successor(n: int) -> dict:
    return {"n": n + 1}


@pytest.mark.parametrize("word", KEYWORDS)
async def test_a_word_may_name_a_field_a_step_and_a_binding(mail, run, word):
    binding = "given" if word == "input" else word
    workflow = mail(f"""{ECHO}
        schema In {{ first: Bool
          {word}: String }}
        provider Sim {{ type simulated }}
        agent A {{ provider Sim model "m" input String output String tools {{}} }}
        workflow W {{ input In output String
          step {word} {{ call Echo {{ text: input.{word} }} save as {binding} }}
          step asked {{ agent A input {binding}.text context {{ {binding} }} save as reply }}
          loop once {{ params {{}} output Text max 1
            break {binding}
            save as last }}
          finish with if {binding}.text == reply then last.text else "" }}
        schema Text {{ text: String }}""")
    scripts = {"A": [{"type": "text", "text": "hi"}]}
    assert await run(workflow, {"first": True, word: "hi"}, tools=[echo], scripts=scripts) == "hi"


@pytest.mark.parametrize(
    ("literal", "text"),
    [
        (r'"a\n\"b\" \u00e9 \ud83d\ude00 // c"', 'a\n"b" é 😀 // c'),
        ('"""one\r\n  "two" \\n \\" \\\\ {x}"""', 'one\n  "two" \\n " \\ {x}'),
        ('""""""', ""),
    ],
)
async def test_strings(mail, run, literal, text):
    workflow = mail(f"workflow W {{ input Int output String finish with {literal} }}")
    assert await run(workflow, 0) == text


@pytest.mark.parametrize(("n", "expected"), [(1, "a"), (2, "b"), (3, "c"), (4, "d")])
async def test_the_three_conditionals(mail, run, n, expected):
    workflow = mail(f"""{ECHO} workflow W {{ input Int output String
        if input <= 2 {{
          step pick {{
            if input == 1 {{ call Echo {{ text: "a" }} }} else {{ call Echo {{ text: "b" }} }}
            save as picked }}
        }} else {{
          step pick {{ call Echo {{ text: if not (input > 3) then "c" else "d" }} save as picked }}
        }}
        finish with picked.text }}""")
    assert await run(workflow, n, tools=[echo]) == expected


COUNTING = f"""{NEXT} workflow W {{ input Int output Int
    loop count {{ params {{ n: Int = 0 }} output Int max 3
      step next {{ call Next {{ n: n }} save as next }}
      if next.n == input {{ break next.n }}
      if input > 0 {{ continue {{ n: next.n }} }}
      save as total }}
    finish with total }}"""


async def test_a_loop_may_break_on_its_last_iteration(mail, run):
    assert await run(mail(COUNTING), 3, tools=[successor]) == 3


@pytest.mark.parametrize("target", [4, 0], ids=["continues past max", "reaches the end"])
async def test_a_loop_that_does_not_break_fails(mail, run, target):
    with pytest.raises(RunFailed) as raised:
        await run(mail(COUNTING), target, tools=[successor])
    assert raised.value.path.startswith("count")


async def test_modules_may_declare_the_same_names(mail, run):
    def module(field, value):
        return f"""schema Out {{ {field}: Int }}
            workflow Child {{ input Int output Out finish with Out {{ {field}: {value} }} }}"""

    source = """import "a.mail" as A  import "b.mail" as B
        schema Out { a: A.Out  b: B.Out }
        workflow Child { input Int output Out
          step a { workflow A.Child input input save as a }
          step b { workflow B.Child input a.x save as b }
          finish with Out { a: a, b: b } }"""
    workflow = mail(source, a=module("x", "input + 1"), b=module("y", "input * 10"))
    assert await run(workflow, 1) == {"a": {"x": 2}, "b": {"y": 20}}


CHILD = "schema Text { text: String } workflow C { input Text output Text finish with input }"
PARENT = f"""import "lib.mail" as Lib {ECHO} schema Text {{ text: String }}
    workflow W {{ input Text output Text
      step a {{ call Echo {{ text: input.text }} save as echoed }}
      step b {{ workflow Lib.C input echoed save as result }}
      finish with result }}"""


async def test_a_tools_result_fits_any_schema_with_its_fields(mail, run):
    assert await run(mail(PARENT, lib=CHILD), {"text": "a"}, tools=[echo]) == {"text": "a"}


def test_two_declared_schemas_differ_at_a_childs_input(assert_errors):
    assert_errors("E009", PARENT.replace("input echoed", "input §input"), lib=CHILD)


async def test_older_programs_may_declare_float_and_json(mail, run):
    workflow = mail("""schema Json { a: Float } enum Float { X }
        workflow W { input Json output Float finish with input.a }""")
    assert await run(workflow, {"a": "X"}) == "X"


VERSIONED = """import "lib.mail" as Lib
enum Mood { Glad, Sad }
schema In { mood: Mood, text: Lib.Text }
provider Sim { type simulated }
agent A { provider Sim model "m" system \"\"\"Be
brief.\"\"\" output String }
workflow W { input In output String
  step s { agent A context { input } save as reply }
  finish with reply }
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("import", "\ufeffimport", True),
        ("\n", "\r\n", True),
        (" {", "\t{", True),
        (",", "", True),
        ("agent A {", "// Replies.\nagent A {", True),
        ("Lib", "Other", True),
        ("lib.mail", "./copy.mail", True),
        ("brief", "kind", False),
        ("agent A {", "/// Replies.\nagent A {", False),
        ("text:", "/// What was said.\ntext:", False),
    ],
)
def test_what_the_version_depends_on(mail, old, new, is_same):
    before = mail(VERSIONED, lib=CHILD, copy=CHILD).version
    assert (mail(VERSIONED.replace(old, new)).version == before) is is_same


def test_imports_are_relative_to_the_importing_file(mail, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/entry.mail").write_text(VERSIONED)
    mail(VERSIONED, lib=CHILD)
    with pytest.raises(CompileError, match="MAIL-IMPORT-NOT-FOUND"):
        load("sub/entry.mail")
    (tmp_path / "sub/lib.mail").write_text(CHILD)
    assert load("sub/entry.mail").version == load("main.mail").version
