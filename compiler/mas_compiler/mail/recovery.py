"""Where the parser goes on after an error."""

from collections.abc import Collection

from mas_compiler.mail import syntax
from mas_compiler.mail.cursor import Cursor
from mas_compiler.mail.tokens import Token

BLOCK_ENDS = ("}", "finish", "save", "yield")
_SAVING = ("step", "loop", "for")
_LEAVING = ("break", "continue", "fail")


def skip_to_declaration(cursor: Cursor) -> None:
    while not (cursor.peek().kind == "end" or cursor.at_declaration() or _at_import(cursor)):
        cursor.take()


def _at_import(cursor: Cursor) -> bool:
    return cursor.at("import") and cursor.peek(1).kind == "string"


def skip_item(cursor: Cursor, start: int, keywords: Collection[str]) -> syntax.Broken:
    """Moves to where the next item seems to begin, with one of these keywords."""
    first = cursor.tokens[start]
    failed_at, cursor.position = max(cursor.position, start + 1), start
    bindings = []
    depth = unnamed = 0
    while cursor.peek().kind != "end":
        if cursor.position >= failed_at and _can_resume(cursor, depth, first, keywords):
            break
        unnamed += cursor.at(*_SAVING) - cursor.at("as")
        token = cursor.take()
        depth = max(0, depth + (token.text == "{") - (token.text == "}"))
        if token.text in ("as", "let"):
            bindings.append(cursor.peek().text)
    cursor.stay_quiet()
    return syntax.Broken(tuple(bindings), first.text in _LEAVING, max(0, unnamed))


def _can_resume(cursor: Cursor, depth: int, first: Token, keywords: Collection[str]) -> bool:
    if cursor.at_declaration() or (cursor.at("finish") and cursor.peek(1).text == "with"):
        return True
    at_item = cursor.at(*keywords) and cursor.starts_line()
    if not depth:
        return at_item or cursor.at(*BLOCK_ENDS)
    if first.text != "step":
        return False
    # A brace is missing if the step seems to hold another, or if the indentation has left it.
    if cursor.at("step", "loop") and cursor.peek(2).text == "{":
        return True
    indent = cursor.peek().column - first.column
    return indent <= 0 if at_item else indent < 0 and cursor.at("}")
