"""A Jupyter kernel for bash or Node, so that those need none installed.

The program runs a loop, with a file's path and a descriptor as its arguments. A line on its stdin says that the file
has new code. It answers on the descriptor with a line of JSON: {status}, {text}, {error} or nothing.
"""

from __future__ import annotations

import codecs
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel

Answer = dict[str, Any]

FOLDER = Path(__file__).parent


def _command(language: str, file: Path, answers: int) -> list[str]:
    if language == "bash":
        return ["bash", "-c", (FOLDER / "loop.bash").read_text(), "bash", str(file), str(answers)]
    return ["node", "-e", (FOLDER / "loop.cjs").read_text(), str(file), str(answers), language]


class Program:
    def __init__(self, language: str, file: Path) -> None:
        self._file = file
        self._answers, writer = os.pipe()
        # Far from the small numbers that scripts redirect.
        high_writer = fcntl.fcntl(writer, fcntl.F_DUPFD, 100)
        self.process = subprocess.Popen(
            _command(language, file, high_writer),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[high_writer],
        )
        os.close(writer)
        os.close(high_writer)
        assert self.process.stdout and self.process.stderr
        self._streams = {self.process.stdout.fileno(): "stdout", self.process.stderr.fileno(): "stderr"}
        self._decoders = {fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in self._streams}

    def _relay(self, fd: int, kernel: ProgramKernel) -> None:
        """One read takes all that a pipe holds."""
        piece = os.read(fd, 1 << 20)
        if text := self._decoders[fd].decode(piece, final=not piece):
            kernel.publish("stream", {"name": self._streams[fd], "text": text})
        if not piece:
            del self._streams[fd]

    def run(self, code: str, kernel: ProgramKernel) -> Answer:
        assert self.process.stdin
        self._file.write_text(code, encoding="utf-8")
        self.process.stdin.write(b"\n")
        line = bytearray()
        status = None
        while status is None and not line.endswith(b"\n"):
            if self._answers in select.select([self._answers, *self._streams], [], [], 1)[0]:
                line += (piece := os.read(self._answers, 1 << 20))
                status = None if piece else self.process.wait()
            else:
                status = self.process.poll()
            for fd in select.select(list(self._streams), [], [], 0)[0]:
                self._relay(fd, kernel)
        return dict(json.loads(line)) if status is None else {"status": status}

    def close(self) -> None:
        os.close(self._answers)
        self.process.__exit__(None, None, None)


class ProgramKernel(Kernel):
    implementation = "cordon"
    implementation_version = "1"
    banner = ""
    language_info: dict[str, Any] = {}
    _program: Program | None = None

    def pre_handler_hook(self) -> None:
        """An interrupt reaches the program by its process group. A handler, unlike ignoring, is not inherited."""
        self.saved_sigint_handler = signal.signal(signal.SIGINT, lambda *_: None)

    def publish(self, kind: str, content: dict[str, Any]) -> None:
        self.send_response(self.iopub_socket, kind, content)

    def _run(self, code: str) -> Answer:
        language = self.language_info["name"]
        if self._program and self._program.process.poll() is not None:
            self._program.close()
            self._program = None
            notice = f"cordon: this context's variables are gone: {language} exited\n"
            self.publish("stream", {"name": "stderr", "text": notice})
        try:
            self._program = self._program or Program(language, Path(sys.argv[-1]).with_name("code"))
            return self._program.run(code, self)
        except OSError as error:
            return {"error": {"ename": "KernelError", "evalue": str(error), "traceback": []}}

    async def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> dict[str, Any]:
        answer = self._run(code)
        count = {"execution_count": self.execution_count}
        if "text" in answer:
            self.publish("execute_result", {**count, "data": {"text/plain": answer["text"]}, "metadata": {}})
        if answer.get("status"):
            answer["error"] = {"ename": "ExitStatus", "evalue": str(answer["status"]), "traceback": []}
        if "error" not in answer:
            return {**count, "status": "ok"}
        self.publish("error", answer["error"])
        return {**count, **answer["error"], "status": "error"}


def main(language: str) -> None:
    ProgramKernel.language_info = {"name": language}
    IPKernelApp.launch_instance(kernel_class=ProgramKernel)
