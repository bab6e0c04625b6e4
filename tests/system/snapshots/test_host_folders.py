"""Snapshots of sandboxes that write the host's folders: a fork writes none, and can be committed."""

import os
import shutil

import pytest

from support.exact_trees import differences, exact_tree
from support.sandboxes import Sandbox
from support.snapshots import Fork, restore, snapshot, stored
from support.stages import changes, commit_all


def later(cordon, script):
    """On the host, in a later tick of the clock that stamps files."""
    cordon.outside("sh", "-ec", f"sleep 0.02; {script}").ok()


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]


@pytest.mark.parametrize("flags", [[], ["--stage"], ["--nested"]], ids=["direct", "staged", "nested"])
def test_what_is_written_after_a_snapshot_does_not_show_in_it(cordon, flags):
    cordon.write("by_host", "before\n")
    parent = Sandbox(cordon, *flags)
    parent.sh("echo before >by_parent").ok()
    report = snapshot(parent)
    parent.sh("echo after >by_parent; touch new").ok()
    later(cordon, "echo after >by_host; touch newer")
    before = exact_tree(cordon.workspace)
    restored = restore(cordon, report)
    assert restored.sh("ls; cat *; rm by_host; touch own").ok().stdout == "by_host\nby_parent\nbefore\nbefore\n"
    restored("destroy").ok()
    assert not differences(exact_tree(cordon.workspace), before)


@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["direct", "staged"])
def test_the_fork_that_won_is_committed_with_all_that_led_to_it(cordon, flags):
    for name in ("edited", "removed/file", "moved/file"):
        cordon.write(name, f"{name}\n")
    commit_all(cordon)
    parent = Sandbox(cordon, *flags)
    parent.sh("echo parent >>edited; echo parent >parents").ok()
    child = Fork(parent)
    child.sh("echo child >>edited; rm -r removed; git mv moved renamed").ok()
    winner, loser = Fork(child), Fork(child)
    winner.sh("echo winner >>edited; git add -A; git commit -qm winner").ok()
    loser.sh("echo loser >>edited").ok()
    later(cordon, "touch users; git status >/dev/null")
    shown = changes(cordon, winner.id)
    assert shown["edited"] == "modified" and shown["removed/file"] == "deleted" and ("parents" in shown) == bool(flags)

    cordon("destroy", parent.id, child.id, winner.id, loser.id).ok()
    assert changes(cordon, winner.id) == shown
    winner("commit").ok()
    assert (cordon.workspace / "edited").read_text() == "edited\nparent\nchild\nwinner\n"
    assert cordon.git("log", "--format=%s") == "winner\nstart\n"
    assert cordon.git("status", "--porcelain") == "?? users\n"
    assert "edited" in loser("commit").stderr
    assert (cordon.workspace / "edited").read_text().endswith("winner\n")
    for stage in (child, loser):
        stage("discard").ok()
    assert stored(cordon) == []


@pytest.mark.parametrize(
    ("by_host", "conflict"),
    [
        ("echo host >>folder/file", "changed"),
        ("rm folder/file", "deleted"),
        ("rm -r folder; mv older folder", "changed"),
    ],
)
def test_what_the_host_has_changed_since_the_snapshot_is_a_conflict(cordon, by_host, conflict):
    cordon.write("older/file", "older\n")
    later(cordon, "mkdir folder; echo first >folder/file")
    report = snapshot(Sandbox(cordon))
    later(cordon, by_host)
    restored = restore(cordon, report)
    restored.sh("sed -i s/first/fork/ folder/file; touch folder/new").ok()
    restored("destroy").ok()
    conflicts = {change["path"]: change.get("conflict") for change in restored("diff", "--json").json()["changes"]}
    assert conflicts == {"folder/file": conflict, "folder/new": None}
    assert restored("commit").returncode != 0


def test_a_conflict_of_the_parents_stage_is_the_forks_too(cordon):
    cordon.write("file", "first\n")
    parent = Sandbox(cordon, "--stage")
    parent.sh("sed -i s/first/staged/ file; sleep 0.1").ok()
    later(cordon, "rm file")
    fork = Fork(Fork(parent))
    fork("destroy").ok()
    assert changes(cordon, fork.id, field="conflict") == {"file": "deleted"}


def test_a_commit_of_a_fork_holds_what_the_guard_holds(cordon):
    child = Fork(Sandbox(cordon))
    child.sh("echo planted >.git/hooks/pre-commit; touch plain").ok()
    grandchild = Fork(child)
    grandchild.sh("test -s .git/hooks/pre-commit; mkdir .vscode; echo {} >.vscode/tasks.json").ok()
    grandchild("destroy").ok()
    grandchild("commit")
    assert (cordon.workspace / "plain").exists()
    assert not any((cordon.workspace / name).exists() for name in (".git/hooks/pre-commit", ".vscode/tasks.json"))


@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["direct", "staged"])
def test_hidden_and_denied_files_are_in_no_snapshot(cordon, flags):
    hidden = [".ssh/id_ed25519", "private/file", "deep/a.pem", "single"]
    for name in (*hidden, "open"):
        cordon.write(cordon.home / name, f"dummy-contents of {name}")
    cordon.env["CORDON_STATE_DIR"] = str(cordon.home / "state")
    denials = ["--deny", cordon.home / "private", "--deny", "*.pem", "--deny", cordon.home / "single"]
    parent = Sandbox(cordon, "--workspace", cordon.home, *denials, *flags, cwd=cordon.home)
    fork = Fork(parent)
    assert snapshot(parent)["added_bytes"] == 0
    assert fork.sh('cd; cat open "$@" 2>/dev/null; ls state/* 2>/dev/null', *hidden).stdout == "dummy-contents of open"
    copies = [path for path in files_under(cordon.home / "state/snapshots") if path.stat().st_size]
    assert [path.name for path in copies if b"dummy-contents" in path.read_bytes()] == ["open"]


@pytest.mark.as_user
@pytest.mark.skipif(os.geteuid() != 0, reason="it takes a second user")
@pytest.mark.parametrize(
    "script", ["mv folder moved", "mv folder/theirs moved", "chmod 600 folder/theirs; echo more >>folder/theirs"]
)
def test_a_file_that_the_snapshot_could_not_read_outlasts_a_commit(cordon, script):
    theirs = cordon.write("folder/theirs", "unread\n", 0o600)
    os.chown(theirs, cordon.uid + 1, cordon.uid + 1)
    child = Fork(Sandbox(cordon))
    child.sh(f"{script}; touch plain").ok()
    for fork in (Fork(child), child):
        fork("destroy").ok()
        assert "folder/theirs (the sandbox never saw it" in fork("diff").ok().stderr
    child("commit").ok()
    assert theirs.read_text() == "unread\n" and (cordon.workspace / "plain").exists()


def test_grants_and_a_kept_home_become_the_forks_own(cordon):
    granted, mounted = (cordon.mkdir(cordon.root / name) for name in ("granted", "mounted"))
    cordon.outside("git", "init", "-q", granted).ok()
    single = cordon.write(cordon.root / "single", "host\n")
    flags = ["--write", granted, "--mount", f"{mounted}:/mnt/m:rw", "--write", single, "--keep-home", "agent"]
    parent = Sandbox(cordon, *flags)
    places = [f"{granted}/note", f"{granted}/.git/note", "/mnt/m/note", f"{cordon.home}/note"]
    parent.sh('echo parent | tee "$@"', *places).ok()
    fork = Fork(parent)
    assert f"'{granted}' is a private copy" in fork.created.stderr
    assert fork.sh('cat "$@"; echo fork | tee "$@" >/dev/null', *places).ok().stdout == "parent\n" * 4
    assert fork.sh('echo fork >"$1"', single).returncode != 0
    assert Fork(fork).sh('cat "$@"', *places).ok().stdout == "fork\n" * 4
    fork("destroy").ok()
    assert parent.sh('cat "$@"', *places, single).ok().stdout == "parent\n" * 4 + "host\n"


def test_a_writable_grant_within_a_read_only_one_becomes_the_forks_own(cordon):
    outer = cordon.root / "outer"
    note = cordon.write(outer / "read/write/note", "host\n")
    child = Fork(Sandbox(cordon, "--write", outer, "--read", outer / "read", "--write", note.parent))
    child.sh('echo child >>"$1"', note).ok()
    assert Fork(child).sh('cat "$1"', note).ok().stdout == "host\nchild\n"
    assert note.read_text() == "host\n"


def test_a_grant_that_is_given_to_the_fork_is_the_hosts(cordon, parent):
    out = cordon.mkdir(cordon.root / "out")
    Fork(parent, "--write", out).sh('echo result >"$1/file"', out).ok()
    assert (out / "file").read_text() == "result\n"


def test_the_repository_of_a_linked_work_tree_is_staged_too(cordon):
    commit_all(cordon)
    linked = cordon.root / "linked"
    cordon.git("worktree", "add", "-q", linked)
    fork = Fork(Sandbox(cordon, cwd=linked))
    fork.sh("touch new; git add new; git commit -qm fork", cwd=linked).ok()
    assert cordon.git("log", "--format=%s", cwd=linked) == "start\n"
    fork("destroy").ok()
    fork("commit").ok()
    assert cordon.git("log", "--format=%s", cwd=linked) == "fork\nstart\n"


def test_a_snapshot_outlives_its_workspace(cordon):
    cordon.write("file", "kept\n")
    parent = Sandbox(cordon)
    report = snapshot(parent)
    parent("destroy").ok()
    shutil.rmtree(cordon.workspace)
    assert "make that folder again" in cordon("create", "--from", report["id"], cwd=cordon.root).expect(125).stderr
    cordon.mkdir(cordon.workspace)
    assert restore(cordon, report, cwd=cordon.root).sh("cat file").ok().stdout == "kept\n"


@pytest.mark.as_root
def test_roots_fork_of_another_users_workspace_commits_as_that_user(cordon):
    cordon.write("file", "first\n")
    cordon.outside("chown", "-R", "54321:54322", ".").ok()
    child = Fork(Sandbox(cordon))
    child.sh("echo child >>file; mkdir new; touch new/file").ok()
    grandchild = Fork(child)
    grandchild.sh("echo grandchild >>new/file").ok()
    grandchild("destroy").ok()
    grandchild("commit").ok()
    assert (cordon.workspace / "new/file").read_text() == "grandchild\n"
    assert {entry.owner for entry in exact_tree(cordon.workspace).values()} == {(54321, 54322)}


def test_a_stage_that_is_a_copy_is_refused(cordon):
    assert "--stage-method overlay" in Sandbox(cordon, "--stage-method", "copy")("fork").expect(125).stderr
