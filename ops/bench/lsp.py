"""Times `mas-actors lsp` through a real client over stdio, on projects of 2,000 lines.

At places picked by a seed, it types a line key by key and waits for the diagnostics of each
edit. At the start of a name and after a dot it asks for completion at once, as an editor does. It
also asks for the hover and the definition of words all over the file. Arguments name the projects.
"""

import asyncio
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median, quantiles
from time import clock_gettime, perf_counter

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from checks import compiler

LINES = 2000
PLACES = 6
WORDS = 40
ROOT = Path(__file__).parents[2]
REFUND = [ROOT / "examples/refund/refund.mail"]
MIXED = [ROOT / "examples/approval/approval.mail", *sorted(ROOT.glob("ops/bench/workflows/*.mail"))]
DECLARED = re.compile(r"^(?:enum|schema|tool|provider|agent|workflow) (\w+)", re.MULTILINE)
TYPED = "let typed = run.id"
ITEM = re.compile(r"\s*(step|let|for|switch|finish) ")

Files = dict[str, str]


def copies(sources: list[Path]) -> list[str]:
    """Enough to fill a project, each with names of its own."""
    texts: list[str] = []
    for number, source in enumerate(cycle(sources)):
        text = re.sub("import .*", "provider Chat { type host }", source.read_text("utf-8"))
        text = re.sub("exclusive .*", "", text)  # Only an entry workflow may have it.
        names = "|".join(DECLARED.findall(text))
        texts.append(re.sub(rf"\b({names})\b", rf"\g<1>{number}", text.replace("Local.", "")))
        if sum(text.count("\n") for text in texts) >= LINES:
            break
    return texts


def many_files(sources: list[Path]) -> Files:
    files = {f"desk{number}.mail": text for number, text in enumerate(copies(sources))}
    imports = "".join(f'import "{name}" as D{number}\n' for number, name in enumerate(files))
    return files | {"main.mail": imports + "workflow Main { input Int output Int finish with 1 }"}


def one_file(sources: list[Path]) -> Files:
    return {"main.mail": "".join(copies(sources))}


def of_shape(shape: Callable[[], compiler.Program]) -> Files:
    """One of the programs that the compiler is timed on."""
    compiler.LINES = LINES
    return {"main.mail": "\n".join(shape()[0])}


SHAPES = (compiler.declarations, compiler.branches, compiler.steps, compiler.expressions)
PROJECTS = {
    "refund_files": partial(many_files, REFUND),
    "refund_file": partial(one_file, REFUND),
    "mixed_files": partial(many_files, MIXED),
    "mixed_file": partial(one_file, MIXED),
}
PROJECTS |= {shape.__name__: partial(of_shape, shape) for shape in SHAPES}


class Editor(LanguageClient):
    def __init__(self) -> None:
        super().__init__("bench", "1")
        self.readings: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._version = 0
        self._reports: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params: types.PublishDiagnosticsParams) -> None:
            self._reports.put_nowait(params)

    def open(self, file: Path) -> None:
        self._version += 1
        item = types.TextDocumentItem(file.as_uri(), "mail", self._version, file.read_text("utf-8"))
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def change(self, file: Path, lines: list[str]) -> None:
        self._version += 1
        document = types.VersionedTextDocumentIdentifier(version=self._version, uri=file.as_uri())
        change = types.TextDocumentContentChangeWholeDocument("\n".join(lines))
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def errors(self) -> int:
        """In all that is published for the last edit. The edited file's report comes last."""
        report = await self._reports.get()
        others = 0 if report.version == self._version else await self.errors()
        return len(report.diagnostics) + others

    @asynccontextmanager
    async def timing(self, what: str) -> AsyncIterator[None]:
        cpu, wall = self._server_cpu(), perf_counter()
        yield
        self.readings[what].append((perf_counter() - wall, self._server_cpu() - cpu))

    def _server_cpu(self) -> float:
        """Linux's clock for all the threads of another process."""
        return clock_gettime(~self._server.pid << 3 | 2)


def place(file: Path, line: int, column: int) -> dict:
    document = types.TextDocumentIdentifier(file.as_uri())
    return {"text_document": document, "position": types.Position(line, column)}


async def type_a_line(editor: Editor, file: Path, random: Random) -> None:
    lines = file.read_text("utf-8").split("\n")
    at = random.choice([number for number, line in enumerate(lines) if ITEM.match(line)])
    for length in range(1, len(TYPED) + 1):
        asks = TYPED[:length].endswith(("= r", "."))
        async with editor.timing("completion" if asks else "diagnostics"):
            editor.change(file, [*lines[:at], TYPED[:length], *lines[at:]])
            if asks:
                params = types.CompletionParams(**place(file, at, length))
                assert (await editor.text_document_completion_async(params)).items
            else:
                errors = await editor.errors()
        if asks:
            assert await editor.errors()
    assert not errors, lines[at]
    editor.change(file, lines)
    await editor.errors()


async def look_around(editor: Editor, file: Path, random: Random) -> None:
    lines = file.read_text("utf-8").split("\n")
    words = [(n, w.start()) for n, line in enumerate(lines) for w in re.finditer(r"\w+", line)]
    answered = 0
    for word in random.sample(words, WORDS):
        async with editor.timing("hover"):
            hover = await editor.text_document_hover_async(types.HoverParams(**place(file, *word)))
        async with editor.timing("definition"):
            params = types.DefinitionParams(**place(file, *word))
            await editor.text_document_definition_async(params)
        answered += hover is not None
    assert answered


async def measure(files: Files, folder: Path) -> dict[str, list[tuple[float, float]]]:
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    editor, random = Editor(), Random(0)
    await editor.start_io(sys.executable, "-m", "mas_actors", "lsp")
    await editor.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    async with editor.timing("opening"):
        editor.open(folder / "main.mail")
        assert not await editor.errors()
    edited = folder / next(iter(files))
    editor.open(edited)
    await editor.errors()
    for _ in range(PLACES):
        await type_a_line(editor, edited, random)
    await look_around(editor, edited, random)
    await editor.shutdown_async(None)
    editor.exit(None)
    await editor.stop()
    return editor.readings


def spread(seconds: list[float]) -> str:
    high = quantiles(seconds, n=20, method="inclusive")[-1] if seconds[1:] else seconds[0]
    return " ".join(f"{1000 * each:5.0f}" for each in (median(seconds), high, max(seconds)))


async def main() -> None:
    print(f"{'ms: median, 95th, most':28} {'wall':>17}   {'CPU of the server':>17}")
    for name in sys.argv[1:] or PROJECTS:
        with tempfile.TemporaryDirectory() as folder:
            for what, readings in (await measure(PROJECTS[name](), Path(folder))).items():
                wall, cpu = map(list, zip(*readings, strict=True))
                print(f"{name:15} {what:12} {spread(wall)}   {spread(cpu)}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
