import json
import os
import signal

import pytest

from mas_actors import Engine

HANDSHAKE = b'{"type": "handshake", "protocol_version": 1}\n'


def test_load_describes_every_declared_tool(host, save):
    path = save("""
        enum Size { S M }
        schema Item { size: Size }
        tool Unused {
          input { n: Int  price: Decimal optional  note: Nullable<String>  size: Size  item: Item }
          output { ok: Bool  items: List<Item>  sizes: List<Size>  names: List<String> }
        }
        workflow W { input Bool  output Bool  finish with input }""")
    host.send("load", load_id="l", path=str(path))
    required, sizes = {"required": True}, ["S", "M"]
    listed = {"kind": "List", **required}
    inputs = [
        {"name": "n", "kind": "Int", **required},
        {"name": "price", "kind": "String", "required": False},
        {"name": "note", "kind": "String", **required, "nullable": True},
        {"name": "size", "kind": "Enum", **required, "enum_symbols": sizes},
        {"name": "item", "kind": "Schema", **required},
    ]
    of_sizes = {"element_kind": "Enum", "element_type": "Size", "element_enum_symbols": sizes}
    outputs = [
        {"name": "ok", "kind": "Bool", **required},
        {"name": "items", **listed, "element_kind": "Schema", "element_type": "Item"},
        {"name": "sizes", **listed, **of_sizes},
        {"name": "names", **listed, "element_kind": "String"},
    ]
    tools = [{"name": "Unused", "input": inputs, "output": outputs}]
    assert host.receive() == {"type": "loaded", "load_id": "l", "tools": tools}


def test_load_reports_each_diagnostic_with_its_place(host, save):
    path = save("workflow W { input Nope  output Nada  finish with input }")
    host.send("load", load_id="l", path=str(path))
    first, second = host.expect("load_error")["diagnostics"]
    assert (first["severity"], first["code"]) == ("error", "MAIL-E002")
    assert f"`Nada` ({path}:1:33)" in second["message"]


@pytest.mark.parametrize("path", [None, 7, "", "no.mail", "a\0.mail", "\ud800.mail", "os:getcwd"])
def test_a_path_that_is_no_workflow_is_an_error_of_that_request(host, path):
    host.send("load", load_id="l", path=path)
    assert host.expect("load_error")["diagnostics"][0]["code"] == "MAIL-IMPORT-NOT-FOUND"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{not json", "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"type": "caf\xe9"}', "not UTF-8"),
        (b"[]", "JSON object"),
        (b"{}", "no `type`"),
        (b'{"type": "\\ud800"}', "unknown type"),
        (b'{"type": "run", "execution_id": 1}', "`execution_id` must be a string"),
        (b" " * 2**22 + b"{}", "longer than 4 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_refused_once_and_the_conversation_goes_on(host, shop, line, cause):
    host.write(line + b"\n\r\n \n")
    refusal = host.expect("protocol_error")
    assert cause in refusal["reason"]
    assert refusal["fatal"] is False
    host.send("load", load_id="l", path=str(shop))
    host.expect("loaded")


def test_a_line_at_the_limit_is_read_and_a_longer_one_is_refused_before_it_ends(host, shop):
    load = json.dumps({"type": "load", "load_id": "l", "path": str(shop)}).encode()
    host.write(load.ljust(2**22) + b"\r\n")
    host.expect("loaded")
    host.write(load.ljust(2**22 + 2**17))
    host.expect("protocol_error")
    host.write(b"\n")


@pytest.mark.parametrize(
    ("lines", "answers"),
    [
        (b'{"type": "cancel", "execution_id": "e"}\n', ["protocol_error"]),
        (b"hello\n", ["protocol_error"]),
        (b"\xef\xbb\xbf" + HANDSHAKE * 2, ["handshake_ok", "protocol_error"]),
        (HANDSHAKE.replace(b"1", b"2"), ["handshake_error"]),
    ],
    ids=range(4),
)
def test_a_bad_opening_ends_the_process_with_stdin_still_open(launch, lines, answers):
    host = launch(greet=False)
    host.write(lines)
    assert host.process.wait() == 1
    messages, _, _ = host.close()
    assert [message["type"] for message in messages] == answers
    assert messages[-1].get("fatal", True) is True


def test_closing_stdin_cancels_all_and_leaves_no_file(launch, shop, tmp_path):
    host = launch(env=os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)})
    for id in "ab":
        host.start(shop, {"id": id}, id)
        host.expect("tool_request")
    assert not list(tmp_path.iterdir())
    # More warnings than a pipe holds, while nobody reads stderr.
    host.write(b'{"type": "tool_response", "request_id": "late", "output": {}}\n' * 2000)
    endings, status, stderr = host.close()
    assert sorted(m["execution_id"] for m in endings if "cancelled" in m["error"]) == ["a", "b"]
    assert status == 0
    assert "'late' is unknown" in stderr


def test_a_client_may_send_everything_before_it_reads(launch, save):
    host, path = launch(), save("workflow W { input String  output String  finish with input }")
    for number in range(20):
        host.send("run", execution_id=str(number), path=str(path), input="x" * 200_000)
    assert sum(host.receive()["type"] == "result" for _ in range(40)) == 20


@pytest.mark.parametrize("how", ["closed stdout", "SIGTERM"])
async def test_with_a_database_runs_are_kept_and_end_with_their_client(launch, shop, db, how):
    host = launch("--db", db)
    host.start(shop, {"id": "A"}, "order-1")
    request = host.expect("tool_request")
    if how == "SIGTERM":
        host.process.send_signal(signal.SIGTERM)
    else:
        host.process.stdout.close()
        host.send("tool_response", request_id=request["request_id"], output={"total": "1"})
    assert host.process.wait() == 0
    async with Engine(db) as engine:
        [run] = await engine.runs(labels={"execution_id": "order-1"})
    assert run.status == "cancelled"


async def test_with_a_database_someone_else_can_answer_a_question(launch, save, db):
    host, item = launch("--db", db), 'step q { ask Int { prompt "?" } save as n } finish with n'
    host.start(save(f"workflow W {{ input Bool  output Int  {item} }}"), True)
    assert any(b"wait.opened" in line for line in host.process.stdout)
    async with Engine(db) as engine:
        [run] = await engine.runs()
        await engine.respond(run.id, 7)
    assert host.expect("result")["output"] == 7
