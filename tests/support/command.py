"""The command line as a real process, in the test's working folder."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

PATIENCE = 90


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)


class Command(subprocess.Popen):
    def read_until(self, text):
        """Waits for a line of stderr that holds `text`."""
        assert any(text in line for line in self.stderr), f"it ended without printing {text!r}"

    def finish(self, stdin=None):
        stdout, stderr = self.communicate(stdin, PATIENCE)
        assert "Traceback" not in stderr, stderr
        return Finished(self.returncode, stdout, stderr)


@contextmanager
def started(*arguments, env=None):
    """`mas-actors` in the background. It is killed with SIGKILL if it outlasts the block."""
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = Command(
            [sys.executable, "-m", "mas_actors", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | (env or {}),
        )
    finally:
        signal.signal(signal.SIGINT, inherited)
    with process:
        try:
            yield process
        finally:
            process.kill()


def mas(*arguments, stdin=None, env=None):
    """Runs `mas-actors` to its end. A traceback fails the test."""
    with started(*arguments, env=env) as process:
        return process.finish(stdin)
