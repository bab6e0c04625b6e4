"""Launches in which one system call fails (tests/helpers/fail_call.c), and what is wrong with how they went."""

import contextlib
import ctypes
import dataclasses
import errno
import functools
import json
import os
import re
import select
import subprocess

from .build import remove_tree
from .waiting import seconds

HANG_S = 90  # Cordon itself waits a minute for a guest.
# These cannot fail, or only for a wrong argument; and without the last three the C library gives up before main().
INFALLIBLE = {
    *("close", "munmap", "madvise", "exit", "exit_group", "futex", "umask", "uname", "getrusage", "sched_yield"),
    *("getpid", "gettid", "getppid", "getuid", "geteuid", "getgid", "getegid", "getpgrp", "clock_gettime"),
    *("rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "set_tid_address", "set_robust_list", "rseq", "wait4"),
    *("waitid", "shutdown", "brk", "mprotect", "arch_prctl"),
}
# Where the kernel's own words do not reach the user, what failed is still named.
INDIRECT_CAUSES = re.compile(
    "out of memory|found no sign of|cannot enforce|has no Landlock|is not open|cannot read config file|is neither in"
    "|not installed|cordon.db|cannot write the records|did not start|did not run|channel was closed|sandbox has gone"
    "|process ended before|bwrap: |cannot open /dev/null|cannot stage|cannot start a thread"
    "|cannot mount a private /proc|meter can no longer be read|cannot add routes"
)


@functools.cache
def call_name(number):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    return (resolve(0, number) or str(number).encode()).decode()


@dataclasses.dataclass(frozen=True)
class Call:
    task: str
    program: str
    number: int
    nth: int
    path: str

    @property
    def name(self):
        return call_name(self.number)

    def __str__(self):
        return f"{self.name} {self.nth} ({self.path}) of {self.program} {self.task}"


@dataclasses.dataclass
class Trial:
    status: int | None = None
    description: dict | None = None
    result: dict | None = None
    stderr: str = ""
    log: list = dataclasses.field(default_factory=list)
    wrong: list = dataclasses.field(default_factory=list)

    @property
    def ending(self):
        return "not reached" if ["injected"] not in self.log else "ran" if self.description else "refused"


class Launch:
    """One way to start a sandbox, to be tried again and again."""

    def __init__(self, walls, leftovers, flags, long_lived):
        self.walls, self.leftovers, self.cordon = walls, leftovers, walls.cordon
        self.flags = [*walls.flags, *flags]
        self.long_lived = long_lived
        self.log, self.report = self.cordon.root / "calls", self.cordon.root / "result.json"
        self.cordon.env |= self.cordon.traceable

    def calls(self):
        """Every call that can fail, of a launch in which none does. The first makes the state folder's contents."""
        for _ in range(2):
            trial = self.attempt()
            assert trial.status == 0 and trial.description and not trial.wrong, (trial.wrong, trial.stderr)
        lines = [line[1:] for line in trial.log if line[0] == "call"]
        calls = [Call(task, program, int(number), int(nth), path) for task, program, number, nth, path in lines]
        # The dynamic loader is done at set_tid_address, which a helper may not reach before the command starts.
        own, loading = [], set()
        for call in calls:
            if call.name == "set_tid_address":
                loading.discard(call.task)
            if call.task not in loading:
                own.append(call)
            if call.name in ("execve", "execveat"):
                loading.add(call.task)
        return [call for call in own if call.program.startswith(("cordon", "bwrap")) and call.name not in INFALLIBLE]

    def attempt(self, call=None, cause=errno.ENOMEM):
        fault = [call.task, call.number, call.nth, cause] if call else []
        self.report.unlink(missing_ok=True)
        process = self._start([self.cordon.programs / "fail_call", self.log, "describe", *fault, "--"])
        trial = Trial()
        try:
            self._follow(process, trial)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            trial.wrong.append("it hung, or left a process")
        trial.log = [line.split() for line in self.log.read_text().splitlines()]
        with contextlib.suppress(OSError, ValueError):
            trial.result = json.loads(self.report.read_text())
        trial.wrong += self._judge(trial, cause) + self._clear_up()
        return trial

    def _start(self, tracer):
        program = self.cordon.program
        if not self.long_lived:
            return self.cordon.popen(
                *tracer, program, "run", "--result", self.report, *self.flags, "--", *self.walls.command
            )
        script = f"{program} create --name box {' '.join(map(str, self.flags))} </dev/null >/dev/null && "
        script += f'{program} exec box --result {self.report} -- "$@"; status=$?; exec >&-; '
        script += f"{program} destroy box 2>/dev/null; exit $status"
        return self.cordon.popen(*tracer, "sh", "-c", script, "sh", *self.walls.command)

    def _follow(self, process, trial):
        if not select.select([process.stdout], [], [], seconds(HANG_S))[0]:
            raise subprocess.TimeoutExpired(process.args, HANG_S)
        if line := process.stdout.readline():
            trial.description = json.loads(line) | self.walls.look_from_outside()
        trial.stderr = process.communicate(b"", seconds(HANG_S))[1].decode(errors="replace")
        trial.status = process.returncode
        if (
            trial.description and trial.status != 0
        ):  # It may have been killed, and its cgroups removed, before that look.
            trial.description["cgroup_limits"] = None

    def _judge(self, trial, cause):
        wrong = [" ".join(line) for line in trial.log if line[0] == "crashed"]
        if trial.description:
            claims = trial.result if trial.result and trial.result["provider"] else None
            wrong += [f"no wall: {hole}" for hole in self.walls.holes(trial.description, claims)]
        elif trial.status not in (None, 125, 126, 127):
            wrong.append(f"the status is {trial.status}, and the command did not run")
        if trial.status and os.strerror(cause) not in trial.stderr and not INDIRECT_CAUSES.search(trial.stderr):
            wrong.append("no cause is named")
        if trial.result and trial.result["outcome"] == "refused" and ["reached"] in trial.log:
            wrong.append("the command ran, and is reported as refused")
        return wrong

    def _clear_up(self):
        """A stage is meant to outlive a command that ran, so only one that Cordon does not know of is a leftover."""
        (self.cordon.workspace / "made").unlink(missing_ok=True)
        own = f"process {self.walls.bystander.pid}"
        if set(self.leftovers.find()) <= {own}:
            return []
        for record in self.cordon("list", "--json").json():
            self.cordon("discard" if record["staged"] else "destroy", record["id"])
        left = [each for each in self.leftovers.find() if each != own]
        for path in filter(os.path.isdir, left):
            with contextlib.suppress(OSError):
                os.rmdir(path) if path.startswith("/sys/") else remove_tree(path)
        return [f"left: {each}" for each in left]
