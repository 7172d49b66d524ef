"""Times executions through a real `mas-actors integrate`: one read tool, answered at once.

Arguments, such as `--db FILE`, go to `integrate`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = """
tool Echo { input { text: String } output { text: String } effect read }
workflow One {
  input String  output String
  step echo { call Echo { text: input } save as echoed }
  finish with echoed.text
}"""
RUNS = 1000


def send(server, type_, **members):
    server.stdin.write(json.dumps({"type": type_, **members}).encode() + b"\n")
    server.stdin.flush()


def shake_hands(server):
    send(server, "handshake", protocol_version=1)
    assert json.loads(server.stdout.readline())["type"] == "handshake_ok"


def execute(server, path, input_, tool, *, runs, at_once):
    """The outputs of as many executions. `tool` answers every request."""
    started, outputs = 0, []
    while len(outputs) < runs:
        while started < min(runs, len(outputs) + at_once):
            started += 1
            send(server, "run", execution_id=str(started), path=str(path), input=input_)
        message = json.loads(server.stdout.readline())
        assert message["type"] != "run_error", message
        if message["type"] == "tool_request":
            output = tool(**message["input"])
            send(server, "tool_response", request_id=message["request_id"], output=output)
        elif message["type"] == "result":
            outputs.append(message["output"])
    return outputs


def main():
    command = [sys.executable, "-m", "mas_actors", "integrate", *sys.argv[1:]]
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        shake_hands(server)
        print(f"launch to handshake_ok: {time.perf_counter() - began:.2f} s")
        path = Path(folder, "one.mail")
        path.write_text(SOURCE, "utf-8")
        for at_once in (1, 50):
            began = time.perf_counter()
            outputs = execute(server, path, "hello", dict, runs=RUNS, at_once=at_once)
            each = 1000 * (time.perf_counter() - began) / RUNS
            assert outputs == ["hello"] * RUNS
            print(f"{at_once} at a time: {each:.2f} ms an execution")


if __name__ == "__main__":
    main()
