"""tools/check_layers.py BUILD

Holds src/ to the rules of docs/internals/architecture.md, and prints each breach. A file uses another when it includes
it, or when its object needs a symbol that the other's defines, so a call through cordon.h counts too.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# Besides any folder named linux: the back ends that are made of Linux's mechanisms, and what runs inside a Linux image.
LINUX_FOLDERS = (
    "providers/bubblewrap/",
    "providers/landlock/",
    "providers/native/",
    "providers/compose/init/",
    "providers/kubernetes/pod/",
    "providers/vm/init/",
)
# What POSIX.1-2024 lacks, as far as Cordon uses it.
LINUX_ONLY = re.compile(
    r"""<(linux/\w+|mntent|sys/(auxv|epoll|eventfd|fsuid|inotify|mount|personality|prctl|reboot|sendfile|signalfd|statfs
        |syscall|sysinfo|sysmacros|timerfd|vfs|xattr))\.h>
    | "[\w/]*linux/[\w/]+\.h"
    | \b(AT_EMPTY_PATH|CLOCK_BOOTTIME|CLONE_[A-Z]+|F_[GS]ET(LEASE|PIPE_SZ)|O_NOATIME|O_PATH|O_TMPFILE|POLLRDHUP
        |RENAME_(EXCHANGE|NOREPLACE)|SO_PEERCRED)\b
    | (?<![\w.>])(close_range|copy_file_range|fallocate|gettid|memfd_create|prlimit|renameat2|sched_[gs]etaffinity|setns
        |splice|statx|syncfs|syscall|tee|unshare)\(""",
    re.VERBOSE,
)
# Not for providers, which name these as paths inside their sandboxes.
LINUX_PATHS = re.compile(r'"/(proc|sys)\b[^"]*"')
FRONT_END_MAY_INCLUDE = ("base/", "os/", "api/", "apps/")

Uses = dict[tuple[str, str], set[str]]  # (file, file that it uses): through what


def read_layers() -> list[str]:
    listed = re.search(r"^layers = \[(.*?)\]", (SOURCE / "meson.build").read_text(), re.MULTILINE | re.DOTALL)
    assert listed
    return re.findall(r"'(\w+)'", listed[1])


def read_sources() -> dict[str, str]:
    """Without their comments."""
    token = re.compile(r'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])+\')|/\*.*?\*/|//[^\n]*', re.DOTALL)
    return {
        str(path.relative_to(SOURCE)): token.sub(lambda found: found[1] or "", path.read_text())
        for path in sorted(SOURCE.rglob("*.[ch]"))
    }


def read_uses(sources: dict[str, str], build: Path) -> Uses:
    uses: Uses = defaultdict(set)
    for name, text in sources.items():
        for header in re.findall(r'^#include "(.+)"', text, re.MULTILINE):
            if header in sources:
                uses[name, header].add("#include")

    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = (build / entry["file"]).resolve()
        if path.is_relative_to(SOURCE) and not entry["output"].startswith(("tests/", "bindings/")):
            objects[entry["output"]] = str(path.relative_to(SOURCE))
    listing = subprocess.run(["nm", "-APg", *objects], cwd=build, check=False, stdout=subprocess.PIPE, text=True)
    if listing.returncode:
        sys.exit(f"{build} is not a whole build: run make")
    rows = [line.replace(": ", " ", 1).split()[:3] for line in listing.stdout.splitlines()]
    defined = {symbol: objects[output] for output, symbol, kind in rows if kind != "U"}
    for output, symbol, kind in rows:
        if kind == "U" and symbol in defined:
            uses[objects[output], defined[symbol]].add(symbol)
    return uses


def describe(uses: Uses, user: str, used: str) -> str:
    return f"{user} -> {used} ({', '.join(sorted(uses[user, used])[:4])})"


def upward_uses(uses: Uses, layers: list[str]) -> Iterator[str]:
    def height(name: str) -> int:
        return layers.index(name.split("/")[0])

    for user, used in sorted(uses):
        if height(used) > height(user):
            yield f"points up: {describe(uses, user, used)}"
        elif user.startswith("apps/") and "#include" in uses[user, used] and not used.startswith(FRONT_END_MAY_INCLUDE):
            yield f"goes round the API: {user} -> {used}"


def circles(uses: Uses, kind: str, unit_of: Callable[[str], str]) -> Iterator[str]:
    edges = defaultdict(set)
    for user, used in uses:
        if unit_of(user) != unit_of(used):
            edges[unit_of(user)].add(unit_of(used))

    def reachable(start: str) -> set[str]:
        seen: set[str] = set()
        waiting = [start]
        while waiting:
            found = edges.get(waiting.pop(), set()) - seen
            seen |= found
            waiting += found
        return seen

    reach = {unit: reachable(unit) for unit in edges}
    groups = {frozenset(other for other in reach[unit] if unit in reach.get(other, ())) for unit in reach}
    for group in sorted(map(sorted, filter(None, groups))):
        ties = [pair for pair in sorted(uses) if len({unit_of(name) for name in pair} & set(group)) == 2]
        yield f"circle of {kind}: {' '.join(group)}" + "".join(f"\n    {describe(uses, *pair)}" for pair in ties)


def misplaced_linux(sources: dict[str, str]) -> Iterator[str]:
    for name, text in sources.items():
        if "/linux/" in name or name.startswith(LINUX_FOLDERS):
            continue
        patterns = [LINUX_ONLY] if name.startswith("providers/") else [LINUX_ONLY, LINUX_PATHS]
        if found := {match[0] for pattern in patterns for match in pattern.finditer(text)}:
            yield f"particular to Linux: {name} ({', '.join(sorted(found))})"


def folder_of(name: str) -> str:
    """A folder named linux holds the other half of its parent's headers, so the two count as one."""
    return str(Path(name).parent).split("/linux")[0]


def module_of(name: str) -> str:
    return re.sub(r"/linux(?=/\w+$)", "", name[: -len(".c")])


def main() -> int:
    layers, sources = read_layers(), read_sources()
    uses = read_uses(sources, Path(sys.argv[1]))
    sideways = {pair: through for pair, through in uses.items() if pair[0].split("/")[0] == pair[1].split("/")[0]}
    breaches = [
        *upward_uses(uses, layers),
        *circles(sideways, "folders", folder_of),
        *circles(sideways, "modules", module_of),
        *misplaced_linux(sources),
    ]
    for breach in breaches:
        print(breach)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
