from pathlib import Path

from support.command import mas
from support.model_server import answer, call

TOOLS = "--tools", "shop.py"
WRITER = """agent Writer { provider Local.Chat model "smol360" system "Write a reply."
  output String }
workflow Refund {"""
LETTER = "step letter { agent Writer context { outcome } save as letter }\n  finish with"


def test_an_edited_prompt_is_one_request_and_a_second_refund_waits(server):
    source = Path("refund.mail").read_text().replace("workflow Refund {", WRITER)
    Path("refund.mail").write_text(source.replace("finish with", LETTER))
    Path("edited.mail").write_text(Path("refund.mail").read_text().replace("a reply", "a poem"))
    server.replies += [call("TrackOrder", order_id="A1001"), answer({"action": "Refund"})]
    server.replies += [answer("Sorry."), answer("Roses are red.")]
    first = mas("run", "refund.mail", *TOOLS, "--input", "@ticket.json", "--id", "r1")

    forked = mas("fork", "r1", "--workflow", "edited.mail", *TOOLS, "--id", "f1")
    assert (forked.json, len(server.requests)) == (first.json, 4)
    assert "tool.started" not in forked.stderr
    assert "reused from r1: 2 model calls, 5 tool calls, which saved" in forked.stderr
    tree = [line.split()[-5:-1] for line in mas("show", "f1").stdout.splitlines()]
    assert ["pay", "tool", "IssueRefund", "reused"] in tree

    again = mas("fork", "r1", "--from", "pay", *TOOLS, "--quiet")
    assert again.status == 3
    assert "fork of r1, which made this very call\n  approve IssueRefund" in again.stderr
