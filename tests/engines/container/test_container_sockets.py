"""What the conformance suite cannot try with busybox alone."""

import re
import subprocess

import pytest

from support import Listener, need_program
from support.ssh_agent import Agent

pytestmark = pytest.mark.parametrize("container_provider", ["docker", "podman"])


def test_the_agent_signs_and_cannot_be_emptied(contained):
    program = need_program("ssh-add")
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True))
    flags = ["--ssh-agent", *(f"--mount={path}:{path}" for path in (program, *libraries))]
    Agent(contained).add_new_key(contained.home / ".ssh/work")
    contained.sh('! "$1" -D && "$1" -T ~/.ssh/work.pub && ! test -e ~/.ssh/work', program, flags=flags).ok()


@pytest.mark.once
def test_a_socket_is_named_through_the_link_that_the_user_came_in_by(contained):
    contained.helper("probe")
    link = contained.symlink(contained.home / "app", contained.workspace)
    with Listener(contained.workspace / "server"):
        flags = ["--socket", link / "server"]
        contained.run("./probe", "connect", link / "server", flags=flags, cwd=link, env={"PWD": link}).ok()
