import asyncio
import logging
import os
import signal

import pytest

from mas_actors import Engine, Refused, RunFailed
from support.polling import eventually


async def kill(program):
    os.kill(program.pids[-1], signal.SIGKILL)
    await eventually(lambda: not program.is_alive)
    for _ in range(20):  # The loop's turns in which the closed pipe is noticed.
        await asyncio.sleep(0)


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_cancelling_the_run_that_opened_a_shared_server_breaks_no_other(
    db, program, calling, caplog, is_restarted
):
    workflow = calling("s__wait")
    async with Engine(db, mcp={"s": program.entry}) as engine:
        if is_restarted:  # So that it is the first run's call which starts the process.
            await kill(program)
        first = await engine.start(workflow, 0)
        await eventually(lambda: program.calls)
        others = [await engine.start(workflow, number) for number in range(19)]
        await eventually(lambda: len(program.calls) == 20)
        await first.cancel()
        await eventually(lambda: program.seen("notifications/cancelled"))
        program.write("go")
        assert [await run.result() for run in others] == ["{}"] * 19
        assert await engine.status(first.id) == "cancelled"
    assert len(program.pids) == 1 + is_restarted
    assert not program.is_alive
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert {record.getMessage() for record in caplog.records} <= {
        "Failed to parse JSONRPC message from server"  # Its greeting.
    }


async def test_a_server_that_dies_in_a_call_says_why_and_comes_back(db, program, calling):
    async with Engine(db, mcp={"s": program.entry}) as engine:
        with pytest.raises(RunFailed, match=r"`s` failed.*stderr ends:\n  out of memory"):
            await engine.run(calling("s__die"), 0)
        runs = (engine.run(calling("s__echo"), number) for number in range(5))
        assert await asyncio.gather(*runs) == ["{}"] * 5
    assert len(program.pids) == 2


async def test_a_server_that_has_dropped_the_handshake(db, program, calling):
    program.write("modern")
    async with Engine(db, mcp={"s": program.entry}) as engine:
        assert await engine.run(calling("s__echo"), 0) == "{}"
    assert not program.is_alive


async def test_restarts_back_off(db, program, calling, monkeypatch):
    monkeypatch.setattr("mas_actors.mcp.server.FIRST_BACKOFF", 10)
    async with Engine(db, mcp={"s": program.entry}) as engine:
        await kill(program)
        with pytest.raises(RunFailed, match="longer than"):
            await engine.run(calling("s__echo", "effect read timeout 200ms"), 0)
    assert len(program.pids) == 1


async def test_a_timeout_ends_the_call_and_not_the_server(db, program, calling):
    async with Engine(db, mcp={"s": program.entry}) as engine:
        with pytest.raises(RunFailed, match="TMAS2011"):
            await engine.run(calling("s__wait", "effect read timeout 100ms"), 0)
        assert await engine.run(calling("s__echo"), 0) == "{}"
    assert len(program.pids) == 1


async def test_a_frozen_server_is_replaced(db, program, calling, monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.05)
    monkeypatch.setattr("mcp.client.stdio.FORCE_KILL_TIMEOUT", 0.05)
    async with Engine(db, mcp={"s": program.entry | {"startupTimeout": 1.5}}) as engine:
        os.kill(program.pids[0], signal.SIGSTOP)
        assert await engine.run(calling("s__echo", ""), 0) == "{}"
    assert (len(program.pids), len(program.calls), program.is_alive) == (2, 1, False)


@pytest.mark.parametrize(
    ("fault", "change", "message"),
    [
        ("broken", {}, r"stderr ends:\n  cannot log in with \[hidden\]"),
        ("mute", {"startupTimeout": 0.2}, r"no answer in 0\.2s"),
        ("fine", {"command": "no-such-program"}, "no-such-program: no such file"),
        ("fine", {"cwd": "no-such-folder"}, "no-such-folder: no such file"),
    ],
)
async def test_a_server_that_cannot_start_refuses_only_the_runs_that_need_it(
    db, program, other_program, calling, fault, change, message
):
    program.write(fault)
    async with Engine(db, mcp={"s": program.entry | change, "t": other_program.entry}) as engine:
        with pytest.raises(Refused, match=f"MCP server `s` could not be started.*{message}"):
            await engine.run(calling("s__echo"), 0)
        assert other_program.calls == []
        assert await engine.run(calling("t__echo"), 0) == "{}"


async def test_a_server_that_was_down_at_first_is_tried_again(db, program, calling):
    async def runs():
        try:
            return await engine.run(workflow, 0)
        except Refused:
            return None

    workflow = calling("s__echo")
    program.write("broken")
    async with Engine(db, mcp={"s": program.entry}) as engine:
        (program.folder / "broken").unlink()
        assert await eventually(runs) == "{}"


async def test_an_engine_that_is_cancelled_while_it_opens_leaves_no_process(db, program):
    program.write("mute")
    opening = asyncio.create_task(Engine(db, mcp={"s": program.entry}).__aenter__())
    await eventually(lambda: (program.folder / "seen.jsonl").exists() and program.pids)
    opening.cancel()
    with pytest.raises(asyncio.CancelledError):
        await opening
    assert not program.is_alive


@pytest.mark.parametrize("tool", ["s__fail", "s__die"])
async def test_an_effectful_call_that_was_sent_and_failed_is_uncertain(db, program, calling, tool):
    async with Engine(db, mcp={"s": program.entry}) as engine:
        with pytest.raises(RunFailed, match="TMAS2006"):
            await engine.run(calling(tool, ""), 0, run_id="r")
        assert [item.kind for item in (await engine.show("r")).pending] == ["resolution"]
    assert len(program.calls) == 1


@pytest.mark.parametrize(("fault", "timeout"), [("broken", ""), ("mute", "timeout 200ms")])
async def test_an_effectful_call_that_was_never_sent_is_not(db, program, calling, fault, timeout):
    workflow = calling("s__echo", timeout)
    async with Engine(db, mcp={"s": program.entry}, workflows=[workflow]) as engine:
        program.write(fault)
        await kill(program)
        with pytest.raises(RunFailed, match=r"TMAS2004.*nothing was sent"):
            await engine.run(workflow, 0)
    assert program.calls == []


async def test_a_hint_is_not_trusted(db, program, calling):
    hints = {"readOnlyHint": True, "idempotentHint": True}
    program.lists({"name": "fail", "inputSchema": {"type": "object"}, "annotations": hints})
    async with Engine(db, mcp={"s": program.entry}) as engine:
        with pytest.raises(RunFailed, match="TMAS2006"):
            await engine.run(calling("s__fail", ""), 0)


async def test_secrets_reach_neither_the_database_nor_logs_nor_errors(
    db, program, calling, caplog, tmp_path, monkeypatch
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("MODEL_KEY", "not for servers")
    program.write("reply.json", {"content": [{"type": "text", "text": f"info: {program.token}"}]})
    async with Engine(db, mcp={"s": program.entry}) as engine:
        assert await engine.run(calling("s__reply"), 0) == "info: [hidden]"
        for tool in ("s__fail", "s__die"):
            with pytest.raises(RunFailed, match=r"\[hidden\]"):
                await engine.run(calling(tool), 0)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("runs.db*") if file.is_file())
    assert b"[hidden]" in stored
    assert program.token.encode() not in stored
    assert program.token not in caplog.text
    assert "MODEL_KEY" not in program.seen("start")[0]["env"]
