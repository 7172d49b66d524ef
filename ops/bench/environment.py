"""The hardware and software that the figures were measured on."""

import os
import platform
import sqlite3
import subprocess
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from engines import EngineSpec

MISSING = "not installed"


@dataclass(frozen=True)
class Environment:
    hardware: str
    versions: dict[str, str]


def describe_environment(engines: list[EngineSpec]) -> Environment:
    versions = {"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
    for engine in engines:
        for distribution in engine.distributions:
            versions[distribution] = _distribution_version(distribution)
        if engine.program:
            versions[engine.program] = _program_version(engine.program)
    return Environment(_hardware(), versions)


def _hardware() -> str:
    cores = len(os.sched_getaffinity(0))
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    # Worth naming because a commit costs nothing on tmpfs, the usual /tmp of some systems.
    file_system = _output_of("df", "--output=fstype", tempfile.gettempdir()).split()[-1]
    return (
        f"{_processor()}, {cores} cores, {memory_gib:.0f} GiB of memory, "
        f"{platform.system()} {platform.release()}, databases on {file_system}"
    )


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == "model name":
            return value.strip()
    return platform.machine()


def _distribution_version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return MISSING


def _program_version(program: str) -> str:
    try:
        return _output_of(program, "--version").removeprefix(f"{program} version ")
    except FileNotFoundError:
        return MISSING


def _output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()
