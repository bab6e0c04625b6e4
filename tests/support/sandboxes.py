"""Long-lived sandboxes, and the host's view of their processes."""

import contextlib
import json
import os
import random
from pathlib import Path

from .waiting import alive, wait_for


class Sandbox:
    """Made with the runner's flags and these, and destroyed with the test."""

    def __init__(self, cordon, *flags, **options):
        self.cordon = cordon
        self.created = cordon("create", *cordon.flags, *flags, **{"timeout": 180} | options).ok()
        self.id = self.created.stdout.strip()
        cordon.at_exit(cordon, "destroy", self.id)

    def __call__(self, verb, *arguments, **options):
        return self.cordon(verb, self.id, *arguments, **options)

    def exec_argv(self, *command, flags=()):
        return [self.cordon.program, "exec", self.id, *flags, "--", *command]

    def exec(self, *command, flags=(), **options):
        """The result is in .result."""
        report = self.cordon.root / f"exec-{random.getrandbits(48)}.json"
        done = self.cordon.outside(*self.exec_argv(*command, flags=["--result", report, *flags]), **options)
        done.result = json.loads(report.read_bytes()) if report.exists() and report.stat().st_size else None
        return done

    def sh(self, script, *arguments, **options):
        return self.exec("sh", "-c", script, "sh", *arguments, **options)

    def start_sh(self, script, flags=(), **options):
        return self.cordon.popen(*self.exec_argv("sh", "-c", script, flags=flags), **options)

    def detach(self, script, *flags):
        """Returns the exec's id."""
        return self("exec", "--detach", *flags, "--", "sh", "-c", script).ok().stdout.strip()

    def record(self):
        return self("inspect", "--json").json()

    def events(self):
        return [event["event"] for event in self("events", "--json").json()]

    def execs(self):
        return {entry["id"]: entry for entry in self("ps", "--json").json()}

    def await_state(self, state):
        wait_for(lambda: self.record()["state"] == state, f"the state {state}")
        return self.record()

    def await_exec(self, exec_id, state="finished"):
        wait_for(lambda: self.execs()[exec_id]["state"] == state, f"exec {exec_id} to be {state}")
        return self.execs()[exec_id]

    def processes(self):
        """The keeper, and then all that descend from it."""
        return family(self.record()["keeper_pid"])


def _each_process(name):
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            yield int(pid), Path("/proc", pid, name).read_bytes()


def family(pid):
    parents = {child: int(stat.rpartition(b")")[2].split()[1]) for child, stat in _each_process("stat") if stat}
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return found


def descendants_named(pid, prefix):
    """Those whose program's name begins so."""
    names = dict(_each_process("comm"))
    return [each for each in family(pid) if names.get(each, b"").startswith(prefix.encode())]


def keepers(cordon):
    """Those of this runner's state folder, whether or not they have a record yet."""
    state = b"CORDON_STATE_DIR=" + os.fsencode(cordon.env["CORDON_STATE_DIR"])
    found = []
    for pid, words in _each_process("cmdline"):
        with contextlib.suppress(OSError):
            if words.startswith(b"cordon-keeper\0") and state in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(pid)
    return found


def wake_ups(pids):
    lines = [line for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()
             for line in (task / "status").read_text().splitlines()]  # fmt: skip
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


class Sleeper:
    """A command that can be told from every other on this host by its arguments."""

    def __init__(self):
        self.argument = f"600.{random.SystemRandom().randrange(10**9):09}"

    def __str__(self):
        return f"sleep {self.argument}"

    def pids(self):
        wanted = f"sleep\0{self.argument}\0".encode()
        return [pid for pid, words in _each_process("cmdline") if words == wanted and alive(pid)]

    def await_count(self, count):
        wait_for(lambda: len(self.pids()) == count, f"{count} of `{self}`")


def leftovers(cordon):
    """What sandboxes have in the state folder and among the cgroups."""
    return [*cordon.state.glob("sandboxes/*"), *cordon.state.glob("names/*"), *cordon.cgroups.children()]
