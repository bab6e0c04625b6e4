"""--deny and --protect hold for names and patterns, whatever the host does meanwhile."""

import os
import shutil

import pytest

from support.sandboxes import Sandbox

ENV = ["--deny", "**/.env*"]
READABLE = 'for file; do cat -- "$file" >/dev/null 2>&1 && echo "$file"; done; true'
WRITABLE = 'for file; do (echo more >>"$file") 2>/dev/null && echo "$file"; done; true'


def readable(cordon, paths, flags=(), **options):
    return cordon.sh(READABLE, *paths, flags=flags, **options).ok().stdout.split()


def writable(cordon, paths, flags=(), **options):
    return cordon.sh(WRITABLE, *paths, flags=flags, **options).ok().stdout.split()


def write_all(cordon, *names):
    for name in names:
        cordon.write(name, "secret\n")
    return list(names)


def replace(cordon, path, text="secret\n"):
    """As `sed -i` and most editors save."""
    os.rename(cordon.write(f"{path}.new", text), cordon.workspace / path)


def test_rules_outlast_the_host_replacing_the_file_and_raise_no_alarm(cordon):
    names = write_all(cordon, ".env", "keys/a", "real", "Makefile", "docs/page", "open")
    cordon.symlink("link", "real")
    rules = ["--deny=.env", "--deny=keys", "--deny=link", "--deny=later", "--protect=Makefile", "--read=docs"]
    sandbox = Sandbox(cordon, *rules)
    for name in (".env", "link", "later", "Makefile"):
        replace(cordon, name)
    for folder in ("keys", "docs"):
        shutil.rmtree(cordon.workspace / folder)
    write_all(cordon, "keys/a", "docs/page")
    names += ["link", "later"]
    assert cordon.outside("sh", "-c", READABLE, "sh", *names).stdout.split() == names
    assert sandbox.sh(READABLE, *names).ok().stdout.split() == ["Makefile", "docs/page", "open"]
    assert sandbox.sh(WRITABLE, *names).ok().stdout.split() == ["open"]
    cordon("cp", f"{sandbox.id}:Makefile", cordon.root / "allowed").ok()
    assert "Permission denied" in cordon("cp", f"{sandbox.id}:.env", cordon.root / "copy").expect(125).stderr
    quiet = sandbox.sh("true").ok()
    assert (quiet.stderr, quiet.result["denials"], sandbox("destroy").ok().stderr) == ("", [], "")


def test_a_credential_file_in_a_grant_stays_denied_when_the_host_replaces_it(cordon):
    config = cordon.home / ".config"
    names = write_all(cordon, config / "git/credentials", config / "other")
    sandbox = Sandbox(cordon, "--read", config)
    replace(cordon, names[0])
    names += write_all(cordon, config / "gh/hosts.yml")
    assert sandbox.sh(READABLE, *names).ok().stdout.split() == [str(config / "other")]


@pytest.mark.once
def test_other_credential_stores_in_a_grant_leave_reads_to_the_kernel(cordon):
    config = cordon.home / ".config"
    write_all(cordon, config / "gh/hosts.yml")
    # The broker cannot read the calls of a program that is not readable, and so could open nothing for it.
    cordon.own(shutil.copy(shutil.which("cat"), cordon.workspace / "cat"))
    os.chmod(cordon.workspace / "cat", 0o111)
    cordon.write("open", "public\n")
    script = 'cat "$1"/gh/*; mv "$1/gh" "$1/moved"; mkdir "$1/gcloud" "$1/new"; ./cat open'
    assert cordon.sh(script, config, flags=["--write", config]).ok().stdout == "public\n"
    assert sorted(os.listdir(config)) == ["cordon", "gh", "new"]


@pytest.mark.once
def test_a_protected_file_keeps_its_flags(cordon):
    cordon.write("kept", "text")
    if not shutil.which("chattr") or cordon.outside("sh", "-c", "chattr +d kept && chattr -d kept").returncode:
        pytest.skip("no flags can be set here")
    assert "not supported" in cordon.run("chattr", "+d", "kept", flags=["--protect=kept"]).expect(1).stderr


@pytest.mark.once
@pytest.mark.parametrize("how", ["broker", "mounts", "overlay", "copy"])
def test_patterns_hide_and_protect_their_matches(cordon, how):
    hidden = write_all(cordon, ".env", "a/b/.env.local", "a/.envs/x", "a/k.pem", "top/x.key", "app/[id]/x", "app/i/x")
    shown = write_all(cordon, "env", "a/top/x.key", "top/deep/x.key", "a/yarn.lock")
    flags = [*ENV, "--deny=*.pem", "--deny=top/*.key", "--deny=app/[id]/x", "--protect=*.lock"]
    if how == "mounts":
        cordon.degrade("no-listener")
    elif how != "broker":
        flags += ["--stage", "--stage-method", how]
    assert readable(cordon, hidden + shown) == hidden + shown
    done = cordon.sh(READABLE, *hidden, *shown, flags=flags).ok()
    assert done.stdout.split() == shown
    assert ("rules_by_name" in done.result["missing"]) == (how == "mounts")
    if how in ("broker", "mounts"):
        assert writable(cordon, hidden + shown, flags) == shown[:-1]


@pytest.mark.once
def test_a_stages_commit_holds_back_what_a_pattern_protects(cordon):
    cordon.sh("mkdir a; echo new | tee a/new.lock a/other", flags=["--stage", "--protect=*.lock"]).ok()
    cordon("commit", cordon("list", "--all", "--json").json()[0]["id"])
    assert os.listdir(cordon.workspace / "a") == ["other"]


@pytest.mark.once
def test_a_pattern_starts_from_the_workspace_and_from_where_it_was_typed(cordon):
    names = [str(cordon.workspace / name) for name in write_all(cordon, "keys/a", "sub/keys/a", "sub/deep/keys/a")]
    sub = cordon.workspace / "sub"
    assert readable(cordon, names, ["--deny=keys/*"], cwd=sub) == names[2:]
    assert readable(cordon, names, ["--deny=./keys/*"], cwd=sub) == [names[0], names[2]]
    assert readable(cordon, names, ["--policy", cordon.write("p.yaml", "deny: keys/*")], cwd=sub) == names[1:]
    assert readable(cordon, names, [f"--deny={cordon.root}/*/sub/**/a"]) == names[:1]


@pytest.mark.once
@pytest.mark.parametrize("has_broker", [True, False])
def test_rules_hold_wherever_a_mount_shows_the_files(cordon, has_broker):
    write_all(cordon, "data/.env", "data/in/a.key", "data/in/b", "data/in/c")
    if not has_broker:
        cordon.degrade("no-listener")
    flags = ["--mount=data:/data:rw", "--mount=data/.env:/one", *ENV, "--deny=data/*/*.key", "--protect=/data/in/b*"]
    names = ["/data/.env", "/one", "/data/in/a.key", "/data/in/b", "/data/in/c"]
    assert readable(cordon, names, flags) == names[3:]
    assert writable(cordon, names, flags) == names[4:]


@pytest.mark.once
def test_a_more_specific_grant_wins_but_not_over_a_deeper_match(cordon):
    names = write_all(cordon, ".envs/closed", ".envs/open/.env", ".envs/open/file")
    assert readable(cordon, names, [*ENV, "--read=.envs/open"]) == names[2:]
    assert readable(cordon, names, ["--deny=.envs", "--read=.envs/open"]) == names[1:]
    assert writable(cordon, names, ["--deny=.envs", "--read=.envs/open"]) == []
    cordon.sh("mkdir .envs/made && ! mkdir .envs/other", flags=["--protect=.envs", "--unprotect=.envs/made"]).ok()


@pytest.mark.once
@pytest.mark.parametrize("stage", [[], ["--stage"]])
def test_a_denied_file_gets_no_other_name(cordon, stage):
    write_all(cordon, ".env", "a/keys/x.key", "b/.envs/x", "c/file")
    script = """ln .env linked; ln -s .env pointer; mv .env moved; mv a/keys a/other; mv a z; mv b/.envs b/open
        mv c d && cat d/file | wc -l; grep -rsh secret --exclude=file --exclude-dir=.git .
        cat pointer /proc/self/cwd/.env
        python3 -c 'import os; print(open("/proc/self/fd/%d" % os.open(".env", os.O_PATH)).read())'; true"""
    assert cordon.sh(script, flags=[*stage, *ENV, "--deny=**/keys/*.key"]).ok().stdout == "1\n"


@pytest.mark.once
def test_a_descriptor_kept_until_the_host_replaces_the_file_reads_nothing(cordon):
    program = """import os
fd = os.open(".env", os.O_PATH); print(flush=True); input()
print(open(f"/proc/self/fd/{fd}").read(), end="")"""
    for flags, expected in (([], b"secret\n"), (ENV, b"")):
        write_all(cordon, ".env")
        process = cordon.popen(*cordon.run_argv("python3", "-c", program, flags=flags))
        process.stdout.readline()
        replace(cordon, ".env")
        assert process.communicate(b"\n")[0] == expected


def test_rewriting_the_path_from_another_thread_reads_nothing(cordon):
    cordon.write(".env", "secret")
    cordon.write(".enx", "public")
    command = [cordon.helper("race_read"), ".enx", ".env"]
    assert int(cordon.outside(*command).ok().stdout.split()[0]) > 0
    secret, other = map(int, cordon.run(*command, flags=ENV).ok().stdout.split())
    assert secret == 0 and other > 0


@pytest.mark.once
def test_a_denied_program_does_not_start(cordon):
    cordon.own(shutil.copy(shutil.which("true"), cordon.workspace / ".env-tool"))
    cordon.sh("./.env-tool").ok()
    cordon.sh("./.env-tool", flags=ENV).expect(126)
    cordon.run("./.env-tool", flags=ENV).expect(126)


WORK = r"""set -e
echo 'int main(void) { return 0; }' >main.c; cc main.c -o main; ./main
python3 -c 'import json, os; print(len(os.listdir("/proc/self/fd")), open("/proc/self/comm").read())'
python3 -c 'open("/proc/self/ns/net"), open("/proc/self/exe")'
git add main.c; git commit -qm one; git ls-files
ps -e -o pid,args | grep -c 'ps -e -o pid,[a]rgs$' || true
echo piped | cat /dev/stdin; bash -c 'cat <(echo substituted); cat /dev/stdin <<<here'
mkfifo /tmp/fifo; (echo queued >/tmp/fifo) & cat /tmp/fifo
{ rm removed; cat /dev/fd/3; } 3<removed; echo earlier >removed
head -c 3 /dev/zero | wc -c; grep -c '^Name:' /proc/self/status /proc/1/status
cat .env.missing . 2>&1 || true; ./plain one; rm -r main main.c /tmp/fifo; git rm -q --cached main.c; git commit -qm two
for file in environ maps mem fd/0 fdinfo/0 auxv task/1/environ; do cat /proc/1/$file 2>/dev/null || echo closed; done
"""


def test_ordinary_work_is_the_same_under_a_denial(cordon):
    cordon.write("plain", 'echo "$1"', 0o755)
    cordon.write("removed", "earlier\n")
    expected = cordon.sh(WORK).ok().stdout
    assert expected.count("closed") == 7 and "queued" in expected
    assert cordon.sh(WORK, flags=ENV).ok().stdout == expected
    assert cordon.run("./plain", "two", flags=ENV).ok().stdout == "two\n"
    sandbox = Sandbox(cordon, *ENV)
    assert sandbox.sh(WORK).ok().stdout == expected
    assert sandbox.exec("./plain", "two").ok().stdout == "two\n"
    assert sandbox.sh("setsid sleep 600 & sleep 600", flags=["--timeout=200ms"]).returncode == 124
    assert "sleep 600" not in sandbox.exec("ps", "-e", "-o", "args").ok().stdout


@pytest.mark.once
def test_the_controlling_terminal_is_the_callers_own(cordon):
    script = 'echo ready; read line </dev/tty; echo "got $line"; setsid -w sh -c ": </dev/tty" || echo "has none"'
    sandbox = Sandbox(cordon, *ENV)
    for argv in (cordon.run_argv("sh", "-c", script, flags=ENV), sandbox.exec_argv("sh", "-c", script)):
        terminal = cordon.terminal(*argv)
        terminal.expect("ready")
        terminal.send("typed\n")
        terminal.expect("got typed")
        terminal.expect("has none")


@pytest.mark.once
def test_a_pattern_that_cannot_be_meant_is_refused(cordon):
    for pattern, cause in (
        ("!*.example", "no '!'"),
        ("*.{pem,key}", "no braces"),
        ("*.[ch", "not closed"),
        ("*/../a", "cannot follow a wildcard"),
        ("/*.pem", "the host's root"),
    ):
        assert cause in cordon.run("true", flags=["--deny", pattern]).expect(125).stderr


@pytest.mark.once
def test_explain_names_the_pattern_and_the_guard(cordon):
    flags = [*ENV, "--protect=later"]
    report = cordon("explain", "--json", *flags, "a/.env.new", "./later", "./.mcp.json", "./other").json()
    assert [(subject["access"], subject["rule"]) for subject in report["subjects"]] == [
        ("hidden", "deny"),
        ("read", "protect"),
        ("held", "guard"),
        ("write", "workspace"),
    ]
    assert f"{cordon.workspace}/**/.env*" in [path["path"] for path in report["paths"] if path["access"] == "hidden"]
