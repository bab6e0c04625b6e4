"""Long-lived sandboxes."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import json
import os
import socket
import weakref
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from . import _changes, _library, _policy
from ._changes import Diff, Paths
from ._command import Args, Command, ExecOptions
from ._errors import CordonError
from ._files import Files
from ._interrupt import interruptible, perform
from ._options import LONG_LIVED, SandboxPolicy
from ._process import Process, Running, complete, complete_quickly
from ._reports import Changes, Snapshot
from ._result import Result, checked

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The handles of the sandboxes that end with this process, by id.
_tied: weakref.WeakValueDictionary[str, _library.Sandbox] = weakref.WeakValueDictionary()


@atexit.register
def _destroy_tied() -> None:
    """They would end anyway, but a moment after the process."""
    for handle in list(_tied.values()):
        with contextlib.suppress(CordonError):
            _library.call("sandbox_destroy", handle)


def _release_tied() -> None:
    """A child of fork may use its parent's sandboxes, but neither keeps them alive nor ends them."""
    for handle in list(_tied.values()):
        _library.function("sandbox_release", None)(handle)
    _tied.clear()


os.register_at_fork(after_in_child=_release_tied)


def _id_of(handle: _library.Sandbox) -> str:
    return str(_library.function("sandbox_id", ctypes.c_char_p)(handle).decode())


def _make(options: Mapping[str, Any], keep: bool, create: Callable[[object], _library.Sandbox]) -> _library.Sandbox:
    def make() -> _library.Sandbox:
        policy = _policy.make_policy(options, LONG_LIVED)
        if not keep:
            _library.function("policy_tie", None)(policy)
        handle = create(policy)
        if not keep:
            _tied[_id_of(handle)] = handle
        return handle

    return perform(make, lambda handle: _library.call("sandbox_destroy", handle))


def discard_snapshot(snapshot: Snapshot) -> None:
    _library.call("snapshot_remove", snapshot["id"].encode())


class Sandbox:
    """A sandbox for many commands. Threads may share it.

    It ends with its `with` block, its last reference, this process or its TTL, whichever is first. With `keep`, only
    its TTL or `destroy` ends it, and `Sandbox.open` finds it again. `metadata` is for finding it with `sandboxes`.
    """

    def __init__(
        self, *, keep: bool = False, metadata: Mapping[str, object] | None = None, **options: Unpack[SandboxPolicy]
    ) -> None:
        labels = None if metadata is None else json.dumps(dict(metadata)).encode()
        self._adopt(
            _make(
                options, keep, lambda rules: _library.make(_library.Sandbox, "sandbox_create_for", rules, None, labels)
            )
        )

    def _adopt(self, handle: _library.Sandbox) -> Sandbox:
        self._handle = handle
        self._is_local = not _library.function("sandbox_host", ctypes.c_char_p)(handle)
        self.id = _id_of(handle)
        self.files = Files(handle)
        return self

    @staticmethod
    @interruptible
    def open(id_or_name: str) -> Sandbox:
        """One that exists. Closing this object does not end it."""
        return Sandbox.__new__(Sandbox)._adopt(
            _library.make(_library.Sandbox, "sandbox_open", _library.word(id_or_name))
        )

    def exec(self, args: Args, *, check: bool = False, **options: Unpack[ExecOptions]) -> Result:
        """Runs a command, and waits. What it leaves running stays."""
        command = Command(args, options, streamed=False)
        if self._is_local and command.is_quick:
            return checked(complete_quickly(command, self._handle), check)
        running = perform(lambda: Running(command, "sandbox_exec", self._handle), Running.discard)
        return checked(complete(running), check)

    def spawn(self, args: Args, **options: Unpack[ExecOptions]) -> Process:
        """Starts a command."""
        return Process(perform(lambda: self._start(args, options, streamed=True), Running.discard))

    def _start(self, args: Args, options: Mapping[str, Any], *, streamed: bool) -> Running:
        return Running(Command(args, options, streamed=streamed), "sandbox_exec", self._handle)

    def diff(self, paths: Paths = None, *, held: bool = False) -> Diff:
        """Of its stage, or else of the last command or file operation that changed the host's folders."""
        return _changes.diff(self, paths, held=held)

    def undo(self, paths: Paths = None, *, force: bool = False, dry_run: bool = False) -> Changes:
        """Takes back the last command or file operation that changed the host's folders."""
        return _changes.undo(self, paths, force=force, dry_run=dry_run)

    @interruptible
    def pause(self) -> None:
        """It keeps its processes and uses no CPU, and its TTL stands still."""
        _library.call("sandbox_pause", self._handle)

    @interruptible
    def resume(self) -> None:
        _library.call("sandbox_resume", self._handle)

    def snapshot(self, name: str | None = None) -> Snapshot:
        """Stores all that it has written, for `Sandbox(from_=...)`."""
        arguments = self._handle, _library.optional_word(name)
        return perform(lambda: cast(Snapshot, _library.report("sandbox_snapshot", *arguments)), discard_snapshot)

    def fork(self, *, keep: bool = False, **options: Unpack[SandboxPolicy]) -> Sandbox:
        """An independent sandbox that starts from this one as it is now. Options are laid over this one's."""
        handle = _make(
            options, keep, lambda rules: _library.make(_library.Sandbox, "sandbox_fork", self._handle, rules)
        )
        return Sandbox.__new__(Sandbox)._adopt(handle)

    @interruptible
    def inspect(self) -> dict[str, Any]:
        return dict(_library.report("sandbox_inspect", self._handle))

    @interruptible
    def extend(self, ttl: float | timedelta | str) -> None:
        """It expires that long from now."""
        _library.call("sandbox_extend", self._handle, _policy.spell("ttl", "duration", ttl))

    @interruptible
    def allow(self, host: str) -> None:
        _library.call("sandbox_allow", self._handle, _library.word(host))

    @interruptible
    def revoke(self, host: str) -> None:
        _library.call("sandbox_revoke", self._handle, _library.word(host))

    def connect(self, port: int) -> socket.socket:
        """A connection to a TCP port on the sandbox's own loopback."""

        def dial() -> socket.socket:
            link = socket.socket(fileno=_library.call("sandbox_connect", self._handle, _library.number(port)))
            link.settimeout(socket.getdefaulttimeout())
            return link

        return perform(dial, socket.socket.close)

    @interruptible
    def destroy(self) -> None:
        """Returns once everything in it has ended. A stage stays, for `commit` or `discard`."""
        _library.call("sandbox_destroy", self._handle)
        _library.function("sandbox_release", None)(self._handle)
        _tied.pop(self.id, None)

    def close(self) -> None:
        """Destroys it, if this object made it without `keep`."""
        if _tied.get(self.id) is self._handle:
            self.destroy()

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        return Sandbox.open, (self.id,)

    def __repr__(self) -> str:
        return f"<cordon.Sandbox {self.id}>"
