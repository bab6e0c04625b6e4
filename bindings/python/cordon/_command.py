"""Turns a command's arguments, options and streams into the library's."""

from __future__ import annotations

import ctypes
import io
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import IO, Any, Final, TypedDict

from . import _library, _policy
from ._errors import InvalidError
from ._library import StrPath
from ._options import ONE_SHOT, Option, RunPolicy

# The values are those of subprocess, whose names serve as well.
PIPE: Final = -1
STDOUT: Final = -2
DEVNULL: Final = -3

Args = StrPath | Sequence[StrPath | bytes]
Data = str | bytes | bytearray | memoryview


class CommandOptions(TypedDict, total=False):
    shell: bool
    "The command is one string, for /bin/sh."
    input: Data | None
    "All of stdin."
    stdin: int | IO[Any] | None
    "A file or descriptor, or for spawn PIPE. By default it is empty."
    stdout: int | IO[Any] | None
    "A file or descriptor, DEVNULL, or for spawn PIPE. By default it is captured in the result."
    stderr: int | IO[Any] | None
    "The same, or STDOUT."
    terminal: tuple[int, int] | None
    "For spawn: the rows and columns of a terminal, which the process's stdin and stdout then lead to."
    sign: bool | None
    "Give the result a receipt."
    umask: int | None
    user: str | None
    '"root", in a sandbox with private_root.'


class RunOptions(CommandOptions, RunPolicy, total=False):
    pass


class ExecOptions(CommandOptions, total=False):
    env: Mapping[str, str | None] | Sequence[str] | None
    "Variables beside the sandbox's. None as a value passes yours on."
    cwd: StrPath | None
    timeout: float | timedelta | str | None
    label: str | None
    receipt: StrPath | None
    "A file to write the receipt to."
    service: str | None
    keep_fd: int | Sequence[int] | None


_SETTINGS = {name: ONE_SHOT[name] for name in ("env", "cwd", "timeout", "label", "receipt", "service", "keep_fd")} | {
    "sign": Option("sign", "switch", False, False, False),
    "user": Option("user", "text", False, False, False),
}
_STREAMS = ("stdin", "stdout", "stderr")
# What a socket's buffer, and a copy in memory, take without a wait.
_QUICK_BYTES = 64 * 1024


def _argv(args: Args, shell: bool) -> list[str]:
    if shell and not isinstance(args, str):
        raise TypeError("with shell=True the command is one string")
    if isinstance(args, str) and shell:
        return ["/bin/sh", "-c", args]
    if isinstance(args, str) and len(args.split()) > 1:
        raise InvalidError("a command is a list of arguments: split this string, or add shell=True")
    if type(args) is not list and isinstance(args, str | bytes | os.PathLike):
        args = [args]
    return [arg if type(arg) is str else os.fsdecode(arg) for arg in args]


class Command:
    """`pipes` are the caller's ends, by stream. The command's own ends are closed by `sent`."""

    def __init__(self, args: Args, options: Mapping[str, Any], *, streamed: bool) -> None:
        self.argv = _argv(args, options.get("shell", False))
        self.handle = _library.make(_library.Command, "command_new", _library.words(self.argv))
        self.pipes: dict[int, io.FileIO] = {}
        self._far_ends: list[io.FileIO] = []
        self._streamed = streamed
        self._size = sum(map(len, self.argv))
        self._has_receipt = bool(options.get("sign") or options.get("receipt"))
        if not streamed:
            _library.call("command_set", self.handle, b"wait_briefly", b"true")
        try:
            for name, value in options.items():
                self._apply(name, value, options)
        except BaseException:
            self.abandon()
            raise

    @property
    def is_quick(self) -> bool:
        """Whether sending it to a sandbox on this host, and taking its result, wait for 5 ms at most."""
        return self._size < _QUICK_BYTES and not self._has_receipt

    def sent(self) -> None:
        while self._far_ends:
            self._far_ends.pop().close()

    def abandon(self) -> None:
        self._far_ends += self.pipes.values()
        self.sent()

    def _apply(self, name: str, value: Any, options: Mapping[str, Any]) -> None:
        if name in _SETTINGS:
            for text in _policy.values(name, _SETTINGS[name], value):
                self._set(name, text)
        elif name not in CommandOptions.__annotations__:
            raise _policy.unknown(name, ExecOptions.__annotations__)
        elif value is None or name == "shell":
            pass
        elif name == "umask":
            self._set(name, b"%o" % value)
        elif name == "terminal":
            if not self._streamed:
                raise InvalidError("a terminal must be read while the command runs: use spawn()")
            rows, columns = map(_library.number, value)
            _library.call("command_set_terminal", self.handle, rows, columns)
        elif name == "input":
            if options.get("stdin") is not None:
                raise InvalidError("give input= or stdin=, and not both")
            data = as_bytes(value)
            self._size += len(data)
            _library.call("command_set_input", self.handle, data, ctypes.c_size_t(len(data)))
        else:
            self._connect(_STREAMS.index(name), value)

    def _set(self, name: str, text: bytes) -> None:
        self._size += len(text)
        _library.call("command_set", self.handle, name.encode(), text)

    def _connect(self, stream: int, target: Any) -> None:
        if isinstance(target, bool) or not (isinstance(target, int) or hasattr(target, "fileno")):
            raise TypeError(f"{_STREAMS[stream]}= takes an open file, a descriptor, PIPE or DEVNULL")
        if target == STDOUT and stream == 2:
            self._set("merge_stderr", b"true")
            return
        if target == PIPE and not self._streamed:
            return  # Captured, as by subprocess.run.
        if target == PIPE:
            read_end, write_end = map(io.FileIO, os.pipe(), "rw")
            self.pipes[stream], target = (read_end, write_end) if stream else (write_end, read_end)
            self._far_ends.append(target)
        elif target == DEVNULL:
            self._far_ends.append(target := io.FileIO(os.devnull, "w" if stream else "r"))
        elif stream and hasattr(target, "flush"):
            target.flush()
        fd = target if isinstance(target, int) else target.fileno()
        _library.call("command_set_descriptor", self.handle, stream, _library.number(fd))


def as_bytes(data: Data) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    return data if isinstance(data, bytes) else bytes(memoryview(data))
