"""Log records about one run."""

import logging
from typing import Any

logger = logging.getLogger("mas_actors")


class RunLog(logging.LoggerAdapter[logging.Logger]):
    """Its records name the run in their text, and carry it as `run_id`."""

    def __init__(self, run_id: str) -> None:
        super().__init__(logger, {"run_id": run_id})
        self._run_id = run_id

    def log(self, level: int, msg: object, *args: object, **options: Any) -> None:
        super().log(level, f"run %s: {msg}", self._run_id, *args, **options)
