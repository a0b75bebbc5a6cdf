"""Starts `holonomy serve`, and keeps it for as long as the configuration stays the same."""

import contextlib
import os
import socket
import subprocess
import threading
import weakref
from pathlib import Path
from typing import Any

from ._call import Call, Request
from ._command import binary
from ._errors import InvalidArgumentError, UnavailableError, from_exit, log_warnings
from ._flight import FlightCall
from ._grpc import Connection
from ._plain import GREETING, PlainCall

Location = str | os.PathLike[str]

_SETTINGS = ("HOLONOMY_", "AWS_", "AZURE_", "GOOGLE_", "VAULT_", "XDG_", "HOME")


def request(**fields: Any) -> dict[str, Any]:
    """Adds what a server takes from its client with each call."""
    location = fields.get("source") or fields.get("target")
    if str(location).startswith(("grpc://", "grpc+tls://")):
        raise InvalidArgumentError("that is a gateway's URL; use holonomy.connect, and name the dataset in each call")
    return {"dir": os.getcwd(), "jwt": os.environ.get("HOLONOMY_JWT", "")} | fields


def _configuration() -> object:
    """Returns what a server takes from its client only as it starts."""
    settings = {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}
    settings.pop("HOLONOMY_JWT", None)  # it goes with each call
    if credentials := settings.get("HOLONOMY_CREDENTIAL_FILE"):
        settings["HOLONOMY_CREDENTIAL_FILE"] = os.path.abspath(credentials)
    found = Path(".holonomy.toml").absolute()
    return settings, (found, found.stat().st_mtime_ns) if found.exists() else None


class Server:
    """It exits when its standard input closes: when this object is collected, or this process ends in any way."""

    def __init__(self) -> None:
        self.configuration = _configuration()
        self.process = process = subprocess.Popen(
            [binary(), "serve", "--attached"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for Python to handle
        )
        assert process.stdout is not None
        try:
            while (line := process.stdout.readline()).startswith(b"WARNING: "):
                log_warnings(line)
        except BaseException:
            process.communicate()
            raise
        if not line.startswith(b"/"):
            line += process.stdout.read()
            process.communicate()
            raise from_exit(process.returncode, line)
        self.path = line.removesuffix(b"\n")
        self.plain_path = os.path.join(os.path.dirname(self.path), b"plain")
        self.stop = weakref.finalize(self, _stop, process, self.path, self.plain_path)
        _all.add(self)

    def connect(self) -> Connection:
        plain = os.path.exists(self.plain_path)  # an older server has only Flight
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(None)  # whatever the program's default is
            with contextlib.suppress(OSError):  # with room here, Python goes on while the server is busy
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
            connection.connect(self.plain_path if plain else self.path)
            if not connection.recv(1, socket.MSG_PEEK):  # a live server speaks first; a dying one only accepts
                raise ConnectionResetError("it hung up")
            if plain and connection.recv(len(GREETING), socket.MSG_WAITALL) != GREETING:
                raise ConnectionResetError("it speaks another protocol")
        except OSError as error:
            connection.close()
            raise UnavailableError(f"the holonomy server takes no calls: {error}") from error
        return Connection(connection, server=self, plain=plain)


def _close_pipes(process: "subprocess.Popen[bytes]") -> None:
    for pipe in process.stdin, process.stdout:
        if pipe is not None:
            pipe.close()


def _stop(process: "subprocess.Popen[bytes]", *paths: bytes) -> None:
    _close_pipes(process)
    with contextlib.suppress(subprocess.TimeoutExpired, OSError):
        process.wait(10)
        for path in filter(os.path.exists, paths):  # a server that was killed leaves these
            os.unlink(path)
        os.rmdir(os.path.dirname(paths[0]))


_lock = threading.Lock()
_current: Server | None = None
_all: "weakref.WeakSet[Server]" = weakref.WeakSet()


def connect() -> Connection:
    """Connects to this process's server, which it starts if need be."""
    global _current
    with _lock:
        if _current is not None and _current.process.poll() is None and _current.configuration == _configuration():
            with contextlib.suppress(UnavailableError):
                return _current.connect()
        _current = Server()
        return _current.connect()


def put(request: Request) -> Call:
    connection = connect()
    return PlainCall.put(connection, request) if connection.plain else FlightCall.put(connection, request)


def get(request: Request) -> Call:
    connection = connect()
    return PlainCall.get(connection, request) if connection.plain else FlightCall.get(connection, request)


def _disown() -> None:
    """In a child, lets go of the parent's servers, so that they end with the parent."""
    global _lock, _current
    for server in list(_all):
        server.stop.detach()
        _close_pipes(server.process)
        server.process.poll()  # finds that it is no child of this process
    _lock, _current = threading.Lock(), None


os.register_at_fork(after_in_child=_disown)
