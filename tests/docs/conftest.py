import os
import shutil
import sys
from types import ModuleType

import pytest

from support import EXAMPLES


@pytest.fixture(autouse=True)
def as_in_a_fresh_clone(in_empty_folder, monkeypatch):
    """With the examples at hand, and no key, so that no block can reach a vendor or spend."""
    shutil.copytree(EXAMPLES, "examples")
    for name in list(os.environ):
        if name.endswith("_KEY") or name.startswith(("OTEL_", "TRACEPARENT")):
            monkeypatch.delenv(name)


@pytest.fixture
def module(monkeypatch):
    """A page's Python blocks share it. Dataclasses and type hints look it up by its name."""
    monkeypatch.setitem(sys.modules, "page", ModuleType("page"))
    return sys.modules["page"]
