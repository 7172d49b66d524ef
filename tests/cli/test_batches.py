"""A long list with some bad items, as a newcomer would run it."""

from pathlib import Path

from support.command import mas

BATCH = """
    tool Fetch { input { n: Int } output String effect read }
    provider Main { type simulated }
    agent Reader { provider Main  model "m"  output String }
    workflow Batch {
      input List<Int>  output Int
      for n in input max 200 concurrency 4 {
        try {
          step fetch { call Fetch { n: n } save as text }
          step read { agent Reader context { text } save as said }
          let good = 1
        } catch error { let good = 0 }
        yield good
        save as counts
      }
      finish with sum(counts)
    }"""
TOOLS = """
from pathlib import Path
from mas_actors import tool

@tool
async def Fetch(n):
    if n % 10 == 0 and not Path("mended").exists():
        raise ValueError(f"page {n} is torn")
    return f"page {n}"
"""
ADVICE = "needs `limits { model_calls 2000 }`"


def test_it_is_told_of_the_default_caps_and_redoes_only_its_failures_after_a_top_up():
    Path("batch.mail").write_text(BATCH)
    Path("pages.py").write_text(TOOLS)
    options = "--tools", "pages.py", "--quiet"
    assert ADVICE in mas("validate", "batch.mail").stderr
    stopped = mas("run", "batch.mail", "--input", str(list(range(120))), "--id", "r", *options)
    assert (stopped.status, ADVICE in stopped.stderr) == (1, True)
    assert mas("resume", "r", "--limit", "model_calls=2000", *options).json == 108

    shown = mas("show", "r").stdout
    assert "/fetch: [TMAS2004] tool `Fetch` raised ValueError: page 10 is torn" in shown
    assert "and 2 more" in shown

    Path("mended").touch()
    assert mas("fork", "r", "--only-failed", "--id", "f", *options).json == 120
    spend = mas("show", "f", "--json").json["spend"]
    assert (spend["model_calls"], spend["tool_calls"]) == (12, 12)
