import json
import os
import sys
from pathlib import Path

import pytest

from support import ROOT

TOKEN = "tok-4f9a1c77e2"


class Program:
    """A stdio server with a folder of its own."""

    token = TOKEN

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.lists(echo={}, wait={}, die={}, fail={}, reply={})
        self.entry = {
            "command": sys.executable,
            "args": ["-IS", str(ROOT / "tests/support/mcp_program.py")],
            "cwd": str(folder),
            "env": {"API_TOKEN": TOKEN, "LOG_LEVEL": "info"},
        }

    def lists(self, *tools, **inputs):
        simple = [
            {"name": name, "inputSchema": {"type": "object", **schema}}
            for name, schema in inputs.items()
        ]
        self.write("tools.json", [*tools, *simple])

    def write(self, name, content=None):
        (self.folder / name).write_text(json.dumps(content))

    def seen(self, method):
        lines = (self.folder / "seen.jsonl").read_text().split("\n")[:-1]
        return [message for message in map(json.loads, lines) if message["method"] == method]

    @property
    def calls(self):
        return [(c["params"]["name"], c["params"]["arguments"]) for c in self.seen("tools/call")]

    @property
    def pids(self):
        return [start["pid"] for start in self.seen("start")]

    @property
    def is_alive(self):
        return any(map(exists, self.pids))

    def saved(self, path="mcp.json"):
        Path(path).write_text(json.dumps({"mcpServers": {"s": self.entry}}))
        return path


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path / "server")


@pytest.fixture
def other_program(tmp_path):
    return Program(tmp_path / "other")


@pytest.fixture
def calling(mail):
    """A workflow that calls one tool with constant arguments, and gives its result."""

    def workflow(tool, more="effect read", *, takes="", given="", gives="String", types=""):
        return mail(f"""
            {types}
            tool {tool} {{ input {{ {takes} }} output {gives} {more} }}
            workflow Main {{
              input Int  output {gives}
              step it {{ call {tool} {{ {given} }} save as result }}
              finish with result
            }}""")

    return workflow
