"""Compares a Delta table with the org, value for value, in bounded memory."""

from pathlib import Path

import pyarrow as pa

from bench.digest import Digest, digest
from harness.readers import stream_by_deltalake


def check(table: Path, truth: Digest) -> None:
    _digest_of(table).require(truth, table)


def after_edits(truth: Digest, table: Path, edited: pa.Table) -> Digest:
    """What `truth` becomes once some rows are `edited`. `table` must have passed its check."""
    ids = ", ".join(f"'{id_}'" for id_ in edited["Id"].to_pylist())
    return truth.minus(_digest_of(table, f'"Id" in ({ids})')).plus(digest(edited.schema, [edited]))


def _digest_of(table: Path, where: str = "true") -> Digest:
    batches = stream_by_deltalake(table, where)
    return digest(pa.schema(c for c in batches.schema if c.name != "_synced_at"), batches)
