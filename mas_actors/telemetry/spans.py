"""Sends finished work to the host's tracer, under ids that any process would derive alike."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Token
from copy import copy
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import Tracer
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from mas_actors.journal.events import Event
from mas_actors.redaction import Redact
from mas_actors.telemetry import names
from mas_actors.telemetry.attributes import describe, payloads
from mas_actors.telemetry.intervals import Interval

_NANOSECONDS = 1_000_000_000


class _Chosen(IdGenerator, Sampler):
    """The ids of the next span, and what the host's sampler said of its run."""

    trace_id = span_id = 0
    verdict: SamplingResult

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id

    def should_sample(
        self,
        parent_context: object,
        trace_id: int,
        name: str,
        kind: object = None,
        attributes: Any = None,
        links: object = None,
        trace_state: object = None,
        **_: object,
    ) -> SamplingResult:
        verdict = self.verdict
        return SamplingResult(
            verdict.decision, {**attributes, **verdict.attributes}, verdict.trace_state
        )

    def get_description(self) -> str:
        return "as its run"


class Spans:
    def __init__(self, tracer: Tracer, redact: Redact | None, *, with_payloads: bool) -> None:
        # A copy has the host's processors, and leaves the host's own ids and sampling alone.
        self.tracer, self.sampler = copy(tracer), tracer.sampler
        self.next = self.tracer.id_generator = self.tracer.sampler = _Chosen()
        self.redact = redact
        self.with_payloads = with_payloads

    def of_run(self, run_id: str, created: Event) -> "RunSpans":
        return RunSpans(self, run_id, created)


class RunSpans:
    """One run's trace: its caller's if it had one, else one that its nonce names."""

    def __init__(self, spans: Spans, run_id: str, created: Event) -> None:
        self._spans = spans
        self._run_id = run_id
        self._nonce = created.data["nonce"]
        carrier = {"traceparent": created.data.get("traceparent", "")}
        self._caller = TraceContextTextMapPropagator().extract(carrier)
        caller = trace.get_current_span(self._caller).get_span_context()
        self._trace_id = caller.trace_id if caller.is_valid else self._id("trace", 16)
        name = f"{names.INVOKE_WORKFLOW} {created.data['workflow']}"
        self._verdict = spans.sampler.should_sample(self._caller, self._trace_id, name)
        self._flags = trace.TraceFlags(self._verdict.decision is Decision.RECORD_AND_SAMPLE)

    def send(self, interval: Interval) -> None:
        if not self._flags.sampled:
            return
        spans, message = self._spans, None
        name, attributes = describe(interval, self._run_id)
        if spans.with_payloads:
            shown, message = payloads(interval, spans.redact)
            attributes |= shown
        spans.next.trace_id, spans.next.span_id = self._trace_id, self._id(interval.name, 8)
        spans.next.verdict = self._verdict
        parent = self._caller
        if interval.parent:
            parent = trace.set_span_in_context(self._stand_in(interval.parent), parent)
        kind = trace.SpanKind.CLIENT if interval.work == "model" else trace.SpanKind.INTERNAL
        began = int(interval.began * _NANOSECONDS)
        span = spans.tracer.start_span(name, parent, kind, attributes, start_time=began)
        if names.ERROR_TYPE in attributes:
            span.set_status(trace.StatusCode.ERROR, message and str(message))
        # Another worker's clock may be behind that of the one which began the work.
        span.end(max(began, int(interval.ended * _NANOSECONDS)))

    def enter(self, name: str) -> Token[context.Context]:
        """Spans that the host's code makes next go under the one that this work will have."""
        return context.attach(trace.set_span_in_context(self._stand_in(name)))

    @contextmanager
    def inside(self, name: str) -> Iterator[None]:
        token = self.enter(name)
        try:
            yield
        finally:
            context.detach(token)

    def _stand_in(self, name: str) -> trace.Span:
        ids = self._trace_id, self._id(name, 8)
        return trace.NonRecordingSpan(trace.SpanContext(*ids, False, self._flags))

    def _id(self, name: str, size: int) -> int:
        digest = hashlib.blake2b(f"{self._nonce} {name}".encode(), digest_size=size).digest()
        return int.from_bytes(digest)
