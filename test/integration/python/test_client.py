"""Writes and reads through the installed package."""

import base64
import datetime
import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import holonomy
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
import pytest
import samples
from command import Holonomy
from compare import assert_same
from support import CONTRACT, audit, files, users


def test_every_type_comes_back():
    table, columns = samples.every_type()
    contract = {"name": "all", "columns": samples.encrypted(columns)}
    assert holonomy.write(table, Path("a.parquet"), contract_json=contract) == Path("a.parquet").absolute().as_uri()
    assert_same(holonomy.read("a.parquet"), table)
    assert_same(Holonomy().read("a.parquet"), table)


def test_frames_and_layouts_share_a_writer():
    frame = users(4, 5, 6, 7).to_pandas()
    with holonomy.Writer("a.parquet", contract_json=CONTRACT) as writer:
        writer.write_batch(users(0).to_batches()[0])
        writer.write_batch(pl.from_arrow(users(1)))
        for i in 2, 3:
            writer.write_batch(pl.from_arrow(users(i)).with_columns(pl.col("email").cast(pl.Categorical)))
        writer.write_batch(frame[frame.id != 5])  # its index is no longer a range
        writer.write_batch(pd.DataFrame({"pay": [80]}, index=pd.RangeIndex(8, 9, name="id")))
        assert "a.parquet" not in files()
    got = holonomy.read("a.parquet").to_pylist()
    assert got == [*users(0, 1, 2, 3, 4, 6, 7).to_pylist(), {"id": 8, "email": None, "pay": 80}]


def test_read_options():
    holonomy.write(users(1, 2, 3), "d/a.parquet", contract_json=CONTRACT)
    assert holonomy.read("d", ["email"], "pay > 10", limit=1).to_pylist() == [{"email": "u2@example.com"}]
    assert holonomy.read("d", "id", where="id > 9").schema.names == ["id"]
    for options in {"where": ""}, {"columns_to_read": []}, {"columns_to_read": ["nope"]}:
        with pytest.raises(holonomy.InvalidArgumentError):
            holonomy.read("d", **options)
    with pytest.raises(holonomy.AccessDeniedError):
        holonomy.read("d", assumed_role="admin")


@pytest.mark.parametrize(
    ("kind", "mark"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
def test_a_table_of_another_format_is_read_only_as_files(kind, mark):
    holonomy.write(users(1, 2), "t/a.parquet", contract_json=CONTRACT)
    Path("t", mark).parent.mkdir()
    Path("t", mark).write_text("{}")
    for call in holonomy.read, holonomy.scan:
        with pytest.raises(holonomy.HolonomyError, match=kind):
            call("t")
    assert holonomy.read("t", as_files=True).to_pylist() == users(1, 2).to_pylist()
    assert holonomy.scan("t", as_files=True).read_all().to_pylist() == users(1, 2).to_pylist()


def test_no_batches_make_an_empty_file():
    with holonomy.Writer("a.parquet", contract_json=CONTRACT):
        pass
    assert holonomy.read("a.parquet").shape == (0, 3)
    with pytest.raises(holonomy.ContractViolationError):
        holonomy.write(pa.table({"id": pa.array([], pa.string())}), "b.parquet", contract_json=CONTRACT)


def test_a_bad_batch_raises_from_its_own_call_and_fails_the_writer():
    with (  # noqa: PT012
        pytest.raises(holonomy.HolonomyError, match="has failed"),
        holonomy.Writer("a.parquet", contract_json=CONTRACT) as writer,
    ):
        writer.write_batch(users(1, 2))
        with pytest.raises(holonomy.ContractViolationError) as raised:
            writer.write_batch(pa.table({"id": [3, 4], "email": ["a@b", "MARKER"]}))
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.violations == [holonomy.Violation("email", "regex", "does not match the regex", 1, (4,))]
    assert isinstance(error, RuntimeError)
    assert "MARKER" not in str(error)
    assert files() == []


def test_an_exception_aborts(caplog):
    def source():
        yield from users(1).to_batches()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        holonomy.write(pa.RecordBatchReader.from_batches(users(1).schema, source()), "a.parquet", None, None, CONTRACT)
    caplog.clear()
    with pytest.raises(KeyError), holonomy.Writer("a.parquet", contract_json=CONTRACT) as writer:  # noqa: PT012
        writer.write_batch(users(1))
        raise KeyError
    assert (files(), audit()[-1]["outcome"], caplog.messages) == ([], "aborted", [])


def test_a_writer_does_not_deny_the_rows_of_a_commit_that_failed(monkeypatch):
    holonomy.write(users(1), "t/a.parquet", contract=CONTRACT)
    Holonomy().run("table", "convert", "t")
    monkeypatch.setenv("HOLONOMY_AUDIT_FILE", Path("log").absolute().as_uri() + "/")
    writer = holonomy.Writer("t", contract=CONTRACT)
    writer.write_batch(users(2))
    Path("log").rename("moved")
    Path("log").touch()
    with pytest.raises(holonomy.HolonomyError, match="is done, but") as first:
        writer.commit()
    assert type(first.value) is holonomy.HolonomyError
    with pytest.raises(holonomy.HolonomyError, match="whether the rows may be there"):
        writer.commit()
    assert len(list(Path("t/_delta_log").glob("*.json"))) == 2


def test_kinds_of_error(monkeypatch):
    with pytest.raises(holonomy.InvalidArgumentError, match="contract"):
        holonomy.Writer("a.parquet")
    with pytest.raises(holonomy.InvalidArgumentError, match=r"holonomy\.connect"):
        holonomy.read("grpc+tls://localhost:1/users")
    with pytest.raises(holonomy.InvalidArgumentError, match=r"holonomy\.connect"):
        holonomy.write(users(1), "grpc://localhost:1/users", contract=CONTRACT)
    with pytest.raises(holonomy.InvalidArgumentError, match="where as SQL text"):
        holonomy.read("a.parquet", where=pc.field("id") > 1)
    with pytest.raises(holonomy.InvalidArgumentError, match="not Arrow data"):
        holonomy.write([1], "a.parquet", contract_json=CONTRACT)
    with pytest.raises(holonomy.InvalidArgumentError, match="column email") as raised:
        holonomy.write(pd.DataFrame({"email": [1, "MARKER"]}), "a.parquet", contract_json=CONTRACT)
    assert "MARKER" not in f"{raised.value} {raised.value.__context__}"
    with pytest.raises(holonomy.NotFoundError):
        holonomy.scan("a.parquet")
    holonomy.write(users(*range(1000)), "a.parquet", contract_json=CONTRACT)
    with pytest.raises(holonomy.AlreadyExistsError):
        holonomy.write(users(1), "a.parquet", contract_json=CONTRACT, no_clobber=True)
    data = bytearray(Path("a.parquet").read_bytes())
    data[2000] ^= 1
    Path("a.parquet").write_bytes(data)
    with pytest.raises(holonomy.DamagedFileError):
        holonomy.read("a.parquet")
    monkeypatch.setenv("HOLONOMY_KMS_CACHE_TTL", "soon")
    with pytest.raises(holonomy.InvalidArgumentError, match="HOLONOMY_KMS_CACHE_TTL"):
        holonomy.read("a.parquet")
    monkeypatch.setenv("HOLONOMY_BIN", "/nowhere")
    with pytest.raises(holonomy.InvalidArgumentError, match="go install"):
        holonomy.read("a.parquet")


def jwt(subject):
    parts = {"alg": "none"}, {"sub": subject}, "x"
    return ".".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts)


def test_each_call_follows_its_caller(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("HOLONOMY_JWT", jwt("first"))
    monkeypatch.setenv("HOLONOMY_KMS_KEYID", "mistyped")
    holonomy.write(users(1), "a.parquet", "someone", "etl", CONTRACT)
    assert (audit()[-1]["identity"], audit()[-1]["purpose"]) == ("first", "etl")
    for warning in "overridden", "created the master key", "HOLONOMY_KMS_KEYID has no effect":
        assert warning in caplog.text

    (tmp_path / "sub").mkdir()
    monkeypatch.chdir("sub")
    monkeypatch.delenv("HOLONOMY_JWT")
    Path(".holonomy_contract.json").write_text(CONTRACT)
    holonomy.write(users(2), "a.parquet", "someone")
    assert (audit()[-1]["identity"], holonomy.read("a.parquet")["id"][0].as_py()) == ("someone", 2)

    with holonomy.Writer("b.parquet") as begun:
        Path(".holonomy.toml").write_text("kms.key_id = 'other'")
        holonomy.write(users(3), "c.parquet")
        assert "other" in audit()[-1]["key_ids"]
        begun.write_batch(users(4))
    assert holonomy.read("b.parquet").num_rows == 1


STANDARD_CONTRACT = """apiVersion: v3.1.0
kind: DataContract
schema:
  - name: days
    properties:
      - {name: day, logicalType: date, classification: restricted, logicalTypeOptions: {minimum: 2020-01-01}}
    quality: [{type: sql, query: SELECT 1, mustBe: 1}]
"""


def test_a_contract_may_be_yaml_or_standard(caplog):
    first = datetime.date(2020, 1, 1)
    Path("days.yaml").write_text(STANDARD_CONTRACT)
    as_loaded = {"name": "days", "columns": [{"name": "day", "type": "date32", "range": {"min": first}}]}
    for contract in STANDARD_CONTRACT, "days.yaml", as_loaded:
        holonomy.write(pa.table({"day": [first]}), "a.parquet", contract=contract)
        with pytest.raises(holonomy.ContractViolationError):
            holonomy.write(pa.table({"day": [datetime.date(2019, 1, 1)]}), "a.parquet", contract=contract)
    assert "a SQL quality rule" in caplog.text


def test_a_hundred_writes_make_one_wrap_for_each_master_key():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: holonomy.write(users(i), f"d/{i}.parquet", contract_json=CONTRACT), range(100)))
    # Each wrap makes a new string, and the footers hold them all.
    wraps = {w for p in Path("d").iterdir() for w in re.findall(rb'"wrappedKEK":"[^"]+"', p.read_bytes())}
    assert (len(wraps), sorted(holonomy.read("d")["id"].to_pylist())) == (2, list(range(100)))


def test_a_batch_over_two_gibibytes():
    size, rows = 1 << 20, 2100
    offsets = pa.array(range(0, size * rows + 1, size), pa.int64()).buffers()[1]
    blobs = pa.Array.from_buffers(pa.large_binary(), rows, [None, offsets, pa.py_buffer(bytes(size * rows))])
    contract = {"name": "blobs", "columns": [{"name": "b", "type": "binary", "encrypt": True}]}
    holonomy.write(pa.record_batch({"b": blobs}), "a.parquet", contract_json=contract)
    assert sum(pc.sum(pc.binary_length(b["b"])).as_py() for b in holonomy.scan("a.parquet")) == size * rows


def test_plain_pyarrow_with_the_kms_client():
    holonomy.write(users(1), "a.parquet", contract_json=CONTRACT)
    factory, connection = pe.CryptoFactory(holonomy.KmsClient), pe.KmsConnectionConfig()
    properties = factory.file_decryption_properties(connection)
    assert pq.read_table("a.parquet", decryption_properties=properties).to_pylist() == users(1).to_pylist()
    wanted = pe.EncryptionConfiguration(footer_key="-f", column_keys={"hr": ["pay", "email"]})
    pq.write_table(users(2), "b.parquet", encryption_properties=factory.file_encryption_properties(connection, wanted))
    assert holonomy.read("b.parquet").to_pylist() == users(2).to_pylist()


def test_columns_and_a_contracts_path():
    Path("c.json").write_text(CONTRACT)
    Path("wide.json").write_text(CONTRACT, encoding="utf-16")
    given = ["c.json", Path("c.json"), "wide.json", CONTRACT, " " + CONTRACT, CONTRACT.encode(), json.loads(CONTRACT)]
    for i, contract in enumerate(given):
        holonomy.write(users(i), f"d/{i}a.parquet", contract=contract)
        holonomy.write(users(i), f"d/{i}b.parquet", None, None, contract)
    assert holonomy.read("d", columns=["pay", "id"]).equals(holonomy.scan("d", ["pay", "id"]).read_all())
    assert holonomy.read("d", columns="id").shape == (2 * len(given), 1)
    with pytest.raises(holonomy.InvalidArgumentError, match=r"contract file 'none\.json' cannot be read: No such"):
        holonomy.write(users(1), "a.parquet", contract="none.json")
    with pytest.raises(holonomy.InvalidArgumentError, match="only one"):
        holonomy.write(users(1), "a.parquet", contract=CONTRACT, contract_json=CONTRACT)
    with pytest.raises(holonomy.InvalidArgumentError, match="only one"):
        holonomy.read("d", ["id"], columns=["id"])
