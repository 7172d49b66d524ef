"""Workflows, and other text, from files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from unicodedata import normalize

from mas_compiler.compile import compile_json, compile_mail
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.jsontext import json_text
from mas_compiler.mail.modules import MAX_SOURCE_BYTES, Unreadable
from mas_compiler.text import decoded, on_disk, with_line_feeds
from mas_compiler.workflow import Workflow

if TYPE_CHECKING:
    from mas_compiler.builder.models import Provider


def load(path: str | os.PathLike[str]) -> Workflow[Any, Any]:
    """Compiles a `.mail` file or an IR `.json` file. Raises `CompileError`."""
    name = os.fspath(path)
    suffix = Path(name).suffix.lower()
    try:
        if suffix not in (".mail", ".json"):
            raise Unreadable("its name must end in .mail or .json; in Python it is file.py:name")
        text = read_text(name)
    except Unreadable as cause:
        hint = "give the path of a workflow, saved as UTF-8"
        problem = Diagnostic("MAIL-IMPORT-NOT-FOUND", f"cannot load {name}: {cause}", hint)
        raise CompileError([problem]) from None
    return compile_mail(name, text, read_text) if suffix == ".mail" else compile_json(name, text)


def load_provider(path: str | os.PathLike[str], name: str) -> "Provider":
    """A provider that a `.mail` file declares, for an `Agent` in Python. Raises `CompileError`."""
    from mas_compiler.builder.models import Provider

    # Only a file with a workflow can be compiled, so one is made up to import it.
    file = Path(path)
    written = os.fsencode(file.name).decode(errors="replace")
    importer = (
        f"import {json_text(written)} as File\n"
        f'agent User {{ provider File.{name} model "any" output String }}\n'
        "workflow Importer { input Bool output Bool finish with input }"
    )
    document = compile_mail(str(file.with_name("<load_provider>")), importer, read_text).document
    return Provider(name, document.providers[document.agents["User"].provider])


def read_text(path: str, most: int = MAX_SOURCE_BYTES) -> str:
    """Raises `Unreadable`, with the cause."""
    try:
        with _as_saved(Path(path)).open("rb") as file:
            return read_stream(file, most)
    except OSError as error:
        raise Unreadable(str(error.strerror).lower()) from None
    except ValueError:
        raise Unreadable("its name holds a character that no file's name can") from None


def read_stream(stream: BinaryIO, most: int) -> str:
    """To its end, with every line break as a line feed. Raises `Unreadable`."""
    content = stream.read(most + 1)
    if len(content) > most:
        raise Unreadable(f"it is longer than {most // 2**20} MiB")
    try:
        return with_line_feeds(decoded(content))
    except ValueError as error:
        raise Unreadable(str(error)) from None


def _as_saved(path: Path) -> Path:
    """Keyboards join an accent to its letter, and some file systems part them."""
    if str(path).isascii() or path.exists():
        return path
    folder, name = _as_saved(path.parent), os.fsencode(path.name).decode(errors="replace")
    spellings = (folder / on_disk(normalize(form, name)) for form in ("NFC", "NFD"))
    return next(filter(Path.exists, spellings), folder / path.name)
