class StoreError(Exception):
    """The database cannot do this, and asking again will not help."""


class Unavailable(StoreError):
    """The database cannot be reached or written just now. A write may or may not have landed."""


class Conflict(StoreError):
    """Another writer got there first. Nothing was written."""
