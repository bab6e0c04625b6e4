"""A real ssh-agent of the runner's user, and enough of its protocol to ask it anything."""

import socket
import struct
import subprocess

from .build import need_program
from .ssh_hosts import make_key
from .waiting import wait_for

FAILURE, SUCCESS, LIST, LISTED, SIGN, EXTENSION = 5, 6, 11, 12, 13, 27


def string(data):
    return struct.pack(">I", len(data)) + data


class Agent:
    """Becomes the runner's SSH_AUTH_SOCK."""

    def __init__(self, cordon, folder=None):
        self.cordon = cordon
        self.path = cordon.mkdir(folder or cordon.root / "agent") / "socket"
        self.start()
        cordon.env["SSH_AUTH_SOCK"] = str(self.path)

    def start(self):
        self.process = self.cordon.popen(need_program("ssh-agent"), "-D", "-a", self.path)
        wait_for(self._listens, "ssh-agent to listen")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.path)) == 0

    def ssh_add(self, *arguments):
        """As the tests' own user, since OpenSSH's programs need an account."""
        env = {"SSH_AUTH_SOCK": str(self.path)}
        return subprocess.run(
            [need_program("ssh-add"), *arguments], env=env, capture_output=True, text=True, check=False
        )

    def add_new_key(self, path):
        make_key(self.cordon.mkdir(path.parent) / path.name)
        assert self.ssh_add(path).returncode == 0
        self.cordon.own(path.parent)
        return path
