"""The programs that live through a soak, and the record of what happened."""

import collections
import contextlib
import http.client
import json
import queue
import socket
import subprocess
import threading
from pathlib import Path

from support.api import Client, Server
from support.waiting import read_line, seconds

from .victims import first_word

TIMEOUT_S = 180


class Site:
    """One user's state folder, with a library host, a sandbox and a server that stay, and a server that is killed."""

    def __init__(self, cordon, jobs):
        self.cordon = cordon
        self.limits = {"limit_memory", "limit_pids"} <= cordon.capabilities("native")
        self.providers = [name for name in ("native", "bubblewrap", "landlock") if cordon.doctor(name)["available"]]
        self.counts = collections.Counter()
        self.acknowledged = []  # (sandbox id, event)
        self._lock = threading.Lock()
        self.long_lived = cordon("create", "--ttl", "24h").ok().stdout.strip()
        self.steady = Server(cordon)
        self.token = self.steady.token("soak", "--actor", "adm", "--quota", "1000")
        self.killable = Server(cordon)
        pairs = [socket.socketpair() for _ in range(jobs)]
        theirs = [pair[1].fileno() for pair in pairs]
        self.host = cordon.popen(cordon.programs / "library_host", *theirs, pass_fds=theirs)
        assert read_line(self.host.stdout) == "ready"
        self._lines = queue.SimpleQueue()
        for near, far in pairs:
            far.close()
            near.settimeout(seconds(TIMEOUT_S))
            with near:
                self._lines.put(near.makefile("rw"))

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def start(self, *arguments):
        """Lighter than the runner's, which remembers each process."""
        cordon = self.cordon
        argv = [cordon.programs / "become", cordon.uid, *cordon.cgroups.folders, "--", cordon.program, *arguments]
        return subprocess.Popen(list(map(str, argv)), env=cordon.env, cwd=cordon.workspace, text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)  # fmt: skip

    @staticmethod
    def finish(process):
        """(status, stdout, stderr). The pipes end only once all that was inside has."""
        with process:
            try:
                output, errors = process.communicate(timeout=seconds(TIMEOUT_S))
            finally:
                process.kill()
        return process.returncode, output, errors

    def json(self, *arguments):
        status, output, errors = self.finish(self.start(*arguments, "--json"))
        assert status == 0, (arguments, errors)
        return json.loads(output)

    def ask_host(self, *words):
        """(status, text). See tests/helpers/library_host.c."""
        line = self._lines.get()
        try:
            print(*words, sep="\t", file=line, flush=True)
            status, _, text = line.readline().partition(" ")
        finally:
            self._lines.put(line)
        return int(status), text

    def request(self, server, method, route, value=None, **options):
        """(status, body), or (None, cause) where the connection broke."""
        try:
            with contextlib.closing(Client(server, self.token).send(method, route, value, **options)) as connection:
                response = connection.getresponse()
                return response.status, response.read().decode()
        except (OSError, http.client.HTTPException) as cause:
            return None, repr(cause)

    def kill_server(self, server):
        with self._lock:
            if server is self.killable:
                server.process.kill()
                server.process.communicate()
                self.counts["killed: server"] += 1
                self.killable = Server(self.cordon)

    def is_keeper(self, pid):
        return first_word(pid) == "cordon-keeper"

    def close(self):
        while not self._lines.empty():
            self._lines.get().close()
        assert self.host.wait(seconds(TIMEOUT_S)) == 0
        self.steady.stop()
        self.killable.stop()
        self.cordon("destroy", self.long_lived).ok()


def descriptors(pid):
    """Without SQLite's spare ones: see Server.descriptors."""
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += link.readlink().name != "cordon.db"
    return count


def memory_kib(pid):
    """What it has written to, whether resident or swapped."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ("RssAnon", "RssShmem", "VmSwap"))
