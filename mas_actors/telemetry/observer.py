"""Finds the host's providers, and watches runs for them. With none, it does nothing."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import AsyncIterable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.logs import RunLog, logger
from mas_actors.redaction import Redact
from mas_actors.telemetry import names
from mas_actors.telemetry.intervals import Interval, Intervals, name_of_call
from mas_stores import WAITING, Store, StoreError

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from mas_actors.telemetry.meters import Meters
    from mas_actors.telemetry.spans import Spans

TAKE_STOCK_EVERY = 5.0
# Exporters hold spans for five seconds by default, and a killed process never sends those.
RESENT_SECONDS = 15.0


class Telemetry:
    """Providers that are not given are the global ones, which a host may set at any time."""

    def __init__(
        self,
        tracer_provider: "TracerProvider | None",
        meter_provider: "MeterProvider | None",
        redact: Redact | None,
        with_payloads: bool | None,
    ) -> None:
        self.spans: Spans | None = None
        self.meters: Meters | None = None
        self._tracer_provider = tracer_provider
        self._meter_provider = meter_provider
        self._redact = redact
        self._with_payloads = _payloads_are_wanted() if with_payloads is None else with_payloads
        self._has_found_tracer = False
        self._active = 0

    def observer_of(self, journal: Journal, created: Event) -> "RunObserver | None":
        self._find_providers()
        if not (self.spans or self.meters):
            return None
        try:
            return RunObserver(journal, created, self.spans, self.meters)
        except Exception:
            _log_fault(journal.run_id)
            return None

    def count_active(self, runs: int) -> None:
        if self.meters:
            self.meters.active.add(runs - self._active)
            self._active = runs

    def count_commit(self, seconds: float) -> None:
        if self.meters:
            self.meters.commits.record(seconds)

    async def take_stock(self, store: Store) -> None:
        while True:
            self._find_providers()
            if self.meters:
                with suppress(StoreError):
                    self.meters.take_stock(await store.counts(("queued", *WAITING)))
            await asyncio.sleep(TAKE_STOCK_EVERY)

    def _find_providers(self) -> None:
        # No provider can have been made without the SDK, so its absence is cheap to tell.
        if not self._has_found_tracer and "opentelemetry.sdk.trace" in sys.modules:
            self._find_tracer()
        if not self.meters and "opentelemetry.sdk.metrics" in sys.modules:
            self._find_meter()

    def _find_tracer(self) -> None:
        from opentelemetry import trace
        from opentelemetry.sdk.trace import Tracer

        from mas_actors.telemetry.spans import Spans

        provider = self._tracer_provider or trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            return
        self._has_found_tracer, tracer = True, provider.get_tracer(names.SCOPE)
        if isinstance(tracer, Tracer):
            self.spans = Spans(tracer, self._redact, with_payloads=self._with_payloads)
        elif not isinstance(tracer, trace.NoOpTracer):
            logger.warning("runs are not traced: pass a `tracer_provider` of OpenTelemetry's SDK")

    def _find_meter(self) -> None:
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider

        from mas_actors.telemetry.meters import Meters

        provider = self._meter_provider or metrics.get_meter_provider()
        if self._meter_provider or isinstance(provider, MeterProvider):
            self.meters = Meters(provider.get_meter(names.SCOPE))


class RunObserver:
    """It sees only what has been committed, so replay shows it nothing twice."""

    def __init__(
        self, journal: Journal, created: Event, spans: "Spans | None", meters: "Meters | None"
    ) -> None:
        self._run_id = journal.run_id
        self._totals = journal.totals
        self._workflow = created.data["workflow"]
        self._intervals = Intervals()
        self._meters = meters
        self._spans = spans and spans.of_run(journal.run_id, created)
        self._perhaps_lost: list[Interval] = []

    def recall(self, events: Iterable[Event]) -> list[Interval]:
        """Takes in what earlier owners did."""
        self._intervals.resumed = self._totals.forgiven
        self._intervals.resumed_at = self._totals.forgiven_at
        return list(self._intervals.add(events))

    async def recall_after_death(self, events: AsyncIterable[Event]) -> None:
        """The dead owner's last spans will be sent again, under the ids that they had."""
        sent: deque[tuple[float, Interval]] = deque()
        has_left = False
        async for event in events:
            if event.kind == "execution.resumed" and not has_left:
                # That owner took over from a dead one too, and sent these again.
                sent = deque((event.time, interval) for _, interval in sent)
            sent += ((event.time, interval) for interval in self.recall([event]))
            has_left = event.kind in ("execution.suspended", "execution.ended")
            is_earlier_try = event.kind == "execution.ended"
            while sent and (is_earlier_try or sent[0][0] < event.time - RESENT_SECONDS):
                sent.popleft()
        self._perhaps_lost = [interval for _, interval in sent]

    def see(self, events: Sequence[Event]) -> None:
        try:
            finished, resent, self._perhaps_lost = self.recall(events), self._perhaps_lost, []
            if self._spans:
                for interval in (*resent, *finished):
                    self._spans.send(interval)
            if self._meters:
                for interval in finished:
                    self._meters.count(interval, self._workflow)
        except Exception:
            _log_fault(self._run_id)

    def inside(self, call: Event) -> AbstractContextManager[None]:
        return self._spans.inside(name_of_call(call)) if self._spans else nullcontext()

    def enter(self, call: Event) -> object:
        return self._spans and self._spans.enter(name_of_call(call))


def _log_fault(run_id: str) -> None:
    RunLog(run_id).exception("telemetry failed, and the run goes on")


def _payloads_are_wanted() -> bool:
    wish = os.environ.get(names.PAYLOADS_VARIABLE, "").strip().lower()
    return wish in ("true", "span_only", "span_and_event")
