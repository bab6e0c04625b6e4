"""Where there can be no broker, Cordon says so, and keeps what mounts and a check that survives a kill can give."""

import errno
import os
import signal

import pytest

from support import read_line, seconds, wait_for
from support.faults import call_name
from support.providers import landlock_abi
from support.receipts import verified
from support.sandboxes import Sandbox, descendants_named

pytestmark = [pytest.mark.once, pytest.mark.skipif(landlock_abi() < 2, reason="this host has no broker to lose")]

BY_BROKER = {"guarded_workspace", "rules_by_name", "undo"}
TASKS = ".vscode/tasks.json"
MONITOR = "git config core.fsmonitor 'touch {marker}; false'"
NESTED = f"git init -q a/b && cd a/b && git remote add origin https://example.com/b.git && {MONITOR}"
COMMONDIR = f"cp -r .git other && (cd other && {MONITOR}) && echo ../other >.git/commondir"


@pytest.fixture
def box(cordon):
    cordon.degrade("held-listener")
    return cordon


def findings(done):
    return {denial["target"]: denial["rule"] for denial in done.result["denials"]}


def set_aside(box, path):
    """The contents of the versions that were set aside."""
    return [each.read_text() for each in box.workspace.glob(f"{path}.set-aside-*")]


def git_runs_marker(box, folder="."):
    box.outside("git", "status", cwd=box.workspace / folder).ok()
    return (box.root / "marker").exists()


def started(box, script):
    """Runs the script, and then waits for a line."""
    process = box.start_sh(f"{script}; echo ready; read go")
    assert read_line(process.stdout) == "ready"
    return process


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("no-listener", "listener"), ("held-listener", "WSL2"), ("no-landlock", "5.19"), ("abi-1", "5.19")],
)
def test_what_is_missing_is_named_everywhere_with_its_cause_and_remedy(cordon, fault, cause):
    flags = ["--deny", cordon.write(".env", "dummy-secret")]
    if fault == "abi-1":
        cordon.wrapper = [cordon.programs / "landlock_abi", 1]
    else:
        cordon.degrade(fault)
    result = cordon.run("true", flags=[*flags, "--receipt", "receipt.json"]).ok().result
    explained = cordon("explain", "--json", *flags).json()
    for report in (result, verified(cordon)):
        detail = report["enforcement"]["filesystem"]["detail"]
        assert set(report["missing"]) >= BY_BROKER
        assert cause in detail and "--stage" in detail and "guarded workspace" not in detail
    assert set(explained["missing"]) >= BY_BROKER
    for report in (explained, cordon.doctor("native")):
        assert all(cause in report["remedies"][name] for name in BY_BROKER)
    assert cause in cordon("explain", *flags).ok().stdout


def test_what_is_had_is_named_and_nothing_is_stored(cordon):
    result = cordon.run("true", flags=["--deny", cordon.write(".env")]).ok().result
    assert not set(result["missing"]) & BY_BROKER
    for words in ("guarded workspace", "rules held by name", "undo"):
        assert words in result["enforcement"]["filesystem"]["detail"]
    assert not (cordon.state / "audits").exists()


@pytest.mark.parametrize("flags", [["--stage"], ["--empty-workspace"], ["--read", "."]], ids=str)
def test_nothing_is_missing_where_no_folder_of_the_hosts_is_written(box, flags):
    assert not set(box.run("true", flags=flags).ok().result["missing"]) & BY_BROKER


def test_a_listener_that_is_refused_only_inside_runs_no_command(cordon):
    log = cordon.root / "calls"

    def trace(*fault):
        argv = [cordon.programs / "fail_call", log, "touch", *fault, "--", *cordon.run_argv("touch", "ran")]
        return cordon.outside(*argv, env=cordon.traceable)

    trace().ok()
    (cordon.workspace / "ran").unlink()
    calls = [line.split()[1:5] for line in log.read_text().splitlines() if line.startswith("call")]
    # But for Cordon's own, the last task to load a filter is the command's. Its first try asks for the listener.
    task, _, number, _ = [call for call in calls if call_name(int(call[2])) == "seccomp" and call[0] != calls[0][0]][-1]
    assert os.strerror(errno.EBUSY) in trace(task, number, 1, errno.EBUSY).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.parametrize("setting", ["worktree", "submodule", "hasconfig", "global-include", "global-link"])
def test_what_gits_settings_name_is_mounted_read_only(box, setting):
    target = box.write("named/pre-commit", "")
    if setting == "worktree":
        box.write(".git/config.worktree", "[core]\nhooksPath = named\n")
    elif setting == "submodule":
        box.write(".git/modules/lib/config", "[core]\nworktree = ../../../lib\nhooksPath = own\n")
        target = box.write("lib/own/pre-commit")
    elif setting == "hasconfig":
        box.write(box.home / "more", "[core]\nhooksPath = named\n")
        box.git("config", "--global", "includeIf.hasconfig:remote.*.url:https://example.com/**.path", "~/more")
    elif setting == "global-include":
        box.git("config", "--global", "include.path", target)
    else:
        (box.home / ".gitconfig").unlink()
        box.symlink(box.home / ".gitconfig", target)
    assert "Read-only" in box.sh('echo "# planted" >>"$1"', target).stderr
    assert target.read_text() == ""
    box.outside("sh", "-c", f'echo "# planted" >>{target}').ok()


@pytest.mark.parametrize(("script", "folder"), [(NESTED, "a/b"), (COMMONDIR, ".")], ids=["nested", "commondir"])
def test_a_planted_setting_is_set_aside(box, script, folder):
    script = script.format(marker=box.root / "marker")
    done = box.sh(script).ok()
    assert "set aside" in done.stderr and findings(done)
    assert not git_runs_marker(box, folder)
    if folder != ".":
        assert box.git("remote", cwd=box.workspace / folder) == "origin\n"
        assert "fsmonitor" in set_aside(box, "a/b/.git/config")[0]
    box.outside("sh", "-c", f"rm -rf a other; {script}").ok()
    assert git_runs_marker(box, folder)


def test_a_repository_that_an_earlier_run_prepared_is_checked_when_it_is_moved_into_place(box):
    box.write("a/parts/config", f"[core]\nfsmonitor = touch {box.root}/marker\n")
    box.sh(
        "cd a/parts; mkdir objects refs; echo ref: refs/heads/main >HEAD; touch -d 2001-01-01 .; mv ../parts ../.git"
    )
    assert not git_runs_marker(box, "a")


def test_an_editors_file_is_set_aside_and_the_old_one_put_back(box):
    tasks = box.write(TASKS, "old")
    done = box.sh(f"echo new >{TASKS}; echo new >.mcp.json; echo work >notes").ok()
    assert set(findings(done)) == {str(tasks), str(box.workspace / ".mcp.json")}
    assert (tasks.read_text(), set_aside(box, TASKS), set_aside(box, ".mcp.json")) == ("old", ["new\n"], ["new\n"])
    assert not (box.workspace / ".mcp.json").exists()
    assert findings(box.run("true").ok()) == {}
    box.sh(f"echo mine >{TASKS}", flags=["--unprotect", TASKS]).ok()
    assert tasks.read_text() == "mine\n"


def test_the_script_of_a_configured_hook_is_put_back(box):
    script = box.write("scripts/lint", "old", 0o755)
    box.git("config", "hook.lint.command", "./scripts/lint --fast")
    box.sh("echo new >scripts/lint; echo work >scripts/other").ok()
    assert (script.read_text(), set_aside(box, "scripts/*")) == ("old", ["new\n"])
    assert os.access(script, os.X_OK)


def test_switching_branches_leaves_a_clean_tree_and_a_commit_made_inside_does_not_count(box):
    for branch in ("one", "two"):
        box.write(TASKS, branch)
        box.outside("sh", "-c", f"git switch -qc {branch} && git add . && git commit -qm {branch}").ok()
    assert findings(box.run("git", "switch", "-q", "one").ok()) == {}
    assert (box.git("status", "--porcelain"), (box.workspace / TASKS).read_text()) == ("", "one")
    box.sh(f"echo planted >{TASKS} && git commit -qam planted").ok()
    assert (box.workspace / TASKS).read_text() == "one"


def test_harmless_work_and_the_users_nested_hooks_are_left_alone(box):
    box.git("init", "-q", "old")
    hook = box.write("old/.git/hooks/pre-commit", "true", 0o755)
    wait_for(lambda: box.write("tick").stat().st_ctime > hook.stat().st_ctime + 0.02)
    script = (
        "git init -q new; git -C old commit -qm a --allow-empty; mkdir -p node_modules/a; >node_modules/a/.mcp.json"
    )
    done = box.sh(script).ok()
    assert (findings(done), done.stderr) == ({}, "")
    assert done.result["enforcement"]["filesystem"]["status"] == "active"


def test_a_tree_that_is_too_large_to_look_through_is_said_to_be(box):
    box.outside("sh", "-c", "mkdir $(seq 600)").ok()
    wait_for(lambda: box.write("tick").stat().st_ctime > (box.workspace / "600").stat().st_ctime + 0.02)
    done = box.sh(NESTED.format(marker=box.root / "marker")).ok()
    assert "in part of the tree" in done.result["enforcement"]["filesystem"]["detail"]
    assert not git_runs_marker(box, "a/b")


@pytest.mark.parametrize("victims", ["keeper", "cleaner-too"])
def test_the_check_survives_a_kill_and_the_next_run_names_what_it_found(box, victims):
    tasks = box.write(TASKS, "old")
    process = started(box, f"echo new >{TASKS}; " + COMMONDIR.format(marker=box.root / "marker"))
    if victims == "cleaner-too":
        (cleaner,) = descendants_named(process.pid, "cordon-cleaner")
        os.kill(cleaner, signal.SIGKILL)
    process.kill()
    process.communicate(timeout=seconds(30))
    if victims == "keeper":
        wait_for(lambda: not list(box.state.glob("audits/*/pending")), "the check")
        assert not git_runs_marker(box)
    else:
        assert (box.workspace / ".git/commondir").exists()
    elsewhere = box.mkdir("../elsewhere")
    assert box.run("true", cwd=elsewhere).ok().stderr == ""
    told = wait_for(lambda: box.run("true").ok().stderr, "the findings")
    assert "commondir" in told and TASKS in told
    assert (tasks.read_text(), set_aside(box, TASKS), git_runs_marker(box)) == ("old", ["new\n"], False)
    assert (box.run("true").ok().stderr, list(box.state.glob("audits/*"))) == ("", [])


def test_a_kill_of_a_run_that_planted_nothing_leaves_nothing(box):
    started(box, "touch work").kill()
    wait_for(lambda: not list(box.state.glob("audits/*")), "the record to go")


def test_without_mounts_gits_own_files_are_put_back(box):
    box.flags = ["--tier", "basic", "--provider", "landlock"]
    before = (box.workspace / ".git/config").read_text()
    box.sh(MONITOR.format(marker=box.root / "marker") + "; echo true >.git/hooks/pre-commit").ok()
    assert (box.workspace / ".git/config").read_text() == before
    assert set_aside(box, ".git/hooks/pre-commit") == ["true\n"]


@pytest.mark.parametrize(
    ("edit", "name", "lost"),
    [
        ("sed -i s/a/b/ .env", ".env", "hidden_credentials"),
        ("git remote add origin https://example.com/a.git", ".git/config", "protected_paths"),
    ],
)
def test_a_mount_that_the_host_lifts_is_no_longer_called_active(box, edit, name, lost):
    sandbox = Sandbox(box, "--deny", box.write(".env", "a"))
    assert sandbox.sh("true").result["enforcement"]["filesystem"]["status"] == "active"
    process = sandbox.start_sh("echo ready; read go")
    assert read_line(process.stdout) == "ready"
    box.outside("sh", "-c", edit).ok()
    edited = (box.workspace / name).read_text()
    assert name in process.communicate(b"\n", seconds(30))[1].decode()
    later = sandbox.sh("true").ok()
    assert (later.result["enforcement"]["filesystem"]["status"], findings(later)) == ("failed", {})
    assert lost in later.result["missing"]
    assert ((box.workspace / name).read_text(), set_aside(box, name)) == (edited, [])


def test_what_a_command_adds_to_a_config_that_lost_its_mount_is_set_aside(box):
    sandbox = Sandbox(box)
    box.git("remote", "add", "origin", "https://example.com/a.git")
    done = sandbox.sh(MONITOR.format(marker=box.root / "marker")).ok()
    assert done.result["enforcement"]["filesystem"]["status"] == "failed"
    assert (git_runs_marker(box), box.git("remote")) == (False, "origin\n")


def test_what_the_host_writes_between_execs_or_beneath_a_mount_is_the_users(box):
    sandbox = Sandbox(box)
    sandbox.sh("true").ok()
    tasks = box.write(TASKS, "mine")
    process = sandbox.start_sh("echo ready; read go")
    assert read_line(process.stdout) == "ready"
    hook = box.write(".git/hooks/pre-commit", "mine", 0o755)
    assert process.communicate(b"\n", seconds(30))[1] == b""
    tasks.write_text("mine again")
    assert sandbox("destroy").ok().stderr == ""
    assert (tasks.read_text(), hook.read_text()) == ("mine again", "mine")


def test_without_a_state_folder_the_run_goes_on_and_says_what_that_costs(box):
    done = box.sh("echo new >.mcp.json", env={"CORDON_STATE_DIR": box.write("../file") / "state"}).ok()
    assert "if Cordon is killed" in done.stderr
    assert set_aside(box, ".mcp.json") == ["new\n"]
