"""Durable storage for runs. It knows nothing of the language."""

from mas_stores.database import Database, Presence
from mas_stores.errors import Conflict, StoreError, Unavailable
from mas_stores.records import ENDED, WAITING, Commit, Page, Program, Run, Status, Transition, Wait
from mas_stores.store import Store

__all__ = [
    "ENDED",
    "WAITING",
    "Commit",
    "Conflict",
    "Database",
    "Page",
    "Presence",
    "Program",
    "Run",
    "Status",
    "Store",
    "StoreError",
    "Transition",
    "Unavailable",
    "Wait",
]
