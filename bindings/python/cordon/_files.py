"""A sandbox's files, with exactly a command's view and rights."""

from __future__ import annotations

import builtins
import ctypes
import errno
import io
import os
import socket
import threading
from collections.abc import Iterator
from typing import cast

from . import _library
from ._command import Data, as_bytes
from ._errors import CordonError, InvalidError, LimitError
from ._interrupt import interruptible, perform
from ._library import StrPath, number, word
from ._reports import FileEvent, FileInfo

READ_MAX_BYTES = 1 << 30
_PARENTS, _RECURSIVE = 1, 2
_PIECE_BYTES = 65536


class Watch:
    """An iterator over the changes to a folder, which waits for each. It ends once it is closed."""

    def __init__(self, handle: _library.File, sandbox: _library.Sandbox) -> None:
        self._held = [(handle, sandbox)]
        self._turn = threading.Lock()  # The library's handle is for one thread at a time.
        self._received: list[FileEvent] = []

    def next(self) -> FileEvent | None:
        """None once it is closed. A call that is interrupted leaves its event for the next."""
        while not (event := self._take()) and self._held:
            perform(self._receive)
        return event

    def _receive(self) -> None:
        with self._turn:
            for handle, _ in self._held[:]:
                try:
                    if not self._received:
                        self._received.append(_library.report("file_event", handle))
                except CordonError:
                    if self._held:
                        raise

    def _take(self) -> FileEvent | None:
        try:
            return self._received.pop()
        except IndexError:
            return None

    def close(self) -> None:
        held, self._held = self._held, []
        for handle, _ in held:
            # This wakes a thread that is waiting. The last to let go of the handle frees it.
            with socket.socket(fileno=os.dup(_library.function("file_fd", ctypes.c_int)(handle))) as link:
                link.shutdown(socket.SHUT_RDWR)

    def __iter__(self) -> Iterator[FileEvent]:
        return iter(self.next, None)

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Files:
    """A relative path starts from the sandbox's working directory."""

    def __init__(self, handle: _library.Sandbox) -> None:
        self._handle = handle

    @interruptible
    def read_bytes(self, path: StrPath, *, max_bytes: int = READ_MAX_BYTES) -> bytes:
        file = _library.make(_library.File, "sandbox_read", self._handle, word(path))
        piece = ctypes.create_string_buffer(_PIECE_BYTES)
        data = io.BytesIO()
        while size := _library.call("file_read", file, piece, ctypes.c_size_t(_PIECE_BYTES)):
            if data.tell() + size > max_bytes:
                raise LimitError(f"{str(path)!r} is over {max_bytes} bytes: raise max_bytes=, or use copy_out()")
            data.write(memoryview(piece)[:size])
        return data.getvalue()

    def read_text(self, path: StrPath, encoding: str = "utf-8", *, max_bytes: int = READ_MAX_BYTES) -> str:
        return self.read_bytes(path, max_bytes=max_bytes).decode(encoding)

    @interruptible
    def write(self, path: StrPath, data: Data, *, mode: int | None = None) -> None:
        """Replaces the file whole or not at all, and makes missing folders. Text is written as UTF-8."""
        data = as_bytes(data)
        file = _library.make(_library.File, "sandbox_write", self._handle, word(path), _mode(mode), _PARENTS)
        _library.call("file_write", file, data, ctypes.c_size_t(len(data)))
        _library.call("file_finish", file)

    @interruptible
    def stat(self, path: StrPath) -> FileInfo:
        """Of a link itself."""
        return cast(FileInfo, _library.report("sandbox_stat", self._handle, word(path)))

    def exists(self, path: StrPath) -> bool:
        try:
            self.stat(path)
        except CordonError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                raise
            return False
        return True

    @interruptible
    def mkdir(self, path: StrPath, *, mode: int | None = None) -> None:
        """As `mkdir -p`."""
        _library.call("sandbox_make_folder", self._handle, word(path), _mode(mode), _PARENTS)

    @interruptible
    def move(self, source: StrPath, target: StrPath) -> None:
        _library.call("sandbox_move", self._handle, word(source), word(target), _PARENTS)

    @interruptible
    def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        _library.call("sandbox_remove", self._handle, word(path), _RECURSIVE if recursive else 0)

    @interruptible
    def copy_in(self, host_path: StrPath, path: StrPath) -> int:
        """Copies a file or a tree as `cordon cp` does. Returns how many devices, FIFOs and sockets were left out."""
        return _library.call("sandbox_copy_in", self._handle, word(host_path), word(path))

    @interruptible
    def copy_out(self, path: StrPath, host_path: StrPath) -> int:
        return _library.call("sandbox_copy_out", self._handle, word(path), word(host_path))

    @interruptible
    def watch(self, path: StrPath = ".", *, recursive: bool = False) -> Watch:
        """Reports every change that is made after this returns."""
        flags = _RECURSIVE if recursive else 0
        return Watch(_library.make(_library.File, "sandbox_watch", self._handle, word(path), flags), self._handle)

    @interruptible
    def list(self, path: StrPath = ".") -> builtins.list[FileInfo]:
        return cast("list[FileInfo]", _library.report("sandbox_list_folder", self._handle, word(path)))


def _mode(mode: int | None) -> int:
    if mode == 0:
        raise InvalidError("a mode of 0 cannot be given: run chmod in the sandbox")
    return number(mode or 0)
