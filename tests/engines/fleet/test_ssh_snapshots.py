"""Snapshots and forks of sandboxes on an ssh host, which keeps their files."""

import pytest

from support import ssh_fixtures
from support.sandboxes import Sandbox
from support.snapshots import Fork, listed, restore, snapshot, stored
from support.stages import changes

pytestmark = pytest.mark.as_root
hosts, alpha = ssh_fixtures.hosts, ssh_fixtures.alpha


def on_host(host):
    return sorted(path.name for path in host.home.glob("**/snapshots/*/*") if path.parent.name in ("layers", "pending"))


def test_a_snapshot_stays_on_its_host_and_outlives_its_sandbox(cordon, alpha):
    for name in ("early", "late", "hosts"):
        cordon.write(name, "old\n")
    granted = cordon.write(cordon.root / "data/file", "granted\n")
    box = Sandbox(cordon, "--on", "alpha", "--stage", "--read", granted.parent, "--env", "KEPT=yes")
    box.sh("echo new >early; echo tmp >/tmp/file; echo home >~/file").ok()
    report = snapshot(box, "--name", "built")
    assert (report["host"], report["name"], report["has_processes"]) == ("alpha", "built", False)
    assert "built" in box("snapshot", "--name", "built").expect(125).stderr
    assert on_host(alpha)
    assert not stored(cordon)
    box("destroy").ok()
    cordon("discard", box.id).ok()
    cordon.write("hosts", "the host's\n")
    assert [each["id"] for each in listed(cordon)] == [report["id"]]
    cordon("snapshots", "verify", "built").ok()

    one, other = Sandbox(cordon, "--from", "built"), restore(cordon, report, "--on", "alpha")
    one.sh("echo new >late; echo changed >/tmp/file").ok()
    script = 'cat early late hosts /tmp/file ~/file "$1"; echo $KEPT'
    assert other.sh(script, granted).ok().stdout == "new\nold\nold\ntmp\nhome\ngranted\nyes\n"
    child = Fork(one)
    assert child.record()["host"] == "alpha"
    assert child.sh(script, granted).ok().stdout == "new\nnew\nold\nchanged\nhome\ngranted\nyes\n"
    for place in ("local", "beta"):
        assert "is on the host 'alpha'" in cordon("create", "--from", "built", "--on", place).expect(125).stderr
    cordon("snapshots", "remove", "built").ok()
    for each in (one, other, child):
        each("destroy").ok()
    assert changes(cordon, child.id) == {"early": "modified", "late": "modified"}
    cordon("commit", child.id).ok()
    assert [(cordon.workspace / name).read_text() for name in ("late", "hosts")] == ["new\n", "the host's\n"]
    assert not [*listed(cordon), *stored(cordon), *on_host(alpha), *cordon.state.glob("ssh/*.policy")]


def test_a_snapshot_is_kept_until_its_host_has_removed_it(cordon, alpha):
    box = Sandbox(cordon, "--on", "alpha", "--empty-workspace")
    box.sh("echo kept >file").ok()
    report = snapshot(box)
    assert Fork(box).sh("cat file").ok().stdout == "kept\n"
    alpha.install(present=False)
    assert "alpha" in cordon("snapshots", "remove", report["id"]).expect(125).stderr
    alpha.install()
    assert restore(cordon, report).sh("cat file").ok().stdout == "kept\n"
    cordon("snapshots", "remove", report["id"]).ok()
    assert not listed(cordon)
