"""What an agent's profile adds to start-up, and a secret to a request."""

import ssl

from support.secrets import VALUE, raw_secret_site

from ._measure import Bench

# The caches of someone who works in three languages.
CACHES = (".npm/_cacache", ".cache/pip", ".cargo/registry")

CLIENT = """
import os, socket, ssl, statistics, sys, time
host, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
plain = socket.create_connection((host, port))
tls = ssl.create_default_context().wrap_socket(plain, server_hostname="api.test")
request = f"GET / HTTP/1.1\\r\\nHost: api.test\\r\\nAuthorization: Bearer {os.environ['API_KEY']}\\r\\n\\r\\n".encode()
times = []
for _ in range(count):
    start = time.perf_counter()
    tls.sendall(request)
    while not tls.recv(4096).endswith(b"hello\\n"):
        pass
    times.append(time.perf_counter() - start)
print(statistics.median(times) * 1000)
"""


def _start_up(bench: Bench, user: str) -> None:
    with bench.world(user) as cordon:
        cordon.env["ANTHROPIC_API_KEY"] = VALUE
        cordon.write(cordon.home / ".claude/settings.json", "{}")
        for cache in CACHES:
            cordon.write(cordon.home / cache / "entry")
        profiled = cordon.run_argv("/bin/true", flags=["--profile", "claude"])
        ours, plain = bench.commands(cordon, profiled, cordon.run_argv("/bin/true"))
        bench.ratio(f"--profile claude, as {user}", ours, "default", plain, at_most=2)


def _answer(stream: ssl.SSLSocket, head: bytes) -> None:
    while head:
        stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")
        head = stream.recv(4096)


def run(bench: Bench) -> None:
    for user in bench.users:
        _start_up(bench, user)
    with bench.world() as cordon, raw_secret_site(cordon, _answer) as site:
        count = 20 if bench.quick else 500
        ours, direct = bench.calls(
            lambda: float(cordon.run("python3", "-c", CLIENT, "api.test", site.port, count).ok().stdout),
            lambda: float(cordon.outside("python3", "-c", CLIENT, "127.0.0.1", site.port, count).ok().stdout),
            rounds=5,
        )
        bench.value("added to a request on an open connection", ours - direct, "ms", at_most=1)
