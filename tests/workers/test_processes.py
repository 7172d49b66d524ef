"""Real `serve` processes that are killed, frozen and told to stop."""

import os
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from support.engine_world import ask, call, events_of, failure_of, program
from support.model_server import KEY, KEY_VARIABLE, ModelServer, answer
from support.polling import eventually, reaches


def release(worker):
    Path(f"release-{worker.pid}").touch()


def calls(ledger):
    return [(entry["name"], entry["pid"]) for entry in ledger.entries()]


def freeze(worker, db):
    """Between two transactions: SQLite has no way to take its lock from a frozen process."""
    while True:
        worker.send_signal(signal.SIGSTOP)
        os.waitpid(worker.pid, os.WUNTRACED)
        if "://" in db or is_writable(db):
            return
        worker.send_signal(signal.SIGCONT)


def is_writable(db):
    with closing(sqlite3.connect(db, timeout=0.2)) as connection:
        try:
            return bool(connection.execute("BEGIN IMMEDIATE"))
        except sqlite3.OperationalError:
            return False


def stop(worker):
    worker.terminate()
    assert worker.finish().status == 0


async def test_a_killed_workers_runs_go_on_without_waiting_for_its_lease(
    client, mail, serve, ledger
):
    workflow = mail(program(call("Put", "held") + call("Pay", "pay")))
    victim = serve("--lease", 3600)
    await client.submit(workflow, "", run_id="r")
    await eventually(ledger.entries)
    heir = serve("--lease", 3600)
    release(heir)
    victim.kill()
    await reaches(client, "r", "completed")
    assert calls(ledger) == [("held", victim.pid), ("held", heir.pid), ("pay", heir.pid)]
    assert len({entry["key"] for entry in ledger.entries()[:2]}) == 1


async def test_a_woken_zombie_commits_nothing_and_calls_nothing(client, mail, serve, ledger, db):
    pause = 'if input == "r" { sleep 1h }'
    workflow = mail(program(call("Put", "held") + call("Pay", "pay") + pause))
    zombie = serve("--lease", 1)
    for run_id in ("r", "pruned"):
        await client.submit(workflow, run_id, run_id=run_id)
    await eventually(lambda: len(ledger.entries()) == 2)
    freeze(zombie, db)
    heir = serve("--lease", 1)
    release(heir)
    await reaches(client, "r", "sleeping")
    await reaches(client, "pruned", "completed")
    stop(heir)
    assert await client.prune("0s") == 1
    history = await events_of(client)

    release(zombie)
    zombie.send_signal(signal.SIGCONT)
    await client.submit(workflow, "", run_id="later")
    await reaches(client, "later", "completed")
    stop(zombie)
    payments = [(e["run"], e["pid"]) for e in ledger.entries() if e["name"] == "pay"]
    assert sorted(payments) == [("later", zombie.pid), ("pruned", heir.pid), ("r", heir.pid)]
    assert await events_of(client) == history


async def test_a_frozen_payment_is_uncertain_and_cannot_be_retried_while_it_may_run(
    client, mail, serve, ledger, db
):
    workflow = mail(program(call("Pay", "held")))
    zombie = serve("--lease", 1)
    await client.submit(workflow, "", run_id="r")
    await eventually(ledger.entries)
    freeze(zombie, db)
    serve("--lease", 1)
    await reaches(client, "r", "needs_resolution")
    assert (await failure_of(client.resolve("r", retry=True))).code == "TMAS2006"
    await client.resolve("r", output={"text": "paid"})
    await reaches(client, "r", "completed")
    assert calls(ledger) == [("held", zombie.pid)]


async def test_a_run_that_kills_its_workers_is_failed_and_its_neighbours_are_not(
    client, mail, serve, ledger
):
    workflow = mail(program(call("Read", "work", given="input")))
    for run_id, name in [("first", "held"), ("poison", "poison"), ("last", "held")]:
        await client.submit(workflow, name, run_id=run_id)
    workers = [serve()]

    async def has_settled():
        if workers[-1].poll() is not None:
            workers.append(serve())
        if len(workers) > 2:
            release(workers[-1])
        return {run.status for run in await client.runs()} <= {"completed", "failed"}

    await eventually(has_settled, patience=60)
    assert [run.id for run in await client.runs(status="completed")] == ["last", "first"]
    assert (await client.show("poison")).error.code == "TMAS2013"
    assert ledger.names().count("poison") == 4


async def test_a_drain_keeps_the_model_reply_in_flight(client, mail, serve, ledger, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    is_draining = threading.Event()

    def late_answer(request):
        is_draining.wait(60)
        return answer("paid for")

    with ModelServer(late_answer) as server:
        writer = server.provider + 'agent Writer { provider Chat model "m" output String }'
        steps = ask("Writer", "draft", "context { input }") + call("Pay", "pay")
        await client.submit(mail(program(steps, "draft", writer)), "topic", run_id="r")
        leaving = serve("--grace", 60)
        server.wait_for_requests(1)
        leaving.terminate()
        leaving.read_until("draining")
        is_draining.set()
        assert leaving.finish().status == 0
        assert await client.status("r") == "queued"
        heir = serve()
        assert await client.handle("r").result() == "paid for"
    assert len(server.requests) == 1
    assert calls(ledger) == [("pay", heir.pid)]
