"""What a command writes to a terminal stays within its window, and what it writes elsewhere stays exact."""

import os
import re

import pytest

from support.sandboxes import Sandbox
from support.terminal import Terminal

HARMLESS = "\033[1;31mred\033[0m ” \033]8;;https://example.com\033\\link\033]8;;\033\\\033[?1049h"
CLIPBOARD = "\033]52;c;ZHVtbXk=\a"
HARMFUL = CLIPBOARD + "\033Ptmux;\033" + CLIPBOARD + "\033\\\x9d52;c;?\x9c\033[21t"
WRITTEN = f"<{HARMFUL}{HARMLESS}>"
SHOW = ("printf", "%s", WRITTEN)


def shown(terminal):
    assert terminal.wait() == 0
    return re.sub(r"cordon: .*\n", "", terminal.shown)


@pytest.mark.core
@pytest.mark.once
def test_the_clipboard_is_out_of_reach_and_colours_and_links_work(box):
    assert shown(box.terminal(*SHOW)) == WRITTEN
    assert shown(box.terminal(*box.run_argv(*SHOW))) == f"<{HARMLESS}>"
    assert box.run(*SHOW).ok().stdout == WRITTEN


@pytest.mark.once
@pytest.mark.parametrize("redirection", ["</dev/null", "2>/dev/tty", "</dev/tty 2>/dev/tty 3>&1"])
def test_a_sequence_cannot_be_put_together_from_writes_and_streams(box, redirection):
    script = r"test -t 1 && test -t 2 || exit; printf '<\033'; sleep 0.1; printf ']5' >&2; sleep 0.1; printf '2;c;?\a>'"
    argv = box.run_argv("sh", "-c", script)
    assert shown(box.terminal("sh", "-c", f'exec "$@" {redirection}', "sh", *argv)) == "<>"


@pytest.mark.once
@pytest.mark.parametrize("number", [2, 5])
def test_a_second_terminal_is_guarded_too(box, number):
    """It gets no terminal of the command's own, and is written to as any descriptor given to the library is."""
    with Terminal(lambda device: None, 24, 80) as second:
        argv = box.run_argv("sh", "-c", f'printf %s "$0" >&{number}', WRITTEN, flags=["--keep-fd", "5"])
        redirect = f'exec "$@" 5>/dev/null {number}>&{second.device}'
        assert box.terminal("bash", "-c", redirect, "sh", *argv, pass_fds=[second.device]).wait() == 0
        assert second.expect("<.*>")[0] == f"<{HARMLESS}>"


@pytest.mark.once
def test_exec_logs_and_cp_are_guarded_on_a_terminal_only(box):
    sandbox = Sandbox(box)
    exec_id = sandbox("exec", "--detach", "--", "sh", "-c", 'printf %s "$0" | tee f', WRITTEN).ok().stdout.strip()
    sandbox.await_exec(exec_id)
    for argv in (
        sandbox.exec_argv(*SHOW),
        [box.program, "logs", sandbox.id, exec_id],
        [box.program, "cp", f"{sandbox.id}:f", "-"],
    ):
        assert shown(box.terminal(*map(os.fspath, argv))) == f"<{HARMLESS}>"
        assert box.outside(*argv).ok().stdout == WRITTEN


@pytest.mark.once
def test_a_result_on_a_terminal_is_guarded(cordon):
    argv = cordon.run_argv("<\x9d52;c;?\x9c>", flags=["--result", "/dev/stdout"])
    assert "<\x9d52" in cordon.outside(*argv).stdout
    terminal = cordon.terminal(*argv)
    assert terminal.wait() == 127 and "'<>'" in terminal.shown and "\x9d" not in terminal.shown
