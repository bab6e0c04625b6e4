"""Seeds for the targets `guard` and `broker`."""

import re
import struct

from support.build import REPOSITORY

KINDS = ["plant", "write", "point", "mkdir", "link", "move", "remove", "next-run"]


def changes(config, script):
    """`script` is changes between semicolons, such as "mkdir a; move a b"."""
    source = (REPOSITORY / "tests/fuzz/guard.c").read_text()
    names = re.findall(r'"([^"]+)"', source.partition("names[] = {")[2].partition("}")[0])

    def path(text):
        return bytes([text.count("/"), *(names.index(name) for name in text.split("/"))])

    seed = config.encode() + b"\0"
    for change in script.split(";"):
        kind, *words = change.strip().split(" ", 2)
        seed += bytes([KINDS.index(kind)])
        seed += path(words[0]) + words[1].encode() + b"\0" if kind == "write" else b"".join(map(path, words))
    return seed


def guard():
    hooks = "[core]\nhooksPath = h\n"
    store = "mkdir a; mkdir a/objects; mkdir a/refs"
    return [
        changes("", f"{store}; plant a/config; plant a/HEAD; mkdir a/worktrees; remove a/config; plant a/HEAD"),
        changes("", "mkdir a; plant a/pre-commit; move a .git/hooks; link .git/hooks ../a; move b a"),
        changes("", "plant node_modules/.vscode/tasks.json; move node_modules a"),
        changes("", "mkdir free; mkdir free/.git; plant free/.git/config; move free/.git b/.git"),
        changes("", "mkdir .git/worktrees; mkdir .git/worktrees/a; plant .git/worktrees/a/HEAD; "
                    "point .git/worktrees/a/commondir ../..; point .git/worktrees/a/gitdir ../../../b/.git; "
                    "point b/.git ../.git/worktrees/a; move .git/worktrees a"),
        changes("", "write .git/config [remote \"a\"]\nurl = https://example.com/a\n[core]\nworktree = ../b\n"),
        changes("", "link .git/commondir/config a"),
        changes("", "mkdir a/objects; plant a/HEAD; link a/refs ../.git"),
        changes("", f"plant a/config; point a/.git ../a; {store}; plant a/HEAD"),
        changes("", "point node_modules/.git ../a; next-run; plant a/config; plant node_modules/b; "
                    f"{store}; plant a/HEAD"),
        changes(hooks, "mkdir a; mkdir a/h; plant a/h/pre-commit; point a/.git ../.git; move .git a/.git"),
        changes(hooks, "mkdir a; mkdir a/h; plant a/h/pre-commit; point a/.git ../_; link _ .git; move .git _"),
        changes("[core]\nhooksPath = a/_\n", "mkdir h; plant h/pre-commit; move h a; link a h"),
        changes("[include]\npath = ../a/b\n", "plant h/b; move h a; link a h; write a/b [user]\nname = a"),
        changes("[alias]\na = !sh -c '\"$(pwd)/a/b\" x' && env A=1 ./h\n", "plant h; mkdir _; plant _/b; move _ a"),
    ]  # fmt: skip


def broker():
    paths = ["d/f", "l/u/k", "d/s/../n", "a/d/./f/", "g", "o/x", "t", "l/", "r/..//.", "k/..", "d/" + "x" * 256]
    record = struct.pack(">BBBIQ", 6, 0, 1, 2, 3) + b"from\0to\0" + struct.pack(">HIQQ", 0o100644, 1, 2, 3) + bytes(26)
    return [bytes([part]) + path.encode() for part in (0, 1) for path in paths] + [b"\2" + record * 2]
