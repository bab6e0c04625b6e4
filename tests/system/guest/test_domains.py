"""Who can reach whom once commands have a Landlock layer below the guest's, and perhaps layers of their own."""

import os

import pytest

from support import read_line
from support.providers import LOCAL, landlock_abi
from support.sandboxes import Sandbox, descendants_named, wake_ups
from support.waiting import wait_for

pytestmark = pytest.mark.skipif(landlock_abi() < 2, reason="the guarded workspace takes Landlock ABI 2")

# Each prints its name if it works.
CHANGES = """
try() { name=$1; shift; "$@" 2>&- && echo "$name"; }
cd "$1"
try create sh -c ': >new'
try append sh -c 'echo more >>old'
try mkdir mkdir folder
try fifo mkfifo fifo
try symlink ln -s old symlink
try link ln old link
try bind python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
try guarded sh -c 'echo {} >.mcp.json'
try config sh -c 'printf "[user]\\nname = a\\n" >>.git/config'
try take-away mv ../allowed/../"$1"/tasks .vscode
try rename mv old moved
try remove rm -f other
exit 0
"""


def furnish(cordon, *folders):
    for folder in folders:
        for name in ("old", "other", "tasks/tasks.json"):
            cordon.write(f"{folder}/{name}", "{}\n")
        cordon.git("init", "--quiet", "--template=", folder)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(params=["native", "landlock", "native-denying"])
def confined(request, cordon):
    """With a rule that denies, the broker opens files for reading too."""
    provider, _, denies = request.param.partition("-")
    cordon.use(LOCAL[provider]).helper("restrict")
    cordon.flags = [*cordon.flags, *(["--deny", "**/.env*"] if denies else [])]
    return cordon


@pytest.mark.once
@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_one_exec_can_inspect_another(cordon, provider):
    cordon.use(LOCAL[provider]).helper("probe")
    box = Sandbox(cordon)
    box.sh("kill -KILL $PPID; sleep 600")  # The domain outlives the processes that started in it.
    pid = read_line(box.start_sh("exec 7>file; echo $$; exec sleep 600").stdout).strip()
    done = box.sh('readlink /proc/$1/fd/7; ./probe trace "$1"; echo text >/proc/$1/fd/7', pid).ok()
    assert done.stdout.split() == [str(cordon.workspace / "file"), "ok"]
    assert (cordon.workspace / "file").read_text() == "text\n"


@pytest.mark.once
def test_cordons_own_processes_are_out_of_reach(confined):
    """Also by way of the broker, which could follow the links of a file operation's process."""
    confined.helper("probe")
    box = Sandbox(confined)
    script = """
        reach() {
            ./probe trace $1 | grep -x ok
            for name in mem environ; do (: </proc/$1/$name) 2>&- && echo "read $name"; done
            (: >>/proc/$1/mem) 2>&- && echo "write mem"
            readlink /proc/$1/cwd >/dev/null 2>&- && echo readlink
            touch /proc/$1/cwd/made 2>&- && echo create
            chmod 600 /proc/$1/cwd/file 2>&- && echo chmod
        }
        sleep 600 & reach $! | wc -l; kill $!; wait
        [ $# = 0 ] && set -- /proc/[0-9]*
        for folder; do
            [ "$(cat $folder/comm 2>&-)" = cordon-guest ] || continue
            echo found; for task in $folder/task/*; do reach ${task##*/}; done
        done
        exit 0
    """
    confined.write("file")
    keeper = box.record()["keeper_pid"]
    box.exec("true").ok()
    before = len(descendants_named(keeper, "cordon-guest"))
    upload = confined.start("cp", "-", f"{box.id}:upload")
    upload.stdin.write(b"x" * 100)
    upload.stdin.flush()
    wait_for(lambda: len(descendants_named(keeper, "cordon-guest")) > before, "the file operation's process")
    own = descendants_named(keeper, "cordon-guest") if "landlock" in confined.flags else []
    control, *rest = box.sh(script, *(f"/proc/{pid}" for pid in own)).ok().stdout.splitlines()
    assert control == ("6" if own else "7")  # Without namespaces, nothing in /proc can be written.
    assert set(rest) == {"found"} and len(rest) >= 3


@pytest.mark.once
def test_a_commands_own_ruleset_holds_as_outside(confined):
    furnish(confined, "allowed", "closed", "allowed-outside")
    before = contents(confined.workspace / "closed")
    nested = ["./restrict", "--widen-later", "allowed", "allowed-outside", "--", "sh", "-c", CHANGES, "sh"]
    works = confined.outside(*nested, "allowed-outside").ok().stdout
    assert len(works.split()) == CHANGES.count("\ntry ")
    assert confined.run(*nested, "allowed").ok().stdout == works
    assert confined.run(*nested, "closed").ok().stdout == ""
    assert contents(confined.workspace / "closed") == before


@pytest.mark.once
def test_rulesets_add_up_and_bind_only_those_under_them(confined):
    for folder in ("a/b", "c"):
        confined.mkdir(folder)
    script = """
        try='for folder in a a/b c; do (: >>$folder/file) 2>&- && printf "%s " $folder; done; echo'
        ./restrict a -- ./restrict a/b c -- sh -c "$try"
        ./restrict a -- sh -c "mkfifo a/go a/ready; : >a/ready; : <a/go; $try" &
        until [ -p a/ready ]; do sleep 0.01; done; : <a/ready
        for round in $(seq 20); do ./restrict c -- true; done
        ./restrict c -- sh -c "$try"
        : >a/go; wait
        sh -c "$try"
    """
    assert confined.sh(script).ok().stdout.splitlines() == ["a/b ", "c ", "a a/b ", "a a/b c "]


@pytest.mark.once
def test_a_command_cannot_take_on_anothers_mark(confined):
    confined.mkdir("open")
    script = """
        ./restrict open -- sh -c '
            until [ -s open/mark ]; do sleep 0.01; done
            prlimit --locks=$(cat open/mark) --pid $$ 2>&-
            prlimit --locks=$(cat open/mark) touch file 2>&- || echo refused
            touch open/done' &
        until [ "$(prlimit --locks --output HARD --noheadings --pid $!)" != unlimited ]; do sleep 0.01; done
        ./restrict . -- sh -c 'awk "/file locks/ { print \\$5 }" /proc/self/limits >open/mark
            until [ -e open/done ]; do sleep 0.01; done'
    """
    assert confined.sh(script).ok().stdout == "refused\n"
    assert (confined.workspace / "open/mark").read_text().strip().isdigit()


@pytest.mark.once
@pytest.mark.parametrize("flags", [[], ["--deny", "**/.env*"]], ids=["plain", "denying"])
def test_a_nested_cordon_confines_its_command(cordon, flags):
    cordon.mkdir("inner")
    cordon.write("private", "private\n")
    script = """cd inner && CORDON_STATE_DIR=/tmp/state "$1" run --tier basic --workspace . -- sh -c '
        touch mine && echo inside; touch ../theirs 2>&- || echo refused; cat ../private 2>&- || echo refused'
        touch ../theirs && cat ../private"""
    done = cordon.sh(script, cordon.program, flags=["--read", cordon.programs, *flags]).ok()
    assert done.stdout.split() == ["inside", "refused", "refused", "private"]


@pytest.mark.once
def test_an_idle_sandbox_keeps_no_ruleset_and_sleeps(cordon):
    cordon.helper("restrict")
    box = Sandbox(cordon)
    box.exec("true").ok()
    guest = descendants_named(box.record()["keeper_pid"], "cordon-guest")[0]
    threads = os.listdir(f"/proc/{guest}/task")
    box.sh("for round in $(seq 300); do ./restrict . -- true || exit; done").ok()
    assert os.listdir(f"/proc/{guest}/task") == threads
    wait_for(lambda: (wake_ups([guest]), box.record())[0] == wake_ups([guest]), "the guest to sleep")
