"""Hosts that are cut off, unknown, unprepared or particular about who connects."""
# ruff: noqa: F811

import contextlib
import os
import signal
import subprocess
import time

import pytest

from support import read_line, seconds, wait_for
from support.sandboxes import Sandbox, Sleeper
from support.ssh_fixtures import alpha, await_clean, hosts, profile  # noqa: F401
from support.ssh_hosts import ACCOUNT, make_key, register

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]

ON = ("--on", "alpha")


@pytest.fixture
def impatient(cordon, hosts, alpha):
    """Gives up on a silent host soon. That is for the steps that are to fail: the others keep the usual timeout."""

    @contextlib.contextmanager
    def meanwhile():
        register(cordon, *hosts, alpha={"timeout": "2s"}, beta={"timeout": "2s"})
        yield
        register(cordon, *hosts)

    return meanwhile


def outcome(process):
    said = process.communicate(timeout=seconds(120))[1].decode()
    return process.returncode, said


def settled(cordon):
    """The one record, once it has ended."""
    return wait_for(lambda: [each for each in cordon("list", "--all", "--json").json() if each["ended_at"]])[0]


def test_a_sandbox_that_cannot_be_reached_is_not_reported_as_gone(cordon, alpha, impatient):
    sandbox = Sandbox(cordon, *ON, "--stage")
    with alpha.cut_off(), impatient():
        asked = [("exec", sandbox.id, "--", "true"), ("cp", f"{sandbox.id}:file", "-"), ("ps", sandbox.id)]
        asked += [("logs", sandbox.id, "1"), ("extend", sandbox.id, "--ttl", "2h"), ("diff", sandbox.id)]
        for process in [cordon.start(*words) for words in asked]:
            status, said = outcome(process)
            assert status == 125 and "host 'alpha' is unreachable" in said
        for record in (sandbox.record(), *cordon("list", "--json").json()):
            assert (record["state"], record["reachable"], record["ended_at"]) == ("ready", False, None)
            assert "unreachable" in record["remote"]["unreachable"]
    wait_for(lambda: sandbox.record()["reachable"], "the host to be back")
    sandbox.exec("true").ok()


def test_a_host_is_cut_off_during_destroy(cordon, alpha, impatient):
    sandbox = Sandbox(cordon, *ON)
    with alpha.cut_off(), impatient():
        assert "may still exist" in sandbox("destroy", "--actor", "agt").expect(125).stderr
        assert sandbox.record()["state"] == "ready"
    assert alpha.cordon("inspect", sandbox.id, "--json").json()["state"] == "ready"
    assert settled(cordon)["state"] == "destroyed"
    assert sandbox("events", "--json").json()[-1]["actor"] == "agt"


def test_a_host_is_cut_off_during_the_teardown(cordon, alpha, hosts):
    sleeper = Sleeper()
    flags = profile(cordon, setup=["echo built >log"], outputs=["log"], teardown=[f"{sleeper} || :"])
    sandbox = Sandbox(cordon, *ON, *flags)
    destroying = cordon.start("destroy", sandbox.id)
    sleeper.await_count(1)
    with alpha.cut_off():
        os.kill(sleeper.pids()[0], signal.SIGTERM)
    status, said = outcome(destroying)
    assert status == 125 and "may still exist" in said
    with open(f"{settled(cordon)['outputs']}/log") as log:
        assert log.read() == "built\n"


@pytest.mark.parametrize("verb", ["exec", "run"])
def test_a_host_is_cut_off_during_a_command(cordon, alpha, hosts, verb):
    sleeper = Sleeper()
    start = Sandbox(cordon, *ON).start_sh if verb == "exec" else lambda script: cordon.start_sh(script, flags=ON)
    cordon.run("true", flags=ON).ok()  # The connection is made with time to spare.
    register(cordon, *hosts, alpha={"timeout": f"{seconds(8):g}s"})
    running = start(f"touch made; {sleeper}")
    sleeper.await_count(1)
    with alpha.cut_off():
        status, said = outcome(running)
        assert status == 125 and "host 'alpha' is unreachable" in said
        sleeper.await_count(0)  # The host has noticed too, though no connection has ended.
    assert not (cordon.workspace / "made").exists()
    if verb == "run":
        record = settled(cordon)
        assert record["staged"] and "cut short" in record["cause"] and f"cordon diff {record['id']}" in said
        await_clean(alpha)
        cordon("commit", record["id"]).ok()
        assert (cordon.workspace / "made").exists()


def test_a_runs_changes_that_cannot_be_fetched_wait_on_the_host(cordon, alpha):
    done = cordon.sh("echo kept >file; mkdir -p $(yes d/ | head -300 | tr -d '\\n')", flags=ON).expect(125)
    [record] = cordon("list", "--json").json()
    assert f"cordon diff {record['id']}" in done.stderr
    alpha.run("rm", "-r", f"{record['remote']['copy']}/d").ok()
    assert settled(cordon)["staged"] and "+kept" in cordon("diff", record["id"]).ok().stdout


def test_a_copy_that_no_caller_asks_for_is_kept_for_a_week(cordon, alpha):
    running = cordon.start_sh("touch made; echo up; sleep 600", flags=ON)
    assert read_line(running.stdout) == "up"
    running.send_signal(signal.SIGSTOP)
    alpha.link.reset()
    wait_for(lambda: not alpha.processes(), "the host to give up", 90)
    running.kill()
    cordon.run("true", flags=ON).ok()
    [made] = alpha.home.glob(".local/share/cordon/work/*/root-0/project/made")
    os.utime(made.parents[2] / "kept", (0, time.time() - 8 * 86400))
    cordon.run("true", flags=ON).ok()
    assert not made.exists()


def test_a_run_whose_caller_is_killed_leaves_nothing_on_the_host(cordon, alpha):
    running = cordon.start_sh("touch made; echo up; sleep 600", flags=ON)
    assert read_line(running.stdout) == "up"
    running.kill()
    await_clean(alpha)


def test_a_quiet_command_and_a_stopped_caller_keep_their_link(cordon, alpha, hosts):
    sandbox = Sandbox(cordon, *ON)
    register(cordon, *hosts, alpha={"timeout": f"{seconds(6):g}s"})
    running = sandbox.start_sh(f"echo up; sleep {seconds(9):g}; touch slept; read word; echo $word")
    assert read_line(running.stdout) == "up"
    running.send_signal(signal.SIGSTOP)
    wait_for(lambda: list(alpha.home.glob(".local/share/cordon/work/*/root-0/project/slept")), "the silence", 60)
    running.send_signal(signal.SIGCONT)
    assert running.communicate(b"still here\n", seconds(60))[0] == b"still here\n"


def test_a_host_is_cut_off_while_the_workspace_travels(cordon, alpha):
    cordon.write("large", os.urandom(24 << 20))
    with alpha.cut_off(after_bytes=8 << 20):
        creating = cordon.start("create", *ON, "--stage")
        wait_for(lambda: not alpha.link.up.is_set(), "the cut", 120)
        assert alpha.leftovers()
    status, said = outcome(creating)
    assert status == 125 and "host 'alpha' is unreachable" in said
    assert (settled(cordon)["state"], settled(cordon)["staged"]) == ("failed", False)
    assert not list(cordon.state.glob("stages/????????????"))


def test_a_host_is_cut_off_while_a_file_travels(cordon, alpha):
    sandbox = Sandbox(cordon, *ON)
    with alpha.cut_off(after_bytes=4 << 20):
        copying = cordon.start("cp", cordon.write("large", os.urandom(24 << 20)), f"{sandbox.id}:/tmp/large")
        wait_for(lambda: not alpha.link.up.is_set(), "the cut", 120)
    status, said = outcome(copying)
    assert status == 125 and "host 'alpha' is unreachable" in said
    wait_for(lambda: sandbox.exec("test", "-e", "/tmp/large").returncode == 1, "the host to be back")


@pytest.mark.parametrize("fault", ["cut", "cut, and the set-up ends", "creator killed"])
def test_a_creation_that_is_interrupted_leaves_nothing(cordon, alpha, fault):
    sleeper = Sleeper()
    creating = cordon.start("create", *ON, "--stage", *profile(cordon, setup=[f"{sleeper} || :"]))
    sleeper.await_count(1)
    assert cordon("list", "--json").json()[0]["state"] == "provisioning"
    if fault == "creator killed":
        creating.kill()
    else:
        with alpha.cut_off():
            if fault != "cut":
                os.kill(sleeper.pids()[0], signal.SIGTERM)
                wait_for(lambda: alpha.cordon("list", "--state", "ready", "--json").json(), "it to be ready unheard")
        status, said = outcome(creating)
        assert status == 125 and "may exist" in said
    assert not settled(cordon)["staged"]
    sleeper.await_count(0)
    assert not list(cordon.state.glob("sandboxes/*"))


def test_a_keeper_that_is_killed_on_its_host_is_reported_as_failed(cordon):
    sandbox = Sandbox(cordon, *ON)
    os.kill(sandbox.record()["keeper_pid"], signal.SIGKILL)
    assert "supervisor process was killed" in sandbox.await_state("failed")["cause"]


def test_a_dead_host_does_not_hide_the_others(cordon, hosts):
    first, second = Sandbox(cordon, *ON), Sandbox(cordon, "--on", "beta")
    with hosts[0].cut_off():
        register(cordon, *hosts, alpha={"timeout": "2s"})
        reachable = {record["id"]: record["reachable"] for record in cordon("list", "--json").json()}
    register(cordon, *hosts)
    assert reachable == {first.id: False, second.id: True}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--on", "gamma"], "'gamma'"),
        (["--on", "beta"], "production"),
        (["--on", "-oProxyCommand=touch planted"], "ProxyCommand"),
        ([*ON, "--write", "../home"], "cannot be granted for writing"),
        ([*ON, "--read", "/"], "'/'"),
        ([*ON, "--name", "$(touch planted)"], "not a valid name"),
        ([*ON, "--stage", "--stage-method", "overlay"], "is a copy"),
    ],
)
def test_a_bad_request_is_named_and_leaves_nothing(cordon, hosts, flags, words):
    register(cordon, *hosts, beta={"production": True})
    before = hosts[1].link.connections
    assert words in cordon("create", *flags).expect(125).stderr
    assert cordon("list", "--all", "--json").json() == [] and hosts[1].link.connections == before


def test_names_and_inputs_never_reach_a_shell(cordon, alpha, hosts):
    text = "a'b\"; touch $HOME/planted `touch planted` $(touch planted)\\"
    program = alpha.write(f"{text}/placeholder".replace("$HOME/", ""), "").with_name("cordon")
    program.symlink_to(alpha.programs / "cordon")
    alpha.install(False)
    register(cordon, *hosts, alpha={"cordon": str(program), "work_dir": "work $(touch planted)"})
    flags = profile(cordon, inputs={"word": {"type": "string"}}, setup=['printf %s "$CORDON_INPUT_WORD" >heard'])
    workspace = cordon.mkdir(cordon.root / text.replace("$HOME/", "\n"))
    sandbox = Sandbox(cordon, *ON, *flags, "--input", f"word={text}", "--workspace", workspace)
    assert sandbox.sh('cat heard; printf %s "$1"', text).ok().stdout == text * 2
    sandbox("destroy").ok()
    assert not [*alpha.home.rglob("planted"), *cordon.root.rglob("planted")]


def test_a_host_without_cordon_or_with_another_is_named(cordon, alpha, hosts):
    alpha.install(False)
    assert "not installed on host 'alpha'" in cordon.run("true", flags=ON).expect(125).stderr
    register(cordon, *hosts, alpha={"cordon": "~/other"})
    for script, words in [("echo; echo cordon-over-ssh 0", "another protocol"), ("exit 125", "too old")]:
        alpha.write("other", f"#!/bin/sh\n{script}\n", 0o755)
        assert words in cordon("create", *ON).expect(125).stderr


def test_a_talkative_login_does_no_harm(cordon, alpha):
    start_up = alpha.write(".bashrc", "echo Welcome; printf 'no newline'; echo noise >&2; export CORDON_HOST=beta\n")
    cordon.at_exit(start_up.unlink)
    done = cordon.run("echo", "mine", flags=ON).ok()
    assert (done.stdout, done.stderr) == ("mine\n", "")


@pytest.mark.parametrize(("known", "words"), [("none", "is not known"), ("another", "has changed")])
def test_a_host_key_is_checked_whatever_the_user_has_set(cordon, alpha, known, words):
    other = make_key(cordon.root / "other").with_suffix(".pub").read_text()
    keys = cordon.write(cordon.root / "known_hosts", f"alpha.test {other}" if known == "another" else "")
    cordon.write(
        cordon.home / ".ssh/config", f"StrictHostKeyChecking no\nUserKnownHostsFile {keys}\n{alpha.ssh_config()}"
    )
    terminal = cordon.terminal(*cordon.run_argv("touch", "ran", flags=ON))
    terminal.expect(f"its host key {words}", 60)
    assert terminal.wait() == 125 and not (cordon.workspace / "ran").exists()


def test_a_jump_host_and_the_users_own_shared_connection_are_used(cordon, alpha, hosts):
    """The jump host leads to its own loopback, where only it can reach port 22."""
    own = cordon.root / "own-socket"
    inner = alpha.ssh_config().replace(f"Port {alpha.link.port}", f"Port 22\n ProxyJump gate\n ControlPath {own}")
    cordon.write(cordon.home / ".ssh/config", inner + alpha.ssh_config().replace("Host alpha.test", "Host gate"))
    assert cordon.run("id", "-un", flags=ON).ok().stdout == "worker\n"
    assert own.is_socket() and not any(path.is_socket() for path in cordon.state.glob("ssh/*"))


def test_a_certificate_is_asked_for_only_when_one_is_needed(cordon, alpha, hosts):
    key, calls = make_key(cordon.root / "key"), cordon.write(cordon.root / "calls")
    sign = f"ssh-keygen -q -s {alpha.authority} -I test -n {ACCOUNT} -V -1h:+1h {key}.pub"
    sign += f"; cat {key}-cert.pub; rm {key}-cert.pub"

    def attempt(command):
        register(cordon, *hosts, alpha={"cert_command": command and f"echo $CORDON_CERT_HOST >>{calls}; {command}"})
        cordon.write(cordon.home / ".ssh/config", f"ControlPath none\n{alpha.ssh_config(key)}")
        return cordon.run("true", flags=ON)

    assert "Permission denied" in attempt(None).expect(125).stderr
    assert "status 3: log in first" in attempt("echo log in first >&2; exit 3").expect(125).stderr
    assert "no OpenSSH certificate" in attempt(f"cat {key}.pub").expect(125).stderr
    assert "has expired" in attempt(sign.replace("+1h", "-1m")).expect(125).stderr
    assert "Permission denied" in attempt(sign.replace(ACCOUNT, "nobody")).expect(125).stderr
    calls.write_text("")
    # The one that is kept is fresh, but the host turns it down.
    attempt(f"echo a banner; {{ {sign}; }} | sed 's/$/\\r/'").ok()
    attempt(sign).ok()
    assert calls.read_text() == "alpha\n"
    [kept] = cordon.state.glob("ssh/*-cert.pub")
    kept.write_bytes(subprocess.run(sign.replace("+1h", "-1m"), shell=True, capture_output=True, check=True).stdout)
    attempt(sign).ok()
    assert calls.read_text() == "alpha\n" * 2
