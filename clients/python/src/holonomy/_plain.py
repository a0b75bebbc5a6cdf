"""The local server's plain protocol, as docs/reference/serve.md gives it.

It is Arrow's IPC stream, with notes between its messages.
Rows go between the socket and Arrow's buffers with no copy in Python.
"""

import contextlib
import itertools
import socket
import struct
from collections import deque
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ._call import Call, Request, request_text
from ._errors import UnavailableError
from ._grpc import Connection, is_hang_up
from ._protobuf import malformed
from ._stream import SocketStream

GREETING = b"holonomy plain 1"

_GET, _PUT, _NOTE, _ARROW = b"GET ", b"PUT ", b"NOTE", b"\xff\xff\xff\xff"
_PREFIX = struct.Struct("<4sI")
_PARTS_AT_ONCE = 512  # Linux and macOS take 1,024
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


class PlainStream(SocketStream):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.socket, connection.server)
        self._lost = connection.lost

    def write(self, *parts: bytes) -> None:
        unsent = deque(memoryview(part) for part in parts if len(part))
        with self._step():
            while unsent and not self.ended:
                sent = self._socket.sendmsg(itertools.islice(unsent, _PARTS_AT_ONCE), (), _NO_SIGPIPE)
                while unsent and sent >= len(unsent[0]):
                    sent -= len(unsent.popleft())
                if sent:
                    unsent[0] = unsent[0][sent:]

    def end(self) -> None:
        with self._step():
            self._socket.shutdown(socket.SHUT_WR)

    def read_into(self, view: memoryview) -> None:
        while view:
            received = 0
            with self._step():
                received = self._socket.recv_into(view)
            if not received:
                self.ended = True
                raise UnavailableError(self._lost)
            view = view[received:]

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """A hang-up only ends the step. The server's last note, which says why, can still be read."""
        with super()._step():
            try:
                yield
            except OSError as error:
                if not is_hang_up(error):
                    raise
                self.ended = True


class _Parts:
    """A file that keeps what Arrow writes to it, which for a column is the column's own memory."""

    closed = False

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, part: bytes) -> None:
        self._parts.append(part)

    def take(self) -> list[bytes]:
        parts, self._parts = self._parts, []
        return parts


class PlainCall(Call):
    def __init__(self, connection: Connection, marker: bytes, request: Request) -> None:
        super().__init__(PlainStream(connection))
        self._sink, self._schema = _Parts(), None
        self._encoder: pa.ipc.RecordBatchStreamWriter = None
        self._send_text(marker, request_text(request))

    @classmethod
    def put(cls, connection: Connection, request: Request) -> "PlainCall":
        return cls(connection, _PUT, request)

    @classmethod
    def get(cls, connection: Connection, request: Request) -> "PlainCall":
        return cls(connection, _GET, request)

    def ask(self, command: bytes) -> Any:
        self._send_text(_NOTE, command)
        return self.receive()

    def receive(self) -> Any:
        while True:
            marker, size = _PREFIX.unpack(self.stream.read(_PREFIX.size))
            if marker == _NOTE:
                return self._heed(self.stream.read(size))
            if marker != _ARROW:
                raise malformed()
            if size:  # or else it is the end of Arrow's stream, and only the note after it tells of success
                header = self.stream.read(size)
                return self._read_arrow(header, _body_size(header))

    def _send_batch(self, batch: pa.RecordBatch) -> None:
        if self._encoder is None or not batch.schema.equals(self._schema, check_metadata=True):
            self._sink, self._schema = _Parts(), batch.schema
            self._encoder = pa.ipc.new_stream(pa.PythonFile(self._sink, mode="w"), batch.schema)
        self._encoder.write_batch(batch)
        self.stream.write(*self._sink.take())

    def _send_text(self, marker: bytes, text: bytes) -> None:
        self.stream.write(_PREFIX.pack(marker, len(text)), text)


def _body_size(header: bytearray) -> int:
    """Reads bodyLength, the fourth field of the flatbuffer table in Arrow's Message.fbs."""
    place = 4 + 2 * 3
    try:
        (table,) = struct.unpack_from("<I", header)
        fields = table - struct.unpack_from("<i", header, table)[0]
        (fields_size,) = struct.unpack_from("<H", header, fields)
        offset = struct.unpack_from("<H", header, fields + place)[0] if place < fields_size else 0
        size: int = struct.unpack_from("<q", header, table + offset)[0] if offset else 0
    except struct.error:
        raise malformed() from None
    if size < 0:
        raise malformed()
    return size
