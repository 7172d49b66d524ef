"""`validate` from process start, and the compiling of long files."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

from checks.bench import Bench, show
from checks.interfaces import PROGRAM, SOURCE
from checks.served_tools import increment
from figures import DURATION, WALL_TIME, Readings
from loads import expect
from mas_actors import Engine, load
from meter import Meter

LINES = 10_000
DEPTH = 12
VALIDATE_BAR_MS = 150
COMPILE_BAR_S = 1
COMPILING = "s to compile"
INCREMENT = "tool Increment { input { n: Int } output { n: Int } effect read }"

Program = tuple[list[str], int]
"""Its lines, and its output for an input of 0."""


def workflow(items: list[str], result: str) -> list[str]:
    limits = f"limits {{ activations {LINES} tool_calls {LINES} }}"
    heading = [INCREMENT, "workflow Long {", "input Int", "output Int", limits]
    return [*heading, *items, f"finish with {result}", "}"]


def steps() -> Program:
    items = ["step s0 { call Increment { n: input } save as v0 }"]
    items += [
        f"step s{n} {{ call Increment {{ n: v{n - 1}.n }} save as v{n} }}" for n in range(1, LINES)
    ]
    return workflow(items, f"v{LINES - 1}.n"), LINES


def branches() -> Program:
    items, count = ["let v0 = input"], LINES // 5
    for n in range(count):
        items += [
            f"if v{n} % 2 == 0 {{",
            f"  let v{n + 1} = v{n} + 1",
            "} else {",
            f"  let v{n + 1} = 1 + v{n}",
            "}",
        ]
    return workflow(items, f"v{count}"), count


def declarations() -> Program:
    lines = ["provider Host { type host }"]
    for n in range(LINES // 10):
        lines += [
            f"enum Kind{n} {{ Small Medium Large }}",
            f"schema Item{n} {{",
            f"  kind: Kind{n}  name: String  price: Decimal",
            f"  related: List<Item{n // 2}> optional",
            "}",
            f"/// Describes item {n}.",
            f"agent Clerk{n} {{",
            f'  provider Host  model "small"  system "Describe the item."  output Item{n}',
            "  tools { allow Increment }  limits { model_calls 5 }",
            "}",
        ]
    return lines + workflow([], "input + 1"), 1


def expressions() -> Program:
    """Each line holds a level of an expression, which adds one to what it encloses."""
    items, count = ["let v0 = input"], LINES // (DEPTH + 2)
    for n in range(count):
        levels = [f"1 + (if v{n} < 0 and input != 1 then -1 else"] * DEPTH
        items += [f"let v{n + 1} =", *levels, f"v{n}{')' * DEPTH}"]
    return workflow(items, f"v{count}"), count * DEPTH


class UnusedModel:
    async def complete(self, request: object) -> None:
        raise NotImplementedError


async def compile_and_run(shape: Callable[[], Program], database: Path) -> Readings:
    lines, output = shape()
    source, meter = database.with_name("long.mail"), Meter()
    source.write_text("\n".join(lines))
    started = perf_counter()
    compiled = load(source)
    seconds = perf_counter() - started
    engine = Engine(database, tools=[increment], providers={"Host": UnusedModel()})
    async with engine, meter.running():
        expect("output", await engine.run(compiled, 0), output)
    return {COMPILING: seconds} | meter.readings


async def validate(database: Path) -> Readings:
    started = perf_counter()
    done = subprocess.run([PROGRAM, "validate", SOURCE], capture_output=True, check=True)
    elapsed = perf_counter() - started
    expect("a word of success", b"is valid" in done.stdout + done.stderr, True)
    return {DURATION.unit: 1000 * elapsed}


def compiler(bench: Bench) -> None:
    """The compiler"""
    # The first start after a change also compiles Python's sources.
    bench.job(validate)()
    took = bench.median(bench.job(validate))[DURATION.unit]
    bar = f"under {VALIDATE_BAR_MS} ms"
    show("validate, from process start", f"{took:.0f} ms", bar, took < VALIDATE_BAR_MS)

    for shape in (steps, branches, declarations, expressions):
        what = f"{LINES:,} lines of {shape.__name__}"
        found = bench.median(bench.job(partial(compile_and_run, shape)))
        bench.stalls[f"first run of {what}"] = found
        figure = f"{found[COMPILING]:.2f} s (and {found[WALL_TIME.unit]:.2f} s for its first run)"
        show(what, figure, f"under {COMPILE_BAR_S} s", found[COMPILING] < COMPILE_BAR_S)
