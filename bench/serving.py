"""The server: a round trip through the E2B client, many clients at once, and memory under large transfers."""

import http.server
import itertools
import json
import statistics
import struct
import threading
import time
import types

from support.api import Client, Server


def frame(flags, value):
    text = json.dumps(value).encode()
    return struct.pack(">BI", flags, len(text)) + text


class Instant(http.server.BaseHTTPRequestHandler):
    """Gives one round's answers and does no work, to show what the client and HTTP cost by themselves."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self, status, media_type, body):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        if self.path.endswith("/sandboxes"):
            return self.answer(201, "application/json", b'{"sandboxID": "a", "envdVersion": "0.5.2"}')
        events = [{"start": {"pid": 1}}, {"data": {"stdout": "Y2xpZW50LTAK"}}, {"end": {"exited": True}}]
        body = b"".join(frame(0, {"event": event}) for event in events) + frame(2, {})
        return self.answer(200, "application/connect+json", body)

    def do_DELETE(self):
        self.answer(204, "application/json", b"")

    def log_message(self, *_):
        pass


def rounds(server, key, clients, count):
    return json.loads(Server.e2b(server, "2.52", key, "e2b_rounds.cjs", str(clients), str(count), timeout=900))


def round_trips(bench, server, key):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Instant) as instant:
        threading.Thread(target=instant.serve_forever, daemon=True).start()
        peer = types.SimpleNamespace(url=f"http://127.0.0.1:{instant.server_port}")
        times = [], []
        for _ in range(1 if bench.quick else 3):
            for samples, each in zip(times, (server, peer), strict=True):
                report = rounds(each, key, 1, 8 if bench.quick else 40)
                assert not report["errors"], report["errors"]
                samples += report["times_ms"][5:]
        instant.shutdown()
    ours, floor = map(statistics.median, times)
    bench.value("E2B create, command and kill", ours, "ms", at_most=50)
    bench.ratio("  against a server that does nothing", ours, "client", floor)
    bench.value("  Cordon's share, with the login shell", ours - floor, "ms")
    report = rounds(server, key, 100, 1)
    bench.value("errors among 100 E2B clients at once", len(report["errors"]), "", at_most=0)
    bench.value("  the slowest of them", max(report["times_ms"], default=0), "ms")


def upload_peak(cordon, key, mib):
    """Multipart, as the E2B client sends it, to a fresh server."""
    server = Server(cordon)
    made = Client(server, key)("POST", "/v2/sandboxes", {"templateID": "base"}).expect(201).json()
    headers = {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}
    headers["Content-Type"] = "multipart/form-data; boundary=edge"
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="large"\r\n\r\n'
    body = itertools.chain([head], itertools.repeat(bytes(1 << 20), mib), [b"\r\n--edge--\r\n"])
    Client(server, None)("POST", "/files", body=body, headers=headers).expect(200)
    Client(server, key)("DELETE", f"/sandboxes/{made['sandboxID']}").expect(204)
    return server.peak_mib()


def stalled_reader(bench, cordon, key):
    api = Client(Server(cordon), key)
    connection = api.send("POST", f"{api.create()}/execs", {"command": "yes"})
    sizes = []
    for pause in (1, 1 if bench.quick else 9):
        time.sleep(pause)
        sizes.append(bench.pss_mib(bench.own_pids(cordon)))
    connection.close()
    bench.ratio("memory, reader stalled for 10 s", sizes[1], "1 s", sizes[0], unit="MiB", at_most=1.25)


def run(bench):
    bench.need("node", "npm")
    with bench.world() as cordon:
        server = Server(cordon)
        key = server.token("bench", "--e2b")
        round_trips(bench, server, key)
        server.stop()
        stalled_reader(bench, cordon, key)
        large, small = (upload_peak(cordon, key, mib) for mib in (64 if bench.quick else 768, 16))
        bench.ratio("server's peak memory, 768 MiB upload", large, "16 MiB", small, unit="MiB", at_most=1.25)
