import json
import subprocess
import sys
from pathlib import Path

import pytest

from mas_actors import Engine, Refused

SECRET = "s3cret-value"
URL = "http://127.0.0.1:1/mcp"


async def test_a_file_as_other_clients_save_it(db, program, calling, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    env = {"A": "${PYTHON}", "B": "${UNSET_HERE:-plain}", "C": "x${env:PYTHON}", "PORT": 80}
    servers = {
        "s": program.entry
        | {"type": "stdio", "command": "${PYTHON}", "env": env, "autoApprove": []},
        "off": {"command": "${UNSET_HERE}", "disabled": True},
    }
    content = json.dumps({"theme": "dark", "mcpServers": servers}, indent=2)
    Path("mcp.json").write_text(content, encoding="utf-8-sig", newline="\r\n")
    async with Engine(db, mcp=Path("mcp.json")) as engine:
        assert await engine.run(calling("s__echo"), 0) == "{}"
    expected = {"A": sys.executable, "B": "plain", "C": f"x{sys.executable}", "PORT": "80"}
    assert program.seen("start")[0]["env"].items() >= expected.items()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("missing.json", "cannot read the MCP servers in missing.json: no such file"),
        ("broken.json", "broken.json is not valid JSON"),
        (json.dumps({"s": {"env": {"A": SECRET}}}), "give its path"),
        ({"mcpServers": []}, "expected MCP servers by name"),
        ({"s": SECRET}, "`s` must be an object"),
        ({"s": {}}, "either a `command` or a `url`"),
        ({"s": {"url": URL, "type": "ws"}}, "`type` must be"),
        ({"s": {"url": f"host/?key={SECRET}"}}, "`url` must be like"),
        ({"s": {"command": "x", "args": SECRET}}, "`args` must be a list"),
        ({"s": {"command": "x", "env": [SECRET]}}, "`env` must be an object"),
        ({"s": {"command": "x", "env": {"A": "${UNSET_HERE}"}}}, "`env.A` needs .* UNSET_HERE"),
        ({"s": {"command": "x", "startupTimeout": "1m"}}, "number of seconds"),
        ({"s": {"url": URL, "headers": {"X": f"{SECRET}\r\nY: 1"}}}, "header `X` holds"),
        ({"a-b": {"command": "x"}, "a_b": {"command": "y"}}, "`a-b` and `a_b` would name"),
    ],
)
async def test_a_mistake_is_named_and_no_value_is_quoted(db, given, message):
    Path("broken.json").write_text(f'{{"s": {{"env": {{"A": "{SECRET}",}}}}}}')
    with pytest.raises(Refused, match=message) as refused:
        await Engine(db, mcp=given).__aenter__()
    assert SECRET not in str(refused.value)


def test_nothing_is_imported_until_needed_and_a_missing_extra_is_named():
    source = """if True:
        import asyncio, sys
        from mas_actors import Engine, Refused
        import mas_actors.cli

        async def main():
            async with Engine("runs.db"):
                print({"mcp", "mas_actors.mcp"} & sys.modules.keys())
            sys.modules["mcp"] = None
            try:
                await Engine("runs.db", mcp={}).__aenter__()
            except Refused as refused:
                print(refused)

        asyncio.run(main())"""
    loaded, refusal = subprocess.check_output(
        [sys.executable, "-c", source], text=True
    ).splitlines()
    assert loaded == "set()"
    assert 'pip install "mas-actors[mcp]"' in refusal
