"""
random_operations.py COUNT FOLDER...

Makes COUNT random file operations in each folder, whose name is the seed, and prints each with its result. The choices
follow from the seed and from what the folder holds, so two runs on equal trees must print the same. No path and no
link leads above the folder. It runs in sandboxes, so it uses nothing else of the tests.
"""

import ctypes
import errno
import fcntl
import os
import random
import socket
import stat
import struct
import sys

NAMES = ["a", "b", "c", "d", "e f", "-\n\udcff"]
MODES = [0o644, 0o644, 0o755, 0o755, 0o700, 0o777, 0o600, 0o444, 0o555, 0o200, 0o300, 0o1777, 0]
OPEN_FLAGS = {"O_CREAT": 0.6, "O_EXCL": 0.15, "O_TRUNC": 0.3, "O_APPEND": 0.2, "O_NOFOLLOW": 0.15, "O_DIRECTORY": 0.04,
              "O_PATH": 0.04, "O_SYNC": 0.01, "O_NOATIME": 0.05, "O_NOCTTY": 0.05}  # fmt: skip
AT_FDCWD, AT_SYMLINK_FOLLOW = -100, 0x400
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
MAX_OPEN = 5
libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    if getattr(libc, name)(*(os.fsencode(word) if isinstance(word, str) else word for word in arguments)) < 0:
        raise OSError(ctypes.get_errno(), name)


def acl(owner, group, other):
    """With an entry for the caller's own group, the one id that every sandbox can name."""
    entries = [(0x01, owner, -1), (0x04, group, -1), (0x08, 6, os.getegid()), (0x10, 7, -1), (0x20, other, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def with_paths(fds):
    """
    Leaves out a known difference. A sandbox judges a change by its path, so it refuses one through a descriptor
    whose path no longer leads to the file: it has lost that name, or a folder on the way is closed.
    """

    def has_path(fd):
        status, path = os.fstat(fd), os.readlink(f"/proc/self/fd/{fd}")
        if os.path.basename(path).startswith("#"):  # O_TMPFILE
            return not status.st_nlink
        try:
            return os.path.samestat(os.lstat(path), status)
        except OSError:
            return False

    return list(filter(has_path, fds))


def has_closed_folder(folder, path):
    """The other known difference: a sandbox does not move what it cannot look into for guarded files."""
    path = path if folder == AT_FDCWD else f"/proc/self/fd/{folder}/{path}"
    if os.path.islink(path) or not os.path.isdir(path):
        return False
    closed = not os.access(path, os.R_OK | os.X_OK, effective_ids=True)
    return closed or any(has_closed_folder(AT_FDCWD, f"{path}/{name}") for name in os.listdir(path))


class Operations:
    def __init__(self, top, count):
        self.top = top
        self.count = count
        self.random = random.Random(f"{os.path.basename(top)} {count}")
        self.fds = []
        self.said = []
        self.top_fd = os.open(top, os.O_PATH)
        self.folder_fds = []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        choice = self.random.choice(choices)
        self.said.append(oct(choice) if choices is MODES else repr(choice))
        return choice

    def names(self, new):
        """Mostly the way to something that exists, or with `new` to something that does not."""
        names = []
        while len(names) < 4:
            try:
                present = sorted(os.listdir(os.path.join(self.top, *names)))
            except OSError:
                break
            if not present or (new and self.chance(0.4)):
                break
            names.append(self.random.choice(present))
            if not os.path.isdir(os.path.join(self.top, *names)):
                return [*names[:-1], self.random.choice(NAMES)] if new and self.chance(0.8) else names
            if not new and self.chance(0.3):
                return names
        return [*names, self.random.choice(NAMES)] if new or not names or self.chance(0.1) else names

    def path(self, new=False, by_folder=True):
        """A folder's descriptor or None, and a path from there, spelt in one of many ways."""
        names = self.names(new)
        if self.chance(0.08):
            names = [names[0], "..", *names]
        if self.chance(0.05):
            names.insert(self.random.randrange(1, len(names) + 1), self.random.choice([".", ""]))
        ending = self.random.choice(["/", "/", "/.", "/a", "/" + "n" * 256]) if self.chance(0.08) else ""
        way = self.random.choice(["cwd", "cwd", "absolute", "folder", "folder", "proc", "moved", "open"])
        folder, path = None, "/".join(names) + ending
        os.fchdir(self.top_fd)
        if way == "absolute":
            path = f"{self.top}/{path}"
        elif way == "proc":
            path = f"/proc/self/fd/{self.top_fd}/{path}"
        elif way == "folder" and by_folder:
            folder = self.top_fd
        elif way == "moved" and by_folder and (fds := with_paths(self.folder_fds)):
            folder, path = self.random.choice(fds), self.random.choice(NAMES) + ending
        elif way == "open" and not new and self.chance(0.4) and (fds := with_paths(self.fds)):
            path = f"/proc/self/fd/{self.random.choice(fds)}"
        self.said.append(f"{way}:{path.replace(self.top, 'TOP')[:80]!a}")
        return folder, path

    def at(self, new=False):
        folder, path = self.path(new)
        return AT_FDCWD if folder is None else folder, path

    def keep(self, fds, fd):
        fds.append(fd)
        if len(fds) > MAX_OPEN:
            os.close(fds.pop(0))

    def fd(self, any_file=False):
        if not (fds := self.fds if any_file else with_paths(self.fds)):
            raise OSError(errno.EBADF, "nothing is open")
        return self.pick(fds)

    def do_open(self):
        flags = getattr(os, self.pick(["O_RDONLY", "O_WRONLY", "O_WRONLY", "O_RDWR"])) | os.O_NONBLOCK
        chosen = [name for name, probability in OPEN_FLAGS.items() if self.chance(probability)]
        self.said += chosen
        folder, path = self.path(new="O_CREAT" in chosen and self.chance(0.6))
        fd = os.open(path, flags | sum(getattr(os, name) for name in chosen), self.pick(MODES), dir_fd=folder)
        status = os.fstat(fd)
        result = fd, oct(status.st_mode), oct(fcntl.fcntl(fd, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND))
        if stat.S_ISREG(status.st_mode) and flags & os.O_ACCMODE and "O_PATH" not in chosen and self.chance(0.7):
            os.write(fd, self.random.randbytes(self.random.randrange(1, 50)))
        if stat.S_ISREG(status.st_mode) and self.chance(0.4):
            self.keep(self.fds, fd)
        else:
            os.close(fd)
        return result

    def do_open_folder(self):
        folder, path = self.path()
        self.keep(self.folder_fds, os.open(path, os.O_PATH | os.O_DIRECTORY, dir_fd=folder))

    def do_open_unnamed(self):
        folder, path = self.path()
        flags = os.O_TMPFILE | os.O_RDWR | self.pick([0, 0, os.O_EXCL])
        self.keep(self.fds, os.open(path, flags, self.pick(MODES), dir_fd=folder))
        os.write(self.fds[-1], b"unnamed")

    def do_close(self):
        fd = self.fd(any_file=True)
        self.fds.remove(fd)
        os.close(fd)

    def do_write(self):
        return os.pwrite(self.fd(any_file=True), self.random.randbytes(9), self.pick([0, 5, 9000]))

    def do_truncate(self):
        os.truncate(self.fd() if self.chance(0.3) else self.path(by_folder=False)[1], self.pick([0, 3, 70000]))

    def do_mkdir(self):
        call("mkdirat", *self.at(new=True), self.pick(MODES) if self.chance(0.3) else 0o777)

    def do_rmdir(self):
        folder, path = self.path()
        os.rmdir(path, dir_fd=folder)

    def do_unlink(self):
        folder, path = self.path()
        os.unlink(path, dir_fd=folder)

    def do_remove_tree(self):
        self.remove_tree(os.path.join(self.top, *self.names(new=False)))

    def remove_tree(self, path):
        self.said.append(ascii(os.path.relpath(path, self.top)))
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            return os.unlink(path)
        for name in sorted(os.listdir(path)):
            self.remove_tree(os.path.join(path, name))
        return os.rmdir(path)

    def do_rename(self):
        flags = self.pick([0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE])
        source, destination = self.at(), self.at(new=flags != RENAME_EXCHANGE and self.chance(0.7))
        if not has_closed_folder(*source) and not (flags == RENAME_EXCHANGE and has_closed_folder(*destination)):
            call("renameat2", *source, *destination, flags)

    def do_link(self):
        call("linkat", *self.at(), *self.at(new=True), self.pick([0, AT_SYMLINK_FOLLOW]))

    def do_link_descriptor(self):
        call("linkat", AT_FDCWD, f"/proc/self/fd/{self.fd()}", *self.at(new=True), AT_SYMLINK_FOLLOW)

    def do_symlink(self):
        text = "/".join(self.pick(NAMES) for _ in range(self.random.randint(1, 2))) + self.pick(["", "", "", "/"])
        call("symlinkat", f"{self.top}/{text}" if self.chance(0.2) else text, *self.at(new=True))

    def do_mknod(self):
        folder, path = self.path(new=True)
        os.mknod(path, self.pick([stat.S_IFIFO, stat.S_IFIFO, stat.S_IFREG]) | self.pick(MODES), dir_fd=folder)

    def do_bind(self):
        path = self.path(new=True, by_folder=False)[1].replace(self.top, ".")
        with socket.socket(socket.AF_UNIX) as bound:
            bound.bind(os.fsencode(path)[:100])

    def do_chmod(self):
        folder, path = (None, self.fd()) if self.chance(0.2) else self.path()
        os.chmod(path, self.pick(MODES), dir_fd=folder)

    def do_chown(self):
        folder, path = self.path()
        os.chown(path, self.pick([-1, os.geteuid()]), os.getegid(), dir_fd=folder, follow_symlinks=self.chance(0.5))

    def do_utimes(self):
        times = {"ns": (0, self.random.randrange(10**18))} if self.chance(0.8) else {}
        if self.chance(0.2):
            return os.utime(self.fd(), **times)
        folder, path = self.path()
        return os.utime(path, dir_fd=folder, follow_symlinks=self.pick([True, False]), **times)

    def do_xattr(self):
        name = self.pick(["user.a", "user.b", "system.posix_acl_access", "system.posix_acl_default"])
        file = self.fd() if self.chance(0.2) else self.path(by_folder=False)[1]
        follows = isinstance(file, int) or self.pick([True, False])
        if self.pick(["set", "set", "remove"]) == "remove":
            return os.removexattr(file, name, follow_symlinks=follows)
        value = self.random.randbytes(4) if name.startswith("user") else acl(7, self.pick([0, 4, 7]), 0)
        return os.setxattr(file, name, value, self.pick([0, 0, os.XATTR_CREATE]), follow_symlinks=follows)

    def do_umask(self):
        os.umask(self.pick([0o022, 0o022, 0o077, 0, 0o222]))

    def run(self):
        often = ["open"] * 5 + ["rename"] * 4 + ["mkdir", "unlink", "chmod"]
        choices = sorted(name[3:] for name in dir(self) if name.startswith("do_")) + often
        os.umask(0o022)
        for _ in range(self.count):
            self.said = [os.path.basename(self.top), self.random.choice(choices)]
            try:
                result = getattr(self, "do_" + self.said[1])()
            except OSError as error:
                result = errno.errorcode[error.errno]
            print(*self.said, "=", result)
        os.closerange(self.top_fd, 100)


if __name__ == "__main__":
    # A sandbox's root has no capabilities, so the root outside must do without them too.
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    for top in [os.path.abspath(folder) for folder in sys.argv[2:]]:
        Operations(top, int(sys.argv[1])).run()
