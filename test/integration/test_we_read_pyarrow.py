"""Holonomy reads and decrypts what PyArrow writes."""

import json
from pathlib import Path

import keytools
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compare import assert_same
from samples import every_encoding, every_type

PATH = "theirs.parquet"
PAGE_VERSIONS = ["1.0", "2.0"]
SMALL = {"row_group_size": 1700, "data_page_size": 1024, "write_batch_size": 300}

INTEGERS = {"INT32", "INT64"}
ENCODINGS = {
    "DELTA_BINARY_PACKED": INTEGERS,
    "DELTA_LENGTH_BYTE_ARRAY": {"BYTE_ARRAY"},
    "DELTA_BYTE_ARRAY": {"BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"},
    "BYTE_STREAM_SPLIT": INTEGERS | {"FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"},
    "RLE": {"BOOLEAN"},
    "PLAIN": INTEGERS | {"BOOLEAN", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"},
}


def leaves(table):
    """Returns the physical type of each column that PyArrow would store, by its path."""
    sink = pa.BufferOutputStream()
    pq.write_table(table[:0], sink)
    return {c.path: c.physical_type for c in pq.read_metadata(pa.BufferReader(sink.getvalue())).schema}


@pytest.mark.parametrize("double_wrapping", [True, False], ids=["double", "single"])
@pytest.mark.parametrize("plaintext_footer", [True, False], ids=["signed", "encrypted"])
def test_encrypted(holonomy, plaintext_footer, double_wrapping):
    table, _ = every_type()
    paths = list(leaves(table))
    # Single wrapping runs the command for each column, so it gets fewer.
    step = 3 if double_wrapping else 15
    configuration = {
        "column_keys": {"one": paths[::step], "two": paths[1::step]},
        "plaintext_footer": plaintext_footer,
        "double_wrapping": double_wrapping,
    }
    keytools.encrypt(table, PATH, configuration, **SMALL)

    assert_same(holonomy.read(PATH), table)
    described = json.loads(holonomy.run("inspect", PATH, "--json").stdout)
    assert described["footers"] == ["signed" if plaintext_footer else "encrypted"]
    assert [c.get("key_id") for c in described["columns"][:3]] == ["one", "two", None]


def write_ctr(**configuration):
    configuration |= {"column_keys": {"one": ["n"]}, "encryption_algorithm": "AES_GCM_CTR_V1"}
    keytools.encrypt(pa.table({"n": range(100)}), PATH, configuration)


def test_ctr_pages_are_refused_by_name(holonomy):
    write_ctr(plaintext_footer=False)

    assert b"AES_GCM_CTR_V1" in holonomy.run("read", PATH, code=1).stderr


def test_ctr_pages_under_a_plaintext_footer_cannot_be_read_by_pyarrow_either(holonomy):
    """Such a footer says that the pages are GCM."""
    write_ctr(plaintext_footer=True)

    with pytest.raises(OSError, match=r"(?i)decrypt"):
        keytools.decrypt(PATH)
    holonomy.run("read", PATH, code=5)


@pytest.mark.parametrize("plaintext_footer", [True, False], ids=["signed", "encrypted"])
@pytest.mark.parametrize(("bits", "page_version"), [(128, "2.0"), (192, "1.0"), (256, "2.0")])
def test_encrypted_with_the_footer_key(holonomy, plaintext_footer, bits, page_version):
    table, _ = every_type()
    configuration = {"uniform_encryption": True, "plaintext_footer": plaintext_footer, "data_key_length_bits": bits}
    keytools.encrypt(table, PATH, configuration, data_page_version=page_version, write_page_index=True, **SMALL)

    assert_same(holonomy.read(PATH), table)


@pytest.mark.parametrize("page_version", PAGE_VERSIONS)
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("sample", "options"), [(every_type, SMALL), (every_encoding, {})], ids=["types", "long"])
def test_encodings(holonomy, sample, options, encoding, page_version):
    table, _ = sample()
    chosen = {path: encoding for path, physical in leaves(table).items() if physical in ENCODINGS[encoding]}
    pq.write_table(table, PATH, use_dictionary=False, column_encoding=chosen, data_page_version=page_version, **options)

    assert chosen
    assert_same(holonomy.read(PATH), table)


@pytest.mark.parametrize("page_version", PAGE_VERSIONS)
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_codecs(holonomy, codec, page_version):
    table, _ = every_type()
    pq.write_table(table, PATH, compression=codec, data_page_version=page_version, write_page_checksum=True, **SMALL)

    assert_same(holonomy.read(PATH), table)


@pytest.mark.parametrize(
    "options",
    [
        {"use_compliant_nested_type": False},
        {"store_decimal_as_integer": True},
        {"dictionary_pagesize_limit": 512},
        {"write_statistics": False},
        {"write_page_index": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_layouts(holonomy, options):
    table, _ = every_type()
    pq.write_table(table, PATH, **SMALL, **options)

    assert_same(holonomy.read(PATH), table)


@pytest.mark.parametrize("version", ["1.0", "2.4", "2.6"])
def test_with_no_arrow_schema_the_types_are_those_that_pyarrow_finds(holonomy, version):
    table, _ = every_type()
    if version != "2.6":  # which brought nanoseconds
        table = table.select([name for name in table.column_names if "_ns" not in name])
    pq.write_table(table, PATH, store_schema=False, version=version)

    assert_same(holonomy.read(PATH), pq.read_table(PATH, arrow_extensions_enabled=True))


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_int96(holonomy, use_dictionary):
    table, _ = every_type()
    table = table.select([f.name for f in table.schema if pa.types.is_timestamp(f.type)])
    pq.write_table(table, PATH, use_deprecated_int96_timestamps=True, use_dictionary=use_dictionary)

    assert {c.physical_type for c in pq.read_metadata(PATH).schema} == {"INT96"}
    assert_same(holonomy.read(PATH), table)


def test_no_rows(holonomy):
    table = every_type()[0][:0]
    pq.write_table(table, PATH)

    assert_same(holonomy.read(PATH), table)


@pytest.mark.parametrize("page_version", PAGE_VERSIONS)
def test_a_wrong_page_checksum_is_damage(holonomy, page_version):
    table = pa.table({"word": ["alpha", "bravo", "charlie"]})
    options = {"compression": "none", "use_dictionary": False, "data_page_version": page_version}
    pq.write_table(table, PATH, write_page_checksum=True, **options)
    Path(PATH).write_bytes(Path(PATH).read_bytes().replace(b"bravo", b"brave"))

    assert holonomy.run("read", PATH, "--format", "jsonl", code=5).stdout == b""


def test_a_parquet_source_is_encrypted(holonomy):
    table, columns = every_type()
    pq.write_table(table, PATH, **SMALL)
    Path("contract.json").write_text(json.dumps({"name": "s", "columns": [c | {"encrypt": True} for c in columns]}))
    holonomy.run("write", PATH, "ours.parquet", "--contract", "contract.json")

    assert_same(keytools.decrypt("ours.parquet"), pq.read_table(PATH))
