"""A virtual machine that is what most users have: Debian's kernel, systemd, cgroup v2, swap and ordinary logins."""

import contextlib
import json
import os
import shlex
import shutil
import socket
import subprocess

from . import debian
from .build import BUILD, REPOSITORY, copy_programs, need_program, scratch_folder
from .runner import Done
from .waiting import seconds

USER = "tester"
CHECKOUT = "/srv"  # The tests and the build, laid out as in the repository.
PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "dbus-user-session", "libpam-systemd", "login", "passwd", "mount"),
    *("python3", "python3-pytest", "git", "gcc", "libc6-dev", "make", "strace", "procps", "bubblewrap", "curl"),
    *("ca-certificates", "netbase", "libjansson4", "libyaml-0-2", "libsodium23", "libsqlite3-0", "libcmocka0"),
    "apparmor",
)
AGENT_UNIT = f"""[Unit]
After=multi-user.target
[Service]
ExecStartPre=mount /dev/nvme0n2 {CHECKOUT}
ExecStartPre=sh -c "mkswap /dev/nvme0n3 && swapon /dev/nvme0n3"
ExecStart=python3 -I {CHECKOUT}/tests/support/machine_agent.py
StandardOutput=journal+console
"""
PREPARATIONS = (
    f"useradd --create-home --shell /bin/bash {USER}",
    f"printf %s {shlex.quote(AGENT_UNIT)} >/etc/systemd/system/agent.service",
    "systemctl mask getty.target serial-getty@.service timers.target e2scrub_reap.service ldconfig.service",
    "systemctl mask apparmor.service",
    "echo machine >/etc/hostname; echo 127.0.0.1 localhost machine >/etc/hosts; systemd-machine-id-setup",
)
# The cloud kernel has NVMe and ext4 built in, so it needs no initramfs.
KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off systemd.wants=agent.service"
)


def _pack_checkout(folder):
    checkout = folder / "checkout"
    shutil.copytree(REPOSITORY / "tests", checkout / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(REPOSITORY / "pyproject.toml", checkout)
    copy_programs(checkout / "build")
    (checkout / "build/tests").mkdir()
    for program in (BUILD / "tests").iterdir():
        if program.is_file() and os.access(program, os.X_OK):
            (checkout / "build" / program.name).unlink(missing_ok=True)
            shutil.copy(program, checkout / "build/tests")
    # Every test copies the programs, which under emulation takes time.
    programs = [path for path in (checkout / "build").rglob("*") if path.is_file() and not path.is_symlink()]
    subprocess.run(["strip", "--strip-debug", *programs], check=False, capture_output=True)
    subprocess.run(["chmod", "-R", "a+rX", checkout], check=True)
    return debian.make_disk(checkout, folder / "checkout.img", "1G")


def _qemu_argv(folder, port):
    with open(folder / "swap.img", "wb") as swap:
        swap.truncate(1 << 30)
    disks = (debian.root_disk(PACKAGES, PREPARATIONS), _pack_checkout(folder), folder / "swap.img")
    # One CPU, for the reason in src/providers/vm/qemu.c.
    argv = [need_program("qemu-system-x86_64"), "-accel", "tcg", "-smp", "1", "-m", "2G", "-nodefaults", "-no-reboot"]
    argv += ["-display", "none", "-kernel", debian.kernel().image, "-append", KERNEL_OPTIONS]
    argv += ["-serial", f"file:{folder}/console", "-chardev", f"socket,id=agent,fd={port}", "-serial", "chardev:agent"]
    argv += ["-device", "nvme,serial=disks"]
    for number, disk in enumerate(disks, 1):
        argv += ["-drive", f"if=none,id=disk{number},format=raw,snapshot=on,file={disk}"]
        argv += ["-device", f"nvme-ns,drive=disk{number},nsid={number}"]
    return argv


class Machine:
    """It has no network, and nothing that it writes is kept."""

    def __init__(self, link, console):
        self._link = link
        self._answers = link.makefile("rb")
        self._console = console

    @classmethod
    @contextlib.contextmanager
    def boot(cls):
        ours, theirs = socket.socketpair()
        with scratch_folder() as folder, ours, theirs:
            argv = ["setpriv", "--pdeathsig", "KILL", *_qemu_argv(folder, theirs.fileno())]
            with subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
                try:
                    theirs.close()
                    self = cls(ours, folder / "console")
                    self._receive(600)
                    yield self
                finally:
                    qemu.kill()

    def _receive(self, timeout):
        self._link.settimeout(seconds(timeout))
        line = b""
        with contextlib.suppress(OSError):
            line = self._answers.readline()
        assert line, f"the machine does not answer:\n{self._console.read_text(errors='replace')[-4000:]}"
        return json.loads(line)

    def sh(self, script, user=USER, timeout=600):
        """Runs it in the checkout, in a new login session, or for user=None in a system service, as root."""
        script = f"cd {CHECKOUT} || exit; PATH={CHECKOUT}/build:$PATH\n{script}"
        argv = ["su", "--login", user, "--command", script] if user else ["bash", "-c", script]
        self._link.sendall(json.dumps(argv).encode() + b"\n")
        answer = self._receive(timeout)
        return Done([script], answer["status"], answer["output"].encode(), "")

    def pytest(self, *arguments, user=USER, env=None, timeout=3000):
        """Runs tests of the checkout, of which all must pass, and returns the line that counts them."""
        env = {"CORDON_TEST_TIME_SCALE": "10", "CORDON_TEST_USERS": "root" if user == "root" else "user"} | (env or {})
        argv = ["env", *(f"{name}={value}" for name, value in env.items()), "python3", "-B", "-m", "pytest", "-q"]
        done = self.sh(shlex.join([*argv, *arguments]), user, timeout)
        assert done.returncode == 0, done.stdout
        return done.stdout.splitlines()[-1]
