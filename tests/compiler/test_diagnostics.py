"""Each code of the language, at the place marked with §."""

import pytest

from mas_actors import CompileError

MAIN = "workflow Main { input String output String finish with input }\n"
DECLARATIONS = """
enum Mood { Glad Sad }
schema Order { id: String  count: Int  mood: Mood  note: Nullable<String> }
tool Echo { input { text: String } output { text: String } }
provider Sim { type simulated }
agent Plain { provider Sim model "m" output String }
agent Guarded { provider Sim model "m" input Order output String
  tools { allow Echo when input.count > 0 } }
"""
ECHO = 'call Echo { text: "a" }'
LOOP = "loop l { params { n: Int = 0 } output Int max 3"
APPROVING = 'agent A { provider Sim model "m" output String tools { allow Echo %s } }'


@pytest.mark.parametrize(
    ("codes", "declaration"),
    [
        ("E001", "schema §Order {}"),
        ("E001", "enum §Order { A }"),
        ("E001", "schema §Int {}"),
        ("E001", "schema S { a: Int §a: Int }"),
        ("E001", "enum §E { A B A }"),
        ("E001", "tool T { input {} output {} §input {} }"),
        ("E002", "schema S { a: List<§Ordr> }"),
        ("E003", 'agent A { provider Sim model "m" output String tools { allow §Nope } }'),
        ("E005", 'agent A { provider Sim model "m" output String tools { allow agent §B } }'),
        ("E006", "tool T { input { a: Int } require input { §input.b > 0 } output {} }"),
        ("E007", "tool T { input {} require input { §output.a } output { a: Bool } }"),
        ("SEM", "tool T { input { a: Int } require input { §input.a } output {} }"),
        ("SEM", "schema S { a: §Nullable<Nullable<Int>> }"),
        ("SEM", "enum §E {}"),
        ("SEM", "tool §T { input {} output {} retry 2 }"),
        ("TMAS1008", "tool §T { input {} output {} timeout 5parsecs }"),
        ("SEM", APPROVING % "approve when §args.text"),
        ("E006", APPROVING % 'approve when §args.other == ""'),
        ("E007", APPROVING % 'when §args.text == "" approve'),
        ("TMAS1008", APPROVING % "§approve expires 0s"),
        ("PARSE", APPROVING % "§expires 1s"),
        ("PROMPT-EMPTY", 'agent §A { provider Sim model "m" system " " output String }'),
        ("PROMPT-DUPLICATE", 'agent A { provider Sim model "m" system "a" §system "b" output Int}'),
        ("SEM-P01", 'agent A { provider §Simm model "m" output String }'),
        ("SEM-P01", 'agent A { provider §Lib.Sim model "m" output String }'),
        ("SEM-P02", 'agent §A { provider Sim model "" output String }'),
        ("SEM-P02", "agent §A { provider Sim output String }"),
        ("SEM-P11", "agent A { model §GPT output String }"),
        ("SEM-P11", 'agent §A { model "m" output String }'),
        ("ENTRY-WORKFLOW", "workflow §Other { input Int output Int finish with 1 }"),
        (
            "WORKFLOW-RECURSION",
            'agent A { provider Sim model "m" output String tools { allow agent §A } }',
        ),
    ],
)
def test_declaration(assert_errors, codes, declaration):
    assert_errors(codes, MAIN + DECLARATIONS + declaration)


@pytest.mark.parametrize(
    ("codes", "items"),
    [
        ("E002", 'step q { ask §Nope { prompt "p" } save as q }'),
        ("SEM", "step q { ask Int { prompt §1 } save as q }"),
        ("PARSE", "step q { §ask Int {} save as q }"),
        ("E001", 'step q { ask Int { prompt "p" §prompt "q" } save as q }'),
        ("E007", 'step q { ask Int { prompt "p" context { §nope } } save as q }'),
        ("TMAS1008", 'step q { §ask Int { prompt "p" expires 0s } save as q }'),
        ("SEM", 'step §q { ask Int { prompt "p" } retry 2 save as q }'),
        ("PARSE", "step s { §receive Int {} save as s }"),
        ("SEM", 'step s { §receive Int { signal "" } save as s }'),
        (
            "SEM",
            'step s { receive Int { signal "s" } save as s } '
            'step t { §receive Bool { signal "s" } save as t }',
        ),
        ("TMAS1008", "§sleep 5parsecs"),
        ("PARSE", "sleep §5"),
        ("SEM", "§race {}"),
        ("SEM", "race { branch §{ let a = 1 sleep 1s } }"),
        ("E007", "race { branch { sleep 1s let a = 1 } branch { sleep 2s } } let b = §a"),
        ("SEM", "exclusive §input"),
        ("E007", "exclusive §nope"),
        ("E001", "exclusive input.id §exclusive input.mood"),
        ("E001", f"step a {{ {ECHO} save as x }} step §a {{ {ECHO} save as y }}"),
        ("E001", 'step a { call Echo { text: "a" §text: "b" } save as x }'),
        ("E001", "switch input.mood { Glad {} Sad, §Glad {} }"),
        ("E004", "step a { call §Eco {} save as x } let y = x.text"),
        ("E005", "step a { agent §Plane context {} save as x }"),
        ("E006", "let x = §input.cuont"),
        ("E006", 'step a { call Echo { §txet: "a" } save as x }'),
        ("E006", "step a { §call Echo {} save as x }"),
        ("E006", "let x = §Mood.Cross"),
        ("E007", "let x = §y let y = 1"),
        ("E007", "if true { let x = 1 } let y = §x"),
        ("E007", "step a { agent Plain context { §nothing } save as x }"),
        ("E007", f"{LOOP} break n save as x }} let y = §n"),
        ("E007", "parallel { let x = 1 let y = §x }"),
        ("E008", "let x = 1 let §x = 2"),
        ("E008", f"step a {{ {ECHO} save as §input }}"),
        ("E008", "let x = 1 if true { let §x = 2 }"),
        ("E008", "parallel { let x = 1 let §x = 2 }"),
        ("E009", "step a { call Echo { text: §input.count } save as x }"),
        ("E009", "step a { call Echo { text: §input.note } save as x }"),
        ("E009", "step a { §agent Guarded context {} save as x }"),
        ("E009", "step a { agent Guarded input §1 context {} save as x }"),
        ("E010", f'{LOOP} break §"a" save as x }}'),
        ("SEM", "if §input.count {}"),
        ("SEM", 'let x = if true then 1 else §"a"'),
        ("SEM", 'if true { let x = 1 } else { let §x = "a" } let y = x'),
        ("SEM", f"{LOOP} §continue {{}} save as x }}"),
        ("SEM", f"{LOOP} §break 1 let y = 1 save as x }}"),
        ("SEM", f"{LOOP} parallel {{ §break 1 }} save as x }}"),
        ("SEM", "loop §l { output Int max 0 break 1 save as x }"),
        ("SEM", "§break 1"),
        ("SEM", "§switch input.mood { Glad {} }"),
        ("SEM", "§switch input.count { 1 {} }"),
        ("SEM", "let x = §9223372036854775808"),
        ("SEM", "let x = §lenn(input.id)"),
        ("SEM", 'fail "no" let §x = 1'),
        ("IMPORT-ALIAS", "step a { workflow §Lib.Child input 1 save as x }"),
        ("PARSE", "let x = 1 < 2 §< 3"),
        ("PARSE", 'let x = §"\\q"'),
    ],
)
def test_item(assert_errors, codes, items):
    workflow = f'workflow Main {{ input Order output String\n  {items}\n  finish with "" }}'
    assert_errors(codes, DECLARATIONS + workflow)


PROVIDER = """provider P {
  base_url "http://127.0.0.1:1"
  api_key env("KEY")
  call { method POST path "/chat" headers { "Authorization" "Bearer " + api_key }
    body { "model" $model "messages" $messages { user -> { "content" $text } } } }
  response { text "choices[0].text" }
}
"""


@pytest.mark.parametrize(
    ("codes", "right", "wrong"),
    [
        ("SEM-P03", 'P {\n  base_url "http://127.0.0.1:1"', "§P {"),
        ("SEM-P03", 'P {\n  base_url "http://', '§P { base_url "'),
        ("SEM-P04", "+ api_key", '+ api_key §"authorization" "x"'),
        ("SEM-P05", "$model", '$model §"model" 1'),
        ("SEM-P06", "$text }", "$text } §user -> {}"),
        ("SEM-P07", "$model", "§$modle"),
        ("SEM-P07", "$model", "§$text"),
        ("SEM-P07", "+ api_key", "+ §secret"),
        ("SEM-P08", 'response { text "choices[0].text" }', "§response {}"),
        ("SEM-P09", '"choices[0].text"', '§"choices[0"'),
        ("SEM-P09", '"choices[0].text"', '§"a..b"'),
        ("SEM-P10", 'env("KEY")', '§"sk-secret"'),
        ("SEM-P12", "$text", "§$calls {}"),
        ("SEM-P13", "user -> {", 'assistant -> { "calls" §...$calls {}'),
        ("SEM-P14", "$text", "§?$text {}"),
        ("CONFIG-003", "POST", "§GET"),
    ],
)
def test_provider(assert_errors, codes, right, wrong):
    assert_errors(codes, MAIN + PROVIDER.replace(right, wrong))


def calling(child):
    return f"workflow Main {{ input Int output Int step s {{ {child} save as x }} finish with x }}"


LIB = 'import "lib.mail" as Lib\n'
TOOL = "tool T { input {} output {} }\n"


@pytest.mark.parametrize(
    ("codes", "source", "imports"),
    [
        ("ENTRY-WORKFLOW", "§", {}),
        ("E010", "workflow W { input Int output String finish with §input }", {}),
        ("IMPORT-NOT-FOUND", 'import §"lib.mail" as Lib schema S { a: Lib.A }' + MAIN, {}),
        ("IMPORT-NOT-FOUND", 'import §"lib.txt" as Lib\n' + MAIN, {}),
        ("IMPORT-CYCLE", LIB + MAIN, {"lib": 'import §"main.mail" as Main'}),
        ("IMPORT-ALIAS", LIB + 'import "lib.mail" as §Lib\n' + MAIN, {"lib": ""}),
        ("SYMBOL-NOT-FOUND", LIB + calling("workflow §Lib.Nope input 1"), {"lib": ""}),
        (
            "SYMBOL-NOT-FOUND",
            LIB + "schema S { a: §Lib.Deep }" + MAIN,
            {"lib": 'import "deep.mail" as D', "deep": "schema Deep {}"},
        ),
        ("TOOL-NAME-COLLISION", LIB + TOOL + MAIN, {"lib": TOOL.replace("T", "§T")}),
        ("WORKFLOW-RECURSION", calling("workflow §Main input 1"), {}),
        ("E002", LIB + MAIN, {"lib": "\nschema S { a: §Nope }"}),
    ],
)
def test_files(assert_errors, codes, source, imports):
    assert_errors(codes, source, **imports)


def test_imports_go_twenty_deep(assert_errors):
    chain = {f"m{n}": f'import "m{n + 1}.mail" as Next' for n in range(1, 20)}
    source = 'import "m1.mail" as First\n' + MAIN
    assert_errors("IMPORT-LIMIT", source, **chain, m20='import §"m21.mail" as Next', m21="")


def test_diagnostics_show_the_line_and_what_to_try(errors):
    source = """\
schema Order { total: Decimal }
workflow Main {
\tinput Ordr output String
  let größe = 1
  finish with größe
}"""
    rendered = """\
[MAIL-E002] unknown type `Ordr` (main.mail:3:8)
  3 |     input Ordr output String
    |           ^^^^
  hint: did you mean `Order`?

[MAIL-E010] the workflow's result: expected `String`, got `Int` (main.mail:5:15)
  5 |   finish with größe
    |               ^^^^^
  hint: turn it into text with f"{…}", or pass another value"""
    assert str(CompileError(errors(source))) == rendered


@pytest.mark.parametrize(
    "key", ['"sk-secret"', 'env("sk-secret")', "'sk-secret'", '"sk-secret', "sk-secret"]
)
def test_no_diagnostic_shows_a_key_that_was_written_down(errors, key):
    found = errors(MAIN + f"provider P {{ api_key {key} }}")
    assert "secret" not in str(CompileError(found))
