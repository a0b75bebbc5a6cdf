"""Takes one step of the benchmark with PyArrow, Polars or deltalake, and prints what it cost."""

import base64
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe

Spec = dict[str, Any]

step = json.loads(sys.argv[1])
columns = json.loads(Path(step["shape"] + ".json").read_text())["columns"]
path, files = step["file"], pa.fs.LocalFileSystem()
if path.startswith("s3://"):
    path = path.removeprefix("s3://")
    files = pa.fs.S3FileSystem(
        access_key="k", secret_key="s", region="us-east-1", endpoint_override=os.environ["AWS_ENDPOINT_URL"]
    )


class Client(pe.KmsClient):  # type: ignore[misc]  # PyArrow has no type annotations
    def wrap_key(self, key: bytes, key_id: str) -> str:
        return subprocess.check_output(["holonomy", "kms", "wrap"], input=base64.b64encode(key)).decode().strip()

    def unwrap_key(self, wrapped: str, key_id: str) -> bytes:
        return base64.b64decode(subprocess.check_output(["holonomy", "kms", "unwrap"], input=wrapped.encode()))


factory, kms = pe.CryptoFactory(lambda _: Client()), pe.KmsConnectionConfig()


def original() -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(step["shape"] + ".arrow")).read_all()


def opened(name: str) -> pq.ParquetFile:
    """This also caches the file's keys, so that no timed step pays for the slow client above."""
    return pq.ParquetFile(name, decryption_properties=factory.file_decryption_properties(kms), filesystem=files)


def encrypted(spec: Spec, name: str) -> Iterator[str]:
    if spec.get("encrypt"):
        yield name
    if "items" in spec:
        yield from encrypted(spec["items"], name + ".list.element")
    for field in spec.get("fields", ()):
        yield from encrypted(field, f"{name}.{field['name']}")


leaves = [leaf for spec in columns for leaf in encrypted(spec, spec["name"])]


def sealed_leaves() -> int:
    """Counts the column keys that the footer names for the first row group."""
    metadata = opened(path).metadata
    with files.open_input_file(path) as file:
        length = int.from_bytes(file.read_at(4, file.size() - 8), "little")
        footer = file.read_at(length, file.size() - 8 - length)
    return int(footer.count(b'"isFooterKey":false') // metadata.num_row_groups)


def check(spec: Spec, values: pa.ChunkedArray) -> None:
    assert not (spec.get("required") and values.null_count)
    if "regex" in spec:
        assert pc.all(pc.match_substring_regex(values, spec["regex"])).as_py()
    if "allowed_values" in spec:
        assert pc.all(pc.is_in(values, pa.array(spec["allowed_values"]))).as_py()
    if "range" in spec:
        found = pc.min_max(values).as_py()
        assert spec["range"]["min"] <= found["min"] <= found["max"] <= spec["range"]["max"]
    if "items" in spec:
        check(spec["items"], pc.list_flatten(values))
    for field in spec.get("fields", ()):
        check(field, pc.struct_field(values, field["name"]))


def pyarrow_write() -> Callable[[], None]:
    keys = pe.EncryptionConfiguration(
        footer_key="default", column_keys={"default": leaves}, plaintext_footer=True, data_key_length_bits=256
    )
    properties = factory.file_encryption_properties(kms, keys)
    types = pa.csv.ConvertOptions(column_types=pa.ipc.open_file(step["shape"] + ".arrow").schema)

    def work() -> None:
        table = pa.csv.read_csv(step["source"], convert_options=types) if ".csv" in step["source"] else original()
        for spec in columns:
            check(spec, table[spec["name"]])
        pq.write_table(table, path, encryption_properties=properties)

    return work


def pyarrow_read() -> Callable[[], pa.Table]:
    if not path.endswith("/"):
        assert opened(path).metadata
        return lambda: pq.read_table(path, decryption_properties=factory.file_decryption_properties(kms))
    assert opened(path + "0000.parquet").metadata
    decryption = ds.ParquetDecryptionConfig(factory, kms, pe.DecryptionConfiguration())
    options = ds.ParquetFragmentScanOptions(decryption_config=decryption)
    parquet = ds.ParquetFileFormat(default_fragment_scan_options=options)
    return lambda: ds.dataset(path, format=parquet, filesystem=files).to_table(columns=step["columns"])


def with_polars() -> Callable[[], Any]:
    import polars as pl

    if step["do"] == "read":
        return lambda: pl.read_parquet(path)
    schema = pl.DataFrame(original().slice(0, 0)).schema

    def work() -> None:
        frame = pl.read_csv(step["source"], schema=schema) if ".csv" in step["source"] else pl.read_ipc(step["source"])
        frame.write_parquet(path, compression="snappy")

    return work


def with_deltalake() -> Callable[[], list[str]]:
    """Finds a partition's files in the log, and opens none."""
    from deltalake import DeltaTable

    column, operator, value = step["where"].split()
    return lambda: DeltaTable(path).file_uris([(column, operator, value)])


def verify(batches: Iterator[pa.RecordBatch]) -> None:
    want, done = original(), 0
    for batch in batches:
        part = want.slice(done, batch.num_rows).select(batch.schema.names)
        assert batch.schema.names == (step["columns"] or want.column_names)
        assert pa.table(batch).cast(part.schema).equals(part), f"the rows from {done} on differ from the input"
        done += batch.num_rows
    assert done == want.num_rows


def measure() -> dict[str, float]:
    with_pyarrow = pyarrow_write if step["do"] == "write" else pyarrow_read
    work = {"pyarrow": with_pyarrow, "polars": with_polars, "deltalake": with_deltalake}[step["who"]]()
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    if step["do"] == "read":
        verify((result.to_arrow() if step["who"] == "polars" else result).to_batches())
    if step["do"] == "plan":
        assert len(result) == step["sources"]
    return {"seconds": seconds, "peak_kib": int(peak), "file_bytes": files.get_file_info(path).size or 0}


figures = {}
if step["do"] == "export":
    pa.csv.write_csv(original(), path)
elif step["do"] == "verify":
    assert sealed_leaves() == (0 if step["plaintext"] else len(leaves))
    verify(opened(path).iter_batches())
else:
    figures = measure()
print(json.dumps(figures))
