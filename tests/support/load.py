"""Many clients at once against one server: over /v1, E2B and the proxy, with some that stall and some that vanish."""

import collections
import concurrent.futures
import dataclasses
import hashlib
import itertools
import json
import os
import socket
import struct
import threading
import time
from pathlib import Path

from .sandboxes import family, keepers
from .served_ports import Site, echo
from .waiting import seconds, wait_for

REMEMBERED_EXECS = 64
BODY = bytes(range(256)) * 256


@dataclasses.dataclass
class Footprint:
    """Of the server, the sandboxes that stay, and all that those have started."""

    processes: int
    threads: int
    descriptors: int
    server_kib: int = dataclasses.field(compare=False)
    keepers_kib: int = dataclasses.field(compare=False)


def _status(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{name}:")[1].split()[0])


def _reset(connection):
    sock = getattr(connection, "sock", connection)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


class Load:
    def __init__(self, server, clients=200, sites=4):
        self.server, self.clients = server, clients
        self.api = server.client("load", "--quota", "1000")
        self.sites = [Site(self.api) for _ in range(sites)]
        self.times_ms = collections.defaultdict(list)
        self.errors = []
        # A sandbox remembers its last commands, so until there are that many it grows by design.
        for site, _ in itertools.product(self.sites, range(REMEMBERED_EXECS)):
            self.e2b_command(site, "first")

    def footprint(self):
        """None while a process is going."""
        server, kept = self.server.process.pid, keepers(self.server.cordon)
        try:
            pids = {pid for root in (server, *kept) for pid in family(root)}
            own = [pid for pid in pids - {server} if Path(f"/proc/{pid}/comm").read_text().startswith("cordon")]
            return Footprint(
                len(pids),
                sum(_status(pid, "Threads") for pid in pids),
                self.server.descriptors() + sum(self._descriptors(pid) for pid in own),
                _status(server, "RssAnon"),
                sum(_status(pid, "RssAnon") for pid in kept),
            )
        except (FileNotFoundError, ProcessLookupError, IndexError):
            return None

    @staticmethod
    def _descriptors(pid):
        try:
            return len(os.listdir(f"/proc/{pid}/fd"))
        except PermissionError:  # Only root sees the guest's.
            return 0

    # Clients that behave. Each checks its answer.

    def v1_exec(self, site, name):
        assert self.api.sh(site.box, f"echo {name}").output() == f"{name}\n".encode()

    def v1_files(self, site, name):
        self.api("PUT", f"{site.box}/files", body=BODY, path=name).expect(200)
        assert self.api("GET", f"{site.box}/files", path=name).expect(200).body == BODY
        self.api("DELETE", f"{site.box}/files", path=name).expect(204)

    def v1_list(self, site, _name):
        page = self.api("GET", "/v1/sandboxes", limit=len(self.sites)).json()
        assert site.id in [each["id"] for each in page["sandboxes"]]

    def _envd_echo(self, made, name):
        headers = {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}
        message = json.dumps({"process": {"cmd": "/bin/echo", "args": [name]}}).encode()
        headers["Content-Type"], body = "application/connect+json", struct.pack(">BI", 0, len(message)) + message
        answer = self.sites[0].stranger("POST", "/process.Process/Start", body=body, headers=headers)
        assert answer.expect(200, '"exited":true').body.endswith(b"{}"), answer.body

    def e2b_command(self, site, name):
        self._envd_echo(site.made, name)

    def e2b_lifecycle(self, _site, name):
        made = self.api("POST", "/v2/sandboxes", {"templateID": "base"}).expect(201).json()
        self._envd_echo(made, name)
        self.api("DELETE", f"/sandboxes/{made['sandboxID']}").expect(204)

    def proxy_request(self, site, name):
        seen = site("POST", f"/{name}", body=BODY).expect(200).json()
        assert (seen["line"], seen["sha256"]) == (f"POST /{name} HTTP/1.1", hashlib.sha256(BODY).hexdigest())

    def proxy_websocket(self, site, name):
        with site.websocket() as websocket:
            assert echo(websocket, name.encode()) == name.encode()

    def vanish(self, site, name):
        """Asks for one thing of each kind, and is gone before the answer."""
        _reset(self.api.send("POST", f"{site.box}/execs", {"command": "exec sleep 600"}))
        _reset(self.api.send("PUT", f"{site.box}/files", body=BODY, headers={"Content-Length": "1000000"}, path=name))
        _reset(self.api.send("GET", "/v1/events", follow="true"))
        _reset(site.send("GET", "/silent"))
        _reset(site.websocket())

    def _stall(self, number):
        """Returns a connection that reads nothing, or has sent half of its request."""
        site = self.sites[number // 4 % len(self.sites)]
        if number % 4 == 0:
            return self.api.send("POST", f"{site.box}/execs", {"argv": ["yes"]})
        if number % 4 == 1:
            return site.send("GET", "/zeros?100000")
        if number % 4 == 2:
            return site.send("PUT", "/", body=BODY, headers={"Content-Length": "1000000"})
        connection = self.server.connect()
        connection.sendall(b"GET /v1/sandboxes HTTP/1.1\r\nHo")
        return connection

    def _client(self, number, action, repeats, start):
        start.wait(seconds(60))
        for _ in range(repeats):
            began = time.perf_counter()
            try:
                action(self.sites[number // 8 % len(self.sites)], f"client-{number}")
            except Exception as error:
                self.errors.append(f"{action.__name__}: {error!r}"[:600])
            self.times_ms[action.__name__].append((time.perf_counter() - began) * 1000)

    def round(self, repeats=1, only=None):
        """Unless all do `only` one thing, a tenth are stalled from before the others start, and then vanish."""
        actions = [self.v1_exec, self.v1_files, self.v1_list, self.e2b_command, self.e2b_lifecycle,
                   self.proxy_request, self.proxy_websocket, self.vanish]  # fmt: skip
        stalled = [self._stall(number) for number in range(0 if only else self.clients // 10)]
        active = self.clients - len(stalled)
        start = threading.Barrier(active)
        with concurrent.futures.ThreadPoolExecutor(active) as pool:
            jobs = zip(range(active), itertools.cycle([only] if only else actions))
            list(pool.map(lambda job: self._client(*job, repeats, start), jobs))
        for connection in stalled:
            _reset(connection)

    def settle(self, within=None):
        """The footprint once nothing runs but the servers inside, and it is no more than `within`."""
        last = [None]

        def quiet():
            running = [self.api("GET", site.box).json()["running_execs"] for site in self.sites]
            if running != [1] * len(self.sites) or any(site.others() for site in self.sites):
                return None
            time.sleep(0.2)  # For the threads of those very requests.
            last[0] = now = self.footprint()
            fits = now and (not within or all(
                getattr(now, name) <= getattr(within, name) for name in ("processes", "threads", "descriptors")
            ))  # fmt: skip
            return fits and now

        try:
            return wait_for(quiet, "the server to be quiet")
        except AssertionError as error:
            raise AssertionError(f"{error}: {last[0]}, after {within}") from None
