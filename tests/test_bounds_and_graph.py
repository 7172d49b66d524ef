import pytest

from mas_actors import bounds, mermaid

DECLARATIONS = """
import "child.mail" as C
tool Read { input {} output {} effect read retry 2 }
tool Pay { input {} output {} }
provider P { type host }
agent Plain { provider P model "m" output Int }
agent Boss {
  provider P model "m" output Int
  tools { allow Pay  allow workflow C.Two }
  limits { model_calls 4 tool_calls 3 }
}
"""
CHILD = """
tool Peek { input {} output {} effect read }
workflow Two {
  input Int output Int
  step a { call Peek {} save as a }  step b { call Peek {} save as b }
  finish with 0
}
"""
PAY, READ = "step pay { call Pay {} save as p }", "step read { call Read {} save as r }"


@pytest.fixture
def with_body(mail):
    def compile_body(body):
        workflow = f"workflow W {{ input List<Int> output Int {body} finish with 0 }}"
        return mail(DECLARATIONS + workflow, child=CHILD)

    return compile_body


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", (0, 0, 0)),
        (PAY + READ, (0, 4, 2)),
        (f"if true {{ {PAY} }} else {{ {READ} }}", (0, 3, 1)),
        (f"try {{ {PAY} }} catch e {{ {READ} }}", (0, 4, 2)),
        (f"for x in input max 7 {{ {READ} yield x save as xs }}", (0, 21, 7)),
        (
            f"for x in input max 7 {{ limits {{ tool_calls 5 }} {READ} yield x save as xs }}",
            (0, 5, 7),
        ),
        (
            f"loop l {{ output Int max 9 limits {{ iterations 2 }} {PAY} break 1 save as n }}",
            (0, 2, 2),
        ),
        ("step a { agent Plain save as a }", (10, 0, 1)),
        ("step a { agent Plain limits { model_calls 30 } retry 5 save as a }", (30, 0, 1)),
        ("step a { agent Boss save as a }", (4, 3, 10)),
        ("step c { workflow C.Two input 1 retry 1 save as c }", (0, 4, 3)),
    ],
)
def test_bounds(with_body, body, expected):
    worst = bounds(with_body(body))
    assert (worst.model_calls, worst.tool_calls, worst.activations) == expected


def test_bounds_stand_beside_the_runs_caps(with_body):
    worst = bounds(with_body(f"limits {{ tool_calls 2 }} {READ}"))
    assert worst.tool_calls == 3
    assert worst.caps == {"model_calls": 100, "tool_calls": 2, "activations": 1000}


def test_the_diagram_shows_which_work_is_parallel_and_keeps_text_as_text(with_body):
    body = f'parallel {{ {PAY} {READ} }} if len(input) > 1 {{ fail "<b>\\"]" }}'
    assert mermaid(with_body(body)) == "\n".join(
        [
            "flowchart TD",
            '  subgraph n1["workflow W"]',
            "    direction TB",
            '    n2["pay<br>Pay (effectful)"]',
            '    n3["read<br>Read (read)"]',
            '    subgraph n4["if-1"]',
            "      direction TB",
            '      n5{"one-of"}',
            '      n6(["fail #34;#60;b#62;#92;#34;]#34;"])',
            '      n5 -->|"len(input) #62; 1"| n6',
            '      n7(["nothing"])',
            '      n5 -->|"else"| n7',
            "    end",
            "    n2 --> n4",
            "    n3 --> n4",
            '    n8(["finish with 0"])',
            "    n4 --> n8",
            "  end",
        ]
    )
