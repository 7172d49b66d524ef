"""What a user installs runs the example, far from this repository."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, ROOT

pytestmark = pytest.mark.timeout(600)  # The first install may have to download dependencies.


def run(*command, cwd=None):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def wheel(tmp_path):
    run("uv", "build", "--out-dir", tmp_path / "dist", ROOT)
    return next(tmp_path.glob("dist/*.whl"))


def git_url(tmp_path):
    """Of the working tree, so that what is not committed yet is tested too."""
    repository = tmp_path / "repository"
    run("git", "init", repository)
    git = "git", "--git-dir", repository / ".git", "--work-tree", ROOT
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    run(*git, "add", "--all")
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot")
    return f"git+{repository.as_uri()}"


def console_files(root):
    folder = root / "mas_actors/server/console"
    return {file.relative_to(folder) for file in folder.rglob("*")}


@pytest.mark.parametrize("package", [wheel, git_url])
def test_a_fresh_install_runs_the_example(tmp_path, package):
    run("uv", "venv", "--python", sys.executable, "venv")
    run("uv", "pip", "install", "--python", "venv", package(tmp_path))
    shutil.copytree(EXAMPLES / "refund", "my shop")
    options = "--input", "@ticket.json", "--tools", "shop.py", "--script", "script.json"
    command = Path("venv/bin/mas-actors").absolute()
    output = json.loads(run(command, "run", "refund.mail", *options, cwd="my shop"))
    assert (output["action"], output["refunded"]) == ("Refund", "42.50")
    [installed] = Path("venv").glob("lib/*/site-packages")
    assert console_files(installed) == console_files(ROOT) != set()
    [entry_points] = installed.glob("mas_actors-*/entry_points.txt")
    assert "[pytest11]\nmas_actors = mas_actors.pytest_plugin" in entry_points.read_text()
