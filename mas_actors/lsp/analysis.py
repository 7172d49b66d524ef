"""One file and all that it imports, checked by the compiler's own passes."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import partial
from operator import attrgetter

from mas_actors.lsp.lowering import Lowered, Lowering
from mas_actors.lsp.notes import Notes
from mas_compiler import ir
from mas_compiler.compile import mail_errors
from mas_compiler.diagnostics import CompileError, Diagnostic, Source
from mas_compiler.mail import syntax
from mas_compiler.mail.edited import EditedFile
from mas_compiler.mail.lower import lower
from mas_compiler.mail.modules import Loader, Module, Reader, Unreadable
from mas_compiler.mail.tokens import Token
from mas_compiler.validator import check_document


class EditorLoader(Loader):
    """Parses through `files`, which outlive it. `texts` has `None` for what it could not read."""

    def __init__(self, read: Reader, files: dict[str, EditedFile]) -> None:
        self.texts: dict[str, str | None] = {}
        # Not a method: a cycle would keep every old analysis until the collector runs.
        super().__init__(partial(_recorded, read, self.texts))
        self._fetch = read
        self._files = files

    def load_root(self, path: str) -> Module:
        return self.load(path, self._read(path))

    def parse(self, source: Source, room: int) -> syntax.File:
        if edited := self._files.get(source.path):
            edited.revise(source, room)
        else:
            edited = self._files[source.path] = EditedFile(source, room)
        self.problems += edited.problems
        return edited.file

    def is_current(self) -> bool:
        """False once a file has changed, even if it has changed back: its tokens have moved."""
        return all(self._text(path) == text for path, text in self.texts.items()) and all(
            self._files[module.source.path].file is module.file for module in self.modules.values()
        )

    def _text(self, path: str) -> str | None:
        try:
            return self._fetch(path)
        except Unreadable:
            return None


def _recorded(read: Reader, texts: dict[str, str | None], path: str) -> str:
    texts[path] = None
    texts[path] = text = read(path)
    return text


class Analysis:
    """Any file may be a library, so none is required to have exactly one workflow."""

    def __init__(self, root: str, loader: EditorLoader, earlier: Mapping[int, Lowered]) -> None:
        self.root = root
        self.loader = loader
        self.notes = Notes()
        self.lowering = Lowering(earlier, self.notes)
        self.modules: dict[str, Module] = {}
        self.document = ir.Document(syntax.UNRESOLVED, {})
        try:
            self.errors = self._check()
        except CompileError as error:
            self.errors = list(error.diagnostics)

    def _check(self) -> list[Diagnostic]:
        module = self.loader.load_root(self.root)
        workflows = (name for kind, name in module.declarations if kind == "workflow")
        entry = next(workflows, syntax.UNRESOLVED)
        self.document = lower(self.loader, module, entry, self.lowering.lower)
        self.modules = {each.source.path: each for each in self.loader.modules.values()}
        findings = check_document(self.document, self.notes)
        # A library has no entry, and that is the one issue that points there.
        findings.issues = [issue for issue in findings.issues if issue.member != "/entry"]
        return mail_errors(self.loader.problems, findings)

    def declaration(self, namespace: syntax.Namespace, name: str) -> syntax.Declaration | None:
        """By the name that it has in the document."""
        found = (module.declarations.get((namespace, name)) for module in self.modules.values())
        return next(filter(None, found), None)


def tokens_at(tokens: list[Token], offset: int) -> Iterator[Token]:
    """Those that hold the offset or end at it, which may be two."""
    first = bisect_left(tokens, offset, key=attrgetter("end"))
    return (token for token in tokens[first : first + 2] if token.start <= offset <= token.end)
