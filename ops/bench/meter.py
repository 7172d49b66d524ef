"""What a stretch of work costs this process: time, memory and the event loop's longest stall."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter, process_time, thread_time

from figures import ADDED_MEMORY, CPU_TIME, STALL, STALL_CPU, WALL_TIME, Readings

PROBE_INTERVAL_S = 0.005


class Meter:
    probing = False
    """Whether to watch for stalls. Comparisons leave it off, since the probe is work too."""

    def __init__(self) -> None:
        self.readings: Readings = {}
        self._longest_stall_s = 0.0
        self._busiest_s = 0.0

    @property
    def seconds(self) -> float:
        return self.readings[WALL_TIME.unit]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        memory_kb = _memory_kb("VmRSS")
        if self.probing:
            self._schedule_probe()
        started, cpu_started = perf_counter(), process_time()
        try:
            yield
        finally:
            self.readings[WALL_TIME.unit] = perf_counter() - started
            self.readings[CPU_TIME.unit] = process_time() - cpu_started
            self.readings[ADDED_MEMORY.unit] = (_memory_kb("VmHWM") - memory_kb) / 1024
            if self.probing:
                self._probe.cancel()
                self._note_lateness()
                self.readings[STALL.unit] = self._longest_stall_s * 1000
                self.readings[STALL_CPU.unit] = self._busiest_s * 1000

    def _schedule_probe(self) -> None:
        self._probe_due = perf_counter() + PROBE_INTERVAL_S
        self._cpu_at_last_probe = thread_time()
        self._probe = asyncio.get_running_loop().call_later(PROBE_INTERVAL_S, self._on_probe)

    def _on_probe(self) -> None:
        self._note_lateness()
        self._schedule_probe()

    def _note_lateness(self) -> None:
        self._longest_stall_s = max(self._longest_stall_s, perf_counter() - self._probe_due)
        # Unlike lateness, this does not grow when other processes take the processor.
        self._busiest_s = max(self._busiest_s, thread_time() - self._cpu_at_last_probe)


def resident_kb() -> int:
    gc.collect()
    return _memory_kb("VmRSS")


def _memory_kb(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0])
