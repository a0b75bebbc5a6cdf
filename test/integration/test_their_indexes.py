"""--where uses the page indexes and Bloom filters of other writers, and keeps the same rows."""

import duckdb
import keytools
import polars as pl
import pyarrow.parquet as pq
import pytest
from lookups import GROUP_ROWS, PAGE_ROWS, assert_lookups, clustered

PATH = "theirs.parquet"
PAGES = {"row_group_size": GROUP_ROWS, "max_rows_per_page": PAGE_ROWS, "write_page_index": True}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_pyarrow(holonomy, version):
    table = clustered()
    tested = [name for name in table.column_names if name.startswith("c_") and name != "c_boolean"]
    filters = {name: {"ndv": 100, "fpp": 0.001} for name in tested}
    options = {"data_page_version": version, "bloom_filter_options": filters, "use_dictionary": tested[::2]}
    pq.write_table(table, PATH, **PAGES, **options)
    assert_lookups(holonomy, PATH, has_bloom_filters=True, has_page_indexes=True)


def test_pyarrow_encrypted(holonomy):
    table = clustered()
    keys = {"column_keys": {"one": ["n", "c_string", "c_int64", "list.list.element", "filler"]}}
    keytools.encrypt(table, PATH, keys, **PAGES, use_dictionary=["c_string"])
    assert_lookups(holonomy, PATH, has_bloom_filters=False, has_page_indexes=True)


def test_duckdb(holonomy):
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    db.from_arrow(clustered()).create("t")
    db.sql(f"COPY t TO '{PATH}' (ROW_GROUP_SIZE {GROUP_ROWS})")
    assert_lookups(holonomy, PATH, has_bloom_filters=True, has_page_indexes=False)


def test_polars(holonomy):
    frame = pl.DataFrame(clustered(without=["uuid"]))
    frame.write_parquet(PATH, row_group_size=GROUP_ROWS, data_page_size=16 << 10)
    assert_lookups(holonomy, PATH, has_bloom_filters=False, has_page_indexes=True)


def test_polars_counts_nulls_again_for_each_page(holonomy):
    pl.DataFrame({"text": [None, "x"]}).write_parquet(PATH, data_page_size=1)
    assert holonomy.read(PATH, "--where", "text IS NOT NULL")["text"].to_pylist() == ["x"]
