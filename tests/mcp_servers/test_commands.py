import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from mas_actors import Engine, Refused
from mas_actors.mcp.servers import declarations_of
from support import EXAMPLES
from support.command import mas, started
from support.polling import eventually, reaches

EXAMPLE = EXAMPLES / "repository"


@pytest.fixture
def git_server():
    """The example's server, in an environment of its own. `uv` is given all of ours to fetch it."""
    [package] = json.loads((EXAMPLE / "mcp.json").read_text())["mcpServers"]["git"]["args"]
    missing = pytest.fail if os.environ.get("MAS_TEST_NEEDS_PYPI") else pytest.skip
    if not shutil.which("uv"):
        missing("uv is not installed, so mcp-server-git cannot be fetched")
    locate = "import shutil; print(shutil.which('mcp-server-git'))"
    command = ["uv", "tool", "run", "--from", package, "python", "-c", locate]
    found = subprocess.run(command, capture_output=True, text=True)
    if found.returncode:
        missing(f"{package} cannot be fetched: {found.stderr}")
    return {"git": {"command": found.stdout.strip()}}


async def test_an_agent_reads_a_repository_through_the_real_git_server(db, git_server):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    commit = *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Teach the parrot to whistle"
    for arguments in (["init"], ["add", "script.json"], commit):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    Path("mcp.json").write_text(json.dumps({"mcpServers": git_server}))

    declarations = await declarations_of("mcp.json")
    for block in Path("git.mail").read_text().strip().split("\n\n"):
        assert block in declarations
    Path("git.mail").write_text(declarations)
    options = "--mcp", "mcp.json", "--script", "script.json", "--id", "r", "--db", db
    assert mas("run", "changes.mail", "--input", '"."', *options).json
    async with Engine(db) as engine:
        events = [event async for event in engine.handle("r").events()]
    log, shown = (event.data["output"] for event in events if event.kind == "tool.completed")
    assert "Teach the parrot to whistle" in log
    assert '+  "Historian": [' in shown


def test_import_prints_only_declarations(program):
    finished = mas("mcp", "import", program.saved())
    assert finished.status == 0
    assert finished.stdout.startswith("// The tools of MCP server s.\n\ntool s__echo {\n")
    assert finished.stdout.count("tool s__") == 5
    assert program.token not in finished.stdout + finished.stderr


async def test_import_fails_whole_if_a_server_is_down(program, other_program):
    program.write("broken")
    with pytest.raises(Refused, match="`s` could not be started"):
        await declarations_of({"s": program.entry, "t": other_program.entry})


async def test_an_interrupted_run_names_its_servers_and_resumes(db, program, calling):
    calling("s__wait")
    options = "--mcp", program.saved(), "--db", db
    with started("run", "main.mail", "--input", "0", "--id", "r", *options) as running:
        await eventually(lambda: (program.folder / "seen.jsonl").exists() and program.calls)
        running.send_signal(signal.SIGINT)
        assert "mas-actors resume r --mcp mcp.json" in running.finish().stderr
    assert not program.is_alive
    program.write("go")
    assert mas("resume", "r", *options).json == "{}"


async def test_a_worker_takes_its_tools_from_servers(db, program, calling):
    workflow = calling("s__echo")
    async with Engine(db) as engine:
        await engine.submit(workflow, 0, run_id="r")
        with started("serve", "main.mail", "--no-http", "--mcp", program.saved(), "--db", db) as up:
            await reaches(engine, "r", "completed")
            up.terminate()
            assert up.finish().status == 0
    assert not program.is_alive
