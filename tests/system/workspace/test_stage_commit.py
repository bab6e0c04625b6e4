"""Committing a stage: conflicts, what is held back, git, and failures half way."""

import itertools
import os
import random
import shutil
import sys

import pytest

from support import Cordon
from support.stages import METHODS, changes, commit_all, stage, stage_around, waiting
from support.trees import snapshot

each_method = pytest.mark.parametrize("method", METHODS)

CONFLICTS = {
    "both edit": ("echo stage >d/f", "echo host >d/f", "d/f"),
    "an edit that keeps size and time": ("echo stage >d/f", "cp -p d/f t; echo new >d/f; touch -r t d/f; rm t", "d/f"),
    "the host deletes": ("echo stage >>d/f", "rm d/f", "d/f"),
    "the stage deletes": ("rm d/f", "echo host >d/f", "d/f"),
    "both create": ("echo stage >new", "echo host >new", "new"),
    "the host fills a deleted folder": ("rm -r d", "echo host >d/new", "d"),
    "the host deletes the folder": ("echo stage >d/new", "rm -r d", "d"),
    "the host links the folder out": ("echo stage >d/new", "mv d ../outside; ln -s ../outside d", "d"),
}


@pytest.mark.once
@each_method
@pytest.mark.parametrize("during", [True, False], ids=["during", "after"])
@pytest.mark.parametrize("case", CONFLICTS)
def test_a_conflict_is_named_and_nothing_changes(cordon, method, during, case):
    inside, on_host, path = CONFLICTS[case]
    cordon.write("d/f", "old\n")
    if during:
        stage_id = stage_around(cordon, f"{inside}; echo 1 >other", on_host, method)
    else:
        stage_id = stage(cordon, f"{inside}; echo 1 >other", method=method)
        cordon.outside("sh", "-ec", f"sleep 0.02; {on_host}").ok()
    before = snapshot(cordon.root, without=["state"])
    assert f"'{path}" in cordon("commit", stage_id).expect(125).stderr
    assert snapshot(cordon.root, without=["state"]) == before
    cordon("commit", stage_id, "other").ok()
    assert (cordon.workspace / "other").exists() and waiting(cordon) == [stage_id]


@pytest.mark.once
@each_method
def test_the_hosts_other_work_is_no_conflict_and_is_kept(cordon, method):
    for name in ("d/mine", "d/theirs", "d/moved", "d/both-delete", "d/touched"):
        cordon.write(name, name)
    script = "echo stage >d/mine; mv d/moved d/here; rm d/both-delete; touch d/touched; echo same >same"
    stage_id = stage_around(cordon, script, "echo host >d/theirs; echo host >d/new; rm d/both-delete", method)
    cordon.write("d/touched", "host\n")
    cordon.write("same", "same\n")
    cordon("commit", stage_id).ok()
    assert {path: contents for path, (_, contents) in snapshot(cordon.workspace / "d").items()} == {
        "mine": b"stage\n",
        "here": b"d/moved",
        **dict.fromkeys(("theirs", "new", "touched"), b"host\n"),
    }


@pytest.mark.once
def test_force_lets_the_stage_win_but_follows_no_link(cordon):
    cordon.write("file", "old")
    cordon.mkdir("d")
    stage_id = stage(cordon, "echo stage >file; echo stage >d/new")
    cordon.outside("sh", "-ec", "echo host >file; mv d ../outside; ln -s ../outside d").ok()
    assert changes(cordon, stage_id, field="conflict") == {"file": "changed", "d/new": "deleted"}
    cordon("commit", stage_id, "--force").expect(125)
    assert snapshot(cordon.root / "outside") == {} and (cordon.workspace / "file").read_text() == "host\n"
    cordon("commit", stage_id, "--force", "file").ok()
    assert (cordon.workspace / "file").read_text() == "stage\n"


@pytest.mark.once
def test_paths_commit_a_part_and_leave_the_rest(cordon):
    cordon.write("old/a")
    cordon.write("old/b")
    stage_id = stage(cordon, "mkdir -p new/deep; touch new/deep/a new/b new.txt; rm -r old")
    for path in ("missing", "../elsewhere", "new/de"):
        assert "no change at" in cordon("commit", stage_id, "new.txt", path).expect(125).stderr
    assert cordon("commit", stage_id, "a", "../new/deep/a", "--json", cwd=cordon.workspace / "old").json()["staged"]
    assert sorted(snapshot(cordon.workspace)) == ["new", "new/deep", "new/deep/a", "old", "old/b"]
    cordon.write("new/deep/a", "edited since")
    assert changes(cordon, stage_id) == {"new/b": "added", "new.txt": "added", "old": "deleted", "old/b": "deleted"}
    assert not cordon("commit", stage_id, "new", "new.txt", "old", "--json", cwd=cordon.root).json()["staged"]
    assert sorted(snapshot(cordon.workspace)) == ["new", "new.txt", "new/b", "new/deep", "new/deep/a"]


@each_method
def test_protected_paths_are_held_back_and_listed(cordon, method):
    cordon.git("init", "-q", "vendor/old")
    policy = cordon.write("policy.yaml", "protect: [later, etc/settings]\n")
    before = snapshot(cordon.workspace, without=())
    planted = [".git/hooks/pre-commit", ".git/config", ".git/commondir", ".git/config.worktree", "policy.yaml", "later"]
    planted += ["vendor/old/.git/hooks/post-merge", "vendor/old/.git/config", "new/.git/config", "new/.git/hooks/x"]
    planted += ["bare/config", "pointer/.git", "upper/.GIT/Config", ".git/objects/info/alternates"]
    script = """git init -q new; git init -q --bare bare; mkdir -p pointer upper/.GIT .git/objects/info; ln -s new etc
                for path; do echo planted >>$path; done; echo fine >fine"""
    stage_id = stage(cordon, script, *planted, method=method, flags=["--policy", policy])
    assert "planted" not in cordon("diff", stage_id).ok().stdout
    said = cordon("commit", stage_id).ok().stderr
    after = snapshot(cordon.workspace, without=())
    for path in (*planted, "etc"):
        assert f"held back: {path} " in said and after.get(path) == before.get(path)
    assert "fine" in after and "new/.git/HEAD" in after


@pytest.mark.once
def test_a_repository_is_not_completed_around_a_config_planted_earlier(cordon):
    cordon("commit", stage(cordon, "mkdir x; echo planted >x/config")).ok()
    cordon("commit", stage(cordon, "mkdir x/objects x/refs; echo 'ref: refs/heads/main' >x/HEAD")).ok()
    assert os.listdir(cordon.workspace / "x") == ["config"]


@pytest.mark.once
@each_method
@pytest.mark.parametrize("script", ["rm -rf .git", "mv .git moved", "rm -rf .git; ln -s moved .git"])
def test_the_repository_is_never_half_removed(cordon, method, script):
    commit_all(cordon)
    before = snapshot(cordon.workspace / ".git")
    assert "held back: .git " in cordon("commit", stage(cordon, script, method=method)).ok().stderr
    assert snapshot(cordon.workspace / ".git") == before


@pytest.mark.once
def test_unprotect_lets_a_protected_path_through(cordon):
    script = "git remote add origin https://example.com/x; touch .git/hooks/planted"
    cordon("commit", stage(cordon, script, flags=["--unprotect", ".git/config"])).ok()
    assert cordon.git("remote") == "origin\n" and not (cordon.workspace / ".git/hooks/planted").exists()


@each_method
def test_nothing_setuid_special_or_too_deep_is_made(cordon, method):
    script = "echo 1 >tool; chmod 6755 tool; mkfifo fifo; mkdir -p $1"
    stage_id = stage(cordon, script, "d/" * 300, method=method)
    assert changes(cordon, stage_id, "held_back", "reason") == {"fifo": "special_file", "d/" * 255 + "d": "too_deep"}
    cordon("commit", stage_id).ok()
    assert (cordon.workspace / "tool").stat().st_mode == 0o100755 and not (cordon.workspace / "fifo").exists()


@each_method
def test_closed_files_and_folders_arrive_with_their_modes(cordon, method):
    cordon.write("cache/old", "old").parent.chmod(0o555)
    script = "chmod u+w cache; mv cache/old cache/new; chmod u-w cache; mkdir shut; echo 1 >shut/f; chmod 0 shut/f shut"
    stage_id = stage(cordon, script, method=method)
    assert "+1\n" in cordon("diff", stage_id).ok().stdout
    cordon("commit", stage_id).ok()
    assert [(cordon.workspace / name).stat().st_mode for name in ("cache", "shut")] == [0o40555, 0o40000]
    assert os.listdir(cordon.workspace / "cache") == ["new"]
    assert (cordon.workspace / "shut").stat().st_uid == cordon.uid


@pytest.mark.once
def test_a_hard_link_to_a_file_outside_is_not_written_through(cordon):
    outside = cordon.write(cordon.root / "outside", "old")
    os.link(outside, cordon.workspace / "file")
    cordon("commit", stage(cordon, "echo new >file; chmod +x file")).ok()
    assert (outside.read_text(), outside.stat().st_mode) == ("old", 0o100644)


@each_method
@pytest.mark.parametrize("layout", ["plain", "linked"])
def test_git_commits_arrive_whole(cordon, method, layout):
    cordon.write("file", "old\n")
    commit_all(cordon)
    repository = cordon.workspace / ".git"
    if layout == "linked":
        cordon.git("worktree", "add", "-q", "../linked")
        cordon.workspace = cordon.root / "linked"
    before = snapshot(repository)
    script = "echo new >file; git commit -qam inside; git gc -q; git config core.pager planted"
    stage_id = stage(cordon, script, method=method)
    assert snapshot(repository) == before
    assert ".git" not in cordon("diff", stage_id).ok().stdout
    cordon("commit", stage_id, "file").ok()
    assert snapshot(repository) == before
    cordon("commit", stage_id, ".git/refs").ok()
    assert cordon.git("log", "--format=%s") == "inside\nstart\n" and cordon.git("status", "--short") == ""
    cordon.git("fsck", "--strict")
    assert snapshot(repository)["config"] == before["config"]


@pytest.mark.once
@each_method
@pytest.mark.parametrize("version", ["2", "4"])
def test_a_look_at_the_repository_is_neither_a_change_nor_a_conflict(cordon, method, version):
    cordon.write("folder/file", "old\n")
    cordon.write("folder/other", "old\n")
    commit_all(cordon)
    cordon.git("update-index", "--index-version", version)
    look = 'touch -d "@$(($(date +%s) - 9))" folder/other; git status >/dev/null'
    assert changes(cordon, stage(cordon, look, method=method)) == {}
    stage_id = stage_around(cordon, "echo new >folder/file; git commit -qam inside", look, method)
    cordon.outside("sh", "-ec", "touch -d @1000 folder/other; git status").ok()
    cordon("commit", stage_id).ok()
    assert cordon.git("log", "-1", "--format=%s") == "inside\n" and cordon.git("status", "--short") == ""


@pytest.mark.once
def test_a_commit_or_a_running_git_on_the_host_keeps_the_staged_one_out(cordon):
    commit_all(cordon)
    stage_id = stage(cordon, "echo 1 >file; git add file; git commit -qm inside; touch .git/HEAD.lock")
    assert changes(cordon, stage_id, "held_back", "reason") == {".git/HEAD.lock": "lock_file"}
    lock = cordon.write(".git/index.lock")
    assert "git is at work" in cordon("commit", stage_id).expect(125).stderr
    lock.unlink()
    commit_all(cordon, "on the host")
    before = snapshot(cordon.workspace, without=())
    assert "refs/heads/main" in cordon("commit", stage_id).expect(125).stderr
    assert snapshot(cordon.workspace, without=()) == before


@pytest.mark.once
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("calls", ["renameat,renameat2", "fsync", "unlinkat", "mkdirat,symlinkat,linkat,fchmod"])
def test_a_commit_is_all_or_nothing_wherever_it_fails(cordon, fault, calls):
    script = "echo new >f; rm gone; rm -r swapped; ln -s f swapped; mkdir -p n/n; echo 1 >n/n/n; chmod 700 d; : >d/new"

    def begin():
        cordon.outside("sh", "-ec", "rm -rf ./*; echo old >f; : >gone; mkdir swapped d; : >swapped/inner").ok()
        return snapshot(cordon.workspace), stage(cordon, script)

    old, stage_id = begin()
    cordon("commit", stage_id).ok()
    new = snapshot(cordon.workspace)
    for call in calls.split(","):
        _, stage_id = begin()
        for count in itertools.count(1):
            log = cordon.root / "strace.log"
            tracer = ["strace", "-o", log, "-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={count}"]
            done = cordon.outside(*tracer, cordon.program, "commit", stage_id, env=cordon.traceable)
            if "nothing was committed" in done.stderr:
                assert snapshot(cordon.workspace) == old, done
            still_staged = waiting(cordon)
            assert snapshot(cordon.workspace) == (old if still_staged else new), done
            if "INJECTED" not in log.read_text() and "SIGKILL" not in log.read_text():
                assert done.returncode == 0 and (count > 1 or call == "renameat2"), done
                break
            if count == 12 and call == "unlinkat":
                break  # The rest only remove the stage's own folder.
            if not still_staged:
                _, stage_id = begin()
    assert snapshot(cordon.state / "stages").keys() == {"pending"}


@pytest.mark.once
def test_undoing_a_killed_commit_spares_what_was_edited_since(cordon):
    cordon.write("edited", "old")
    stage_id = stage(cordon, "echo new >edited; echo new >later; touch -d @1000 edited")
    killer = ["strace", "-o", "/dev/null", "-P", "later", "-e", "inject=renameat,renameat2:signal=KILL"]
    cordon.outside(*killer, cordon.program, "commit", stage_id)
    assert (cordon.workspace / "edited").read_text() == "new\n"
    cordon.write("edited", "my own work")
    assert changes(cordon, stage_id, field="conflict") == {"edited": "changed", "later": None}
    assert snapshot(cordon.workspace) == {"edited": ("0o100644", b"my own work")}


@pytest.mark.as_root
def test_a_full_disk_changes_nothing(cordon):
    script = """mount -t tmpfs -o size=1m none "$PWD"; cd "$PWD"; echo old >a; head -c 600k /dev/zero >filler
        "$1" run --stage --name work -- sh -c 'echo new >a; head -c 600k /dev/urandom >z'
        ! "$1" commit work || exit 9; ls -A; cat a; rm filler; "$1" commit work; ls -A; cat a"""
    done = cordon.outside("unshare", "-m", "sh", "-ec", script, "sh", cordon.program).ok()
    assert done.stdout.split() == ["a", "filler", "old", "a", "z", "new"]
    assert "nothing was committed" in done.stderr and "No space left" in done.stderr


@pytest.mark.as_root
def test_a_folder_that_the_user_cannot_empty_stops_the_commit(programs, user):
    with Cordon.world(programs, "user") as cordon:
        os.chown(cordon.write("build/out/file").parent, 0, 0)
        before = snapshot(cordon.workspace)
        stage_id = stage(cordon, "rm -r build; touch new", method="copy")
        assert "cannot remove 'build/out'" in cordon("commit", stage_id).expect(125).stderr
        assert snapshot(cordon.workspace) == before


OPERATIONS = """
import os, random, shutil, sys
rng = random.Random(int(sys.argv[1]))

def pick():
    return "/".join(rng.choice("abc") for _ in range(rng.choice([1, 2, 2, 3, 3])))

def write(path, mode):
    with open(path, mode) as file:
        file.write(rng.choice([b"same\\n", b"", rng.randbytes(rng.randrange(1, 9000))]))

def make(path):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    write(path, "wb")

operations = [
    make, make, make,
    lambda path: write(path, "ab"),
    lambda path: os.truncate(path, rng.randrange(50)),
    lambda path: os.makedirs(path),
    lambda path: os.symlink(rng.choice(["a", "b/c", "missing"]), path),
    lambda path: os.chmod(path, rng.choice([0o700, 0o755, 0o750] if os.path.isdir(path) else [0o600, 0o644, 0o755])),
    lambda path: os.rename(path, pick()),
    lambda path: os.rename(path, pick()),
    os.unlink, os.rmdir, os.utime, shutil.rmtree,
]
for _ in range(int(sys.argv[2])):
    try:
        rng.choice(operations)(pick())
    except OSError as error:
        print(error.errno)
"""


@each_method
@pytest.mark.parametrize("seed", range(int(os.environ.get("CORDON_TEST_SEEDS", "6"))))
def test_random_operations_give_the_same_tree_staged_as_done_directly(cordon, method, seed):
    python = [shutil.which("python3", path=cordon.env["PATH"]) or sys.executable, "-Sc", OPERATIONS]
    cordon.outside(*python, seed + 1000, 120).ok()
    direct = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "direct", symlinks=True))
    errors = cordon.outside(*python, seed, 60, cwd=direct).ok().stdout
    done = cordon.run(*python, seed, 60, flags=["--stage", "--stage-method", method]).ok()
    assert done.stdout == errors
    paths = list(changes(cordon, done.result["stage"]))
    if seed % 2 and len(paths) > 1:
        cordon("commit", done.result["stage"], random.Random(seed).choice(paths)).ok()
    for stage_id in waiting(cordon):
        cordon("commit", stage_id).ok()
    assert snapshot(cordon.workspace) == snapshot(direct)
