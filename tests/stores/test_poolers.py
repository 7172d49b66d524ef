"""Through a real PgBouncer, with its default settings but for the mode."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest

from mas_stores import Store, StoreError
from support.polling import becomes
from support.store_commits import created

SETTINGS = """
[databases]
postgres = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
"""


@pytest.fixture
def pooler(request):
    """Gives the URL of one that runs with these settings."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed, so poolers are not tested")
    server = urlsplit(request.getfixturevalue("cluster").emptied()).port

    @contextmanager
    def start(*settings):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
            print(SETTINGS.format(server=server, port=port), *settings, sep="\n", file=file)
            file.flush()
            Path(file.name).chmod(0o644)
            user = "postgres" if os.geteuid() == 0 else None  # It will not run as root.
            with subprocess.Popen(
                [program, file.name], user=user, stderr=subprocess.PIPE, text=True
            ) as process:
                try:
                    assert any("process up" in line for line in process.stderr)
                    yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
                finally:
                    process.kill()

    return start


async def test_a_pooler_in_session_mode_carries_locks_news_and_settings(pooler):
    with pooler("pool_mode = session") as url:
        store, other = await Store.open(url), await Store.open(url)
        presence = await store.claims.announce()
        (await other.claims.announce()).end()
        assert await other.claims.is_present(presence.id)
        await other.changed(0)
        await store.write([created(1)])
        await other.changed(3600)
        assert await other.run("r1")
        assert [tuple(row) for row in await store._database.read("SHOW jit")] == [("off",)]
        presence.end()
        await becomes(lambda: other.claims.is_present(presence.id), False)
        await store.close()
        await other.close()


@pytest.mark.parametrize(
    "settings",
    [
        ["pool_mode = transaction"],
        ["pool_mode = transaction", "server_round_robin = 1"],
        ["pool_mode = transaction", "default_pool_size = 1"],
        ["pool_mode = statement"],
    ],
    ids=" and ".join,
)
async def test_a_pooler_in_transaction_mode_is_refused_untouched(pooler, settings):
    with pooler(*settings) as url:
        with pytest.raises(StoreError, match="session mode"):
            await Store.open(url)
        neighbour = await asyncpg.connect(url, statement_cache_size=0)
        assert await neighbour.fetchval("SELECT to_regnamespace('mas_actors')") is None
        assert "mas_actors" not in await neighbour.fetchval("SHOW search_path")
        await neighbour.close()
