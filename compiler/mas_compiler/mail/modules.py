"""Follows imports, and gives each declaration a name that is unique in the document."""

import os
from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from attrs import Factory, define

from mas_compiler.diagnostics import Diagnostic, Source, Span, suggest, worth_searching
from mas_compiler.ir.declarations import unique_name
from mas_compiler.ir.types import BUILT_IN
from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.declarations import parse_file
from mas_compiler.mail.lexer import MAX_TOKENS, tokenize
from mas_compiler.text import on_disk

MAX_SOURCE_BYTES = 16 * 2**20
MAX_MODULES = 100
MAX_IMPORT_DEPTH = 20

# Programs older than `Float` and `Json` may have types of their own by those names.
_RESERVED = {*BUILT_IN, "List", "Nullable"} - {"Float", "Json"}

Reader: TypeAlias = Callable[[str], str]


class Unreadable(Exception):
    """What a `Reader` raises. The message is the cause: "it is not UTF-8"."""


@define(eq=False)
class Module:
    """An import that could not be loaded is `None`. `declared` maps to document names."""

    source: Source
    file: syntax.File
    imports: dict[str, "Module | None"] = Factory(dict)
    declared: dict[tuple[syntax.Namespace, str], str] = Factory(dict)
    declarations: dict[tuple[syntax.Namespace, str], syntax.Declaration] = Factory(dict)

    def name_of(self, reference: syntax.Reference) -> str:
        """The name that it has in the document, or `UNRESOLVED`."""
        module = self.imports.get(reference.alias) if reference.alias else self
        if module and (name := module.declared.get((reference.namespace, reference))):
            return name
        is_built_in = reference in BUILT_IN and reference.namespace == "type"
        return str(reference) if is_built_in and not reference.alias else syntax.UNRESOLVED

    def resolve(self, reference: syntax.Reference, problems: list[Diagnostic]) -> str:
        if (found := self.name_of(reference)) != syntax.UNRESOLVED:
            return found
        namespace, alias, name = reference.namespace, reference.alias, str(reference)
        module = self.imports.get(alias) if alias else self
        is_provider = namespace == "provider"
        if module and name not in module.file.unreadable:
            code = "MAIL-SYMBOL-NOT-FOUND" if alias and not is_provider else reference.code
            message = f"unknown {namespace} `{name}`" + (f" in `{alias}`" if alias else "")
            hint = module._advice(namespace, name, problems, from_outside=bool(alias))
            problems.append(Diagnostic(code, message, hint, reference.span))
        elif alias and alias not in self.imports:
            code = reference.code if is_provider else "MAIL-IMPORT-ALIAS"
            hint = suggest(alias, self.imports, f'add `import "….mail" as {alias}`')
            problems.append(Diagnostic(code, f"unknown alias `{alias}`", hint, reference.span))
        return syntax.UNRESOLVED

    def _advice(
        self,
        namespace: syntax.Namespace,
        name: str,
        problems: list[Diagnostic],
        *,
        from_outside: bool,
    ) -> str:
        for alias, imported in self.imports.items():
            if imported and (namespace, name) in imported.declared:
                if from_outside:
                    return f"imports are not re-exported: import {imported.source.path} here"
                return f"write `{alias}.{name}`"
        of_kind = (declared for kind, declared in self.declared if kind == namespace)
        known = list(worth_searching(of_kind, problems))
        built_in = sorted(BUILT_IN) if namespace == "type" and not from_outside else []
        return suggest(name, known + built_in, f"declare the {namespace}, or import it")


class Loader:
    def __init__(self, read: Reader) -> None:
        self.modules: dict[str, Module] = {}
        self.problems: list[Diagnostic] = []
        self._read = read
        self._tokens = self._characters = 0
        self._owners: dict[syntax.Namespace, dict[str, Module | None]] = defaultdict(dict)
        self._owners["type"] = dict.fromkeys(BUILT_IN)

    def load(self, path: str, text: str, importers: tuple[str, ...] = ()) -> Module:
        """Names are given out in import order, so neither paths nor aliases affect them."""
        file = self.parse(Source(path, text.replace("\r\n", "\n")), MAX_TOKENS - self._tokens)
        self._tokens += len(file.tokens)
        self._characters += len(text)
        self.modules[_identity(path)] = module = Module(file.tokens[-1].source, file)
        for declaration in file.declarations:
            self._declare(module, declaration)
        for entry in file.imports:
            alias = entry.alias.text
            if alias in module.imports:
                message = f"the alias `{alias}` is used twice"
                self._report("MAIL-IMPORT-ALIAS", entry.alias, message, "rename one of them")
            else:
                module.imports[alias] = self._import(entry, (*importers, path))
        return module

    def parse(self, source: Source, room: int) -> syntax.File:
        return parse_file(Cursor(tokenize(source, self.problems, room), self.problems))

    def _import(self, entry: syntax.Import, importers: tuple[str, ...]) -> Module | None:
        written, span = entry.path.value, entry.path
        path = os.path.normpath(os.path.join(os.path.dirname(importers[-1]), on_disk(written)))
        if not written.endswith(".mail") or os.path.isabs(written) or not written.isprintable():
            hint = "write a path that is relative to this file and ends in .mail"
            self._report("MAIL-IMPORT-NOT-FOUND", span, "this path cannot be imported", hint)
        elif (identity := _identity(path)) in map(_identity, importers):
            message = f"these files import each other: {' → '.join((*importers, path))}"
            self._report("MAIL-IMPORT-CYCLE", span, message, "move what they share to a new file")
        elif loaded := self.modules.get(identity):
            return loaded
        elif len(self.modules) >= MAX_MODULES or len(importers) > MAX_IMPORT_DEPTH:
            message = f"imports are limited to {MAX_MODULES} files, {MAX_IMPORT_DEPTH} deep"
            self._report("MAIL-IMPORT-LIMIT", span, message, "merge some files")
        elif self._characters > MAX_SOURCE_BYTES:
            message = f"nothing can be imported after {MAX_SOURCE_BYTES // 2**20} MiB of source"
            self._report("MAIL-IMPORT-LIMIT", span, message, "import less")
        else:
            try:
                text = self._read(path)
            except Unreadable as cause:
                hint = "import a UTF-8 file, by a path relative to this one"
                self._report("MAIL-IMPORT-NOT-FOUND", span, f"cannot import {path}: {cause}", hint)
            else:
                return self.load(path, text, importers)
        return None

    def _declare(self, module: Module, declaration: syntax.Declaration) -> None:
        namespace, name, span = declaration.namespace, declaration.name.text, declaration.name
        if namespace == "type" and name in _RESERVED:
            self._report("MAIL-E001", span, f"`{name}` is a built-in type", "rename it")
            return
        if (namespace, name) in module.declared:
            self._report("MAIL-E001", span, f"duplicate {namespace} `{name}`", "rename one of them")
            return
        owners = self._owners[namespace]
        if namespace == "tool" and (other := owners.get(name)):
            message = f"tool `{name}` is declared in {other.source.path} too"
            hint = "tools are bound by name, so rename one, or import the other"
            self._report("MAIL-TOOL-NAME-COLLISION", span, message, hint)
        unique = unique_name(name, owners)
        owners[unique] = module
        module.declared[namespace, name] = unique
        module.declarations[namespace, unique] = declaration

    def _report(self, code: str, span: Span, message: str, hint: str) -> None:
        self.problems.append(Diagnostic(code, message, hint, span))


def _identity(path: str) -> str:
    return os.path.abspath(path)
