import asyncio
import logging
import subprocess
import sys

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from mas_actors import Agent, Engine, ModelReply, Price, RunFailed, Usage, ask, fail, workflow
from mas_actors.telemetry import observer
from support.clients import Model


@workflow
def question(topic: str) -> bool:
    return ask(bool, topic)


async def test_metrics_count_runs_commits_tokens_and_cost(either_db, monkeypatch):
    monkeypatch.setattr(observer, "TAKE_STOCK_EVERY", 0.01)
    model = Model(lambda _: ModelReply("ok", usage=Usage(1000, 500)))
    writer = Agent("Writer", provider=model, model="m1", price=Price("1", "2"))

    @workflow
    def write(topic: str) -> str:
        return writer(topic)

    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], shutdown_on_exit=False)
    async with Engine(either_db, meter_provider=provider) as engine:
        await asyncio.gather(engine.run(write, "a"), engine.run(write, "b"))
        await asyncio.gather(engine.run(question, "c"), return_exceptions=True)
        for _ in range(3):
            await engine.submit(question, "d")
        points = {}
        while [point.value for point in points.get("mas.runs.queued", ())] != [3]:
            await asyncio.sleep(0.02)
            [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
            points = {metric.name: metric.data.data_points for metric in scope.metrics}
    waiting = {p.attributes["mas.status"]: p.value for p in points["mas.runs.waiting"]}
    tokens = {p.attributes["gen_ai.token.type"]: p.sum for p in points["gen_ai.client.token.usage"]}
    assert waiting == {"waiting_for_input": 1, "sleeping": 0, "needs_resolution": 0}
    assert tokens == {"input": 2000, "output": 1000}
    assert points["mas.cost"][0].value == pytest.approx(0.004)
    assert (points["mas.runs.active"][0].value, points["mas.runs.ended"][0].value) == (0, 2)
    assert points["mas.commit.duration"][0].count >= 5
    assert points["gen_ai.client.operation.duration"][0].count == 2


async def test_logs_name_the_run_and_quote_no_payload(db, caplog):
    @workflow
    def doomed(reason: str) -> str:
        return fail(reason)

    caplog.set_level(logging.INFO, "mas_actors")
    async with Engine(db) as engine:
        with pytest.raises(RunFailed):
            await engine.run(doomed, "a secret", run_id="100%s")
    assert [(record.run_id, record.getMessage()) for record in caplog.records] == [
        ("100%s", "run 100%s: at work on doomed"),
        ("100%s", "run 100%s: failed with TMAS2012 at fail-1"),
    ]


def test_an_engine_with_no_provider_never_imports_opentelemetry(db):
    program = f"""
import asyncio, sys
from mas_actors import Engine, load

async def main():
    async with Engine({db!r}) as engine:
        await engine.run(load("w.mail"), 1)

open("w.mail", "w").write("workflow W {{ input Int output Int finish with input }}")
asyncio.run(main())
print([name for name in sys.modules if "opentelemetry" in name])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
