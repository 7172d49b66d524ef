"""Command-line options that are checked before minutes are spent on measuring."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Collection
from pathlib import Path


def parser_for(manual: str | None) -> ArgumentParser:
    return ArgumentParser(description=manual, formatter_class=RawDescriptionHelpFormatter)


def add_selection(
    parser: ArgumentParser, option: str, names: Collection[str], default: Collection[str]
) -> None:
    shown = "all" if len(default) == len(names) else " ".join(default)
    parser.add_argument(
        option,
        nargs="+",
        choices=list(names),
        default=list(default),
        metavar="NAME",
        help=f"any of {', '.join(names)} (default: {shown})",
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("must be a whole number, at least 1")
    return int(text)


def new_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir():
        raise ArgumentTypeError(f"{path} is a folder")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"there is no folder {path.parent}")
    return path
