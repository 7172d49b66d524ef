import json
from pathlib import Path

from support.command import mas
from support.model_server import KEY, KEY_VARIABLE, Reply, answer, call

TOOLS = "--tools", "shop.py"
RUN = "run", "refund.mail", *TOOLS, "--input", "@ticket.json", "--id", "r1"


def test_it_runs_against_a_model_server_and_can_be_inspected(server):
    server.replies += [call("TrackOrder", order_id="A1001"), answer({"action": "Refund"})]
    done = mas(*RUN)
    assert (done.json["action"], done.json["refunded"]) == ("Refund", "42.50")
    assert server.requests[1]["messages"][-1]["content"] == '{"delivery":"Damaged"}'
    again = mas(*RUN)
    assert (again.json, again.stderr) == (done.json, "run r1 has completed already\n")

    shown = mas("show", "r1", "--json").json
    assert (shown["status"], shown["output"], shown["error"]) == ("completed", done.json, None)
    assert (shown["spend"]["model_calls"], shown["spend"]["tool_calls"]) == (2, 5)
    tree = [line.split()[:6] for line in mas("show", "r1").stdout.splitlines()]
    assert ["│", "└", "call[1]", "tool", "TrackOrder", "completed"] in tree
    assert mas("runs").stdout.splitlines()[1].split()[:3] == ["r1", "Refund", "completed"]

    events = [json.loads(line) for line in mas("events", "r1", "--json").stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [line.split()[2] for line in done.stderr.splitlines()[1:]] == [e["kind"] for e in events]


def test_its_ir_runs_offline_with_the_script(server, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    compiled = mas("compile", "refund.mail")
    Path("refund.json").write_text(compiled.stdout, "utf-8")
    ticket = Path("ticket.json").read_text()
    options = "--tools", "shop", "--script", "script.json", "--input", "-", "--quiet"
    done = mas("run", "refund.json", *options, stdin=f"\ufeff{ticket}")
    assert (done.json["refunded"], done.stderr) == ("42.50", "")
    assert [run["version"] for run in mas("runs", "--json").json] == [compiled.json["version"]]


def test_a_refused_key_is_shown_nowhere_and_the_run_can_be_resumed(server):
    server.replies += [Reply({"error": f"Incorrect key: {KEY}"}, 401), answer({"action": "Reject"})]
    failed = mas(*RUN)
    assert (failed.status, failed.stdout) == (1, "")
    assert "HTTP 401" in failed.stderr
    assert KEY not in failed.stderr
    stored = b"".join(path.read_bytes() for path in Path(".mas").iterdir() if path.is_file())
    assert b"Incorrect key" in stored
    assert KEY.encode() not in stored
    assert mas("resume", "r1", *TOOLS).json == {"action": "Reject", "refunded": "0"}
