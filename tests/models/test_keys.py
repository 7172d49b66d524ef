from pathlib import Path

import pytest

from mas_actors import Refused
from support.model_server import KEY, KEY_VARIABLE, ModelServer, answer

BILL = {"total": 7}


@pytest.fixture
def env_file(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    return Path(".env")


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeffMODEL_KEY={KEY}\r\nOTHER=1\r\n",
        f'# keys\n\nEMPTY=\nMODEL_KEY = "{KEY}"  # ours',
        f"export MODEL_KEY='{KEY}'\r\n",
    ],
)
async def test_a_key_is_read_from_the_env_file(run, clerk, env_file, content):
    env_file.write_bytes(content.encode())
    with ModelServer(answer(BILL)) as server:
        assert await run(clerk(server.provider)) == BILL


async def test_the_environment_comes_first(run, clerk, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\n")
    Path(".env").write_text("MODEL_KEY=stale")
    with ModelServer(answer(BILL)) as server:
        assert await run(clerk(server.provider)) == BILL


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b"OTHER=1", "MAIL-CONFIG-002", "set MODEL_KEY"),
        (b"MODEL_KEY=", "MAIL-CONFIG-002", "set MODEL_KEY"),
        (f"MODEL_KEY=“{KEY}”".encode(), "MAIL-CONFIG-002", "curly quote"),
        (f"A=1\r\n\r\nMODEL_KEY {KEY}".encode(), "MAIL-ENV-001", ".env:3:"),
        (KEY.encode(), "MAIL-ENV-001", ".env:1:"),
        (f"MODEL_KEY={KEY}".encode("utf-16"), "MAIL-ENV-001", "not UTF-8"),
        (f'A=1\nMODEL_KEY="{KEY}\nB="2"'.encode(), "MAIL-ENV-002", ".env:2:"),
    ],
)
async def test_a_bad_key_is_refused_without_being_shown(
    run, clerk, env_file, content, code, message
):
    env_file.write_bytes(content)
    with ModelServer() as server, pytest.raises(Refused, match=message) as refused:
        await run(clerk(server.provider))
    assert refused.value.code == code
    assert KEY not in str(refused.value)


async def test_a_scripted_provider_needs_no_key(run, clerk, env_file):
    scripts = {"Chat": [{"type": "text", "text": '{"total": 7}'}]}
    with ModelServer() as server:
        assert await run(clerk(server.provider), scripts=scripts) == BILL
