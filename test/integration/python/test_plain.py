"""The local server's plain protocol, and Flight in its place when the server is older."""

import os
import socket
import struct

import holonomy
import pyarrow as pa
import pytest
from holonomy import _plain, _server
from holonomy._grpc import Connection
from support import CONTRACT, users


@pytest.mark.parametrize("plain", [True, False])
def test_both_protocols_give_the_same_rows(plain):
    assert _server.connect().plain
    if not plain:
        os.unlink(_server._current.plain_path)
    assert _server.connect().plain == plain
    rows = users(*range(200_000))
    with holonomy.Writer("a.parquet", contract_json=CONTRACT) as writer:
        writer.write_batch(rows.slice(0, 7))
        writer.write_batch(rows.slice(7).set_column(1, "email", rows["email"].slice(7).dictionary_encode()))
    assert holonomy.read("a.parquet").to_pydict() == rows.to_pydict()
    with pytest.raises(holonomy.ContractViolationError):
        holonomy.write(users(*range(-1, 1_000_000)), "b.parquet", contract_json=CONTRACT)


def test_a_batch_of_more_buffers_than_one_system_call_takes():
    rows = pa.table({f"c{i}": [str(i), None] for i in range(700)})
    contract = {"name": "c", "columns": [{"name": name, "type": "string"} for name in rows.column_names]}
    holonomy.write(rows, "a.parquet", contract=contract)
    assert holonomy.read("a.parquet").to_pydict() == rows.to_pydict()


def read_from(answer, monkeypatch):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(answer)
        theirs.shutdown(socket.SHUT_WR)
        monkeypatch.setattr(_server, "connect", lambda: Connection(ours, plain=True))
        return holonomy.read("a.parquet")


def test_an_answer_that_is_cut_anywhere_is_no_success(monkeypatch):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, users(1).schema) as stream:
        stream.write_table(users(1))
    note = b"NOTE" + struct.pack("<I", 2) + b"{}"
    answer = note + sink.getvalue().to_pybytes() + note
    assert read_from(answer, monkeypatch) == users(1)
    for size in range(len(answer)):
        with pytest.raises(holonomy.UnavailableError):
            read_from(answer[:size], monkeypatch)


def test_a_damaged_header_gives_a_size_or_our_error():
    header = pa.ipc.read_message(users(1).to_batches()[0].serialize()).metadata.to_pybytes()
    sizes = set()
    for place in range(len(header)):
        for value in 0, 0x80, 0xFF:
            damaged = bytearray(header)
            damaged[place] = value
            try:
                sizes.add(_plain._body_size(damaged))
            except holonomy.HolonomyError:
                sizes.add(None)
    assert None in sizes
    assert min(sizes - {None}) >= 0
