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


def seconds_for(server, path, at_once):
    began, started, ended = time.perf_counter(), 0, 0
    while ended < RUNS:
        while started < min(RUNS, ended + at_once):
            started += 1
            send(server, "run", execution_id=str(started), path=path, input="hello")
        message = json.loads(server.stdout.readline())
        if message["type"] == "tool_request":
            send(server, "tool_response", request_id=message["request_id"], output=message["input"])
        assert message["type"] != "run_error", message
        ended += message["type"] == "result"
    return time.perf_counter() - began


def main():
    command = [sys.executable, "-m", "mas_actors", "integrate", *sys.argv[1:]]
    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        send(server, "handshake", protocol_version=1)
        server.stdout.readline()
        print(f"launch to handshake_ok: {time.perf_counter() - began:.2f} s")
        path = Path(folder, "one.mail")
        path.write_text(SOURCE, "utf-8")
        for at_once in (1, 50):
            each = 1000 * seconds_for(server, str(path), at_once) / RUNS
            print(f"{at_once} at a time: {each:.2f} ms an execution")


if __name__ == "__main__":
    main()
