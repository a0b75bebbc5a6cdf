"""The messages of Arrow Flight, as docs/reference/serve.md and docs/reference/gateway.md use them."""

import contextlib
import io
import struct
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from ._call import Call, Request, request_text
from ._errors import InvalidArgumentError
from ._grpc import Connection, Stream
from ._protobuf import Fields, field, malformed, value_of
from ._stream import SocketStream

Connect = Callable[[], Connection]

_SERVICE = "/arrow.flight.protocol.FlightService/"
# Field numbers, from Flight.proto.
_TICKET = _DESCRIPTOR = _PUT_RESULT = _EXPRESSION = _SCHEMA = 1
_HEADER = _COMMAND = _INFO_DESCRIPTOR = 2
_METADATA = _PATH = 3
_BODY = 1000
_TYPE_IS_COMMAND = b"\x08\x02"


def _descriptor(request: Request) -> bytes:
    return b"".join([_TYPE_IS_COMMAND, *field(_COMMAND, request_text(request))])


def _send(stream: SocketStream, *parts: bytes) -> None:
    stream.write(struct.pack(">BI", 0, sum(map(len, parts))), *parts)


def _next_size(stream: SocketStream) -> int:
    size: int
    is_compressed, size = struct.unpack(">BI", stream.read(5))
    if is_compressed:  # this client offers no compression
        raise malformed()
    return size


def _answers(connect: Connect, method: str, *request: bytes) -> list[bytes]:
    with contextlib.closing(Stream(connect(), _SERVICE + method)) as stream:
        _send(stream, *request)
        stream.end()
        answers = []
        while stream.has_more():
            answers.append(bytes(stream.read(_next_size(stream))))
        return answers


def list_names(connect: Connect, criteria: Request) -> list[str]:
    infos = _answers(connect, "ListFlights", *field(_EXPRESSION, request_text(criteria)))
    return [value_of(_PATH, value_of(_INFO_DESCRIPTOR, info)).decode(errors="replace") for info in infos]


def schema_of(connect: Connect, query: Request) -> pa.Schema:
    result = b"".join(_answers(connect, "GetSchema", _descriptor(query)))
    return pa.ipc.read_schema(pa.py_buffer(value_of(_SCHEMA, result)))


class FlightCall(Call):
    """A DoPut or a DoGet."""

    def __init__(self, connection: Connection, method: str, note_field: int, largest_message: int | None) -> None:
        super().__init__(Stream(connection, _SERVICE + method))
        self._note_field = note_field
        self._largest_message = largest_message
        self._sink, self._schema = io.BytesIO(), None
        self._encoder: pa.ipc.RecordBatchStreamWriter = None

    @classmethod
    def put(cls, connection: Connection, request: Request, largest_message: int | None = None) -> "FlightCall":
        call = cls(connection, "DoPut", _PUT_RESULT, largest_message)
        _send(call.stream, *field(_DESCRIPTOR, _descriptor(request)))
        return call

    @classmethod
    def get(cls, connection: Connection, request: Request) -> "FlightCall":
        call = cls(connection, "DoGet", _METADATA, None)
        _send(call.stream, *field(_TICKET, request_text({**request, "notes": True})))
        call.stream.end()
        return call

    def ask(self, command: bytes) -> Any:
        _send(self.stream, *field(_METADATA, command))
        return self.receive()

    def receive(self) -> Any:
        values: dict[int, Any] = {}
        for number, size in Fields(self.stream.read, _next_size(self.stream)):
            if number == _BODY and _HEADER in values:
                values[_BODY] = self._read_arrow(values[_HEADER], size)
            elif number == _BODY:
                raise malformed()
            else:
                values[number] = self.stream.read(size)
        if _BODY in values:
            return values[_BODY]
        if _HEADER in values:
            return self._read_arrow(values[_HEADER], 0)
        return self._heed(values.get(self._note_field, b""))

    def _send_batch(self, batch: pa.RecordBatch) -> None:
        for message in self._encode(batch):
            self._check_size(message)
            _send(self.stream, *field(_HEADER, message.metadata), *field(_BODY, message.body or b""))

    def _encode(self, batch: pa.RecordBatch) -> Iterator[pa.Message]:
        if self._encoder is None or not batch.schema.equals(self._schema, check_metadata=True):
            self._sink, self._schema = io.BytesIO(), batch.schema
            self._encoder = pa.ipc.new_stream(self._sink, batch.schema)
        self._encoder.write_batch(batch)
        yield from pa.ipc.MessageReader.open_stream(self._sink.getvalue())
        self._sink.seek(0)
        self._sink.truncate()

    def _check_size(self, message: pa.Message) -> None:
        size = len(message.metadata) + len(message.body or b"")
        if self._largest_message is not None and size > self._largest_message:
            raise InvalidArgumentError(
                f"one row takes {size:,} bytes to send, and a gateway takes {self._largest_message:,} at once, "
                "so nothing is written; make the row smaller, or write to the dataset's location with its keys"
            )
