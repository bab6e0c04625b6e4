"""What a fork costs beside a plain create, and a second snapshot beside the first."""

import time

from support.sandboxes import Sandbox
from support.snapshots import restore, snapshot

FILL = """import os, sys
count, size = map(int, sys.argv[1:])
block = os.urandom(size)
for number in range(count):
    os.makedirs(f"package-{number // 500}", exist_ok=True)
    with open(f"package-{number // 500}/{number}", "wb") as file:
        file.write(b"%08d" % number + block[8:])"""
CHANGE = "for n in $(seq 10); do date +%N >>package-0/$n; done"
GIB = 1 << 30


def timed_snapshot(sandbox):
    start = time.perf_counter()
    report = snapshot(sandbox)
    return report, (time.perf_counter() - start) * 1000


def measure(bench, cordon, label, flags):
    count = 500 if bench.quick else 50_000
    parent = Sandbox(cordon, *flags)
    fill = cordon.outside if not flags else parent.exec
    fill("python3", "-c", FILL, count, GIB // 50_000 + 1, timeout=600).ok()
    first, first_ms = timed_snapshot(parent)
    bench.value(f"first snapshot, 1 GiB, {label}", first_ms / 1000, "s")

    def again(sandbox):
        sandbox.sh(CHANGE).ok()
        return timed_snapshot(sandbox)

    bench.value(f"10 changed files add, {label}", again(parent)[0]["added_bytes"] / 1024, "KiB", at_most=1024)
    restored = restore(cordon, first)
    second_ms, forks_ms = bench.calls(lambda: again(parent)[1], lambda: again(restored)[1], rounds=5)
    bench.ratio(f"the next snapshot, {label}", second_ms, "the first", first_ms, at_most=0.2)
    bench.ratio(f"the same of a fork, {label}", forks_ms, "the first", first_ms)

    cordon.at_exit(cordon.destroy_all, 600)
    plain = ["create", *flags]
    ours, peer = bench.commands(
        cordon, *([cordon.program, *words] for words in (["create", "--from", first["id"]], plain)), rounds=40
    )
    bench.ratio(f"create --from it, {label}", ours, "create", peer, at_most=2)
    # The host may have changed its own folder meanwhile, so that has to be looked through each time.
    ours, peer = bench.commands(cordon, [cordon.program, "fork", parent.id], [cordon.program, *plain], rounds=20)
    bench.ratio(f"fork of the idle sandbox, {label}", ours, "create", peer, at_most=2 if flags else None)


def run(bench):
    for user in bench.users:
        with bench.world(user) as cordon:
            measure(bench, cordon, f"as {user}", ["--empty-workspace", "--disk", "2G"])
    with bench.world() as cordon:
        measure(bench, cordon, "host's folder", [])
