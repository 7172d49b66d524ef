import pytest

from support.model_server import KEY, KEY_VARIABLE, ModelServer, refund_example_at


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A model server that expects no request yet, and the refund example pointed at it."""
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer() as model_server:
        refund_example_at(model_server.url, tmp_path)
        yield model_server


@pytest.fixture
def one_tool(tmp_path):
    """Writes a workflow around one tool, whose body sees `text`. Gives `run` for it, as `r1`."""

    def write(body, effect="read"):
        (tmp_path / "echo.mail").write_text(f"""
            tool Echo {{ input {{ text: String }} output {{ text: String }} effect {effect} }}
            workflow Main {{
              input String  output String
              step echo {{ call Echo {{ text: input }} save as echoed }}
              finish with echoed.text
            }}""")
        (tmp_path / "echo.py").write_text(
            "import asyncio, os, sys\nfrom mas_actors import ToolError, tool\nprint('imported')\n"
            f"@tool\nasync def Echo(text, ctx):\n    {body}\n    return {{'text': text}}\n"
        )
        return "run", "echo.mail", "--tools", "echo.py", "--id", "r1"

    return write
