"""What an allow-list costs: at start-up, for each connection, for each byte, and when idle."""

import time
from pathlib import Path

from support import read_line
from support.network import allow


def _start_up(bench, user):
    with bench.world(user) as cordon:
        gated = cordon.run_argv("/bin/true", flags=["--allow-host", "api.test"])
        ours, plain = bench.commands(cordon, gated, cordon.run_argv("/bin/true"), rounds=400)
        bench.value(f"added to start-up, as {user}", ours - plain, "ms", at_most=0.5)


def _through_and_direct(bench, cordon, port, action, count):
    def through():
        return float(
            cordon.run("./traffic", "api.test", port, action, count, flags=allow("api.test", port)).ok().stdout
        )

    def direct():
        return float(cordon.outside("./traffic", "127.0.0.1", port, action, count).ok().stdout)

    return bench.calls(through, direct, rounds=9)


def _cpu_ns(pids):
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def _idle(bench, cordon, port):
    script = f"exec 3<>/dev/tcp/api.test/{port}; echo open; read"
    run = cordon.popen(*cordon.run_argv("bash", "-c", script, flags=allow("api.test", port)))
    read_line(run.stdout)
    time.sleep(1.5)  # After a second the run is given its record.
    pids = bench.own_pids(cordon)
    before = _cpu_ns(pids)
    time.sleep(0.2 if bench.quick else 3)
    bench.value("CPU while a connection idles", (_cpu_ns(pids) - before) / 1e6, "ms", at_most=0)


def run(bench):
    for user in bench.users:
        _start_up(bench, user)
    with bench.world() as cordon:
        cordon.helper("traffic")
        port = read_line(cordon.popen("./traffic", "serve").stdout)
        for action in ("download", "upload"):
            ours, direct = _through_and_direct(bench, cordon, port, action, 1000)
            bench.ratio(f"bulk {action}", 1000 / ours, "direct", 1000 / direct, unit="MiB/s", at_least=0.6)
        for action, what, target in (
            ("connect", "a new connection", 0.3),
            ("lookup", "the same, with a look-up", None),
        ):
            ours, direct = _through_and_direct(bench, cordon, port, action, 300)
            bench.value(f"added to {what}", ours - direct, "ms", at_most=target)
        _idle(bench, cordon, port)
