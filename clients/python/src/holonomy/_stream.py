"""What a call's socket needs under either protocol: to be closed once, and never used after a fork."""

import abc
import contextlib
import os
import socket
from collections.abc import Iterator

from ._errors import InvalidArgumentError


class SocketStream(abc.ABC):
    """Takes over the socket. It serves one thread at a time, in the process that made it."""

    def __init__(self, connected: socket.socket, server: object) -> None:
        self._socket = connected
        self._server = server
        self._owner = os.getpid()
        self.ended = False
        self._within_step = False  # it stays set if an exception, such as Ctrl-C, cuts a step short

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and not self.ended and not self._within_step

    @abc.abstractmethod
    def write(self, *parts: bytes) -> None:
        """Sends the parts, unless the server has ended the call. Reading then gives the reason."""

    @abc.abstractmethod
    def end(self) -> None:
        """Tells the server that nothing more will be sent."""

    @abc.abstractmethod
    def read_into(self, view: memoryview) -> None:
        """Fills the view, or raises the reason why the call ended first."""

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
