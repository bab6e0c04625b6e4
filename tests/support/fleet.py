"""What the tests of hosts, stale, reap-stale and canary share."""

import contextlib
import os
import signal

from .waiting import alive, wait_for


def without_engines(cordon):
    """Plain files where the usual sockets are looked for first, so that this machine's own engines are never asked."""
    for name in ("docker.sock", "podman/podman.sock"):
        cordon.write(cordon.root / "run" / name)
    cordon.env["XDG_RUNTIME_DIR"] = str(cordon.root / "run")
    return cordon


def cordon_pids(host):
    """Those processes of an ssh host that run one of Cordon's programs."""
    found = []
    for pid in host.cgroups.pids():
        with contextlib.suppress(OSError):
            if os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("cordon"):
                found.append(pid)
    return found


def kill_together(pids):
    """As a power cut does: none of them sees another go, so none cleans up."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    wait_for(lambda: not any(map(alive, pids)), "the killed processes to end")


def checks(canary):
    return {check["name"]: check["status"] for check in canary["checks"]}


def columns(report, *members):
    return sorted(tuple(resource[member] for member in members) for resource in report)
