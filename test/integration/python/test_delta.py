"""Delta tables, with deltalake and Polars on the other side."""

import datetime as dt
import json
import os
import shutil
from decimal import Decimal
from pathlib import Path

import holonomy
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
import pytest
import samples
from command import Holonomy
from compare import assert_same
from deltalake import DeltaTable, QueryBuilder, TableFeatures, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError

MARKER = "zqmarker"
COUNTRIES = ["DE", "a/b c=d%20", None, "日本"]
ORDERS = {
    "name": "orders",
    "columns": [
        {"name": "id", "type": "int64", "required": True},
        {"name": "country", "type": "string"},
        {"name": "email", "type": "string", "tags": ["pii"]},
        {
            "name": "address",
            "type": "struct",
            "fields": [{"name": "city", "type": "string"}, {"name": "street", "type": "string", "key_id": "post"}],
        },
        {"name": "total", "type": "int64"},
    ],
}
DELTA_TYPES = [
    *("boolean", "int8", "int16", "int32", "int64", "float32", "float64", "string", "binary", "date32"),
    *("decimal_1", "decimal_9", "decimal_10", "decimal_18", "decimal_19", "decimal_38", "timestamp_us", "utc_us"),
    *("list", "list_of_lists", "list_of_structs", "full_list", "full_struct", "map_of_lists"),
]


def orders(ids):
    return [
        {
            "id": i,
            "country": COUNTRIES[i % len(COUNTRIES)],
            "email": f"{MARKER}{i}@example.com",
            "address": {"city": f"city {i}", "street": f"{MARKER} road {i}"},
            "total": 10 * i,
        }
        for i in ids
    ]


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


def by_id(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def only(rows, *columns):
    return [{column: row[column] for column in columns} for row in rows]


def sql(query):
    return pa.table(QueryBuilder().register("t", DeltaTable("t")).execute(query).read_all())


def decrypted(version=None, where=None):
    factory = pe.CryptoFactory(holonomy.KmsClient)
    decryption = ds.ParquetDecryptionConfig(factory, pe.KmsConnectionConfig(), pe.DecryptionConfiguration())
    options = ds.ParquetFragmentScanOptions(decryption_config=decryption)
    dataset = DeltaTable("t", version=version).to_pyarrow_dataset()
    return dataset.to_table(filter=where, fragment_scan_options=options)


def drop_commits_before(version):
    for commit in Path("t/_delta_log").glob("*.json"):
        if int(commit.stem) < version:
            commit.unlink()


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


def every_delta_type():
    table, columns = samples.every_type()
    columns = [column for name in DELTA_TYPES for column in columns if column["name"] == name]
    return table.select(DELTA_TYPES).slice(0, 300), columns


def test_deltalake_reads_every_type():
    table, columns = every_delta_type()
    Path("landing").mkdir()
    with pa.ipc.new_file("landing/a.arrow", table.schema) as file:
        file.write_table(table)
    run_job({"name": "all", "columns": columns})
    assert_same(DeltaTable("t").to_pyarrow_table(), table)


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
