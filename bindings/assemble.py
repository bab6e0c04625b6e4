#!/usr/bin/env python3
"""assemble.py python|node...: completes those packages' folders with the library, its programs and the options.

CORDON_BUILD_DIR names a build to take them from. Without it, one is made in build-package/, with MESON_OPTIONS.
"""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

BINDINGS = Path(__file__).resolve().parent
ROOT = BINDINGS.parent
# The library finds these beside itself. `cordon` is also the supervisor of each long-lived sandbox.
PROGRAMS = ["cordon", "cordon-guest", "cordon-helper-static", "cordon-helper-dynamic", "bindings/cordon-helper-tls"]


def run(*argv: str | Path) -> None:
    # To stderr, since npm takes what a script prints for a part of its own output.
    if subprocess.run(argv, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit(f"`{shlex.join(map(str, argv))}` failed. `tools/setup build` installs or lists what a build needs.")


def is_stale(target: Path, *sources: Path) -> bool:
    return not target.exists() or any(source.stat().st_mtime_ns > target.stat().st_mtime_ns for source in sources)


def configure() -> Path:
    if stated := os.environ.get("CORDON_BUILD_DIR"):
        return ROOT / stated
    # Another compiler's new warning must not fail an installation.
    options = ["-Ddebug=false", "-Dwerror=false", "-Dtests=disabled", *shlex.split(os.environ.get("MESON_OPTIONS", ""))]
    run("tools/configure", "build-package", "--libdir=lib", *options)
    return ROOT / "build-package"


def install(build: Path, library: str, folder: Path, options: Path) -> None:
    """Only what has changed is replaced, and in one step, since a test or a linter may be reading it."""
    targets = {name: folder / Path(name).name for name in [library, *PROGRAMS]} | {f"bindings/{options.name}": options}
    run("ninja", "--quiet", "-C", build, *targets)
    folder.mkdir(exist_ok=True)
    for name, target in targets.items():
        source, draft = build / name, target.with_suffix(".new")
        if target.exists() and target.stat().st_mtime_ns == source.stat().st_mtime_ns:
            continue
        if target == options:
            shutil.copyfile(source, draft)
        else:
            run("strip", "-o", draft, source)
            draft.chmod(0o755)
        os.utime(draft, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
        draft.replace(target)


def assemble_python(build: Path) -> None:
    package = BINDINGS / "python/cordon"
    install(build, "bindings/libcordon.so", package / "_native", package / "_options.py")


def assemble_node(build: Path) -> None:
    package, tools = BINDINGS / "node", ROOT / "node_modules"
    if not all((tools / name).exists() for name in ("typescript", "node-api-headers", "@types/node")):
        quiet = ["--silent", "--no-audit", "--no-fund", "--no-package-lock"]
        run("npm", "install", *quiet, "--ignore-scripts", "--include=dev", "--global=false", "--prefix", ROOT)
    install(build, "bindings/cordon.node", package / "native", package / "src/options.ts")
    if is_stale(package / "dist/index.js", *package.glob("src/*.ts")):
        run(tools / ".bin/tsc", "--project", package)


def main() -> None:
    steps = {"python": assemble_python, "node": assemble_node}
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(steps):
        sys.exit(__doc__)
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build = configure()
        for language in sys.argv[1:]:
            steps[language](build)


if __name__ == "__main__":
    main()
