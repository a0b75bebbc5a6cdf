"""Spark skips pages by our page indexes, and row groups by our Bloom filters. A wrong one would lose rows."""

import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 400_000
COLUMNS = [
    {"name": "id", "type": "int64", "lookup": True},
    {"name": "day", "type": "int32"},
    {"name": "note", "type": "string"},
    {"name": "price", "type": "decimal(20,2)"},
    {"name": "visits", "type": "list", "items": {"type": "int64"}},
    {"name": "email", "type": "string", "lookup": True},
]
LONG = "é" * 40  # longer than a bound in an index
CONDITIONS = {
    "id = 250001": lambda r: r["id"] == 250001,
    "id BETWEEN 65530 AND 65540": lambda r: 65530 <= r["id"] <= 65540,
    "day IS NULL AND id > 289990": lambda r: r["day"] is None and r["id"] > 289990,
    "day = 399 AND id % 100 = 0": lambda r: r["day"] == 399 and r["id"] % 100 == 0,
    f"note >= '{LONG}399990'": lambda r: r["note"] >= LONG + "399990",
    "price < -1999.9": lambda r: r["price"] < Decimal("-1999.9"),
    "email = 'u77@x.example' OR email = 'nobody'": lambda r: r["email"] == "u77@x.example",
}


@pytest.fixture(scope="module")
def rows():
    people = random.Random(1).sample(range(ROWS), ROWS)
    return [
        {
            "id": i,
            "day": None if 100_000 <= i < 290_000 else i // 1000,
            "note": (LONG if i > 390_000 else "") + f"{i:06}",
            "price": Decimal(i - 200_000) / 100,
            "visits": [i] * (i % 3),
            "email": f"u{people[i]}@x.example",
        }
        for i in range(ROWS)
    ]


@pytest.mark.parametrize(("encrypted", "footer"), [(False, "plaintext"), (True, "plaintext"), (True, "encrypted")])
def test_filters_give_the_right_rows(holonomy, spark, rows, encrypted, footer):
    table = pa.Table.from_pylist(rows)
    table = table.set_column(1, "day", table["day"].cast(pa.int32()))
    table = table.set_column(3, "price", table["price"].cast(pa.decimal128(20, 2)))
    columns = [c | {"encrypt": encrypted and c["name"] in ("email", "note", "visits")} for c in COLUMNS]
    path = holonomy.write(table, columns, encryption_footer=footer, write_row_group_size="16MiB")
    if footer == "plaintext":
        chunk = pq.read_metadata(path).row_group(0).column(0)
        assert chunk.has_column_index
        assert chunk.has_offset_index
    frame = spark.read.parquet(str(Path(path).absolute()))
    for condition, holds in CONDITIONS.items():
        want = [row for row in rows if holds(row)]
        assert want
        assert [row.asDict() for row in frame.where(condition).orderBy("id").collect()] == want, condition
    assert frame.where("id = 250001").select("id", "day").collect() == [(250001, None)]  # only plaintext columns
