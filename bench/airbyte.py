"""A first load by REST beside Airbyte's source, which writes records to stdout and no table."""

import json
import subprocess
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path

import pyarrow as pa

from bench.digest import digest
from bench.dump import schema_of
from bench.measure import Cost, peer
from bench.race import Contender, race
from bench.results import AIRBYTE, Result
from bench.sizes import Sizes
from bench.stage import OBJECT, Stage, staged
from harness.expected import stored_fields, typed

_ROOT = Path(__file__).parents[1]
_REQUIREMENTS = "bench/peers/airbyte-requirements.txt"
# A full refresh is one query. An incremental read makes one for every 30 days of the org's age.
_STREAM = {"name": OBJECT, "json_schema": {}, "supported_sync_modes": ["full_refresh"]}
_CATALOG = {
    "streams": [{"stream": _STREAM, "sync_mode": "full_refresh", "destination_sync_mode": "append"}]
}


@cache
def airbyte_python() -> str:
    """Installs Airbyte's source on first use."""
    script = f"source scripts/tools.sh && need_python && venv_for {_REQUIREMENTS}"
    return subprocess.check_output(["bash", "-c", script], cwd=_ROOT, text=True).strip()


def beside_airbyte(folder: Path, sizes: Sizes) -> Iterator[Result]:
    with staged(folder / "start", 1, sizes.columns) as stage:
        yield Result("rest-start", "The same with one row: start-up", _race(stage, sizes))
    with staged(folder / "load", min(sizes.rows, sizes.rest_rows), sizes.columns) as stage:
        runs = _race(stage, sizes)
        api = "Bulk API 2.0" if stage.org.stats()["bulk_jobs"] else "REST"
        notes = [f"Airbyte's source chose {api} for this object."]
        yield Result("rest", f"First load by REST, {stage.shape}", runs, stage.csv_mb, notes=notes)


def _race(stage: Stage, sizes: Sizes) -> dict[str, list[Cost]]:
    ours, theirs = stage.downpour("sync", project=stage.project(api="rest")), _airbyte(stage)
    try:
        return race([ours, theirs], sizes.repeats)
    except RuntimeError as error:
        # Airbyte's errors go to stdout, among its records.
        for stdout in theirs.output.glob("*.jsonl"):
            error.add_note(stdout.read_text()[-5000:])
        raise


def _airbyte(stage: Stage) -> Contender:
    keys = ("client_id", "client_secret", "refresh_token")
    login = {key: stage.org.credentials[key] for key in keys}
    config, catalog = stage.folder / "config.json", stage.folder / "catalog.json"
    config.write_text(json.dumps(login | {"start_date": "2000-01-01T00:00:00Z"}))
    catalog.write_text(json.dumps(_CATALOG))
    records = stage.folder / "airbyte" / "stdout.jsonl"
    arguments = ["read", "--config", config, "--catalog", catalog]
    command = peer("airbyte_read", stage.org.url, records, *arguments, python=airbyte_python())
    return Contender(AIRBYTE, command, records.parent, lambda: _check(stage, records), stage.org)


def _check(stage: Stage, records: Path) -> None:
    fields, schema = stored_fields(stage.org.describe(OBJECT)), schema_of(stage.org, OBJECT)
    with records.open() as lines:
        messages = (json.loads(line, parse_float=Decimal) for line in lines)
        sent = (message["record"]["data"] for message in messages if message["type"] == "RECORD")
        rows = [
            {field["name"]: typed(field, row.get(field["name"])) for field in fields}
            | {"_deleted": row["IsDeleted"]}
            for row in sent
        ]
    found = digest(schema, [pa.Table.from_pylist(rows, schema)])
    found.require(stage.truth[OBJECT].digest, "Airbyte's output")
