"""A host for private roots: a mount namespace in which this machine's root is read-only, and /opt is the test's."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

from .build import need_program, unavailable

CLONE_FS, CLONE_NEWNS = 0x200, 0x20000
FIRST_SUBORDINATE_ID = 1_500_000_000
SPARE_IDS = range(2_000_000_000, 2_000_200_000)
SUBORDINATE_IDS = range(FIRST_SUBORDINATE_ID, FIRST_SUBORDINATE_ID + 65536)
SECRET = "dummy-secret"

_libc = ctypes.CDLL(None, use_errno=True)


def mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


@contextlib.contextmanager
def _own_mounts():
    """For this thread, and the processes that it starts."""
    if os.geteuid() != 0:
        unavailable("a mount namespace of the test's own takes root")
    before, folder = os.open("/proc/thread-self/ns/mnt", os.O_RDONLY), os.getcwd()
    assert _libc.unshare(CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
    try:
        mount("--make-rprivate", "/")
        yield
    finally:
        assert _libc.unshare(CLONE_FS) == 0 and _libc.setns(before, CLONE_NEWNS) == 0
        os.close(before)
        os.chdir(folder)


def replace_file(cordon, path, text):
    """Binds a file of the test's over one of this machine's."""
    own = cordon.root / f"own-{Path(path).name}"
    own.write_text(text)
    own.chmod(0o644)
    mount("--bind", own, path)


def give_subordinate_ids(cordon):
    need_program("newuidmap")
    uid = cordon.uid
    replace_file(
        cordon, "/etc/passwd", f"{Path('/etc/passwd').read_text()}tester:x:{uid}:{uid}::{cordon.home}:/bin/sh\n"
    )
    for path in ("/etc/subuid", "/etc/subgid"):
        if not os.path.exists(path):
            unavailable(f"there is no {path} to bind over")
        replace_file(cordon, path, f"tester:100000:65536\ntester:{FIRST_SUBORDINATE_ID - 9}:65545\ntester:9000:10\n")


def _fill_opt():
    """What is public, and what only root, another user or a group may read, or lies beneath a mount."""
    mount("-t", "tmpfs", "-o", "mode=755", "none", "/opt")
    for name, mode in (("closed", 0o700), ("unlisted", 0o711), ("mounted", 0o755), ("closed/mounted", 0o755)):
        os.mkdir(f"/opt/{name}", mode)
    Path("/opt/mounted/beneath").write_text(SECRET)
    for point in ("/opt/mounted", "/opt/closed/mounted"):
        mount("-t", "tmpfs", "-o", "mode=755", "none", point)
    for name, text, mode, owner, group in (
        ("public", "public\n", 0o644, 0, 0),
        ("setuid", "#!/bin/sh\n", 0o4755, 0, 0),
        ("mounted/above", "above\n", 0o644, 0, 0),
        ("root-only", SECRET, 0o600, 0, 0),
        ("group-only", SECRET, 0o640, 0, 42),
        ("another-users", SECRET, 0o600, 1000, 1000),
        ("closed/file", SECRET, 0o644, 0, 0),
        ("closed/mounted/file", SECRET, 0o644, 0, 0),
        ("covered", SECRET, 0o644, 0, 0),
    ):
        path = Path("/opt", name)
        path.write_text(text)
        os.chown(path, owner, group)
        path.chmod(mode)
    Path("/opt/unlisted", SECRET).touch()
    mount("--bind", "/opt/public", "/opt/covered")
    mount("-o", "remount,bind,ro", "/opt")


@contextlib.contextmanager
def scratch_host(cordon):
    with _own_mounts():
        for folder in {Path("/tmp"), cordon.root.parent}:
            mount("--rbind", folder, folder)
        mount("-o", "remount,bind,ro", "/")
        _fill_opt()
        if os.path.isdir("/etc/apt/auth.conf.d"):
            mount("--bind", cordon.write(cordon.root / "store/login.conf", SECRET).parent, "/etc/apt/auth.conf.d")
        try:
            yield
        finally:
            cordon.destroy_all()


def _large_paths():
    """What a copy can do without, to save the tests' time."""
    folders = [path for top in ("lib", "share", "bin", "sbin", "local") for path in Path("/usr", top).iterdir()]
    folders += [Path("/usr", name) for name in ("include", "libexec", "lib32", "libx32", "src")]
    needed = ("/usr/lib/python3.", "/usr/local/lib", "/usr/local/bin")
    folders = [path for path in folders if path.exists() and not str(path).startswith(needed)]
    sizes = subprocess.run(["du", "-sk", *folders], capture_output=True, text=True, check=True).stdout
    return [line.split("\t")[1] for line in sizes.splitlines() if int(line.split("\t")[0]) > 5000]


def copy_root(cordon, **options):
    return cordon("image", "copy-root", *(f"--without={path}" for path in _large_paths()), timeout=600, **options)


def prepare_user(cordon, shared):
    """Gives an ordinary user what a private root takes. The copy is made once, in the folder `shared`."""
    give_subordinate_ids(cordon)
    state = shared / "state"
    if not state.exists():
        copy_root(cordon, env={"CORDON_STATE_DIR": cordon.mkdir(state)}).ok()
    cordon.mkdir(cordon.state).chmod(0o700)
    cordon.symlink(cordon.state / "root", state / "root")
