"""Makes calls that Ctrl-C or asyncio can interrupt. Python runs a signal's handler only on the main thread and between
calls into C, so a call that may take long is made on a thread of its own, while the caller waits in Python."""

from __future__ import annotations

import concurrent.futures
import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from . import _library

# How long an interrupted caller waits for the clean-up, which then goes on without it.
GRACE_SECONDS = 0.5

P = ParamSpec("P")
T = TypeVar("T")


class Call(Generic[T]):
    """`discard` takes back what the function has made, if its caller no longer wants it."""

    _cancel = -1

    def __init__(self, function: Callable[[], T], discard: Callable[[T], object] | None = None) -> None:
        self.future: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._function = function
        self._discard = discard
        self._cancel = os.eventfd(0)

    def __del__(self, close: Any = os.close) -> None:
        if self._cancel >= 0:
            close(self._cancel)

    def start(self) -> concurrent.futures.Future[T]:
        # A daemon, so that an interpreter that is leaving does not wait. The library cleans up after a dead caller.
        thread = threading.Thread(target=self._run, name="cordon", daemon=True)
        try:
            thread.start()
        except RuntimeError:  # The interpreter is shutting down, or has run out of threads.
            self._run()
        return self.future

    def _run(self) -> None:
        if not self.future.set_running_or_notify_cancel():
            return
        _library.function("cancel_on", None)(self._cancel)
        try:
            self.future.set_result(self._function())
        except BaseException as error:
            self.future.set_exception(error)
        finally:
            _library.function("cancel_on", None)(-1)
            del self  # An exception's traceback leads back here, and would make a cycle.

    def cancel(self) -> concurrent.futures.Future[None]:
        """The future is done once nothing is left of the call."""
        os.eventfd_write(self._cancel, 1)
        return Call(self._clean_up).start()

    def _clean_up(self) -> None:
        if not self.future.cancel() and not self.future.exception() and self._discard:
            self._discard(self.future.result())


def perform(function: Callable[[], T], discard: Callable[[T], object] | None = None) -> T:
    if threading.current_thread() is not threading.main_thread():
        return function()
    call = Call(function, discard)
    try:
        call.start().exception()
    except BaseException:
        concurrent.futures.wait([call.cancel()], GRACE_SECONDS)
        raise
    try:
        return call.future.result()
    finally:
        del call


def interruptible(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        return perform(lambda: function(*arguments, **keywords))

    return wrapper
