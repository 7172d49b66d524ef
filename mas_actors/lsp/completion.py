"""What could be written at a place. The parser, the scopes and the validator each have a say."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind

from mas_actors.lsp.analysis import Analysis, EditorLoader
from mas_actors.lsp.notes import Notes, sites_of
from mas_actors.lsp.project import Project
from mas_actors.lsp.signatures import type_text
from mas_compiler import ir
from mas_compiler.diagnostics import Source
from mas_compiler.ir.types import BUILT_IN, definition
from mas_compiler.mail import syntax
from mas_compiler.mail.expressions import CONSTANTS
from mas_compiler.mail.modules import Module
from mas_compiler.mail.names import Binding
from mas_compiler.mail.probe import Probe
from mas_compiler.mail.tokens import Token
from mas_compiler.validator.operations import FUNCTIONS

_KINDS: dict[syntax.Namespace, Kind] = {
    "type": Kind.Struct,
    "tool": Kind.Function,
    "provider": Kind.Interface,
    "agent": Kind.Class,
    "workflow": Kind.Method,
}


class Offer(NamedTuple):
    label: str
    kind: Kind
    detail: str | None = None
    description: str | None = None


class _ProbingLoader(EditorLoader):
    def __init__(self, project: Project, path: str, offset: int) -> None:
        super().__init__(project.read, project.files)
        self.probe: Probe | None = None
        self.typed = ""
        self._place = path, offset

    def parse(self, source: Source, room: int) -> syntax.File:
        file = super().parse(source, room)
        path, offset = self._place
        if source.path == path:
            edited = self._files[path]
            if (after := _tokens_before(edited.tokens, offset)) is not None:
                self.probe = Probe(edited, after)
                self.typed = source.text[edited.tokens[after].start : offset]
                return self.probe.file
        return file


def offers_at(project: Project, path: str, offset: int) -> list[Offer]:
    """Those that begin as the word that is being typed come first."""
    loader = _ProbingLoader(project, path, offset)
    analysis = Analysis(path, loader, project.lowered)
    if loader.probe is None or path not in analysis.modules:
        return []
    offers: dict[str, Offer] = {}
    for offer in _offers(loader.probe, analysis):
        offers.setdefault(offer.label, offer)
    typed = loader.typed.casefold()
    return sorted(offers.values(), key=lambda offer: not offer.label.casefold().startswith(typed))


def _tokens_before(tokens: list[Token], offset: int) -> int | None:
    """Not counting the word that is being typed. `None` inside a literal or a comment."""
    count = bisect_left(tokens, offset, hi=len(tokens) - 1, key=attrgetter("start"))
    last = tokens[count - 1] if count else None
    if last and offset <= last.end:
        if last.kind == "word":
            return count - 1
        return count if last.kind == "symbol" else None
    gap = tokens[-1].source.text[last.end if last else 0 : offset]
    return None if gap.rpartition("\n")[2].strip() else count


def _offers(probe: Probe, analysis: Analysis) -> Iterator[Offer]:
    module, notes = analysis.modules[analysis.root], analysis.notes
    if owner := notes.owners.get(id(probe.token)):
        siblings = () if probe.qualifier else probe.siblings()
        given = {word.text for word in siblings if notes.owners.get(id(word)) == owner}
        members = _members(definition(owner, analysis.document.types))
        yield from (member for member in members if member.label not in given)
    elif probe.qualifier in module.imports:
        namespace = "type" if probe.named is None else probe.named.namespace
        yield from _declarations(module.imports[probe.qualifier], namespace)
    elif probe.qualifier == "run":
        yield Offer("id", Kind.Field, "String")
    elif notes.visible is not None:
        yield from _values(notes.visible, notes)
        yield from _nameable(module, "type")
    elif probe.named is not None and not probe.qualifier:
        yield from _nameable(module, probe.named.namespace)
        if probe.named.namespace == "type":
            yield from (Offer(name, Kind.Struct) for name in sorted(BUILT_IN))
    yield from (Offer(keyword, Kind.Keyword) for keyword in probe.keywords)


def _members(owner: ir.Type | ir.Enum) -> Iterator[Offer]:
    if isinstance(owner, ir.Schema):
        for field in owner.fields:
            yield Offer(field.name, Kind.Field, type_text(field.type), field.description)
    elif isinstance(owner, ir.Enum):
        yield from (Offer(symbol, Kind.EnumMember) for symbol in owner.symbols)


def _values(visible: dict[str, Binding | None], notes: Notes) -> Iterator[Offer]:
    for name, binding in reversed(visible.items()):
        types = {notes.type_of(site) for site in sites_of(binding)} if binding else set()
        type_ = types.pop() if len(types) == 1 else None
        if name.isidentifier():
            yield Offer(name, Kind.Variable, type_text(type_) if type_ else None)
    yield from (Offer(name, Kind.Function, usage) for name, usage in FUNCTIONS.items())
    yield from (Offer(word, Kind.Keyword) for word in (*CONSTANTS, "not", "run"))


def _nameable(module: Module, namespace: syntax.Namespace) -> Iterator[Offer]:
    yield from _declarations(module, namespace)
    yield from (Offer(alias, Kind.Module) for alias in module.imports)


def _declarations(module: Module | None, namespace: syntax.Namespace) -> Iterator[Offer]:
    for kind, name, _ in module.declarations.values() if module else ():
        if kind == namespace:
            yield Offer(name.text, _KINDS[namespace], namespace, name.doc)
