"""The messages of Arrow Flight, as docs/serve.md and docs/gateway.md use them."""

import contextlib
import io
import json
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ._errors import HolonomyError, InvalidArgumentError, from_note, log
from ._grpc import Connection, Stream
from ._protobuf import Fields, field, malformed, value_of

Connect = Callable[[], Connection]
Request = Mapping[str, Any]

_SERVICE = "/arrow.flight.protocol.FlightService/"
# Field numbers, from Flight.proto.
_TICKET = _DESCRIPTOR = _PUT_RESULT = _EXPRESSION = _SCHEMA = 1
_HEADER = _COMMAND = _INFO_DESCRIPTOR = 2
_METADATA = _PATH = 3
_BODY = 1000
_TYPE_IS_COMMAND = b"\x08\x02"


def _json(request: Request) -> bytes:
    given = {name: value for name, value in request.items() if value is not None}
    return json.dumps(given, ensure_ascii=False).encode()


def _descriptor(request: Request) -> bytes:
    return b"".join([_TYPE_IS_COMMAND, *field(_COMMAND, _json(request))])


def _send(stream: Stream, *parts: bytes) -> None:
    stream.write(struct.pack(">BI", 0, sum(map(len, parts))), *parts)


def _next_size(stream: Stream) -> int:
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
    infos = _answers(connect, "ListFlights", *field(_EXPRESSION, _json(criteria)))
    return [value_of(_PATH, value_of(_INFO_DESCRIPTOR, info)).decode(errors="replace") for info in infos]


def schema_of(connect: Connect, query: Request) -> pa.Schema:
    result = b"".join(_answers(connect, "GetSchema", _descriptor(query)))
    return pa.ipc.read_schema(pa.py_buffer(value_of(_SCHEMA, result)))


class Call:
    """A DoPut or a DoGet."""

    def __init__(self, connect: Connect, method: str, note_field: int) -> None:
        self.stream = Stream(connect(), _SERVICE + method)
        self._note_field = note_field

    @classmethod
    def put(cls, connect: Connect, request: Request) -> "Call":
        descriptor = _descriptor(request)
        call = cls(connect, "DoPut", _PUT_RESULT)
        _send(call.stream, *field(_DESCRIPTOR, descriptor))
        return call

    @classmethod
    def get(cls, connect: Connect, request: Request) -> "Call":
        ticket = _json({**request, "notes": True})
        call = cls(connect, "DoGet", _METADATA)
        _send(call.stream, *field(_TICKET, ticket))
        call.stream.end()
        return call

    def send_arrow(self, message: pa.Message) -> None:
        _send(self.stream, *field(_HEADER, message.metadata), *field(_BODY, message.body or b""))

    def ask(self, command: bytes) -> Any:
        _send(self.stream, *field(_METADATA, command))
        return self.receive()

    def receive(self) -> Any:
        """Returns a note as a dict, or an Arrow IPC message as a buffer. Raises the error that a note reports."""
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

    def abandon(self) -> None:
        """Ends a put with no commit, and waits until the server has cleaned up."""
        try:
            if self.stream.usable:
                self.stream.end()
                self.receive()
        except HolonomyError as error:
            if type(error) is not HolonomyError:  # then it says more than that nothing is written
                log.warning("%s", error)
        finally:
            self.stream.close()

    def _read_arrow(self, header: bytearray, body_size: int) -> pa.Buffer:
        padded = header + bytes(-(len(header) + 8) % 64)
        prefix = struct.pack("<iI", -1, len(padded)) + padded
        message = pa.allocate_buffer(len(prefix) + body_size)
        view = memoryview(message).cast("B")
        view[: len(prefix)] = prefix
        self.stream.read_into(view[len(prefix) :])
        return message

    def _heed(self, text: bytes) -> dict[str, Any]:
        try:
            note = json.loads(text)
        except ValueError:
            note = None
        if not isinstance(note, dict):
            raise malformed()
        for warning in note.get("warnings", ()):
            log.warning("%s", warning)
        if "error" in note:
            self.stream.close()
            raise from_note(note["error"])
        return note


class Sender:
    """Sends the batches of one put, with a schema before each that differs from the last."""

    def __init__(self, call: Call, largest_message: int | None = None) -> None:
        self._call = call
        self._largest_message = largest_message
        self._sink, self._schema = io.BytesIO(), None
        self._encoder: pa.ipc.RecordBatchStreamWriter = None

    def send(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Returns once the server has checked them all."""
        for batch in batches:
            for message in self._encode(batch):
                self._check_size(message)
                self._call.send_arrow(message)
            if self._call.stream.ended:
                break
        self._call.ask(b"sync")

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
