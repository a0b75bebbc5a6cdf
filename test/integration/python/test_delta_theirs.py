"""Delta tables that deltalake makes, which Holonomy reads and changes."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import holonomy
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import Holonomy
from compare import assert_same
from deltalake import DeltaTable, TableFeatures, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError
from deltas import MARKER, ORDERS, by_id, decrypted, drop_commits_before, every_delta_type, only, orders, sql


def test_we_read_every_type():
    table, _ = every_delta_type()
    # deltalake cannot parse its own statistics of the largest decimals.
    write_deltalake("t", table, configuration={"delta.dataSkippingNumIndexedCols": "10"})
    assert_same(holonomy.read("t"), table)


@pytest.mark.parametrize("partition_by", [None, ["country"]], ids=["flat", "partitioned"])
def test_we_read_each_version_that_deltalake_makes(partition_by):
    versions = {}

    def note(rows):
        versions[DeltaTable("t").version()] = rows
        assert by_id(holonomy.read("t")) == rows

    write_deltalake("t", pa.Table.from_pylist(orders(range(8))), partition_by=partition_by)
    note(orders(range(8)))
    write_deltalake("t", pa.Table.from_pylist(orders(range(8, 16))), mode="append")
    note(orders(range(16)))
    DeltaTable("t").delete("id IN (1, 10)")
    kept = orders(i for i in range(16) if i not in (1, 10))
    note(kept)
    assert holonomy.read("t", as_files=True).num_rows > len(kept)

    def widened(row, tags, zip_code):
        return row | {"tags": tags, "address": row["address"] | {"zip": zip_code}}

    added = [widened(row, ["x", "y"], "01067") for row in orders(range(16, 20))]
    write_deltalake("t", pa.Table.from_pylist(added), mode="append", schema_mode="merge")
    rows = [widened(row, None, None) for row in kept] + added
    note(rows)
    assert DeltaTable("t").optimize.compact()["numFilesRemoved"] > 0
    note(rows)
    for version, want in versions.items():
        assert by_id(holonomy.read("t", at_version=version)) == want

    DeltaTable("t").create_checkpoint()
    DeltaTable("t").delete("id = 0")
    DeltaTable("t").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    drop_commits_before(max(versions) + 1)
    assert by_id(holonomy.read("t")) == rows[1:]
    Path("t/_delta_log/_last_checkpoint").unlink()
    assert by_id(holonomy.read("t", where="address.zip = '01067' AND id > 16")) == added[1:]


PARTITION_VALUES = {
    "int32": pa.array([-1, 7, None], pa.int32()),
    "boolean": pa.array([True, False, None]),
    "date": pa.array([dt.date(1969, 12, 31), dt.date(2026, 3, 1), None]),
    "decimal": pa.array([Decimal("1.50"), Decimal("20.00"), None], pa.decimal128(6, 2)),
    "instant": pa.array([1, 1_772_323_200_123_456, None], pa.timestamp("us", "UTC")),
    "wall_clock": pa.array([1, 1_772_323_200_123_456, None], pa.timestamp("us")),
    "digits": pa.array(["007", "1", None]),
}


def test_partition_types_come_from_the_log():
    table = pa.table({"id": [1, 2, 3]} | PARTITION_VALUES)
    write_deltalake("t", table, partition_by=list(PARTITION_VALUES))
    assert_same(holonomy.read("t").sort_by("id"), table)


def test_deltalakes_statistics_spare_files():
    for first in 0, 4, 8:
        write_deltalake("t", pa.Table.from_pylist(orders(range(first, first + 4))), mode="append")
    for uri in DeltaTable("t").file_uris():
        if pq.read_table(uri)["id"][0].as_py() != 4:
            Path(uri).unlink()
    assert by_id(holonomy.read("t", where="id BETWEEN 5 AND 7")) == orders([5, 6, 7])
    with pytest.raises(holonomy.NotFoundError):
        holonomy.read("t", where="id BETWEEN 5 AND 8")


def test_a_foreign_table_is_adopted_only_for_encrypted_columns(caplog):
    def ids(*values):
        return pa.table({"id": values})

    contract = {"name": "ids", "columns": [{"name": "id", "type": "int64"}]}
    write_deltalake("t", ids(1))
    holonomy.write(ids(2), "t", contract_json=contract)
    write_deltalake("t", ids(3), mode="append")
    assert "holonomyColumnEncryption" not in caplog.text

    contract["columns"].append({"name": "email", "type": "string", "encrypt": True})
    holonomy.write(pa.table({"id": [4], "email": [MARKER]}), "t", contract_json=contract)
    assert "holonomyColumnEncryption" in caplog.text
    want = [{"id": i, "email": MARKER if i == 4 else None} for i in (1, 2, 3, 4)]
    assert by_id(holonomy.read("t")) == want
    assert by_id(sql("SELECT id FROM t")) == only(want, "id")
    with pytest.raises(DeltaError, match="holonomyColumnEncryption"):
        write_deltalake("t", pa.table({"id": [5], "email": ["e"]}), mode="append")


@pytest.mark.parametrize("feature", ["DeletionVectors", "ColumnMapping"])
def test_a_reader_feature_is_refused_by_name(feature):
    write_deltalake("t", pa.table({"id": [1]}))
    DeltaTable("t").alter.add_feature(getattr(TableFeatures, feature), allow_protocol_versions_increase=True)
    with pytest.raises(holonomy.HolonomyError, match=f"(?i){feature}"):
        holonomy.read("t")


def write_foreign_history():
    """Leaves values in old files and in a checkpoint, and returns the rows that the table has."""
    options = {"partition_by": ["country"], "writer_properties": WriterProperties(compression="UNCOMPRESSED")}
    rows = orders(range(24))
    rows[6]["email"] = rows[7]["address"] = None
    write_deltalake("t", pa.Table.from_pylist(rows[:12]), **options)
    write_deltalake("t", pa.Table.from_pylist(rows[12:]), mode="append", **options)
    DeltaTable("t").create_checkpoint()
    DeltaTable("t").delete("id = 1", writer_properties=options["writer_properties"])
    return rows[:1] + rows[2:]


def holding(text):
    """Searches every file of the table, and a checkpoint's decoded rows too."""
    found = {path for path in Path("t").rglob("*") if path.is_file() and text.encode() in path.read_bytes()}
    checkpoints = Path("t/_delta_log").glob("*.parquet")
    return found | {path for path in checkpoints if text in str(pq.read_table(path).to_pylist())}


def assert_in_files_log_and_checkpoint(text):
    assert {"".join(path.suffixes) for path in holding(text)} >= {".parquet", ".json", ".checkpoint.parquet"}


def test_a_foreign_table_is_encrypted_and_erased_from():
    rows = write_foreign_history()
    assert_in_files_log_and_checkpoint(MARKER)
    Path("contract.json").write_text(json.dumps(ORDERS))
    encrypt = ["encrypt", "t", "--contract", "contract.json"]

    assert b"holonomyColumnEncryption" in Holonomy().run(*encrypt, "--dry-run").stderr
    Holonomy().run(*encrypt)
    assert not holding(MARKER)
    assert by_id(decrypted()) == rows
    assert by_id(sql("SELECT id, country, total FROM t")) == only(rows, "id", "country", "total")
    with pytest.raises(DeltaError, match="holonomyColumnEncryption"):
        write_deltalake("t", pa.Table.from_pylist(orders([99])), mode="append")
    Holonomy().run("verify", "t", "--contract", "contract.json", "--deep")
    version = DeltaTable("t").version()
    Holonomy().run(*encrypt)
    assert DeltaTable("t").version() == version

    assert holding("city 23")
    Holonomy().run("erase", "t", "--where", f"email = '{MARKER}23@example.com'")
    assert not holding("city 23")
    assert by_id(decrypted()) == rows[:-1]


# deltalake has deleted 1 already, so only the history has it.
@pytest.mark.parametrize("erased", [0, 1], ids=["current", "deleted"])
def test_a_foreign_table_stays_theirs_after_erase(erased):
    rows = [row for row in write_foreign_history() if row["id"] != erased]
    email = f"{MARKER}{erased}@example.com"
    assert_in_files_log_and_checkpoint(email)

    Holonomy().run("erase", "t", "--where", f"email = '{email}'")
    assert not holding(email)
    assert by_id(DeltaTable("t").to_pyarrow_table()) == by_id(sql("SELECT * FROM t")) == rows
    write_deltalake("t", pa.Table.from_pylist(orders([99])), mode="append")
    DeltaTable("t").create_checkpoint()
    assert by_id(DeltaTable("t").to_pyarrow_table()) == by_id(holonomy.read("t")) == rows + orders([99])
