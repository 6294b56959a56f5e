"""Describe files for `simulate --describes`."""

import json
from collections.abc import Iterable
from pathlib import Path

from harness.org import Json


def field(name: str, label: str | None = None, **more: object) -> Json:
    """A text field, unless `more` says otherwise."""
    plain = {"type": "string", "length": 80, "nillable": True, "filterable": True}
    return {"name": name, "label": label or name, **plain, **more}


def write_describe(folder: Path, name: str, fields: Iterable[Json], label: str = "") -> None:
    """The simulator adds `Id`, `IsDeleted` and the three stamps."""
    folder.mkdir(exist_ok=True)
    describe = {"name": name, "label": label or name, "queryable": True, "fields": list(fields)}
    (folder / f"{name}.json").write_text(json.dumps(describe))
