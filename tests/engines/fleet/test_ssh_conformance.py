"""The conformance suite, with every sandbox on a real sshd host."""

import contextlib
import json
import shutil
import subprocess

from support import Provider, need_program, run_conformance, seconds, wait_for
from support.ssh_fixtures import await_clean
from support.ssh_hosts import ssh_host

# These expect the sandbox to have something of the caller's that on a host is the host's own.
ONLY_HERE = [
    "test_the_usual_ports_can_be_allowed",  # the upstream proxy in its environment
    "cargo",  # a toolchain in its home
    "test_process_substitution_and_the_cpu_count_are_as_outside",  # its uid
]


@contextlib.contextmanager
def provider_on(host):
    """The suite's own servers are to be the host's, so it runs in the host's network. One connection serves it all."""
    ssh_config, config, socket = (host.folder / name for name in ("ssh_config", "config.yaml", "shared"))
    ssh_config.write_text(f"ControlPath {socket}\n{host.ssh_config(port=22)}")
    keys = {"ssh": f"{host.name}.test", "ssh_config": str(ssh_config), "timeout": f"{seconds(60):g}s"}
    config.write_text(json.dumps({"hosts": {host.name: keys}}))
    with host.network(), subprocess.Popen([need_program("ssh"), "-F", ssh_config, "-MNn", keys["ssh"]]) as master:
        try:
            wait_for(socket.exists, "the shared connection")
            yield Provider("native", ["--on", host.name], {"CORDON_CONFIG": str(config)}, live_workspace=False)
        finally:
            master.kill()


def test_the_conformance_suite_passes_over_ssh(programs):
    with ssh_host(programs, "alpha") as alpha, provider_on(alpha) as provider:
        chosen = ["-m", "not local", "-k", f"native and not ({' or '.join(ONLY_HERE)})"]
        print(run_conformance(provider, "-n", "2", *chosen, time_scale=seconds(2)))
        wait_for(lambda: not alpha.processes(), "the host's processes to end", 60)
        # A test that ends during a run kills its link too, so the host keeps that copy, as for any lost link.
        for mark in alpha.home.glob(".local/share/cordon/work/*/kept"):
            if mark.with_name("expires").exists():
                shutil.rmtree(mark.parent)
        await_clean(alpha)
