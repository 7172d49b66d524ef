"""A workflow as the console draws it."""

import pytest

from mas_actors import Workflow
from mas_actors.outline import outline_of


def sketch(shapes):
    def one(shape):
        lanes = sorted(map(sketch, shape.lanes)) if not shape.id else map(sketch, shape.lanes)
        return shape.id + (f"({'|'.join(lanes)})" if shape.lanes else "") or shape.kind

    return " ".join(map(one, shapes))


@pytest.mark.parametrize(
    ("needs", "expected"),
    [
        ({"a": "", "b": "a", "c": "ab"}, "a b c"),
        ({"a": "", "b": "a", "c": "a", "d": "b", "e": "cd"}, "a (b d|c) e"),
        ({"a": "", "b": "", "c": "ab", "d": ""}, "((a|b) c|d)"),
        ({"a": "", "b": "", "c": "ab", "d": "b"}, "(a|b) (c|d)"),
    ],
)
def test_an_outline_nests_series_and_parallel_work(mail, needs, expected):
    document = mail("workflow Main { input Int output Int finish with input }").to_json()
    del document["version"]
    document["workflows"]["Main"]["body"]["nodes"] = [
        {"kind": "sleep", "id": name, "duration": "1s", "after": list(earlier)}
        for name, earlier in needs.items()
    ]
    [chart] = outline_of(Workflow.from_json(document)).workflows
    assert sketch(chart.shapes) == expected


def test_an_outline_has_branches_and_loops_and_no_lets(mail):
    source = """workflow Main { input Int  output Int
      loop again { output Int  max 3
        let big = input > 9
        if big { break 1 } else { try { sleep 1s } catch e { fail "no" }  continue {} }
        save as n }
      finish with n }"""
    [chart] = outline_of(mail(source)).workflows
    assert sketch(chart.shapes) == "again(if-1(break|try-1(sleep-1|fail-1) continue))"
