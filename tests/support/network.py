"""What the tests of the allow-list share: flags, TCP servers, a proxy, certificates and a network of their own."""

import contextlib
import ctypes
import os
import re
import socket
import ssl
import subprocess
import textwrap
import threading
from pathlib import Path

from .build import need_program, unavailable
from .servers import _Threaded

CLONE_NEWNET = 0x40000000

# Comes before each script that runs inside.
PRELUDE = """
import socket, sys

def connect(host, port):
    return socket.create_connection((host, int(port)), 60)

def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))

def greeting(host, port):
    "The server's first line, or the name of the error."
    try:
        with connect(host, port) as connection:
            return connection.makefile().readline().strip() or "closed"
    except OSError as error:
        return type(error).__name__
"""


def allow(name, port, address="127.0.0.1"):
    return ["--allow-host", f"{name}:{port}", "--resolve", f"{name}={address}"]


def python_argv(script, *arguments):
    return ["python3", "-u", "-c", PRELUDE + textwrap.dedent(script), *arguments]


def python(cordon, script, *arguments, **options):
    return cordon.run(*python_argv(script, *arguments), **options)


def greetings(cordon, *targets, **options):
    """Connects to each (HOST, PORT) from inside. The outcomes are in the answer's `greetings`."""
    done = python(cordon, f"for target in {targets!r}: print(greeting(*target))", **options).ok()
    done.greetings = done.stdout.splitlines()
    return done


def remedies(done):
    return {denial["target"]: denial["remedy"] for denial in done.result["denials"] if denial["kind"] == "network"}


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def need_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        import pytest

        pytest.skip("this machine has no IPv6 loopback")


def bring_program(cordon, name):
    """Copies a program and its libraries into the workspace. Returns the command that runs it in any image."""
    program = need_program(name)
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    for path in map(Path, [program, *libraries]):
        cordon.write(f"glibc/{path.name}", path.read_bytes()).chmod(0o755)
    loader = next(Path(path).name for path in libraries if "/ld-" in path)
    return f"glibc/{loader} --library-path glibc glibc/{name}"


class Server(_Threaded):
    """Calls `serve(connection)` in a thread for each client."""

    def __init__(self, serve, address=("127.0.0.1", 0)):
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        listener = socket.create_server(address, family=family, backlog=4096)
        self.port = listener.getsockname()[1]
        self._accept_in_background(listener, lambda connection, _peer: serve(connection))


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


class Proxy(Server):
    """Joins every CONNECT to one loopback port, unless `reply` refuses it. Keeps the requests' `heads`."""

    def __init__(self, origin_port, reply=b"HTTP/1.1 200 Connected\r\n\r\n"):
        super().__init__(self._serve)
        self.origin_port, self.reply, self.heads = origin_port, reply, []
        self.url = f"http://127.0.0.1:{self.port}"

    def _serve(self, client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        self.heads.append(head.decode())
        client.sendall(self.reply)
        if self.reply.startswith(b"HTTP/1.1 200"):
            with socket.create_connection(("127.0.0.1", self.origin_port)) as origin:
                threading.Thread(target=_copy, args=(client, origin), daemon=True).start()
                _copy(origin, client)


def certify(cordon, *names):
    """Writes a self-signed ca.pem into the workspace, and returns a server's context for it."""
    key, certificate = cordon.root / "key.pem", cordon.workspace / "ca.pem"
    cordon.outside(
        need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-keyout", key, "-out", certificate, "-days", "2", "-subj", f"/CN={names[0]}",
        "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names),
    ).ok()  # fmt: skip
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def _enter(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0


@contextlib.contextmanager
def network_in(namespace):
    """Sockets and processes that this thread makes meanwhile are in the network that this open file stands for."""
    with open("/proc/thread-self/ns/net") as own:
        _enter(namespace)
        try:
            yield
        finally:
            _enter(own)


@contextlib.contextmanager
def network_of(pid):
    """The same for that process's network."""
    with open(f"/proc/{pid}/ns/net") as theirs, network_in(theirs):
        yield


@contextlib.contextmanager
def own_network(*addresses):
    """Moves this thread, and what it starts, into an empty network with these further addresses on loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    ip = need_program("ip")
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(CLONE_NEWNET) < 0:
            unavailable(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            steps = "link set lo up\n" + "".join(f"address replace {address} dev lo\n" for address in addresses)
            subprocess.run([ip, "-batch", "-"], input=steps, text=True, check=True)
            yield
        finally:
            _enter(before)
