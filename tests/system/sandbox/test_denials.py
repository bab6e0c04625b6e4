"""Each denial names its remedy: when it happens, where that garbles nothing, and without telling a sandbox more."""

import json
import shlex
import shutil
import subprocess

import pytest

from support import need_program, read_line, wait_for
from support.mcp import Connection
from support.sandboxes import Sandbox

pytestmark = pytest.mark.once

UNCHECKED = ", if the host has it"


@pytest.fixture
def data(cordon):
    """A folder of the user's that the sandbox may only read."""
    if "rules_by_name" not in cordon.capabilities("native"):
        pytest.skip("this host has no broker")
    folder = cordon.write(cordon.root / "data/old", "dummy").parent
    cordon.flags = ["--read", folder]
    cordon.outside("mkfifo", "go").ok()
    return folder


def remedies(done):
    return {denial["target"]: denial["remedy"] for denial in done.result["denials"]}


def own_lines(text):
    return [line for line in text.splitlines() if line.startswith("cordon: ")]


def denied_events(sandbox):
    return [event["detail"] for event in sandbox("events", "--json").json() if event["event"] == "denied"]


@pytest.mark.parametrize("verb", ["run", "exec"])
def test_a_denial_is_told_while_the_command_runs_and_only_then(cordon, data, verb):
    script = f"touch {data}/new 2>/dev/null; read line; touch {data}/new 2>/dev/null; true"
    process = cordon.start_sh(script) if verb == "run" else Sandbox(cordon).start_sh(script)
    line = f"cordon: {data}/new: granted read-only; --write {data} in place of --read"
    assert read_line(process.stderr).strip() == line
    assert process.communicate(b"\n")[1] == b"" and process.returncode == 0


def test_a_denial_is_an_event_before_its_command_ends(cordon, data):
    sandbox = Sandbox(cordon)
    sandbox.detach(f"touch {data}/new; touch {data}/new; read line <go")
    wait_for(lambda: denied_events(sandbox), "the event")
    sandbox.sh(f"touch {data}/new").expect(1)
    assert denied_events(sandbox) == [f"{data}/new: granted read-only; --write {data} in place of --read"]


@pytest.mark.parametrize("redirection", ["", "2>&1"])
def test_a_half_written_line_is_not_split(cordon, data, redirection):
    script = f"printf half >&2; read line; touch {data}/new 2>/dev/null; echo tried >go; "
    script += "read line; echo ' whole' >&2; read x"
    process = cordon.popen("sh", "-c", f"exec {shlex.join(cordon.run_argv('sh', '-c', script))} {redirection}")
    errors = process.stdout if redirection else process.stderr
    assert errors.read(4) == b"half"
    process.stdin.write(b"\n"), process.stdin.flush()
    assert cordon.outside("cat", "go").ok().stdout == "tried\n"
    process.stdin.write(b"\n"), process.stdin.flush()
    assert errors.readline() == b" whole\n"
    assert errors.readline().startswith(f"cordon: {data}/new".encode())


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("stty -icanon", "stty icanon"),
        (r"printf '\033[?1049h'", r"printf '\033[?1049l'"),
        (r"printf '\033[?25l'", r"printf '\033[?25h'"),
    ],
    ids=["raw", "alternate screen", "no cursor"],
)
def test_a_program_that_draws_is_not_disturbed(cordon, data, begin, end):
    script = f"{begin}; echo drawing; read line; touch {data}/new 2>/dev/null; "
    script += f"echo tried; read line; echo last; {end}; read x"
    terminal = cordon.terminal(*cordon.run_argv("sh", "-c", script))
    for word in ("drawing", "tried"):
        terminal.expect(word)
        terminal.send("\n")
    terminal.expect(r"cordon: \S+/new: [^\r\n]+\r\n")
    assert terminal.shown.index("last") < terminal.shown.index("cordon:")
    terminal.send("\n")
    assert terminal.wait() == 0 and terminal.shown.count("cordon:") == 1


def test_a_pager_in_the_pipeline_is_not_disturbed(cordon, data):
    cordon.outside("mkfifo", "end").ok()
    run = shlex.join(cordon.run_argv("sh", "-c", f"read x <go; touch {data}/new 2>/dev/null; echo tried; read x <end"))
    pager = "stty -icanon </dev/tty; echo >go; cat <&3 & read x </dev/tty; echo quit; stty icanon </dev/tty; wait"
    terminal = cordon.terminal("sh", "-c", f"{run} | {{ exec 3<&0; {pager}; }}")
    terminal.expect("tried")
    terminal.send("\n")
    terminal.expect("cordon: ")
    assert terminal.shown.index("quit") < terminal.shown.index("cordon:")
    cordon.outside("sh", "-c", "echo >end").ok()
    assert terminal.wait() == 0


def test_a_flood_stays_short(cordon, data):
    for number in range(300):
        cordon.write(f"kept/{number}")
    script = f"for name in kept/*; do true >$name; true >{data}/${{name#*/}}; done 2>/dev/null; true"
    done = cordon.sh(script, flags=["--protect", "kept"]).ok()
    assert len(done.result["denials"]) == 100 and done.result["denials_dropped"] > 100
    assert len(own_lines(done.stderr)) < 40 and "more denials" in done.stderr
    assert sum(target.startswith(str(data)) for target in remedies(done)) == 3


def test_a_hostile_name_stays_text(cordon):
    path = cordon.write(cordon.home / "it's; \033[2J", "dummy")
    done = cordon.sh('cat "$1" 2>/dev/null', path).expect(1)
    assert shlex.split(remedies(done)[str(path)]) == ["--read", str(path)]
    assert "\033" not in done.stderr and len(done.stderr.splitlines()) == 1


def test_what_tools_try_in_passing_is_not_told(cordon, data):
    cordon.write(data / "module.py")
    script = f"""
        PYTHONPATH={data} python3 -c 'import module, subprocess; subprocess.run("true")'
        mkdir -p {data}; rm -f {data}/absent; touch {data}/index.lock 2>/dev/null
        git status >/dev/null; echo >/dev/null; echo >/dev/stdout; touch /tmp/own; exit $1"""
    done = cordon.sh(script, 0).ok()
    assert (done.stderr, done.result["denials"]) == ("", [])
    assert list(remedies(cordon.sh(script, 1))) == [f"{data}/index.lock"]


def test_an_npm_script_is_denied_nothing(cordon):
    cordon.write("package.json", json.dumps({"scripts": {"test": "sleep 1"}}))
    done = cordon.run(need_program("npm"), "test").ok()
    assert (done.stderr, done.result["denials"]) == ("", [])


@pytest.mark.parametrize(
    "change", ["touch ../new", "mkdir ../new", "ln -s a ../new", "touch ../other/new", "touch a; mv a ../new"]
)
def test_the_remedy_for_a_write_beside_the_workspace_works(cordon, data, change):
    workspace = cordon.mkdir(cordon.home / "src/project")
    cordon.mkdir(cordon.home / "src/other")
    (remedy,) = set(remedies(cordon.sh(change, cwd=workspace).expect(1)).values())
    assert remedy.startswith(f"--write {workspace.parent}")
    assert cordon.sh(change, cwd=workspace, flags=shlex.split(remedy)).ok().result["denials"] == []


def test_a_rule_s_remedy_is_what_lifts_it(cordon, data):
    kept, secret, policy = cordon.write("kept"), cordon.write("secret"), cordon.write("policy.yaml", "pids: 100\n")
    flags = ["--protect", "kept", "--deny", "secret", "--policy", "policy.yaml", "--best-effort-limits"]
    found = remedies(cordon.sh("touch kept policy.yaml; cat secret", flags=flags).expect(1))
    assert found == {
        str(kept): "remove the --protect that matches it",
        str(secret): "remove the --deny that matches it",
        str(policy): f"--unprotect {policy}",
    }
    cordon.run("touch", policy, flags=[*flags, "--unprotect", policy]).ok()


def test_no_remedy_is_one_that_would_be_refused(cordon):
    cordon.write(cordon.home / ".ssh/id_dummy", "dummy")
    paths = [
        cordon.home / ".ssh/id_dummy",
        cordon.write(cordon.home / ".aws/credentials", "dummy"),
        cordon.write(cordon.home / ".npmrc", "dummy"),
        cordon.symlink(cordon.home / "keys", ".ssh"),
        cordon.write(cordon.state / "dummy"),
        cordon.write(cordon.root / "elsewhere/file"),
    ]
    cordon.config(f"mount_roots: [{cordon.workspace}, {cordon.home}]\n")
    found = remedies(cordon.run("cat", *paths).expect(1))
    starts = ["--ssh-agent", "--secret", "--allow-registry npm", "--ssh-agent", "no option", "no option"]
    assert [found[str(path)][: len(start)] for path, start in zip(paths, starts, strict=True)] == starts


def test_a_refused_call_is_told_even_if_the_command_goes_on(cordon, data):
    script = """if True:
        import ctypes, errno
        libc = ctypes.CDLL(None, use_errno=True)
        for name, *arguments in (("unshare", 0x10000000), ("mount", b"", b".", b"tmpfs", 0, 0), ("chroot", b"."),
                                 ("setns", -1, 0), ("sethostname", b"a", 1)):
            assert getattr(libc, name)(*arguments) == -1 and ctypes.get_errno() == errno.EPERM, name
        assert libc.unshare(0x400) == 0
        print(open("/proc/sys/user/max_user_namespaces").read())"""
    done = cordon.run("python3", "-c", script).ok()
    assert {call: remedy.split()[0] for call, remedy in remedies(done).items()} == {
        **dict.fromkeys(("unshare", "mount", "chroot", "setns"), "--nested"),
        "sethostname": "no",
    }
    assert done.stdout.strip() == "0" and "call" in done.result["denials_observed"]
    cordon.degrade("no-listener")
    assert cordon.run("python3", "-c", script).ok().result["denials"] == []


def test_the_remedy_for_a_nested_bubblewrap_works(cordon):
    command = [need_program("bwrap"), "--ro-bind", "/", "/", "true"]
    assert remedies(cordon.run(*command).expect(1))["clone"].startswith("--nested ")
    assert cordon.run(*command, flags=["--nested"]).ok().result["denials"] == []


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("notes.txt", ["sh", "-c", "test -f ~/notes.txt"]),
        ("my notes", ["python3", "-c", "import pathlib; (pathlib.Path.home() / 'my notes').read_text()"]),
        ("notes.txt", ["cat", "../home/notes.txt"]),
        ("notes.txt", ["./check"]),
        ("bin/tool", ["../home/bin/tool"]),
        (".npmrc", ["./npm", "ci"]),
        (".aws/credentials", ["sh", "-c", "echo Unable to locate credentials >&2; false"]),
    ],
    ids=["argument", "error", "relative", "script", "program", "known tool", "known message"],
)
def test_a_hidden_path_is_named_if_the_command_fails_and_the_host_has_it(cordon, name, command):
    cordon.write("check", '#!/bin/sh\ntest -f "$HOME/notes.txt"\n', 0o755)
    cordon.write("npm", "#!/bin/sh\nexit 1\n", 0o755)
    absent = cordon.run(*command)
    assert absent.returncode and absent.result["denials"] == []
    path = cordon.write(cordon.home / name, "#!/bin/sh\n", 0o755)
    done = cordon.run(*command).expect(absent.returncode)
    assert list(remedies(done)) == [str(path)] and f"cordon: {path}: hidden" in done.stderr


@pytest.mark.parametrize(
    ("flags", "command"),
    [
        ([], ["cat", "linked/sh"]),
        ([], ["python3", "-c", "import os; os.stat('lin' + 'ked/sh')"]),
        ([], ["sh", "-c", "test -f chained/sh"]),
        ([], ["./script"]),
        ([], ["sh", "-c", "./script again"]),
        ([], ["sh", "-c", 'test -d "${0#-I}"', "-I../home/tools"]),
        (["--env", "TOOLS=../home/tools"], ["sh", "-c", 'test -d "$TOOLS"']),
    ],
    ids=["link", "link in an error", "two links", "interpreter", "interpreter by a shell", "option", "variable"],
)
def test_the_remedy_for_a_path_that_is_named_indirectly_works(cordon, flags, command):
    shell = cordon.write(cordon.home / "tools/sh", "", 0o755)
    shutil.copyfile("/bin/sh", shell)
    cordon.symlink("linked", "../home/tools")
    cordon.symlink("chained", "linked")
    cordon.write("script", f"#!{shell}\n", 0o755)
    (remedy,) = remedies(cordon.run(*command, flags=flags)).values()
    cordon.run(*command, flags=[*flags, *shlex.split(remedy)], stdout=subprocess.DEVNULL).ok()


@pytest.mark.parametrize("option", ["--deny", "--mount"])
def test_a_link_that_is_out_of_sight_does_not_tell_where_it_leads(cordon, data, option):
    value = "closed" if option == "--deny" else f"{cordon.mkdir(cordon.root / 'cover')}:{cordon.workspace}/closed:rw"
    cordon.mkdir("closed")
    cordon.symlink("closed/link", cordon.write(cordon.home / "private"))
    done = cordon.run("cat", "closed/link", flags=[option, value]).expect(1)
    assert "private" not in done.stderr + json.dumps(done.result["denials"])


@pytest.mark.parametrize("folder", ["$HOME/$1", "linked"])
def test_a_write_into_a_hidden_folder_names_it_even_if_no_text_does(cordon, data, folder):
    cordon.symlink("linked", "../home/out")
    script = f'touch "{folder}/new" 2>/dev/null'
    assert cordon.sh(script, "out").expect(1).result["denials"] == []
    out = cordon.mkdir(cordon.home / "out")
    assert cordon.sh(f"{script}; true", "out").ok().stderr == ""
    assert remedies(cordon.sh(script, "out").expect(1)) == {str(out): f"--write {out}"}
    assert remedies(Sandbox(cordon).sh(script, "out").expect(1)) == {str(out): f"--write {out}"}
    cordon.sh(script, "out", flags=["--write", out]).ok()


def test_the_words_of_an_error_do_not_pass_for_hidden_files(cordon):
    sandbox = Sandbox(cordon)
    sandbox.exec("cat", "absent", flags=["--cwd", cordon.home]).expect(1)
    assert denied_events(sandbox) == []


def test_nothing_is_named_after_a_success_or_of_what_the_command_made(cordon):
    cordon.write(cordon.home / ".notes", "dummy")
    assert cordon.sh("cat ~/.notes; true").ok().result["denials"] == []
    assert cordon.sh("echo >~/.notes; false").expect(1).result["denials"] == []


def test_the_result_of_an_exec_names_a_hidden_path_and_the_events_do_not_tell_that_it_exists(cordon):
    sandbox = Sandbox(cordon)
    there, absent = cordon.write(cordon.home / "there"), cordon.home / "absent"
    assert list(remedies(sandbox.exec("cat", there, absent).expect(1))) == [str(there)]
    assert sorted(denied_events(sandbox)) == [
        f"{path}: hidden from the sandbox{UNCHECKED}; --read {path}" for path in (absent, there)
    ]


@pytest.mark.parametrize("place", ["stderr", "result", "receipt", "granted stderr", "detached"])
def test_what_a_sandbox_could_read_is_the_same_whatever_the_host_has(cordon, place):
    granted = cordon.mkdir(cordon.root / "granted")
    paths = [cordon.home / name for name in ("notes", ".aws/credentials", ".ssh")]
    script = 'for path; do echo "$path: Read-only file system" >&2; done; cat "$@"'
    command = ["sh", "-c", script, "sh", *map(str, paths)]

    def look():
        sandbox = Sandbox(cordon, "--read", granted)
        if place == "detached":
            return sandbox.await_exec(sandbox.detach(shlex.join(command)))["result"]["denials"]
        if place in ("result", "receipt"):
            done = cordon.outside(*sandbox.exec_argv(*command, flags=[f"--{place}", "report.json"])).expect(1)
            assert json.loads((cordon.workspace / "report.json").read_text())
            return own_lines(done.stderr)
        log = cordon.write("log" if place == "stderr" else granted / "log")
        with log.open("w") as errors:
            cordon.outside(*sandbox.exec_argv(*command), stderr=errors).expect(1)
        return own_lines(log.read_text())

    before = look()
    for path in paths:
        cordon.write(path, "dummy")
    assert look() == before and str(before).count(UNCHECKED) == len(paths)


def test_a_model_gets_the_remedy_whatever_the_host_has(cordon):
    path = cordon.home / "notes"
    before, failed = Connection(cordon).call("run_command", command=f"cat {path}")
    cordon.write(path, "dummy")
    after, _ = Connection(cordon).call("run_command", command=f"cat {path}")
    assert failed and f"--read {path}" in before
    assert [line for line in after.splitlines() if str(path) in line] == [
        line for line in before.splitlines() if str(path) in line
    ]
