"""What a console is built on: the inbox, quick views and deltas."""

import asyncio
import json
from decimal import Decimal

import httpx

from mas_actors import Engine, ModelReply, Usage
from mas_actors.server import streams

TALK = """
provider Main { type host }
agent Talker { provider Main  model "small"  output String }
workflow Talk {
  input String  output String  limits { model_calls 7 }
  step talk { agent Talker context { input } save as said }
  finish with said
}"""


class Talker:
    def __init__(self):
        self.may_finish = asyncio.Event()

    async def complete(self, request):
        request.on_text("one\n\nid: 99")
        await self.may_finish.wait()
        request.on_text(" two")
        return ModelReply("one two", usage=Usage(30, 12, Decimal("0.0025")))


def inbox(api, **query):
    page = api.get("/v1/inbox", params=query).json()
    found = {each["run"]["id"]: [item["kind"] for item in each["pending"]] for each in page["runs"]}
    return found, page["next"]


def make_uncertain(api, run_id):
    api.waiting(run_id, note="crash")
    api.approve(run_id)
    return api.until(run_id, "failed")["pending"][0]


def test_the_inbox_lists_what_is_open_oldest_first(api):
    api.waiting("before")
    api.tell("before", "cancel")
    counted = api.get("/v1/inbox/counts").json()
    api.waiting("asks")
    make_uncertain(api, "doubts")
    api.waiting("listens")
    api.tell("listens", "responses", value={"approved": True})
    api.until("listens", "waiting_for_input")

    first = {"asks": ["input"], "doubts": ["resolution"]}
    assert inbox(api, after="before", limit=2) == (first, "doubts")
    assert inbox(api, after="doubts", limit=2) == ({"listens": ["signal"]}, None)
    assert inbox(api, after="before", kind="resolution") == ({"doubts": ["resolution"]}, None)
    added = {kind: n - counted[kind] for kind, n in api.get("/v1/inbox/counts").json().items()}
    assert added == {"resolution": 1, "approval": 0, "input": 1, "signal": 1}
    assert api.get("/v1/inbox?kind=timer").status_code == 422


def test_a_resolution_meant_for_an_earlier_try_is_refused(api):
    seen = make_uncertain(api, "twice")
    assert list(seen["schema"]["properties"]) == ["paid"]
    assert api.tell("twice", "resolutions", action="retry", seq=seen["seq"]).is_success
    api.tell("twice", "resume").raise_for_status()
    [again] = api.until("twice", "failed")["pending"]
    assert api.tell("twice", "resolutions", action="retry", seq=seen["seq"]).status_code == 409
    assert api.get("/v1/runs/twice").json()["pending"] == [again]


def test_a_view_without_attempts_lacks_nothing_else(api):
    api.waiting("brief")
    assert api.post("/v1/runs/brief/cancel?attempts=no").status_code == 422
    api.approve("brief")
    whole = api.until("brief", "completed")
    assert whole["attempts"]
    assert api.get("/v1/runs/brief?attempts=false").json() == whole | {"attempts": []}
    [listed] = api.get("/v1/runs?limit=1&spend=true").json()["runs"]
    assert listed["spend"] == whole["spend"]
    assert listed["spend"]["tool_calls"] == 1


def test_the_console_needs_no_token_and_may_load_only_its_own_files(api):
    for path in ("/", "/console/main.js"):
        response = httpx.get(api.base_url.join(path), trust_env=False)
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["content-security-policy"]
    assert api.get("/console/..%2Fapp.py").status_code == 404


async def test_deltas_have_no_id_and_are_not_repeated_after_a_silence(mail, db, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE_EVERY", 0.05)
    talker, frames = Talker(), []
    async with Engine(db, providers={"Main": talker}) as engine:
        await engine.start(mail(TALK), "hello", run_id="r")
        async for chunk in streams.event_stream(engine, "r", 0, follow=True):
            frames += chunk.decode().split("\n\n")
            if ":" in frames[-2:] and any("model.delta" in frame for frame in frames):
                talker.may_finish.set()
        view = await engine.show("r")
    deltas = [frame.split("\n") for frame in frames if "model.delta" in frame]
    texts = [json.loads(data.removeprefix("data: "))["data"]["text"] for _, data in deltas]
    assert texts == ["one\n\nid: 99", " two"]
    assert {first for first, _ in deltas} == {"event: model.delta"}

    agent, request = view.attempts
    assert [(each.tokens, each.cost) for each in view.attempts] == [(42, "0.0025")] * 2
    assert agent.started_at <= request.started_at < request.ended_at <= agent.ended_at
    assert (view.caps["model_calls"], view.caps["tool_calls"]) == (7, 1000)
