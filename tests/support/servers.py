"""Servers on this machine's loopback, or on Unix sockets. Each is a context manager."""

import contextlib
import dataclasses
import http.server
import os
import socket
import threading


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class _Threaded:
    def __enter__(self):
        return self

    def _accept_in_background(self, listener, serve):
        def serve_and_close(connection, peer):
            with connection, contextlib.suppress(OSError):
                serve(connection, peer)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=serve_and_close, args=listener.accept(), daemon=True).start()

        self._listener = listener
        self._thread = threading.Thread(target=accept, daemon=True)
        self._thread.start()

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()


class Listener(_Threaded):
    """
    Sends `greeting`, then echoes, and counts its `connections`.
    `address` is (HOST, PORT), a socket file's path, or "@NAME" for an abstract socket.
    """

    def __init__(self, address=("127.0.0.1", 0), greeting=b"hello\n"):
        self.greeting = greeting
        self.connections = 0
        self._lock = threading.Lock()
        if isinstance(address, tuple):
            listener = socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
            self.port = listener.getsockname()[1]
        elif str(address).startswith("@"):
            listener = socket.create_server("\0" + address[1:], family=socket.AF_UNIX)
        else:
            listener = socket.create_server(str(address), family=socket.AF_UNIX)
            os.chmod(address, 0o777)
        self._accept_in_background(listener, self._serve)

    def _serve(self, connection, _peer):
        with self._lock:
            self.connections += 1
        connection.sendall(self.greeting)
        while data := connection.recv(65536):
            connection.sendall(data)


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        status, headers, body = self.server.respond(request)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class HttpServer(_Threaded):
    """Keeps its `requests`. `respond(request)` gives (status, headers, body); `tls` is an ssl.SSLContext."""

    def __init__(self, respond=lambda _: (200, {}, b"hello\n"), host="127.0.0.1", tls=None, port=0):
        self.respond = respond
        self.requests = []
        self._tls = tls
        listener = socket.create_server((host, port))
        self.port = listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self._accept_in_background(listener, self._serve)

    def _serve(self, connection, peer):
        with self._tls.wrap_socket(connection, server_side=True) if self._tls else connection as stream:
            _Handler(stream, peer, self)
