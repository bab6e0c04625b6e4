"""What a sandbox could leave on the host: processes, cgroups, mounts and folders."""

import contextlib
import ctypes
import os
from pathlib import Path

from .sandboxes import leftovers

CLONE_FS, CLONE_NEWNS = 0x200, 0x20000
MS_REC, MS_PRIVATE, MS_SHARED = 0x4000, 0x40000, 0x100000
SCRATCH = Path("/dev/shm")


@contextlib.contextmanager
def _own_mounts():
    """For this thread and what it starts meanwhile. Yields whether that could be had."""
    libc = ctypes.CDLL(None, use_errno=True)

    def mount(source, target, flags, options=None):
        return libc.mount(source, target, source, ctypes.c_ulong(flags), options) == 0

    directory = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as usual:
        if libc.unshare(CLONE_NEWNS) != 0:
            yield False
            return
        try:
            # Shared again, though with nobody outside, so that a mount which a sandbox passes back would show.
            yield (
                mount(None, b"/", MS_REC | MS_PRIVATE)
                and mount(b"tmpfs", bytes(SCRATCH), 0, b"size=2g")
                and mount(None, b"/", MS_REC | MS_SHARED)
            )
        finally:
            assert libc.unshare(CLONE_FS) == 0 and libc.setns(usual.fileno(), CLONE_NEWNS) == 0
            os.chdir(directory)


def _mounts():
    return {" ".join(line.split()[:5]) for line in Path("/proc/thread-self/mountinfo").read_text().splitlines()}


class Leftovers:
    """Mounts and scratch folders can be told from other programs' only in a mount namespace, which takes root."""

    def __init__(self, cordon, private):
        self.cordon = cordon
        self.private = private
        self.mounts = _mounts()

    def find(self):
        found = [*leftovers(self.cordon), *(f"process {pid}" for pid in self.cordon.cgroups.pids())]
        found += [path for path in self.cordon.state.glob("stages/*") if path.name != "pending"]
        found += self.cordon.state.glob("stages/pending/*")
        if self.private:
            found += [*SCRATCH.iterdir(), *(f"mount {line}" for line in _mounts() - self.mounts)]
        return [str(each) for each in found]


@contextlib.contextmanager
def watch_leftovers(cordon):
    with _own_mounts() as private:
        yield Leftovers(cordon, private)
