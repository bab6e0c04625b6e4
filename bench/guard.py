"""What the guarded workspace costs work on many files, against the same work with no sandbox."""

import io
import itertools
import shutil
import tarfile
import time

from support import read_line
from support.npm import npm_project

FILES = 10_000
# A test runner with its 300 packages, as most projects have.
NPM_PROJECT = ("jest", "29.7.0")


def make_archive(cordon, name, count):
    with tarfile.open(cordon.workspace / name, "w") as archive:
        for index in range(count):
            text = f"{index}\n".encode() * (20 + index % 400)
            entry = tarfile.TarInfo(f"package-{index // 400}/part-{index // 20}/file-{index}.txt")
            entry.size, entry.mode, entry.mtime = len(text), 0o644, 1_700_000_000
            archive.addfile(entry, io.BytesIO(text))
    cordon.own(name)


def compare(bench, cordon, command, *, flags=(), rounds=5):
    """`command` gives each run's arguments, after any preparation, which is not timed."""

    def timed(argv):
        lines = cordon.outside(bench.programs / "stopwatch", 1, len(argv), *argv, timeout=600).ok().stdout
        return int(lines.split()[1]) / 1e6

    return bench.calls(lambda: timed(cordon.run_argv(*command(), flags=flags)), lambda: timed(command()), rounds=rounds)


def new_folders(cordon):
    """Nothing is removed between runs, since some file systems are slow to use an inode again."""
    return (cordon.mkdir(f"run-{number}") for number in itertools.count())


def unpack_and_read(bench, count):
    with bench.world() as cordon:
        make_archive(cordon, "files.tar", count)
        folders = new_folders(cordon)
        ours, peer = compare(bench, cordon, lambda: ["tar", "-xf", "files.tar", "-C", next(folders)])
        bench.ratio(f"unpacking {count:,} small files", ours, "no sandbox", peer, at_most=1.5)

        read = ["sh", "-c", "for i in 1 2 3 4 5; do grep -r absent run-0 run-1; done; true"]
        ours, peer = compare(bench, cordon, lambda: read)
        bench.ratio("reading them", ours, "no sandbox", peer, at_most=1.02)
        ours, peer = compare(bench, cordon, lambda: read, flags=["--deny", "**/.env*"], rounds=3)
        bench.ratio("the same, with a --deny pattern", ours, "no sandbox", peer)


def git_checkout(bench):
    """Two branches that differ in every one of the system's C headers."""
    with bench.world() as cordon:
        headers = cordon.workspace / "include"
        shutil.copytree("/usr/include/linux" if bench.quick else "/usr/include", headers, symlinks=True)
        cordon.own(".")
        files = [path for path in headers.rglob("*") if path.is_file() and not path.is_symlink()]
        cordon.git("config", "gc.auto", "0")
        for branch in ("first", "second"):
            for path in files:
                with path.open("a") as file:
                    file.write(f"/* {branch} */\n")
            cordon.git("checkout", "-qb", branch)
            cordon.git("add", ".", timeout=600)
            cordon.git("commit", "-qm", branch, timeout=600)
        cordon.git("gc", "-q", timeout=600)
        branches = itertools.cycle(("first", "second"))
        ours, peer = compare(bench, cordon, lambda: ["git", "checkout", "-q", next(branches)], rounds=5)
        bench.ratio(f"git checkout of {len(files):,} files", ours, "no sandbox", peer, at_most=1.15)


def npm_ci(bench):
    bench.need("npm")
    with bench.world() as cordon:
        project = npm_project(*NPM_PROJECT)
        shutil.copytree(project / "cache", cordon.workspace / "cache")
        cordon.own(".")
        folders = new_folders(cordon)

        def install():
            folder = next(folders)
            for name in ("package.json", "package-lock.json"):
                cordon.write(folder / name, (project / name).read_text())
            return ["npm", "ci", "--offline", "--no-audit", "--no-fund", "--silent", "--cache", "cache", "-C", folder]

        ours, peer = compare(bench, cordon, install, rounds=5)
        bench.ratio(f"npm ci of {NPM_PROJECT[0]}, from its cache", ours, "no sandbox", peer, at_most=1.15)


def memory_after(bench, count):
    """Of Cordon's own processes, once the command has made that many files and removed as many."""
    with bench.world() as cordon:
        make_archive(cordon, "files.tar", count)
        cordon.outside("sh", "-c", "mkdir old new && tar -xf files.tar -C old", timeout=600).ok()
        running = cordon.start_sh("tar -xf files.tar -C new && rm -r old && echo done && exec cat")
        read_line(running.stdout, timeout=600)
        time.sleep(0.2)
        return bench.pss_mib(bench.own_pids(cordon))


def run(bench):
    count = 200 if bench.quick else FILES
    unpack_and_read(bench, count)
    npm_ci(bench)
    git_checkout(bench)
    large, small = memory_after(bench, 10 * count), memory_after(bench, count)
    bench.ratio(f"memory after {10 * count:,} files", large, f"{count:,}", small, unit="MiB", at_most=1.25)
