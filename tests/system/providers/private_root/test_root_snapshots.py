"""Snapshots and forks of a private root, whose files have several owners."""

import os

import pytest

from support.sandboxes import Sandbox
from support.snapshots import Fork, listed, restore, snapshot, stored

CHANGE = """touch own; sudo sh -ec 'mkdir -m 700 /app; echo new >/app/file; chown 123:456 /app/file; chmod 0 /app/file
            echo changed >/etc/debian_version; rm /usr/bin/yes; mv /etc/skel /etc/moved'"""
CHECK = (
    "sudo stat -c '%u:%g %a' /app/file own; sudo cat /app/file /etc/debian_version; ls -A /usr/bin/yes /etc/moved 2>&1"
)


@pytest.mark.parametrize("flags", [["--empty-workspace"], []], ids=["empty", "the host's workspace"])
def test_a_private_root_comes_along_with_its_owners(host, flags):
    parent = Sandbox(host, *flags)
    parent.sh(CHANGE).ok()
    expected = parent.sh(CHECK).stdout
    assert expected.startswith("123:456 0\n1000:1000 644\nnew\nchanged\n")
    fork = Fork(parent)
    assert fork.sh(CHECK).stdout == expected
    fork.sh("sudo mv /app /application; touch more").ok()
    assert Fork(fork).sh("ls more; sudo cat /application/file").ok().stdout == "more\nnew\n"
    assert not (host.workspace / "more").exists()


def test_layers_that_other_ids_own_are_verified_and_removed(host):
    parent = Sandbox(host, "--empty-workspace")
    parent.sh(CHANGE).ok()
    report = snapshot(parent)
    assert snapshot(parent)["added_bytes"] == 0
    host("snapshots", "verify", report["id"]).ok()
    restored = restore(host, report)
    host("snapshots", "remove", *(each["id"] for each in listed(host))).ok()
    assert restored.sh("sudo cat /app/file").ok().stdout == "new\n"
    restored("destroy").ok()
    assert listed(host) == [] and stored(host) == []


def test_a_files_capabilities_give_nothing_and_are_not_stored(host):
    """Whoever joins sudo's namespace without sudo has every capability there, and so can mark the sandbox's files."""
    script = """if True:
        import ctypes, os, shutil, struct
        assert ctypes.CDLL(None).setns(os.open("/dev/.root/namespace", os.O_RDONLY), 0x10000000) == 0
        os.setresgid(0, 0, 0), os.setresuid(0, 0, 0)
        for path in "/marked", "/home/user/marked":
            shutil.copy("/bin/grep", path)
            os.setxattr(path, "security.capability", struct.pack("<5I", 0x02000001, 1 << 21, 0, 0, 0))"""
    parent = Sandbox(host, "--empty-workspace")
    parent.exec("/usr/bin/python3", "-c", script).ok()
    assert int(parent.exec("/marked", "CapPrm", "/proc/self/status").ok().stdout.split()[1], 16) == 0
    snapshot(parent)
    marked = list((host.state / "snapshots").rglob("marked"))
    assert len(marked) == 2 and not any("security.capability" in os.listxattr(path) for path in marked)


def test_a_link_in_the_way_of_a_mount_leads_nowhere(host):
    target = host.mkdir(host.root / "target")
    shown = host.write(host.root / "shown/file", "shown").parent
    parent = Sandbox(host, "--empty-workspace")
    parent.sh('sudo ln -s "$1" /planted', target).ok()
    fork = Fork(parent, "--mount", f"{shown}:/planted/deep/shown")
    assert fork.sh("cat /planted/deep/shown/file").ok().stdout == "shown"
    assert list(target.iterdir()) == []
