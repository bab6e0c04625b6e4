"""
What a guest that has been taken over has to hand. This runs inside the sandbox, beside a copy of frames.py, in place of
the guest: see tests/helpers/rogue_guest.c.
"""

import contextlib
import os
import socket
import struct
import sys
import time

import frames as f

CHANNEL = socket.socket(fileno=3)
SLOT = int(os.environ["ROGUE_SLOT"])
FDS = list(map(int, os.environ["ROGUE_FDS"].split()))
FILES_CONNECT = 0x201
sys.stderr = open("traceback", "w", buffering=1)  # noqa: SIM115


def send(data, fds=(), to=CHANNEL):
    data = data[socket.send_fds(to, [data], [fd if isinstance(fd, int) else fd.fileno() for fd in fds]) :]
    if data:
        to.sendall(data)


def tell(kind, body=b"", fds=()):
    send(f.frame(kind, body, id=SLOT, fds=len(fds)), fds)


def receive(wanted):
    """The id, body and descriptors of the keeper's next message of that type."""
    while True:
        header, fds, _, _ = socket.recv_fds(CHANNEL, 12, 12)
        size, number, kind = struct.unpack(">IIH2x", header)
        body = CHANNEL.recv(size, socket.MSG_WAITALL) if size else b""
        if kind == wanted:
            return number, body, fds


def start(*fds):
    tell(f.COMMAND_STARTED, struct.pack(">I", 2), fds)


def end(status=0):
    tell(f.COMMAND_ENDED, f.ending(status << 8))


def catch_up():
    """Returns once the keeper, which must have a gate, has served all that was sent before."""
    tell(f.GATE_LOOKUP, f.string(""))
    receive(f.GATE_ANSWER)


def file_operation():
    return socket.socket(fileno=receive(FILES_CONNECT)[2][0])


def guard_socket():
    return socket.socket(fileno=os.dup(int(os.environ["ROGUE_GUARD"])))


def ask_guard(kind, body=b"", fds=(), slot=SLOT):
    """One of the broker's requests. Returns the errno of the answer, and its descriptors."""
    with guard_socket() as link:
        link.setblocking(True)
        send(f.frame(kind, body, id=slot, fds=len(fds)), fds, link)
        header, got, _, _ = socket.recv_fds(link, 12, 12)
        return struct.unpack_from(">I", link.recv(struct.unpack_from(">I", header)[0], socket.MSG_WAITALL))[0], got


def memory_file(contents):
    fd = os.memfd_create("contents")
    os.write(fd, contents)
    os.lseek(fd, 0, os.SEEK_SET)
    return fd


def connection():
    """Both ends of one over the sandbox's loopback. Under a gate, bind() would need the real guest's help."""
    with socket.socket() as server:
        server.listen()
        return socket.create_connection(("127.0.0.1", server.getsockname()[1])), server.accept()[0]


_unread = []


def make_linger(end):
    """Whoever closes this socket last now waits for ten minutes, since its peer reads nothing."""
    with contextlib.suppress(BlockingIOError):
        while True:
            end.send(bytes(1 << 16), socket.MSG_DONTWAIT)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))


def lingering():
    near, far = connection()
    _unread.append(far)
    make_linger(near)
    return near


def give_away(data, *sockets, to=CHANNEL):
    """Leaves the receiver with the last reference to each, once the test lets it go on."""
    mark("armed")
    await_mark("stopped")
    for piece, fds in zip(data, sockets, strict=True):
        send(piece, fds, to)
    for end in {end for fds in sockets for end in fds}:
        end.close()
    mark("given")


def mark(name):
    open(name, "w").close()


def await_mark(name):
    while not os.path.exists(name):
        time.sleep(0.01)


def stay():
    time.sleep(600)
