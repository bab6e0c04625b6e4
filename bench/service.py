"""The server as a service: its proxy against a direct connection, and 200 clients at once."""

import sys
import types

from support import wait_for
from support.api import Client, Server
from support.load import Load
from support.served_ports import INSIDE_SERVER, Site
from support.servers import free_port

from ._measure import Bench


def proxy(bench: Bench, server: Server) -> None:
    site = Site(server.client("proxy"))
    port = free_port()
    server.cordon.popen(sys.executable, "-c", INSIDE_SERVER, "127.0.0.1", port)
    outside = types.SimpleNamespace(url=f"http://127.0.0.1:{port}")
    outside.connect = lambda: Server.connect(outside)
    direct = Client(outside, None)

    def is_up() -> bool:
        try:
            return direct("GET", "/").status == 200
        except ConnectionError:
            return False

    def download(client: Client | Site) -> None:
        response = client.send("GET", "/zeros?256").getresponse()
        while response.read(1 << 20):
            pass

    wait_for(is_up)
    ours, peer = bench.calls(lambda: site("GET", "/").expect(200), lambda: direct("GET", "/").expect(200), rounds=200)
    bench.ratio("a request through the proxy", ours, "direct", peer)
    ours, peer = bench.calls(lambda: download(site), lambda: download(direct), rounds=5)
    bench.ratio("256 MiB through the proxy", ours, "direct", peer)


def many_clients(bench: Bench, server: Server) -> None:
    load = Load(server)
    footprints = []
    for _ in range(3 if bench.quick else 24):
        load.round()
        footprints.append(load.settle())
    third = len(footprints) // 3
    early, late = footprints[third : 2 * third], footprints[-third:]
    bench.value(f"errors in {len(footprints)} rounds of 200 clients", len(load.errors), "", at_most=0)
    for name in ("processes", "threads", "descriptors"):
        bench.value(
            f"  further {name} afterwards", getattr(late[-1], name) - getattr(footprints[0], name), "", at_most=0
        )
    # The least, since a reading may come before the free heap has been given back.
    for what, name in (("the server's", "server_kib"), ("its keepers'", "keepers_kib")):
        last, middle = (min(getattr(each, name) for each in part) / 1024 for part in (late, early))
        bench.ratio(f"  {what} memory, last third", last, "middle third", middle, unit="MiB", at_most=1.15)
    bench.value("  the server's peak memory", server.peak_mib(), "MiB")
    bench.value("  the slowest client", max(map(max, load.times_ms.values())), "ms")


def run(bench: Bench) -> None:
    for subject in (proxy, many_clients):
        with bench.world() as cordon:
            subject(bench, Server(cordon))
