"""The policy that a snapshot keeps, and what a sandbox from it may change."""

import pytest

from support import Listener, free_port
from support.sandboxes import Sandbox
from support.snapshots import Fork, restore, snapshot

SECRET = "dummy-value-that-no-snapshot-may-hold"


def test_options_are_kept_and_new_ones_are_laid_over_them(cordon):
    parent = Sandbox(cordon, "--empty-workspace", "--env", "A=1", "--env", "B=1", "--open-files", "50", "--cwd", "/tmp")
    report = snapshot(parent)
    script = "echo $A $B $C $(ulimit -n) $PWD"
    assert restore(cordon, report).sh(script).ok().stdout == "1 1 50 /tmp\n"
    changed = restore(cordon, report, "--env", "B=2", "--env", "C=2", "--open-files", "60")
    assert changed.sh(script).ok().stdout == "1 2 2 60 /tmp\n"
    assert changed.record()["snapshot"] == report["id"]


@pytest.mark.once
@pytest.mark.parametrize(
    "flags",
    [["--workspace", "."], ["--home", "/home/other"], ["--keep-home", "agent"], ["--provider", "bubblewrap"],
     ["--stage"], ["--profile", "untrusted"]],
    ids=lambda flags: flags[0],
)  # fmt: skip
def test_what_decides_where_the_files_go_cannot_be_changed(cordon, parent, flags):
    assert "has the snapshot's" in cordon("create", "--from", snapshot(parent)["id"], *flags).expect(125).stderr


def test_a_name_and_published_ports_are_the_parents_alone(cordon):
    parent = Sandbox(
        cordon, "--empty-workspace", "--name", "work", "--publish", f"{free_port()}:80", "--metadata", "a=b"
    )
    record = Fork(parent).record()
    assert (record["name"], record["metadata"], record["forked_from"]) == (None, {"a": "b"}, parent.id)
    port = free_port()
    assert Fork(parent, "--name", "try", "--publish", f"{port}:80").record()["name"] == "try"
    assert str(port) in parent("fork", "--publish", f"{port}:80").expect(125).stderr


def test_a_profiles_setup_does_not_run_again(cordon):
    profile = (
        "id: counted\nversion: 1\nempty_workspace: true\nsetup: ['echo once >>log']\nttl: {default: 5m, max: 10m}\n"
    )
    path = cordon.write(cordon.home / ".config/cordon/profiles/counted.yaml", profile)
    report = snapshot(Sandbox(cordon, "--profile", "counted"))
    path.unlink()
    restored = restore(cordon, report)
    assert restored.sh("cat log").ok().stdout == "once\n"
    assert restored.record()["profile"] == report["profile"] == "counted"
    assert "maximum" in cordon("create", "--from", report["id"], "--ttl", "1h").expect(125).stderr


def test_the_deployment_config_of_today_applies(cordon):
    report = snapshot(Sandbox(cordon, "--empty-workspace", "--allow-host", "ok.test"))
    restore(cordon, report)
    cordon.config("mode: strict\n")
    assert "strict" in cordon("create", "--from", report["id"]).expect(125).stderr


def test_no_mode_lets_a_sandbox_start_without_its_files(cordon, parent):
    report = snapshot(parent)
    cordon.degrade("no-listener")
    for mode in ("standard", "permissive", "disabled"):
        assert cordon("create", "--from", report["id"], "--mode", mode).expect(125).stdout == ""


def test_a_one_shot_run_refuses_a_snapshot(cordon, parent):
    policy = cordon.write(cordon.root / "policy.yaml", f"from: '{snapshot(parent)['id']}'\n")
    assert "cordon create" in cordon.sh("echo ran", flags=["--policy", policy]).expect(125).stderr


def test_what_was_allowed_and_revoked_stays_so(cordon):
    with Listener() as revoked, Listener() as allowed:
        cordon.helper("probe")
        parent = Sandbox(cordon, "--allow-host", f"127.0.0.1:{revoked.port}")
        parent.exec("./probe", "connect", revoked.port).ok()
        parent("revoke", f"127.0.0.1:{revoked.port}").ok()
        parent("allow", f"127.0.0.1:{allowed.port}").ok()
        fork = Fork(Fork(parent))
        fork.exec("./probe", "connect", revoked.port).expect(1)
        fork.exec("./probe", "connect", allowed.port).ok()


def test_no_secret_is_stored_and_a_fork_has_the_parents(cordon):
    flags = ["--empty-workspace", "--secret", "TOKEN@api.test", "--env", f"COPY=Bearer {SECRET}", "--env", "PASSED"]
    parent = Sandbox(cordon, *flags, "--metadata", f"note={SECRET}", env={"TOKEN": SECRET, "PASSED": "parent's"})
    show = 'echo "$TOKEN $COPY $PASSED"'
    expected = parent.sh(f"env >saved; {show}").ok().stdout
    report = snapshot(parent)
    for path in cordon.state.glob("snapshots/**/*"):
        contents = path.read_bytes() if path.is_file() else b""
        assert SECRET.encode() not in contents and b"-----BEGIN" not in contents, path

    assert Fork(parent, env={"PASSED": "caller's"}).sh(show).ok().stdout == expected
    assert Fork(parent, "--env", "PASSED", env={"PASSED": "caller's"}).sh("echo $PASSED").ok().stdout == "caller's\n"
    assert "the variable TOKEN is not set" in cordon("create", "--from", report["id"]).expect(125).stderr
    restored = restore(cordon, report, env={"TOKEN": SECRET, "PASSED": "parent's"})
    assert restored.sh(show).ok().stdout == expected
    authority = 'cat "$NODE_EXTRA_CA_CERTS"'
    assert restored.sh(authority).ok().stdout != parent.sh(authority).ok().stdout


def test_relative_paths_mean_what_they_meant(cordon):
    cordon.write("data/file", "meant")
    other = cordon.write(cordon.root / "other/data/file", "not meant").parents[1]
    policy = cordon.write(cordon.root / "policy.yaml", "empty_workspace: true\nmount: ['data:/mnt/data']\n")
    report = snapshot(Sandbox(cordon, "--policy", policy))
    assert restore(cordon, report, cwd=other).sh("cat /mnt/data/file").ok().stdout == "meant"


def test_the_home_follows_the_caller(cordon, parent):
    parent.sh("echo kept >~/file").ok()
    other = cordon.mkdir(cordon.root / "other home")
    restored = restore(cordon, snapshot(parent), env={"HOME": other})
    assert restored.sh("echo ~; cat ~/file").ok().stdout == f"{other}\nkept\n"


def test_explain_shows_what_the_sandbox_would_get(cordon):
    granted = cordon.mkdir(cordon.root / "granted")
    report = snapshot(Sandbox(cordon, "--write", granted, "--allow-host", "ok.test"))
    plan = cordon("explain", "--from", report["id"], "--json", cwd=cordon.root).json()
    assert "snapshots" in plan["required"] and plan["policy"]["stage"] and plan["policy"]["allow_host"] == ["ok.test"]
    assert any("private copy" in notice for notice in plan["notices"])
