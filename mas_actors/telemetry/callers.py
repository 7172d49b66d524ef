"""The trace that a run is started under, as a W3C `traceparent`."""

import re
import sys

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def caller_of_run(given: str | None) -> str | None:
    """As the standard asks, one that is malformed counts as none."""
    found = _TRACEPARENT.match(given.strip()) if given else None
    return found[0] if found else current_traceparent()


def current_traceparent() -> str | None:
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    span = trace.get_current_span().get_span_context()
    if not span.is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
