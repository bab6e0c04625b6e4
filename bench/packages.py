"""The Python and Node packages: an exec in a live sandbox, against starting the same program with no sandbox.

Both sides capture the output and wait for the end, and take turns in one interpreter.
"""

import shutil
import statistics

from support.build import scratch_folder
from support.packages import copy_node, copy_python

PYTHON = """
import subprocess, sys, time, cordon
with cordon.Sandbox() as sandbox:
    for _ in range(int(sys.argv[1])):
        start = time.perf_counter()
        sandbox.exec(["/bin/true"], check=True)
        between = time.perf_counter()
        subprocess.run(["/bin/true"], capture_output=True, check=True)
        print((between - start) * 1000, (time.perf_counter() - between) * 1000)
"""
NODE = """
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Sandbox } from "cordon";
const sandbox = await Sandbox.create();
const rows = [];
while (rows.length < Number(process.argv[1])) {
  const start = performance.now();
  await sandbox.exec("/bin/true", { check: true });
  const between = performance.now();
  await once(spawn("/bin/true"), "close");
  rows.push(`${between - start} ${performance.now() - between}`);
}
console.log(rows.join("\\n"));
"""


def run(bench):
    bench.need("node", "npm")
    with scratch_folder() as folder:
        copy_python(folder)
        copy_node(folder)
        subjects = {
            "Python": ("subprocess.run", ["python3", "-c", PYTHON]),
            "Node": ("child_process.spawn", [shutil.which("node"), "--input-type=module", "-e", NODE]),
        }
        for user in bench.users:
            with bench.world(user) as cordon:
                cordon.symlink("node_modules", folder / "node_modules")
                for language, (peer_name, argv) in subjects.items():
                    timed = cordon.outside(*argv, 3 if bench.quick else 1000, env={"PYTHONPATH": folder}, timeout=300)
                    rounds = [map(float, line.split()) for line in timed.ok().stdout.splitlines()]
                    ours, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
                    bench.ratio(f"exec from {language}, as {user}", ours, peer_name, peer, at_most=1.3)
