"""What a word stands for: how to describe it, and where it is defined."""

import json
from collections.abc import Iterable

from attrs import frozen

from mas_actors.lsp.analysis import Analysis, tokens_at
from mas_actors.lsp.notes import sites_of
from mas_actors.lsp.signatures import declared, field_line, type_text, with_description
from mas_compiler import ir
from mas_compiler.diagnostics import Span
from mas_compiler.ir.types import definition
from mas_compiler.mail import syntax
from mas_compiler.mail.modules import Module
from mas_compiler.mail.tokens import Token
from mas_compiler.validator.operations import FUNCTIONS


@frozen
class Meaning:
    """`summary` is written as `.mail`."""

    word: Token
    summary: str
    definitions: tuple[Span, ...] = ()


def meaning_at(analysis: Analysis, module: Module, offset: int) -> Meaning | None:
    for word in reversed(list(tokens_at(module.file.tokens, offset))):
        if meaning := _Word(analysis, module, word).meaning():
            return meaning
    return None


class _Word:
    def __init__(self, analysis: Analysis, module: Module, word: Token) -> None:
        self._analysis = analysis
        self._module = module
        self._word = word
        self._notes = analysis.notes
        self._types = analysis.document.types

    def meaning(self) -> Meaning | None:
        if self._word.kind != "word":
            return self._import()
        for ask in (self._declaration, self._name, self._member, self._import, self._built_in):
            if meaning := ask():
                return meaning
        return None

    def _declaration(self) -> Meaning | None:
        if reference := self._notes.references.get(id(self._word)):
            return self._declared(reference.namespace, self._module.name_of(reference))
        for (namespace, name), declaration in self._module.declarations.items():
            if declaration.name is self._word:
                return self._declared(namespace, name)
        return None

    def _declared(self, namespace: syntax.Namespace, name: str) -> Meaning | None:
        found = self._analysis.declaration(namespace, name)
        if found is None:
            return None
        return self._means(declared(namespace, name, self._analysis.document), [found.name])

    def _name(self) -> Meaning | None:
        word, binding = self._word, self._notes.bindings.get(id(self._word))
        if self._notes.binds(word):
            sites: list[Span | None] = [word]
        elif binding:
            sites = [*sites_of(binding)]
        else:
            return None
        type_ = self._notes.type_of(word)
        if type_ is None:
            return self._means(word.text, sites)
        # `input`, `output` and `args` are bound nowhere, so their type is the next best thing.
        sites = sites or [definition(type_, self._types).origin]
        return self._means(f"{word.text}: {type_text(type_)}{self._expanded(type_)}", sites)

    def _member(self) -> Meaning | None:
        name, owner = self._word.text, self._notes.owners.get(id(self._word))
        match owner and definition(owner, self._types):
            case ir.Schema(fields, positions=positions) if name in positions:
                field = fields[positions[name]]
                summary = with_description(field_line(field), field.description)
                return self._means(summary + self._expanded(field.type), [field.origin])
            case ir.Enum(symbols, origin=Token() as enum) if name in symbols:
                tokens = self._analysis.modules[enum.source.path].file.tokens
                site = next(t for t in tokens if t.start > enum.start and t.text == name)
                return self._means(f"{enum.text}.{name}", [site])
        return None

    def _import(self) -> Meaning | None:
        for path, alias in self._module.file.imports:
            is_alias = self._word.text == alias.text and self._word.kind == "word"
            if (is_alias or self._word is path) and (module := self._module.imports[alias.text]):
                summary = f"import {json.dumps(path.value, ensure_ascii=False)} as {alias.text}"
                return self._means(summary, [Span(module.source, 0, 0)])
        return None

    def _built_in(self) -> Meaning | None:
        word, text = self._word, self._word.source.text
        if word.text == "id" and text.endswith("run.", 0, word.start):
            return self._means("id: String", [])
        is_called = word.text in FUNCTIONS and text.startswith("(", word.end)
        return self._means(FUNCTIONS[word.text], []) if is_called else None

    def _expanded(self, type_: ir.Type) -> str:
        """The declaration of a value's type, or of its items' type."""
        while isinstance(type_, ir.ListOf | ir.Nullable):
            type_ = type_.of
        if isinstance(type_, ir.Named) and type_.name in self._types:
            return "\n\n" + declared("type", type_.name, self._analysis.document)
        return ""

    def _means(self, summary: str, sites: Iterable[Span | None]) -> Meaning:
        return Meaning(self._word, summary, tuple(filter(None, sites)))
