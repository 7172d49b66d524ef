"""For our own commands: sends spans and metrics where the standard `OTEL_*` variables say."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

logger = logging.getLogger("mas_actors")

SERVICE = "mas-actors"
# A command has printed its result by then, so a dead collector delays nothing but the exit.
LAST_EXPORT_SECONDS = 2.0
# The SDK's queue holds 2,048, which one fast run fills before the first export has ended.
MOST_QUEUED_SPANS = 65_536


@contextmanager
def exporting_if_asked() -> Iterator[None]:
    starts = [start for signal, start in _SIGNALS.items() if _is_asked_for(signal)]
    shutdowns = [start(_resource()) for start in starts]
    try:
        yield
    finally:
        _finish(shutdowns)


def _resource() -> "Resource":
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    return Resource.create({"service.name": SERVICE, **OTELResourceDetector().detect().attributes})


def _is_asked_for(signal: str) -> bool:
    def setting(name: str) -> str:
        of_signal = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
        return (of_signal or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()

    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    is_asked = "otlp" in exporters if exporters else bool(setting("ENDPOINT"))
    if not is_asked or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    if setting("PROTOCOL") not in ("", "http/protobuf"):
        logger.warning("%s are not exported: the only protocol is http/protobuf", signal.lower())
        return False
    return True


def _export_spans(resource: "Resource") -> Callable[[], object]:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        most = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else MOST_QUEUED_SPANS
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=most))
        trace.set_tracer_provider(provider)
    return provider.shutdown


def _export_metrics(resource: "Resource") -> Callable[[], object]:
    from opentelemetry import metrics
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    if isinstance(metrics.get_meter_provider(), MeterProvider):
        return lambda: None
    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    provider = MeterProvider([reader], resource, shutdown_on_exit=False)
    metrics.set_meter_provider(provider)
    return provider.shutdown


_SIGNALS: dict[str, Callable[["Resource"], Callable[[], object]]] = {
    "TRACES": _export_spans,
    "METRICS": _export_metrics,
}


def _finish(shutdowns: list[Callable[[], object]]) -> None:
    threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in shutdowns]
    end = monotonic() + LAST_EXPORT_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(end - monotonic(), 0))
