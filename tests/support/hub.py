"""A stand-in for a State Hub on loopback, and the host's view of the cordon-hub processes that post to it."""

import contextlib
import json
import os
import threading
from pathlib import Path

from .servers import HttpServer
from .waiting import alive, wait_for


class Hub(HttpServer):
    """Takes what it is sent while `status(path)` is a success, and holds its answers back while `awake` is clear."""

    def __init__(self, **options):
        self.status = lambda _path: 201
        self.awake = threading.Event()
        self.awake.set()
        self.taken = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        super().__init__(self._respond, **options)

    def _respond(self, request):
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        self.awake.wait()
        status = self.status(request.path)
        with self._lock:
            self._at_once -= 1
            if status < 300:
                self.taken.append((request.path, json.loads(request.body)))
        return status, {"Location": "/elsewhere"} if status == 307 else {}, b'{"detail": "as\x1b[2J\nsaid"}'

    def __exit__(self, *details):
        self.awake.set()
        super().__exit__(*details)

    def progress(self):
        """In the order taken, with a message that came again straight away counted once."""
        bodies = [body for path, body in self.taken if path.endswith("/progress/")]
        return [body for index, body in enumerate(bodies) if index == 0 or body != bodies[index - 1]]

    def await_progress(self, count):
        wait_for(lambda: len(self.progress()) >= count, f"{count} messages", timeout=60)
        return self.progress()


def hub_helpers(cordon):
    """The pids of those that serve this runner."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            words, environment = (Path("/proc", pid, name).read_bytes().split(b"\0") for name in ("cmdline", "environ"))
            is_helper = words[0] == b"cordon-hub"
            if is_helper and b"HOME=" + os.fsencode(cordon.home) in environment and alive(pid):
                found.append(int(pid))
    return found
