"""The shell of `cordon mcp`, and commands that outlast a call."""

import pytest

from support import need_program, wait_for
from support.mcp import Connection
from support.sandboxes import Sleeper

ODD = "a 'b' \"c\" $d `e` \\ \n\texport f=é\\"


@pytest.mark.parametrize(
    "flags", [[], ["--provider", "landlock"], ["--allow-command", "sh"]], ids=["bash", "landlock", "sh"]
)
def test_the_directory_the_exports_and_the_umask_carry_over(cordon, flags):
    (cordon.workspace / "link").symlink_to(cordon.mkdir(cordon.workspace / "a b"))
    connection = Connection(cordon, "--env", "GIVEN=1", *flags)
    setting = 'cd link; IFS= read -r a; IFS= read -r b; export ODD="$a\n$b" EMPTY=; unset GIVEN; umask 027'
    assert connection.run(setting, stdin=ODD + "\n") == f"[the shell is now in {cordon.workspace}/link]\n"
    shown = connection.run('printf "%s|" "$PWD" "$ODD" "${EMPTY-no}" "${GIVEN-no}" "${a-no}" $# "$(umask)"')
    assert shown == f"{cordon.workspace}/link|{ODD}||no|no|0|0027|\n"
    assert connection.run("pwd; cd /", cwd=".") == f"{cordon.workspace}\n"
    assert connection.run("echo $PWD $GIVEN", shell="other") == f"{cordon.workspace} 1\n"
    assert connection.run("cd - >/dev/null") == f"[the shell is now in {cordon.workspace}]\n"


@pytest.mark.once
def test_the_shell_survives_whatever_ends_a_command(cordon):
    connection = Connection(cordon)
    sleeper = Sleeper()
    for command, status, kept in [
        ("export A=1; exit 3", 3, "1"),
        ("set -eu; export A=2; false; export A=never", 1, "2"),
        ("export A=3\nif then", 2, "3"),
        ("echo 'unclosed", 2, "3"),
        ("trap 'echo bye' EXIT; exec >/dev/null 9>lock; export A=4; false", 1, "4"),
        ("export A=never; kill -KILL $$", 137, "4"),
        (f"export A=never; {sleeper}", 124, "4"),
    ]:
        text, failed = connection.call("run_command", command=command, timeout_seconds=1 if status == 124 else 60)
        assert failed and text.endswith(f"[exit status {status}]\n"), command
        assert connection.run("false; echo $A$UNSET") == kept + "\n", command
    assert (cordon.workspace / "lock").read_text() == ""
    asked = connection.begin("run_command", command=f"export A=never; {sleeper}")
    sleeper.await_count(1)
    connection.notify("notifications/cancelled", requestId=asked)
    sleeper.await_count(0)
    assert "were not kept" in connection.run("export A=never BIG=$(printf %0130000d 0)")
    assert connection.run("echo $A; env | grep -ci 'cordon_shell\\|__cordon'; true") == "4\n0\n"
    assert "cordon" not in connection.run("set -x; true")
    assert "line 2: nope: command not found" in connection.call("run_command", command="true\nnope")[0]


@pytest.mark.once
def test_only_the_command_s_own_output_counts_against_the_limit(cordon):
    connection = Connection(cordon, "--max-output", "100")
    connection.run("export A=1")
    assert connection.run("echo $A") == "1\n"
    assert "limit of output" in connection.call("run_command", command="seq 1000")[0]


@pytest.mark.once
def test_commands_side_by_side_keep_each_other_s_changes(cordon):
    cordon.outside("mkfifo", "go").ok()
    connection = Connection(cordon)
    slow = connection.begin("run_command", command="read a <go; export SLOW=1")
    connection.run("cd /usr; export QUICK=1")
    (cordon.workspace / "go").write_text("\n")
    assert not connection.answer(slow)[1]
    assert connection.run("echo $PWD $SLOW $QUICK") == "/usr 1 1\n"


@pytest.mark.once
def test_a_command_that_outlasts_its_call_is_followed_by_its_id(cordon):
    cordon.outside("mkfifo", "go").ok()
    connection = Connection(cordon)
    seen = connection.run("echo one; read a <go; echo two; export A=1; exit 4", wait_seconds=0)
    assert "still running" in seen and "the id 1" in seen
    if "one" not in seen:
        wait_for(lambda: "one\n" in connection.call("read_output", id=1, wait_seconds=0)[0], "the first line")
    connection.notify("notifications/cancelled", requestId=connection.begin("read_output", id=1))
    earlier = connection.begin("read_output", id=1)
    later = connection.begin("read_output", id=1.0)
    assert connection.answer(earlier)[0].startswith("[still running")
    (cordon.workspace / "go").write_text("\n")
    assert connection.answer(later) == ("two\n[exit status 4]\n", True)
    assert connection.call("read_output", id=1, from_start=True) == ("one\ntwo\n[exit status 4]\n", True)
    assert connection.run("echo $A") == "1\n"
    assert "no command has the id 2" in connection.call("read_output", id=2)[0]


def test_a_background_command_has_a_log_and_can_be_stopped(cordon):
    connection = Connection(cordon)
    sleeper = Sleeper()
    connection.run("export A=up")
    assert "the id 2" in connection.run(f"cd /; (echo $A >&2; setsid {sleeper}) &", background=True, wait_seconds=0)
    sleeper.await_count(1)
    connection.run("touch a")
    assert "stop_command" in connection.call("undo")[0]
    assert connection.call("read_output")[0].startswith("id 2, running: cd /;")
    text, failed = connection.call("stop_command", id=2)
    assert not failed and text.endswith("[stopped]\n")
    sleeper.await_count(0)
    assert connection.call("read_output", id=2, from_start=True)[0] == "[stderr]\nup\n[stopped]\n"
    assert connection.run("pwd") == f"{cordon.workspace}\n"
    assert not connection.call("undo")[1]


@pytest.mark.once
def test_only_so_many_commands_run_at_once(cordon):
    connection = Connection(cordon)
    sleeper = Sleeper()
    for _ in range(16):
        connection.run(str(sleeper), wait_seconds=0)
    assert "at most 16 commands" in connection.call("run_command", command="true")[0]
    connection.call("stop_command", id=3)
    assert connection.run("echo room") == "room\n"


@pytest.mark.once
@pytest.mark.parametrize(
    ("program", "command", "expected"),
    [
        ("git", "git -c core.editor='sleep 999 #' commit --allow-empty", "empty commit message"),
        ("git", "git commit -q --allow-empty -m first; git -p -c core.pager='sleep 999' log", "first"),
        ("git", "printf 'url=https://example.test\\n' | git credential fill", "terminal prompts disabled"),
        ("less", "seq 500 >long; less long", "500"),
        ("vim", "vi file", "exit status"),
        ("vim", "$(type -P vim) file", "exit status 1"),
        ("vim", "echo a >file; touch .file.swp; env vim file", "exit status 1"),
        ("vim", "GIT_EDITOR=vim git commit --allow-empty", "problem with the editor"),
        ("vim", "echo a >file; printf ':s/a/edited/\\n:wq\\n' | env vim file >/dev/null; cat file", "edited"),
        ("vim", "echo a >'a b'; printf ':s/a/edited/\\n:wq\\n' | vim 'a b' >/dev/null; cat 'a b'", "edited"),
        ("man", "man -l - <<<'.TH WORD 1'", "WORD"),
        ("ssh-keygen", "ssh-keygen -q -t ed25519 -N dummy -f key; ssh-keygen -y -f key", "passphrase"),
        ("bash", "read -r answer </dev/tty", "No such device"),
    ],
)
def test_nothing_waits_for_a_terminal(cordon, program, command, expected):
    need_program(program)
    text, _ = Connection(cordon).call("run_command", command=command, wait_seconds=25)
    assert expected in text and "still running" not in text
