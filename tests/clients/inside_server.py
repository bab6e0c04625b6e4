"""usage: inside_server.py ADDRESS PORT. A web server for a sandbox, with a path for each way of behaving."""

import base64
import hashlib
import json
import socket
import socketserver
import sys
import threading

released = threading.Semaphore(0)
open_connections = set()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.line = self.rfile.readline().decode("latin-1").rstrip()
        self.fields = [line.decode("latin-1").rstrip("\r\n").split(": ", 1) for line in iter(self.next_line, b"")]
        self.headers = {name.lower(): value for name, value in self.fields}
        path, _, self.query = self.line.split(" ")[1].partition("?")
        open_connections.add(self)
        try:
            getattr(self, "serve_" + path[1:], self.describe)()
        except ConnectionError:
            pass
        finally:
            open_connections.remove(self)

    def next_line(self):
        line = self.rfile.readline()
        return line if line.strip() else b""

    def pieces(self):
        if "transfer-encoding" in self.headers:
            while size := int(self.rfile.readline() or b"0", 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers.get("content-length", 0))
        while left and (piece := self.rfile.read1(min(left, 1 << 16))):
            left -= len(piece)
            yield piece

    def answer(self, body, status="200 OK"):
        self.wfile.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status.encode(), len(body), body))

    def describe(self):
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        self.answer(json.dumps({"line": self.line, "fields": self.fields, "sha256": digest.hexdigest()}).encode())

    def serve_raw(self):
        """Whatever the query holds, or else the body."""
        self.wfile.write(base64.urlsafe_b64decode(self.query) or b"".join(self.pieces()))

    def serve_zeros(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(int(self.query)):
            self.wfile.write(bytes(1 << 20))

    def serve_mirror(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for piece in self.pieces():
            self.wfile.write(piece)

    def serve_refuse(self):
        self.answer(b"too much", "413 Too Large")

    def serve_deaf(self):
        released.acquire()

    def serve_silent(self):
        self.rfile.read()

    def serve_events(self):
        """Each event waits for a request for /release."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        for number in range(2):
            released.acquire()
            self.wfile.write(b"9\r\ndata: %d\n\n\r\n" % number)
        self.wfile.write(b"0\r\n\r\n")

    def serve_release(self):
        released.release()
        self.answer(b"")

    def serve_others(self):
        self.answer(b"%d" % (len(open_connections) - 1))

    def serve_socket(self):
        """A WebSocket that greets with its head, and then echoes each frame."""
        key = self.headers["sec-websocket-key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.wfile.write(
            b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n\x81\x02hi" % base64.b64encode(hashlib.sha1(key).digest())
        )
        while len(head := self.rfile.read(2)) == 2:
            extended = self.rfile.read({126: 2, 127: 8}.get(head[1] & 127, 0))
            size = int.from_bytes(extended, "big") or head[1] & 127
            mask = int.from_bytes((self.rfile.read(4) * (size // 4 + 1))[:size], "big")
            text = (int.from_bytes(self.rfile.read(size), "big") ^ mask).to_bytes(size, "big")
            self.wfile.write(bytes([head[0], head[1] & 127]) + extended + text)
            if head[0] & 15 == 8:
                return


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    daemon_threads = True
    request_queue_size = 1024


threading.stack_size(256 << 10)
Server((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
