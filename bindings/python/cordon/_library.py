"""Calls into libcordon. Functions go by their names in cordon.h, less the prefix, and the error is added as the last
argument. ctypes lets go of the interpreter's lock during each call."""

from __future__ import annotations

import ctypes
import functools
import json
import os
from collections.abc import Iterable
from typing import Any, BinaryIO, ClassVar, TypeVar

from ._errors import CordonError, InvalidError, from_library

NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native")
StrPath = str | os.PathLike[str]

_library = ctypes.CDLL(os.path.join(NATIVE, "libcordon.so"))
_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def function(name: str, returns: type | None) -> Any:
    """For those that cannot fail, and so take no error."""
    found = _library[f"cordon_{name}"]
    found.restype = returns
    return found


VERSION: str = function("version", ctypes.c_char_p)().decode()


class _Error(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int), ("system_errno", ctypes.c_int), ("message", ctypes.c_char * 2040))

    def exception(self) -> CordonError:
        return from_library(self.code, self.system_errno, self.message.decode(errors="replace"))


class Handle(ctypes.c_void_p):
    """Freed with its last reference. ctypes makes it as the call returns, so that no interrupt can lose the pointer,
    and a call holds a reference, so that no other thread can free what it uses."""

    free: ClassVar[Any]

    def __del__(self) -> None:
        self.free(self)


class Text(Handle):
    free = _libc["free"]


class Policy(Handle):
    free = function("policy_free", None)


class Command(Handle):
    free = function("command_free", None)


class Outcome(Handle):
    free = function("result_free", None)


class Sandbox(Handle):
    free = function("sandbox_free", None)


class File(Handle):
    free = function("file_free", None)


class Exec(Handle):
    free = function("exec_free", None)
    owner: int | None = None

    def __del__(self, own_pid: Any = os.getpid) -> None:
        # A child of fork must not clean up after its parent's command.
        if self and (self.owner is None or self.owner == own_pid()):
            self.free(self)


_Handle = TypeVar("_Handle", bound=Handle)


def call(name: str, *arguments: object) -> int:
    error = _Error()
    status: int = function(name, ctypes.c_int)(*arguments, ctypes.byref(error))
    if status < 0:
        error.code = error.code or -status
        raise error.exception()
    return status


def make(kind: type[_Handle], name: str, *arguments: object) -> _Handle:
    error = _Error()
    handle: _Handle = function(name, kind)(*arguments, ctypes.byref(error))
    if not handle:
        raise error.exception()
    return handle


def text(name: str, *arguments: object) -> str:
    return ctypes.string_at(make(Text, name, *arguments)).decode()


def report(name: str, *arguments: object) -> Any:
    return json.loads(text(name, *arguments))


def memory_file() -> BinaryIO:
    """Not os.memfd_create, which a Python that was built for old systems lacks, as conda's does."""
    close_on_exec = 1
    if (fd := _libc.memfd_create(b"cordon", close_on_exec)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(fd, "w+b")


def word(value: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
    encoded = value.encode() if type(value) is str and value.isascii() else os.fsencode(value)
    if 0 in encoded:
        raise InvalidError("an argument, path or option holds a NUL, which the system cannot pass")
    return encoded


def optional_word(value: StrPath | None) -> bytes | None:
    return None if value is None else word(value)


def words(values: Iterable[StrPath | bytes]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = [word(value) for value in values]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


def filters(**values: object) -> ctypes.Array[ctypes.c_char_p]:
    return words(f"{name}={value}" for name, value in values.items() if value is not None)


def number(value: int) -> int:
    """ctypes would silently drop the upper bits."""
    if not isinstance(value, int) or not 0 <= value < 1 << 31:
        raise InvalidError(f"{value!r} is not a whole number from 0 to {(1 << 31) - 1}")
    return value
