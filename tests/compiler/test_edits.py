"""A file that is parsed edit by edit ends up as one that is parsed afresh."""

from inputs.mutation import chances
from mas_compiler.diagnostics import Source, Span
from mas_compiler.ir.part import Part, children
from mas_compiler.mail.edited import EditedFile
from mas_compiler.mail.lexer import MAX_TOKENS
from support import EXAMPLES

TYPED = [
    *('"', '"""', 'f"', 'f"{a}"', 'f"""{\n', "{", "}", "/*", "*/", "//", "/// Says.\n", "\n", " "),
    *("", "x", "é", ".", "=", ">", "1", "s", ";", "'", "\\", "else {}", "let y = 1\n", "if a {"),
]


def places(value):
    """Everything that was parsed, with where it stands."""
    if isinstance(value, Span):
        return value.source.text, value.start, value.end
    if isinstance(value, Part):
        return value, places(value.origin), places(children(value))
    return [places(each) for each in value] if isinstance(value, tuple | list) else value


def outcome(edited):
    tokens = [(t.kind, t.text, t.value, t.doc, places(t)) for t in edited.tokens]
    problems = [(problem.message, places(problem.span)) for problem in edited.problems]
    return tokens, problems, places(edited.file.declarations), places(edited.file.imports)


def test_any_series_of_edits():
    original = (EXAMPLES / "refund/refund.mail").read_text("utf-8")
    for random in chances(15):
        texts = [original]
        edited = EditedFile(Source("a.mail", original), MAX_TOKENS)
        for _ in range(8):
            text = random.choice(texts[-2:])
            start = random.randint(0, len(text))
            end = start + random.choice([0, 0, 1, 30])
            texts.append(text[:start] + random.choice(TYPED) + text[end:])
            source = Source("a.mail", texts[-1])
            edited.revise(source, MAX_TOKENS)
            assert outcome(edited) == outcome(EditedFile(source, MAX_TOKENS))


def test_what_an_edit_leaves_alone_is_not_parsed_again():
    text = "schema A { a: Int }\nschema B { b: Int }\nschema C { c: Int }\nschema D { d: Int }"
    edited = EditedFile(Source("a.mail", text), MAX_TOKENS)
    before = edited.file.declarations[2].definition
    edited.revise(Source("a.mail", text.replace("a: Int", "a: String")), MAX_TOKENS)
    assert edited.file.declarations[2].definition is before
