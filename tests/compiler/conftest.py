import pytest

from mas_actors import CompileError, Engine

MARK = "§"


@pytest.fixture
def errors(mail):
    """The diagnostics of a program that must not compile."""

    def diagnostics_of(source, **imports):
        with pytest.raises(CompileError) as raised:
            mail(source, **imports)
        return raised.value.diagnostics

    return diagnostics_of


@pytest.fixture
def assert_errors(errors):
    """The program has exactly these codes, each with a hint, at the places marked with §."""

    def check(codes, source, **imports):
        files = {"main": source, **imports}
        places = [
            (f"{name}.mail", number, column)
            for name, text in sorted(files.items())
            for number, line in enumerate(text.split("\n"), 1)
            for column in marked_columns(line)
        ]
        plain = {name: text.replace(MARK, "") for name, text in files.items()}
        found = errors(plain.pop("main"), **plain)
        actual = [(d.code, d.span.source.path, d.span.line, d.span.column) for d in found]
        full_codes = [code if "TMAS" in code else f"MAIL-{code}" for code in codes.split()]
        expected = [(code, *place) for code, place in zip(full_codes, places, strict=True)]
        assert actual == expected, str(CompileError(found))
        assert all(diagnostic.hint for diagnostic in found)

    return check


def marked_columns(line):
    column = 1
    for piece in line.split(MARK)[:-1]:
        column += len(piece)
        yield column


@pytest.fixture
def run(db):
    """Runs a workflow once, on an engine of its own."""

    async def run_once(workflow, input, **bindings):
        async with Engine(db, **bindings) as engine:
            return await engine.run(workflow, input)

    return run_once
