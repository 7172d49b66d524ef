import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from support import EXAMPLES


@contextmanager
def desk(port):
    environment = os.environ | {"PORT": str(port), "MAS_TOKEN": "t0ken", "PYTHONUNBUFFERED": "1"}
    with Path("desk.log").open("a") as log:
        app = subprocess.Popen(
            [sys.executable, EXAMPLES / "approval/desk.py"], env=environment, stdout=log
        )
    with app, httpx.Client(base_url=f"http://127.0.0.1:{port}", follow_redirects=True) as browser:
        try:
            page_with(browser, "/", "Ask for a refund")
            yield browser
        finally:
            app.kill()


def page_with(browser, path, text):
    while True:
        with suppress(httpx.ConnectError):
            if text in (page := browser.get(path).text):
                return page
        time.sleep(0.05)


def test_a_complaint_survives_a_kill_and_is_paid_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    complaint = {"order_id": "A1001", "complaint": "<script>broken</script>"}
    with desk(port) as browser:
        assert "looking into it" in browser.post("/", data=complaint).text
        page_with(browser, "/staff/t0ken", "Refund 42.50 for order A1001?")
    with desk(port) as browser:
        assert "&lt;script&gt;broken" in browser.get("/staff/t0ken").text
        assert browser.get("/staff/guess").status_code == 404
        assert browser.get("/mas/v1/runs").status_code == 401
        hidden = re.findall(r'hidden name=(\w+) value="(.*)"', browser.get("/staff/t0ken").text)
        decision = dict(hidden) | {"decision": "Approve", "amount": "20.00"}
        browser.post("/staff/t0ken", data=decision)
        page_with(browser, "/refunds/refund-A1001", "We have refunded 20.00")
        assert "We have refunded" in browser.post("/", data=complaint).text
        assert browser.post("/staff/t0ken", data=decision).status_code == 400
    assert (tmp_path / "desk.log").read_text().count("paying") == 1
