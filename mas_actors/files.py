"""Workflows, and other text, from files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mas_compiler.compile import compile_json, compile_mail
from mas_compiler.diagnostics import CompileError, Diagnostic
from mas_compiler.jsontext import json_text
from mas_compiler.mail.modules import Unreadable
from mas_compiler.workflow import Workflow

if TYPE_CHECKING:
    from mas_compiler.builder.models import Provider

MAX_SOURCE_CHARS = 16 * 2**20


def load(path: str | os.PathLike[str]) -> Workflow[Any, Any]:
    """Compiles a `.mail` file or an IR `.json` file. Raises `CompileError`."""
    name = os.fspath(path)
    suffix = Path(name).suffix.lower()
    try:
        if suffix not in (".mail", ".json"):
            raise Unreadable("its name must end in .mail or .json; in Python it is file.py:name")
        text = read_text(name, MAX_SOURCE_CHARS)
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
    importer = (
        f"import {json_text(file.name)} as File\n"
        f'agent User {{ provider File.{name} model "any" output String }}\n'
        "workflow Importer { input Bool output Bool finish with input }"
    )
    document = compile_mail(str(file.with_name("<load_provider>")), importer, read_text).document
    return Provider(name, document.providers[document.agents["User"].provider])


def read_text(path: str, most: int = MAX_SOURCE_CHARS) -> str:
    """Raises `Unreadable`, with the cause."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(most + 1)
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8; save it in that encoding") from None
    except OSError as error:
        raise Unreadable(str(error.strerror).lower()) from None
    if len(text) > most:
        raise Unreadable(f"it is longer than {most:,} characters")
    return text
