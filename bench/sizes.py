"""How large the benchmark's work is, and the flags that set it."""

import argparse
from dataclasses import dataclass, field, fields
from typing import Any

WIDE_COLUMNS = 500
LARGE_TIMES_ROWS = 10
IDLE_OBJECTS = 50


def _flag(default: int, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Sizes:
    rows: int = _flag(1_000_000, "rows in the org; the other orgs are sized by it")
    columns: int = _flag(60, "columns of mixed types")
    changes: int = _flag(1_000, "scattered rows that change")
    repeats: int = _flag(3, "runs to take the median of; the large org has one")
    objects: int = _flag(200, "objects that share the rows in `many`")
    rest_rows: int = _flag(50_000, "the most rows in `rest`")
    edits: int = _flag(300, "edits in `latency`")
    seconds: int = _flag(120, "the time over which they are made")


def add_flags(parser: argparse.ArgumentParser) -> None:
    for size in fields(Sizes):
        flag = "--" + size.name.replace("_", "-")
        meaning = f"{size.metadata['help']} (default {size.default:,})"
        parser.add_argument(flag, type=positive, default=size.default, metavar="N", help=meaning)


def from_flags(arguments: argparse.Namespace) -> Sizes:
    return Sizes(**{size.name: getattr(arguments, size.name) for size in fields(Sizes)})


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return number
