"""For our own commands: sends spans and metrics where the standard `OTEL_*` variables say."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from mas_actors.logs import logger


@contextmanager
def exporting_if_asked() -> Iterator[None]:
    signals = [signal for signal in ("TRACES", "METRICS") if _is_asked_for(signal)]
    if not signals:
        yield
        return
    from mas_actors.telemetry.otlp import Export

    export = Export()
    starts = {"TRACES": export.start_traces, "METRICS": export.start_metrics}
    for signal in signals:
        try:
            starts[signal]()
        except ValueError as error:
            _warn(signal, f"check the OTEL_* variables: {error}")
    try:
        yield
    finally:
        export.finish()


def _is_asked_for(signal: str) -> bool:
    def setting(name: str) -> str:
        of_signal = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
        return (of_signal or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()

    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    is_asked = "otlp" in exporters if exporters else bool(setting("ENDPOINT"))
    if not is_asked or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    if setting("PROTOCOL") not in ("", "http/protobuf"):
        _warn(signal, "the only protocol is http/protobuf")
        return False
    return True


def _warn(signal: str, why: str) -> None:
    logger.warning("%s are not exported: %s", signal.lower(), why)
