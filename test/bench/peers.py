"""Takes one step of the benchmark with PyArrow, Polars or deltalake, and prints what it cost."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
    table = pa.ipc.open_file(pa.memory_map(step["shape"] + ".arrow")).read_all()
    return pa.concat_tables([table] * (step["times"] or 1))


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


def sealed_leaves(name: str) -> int:
    """Counts the column keys that the footer names for the first row group."""
    metadata = opened(name).metadata
    with files.open_input_file(name) as file:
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


def encryption() -> Any:
    keys = pe.EncryptionConfiguration(
        footer_key="default", column_keys={"default": leaves}, plaintext_footer=True, data_key_length_bits=256
    )
    return factory.file_encryption_properties(kms, keys)


def pyarrow_write() -> Callable[[], None]:
    properties = encryption()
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


def lake_files() -> list[str]:
    return [f"{path}{i:04}.parquet" for i in range(step["sources"])]


def export_lake() -> None:
    shutil.rmtree(path, ignore_errors=True)
    os.mkdir(path)
    table = original()
    rows = table.num_rows // step["sources"]
    for i, name in enumerate(lake_files()):
        pq.write_table(table.slice(i * rows, rows), name, row_group_size=step["group_rows"])


def restore_lake() -> None:
    if not step["file"].startswith("s3://"):
        shutil.rmtree(path, ignore_errors=True)
        os.mkdir(path)
    pa.fs.copy_files(os.path.abspath(step["source"]), path, destination_filesystem=files)


def pyarrow_rewrite() -> Callable[[], None]:
    """Puts a new file in the place of each one in the lake."""
    properties = {name: encryption() for name in lake_files()}

    def encrypt(name: str) -> None:
        source = pq.ParquetFile(name)
        with pq.ParquetWriter(name + ".tmp", source.schema_arrow, encryption_properties=properties[name]) as writer:
            for group in range(source.num_row_groups):
                writer.write_table(source.read_row_group(group), row_group_size=step["group_rows"])
        os.replace(name + ".tmp", name)

    def copy(name: str) -> None:
        with open(name, "rb") as source, open(name + ".tmp", "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
            target.flush()
            os.fsync(target.fileno())
        os.replace(name + ".tmp", name)

    def work() -> None:
        with ThreadPoolExecutor(step["threads"] or pa.cpu_count()) as pool:
            list(pool.map(encrypt if step["do"] == "encrypt" else copy, lake_files()))

    return work


def with_polars() -> Callable[[], Any]:
    import polars as pl

    if step["do"] == "read":
        return lambda: pl.read_parquet(path)
    if step["do"] == "print csv":
        return lambda: pl.scan_parquet(step["source"]).sink_csv(path)
    schema = pl.DataFrame(original().slice(0, 0)).schema

    def work() -> None:
        frame = pl.read_csv(step["source"], schema=schema) if ".csv" in step["source"] else pl.read_ipc(step["source"])
        frame.write_parquet(path, compression="snappy")

    return work


def sought() -> str:
    """Returns the e-mail address that lookup.go looks for."""
    return str(original()["email"][2_718_281].as_py())


def with_duckdb() -> Callable[[], Any]:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    db.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if step["do"] == "write":
        return lambda: db.from_arrow(original()).write_parquet(path)
    address = sought()
    return lambda: db.execute("SELECT * FROM read_parquet(?) WHERE email = ?", [path, address]).to_arrow_table()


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
    with_pyarrow = {"write": pyarrow_write, "encrypt": pyarrow_rewrite, "copy": pyarrow_rewrite}.get(
        step["do"], pyarrow_read
    )
    peers = {"pyarrow": with_pyarrow, "polars": with_polars, "duckdb": with_duckdb, "deltalake": with_deltalake}
    work = peers[step["who"]]()
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    if step["do"] == "read":
        verify((result.to_arrow() if step["who"] == "polars" else result).to_batches())
    if step["do"] == "look up":
        assert result.to_pylist() == original().filter(pc.field("email") == sought()).to_pylist()
    if step["do"] == "plan":
        assert len(result) == step["sources"]
    file_bytes = files.get_file_info(path).size or 0
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_kib": int(peak), "file_bytes": file_bytes}


figures = {}
if step["do"] == "export":
    pa.csv.write_csv(original(), path)
elif step["do"] == "export lake":
    export_lake()
elif step["do"] == "restore lake":
    restore_lake()
elif step["do"] == "verify csv":
    verify(pa.csv.open_csv(path, convert_options=pa.csv.ConvertOptions(column_types=original().schema)))
elif step["do"] == "verify":
    names = lake_files() if path.endswith("/") else [path]
    assert {sealed_leaves(name) for name in names} == {0 if step["plaintext"] else len(leaves)}
    verify(batch for name in names for batch in opened(name).iter_batches())
else:
    figures = measure()
print(json.dumps(figures))
