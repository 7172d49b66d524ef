"""What the tree shows of a run, in a window of any size."""

from itertools import count

import pytest
from rich.cells import cell_len

from mas_actors import Engine, tool
from mas_actors.cli.live import LiveTree
from mas_actors.journal.events import Event
from support.command import mas

USAGE = {"input": 1200, "output": 34}


class Run:
    def __init__(self, **caps):
        self.tree = LiveTree()
        self.tree.caps = caps
        self._numbers = count(1)

    def add(self, kind, path, /, **data):
        number = next(self._numbers)
        self.tree.add(Event(number, number, kind, path, data))

    def call(self, path, ending="completed"):
        self.add("tool.started", path, tool="Look", effect="read")
        self.add(f"tool.{ending}", path)

    def think(self, path, *pieces):
        self.add("activation.started", path, kind="agent", name="Judge")
        self.add("model.requested", f"{path}/turn[1]", model="small")
        for piece in pieces:
            self.add("model.delta", f"{path}/turn[1]", text=piece)

    def lines(self, width=100, height=30):
        return self.tree.frame(width, height).plain.split("\n")


def test_spend_adds_up_from_turns_to_loops_and_the_run():
    run = Run(cost=0.5, tokens=10_000)
    for item in ("each[0]/judge", "each[1]/judge"):
        run.think(item)
        run.add("model.responded", f"{item}/turn[1]", usage=USAGE, cost="0.00125")
        run.call(f"{item}/turn[1]/call[1]")
        run.add("activation.confirmed", item)
    *tree, summary = run.lines()
    assert tree[:4] == [
        "each           ×2                      11.0s  2,468 tokens  $0.0025",  # noqa: RUF001
        "├ [0]/judge    agent Judge  completed   5.0s  1,234 tokens  $0.0012",
        "│ └ turn[1]    model small  completed   1.0s  1,234 tokens  $0.0012",
        "│   └ call[1]  tool Look    completed   1.0s",
    ]
    assert summary.endswith("2 model calls, 2 tool calls, 2,468/10,000 tokens, $0.0025/$0.5")


def test_streamed_text_is_shown_as_text_until_its_request_ends():
    run = Run()
    run.think("judge", "[bold]Let", " me\nsee\x1b[2J")
    assert run.lines()[2] == r"  » [bold]Let me see\u001b[2J"
    run.add("model.failed", "judge/turn[1]")
    run.add("model.requested", "judge/turn[1]", model="small")
    run.add("model.delta", "judge/turn[1]", text="word " * 5000 + "last")
    lines = run.lines()
    assert (len(lines), "Let me" in "".join(lines)) == (7, False)
    assert "".join(line.partition("» ")[2] for line in lines).endswith("word last")
    run.add("model.responded", "judge/turn[1]", usage=USAGE)
    assert "»" not in "".join(run.lines())


@pytest.fixture(scope="module")
def long_run():
    run = Run()
    run.call("first")
    run.think("watch", "日本語 " * 300)
    for number in range(10_000):
        run.call(f"each[{number}]/look", "failed" if number == 17 else "completed")
    return run


def test_of_ten_thousand_steps_it_keeps_what_runs_what_failed_and_the_newest(long_run):
    text = "\n".join(long_run.lines(height=12))
    for kept in ("first", "turn[1]", "» ", "[17]/look", "[9999]/look", "… 9,997 more"):
        assert kept in text


@pytest.mark.parametrize("width", [12, 30, 45, 60, 200])
@pytest.mark.parametrize("height", [2, 3, 5, 9, 40])
def test_it_fits_any_window_and_shows_what_is_running(long_run, width, height):
    *tree, _ = long_run.lines(width, height)
    assert len(tree) < height
    assert all(cell_len(line) <= max(width, 20) for line in tree)
    assert height == 2 or "running" in "".join(tree)


async def test_show_shortens_a_long_tree_unless_asked_for_all(mail, db):
    workflow = mail("""
        tool Look { input {} output {} effect read }
        workflow Main {
          input List<Int>  output List<Int>
          for n in input max 100 { step look { call Look {} save as seen } yield n save as all }
          finish with all
        }""")
    async with Engine(db, tools=[tool(name="Look")(lambda: None)]) as engine:
        await engine.run(workflow, list(range(100)), run_id="r1")
    short = mas("show", "r1", "--db", db).stdout
    assert (short.count("tool Look"), "… 42 more" in short) == (58, True)
    assert "mas-actors show r1 --all" in short
    whole = mas("show", "r1", "--all", "--db", db).stdout
    assert (whole.count("tool Look"), "--all" in whole) == (100, False)
