"""Renders results as Markdown for people and as JSON for programs."""

import json
from collections import defaultdict
from dataclasses import asdict

from engines import OURS, EngineSpec
from environment import Environment
from figures import TIMES, Figure, Target, verdict
from results import FAR_BEHIND, Results
from workloads import Workload

BLANK = "-"
FEWER_REPEATS = "†"
Row = list[str]


def as_json(results: Results, environment: Environment) -> str:
    document = {
        **asdict(environment),
        "repeats": results.repeats,
        "measurements": [asdict(measurement) for measurement in results.measurements],
        "skips": [asdict(skip) for skip in results.skips],
    }
    return json.dumps(document, indent=2) + "\n"


def as_markdown(results: Results, environment: Environment) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in environment.versions.items())
    all_engines = _all_engines(results)
    footnote = (
        f"{FEWER_REPEATS} Measured fewer times: it is slow, and at least {FAR_BEHIND} times behind "
        "the best peer. `--thorough` repeats it too."
    )
    sections = [
        f"Medians of {results.repeats}. A ratio above 1 means that {OURS.title} is better.",
        _standings(results),
        all_engines,
        footnote if FEWER_REPEATS in all_engines else "",
        _bullets("Failed", _failure_notes(results)),
        _bullets("Skipped", _skip_notes(results)),
        _bullets("Measured on", [environment.hardware, versions]),
    ]
    return "\n\n".join(section for section in sections if section)


def _standings(results: Results) -> str:
    headings = ["Workload", OURS.title, "Best durable peer", "Ratio", "Must", "Goal"]
    rows = [
        _standing(results, workload, target)
        for workload in results.workloads
        for target in workload.targets
    ]
    return _table(headings, rows)


def _standing(results: Results, workload: Workload, target: Target) -> Row:
    figure = target.figure
    ours = results.median(OURS, workload, figure)
    ratio = results.advantage(workload, figure)
    peers = results.peer_medians(workload, figure)
    best = next((f"{title}, {figure.format(value)}" for title, value in peers.items()), BLANK)
    must = _verdict(ratio, target.must)
    if target.ceiling and ours is not None:
        must = f"at most {target.ceiling:g}: {verdict(ours <= target.ceiling)}"
    is_headline = target is workload.targets[0]
    return [
        f"`{workload.name}`: {workload.summary}" if is_headline else f"`{workload.name}`",
        f"{_cell(results, OURS, workload, figure)} {figure.unit}",
        best,
        BLANK if ratio is None else f"**{ratio:.2f}{TIMES}**",
        must,
        _verdict(ratio, target.goal),
    ]


def _verdict(ratio: float | None, bar: float | None) -> str:
    if bar is None:
        return BLANK
    return f"{bar:g}{TIMES}" if ratio is None else f"{bar:g}{TIMES}: {verdict(ratio >= bar)}"


def _all_engines(results: Results) -> str:
    titles = [
        engine.title if engine.durable else f"{engine.title} (not durable)"
        for engine in results.engines
    ]
    rows = [
        [
            f"`{workload.name}`, {target.figure.unit}",
            *(_cell(results, engine, workload, target.figure) for engine in results.engines),
        ]
        for workload in results.workloads
        for target in workload.targets
    ]
    return _table(["Workload", *titles], rows)


def _cell(results: Results, engine: EngineSpec, workload: Workload, figure: Figure) -> str:
    median = results.median(engine, workload, figure)
    failures = results.failures(engine, workload)
    if median is None:
        return "failed" if failures else BLANK
    value = figure.format(median)
    if len(results.attempts(engine, workload)) < results.repeats:
        value += FEWER_REPEATS
    return f"{value} ({len(failures)} failed)" if failures else value


def _table(headings: Row, rows: list[Row]) -> str:
    alignments = ["---", *("---:" for _ in headings[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, alignments, *rows])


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
