"""Compares a Delta table with the org, value for value, in bounded memory."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from bench.digest import Digest, digest
from harness.readers import stream_by_deltalake


def check(table: Path, truth: Digest, but: Collection[str] = ()) -> None:
    """`but` names columns of the table that `truth` knows nothing of."""
    _digest_of(table, but=but).require(truth, table)


def after_edits(truth: Digest, table: Path, edited: pa.Table) -> Digest:
    """What `truth` becomes once some rows are `edited`. `table` must have passed its check."""
    ids = ", ".join(f"'{id_}'" for id_ in edited["Id"].to_pylist())
    return truth.minus(_digest_of(table, f'"Id" in ({ids})')).plus(digest(edited.schema, [edited]))


def _digest_of(table: Path, where: str = "true", but: Collection[str] = ()) -> Digest:
    batches = stream_by_deltalake(table, where)
    columns = (c for c in batches.schema if c.name not in {"_synced_at", *but})
    return digest(pa.schema(columns), batches)
