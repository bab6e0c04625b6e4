"""
Real sshd hosts, each in mount, network and UTS namespaces of its own, with its own account, home and state. A host sees
none of the caller's scratch files. They need root, and so does the caller: ssh runs only for a user with an account.

    with ssh_hosts(programs) as (alpha, beta):
        register(cordon, alpha, beta, beta={"capacity": 1})     the caller's ~/.ssh/config and deployment config
        cordon("create", "--on", "alpha")
        alpha.cordon("list", "--json").json()                   on the host, past the link
        with alpha.cut_off():                                   packets vanish, as when a cable is pulled
            ...
"""

import contextlib
import itertools
import json
import os
import pwd
import socket
import subprocess
import threading
from pathlib import Path

from .build import SYSTEM_PATH, need_program, scratch_folder, unavailable
from .cgroups import Cgroups
from .network import network_of
from .runner import Done
from .waiting import seconds, wait_for

ACCOUNT = "worker"

# The folders to keep are set aside under /run while the scratch folders are covered.
ISOLATE = r"""
set -eu
folder=$1 scratch=$2 name=$3 sshd=$4
shift 4
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd /run/kept
for kept; do mkdir -p "/run/kept$kept"; mount --bind "$kept" "/run/kept$kept"; done
for covered in /home /root /tmp "$scratch"; do mkdir -p "$covered"; mount -t tmpfs tmpfs "$covered"; done
for kept; do mkdir -p "$kept"; mount --move "/run/kept$kept" "$kept"; done
mount --bind "$folder/bin" /usr/local/bin
mount --bind "$folder/passwd" /etc/passwd
mount --bind "$folder/hosts" /etc/hosts
hostname "$name"
ip link set lo up
exec "$sshd" -D -e -f "$folder/sshd_config"
"""


def make_key(path):
    subprocess.run([need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path


class Link:
    """The way from our loopback to port 22 on a host's."""

    def __init__(self, pid):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.connections = 0  # So far.
        self.bytes = 0  # In both directions.
        self.cut_at = None  # The link goes down once it has carried this many.
        self.up = threading.Event()
        self.up.set()
        self._sockets = []
        self._threads = [threading.Thread(target=self._accept, args=(pid,), daemon=True)]
        self._threads[0].start()

    def _accept(self, pid):
        while True:
            try:
                near = self._listener.accept()[0]
                with network_of(pid):
                    far = socket.socket()
            except OSError:
                return
            self._sockets += [near, far]
            self.connections += 1
            self._threads.append(threading.Thread(target=self._carry, args=(near, far), daemon=True))
            self._threads[-1].start()

    def _carry(self, near, far):
        with near, far, contextlib.suppress(OSError):
            self.up.wait()
            far.connect(("127.0.0.1", 22))
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._copy, args=(far, near), daemon=True)
            back.start()
            self._copy(near, far)
            back.join()

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.bytes += len(data)
                if self.cut_at is not None and self.bytes >= self.cut_at:
                    self.cut_at = None
                    self.up.clear()
                self.up.wait()
                target.sendall(data)
        self.up.wait()
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def reset(self):
        """Ends every connection, with whatever was on its way, and brings the link up."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.cut_at = None
        self.up.set()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._threads[0].join()
        self._listener.close()
        self.reset()


class Host:
    def __init__(self, name, folder, programs, uid):
        self.name, self.folder, self.programs, self.uid = name, folder, programs, uid
        self.home = folder / "home"
        self.state = self.home / ".local/state/cordon"
        self.identity = make_key(folder / "identity")  # The account takes this key,
        self.authority = make_key(folder / "authority")  # and certificates for ACCOUNT that this one has signed.
        self.cgroups = Cgroups(folder.name, uid)
        self.env = {}
        self.process = self.link = None

    # The host itself

    def install(self, present=True):
        """Puts `cordon` on the account's PATH, or takes it off."""
        (self.folder / "bin/cordon").unlink(missing_ok=True)
        if present:
            (self.folder / "bin/cordon").symlink_to(self.programs / "cordon")

    def write(self, path, text, mode=0o644):
        """A file of the account's. A relative path starts from its home."""
        path = self.home / path
        for parent in reversed(path.parents):
            if not parent.exists():
                parent.mkdir()
                os.chown(parent, self.uid, self.uid)
        path.write_text(text)
        os.chown(path, self.uid, self.uid)
        path.chmod(mode)
        return path

    def config(self, text):
        """Writes the account's deployment config."""
        return self.write(".config/cordon/config.yaml", text)

    def run(self, *argv, input=b"", timeout=60):
        """Any command, as the account, whether or not the link is up."""
        enter = ["nsenter", "-t", self.process.pid, "-m", "-n", "-u", "env", "-C", self.home]
        argv = [str(word) for word in (*enter, self.programs / "become", self.uid, *self.cgroups.folders, "--", *argv)]
        env = {"PATH": SYSTEM_PATH, "HOME": str(self.home)} | self.env
        done = subprocess.run(argv, env=env, input=input, capture_output=True, timeout=seconds(timeout), check=False)
        return Done(argv, done.returncode, done.stdout, done.stderr.decode(errors="replace"))

    def cordon(self, *arguments, **options):
        return self.run(self.programs / "cordon", *arguments, **options)

    def processes(self):
        """The command lines of all that runs there, sshd aside."""
        lines = []
        for pid in self.cgroups.pids():
            with contextlib.suppress(OSError):
                lines.append(Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").strip())
        return [line for line in lines if line and "sshd" not in line.split()[0]]

    def leftovers(self):
        """Processes, cgroups, folders of sandboxes, copies of workspaces and deployments."""
        places = (".local/state/cordon/sandboxes", ".local/share/cordon/work", ".cache/cordon/deployed")
        folders = [path for place in places for path in (self.home / place).glob("*")]
        return [*self.processes(), *map(str, self.cgroups.children()), *map(str, folders)]

    # The way there

    @contextlib.contextmanager
    def cut_off(self, after_bytes=None):
        """Nothing passes meanwhile, not even the end of a connection. Afterwards all old connections have ended."""
        if after_bytes is None:
            self.link.up.clear()
        else:
            self.link.cut_at = self.link.bytes + after_bytes
        try:
            yield self
        finally:
            self.link.reset()

    def network(self):
        """Sockets and processes that this thread makes meanwhile are on the host's loopback, where sshd has port 22."""
        return network_of(self.process.pid)

    def ssh_config(self, identity=None, port=None):
        """A block for ~/.ssh/config."""
        return (
            f"Host {self.name}.test\n HostName 127.0.0.1\n Port {port or self.link.port}\n User {ACCOUNT}\n"
            f" IdentityFile {identity or self.identity}\n IdentitiesOnly yes\n HostKeyAlias {self.name}.test\n"
            f" UserKnownHostsFile {self.folder}/known_hosts\n GlobalKnownHostsFile /dev/null\n"
            " KexAlgorithms curve25519-sha256\n"
        )

    def _prepare(self):
        folder = self.folder
        (folder / "bin").mkdir()
        self.write(".profile", "")
        make_key(folder / "host_key")
        (folder / "known_hosts").write_text(f"{self.name}.test {(folder / 'host_key.pub').read_text()}")
        (folder / "hosts").write_text(f"127.0.0.1 localhost {self.name}\n")
        account = f"{ACCOUNT}:*:{self.uid}:{self.uid}::{self.home}:/bin/bash\n"
        (folder / "passwd").write_text(account + Path("/etc/passwd").read_text())
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            self.env[name] = f"log_path={self.home}/sanitizer"
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1\nHostKey {folder}/host_key\nAuthorizedKeysFile {self.identity}.pub\n"
            f"TrustedUserCAKeys {self.authority}.pub\nAllowUsers {ACCOUNT}\nPasswordAuthentication no\n"
            "KbdInteractiveAuthentication no\nStrictModes no\nUsePAM no\nPidFile none\nMaxStartups 100\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in self.env.items())}\n"
        )

    def _start(self, shared):
        self._prepare()
        argv = [self.programs / "become", 0, *self.cgroups.folders, "--", "setpriv", "--pdeathsig", "TERM"]
        argv += ["unshare", "--mount", "--net", "--uts", "sh", "-c", ISOLATE, "sh", self.folder, self.folder.parent]
        argv += [self.name, need_program("sshd"), self.folder, self.programs, *shared]
        log = self.folder / "log"
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.process = subprocess.Popen(
                list(map(str, argv)), env={"PATH": SYSTEM_PATH}, cwd="/", start_new_session=True, **streams
            )
        wait_for(lambda: "Server listening" in log.read_text() or self.process.poll() is not None, "sshd to start")
        assert self.process.poll() is None, log.read_text()
        self.link = Link(self.process.pid)

    def _stop(self):
        if self.link:
            self.link.close()
        if self.process:
            self.process.kill()
            self.process.wait()
        self.cgroups.remove()


@contextlib.contextmanager
def ssh_host(programs, name, installed=True, user="user", env=None, shared=()):
    """`env` is for the account's commands, and `shared` lists further folders that it sees, such as an engine's."""
    if os.geteuid() != 0:
        unavailable("starting an ssh host takes root")
    taken = {account.pw_uid for account in pwd.getpwall()}
    uid = 0 if user == "root" else next(uid for uid in itertools.count(40000 + os.getpid() % 9000) if uid not in taken)
    with scratch_folder() as folder:
        host = Host(name, folder, programs, uid)
        host.env |= env or {}
        try:
            host._start(shared)
            host.install(installed)
            yield host
        finally:
            host._stop()
        reports = "".join(path.read_text(errors="replace") for path in host.home.glob("sanitizer.*"))
        assert "Sanitizer:" not in reports and "runtime error" not in reports, reports


@contextlib.contextmanager
def ssh_hosts(programs, **options):
    """Two of them: "alpha" and "beta"."""
    with ssh_host(programs, "alpha", **options) as alpha, ssh_host(programs, "beta", **options) as beta:
        yield alpha, beta


def register(cordon, *hosts, more="", **keys):
    """Gives the runner these hosts. `keys` holds further keys of each by its name, and `more` the config's rest."""
    cordon.write(cordon.home / ".ssh/config", "".join(host.ssh_config() for host in hosts))
    table = {host.name: {"ssh": f"{host.name}.test", "timeout": f"{seconds(15):g}s"} for host in hosts}
    table = {name: table.get(name, {}) | keys.get(name, {}) for name in table | keys}
    cordon.config(f"hosts: {json.dumps(table, default=str)}\n{more}")
