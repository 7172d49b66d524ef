"""The plugin in a pytest of its own, as a project that has installed the package meets it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from docs.manual import blocks
from support import EXAMPLES


def run_pytest(*args):
    """With this plugin alone, found by its entry point. So there is no pytest-asyncio."""
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "COLUMNS": "100"}
    command = sys.executable, "-m", "pytest", "-p", "mas_actors", "-W", "error", "-q", *args
    finished = subprocess.run(command, env=os.environ | alone, capture_output=True, text=True)
    return finished.stdout + finished.stderr


def test_the_examples_wrong_idempotent_tool_is_caught_and_passes_once_fixed():
    shutil.copytree(EXAMPLES / "testing", ".", dirs_exist_ok=True)
    output = run_pytest()
    assert "1 failed, 2 passed" in output
    assert "tool `pay_back` is declared `idempotent`, but at `pay_back` a second call" in output
    assert re.search(r"Captured events.*tool\.started +pay_back .*attempt=2", output, re.DOTALL)
    [report] = blocks("docs/testing.md", "text")
    assert all(line.strip() in output for line in report.text.splitlines())
    assert "mas_actors/" not in output, "the traceback holds only the test's own frames"

    desk, call = Path("returns_desk.py"), "refund(order, amount"
    desk.write_text(desk.read_text().replace(call, f"{call}, key=ctx.idempotency_key"))
    assert "1 passed, 2 deselected" in run_pytest("-k", "crash")


def test_a_project_that_uses_no_fixture_loads_nothing_more():
    Path("test_other.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = [name for name in sys.modules if name.startswith('mas_')]\n"
        "    assert sorted(ours) == ['mas_actors', 'mas_actors.pytest_plugin']\n"
    )
    assert "1 passed" in run_pytest()


def test_the_manuals_tests_pass():
    source = "\n".join(block.text for block in blocks("docs/testing.md", "python"))
    # The run is saved beside the test, and pytest works in the folder above.
    record = "with contextlib.chdir('tests'):\n    asyncio.run(make_and_save_a_run())\n"
    Path("tests").mkdir()
    Path("tests/test_page.py").write_text(f"import asyncio, contextlib\n{source}{record}", "utf-8")
    assert f"{source.count('def test_')} passed" in run_pytest()
