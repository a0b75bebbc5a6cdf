"""The bytes and the status of one gRPC call, on an HTTP/2 connection of its own.

pyarrow.flight and grpcio are not used because their gRPC library hangs in a forked child once the parent has made
a call. h2 has no threads and no sockets, so a fork leaves nothing of it half done.
"""

import contextlib
import os
import socket
import ssl
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from h2 import events
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from ._errors import HolonomyError, InvalidArgumentError, UnavailableError, from_http_status, from_status

_STREAM = 1
_WINDOW = 1 << 30  # it costs no memory: the socket is read only when the caller wants more
_LARGEST_FRAME = 1 << 20  # though Go's gRPC keeps to 16 KiB both ways
_CHUNK = 1 << 18  # the bytes of one system call
_HANG_UPS = (ConnectionError, ssl.SSLError)


@dataclass(frozen=True)
class Connection:
    """A connected socket that blocks, and how to address the server on it. A TLS socket must have agreed on h2."""

    socket: socket.socket
    authority: str = "holonomy"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    server: object = None
    """Kept from being collected for as long as the call is open."""


class _Http2(H2Connection):
    """h2 turns every frame into hex for a log that is off, which doubles the cost of a read.

    Should it rename these private methods, reads become slower and stay right.
    """

    def _receive_frame(self, frame: Any) -> list[events.Event]:
        frame._body_repr = str
        return super()._receive_frame(frame)


def _start_http2() -> H2Connection:
    http = _Http2()
    http.local_settings = Settings(
        initial_values={
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
            SettingCodes.MAX_FRAME_SIZE: _LARGEST_FRAME,
        }
    )
    http.max_inbound_frame_size = _LARGEST_FRAME
    http.initiate_connection()
    http.increment_flow_control_window(_WINDOW - http.inbound_flow_control_window)
    return http


class Stream:
    """Takes over the connection. It serves one thread at a time, in the process that made it."""

    def __init__(self, connection: Connection, path: str) -> None:
        self._socket = connection.socket
        self._server = connection.server
        self._owner = os.getpid()
        self.ended = False
        self._within_step = False  # it stays set if an exception, such as Ctrl-C, cuts a step short
        self._received: deque[memoryview] = deque()
        self._response: dict[bytes, bytes] = {}  # the headers and the trailers
        self._fault = "the holonomy server died during the call; try the call again"
        self._http = _start_http2()
        headers = {
            ":method": "POST",
            ":scheme": "https" if isinstance(self._socket, ssl.SSLSocket) else "http",
            ":path": path,
            ":authority": connection.authority,
            "content-type": "application/grpc",
            "te": "trailers",
            **connection.headers,
        }
        with self._step():
            self._http.send_headers(_STREAM, list(headers.items()))
            self._flush()

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and not self.ended and not self._within_step

    def write(self, *parts: bytes) -> None:
        """Sends the parts, unless the server has ended the call. Reading then gives the reason."""
        with self._step():
            for part in parts:
                self._send(memoryview(part))
            self._flush()

    def end(self) -> None:
        with self._step():
            if not self.ended:
                self._http.end_stream(_STREAM)
                self._flush()

    def read_into(self, view: memoryview) -> None:
        """Fills the view, or raises the reason why the call ended first."""
        while view:
            while not self._received:
                if self.ended:
                    raise self._outcome()
                with self._step():
                    self._receive()
            data = self._received.popleft()
            if len(data) > len(view):
                self._received.appendleft(data[len(view) :])
                data = data[: len(view)]
            view[: len(data)] = data
            view = view[len(data) :]

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        self.read_into(memoryview(data))
        return data

    def close(self) -> None:
        self.ended = True
        if self._owner == os.getpid():
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # closing is not enough while a child has the descriptor
        self._socket.close()
        self._server = None

    def __del__(self) -> None:
        self.close()

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        if self._owner != os.getpid():
            raise InvalidArgumentError("this write or scan was begun before a fork; begin one in this process")
        self._within_step = True
        yield
        self._within_step = False

    def _send(self, data: memoryview) -> None:
        while data and not self.ended:
            room = min(len(data), _CHUNK, self._http.local_flow_control_window(_STREAM))
            if room <= 0:
                self._flush()
                self._receive()
                continue
            frame = self._http.max_outbound_frame_size
            for start in range(0, room, frame):
                self._http.send_data(_STREAM, data[start : min(start + frame, room)])
            data = data[room:]
            if data:
                self._flush()

    def _flush(self) -> None:
        if data := self._http.data_to_send():
            with contextlib.suppress(*_HANG_UPS):  # reading tells the rest
                self._socket.sendall(data)

    def _receive(self) -> None:
        try:
            data = self._socket.recv(_CHUNK)
        except _HANG_UPS:
            data = b""
        if not data:
            self.ended = True
            return
        try:
            happened = self._http.receive_data(data)
        except ProtocolError as error:
            self._break_off(f"broke the rules of HTTP/2 ({type(error).__name__})")  # its text could hold data
            return
        consumed = 0
        for event in happened:
            if isinstance(event, events.DataReceived):
                consumed += event.flow_controlled_length
                if self._response.get(b":status") == b"200":  # or else it is a proxy's error page
                    self._received.append(memoryview(event.data))
            else:
                self._note(event)
        if not self.ended:
            self._http.acknowledge_received_data(consumed, _STREAM)
            self._flush()

    def _note(self, event: events.Event) -> None:
        match event:
            case events.ResponseReceived() | events.TrailersReceived():
                self._response.update(event.headers)
            case events.StreamEnded():
                self._break_off("ended the call with no status")
            case events.StreamReset():
                self._break_off(f"reset the call with HTTP/2 error {event.error_code:d}")
            case events.ConnectionTerminated():
                self._break_off(f"closed the connection with HTTP/2 error {event.error_code:d}")

    def _break_off(self, what: str) -> None:
        self.ended = True
        self._fault = f"the holonomy server {what}; try the call again"

    def _outcome(self) -> HolonomyError:
        """Returns why there is no more to read. A status says more than whatever befell the connection."""
        if b"grpc-status" in self._response:
            message = unquote(self._response.get(b"grpc-message", b""))
            return from_status(self._response[b"grpc-status"].decode(errors="replace"), message)
        http_status = self._response.get(b":status", b"200")
        if http_status != b"200":
            return from_http_status(http_status.decode(errors="replace"))
        return UnavailableError(self._fault)
