"""A fixture is loaded with no help from the product, whose idea of the format may have drifted."""

import re
import sqlite3
from contextlib import closing

import pytest

WIDER = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "BLOB": "BYTEA"}
FOR_POSTGRES = """
    CREATE SCHEMA mas_actors;
    SET search_path = mas_actors;
    CREATE FUNCTION utf8(text) RETURNS bytea LANGUAGE sql AS $$ SELECT convert_to($1, 'UTF8') $$;
    {script}
    DROP FUNCTION utf8;
    CREATE TABLE format AS SELECT {number} AS version;"""
FOR_SQLITE = """
    BEGIN;
    {script}
    PRAGMA application_id = 0x4D415341;
    PRAGMA user_version = {number};
    COMMIT;
    PRAGMA journal_mode = WAL;"""


@pytest.fixture
def restore(request):
    def into(db, fixture):
        script, number = fixture.read_text("utf-8"), fixture.stem.removeprefix("format-")
        if "://" in db:
            script = re.sub(rf"\b({'|'.join(WIDER)})\b", lambda type_: WIDER[type_[0]], script)
            request.getfixturevalue("cluster").sql(
                FOR_POSTGRES.format(script=script, number=number)
            )
            return
        with closing(sqlite3.connect(db, isolation_level=None)) as connection:
            connection.create_function("utf8", 1, str.encode)
            connection.executescript(FOR_SQLITE.format(script=script, number=number))

    return into
