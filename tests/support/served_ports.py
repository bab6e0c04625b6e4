"""A web server inside a served sandbox, and the ways to it."""

import socket

from .api import Client
from .build import REPOSITORY
from .waiting import wait_for

INSIDE_SERVER = (REPOSITORY / "tests/clients/inside_server.py").read_text()
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}


class Site:
    """A sandbox from E2B's create. Called as a Client is, it goes by getHost's name and shows no token."""

    def __init__(self, api, address="127.0.0.1", port=8000, **request):
        self.api, self.port = api, port
        self.made = api("POST", "/v2/sandboxes", {"templateID": "base"} | request).expect(201).json()
        self.id = self.made["sandboxID"]
        self.box = f"/v1/sandboxes/{self.id}"
        self.host = f"{port}-{self.id}.{self.made['domain']}"
        self.by_headers = {"E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": str(port)}
        self.token = {"E2B-Traffic-Access-Token": self.made["trafficAccessToken"]}
        argv = ["python3", "-c", INSIDE_SERVER, address, str(port)]
        api("POST", f"{self.box}/execs", {"argv": argv, "detach": True}).expect(201)
        wait_for(lambda: self("GET", "/", headers=self.token).status == 200, "the server inside")

    @property
    def stranger(self):
        return Client(self.api.server, None)

    def __call__(self, method, path, *, headers=None, **options):
        return self.stranger(method, path, headers={"Host": self.host} | (headers or {}), **options)

    def send(self, method, path, *, headers=None, **options):
        return self.stranger.send(method, path, headers={"Host": self.host} | (headers or {}), **options)

    def others(self):
        """How many connections the server inside has, besides the one that asks."""
        return int(self("GET", "/others").expect(200).body)

    def websocket(self):
        """The socket, after the greeting."""
        connection = self.send("GET", "/socket", headers=UPGRADE).sock
        head = b""
        while not head.endswith(b"\r\n\r\n\x81\x02hi"):
            assert (piece := connection.recv(4096)), head
            head += piece
        assert head.startswith(b"HTTP/1.1 101 ") and b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in head, head
        return connection


def echo(websocket, text):
    """For under 126 bytes."""
    websocket.sendall(bytes([0x81, 0x80 | len(text)]) + bytes(4) + text)
    return websocket.recv(2 + len(text), socket.MSG_WAITALL)[2:]
