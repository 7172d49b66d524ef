import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from console import shop
from mas_actors import Engine, RunWaiting
from support.command import mas

LARGEST_INT = 2**63 - 1
EXACT = "0.1000000000000000000000000001"


def beside_playwright(coroutine):
    """Its event loop has this thread."""
    with ThreadPoolExecutor() as threads:
        return threads.submit(asyncio.run, coroutine).result()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def expect_status(page, status):
    expect(page.locator(".title .status")).to_have_text(status)


def expect_nodes(page, *statuses):
    boxes = page.locator(".node.box")
    for place, status in enumerate(statuses):
        expect(boxes.nth(place)).to_have_attribute("data-status", status)


def test_an_operator_watches_a_run_move_and_approves_its_call(server, page):
    run_id = "shop/<b>1</b>?#%"
    server.start("support", run_id, "watched")
    server.sign_in(page)
    page.get_by_role("link", name=run_id).click()
    expect_nodes(page, "running")
    server.release("watched.found")
    expect_nodes(page, "completed", "running")
    expect(page.locator(".streaming")).to_have_text("Let me <i>think</i>")

    server.release("watched.thought")
    expect_nodes(page, "completed", "waiting")
    expect(region(page, "Detail")).to_contain_text("Let me <i>think</i> again.")
    expect(page.get_by_role("article")).to_contain_text("amount12.50")
    press(page, "Approve")
    expect_status(page, "Completed")
    expect_nodes(page, "completed", "completed")
    expect(region(page, "Output")).to_contain_text("credited")
    expect(page.get_by_role("group", name="Cost")).to_contain_text("$0.50")
    expect(page.get_by_role("group", name="Model calls")).to_contain_text("2 of 100")
    assert '"by":"night shift"' in server.api.get(f"/v1/runs/{quote(run_id, '')}/events").text

    page.locator(".node.box").first.click()
    expect(page.get_by_role("option")).to_have_count(1)
    expect(region(page, "Detail")).to_contain_text('<img src=x onerror="document.title=1">')
    assert page.locator("main :is(img, b, i)").count() == 0


def test_a_refusal_reaches_the_model_and_leaves_other_cards_as_they_were(server, page):
    server.release("open.found", "open.thought")
    for run_id in ("refused", "left"):
        server.start("support", run_id, "open")
        server.until(run_id, "waiting_for_input")
    server.sign_in(page, "inbox?kind=approval")
    refused, left = (page.get_by_label(f"Approval in {name}") for name in ("refused", "left"))
    left.get_by_label("reason").fill("half typed")
    refused.get_by_label("reason").fill("too much")
    place = left.bounding_box()
    server.api.post("/v1/runs/left/cancel")
    press(refused, "Refuse")
    expect(refused.get_by_role("status")).to_have_text("Refused")
    assert "too much" in server.until("refused", "completed")["output"]
    expect(left.get_by_role("status")).to_have_text("No longer waiting")
    expect(left.get_by_label("reason")).to_have_value("half typed")
    assert left.bounding_box() == place
    refused.get_by_role("link", name="refused").click()
    region(page, "Detail").get_by_text("Failure caught").click()
    expect(region(page, "Detail")).to_contain_text('Arguments{"amount": "12.50"}')


def test_an_uncertain_call_is_repeated_only_on_a_promise_and_can_be_recorded(server, page):
    server.start("payment", "doubt", {"ledger": "ledger", "failures": 2})
    server.sign_in(page, "runs/doubt")
    expect_nodes(page, "uncertain")
    expect(page.get_by_role("button", name="Resume")).to_be_disabled()
    page.get_by_label("It did not").check()
    press(page, "Call it again")
    assert server.show("doubt")["pending"]
    page.get_by_label("I have checked").check()
    press(page, "Call it again")
    press(page, "Resume")
    press(page.get_by_role("dialog"), "Resume")

    card = page.locator(".card:not(.settled)")
    card.get_by_label("It took effect").check()
    card.get_by_label("result").fill("receipt 7")
    press(card, "Record the result")
    press(page, "Resume")
    press(page.get_by_role("dialog"), "Resume")
    expect(region(page, "Output")).to_contain_text("receipt 7")
    expect_nodes(page, "completed")
    assert (server.folder / "ledger").read_text() == "xx"


def test_a_call_that_may_still_be_running_is_repeated_only_by_force(server, page):
    server.start("wiring", "slow", "slow")
    server.sign_in(page, "runs/slow")
    page.get_by_label("It did not").check()
    page.get_by_label("I have checked").check()
    press(page, "Call it again")
    expect(page.get_by_role("alert")).to_contain_text("may still be running")
    press(page, "Call it again")
    assert server.show("slow")["pending"]
    page.get_by_label("Force it").check()
    press(page, "Call it again")
    expect(page.get_by_role("article")).to_contain_text("Released for another call")
    assert not server.show("slow")["pending"]
    server.release("slow.wired")


def test_an_answer_reaches_only_the_wait_that_the_operator_saw(server, page):
    server.start("weighing", "scales", ["a", "b"])
    server.start("survey", "three", ["first", "1\u200f 2\x9b\U000e0041", "third"])
    stale = server.until("scales", "waiting_for_input")
    server.until("three", "waiting_for_input")
    page.clock.install()
    server.sign_in(page, "runs/scales")
    cards = page.get_by_role("article")
    cards.get_by_label("value").fill("1")
    page.keyboard.press("Enter")
    expect(cards.last).to_contain_text("[1]")

    page.goto(f"{server.url}/#/runs/three")
    expect(cards.nth(1).get_by_role("heading")).to_have_text(r"1\u200f 2\u009b\u{e0041}")
    cards.first.get_by_role("button").press("Enter")
    expect(page.get_by_role("option").first).to_have_attribute("data-status", "completed")
    for _ in range(3):
        with page.expect_response("**/v1/runs/three?*"):
            page.clock.fast_forward(3000)
    assert "first" in cards.first.inner_text(), "the third card has slid to the second's place"

    page.route("**/v1/runs/scales?*", lambda route: route.fulfill(json=stale))
    page.goto(f"{server.url}/#/runs/scales")
    cards.get_by_label("value").fill("9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("It has been sent, with another value.")
    server.api.post("/v1/runs/scales/signals", json={"name": "weighed", "value": 2})
    assert server.until("scales", "completed")["output"] == [1, 2]


def test_a_run_with_no_steps_is_shown_until_it_is_pruned(server, page):
    async def prune():
        async with Engine(str(server.folder / "runs.db")) as engine:
            await engine.erase({"case": "old"})

    server.start("doubling", "old", [], case="old")
    server.sign_in(page, "runs/old")
    expect(region(page, "Output")).to_contain_text("[]")
    page.wait_for_event("response", lambda response: "/v1/runs/old?" in response.url)
    beside_playwright(prune())
    expect(page.get_by_role("main")).to_contain_text("This run has been pruned")
    expect(region(page, "Output")).to_have_count(0)


def test_a_run_from_a_backup_says_so_and_is_resumed_or_cancelled(server, serve, page):
    for run_id in ("wanted", "unwanted"):
        server.start("delivery", run_id, "parcel")
        server.until(run_id, "waiting_for_input")
    assert mas("backup", "runs.db", "--db", server.folder / "runs.db").status == 0
    with serve() as restored:
        restored.sign_in(page, "runs/wanted")
        expect(page.locator(".banners")).to_contain_text("may have gone further since")
        press(page, "Resume")
        press(page.get_by_role("dialog"), "Resume")
        expect_status(page, "Waiting")
        page.goto(f"{restored.url}/#/runs/unwanted")
        expect_status(page, "Failed")
        press(page, "Cancel run")
        press(page, "Cancel the run")
        expect_status(page, "Cancelled")


def test_a_form_follows_its_type_and_keeps_numbers_exact(server, page):
    server.start("ordering", "form", LARGEST_INT)
    server.sign_in(page, "runs/form")
    expect(region(page, "Input")).to_contain_text(str(LARGEST_INT))
    card = page.get_by_role("article")
    card.get_by_label("account").fill(str(LARGEST_INT + 1))
    card.get_by_label("fast").check()
    press(card, "Add an item")
    card.get_by_label("amount").fill(EXACT)
    card.get_by_label("parts").get_by_label("Give a value").check()
    press(card.get_by_label("parts"), "Add an item")
    card.get_by_label("amount").last.fill("-2")
    card.get_by_label("is_gift").get_by_label("No").check()
    card.get_by_label("discount").get_by_label("Null").check()
    card.get_by_label("extra").fill(f'{{"__proto__": [{LARGEST_INT}]}}')
    press(card, "Send the answer")
    assert "64 bits" in card.get_by_label("account").evaluate("field => field.validationMessage")
    card.get_by_label("account").fill(str(LARGEST_INT - 1))
    page.keyboard.press("Enter")
    expect(region(page, "Output")).to_contain_text(str(LARGEST_INT - 1))
    assert server.show("form")["output"] == {
        "account": LARGEST_INT - 1,
        "speed": "fast",
        "lines": [{"amount": EXACT, "parts": [{"amount": "-2", "parts": None}]}],
        "is_gift": False,
        "discount": None,
        "extra": {"__proto__": [LARGEST_INT]},
        "note": "none",
    }


def test_a_spent_cap_is_topped_up_and_a_long_run_is_drawn_in_part(server, page):
    server.start("doubling", "long", list(range(1000)))
    server.sign_in(page, "runs/long")
    expect_nodes(page, "failed")
    press(page, "Resume")
    page.get_by_label("New cap on tool_calls").fill("1000")
    press(page, "Top up and resume")
    expect(page.get_by_role("group", name="Tool calls")).to_contain_text("1,000 of 1,000")
    expect(region(page, "Timeline").locator(".count")).to_have_text("1,000")
    assert page.get_by_role("option").count() < 50
    page.get_by_role("listbox").press("End")
    page.keyboard.press("k")
    expect(region(page, "Detail")).to_contain_text("1996")


def test_runs_are_paged_filtered_signalled_and_cancelled(server, page):
    for number in range(52):
        server.start("delivery", f"parcel-{number}", "", depot="north", shelf=str(number))
    server.sign_in(page, "runs?workflow=delivery")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows).to_contain_text(["parcel-1", "parcel-0"])
    page.keyboard.press("/")
    page.keyboard.type("depot=north, shelf=7\n")
    expect(rows).to_have_count(1)
    page.keyboard.type("j\n")
    press(page, "Send a signal")
    page.get_by_role("dialog").get_by_label("value").fill("950")
    press(page, "Send")
    expect(region(page, "Output")).to_contain_text("950")

    page.goto(f"{server.url}/#/runs/parcel-8")
    press(page, "Cancel run")
    press(page, "Cancel the run")
    expect_status(page, "Cancelled")
    page.goto(f"{server.url}/#/runs/parcel-99")
    expect(page.get_by_role("main")).to_contain_text("There is no run 'parcel-99'")


def test_it_outlasts_its_server_and_shows_only_what_redaction_allows(serve, page):
    with serve() as first:
        first.release("secret.found")
        first.start("support", "r1", "secret")
        first.sign_in(page, "runs/r1")
        expect(page.locator(".streaming")).to_contain_text("think")
    expect(page.locator("#connection")).to_contain_text("Reconnecting")

    hook = f"{Path(__file__).with_name('shop.py')}:hide"
    with serve("--port", first.api.base_url.port, "--redact", hook) as second:
        second.release("secret.thought")
        expect_nodes(page, "completed", "waiting")
        expect(page.locator("#connection")).to_be_empty()
        statuses = page.get_by_role("option").evaluate_all(
            "rows => rows.map(r => r.dataset.status)"
        )
        assert statuses == ["completed", "waiting", "aborted", "completed", "waiting"]

        page.reload()
        for place in (page.get_by_role("article"), region(page, "Input"), region(page, "Detail")):
            expect(place).to_contain_text("Withheld by redaction")
        assert not any(word in page.content() for word in ("secret", "think", "12.50"))


def test_a_fork_shows_what_it_reused_and_why_it_asks(server, page):
    async def fork():
        async with Engine(server.folder / "runs.db") as engine:
            handle = await engine.fork(
                "paid", workflow=shop.support, from_path="call[1]", keep=False
            )
            with pytest.raises(RunWaiting):
                await handle.result(through_waits=False)
            return handle.id

    server.release("open.found", "open.thought")
    server.start("support", "paid", "open")
    server.until("paid", "waiting_for_input")
    server.api.post("/v1/runs/paid/responses", json={"value": {"approved": True}})
    server.until("paid", "completed")
    forked = beside_playwright(fork())

    server.sign_in(page, f"runs/{forked}")
    expect(page.get_by_role("article")).to_contain_text("fork of paid, which made this very call")
    banner = page.locator(".banner")
    expect(banner).to_contain_text("1 model call, 1 tool call, which saved 120 tokens and $0.25")
    expect(page.get_by_role("group", name="Tool calls")).to_contain_text("0 + 1 reused of")
    expect(page.get_by_role("option").filter(has_text="reused")).to_have_count(2)
    press(page, "Refuse")
    banner.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("paid")
