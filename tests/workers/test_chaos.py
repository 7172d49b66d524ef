"""Three workers take a thousand runs while they are killed and frozen, and the database restarts.

MAS_TEST_SEED chooses another order of blows.
"""

import asyncio
import json
import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest

from mas_actors import Engine
from support.engine_world import ask, call, events_of, loop, program
from support.polling import eventually

RUNS = 1000
LEASE = 1
SEED = int(os.environ.get("MAS_TEST_SEED", "1"))
WORKFLOW = program(
    call("Read", "slow_read")
    + call("Put", "slow_put")
    + ask("Payer", "agent_step")
    + loop(2, call("Pay", "slow_pay"))
)
CALLS_PER_RUN, PAYMENTS_PER_RUN = 5, 3
SCRIPT = {
    "Model": [
        {"type": "tool_call", "tool": "Pay", "args": {"name": "slow_pay"}},
        {"type": "text", "text": "paid"},
    ]
}


class Chaos:
    def __init__(self, serve, cluster):
        self._random = random.Random(SEED)
        self._serve = serve
        self._cluster = cluster
        self._starting = []
        self._thaws = []
        self._workers = [self._start() for _ in range(3)]

    async def strike(self, ledger):
        """Blows follow the work's progress, so that they land on a machine of any speed."""
        blows = [self._kill] * 5 + [self._freeze_briefly] * 3 + [self._freeze_past_lease] * 4
        blows += [self._restart_database] * (2 if self._cluster else 0)
        self._random.shuffle(blows)
        for number, blow in enumerate(blows, 1):
            calls = 0.7 * RUNS * CALLS_PER_RUN * number / len(blows)
            await eventually(lambda calls=calls: len(ledger.entries()) > calls, patience=60)
            await blow(self._random.randrange(3))
        await asyncio.gather(*self._thaws)

    async def stop_workers(self):
        await self._until_started()
        for worker in self._workers:
            worker.terminate()
        assert [worker.finish().status for worker in self._workers] == [0] * 3

    def _start(self):
        worker = self._serve("--lease", LEASE, "--max-active", 12, "--script", "script.json")
        self._starting.append(worker)
        return worker

    async def _until_started(self):
        starting, self._starting = self._starting, []
        for worker in set(starting) & set(self._workers):
            await asyncio.to_thread(worker.read_until, "working on")

    async def _kill(self, place):
        assert self._workers[place].poll() is None, "it died of its own accord"
        self._workers[place].kill()
        self._workers[place] = self._start()

    async def _freeze_briefly(self, place):
        self._freeze(self._workers[place], self._random.uniform(0, LEASE))

    async def _freeze_past_lease(self, place):
        self._freeze(self._workers[place], self._random.uniform(LEASE, 3 * LEASE))

    def _freeze(self, worker, seconds):
        async def thaw():
            await asyncio.sleep(seconds)
            worker.send_signal(signal.SIGCONT)

        worker.send_signal(signal.SIGSTOP)
        self._thaws.append(asyncio.create_task(thaw()))

    async def _restart_database(self, place):
        await self._until_started()  # A worker does not start without its database.
        self._cluster.stop()
        self._cluster.start()


@pytest.mark.timeout(300)
async def test_no_payment_is_repeated_and_no_run_is_lost(request, db, mail, serve, ledger):
    workflow, run_ids = mail(WORKFLOW), [f"r{number}" for number in range(RUNS)]
    Path("script.json").write_text(json.dumps(SCRIPT))
    async with Engine(db) as client:
        await asyncio.gather(*(client.submit(workflow, "", run_id=name) for name in run_ids))

    chaos = Chaos(serve, request.getfixturevalue("cluster") if "://" in db else None)
    await chaos.strike(ledger)

    async with Engine(db) as client:

        async def settled():
            statuses = {run.id: run.status for run in await client.runs(limit=RUNS)}
            return not {"queued", "running"} & set(statuses.values()) and statuses

        statuses = await eventually(settled, patience=120)
        await chaos.stop_workers()
        histories = {run_id: await events_of(client, run_id) for run_id in run_ids}

    assert set(statuses.values()) == {"completed", "needs_resolution"}
    check_ledger(ledger.entries(), statuses, histories)
    kinds = Counter(event.kind for events in histories.values() for event in events)
    takeovers, doubts = kinds["execution.resumed"], kinds["tool.uncertain"]
    print(f"seed {SEED}: {takeovers} runs taken over, {doubts} calls uncertain")
    assert takeovers > doubts > 0, "the blows hit no run in flight"


def check_ledger(entries, statuses, histories):
    payments = [entry for entry in entries if entry["name"] == "slow_pay"]
    assert set(Counter((e["run"], e["path"]) for e in payments).values()) == {1}
    paid = Counter(entry["run"] for entry in payments)
    for run_id, status in statuses.items():
        doubts = sum(event.kind == "tool.uncertain" for event in histories[run_id])
        assert doubts == (status == "needs_resolution")
        assert doubts or paid[run_id] == PAYMENTS_PER_RUN

    # Each intent is used up by one call, so a zombie cannot pass on its successor's.
    intents = {
        (run_id, event.path, event.data["attempt"]): event.time
        for run_id, events in histories.items()
        for event in events
        if event.kind == "tool.started"
    }
    keys = {}
    for entry in entries:
        if entry["name"] != "slow_read":
            assert intents.pop((entry["run"], entry["path"], entry["attempt"])) <= entry["time"]
            assert keys.setdefault((entry["run"], entry["path"]), entry["key"]) == entry["key"]
