"""One job on each real engine. One process runs them all, so that each engine is started once."""

import pytest

from support import Provider, cluster, stacks, wait_for
from support.ssh_fixtures import await_clean
from support.ssh_hosts import register, ssh_host
from support.virtual import busybox_provider

pytestmark = pytest.mark.once

JOB = """
    tr a-z A-Z <input >output
    cat "$1" || echo no key
    echo "${API_TOKEN-no token}"
    echo planted >.git/hooks/pre-commit || echo no hook
    exit 3
"""


def run_job(cordon, provider):
    """The workspace goes in, the changes and the status come back, and the walls stand."""
    key = cordon.write(cordon.home / ".ssh/id_ed25519", "a dummy key\n")
    cordon.write("input", "hello\n")
    done = cordon.use(provider).sh(JOB, key, env={"API_TOKEN": "a dummy token"}, timeout=240).expect(3)
    is_held = "guarded_workspace" not in done.result["missing"]
    assert done.stdout.splitlines() == ["no key", "no token", *([] if is_held else ["no hook"])]
    assert is_held == (".git/hooks/pre-commit" in done.stderr and "held" in done.stderr)
    assert done.result["provider"] == provider.name
    assert (cordon.workspace / "output").read_text() == "HELLO\n"
    assert not (cordon.workspace / ".git/hooks/pre-commit").exists()


def test_a_container(cordon, engine, container_provider):
    run_job(cordon, engine.provider(container_provider))


def test_a_compose_stack(cordon, docker_engine):
    stacks.write_stack(cordon, app={"volumes": [".:/src"]})
    run_job(cordon, stacks.provider(docker_engine))
    wait_for(lambda: not stacks.stack_parts(docker_engine), "the stack to go", 120)


def test_a_virtual_machine(cordon, programs):
    with busybox_provider(programs) as qemu:
        run_job(cordon, qemu)


@pytest.mark.as_root
def test_an_ssh_host(cordon, programs):
    with ssh_host(programs, "alpha") as alpha:
        register(cordon, alpha)
        run_job(cordon, Provider("native", ["--on", "alpha"]))
        await_clean(alpha)


def test_a_pod(cordon):
    with cluster.cluster() as running:
        run_job(cordon, running.provider())
        wait_for(lambda: not running.pods(), "the pod to be removed", 60)
