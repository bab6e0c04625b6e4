"""Commands while they run."""

from __future__ import annotations

import codecs
import concurrent.futures
import contextlib
import ctypes
import io
import os
import select
import signal
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from . import _interrupt, _library, _policy
from ._command import Args, Command, CommandOptions, RunOptions
from ._errors import CordonError, InvalidError
from ._options import ONE_SHOT
from ._result import Result, checked

if TYPE_CHECKING:
    from typing_extensions import Unpack

LINE_MAX_BYTES = 1 << 20


def _begin(command: Command, function: str, place: _library.Handle) -> _library.Exec:
    try:
        handle = _library.make(_library.Exec, function, place, command.handle)
    except BaseException:
        command.abandon()
        raise
    handle.owner = os.getpid()
    command.sent()
    return handle


def _finish(argv: list[str], handle: _library.Exec) -> Result:
    return Result(argv, _library.make(_library.Outcome, "exec_wait", handle))


class Running:
    """What a process is made of, with or without asyncio. A thread waits for the result, and until then holds the
    sandbox, so that collecting garbage never ends a command."""

    def __init__(self, command: Command, function: str, place: _library.Handle) -> None:
        handle = _begin(command, function, place)
        self.argv = command.argv
        self.pipes = command.pipes
        terminal = _library.function("exec_terminal", ctypes.c_int)(handle)
        self.terminal = io.FileIO(os.dup(terminal), "r+") if terminal >= 0 else None
        self._owner = os.getpid()
        # Shared with the thread, which empties it. It must not hold this object, whose pipes could then never close.
        self._held = held = [(handle, place)]
        argv = self.argv

        def wait() -> Result:
            try:
                return _finish(argv, held[0][0])
            finally:
                held.clear()

        self._future = _interrupt.Call(wait).start()

    @property
    def is_inherited(self) -> bool:
        return self._owner != os.getpid()

    @property
    def future(self) -> concurrent.futures.Future[Result]:
        if self.is_inherited and not self._future.done():
            raise InvalidError("only the process that started a command can wait for it")
        return self._future

    def control(self, function: str, *numbers: int) -> None:
        """Does nothing once the command has ended."""
        for handle, _ in self._held[:]:
            _library.call(function, handle, *map(_library.number, numbers))

    def discard(self) -> None:
        """For one whose pipes nobody has been given."""
        self.control("exec_kill")
        for pipe in filter(None, [*self.pipes.values(), self.terminal]):
            pipe.close()
        self.future.exception()


def start_one_shot(args: Args, options: Mapping[str, Any], *, streamed: bool) -> Running:
    own = {name: value for name, value in options.items() if name in CommandOptions.__annotations__}
    for name in options.keys() - own.keys() - ONE_SHOT.keys():
        raise _policy.unknown(name, RunOptions.__annotations__)
    policy = _policy.make_policy({name: value for name, value in options.items() if name not in own}, ONE_SHOT)
    return Running(Command(args, own, streamed=streamed), "spawn", policy)


def complete(running: Running) -> Result:
    """Waits for a command that has no pipes, and kills it if the wait is interrupted."""
    try:
        return running.future.result()
    except BaseException:
        if not running.future.done():
            running.control("exec_kill")
            concurrent.futures.wait([running.future], _interrupt.GRACE_SECONDS)
        raise


def complete_quickly(command: Command, sandbox: _library.Sandbox) -> Result:
    """The same with no thread, which would cost a tenth of an exec. Only the poll waits, and Ctrl-C ends that."""
    try:
        handle = _library.make(_library.Exec, "sandbox_exec", sandbox, command.handle)
    finally:
        command.sent()
    ended = select.poll()
    try:
        ended.register(_library.function("exec_fd", ctypes.c_int)(handle), select.POLLIN)
        ended.poll()
    except BaseException:
        _library.call("exec_kill", handle)
        ended.poll(_interrupt.GRACE_SECONDS * 1000)
        raise
    result = _finish(command.argv, handle)
    pointer, handle.value = ctypes.c_void_p(handle.value), None
    _library.function("sandbox_free_exec", None)(sandbox, pointer)
    return result


class Control:
    """What the processes of `cordon` and `cordon.aio` have in common. None of it waits."""

    def __init__(self, running: Running) -> None:
        self._running = running
        self.args = running.argv

    def poll(self) -> Result | None:
        """The result, if the command has ended."""
        return self._running.future.result() if self._running.future.done() else None

    def send_signal(self, number: int) -> None:
        self._running.control("exec_signal", number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        """Ends the command and all that it has started."""
        self._running.control("exec_kill")

    def resize(self, rows: int, columns: int) -> None:
        self._running.control("exec_resize", rows, columns)


def not_piped(name: str) -> InvalidError:
    return InvalidError(f"the command's {name} is no pipe: start it with {name}=cordon.PIPE")


class Process(Control):
    """A command that is running. As with Popen, leaving a `with` block closes its pipes and waits for it. An exception
    kills it first."""

    def __init__(self, running: Running) -> None:
        super().__init__(running)
        pipes = dict(running.pipes)
        if running.terminal:
            pipes.setdefault(1, running.terminal)
            pipes.setdefault(0, io.FileIO(os.dup(running.terminal.fileno()), "w"))
        self._pipes: dict[int, BinaryIO] = {
            stream: io.BufferedReader(pipe) if stream else _Input(pipe) for stream, pipe in pipes.items()
        }

    def _pipe(self, stream: int, name: str) -> BinaryIO:
        if stream not in self._pipes:
            raise not_piped(name)
        return self._pipes[stream]

    @property
    def stdin(self) -> BinaryIO:
        """Each write is sent at once, and whole."""
        return self._pipe(0, "stdin")

    @property
    def stdout(self) -> BinaryIO:
        return self._pipe(1, "stdout")

    @property
    def stderr(self) -> BinaryIO:
        return self._pipe(2, "stderr")

    def lines(self) -> Iterator[str]:
        """Stdout as text, as it comes. Lines keep their ends, and one of over 1 MiB comes in pieces."""
        return codecs.iterdecode(iter(lambda: self.stdout.readline(LINE_MAX_BYTES), b""), "utf-8", "replace")

    def wait(self, timeout: float | None = None) -> Result:
        """After `timeout` seconds it raises TimeoutError, and the command runs on."""
        if not concurrent.futures.wait([self._running.future], timeout).done:
            raise TimeoutError(f"{self.args[0]!r} is still running after {timeout} s")
        return self._running.future.result()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_own = not self._running.is_inherited
        if kind and is_own:
            self.kill()
        for pipe in filter(None, [*self._pipes.values(), self._running.terminal]):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()
        if kind and is_own:
            concurrent.futures.wait([self._running.future], _interrupt.GRACE_SECONDS)
        elif is_own:
            with contextlib.suppress(CordonError):  # `wait` tells of it.
                complete(self._running)


class _Input(io.BufferedWriter):
    def write(self, data: Any, /) -> int:
        size = super().write(data)
        self.flush()
        return size


def spawn(args: Args, **options: Unpack[RunOptions]) -> Process:
    """Starts a command in a fresh sandbox, which ends with it."""
    return Process(_interrupt.perform(lambda: start_one_shot(args, options, streamed=True), Running.discard))


def run(args: Args, *, check: bool = False, **options: Unpack[RunOptions]) -> Result:
    """Runs a command in a fresh sandbox, and waits. With `check`, a status other than 0 raises CommandError."""
    running = _interrupt.perform(lambda: start_one_shot(args, options, streamed=False), Running.discard)
    return checked(complete(running), check)
