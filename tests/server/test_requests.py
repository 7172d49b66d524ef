import asyncio
import json

import pytest

from mas_actors import Engine, RunFailed


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def frames(lines):
    """Server-sent events, each as its fields."""
    frame = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            frame[name] = value
        elif "data" in frame:
            yield frame
            frame = {}


def test_an_id_names_one_run(api):
    created = api.create("once")
    assert (created.status_code, created.json()["workflow"]) == (201, "Desk")
    assert api.create("once").status_code == 200
    assert refusal(api.create("once", amount="6")) == (409, "TMAS2001")
    assert api.create(None).json()["id"] != api.create(None).json()["id"]
    assert refusal(api.get("/v1/runs/never")) == (404, "TMAS2002")


@pytest.mark.parametrize("run_id", ["shop/1", "a b?c#d%", "ü", "x/events", "x/cancel"])
def test_any_id_can_be_reached_once_it_is_escaped(api, run_id):
    escaped = "".join(f"%{byte:02X}" for byte in run_id.encode())
    api.create(run_id)
    assert api.get(f"/v1/runs/{escaped}").json()["id"] == run_id
    assert api.tell(escaped, "cancel").json()["id"] == run_id


def test_a_wrong_method_is_told_the_right_ones(api):
    for path, allowed in {"/v1/runs": "GET, POST", "/v1/runs/r/cancel": "POST"}.items():
        response = api.put(path)
        assert response.status_code == 405
        assert sorted(response.headers["allow"].split(", ")) == allowed.split(", ")
    assert api.get("/v1/runs/r/cancel").status_code == 405


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"workflow": "Desk", "input": {"amount": "5", "amont": 1}}', "amont"),
        (b'{"workflow": "Desk", "input": {"amount": "five"}}', "amount"),
        (b'{"workflow": "Desk", "input": {"amount": 1e999999999}}', "amount"),
        (b'{"workflow": "Desk", "input": {"amount": 1, "note": "\\ud800"}}', "note"),
        (b'{"workflow": "Desk", "input": {"amount": 1}, "id": "\\u0000"}', "id"),
        (b'{"workflow": "Desk", "input": {"amount": 1}, "labels": []}', "labels"),
        (b'{"workflow": "Desk", "input": {"amount": 1}, "labels": {"a=b": "c"}}', "="),
        (b'{"workflow": "Desk", "input": {"amount": 1}, "source": ""}', "source"),
        (b'{"workflow": "desk.mail", "input": {}}', "only these workflows: `Desk`"),
        (b'{"workflow": "Desk"}', "input"),
        (b'{"workflow": "Desk", "workflow": "Desk"}', "twice"),
        (b"\xff", "invalid"),
        pytest.param(b"[" * 100_000, "deeply", id="deep"),
    ],
)
def test_an_invalid_body_is_refused_by_name(api, body, named):
    response = api.post("/v1/runs", content=body)
    assert response.status_code == 422
    assert named in response.json()["error"]["message"]


def test_numbers_in_bodies_stay_exact(api):
    body = '{"workflow": "Desk", "id": "exact", "input": {"amount": 12345678901234567.10}}'
    api.post("/v1/runs", content=body)
    [question] = api.until("exact", "waiting_for_input")["pending"]
    assert question["prompt"] == "Pay 12345678901234567.10?"
    api.post("/v1/runs/exact/signals", content='{"name": "bonus", "value": 0.000000001}')
    api.post("/v1/runs/exact/responses", content='{"value": {"approved": true, "tip": 0.20}}')
    assert api.until("exact", "completed")["output"] == "12345678901234567.300000001"


def test_responses_and_signals(api):
    api.waiting("asked")
    yes, no = {"approved": True}, {"approved": False}
    assert refusal(api.tell("asked", "responses", value={"approved": 1})) == (422, "TMAS2007")
    assert refusal(api.tell("asked", "responses", value=yes, path="other")) == (409, "TMAS2007")
    for _ in range(2):
        assert api.tell("asked", "responses", value=yes, key="k", by="ann").status_code == 200
    assert refusal(api.tell("asked", "responses", value=no, key="k")) == (409, "TMAS2007")
    assert refusal(api.tell("asked", "responses", value=no)) == (409, "TMAS2007")

    assert api.tell("asked", "signals", name="bonsu", value="1").status_code == 422
    assert api.tell("asked", "signals", name="bonus", value=True).status_code == 422
    for _ in range(2):
        assert api.tell("asked", "signals", name="bonus", value="1", key="s").status_code == 200
    assert api.until("asked", "completed")["output"] == "6"
    assert api.tell("asked", "signals", name="bonus", value="1").status_code == 409
    assert refusal(api.tell("asked", "cancel")) == (409, "TMAS2003")
    assert refusal(api.tell("asked", "resume")) == (409, "TMAS2003")
    assert '"by":"ann"' in api.get("/v1/runs/asked/events").text


def test_an_uncertain_call_is_resolved_and_the_run_resumed(api):
    api.waiting("doubt", note="crash")
    api.approve("doubt")
    assert [item["kind"] for item in api.until("doubt", "failed")["pending"]] == ["resolution"]
    assert refusal(api.tell("doubt", "resume")) == (409, "TMAS2006")
    for wrong in ({"action": "output"}, {"action": "fail", "output": 1}, {"action": "skip"}):
        assert api.tell("doubt", "resolutions", **wrong).status_code == 422
    assert api.tell("doubt", "resolutions", action="output", output={}).status_code == 422
    assert api.tell("doubt", "resolutions", action="output", output={"paid": "4"}).is_success
    assert api.tell("doubt", "resolutions", action="retry").status_code == 409
    assert api.tell("doubt", "resume", limits={"tool_cals": 1}).status_code == 422
    assert api.post("/v1/runs/doubt/resume").status_code == 200
    assert api.until("doubt", "completed")["output"] == "4"


def test_cancelling_twice_is_cancelling_once(api):
    api.waiting("dropped")
    assert api.tell("dropped", "cancel").status_code == 200
    assert api.until("dropped", "cancelled")["pending"] == []
    assert api.tell("dropped", "cancel").status_code == 200


def test_lists_are_filtered_and_paged(api):
    for number in range(5):
        api.waiting(f"page{number}", labels={"set": "paged", "odd": f"={number % 2}"})
    api.tell("page2", "cancel")
    api.until("page2", "cancelled")

    def listed(**query):
        page = api.get("/v1/runs", params={"label": "set=paged"} | query).json()
        return [run["id"] for run in page["runs"]], page["next"]

    assert listed(limit=3) == (["page4", "page3", "page2"], "page2")
    assert listed(limit=2, before="page2") == (["page1", "page0"], None)
    assert listed(status="cancelled", workflow="Desk") == (["page2"], None)
    assert listed(label=["set=paged", "odd==1"]) == (["page3", "page1"], None)
    assert listed(workflow="Other") == ([], None)
    for query in ("limit=0", "limit=1001", "status=done", "label=set", "label=a=1&label=a=2"):
        assert api.get(f"/v1/runs?{query}").status_code == 422
    [served] = api.get("/v1/workflows").json()["workflows"]
    assert (served["name"], served["input_schema"]["required"]) == ("Desk", ["amount"])


def test_a_stream_lasts_through_a_wait_and_can_be_taken_up_again(api):
    api.create("streamed")
    seen = []
    with api.stream("GET", "/v1/runs/streamed/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for frame in frames(stream.iter_lines()):
            seen.append(frame)
            if frame["event"] == "wait.opened" and '"prompt"' in frame["data"]:
                api.approve("streamed")
    assert [int(frame["id"]) for frame in seen] == list(range(1, len(seen) + 1))
    assert json.loads(seen[-1]["data"])["data"] == {"status": "completed", "output": "5"}
    for last in (3, len(seen), 10**9):
        rest = api.get("/v1/runs/streamed/events?after=1", headers={"last-event-id": str(last)})
        assert list(frames(rest.iter_lines())) == seen[last:]
    for query in ("after=-1", "after=x", "follow=no"):
        assert api.get(f"/v1/runs/streamed/events?{query}").status_code == 422
    assert api.get("/v1/runs/never/events").status_code == 404


def test_a_huge_payload_is_truncated_in_a_stream(api):
    api.waiting("huge", note="x" * 300_000)
    first = next(frames(api.get("/v1/runs/huge/events?follow=false").iter_lines()))
    data = json.loads(first["data"])["data"]
    assert (data["input"], data["absent"]) == (None, {"input": "truncated"})


def test_an_erased_run_is_gone_but_keeps_its_id(api, shared_db):
    async def erase():
        async with Engine(shared_db) as engine:
            await engine.erase({"customer": "gone"})

    api.waiting("erased", labels={"customer": "gone"})
    api.approve("erased")
    api.until("erased", "completed")
    asyncio.run(erase())
    assert api.get("/v1/runs/erased").json()["absent"]["output"] == "expired"
    assert refusal(api.create("erased")) == (410, "TMAS2008")
    assert refusal(api.get("/v1/runs/erased/events")) == (410, "TMAS2008")


def test_a_stored_run_of_another_workflow_is_not_resumed(api, shared_db, mail):
    other = mail('workflow Other { input Int output Int if true { fail "no" } finish with 1 }')

    async def fail_once():
        async with Engine(shared_db) as engine:
            await engine.run(other, 1, run_id="foreign")

    with pytest.raises(RunFailed, match="TMAS2012"):
        asyncio.run(fail_once())
    assert refusal(api.tell("foreign", "resume")) == (409, "TMAS1009")
