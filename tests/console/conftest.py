"""A real browser, on a real `serve` process."""

import os
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.served import TOKEN, Client, served

SHOP = Path(__file__).with_name("shop.py")
WORKFLOWS = (
    "support",
    "payment",
    "ordering",
    "doubling",
    "delivery",
    "weighing",
    "survey",
    "wiring",
)
PATIENCE = 30_000


class Server:
    def __init__(self, folder, api):
        self.folder, self.api = folder, api
        self.show, self.until = api.show, api.until
        self.url = str(api.base_url)

    def start(self, workflow, run_id, given, **labels):
        body = {"workflow": workflow, "id": run_id, "input": given, "labels": labels}
        self.api.post("/v1/runs", json=body).raise_for_status()

    def release(self, *files):
        for file in files:
            (self.folder / file).touch()

    def sign_in(self, page, place=""):
        page.goto(f"{self.url}/#/{place}")
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_label("Your name").fill("night shift")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@contextmanager
def serving(folder, *options):
    files = [f"{SHOP}:{name}" for name in WORKFLOWS]
    arguments = *files, "--db", folder / "runs.db", *options
    with chdir(folder), served(*arguments) as process, Client(process.url) as api:
        yield Server(folder, api)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One for a module's tests, so each uses run ids of its own."""
    with serving(tmp_path_factory.mktemp("served")) as running:
        yield running


@pytest.fixture
def serve(tmp_path):
    return lambda *options: serving(tmp_path, *options)


# Playwright keeps an event loop running, which must be gone before any async test begins.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        missing = pytest.fail if os.environ.get("MAS_TEST_NEEDS_BROWSER") else pytest.skip
        missing("there is no `chromium` on PATH, so the console is not tested")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """A script's error, or a breach of the content security policy, fails the test."""
    faults = []

    def hear(message):
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda fault: faults.append(fault.error.stack))
        context.on("console", hear)
        yield context.new_page()
    assert not faults
