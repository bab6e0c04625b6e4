"""The HTTP routes that E2B's code interpreter clients call."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import select
import shutil
import socket
import socketserver
import sys
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote, urlsplit

from . import events, variables
from .contexts import Contexts, UnknownContextError
from .kernel import FOLDER, KernelError

BODY_MAX_BYTES = 64 << 20
KEEPALIVE_S = 5
STALLED_AFTER_S = 120


def _member(body: dict[str, Any], name: str, kind: type) -> Any:
    value = body.get(name)
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{name!r} must be {'text' if kind is str else 'an object'}")
    return value


class EventStream:
    """The answer to /execute: a line of JSON for each event, in chunks, so that an answer cut short shows as such."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._sent_at = time.monotonic()
        self._hangup = select.poll()
        self._hangup.register(connection, select.POLLRDHUP)

    def send(self, event: events.Event) -> None:
        line = json.dumps(event).encode() + b"\n"
        self._connection.sendall(b"%x\r\n%s\r\n" % (len(line), line))
        self._sent_at = time.monotonic()

    def check(self) -> None:
        if self._hangup.poll(0):
            raise ConnectionAbortedError
        if time.monotonic() - self._sent_at > KEEPALIVE_S:
            self.send({"type": "keepalive"})

    def end(self) -> None:
        self.send({"type": "end_of_execution"})
        self._connection.sendall(b"0\r\n\r\n")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = STALLED_AFTER_S
    contexts: Contexts

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _begin(self, status: HTTPStatus, media_type: str, framing: tuple[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Connection", "close")
        self.send_header(*framing)
        self.end_headers()

    def _reply(self, status: HTTPStatus, media_type: str, text: str) -> None:
        body = text.encode(errors="replace")
        self._begin(status, media_type, ("Content-Length", str(len(body))))
        self.wfile.write(body)

    def _reply_json(self, value: object) -> None:
        self._reply(HTTPStatus.OK, "application/json", json.dumps(value))

    def _read(self, size: int, received: int = 0) -> bytes:
        if not 0 <= size <= BODY_MAX_BYTES - received:
            raise ValueError(f"the request is over the limit of {BODY_MAX_BYTES >> 20} MiB")
        return self.rfile.read(size)

    def _read_body(self) -> dict[str, Any]:
        text = bytearray(self._read(int(self.headers.get("Content-Length", 0))))
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline(256).partition(b";")[0], 16):
                text += self._read(size, len(text))
                self.rfile.readline(2)
            self.rfile.readline(2)
        body = json.loads(text or "{}")
        if not isinstance(body, dict):
            raise ValueError("the body must be a JSON object")
        return body

    def _execute(self, body: dict[str, Any]) -> None:
        code, id, language = (_member(body, name, str) for name in ("code", "context_id", "language"))
        if code is None or (id and language):
            raise ValueError("an execution needs 'code', and takes either 'context_id' or 'language'")
        code.encode()  # a lone surrogate would leave the kernel with a message that it cannot answer
        context = self.contexts.find(id) if id else self.contexts.default(language)
        variables_code = variables.code_for(context.language, _member(body, "env_vars", dict) or {})
        self._begin(HTTPStatus.OK, "application/x-ndjson", ("Transfer-Encoding", "chunked"))
        stream = EventStream(self.connection)
        try:
            context.execute(code, variables_code, stream)
        except (KernelError, LookupError, ValueError) as error:
            stream.send(events.error("KernelError", str(error)))
        stream.end()

    def _route(self) -> None:
        body = self._read_body()
        route = [self.command, *map(unquote, urlsplit(self.path).path.strip("/").split("/"))]
        if route == ["GET", "health"]:
            self._reply_json("OK")
        elif route == ["POST", "execute"]:
            self._execute(body)
        elif route == ["GET", "contexts"]:
            self._reply_json(self.contexts.describe())
        elif route == ["POST", "contexts"]:
            context = self.contexts.create(_member(body, "language", str), _member(body, "cwd", str))
            self._reply_json(context.describe())
        elif route[:2] == ["POST", "contexts"] and route[3:] == ["restart"]:
            self.contexts.find(route[2]).restart()
            self._reply_json(None)
        elif route[:2] == ["DELETE", "contexts"] and len(route) == 3:
            self.contexts.remove(route[2])
            self._reply_json(None)
        else:
            self._reply(HTTPStatus.NOT_FOUND, "text/plain", "the code interpreter has no such route")

    def _answer(self) -> None:
        with contextlib.suppress(OSError):  # the client has left
            try:
                self._route()
            except UnknownContextError as error:
                self._reply(HTTPStatus.NOT_FOUND, "text/plain", str(error))
            except (ValueError, LookupError, RecursionError) as error:
                self._reply(HTTPStatus.BAD_REQUEST, "text/plain", str(error))
            except KernelError as error:
                self._reply(HTTPStatus.INTERNAL_SERVER_ERROR, "text/plain", str(error))

    do_GET = do_POST = do_DELETE = _answer


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256


def _leave_caller() -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in sys.stdin, sys.stdout, sys.stderr:
        os.dup2(nothing, stream.fileno())
    os.close(nothing)


def main(port: int, cwd: str) -> None:
    """The calling process ends once the port is served, by this service or by one that was started at the same time."""
    try:
        server = Server(("127.0.0.1", port), Handler)
    except OSError as error:
        sys.exit(0 if error.errno == errno.EADDRINUSE else f"cannot listen on port {port}: {error.strerror}")
    for leftover in FOLDER.glob("kernel-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    Handler.contexts = Contexts(cwd)
    _leave_caller()
    server.serve_forever(poll_interval=3600)
