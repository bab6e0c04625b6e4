"""Measuring and reporting. What is compared always takes turns in one run, so that noise falls on all alike."""

import contextlib
import os
import shutil
import statistics
import time
from pathlib import Path

from support import Cordon


class Unavailable(Exception):
    """The subject cannot be measured on this machine."""


class Bench:
    def __init__(self, programs, quick):
        self.programs = programs
        self.quick = quick
        self.users = ["root", "user"] if os.geteuid() == 0 else ["user"]
        self.verdicts = []

    def world(self, user="user"):
        """A context manager that gives the tests' runner."""
        return Cordon.world(self.programs, user)

    def need(self, *programs):
        if missing := [name for name in programs if not shutil.which(name)]:
            raise Unavailable(f"not installed: {', '.join(missing)}")

    def bwrap(self, cordon, *command):
        """The peer: bubblewrap with every namespace, over the same workspace."""
        self.need("bwrap")
        argv = [shutil.which("bwrap"), "--unshare-all", "--die-with-parent", "--new-session"]
        argv += ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"]
        for path in filter(os.path.exists, ("/bin", "/sbin", "/lib", "/lib64")):
            argv += ["--symlink", os.readlink(path), path] if os.path.islink(path) else ["--ro-bind", path, path]
        argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", cordon.workspace, cordon.workspace]
        return [*argv, "--", *command]

    # Measuring

    def _rounds(self, rounds):
        """How many are counted, and how many more go first to warm the caches."""
        return (min(rounds, 2), 0) if self.quick else (rounds, 1 + rounds // 20)

    def commands(self, cordon, *commands, rounds=200, **options):
        """Each argument vector's median in milliseconds, run as the runner's user and timed by a C program."""
        counted, warm_up = self._rounds(rounds)
        words = [word for command in commands for word in (len(command), *command)]
        done = cordon.outside(self.programs / "stopwatch", counted + warm_up, *words, timeout=1800, **options).ok()
        samples = [[] for _ in commands]
        for line in done.stdout.splitlines():
            index, nanoseconds = map(int, line.split())
            samples[index].append(nanoseconds / 1e6)
        return [statistics.median(times[warm_up:]) for times in samples]

    def calls(self, *functions, rounds=20):
        """Each function's median in milliseconds. One that returns a float has timed itself, in milliseconds."""
        counted, warm_up = self._rounds(rounds)
        samples = [[] for _ in functions]
        for _ in range(counted + warm_up):
            for times, function in zip(samples, functions, strict=True):
                start = time.perf_counter()
                own = function()
                times.append(own if isinstance(own, float) else (time.perf_counter() - start) * 1000)
        return [statistics.median(times[warm_up:]) for times in samples]

    def own_pids(self, cordon):
        """The runner's processes that run one of Cordon's programs."""
        ours = {(path.stat().st_dev, path.stat().st_ino) for path in self.programs.glob("cordon*")}
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                program = os.stat(f"/proc/{pid}/exe")
                if (program.st_dev, program.st_ino) in ours:
                    found.append(int(pid))
        return sorted(cordon.cgroups.pids().intersection(found)) if cordon.cgroups.folders else found

    def pss_mib(self, pids):
        """The proportional set size of them all."""
        lines = [line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024

    # Reporting

    def ratio(self, what, ours, peer_name, peer, *, unit="ms", at_most=None, at_least=None):
        text = f"{_figure(ours)} {unit} / {peer_name} {_figure(peer)} {unit} = {ours / peer:.2f}"
        self._report(what, text, ours / peer, at_most, at_least)

    def value(self, what, value, unit, *, at_most=None, at_least=None):
        self._report(what, f"{_figure(value)} {unit}", value, at_most, at_least)

    def _report(self, what, text, value, at_most, at_least):
        verdict = ""
        if at_most is not None or at_least is not None:
            met = value >= at_least if at_most is None else value <= at_most
            self.verdicts.append(met)
            target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
            verdict = f"{target}: {'met' if met else 'MISSED'}"
        print(f"  {what:<44} {text:<44} {verdict}".rstrip(), flush=True)


def _figure(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
