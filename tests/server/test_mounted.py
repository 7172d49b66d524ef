import asyncio

import pytest

from mas_actors import REDACTED, Engine

NEW_RUN = {"workflow": "Desk", "id": "shop/1", "input": {"amount": "7311.55", "note": "7311.55"}}
RUN = "/flows/v1/runs/shop%2F1"


async def until_suspended(client):
    async with client.stream("GET", f"{RUN}/events") as stream:
        text = ""
        async for chunk in stream.aiter_text():
            text += chunk
            if "execution.suspended" in text:
                return text
    raise AssertionError(f"the stream ended early: {text}")


async def test_it_works_under_a_prefix_and_guards_only_its_own_paths(hosted, db):
    async with hosted(db) as (engine, client):
        assert (await client.post("/flows/v1/runs", json=NEW_RUN)).status_code == 201
        await until_suspended(client)
        await client.post(f"{RUN}/responses", json={"value": {"approved": True}})
        await client.post(f"{RUN}/signals", json={"name": "bonus", "value": 1})
        assert str(await engine.handle("shop/1").result()) == "7312.55"
        assert (await client.get("/flows/openapi.json")).json()["servers"] == [{"url": "/flows"}]
        del client.headers["authorization"]
        expected = {"/": 200, "/flows/healthz": 200, RUN: 401, "/flows/other": 401}
        assert {path: (await client.get(path)).status_code for path in expected} == expected


async def test_a_host_may_guard_it_itself_but_not_with_an_empty_token(hosted, db):
    with pytest.raises(ValueError, match="empty"):
        Engine(db).asgi(token=" ")
    async with hosted(db, token=None) as (_, client):
        assert (await client.get("/flows/v1/runs")).json() == {"runs": [], "next": None}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 201),
        ({"sec-fetch-site": "same-origin", "origin": "https://before-a-proxy.example"}, 201),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "{url}"}, 201),
        ({"origin": "http://127.0.0.1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
async def test_with_no_token_a_page_of_another_origin_changes_nothing(hosted, db, headers, status):
    async with hosted(db, token=None) as (engine, client):
        sent = {name: value.format(url=client.base_url) for name, value in headers.items()}
        response = await client.post("/flows/v1/runs", json=NEW_RUN, headers=sent)
        assert (response.status_code, len(await engine.runs())) == (status, int(status == 201))


async def test_a_client_that_leaves_a_stream_leaves_no_task(hosted, either_db):
    async with hosted(either_db) as (_, client):
        await client.post("/flows/v1/runs", json=NEW_RUN)
        tasks = len(asyncio.all_tasks())
        await asyncio.gather(*(until_suspended(client) for _ in range(20)))
        # Sooner than the keep-alive, whose write would find out in any case.
        async with asyncio.timeout(10):
            while len(asyncio.all_tasks()) > tasks:
                await asyncio.sleep(0.01)
        assert (await client.get(RUN)).json()["status"] == "waiting_for_input"


@pytest.mark.parametrize("shown", [REDACTED, {"nested": REDACTED}])
async def test_the_redaction_hook_covers_every_response(hosted, db, shown):
    async with hosted(db, redact=lambda name, value: shown) as (engine, client):
        responses = [await client.post("/flows/v1/runs", json=NEW_RUN)]
        assert "7311.55" not in await until_suspended(client)
        responses += [
            await client.get("/flows/v1/inbox"),
            await client.get(f"{RUN}/outline"),
            await client.post(f"{RUN}/signals", json={"name": "bonus", "value": 0}),
            await client.post(f"{RUN}/responses", json={"value": {"approved": True}}),
            await client.get(f"{RUN}/events"),
            await client.get("/flows/v1/runs"),
            await client.get(RUN),
        ]
        assert all(response.is_success and "7311.55" not in response.text for response in responses)
        assert responses[-1].json()["absent"] == {"output": "redacted"}
        assert str(await engine.handle("shop/1").result()) == "7311.55"
