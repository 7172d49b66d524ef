"""What a job has no use for stays unloaded, and the process is left as it was found."""

import gc
import subprocess
import sys

import pytest

import mas_actors
from mas_actors import api

SOURCE = "workflow W { input Int output Int finish with input }"


def modules_after(code):
    report = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", report], text=True).split())


def test_every_name_is_the_one_that_the_api_exports():
    assert all(getattr(mas_actors, name) is getattr(api, name) for name in api.__all__)


def test_embedding_loads_neither_the_workflow_builder_nor_the_registry():
    loaded = modules_after("from mas_actors import Engine, ModelReply, RunWaiting, load, tool")
    assert "mas_actors.engine" in loaded
    assert not loaded & {"mas_compiler.builder.workflows", "mas_compiler.registry"}


def test_validating_loads_neither_the_planner_nor_the_engine(tmp_path):
    file = tmp_path / "main.mail"
    file.write_text(SOURCE)
    command = f"main(['validate', {str(file)!r}], standalone_mode=False)"
    loaded = modules_after(f"from mas_actors.cli import main\n{command}")
    assert "mas_compiler.validator" in loaded
    assert not loaded & {"mas_compiler.plan", "mas_compiler.builder", "mas_actors.engine"}
    assert not loaded & {"pygls", "lsprotocol"}


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_collector_as_it_was(mail, errors, collects):
    (gc.enable if collects else gc.disable)()
    try:
        assert mail(SOURCE).plan
        assert errors("workflow")
        assert gc.isenabled() is collects
    finally:
        gc.enable()
