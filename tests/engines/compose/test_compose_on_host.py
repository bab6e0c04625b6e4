import pytest

from support import wait_for
from support.sandboxes import Sandbox
from support.ssh_hosts import register, ssh_host
from support.stacks import AWAIT_ROOTS_FILE, WRITES_AS_ROOT, stack_parts, write_stack


@pytest.mark.as_root
def test_a_stack_comes_up_on_a_host_and_leaves_nothing_there(docker_engine, cordon):
    write_stack(cordon, app=WRITES_AS_ROOT | {"working_dir": "/src"}, db={"environment": ["ROLE=db"]})
    with ssh_host(cordon.programs, "alpha", env=docker_engine.env, shared=[docker_engine.folder]) as alpha:
        register(cordon, alpha)
        box = Sandbox(cordon, "--on", "alpha", "--compose", ".")
        assert box.sh(f"{AWAIT_ROOTS_FILE}; pwd; ls").ok().stdout == "/src\ncache\ncompose.yaml\n"
        assert box.sh("echo $ROLE", flags=["--service", "db"]).ok().stdout == "db\n"
        box("destroy", timeout=180).ok()
        assert not stack_parts(docker_engine)
        wait_for(lambda: not alpha.leftovers() and not list(alpha.state.glob("stacks/*")), "the host to be clean")
