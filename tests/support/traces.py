"""Finds a running sandbox from outside: its processes, its cleaner and its cgroups."""

import contextlib
import os
import re
from pathlib import Path

from .waiting import alive

SANDBOX_CGROUP = re.compile(r"cordon-[0-9a-f]{16}(?:\.scope)?")


def processes_with(argument):
    """The live processes that have this among their arguments."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.fsencode(argument) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0") and alive(pid):
                found.append(pid)
    return found


def cleaners_of(cordon, keeper):
    def parent(pid):
        with contextlib.suppress(OSError):
            return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

    return [pid for pid in processes_with("cordon-cleaner") if parent(pid) == keeper]


def cgroups_of(pid):
    """The folders of the cgroups, and of the scope, that Cordon made around the process."""
    names = set(SANDBOX_CGROUP.findall(Path(f"/proc/{pid}/cgroup").read_text()))
    return [Path(parent, name) for parent, folders, _ in os.walk("/sys/fs/cgroup") for name in names & set(folders)]
