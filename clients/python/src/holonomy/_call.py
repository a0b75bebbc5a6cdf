"""What a write or a read needs of its call, whether that is Arrow Flight or the local server's plain protocol."""

import abc
import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import pyarrow as pa

from ._errors import HolonomyError, InvalidArgumentError, from_note, log
from ._protobuf import malformed
from ._stream import SocketStream

Request = Mapping[str, Any]


def request_text(request: Request) -> bytes:
    given = {name: value for name, value in request.items() if value is not None}
    return json.dumps(given, ensure_ascii=False, default=_refuse).encode()


def _refuse(value: object) -> NoReturn:
    raise InvalidArgumentError(
        f"an argument holds a value of type {type(value).__name__}; give names as strings, and where as SQL text"
    )


class Call(abc.ABC):
    """A put or a get."""

    def __init__(self, stream: SocketStream) -> None:
        self.stream = stream

    @abc.abstractmethod
    def ask(self, command: bytes) -> Any:
        """Sends a command, and returns the note that answers it."""

    @abc.abstractmethod
    def receive(self) -> Any:
        """Returns a note as a dict, or an Arrow IPC message as a buffer. Raises the error that a note reports."""

    @abc.abstractmethod
    def _send_batch(self, batch: pa.RecordBatch) -> None:
        """Sends a schema first, if the batch's differs from the last."""

    def send(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Returns once the server has checked them all."""
        for batch in batches:
            self._send_batch(batch)
            if self.stream.ended:
                break
        self.ask(b"sync")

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

    def _heed(self, text: bytes | bytearray) -> dict[str, Any]:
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
