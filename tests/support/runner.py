"""Runs `cordon` as one user, in a small world of its own."""

import contextlib
import dataclasses
import itertools
import json
import os
import pwd
import shlex
import shutil
import subprocess
from pathlib import Path

from .build import SYSTEM_PATH, scratch_folder
from .cgroups import Cgroups
from .terminal import Terminal
from .waiting import seconds

GIT_NAME = "Test User"
GIT_EMAIL = "user@example.com"
# An ordinary user reaches systemd's user manager, and so gets limits, through these.
SESSION_VARIABLES = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


def user_id(user):
    """ "root", or "user": a uid with no account when we are root, and else our own."""
    if user == "root" or os.geteuid() != 0:
        return os.geteuid()
    taken = {account.pw_uid for account in pwd.getpwall()}
    return next(uid for uid in itertools.count(50000 + os.getpid() % 9000) if uid not in taken)


@dataclasses.dataclass(repr=False)
class Done:
    """A finished process. `stdout` and `stderr` are text; `output` is stdout's bytes."""

    argv: list
    returncode: int
    output: bytes
    stderr: str
    result: dict | None = None  # What --result wrote, after Cordon.run and Cordon.sh.

    @property
    def stdout(self):
        return self.output.decode(errors="replace")

    def expect(self, status):
        assert self.returncode == status, f"expected the status {status} of {self!r}"
        return self

    def ok(self):
        return self.expect(0)

    def json(self):
        return json.loads(self.ok().output)

    def __repr__(self):
        return f"`{shlex.join(self.argv)}` gave {self.returncode}\n{self.stdout[-2000:]}\n{self.stderr[-4000:]}"


class Cordon:
    """
    cordon("list", "--json").json()                    any verb
    cordon.run("cat", "a", flags=["--read", path])     `cordon run`, with the result in .result
    cordon.sh("echo $HOME").ok().stdout                the same through sh -c
    cordon.outside("git", "status")                    as the same user, with no sandbox
    cordon.start("serve", ...)                         a Popen with pipes of bytes, ended with the test
    cordon.terminal(*cordon.run_argv("sh"))            any command on a terminal of its own

    All take env= (laid over `env`; None removes), cwd= (by default the workspace) and Popen's other arguments. Those
    that wait also take input= and timeout=. Make files with write() and mkdir(), so that they are the user's.
    """

    def __init__(self, programs, root, uid):
        self.programs = programs
        self.program = programs / "cordon"
        self.root = root  # The user's, and outside every sandbox.
        self.uid = uid
        self.group = None  # A supplementary one, which only root can give the user.
        self.home = root / "home"
        self.state = root / "state"
        self.workspace = root / "project"
        self.flags = []  # Given to every run.
        self.wrapper = []  # Put before every command, after the change of user.
        self._faults = []
        self.cgroups = Cgroups(root.name, uid)
        self.env = {"PATH": SYSTEM_PATH, "HOME": str(self.home), "CORDON_STATE_DIR": str(self.state), "LANG": "C.UTF-8"}
        self.env |= {name: os.environ[name] for name in SESSION_VARIABLES if name in os.environ and os.geteuid() != 0}
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            self.env[name] = f"{os.environ.get(name, '')}:print_stacktrace=1:log_path={root}/sanitizer"
        self._clean_up = contextlib.ExitStack()
        self._numbers = itertools.count()

    @classmethod
    @contextlib.contextmanager
    def world(cls, programs, user):
        """A scratch home, state folder and git work tree. Afterwards they are gone, with every process started."""
        with scratch_folder() as root:
            self = cls(programs, root, user_id(user))
            try:
                self._prepare()
                yield self
            finally:
                try:
                    self._clean_up.close()
                finally:
                    self.cgroups.remove()
            reports = "".join(path.read_text(errors="replace") for path in root.glob("sanitizer.*"))
            assert "Sanitizer:" not in reports and "runtime error" not in reports, reports

    def _prepare(self):
        self.own(self.root)
        self.write(self.home / ".gitconfig", f"[user]\n\tname = {GIT_NAME}\n\temail = {GIT_EMAIL}\n")
        for folder in ("objects", "refs/heads", "refs/tags", "hooks", "info"):
            self.mkdir(f".git/{folder}")
        self.write(".git/HEAD", "ref: refs/heads/main\n")
        self.write(".git/config", "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n")

    # Files. A relative path starts from the workspace.

    def own(self, path):
        """Gives a file or a whole tree to the user."""
        path = self.workspace / path
        if self.uid != os.geteuid():
            os.lchown(path, self.uid, self.uid)
            for parent, folders, files in () if path.is_symlink() else os.walk(path):
                for name in folders + files:
                    os.lchown(os.path.join(parent, name), self.uid, self.uid)
        return path

    def mkdir(self, path):
        path = self.workspace / path
        if not path.is_dir():
            self.mkdir(path.parent)
            path.mkdir()
            self.own(path).chmod(0o755)
        return path

    def write(self, path, content="", mode=0o644):
        path = self.workspace / path
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.own(path).chmod(mode)
        return path

    def symlink(self, path, target):
        path = self.workspace / path
        self.mkdir(path.parent)
        path.symlink_to(target)
        return self.own(path)

    def config(self, text):
        """Writes the user's deployment config."""
        return self.write(self.home / ".config/cordon/config.yaml", text)

    def helper(self, name):
        """Copies a program built from tests/helpers into the workspace, and returns its path."""
        return self.own(shutil.copy(self.programs / name, self.workspace))

    # Processes

    @property
    def traceable(self):
        """Variables for a command under a tracer: the leak checker needs ptrace for itself."""
        return {"ASAN_OPTIONS": f"{self.env['ASAN_OPTIONS']}:detect_leaks=0"}

    def popen(self, *argv, env=None, cwd=None, **options):
        """Starts any command as the user."""
        become = self.programs / "become"
        user = f"{self.uid}:{self.group}" if self.group else self.uid
        argv = ["--", *self.wrapper, *argv]
        if self._faults:
            degrade = [self.programs / "degrade", *self._faults, "--"]
            argv = [become, os.geteuid(), *self.cgroups.folders, "--", *degrade, become, user, *argv]
        else:
            argv = [become, user, *self.cgroups.folders, *argv]
        env = {name: str(value) for name, value in (self.env | (env or {})).items() if value is not None}
        defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"start_new_session": True}
        process = subprocess.Popen(_words(argv), env=env, cwd=cwd or self.workspace, **defaults | options)
        self._clean_up.callback(_end, process)
        return process

    def outside(self, *argv, input=None, timeout=60, **options):
        options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
        process = self.popen(*argv, **options)
        output, errors = process.communicate(input.encode() if isinstance(input, str) else input, seconds(timeout))
        return Done(_words(argv), process.returncode, output or b"", (errors or b"").decode(errors="replace"))

    def __call__(self, *arguments, **options):
        return self.outside(self.program, *arguments, **options)

    def start(self, *arguments, **options):
        return self.popen(self.program, *arguments, **options)

    def run_argv(self, *command, flags=()):
        return _words([self.program, "run", *self.flags, *flags, "--", *command])

    def run(self, *command, flags=(), **options):
        report = self.root / f"result-{next(self._numbers)}.json"
        done = self.outside(*self.run_argv(*command, flags=["--result", report, *flags]), **options)
        if report.exists() and report.stat().st_size:
            done.result = json.loads(report.read_bytes())
        return done

    def sh(self, script, *arguments, **options):
        """`arguments` become $1 and so on."""
        return self.run("sh", "-c", script, "sh", *arguments, **options)

    def start_sh(self, script, *arguments, flags=(), **options):
        return self.popen(*self.run_argv("sh", "-c", script, "sh", *arguments, flags=flags), **options)

    def git(self, *arguments, **options):
        return self.outside("git", *arguments, **options).ok().stdout

    def terminal(self, *argv, rows=24, columns=80, env=None, **options):
        def start(device):
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), device) | options
            os.fchown(device, self.uid, -1)
            return self.popen("setsid", "--ctty", *argv, env={"TERM": "dumb"} | (env or {}),
                              start_new_session=False, **streams)  # fmt: skip

        return self._clean_up.enter_context(Terminal(start, rows, columns))

    def destroy_all(self, timeout=60):
        if ids := [record["id"] for record in self("list", "--json").json()]:
            self("destroy", *ids, timeout=timeout).ok()

    def degrade(self, *faults):
        """Every later command runs as if on a poorer host. tests/helpers/degrade.c lists the faults."""
        self._faults += faults

    def at_exit(self, function, *arguments):
        """Calls it when the test ends, before the processes started earlier are ended."""
        self._clean_up.callback(function, *arguments)

    # Providers

    def use(self, provider):
        """Makes every later run use that Provider."""
        self.flags = provider.options
        self.env |= provider.env
        if provider.landlock_abi is not None:
            self.wrapper = [self.programs / "landlock_abi", provider.landlock_abi]
        return self

    def doctor(self, name):
        """What `cordon doctor --json` says of one provider."""
        return next(
            entry for entry in json.loads(self("doctor", "--json").output)["providers"] if entry["name"] == name
        )

    def capabilities(self, name):
        """The names of those that the provider declares on this host."""
        return {capability for capability, declared in self.doctor(name)["capabilities"].items() if declared}


def _words(argv):
    return [os.fsdecode(word) if isinstance(word, bytes | Path) else str(word) for word in argv]


def _end(process):
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
        with contextlib.suppress(OSError):
            pipe.close()
