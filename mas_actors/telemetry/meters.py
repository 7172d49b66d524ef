"""The engine's metrics. No attribute holds a run's id or a payload."""

from collections.abc import Mapping

from opentelemetry.metrics import Meter

from mas_actors.telemetry import names
from mas_actors.telemetry.attributes import error_type, model_identity, model_operation
from mas_actors.telemetry.intervals import Interval
from mas_stores import WAITING, Status

_COMMIT_SECONDS = [0.00025 * 2**power for power in range(14)]
_REQUEST_SECONDS = [0.01 * 2**power for power in range(15)]
_TOKENS = [4.0**power for power in range(12)]


class Meters:
    def __init__(self, meter: Meter) -> None:
        self.active = meter.create_up_down_counter(
            names.ACTIVE_METRIC, "{run}", "Runs at work in this process"
        )
        self.commits = meter.create_histogram(
            names.COMMIT_DURATION_METRIC,
            "s",
            "The time that the database takes over one group commit",
            explicit_bucket_boundaries_advisory=_COMMIT_SECONDS,
        )
        self._queued = meter.create_gauge(
            names.QUEUED_METRIC, "{run}", "Runs in the database that wait for a worker"
        )
        self._waiting = meter.create_gauge(
            names.WAITING_METRIC, "{run}", "Runs in the database that wait for a person or a timer"
        )
        self._ended = meter.create_counter(names.ENDED_METRIC, "{run}", "Runs that have ended")
        self._cost = meter.create_counter(names.COST_METRIC, "", "The price of model requests")
        self._tokens = meter.create_histogram(
            names.TOKENS_METRIC,
            "{token}",
            "The tokens that a provider reported for one request",
            explicit_bucket_boundaries_advisory=_TOKENS,
        )
        self._requests = meter.create_histogram(
            names.REQUEST_DURATION_METRIC,
            "s",
            "The duration of a model request",
            explicit_bucket_boundaries_advisory=_REQUEST_SECONDS,
        )

    def count(self, interval: Interval, workflow: str) -> None:
        if interval.end is None:
            return
        start, end = interval.start, interval.end.data
        if interval.work == "run":
            self._ended.add(1, {names.WORKFLOW: workflow, names.STATUS: end["status"]})
        elif interval.work == "model":
            labels = model_identity(start) | {names.OPERATION: model_operation(start)}
            labels[names.WORKFLOW] = workflow
            for part in ("input", "output") if "usage" in end else ():
                self._tokens.record(end["usage"][part], labels | {names.TOKEN_TYPE: part})
            if "cost" in end:
                self._cost.add(float(end["cost"]), labels)
            if error := error_type(interval.end):
                labels = labels | {names.ERROR_TYPE: error}
            self._requests.record(max(interval.ended - interval.began, 0), labels)

    def take_stock(self, counts: Mapping[Status, int]) -> None:
        self._queued.set(counts.get("queued", 0))
        for status in WAITING:
            self._waiting.set(counts.get(status, 0), {names.STATUS: status})
