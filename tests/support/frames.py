"""The frames of src/protocol, written without its code."""

import struct

GUEST_SETUP, GUEST_READY, GUEST_FAILED = range(0x001, 0x004)
COMMAND_START = 0x101
COMMAND_STARTED, COMMAND_STOPPED, COMMAND_ENDED, COMMAND_DRAINED, COMMAND_SLOT_GONE = range(0x107, 0x10C)
COMMAND_DENIED = 0x10D
FILES_FAILED, FILES_DONE, FILES_INFO, FILES_DATA, FILES_LEAVE, FILES_EVENT = range(0x202, 0x208)
FILES_READ = 0x220
GATE_OPEN, GATE_LOOKUP, GATE_ANSWER, GATE_CONNECTION, GATE_DIAL, GATE_DIALLED, GATE_CANNOT_LISTEN = range(0x301, 0x308)
GATE_REACH, GATE_REACHED, GATE_CLIENT, GATE_SERVED, GATE_UNSERVED = range(0x308, 0x30D)
TUNNEL_OPEN, TUNNEL_DATA, TUNNEL_CREDIT, TUNNEL_END, TUNNEL_QUIT = range(0x601, 0x606)
REGULAR, FOLDER, LINK, OTHER = range(1, 5)


def frame(kind, body=b"", *, id=0, flags=0, fds=0, size=None):
    return struct.pack(">IIHBB", len(body) if size is None else size, id, kind, flags, fds) + body


def string(text):
    return (text.encode() if isinstance(text, str) else text) + b"\0"


def strings(*texts):
    return struct.pack(">I", len(texts)) + b"".join(map(string, texts))


def failure(text, code=1, errno=0):
    return struct.pack(">BH", code, errno) + string(text)


def ending(wait_status=0, errno=0, step="", cpu_us=0, alone=True):
    return struct.pack(">II", wait_status, errno) + string(step) + struct.pack(">QB", cpu_us, alone)


def endpoint(ipv4, port):
    return bytes(10) + b"\xff\xff" + bytes(map(int, ipv4.split("."))) + struct.pack(">H", port)


def info(name, kind, *, target="", mode=0o755, size=0, modified=1):
    fields = struct.pack(">BBHIIQQI", kind, 0, mode, 0, 0, size, modified, 0)
    return frame(FILES_INFO, string(name) + string(target) + fields)


def file(name, contents=b"x", mode=0o644):
    return info(name, REGULAR, mode=mode, size=len(contents)) + frame(FILES_DATA, contents) + frame(FILES_LEAVE)


def folder(name, *entries, mode=0o755):
    return info(name, FOLDER, mode=mode) + b"".join(entries) + frame(FILES_LEAVE)


def link(name, target):
    return info(name, LINK, target=target)


def tree(top):
    return top + frame(FILES_DONE)
