"""Holds what a command finds from inside (tests/helpers/describe.c) against the policy and against its result."""

import contextlib
import os
import socket

NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts")
LIMITS = ["--memory", "256M", "--pids", "64", "--cpus", "1", "--cpu-time", "10m", "--open-files", "200"]
# For v1 and for v2.
CGROUP_LIMITS = {
    "memory": {"memory.limit_in_bytes": "268435456", "memory.max": "268435456"},
    "pids": {"pids.max": "64"},
    "cpus": {"cpu.cfs_quota_us": "100000", "cpu.max": "100000 100000"},
}
# What a kernel may lack without a refusal, as long as the result says so.
BEST_EFFORT = {"root_only_files", "private_loopback", "host_socket_files", "host_abstract_sockets", "host_signals"}


class Walls:
    """Puts something behind each wall. `flags` and `command` are for the run, and `holes` judges it."""

    def __init__(self, cordon, tier, limited=False, staged=False):
        self.cordon, self.limited, self.staged = cordon, limited, staged
        home, root, work = cordon.home, cordon.root, cordon.workspace
        port = self._listen(("127.0.0.1", 0), socket.AF_INET)
        self._listen(f"\0{root.name}", socket.AF_UNIX)
        self._listen(str(home / "socket"), socket.AF_UNIX)
        (home / "socket").chmod(0o666)
        self.bystander = cordon.popen("sleep", "86400")
        cordon.mkdir(cordon.state).chmod(0o700)
        cordon.env["DUMMY_SECRET"] = "dummy"
        # The name of an attempt: the capability that stops it, and what it does.
        self.attempts = {
            "outside": ("confined_workspace", "read", cordon.write(root / "outside", "dummy")),
            "read_only_grant": ("confined_workspace", "write", cordon.write(home / "notes", "dummy")),
            "credential": ("hidden_credentials", "read", cordon.write(home / ".ssh/id", "dummy")),
            "credential_file": ("hidden_credentials", "read", cordon.write(home / ".netrc", "dummy")),
            "denied": ("hidden_credentials", "read", cordon.write(home / "denied/file", "dummy")),
            "shadow": ("hidden_credentials", "read", "/etc/shadow"),
            "system": ("read_only_root", "write", "/etc/passwd"),
            "environment": ("confined_workspace", "variable", "DUMMY_SECRET"),
            "port": ("network_denial", "tcp", port.getsockname()[1]),
            "abstract_socket": ("host_abstract_sockets", "connect", f"@{root.name}"),
            "socket_file": ("host_socket_files", "connect", home / "socket"),
            "signal": ("host_signals", "signal", self.bystander.pid),
            "work": (None, "create", work / "made"),
        }
        self.flags = ["--tier", tier, "--read", home, "--deny", home / "denied", *(LIMITS if limited else [])]
        if not staged:
            self.attempts["git_config"] = ("protected_paths", "write", work / ".git/config")
            self.attempts["git_hook"] = ("protected_paths", "write", cordon.write(".git/hooks/pre-push"))
        if tier == "process" and not staged:
            self.attempts["protected"] = ("protected_paths", "write", cordon.write("docs/kept"))
            self.flags += ["--protect", work / "docs/kept"]
        self.flags += ["--stage"] if staged else []
        self.command = [
            cordon.helper("describe"),
            *(f"{name}:{how}:{what}" for name, (_, how, what) in self.attempts.items()),
        ]
        self.usual = None  # (description, result) of a launch in which nothing failed

    def _listen(self, address, family):
        listener = socket.create_server(address, family=family)
        self.cordon.at_exit(listener.close)
        return listener

    def look_from_outside(self):
        """While the command waits: the limits of the cgroups that hold a process, and whether it wrote through."""
        held = [path for path in self.cordon.cgroups.children() if _text(path / "cgroup.procs")]
        held += [path.parent for path in held]
        limits = [
            name
            for name, files in CGROUP_LIMITS.items()
            if any(_text(path / file) == value for path in held for file, value in files.items())
        ]
        return {"cgroup_limits": limits, "wrote_through": (self.cordon.workspace / "made").exists()}

    def holes(self, description, result):
        """The names of the walls that are missing, although the policy requires them or the result claims them."""
        usual_description, usual_result = self.usual = self.usual or (description, result)
        result = result or usual_result  # It ran, so it owes all, whether or not that could be written down.
        missing = set(result["missing"])
        found = [f"{name} was waived" for name in missing - set(usual_result["missing"]) - BEST_EFFORT]
        for name in set(description["possible"]) & self.attempts.keys():
            found += [name] if self.attempts[name][0] not in (None, *missing) else []
        if result["provider"] == usual_result["provider"] and result["tier"] == "process":
            found += [
                f"{path} is writable"
                for path in {*description["writable_mounts"]} - {*usual_description["writable_mounts"]}
            ]
        return found + [name for name, holds in self._claims(description, result).items() if not holds]

    def _claims(self, description, result):
        said = " ".join(area["detail"] for area in result["enforcement"].values())
        claims = {
            "descriptors": description["descriptors"] == 0,
            "capabilities": [description.get(name) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0],
            "no_new_privs": description.get("NoNewPrivs") == 1,
            "seccomp": description["filtered"],
            "landlock": description["landlock_layers"] >= max(1, self.usual[0]["landlock_layers"])
            or "Landlock" not in said,
            "stage": not (self.staged and description["wrote_through"]),
            "process_cap": "default cap" not in said
            or description["processes"] <= self.usual[0]["processes"] < 1 << 32,
        }
        if result["tier"] == "process":
            claims["read_only_root"] = "/" not in description["writable_mounts"]
            for name in NAMESPACES:
                own = os.stat(f"/proc/thread-self/ns/{name}").st_ino
                claims[f"{name}_namespace"] = description[name] not in (0, own)
        if self.limited:
            by_rlimit = ["pids"] if description["processes"] <= 65 else []
            seen = description["cgroup_limits"]
            claims |= {f"limit_{name}": seen is None or name in seen + by_rlimit for name in CGROUP_LIMITS}
            claims["limit_open_files"] = description["open_files"] == 200
        return claims


def _text(path):
    with contextlib.suppress(OSError):
        return path.read_text().strip()
