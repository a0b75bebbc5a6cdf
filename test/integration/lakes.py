"""People for a plaintext lake that a peer writes, and the checks of what encrypt and erase make of it."""

import datetime as dt
import json
import random
from decimal import Decimal
from pathlib import Path

import keytools
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import samples
from command import Holonomy

MARKER = "zqmarker"
# ERASED is in every secret text of the people who are to go, and puts those at the edge of the statistics.
ERASED = f"{MARKER}zzgone"
ROWS = 600
# With 200 rows in a row group, the second loses none.
ERASED_IDS = [0, 100, 199, ROWS - 1]
PLAINTEXT = ["id", "visits"]

_STRING = samples.SCALARS["string"]
_KINDS = {
    "id": samples.SCALARS["int64"],
    "visits": samples.list_of(samples.SCALARS["int32"]),
    "email": _STRING,
    "plan": _STRING,
    "photo": samples.SCALARS["binary"],
    "salary": samples.decimal(12, 2),
    "seen": samples.SCALARS["utc_us"],
    "phones": samples.list_of(_STRING),
    "notes": samples.map_of(_STRING, _STRING),
    "address": samples.struct_of(city=_STRING, street=_STRING),
}
_COLUMNS = [
    *({"name": name} | _KINDS[name].spec for name in PLAINTEXT),
    *samples.encrypted([{"name": name} | _KINDS[name].spec for name in _KINDS if name not in [*PLAINTEXT, "address"]]),
    {
        "name": "address",
        "type": "struct",
        "fields": [{"name": "city", "type": "string"}, {"name": "street", "type": "string", "tags": ["pii"]}],
    },
    {"name": "part", "type": "string"},
]


def _photo(i):
    """No codec can shrink it, so a search of the stored bytes finds it even in a compressed page."""
    return random.Random(i).randbytes(40_000)


def _person(i):
    secret = f"{ERASED}{i}" if i in ERASED_IDS else f"{MARKER}{i}"
    person = {
        "id": i,
        "visits": [i, None, 7][: i % 4],
        "email": f"{secret}@example.com",
        "plan": ERASED if i in ERASED_IDS else f"{MARKER} plan {i % 3}",
        "photo": _photo(i) if i in (1, 100) else None,
        "salary": Decimal(i - 300) / 4,
        "seen": dt.datetime(2026, 1, 1, tzinfo=dt.UTC) + dt.timedelta(hours=i, microseconds=i),
        "phones": [secret, None, f"+{i}"][: i % 4],
        "notes": [(f"{secret} key", f"{secret} value"), ("none", None)][: i % 3],
        "address": {"city": f"city {i % 5}", "street": None if i % 5 == 4 else f"{secret} road"},
    }
    nullable = [name for name in person if name != "id"]
    if i % 7 == 5:
        person[nullable[i % len(nullable)]] = None
    return person


PEOPLE = pa.Table.from_pylist(list(map(_person, range(ROWS))), pa.schema(k.field(name) for name, k in _KINDS.items()))
KEPT = PEOPLE.filter(~ds.field("id").isin(ERASED_IDS))
_ERASED_PHOTO = _photo(100)[20_000:20_016]


def new_file(part):
    path = Path("lake", f"part={part}", "data.parquet")
    path.parent.mkdir(parents=True)
    return str(path)


def write_with_pyarrow(codecs=("none", "snappy", "gzip", "brotli", "lz4", "zstd")):
    small = {"row_group_size": 200, "data_page_size": 512, "write_batch_size": 50}
    extras = {"write_page_index": True, "write_page_checksum": True}
    extras["bloom_filter_options"] = {"email": {"ndv": 200}, "id": {"ndv": 200}}
    for codec in codecs:
        for version in "1.0", "2.0":
            options = small | extras | {"compression": codec, "data_page_version": version}
            pq.write_table(PEOPLE, new_file(f"{codec}-{version}"), **options)
    pq.write_table(PEOPLE, new_file("plain"), compression="none", use_dictionary=False, **small)
    pq.write_table(PEOPLE, new_file("int96"), use_deprecated_int96_timestamps=True, **small)


def stored():
    """Returns every file below the lake, hidden ones too."""
    return {path: path.read_bytes() for path in Path("lake").rglob("*") if path.is_file()}


def _data_files():
    return {path for path in stored() if path.suffix == ".parquet"}


def _holding(*needles):
    return {path for path, content in stored().items() if any(needle in content for needle in needles)}


def _changes_once(*args):
    """Runs a command that must rewrite every data file under its own name, and then nothing."""
    files = _data_files()
    report = json.loads(Holonomy().run(*args, "--json").stdout)
    assert len(report["rewritten"]) == len(files)
    assert _data_files() == files
    once = stored()
    assert json.loads(Holonomy().run(*args, "--json").stdout)["rewritten"] == []
    assert stored() == once
    return report


def encrypt():
    Path("contract.json").write_text(json.dumps({"name": "people", "columns": _COLUMNS}))
    Holonomy().run("verify", "lake", "--contract", "contract.json", code=7)
    _changes_once("encrypt", "lake", "--contract", "contract.json")
    assert not _holding(MARKER.encode(), _ERASED_PHOTO)
    Holonomy().run("verify", "lake", "--contract", "contract.json", "--deep")


def erase():
    emails = PEOPLE["email"].take(ERASED_IDS).to_pylist()
    Path("requests.txt").write_text("\n".join(emails))
    report = _changes_once("erase", "lake", "--column", "email", "--values", "requests.txt")
    assert report["rows_erased"] == len(emails) * len(_data_files())
    assert not _holding(ERASED.encode(), _ERASED_PHOTO)


def assert_searchable():
    """Wants the search of the bytes to succeed in every file, or its failing afterwards would prove nothing."""
    assert _holding(_ERASED_PHOTO) == _data_files()
    assert _holding(ERASED.encode()) == _data_files()


def read_with_pyarrow():
    options = ds.ParquetFragmentScanOptions(
        decryption_config=keytools.dataset_decryption(), page_checksum_verification=True
    )
    parquet = ds.ParquetFileFormat(default_fragment_scan_options=options, coerce_int96_timestamp_unit="us")
    return ds.dataset("lake", format=parquet, partitioning="hive").to_table()


def assert_each_part_is(got, want):
    parts = sorted(path.name.removeprefix("part=") for path in Path("lake").glob("part=*"))
    assert sorted(set(got["part"].to_pylist())) == parts
    for part in parts:
        rows = got.filter(ds.field("part") == part).drop_columns("part").sort_by("id")
        assert rows.cast(want.schema).equals(want), part
