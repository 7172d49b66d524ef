import asyncio
import itertools
import re
import sys
from contextlib import asynccontextmanager

import pytest_asyncio
from lsprotocol import types
from pygls.protocol import default_converter
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

MARK = "§"
SERVER = [sys.executable, "-m", "mas_actors", "lsp"]


def lines_of(text):
    return re.split("\r\n|\r|\n", text)


def marked(text):
    """The text without its mark, and where that stood, in UTF-16 units."""
    above = lines_of(text.partition(MARK)[0])
    column = len(above[-1].encode("utf-16-le", "surrogatepass")) // 2
    return text.replace(MARK, ""), types.Position(len(above) - 1, column)


class Editor:
    """Files go by their names, in a folder whose path needs escaping."""

    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        self.texts = {}
        self._open = set()
        self._versions = itertools.count(1)

    def uri(self, name):
        return name if name.startswith("untitled:") else (self.folder / name).as_uri()

    def save(self, name, text):
        self.texts.setdefault(name, text)
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def send(self, text, name="main.mail"):
        uri, version = self.uri(name), next(self._versions)
        self.texts[name] = text
        if name in self._open:
            document = types.VersionedTextDocumentIdentifier(version=version, uri=uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        else:
            self._open.add(name)
            item = types.TextDocumentItem(uri, "mail", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return version

    async def type(self, text, name="main.mail"):
        """Returns the errors of every file, once this edit has been checked."""
        version = self.send(text, name)
        await self.until(lambda: self.client.versions.get(self.uri(name)) == version)
        return self.errors

    async def until(self, holds):
        while not holds():
            self.client.news.clear()
            await self.client.news.wait()

    def close(self, *names):
        for name in names or list(self._open):
            self._open.remove(name)
            self.client.text_document_did_close(
                types.DidCloseTextDocumentParams(self.document(name))
            )

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    @property
    def errors(self):
        """Each as its file, its code, and the text that it underlines."""
        return sorted(
            (name, error.code, self.text_in(name, error.range))
            for name in self.texts
            for error in self.client.diagnostics.get(self.uri(name), ())
        )

    def text_in(self, name, range_):
        line = lines_of(self.texts[name])[range_.start.line].encode("utf-16-le", "surrogatepass")
        end = 2 * range_.end.character if range_.end.line == range_.start.line else None
        return line[2 * range_.start.character : end].decode("utf-16-le", "replace")

    def _place(self, text, name):
        text, position = marked(text)
        self.send(text, name)
        return {"text_document": self.document(name), "position": position}

    async def hover(self, text, name="main.mail"):
        params = types.HoverParams(**self._place(text, name))
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    async def definitions(self, text, name="main.mail"):
        """Each as its file, and its line from the place on."""
        params = types.DefinitionParams(**self._place(text, name))
        names = {self.uri(name): name for name in self.texts}
        found = []
        for place in await self.client.text_document_definition_async(params) or ():
            rest = types.Range(place.range.start, types.Position(place.range.start.line + 1, 0))
            found.append((names[place.uri], self.text_in(names[place.uri], rest)))
        return found

    async def offers(self, text, name="main.mail"):
        params = types.CompletionParams(**self._place(text, name))
        found = await self.client.text_document_completion_async(params)
        return {item.label: item for item in found.items}


def recording_client():
    client = LanguageClient(converter_factory=default_converter)
    client.versions, client.news = {}, asyncio.Event()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def published(params):
        client.diagnostics[params.uri] = params.diagnostics
        client.versions[params.uri] = params.version
        client.news.set()

    @client.feature(types.WINDOW_SHOW_MESSAGE)
    def shown(params):
        client.messages.append(params)

    return client


@asynccontextmanager
async def session_of(editor_name):
    client = await ClientServerConfig(SERVER, client_factory=recording_client).start()
    capabilities = client_capabilities(editor_name)
    await client.initialize_session(types.InitializeParams(capabilities))
    yield client
    await client.shutdown_session()
    await client.stop()
    assert client.messages == []


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client():
    async with session_of("visual-studio-code") as client:
        yield client


@pytest_asyncio.fixture(loop_scope="module")
async def neovim(tmp_path):
    async with session_of("neovim@v0.11.0") as client:
        yield Editor(client, tmp_path)


@pytest_asyncio.fixture(loop_scope="module")
async def editor(client, tmp_path):
    folder = tmp_path / "café 100% #1"
    folder.mkdir()
    editor = Editor(client, folder)
    yield editor
    editor.close()
