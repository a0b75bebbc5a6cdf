"""Rows and readers for the tests of Delta tables, which keep theirs in the directory t."""

from pathlib import Path

import holonomy
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet.encryption as pe
import samples
from deltalake import DeltaTable, QueryBuilder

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


def every_delta_type():
    table, columns = samples.every_type()
    columns = [column for name in DELTA_TYPES for column in columns if column["name"] == name]
    return table.select(DELTA_TYPES).slice(0, 300), columns
