"""Durable storage for runs. It knows nothing of the language."""

from mas_stores.database import Database, Presence
from mas_stores.errors import Conflict, StoreError, Unavailable
from mas_stores.records import (
    ENDED,
    RESOLUTION,
    WAITING,
    Answer,
    Commit,
    Creation,
    Exchange,
    Extras,
    Filter,
    Page,
    Program,
    Recollection,
    Run,
    Status,
    Transition,
    Wait,
)
from mas_stores.store import DEFAULT_LEASE, Store
from mas_stores.waits import same_json

__all__ = [
    "DEFAULT_LEASE",
    "ENDED",
    "RESOLUTION",
    "WAITING",
    "Answer",
    "Commit",
    "Conflict",
    "Creation",
    "Database",
    "Exchange",
    "Extras",
    "Filter",
    "Page",
    "Presence",
    "Program",
    "Recollection",
    "Run",
    "Status",
    "Store",
    "StoreError",
    "Transition",
    "Unavailable",
    "Wait",
    "same_json",
]
