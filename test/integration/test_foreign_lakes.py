"""Holonomy encrypts, and erases from, plaintext lakes that PyArrow and DuckDB wrote."""

import json
from pathlib import Path

import keytools
import lakes
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from compare import assert_same
from samples import encrypted, every_type
from test_readers_with_no_keys import connect


def write_with_duckdb():
    connection = connect()
    connection.register("people", lakes.PEOPLE)
    for codec in "uncompressed", "snappy", "gzip", "brotli", "lz4_raw", "zstd":
        for version in "V1", "V2":
            path = lakes.new_file(f"{codec}-{version}")
            connection.execute(f"COPY people TO '{path}' (COMPRESSION {codec}, PARQUET_VERSION {version})")


def bloom_filters():
    query = "SELECT DISTINCT path_in_schema FROM parquet_metadata('lake/*/*') WHERE bloom_filter_offset IS NOT NULL"
    return {name for (name,) in connect().execute(query).fetchall()}


@pytest.fixture(params=[lakes.write_with_pyarrow, write_with_duckdb], ids=["pyarrow", "duckdb"])
def lake(request):
    request.param()
    lakes.assert_searchable()
    assert bloom_filters() & {"email", "plan"}


def read_with_duckdb(columns, where="true"):
    return connect().execute(f"SELECT {columns} FROM 'lake/*/*.parquet' WHERE {where}").to_arrow_table()


@pytest.mark.usefixtures("lake")
def test_encrypt_and_then_erase(holonomy):
    lakes.encrypt()
    assert not bloom_filters() & {"email", "plan"}
    lakes.assert_each_part_is(lakes.read_with_pyarrow(), lakes.PEOPLE)
    lakes.assert_each_part_is(read_with_duckdb("id, visits, part"), lakes.PEOPLE.select(lakes.PLAINTEXT))

    lakes.erase()
    lakes.assert_each_part_is(lakes.read_with_pyarrow(), lakes.KEPT)
    lakes.assert_each_part_is(read_with_duckdb("id, visits, part"), lakes.KEPT.select(lakes.PLAINTEXT))
    holonomy.run("verify", "lake", "--contract", "contract.json", "--deep")


@pytest.mark.usefixtures("lake")
def test_erase_from_plaintext():
    lakes.erase()
    lakes.assert_each_part_is(lakes.read_with_pyarrow(), lakes.KEPT)
    lakes.assert_each_part_is(read_with_duckdb("*"), lakes.KEPT)
    # These go by the new statistics.
    lakes.assert_each_part_is(read_with_duckdb("*", "id >= 598"), lakes.KEPT.filter(ds.field("id") >= 598))
    nulls = lakes.KEPT.filter(ds.field("email").is_null())
    lakes.assert_each_part_is(read_with_duckdb("*", "email IS NULL"), nulls)


def test_a_summary_file_goes():
    lakes.write_with_pyarrow()
    path = "part=none-1.0/data.parquet"
    footer = pq.read_metadata(Path("lake", path))
    footer.set_file_path(path)
    footer.write_metadata_file("lake/_metadata")
    assert lakes.MARKER.encode() in Path("lake/_metadata").read_bytes()

    lakes.encrypt()


@pytest.mark.parametrize(("page_version", "footer"), [("1.0", "encrypted"), ("2.0", "plaintext")])
def test_every_type(holonomy, page_version, footer):
    table, columns = every_type()
    options = {"row_group_size": 1700, "data_page_size": 1024, "write_batch_size": 300}
    pq.write_table(table, "theirs.parquet", data_page_version=page_version, **options)
    want = pq.read_table("theirs.parquet")
    Path("contract.json").write_text(json.dumps({"name": "all", "columns": encrypted(columns)}))

    holonomy.run("encrypt", "theirs.parquet", "--contract", "contract.json", encryption_footer=footer)
    assert_same(keytools.decrypt("theirs.parquet"), want)
    holonomy.run("erase", "theirs.parquet", "--where", "int8 > 64")
    assert_same(keytools.decrypt("theirs.parquet"), want.filter((ds.field("int8") <= 64) | ds.field("int8").is_null()))
