"""However a file was saved it means the same, or the message says what is wrong with it."""

import shutil
import subprocess
from codecs import BOM_UTF8
from pathlib import Path
from unicodedata import normalize

import pytest

from mas_actors import CompileError, Engine, Refused, load
from mas_actors.cli.arguments import read_json
from mas_actors.cli.terminal import Mistake
from mas_actors.mcp.config import read_config
from mas_actors.models.keys import find_key
from support.command import mas

TYPES = "enum Goût { Sucré Salé }\nschema Thé { goût: Goût  année: Int }\n"
MAIN = '''import "mes thés/thé vert.mail" as T
provider P { type host }
/// Judges.
agent Maître { provider P  model "m"  output T.Thé
  system """Two
  lines""" }
workflow W { input T.Thé  output List<T.Thé>
  step a { agent Maître save as a }
  finish with [input, a] } // The end.
'''
ANSWER = r'"{\"goût\": \"Salé\", \"année\": 2}"'
FILES = {
    "mon menu.mail": MAIN,
    "mes thés/thé vert.mail": TYPES,
    "input.json": '{\n  "goût": "Sucré",\n  "année": 1\n}\n',
    "script.json": f'{{"Maître": [\n{{"type": "text", "text": {ANSWER}}}]}}\n',
    "mcp.json": '{"mcpServers": {\n  "git": {"command": "git"}}}\n',
    ".env": '# Clé\nOTHER = 1\nTEA_KEY="abc"\n',
}
SAVED = {
    "BOM": lambda text: BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "tabs": lambda text: text.replace("  ", "\t").replace("\tlines", "  lines").encode(),
    "parted accents": lambda text: normalize("NFD", text).encode(),
}


def save_all(save=str.encode, name=str):
    for path, text in FILES.items():
        Path(name(path)).parent.mkdir(exist_ok=True)
        Path(name(path)).write_bytes(save(text))


def meaning():
    version = load("mon menu.mail").version
    [server] = read_config("mcp.json").values()
    return version, server.target, find_key(["TEA_KEY"], "P")


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
async def test_a_file_means_the_same_however_it_was_saved(db, save):
    save_all()
    clean = meaning()
    save_all(save)
    assert meaning() == clean
    async with Engine(db, scripts=read_json("--script", "@script.json")) as engine:
        output = await engine.run(load("mon menu.mail"), read_json("--input", "@input.json"))
    assert output == [{"goût": "Sucré", "année": 1}, {"goût": "Salé", "année": 2}]


@pytest.fixture(params=["C", "en_US.ISO-8859-1"])
def locale(request, tmp_path):
    if request.param != "C":
        build = ["localedef", "-i", "en_US", "-f", "ISO-8859-1", tmp_path / request.param]
        if not shutil.which("localedef") or subprocess.run(build, capture_output=True).returncode:
            pytest.skip("a Latin-1 locale cannot be built here")
    return {"LC_ALL": request.param, "LOCPATH": str(tmp_path), "PYTHONUTF8": "0"}


def test_the_locale_changes_nothing(locale):
    save_all(name=lambda path: normalize("NFD", path))
    arguments = "run", "mon menu.mail", "--script", "@script.json", "--input", "-"
    finished = mas(*arguments, stdin="\ufeff" + FILES["input.json"], env=locale)
    assert finished.json == [{"goût": "Sucré", "année": 1}, {"goût": "Salé", "année": 2}]


READERS = {
    "w.mail": load,
    "w.json": load,
    "input.json": lambda path: read_json("--input", f"@{path}"),
    "mcp.json": read_config,
    ".env": lambda _: find_key(["TEA_KEY"], "P"),
}
REFUSALS = CompileError, Mistake, Refused


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("cp1252", "not UTF-8, at line 2"), *((f"utf-16{end}", "UTF-16") for end in ("", "le", "be"))],
)
def test_another_encoding_is_named(name, encoding, cause):
    Path(name).write_bytes('{\n"é": 1}'.encode(encoding))
    with pytest.raises(REFUSALS, match=cause):
        READERS[name](name)


@pytest.mark.parametrize("name", ["w.json", "input.json", "mcp.json"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{“a”: 1}", "straight double quotes"),
        ('{"a": "b”, "c": 1}', "straight double quotes"),
        ('{"a": 1,\n}', "no comma after the last item|trailing comma"),
        ("// Saved today\n{}", "no comments"),
        ("\n", "it is empty"),
        ('{"a": 1, "a": 2}', 'the key "a" appears twice'),
        ('{"a":\u00a01}', "U.00A0 looks like a space"),
    ],
)
def test_what_is_wrong_with_json_is_named(name, text, cause):
    Path(name).write_bytes(text.encode())
    with pytest.raises(REFUSALS, match=cause):
        READERS[name](name)
