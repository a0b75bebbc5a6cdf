"""A RecordBatchReader that raises when it is consumed a second time.

A reader from RecordBatchReader.from_batches reports its end for ever, without asking Python again. Arrow's reader of
IPC streams asks its file each time, so the rows come through one of those.
"""

import threading
from collections.abc import Iterator

import pyarrow as pa

from ._call import Call
from ._errors import InvalidArgumentError

_SPENT = (
    "this scan has been consumed or closed, and gives its rows only once; "
    "call scan again, or use read or scan_polars for several queries"
)


class _Messages:
    """The batches of one call, which lie between two notes. They all go to the consumer that asks first."""

    def __init__(self, call: Call) -> None:
        call.receive()
        self.schema = call.receive()
        self._call = call
        self._lock = threading.Lock()
        self._consumer: object = None
        self._failure: BaseException | None = None
        self._spent = False

    def next(self, consumer: object) -> pa.Buffer:
        """Returns an empty buffer at the end, once. After a failure it raises that failure again."""
        with self._lock:
            if self._failure is not None:
                raise self._failure
            if self._spent or self._consumer not in (None, consumer):
                raise InvalidArgumentError(_SPENT)
            self._consumer = consumer
            try:
                message = self._call.receive()
            except BaseException as failure:
                self._failure = failure
                self.close()
                raise
            if isinstance(message, dict):
                self.close()
                return pa.py_buffer(b"")
            return message

    def close(self) -> None:
        self._spent = True
        self._call.stream.close()


class _File:
    """One consumer's IPC stream. Reading only its schema consumes nothing."""

    closed = False

    def __init__(self, messages: _Messages) -> None:
        self._messages = messages
        self._consumer = object()
        self._unread = messages.schema

    def read(self, size: int) -> pa.Buffer:
        if size and not self._unread.size:
            self._unread = self._messages.next(self._consumer)
        data = self._unread[:size]
        self._unread = self._unread[size:]
        return data


def _stream(messages: _Messages) -> pa.PythonFile:
    return pa.PythonFile(_File(messages), mode="r")


class Scan(pa.ipc.RecordBatchStreamReader):  # type: ignore[misc]  # PyArrow has no type annotations
    """Its own methods are one consumer, and each export is another, so no query gets what an earlier one left."""

    def __init__(self, call: Call) -> None:
        self._messages = _Messages(call)
        super().__init__(_stream(self._messages))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """An iterator that has ended keeps saying so, as Python demands. It is a new one that raises."""
        return iter(self.read_next_batch, None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.ipc.open_stream(_stream(self._messages)).__arrow_c_stream__(requested_schema)

    def _export_to_c(self, out_ptr: int) -> None:
        pa.ipc.open_stream(_stream(self._messages))._export_to_c(out_ptr)

    def close(self) -> None:
        self._messages.close()
