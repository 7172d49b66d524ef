"""`run` and `resume` with a person at a pseudo-terminal."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.command import PATIENCE, mas, started

pty = pytest.importorskip("pty")

FORM = """
enum Speed { Slow, Fast }
schema Address { city: String  floor: Int optional }
schema Form {
  speed: Speed  amount: Decimal  to: Address  from: Address optional
  gift: Nullable<Bool>  tags: List<String>
}
workflow Main {
  input String  output Form
  step form { ask Form { prompt input context { input } } save as form }
  finish with form
}"""
APPROVAL = """
provider Sim { type simulated }
tool Pay { input { to: String } output { to: String } }
agent Clerk { provider Sim  model "m"  output String  tools { allow Pay approve } }
workflow Main {
  input String  output String
  let to = input
  step clerk { agent Clerk context { to } save as said }
  finish with said
}"""
PAY = "from mas_actors import tool\n@tool\ndef Pay(to): return {'to': f'paid {to}'}"


class Terminal:
    def __init__(self, process, keyboard):
        self.process = process
        self.screen = b""
        self._keyboard = keyboard
        self._read_to = 0

    def expect(self, text):
        while (found := self.screen.find(text.encode(), self._read_to)) < 0:
            assert select.select([self._keyboard], [], [], PATIENCE)[0], self.screen
            self.screen += os.read(self._keyboard, 4096)
        self._read_to = found + len(text)

    def answer(self, prompt, text):
        self.expect(prompt)
        os.write(self._keyboard, f"{text}\n".encode())

    def lines(self):
        """All that was ever written, without colours and cursor moves. Waits for the end."""
        with suppress(OSError):
            while more := os.read(self._keyboard, 4096):
                self.screen += more
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.screen.decode()).splitlines()

    def finish(self):
        stdout, _ = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, stdout and json.loads(stdout)


@contextmanager
def at_terminal(*arguments, quiet=True):
    """Its stdout is a pipe, to show that only the result goes there."""
    keyboard, device = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "mas_actors", *arguments, *["--quiet"] * quiet],
        stdin=device,
        stderr=device,
        stdout=subprocess.PIPE,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "80"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(device)
    with process:
        try:
            yield Terminal(process, keyboard)
        finally:
            process.kill()
            os.close(keyboard)


def test_it_asks_field_by_field_and_again_for_a_bad_value(mail):
    mail(FORM)
    with at_terminal("run", "main.mail", "--input", json.dumps("\x1b[2Jok?\rno\n")) as terminal:
        terminal.expect(r"\u001b[2Jok?\u000dno\n")
        terminal.expect("one of: Slow, Fast")
        for prompt, text in [
            ("speed:", "Quick"),
            ("speed:", "Fast"),
            ("amount:", "12,50"),
            ("amount:", "12.50"),
            ("to.city:", "Zürich"),
            ("to.floor (Enter to skip):", "top"),
            ("to.floor (Enter to skip):", ""),
            ("give from? [y/N]:", "n"),
            ("gift [y/n] (Enter to skip):", ""),
            ("tags (a JSON list):", "[a]"),
            ("tags (a JSON list):", '["a"]'),
        ]:
            terminal.answer(prompt, text)
        form = {"speed": "Fast", "amount": "12.50", "to": {"city": "Zürich"}}
        assert terminal.finish() == (0, form | {"gift": None, "tags": ["a"]})
    assert b"\x1b" not in terminal.screen


def test_ctrl_c_leaves_an_approval_waiting_for_resume(mail):
    mail(APPROVAL)
    Path("pay.py").write_text(PAY)
    tools = "--tools", "pay.py"
    with at_terminal("run", "main.mail", *tools, "--input", '"ann"', "--id", "r1") as terminal:
        terminal.expect('approve Pay {"to":"ann"}?')
        terminal.expect("approved [y/n]:")
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("mas-actors respond r1")
        assert terminal.finish() == (3, b"")
    with at_terminal("resume", "r1", *tools) as terminal:
        terminal.answer("approved [y/n]:", "y")
        terminal.answer("reason (Enter to skip):", "")
        status, said = terminal.finish()
    assert (status, "paid ann" in said) == (0, True)


def test_a_run_that_failed_while_the_person_thought_is_not_resumed(mail):
    mail("""workflow Main {
      input Int  output Bool
      step ok { ask Bool { prompt "Go on?" } save as ok }
      if not ok { fail "stopped" }
      finish with ok
    }""")
    assert mas("run", "main.mail", "--input", "1", "--id", "r1").status == 3
    with at_terminal("resume", "r1") as terminal:
        terminal.expect("Go on?")
        mas("respond", "r1", "--input", "false")
        assert mas("resume", "r1").status == 1
        terminal.answer("answer [y/n]:", "y")
        terminal.expect("[TMAS2012] stopped")
        assert terminal.finish() == (1, b"")
    assert mas("events", "r1").stdout.count("execution.ended") == 1


def test_a_live_tree_stays_below_what_tools_print_and_ends_as_show_has_it(one_tool):
    run = one_tool(
        "print(text); os.system('printf unfinished')\n"
        "    while not os.path.exists('go'): await asyncio.sleep(0.01)"
    )
    text = "[red]\x1b]0;title\x07"
    with at_terminal(*run, "--input", json.dumps(text), quiet=False) as terminal:
        terminal.expect("unfinished")
        terminal.expect("running")
        terminal.expect("1/1,000 tool calls")
        Path("go").touch()
        lines = terminal.lines()
        assert terminal.finish() == (0, text)
    assert {r"[red]\u001b]0;title\u0007", "unfinished"} <= set(lines)
    assert b"\x1b]" not in terminal.screen
    assert lines[-2].split()[:4] == ["echo", "tool", "Echo", "completed"]
    assert lines[-2] == mas("show", "r1").stdout.splitlines()[-1]


def test_the_tree_makes_way_for_a_question_and_comes_back(mail):
    mail(APPROVAL)
    Path("pay.py").write_text(PAY)
    run = "run", "main.mail", "--tools", "pay.py", "--input", '"ann"'
    with at_terminal(*run, quiet=False) as terminal:
        terminal.expect("waiting")
        terminal.answer("approved [y/n]:", "y")
        terminal.answer("reason (Enter to skip):", "")
        tree = [line.split()[:5] for line in terminal.lines()]
        assert terminal.finish()[0] == 0
    assert ["│", "└", "call[1]", "tool", "Pay"] in tree


STREAMING = """
import asyncio, os
from mas_actors import Agent, ModelReply, workflow

class Client:
    async def complete(self, request):
        while not os.path.exists("go"):
            await asyncio.sleep(0.01)
            request.on_text(".")
        request.on_text("The end")
        return ModelReply("done")

writer = Agent("Writer", provider=Client(), model="small")

@workflow
def write(topic: str) -> str:
    return writer(topic)
"""


def test_a_reply_streams_to_a_terminal_and_ctrl_c_releases_the_run():
    Path("write.py").write_text(STREAMING)
    with at_terminal("run", "write.py:write", "--input", '""', quiet=False) as terminal:
        terminal.expect("» ")
        terminal.expect("...")
        terminal.process.send_signal(signal.SIGINT)
        assert "stopped; continue with" in terminal.lines()[-1]
        assert terminal.finish() == (130, b"")


def test_token_deltas_are_left_out_of_plain_lines():
    Path("write.py").write_text(STREAMING)
    with started("run", "write.py:write", "--input", '""') as running:
        running.read_until("model.requested")
        Path("go").touch()
        assert "model.responded" in running.stderr.readline()
        assert running.finish().json == "done"
