"""Source text to tokens."""

import json
import re
import sys
from typing import Any

from mas_compiler.diagnostics import MOST_ERRORS, CompileError, Diagnostic, Source, Span
from mas_compiler.mail.tokens import FORMAT_END, FORMAT_START, Kind, Token
from mas_compiler.text import composed, is_unicode

MAX_FORMAT_NESTING = 8
MAX_TOKENS = 1_000_000

_TOKEN = re.compile(
    r'''\s*+(?:
        (?P<format>f"(?:"")?)
      | (?P<word>[A-Za-z_][A-Za-z0-9_]*+(?![^\x00-\x7f]))
      | (?P<doc>///(?!/)[^\n]*)
      | (?P<comment>//[^\n]*)
      | (?P<foreign>;+|\#[^\n]*|/\*.*?(?:\*/|\Z))
      | (?P<symbol>->|\.\.\.|\?\?|[=!<>]=|[-{}()\[\]<>=,:.+*/%?])
      | (?P<unicode_word>[^\W\d]\w*)
      | (?P<duration>[0-9]+(?:\.[0-9]+)?+[^\W\d]\w*)
      | (?P<number>[0-9]+(?:\.[0-9]+)?)
      | (?P<block>"""(?:[^"\\]++|\\.|"(?!""))*+""")
      | (?P<open_block>""".*)
      | (?P<string>"(?:[^"\\\n]++|\\[^\n])*+")
      | (?P<open_string>"[^\n]*)
      | (?P<variable>\$\w+)
      | (?P<stray>[“”„][^“”\n]*[“”]?|'[^'\n]*'|&&|\|\||.))''',
    re.VERBOSE | re.DOTALL,
)
_AS_WRITTEN = frozenset(("word", "symbol", "number", "duration", "variable"))
_FORMAT_TEXT = {
    '"': re.compile(r'(?:[^"\\{}\n]++|\\[^\n]|\{\{|\}\})*+'),
    '"""': re.compile(r'(?:[^"\\{}]++|\\.|"(?!"")|\{\{|\}\})*+', re.DOTALL),
}
_STRAY_HINTS = {
    "“”„'": 'strings take straight double quotes: "…"',
    ";": "`.mail` has no semicolons",
    "#/": "comments start with //",
    "&|!": "write `and`, `or` and `not`",
}


def tokenize(source: Source, problems: list[Diagnostic], room: int) -> list[Token]:
    """Raises `CompileError` if there are more than `room`, or if the text is nothing like ours."""
    lexer = Lexer(source, problems, room)
    lexer.scan(0)
    return lexer.finish()


def _stray(character: str, span: Span) -> Diagnostic:
    hints = (hint for marks, hint in _STRAY_HINTS.items() if character in marks)
    message = f"unexpected character {character!r} (U+{ord(character):04X})"
    return Diagnostic("MAIL-PARSE", message, next(hints, "remove it"), span)


def _too_long(span: Span) -> CompileError:
    message = f"a program and its imports have at most {MAX_TOKENS:,} words, values and symbols"
    hint = "give large data as the run's input, or from a tool"
    return CompileError([Diagnostic("MAIL-PARSE", message, hint, span)])


class Lexer:
    def __init__(self, source: Source, problems: list[Diagnostic], room: int) -> None:
        self.tokens: list[Token] = []
        self._docs: dict[int, list[str]] = {}
        self._source = source
        self._problems = problems
        self._room = room

    def scan(self, position: int, until: int = sys.maxsize, depth: int = 0) -> int:
        """To the end of the text or, inside an f-string, through the brace that closes."""
        source, tokens, next_match = self._source, self.tokens, _TOKEN.match
        braces = 0
        while position < until:
            match = next_match(source.text, position)
            if not match:
                return len(source.text)
            group: Any = match.lastgroup
            text = match[group]
            start, position = match.span(group)
            if len(tokens) >= self._room:
                raise _too_long(Span(source, start, position))
            if group in _AS_WRITTEN:
                tokens.append(Token(source, start, position, group, text))
            elif group == "format":
                first = len(tokens)
                position = self._format(text[1:], start, depth)
                for token in tokens[first:]:
                    token.in_format = True
            elif group == "unicode_word":
                position = self._word(start, position)
            elif group == "doc":
                self._docs.setdefault(len(tokens), []).append(text[3:].strip())
                self._room -= 1
            elif group != "comment":
                self._token(group, text, Span(source, start, position))
                if len(self._problems) >= MOST_ERRORS:
                    raise CompileError(self._problems)
            if depth and text in ("{", "}"):
                braces += 1 if text == "{" else -1
                if not braces:
                    break
        return position

    def finish(self) -> list[Token]:
        end = len(self._source.text.rstrip())
        self.tokens.append(Token(self._source, end, end, "end", ""))
        for position, lines in self._docs.items():
            self.tokens[position].doc = "\n".join(lines).strip() or None
        return self.tokens

    def _token(self, group: str, text: str, span: Span) -> None:
        match group:
            case "string":
                self._string(text[1:-1], '"', span)
            case "block":
                self._string(text[3:-3], '"""', span)
            case "open_block":
                self._refuse(span, "unterminated string", 'close it with """')
            case "open_string":
                self._refuse(span, "unterminated string", 'close it on this line, or use """')
            case "foreign":
                # Another language's habit. The program makes sense without it, so skip it.
                self._problems.append(_stray(text[0], span))
            case _:
                self._problems.append(_stray(text[0], span))
                self._add("error", "", span)

    def _word(self, start: int, end: int) -> int:
        """Many scripts write vowels as combining marks, which no regex class covers."""
        text = self._source.text
        while end < len(text) and f"_{text[end]}".isidentifier():
            end += 1
        word = composed(text[start:end])
        self._add("word", word, Span(self._source, start, end))
        return end

    def _format(self, quote: str, start: int, depth: int) -> int:
        """Emits `f"`, then strings and `{ … }` groups, then `"`."""
        text = self._source.text
        position = start + 1 + len(quote)
        opening = Span(self._source, start, position)
        if depth >= MAX_FORMAT_NESTING:
            self._refuse(opening, "f-strings are nested too deeply", "name a part with `let`")
            return len(text)
        self._add("format", FORMAT_START, opening)
        while piece := _FORMAT_TEXT[quote].match(text, position):
            if piece[0]:
                content = piece[0].replace("{{", "{").replace("}}", "}")
                self._string(content, quote, Span(self._source, *piece.span()))
            position = piece.end()
            if not text.startswith("{", position):
                break
            position = self.scan(position, depth=depth + 1)
        if text.startswith(quote, position):
            self._add("format", FORMAT_END, Span(self._source, position, position + len(quote)))
            return position + len(quote)
        hint = "close its quotes and braces; write {{ and }} for the braces themselves"
        self._problems.append(Diagnostic("MAIL-PARSE", "unterminated f-string", hint, opening))
        rest = Span(self._source, position, position).to_line_end()
        self._add("error", "", rest)
        return rest.end

    def _string(self, content: str, quote: str, span: Span) -> None:
        if quote == '"""':
            self._add("string", quote, span, re.sub(r'\\(["\\])', r"\1", content))
            return
        try:
            value = json.loads(f'"{content}"', strict=False) if "\\" in content else content
        except ValueError:
            value = None
        if value is not None and is_unicode(value):
            self._add("string", quote, span, value)
        else:
            hint = r"strings take JSON's escapes; write a backslash itself as \\"
            self._refuse(span, "invalid escape in a string", hint)

    def _refuse(self, span: Span, message: str, hint: str) -> None:
        self._problems.append(Diagnostic("MAIL-PARSE", message, hint, span))
        self._add("error", "", span)

    def _add(self, kind: Kind, text: str, span: Span, value: str = "") -> None:
        self.tokens.append(Token(span.source, span.start, span.end, kind, text, value))
