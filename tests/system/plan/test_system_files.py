"""The system's own files serve their programs inside as they do outside."""

import os
import shutil

import pytest

from support.build import unavailable


@pytest.mark.parametrize("command", ["dpkg -s libc6", "ls /var/cache/man /var/lib/apt"])
def test_the_public_databases_can_be_read(cordon, command):
    outside = cordon.outside(*command.split()) if shutil.which(command.split()[0]) else None
    if not outside or outside.returncode:
        unavailable(f"`{command}` does not work on this host")
    assert cordon.run(*command.split()).ok().stdout == outside.stdout


@pytest.fixture
def system_ssh(cordon):
    """Root's /etc/ssh, with a config whose included file includes another through a link."""
    if os.geteuid() != 0 or not shutil.which("ssh"):
        unavailable("this takes ssh, and root to make root's files")
    folder = cordon.root / "ssh"
    (folder / "ssh_config.d").mkdir(parents=True)
    (folder / "ssh_config").write_text("Include /etc/ssh/ssh_config.d/*.conf # the site's\n")
    (folder / "ssh_config.d/site.conf").write_text('Port 2222\n  include="a link"\r\n')
    (folder / "a link").symlink_to("policy")
    (folder / "policy").write_text("User deploy\n")
    cordon.degrade("bind", folder, "/etc/ssh")
    return folder


def test_ssh_takes_the_config_files_that_the_systems_includes(cordon, system_ssh):
    assert {"port 2222", "user deploy"} <= set(cordon.run("ssh", "-G", "a.test").ok().stdout.splitlines())


def test_an_included_ssh_config_that_is_closed_or_denied_stays_so(cordon, system_ssh):
    (system_ssh / "ssh_config.d/secret.conf").write_text("# dummy-secret\n")
    (system_ssh / "ssh_config.d/secret.conf").chmod(0o600)
    done = cordon.sh("cat /etc/ssh/ssh_config.d/* /etc/ssh/policy", flags=["--deny", "/etc/ssh/policy"])
    assert done.stdout.startswith("Port 2222")
    assert "dummy-secret" not in done.stdout and "deploy" not in done.stdout
