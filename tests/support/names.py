"""A name server for a network of the test's own, where the machine's real ones cannot be reached."""

import contextlib
import fnmatch
import re
import socket
import socketserver
import struct
import threading
from pathlib import Path

TYPE_A = 1
ANSWERED, NO_SUCH_NAME = 0x8180, 0x8183


def resolver_addresses():
    """Where programs send their queries. Give them to own_network, so that they are on loopback there."""
    return re.findall(r"^nameserver\s+([\d.]+)\s*$", Path("/etc/resolv.conf").read_text(), re.M) or ["127.0.0.1"]


def _answer(query, names):
    labels, end = [], 12
    while query[end]:
        labels.append(query[end + 1 : end + 1 + query[end]].decode().lower())
        end += 1 + query[end]
    address = next((names[pattern] for pattern in names if fnmatch.fnmatchcase(".".join(labels), pattern)), None)
    has_record = address is not None and struct.unpack_from(">H", query, end + 1)[0] == TYPE_A
    head = query[:2] + struct.pack(">5H", ANSWERED if address else NO_SUCH_NAME, 1, has_record, 0, 0)
    record = struct.pack(">3HIH", 0xC00C, TYPE_A, 1, 60, 4) + socket.inet_aton(address) if has_record else b""
    return head + query[12 : end + 5] + record


@contextlib.contextmanager
def name_server(names):
    """`names` maps patterns such as *.a.test to IPv4 addresses, and may change meanwhile. No other name exists."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, listener = self.request
            listener.sendto(_answer(query, dict(names)), self.client_address)

    with contextlib.ExitStack() as stack:
        for address in set(resolver_addresses()):
            server = stack.enter_context(socketserver.UDPServer((address, 53), Handler))
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
        yield
