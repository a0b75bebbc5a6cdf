"""A table in which indexes and Bloom filters have much to say, and the check that they lose no row."""

import json
import random
import re

import pyarrow as pa
from samples import SCALARS, list_of

GROUP_ROWS, PAGE_ROWS = 2048, 256
KINDS = ["boolean", "int8", "int16", "int64", "uint8", "uint32", "uint64", "float32", "float64", "string", "binary"]
KINDS += ["date32", "timestamp_ms", "utc_us", "decimal_9", "decimal_18", "decimal_19", "decimal_38", "time_us", "uuid"]


def clustered(without=()):
    """Each page has a few values of its own, or only nulls. The filler makes a row group worth narrowing."""
    rng, rows = random.Random(3), 3 * GROUP_ROWS
    columns = {"n": pa.array(range(rows), pa.int64())}
    for name in KINDS:
        kind, values = SCALARS[name], []
        for page in range(rows // PAGE_ROWS):
            few = [kind.value(rng), kind.draw(rng), *kind.edges[page : page + 1]] if page != 10 else [None]
            values += rng.choices(few, k=PAGE_ROWS)
        if name not in without:
            columns["c_" + name] = pa.array(values, kind.type)
    lists = list_of(SCALARS["int64"])
    columns["list"] = pa.array([lists.value(rng) for _ in range(rows)], lists.type)
    columns["filler"] = pa.array([rng.randbytes(400) for _ in range(rows)])
    return pa.table(columns)


def lines(holonomy, path, *args):
    """Returns the rows, with numbers as their text, and how many row groups were skipped and bytes fetched."""
    done = holonomy.run("read", path, "--format", "jsonl", "--stats", *args)
    rows = [json.loads(line, parse_int=str, parse_float=str) for line in done.stdout.splitlines()]
    skipped, fetched = re.search(r"\((\d+) skipped\).* ([\d,]+) bytes", done.stderr.decode()).groups()
    return rows, int(skipped), int(fetched.replace(",", ""))


def assert_lookups(holonomy, path, *, has_bloom_filters, has_page_indexes):
    rng = random.Random(4)
    every, _, size = lines(holonomy, path)
    for name in (name for name in every[0] if name.startswith("c_")):
        # A value from each row group, so that none is skipped by mistake.
        drawn = [rng.choice(every[start : start + GROUP_ROWS])[name] for start in range(0, len(every), GROUP_ROWS)]
        values = [v for v in drawn if v is not None and not re.search("NaN|Inf|\0", str(v))]
        values += ["0", "-0"] * name.startswith("c_float")
        literals = ", ".join(f"'{v}'" for v in values) or "NULL"
        for where, wanted in ((f"{name} IN ({literals})", values), (f"{name} IS NULL", [None])):
            want = [row["n"] for row in every if row[name] in wanted]
            got, _, _ = lines(holonomy, path, "--columns", f"n,{name},filler", "--where", where)
            assert [row["n"] for row in got] == want, where

    got, _, fetched = lines(holonomy, path, "--where", "n = 3000")
    assert got == [every[3000]]
    assert (fetched < size / 4) == has_page_indexes
    got, skipped, _ = lines(holonomy, path, "--where", "c_int64 = 12345")  # which is within all the bounds
    assert (got, skipped == len(every) // GROUP_ROWS) == ([], has_bloom_filters)
