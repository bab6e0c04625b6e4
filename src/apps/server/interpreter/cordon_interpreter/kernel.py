"""One Jupyter kernel's process and sockets. jupyter_client's own managers need an event loop, and cannot also wait
for the HTTP client to leave."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.connect import write_connection_file
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.session import Session

Message = dict[str, Any]

FOLDER = Path(__file__).parent.parent
START_TIMEOUT_S = 60
POLL_S = 0.1
STDERR_KEPT_BYTES = 2000
PROGRAMS = {"bash": "bash", "javascript": "node", "typescript": "node"}


class KernelError(Exception):
    """A kernel did not start, or has ended."""


@dataclass
class Spec:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    interrupts_by_message: bool = False
    knows_unix_sockets: bool = False


def _own_spec(module: str, *arguments: str) -> Spec:
    """The current folder is off the path until the kernel has loaded, so that no file there hides a module."""
    start = (
        f"import sys; sys.path = [{str(FOLDER)!r}, *filter(None, sys.path)]; "
        f"from {__package__} import end_with_service, {module} as kernel; del sys.path[0]; "
        f"end_with_service(); kernel.main(*{arguments!r})"
    )
    return Spec([sys.executable, "-c", start, "-f", "{connection_file}"], knows_unix_sockets=True)


def find_spec(language: str) -> Spec:
    if language == "python":
        return _own_spec("python_kernel")
    installed = KernelSpecManager(ensure_native_kernel=False).get_all_specs()
    for name, entry in sorted(installed.items()):
        spec = entry["spec"]
        if language in (name, spec["language"].lower()):
            argv = [argument.replace("{resource_dir}", entry["resource_dir"]) for argument in spec["argv"]]
            return Spec(argv, spec.get("env", {}), spec.get("interrupt_mode") == "message")
    known = {name for name, program in PROGRAMS.items() if shutil.which(program)}
    if language in known:
        return _own_spec("program_kernel", language)
    known |= {"python", *(entry["spec"]["language"].lower() for entry in installed.values())}
    raise LookupError(
        f"no Jupyter kernel for {language!r} is installed in the sandbox, which has {', '.join(sorted(known))}"
    )


class Kernel:
    """Only `kill` may be called while another thread uses it."""

    def __init__(self, language: str, cwd: str) -> None:
        self._spec = find_spec(language)
        self._stderr = b""
        self._session = Session()
        self._sockets: dict[str, zmq.Socket[bytes]] = {}
        self._poller = zmq.Poller()
        self._folder = tempfile.mkdtemp(prefix="kernel-", dir=FOLDER)
        try:
            self._start(cwd)
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise KernelError(f"cannot start the {language} kernel: {error}") from error
        try:
            self._await_ready()
        except KernelError as error:
            self.close()
            said = self._stderr.decode(errors="replace")
            raise KernelError(f"cannot start the {language} kernel: {error}\n{said}".strip()) from error

    def _start(self, cwd: str) -> None:
        over_tcp = not self._spec.knows_unix_sockets
        transport, address = ("tcp", "127.0.0.1") if over_tcp else ("ipc", f"{self._folder}/socket")
        file, ports = write_connection_file(
            f"{self._folder}/connection.json", ip=address, transport=transport, key=self._session.key
        )
        self._process = subprocess.Popen(
            [argument.replace("{connection_file}", file) for argument in self._spec.argv],
            cwd=cwd,
            # By JPY_PARENT_PID a kernel ends when the service does.
            env={**os.environ, **self._spec.env, "PWD": cwd, "JPY_PARENT_PID": str(os.getpid())},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._stderr_reader = threading.Thread(target=self._keep_end_of_stderr, daemon=True)
        self._stderr_reader.start()
        for channel, kind in ("shell", zmq.DEALER), ("control", zmq.DEALER), ("iopub", zmq.SUB):
            socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
            self._sockets[channel] = socket
            socket.rcvhwm = 0  # at any limit, the kernel would drop output
            socket.reconnect_ivl = 10
            socket.connect(f"{transport}://{address}{':' if over_tcp else '-'}{dict(ports)[f'{channel}_port']}")
            self._poller.register(socket, zmq.POLLIN)
        self._sockets["iopub"].subscribe(b"")

    def _keep_end_of_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as pipe:
            while piece := os.read(pipe.fileno(), 65536):
                self._stderr = (self._stderr + piece)[-STDERR_KEPT_BYTES:]

    def _await_ready(self) -> None:
        """Output is lost until the subscription has taken effect, so it asks until it sees the kernel go idle."""
        deadline = time.monotonic() + START_TIMEOUT_S
        self._send("shell", "kernel_info_request", {})
        while time.monotonic() < deadline:
            message = self.receive()
            if message and message["msg_type"] == "status" and message["parent_header"]:
                return
            if message and message["msg_type"] == "kernel_info_reply":
                self._send("shell", "kernel_info_request", {})
        raise KernelError(f"it did not answer in {START_TIMEOUT_S} s")

    def _send(self, channel: str, kind: str, content: Message) -> str:
        message = self._session.msg(kind, content)
        self._session.send(self._sockets[channel], message)
        return str(message["msg_id"])

    def submit(self, code: str, silent: bool = False) -> str:
        """Returns the id that the answers have as their parent's."""
        options = {"silent": silent, "store_history": not silent, "allow_stdin": False, "stop_on_error": False}
        return self._send("shell", "execute_request", {"code": code, "user_expressions": {}, **options})

    def receive(self) -> Message | None:
        """None after a short while of quiet. Raises KernelError once a kernel that has ended has no more to give."""
        for socket, _ in self._poller.poll(int(POLL_S * 1000)):
            _, parts = self._session.feed_identities(socket.recv_multipart())
            return dict(self._session.deserialize(parts))
        if ending := self.ending():
            raise KernelError(ending)
        return None

    def ending(self) -> str | None:
        status = self._process.poll()
        if status is None:
            return None
        if status == -signal.SIGKILL:
            return "the kernel was killed, perhaps for passing the sandbox's memory limit"
        return f"the kernel ended by signal {-status}" if status < 0 else f"the kernel exited with status {status}"

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def interrupt(self) -> None:
        if self._spec.interrupts_by_message:
            self._send("control", "interrupt_request", {})
        else:
            self._signal(signal.SIGINT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._stderr_reader.join(POLL_S)
        for socket in self._sockets.values():
            socket.close(linger=0)
        shutil.rmtree(self._folder, ignore_errors=True)
