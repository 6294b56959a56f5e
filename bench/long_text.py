"""Work on rows of long text, whose memory must follow neither their size nor their number."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.check import check
from bench.race import race
from bench.results import Result
from bench.sizes import Sizes
from bench.stage import OBJECT, staged

COLUMNS = 10
#: The most that one field holds. An object may have twelve of these.
LONGEST_TEXT = 131_072


def history(folder: Path, sizes: Sizes) -> Iterator[Result]:
    rows = max(sizes.rows * 16 // 1_000, 2)
    empty = max(rows * 3 // 160, 1)
    with staged(folder, rows, COLUMNS) as stage:
        stage.org.add_long_text(OBJECT, 32_000, empty)
        stage.project().run("sync")
        ours = stage.downpour("sync", project=stage.project(history=True))

        def check_history() -> None:
            versions = ours.output / f"{OBJECT}_history"
            check(versions, stage.truth[OBJECT].digest, but=["_valid_from", "_valid_to"])

        runs = race([replace(ours, check=check_history)], sizes.repeats)
    work = f"Turning on `history` for {rows:,} rows of 32 kB, the first {empty:,} empty"
    yield Result("long-history", work, runs)


def reload(folder: Path, sizes: Sizes) -> Iterator[Result]:
    # At full size the column is over 2 GiB, which one Arrow array cannot hold.
    with staged(folder, max(sizes.rows * 17 // 1_000, 1), COLUMNS) as stage:
        truth = stage.truth[OBJECT].digest
        field = stage.org.add_long_text(OBJECT, LONGEST_TEXT)
        stage.project().run("sync")
        project = stage.project(fields=["*", f"!{field}"])
        ours = stage.downpour("resync", OBJECT, project=project, least_rows_read=stage.rows)
        ours = replace(ours, check=lambda: check(project.table(OBJECT), truth, but=[field]))
        runs = race([ours], sizes.repeats)
    work = f"`resync` of {stage.rows:,} rows that leaves out a column of 131 kB"
    yield Result("long-reload", work, runs)


def shared_call(folder: Path, sizes: Sizes) -> Iterator[Result]:
    with staged(folder, max(sizes.rows // 5_000, 1), COLUMNS, copies=4) as stage:
        for name in stage.objects:
            # Seven, since pyarrow parses no row of the dump that is over 1 MB.
            for _ in range(7):
                stage.org.add_long_text(name, LONGEST_TEXT)
        runs = race([stage.downpour("sync")], sizes.repeats)
    yield Result("long-shared", f"First load, 4 objects of {stage.rows:,} rows of 0.9 MB", runs)
