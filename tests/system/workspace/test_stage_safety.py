"""A commit loses nothing of the host's: not after a crash, a move, a race, or under a program that is at work."""

import contextlib
import fcntl
import os
import shutil
import signal
import sqlite3
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.sandboxes import Sandbox
from support.stages import METHODS, changes, commit_all, stage, stage_around, waiting
from support.trees import snapshot
from support.waiting import read_line, wait_for

each_method = pytest.mark.parametrize("method", METHODS)


def contents(cordon):
    return {path: held for path, (_, held) in snapshot(cordon.workspace).items() if held is not None}


def held(cordon, stage_id):
    return changes(cordon, stage_id, "held_back", "reason")


def commit_with(cordon, stage_id, *strace_flags):
    tracer = ["strace", "-o", "/dev/null", *strace_flags]
    return cordon.outside(*tracer, cordon.program, "commit", stage_id, env=cordon.traceable)


# Crashes.


def killed_stage(cordon, script, method):
    process = cordon.start_sh(f"set -e; {script}; echo ready; cat", flags=["--stage", "--stage-method", method])
    assert read_line(process.stdout) == "ready"
    process.kill()
    process.wait()
    (stage_id,) = waiting(cordon)
    return stage_id, cordon.state / "stages" / stage_id / "0/tree"


@pytest.mark.once
@each_method
def test_a_stage_that_was_not_sealed_neither_empties_nor_deletes(cordon, method):
    before = dict.fromkeys(("edited", "emptied", "moved", "untouched"), b"old\n")
    for name, text in before.items():
        cordon.write(name, text)
    stage_id, tree = killed_stage(cordon, "echo new | tee edited emptied added >/dev/null; mv moved lost", method)
    (tree / "emptied").write_bytes(b"")
    for name in ("lost", "untouched"):
        (tree / name).unlink(missing_ok=True)
    assert "not sealed" in cordon("commit", stage_id).expect(125).stderr
    assert contents(cordon) == before
    assert changes(cordon, stage_id, field="conflict") == {"added": None, "edited": "unsealed"}
    assert held(cordon, stage_id).items() >= {"emptied": "unsealed", "moved": "unsealed"}.items()
    cordon("commit", stage_id, "--force").ok()
    assert contents(cordon) == before | {"added": b"new\n", "edited": b"new\n"}


@pytest.mark.as_root
@each_method
@pytest.mark.parametrize("sealed", [True, False], ids=["ended", "running"])
def test_a_power_cut_keeps_a_sealed_stage_whole_and_the_host_safe(cordon, method, sealed):
    """The state folder is on a disk image, and a copy of the image has only what had been flushed."""
    if not os.path.exists("/dev/loop-control") or not shutil.which("mkfs.ext4", path=cordon.env["PATH"]):
        pytest.skip("it takes a loop device and mkfs.ext4")
    for name in ("edited", "untouched"):
        cordon.write(name, "old\n")
    script = """mkdir ../state; truncate -s 32M ../disk; mkfs.ext4 -q ../disk; mount -o loop ../disk ../state
        chmod 700 ../state; mkfifo ../hold; cut() { cp ../disk ../cut; }
        "$1" run --stage-method $2 -- sh -c 'echo new >>edited; echo; read -r _ || :' <../hold | {
            exec 3>../hold; read -r _
            if [ $3 = False ]; then find ../state/stages -maxdepth 2 -type f -exec sync {} +; cut; fi
            exec 3>&-; cat; }
        if [ $3 = True ]; then cut; fi
        umount -l ../state; mount -o loop ../cut ../state
        "$1" commit --force "$(ls ../state/stages | head -1)" """
    cordon.outside("unshare", "-m", "sh", "-ec", script, "sh", cordon.program, method, sealed).ok()
    found = contents(cordon)
    assert found.pop("edited") in ([b"old\nnew\n"] if sealed else [b"old\nnew\n", b"old\n"])
    assert found == {"untouched": b"old\n"}


@pytest.mark.once
def test_a_commit_that_cannot_lock_changes_nothing(cordon):
    for count in range(1, 20):
        stage_id = stage(cordon, f"echo {count} >file")
        log = cordon.root / "strace.log"
        before = contents(cordon)
        done = commit_with(cordon, stage_id, "-o", log, "-y", "-e", f"inject=flock:error=ENOLCK:when={count}")
        if any("/stages>, LOCK_EX" in line and "INJECTED" in line for line in log.read_text().splitlines()):
            break
    else:
        pytest.fail("commits are not locked")
    assert "nothing was committed" in done.expect(125).stderr and "No locks available" in done.stderr
    assert contents(cordon) == before


@pytest.mark.once
@pytest.mark.parametrize(
    ("moment", "happened"), [("flock", False), ("symlinkat", False), ("linkat", True)], ids=["early", "build", "swap"]
)
def test_an_interrupted_commit_says_whether_it_happened(cordon, moment, happened):
    cordon.write("z", "old\n")
    stage_id = stage(cordon, "ln -s z a; echo new >z")
    done = commit_with(cordon, stage_id, "-e", f"inject={moment}:signal=INT:when=1")
    assert ("committed 2 changes" if happened else "nothing was committed: interrupted") in done.stderr
    assert done.returncode == (0 if happened else -signal.SIGINT)
    assert contents(cordon) == ({"a": "z", "z": b"new\n"} if happened else {"z": b"old\n"})


@pytest.mark.as_user
def test_two_commits_at_once_in_a_read_only_folder_both_arrive(cordon):
    folder = cordon.write("closed/old").parent
    folder.chmod(0o555)
    first, second = (stage(cordon, f"chmod u+w closed; echo 1 >closed/{name}; chmod u-w closed") for name in "ab")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(commit_with, cordon, first, "-e", "inject=utimensat:delay_enter=500ms")
        wait_for(lambda: folder.stat().st_mode & 0o200 or slow.done(), "the folder to be opened")
        commit_with(cordon, second, "-e", "inject=utimensat:delay_enter=800ms").ok()
        slow.result().ok()
    assert sorted(os.listdir(folder)) == ["a", "b", "old"] and folder.stat().st_mode == 0o40555


# What the host does meanwhile.


@pytest.mark.once
@each_method
def test_what_the_host_deleted_is_not_brought_back(cordon, method):
    replaced = {
        "d/renamed-over": "sed -i s/old/new/ d/renamed-over",
        "d/made-again": "rm d/made-again; echo new >d/made-again",
        "d/twice": "sed -i s/old/new/ d/twice",
        "d/linked": "echo new >>d/linked",
        "link": "ln -sfn new link",
    }
    for name in ("d/renamed-over", "d/made-again", "d/twice", "d/linked"):
        cordon.write(name, "old\n")
    os.link(cordon.workspace / "d/linked", cordon.root / "elsewhere")
    cordon.symlink("link", "old")
    box = Sandbox(cordon, "--stage-method", method)
    box.sh(f"set -e; {'; '.join(replaced.values())}; echo 1 >d/early; mkdir both; echo 1 >both/mine; sleep 0.05").ok()
    cordon.outside(
        "sh", "-ec", 'rm "$@"; echo 1 >d/hosts; mkdir both; : >both/theirs; sleep 0.02', "sh", *replaced
    ).ok()
    box.sh("sed -i s/new/newer/ d/twice; echo 1 >d/late").ok()
    box("destroy").ok()
    new = dict.fromkeys(("d/early", "d/late", "both/mine"))
    assert changes(cordon, box.id, field="conflict") == dict.fromkeys(replaced, "deleted") | new


@pytest.mark.once
@pytest.mark.parametrize("version", ["2", "4"])
def test_a_tracked_file_that_the_host_deleted_first_is_not_brought_back(cordon, version):
    for name in (f"a/{'long' * 40}", "d/file", "d/final"):
        cordon.write(name, "old\n")
    commit_all(cordon)
    cordon.git("update-index", "--index-version", version)
    box = Sandbox(cordon, "--stage-method", "overlay")
    box.sh("cat d/final; sleep 0.02").ok()
    cordon.outside("sh", "-ec", "rm d/final; sleep 0.02").ok()
    box.sh("echo new >d/t; mv d/t d/final; echo new >d/new").ok()
    box("destroy").ok()
    assert changes(cordon, box.id, field="conflict") == {"d/final": "deleted", "d/new": None}


@pytest.mark.once
def test_without_a_watch_a_file_that_may_have_been_deleted_is_a_conflict(cordon):
    cordon.write("d/file", "old\n")
    cordon.wrapper = ["strace", "-f", "-o", "/dev/null", "-e", "inject=inotify_init1:error=EMFILE"]
    cordon.env |= cordon.traceable
    stage_id = stage_around(cordon, "sed -i s/old/new/ d/file; echo 1 >new", "rm d/file")
    assert changes(cordon, stage_id, field="conflict") == {"d/file": "deleted", "new": None}


@pytest.mark.once
@each_method
def test_an_older_folder_that_the_host_moved_in_is_not_overwritten(cordon, method):
    cordon.write("d/file", "old\n")
    cordon.write("backup/file", "precious\n")
    stage_id = stage_around(cordon, "echo new >d/file; sleep 0.05", "mv d gone; mv backup d", method)
    assert changes(cordon, stage_id, field="conflict")["d/file"] == "changed"


@pytest.mark.once
@each_method
def test_a_database_that_the_host_has_open_is_a_conflict(cordon, method):
    with contextlib.closing(sqlite3.connect(cordon.write("db"), isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (x); INSERT INTO t VALUES ('before')")
        cordon.own(".")
        insert = "import sqlite3; sqlite3.connect('db', isolation_level=None).execute('INSERT INTO t VALUES (1)')"
        stage_id = stage(cordon, 'python3 -c "$1"', insert, method=method)
        assert "(in use)" in cordon("commit", stage_id).expect(125).stderr
        database.execute("INSERT INTO t VALUES ('after')")
    with contextlib.closing(sqlite3.connect(cordon.workspace / "db")) as database:
        assert database.execute("SELECT x FROM t").fetchall() == [("before",), ("after",)]
    assert waiting(cordon) == [stage_id]


def test_a_file_that_is_open_for_writing_or_locked_is_a_conflict_until_it_is_closed(cordon):
    paths = {name: cordon.write(name, "old") for name in ("written", "deleted", "flocked", "ranged", "read")}
    stage_id = stage(cordon, "rm deleted; echo new | tee written flocked ranged read")
    with contextlib.ExitStack() as stack:
        files = {name: stack.enter_context(open(paths[name], "a" if name in ("written", "deleted") else "r"))
                 for name in paths}  # fmt: skip
        fcntl.flock(files["flocked"], fcntl.LOCK_SH)
        fcntl.lockf(files["ranged"], fcntl.LOCK_SH, 1, 1)
        assert changes(cordon, stage_id, field="conflict") == dict.fromkeys(paths, "in_use") | {"read": None}
    cordon("commit", stage_id).ok()


@pytest.mark.as_user
@pytest.mark.skipif(os.geteuid() != 0, reason="it takes a second user")
def test_a_writer_of_somebody_elses_file_is_found_too(cordon):
    os.chown(cordon.write("shared", "old", 0o666), 0, 0)
    stage_id = stage(cordon, "echo new >shared", method="copy")
    writer = cordon.popen("sh", "-c", "exec 3>>shared; echo ready; exec cat")
    assert read_line(writer.stdout) == "ready"
    assert changes(cordon, stage_id, field="conflict") == {"shared": "in_use"}
    writer.communicate(b"")
    cordon("commit", stage_id).ok()


# Moves and removals.


@pytest.mark.once
@each_method
def test_a_file_that_was_moved_to_a_held_place_stays(cordon, method):
    moved = {name: f"{name}\nis {name}\n".encode() for name in ("pre-commit", "copied", "edited", "folder/file")}
    for name, text in (moved | {"unrelated": b"old\n", "deleted": b"old\n"}).items():
        cordon.write(name, text)
    script = """mv pre-commit folder .git/hooks/; cp copied .git/hooks/x; rm copied deleted; echo new >unrelated
                mv edited .git/hooks/y; sed -i 1s/^/x/ .git/hooks/y; git init -q new"""
    stage_id = stage(cordon, script, method=method)
    assert "held back: pre-commit (it was moved" in cordon("commit", stage_id).ok().stderr
    shutil.rmtree(cordon.workspace / "new")
    assert contents(cordon) == moved | {"unrelated": b"new\n"} and waiting(cordon) == [stage_id]


@pytest.mark.once
@pytest.mark.parametrize(
    ("place", "then"), [(".git/hooks", "echo other >script"), ("d/" * 256, ":")], ids=["replaced", "too deep"]
)
def test_the_stage_is_kept_while_it_may_hold_the_only_copy(cordon, place, then):
    cordon.write("script", "precious\n")
    stage_id = stage(cordon, f"mkdir -p {place}; mv script {place}/x; {then}")
    tree = cordon.state / "stages" / stage_id / "0/tree"
    assert f"stays in '{tree}'" in cordon("commit", stage_id).ok().stderr
    assert (tree / place / "x").read_text() == "precious\n" and waiting(cordon) == [stage_id]
    cordon("discard", stage_id).ok()


@pytest.mark.as_user
@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
def test_what_a_copy_left_out_is_listed_and_stays(cordon, force):
    for name, mode in (("d/file", 0o644), ("d/unreadable", 0), ("d/shut/inner", 0o644)):
        cordon.write(name, name, mode)
    cordon.outside("sh", "-ec", "mkfifo d/fifo; chmod 0 d/shut").ok()
    stage_id = stage(cordon, "mv d d2", method="copy")
    assert held(cordon, stage_id) == dict.fromkeys(("d", "d/fifo", "d/shut", "d/unreadable"), "left_out")
    cordon("commit", stage_id, *force).ok()
    assert sorted(os.listdir(cordon.workspace / "d")) == ["fifo", "shut", "unreadable"]
    assert os.listdir(cordon.workspace / "d2") == ["file"]


@pytest.mark.once
@each_method
def test_force_deletes_only_what_the_diff_lists(cordon, method):
    cordon.write("d/old")
    stage_id = stage(cordon, "rm -r d", method=method)
    cordon.write("d/new/deep", "the host's\n")
    assert "-the host's\n" in cordon("diff", stage_id).ok().stdout
    cordon("commit", stage_id).expect(125)
    cordon("commit", stage_id, "--force").ok()
    assert snapshot(cordon.workspace) == {}


@each_method
def test_moving_the_folder_of_a_hidden_path_commits_no_placeholder(cordon, method):
    for name in ("app/.env", "app/keys/key", "app/main"):
        cordon.write(name, "dummy")
    flags = ["--deny", "app/.env", "--deny", "app/keys"]
    cordon("commit", stage(cordon, "mv app app2 || :", method=method, flags=flags)).ok()
    after = contents(cordon)
    assert after["app/.env"] == after["app/keys/key"] == after["app2/main"] == b"dummy" and "app2/.env" not in after


@pytest.mark.once
@pytest.mark.parametrize("replacement", ["echo file >d", "ln -s nowhere d"])
def test_git_apply_replaces_a_folder_that_has_empty_subfolders(cordon, replacement):
    cordon.write("d/file", "old\n")
    for name in ("d/empty", "d/deep/er"):
        cordon.mkdir(name)
    applied = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "applied"))
    stage_id = stage(cordon, f"rm -r d; {replacement}")
    cordon.outside("git", "apply", input=cordon("diff", stage_id).ok().output, cwd=applied).ok()
    cordon("commit", stage_id).ok()
    assert snapshot(applied) == snapshot(cordon.workspace)


# What arrives.

ACL = "system.posix_acl_access"


def acl_for(uid):
    entries = [(0x01, 6, -1), (0x02, 4, uid), (0x04, 4, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def attributes(top):
    return {path: {name: os.getxattr(top / path, name) for name in os.listxattr(top / path)} for path in snapshot(top)}


@each_method
def test_extended_attributes_end_up_as_they_would_unstaged(cordon, method):
    for name in ("edited", "moved", "marked", "unmarked", "folder/touched", "marked-folder/file", "renamed/f"):
        cordon.write(name, "old")
    for name in ("edited", "moved", "unmarked", "folder", "folder/touched", "renamed"):
        os.setxattr(cordon.workspace / name, "user.old", name.encode())
    os.setxattr(cordon.workspace / "edited", ACL, acl_for(cordon.uid))
    script = """import os
open("edited", "a").write("new"); os.rename("moved", "folder/here"); os.utime("folder/touched")
os.mkdir("new-folder"); open("new", "w").close(); os.removexattr("unmarked", "user.old")
for name in ("marked", "marked-folder", "new", "new-folder"): os.setxattr(name, "user.new", b"\\0new")
os.chmod("new", 0o444); os.rename("renamed", "elsewhere")"""
    direct = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "direct"))
    cordon.outside("python3", "-c", script, cwd=direct).ok()
    stage_id = stage(cordon, 'python3 -c "$1"', script, method=method)
    altered = {path for path, flag in changes(cordon, stage_id, field="xattrs_changed").items() if flag}
    assert altered == {"marked", "marked-folder", "unmarked"}
    assert "marked has other extended attributes" in cordon("diff", stage_id).ok().stderr
    cordon("commit", stage_id).ok()
    assert attributes(cordon.workspace) == attributes(direct) and snapshot(cordon.workspace) == snapshot(direct)


@pytest.mark.once
def test_a_workspace_that_is_shared_by_an_acl_is_copied_and_keeps_it(cordon):
    for path in (cordon.workspace, cordon.write("file", "old")):
        os.setxattr(path, ACL, acl_for(cordon.uid + 1))
    cordon.workspace.chmod(0o750)
    cordon("commit", stage(cordon, "echo new >file", method="auto")).ok()
    assert attributes(cordon.workspace) == {"file": {ACL: acl_for(cordon.uid + 1)}}


@pytest.mark.as_root
def test_no_file_capability_arrives_or_passes_to_new_contents(cordon):
    capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
    os.setxattr(cordon.write("old", "old", 0o755), "security.capability", capability)
    stage_id = stage(cordon, "echo new >new; cp new t; mv t old", method="copy")
    for name in ("old", "new"):
        os.setxattr(cordon.state / "stages" / stage_id / "0/tree" / name, "security.capability", capability)
    cordon("commit", stage_id).ok()
    assert attributes(cordon.workspace) == {"old": {}, "new": {}}


def linked(top):
    groups = {}
    for path in snapshot(top):
        groups.setdefault((top / path).stat().st_ino, set()).add(path)
    return sorted(sorted(names) for names in groups.values() if len(names) > 1)


@each_method
def test_hard_links_arrive_as_links(cordon, method):
    cordon.write("old", "old")
    os.link(cordon.write("pair", "old"), cordon.workspace / "pair2")
    stage_id = stage(cordon, "echo 1 >a; mkdir d; ln a b; ln a d/c; ln old d/old; touch pair", method=method)
    assert "pair" not in changes(cordon, stage_id)
    cordon("commit", stage_id).ok()
    assert linked(cordon.workspace) == [["a", "b", "d/c"], ["d/old", "old"], ["pair", "pair2"]]


@pytest.mark.once
def test_a_copy_keeps_the_workspaces_hard_links(cordon):
    os.link(cordon.write("a", "old\n"), cordon.workspace / "b")
    cordon("commit", stage(cordon, "echo new >a; grep -q new b", method="copy")).ok()
    assert linked(cordon.workspace) == [["a", "b"]] and contents(cordon)["b"] == b"new\n"


# Names.


@pytest.mark.once
def test_a_name_is_taken_until_its_stage_has_gone(cordon):
    stage(cordon, "echo 1 >first", flags=["--name", "fix"])
    assert "is taken" in cordon.run("touch", "second", flags=["--stage", "--name", "fix"]).expect(125).stderr
    assert "is taken" in cordon("create", "--name", "fix").expect(125).stderr
    cordon("commit", "fix").ok()
    stage(cordon, "true", flags=["--name", "fix"])
    assert list(contents(cordon)) == ["first"] and len(os.listdir(cordon.state / "stages")) == 2


@pytest.mark.once
def test_a_short_prefix_neither_commits_nor_discards(cordon):
    stage_id = stage(cordon, "echo 1 >file")
    cordon("diff", stage_id[0]).ok()
    for verb in ("commit", "discard"):
        assert "too short" in cordon(verb, stage_id[:3]).expect(125).stderr
    cordon("discard", stage_id[:4]).ok()
