"""Undoing a run that was killed, and undos that are killed or fail half-way."""

import collections
import os
import random
import re
import signal

import pytest

from support.build import need_program
from support.exact_trees import differences, exact_tree
from support.waiting import read_line, wait_for

FIRST_FILES = """
    mkdir -p big/inner gone/inner closed
    for name in a b c big/inner/d gone/inner/e closed/f; do echo $name > $name; done
    echo linked > hard; ln hard big/hard; ln -s a link; chmod 555 closed
"""
CHANGES = """
    mkdir made; mv big made/big; rm -r gone link; touch gone; echo more >> made/big/inner/d; echo new > hard
    mv a t; mv b a; mv t b; chmod 600 c; chmod 755 closed; rm closed/f; chmod 500 closed
"""
CHANGING_CALLS = "write,linkat,renameat,renameat2,unlinkat,mkdirat,symlinkat,chmod,fchmodat,utimensat,copy_file_range"
SAMPLE = int(os.environ.get("CORDON_TEST_UNDO_FAULTS", "8"))


@pytest.fixture
def first(cordon):
    cordon.outside("sh", "-ec", FIRST_FILES).ok()
    return exact_tree(cordon.workspace)


def traced(cordon, *arguments, fault=None):
    flags = ["-e", f"inject={fault}"] if fault else []
    tracer = [need_program("strace"), "-o", cordon.root / "calls", "-e", f"trace={CHANGING_CALLS}", *flags]
    return cordon.outside(*tracer, cordon.program, *arguments, env=cordon.traceable)


def calls_made(cordon):
    """(name, nth) of each call in the last trace."""
    counts = collections.Counter()
    names = re.findall(r"^(\w+)\(", (cordon.root / "calls").read_text(errors="replace"), re.M)
    return [(name, (counts.update([name]), counts[name])[1]) for name in names]


def change(cordon):
    return cordon.sh(f"set -e; {CHANGES}").ok().result["step"]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_an_undo_is_whole_or_is_taken_back(cordon, first, fault):
    traced(cordon, "undo", change(cordon)).ok()
    calls = calls_made(cordon)
    choose = random.Random(fault)
    outcomes = collections.Counter()
    for call, nth in choose.sample(calls, min(SAMPLE, len(calls))):
        name = change(cordon)
        last = exact_tree(cordon.workspace)
        traced(cordon, "undo", name, fault=f"{call}:{fault}:when={nth}")
        outcomes["half"] += exact_tree(cordon.workspace) not in (first, last)
        # Taking it back can be killed too.
        traced(cordon, "diff", "--json", name, fault=f"renameat2,unlinkat:signal=KILL:when={choose.randint(1, 4)}")
        cordon("diff", "--json", name).ok()

        found = exact_tree(cordon.workspace)
        outcomes["taken back"] += found == last
        assert found == first or not differences(found, last), (call, nth)
        cordon("undo", name).ok()
        assert not differences(exact_tree(cordon.workspace), first), (call, nth)
    assert outcomes["taken back"] and bool(outcomes["half"]) == (fault == "signal=KILL")


def test_what_the_user_did_after_a_killed_undo_is_not_taken_back(cordon):
    cordon.write("a", "first")
    cordon.write("b", "first")
    name = cordon.sh("echo step > a; echo step > b").ok().result["step"]
    assert traced(cordon, "undo", name, fault="renameat,renameat2:signal=KILL:when=2").returncode == -signal.SIGKILL
    assert (cordon.workspace / "a").read_text() == "first"
    cordon.write("a", "the user's")

    assert "cut short" in cordon("diff", name).ok().stderr
    assert {path.name: path.read_text() for path in cordon.workspace.glob("*") if path.is_file()} == {
        "a": "the user's",
        "b": "step\n",
    }


@pytest.mark.parametrize("seed", range(max(3, SAMPLE // 4)))
def test_a_run_that_is_killed_at_any_moment_is_undone(cordon, first, seed):
    loop = """
        exec 3>> c; mv big big-0
        for i in $(seq 2000); do
            echo $i >&3; echo $i > t; mv t a; mv big-* big-$i; mkdir -p d/$i; ln -sf $i link; rm -f b; ln hard b; echo
        done
    """
    run = cordon.start_sh(loop)
    for _ in range(random.Random(seed).randint(1, 6)):
        read_line(run.stdout)
    size = (log := next(cordon.state.glob("steps/*/log"))).stat().st_size + random.Random(seed).randrange(2000)
    wait_for(lambda: log.stat().st_size > size, "more changes")
    run.kill()
    run.communicate()  # Until all that it started has gone.

    cordon("undo").ok()
    assert not differences(exact_tree(cordon.workspace), first)


@pytest.mark.parametrize(
    "script", ["touch made", "rm a", "mv big moved", "mv a b", "ln a l", "chmod 600 a", "echo >> a"]
)
@pytest.mark.parametrize("has_happened", [True, False])
def test_the_files_tell_whether_a_change_without_an_outcome_happened(cordon, first, script, has_happened):
    name = cordon.sh(f"rm c; {script}").ok().result["step"]
    log = cordon.state / "steps" / name / "log"
    if not has_happened:
        cordon("undo", name).ok()
        cordon.outside("rm", "c").ok()
    log.write_bytes(cut_within_fourth_record(log.read_bytes()))

    cordon("undo", name).ok()
    assert not differences(exact_tree(cordon.workspace), first)


def cut_within_fourth_record(log):
    at = 0
    for _ in range(3):
        at = log.index(0, log.index(0, at + 15) + 1) + 1
        for _ in range(2):
            at += 2 if log[at : at + 2] == b"\0\0" else 46
    return log[: at + 7]


@pytest.mark.parametrize("cause", ["discarded", "long ago"])
def test_a_killed_undo_is_not_taken_back_where_that_could_lose_what_it_restored(cordon, cause):
    precious = cordon.write("precious", "mine")
    name = cordon.sh("rm precious").ok().result["step"]
    assert traced(cordon, "undo", fault="unlinkat:signal=KILL:when=1").returncode == -signal.SIGKILL
    (journal,) = cordon.state.glob("steps/*/journal")
    if cause == "discarded":
        cordon("discard", name).ok()
    else:
        os.utime(journal.with_name("log"), (0, 0))

    assert "is left as it is" in cordon("diff").ok().stderr
    assert precious.read_text() == "mine"


def test_a_folder_is_clean_when_it_gets_its_guarded_name_back(cordon):
    tasks = cordon.write(".vscode/tasks.json", "mine")
    name = cordon.sh("mv .vscode moved; echo planted | tee moved/tasks.json moved/settings.json").ok().result["step"]
    for call in ("renameat", "renameat2", "unlinkat"):
        traced(cordon, "undo", name, fault=f"{call}:signal=KILL:when=1")
        assert not any("planted" in path.read_text() for path in tasks.parent.glob("*")), call
        cordon("diff", name).ok()
