"""Names, removal, damage, a full disk, and kills at each step."""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess

import pytest

from support import seconds, wait_for
from support.build import need_program
from support.sandboxes import Sandbox, descendants_named
from support.snapshots import folder_of, layers_of, listed, restore, snapshot, stored

CHANGING_CALLS = "mkdirat,fchmod,fsync,renameat,renameat2,unlinkat,flock,sendmsg,write,utimensat"
SAMPLE = int(os.environ.get("CORDON_TEST_SNAPSHOT_FAULTS", "10"))


def snapshot_of(sandbox, text, *flags):
    sandbox.sh('echo "$1" >"$1"; echo "$1" >/tmp/last', text).ok()
    return snapshot(sandbox, *flags)


def contents(cordon, report):
    sandbox = restore(cordon, report)
    found = sandbox.sh("cat *").ok().stdout.split()
    sandbox("destroy").ok()
    return found


def test_a_snapshot_goes_by_its_id_a_prefix_or_its_name(cordon, parent):
    printed = parent("snapshot", "--name", "built").ok().stdout
    assert re.fullmatch(r"[0-9a-f]{12}\n", printed)
    second = snapshot(parent)
    first = listed(cordon)[0]
    assert listed(cordon) == [first, second] and "snapshot" in parent.events()
    assert (first["id"], first["name"], first["sandbox"]) == (printed.strip(), "built", parent.id)
    for reference in (first["id"], first["id"][:8], "built"):
        assert Sandbox(cordon, "--from", reference).record()["snapshot"] == first["id"]
    assert "named 'built' already" in parent("snapshot", "--name", "built").expect(125).stderr
    for name in ("", "../out", "a b", "x" * 64):
        parent("snapshot", "--name", name).expect(125)
    for reference in ("absent", "../layers", "pending"):
        assert "there is no snapshot" in cordon("snapshots", "remove", reference).expect(125).stderr
    assert len(listed(cordon)) == 2


def test_removal_leaves_what_depends_on_it_whole_and_then_frees_all(cordon, parent):
    first, second = snapshot_of(parent, "a"), snapshot_of(parent, "b")
    child = restore(cordon, first)
    cordon("snapshots", "remove", first["id"]).ok()
    assert contents(cordon, second) == ["a", "b"]
    cordon("snapshots", "remove", second["id"]).ok()
    childs = snapshot_of(child, "c")
    child("destroy").ok()
    assert contents(cordon, childs) == ["a", "c"]
    assert contents(cordon, snapshot_of(parent, "d", "--name", "last")) == ["a", "b", "d"]
    cordon("snapshots", "remove", childs["id"], "last").ok()
    assert stored(cordon) == [] and listed(cordon) == []
    assert contents(cordon, snapshot(parent)) == ["a", "b", "d"]


def test_a_snapshot_needs_nothing_but_a_plain_copy_of_its_store(cordon, parent):
    snapshot_of(parent, "a")
    parent.sh("rm a").ok()
    report = snapshot_of(parent, "b")
    os.kill(parent.record()["keeper_pid"], signal.SIGKILL)
    moved = cordon.mkdir(cordon.root / "moved")
    cordon.outside("cp", "-a", "--no-preserve=links", cordon.state / "snapshots", moved).ok()
    cordon.env["CORDON_STATE_DIR"] = str(moved)
    assert listed(cordon)[-1] == report and contents(cordon, report) == ["b"]


def edit_description(folder, old, new):
    path = folder / "snapshot.json"
    path.write_text(path.read_text().replace(old, new, 1))


DAMAGE = {
    "cut description": lambda folder, tree: os.truncate(folder / "snapshot.json", 100),
    "edited description": lambda folder, tree: edit_description(folder, '"/tmp"', '"/var/tmp"'),
    "no description": lambda folder, tree: (folder / "snapshot.json").unlink(),
    "edited policy": lambda folder, tree: (folder / "policy").write_bytes((folder / "policy").read_bytes()[:-1] + b"x"),
    "no layer": lambda folder, tree: shutil.rmtree(tree.parent),
    "no tree": lambda folder, tree: shutil.rmtree(tree),
    "edited file": lambda folder, tree: (tree / "b").write_text("c\n"),
    "no file": lambda folder, tree: (tree / "b").unlink(),
}


@pytest.mark.once
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_snapshot_is_refused_and_the_others_stay_whole(cordon, parent, damage):
    whole, damaged = snapshot_of(parent, "a"), snapshot_of(parent, "b", "--name", "damaged")
    DAMAGE[damage](folder_of(cordon, damaged), layers_of(cordon, damaged)["/workspace"][-1])
    for arguments in (["create", "--from", "damaged"], ["snapshots", "verify", "damaged"]):
        assert f"snapshot {damaged['id']} is damaged" in cordon(*arguments).expect(125).stderr
    assert len(listed(cordon)) == 2 and contents(cordon, whole) == ["a"]
    assert contents(cordon, snapshot_of(parent, "c")) == ["a", "b", "c"]
    cordon("snapshots", "remove", "damaged").ok()
    cordon("snapshots", "verify", *(report["id"] for report in listed(cordon))).ok()


def test_verify_reads_a_layer_that_is_too_large_to_check_at_each_start(cordon, parent):
    parent.sh("head -c 4M /dev/urandom >big; chmod 0 big").ok()
    report = snapshot(parent)
    cordon("snapshots", "verify", report["id"]).ok()
    big = layers_of(cordon, report)["/workspace"][0] / "big"
    big.chmod(0o600)
    with open(big, "r+b") as file:
        file.seek(3 << 20)
        file.write(b"flipped")
    big.chmod(0)
    assert "its files for '/workspace' have changed" in cordon("snapshots", "verify", report["id"]).expect(125).stderr


@pytest.mark.once
def test_a_snapshot_of_a_later_format_is_refused_and_keeps_its_layers(cordon, parent):
    report = snapshot_of(parent, "a", "--name", "later")
    parent("destroy").ok()
    before, folder = stored(cordon), folder_of(cordon, report)
    (folder / "snapshot.json").write_text(json.dumps({"format_version": 2, "unknown": []}))
    assert "from a later version of Cordon" in cordon("create", "--from", "later").expect(125).stderr
    (entry,) = listed(cordon)
    assert entry["name"] == "later" and "later version" in entry["error"]
    assert stored(cordon) == before


@pytest.mark.as_root
def test_a_full_disk_fails_the_snapshot_and_nothing_else(cordon):
    cordon.mkdir(cordon.state)
    script = """mount -t tmpfs -o size=4M,mode=700 none "$CORDON_STATE_DIR"
        id=$("$0" create --empty-workspace); trap '"$0" destroy $id $other' EXIT
        "$0" exec $id -- sh -c 'echo kept >small'; "$0" snapshot $id --name first >/dev/null
        "$0" exec $id -- sh -c 'head -c 8M /dev/urandom >big'
        for verb in snapshot fork; do "$0" $verb $id || echo "failed with $?"; done
        du -sm "$CORDON_STATE_DIR/snapshots" | cut -f1
        "$0" exec $id -- rm big; "$0" snapshot $id --name second >/dev/null; "$0" snapshots verify first second
        other=$("$0" create --from first); "$0" exec $other -- cat small"""
    done = cordon.outside("unshare", "-m", "sh", "-ec", script, cordon.program).ok()
    assert done.stdout == "failed with 125\n" * 2 + "1\nkept\n"
    assert done.stderr.count("the disk that holds the state folder is full") == 2


def detach(tracer):
    """strace can wait for ever to let go of a process whose threads are ending. It writes each line at once."""
    tracer.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        tracer.wait(seconds(2))
    tracer.kill()
    tracer.wait()


def trace(cordon, pid, fault=None):
    """Follows a keeper, and the helper that it starts."""
    flags = ["-e", f"inject={fault}"] if fault else []
    argv = [
        need_program("strace"),
        "-f",
        "-o",
        cordon.root / "calls",
        "-e",
        f"trace={CHANGING_CALLS}",
        *flags,
        "-p",
        pid,
    ]
    tracer = cordon.popen(*argv)
    assert b"attached" in tracer.stderr.readline()
    return tracer


def calls_made(cordon):
    """(name, nth), which strace counts for each process. So a fault may strike the keeper, the helper or both."""
    counts = collections.Counter(
        re.findall(r"^(?:(\d+) +)?(\w+)\(", (cordon.root / "calls").read_text("latin-1"), re.M)
    )
    return sorted({(name, nth + 1) for (_, name), count in counts.items() for nth in range(count)})


def assert_store_is_whole(cordon, expected):
    reports = listed(cordon)
    cordon("snapshots", "verify", *(report["id"] for report in reports)).ok()
    assert [contents(cordon, report) for report in reports] == expected[: len(reports)]
    used = {tree.parent for report in reports for trees in layers_of(cordon, report).values() for tree in trees}
    wait_for(lambda: listed(cordon) and set(stored(cordon)) == used, "the leftovers to be swept")
    return reports


@pytest.mark.as_root
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_snapshot_is_whole_or_absent_whatever_step_fails(cordon, fault):
    def attempt(injected):
        sandbox = Sandbox(cordon, "--empty-workspace")
        snapshot_of(sandbox, "a")
        sandbox.sh("echo b >b").ok()
        tracer = trace(cordon, sandbox.record()["keeper_pid"], injected)
        done = sandbox("snapshot")
        detach(tracer)
        reports = assert_store_is_whole(cordon, [["a"], ["a", "b"]])
        assert len(reports) == 2 if done.returncode == 0 else done.returncode == 125 and done.stderr
        if sandbox.record()["state"] in ("ready", "active"):
            assert sandbox.sh("cat *").ok().stdout == "a\nb\n"
        else:
            assert "KILL" in injected or injected.startswith("sendmsg")
        sandbox("destroy").ok()
        cordon("snapshots", "remove", *(report["id"] for report in reports)).ok()
        return done.returncode

    assert attempt(None) == 0
    calls = calls_made(cordon)
    chosen = random.Random(fault).sample(calls, min(SAMPLE, len(calls)))
    assert 125 in [attempt(f"{call}:{fault}:when={nth}") for call, nth in chosen]


@pytest.mark.parametrize("victim", ["caller", "helper", "sandbox"])
def test_a_snapshot_that_is_cut_short_leaves_nothing(cordon, parent, victim):
    first = snapshot_of(parent, "a")
    before, keeper = stored(cordon), parent.record()["keeper_pid"]
    parent.sh("mkdir many; cd many; seq 20000 | xargs touch").ok()
    caller = cordon.start("snapshot", parent.id)
    (helper,) = wait_for(lambda: descendants_named(keeper, "cordon-layers"), "the helper")
    os.kill(helper, signal.SIGSTOP)
    if victim == "sandbox":
        parent("destroy").ok()
    else:
        os.kill(caller.pid if victim == "caller" else helper, signal.SIGKILL)
        assert parent.sh("cat a").ok().stdout == "a\n"
    assert caller.wait(60) != 0
    wait_for(lambda: stored(cordon) == before, "the leftovers to go")
    assert listed(cordon) == [first]


@pytest.mark.once
def test_a_removal_that_is_killed_at_any_step_harms_no_other_snapshot(cordon, parent):
    def remove(fault=None):
        doomed = snapshot_of(parent, "b")
        flags = ["-e", f"inject={fault}"] if fault else []
        tracer = [need_program("strace"), "-o", cordon.root / "calls", "-e", f"trace={CHANGING_CALLS}", *flags]
        cordon.outside(*tracer, cordon.program, "snapshots", "remove", doomed["id"], env=cordon.traceable)
        # Before any sweep, the sandbox must not build on a layer that is half gone.
        again = snapshot(parent)
        assert contents(cordon, again) == ["a", "b"]
        cordon("snapshots", "remove", *(report["id"] for report in listed(cordon)[1:])).ok()
        assert_store_is_whole(cordon, [["a"]])

    snapshot_of(parent, "a")
    remove()
    calls = calls_made(cordon)
    for call, nth in random.Random(0).sample(calls, min(SAMPLE, len(calls))):
        remove(f"{call}:signal=KILL:when={nth}")


@pytest.mark.as_root
def test_all_of_a_snapshot_is_on_the_disk_before_it_appears(cordon, parent):
    parent.sh("mkdir folder; echo a >folder/file").ok()
    argv = ["-f", "-y", "-o", cordon.root / "calls", "-e", "trace=fsync,renameat", "-p", parent.record()["keeper_pid"]]
    tracer = cordon.popen(need_program("strace"), *argv)
    assert b"attached" in tracer.stderr.readline()
    report = snapshot(parent)
    detach(tracer)
    before, after = re.split(r"renameat\(.*/pending>.*", (cordon.root / "calls").read_text())
    (tree,) = layers_of(cordon, report)["/workspace"]
    draft = cordon.state / "snapshots/pending" / report["id"]
    needed = [tree / "folder/file", tree / "folder", tree, *tree.parents[:2], draft / "snapshot.json", draft / "policy",
              draft / "uses", draft]  # fmt: skip
    assert set(map(str, needed)) <= set(re.findall(r"fsync\(\d+<(.*?)>", before))
    assert f"<{cordon.state}/snapshots>" in after


def test_a_fork_whose_start_fails_leaves_nothing(cordon, parent):
    parent.sh("touch file").ok()
    parent("fork", "--provider", "landlock").expect(125)
    parent("destroy").ok()
    wait_for(lambda: stored(cordon) == [], "the passing snapshot to go")
