"""pandas frames, and the options between the data and its contract."""

import datetime
import random
import uuid

import holonomy
import pandas as pd
import pyarrow as pa
import pytest
import samples
from gateways import new_site
from support import CONTRACT, files, users

# What pandas can hold of a type, where that is not all of it.
NARROWER = {
    "int64": samples.whole("int64", pa.int64(), -(2**53) + 1, 2**53 - 1),
    "uint64": samples.whole("uint64", pa.uint64(), 0, 2**53 - 1),
    "time_ns": samples.whole("time_ns", pa.time64("ns"), 0, 86_400 * 10**6 - 1, step=1000),
    **{f"duration_{u}": samples.whole(f"duration_{u}", pa.duration(u), -(10**9), 10**9) for u in samples.UNITS},
}


def kinds():
    for name, kind in (samples.SCALARS | NARROWER).items():
        yield name, kind
        yield f"{name}_struct", samples.struct_of(v=kind)
        if name != "uuid":  # to_pandas refuses a list of them
            yield f"{name}_list", samples.list_of(kind)
            yield f"{name}_map", samples.map_of(samples.SCALARS["string"], kind)
            yield f"{name}_deep", samples.list_of(samples.struct_of(v=samples.list_of(kind)))
        if name not in ("null", "uuid"):
            yield f"{name}_keys", samples.map_of(kind, samples.SCALARS["int8"])
    for name in "list_of_structs", "full_list", "map_of_lists", "list_of_maps":
        yield name, samples.KINDS[name]


@pytest.mark.parametrize("rows", ["varied", "null", "none"])
def test_a_frame_is_written_back_under_its_own_contract(rows):
    rng = random.Random(1)
    arrays, columns = {}, []
    for name, kind in kinds():
        values = [None if rows == "null" and not kind.required else kind.value(rng) for _ in range(40)]
        stored = pa.struct({"v": pa.binary(16)}) if name == "uuid_struct" else kind.type
        array = pa.array([] if rows == "none" else values, stored)
        arrays[name] = array if stored == kind.type else array.cast(kind.type)
        columns.append({"name": name} | kind.spec)
    contract = {"name": "all", "columns": columns}
    holonomy.write(pa.table(arrays), "a.parquet", contract=contract)
    holonomy.write(holonomy.read("a.parquet").to_pandas(), "b.parquet", contract=contract)
    got, want = holonomy.read("b.parquet"), holonomy.read("a.parquet")
    assert got.schema == want.schema
    assert [name for name in arrays if not got[name].equals(want[name])] == []


def test_digits_that_pandas_has_lost_are_refused():
    table = users(1, 2).set_column(2, "pay", pa.array([2**53 + 1, None]))
    with pytest.raises(holonomy.ContractViolationError, match=r"types_mapper=pandas\.ArrowDtype") as caught:
        holonomy.write(table.to_pandas(), "a.parquet", contract=CONTRACT)
    assert [(v.column, v.rows) for v in caught.value.violations] == [("pay", (1,))]
    assert "900719" not in str(caught.value)
    holonomy.write(table.to_pandas(types_mapper=pd.ArrowDtype), "a.parquet", contract=CONTRACT)
    assert holonomy.read("a.parquet")["pay"].to_pylist() == [2**53 + 1, None]


def test_objects_take_the_contracts_shape():
    number = {"type": "int16"}
    columns = [
        {"name": "id", "type": "uuid"},
        {"name": "map", "type": "map", "keys": number, "values": number},
        {"name": "points", "type": "list", "items": {"type": "list", "items": number}},
    ]
    row = {"key": uuid.UUID(int=1), "map": {1: 2}, "points": [(1, 2)]}
    holonomy.write(pd.DataFrame([row]), "a.parquet", contract={"name": "c", "columns": columns}, rename={"key": "id"})
    assert holonomy.read("a.parquet").to_pylist() == [{"id": uuid.UUID(int=1), "map": [(1, 2)], "points": [[1, 2]]}]


@pytest.mark.parametrize("data", [{"id": ["1"]}, {"id": [1], "email": [7]}])
def test_numbers_and_strings_stay_apart(data):
    with pytest.raises(holonomy.ContractViolationError, match="has type"):
        holonomy.write(pd.DataFrame(data), "a.parquet", contract=CONTRACT)
    assert files() == []


def test_only_frames_are_cast_by_default():
    table = pa.table({"id": [1.0]})
    with holonomy.Writer("a.parquet", contract=CONTRACT) as writer:
        writer.write_batch(table.to_pandas())
        with pytest.raises(holonomy.ContractViolationError, match="cast=True"):
            writer.write_batch(table)
        writer.abort()
    with pytest.raises(holonomy.ContractViolationError):
        holonomy.write(table.to_pandas(), "a.parquet", contract=CONTRACT, cast=False)
    holonomy.write(table, "a.parquet", contract=CONTRACT, cast=True)
    assert holonomy.read("a.parquet")["id"].to_pylist() == [1]


def test_options_in_process_and_through_a_gateway(tmp_path, caplog):
    frame = pd.DataFrame({"ID": [8.0, 9.0], "pay": [1, None], "mixed": [1, "a"], "new": [1, "a"]})
    options = {"rename": {"ID": "id"}, "ignore_columns": ["mixed"], "extra_columns": "ignore"}
    want = [{"id": 8, "pay": 1}, {"id": 9, "pay": None}]
    holonomy.write(frame, "a.parquet", contract=CONTRACT, **options)
    assert holonomy.read("a.parquet", ["id", "pay"]).to_pylist() == want
    with new_site(tmp_path) as site:
        site.start()
        lake = holonomy.connect(site.url, site.token("owner"), ca_file=site.ca_file)
        with pytest.raises(holonomy.ContractViolationError, match="extra_columns="):
            lake.write(frame[["ID"]], "history")
        with pytest.raises(holonomy.InvalidArgumentError, match="fail or ignore"):
            lake.write(frame, "history", extra_columns="drop")
        assert lake.write(frame, "history", **options)["rows"] == 2
        assert lake.read("history", ["id", "pay"], "id > 7").to_pylist() == want
    assert caplog.text.count('left out: ["new"]') == 2


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("timestamp_ns", [pd.Timestamp("2020-01-01 00:00:00.000000001")]),
        ("duration_ns", [pd.Timedelta(1)]),
        ("timestamp_ms", [datetime.date(2020, 1, 1), pd.Timestamp("2020-01-01 05:00")]),
    ],
)
def test_objects_keep_their_time(kind, values):
    frame = pd.DataFrame({"a": pd.Series(values, dtype=object)})
    holonomy.write(frame, "a.parquet", contract={"name": "t", "columns": [{"name": "a", "type": kind}]})
    assert holonomy.read("a.parquet")["a"].to_pylist()[-1] == values[-1]


def test_numbered_columns_are_renamed_and_ignored():
    holonomy.write(pd.DataFrame([[1, 2]]), "a.parquet", contract=CONTRACT, rename={0: "id"}, ignore_columns=[1])
    assert holonomy.read("a.parquet")["id"].to_pylist() == [1]
