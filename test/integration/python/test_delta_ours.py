"""Delta tables that Holonomy makes, with deltalake and Polars as readers."""

import json
import os
import shutil
from pathlib import Path

import holonomy
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from command import Holonomy
from compare import assert_same
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError
from deltas import COUNTRIES, MARKER, ORDERS, by_id, decrypted, drop_commits_before, every_delta_type, only, orders, sql


def land(name, rows):
    Path("landing").mkdir(exist_ok=True)
    Path("landing", f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def run_job(contract=ORDERS, **keys):
    """Loads what has landed into the table t, and returns each source's status."""
    Path("contract.json").write_text(json.dumps(contract))
    job = {"name": "orders", "source": "landing/", "target": "t/", "contract": "contract.json", "table": "delta"}
    Path("jobs.yaml").write_text(json.dumps({"jobs": [job | {"on_change": "replace"} | keys]}))
    report = json.loads(Holonomy().run("run", "jobs.yaml", "--json").stdout)
    return [source["status"] for source in report["sources"]]


@pytest.fixture
def ours():
    """Makes a partitioned table from two sources, and returns its rows."""
    land("a", orders(range(8)))
    land("b", orders(range(8, 16)))
    assert run_job(partition_by=["country"]) == ["loaded", "loaded"]
    return orders(range(16))


def test_plaintext_columns_need_no_keys(ours):
    shutil.rmtree(os.environ["HOME"])
    plain = ["id", "country", "total"]
    want = only(ours, *plain)
    # With no keys, a PyArrow dataset fails on columns that have an encrypted one between them.
    assert by_id(DeltaTable("t").to_pyarrow_table(columns=["id", "country"])) == only(ours, "id", "country")
    assert by_id(sql("SELECT id, country, total FROM t")) == want
    assert pl.scan_delta("t").select(plain).sort("id").collect().to_dicts() == want

    # These go by the log's partition values and statistics.
    found = sql("SELECT id FROM t WHERE total >= 150 OR country IS NULL ORDER BY id")
    assert found["id"].to_pylist() == [2, 6, 10, 14, 15]
    chosen = pl.scan_delta("t").filter(pl.col("country") == COUNTRIES[1], pl.col("total") <= 90)
    assert chosen.select("id").sort("id").collect()["id"].to_list() == [1, 5, 9]
    with pytest.raises(OSError, match="decrypt"):
        DeltaTable("t").to_pyarrow_table(columns=["email"])


def test_deltalake_decrypts_every_kind_of_version(ours):
    loaded = DeltaTable("t").version()
    assert by_id(decrypted()) == ours
    Holonomy().run("table", "compact", "t")
    assert len(DeltaTable("t").file_uris()) == len(COUNTRIES)
    assert by_id(decrypted()) == ours
    land("a", orders([20, 21]))
    assert run_job() == ["replaced", "skipped"]
    assert by_id(decrypted()) == orders([*range(8, 16), 20, 21])
    assert by_id(decrypted(loaded)) == ours
    Holonomy().run("table", "restore", "t", "--to-version", str(loaded))
    assert by_id(decrypted()) == ours
    Holonomy().run("table", "vacuum", "t", "--older-than", "0s")
    assert by_id(decrypted()) == ours
    operations = [commit["operation"] for commit in DeltaTable("t").history()]
    assert operations[:4] == ["VACUUM", "RESTORE", "WRITE", "OPTIMIZE"]


@pytest.mark.parametrize("converted", [False, True], ids=["loaded", "converted"])
@pytest.mark.parametrize("footer", ["plaintext", "encrypted"])
def test_deltalake_filters_columns_that_the_log_has_no_bounds_for(converted, footer, monkeypatch):
    monkeypatch.setenv("HOLONOMY_ENCRYPTION_FOOTER", footer)
    row = {"id": 1, "pay": 5, "note": "n" * 100, "ratio": 0.5}
    types = {"id": "int64", "pay": "int64", "note": "string", "ratio": "float64"}
    columns = [{"name": name, "type": kind, "encrypt": name == "pay"} for name, kind in types.items()]
    land("a", [row, {"id": 2, "ratio": "NaN"}])
    run_job({"name": "pay", "columns": columns}, table="" if converted else "delta")
    Holonomy().run("table", "convert", "t")
    for name, value in row.items():
        assert decrypted(where=ds.field(name) == value).to_pylist() == [row], name


def test_deltalake_reads_a_converted_and_evolved_table():
    land("a", orders(range(8)))
    run_job(partition_by=["country"], table="")
    Holonomy().run("table", "convert", "t")
    land("b", [row | {"note": "new"} for row in orders([8])])
    wider = ORDERS | {"columns": [*ORDERS["columns"], {"name": "note", "type": "string"}]}
    assert run_job(wider) == ["skipped", "loaded"]
    assert by_id(decrypted()) == [row | {"note": "new" if row["id"] == 8 else None} for row in orders(range(9))]


def test_a_directory_that_polars_partitioned_is_converted():
    rows = pl.DataFrame({"id": [1, 2, 3], "year": [2025, 2026, 2026], "region": ["eu", "eu", "us"]})
    rows.write_parquet("t", partition_by=["year", "region"])
    Holonomy().run("table", "convert", "t")
    assert pl.read_delta("t").select(rows.columns).sort("id").equals(rows)


def test_a_null_that_polars_stored_in_a_partition_column_stops_the_conversion():
    Path("t/year=2025").mkdir(parents=True)
    pl.DataFrame({"id": [1, 2], "year": [2025, None]}).write_parquet("t/year=2025/a.parquet")
    assert b"may differ from its directory" in Holonomy().run("table", "convert", "t", code=2).stderr


def test_deltalake_refuses_to_write_ours(ours):
    version = DeltaTable("t").version()
    for change in (
        lambda: write_deltalake("t", pa.Table.from_pylist(orders([99])), mode="append"),
        lambda: DeltaTable("t").delete("country = 'DE'"),
        lambda: DeltaTable("t").optimize.compact(),
    ):
        with pytest.raises(DeltaError, match="holonomyColumnEncryption"):
            change()
    assert DeltaTable("t").version() == version
    assert by_id(holonomy.read("t")) == ours
    assert not [path for path in Path("t").rglob("*") if path.is_file() and MARKER.encode() in path.read_bytes()]


@pytest.mark.parametrize("maker", ["Holonomy", "deltalake"])
def test_job_state_survives_a_checkpoint(ours, maker):
    Holonomy().run("table", "compact", "t")
    appended = []
    if maker == "deltalake":
        DeltaTable("t").create_checkpoint()
    while not (checkpoints := list(Path("t/_delta_log").glob("*.checkpoint.parquet"))):
        assert len(appended) < 10
        appended += orders([100 + len(appended)])
        holonomy.write(pa.Table.from_pylist(appended[-1:]), "t", contract_json=ORDERS)
    assert MARKER not in str(pq.read_table(checkpoints[0]).to_pylist())
    drop_commits_before(DeltaTable("t").version())

    assert by_id(decrypted()) == ours + appended
    assert run_job() == ["skipped", "skipped"]
    land("b", orders([30]))
    assert run_job() == ["skipped", "replaced"]
    assert by_id(holonomy.read("t")) == orders([*range(8), 30]) + appended


def test_python_appends_and_reads_versions(ours):
    loaded = DeltaTable("t").version()
    holonomy.write(pa.Table.from_pylist(orders([16, 17])), "t", purpose="backfill", contract_json=ORDERS)
    with holonomy.Writer("t/", contract_json=ORDERS) as writer:
        writer.write_batch(pl.DataFrame(orders([18, 19])))
        writer.write_batch(pl.DataFrame(orders([20])))
        assert by_id(holonomy.read("t")) == orders(range(18))
    assert by_id(holonomy.read("t")) == by_id(decrypted()) == orders(range(21))
    assert by_id(holonomy.read("t", at_version=loaded)) == ours
    assert by_id(holonomy.scan("t", at_version=loaded + 1).read_all()) == orders(range(18))
    assert holonomy.read("t", at_version=0).shape == (0, len(ORDERS["columns"]))
    with pytest.raises(holonomy.InvalidArgumentError, match="no version"):
        holonomy.read("t", at_version=loaded + 3)


def test_deltalake_reads_every_type():
    table, columns = every_delta_type()
    Path("landing").mkdir()
    with pa.ipc.new_file("landing/a.arrow", table.schema) as file:
        file.write_table(table)
    run_job({"name": "all", "columns": columns})
    assert_same(DeltaTable("t").to_pyarrow_table(), table)
