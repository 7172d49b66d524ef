"""Renders results as Markdown for people and as JSON for programs."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass

from engines import OURS, EngineSpec
from environment import Environment
from figures import Figure
from results import Results
from workloads import Workload

BLANK = "-"
Row = list[str]


@dataclass(frozen=True)
class Column:
    results: Results
    workload: Workload
    figure: Figure

    def heading(self) -> str:
        return f"{self.workload.name}, {self.figure.unit}"

    def median(self, engine: EngineSpec) -> float | None:
        return self.results.median(engine, self.workload, self.figure)

    def cell(self, engine: EngineSpec) -> str:
        median = self.median(engine)
        failures = self.results.failures(engine, self.workload)
        if median is None:
            return "failed" if failures else BLANK
        value = self.figure.format(median)
        return f"{value} ({len(failures)} failed)" if failures else value

    def comparison(self, peers: list[EngineSpec]) -> tuple[str, str]:
        """The best of the peers, and our ratio to it."""
        medians = {
            peer.title: median for peer in peers if (median := self.median(peer)) is not None
        }
        if not medians:
            return BLANK, BLANK
        choose = max if self.figure.higher_is_better else min
        best = choose(medians, key=lambda title: medians[title])
        ours = self.median(OURS)
        if ours is None:
            return best, BLANK
        return best, f"**{self.figure.advantage(ours, medians[best]):.2f}**"


def as_json(results: Results, environment: Environment) -> str:
    document = {
        **asdict(environment),
        "repeats": results.repeats,
        "measurements": [asdict(measurement) for measurement in results.measurements],
        "skips": [asdict(skip) for skip in results.skips],
    }
    return json.dumps(document, indent=2) + "\n"


def as_markdown(results: Results, environment: Environment) -> str:
    summaries = [f"{workload.name}: {workload.summary}" for workload in results.workloads]
    versions = ", ".join(f"{name} {version}" for name, version in environment.versions.items())
    sections = [
        f"Medians of {results.repeats}. A ratio above 1 means that {OURS.title} is better.",
        _table(results),
        _bullets("Failed", _failure_notes(results)),
        _bullets("Skipped", _skip_notes(results)),
        _bullets("Workloads", summaries),
        _bullets("Measured on", [environment.hardware, versions]),
    ]
    return "\n\n".join(section for section in sections if section)


def _table(results: Results) -> str:
    columns = [
        Column(results, workload, figure)
        for workload in results.workloads
        for figure in workload.figures
    ]
    peers = [engine for engine in results.engines if engine is not OURS]
    durable_peers = [peer for peer in peers if peer.durable]
    agent_loops = [peer for peer in peers if not peer.durable]
    rows = [
        ["Engine", *(column.heading() for column in columns)],
        ["---", *("---:" for _ in columns)],
        *(_engine_row(engine, columns) for engine in results.engines),
        *_comparison_rows("durable peer", durable_peers, columns),
        *_comparison_rows("non-durable loop", agent_loops, columns),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _engine_row(engine: EngineSpec, columns: list[Column]) -> Row:
    title = engine.title if engine.durable else f"{engine.title} (not durable)"
    return [title, *(column.cell(engine) for column in columns)]


def _comparison_rows(kind: str, peers: list[EngineSpec], columns: list[Column]) -> list[Row]:
    if not peers:
        return []
    best_peers, ratios = zip(*(column.comparison(peers) for column in columns), strict=True)
    return [[f"Best {kind}", *best_peers], [f"**Ratio to best {kind}**", *ratios]]


def _failure_notes(results: Results) -> list[str]:
    notes = []
    for engine in results.engines:
        for workload in results.workloads:
            if failures := results.failures(engine, workload):
                reasons = "; ".join(dict.fromkeys(failures))
                how_often = f"{len(failures)} of {results.repeats}"
                notes.append(f"{engine.name} on {workload.name}, {how_often}: {reasons}")
    return notes


def _skip_notes(results: Results) -> list[str]:
    skipped_workloads: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for skip in results.skips:
        skipped_workloads[skip.engine, skip.reason].append(skip.workload)
    return [
        f"{engine} on {', '.join(workloads)}: {reason}"
        for (engine, reason), workloads in skipped_workloads.items()
    ]


def _bullets(heading: str, items: list[str]) -> str:
    if not items:
        return ""
    return "\n".join([f"{heading}:", "", *(f"- {item}" for item in items)])
