"""A file that records what tools did, and outlives the process that called them."""

import json
from pathlib import Path


class Ledger:
    def __init__(self, path="ledger.jsonl"):
        self._path = Path(path)

    def add(self, **entry):
        with self._path.open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def entries(self):
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        return [json.loads(line) for line in lines]

    def names(self):
        return [entry["name"] for entry in self.entries()]
