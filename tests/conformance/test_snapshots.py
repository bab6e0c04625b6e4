"""Snapshots and forks, on each provider."""

import pytest

from support.sandboxes import Sandbox
from support.snapshots import Fork, listed, restore, snapshot

WRITE = 'echo "$1" >note; echo "$1" >/tmp/note; echo "$1" >~/note'
READ = "cat note /tmp/note ~/note"


@pytest.mark.core
@pytest.mark.declares("snapshots")
def test_a_snapshot_has_all_that_was_written_and_its_forks_are_independent(box):
    parent = Sandbox(box, "--empty-workspace", "--env", "KEPT=yes")
    parent.sh(WRITE, "first").ok()
    report = snapshot(parent)
    parent.sh(WRITE, "second").ok()
    restored, fork = restore(box, report), Fork(parent)
    assert restored.sh(f"{READ}; echo $KEPT").ok().stdout == "first\n" * 3 + "yes\n"
    assert fork.sh(READ).ok().stdout == "second\n" * 3
    for sandbox in (restored, fork):
        sandbox.sh(WRITE, sandbox.id).ok()
    assert [each.sh(READ).ok().stdout for each in (parent, restored, fork)] == [
        f"{text}\n" * 3 for text in ("second", restored.id, fork.id)
    ]


@pytest.mark.declares("snapshots")
def test_a_snapshot_says_truly_whether_processes_come_along(box):
    parent = Sandbox(box, "--empty-workspace")
    parent.sh("sleep 600 >/dev/null 2>&1 & echo $! >pid").ok()
    is_running = 'grep -q 600 "/proc/$(cat pid)/cmdline"'
    parent.sh(is_running).ok()
    report = snapshot(parent)
    assert (restore(box, report).sh(is_running).returncode == 0) == report["has_processes"]


@pytest.mark.declares("snapshots")
def test_a_fork_never_writes_the_workspace_of_the_host(box):
    note = box.write("note", "host\n")
    fork = Fork(Sandbox(box))
    assert fork.sh("cat note; echo fork >note; cat note").ok().stdout == "host\nfork\n"
    fork("destroy").ok()
    assert note.read_text() == "host\n"


def test_a_provider_without_snapshots_refuses_them_and_the_sandbox_goes_on(box, declared):
    if "snapshots" in declared:
        pytest.skip("it declares snapshots")
    sandbox = Sandbox(box)
    for verb in ("snapshot", "fork"):
        refused = sandbox(verb).expect(125)
        assert refused.stdout == "" and "has no snapshots here: " in refused.stderr
    assert sandbox.sh("echo alive").ok().stdout == "alive\n"
    assert listed(box) == []
