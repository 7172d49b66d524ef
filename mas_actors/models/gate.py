"""Holds one engine's requests to a provider within its concurrency and its rates."""

import asyncio
from collections import deque

from attrs import define

from mas_actors.surroundings import monotonic
from mas_compiler import ir

MINUTE = 60.0


@define
class Admission:
    """One request. `tokens` is an estimate until the request has ended."""

    at: float
    tokens: int
    is_recent: bool = True


class Gate:
    """Requests pass in the order in which they came."""

    def __init__(self, pace: ir.Paced) -> None:
        self._pace = pace
        self._slots = asyncio.Semaphore(pace.concurrency) if pace.concurrency else None
        self._line = asyncio.Lock()
        self._recent: deque[Admission] = deque()
        self._recent_tokens = 0

    async def enter(self, tokens: int) -> Admission:
        if self._slots:
            await self._slots.acquire()
        try:
            async with self._line:
                while wait := self._time_to_wait(tokens):
                    await asyncio.sleep(wait)
        except BaseException:
            self._free_slot()
            raise
        admission = Admission(monotonic(), tokens)
        self._recent.append(admission)
        self._recent_tokens += tokens
        return admission

    def leave(self, admission: Admission, tokens_used: int | None) -> None:
        self._free_slot()
        if tokens_used is not None and admission.is_recent:
            self._recent_tokens += tokens_used - admission.tokens
            admission.tokens = tokens_used

    def _free_slot(self) -> None:
        if self._slots:
            self._slots.release()

    def _time_to_wait(self, tokens: int) -> float:
        """A request that is larger than the limit goes when it has the minute to itself."""
        recent, now = self._recent, monotonic()
        while recent and recent[0].at <= now - MINUTE:
            past = recent.popleft()
            past.is_recent = False
            self._recent_tokens -= past.tokens
        most_requests, most_tokens = self._pace.requests_per_minute, self._pace.tokens_per_minute
        has_too_many = most_requests and len(recent) >= most_requests
        is_too_large = most_tokens and self._recent_tokens + tokens > most_tokens
        return recent[0].at + MINUTE - now if recent and (has_too_many or is_too_large) else 0
