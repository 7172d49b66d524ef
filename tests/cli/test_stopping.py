"""Signals, `cancel` and `events --follow`, on a run that is at work."""

import json
import signal

import pytest

from support.command import mas, started

HANGS_ONCE = "if ctx.attempt == 1: print('at work', flush=True); await asyncio.Event().wait()"
INPUT = "--input", '"hi"'


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_releases_the_run_for_resume(one_tool, stop):
    with started(*one_tool(HANGS_ONCE, "idempotent"), *INPUT) as running:
        running.read_until("at work")
        running.send_signal(stop)
        stopped = running.finish()
    assert (stopped.status, stopped.stdout) == (130, "")
    assert "mas-actors resume r1" in stopped.stderr
    assert mas("resume", "r1", "--tools", "echo.py").json == "hi"


def test_a_second_sigterm_cuts_the_grace_period_short(one_tool):
    body = "while True: print('cancelled:', ctx.cancelled, flush=True); await asyncio.sleep(0.01)"
    with started(*one_tool(body, "effectful"), *INPUT) as running:
        for is_cancelled in (False, True):
            running.read_until(f"cancelled: {is_cancelled}")
            running.terminate()
        assert running.finish().status == 130
    assert mas("resume", "r1", "--tools", "echo.py").status == 3


def test_cancel_from_another_process_ends_the_run_and_its_followers(one_tool):
    with started(*one_tool(HANGS_ONCE, "idempotent"), *INPUT) as running:
        running.read_until("at work")
        with started("events", "r1", "--follow") as impatient:
            assert "execution.created" in impatient.stdout.readline()
            impatient.send_signal(signal.SIGINT)
            assert impatient.finish().status == 130
        with started("events", "r1", "--follow", "--json", "--after", 1) as follower:
            assert json.loads(follower.stdout.readline())["seq"] == 2
            assert mas("cancel", "r1").status == 0
            last = json.loads(follower.stdout.readlines()[-1])
            assert follower.finish().status == 0
        cancelled = running.finish()
    assert (last["kind"], last["data"]["status"]) == ("execution.ended", "cancelled")
    assert (cancelled.status, cancelled.stdout) == (1, "")
