"""How a call ends, against our own server and against gRPC servers that PyArrow and h2 make."""

import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import holonomy
import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import RequestReceived
from holonomy import _server
from holonomy._grpc import Connection, Stream
from pyarrow import flight


def test_our_servers_status_is_no_death():
    _server.connect()
    to_flight = socket.socket(socket.AF_UNIX)
    to_flight.connect(_server._current.path)
    stream = Stream(Connection(to_flight), "/arrow.flight.protocol.FlightService/Missing")
    stream.write(bytes(20 << 20))  # more than the server's window
    stream.end()
    with pytest.raises(holonomy.HolonomyError, match=r"unknown method Missing.*UNIMPLEMENTED") as caught:
        stream.read(1)
    assert type(caught.value) is holonomy.HolonomyError


def test_a_status_and_headers_over_tls(monkeypatch):
    openssl = Path(sys.base_prefix, "bin", "openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run([openssl, *request.split()], check=True, capture_output=True)

    class Refuse(flight.ServerMiddlewareFactory):
        def start_call(self, info, headers):
            raise flight.FlightUnauthenticatedError(f"100% unknown: {headers['x-name'][0]} é")

    pair = flight.CertKeyPair(Path("cert.pem").read_bytes(), Path("key.pem").read_bytes())
    context = ssl.create_default_context(cafile="cert.pem")
    context.set_alpn_protocols(["h2"])
    options = {"tls_certificates": [pair], "middleware": {"refuse": Refuse()}}
    with flight.FlightServerBase("grpc+tls://127.0.0.1:0", **options) as server:

        def connect():
            plain = socket.create_connection(("127.0.0.1", server.port))
            return Connection(context.wrap_socket(plain, server_hostname="localhost"), "localhost", {"x-name": "ann"})

        monkeypatch.setattr(_server, "connect", connect)
        with pytest.raises(holonomy.AccessDeniedError, match=r"100% unknown: ann é.*UNAUTHENTICATED"):
            holonomy.read("a.parquet")


def answer(peer, reply):
    http = H2Connection(H2Configuration(client_side=False))
    http.initiate_connection()
    with peer:
        while not any(isinstance(event, RequestReceived) for event in http.receive_data(peer.recv(1 << 16))):
            pass
        raw = reply(http)
        peer.sendall(http.data_to_send() + (raw or b""))


def cut_message(status):
    def reply(http):
        http.send_headers(1, [(":status", "200")])
        http.send_data(1, b"abc")
        http.send_headers(1, [("grpc-status", status)], end_stream=True)

    return reply


def error_page(http):
    http.send_headers(1, [(":status", "503")])
    http.send_data(1, b"<html>Try later</html>", end_stream=True)


@pytest.mark.parametrize(
    ("reply", "kind", "text"),
    [
        (cut_message("15"), holonomy.DamagedFileError, "DATA_LOSS"),
        (cut_message("99"), holonomy.HolonomyError, "status 99"),
        (cut_message("0"), holonomy.HolonomyError, "early"),
        (error_page, holonomy.UnavailableError, "HTTP status 503"),
        (lambda http: http.reset_stream(1, 7), holonomy.UnavailableError, "reset the call with HTTP/2 error 7"),
        (lambda http: http.close_connection(11), holonomy.UnavailableError, "connection with HTTP/2 error 11"),
        (lambda http: bytes(9), holonomy.UnavailableError, "rules of HTTP/2"),
        (lambda http: None, holonomy.UnavailableError, "died"),
    ],
)
def test_each_ending_is_reported_as_itself(reply, kind, text):
    ours, theirs = socket.socketpair()
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(answer, theirs, reply)
        stream = Stream(Connection(ours), "/a/b")
        with pytest.raises(holonomy.HolonomyError, match=text) as caught:
            stream.read(5)
        answered.result()
    assert type(caught.value) is kind
