"""Python's deltalake writes to our table between two passes."""

from datetime import timedelta

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness.expected import Expected
from harness.org import simulate
from harness.project import Project
from harness.readers import read_by_deltalake


class Copy:
    def __init__(self, org, folder, vectors, sail):
        self.org, self.sail = org, sail
        self.project = Project(folder, org, ["Contact"], deletion_vectors=vectors)
        self.path = self.project.table("Contact")
        self.expected = Expected(org, "Contact")
        self.sync()

    def sync(self):
        report = self.project.run("sync")["Contact"]
        self.expected.catch_up()
        return report

    def edit_and_sync(self):
        self.org.update("Contact", 10)
        self.org.advance(timedelta(minutes=15))
        return self.sync()

    def verify(self, status):
        return self.project.run("verify", status=status)["Contact"]

    def live_ids(self):
        return sorted(id_ for id_, row in self.expected.rows.items() if not row["_deleted"])

    def assert_exact(self):
        assert self.expected.differences(read_by_deltalake(self.path)) == []
        assert self.expected.differences(self.sail.read(self.path)) == []
        self.verify(status=0)

    def assert_unharmed(self):
        self.assert_exact()
        served = self.org.stats()["rows_served"]
        assert self.edit_and_sync()["changed"] == 10
        assert self.org.stats()["rows_served"] - served < 100, "the object was read again"
        self.assert_exact()

    def assert_repaired_by_sync(self):
        assert self.expected.differences(read_by_deltalake(self.path)) != []
        self.sync()
        self.assert_unharmed()


@pytest.fixture(params=["on", "off"])
def copy(request, tmp_path, sail):
    with simulate("--rows", 200) as org:
        copy = Copy(org, tmp_path, request.param, sail)
        for _ in range(3):
            copy.edit_and_sync()
        yield copy


def test_optimize_does_no_harm(copy):
    # Z-ordering rewrites even a table of one file, and moves rows to new positions.
    assert DeltaTable(copy.path).optimize.z_order(["LastName"])["numFilesRemoved"] > 0
    copy.assert_unharmed()
    DeltaTable(copy.path).optimize.compact()
    copy.assert_unharmed()


@pytest.mark.parametrize("full", [False, True], ids=["lite", "full"])
def test_vacuum_does_no_harm(copy, full):
    DeltaTable(copy.path).optimize.compact()
    removed = DeltaTable(copy.path).vacuum(
        retention_hours=0, enforce_retention_duration=False, dry_run=False, full=full
    )
    assert removed
    copy.assert_unharmed()


def test_polars_reads_our_checkpoint_that_follows_one_without_statistics(tmp_path, sail):
    with simulate("--rows", 200) as org:
        copy = Copy(org, tmp_path, "on", sail)
        copy.edit_and_sync()
        table = DeltaTable(copy.path)
        table.alter.set_table_properties({"delta.checkpoint.writeStatsAsJson": "false"})
        table.create_checkpoint()
        # These commits change no row, so none states the old file's statistics again.
        for number in range(10):
            copy.project = Project(tmp_path, org, ["Contact"], description=str(number))
            copy.sync()

        assert len(list(copy.path.glob("_delta_log/*.checkpoint.parquet"))) == 2
        assert pl.read_delta(str(copy.path)).height == len(copy.expected.rows)
        copy.assert_exact()


def test_a_restore_is_found_and_repaired(copy):
    before = DeltaTable(copy.path).version()
    copy.edit_and_sync()
    # Far enough on that the overlap of the next pass does not mend the rows by chance.
    copy.org.advance(timedelta(hours=1))
    copy.sync()
    DeltaTable(copy.path).restore(before)
    assert copy.verify(status=1)["different"] == 10
    copy.assert_repaired_by_sync()


def test_a_delete_is_found_and_repaired(copy):
    lost = copy.live_ids()[:5]
    DeltaTable(copy.path).delete(f'"Id" in {tuple(lost)}')
    verdict = copy.verify(status=1)
    assert sorted(example["id"] for example in verdict["examples"]) == lost
    assert verdict["missing"] == 5
    copy.assert_repaired_by_sync()


def test_an_update_is_found_and_repaired(copy):
    edited = copy.live_ids()[0]
    DeltaTable(copy.path).update(new_values={"`Title`": "Edited"}, predicate=f"`Id` = '{edited}'")
    examples = copy.verify(status=1)["examples"]
    assert examples == [{"id": edited, "kind": "different", "fields": ["Title"]}]
    copy.assert_repaired_by_sync()


def test_an_appended_second_copy_of_rows_is_found_and_repaired(copy):
    twice = read_by_deltalake(copy.path, f'"Id" in {tuple(copy.live_ids()[:5])}')
    write_deltalake(copy.path, twice, mode="append")
    assert copy.verify(status=1)["extra"] == 5
    copy.assert_repaired_by_sync()


def test_an_appended_row_that_the_org_never_had_is_found_and_flagged(copy):
    model, invented = copy.live_ids()[0], "003000000000000AAA"
    row = read_by_deltalake(copy.path, f"\"Id\" = '{model}'")
    write_deltalake(copy.path, row.set_column(0, "Id", pa.array([invented])), mode="append")
    assert copy.verify(status=1)["examples"] == [{"id": invented, "kind": "extra", "fields": []}]

    # downpour cannot tell it from a row that the org has purged, so it keeps it as deleted.
    flagged = {"Id": invented, "IsDeleted": True, "_deleted": True}
    copy.expected.rows[invented] = copy.expected.rows[model] | flagged
    copy.assert_repaired_by_sync()
