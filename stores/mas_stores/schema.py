"""The tables, and the number of the format that they and their contents are in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mas_stores.errors import StoreError

FORMAT = 1

# A lost index only slows things down, unless it is what keeps a key from being used twice.
_NEEDED = re.compile(r"^CREATE (?:TABLE|UNIQUE INDEX) (\w+)", re.MULTILINE)
_TABLE = re.compile(r"^CREATE TABLE (\w+)", re.MULTILINE)
_BLOB = re.compile(r"(\w+) BLOB")
_COLUMN = re.compile(r"^ +([a-z_]+) ", re.MULTILINE)


@cache
def schema_statements() -> tuple[str, ...]:
    script = Path(__file__).with_name("schema.sql").read_text("utf-8")
    return tuple(statement for statement in script.split(";\n") if statement.strip())


def blobs_by_table() -> dict[str, list[str]]:
    """Every table, with those of its columns that can be large."""
    return {
        table[1]: _BLOB.findall(statement)
        for statement in schema_statements()
        if (table := _TABLE.search(statement))
    }


def check_format(where: object, found: object) -> None:
    if found != FORMAT:
        reads = f"this engine reads format {FORMAT}"
        raise StoreError(f"{where} is in format {found}, and {reads}; upgrade mas-actors")


def check_layout(where: object, found: Iterable[tuple[str, str | None]]) -> None:
    """`found` has each table with each of its columns in order, and each index with `None`.

    Tables and indexes that someone has added do no harm.
    """
    columns: dict[str, list[str]] = defaultdict(list)
    for name, column in found:
        columns[name] += [column] if column else []
    for statement in schema_statements():
        needed = _NEEDED.search(statement)
        if needed and columns.get(needed[1]) != _COLUMN.findall(statement):
            raise StoreError(
                f"{where} claims format {FORMAT}, but its `{needed[1]}` is missing or altered; "
                "restore a backup, or choose a new database"
            )
