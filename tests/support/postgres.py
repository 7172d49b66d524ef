"""A private PostgreSQL cluster on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def find_programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")) or [shutil.which("pg_ctl")]
    return installed[-1] and Path(installed[-1]).parent


class Cluster:
    def __init__(self, programs):
        self._programs = programs
        # PostgreSQL will not run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="mas-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As in a crash: the next start recovers from the log."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def sql(self, statement):
        return self._run("psql", self.url, "-X", "-At", "-c", statement)

    def emptied(self):
        self.sql("DROP SCHEMA IF EXISTS mas_actors CASCADE")
        return self.url

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
