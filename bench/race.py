"""Runs clients in turn on the same work, and checks each of their outputs."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import Cost, measure
from harness.org import Org


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    #: The folder that it writes in.
    output: Path
    #: Raises if the output is wrong.
    check: Callable[[], None]
    #: None for a client that needs no org.
    org: Org | None
    #: So that work which was skipped cannot pass for work done quickly.
    least_rows_read: int = 0


def race(contenders: Sequence[Contender], repeats: int) -> dict[str, list[Cost]]:
    """Contenders take turns, so that a busy spell on the machine falls on all of them.

    Each run starts from the output as it is now, and the last run's output stays.
    """
    runs: dict[str, list[Cost]] = {contender.name: [] for contender in contenders}
    with TemporaryDirectory(prefix="downpour-bench-") as starts:
        for turn in range(repeats):
            for contender in contenders:
                start = Path(starts) / contender.name
                if turn:
                    _copy(start, contender.output)
                elif repeats > 1:
                    _copy(contender.output, start)
                runs[contender.name].append(_run(contender))
    return runs


def _run(contender: Contender) -> Cost:
    def served() -> int:
        return int(contender.org.stats()["rows_served"]) if contender.org else 0

    contender.output.mkdir(parents=True, exist_ok=True)
    before = served()
    cost = measure(contender.command, contender.org, contender.output)
    print(f"  {contender.name}: {cost.cpu_seconds:.2f} s of CPU", file=sys.stderr)
    if (read := served() - before) < contender.least_rows_read:
        raise AssertionError(f"{contender.name} read {read} of {contender.least_rows_read} rows")
    contender.check()
    return cost


def _copy(source: Path, destination: Path) -> None:
    """Makes `destination` like `source`, which may be absent."""
    if destination.exists():
        shutil.rmtree(destination)
    if source.exists():
        shutil.copytree(source, destination, copy_function=_link_or_copy)


def _link_or_copy(source: str, destination: str) -> None:
    # Data files are large, and Delta never changes one.
    is_data = source.endswith(".parquet") and "_delta_log" not in source
    (os.link if is_data else shutil.copy2)(source, destination)
