"""The simulator's own account of an object's rows, typed as a table should be."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute
import pyarrow.json

from bench.digest import Digest, digest
from harness.expected import column_type, stored_fields
from harness.org import Org

_PART_BYTES = 32 << 20
_ID = re.compile(rb'"id":"(\w+)"')
#: Two quotes, and a comma or a line end.
_CSV_BYTES_A_VALUE = 3


@dataclass(frozen=True)
class Truth:
    digest: Digest
    #: The size of the values as quoted CSV, whichever API then carries them.
    csv_bytes: int


def read_truth(org: Org, name: str) -> Truth:
    """In bounded memory."""
    schema, sizes = schema_of(org, name), []

    def parts() -> Iterator[pa.Table]:
        with org.truth_lines(name) as lines:
            lines.readline()
            while block := lines.read(_PART_BYTES) + lines.readline():
                text = _parse(block, schema)
                sizes.append(sum(map(_csv_bytes, text.drop_columns("_deleted").columns)))
                yield text.cast(schema)

    return Truth(digest(schema, parts()), sum(sizes))


def read_rows(org: Org, name: str, ids: Collection[str]) -> pa.Table:
    """A few rows. The others are passed over unparsed, which is far cheaper."""
    schema, wanted = schema_of(org, name), {id_.encode() for id_ in ids}
    with org.truth_lines(name) as lines:
        lines.readline()
        kept = [line for line in lines if (id_ := _ID.search(line)) and id_[1] in wanted]
    return _parse(b"".join(kept), schema).cast(schema)


def schema_of(org: Org, name: str) -> pa.Schema:
    """A table's columns but for `_synced_at`, which the org knows nothing of."""
    fields = [(field["name"], column_type(field)) for field in stored_fields(org.describe(name))]
    return pa.schema([*fields, ("_deleted", pa.bool_())])


def _parse(lines: bytes, schema: pa.Schema) -> pa.Table:
    """Numbers and times stay text, as the dump spells them."""
    *fields, _ = schema
    values = pa.struct((f.name, f.type if f.type == pa.bool_() else pa.string()) for f in fields)
    parsed = pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines)),
        pyarrow.json.ParseOptions(
            explicit_schema=pa.schema([("deleted", pa.bool_()), ("values", values)]),
            unexpected_field_behavior="ignore",
        ),
    )
    return pa.Table.from_struct_array(parsed["values"]).append_column("_deleted", parsed["deleted"])


def _csv_bytes(column: pa.ChunkedArray) -> int:
    text = pyarrow.compute.sum(pyarrow.compute.binary_length(column.cast(pa.string())), min_count=0)
    return int(text.as_py()) + _CSV_BYTES_A_VALUE * len(column)
