"""Long-lived sandboxes and one-shot runs on real sshd hosts."""
# ruff: noqa: F811

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import read_line, seconds, wait_for
from support.sandboxes import Sandbox, Sleeper, keepers
from support.ssh_fixtures import alpha, await_clean, hosts, profile  # noqa: F401
from support.ssh_hosts import register

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]

ON = ("--on", "alpha")


def copies(host):
    return {path.name for path in (host.home / ".local/share/cordon/work").rglob("*")}


def test_every_verb_works_on_a_host(cordon, alpha):
    cordon.write("note", "from the caller\n")
    assert alpha.run("cat", cordon.workspace / "note").returncode == 1
    sandbox = Sandbox(cordon, *ON, "--name", "far", "--actor", "agt", "--metadata", "team=a")
    assert not keepers(cordon) and alpha.cordon("inspect", sandbox.id, "--json").json()["state"] == "ready"

    done = cordon("exec", "far", "--", "sh", "-c", "pwd; id -un; cat note -; echo err >&2; exit 3", input="typed")
    assert (done.expect(3).stdout, done.stderr) == (f"{cordon.workspace}\nworker\nfrom the caller\ntyped", "err\n")

    data = os.urandom(3 << 20)
    cordon("cp", cordon.write(cordon.root / "in/data", data).parent, "far:/tmp/in").ok()
    cordon("cp", "far:/tmp/in", cordon.root / "out").ok()
    assert (cordon.root / "out/data").read_bytes() == data
    assert "missing" in cordon("cp", "far:missing", "-").expect(125).stderr

    sleeper = Sleeper()
    exec_id = sandbox.detach(f"echo begun; {sleeper}")
    sleeper.await_count(1)
    wait_for(lambda: sandbox("logs", exec_id).ok().stdout == "begun\n", "the log")
    sandbox("kill", exec_id).ok()
    assert sandbox.await_exec(exec_id)["result"]["outcome"] == "killed" and not sleeper.pids()

    before = sandbox.record()
    sandbox("extend", "--ttl", "3h").ok()
    [record] = cordon("list", "--json").json()
    assert record["expires_at"] > before["expires_at"] and record["metadata"] == {"team": "a"}
    assert (record["host"], record["state"], record["reachable"]) == ("alpha", "active", True)
    assert (record["provider"], record["workspace"]) == ("native", str(cordon.workspace))
    assert before["enforcement"]["filesystem"]["status"] == "active"
    assert "alpha" in cordon("list").ok().stdout

    # What `inspect` says about reaching the sandbox is a command that works.
    ssh, *words = before["remote"]["shell"].split()
    direct = cordon.outside(ssh, "-F", cordon.home / ".ssh/config", *words, input="cat note")
    assert direct.ok().stdout == "from the caller\n"

    sandbox("destroy").ok()
    assert not copies(alpha) and not sandbox.record()["reachable"]
    assert sandbox.events() == ["requested", "provisioning", "ready", "active", "extended", "destroying", "destroyed"]
    assert [event["actor"] for event in sandbox("events", "--json").json()][::6] == ["agt", "adm"]
    assert "destroyed" in sandbox.exec("true").expect(125).stderr


def test_signals_and_a_terminal_reach_an_exec(cordon):
    sandbox = Sandbox(cordon, *ON)
    running = sandbox.start_sh("trap 'echo caught; exit 7' TERM; echo up; while :; do sleep 0.1; done")
    assert read_line(running.stdout) == "up"
    running.send_signal(signal.SIGTERM)
    assert read_line(running.stdout) == "caught" and running.wait(seconds(60)) == 7
    terminal = cordon.terminal(*sandbox.exec_argv("sh", "-c", "stty size; read word; echo got-$word"), rows=31)
    terminal.expect("31 80")
    terminal.send("this\n")
    terminal.expect("got-this")


def test_an_exec_ends_with_its_caller(cordon):
    sandbox, sleeper = Sandbox(cordon, *ON), Sleeper()
    running = sandbox.start_sh(str(sleeper))
    sleeper.await_count(1)
    running.kill()
    sleeper.await_count(0)


def test_a_run_fetches_its_changes_but_not_to_protected_paths(cordon, alpha):
    for name in ("edited", "removed", "kept", "guarded/file"):
        cordon.write(name, "old\n")
    out = cordon.mkdir(cordon.root / "out")
    script = """
        echo new >edited; rm removed; mkdir made; ln -s /etc made/link; echo closed >made/closed; chmod 0 made/closed
        echo new >guarded/file; echo new >.envrc; echo result >"$1/file"; hostname >&2
    """
    flags = [*ON, "--protect", "guarded", "--protect", ".envrc", "--write", out]
    done = cordon.sh(script, out, flags=flags).ok()
    assert done.result["host"] == "alpha" and done.stderr.count("Read-only") == 1
    assert [denial["target"] for denial in done.result["denials"]] == [str(cordon.workspace / ".envrc")]
    names = ("edited", "kept", "guarded/file", "made/closed", out / "file")
    assert [(cordon.workspace / name).read_text() for name in names] == [
        "new\n",
        "old\n",
        "old\n",
        "closed\n",
        "result\n",
    ]
    assert os.readlink(cordon.workspace / "made/link") == "/etc"
    assert not any((cordon.workspace / name).exists() for name in ("removed", ".envrc"))
    assert cordon("list", "--json").json() == []


def test_what_a_host_changes_in_its_copy_cannot_reach_protected_paths_or_leave_the_workspace(cordon, alpha):
    outside = cordon.mkdir(cordon.root / "outside")
    cordon.symlink("way", outside)
    cordon.write(".env", "dummy-secret")
    running = cordon.start_sh("echo up; read go", flags=[*ON, "--deny", ".env"])
    assert read_line(running.stdout) == "up"
    [copy] = (alpha.home / ".local/share/cordon/work").glob("*/root-0/project")
    (copy / "way").unlink()
    for name in (".git/hooks/post-checkout", ".git/config", ".env", "way/planted", "plain"):
        alpha.write(copy / name, "the host's")
    said = running.communicate(b"\n", seconds(120))[1].decode()
    assert (cordon.workspace / "plain").read_text() == "the host's" and "post-checkout" in said
    assert not os.listdir(outside) and not os.listdir(cordon.workspace / ".git/hooks")
    assert "host" not in (cordon.workspace / ".git/config").read_text()
    assert (cordon.workspace / ".env").read_text() == "dummy-secret"


def test_hidden_paths_and_credentials_never_travel(cordon, alpha):
    for name in (cordon.home / ".aws/credentials", cordon.home / "private/diary", "secrets/token"):
        cordon.write(name, "dummy-secret")
    notes = cordon.write(cordon.home / "notes", "granted\n")
    data = cordon.write(cordon.root / "data/table", "mounted\n").parent
    flags = ["--read", cordon.home, "--deny", cordon.home / "private", "--deny", "secrets", "--mount", f"{data}:/mnt/d"]
    sandbox = Sandbox(cordon, *ON, *flags)
    assert sandbox.exec("cat", notes, "/mnt/d/table").ok().stdout == "granted\nmounted\n"
    sandbox.exec("touch", notes).expect(1)
    assert "notes" in copies(alpha) and not copies(alpha) & {"credentials", "diary", "token", ".ssh"}


def test_variables_and_the_name_in_git_are_the_callers(cordon, alpha):
    env = {"WORD": "it's $(mine)", "OTHER": "dummy-secret", "TZ": "Asia/Tokyo", "CORDON_HOST": "alpha"}
    done = cordon.sh('echo "$WORD|$OTHER|$TZ|$USER"; git config user.name', flags=["--env", "WORD"], env=env)
    assert done.ok().stdout == "it's $(mine)||Asia/Tokyo|worker\nTest User\n"


def test_a_secret_is_a_placeholder_in_arguments_and_settings(cordon):
    file = cordon.write(cordon.home / ".tool/a.json", '{"a": "dummy-secret"}')
    flags = [*ON, "--secret", "KEY@api.test", "--settings", file, "--settings", cordon.mkdir(cordon.home / ".tool/b")]
    done = cordon.sh('echo "$KEY $1"; cat ~/.tool/a.json', "dummy-secret", flags=flags, env={"KEY": "dummy-secret"})
    assert done.ok().stdout.count("cordon-") == 3 and "only files of settings are sent" in done.stderr


def test_gits_conditions_and_ignore_file_and_the_build_mode_are_the_callers(cordon):
    work = cordon.write(cordon.home / "work/gitconfig", "[user]\nemail = work@example.com\n")
    cordon.git("config", "--global", f"includeIf.gitdir:{cordon.workspace}/.path", work)
    cordon.write(cordon.home / ".config/git/ignore", ".env.local\n")
    cordon.write(".env.local")
    script = 'git config user.email; git status --porcelain; echo "$CI|$CC"'
    assert cordon.sh(script, flags=ON, env={"CI": "1", "CC": "mine"}).ok().stdout == "work@example.com\n1|\n"


def test_a_linked_worktree_commits_on_a_host(cordon):
    cordon.git("commit", "-qm", "first", "--allow-empty")
    cordon.git("worktree", "add", "-q", cordon.root / "side")
    cordon.sh("echo x >file; git add file; git commit -qm second", flags=ON, cwd=cordon.root / "side").ok()
    assert cordon.git("log", "-1", "--format=%s by %an", "side") == "second by Test User\n"


def test_a_provider_without_mounts_works_in_the_copy_where_it_is(cordon, alpha):
    deep = cordon.mkdir("deep")
    done = cordon.sh("pwd; echo made >file", flags=[*ON, "--provider", "landlock", "--tier", "basic"], cwd=deep).ok()
    assert Path(done.stdout.strip()).is_relative_to(alpha.home) and (deep / "file").read_text() == "made\n"


def test_staged_changes_are_reviewed_and_committed_by_the_caller(cordon, alpha):
    cordon.write("file", "old\n")
    sandbox = Sandbox(cordon, *ON, "--stage")
    sandbox.sh("echo new >file; echo hook >.git/hooks/pre-push").ok()
    assert "+new" in sandbox("diff").ok().stdout
    assert "still in use" in sandbox("commit").expect(125).stderr
    sandbox.sh("echo late >other").ok()
    sandbox("destroy").ok()
    assert not copies(alpha) and (cordon.workspace / "file").read_text() == "old\n" and sandbox.record()["staged"]
    sandbox("commit")
    assert [(cordon.workspace / name).read_text() for name in ("file", "other")] == ["new\n", "late\n"]
    assert not (cordon.workspace / ".git/hooks/pre-push").exists()
    assert not os.listdir(cordon.workspace / ".git/hooks")

    stage = cordon.sh("echo newer >file", flags=[*ON, "--stage"]).ok().result["stage"]
    assert "+newer" in cordon("diff", stage).ok().stdout
    cordon("discard", stage).ok()
    assert (cordon.workspace / "file").read_text() == "new\n"


def test_changes_come_back_as_a_stage_though_none_was_asked_for(cordon, alpha):
    cordon.write("file", "old\n")
    destroyed, expired, idle = (Sandbox(cordon, *ON) for _ in range(3))
    destroyed.sh("echo new >file; echo hook >.git/hooks/pre-push").ok()
    expired.sh("echo late >other").ok()
    assert f"staged as {destroyed.id}" in destroyed("destroy").ok().stderr
    assert idle("destroy").ok().stderr == ""
    alpha.cordon("extend", expired.id, "--ttl", "100ms").ok()
    wait_for(lambda: not alpha.processes(), "the keeper to end", 90)
    waiting = {record["id"]: record["end_reason"] for record in cordon("list", "--json").json() if record["staged"]}
    assert waiting == {destroyed.id: "destroyed", expired.id: "expired"} and not copies(alpha)
    assert (cordon.workspace / "file").read_text() == "old\n"
    for sandbox in (destroyed, expired):
        sandbox("commit").ok()
    assert [(cordon.workspace / name).read_text() for name in ("file", "other")] == ["new\n", "late\n"]


def test_only_a_stage_that_was_asked_for_holds_on_to_its_name(cordon):
    first = Sandbox(cordon, *ON, "--name", "job")
    first.sh("echo first >file").ok()
    first("destroy").ok()
    assert "+first" in cordon("diff", "job").ok().stdout
    Sandbox(cordon, *ON, "--name", "job", "--stage")("destroy").ok()
    assert first.record()["name"] is None and "+first" in first("diff").ok().stdout
    assert "taken by stage" in cordon("create", *ON, "--name", "job").expect(125).stderr


def test_changes_that_cannot_be_fetched_stay_on_the_host(cordon, alpha):
    sandbox = Sandbox(cordon, *ON)
    copy = sandbox.record()["remote"]["copy"]
    sandbox.sh("echo kept >file; mkdir -p $(yes d/ | head -300 | tr -d '\\n')").ok()
    assert f"alpha:{copy}" in sandbox("destroy").expect(125).stderr
    alpha.run("rm", "-r", f"{copy}/d").ok()
    sandbox("destroy").ok()
    assert "+kept" in sandbox("diff").ok().stdout


@pytest.mark.parametrize("lost", [["cordon.db"], ["cordon.db", "records"]], ids=["database", "copies"])
def test_a_sandbox_on_a_host_is_found_again_once_the_database_is_lost(cordon, lost):
    sandbox = Sandbox(cordon, *ON)
    sandbox.sh("echo kept >file").ok()
    for name in lost:
        (cordon.state / name).rename(cordon.root / name)
    [record] = cordon("list", "--json").json()
    assert (record["id"], record["host"], record["reachable"]) == (sandbox.id, "alpha", True)
    sandbox("destroy").ok()
    assert "+kept" in sandbox("diff").ok().stdout


def test_the_ttl_holds_with_the_caller_away_and_outputs_and_changes_wait_for_it(cordon, alpha):
    flags = profile(cordon, setup=["mkdir out; echo built >out/log"], outputs=["out"])
    sandbox, sleeper = Sandbox(cordon, *ON, *flags, "--stage", "--name", "job"), Sleeper()
    sandbox.detach(str(sleeper))
    sleeper.await_count(1)
    with alpha.cut_off():
        alpha.cordon("extend", sandbox.id, "--ttl", "200ms").ok()
        sleeper.await_count(0)
        wait_for(lambda: not alpha.processes(), "the keeper to end", 90)
    theirs = alpha.cordon("inspect", sandbox.id, "--json").json()
    wait_for(lambda: sandbox.record()["ended_at"], "the host to be asked")
    record = sandbox.record()
    assert (record["state"], record["end_reason"], record["ended_at"]) == ("destroyed", "expired", theirs["ended_at"])
    assert Path(record["outputs"]).is_relative_to(cordon.state)
    assert Path(record["outputs"], "out/log").read_text() == "built\n" and not Path(theirs["outputs"]).exists()
    sandbox("commit").ok()
    assert (cordon.workspace / "out/log").exists()


def test_a_name_is_free_again_once_its_sandbox_has_expired_unseen(cordon, alpha):
    first = Sandbox(cordon, *ON, "--name", "job")
    assert "is taken" in cordon("create", "--name", "job").expect(125).stderr
    alpha.cordon("extend", first.id, "--ttl", "100ms").ok()
    wait_for(lambda: not alpha.processes(), "the keeper to end", 90)
    assert Sandbox(cordon, "--name", "job").record()["host"] == "local"


def test_following_events_ends_when_the_sandbox_ends_on_its_host(cordon, alpha):
    sandbox = Sandbox(cordon, *ON)
    following = cordon.start("events", sandbox.id, "--follow", "--json")
    assert json.loads(read_line(following.stdout))["event"] == "requested"
    alpha.cordon("destroy", sandbox.id).ok()
    assert json.loads(following.communicate(timeout=seconds(120))[0].splitlines()[-1])["event"] == "destroyed"


def test_a_failed_set_up_is_quoted_and_leaves_only_its_record(cordon, alpha):
    said = cordon("create", *ON, "--stage", *profile(cordon, setup=["echo no such package >&2; exit 4"])).expect(125)
    assert "host 'alpha'" in said.stderr and "no such package" in said.stderr
    [record] = cordon("list", "--json").json()
    assert (record["state"], record["staged"]) == ("failed", False)
    cordon("destroy", record["id"]).ok()
    assert cordon("list", "--json").json() == []


def test_both_configs_hold(cordon, alpha, hosts):
    alpha.config("mode: disabled\n")
    assert alpha.cordon("explain", "--json").json()["provider"] == "host"
    assert cordon.run("true", flags=ON).ok().result["tier"] == "process"
    alpha.config("mode: strict\n")
    assert "strict" in cordon.run("true", flags=[*ON, "--net", "full"]).expect(125).stderr
    assert cordon.run("true", flags=ON).ok().result["mode"] == "strict"
    alpha.config(f"mount_roots: [{alpha.home}/builds]\n")
    assert "mount_roots" in cordon.run("true", flags=ON).expect(125).stderr
    register(cordon, *hosts, alpha={"work_dir": "~/builds"})
    cordon.run("true", flags=ON).ok()
    wait_for(lambda: not os.listdir(alpha.home / "builds"), "the copy to be removed")

    alpha.config("{}")
    for config, flags, words in [
        ("mode: strict", ["--net", "full"], "strict"),
        ("min_tier: process", ["--tier", "basic"], "requires process"),
        ("min_tier: vm", [], "tier vm"),
        ("mount_roots: [/srv]", [], "mount_roots"),
    ]:
        register(cordon, *hosts, more=config)
        assert words in cordon.run("touch", "ran", flags=[*ON, *flags]).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


def test_a_receipt_is_signed_by_the_caller(cordon):
    receipt = cordon.root / "receipt.json"
    assert cordon.sh("echo hello", flags=[*ON, "--receipt", receipt]).ok().result["receipt_id"]
    cordon("verify", receipt).ok()


def test_a_published_port_is_on_the_hosts_loopback(cordon, alpha):
    sandbox = Sandbox(cordon, *ON, "--publish", "18080:8000")
    sandbox.detach("busybox nc -ll -p 8000 -e echo served")
    wait_for(
        lambda: alpha.run("busybox", "nc", "127.0.0.1", "18080", "-e", "sh", "-c", "read w; [ $w ]").returncode == 0
    )


def test_placement_takes_the_first_host_with_room(cordon, hosts):
    register(cordon, *hosts, alpha={"capacity": 1}, beta={"labels": ["spare"]})
    flags = profile(cordon, placement={"prefer": ["alpha"], "fallback": ["spare"]})
    assert [Sandbox(cordon, *flags).record()["host"] for _ in range(2)] == ["alpha", "beta"]
    assert "full" in cordon("create", *ON).expect(125).stderr
    assert cordon("stale", "--json").json() == []


def test_one_shot_runs_count_against_a_hosts_capacity(cordon, hosts):
    register(cordon, *hosts, alpha={"capacity": 2})
    crowd = [cordon.start_sh("echo up; read go", flags=[*ON, "--empty-workspace"]) for _ in range(4)]
    running = [each for each in crowd if each.stdout.readline()]
    assert len(running) == 2
    assert all(b"it is full, with 2 of 2" in each.stderr.read() for each in crowd if each not in running)
    assert "full" in cordon("create", *ON).expect(125).stderr
    running[0].communicate(b"\n", seconds(60))
    running[1].kill()
    await_clean(hosts[0])
    for _ in range(2):
        Sandbox(cordon, *ON)
    assert "full" in cordon.run("true", flags=ON).expect(125).stderr


def test_many_execs_share_one_connection(cordon, alpha):
    sandbox = Sandbox(cordon, *ON)
    before = alpha.link.connections
    for _ in range(3):
        sandbox.exec("true").ok()
    assert alpha.link.connections == before
    # More than sshd's MaxSessions at once.
    crowd = [sandbox.start_sh("echo up; read word; echo $word", stderr=subprocess.DEVNULL) for _ in range(12)]
    assert [read_line(each.stdout, 120) for each in crowd] == ["up"] * 12
    assert [each.communicate(b"done\n", seconds(120))[0] for each in crowd] == [b"done\n"] * 12


@pytest.mark.parametrize("scenario", ["inputs-and-outputs", "kill-and-timeout", "host-is-left-alone"])
def test_the_library_runs_on_a_host(cordon, alpha, scenario):
    cordon.write("../data/file", "mounted")
    before = alpha.link.bytes
    done = cordon.outside(cordon.programs / "library_user", scenario, env={"CORDON_HOST": "alpha"}, timeout=180).ok()
    assert (done.stdout, done.stderr) == ("", "") and alpha.link.bytes > before


def test_streams_that_are_open_both_ways_are_used_in_one(cordon):
    sandbox = Sandbox(cordon, *ON)
    log = cordon.write(cordon.root / "log", "dummy-secret")
    with log.open("r+b") as output:
        assert sandbox.start_sh("printf first", stdout=output).wait(seconds(60)) == 0
    assert log.read_text() == "first-secret"

    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb", buffering=0) as lines:
        running = sandbox.start_sh("read word; echo got $word", stdin=theirs, stdout=theirs)
        ours.sendall(b"this\n")
        assert read_line(lines, 60) == "got this" and running.wait(seconds(60)) == 0
        theirs.sendall(b"still open\n")
        assert read_line(lines) == "still open"
