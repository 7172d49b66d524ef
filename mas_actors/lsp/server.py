"""The protocol: what the editor says, and what it is told."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import version

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from mas_actors.lsp.completion import offers_at
from mas_actors.lsp.meanings import Meaning, meaning_at
from mas_actors.lsp.project import Project
from mas_actors.lsp.texts import Text, path_of
from mas_compiler.diagnostics import MOST_ERRORS, Diagnostic, Source, Span
from mas_compiler.text import storable

NAME = "mas-actors"
MOST_OFFERS = 200
# Long enough to read what else has been sent: a later edit, or a request that someone waits for.
_SETTLING_S = 0.005
_IDLE_S = 2


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls misplaces an edit that follows a form feed or U+2028.
        super().__init__(NAME, version(NAME), types.TextDocumentSyncKind.Full)
        self.project = Project()
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._edited: dict[str, Text] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def _encoding(self) -> str:
        return self.workspace.position_encoding or types.PositionEncodingKind.Utf16

    def edit(self, uri: str, version: int) -> None:
        text = Text.edited(uri, self.workspace.get_text_document(uri).source, version)
        self.project.put(text)
        self._edited[uri] = text
        self.check_soon()

    def check_soon(self) -> None:
        self._plan(_SETTLING_S, self._publish)

    def _plan(self, delay: float, job: Callable[[], object]) -> None:
        """In place of what was planned."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, job)

    def place(self, uri: str, position: types.Position) -> tuple[Text, int] | None:
        text = self.project.opened(path_of(uri))
        return (text, text.offset(position, self._encoding)) if text else None

    def meaning(self, uri: str, position: types.Position) -> Meaning | None:
        if (place := self.place(uri, position)) and (found := self.project.find(place[0])):
            return meaning_at(*found, place[1])
        return None

    def location(self, span: Span) -> types.Location:
        text = self.project.text_of(span.source)
        return types.Location(text.uri, text.range(span, self._encoding))

    def _publish(self) -> None:
        """For each file that was edited, and each whose errors have changed."""
        found, before = self._diagnostics(), self._published
        for uri in sorted({*before, *found, *self._edited}, key=self._edited.__contains__):
            if uri in self._edited or found.get(uri) != before.get(uri):
                text = self._edited.get(uri)
                report = types.PublishDiagnosticsParams(
                    uri=uri, diagnostics=found.get(uri, []), version=text.version if text else None
                )
                self.text_document_publish_diagnostics(report)
        self._published, self._edited = found, {}
        self._plan(_IDLE_S, gc.collect)

    def _diagnostics(self) -> dict[str, list[types.Diagnostic]]:
        by_source: dict[Source, dict[Diagnostic, Span]] = defaultdict(dict)
        for analysis in self.project.analyses():
            for error in analysis.errors:
                if error.span:
                    by_source[error.span.source][error] = error.span
        found: dict[str, list[types.Diagnostic]] = {}
        for source, errors in by_source.items():
            text = self.project.text_of(source)
            found[text.uri] = [
                types.Diagnostic(
                    range=text.range(span, self._encoding),
                    message=storable(f"{error.message}\nhint: {error.hint}"),
                    severity=types.DiagnosticSeverity.Error,
                    code=error.code,
                    source=NAME,
                )
                for error, span in list(errors.items())[:MOST_ERRORS]
            ]
        return found


def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    server.edit(params.text_document.uri, params.text_document.version)


def _changed(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    server.edit(params.text_document.uri, params.text_document.version)


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.project.close(path_of(params.text_document.uri))
    server.check_soon()


def _changed_on_disk(server: Server, params: object) -> None:
    server.check_soon()


def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    meaning = server.meaning(params.text_document.uri, params.position)
    if meaning is None:
        return None
    summary = storable(meaning.summary)
    content = types.MarkupContent(types.MarkupKind.PlainText, summary)
    can = server.client_capabilities.text_document
    if can and can.hover and types.MarkupKind.Markdown in (can.hover.content_format or ()):
        content = types.MarkupContent(types.MarkupKind.Markdown, f"```mail\n{summary}\n```")
    return types.Hover(content, server.location(meaning.word).range)


def _definition(server: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    meaning = server.meaning(params.text_document.uri, params.position)
    return [server.location(span) for span in meaning.definitions] if meaning else None


def _complete(server: Server, params: types.CompletionParams) -> types.CompletionList:
    place = server.place(params.text_document.uri, params.position)
    offers = offers_at(server.project, place[0].path, place[1]) if place else []
    items = [
        types.CompletionItem(
            label=offer.label,
            kind=offer.kind,
            detail=offer.detail,
            documentation=offer.description and storable(offer.description),
        )
        for offer in offers[:MOST_OFFERS]
    ]
    return types.CompletionList(is_incomplete=len(offers) > MOST_OFFERS, items=items)


def serve() -> None:
    """On stdin and stdout, until the editor says `exit` or goes away."""
    server = Server()
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_changed_on_disk)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_changed_on_disk)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    after_a_dot = types.CompletionOptions(trigger_characters=["."])
    server.feature(types.TEXT_DOCUMENT_COMPLETION, after_a_dot)(_complete)
    # The collector would stall answers, so it runs only when the typing stops.
    gc.disable()
    gc.freeze()
    server.start_io()
