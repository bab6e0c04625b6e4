"""Running on a staged workspace, and reviewing what was changed."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Cordon
from support.sandboxes import Sandbox
from support.stages import METHODS, changes, commit_all, stage, waiting
from support.trees import snapshot
from support.waiting import read_line, wait_for

each_method = pytest.mark.parametrize("method", METHODS)

EVERY_KIND = r"""
    echo more >>edited; printf 'no newline' >added; : >empty; rm deleted; chmod +x tool; chmod 600 narrowed
    ln -sfn added link; ln -s nowhere new-link; printf '\0\1\2' >>binary; printf '\0new' >new-binary
    rm -r replaced; mkdir replaced; echo new >replaced/new; echo same >replaced/same
    rm -r was-folder; echo file >was-folder; rm was-file; mkdir was-file; echo inner >was-file/inner
    rm to-link; ln -s edited to-link; touch touched; cat rewritten >t; mv t rewritten; mkdir gone; rmdir gone
    echo odd >"$(printf 'a "b"\tc\n\303\251\377')"; printf 'dos\r\n' >'two words'
"""


def fill_workspace(cordon):
    names = "edited deleted tool narrowed touched rewritten was-file to-link was-folder/a/b replaced/old"
    for name in names.split():
        cordon.write(name, f"{name}\n")
    cordon.write("replaced/same", "same\n")
    cordon.write("binary", bytes(range(256)))
    cordon.symlink("link", "edited")


@each_method
def test_nothing_reaches_the_workspace_until_it_is_committed(cordon, method):
    fill_workspace(cordon)
    before = snapshot(cordon.workspace, without=())
    direct = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "direct", symlinks=True))
    cordon.outside("sh", "-ec", EVERY_KIND, cwd=direct).ok()
    done = cordon.sh(f"set -e; {EVERY_KIND} pwd; cat edited", flags=["--stage", "--stage-method", method]).ok()
    stage_id = done.result["stage"]
    assert done.stdout == f"{cordon.workspace}\nedited\nmore\n"
    assert stage_id in done.stderr and waiting(cordon) == [stage_id]
    assert cordon("diff", stage_id, "--json").json()["method"] == method
    assert snapshot(cordon.workspace, without=()) == before
    cordon("commit", stage_id).ok()
    assert snapshot(cordon.workspace) == snapshot(direct)
    assert waiting(cordon) == [] and not (cordon.state / "stages" / stage_id).exists()
    assert cordon("events", stage_id, "--json").json()[-1]["event"] == "committed"


@each_method
def test_git_apply_turns_the_diff_into_the_same_tree(cordon, method):
    fill_workspace(cordon)
    applied = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "applied", symlinks=True))
    stage_id = stage(cordon, EVERY_KIND, method=method)
    patch = cordon("diff", stage_id).ok().output
    assert b"touched" not in patch and b"rewritten" not in patch and b"replaced/same" not in patch
    assert b"old mode 100644\nnew mode 100600\n" in patch
    cordon.outside("git", "apply", input=patch, cwd=applied).ok()
    (applied / "narrowed").chmod(0o600)  # Git has no such mode.
    cordon("commit", stage_id).ok()
    assert snapshot(applied) == snapshot(cordon.workspace)


@pytest.mark.once
def test_the_summary_and_the_report_name_each_change(cordon):
    cordon.write("edited", "1\n2\n")
    cordon.write("deleted", "1\n")
    stage_id = stage(cordon, r"printf '1\n3\n4\n' >edited; rm deleted; printf '\0' >binary; mkdir hollow")
    done = cordon("diff", stage_id, "--stat").ok()
    assert done.stdout.splitlines() == [
        " binary  | Bin 0 -> 1 bytes",
        " deleted | 1 -",
        " edited  | 3 ++-",
        " 3 files changed, 2 insertions(+), 2 deletions(-)",
    ]
    assert "hollow" in done.stderr
    assert changes(cordon, stage_id) == {
        "binary": "added",
        "deleted": "deleted",
        "edited": "modified",
        "hollow": "added",
    }
    listed = [("100644", b"\0", "binary"), ("000000", b"", "deleted"), ("100644", b"1\n3\n4\n", "edited")]
    listed += [("040755", b"", "hollow")]
    text = "".join(f"{mode} {hashlib.sha256(contents).hexdigest()} {path}\0" for mode, contents, path in listed)
    assert cordon("diff", stage_id, "--json").json()["sha256"] == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.once
def test_a_terminal_gets_colour_and_no_control_character_of_the_sandboxs(cordon):
    stage_id = stage(cordon, r"printf 'evil\r\033[2Kgood\n' >file")
    assert b"+evil\r\x1b[2Kgood\n" in cordon("diff", stage_id).ok().output
    on_terminal = ["script", "-qec", f"{cordon.program} diff {stage_id}", "/dev/null"]
    assert b"\x1b[32m+evil\\x0d\\x1b[2Kgood\x1b[m" in cordon.outside(*on_terminal, env={"TERM": "xterm"}).ok().output
    assert b"\x1b" not in cordon.outside(*on_terminal, env={"TERM": "xterm", "NO_COLOR": "1"}).ok().output


@pytest.mark.once
def test_the_diff_runs_nothing_and_takes_no_setting_from_the_workspace_or_the_stage(cordon):
    marker = cordon.root / "ran"
    trap = cordon.write("trap", f"#!/bin/sh\ntouch {marker}\n", 0o755)
    cordon.write("bin/git", trap.read_text(), 0o755)
    settings = f"[diff]\nexternal = {trap}\n[core]\nfsmonitor = {trap}\npager = {trap}\n"
    cordon.write(".git/config", settings)
    cordon.write(cordon.home / ".gitconfig", settings)
    stage_id = stage(cordon, "echo '* -diff' >.gitattributes; echo text >file")
    env = {"GIT_EXTERNAL_DIFF": trap, "PATH": f"{cordon.workspace}/bin:{cordon.env['PATH']}"}
    assert "+text\n" in cordon("diff", stage_id, env=env).ok().stdout
    assert not marker.exists()


@pytest.mark.once
def test_a_huge_sparse_file_is_named_in_the_diff_and_stays_sparse(cordon):
    stage_id = stage(cordon, "truncate -s 100G sparse; echo end >>sparse")
    assert "Binary files /dev/null and b/sparse differ" in cordon("diff", stage_id).ok().stdout
    assert cordon("diff", stage_id, "--json").json()["sha256"] is None
    cordon("commit", stage_id).ok()
    status = (cordon.workspace / "sparse").stat()
    assert status.st_size == (100 << 30) + 4 and status.st_blocks < 10_000


def test_folders_of_the_real_workspace_can_be_renamed_on_an_overlay(cordon):
    for name in ("src/deep/file", "src/closed/file", "docs/page", "left/1", "right/2", "by-api/file"):
        cordon.write(name, name)
    (cordon.workspace / "src/closed").chmod(0o555)
    commit_all(cordon)
    script = """import ctypes, os, subprocess
os.rename("src", os.getcwd() + "/lib")
subprocess.run(["git", "mv", "docs", "manual"], check=True)
assert ctypes.CDLL(None).renameat2(-100, b"left", os.open(".", 0), b"right", 2) == 0"""
    direct = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "direct"))
    cordon.outside("python3", "-c", script + "; os.rename('by-api', 'moved')", cwd=direct).ok()
    box = Sandbox(cordon, "--stage-method", "overlay")
    box.exec("python3", "-c", script).ok()
    cordon.outside(cordon.programs / "file_api", box.id, "move", "by-api", "moved").ok()
    box("destroy").ok()
    box("commit").ok()
    assert snapshot(cordon.workspace) == snapshot(direct)


@pytest.mark.once
def test_a_folder_that_cannot_be_renamed_is_left_as_it_was(cordon):
    for name in ("a/file", "hidden", "z/file", "text"):
        cordon.write(f"folder/{name}", name)
    rename = ["python3", "-c", "import os; os.rename('folder', 'other')"]
    done = cordon.run(*rename, flags=["--stage-method", "overlay", "--deny", "folder/hidden"]).expect(1)
    assert "Errno 18" in done.stderr
    assert changes(cordon, done.result["stage"]) == changes(cordon, done.result["stage"], "held_back") == {}


def test_discard_deletes_the_stage_whatever_its_modes(cordon):
    stage_id = stage(cordon, "mkdir -p a/b; : >a/b/c; chmod 0 a/b/c a/b a")
    cordon("discard", stage_id).ok()
    assert snapshot(cordon.workspace) == {} and waiting(cordon) == []
    assert os.listdir(cordon.state / "stages") == ["pending"]
    for verb in ("diff", "commit", "discard"):
        assert "committed or discarded" in cordon(verb, stage_id).expect(125).stderr


@pytest.mark.once
@pytest.mark.parametrize("name", ["nothing", "0123456789ab", "../stages", ""])
def test_an_unknown_id_is_refused(cordon, name):
    for verb in ("diff", "commit", "discard"):
        errors = cordon(verb, name).expect(125).stderr
        is_path = "/" in name and verb != "discard"  # Then it is the workspace that has nothing to show.
        assert (str(cordon.workspace) if is_path else name) in errors


@each_method
def test_a_stage_in_use_can_be_looked_at_and_outlives_its_sandbox(cordon, method):
    flags = ["--stage", "--stage-method", method, "--name", "work"]
    stage_id = cordon("create", *flags).ok().stdout.strip()
    cordon.at_exit(cordon, "destroy", stage_id)
    cordon("exec", "work", "--", "sh", "-c", "echo 1 >first").ok()
    assert changes(cordon, "work") == {"first": "added"}
    assert "still in use" in cordon("commit" if method == "copy" else "discard", "work").expect(125).stderr
    cordon("cp", "-", "work:second", input="2").ok()
    cordon("destroy", "work").ok()
    assert snapshot(cordon.workspace) == {} and waiting(cordon) == [stage_id]
    cordon("commit", "work").ok()
    assert sorted(snapshot(cordon.workspace)) == ["first", "second"]


@pytest.mark.once
def test_the_end_of_a_ttl_keeps_the_work(cordon):
    stage_id = cordon("create", "--stage").ok().stdout.strip()
    cordon.at_exit(cordon, "destroy", stage_id)
    cordon("exec", stage_id, "--", "touch", "file").ok()
    cordon("extend", stage_id, "--ttl", "1s").ok()
    wait_for(lambda: cordon("inspect", stage_id, "--json").json()["state"] == "destroyed", "the expiry")
    assert changes(cordon, stage_id) == {"file": "added"}


@each_method
def test_the_work_survives_a_killed_cordon(cordon, method):
    process = cordon.start_sh("echo 1 >file; echo ready; cat", flags=["--stage", "--stage-method", method])
    assert read_line(process.stdout) == "ready"
    process.kill()
    process.wait()
    cordon("commit", *waiting(cordon)).ok()
    assert (cordon.workspace / "file").read_text() == "1\n"


@pytest.mark.once
def test_a_copy_that_was_cut_short_is_reclaimed(cordon):
    cordon.write("file", "text")
    killer = ["strace", "-f", "-o", "/dev/null", "-e", "inject=utimensat:signal=KILL"]
    assert cordon.outside(*killer, *cordon.run_argv("true", flags=["--stage", "--stage-method", "copy"])).returncode
    assert len(os.listdir(cordon.state / "stages")) == 2
    assert waiting(cordon) == []
    assert snapshot(cordon.state / "stages").keys() == {"pending"}


def at_its_first_lock(cordon, fault):
    tracer = ["strace", "-f", "-o", "/dev/null", "-e", f"inject=flock:{fault}:when=1"]
    return [*tracer, *cordon.run_argv("touch", "file", flags=["--stage"])]


def unfinished(cordon):
    return list(cordon.state.glob("stages/pending/*.unfinished"))


@pytest.mark.once
def test_a_stage_that_was_killed_before_its_first_byte_is_reclaimed(cordon):
    assert cordon.outside(*at_its_first_lock(cordon, "signal=KILL")).returncode
    assert [path.stat().st_size for path in unfinished(cordon)] == [0]
    assert waiting(cordon) == [] and unfinished(cordon) == []


@pytest.mark.once
def test_a_stage_that_is_swept_before_it_has_its_lock_begins_again(cordon):
    with ThreadPoolExecutor() as pool:
        run = pool.submit(cordon.outside, *at_its_first_lock(cordon, "delay_enter=2s"), env=cordon.traceable)
        wait_for(lambda: unfinished(cordon) or run.done(), "the description")
        waiting(cordon)
        run.result().ok()
    assert changes(cordon, *waiting(cordon)) == {"file": "added"}


@pytest.mark.once
def test_a_workspace_that_has_moved_is_refused_and_the_stage_kept(cordon):
    stage_id = stage(cordon, "echo 1 >file")
    moved = cordon.workspace.rename(cordon.root / "moved")
    assert "has been moved" in cordon("commit", stage_id, cwd=moved).expect(125).stderr
    cordon.mkdir(cordon.workspace)
    assert "has been moved" in cordon("diff", stage_id).expect(125).stderr
    moved.rename(cordon.workspace)
    cordon("commit", stage_id).ok()
    assert (cordon.workspace / "file").exists()


@pytest.mark.once
def test_a_damaged_or_newer_stage_is_refused_and_can_be_discarded(cordon):
    stage_id = stage(cordon, "echo 1 >file")
    folder = cordon.state / "stages" / stage_id
    (folder / "changes").write_bytes(b"")
    assert changes(cordon, stage_id) == {"file": "added"}
    description = (folder / "stage").read_bytes()
    (folder / "stage").write_bytes(description.replace(b"\0\0\0\0\1", b"\0\0\0\0\2", 1))
    assert "format version 2" in cordon("commit", stage_id).expect(125).stderr
    (folder / "stage").write_bytes(description[:30])
    assert "damaged" in cordon("commit", stage_id).expect(125).stderr
    cordon("discard", stage_id).ok()


@each_method
def test_grants_inside_the_workspace_do_not_reach_past_the_stage(cordon, method):
    for name in ("out/kept", "fixed/file", "secret/key"):
        cordon.write(name, "dummy")
    flags = ["--write", "out", "--write", cordon.mkdir(cordon.root / "cache"), "--read", "fixed", "--deny", "secret"]
    script = "echo 1 >out/new; echo 1 >../cache/new; ! cat secret/key || exit 9; ! touch fixed/new || exit 9"
    stage_id = stage(cordon, f"{script}; cat fixed/file", method=method, flags=flags)
    assert not (cordon.workspace / "out/new").exists() and (cordon.root / "cache/new").exists()
    assert not list(cordon.state.glob("stages/*/0/tree/secret/key"))
    report = cordon("diff", stage_id, "--json").json()
    assert ([change["path"] for change in report["changes"]], report["held_back"]) == (["out/new"], [])


@pytest.mark.once
def test_what_cannot_be_staged_is_refused(cordon):
    cordon.mkdir("sub")
    for flags, words in [
        (["--mount", f"{cordon.workspace}/sub:/mnt:rw"], "past the stage"),
        (["--read", "."], "nothing to stage"),
        (["--tier", "basic", "--provider", "landlock"], "staged_workspace"),
        (["--provider", "bubblewrap", "--stage-method", "overlay"], "overlay"),
    ]:
        assert words in cordon.run("touch", "ran", flags=["--stage", *flags]).expect(125).stderr
    assert list(snapshot(cordon.workspace)) == ["sub"] and waiting(cordon) == []
    assert not list(cordon.state.glob("stages/*/*"))


@pytest.mark.once
@pytest.mark.parametrize("mode", ["permissive", "disabled"])
def test_a_weak_mode_never_drops_the_stage(cordon, mode):
    cordon.run("touch", "ran", flags=["--stage", "--mode", mode, "--provider", "host"])
    cordon.run("touch", "ran", flags=["--stage", "--mode", mode])
    assert snapshot(cordon.workspace) == {}


def test_bubblewrap_stages_by_copying(cordon):
    done = cordon.sh("echo 1 >file; pwd", flags=["--stage", "--provider", "bubblewrap"]).ok()
    assert done.stdout == f"{cordon.workspace}\n" and snapshot(cordon.workspace) == {}
    assert cordon("commit", done.result["stage"], "--json").json()["method"] == "copy"
    assert (cordon.workspace / "file").exists()


@pytest.mark.as_root
def test_a_mount_inside_the_workspace_falls_back_to_a_copy(cordon):
    cordon.mkdir("volume")
    script = 'mount -t tmpfs none volume; echo inner >volume/file; exec "$@"'
    run = cordon.run_argv("sh", "-c", "cat volume/file; touch new", flags=["--stage"])
    assert cordon.outside("unshare", "-m", "sh", "-ec", script, "sh", *run).ok().stdout == "inner\n"
    assert cordon("diff", *waiting(cordon), "--json").json()["method"] == "copy"


@pytest.mark.as_root
@pytest.mark.parametrize("stacked", ["project", "state"])
def test_a_folder_that_cannot_be_a_layer_falls_back_to_a_copy(cordon, stacked):
    """The kernel stacks no more than two overlays, and takes none as an upper layer."""
    script = """cd ..; mkdir -p $1 0 1 2 u1 u2 w1 w2
        mount -t overlay none -o lowerdir=0,upperdir=u1,workdir=w1 1
        mount -t overlay none -o lowerdir=1,upperdir=u2,workdir=w2 $1; cd project
        ! "$2" run --stage-method overlay -- touch new || exit 9
        "$2" run --stage --name work -- touch new; test ! -e new; "$2" commit work --json; test -e new"""
    done = cordon.outside("unshare", "-m", "sh", "-ec", script, "sh", stacked, cordon.program)
    assert done.json()["method"] == "copy" and "use --stage-method copy" in done.stderr


@each_method
def test_the_state_folder_may_lie_inside_the_workspace(cordon, method):
    cordon.env["CORDON_STATE_DIR"] = cordon.workspace / "state"
    stage_id = stage(cordon, "! ls state/stages || exit 9; touch new", method=method)
    assert changes(cordon, stage_id) == {"new": "added"}


@pytest.mark.as_root
@each_method
def test_root_stages_another_users_workspace_as_that_user(cordon, method):
    for path in (cordon.workspace, cordon.write("old")):
        os.chown(path, 4242, 4343)
    cordon("commit", stage(cordon, "echo 1 >old; mkdir d; touch d/new", method=method)).ok()
    statuses = [(cordon.workspace / name).stat() for name in ("old", "d", "d/new")]
    assert {(status.st_uid, status.st_gid) for status in statuses} == {(4242, 4343)}


@pytest.mark.once
def test_a_slow_copy_shows_its_progress_on_a_terminal(cordon):
    for name in "abc":
        cordon.write(name)
    slowly = "strace -o /dev/null -e inject=utimensat:delay_enter=120000:when=1..3"
    command = f"{slowly} {cordon.program} run --stage-method copy -- true"
    shown = cordon.outside("script", "-qec", command, "/dev/null", env=cordon.traceable).ok().stdout
    assert shown.count("copying the workspace [") > 1 and "#] 100%" in shown


@pytest.mark.as_root
def test_a_workspace_of_another_group_falls_back_to_a_copy(programs, user):
    with Cordon.world(programs, "user") as cordon:
        for path in (cordon.workspace, cordon.write("file", "old")):
            os.chown(path, -1, cordon.uid + 1)
        assert "another user or group" in cordon.run("true", flags=["--stage", "--stage-method", "overlay"]).stderr
        cordon("commit", cordon.sh("echo new >file", flags=["--stage"]).ok().result["stage"]).ok()
        assert (cordon.workspace / "file").read_text() == "new\n"
