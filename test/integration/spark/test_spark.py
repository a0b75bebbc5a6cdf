"""Spark reads what Holonomy writes, and the reverse, through the KMS client in clients/spark."""

import json
import shutil
from collections import Counter
from decimal import Decimal
from itertools import cycle
from pathlib import Path

import lakes
import lookups
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from compare import assert_same
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import functions
from samples import KINDS, encrypted, every_encoding, every_type

FOOTERS = {"plaintext": b"PAR1", "encrypted": b"PARE"}
SPARK_ERRORS = (Py4JJavaError, PySparkException)

# The types that Spark lacks, and what a schema can read each as.
LACKING = {
    "float16": "binary",
    "uuid": "binary",
    "decimal_39": "binary",
    "decimal_76": "binary",
    "time_s": "int",
    "time_ms": "int",
    "time_us": "bigint",
    "time_ns": "bigint",
    "timestamp_ns": "bigint",
    "utc_ns": "bigint",
}


@pytest.fixture
def kms_calls(home):
    """Counts the calls that Spark has made during this test, by action and master key."""
    log = home / "audit.jsonl"
    log.touch()
    start = log.stat().st_size

    def count():
        records = [r for r in map(json.loads, log.read_bytes()[start:].splitlines()) if r["outcome"] == "intent"]
        assert {r["purpose"] for r in records} == {"a report"}
        return Counter((r["action"], *r["key_ids"]) for r in records)

    return count


def at(path):
    """Makes a path absolute, since the JVM has a working directory of its own."""
    return str(Path(path).absolute())


def load(holonomy, rows, columns, source="rows.jsonl", **settings):
    """Runs a job that partitions the rows by their column `part`."""
    job = {"name": "a", "source": source, "target": "lake/", "contract": "contract.json", "partition_by": ["part"]}
    Path(source).write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    Path("contract.json").write_text(json.dumps({"name": "sample", "columns": columns}))
    Path("jobs.yaml").write_text(json.dumps({"jobs": [job]}))
    holonomy.run("run", "jobs.yaml", **settings)
    return at("lake")


def assert_same_values(got, want):
    """Compares after a lossless cast, since Spark has fewer types than Arrow and makes every field nullable."""
    assert_same(got, pa.table({name: want[name].cast(got[name].type) for name in want.column_names}))


def only(names):
    table, columns = every_type()
    columns = [c for c in columns if c["name"].removesuffix("_few") in names]
    return table.select([c["name"] for c in columns]), columns


def every_type_of_spark():
    return only(KINDS.keys() - LACKING.keys())


PARTS = ["DE", "a/b", "a=b", "a b+c", "50%", "%41", "_x.", "__HIVE_DEFAULT_PARTITION__", None]
PEOPLE = [
    {
        "id": i,
        "email": None if i % 7 == 0 else f"{i:04}@é.example",
        "salary": Decimal(i - 900) / 4,
        "address": {"city": f"city {i % 3}", "zip": f"{i % 50:05}"},
        "phones": [f"+{i}", "112"][: i % 3],
        "part": PARTS[i % len(PARTS)],
    }
    for i in range(1800)
]
PEOPLE_COLUMNS = [
    {"name": "id", "type": "int64", "required": True},
    {"name": "email", "type": "string", "key_id": "pii"},
    {"name": "salary", "type": "decimal(12,2)", "key_id": "hr"},
    {
        "name": "address",
        "type": "struct",
        "fields": [{"name": "city", "type": "string"}, {"name": "zip", "type": "string", "key_id": "pii"}],
    },
    {"name": "phones", "type": "list", "items": {"type": "string"}, "key_id": "pii"},
    {"name": "part", "type": "string"},
]
FILTERS = {
    "true": lambda r: True,
    "part = 'a/b'": lambda r: r["part"] == "a/b",
    "part IS NULL": lambda r: r["part"] is None,
    "id BETWEEN 500 AND 520": lambda r: 500 <= r["id"] <= 520,
    "email = '0123@é.example'": lambda r: r["id"] == 123,
    "email IS NULL": lambda r: r["email"] is None,
    "salary < -200.25": lambda r: r["salary"] < Decimal("-200.25"),
    "address.city = 'city 1' AND address.zip = '00007'": lambda r: r["address"] == {"city": "city 1", "zip": "00007"},
    "array_contains(phones, '+5')": lambda r: "+5" in r["phones"],
}


@pytest.mark.parametrize("footer", FOOTERS)
def test_a_partitioned_dataset(spark, holonomy, kms_calls, footer):
    lake = load(holonomy, PEOPLE, PEOPLE_COLUMNS, encryption_footer=footer, write_row_group_size="4KiB")
    assert [p.read_bytes()[-4:] for p in Path(lake).glob("*/*.parquet")] == [FOOTERS[footer]] * len(PARTS)

    people = spark.read.parquet(lake)
    for condition, holds in FILTERS.items():
        got = people.where(condition).toArrow().sort_by("id").to_pylist()
        assert got, condition
        assert got == list(filter(holds, PEOPLE)), condition
    assert kms_calls() == {("unwrap", "default"): 1, ("unwrap", "pii"): 1, ("unwrap", "hr"): 1}


def test_each_run_adds_a_call_for_each_key_that_is_used(spark, holonomy, kms_calls):
    load(holonomy, PEOPLE[:20], PEOPLE_COLUMNS, "monday.jsonl")
    lake = load(holonomy, PEOPLE[20:40], PEOPLE_COLUMNS, "tuesday.jsonl")

    assert len(spark.read.parquet(lake).select("id", "salary").collect()) == 40
    assert kms_calls() == {("unwrap", "default"): 2, ("unwrap", "hr"): 2}


def test_a_missing_key_stops_only_its_column(spark, holonomy, home):
    columns = [{"name": "id", "type": "int64"}, {"name": "secret", "type": "string", "key_id": "lost"}]
    frame = spark.read.parquet(at(holonomy.write(pa.table({"id": [1], "secret": ["a"]}), columns)))
    (key,) = (home / "keyring").glob("lost*")
    key.unlink()

    assert frame.select("id").head().id == 1
    with pytest.raises(SPARK_ERRORS, match=r"KeyAccessDeniedException.* code 4: .*lost"):
        frame.collect()


def partitioned(holonomy, values, kind="string"):
    columns = [{"name": "id", "type": "int64"}, {"name": "part", "type": kind}]
    return load(holonomy, [{"id": i, "part": value} for i, value in enumerate(values)], columns)


def parts(frame):
    return [row.part for row in sorted(frame.collect())]


def test_partition_values_beyond_ascii(spark, holonomy):
    values = ["é", "京🙂", "São Paulo"]
    assert parts(spark.read.parquet(partitioned(holonomy, values))) == values


def test_spark_refuses_an_empty_partition_value(spark, holonomy):
    lake = partitioned(holonomy, ["", "a"])

    with pytest.raises(SPARK_ERRORS, match="Empty partition column value"):
        spark.read.parquet(lake)
    assert spark.read.option("recursiveFileLookup", "true").parquet(lake).count() == 2


@pytest.mark.parametrize(
    ("kind", "values", "guessed"), [("string", ["007", "1"], [7, 1]), ("boolean", [True, False], ["true", "false"])]
)
def test_spark_guesses_a_partitions_type(spark, holonomy, kind, values, guessed):
    lake = partitioned(holonomy, values, kind)

    assert parts(spark.read.parquet(lake)) == guessed
    assert parts(spark.read.schema(f"id bigint, part {kind}").parquet(lake)) == values


@pytest.mark.parametrize("footer", [*FOOTERS, None])
def test_every_type(spark, holonomy, footer):
    table, columns = every_type_of_spark()
    columns = encrypted(columns) if footer else columns
    path = holonomy.write(table, columns, encryption_footer=footer or "", write_row_group_size="256KiB")
    frame = spark.read.parquet(at(path))

    assert_same_values(frame.toArrow(), table)
    renamed = {
        "null": "int",
        "uint8": "smallint",
        "uint16": "int",
        "uint32": "bigint",
        "uint64": "decimal(20,0)",
        "date64": "date",
        "duration_s": "bigint",
        "timestamp_s": "timestamp_ntz",
        "zoned": "timestamp",
    }
    assert renamed.items() <= dict(frame.dtypes).items()


def test_the_types_that_spark_lacks(spark, holonomy):
    for name in LACKING:
        path = at(holonomy.write(*only({name, "int8"})))
        with pytest.raises(SPARK_ERRORS, match=r"TYPE_ILLEGAL|MAX_PRECISION|UNSUPPORTED_TIME"):
            spark.read.parquet(path)

    table, columns = only({*LACKING, "int8"})
    path = at(holonomy.write(table, encrypted(columns)))
    assert_same(spark.read.schema("int8 tinyint").parquet(path).toArrow(), table.select(["int8"]))
    raw = spark.read.schema(", ".join(map(" ".join, LACKING.items()))).parquet(path).toArrow()
    assert_same_values(raw.select(["time_ms", "time_us", "utc_ns"]), table.select(["time_ms", "time_us", "utc_ns"]))
    assert raw["uuid"].to_pylist() == [u and u.bytes for u in table["uuid"].to_pylist()]


@pytest.mark.parametrize("protect", [list, encrypted], ids=["plaintext", "encrypted"])
def test_statistics_do_not_hide_rows(spark, holonomy, protect):
    names = ["int8", "uint32", "uint64", "decimal_9", "decimal_38", "float64", "string", "binary", "date32"]
    table, columns = only(names)
    table = pa.table({name: table[name].sort() for name in names})
    path = holonomy.write(table, protect([c for c in columns if c["name"] in names]), write_row_group_size="16KiB")
    assert pq.read_metadata(path).num_row_groups > 5
    frame = spark.read.parquet(at(path))

    for name in names:
        low, high = table[name][300], table[name][2300]
        outside = pc.or_(pc.less(table[name], low), pc.invert(pc.less(table[name], high)))  # NaN is greatest
        bounds = (Decimal(v.as_py()) if name == "uint64" else v.as_py() for v in (low, high))
        low, high = (functions.lit(v).cast(frame.schema[name].dataType) for v in bounds)
        got = frame.where((frame[name] < low) | (frame[name] >= high)).select(name).toArrow()
        assert_same_values(got, table.select([name]).filter(outside))


@pytest.mark.parametrize(
    ("codec", "protect"),
    [("snappy", list), ("none", encrypted), ("snappy", encrypted), ("gzip", encrypted), ("zstd", encrypted)],
)
def test_every_encoding(spark, holonomy, codec, protect):
    table, columns = every_encoding()
    path = holonomy.write(table, protect(columns), "--compression", codec, write_row_group_size="28MiB")

    assert_same_values(spark.read.parquet(at(path)).coalesce(1).toArrow(), table)


@pytest.mark.parametrize("footer", FOOTERS)
def test_we_read_a_dataset_that_spark_encrypts(spark, holonomy, kms_calls, footer):
    people = [person | {"part": "é京"} if person["part"] == PARTS[-2] else person for person in PEOPLE]
    pq.write_table(pa.Table.from_pylist(people), "people.parquet")
    options = {
        "parquet.encryption.footer.key": f"{footer}-footer",
        "parquet.encryption.column.keys": f"{footer}-pii:email,address.zip,phones.list.element;{footer}-hr:salary",
        "parquet.encryption.plaintext.footer": footer == "plaintext",
        "parquet.encryption.data.key.length.bits": 256,
        "parquet.encryption.kek.length.bits": 256,
        "compression": "none",
    }
    spark.read.parquet(at("people.parquet")).write.options(**options).partitionBy("part").parquet(at("lake"))

    files = [path.read_bytes() for path in Path("lake").glob("*/*.parquet")]
    assert [file[-4:] for file in files] == [FOOTERS[footer]] * len(PARTS)
    assert all(b"city " in file for file in files)
    assert not any(b".example" in file for file in files)
    assert holonomy.read("lake").sort_by("id").to_pylist() == people
    assert holonomy.read("lake", "--where", "email = '0123@é.example'").to_pylist() == [people[123]]
    assert kms_calls() == {("wrap", f"{footer}-{name}"): 1 for name in ("footer", "pii", "hr")}


@pytest.mark.parametrize("footer", FOOTERS)
def test_key_material_in_side_files_is_read_and_brought_inside(spark, holonomy, footer):
    people = [person | {"part": f"p{person['id'] % 2}"} for person in PEOPLE]
    pq.write_table(pa.Table.from_pylist(people), "people.parquet")
    options = {
        "parquet.encryption.footer.key": "side-footer",
        "parquet.encryption.column.keys": "side-pii:email,address.zip,phones.list.element;side-hr:salary",
        "parquet.encryption.plaintext.footer": footer == "plaintext",
        "parquet.encryption.key.material.store.internally": False,
    }
    spark.read.parquet(at("people.parquet")).write.options(**options).partitionBy("part").parquet(at("lake"))

    assert len(list(Path("lake").glob("*/_KEY_MATERIAL_FOR_*.json"))) == 2
    assert holonomy.read("lake").sort_by("id").to_pylist() == people
    assert holonomy.read("lake", "--where", "email = '0123@é.example'").to_pylist() == [people[123]]

    holonomy.run("encrypt", "lake/")
    assert not list(Path("lake").glob("*/*KEY_MATERIAL*"))
    assert holonomy.read("lake").sort_by("id").to_pylist() == people
    assert spark.read.parquet(at("lake")).toArrow().sort_by("id").to_pylist() == people


@pytest.mark.parametrize("double_wrapping", [True, False])
def test_we_read_every_type_that_spark_encrypts(spark, holonomy, double_wrapping):
    table, columns = every_type_of_spark()
    options = {"parquet.encryption.uniform.key": "all", "parquet.encryption.double.wrapping": double_wrapping}
    spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    spark.read.parquet(at(holonomy.write(table, columns))).coalesce(1).write.options(**options).parquet(at("lake"))

    assert [path.read_bytes()[-4:] for path in Path("lake").glob("*.parquet")] == [b"PARE"]
    assert_same_values(holonomy.read("lake"), table)


@pytest.mark.parametrize("keys", [{}, {"parquet.encryption.uniform.key": "all"}], ids=["plaintext", "encrypted"])
def test_we_use_the_indexes_and_bloom_filters_of_spark(spark, holonomy, keys):
    pq.write_table(lookups.clustered(without=["time_us", "uuid"]), "clustered.parquet")
    options = {
        "parquet.bloom.filter.enabled": True,
        "parquet.bloom.filter.max.bytes": 4096,
        "parquet.enable.dictionary": False,  # a chunk with only dictionary pages gets no Bloom filter
        "parquet.block.row.count.limit": lookups.GROUP_ROWS,
        "parquet.page.row.count.limit": lookups.PAGE_ROWS,
    }
    spark.read.parquet(at("clustered.parquet")).coalesce(1).write.options(**options, **keys).parquet(at("lake"))

    lookups.assert_lookups(holonomy, "lake", has_bloom_filters=True, has_page_indexes=True)


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_the_legacy_calendar_is_read_as_spark_reads_it(holonomy, spark, stored_as):
    settings = {
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.outputTimestampType": stored_as,
    }
    first = "1700-01-01" if stored_as == "INT96" else "0001-01-01"  # nanoseconds go no further back
    days = spark.sql(
        "select date_add(date'0001-01-01', cast(id as int)) d, array(d) nested,"
        f" timestamp'{first} 01:02:03' + make_dt_interval(cast(id as int)) ts from range(0, 200000, 1, 1)"
        " union all select date'1582-10-04', array(date'1582-10-15'), timestamp'2020-01-02 03:04:05'"
    )
    for name, value in settings.items():
        spark.conf.set(name, value)
    try:
        days.write.parquet(at("legacy"))
    finally:
        for name in settings:
            spark.conf.unset(name)

    assert_same_values(holonomy.read("legacy/").sort_by("d"), days.toArrow().sort_by("d"))


def test_lz4_pages_of_several_chunks(holonomy, spark):
    rows = spark.sql("select concat('user', id, '@example.com') email from range(0, 100000, 1, 1)")
    rows.write.option("compression", "lz4").parquet(at("lz4"))

    assert_same_values(holonomy.read("lz4/"), rows.toArrow())


def write_plaintext_lake(spark):
    """Has Spark's own INT96 timestamps, page indexes, checksum files and _SUCCESS, and Bloom filters too."""
    pq.write_table(lakes.PEOPLE, "people.parquet")
    people = spark.read.parquet(at("people.parquet")).coalesce(1)
    options = {
        "parquet.bloom.filter.enabled#email": True,
        "parquet.bloom.filter.expected.ndv#email": lakes.ROWS,
        "parquet.page.row.count.limit": 100,
    }
    spark.conf.set("spark.sql.parquet.outputTimestampType", "INT96")
    for codec, version in zip(["none", "none", "snappy", "gzip", "zstd", "lz4", "lz4_raw"], cycle(["v1", "v2"])):
        writer = people.withColumn("part", functions.lit(f"{codec}-{version}")).write.options(**options)
        writer.option("parquet.writer.version", version).parquet(at("lake"), "append", "part", codec)
    lakes.assert_searchable()
    assert {path.suffix or path.name for path in lakes.stored()} == {".parquet", ".crc", "_SUCCESS"}


def test_a_lake_of_sparks_is_encrypted_and_erased_from(spark):
    write_plaintext_lake(spark)
    shutil.copytree("lake", "plaintext")
    lakes.encrypt()
    lakes.assert_each_part_is(spark.read.parquet(at("lake")).toArrow(), lakes.PEOPLE)
    lakes.assert_each_part_is(lakes.read_with_pyarrow(), lakes.PEOPLE)
    lakes.erase()
    lakes.assert_each_part_is(spark.read.parquet(at("lake")).toArrow(), lakes.KEPT)

    shutil.rmtree("lake")
    Path("plaintext").rename("lake")
    lakes.erase()
    lakes.assert_each_part_is(spark.read.parquet(at("lake")).toArrow(), lakes.KEPT)
    lakes.assert_each_part_is(lakes.read_with_pyarrow(), lakes.KEPT)


def test_spark_decrypts_a_lake_of_pyarrows(spark):
    lakes.write_with_pyarrow(codecs=["none", "snappy", "gzip", "lz4", "zstd"])  # Spark has no Brotli
    lakes.encrypt()
    people = spark.read.parquet(at("lake"))

    lakes.assert_each_part_is(people.toArrow(), lakes.PEOPLE)
    chosen = people.where(f"email = '{lakes.MARKER}300@example.com'")
    lakes.assert_each_part_is(chosen.toArrow(), lakes.PEOPLE.slice(300, 1))
