"""The manual's pages and their code blocks, as a Markdown renderer finds them."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from support import ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


@dataclass(frozen=True)
class Block:
    """`file` is NAME, if the paragraph before says to "save" the block "as `NAME`"."""

    page: str
    line: int
    language: str
    text: str
    file: str | None = None

    def __str__(self):
        return f"{self.page}:{self.line}"


def read(page):
    return (ROOT / page).read_text("utf-8")


def find_blocks(page, markdown):
    paragraph = ""
    for token in MarkdownIt().parse(markdown):
        if token.type == "inline":
            paragraph = " ".join(token.content.split())
        elif token.type in ("fence", "code_block"):
            saved = re.search(r"\b[Ss]ave [^.]*as `([^`]+)`:$", paragraph)
            language = token.info.strip().partition(" ")[0]
            yield Block(page, token.map[0] + 1, language, token.content, saved and saved[1])
            paragraph = ""


BLOCKS = [block for page in PAGES for block in find_blocks(page, read(page))]


def blocks(page, language):
    return [block for block in BLOCKS if (block.page, block.language) == (page, language)]


def save_files(page):
    """In the working folder, as the page tells its reader to."""
    for block in BLOCKS:
        if block.page == page and block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, "utf-8")
