"""A context runs one piece of code at a time in its kernel, and replaces a kernel that has ended or is stuck."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Protocol

from . import events
from .kernel import POLL_S, Kernel, KernelError

INTERRUPT_EVERY_S = 2
STUCK_AFTER_S = 10


class Client(Protocol):
    """Both raise OSError once the client has left."""

    def send(self, event: events.Event) -> None: ...
    def check(self) -> None: ...


class Context:
    def __init__(self, id: str, language: str, cwd: str, loss: str | None = None) -> None:
        self.id, self.language, self.cwd = id, language, cwd
        self._lock = threading.Lock()  # held by whoever uses the kernel
        self._kernel: Kernel | None = None
        self._loss = loss  # why the variables are gone, until a client has been told
        self._stop_reason: str | None = None
        self._is_removed = False
        self._running: str | None = None  # the request that the kernel has not finished
        self._restoring_code = ""

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    def restart(self) -> None:
        with self._stopped("the context was restarted"):
            self._loss = None
            self._ready_kernel()

    def remove(self) -> None:
        self._is_removed = True
        with self._stopped("the context was removed"):
            pass

    @contextlib.contextmanager
    def _stopped(self, reason: str) -> Iterator[None]:
        """Ends the kernel, and with it any execution that holds the lock."""
        while not self._lock.acquire(timeout=POLL_S):
            self._stop_reason = reason
            if kernel := self._kernel:
                kernel.kill()
        try:
            self._stop_reason = None
            self._drop_kernel()
            yield
        finally:
            self._lock.release()

    def _drop_kernel(self) -> None:
        kernel, self._kernel, self._running, self._restoring_code = self._kernel, None, None, ""
        if kernel:
            kernel.close()

    def _ready_kernel(self) -> Kernel:
        if self._is_removed:
            raise KernelError("the context was removed")
        try:
            if self._kernel and not self._settle(self._kernel, STUCK_AFTER_S):
                raise KernelError("the last execution did not stop when it was interrupted")
            if self._kernel and (ending := self._kernel.ending()):
                raise KernelError(ending)
        except KernelError as error:
            self._loss = str(error)
            self._drop_kernel()
        self._kernel = self._kernel or Kernel(self.language, self.cwd)
        return self._kernel

    def _follow(self, kernel: Kernel) -> events.Event | None:
        """Takes one message, if one comes soon."""
        message = kernel.receive()
        if not message or message["parent_header"].get("msg_id") != self._running:
            return None
        if message["msg_type"] == "status" and message["content"]["execution_state"] == "idle":
            self._running = None
        return events.from_message(message["msg_type"], message["content"])

    def _settle(self, kernel: Kernel, timeout_s: float) -> bool:
        """Interrupts what still runs, and puts the environment back. False if that takes too long."""
        now = interrupt_at = time.monotonic()
        deadline = now + timeout_s
        while (self._running or self._restoring_code) and (now := time.monotonic()) < deadline:
            if not self._running:
                self._running, self._restoring_code = kernel.submit(self._restoring_code, silent=True), ""
                interrupt_at = deadline
            elif now >= interrupt_at:
                kernel.interrupt()
                interrupt_at = now + INTERRUPT_EVERY_S
            self._follow(kernel)
        return not (self._running or self._restoring_code)

    def _run(self, kernel: Kernel, code: str, client: Client, silent: bool = False) -> bool:
        """False if the code failed."""
        client.check()
        self._running = kernel.submit(code, silent)
        succeeded = True
        while self._running:
            event = self._follow(kernel)
            if event and (event["type"] == "error" or not silent):
                succeeded &= event["type"] != "error"
                client.send(event)
            client.check()
        return succeeded

    def _execute(self, code: str, variables_code: tuple[str, str], client: Client) -> None:
        kernel = self._ready_kernel()
        if self._loss:
            client.send(events.output("stderr", f"cordon: this context's variables are gone: {self._loss}\n"))
            self._loss = None
        setting_code, restoring_code = variables_code
        try:
            client.check()
            self._restoring_code = restoring_code
            if not setting_code or self._run(kernel, setting_code, client, silent=True):
                self._run(kernel, code, client)
        except KernelError as error:
            self._drop_kernel()
            # By E2B's name for it.
            client.send(events.error("ContextRestarting", f"{self._stop_reason or error}; its variables are gone"))
        finally:
            # Code that goes on regardless may yet finish, so it is given up only when the kernel is next needed.
            with contextlib.suppress(KernelError):
                self._settle(kernel, INTERRUPT_EVERY_S * 1.5)

    def execute(self, code: str, variables_code: tuple[str, str], client: Client) -> None:
        while not self._lock.acquire(timeout=POLL_S):
            client.check()
        try:
            self._execute(code, variables_code, client)
        finally:
            self._lock.release()
