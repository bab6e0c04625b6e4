"""Real clients from npm, installed once into the user's cache."""

import fcntl
import subprocess

from .build import need_program, unavailable
from .debian import CACHE


def _install(folder, name, version, *options):
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder, *options]
            argv = [need_program("npm"), "install", *options, f"{name}@{version}"]
            done = subprocess.run(argv, capture_output=True, text=True, check=False, timeout=600)
            if done.returncode:
                unavailable(f"npm cannot install {name}@{version}: {done.stderr[-500:]}")
            (folder / "installed").touch()
    return folder


def npm_package(name, version):
    """A folder whose node_modules holds that version, or the newest that starts with it."""
    return _install(CACHE / "npm" / f"{name.replace('/', '+')}@{version}", name, version, "--no-package-lock")


def npm_project(name, version):
    """A folder with a package.json that needs that version, its lock file, and a `cache` that has all of it."""
    folder = CACHE / "npm-projects" / f"{name}@{version}"
    return _install(folder, name, version, "--cache", folder / "cache", "--omit-lockfile-registry-resolved=false")


def npm_program(name, version, target):
    """Installs a command at `target`, which unlike the cache any user can read. Returns the folder for PATH."""
    folder = CACHE / "npm-programs" / f"{name.replace('/', '+')}@{version}"
    _install(folder, name, version, "--no-package-lock", "--ignore-scripts=false")
    same_disk = folder.stat().st_dev == target.parent.stat().st_dev
    subprocess.run(["cp", "-al" if same_disk else "-a", folder, target], check=True)
    return target / "node_modules/.bin"
