"""What stands for a text that must be known again, but not kept."""

import hashlib

# No id has a tab, so nobody can take a tombstone's place.
_ERASED = "\t"
IS_NOT_ERASED = f"runs.id NOT LIKE '{_ERASED}%'"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def tombstone(run_id: str) -> str:
    """What an erased run has for its id."""
    return _ERASED + digest(run_id)
