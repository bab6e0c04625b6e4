"""`cordon` for asyncio, under the same names. Nothing here blocks the loop, and cancelling a command kills it.

>>> async with aio.Sandbox() as sandbox:
...     result = await sandbox.exec(["make", "test"])
"""

from __future__ import annotations

import asyncio
import codecs
import concurrent.futures
import contextlib
import functools
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from . import _changes, _files, _host, _sandbox
from ._command import Args, ExecOptions, RunOptions
from ._errors import InvalidError
from ._interrupt import GRACE_SECONDS, Call
from ._library import StrPath
from ._options import SandboxPolicy
from ._process import LINE_MAX_BYTES, Control, Running, not_piped, start_one_shot
from ._reports import FileEvent, Snapshot
from ._result import Result, checked

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Files", "Opening", "Process", "Sandbox", "Watch", "commit", "diff", "discard", "doctor", "explain", "public_key",
    "remove_snapshot", "run", "sandboxes", "snapshots", "spawn", "steps", "undo", "verify",
]  # fmt: skip

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R", "Sandbox", "Process", "Watch")


async def _ended(future: concurrent.futures.Future[Any], timeout: float | None = None) -> bool:
    """Unlike asyncio.wrap_future, a wait that is given up leaves the future alone, and may outlast the loop."""
    loop = asyncio.get_running_loop()
    done = loop.create_future()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(done.set_result, None)

    future.add_done_callback(wake)
    await asyncio.wait([done], timeout=timeout)
    return future.done()


async def _perform(function: Callable[[], T], discard: Callable[[T], object] | None = None) -> T:
    """On a thread of its own, since the loop's few would be used up by calls that wait."""
    call = Call(function, discard)
    try:
        await _ended(call.start())
    except BaseException as error:
        cleaned = call.cancel()
        if isinstance(error, asyncio.CancelledError):
            await _ended(cleaned, GRACE_SECONDS)
        raise
    return call.future.result()


def _function(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(function)
    async def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        return await _perform(lambda: function(*arguments, **keywords))

    return wrapper


class _Wrapper(Generic[S]):
    def __init__(self, blocking: S) -> None:
        self._blocking = blocking


def _method(method: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[_Wrapper[S], P], Coroutine[Any, Any, T]]:
    async def wrapper(self: _Wrapper[S], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await _perform(lambda: method(self._blocking, *arguments, **keywords))

    return functools.update_wrapper(wrapper, method)


class Opening(Generic[R]):
    """Await it, or use it in `async with`."""

    def __init__(self, open: Callable[[], Coroutine[Any, Any, R]]) -> None:
        self._open: Callable[[], Coroutine[Any, Any, R]] = open

    def __await__(self) -> Generator[Any, None, R]:
        return self._open().__await__()

    async def __aenter__(self) -> R:
        self._opened: R = await self._open()
        return self._opened

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        await self._opened.__aexit__(kind, *details)


async def _complete(running: Running) -> None:
    try:
        await _ended(running.future)
    except BaseException as error:
        running.control("exec_kill")
        if isinstance(error, asyncio.CancelledError):
            await _ended(running.future, GRACE_SECONDS)
        raise


async def _run(start: Callable[[], Running], check: bool) -> Result:
    running = await _perform(start, Running.discard)
    await _complete(running)
    return checked(running.future.result(), check)


class Process(Control):
    """A command that is running. Leaving an `async with` block closes its pipes and waits for it. An exception or a
    cancellation kills it first."""

    def __init__(self, running: Running) -> None:
        super().__init__(running)
        self._input: asyncio.StreamWriter | None = None
        self._outputs: dict[int, asyncio.StreamReader] = {}
        self._closers: list[Callable[[], None]] = []

    @staticmethod
    async def _start(start: Callable[[], Running]) -> Process:
        self = Process(await _perform(start, Running.discard))
        try:
            await self._connect()
        except BaseException:
            self.kill()
            self._close()
            raise
        return self

    async def _connect(self) -> None:
        loop = asyncio.get_running_loop()
        if terminal := self._running.terminal:
            with terminal:
                link = socket.fromfd(terminal.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
            self._outputs[1], self._input = await asyncio.open_connection(sock=link, limit=LINE_MAX_BYTES)
            self._closers.append(self._input.close)
        for stream, pipe in self._running.pipes.items():
            reader = asyncio.StreamReader(LINE_MAX_BYTES)
            protocol = functools.partial(asyncio.StreamReaderProtocol, reader)
            if stream:
                self._outputs[stream] = reader
                self._closers.append((await loop.connect_read_pipe(protocol, pipe))[0].close)
            else:
                self._input = asyncio.StreamWriter(*await loop.connect_write_pipe(protocol, pipe), None, loop)
                self._closers.append(self._input.close)

    def _close(self) -> None:
        for close in self._closers:
            close()

    def _output(self, stream: int, name: str) -> asyncio.StreamReader:
        if stream not in self._outputs:
            raise not_piped(name)
        return self._outputs[stream]

    @property
    def stdin(self) -> asyncio.StreamWriter:
        if not self._input:
            raise not_piped("stdin")
        return self._input

    @property
    def stdout(self) -> asyncio.StreamReader:
        return self._output(1, "stdout")

    @property
    def stderr(self) -> asyncio.StreamReader:
        return self._output(2, "stderr")

    async def lines(self) -> AsyncIterator[str]:
        """Stdout as text, as it comes. Lines keep their ends, and one of over 1 MiB comes in pieces."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        line = b"\n"
        while line:
            try:
                line = await self.stdout.readuntil()
            except asyncio.IncompleteReadError as error:
                line = error.partial
            except asyncio.LimitOverrunError:
                line = await self.stdout.read(LINE_MAX_BYTES)
            if text := decoder.decode(line, final=not line):
                yield text

    async def wait(self) -> Result:
        """If this is cancelled, the command runs on."""
        await _ended(self._running.future)
        return self._running.future.result()

    async def __aenter__(self) -> Process:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.kill()
        self._close()
        await (_ended(self._running.future, GRACE_SECONDS) if kind else _complete(self._running))


class Watch(_Wrapper[_files.Watch]):
    """The changes to a folder, for `async for`."""

    async def next(self) -> FileEvent | None:
        """None once it is closed. A call that is cancelled leaves its event for the next."""
        while not (event := self._blocking._take()) and self._blocking._held:
            await _perform(self._blocking._receive)
        return event

    def close(self) -> None:
        self._blocking.close()

    async def __aiter__(self) -> AsyncIterator[FileEvent]:
        while event := await self.next():
            yield event

    async def __aenter__(self) -> Watch:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class Files(_Wrapper[_files.Files]):
    read_bytes = _method(_files.Files.read_bytes)
    read_text = _method(_files.Files.read_text)
    write = _method(_files.Files.write)
    stat = _method(_files.Files.stat)
    exists = _method(_files.Files.exists)
    list = _method(_files.Files.list)
    mkdir = _method(_files.Files.mkdir)
    move = _method(_files.Files.move)
    remove = _method(_files.Files.remove)
    copy_in = _method(_files.Files.copy_in)
    copy_out = _method(_files.Files.copy_out)

    def watch(self, path: StrPath = ".", *, recursive: bool = False) -> Opening[Watch]:
        async def begin() -> Watch:
            return Watch(await _perform(lambda: self._blocking.watch(path, recursive=recursive)))

        return Opening(begin)


class Sandbox(_Wrapper[_sandbox.Sandbox]):
    """As `cordon.Sandbox`. It is made once it is awaited, or entered with `async with`."""

    def __init__(
        self, *, keep: bool = False, metadata: Mapping[str, object] | None = None, **options: Unpack[SandboxPolicy]
    ) -> None:
        self._making: Callable[[], Awaitable[_sandbox.Sandbox]] | None = lambda: _perform(
            lambda: _sandbox.Sandbox(keep=keep, metadata=metadata, **options), _sandbox.Sandbox.destroy
        )

    @staticmethod
    def _later(making: Callable[[], Awaitable[_sandbox.Sandbox]]) -> Sandbox:
        self = Sandbox()
        self._making = making
        return self

    @staticmethod
    def open(id_or_name: str) -> Sandbox:
        """One that exists, to be awaited. Closing it does not end it."""
        return Sandbox._later(lambda: _perform(lambda: _sandbox.Sandbox.open(id_or_name)))

    def fork(self, *, keep: bool = False, **options: Unpack[SandboxPolicy]) -> Sandbox:
        """An independent sandbox that starts from this one, as it is when the fork is awaited."""
        fork = functools.partial(self._blocking.fork, keep=keep, **options)
        return Sandbox._later(lambda: _perform(fork, _sandbox.Sandbox.destroy))

    async def __aenter__(self) -> Sandbox:
        making, self._making = self._making, None
        if making:
            self._blocking = await making()
        return self

    def __await__(self) -> Generator[Any, None, Sandbox]:
        return self.__aenter__().__await__()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name == "_blocking":
                raise InvalidError("the sandbox has not been made: await it, or use `async with`")
            return object.__getattribute__(self, name)

    @property
    def id(self) -> str:
        return self._blocking.id

    @property
    def files(self) -> Files:
        return Files(self._blocking.files)

    async def exec(self, args: Args, *, check: bool = False, **options: Unpack[ExecOptions]) -> Result:
        """Runs a command, and waits. What it leaves running stays."""
        return await _run(lambda: self._blocking._start(args, options, streamed=False), check)

    def spawn(self, args: Args, **options: Unpack[ExecOptions]) -> Opening[Process]:
        """Starts a command."""
        return Opening(lambda: Process._start(lambda: self._blocking._start(args, options, streamed=True)))

    async def connect(self, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A connection to a TCP port on the sandbox's own loopback."""
        return await asyncio.open_connection(
            sock=await _perform(lambda: self._blocking.connect(port), socket.socket.close)
        )

    async def snapshot(self, name: str | None = None) -> Snapshot:
        """Stores all that it has written, for `Sandbox(from_=...)`."""
        return await _perform(lambda: self._blocking.snapshot(name), _sandbox.discard_snapshot)

    diff = _method(_sandbox.Sandbox.diff)
    undo = _method(_sandbox.Sandbox.undo)
    pause = _method(_sandbox.Sandbox.pause)
    resume = _method(_sandbox.Sandbox.resume)
    inspect = _method(_sandbox.Sandbox.inspect)
    extend = _method(_sandbox.Sandbox.extend)
    allow = _method(_sandbox.Sandbox.allow)
    revoke = _method(_sandbox.Sandbox.revoke)
    destroy = _method(_sandbox.Sandbox.destroy)
    close = _method(_sandbox.Sandbox.close)


def spawn(args: Args, **options: Unpack[RunOptions]) -> Opening[Process]:
    """Starts a command in a fresh sandbox, which ends with it."""
    return Opening(lambda: Process._start(lambda: start_one_shot(args, options, streamed=True)))


async def run(args: Args, *, check: bool = False, **options: Unpack[RunOptions]) -> Result:
    """Runs a command in a fresh sandbox, and waits."""
    return await _run(lambda: start_one_shot(args, options, streamed=False), check)


diff = _function(_changes.diff)
undo = _function(_changes.undo)
commit = _function(_changes.commit)
discard = _function(_changes.discard)
steps = _function(_changes.steps)
sandboxes = _function(_host.sandboxes)
snapshots = _function(_host.snapshots)
remove_snapshot = _function(_host.remove_snapshot)
doctor = _function(_host.doctor)
explain = _function(_host.explain)
public_key = _function(_host.public_key)
verify = _function(_host.verify)
