"""Measure the console with 100,000 runs, and on a run of 10,000 steps. From the repository root:

    uv run ops/bench/console.py [--postgres URL]

It needs `chromium` on PATH. The URL's database must hold no runs, and its schema `mas_actors` is
dropped afterwards.
"""

import asyncio
import os
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

import httpx
from playwright.async_api import Page, async_playwright

from fleet import SOURCE, Fleet, empty_fleet
from mas_actors import tool
from options import add_selection, parser_for
from workers import AT_ONCE, WAITING_RUNS, park, report, spread, timed

STEPS = 10_000
LOADS = 5
MANY_STEPS = SOURCE.with_name("many_steps.mail")
HERE = Path(__file__).resolve()

SHOWS = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
# The milliseconds between frames, while `eachFrame` is called in each until it gives true.
FRAMES = """async () => {
    const eachFrame = %s, gaps = [];
    const frame = () => new Promise(requestAnimationFrame);
    for (let last = await frame(); !eachFrame(); ) {
        const now = await frame();
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""
UNTIL_COMPLETED = "() => document.querySelector('.title .status')?.textContent === 'Completed'"
SCROLL_TO_END = """() => {
    const pane = document.querySelector(".timeline"), before = pane.scrollTop;
    pane.scrollTop += 1000;
    return pane.scrollTop === before;
}"""


@tool(name="Echo")
async def echo(number: int) -> dict:
    return {"number": number}


@dataclass
class Console:
    page: Page
    api: httpx.AsyncClient

    async def request(self, path: str, method: str = "GET", **options: object) -> None:
        (await self.api.request(method, path, **options)).raise_for_status()

    async def load(self, place: str, selector: str, text: str) -> str:
        """From a blank tab until `selector` shows `text`."""
        samples = []
        for _ in range(LOADS):
            await self.page.goto("about:blank")
            began = monotonic()
            await self.page.goto(f"{self.api.base_url}/#/{place}")
            await self.page.wait_for_function(SHOWS, arg=[selector, text])
            samples.append(monotonic() - began)
        return spread(samples, "s")

    async def frames(self, each_frame: str) -> str:
        return spread(await self.page.evaluate(FRAMES % each_frame), "ms")

    async def longest_hold_up(self, work: Callable[[], Awaitable[object]]) -> str:
        """The slowest answer of `/` during the work: how long it blocks the event loop."""
        worst = []
        for _ in range(LOADS):
            task, delays = asyncio.ensure_future(work()), []
            while not task.done():
                began = monotonic()
                await self.request("/")
                delays.append(1000 * (monotonic() - began))
            await task
            worst.append(max(delays))
        return spread(worst, "ms")


@asynccontextmanager
async def signed_in(fleet: Fleet) -> AsyncIterator[Console]:
    token = secrets.token_urlsafe()
    arguments = ["serve", MANY_STEPS, "--tools", HERE, "--port", "0"]
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "mas_actors", *arguments),
        env=os.environ | {"MAS_DB": fleet.db, "MAS_TOKEN": token},
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        await server.stderr.readuntil(b"listening on ")
        url = (await server.stderr.readline()).split()[0].decode()
        headers = {"authorization": f"Bearer {token}"}
        api = httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=60)
        async with api, async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = await browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True)
            await page.goto(url)
            await page.get_by_label("Token").fill(token)
            await page.keyboard.press("Enter")
            await page.get_by_role("button", name="Sign out").wait_for()
            yield Console(page, api)
    finally:
        server.kill()
        await server.wait()


async def runs(fleet: Fleet) -> None:
    """Every run waits for a person, which is the worst case for the inbox."""
    for start in range(0, WAITING_RUNS, AT_ONCE):
        await park(fleet, range(start, start + AT_ONCE))
    async with signed_in(fleet) as console:
        pages = {
            "the runs": ("runs", "tbody", f"waiting{WAITING_RUNS - 1}"),
            "the oldest runs": ("runs?before=waiting50", "tbody", "waiting0"),
            "runs by label": ("runs?label=customer=waiting7", "tbody", "waiting7"),
            "the inbox": ("inbox", ".deck", "waiting0"),
        }
        for name, page in pages.items():
            report(f"load {name}, of {WAITING_RUNS:,}", await console.load(*page))
        await console.page.goto("about:blank")
        for path in ("/v1/runs?limit=50&spend=true", "/v1/inbox?limit=20", "/v1/inbox/counts"):
            report(f"GET {path}", await timed(partial(console.request, path)))


async def steps(fleet: Fleet) -> None:
    async with signed_in(fleet) as console:
        body = {"workflow": "ManySteps", "id": "long", "input": STEPS}
        await console.request("/v1/runs", "POST", json=body)
        await console.page.goto(f"{console.api.base_url}/#/runs/long")
        report(f"frames while {STEPS:,} steps run", await console.frames(UNTIL_COMPLETED))
        report("load it to its first row", await console.load("runs/long", ".rows", "Echo"))
        whole = await console.load("runs/long", ".panel .count", f"{STEPS:,}")
        report("load it to its last row", whole)
        report("frames while its timeline scrolls", await console.frames(SCROLL_TO_END))
        report("elements in the page", str(await console.page.locator("*").count()))
        await console.page.goto("about:blank")
        for query in ("?attempts=false", "", "/events"):
            get = partial(console.request, f"/v1/runs/long{query}")
            report(f"GET /v1/runs/long{query}", await timed(get))
            report("  other requests wait at most", await console.longest_hold_up(get))


MEASUREMENTS = {each.__name__: each for each in (runs, steps)}


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--postgres", metavar="URL", help="measure this database, not SQLite")
    add_selection(parser, "--only", MEASUREMENTS, default=MEASUREMENTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        async with empty_fleet(arguments.postgres) as fleet:
            await MEASUREMENTS[name](fleet)


if __name__ == "__main__":
    asyncio.run(main())
