import pytest
from hypothesis import settings

from mas_actors import load

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """No test sees a developer's `.env` or database, and none leaves files behind."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MAS_DB", raising=False)


@pytest.fixture
def mail(tmp_path):
    """Compiles source text as `main.mail`. Keyword arguments are files that it may import."""

    def compile_source(source, **imports):
        for name, text in {"main": source, **imports}.items():
            (tmp_path / f"{name}.mail").write_text(text, encoding="utf-8")
        return load("main.mail")

    return compile_source


@pytest.fixture
def db(tmp_path):
    """Where an engine keeps its runs."""
    return str(tmp_path / "runs.db")
