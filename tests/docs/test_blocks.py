"""Every code block of every page is checked by its language. A new language needs a new check."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from docs import python, shell
from docs.manual import BLOCKS, PAGES, blocks, read, save_files
from mas_actors import Workflow, load


def run_python_with(package, source):
    """In an environment of its own, as the project does not depend on the package."""
    options = "--isolated", "--no-project", "--python", sys.executable, "--with", package
    command = "uv", "run", *options, "python", "-c"
    if not shutil.which("uv") or subprocess.run([*command, ""], capture_output=True).returncode:
        missing = pytest.fail if os.environ.get("MAS_TEST_NEEDS_PYPI") else pytest.skip
        missing(f"{package} cannot be fetched")
    subprocess.run([*command, source], check=True)


def check_mail(block):
    file = Path(block.file or "block.mail")
    file.write_text(block.text, "utf-8")
    load(file).prepared()


def check_json(block):
    value = json.loads(block.text)
    if isinstance(value, dict) and "entry" in value:
        Workflow.from_json(value)


def check_lua(block):
    run_python_with("lupa==2.9", f"import lupa; lupa.LuaRuntime().compile({block.text!r})")


def check_shell(block):
    shell.parse(block.text)
    if shell.is_ours_and_offline(block.text):
        status, output = shell.run(block.text, "-e")
        assert status == 0, output


def check_text(block):
    """It is a diagram or a sample of output. Code may not pass for that."""
    code = r"^\s*(\$|mas-actors|uv|pip|import|from \S+ import|def|workflow \w+ \{) "
    assert not re.search(code, block.text, re.MULTILINE)


CHECKS = {
    "mail": check_mail,
    "json": check_json,
    "lua": check_lua,
    "sh": check_shell,
    "text": check_text,
}
# These build on the blocks before them, so a page's are run together.
IN_ORDER = ("python", "console")
OF_LANGGRAPH = [b for b in BLOCKS if b.language == "python" and "from langgraph" in b.text]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.language not in IN_ORDER], ids=str)
def test_a_block_passes_its_languages_check(block):
    assert block.language in CHECKS, f"nothing checks a block in {block.language!r}"
    save_files(block.page)
    CHECKS[block.language](block)


@pytest.mark.parametrize("page", pages_with("python"))
async def test_a_pages_python_runs_and_its_tests_pass(page, module):
    save_files(page)
    ours = [block for block in blocks(page, "python") if block not in OF_LANGGRAPH]
    for block in ours:
        await python.execute("\n" * block.line + block.text, module, f"<{page}>")
    if any(name.startswith("test_") for name in vars(module)):
        Path("test_page.py").write_text("\n".join(block.text for block in ours), "utf-8")
        # Loading every plugin that is installed would take longer than the tests.
        status, output = shell.run(
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -p mas_actors.pytest_plugin test_page.py"
        )
        assert status == 0, output


@pytest.mark.parametrize("page", pages_with("console"))
def test_a_pages_commands_print_what_it_shows(page):
    save_files(page)
    for block in blocks(page, "console"):
        shell.replay(block.text)


@pytest.mark.parametrize("block", OF_LANGGRAPH, ids=str)
def test_langgraphs_code_runs_on_the_version_that_the_page_names(block):
    [version] = re.findall(r"LangGraph (\d[\d.]*\d)", read(block.page))
    run_python_with(f"langgraph=={version}", block.text)
