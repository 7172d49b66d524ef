"""A `serve` process, and a client for its API."""

import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from support.command import started

TOKEN = "the-right-token"


class Client(httpx.Client):
    def __init__(self, url):
        headers = {"authorization": f"Bearer {TOKEN}"}
        super().__init__(base_url=url, headers=headers, trust_env=False, timeout=30)

    def show(self, run_id):
        return self.get(f"/v1/runs/{quote(run_id, safe='')}").json()

    def until(self, run_id, status):
        while (shown := self.show(run_id))["status"] != status:
            assert shown["status"] not in ("completed", "failed", "cancelled"), shown
            time.sleep(0.01)
        return shown


@contextmanager
def served(*arguments, token=TOKEN):
    """The process, once it listens, with its `url` and the `banner` that it printed."""
    with started("serve", "--port", 0, *arguments, env={"MAS_TOKEN": token}) as process:
        process.banner = ""
        for line in process.stderr:
            process.banner += line
            if line.startswith("the console is at "):
                break
        assert "listening on " in process.banner, process.banner
        process.url = process.banner.partition("listening on ")[2].split()[0]
        yield process
