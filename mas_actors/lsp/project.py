"""The files that are open, and the fewest analyses that cover them."""

import os

from mas_actors.files import read_text
from mas_actors.lsp.analysis import Analysis, EditorLoader
from mas_actors.lsp.lowering import Lowered
from mas_actors.lsp.texts import Text
from mas_compiler.diagnostics import Source
from mas_compiler.mail.edited import EditedFile
from mas_compiler.mail.modules import Module
from mas_compiler.text import composed


class Project:
    def __init__(self) -> None:
        self.files: dict[str, EditedFile] = {}
        self.lowered: dict[int, Lowered] = {}
        self._open: dict[str, Text] = {}
        self._analyses: dict[str, Analysis] = {}

    def put(self, text: Text) -> None:
        self._open[identity(text.path)] = text

    def close(self, path: str) -> None:
        self._open.pop(identity(path), None)

    def opened(self, path: str) -> Text | None:
        return self._open.get(identity(path))

    def read(self, path: str) -> str:
        text = self.opened(path)
        return text.content if text else read_text(path)

    def text_of(self, source: Source) -> Text:
        return self.opened(source.path) or Text.saved(source)

    def analyses(self) -> list[Analysis]:
        """Brought up to date. A file that an open file imports is checked as part of that one."""
        covering: dict[str, set[str]] = {}
        analyses = {}
        for root in sorted(self._open, key=self._last_size, reverse=True):
            if any(root in covered for covered in covering.values()):
                continue
            analyses[root] = analysis = self._analysis(root)
            covered = {identity(path) for path in analysis.modules}
            covering = {other: covering[other] for other in covering.keys() - covered}
            covering[root] = covered
        self._analyses = {root: analyses[root] for root in analyses if root in covering}
        self._keep_only_what_is_used()
        return list(self._analyses.values())

    def find(self, text: Text) -> tuple[Analysis, Module] | None:
        wanted = identity(text.path)
        for analysis in self.analyses():
            for path, module in analysis.modules.items():
                if identity(path) == wanted:
                    return analysis, module
        return None

    def _analysis(self, root: str) -> Analysis:
        last = self._analyses.get(root)
        if last and last.loader.is_current():
            return last
        return Analysis(self._open[root].path, EditorLoader(self.read, self.files), self.lowered)

    def _keep_only_what_is_used(self) -> None:
        paths: set[str] = set()
        self.lowered = {}
        for analysis in self._analyses.values():
            paths.update(analysis.loader.texts)
            self.lowered |= analysis.lowering.kept
        for path in self.files.keys() - paths:
            del self.files[path]

    def _last_size(self, root: str) -> int:
        """What imported the others last time most likely still does, so it goes first."""
        last = self._analyses.get(root)
        return len(last.modules) if last else 0


def identity(path: str) -> str:
    """The same for every spelling of a file's path: through links, and with accents apart."""
    return composed(os.path.realpath(path))
