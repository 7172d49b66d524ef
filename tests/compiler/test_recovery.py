"""One mistake gives one error, and does not hide the next."""

import pytest

PROGRAM = """\
enum Mood { Glad, Sad }
schema Order { id: String  count: Int }
tool Echo { input { text: String } output { text: String } }
provider Sim { type simulated }
agent Writer {
  provider Sim
  model "m"
  output String
}
workflow Main {
  input Order
  output String
  step first {
    call Echo { text: "hello" }
    save as one
  }
  if input.count > 0 {
    step yes { call Echo { text: one.text } save as two }
  } else {
    step no { call Echo { text: input.id } save as two }
  }
  loop again {
    params { n: Int = 0 }
    output String
    max 3
    if n == 2 { break two.text }
    continue { n: n + 1 }
    save as three
  }
  step last { agent Writer context { one, three } save as four }
  finish with four
}
"""

MISTAKES = [
    ("PARSE", "count: Int }\ntool", "count: Int\n§tool"),
    ("PARSE", "id: String", "id §String"),
    ("PARSE", "id: String", "id: String§;"),
    ("PARSE", "id: String", "id: String§?"),
    ("PARSE", "id: String", "id: String§[]"),
    ("PARSE", "schema Order", "§shema Order"),
    ("PARSE", "tool Echo", "§Tool Echo"),
    ("PARSE", "String } }\nprovider", "String }\n§provider"),
    ("PARSE", "{ type simulated", "{ type §simulate"),
    ("PARSE", 'model "m"', 'model §"m'),
    ("PARSE", 'model "m"', "model §“m”"),
    ("PARSE", 'model "m"', '§model: "m"'),
    ("PARSE", "String\n}\nworkflow", "String\n§workflow"),
    ("PARSE", "input Order", "input Order§;"),
    ("PARSE", "  input Order", "  §inptu Order"),
    ("PARSE", "  input Order", "  §input: Order"),
    ("PARSE", "step first {", "§stpe first {"),
    ("PARSE", "step first {\n    call", "step first\n    §call"),
    ("PARSE", "step first {", "step §{"),
    ("PARSE", "step first {", "§# a comment\n  step first {"),
    ("PARSE", "step first {", "§/* a comment */\n  step first {"),
    ("PARSE", '"hello" }', '§"hello }'),
    ("PARSE", '"hello"', "§“hello”"),
    ("PARSE", '"hello"', "§'hello'"),
    ("PARSE", 'text: "hello"', 'text §= "hello"'),
    ("PARSE", '"hello" }\n    save', '"hello"\n    §save'),
    ("PARSE", "save as one", "save as one§;"),
    ("PARSE", "  finish with", "  let x = input.\n  §finish with"),
    ("PARSE", "  step last", "  let x = input.\n  §step last"),
    ("PARSE", "  loop again", "  let x = 1 +\n  §loop again"),
    ("PARSE", "  finish with four", "  let x =\n  §let y = four\n  finish with y"),
    ("PARSE", "  loop", "  let x =\n  §switch input.count { 1 {} else {} }\n  loop"),
    ("PARSE", "  step last", "  fail\n  §for x in [1] max 1 { yield x save as y }\n  step last"),
    ("PARSE", "schema Order", "enum\n§schema Order"),
    ("PARSE", "schema Order", "schema Other { a: List<\n§schema Order"),
    ("PARSE", "agent Writer {", "agent Other { model\n§agent Writer {"),
    ("E003 E003", 'model "m"', 'model "m"  tools { allow §Nope  allow §Other }'),
    ("PARSE", "save as one", "save §one"),
    ("PARSE", "    save as one\n  }", "  §}"),
    ("PARSE", "save as one\n  }\n  if", "save as one\n  §if"),
    ("PARSE", "count > 0", "count §= 0"),
    ("PARSE", "count > 0", "count > 0 §&& true"),
    ("PARSE", "one.text } save as two }", "one.text } §}"),
    ("PARSE", "one.text } save as two }", "one.text } save as two }§;"),
    ("PARSE", "  } else {", "  §else {"),
    ("PARSE", "n: Int = 0", "n §= 0"),
    ("PARSE", "    max 3", "    max §three"),
    ("PARSE", "break two.text }", "break §}"),
    ("PARSE", "    save as three\n  }", "  §}"),
    ("PARSE", "save as three\n  }\n  step", "save as three\n  §step"),
    ("PARSE", "finish with four", "finish §four"),
    ("PARSE", "finish with four", "§return four"),
    ("PARSE", "finish with four", "finish with four§;"),
    ("PARSE", "  finish with four\n}", "§}"),
    ("PARSE", "four\n}\n", "four§"),
    ("PARSE", "four\n}\n", "four\n}\n§}"),
]


@pytest.mark.parametrize(("codes", "right", "wrong"), MISTAKES)
def test_a_common_mistake_is_one_error(assert_errors, codes, right, wrong):
    assert_errors(codes, PROGRAM.replace(right, wrong))


@pytest.mark.parametrize("name", ["step", "agent", "switch", "let", "for"])
def test_a_name_that_is_a_keyword_may_begin_a_line(mail, name):
    source = PROGRAM.replace("output String\n}", "input String  output String\n}")
    source = source.replace("Writer context", f"Writer input\n{name} context")
    assert mail(source.replace("  step first", f"  let {name} = input.id\n  step first"))


def test_an_unclosed_if_is_one_error(assert_errors):
    source = PROGRAM.replace("  }\n  loop", "  loop").replace("finish", "§finish")
    assert_errors("PARSE", source)


def test_independent_errors_are_reported_together(assert_errors):
    source = (
        PROGRAM.replace("Glad,", "Glad§;")
        .replace("provider Sim\n", "provider §Simm\n")
        .replace('"hello"', "§“hello”")
        .replace("input.count > 0", "§input.count")
        .replace("input.id", "§input.di")
        .replace("n + 1", "§m + 1")
        .replace("with four", "with §4")
    )
    assert_errors("PARSE SEM-P01 PARSE SEM E006 E007 E010", source)


def test_semicolons_hide_no_other_error(assert_errors):
    source = "schema S { a: Int§; b: §Nope§; }\nworkflow W { input S§; output Int finish with §x }"
    assert_errors("PARSE E002 PARSE PARSE E007", source)
