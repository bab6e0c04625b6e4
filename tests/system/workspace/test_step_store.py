"""What steps keep in the state folder: its limits, its privacy and its format."""

import os
import shutil
import struct

import pytest

from support.trees import snapshot

KIB = 1024
VERSION_OFFSET = len(b"cordon step\0")


def kept(cordon):
    return [step["id"] for step in cordon("steps", "--json").json()]


def stored_bytes(cordon):
    return sum(path.lstat().st_blocks * 512 for path in (cordon.state / "steps").rglob("*"))


def remove_file_of(cordon, size):
    cordon.write("file", b"x" * size)
    done = cordon.run("rm", "file").ok()
    assert done.result["cannot_undo"] is None
    return done.result["step"]


@pytest.mark.once
def test_the_oldest_steps_make_way_and_those_with_held_files_go_last(cordon):
    cordon.config("undo_max_size: 1M\n")
    holding = cordon.sh("echo {} >.mcp.json").ok().result["step"]
    steps = []
    for _ in range(6):
        steps.insert(0, remove_file_of(cordon, 250 * KIB))
        assert stored_bytes(cordon) <= 1024 * KIB
    *newest, last = kept(cordon)
    assert last == holding and 2 <= len(newest) < 4 and newest == steps[: len(newest)]
    assert "expired" in cordon("undo", steps[-1]).expect(125).stderr


def test_a_run_that_outgrows_the_cap_goes_on_and_says_what_is_lost(cordon):
    cordon.config("undo_max_size: 1M\n")
    older = remove_file_of(cordon, 1)
    cordon.write("huge", b"x" * 900 * KIB)
    for number in range(50):
        cordon.write(f"small/{number}", "text\n")
    before = snapshot(cordon.workspace)
    done = cordon.run("rm", "-r", "huge", "small").ok()
    assert "huge cannot be undone" in done.stderr and "undo_max_size" in done.stderr
    assert (done.result["cannot_undo"]["paths"], done.result["cannot_undo"]["count"]) == (["huge"], 1)
    assert older in kept(cordon)
    assert "cannot be undone: huge" in cordon("diff", "--stat").ok().stderr
    assert "not undone: huge" in cordon("undo", "--force").expect(1).stderr
    del before["huge"]
    assert snapshot(cordon.workspace) == before


@pytest.mark.once
def test_the_number_of_steps_is_bounded(cordon):
    steps = cordon.state / "steps"
    model = steps / remove_file_of(cordon, 1) / "description"
    for number in range(2000):
        cordon.own(shutil.copy(model, cordon.mkdir(steps / f"{number:012x}")))
    (steps / "usage").unlink()
    newest = remove_file_of(cordon, 1)
    assert len(list(steps.glob("*/description"))) == 1800 and (steps / newest).exists()


@pytest.mark.once
def test_steps_expire(cordon):
    step = remove_file_of(cordon, 1)
    cordon.config("undo_max_age: 1h\n")
    assert kept(cordon) == [step]
    cordon.config("undo_max_age: 1ms\n")
    newer = remove_file_of(cordon, 1)
    assert [path.parent.name for path in cordon.state.glob("steps/*/description")] == [newer]


@pytest.mark.once
@pytest.mark.parametrize("line", ["undo_max_size: 1K", "undo_max_size: lots", "undo_max_age: 0", "undo_max_age: 9999d"])
def test_a_senseless_limit_is_refused(cordon, line):
    cordon.config(line + "\n")
    assert line.partition(":")[0] in cordon.run("true").expect(125).stderr


@pytest.mark.once
def test_what_a_kill_left_of_a_pruning_goes_with_the_next(cordon):
    step = remove_file_of(cordon, 1)
    left = cordon.write(cordon.state / "steps/0123456789ab.removed/1", "text").parent
    (cordon.state / "steps/usage").write_bytes(b"")
    assert kept(cordon) == [step] and not left.exists()


@pytest.mark.once
def test_another_format_version_is_refused_and_can_be_discarded(cordon):
    older, step = remove_file_of(cordon, 1), remove_file_of(cordon, 2)
    with (cordon.state / "steps" / step / "description").open("r+b") as description:
        description.seek(VERSION_OFFSET)
        description.write(struct.pack(">I", 99))
    for arguments in (["undo"], ["diff"], ["undo", step]):
        assert "format version 99" in cordon(*arguments).expect(125).stderr
    assert not (cordon.workspace / "file").exists()
    cordon("discard", step).ok()
    assert cordon("diff", "--json").json()["id"] == older


def test_old_versions_are_private_and_out_of_the_sandbox_s_reach(cordon):
    cordon.env["CORDON_STATE_DIR"] = state = cordon.root / "granted/state"
    flags = ["--write", cordon.mkdir(state.parent)]
    cordon.write("program", "dummy-secret\n", mode=0o4755)
    cordon.wrapper = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    step = cordon.sh("echo new >program", flags=flags).ok().result["step"]
    assert {folder.stat().st_mode & 0o7777 for folder in (state, state / "steps", state / "steps" / step)} == {0o700}
    assert not any(path.stat().st_mode & 0o6000 for path in state.glob("steps/*/*"))
    assert cordon.outside("grep", "-rl", "dummy-secret", state).ok().stdout
    assert cordon.sh('grep -rl dummy-secret "$1"; rm -rf "$1"/*', state, flags=flags).stdout == ""
    cordon("undo", step).ok()
    assert (cordon.workspace / "program").read_text() == "dummy-secret\n"


@pytest.mark.once
def test_a_workspace_that_was_replaced_is_refused(cordon):
    step = remove_file_of(cordon, 1)
    moved = cordon.workspace.rename(cordon.root / "moved")
    cordon.mkdir(cordon.workspace)
    assert "moved, removed or replaced" in cordon("undo").expect(125).stderr
    moved.rename(cordon.workspace)
    cordon("undo", step).ok()
    assert (cordon.workspace / "file").read_text() == "x"


@pytest.mark.as_user
def test_without_a_state_folder_a_run_goes_on_says_so_and_plants_nothing(cordon):
    closed = cordon.mkdir(cordon.root / "closed")
    closed.chmod(0o555)
    done = cordon.sh("touch made; echo {} >.mcp.json; true", env={"CORDON_STATE_DIR": closed / "state"}).ok()
    assert "nothing that this command changed can be undone" in done.stderr
    assert done.result["step"] is None and done.result["cannot_undo"]["unrecorded"]
    assert sorted(snapshot(cordon.workspace)) == ["made"]


ON_A_SMALL_DISK = """
set -e
mount -t tmpfs -o size=16m none "$2"; mkdir "$2/project"; cd "$2/project"; export CORDON_STATE_DIR="$2/state"
head -c 13m /dev/zero >big; echo text >small
"$1" run -- rm big small
stat -f -c %a . ; "$1" undo small >&2; cat small
"""


@pytest.mark.once
def test_deleting_frees_a_disk_that_is_nearly_full(cordon):
    disk = cordon.mkdir(cordon.root / "disk")
    done = cordon.outside("unshare", "-Urm", "sh", "-c", ON_A_SMALL_DISK, "sh", cordon.program, disk).ok()
    free_pages, text = done.stdout.split()
    assert int(free_pages) * os.sysconf("SC_PAGESIZE") > 15 * 1024 * KIB and text == "text"
    assert "big cannot be undone" in done.stderr and "too little room" in done.stderr
