"""DuckDB and Polars read and filter the plaintext columns of an encrypted file, with no keys.

Both skip row groups by their statistics, so a wrong minimum or maximum loses rows. DuckDB also goes by
Bloom filters.
"""

import functools
import math
import operator
import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from compare import assert_same
from samples import KINDS, Kind, every_encoding

ROWS = 4000
OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge, ">": operator.gt}

FILTERED = {
    name: KINDS[name]
    for name in [
        *("boolean", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"),
        *("decimal_9", "decimal_18", "decimal_19", "decimal_38", "string", "binary"),
        *("date32", "time_us", "timestamp_ms", "timestamp_us", "timestamp_ns", "utc_us"),
    ]
} | {
    # Some are too long for a footer, and all are alike in their first bytes.
    "long_string": Kind({"type": "string"}, pa.string(), lambda r: "é" * r.randrange(100, 140) + r.choice("az京🙂")),
}


def connect():
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


def write_beside_a_secret(holonomy, table, columns, *args, **settings):
    table = table.append_column("secret", pa.repeat("hidden", len(table)))
    return holonomy.write(table, [*columns, {"name": "secret", "type": "string", "tags": ["pii"]}], *args, **settings)


@functools.cache
def clustered(name):
    """Returns a table whose values are nearly sorted, so that most row groups can be skipped."""
    kind, rng = FILTERED[name], random.Random(3)
    values = pa.array(kind.edges + [kind.draw(rng) for _ in range(ROWS)], kind.type).sort()
    order = sorted(range(len(values)), key=lambda i: i + rng.randrange(50))
    order = [None if i % 13 == 5 and 0 < i < len(order) - 100 else at for i, at in enumerate(order)]
    order[1000:1000] = [None] * 1500  # some row groups hold only nulls
    if pa.types.is_floating(kind.type):
        order.insert(300, len(values) - 1)  # a NaN among small numbers
    return pa.table({"row": range(len(order)), "value": values.take(pa.array(order))})


def write_clustered(holonomy, name):
    table = clustered(name)
    columns = [{"name": "row", "type": "int64"}, {"name": "value", "lookup": True} | FILTERED[name].spec]
    path = write_beside_a_secret(holonomy, table, columns, write_row_group_size="8KiB")
    assert pq.read_metadata(path).num_row_groups > 8
    return table, path


def probes(table):
    """Returns values from both ends and all through the column, as arrays of one."""
    values = table["value"].combine_chunks().drop_null().unique().sort()
    spread = {0, 1, *range(0, len(values), max(1, len(values) // 6)), len(values) - 2, len(values) - 1}
    return [values[i : i + 1] for i in sorted(spread)]


def expected_rows(table, compare, probe):
    """Filters as both engines define it: NaN equals itself, and is greater than any number."""

    def keys(array):
        if pa.types.is_temporal(array.type):
            array = array.cast(f"int{array.type.bit_width}")
        nan = (1, 0)
        return [
            v if v is None else nan if isinstance(v, float) and math.isnan(v) else (0, v) for v in array.to_pylist()
        ]

    [wanted] = keys(probe)
    return [row for row, key in enumerate(keys(table["value"])) if key is not None and compare(key, wanted)]


@pytest.mark.parametrize("name", FILTERED)
def test_duckdb_filters(holonomy, name):
    table, path = write_clustered(holonomy, name)
    with connect() as db:

        def rows(condition):
            return [row for (row,) in db.sql(f"SELECT row FROM '{path}' WHERE {condition} ORDER BY row").fetchall()]

        for probe in probes(table):
            db.register("probe", pa.table({"value": probe}))
            db.execute("SET VARIABLE probe = (SELECT value FROM probe)")  # a constant, which can be pushed down
            for symbol, compare in OPERATORS.items():
                want = expected_rows(table, compare, probe)
                assert rows(f"value {symbol} getvariable('probe')") == want, f"{symbol} {probe}"
        assert len(rows("value IS NULL")) == table["value"].null_count
        assert len(rows("value IS NOT NULL")) == len(table) - table["value"].null_count


@pytest.mark.parametrize("name", ["float16", "decimal_76"])
def test_duckdb_finds_a_value_that_it_reads_as_a_wider_float(holonomy, name):
    table = pa.table({"value": pa.array([1.0, 5.0, 7.0]).cast(KINDS[name].type)})
    path = holonomy.write(table, [{"name": "value", "lookup": True} | KINDS[name].spec])
    with connect() as db:
        assert db.sql(f"SELECT value FROM '{path}' WHERE value = 5").fetchall() == [(5,)]


# Polars finds no rows when it filters a scan on microsecond times, in PyArrow's files too.
@pytest.mark.parametrize("name", [name for name in FILTERED if name != "time_us"])
def test_polars_filters(holonomy, name):
    table, path = write_clustered(holonomy, name)
    value = pl.col("value")

    def rows(condition):
        return pl.scan_parquet(path).filter(condition).select("row").collect()["row"].to_list()

    for probe in probes(table):
        series = pl.Series(probe)
        constant = pl.lit(series.to_physical()[0] if name == "timestamp_ns" else series[0], dtype=series.dtype)
        for symbol, compare in OPERATORS.items():
            assert rows(compare(value, constant)) == expected_rows(table, compare, probe), f"{symbol} {probe}"
    assert len(rows(value.is_null())) == table["value"].null_count
    assert len(rows(value.is_not_null())) == len(table) - table["value"].null_count


@pytest.mark.parametrize("name", [name for name in FILTERED if name != "long_string"])
def test_statistics_are_present_and_tight(holonomy, name):
    """The filters above would also pass on a file with no statistics."""
    table, path = write_clustered(holonomy, name)
    metadata, start, with_extremes = pq.read_metadata(path), 0, 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values, statistics = table["value"][start : start + group.num_rows], group.column(1).statistics
        start += group.num_rows
        assert statistics.null_count == values.null_count
        if statistics.has_min_max:
            with_extremes += 1
            if pa.types.is_temporal(values.type):
                values, got = values.cast(f"int{values.type.bit_width}"), [statistics.min_raw, statistics.max_raw]
            else:
                got = [statistics.min, statistics.max]
            assert got == [pc.min(values).as_py(), pc.max(values).as_py()]
    assert with_extremes > metadata.num_row_groups / 2


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd"])
def test_every_encoding(holonomy, codec):
    table, columns = every_encoding()
    path = write_beside_a_secret(holonomy, table, columns, "--compression", codec, write_row_group_size="32MiB")

    with connect() as db:
        assert_same(db.sql(f"SELECT * EXCLUDE secret FROM '{path}'").to_arrow_table().cast(table.schema), table)
    assert_same(pl.read_parquet(path, columns=table.column_names).to_arrow().cast(table.schema), table)


def test_an_encrypted_column_cannot_be_read(holonomy):
    _, path = write_clustered(holonomy, "int32")

    with connect() as db, pytest.raises(duckdb.Error):
        db.sql(f"SELECT secret FROM '{path}'").fetchall()
    with pytest.raises(pl.exceptions.PolarsError):
        pl.read_parquet(path, columns=["secret"])
