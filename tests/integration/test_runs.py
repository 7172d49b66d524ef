import json
import os
import random
from collections import Counter
from datetime import datetime

import pytest

from mas_actors.integration.programs import Programs

TOOLS = {
    "Price": lambda id: {"total": "19.90"},
    "Pay": lambda id, amount: {"id": id, "paid": amount},
}
ONE_CALL = """
tool Echo { input { ctx: String } output { text: String } %s }
workflow One {
  input String  output String  %s
  step echo { call Echo { ctx: input } save as echoed }
  finish with echoed.text
}"""
ECHO = {"Echo": lambda ctx: {"text": ctx}}
TWO_PROVIDERS = """
provider A { type simulated }
provider B { type simulated }
agent First { provider A  model "m"  output String }
agent Second { provider B  model "m"  output String }
workflow Both {
  input String  output String
  step one { agent First context { input } save as one }
  step two { agent Second context { input } save as two }
  finish with one + two
}"""


def says(text):
    return {"script": [{"type": "text", "text": text}]}


def test_fifty_overlapping_executions_each_get_their_own_ending(host, shop):
    fates = {f"e{n}": ["ok", "no price", "no pay", "cancel", "ok"][n % 5] for n in range(50)}
    for id in fates:
        script = [
            {"type": "tool_call", "tool": "Pay", "args": {"id": id, "amount": "19.90"}},
            {"type": "text", "template": "last_tool_result"},
        ]
        if fates[id] == "no pay":
            script[1] = {"type": "text", "text": json.dumps({"id": id, "paid": "0"})}
        config = {"script": script}
        host.send("run", execution_id=id, path=str(shop), input={"id": id}, provider_config=config)
    messages = [host.receive() for _ in range(100)]
    assert Counter(m["type"] for m in messages) == {"run_started": 50, "tool_request": 50}

    def answer(request):
        id, ids = request["execution_id"], {"request_id": request["request_id"]}
        assert request["input"]["id"] == id
        match request["tool"], fates[id]:
            case ("Price", "no price") | ("Pay", "no pay"):
                host.send("tool_error", **ids, error=f"{id} is unknown")
            case "Pay", "cancel":
                host.send("cancel", execution_id=id)
            case tool, _:
                host.send("tool_response", **ids, output=TOOLS[tool](**request["input"]))

    requests = [message for message in messages if message["type"] == "tool_request"]
    for request in random.Random(1).sample(requests, 50):
        answer(request)
    endings = {}
    while len(endings) < 50:
        message = host.receive()
        assert message["execution_id"] not in endings
        if message["type"] == "tool_request":
            answer(message)
        else:
            endings[message["execution_id"]] = message
    for id, fate in fates.items():
        if fate in ("ok", "no pay"):
            assert endings[id]["output"] == {"id": id, "paid": "19.90" if fate == "ok" else "0"}
        else:
            assert ("cancelled" if fate == "cancel" else f"{id} is unknown") in endings[id]["error"]
    ended = [m["execution_id"] for m in host.events if m["event"]["kind"] == "execution.ended"]
    assert sorted(ended) == sorted(fates)


def test_a_finished_id_runs_anew_and_an_active_one_is_refused(host, shop):
    assert host.run(shop, {"id": "A"}, TOOLS)["output"] == {"id": "A", "paid": "19.90"}
    host.start(shop, {"id": "B"})
    request = host.expect("tool_request")
    host.send("run", execution_id="e", path=str(shop), input={"id": "C"})
    assert host.expect("protocol_error")["fatal"] is False
    host.send("tool_response", request_id=request["request_id"], output={"total": "1"})
    assert host.finish(**TOOLS)["output"] == {"id": "B", "paid": "1"}


def test_decimals_stay_exact_even_when_sent_as_numbers(host, shop):
    exact = "0.1000000000000000000000000001"
    host.start(shop, {"id": "A"})
    line = '{"type": "tool_response", "request_id": "%s", "output": {"total": %s}}\n'
    host.write((line % (host.expect("tool_request")["request_id"], exact)).encode())
    assert host.finish(**TOOLS)["output"]["paid"] == exact


def test_events_have_the_protocols_shape_and_no_payloads(host, shop):
    host.run(shop, {"id": "private"}, TOOLS)
    events = [message["event"] for message in host.events]
    optional = {"operation_id", "parent_operation_id", "activation_id", "call_id", "duration_ms"}
    for event in events:
        assert event.keys() - optional == {"kind", "message", "timestamp"}
        assert datetime.fromisoformat(event["timestamp"]).tzinfo
    assert (events[0]["kind"], events[-1]["kind"]) == ("execution.created", "execution.ended")
    direct, by_model = [event for event in events if event["kind"] == "tool.completed"]
    assert (direct["activation_id"], direct.get("call_id")) == ("price", None)
    assert (by_model["parent_operation_id"], by_model["call_id"]) == ("pay", "pay/turn[1]/call[1]")
    assert by_model["duration_ms"] >= 0
    assert "private" not in json.dumps(events)


def test_a_cancel_right_behind_its_run_is_not_lost(host, save):
    run = {"type": "run", "execution_id": "e", "path": str(save(ONE_CALL % ("", ""))), "input": ""}
    host.send("cancel", execution_id="unknown")
    host.write(f'{json.dumps(run)}\n{{"type": "cancel", "execution_id": "e"}}\n'.encode())
    while (message := host.receive())["type"] != "run_error":
        assert message["type"] in ("run_started", "tool_request")
    assert "cancelled" in message["error"]
    assert not any("still running" in m["event"]["message"] for m in host.events)


def test_a_cancelled_effect_is_not_waited_for_and_frees_its_exclusive_key(host, save):
    path = save(ONE_CALL % ("", 'exclusive "key"'))
    host.start(path, "first")
    host.expect("tool_request")
    host.start(path, "second", "e2")
    host.send("cancel", execution_id="e")
    after = {message["type"]: message for message in (host.receive(), host.receive())}
    assert "cancelled" in after["run_error"]["error"]
    request = after["tool_request"]
    assert (request["execution_id"], request["input"]) == ("e2", {"ctx": "second"})
    host.send("tool_response", request_id=request["request_id"], output={"text": "done"})
    assert host.expect("result")["output"] == "done"
    [doubt] = [m["event"] for m in host.events if m["event"]["kind"] == "tool.uncertain"]
    assert "the client cancelled" in doubt["message"]


@pytest.mark.parametrize(
    ("effect", "output", "cause"),
    [
        ("", {"text": 1}, "`text`"),
        ("effect read", None, "invalid result"),
        ("", {"text": float("nan")}, "NaN"),
        ("effect read", {"text": "x" * 2**22}, "longer than 4 MiB"),
    ],
    ids=["mistyped", "null", "not JSON", "too long"],
)
def test_a_bad_answer_ends_the_run_with_its_cause(host, save, effect, output, cause):
    host.start(save(ONE_CALL % (effect, "")), "")
    host.send("tool_response", request_id=host.expect("tool_request")["request_id"], output=output)
    while (message := host.receive())["type"] == "protocol_error":
        assert message["fatal"] is False
    assert cause in message["error"]


def test_a_tool_error_is_retried_if_the_tool_says_so(host, save):
    host.start(save(ONE_CALL % ("effect read retry 1", "sleep 1ms")), "again")
    host.send("tool_error", request_id=host.expect("tool_request")["request_id"], error="busy")
    assert host.finish(**ECHO)["output"] == "again"


@pytest.mark.parametrize(
    "item",
    [
        "finish with input + input",
        "step s { call T { x: input + input } save as t } finish with t.y",
    ],
)
def test_no_line_that_is_sent_passes_the_limit(host, save, item):
    tool = "tool T { input { x: String } output { y: String } }"
    path = save(f"{tool} workflow W {{ input String  output String  {item} }}")
    assert "longer than 4 MiB" in host.run(path, "x" * 2**21)["error"]


def test_an_edit_to_an_import_counts_even_with_the_same_size_and_time(host, save):
    child = 'workflow Child { input Bool  output String  finish with "%s" }'
    imported = save(child % "old", "child.mail")
    main = save(
        'import "child.mail" as C  workflow Main { input Bool  output String '
        "step s { workflow C.Child input input save as text } finish with text }"
    )
    assert host.run(main, True)["output"] == "old"
    before = imported.stat()
    save(child % "new", "child.mail")
    os.utime(imported, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert host.run(main, True)["output"] == "new"
    imported.unlink()
    assert "MAIL-IMPORT-NOT-FOUND" in host.run(main, True)["error"]


def test_scripts_go_to_their_providers_for_one_execution(host, save):
    path = save(TWO_PROVIDERS)
    both = {"providers": {"A": says("a"), "B": says("b")}}
    assert host.run(path, "x", provider_config=both)["output"] == "ab"
    unscripted = host.run(path, "x", provider=None, provider_config=None)["output"]
    one = host.run(path, "x", provider_config={"providers": {"A": says("c")}})["output"]
    assert one == "c" + unscripted[len(unscripted) // 2 :]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"provider": "simulated"}, "MAIL-PROTO-001"),
        ({"provider_config": says("a")}, "MAIL-PROTO-002"),
        ({"provider_config": {"providers": {"C": says("a")}}}, "MAIL-PROTO-003"),
        ({"provider_config": {"providers": {"A": {"scrip": []}}}}, "`scrip`"),
        ({"provider_config": {"providers": {"A": {"script": [{}]}}}}, "script A[0]"),
        ({"provider_config": {"providers": ["\ud800"]}}, "must be an object"),
        ({"provider_config": {"providers": {"\ud800": {}}}}, "MAIL-PROTO-003"),
        ({"input": 7}, "the input of workflow `Both` is invalid"),
    ],
)
def test_a_mistake_in_a_run_is_its_run_error(host, save, members, cause):
    assert cause in host.run(save(TWO_PROVIDERS), **{"input": "x"} | members)["error"]


def test_a_question_that_nobody_can_answer_ends_the_run(host, save):
    item = 'step q { ask Bool { prompt "Go?" } save as go } finish with go'
    error = host.run(save(f"workflow W {{ input Bool  output Bool  {item} }}"), True)["error"]
    assert "waits for input at q" in error
    assert "--db" in error


def test_a_declared_time_cap_ends_a_run_whose_client_never_answers(host, save):
    host.start(save(ONE_CALL % ("effect read", "limits { time 50ms }")), "")
    while (message := host.receive())["type"] == "tool_request":
        pass
    assert "cap `time` of 0.05s is spent" in message["error"]


@pytest.mark.parametrize(("declared", "seconds"), [("", 300), ("limits { time 2h }", 7200)])
def test_time_defaults_to_five_minutes_and_rises_to_fit(save, declared, seconds):
    path = save((ONE_CALL % ("", "")).replace("save as", f"{declared} save as"))
    assert Programs().get(str(path)).workflow(()).plan.default_caps["time"] == seconds


def test_a_script_needs_no_price_or_key_and_never_falls_back_to_a_real_provider(host, save):
    path = save("""
        provider Main {
          type openai  base_url "http://127.0.0.1:1"  api_key env("UNSET")  requests_per_minute 1
        }
        provider Spare { type host }
        agent A { provider Main  model "m"  fallback Spare "m"  output String }
        workflow W {
          input String  output String  limits { cost 1 }
          step a { agent A context { input } memory "key" save as said }
          finish with said
        }""")

    def run(**scripts):
        return host.run(path, "x", provider_config={"providers": scripts})

    assert [run(Main=says(word)).get("output") for word in ("one", "two")] == ["one", "two"]
    assert "the script for `Main` ran out" in run(Main={"script": []})["error"]
    assert run(Main={"script": []}, Spare=says("spare")).get("output") == "spare"


def test_a_decimal_takes_a_json_number_exactly(host, save):
    path = save("""tool T { input {} output { n: Decimal } }
        workflow W { input Decimal output List<Decimal>
          step t { call T {} save as t } finish with [input, t.n] }""")
    number = b"12345678901234567890.12345678901234567890"
    run = b'{"type": "run", "execution_id": "e", "path": "%s", "input": %s}\n'
    host.write(run % (bytes(path), number))
    host.expect("run_started")
    request_id = host.expect("tool_request")["request_id"].encode()
    response = b'{"type": "tool_response", "request_id": "%s", "output": {"n": %s}}\n'
    host.write(response % (request_id, number))
    assert host.finish()["output"] == [number.decode()] * 2
