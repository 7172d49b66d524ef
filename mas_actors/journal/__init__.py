"""The append-only record of a run. Recovery and event streams both read it."""
