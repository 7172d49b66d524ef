"""Global providers that export over OTLP/HTTP, and their last export before the process exits."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from time import monotonic

from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from mas_actors.logs import logger

SERVICE = "mas-actors"
# A command has printed its result by then, so the collector delays nothing but the exit.
LONGEST_SILENCE = 2.0
LONGEST_LAST_EXPORT = 10.0
# The SDK's queue holds 2,048, which one fast run fills before the first export has ended.
MOST_QUEUED_SPANS = 65_536
# The SDK holds spans for five seconds, and a kill loses those of runs that have ended or wait.
EXPORT_EVERY_MS = 500


class Export:
    """A provider that the process already has is left alone."""

    def __init__(self) -> None:
        named = {"service.name": SERVICE, **OTELResourceDetector().detect().attributes}
        self._resource = Resource.create(named)
        self._shutdowns: list[Callable[[], object]] = []
        self._last_progress = 0.0
        logging.getLogger("opentelemetry.util.re").addFilter(_without_header)

    def start_traces(self) -> None:
        if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            return
        provider = TracerProvider(resource=self._resource, shutdown_on_exit=False)
        batches = BatchSpanProcessor(
            _SpanExporter(self._note_progress),
            max_queue_size=_unless_set("OTEL_BSP_MAX_QUEUE_SIZE", MOST_QUEUED_SPANS),
            schedule_delay_millis=_unless_set("OTEL_BSP_SCHEDULE_DELAY", EXPORT_EVERY_MS),
        )
        provider.add_span_processor(batches)
        trace.set_tracer_provider(provider)
        self._shutdowns.append(provider.shutdown)

    def start_metrics(self) -> None:
        if isinstance(metrics.get_meter_provider(), MeterProvider):
            return
        reader = PeriodicExportingMetricReader(OTLPMetricExporter())
        provider = MeterProvider([reader], self._resource, shutdown_on_exit=False)
        metrics.set_meter_provider(provider)
        self._shutdowns.append(provider.shutdown)

    def finish(self) -> None:
        """Waits for as long as the collector keeps taking spans, within a bound."""
        threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in self._shutdowns]
        self._note_progress()
        latest = monotonic() + LONGEST_LAST_EXPORT
        for thread in threads:
            thread.start()
        while busy := [thread for thread in threads if thread.is_alive()]:
            left = min(self._last_progress + LONGEST_SILENCE, latest) - monotonic()
            if left <= 0:
                logger.warning("the collector did not take the last spans or metrics in time")
                return
            busy[0].join(left)

    def _note_progress(self) -> None:
        self._last_progress = monotonic()


class _SpanExporter(OTLPSpanExporter):
    def __init__(self, on_success: Callable[[], None]) -> None:
        super().__init__()
        self._on_success = on_success

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        if result is SpanExportResult.SUCCESS:
            self._on_success()
        return result


def _unless_set(variable: str, default: int) -> int | None:
    return None if variable in os.environ else default


def _without_header(record: logging.LogRecord) -> bool:
    """The SDK quotes a malformed header, which is usually the collector's key."""
    record.args = ("(not shown)",) * len(record.args or ())
    return True
