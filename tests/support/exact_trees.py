"""All that an undo must give back of a tree."""

import contextlib
import os
import stat
from typing import NamedTuple


class Entry(NamedTuple):
    mode: str
    owner: tuple
    contents: bytes | None  # Or a link's text.
    modified_ns: int | None  # Not of a folder.
    xattrs: dict
    first_name: str  # Of all its hard links.


@contextlib.contextmanager
def _readable(path, mode):
    needed = 0o500 if stat.S_ISDIR(mode) else 0o400
    closed = os.geteuid() != 0 and mode & needed != needed
    if closed:
        os.chmod(path, mode | needed)
    yield
    if closed:
        os.chmod(path, mode)


def exact_tree(top):
    """An Entry for each path from `top`, whatever the modes on the way."""
    tree, first_names = {}, {}

    def add(name):
        path = os.path.join(top, name)
        status = os.lstat(path)
        mode, contents = status.st_mode, None
        with _readable(path, mode):
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    contents = file.read()
            elif stat.S_ISLNK(mode):
                contents = os.fsencode(os.readlink(path))
            keys = os.listxattr(path, follow_symlinks=False)
            tree[name] = Entry(
                stat.filemode(mode),
                (status.st_uid, status.st_gid),
                contents,
                None if stat.S_ISDIR(mode) else status.st_mtime_ns,
                {key: os.getxattr(path, key, follow_symlinks=False) for key in keys},
                first_names.setdefault(status.st_ino, name),
            )
            for child in sorted(os.listdir(path)) if stat.S_ISDIR(mode) else ():
                add(os.path.join(name, child))

    add("")
    return tree


def differences(found, expected):
    """{path: (found, expected)}, with only the members that differ. It is empty for equal trees."""
    result = {}
    for path in sorted(found.keys() | expected.keys()):
        one, other = found.get(path), expected.get(path)
        if not one or not other:
            result[path] = (one and one.mode, other and other.mode)
        elif one != other:
            result[path] = {
                key: (repr(a)[:80], repr(b)[:80])
                for key, a, b in zip(Entry._fields, one, other, strict=False)
                if a != b
            }
    return result
