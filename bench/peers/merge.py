"""deltalake's MERGE of rows that are already fetched and typed.

Usage: merge.py ROWS.arrow TABLE
"""

import sys

import pyarrow as pa
from deltalake import DeltaTable

from bench.peers import do_without_pandas

if __name__ == "__main__":
    do_without_pandas()
    rows, table = sys.argv[1:]
    source = pa.ipc.open_file(rows).read_all()
    # With a source that is not streamed, deltalake can skip files by the source's bounds.
    merge = DeltaTable(table).merge(
        source, 'old."Id" = new."Id"', source_alias="new", target_alias="old", streamed_exec=False
    )
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
