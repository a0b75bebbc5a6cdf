"""The bytes and the status of one gRPC call, on an HTTP/2 connection of its own.

pyarrow.flight and grpcio are not used because their gRPC library hangs in a forked child once the parent has made
a call. h2 has no threads and no sockets, so a fork leaves nothing of it half done.
"""

import socket
import ssl
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import hpack
from h2 import events
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hpack.hpack import encode_integer

from ._errors import HolonomyError, UnavailableError, from_http_status, from_status
from ._stream import SocketStream

_STREAM = 1
_WINDOW = 1 << 30  # it costs no memory: the socket is read only when the caller wants more
_LARGEST_FRAME = 1 << 20  # though Go's gRPC keeps to 16 KiB both ways
_CHUNK = 1 << 18  # the bytes of one system call
_GOAWAY = 7


@dataclass(frozen=True)
class Connection:
    """A connected socket that blocks, and how to address the server on it. A TLS socket must have agreed on h2."""

    socket: socket.socket
    authority: str = "holonomy"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    server: object = None
    """Kept from being collected for as long as the call is open."""
    lost: str = (
        "the holonomy server died during the call; try the call again, "
        "but after a commit to a table, look for the rows first"
    )
    """What to say if the connection ends with no reason given."""
    plain: bool = False
    """It is to the local server's plain socket, which speaks no gRPC."""


class _Http2(H2Connection):
    """Should h2 rename these private methods, reads become slower, a server's drain ends them, and they stay right."""

    def _receive_frame(self, frame: Any) -> list[events.Event]:
        if frame.type == _GOAWAY and frame.error_code == 0 and frame.last_stream_id >= _STREAM:
            return []  # a server that drains will finish this call, but h2 would take no more of it
        frame._body_repr = str  # h2 turns every frame into hex for a log that is off, which doubles a read's cost
        return super()._receive_frame(frame)


class _UnloggedEncoder(hpack.Encoder):
    """hpack's own encoder writes the headers, and with them the token, to its debug log."""

    def encode(self, headers: Any, huffman: bool = True) -> bytes:
        never_indexed = b"\x10"
        return b"".join(never_indexed + _literal(name) + _literal(value) for name, value in headers)


def _literal(text: bytes) -> bytes:
    return bytes(encode_integer(len(text), 7)) + text


def is_hang_up(error: OSError) -> bool:
    """A TimeoutError with no number comes from the program's own signal handler."""
    return error.errno is not None


def _start_http2() -> H2Connection:
    http = _Http2()
    http.encoder = _UnloggedEncoder()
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


class Stream(SocketStream):
    def __init__(self, connection: Connection, path: str) -> None:
        super().__init__(connection.socket, connection.server)
        self._received: deque[memoryview] = deque()
        self._response: dict[bytes, bytes] = {}  # the headers and the trailers
        self._fault = connection.lost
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

    def write(self, *parts: bytes) -> None:
        with self._step():
            for part in parts:
                self._send(memoryview(part))
            self._flush()

    def end(self) -> None:
        with self._step():
            if not self.ended:
                self._http.end_stream(_STREAM)
                self._flush()

    def has_more(self) -> bool:
        """Waits for data or the end. It raises if the call has ended in anything but success."""
        while not self._received:
            if self.ended and self._response.get(b"grpc-status") == b"0":
                return False
            if self.ended:
                raise self._outcome()
            with self._step():
                self._receive()
        return True

    def read_into(self, view: memoryview) -> None:
        while view:
            if not self.has_more():
                raise self._outcome()
            data = self._received.popleft()
            if len(data) > len(view):
                self._received.appendleft(data[len(view) :])
                data = data[: len(view)]
            view[: len(data)] = data
            view = view[len(data) :]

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
            try:
                self._socket.sendall(data)
            except OSError as error:
                if not is_hang_up(error):  # of which reading tells the rest
                    raise

    def _receive(self) -> None:
        try:
            data = self._socket.recv(_CHUNK)
        except OSError as error:
            if not is_hang_up(error):
                raise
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
                if self._response.get(b":status") == b"200" and event.data:  # or else it is a proxy's error page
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
