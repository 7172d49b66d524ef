"""All that a user can type or meet is in its reference, and all that is cited exists."""

import inspect
import re
from typing import get_args, get_type_hints

import attrs
import click
import pytest

import mas_actors
from docs.manual import PAGES, read
from mas_actors import Engine, RunHandle
from mas_actors.cli import main
from mas_actors.journal.events import Kind
from mas_actors.server.endpoints import ENDPOINTS
from support import ROOT

SOURCES = [f for top in ("mas_actors", "compiler", "stores") for f in ROOT.glob(f"{top}/**/*.py")]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", read(page))


def code_words(text):
    """The names and options in its code spans."""
    return {word for span in re.findall(r"`([^`]+)`", text) for word in re.findall(r"[-\w]+", span)}


def section(page, heading):
    return read(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def rows_of(name, text):
    """The table rows whose first cell has a code span that begins with `name`."""
    first_cell = rf"^\| (?:[^|\n]* )?`{re.escape(name)}[`( ].*"
    return "\n".join(re.findall(first_cell, text, re.MULTILINE))


def parameters_of(function):
    return set(inspect.signature(function).parameters) - {"self"}


def test_every_export_is_described_in_the_api_page_or_where_that_points():
    api = read("docs/api.md")
    index = section("docs/api.md", "Described on other pages")
    described = {name for name in mas_actors.__all__ if rows_of(name, api.replace(index, ""))}
    described |= set(re.findall(r"^## (\w+)$", api, re.MULTILINE))
    for names, page in re.findall(r"^\| (`.*`) \| \[.*\]\(([\w.]+)", index, re.MULTILINE):
        described |= code_words(names) & code_words(prose(f"docs/{page}"))
    assert set(mas_actors.__all__) - described == set()


def test_every_option_of_the_engine_is_described():
    options = section("docs/api.md", "Engine")
    assert [name for name in parameters_of(Engine) if not rows_of(name, options)] == []


@pytest.mark.parametrize("cls", [Engine, RunHandle])
def test_every_public_method_is_described_with_its_parameters(cls):
    text = section("docs/api.md", cls.__name__)
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_"):
            assert {name, *parameters_of(method)} - code_words(rows_of(name, text)) == set()


@pytest.mark.parametrize("name", ["RunSummary", "RunView", "Pending", "WaitingRun", "Diagnostic"])
def test_every_field_of_a_result_is_described(name):
    fields = attrs.fields(getattr(mas_actors, name))
    own = {field.name for field in fields if not field.inherited}
    assert own - code_words(rows_of(name, read("docs/api.md"))) == set()


@pytest.mark.parametrize("name", ["Agent", "Model", "Provider", "tool", "workflow"])
def test_every_option_of_a_definition_is_described(name):
    defined = getattr(mas_actors, name)
    hints = get_type_hints(defined.__init__ if inspect.isclass(defined) else defined)
    [options] = get_args(hints["options"])
    text = section("docs/builder.md", "Tools, agents and workflows")
    assert options.__optional_keys__ - code_words(text) == set()


def commands_under(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_under(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands_under(main))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_described_with_its_options(name):
    rows = rows_of(name, read("docs/cli.md"))
    assert rows
    described = code_words(rows) | {"--db"}  # That is described once, for all.
    given = [option for option in COMMANDS[name].params if isinstance(option, click.Option)]
    options = [option.opts for option in given if not option.hidden]
    missing = [spellings[0] for spellings in options if described.isdisjoint(spellings)]
    assert missing == []


def test_every_route_is_described():
    page = read("docs/http.md")
    paths = {route.path.replace(":path", "") for route in Engine("runs.db").asgi(token="t").routes}
    of_the_console = {path for path in paths if path == "/" or path.startswith("/console/")}
    assert [path for path in paths - of_the_console if f"{path}`" not in page] == []
    for endpoint in ENDPOINTS:
        described = code_words(rows_of(f"{endpoint.method} {endpoint.path}", page))
        body = attrs.fields_dict(endpoint.takes) if endpoint.takes else {}
        # `attempts` is described once, for all.
        wanted = {endpoint.method, *endpoint.query, *body} - {"attempts"}
        assert wanted - described == set(), endpoint.path


def codes_listed():
    """A code may be cut to its end, as `-P02` after `MAIL-SEM-P01`, and may end a range."""
    for cell in re.findall(r"^\| (`(?:MAIL|TMAS).*?) \|", read("docs/errors.md"), re.MULTILINE):
        first = previous = cell.split("`")[1]
        for is_range, written in re.findall(r"(to )?`(.*?)`", cell):
            stem = "-".join(first.split("-")[:2]) if written.startswith("-") else ""
            code = stem + written
            if is_range:
                numbers = range(int(previous[-2:]), int(code[-2:]))
                yield from (f"{code[:-2]}{number:02}" for number in numbers)
            yield (previous := code)


def found_in_sources(pattern):
    return {found for file in SOURCES for found in re.findall(pattern, file.read_text("utf-8"))}


def test_the_error_codes_listed_are_those_in_the_source():
    assert set(codes_listed()) == found_in_sources(r"\b(?:TMAS\d{4}|MAIL(?:-[A-Z0-9]+)+)")


def test_the_http_apis_own_error_codes_are_listed():
    codes = found_in_sources(r'_refusal\(\s*[\w.]+, "([-a-z]+)"')
    assert codes
    assert codes - code_words(prose("docs/http.md")) == set()


def test_every_event_kind_is_listed():
    manual = read("docs/engine.md")
    for kind in get_args(Kind):
        prefix, _, verb = kind.rpartition(".")
        assert f"`{kind}`" in manual or verb in code_words(rows_of(f"{prefix}.", manual)), kind


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in read("README.md")] == []


@pytest.mark.parametrize("page", ["docs/guarantees.md", "tests/field_faults/README.md"])
def test_each_promise_names_tests_that_exist(page):
    sources = "".join(file.read_text("utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    tests = set(re.findall(r"^(?:async )?def (test_\w+)", sources, re.MULTILINE))
    rows = re.findall(r"^\| .*\n(?!\|-)", read(page), re.MULTILINE)
    assert rows
    for row in rows:
        named = set(re.findall(r"`(test_\w+)`", row))
        assert named, row
        assert not named - tests


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = (ROOT / page).parent / target if target else ROOT / page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^-\w ]", "", h.lower()).replace(" ", "-") for h in headings]
