"""A client of the host protocol. It knows the protocol's table, and nothing of the engine."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ENDINGS = ("result", "run_error")


class Host:
    def __init__(self, process):
        self.process = process
        self.events = []

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, type, **members):
        self.write(json.dumps({"type": type, **members}).encode() + b"\n")

    def receive(self):
        """The next message that is not an event, or `None` at the end."""
        for line in self.process.stdout:
            assert len(line) <= 4 * 2**20 + 1
            message = json.loads(line)
            if message["type"] != "event":
                return message
            self.events.append(message)
        return None

    def expect(self, type):
        message = self.receive()
        assert message["type"] == type, message
        return message

    def start(self, path, input, execution_id="e", **members):
        self.send("run", execution_id=execution_id, path=str(path), input=input, **members)
        assert self.expect("run_started")["execution_id"] == execution_id

    def finish(self, **tools):
        """The ending of the one active execution."""
        while (message := self.receive())["type"] not in ENDINGS:
            output = tools[message["tool"]](**message["input"])
            self.send("tool_response", request_id=message["request_id"], output=output)
        return message

    def run(self, path, input, tools=None, **members):
        self.start(path, input, **members)
        return self.finish(**(tools or {}))

    def close(self):
        """The messages that were still to come, the exit status, and stderr."""
        self.process.stdin.close()
        rest = list(iter(self.receive, None))
        stderr = self.process.stderr.read().decode()
        assert "Traceback" not in stderr, stderr
        return rest, self.process.wait(), stderr


def launcher():
    with ExitStack() as stack:

        def launch(*options, greet=True, **popen):
            command = [sys.executable, "-m", "mas_actors", "integrate", *map(str, options)]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = stack.enter_context(subprocess.Popen(command, **pipes | popen))
            stack.callback(process.kill)
            host = Host(process)
            if greet:
                host.send("handshake", protocol_version=1, client="tests")
                assert host.receive() == {"type": "handshake_ok", "protocol_version": 1}
            return host

        yield launch


launch = pytest.fixture(launcher, name="launch")
launch_once = pytest.fixture(launcher, name="launch_once", scope="session")


@pytest.fixture(scope="session")
def shared_host(launch_once):
    return launch_once(env={})


@pytest.fixture
def host(shared_host):
    """One process for most tests, so each also shows that the one before left it in order."""
    shared_host.events.clear()
    return shared_host


@pytest.fixture
def save(tmp_path):
    def save_source(source, name="main.mail"):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return tmp_path / name

    return save_source


@pytest.fixture
def shop():
    return Path(__file__).with_name("shop.mail")
