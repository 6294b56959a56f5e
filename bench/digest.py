"""A summary of rows that ignores their order, and changes with any value or its place."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from harness.expected import plain_type

_WRAP = 2**64
# Odd, so that multiplying by it loses nothing of a value's hash.
_WEIGHT = pl.col("Id").hash(seed=1) | 1


@dataclass(frozen=True)
class Digest:
    """For each column, the wrapping sum over the rows of hash(value) x hash(Id).

    polars' hashes differ between its versions, so a digest is never saved.
    """

    types: dict[str, pa.DataType]
    rows: int
    sums: dict[str, int]

    def plus(self, other: "Digest", times: int = 1) -> "Digest":
        sums = {name: (own + times * other.sums[name]) % _WRAP for name, own in self.sums.items()}
        return Digest(self.types, self.rows + times * other.rows, sums)

    def minus(self, other: "Digest") -> "Digest":
        return self.plus(other, -1)

    def require(self, truth: "Digest", what: object) -> None:
        if odd := self.types.items() ^ truth.types.items():
            raise AssertionError(f"{what} and the org differ in the columns {sorted(dict(odd))}")
        if self.rows != truth.rows:
            raise AssertionError(f"{what} has {self.rows:,} rows, and the org {truth.rows:,}")
        if wrong := [name for name in truth.sums if self.sums[name] != truth.sums[name]]:
            raise AssertionError(f"{what} differs from the org in {', '.join(wrong)}")


def digest(schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch]) -> Digest:
    """Of the columns in `schema`. It holds one part at a time."""
    types = {column.name: plain_type(column.type) for column in schema}
    total = Digest(types, 0, dict.fromkeys(types, 0))
    for part in parts:
        frame = pl.DataFrame(part.select(schema.names))
        weights = frame.select(_WEIGHT).to_series().to_numpy()
        sums = {column.name: int(column.hash().to_numpy() @ weights) for column in frame}
        total = total.plus(Digest(types, len(frame), sums))
    return total
