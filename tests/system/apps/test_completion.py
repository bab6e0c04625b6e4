"""Completion, by pressing Tab in the real shells."""

import pytest

from support import need_program
from support.sandboxes import Sandbox

pytestmark = pytest.mark.once

COMPLETED = {
    "ru": "run",
    "run --mem": "run --memory",
    "run --tier cont": "run --tier container",
    "run --tier=cont": "run --tier=container",
    "run --profile un": "run --profile untrusted",
    "run --policy my": "run --policy my policy.yaml",
    "run -- cat my": "run -- cat my policy.yaml",
    "run -- sha256s": "run -- sha256sum",
    "exec wo": "exec workbench",
    "exec workbench --deta": "exec workbench --detach",
    "token rev": "token revoke",
    "profiles val": "profiles validate",
    "hub fl": "hub flush",
    "completion z": "completion zsh",
    "help doc": "help doctor",
}
# Completion asks the real program, and the finished line goes to a function that shows its words.
SHOW = 'cordon() { case $* in list | profiles) command cordon "$1" ;; *) echo "<$*>" ;; esac; }'
SHELLS = {
    "bash": (["--norc", "-i"], ". ./_cordon"),
    "zsh": (["-f", "-i"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_verbs_flags_values_and_sandboxes(cordon, shell):
    flags, load = SHELLS[shell]
    cordon.write("_cordon", cordon("completion", shell).ok().stdout)
    cordon.write("my policy.yaml")
    cordon.write("start", f"{load}\n{SHOW}\nPS1='ready> '\n")
    Sandbox(cordon, "--name", "workbench")
    path = f"{cordon.programs}:{cordon.env['PATH']}"
    terminal = cordon.terminal(need_program(shell), *flags, columns=200, env={"PATH": path})
    terminal.send(". ./start\n")
    for typed, completed in COMPLETED.items():
        terminal.expect("ready> ", timeout=60)
        terminal.send(f"cordon {typed}\t\n")
        assert terminal.expect(r"<([a-z][^<>\n]*)>\r\n").group(1).rstrip("=") == completed
