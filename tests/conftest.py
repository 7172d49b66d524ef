import os

import pytest
from hypothesis import settings

from mas_actors import load
from support.postgres import Cluster, find_programs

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


@pytest.fixture(scope="session")
def cluster():
    programs = find_programs()
    if programs is None:
        missing = pytest.fail if os.environ.get("MAS_TEST_NEEDS_POSTGRES") else pytest.skip
        missing("no PostgreSQL server is installed, so only SQLite is tested")
    with Cluster(programs) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def either_db(request, tmp_path):
    """A folder that names this as its `db` runs every test on both databases."""
    if request.param == "sqlite":
        return str(tmp_path / "runs.db")
    return request.getfixturevalue("cluster").emptied()
