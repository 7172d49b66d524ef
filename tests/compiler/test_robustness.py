"""Whatever a program says, it either compiles and can be planned, or raises `CompileError`."""

import json
import re
from copy import deepcopy
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inputs.mutation import EFFORT
from mas_actors import CompileError, Workflow, load

PROGRAM = """
enum Mood { Glad Sad }
schema In { n: Int  mood: Mood  xs: List<Decimal>  note: Nullable<String> optional  j: Json }
/// Counts.
tool Count { input { n: Int } require input { input.n >= 0 } output { n: Int } effect read retry 2 }
provider P { base_url "http://127.0.0.1:1" api_key env("KEY")
  call { path "/chat" headers { "Key" "a" + api_key }
    body { "m" $messages { assistant -> { "c" [?$text { "t" $text } ...$calls { "a" $args }] } }
      "t" $tools { "n" $name } "n" 1 } }
  response { text "a[0].b" tool_calls "c[*]" { tool_name "n" args "a" } } }
agent A { provider P model "m" input In output Mood
  tools { allow Count { n: input.n } when input.n > 1 } limits { model_calls 3 } }
workflow W { input In output String limits { time 5m cost 0.50 }
  parallel {
    step a { agent A input input context { input } timeout 3s save as mood }
    branch { let b = In { n: -input.n, mood: Mood.Glad, xs: [1, 2.5], j: null } }
  }
  switch mood { Glad { let c = 1 let d = [] } Sad { let c = 0.5 let d = b.xs } }
  for x in d max 5 concurrency 2 { yield x * c when not (x in b.xs) save as e }
  loop l { params { i: Int = 0 } output Int max 3
    step f { if i < 1 { call Count { n: i } } else { call Count { n: len(e) } } save as f }
    if f.n == 2 or i > 1 { break max(i, 1) }
    continue { i: i + 1 }
    save as g }
  try { let h = f"{sum(e)} {e[g]} {run.id}" } catch error { fail error.message }
  finish with if g != 0 then input.note ?? h else join([h], "")
}
"""
PIECES = re.findall(r"\s*(?:[\w$]+|\S)", PROGRAM)
STRAYS = ["", ";", '"""', "“", "\\", "\0", "/*", "9" * 30, "(" * 200, 'f"{' * 20, " import"]

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["entry", "kind", ""]), inner),
    max_leaves=5,
)

quickly = settings(max_examples=250 * EFFORT, suppress_health_check=list(HealthCheck))


def assert_compiles_or_explains(compile_, given):
    try:
        workflow = compile_(given)
    except CompileError as error:
        diagnostics = error.diagnostics
    else:
        assert workflow.plan.entry.name == workflow.name
        assert Workflow.from_json(workflow.to_json()).version == workflow.version
        return
    assert diagnostics
    assert all(diagnostic.hint and diagnostic.render().encode() for diagnostic in diagnostics)


def places_in(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def test_a_program_keeps_its_version_as_json(mail):
    workflow = mail(PROGRAM)
    Path("w.json").write_text(json.dumps(workflow.to_json(), sort_keys=True))
    assert load("w.json").version == workflow.version


@settings(max_examples=50)
@given(JSON)
def test_any_json_value(value):
    assert_compiles_or_explains(Workflow.from_json, value)


def test_any_change_to_a_document(mail):
    valid = mail(PROGRAM).to_json()
    del valid["version"]
    text = json.dumps(valid)

    @quickly
    @given(st.randoms(use_true_random=True), JSON)
    def check(random, junk):
        document = json.loads(text)
        places = list(places_in(document))
        container, key = random.choice(places)
        # A value of the same shape gets past the reader, and so tests the rules behind it.
        alike = [c[k] for c, k in places if shape(c[k]) == shape(container[key])]
        if random.random() < 0.15:
            del container[key]
        else:
            container[key] = deepcopy(random.choice(alike)) if random.random() < 0.85 else junk
        assert_compiles_or_explains(Workflow.from_json, document)

    check()


def shape(value):
    return "kind" in value if isinstance(value, dict) else type(value)


@quickly
@given(random=st.randoms(use_true_random=True))
def test_any_change_to_a_program(mail, random):
    pieces = list(PIECES)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(pieces))
        replacement = random.choice(random.choice([PIECES, STRAYS]))
        pieces[start : start + random.choice([0, 1, 1, 8])] = [replacement]
    assert_compiles_or_explains(mail, "".join(pieces))
