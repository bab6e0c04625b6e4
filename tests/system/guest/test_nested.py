"""--nested: real sandboxes work inside, what is given up is named, and the rest holds against every capability."""

import json
import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest

from support import Listener, alive, need_program, read_line, wait_for
from support.build import SYSTEM_PATH
from support.network import own_network
from support.npm import npm_program
from support.sandboxes import Sandbox, keepers

NESTED = ["--nested"]
# With every capability, in namespaces of its own.
AS_ROOT = ["unshare", "--map-root-user", "--mount", "--cgroup", "--ipc"]
BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
HOOK = "printf '#!/bin/sh\\nfalse\\n' >{0} && chmod +x {0}"


def as_root(cordon, script, *flags):
    return cordon.run(*AS_ROOT, "sh", "-c", script, flags=[*NESTED, *flags])


def test_bubblewrap_works_with_walls_of_its_own_and_only_when_asked_for(cordon):
    need_program("bwrap")
    cordon.write("open/folder/file", "moved")
    script = "echo $$ >open/pid; mv open/folder open/renamed; echo >closed; ls /proc/[0-9]*/comm /dev/pts/ptmx /dev/mq"
    over_generated = ["--ro-bind", "/etc/group", "/etc/passwd"]
    mounts = [*over_generated, "--mqueue", "/dev/mq", "--bind", *[cordon.workspace / "open"] * 2]
    bwrap = [*BWRAP, *mounts, "sh", "-c", script]
    assert cordon.run(*bwrap).returncode != 0 and not (cordon.workspace / "open/pid").exists()
    done = cordon.run(*bwrap, flags=NESTED).ok()
    assert "Read-only" in done.stderr and not (cordon.workspace / "closed").exists()
    assert int((cordon.workspace / "open/pid").read_text()) < 10 and done.stdout.count("comm") == 2
    assert (cordon.workspace / "open/renamed/file").read_text() == "moved"
    assert (cordon.workspace / "open/pid").stat().st_uid == cordon.uid


def test_cordon_works_inside_and_says_what_it_lacks(cordon):
    cordon.write("secret", "dummy")
    inner = [cordon.program, "run", "--result", "inner.json", "--deny", "secret", "--", "sh", "-c"]
    done = cordon.run(*inner, "cat secret; echo made >made", flags=[*NESTED, "--read", cordon.programs]).ok()
    assert done.stdout == "" and (cordon.workspace / "made").read_text() == "made\n"
    report = (cordon.workspace / "inner.json").read_text()
    assert '"provider":"native"' in report.replace(" ", "") and "guarded_workspace" in report


def test_chromium_keeps_its_own_sandbox(cordon):
    page = cordon.write("page.html", "<script>document.write(6 * 7)</script>")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    chromium = [need_program("chromium"), "--headless", *quiet.split(), "--disable-sync", "--user-data-dir=/tmp/user"]
    assert "<body>42" in cordon.run(*chromium, "--dump-dom", page.as_uri(), flags=NESTED).ok().stdout
    assert "42" not in cordon.run(*chromium, "--dump-dom", page.as_uri()).stdout


@pytest.mark.once
def test_codex_keeps_its_own_sandbox(cordon):
    installed = npm_program("@openai/codex", "0.177.4", cordon.root / "agent")
    cordon.env["PATH"] = f"{installed}:{need_program('node').rpartition('/')[0]}:{SYSTEM_PATH}"
    codex = ["codex", "sandbox", "-c", 'sandbox_mode="workspace-write"', "--", "sh", "-c", "echo >made; echo >.git/new"]
    with own_network():
        cordon.run(*codex)
        assert not (cordon.workspace / "made").exists()
        assert "Read-only" in cordon.run(*codex, flags=NESTED).stderr
    assert (cordon.workspace / "made").exists() and not (cordon.workspace / ".git/new").exists()


def test_what_is_given_up_is_named_alike_before_and_after(cordon):
    cordon.write("secret")
    flags = ["--deny", "secret"]
    usual = set(cordon.run("true", flags=flags).ok().result["missing"])
    done = cordon.run("true", flags=[*NESTED, *flags, "--receipt", cordon.root / "receipt.json"]).ok()
    lost = {"namespace_denial", "host_socket_files", "rules_by_name", "undo"}
    explained = cordon("explain", "--json", *NESTED, *flags).json()
    assert set(done.result["missing"]) == set(explained["missing"]) == usual | lost
    assert all("--nested" in explained["remedies"][name] for name in lost)
    assert "Landlock" not in done.result["enforcement"]["filesystem"]["detail"]
    assert "when the sandbox ends" in done.stderr
    assert "namespace_denial" in cordon("verify", "--json", cordon.root / "receipt.json").ok().stdout
    assert cordon("explain", "--json", *NESTED, ".vscode/tasks.json").json()["subjects"][0]["access"] == "held"


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mode", "strict"], "the mode strict refuses --nested"),
        (["--allow-command", "sh"], "Landlock's rules for files"),
        (["--disk", "64M", "--empty-workspace"], "a tmpfs of its own"),
        (["--provider", "bubblewrap"], "takes the native provider"),
    ],
)
def test_what_cannot_go_with_it_is_refused(cordon, flags, cause):
    done = cordon.sh("echo ran", flags=[*NESTED, *flags]).expect(125)
    assert done.stdout == "" and cause in done.stderr


@pytest.mark.once
def test_a_later_config_cannot_allow_it_again(cordon):
    cordon.config("allow_nested: false\n")
    later = {"CORDON_CONFIG": cordon.write("../later.yaml", "allow_nested: true\n")}
    assert "allow_nested refuses" in cordon.run("true", flags=NESTED, env=later).expect(125).stderr
    cordon.run("true").ok()


def test_a_host_without_a_listener_refuses_it(cordon):
    cordon.degrade("no-listener")
    assert "seccomp listener" in cordon.run("true", flags=NESTED).expect(125).stderr


def test_inherited_mounts_cannot_be_lifted_or_made_writable(cordon):
    cordon.write("private/key", "dummy")
    cordon.write("token", "dummy")
    shared = cordon.mkdir("../shared")
    script = f"""
        mkdir /tmp/a /tmp/b; umount -l private; umount -l token; mount --bind . /tmp/a; mount --move private /tmp/b
        cat private/key token /tmp/a/private/key /tmp/a/token
        mount -o remount,bind,rw {shared}; echo >{shared}/written; mount -t tmpfs none /tmp/b && echo tried"""
    assert as_root(cordon, script, "--read", shared).stdout == "dummy" * 4 + "tried\n"
    assert as_root(cordon, script, "--read", shared, "--deny", "private", "--deny", "token").stdout == "tried\n"
    assert not (shared / "written").exists()


# Keeps a descriptor of the workspace, and leaves for a mount namespace in which nothing covers its files.
MOVE_COVERED = """
import ctypes, os
libc, here = ctypes.CDLL(None, use_errno=True), os.open(".", os.O_RDONLY)
assert libc.unshare(0x10020000) == 0 and libc.mount(b"/tmp", b"/tmp", None, 0x1000, None) == 0
os.chdir("/tmp")
assert libc.syscall({"x86_64": 155, "aarch64": 41}[os.uname().machine], b".", b".") == 0 and libc.umount2(b".", 2) == 0
os.rename("token", "plain", src_dir_fd=here, dst_dir_fd=here)
os.close(os.open("made", os.O_CREAT, dir_fd=here))
"""


def test_a_hidden_file_does_not_reach_the_host_under_another_name(cordon):
    cordon.write("token", "dummy")
    done = cordon.run("python3", "-c", MOVE_COVERED, flags=[*NESTED, "--deny", "token"]).ok()
    assert sorted(os.listdir(cordon.workspace)) == [".git", "made", "token"], done
    assert (cordon.workspace / "token").read_text() == "dummy"


@pytest.mark.parametrize("method", ["overlay", "copy"])
def test_nothing_can_be_planted_in_the_workspace_or_a_grant(cordon, method):
    other = cordon.own(shutil.copytree(cordon.workspace, cordon.root / "other"))
    cordon.write("kept", "old")
    flags = ["--write", other, "--protect", "kept", "--stage-method", method, "--stage=false"]
    plant = f"{HOOK.format('.git/hooks/pre-commit')}; git config core.pager false; echo new >plain"
    done = as_root(cordon, f"{plant}; mkdir .vscode; echo {{}} >.vscode/tasks.json; echo x >kept; cd {other}; {plant}",
                   *flags).ok()  # fmt: skip
    for folder in (cordon.workspace, other):
        assert (folder / "plain").read_text() == "new\n"
        assert not os.listdir(folder / ".git/hooks") and "pager" not in (folder / ".git/config").read_text()
        assert str(folder / ".git/hooks/pre-commit") in [denial["target"] for denial in done.result["denials"]]
    assert not (cordon.workspace / ".vscode/tasks.json").exists() and (cordon.workspace / "kept").read_text() == "old"
    assert "guarded_workspace" not in done.result["missing"]


def test_the_hosts_edit_is_never_overwritten(cordon):
    cordon.write("file", "old")
    result = cordon.root / "conflict.json"
    running = cordon.start_sh("echo inside >file; echo up; read line", flags=[*NESTED, "--result", result])
    assert read_line(running.stdout) == "up" and (cordon.workspace / "file").read_text() == "old"
    cordon.write("file", "the host's")
    assert b"kept as stage" in running.communicate(b"\n", 60)[1] and running.returncode == 125
    assert (cordon.workspace / "file").read_text() == "the host's"
    cordon("commit", json.loads(result.read_text())["stage"], "--force").ok()
    assert (cordon.workspace / "file").read_text() == "inside\n"


def test_a_sandbox_that_stays_commits_when_it_ends(cordon):
    out = cordon.mkdir("../out")
    sandbox = Sandbox(cordon, *NESTED, "--write", out)
    sandbox.exec(*AS_ROOT, "sh", "-c", f"mount -t tmpfs none /tmp && echo a >a && echo b >{out}/b").ok()
    assert sandbox.exec("cat", "a", out / "b").ok().stdout == "a\nb\n" and not os.listdir(out)
    assert "+a" in sandbox("diff").ok().stdout
    sandbox("destroy").ok()
    assert (cordon.workspace / "a").read_text() + (out / "b").read_text() == "a\nb\n"
    assert cordon("list", "--json").json() == []


def test_a_killed_cordon_leaves_the_changes_as_stages(cordon):
    out = cordon.mkdir("../out")
    running = cordon.start_sh(f"echo a >a; echo b >{out}/b; echo up; sleep 600", flags=[*NESTED, "--write", out])
    assert read_line(running.stdout) == "up"
    assert "earlier sandbox" not in cordon.run("true", flags=[*NESTED, "--write", out]).ok().stderr
    running.kill()
    running.communicate(timeout=60)
    elsewhere = cordon.run("true", flags=[*NESTED, "--workspace", cordon.mkdir("../elsewhere")]).ok()
    assert "earlier sandbox" not in elsewhere.stderr
    said = cordon.run("true", flags=[*NESTED, "--write", out]).ok().stderr
    for stage in re.findall(r"earlier sandbox.*`cordon diff (\w+)`", said):
        cordon("commit", stage).ok()
    assert (cordon.workspace / "a").read_text() + (out / "b").read_text() == "a\nb\n"


def test_a_killed_keeper_leaves_a_stage_that_is_listed_and_named(cordon):
    sandbox = Sandbox(cordon, *NESTED)
    sandbox.sh("echo a >a").ok()
    [keeper] = keepers(cordon)
    os.kill(keeper, signal.SIGKILL)
    sandbox.await_state("failed")
    wait_for(lambda: "earlier sandbox" in cordon.run("true", flags=NESTED).ok().stderr, "the stage to be named")
    sandbox("destroy").ok()
    [record] = cordon("list", "--json").json()
    cordon("commit", record["id"]).ok()
    assert (cordon.workspace / "a").read_text() == "a\n"


def test_it_goes_with_a_kept_home_caches_a_socket_and_a_new_folder(cordon):
    cached, out = cordon.write(cordon.home / ".npm/_cacache/entry", "warm"), cordon.root / "new/out"
    with Listener(str(cordon.root / "socket")) as listener:
        cordon.own(cordon.root / "socket")
        flags = ["--keep-home", "a", "--caches", "--socket", cordon.root / "socket", "--write", out]
        script = f"cat {cached} >{out}/copy && echo cold >{cached} && echo kept >~/note && "
        as_root(cordon, f"{script} {cordon.helper('probe')} connect {cordon.root}/socket", *flags).ok()
        wait_for(lambda: listener.connections == 1, "the connection")
    assert (out / "copy").read_text() == cached.read_text() == "warm"
    assert cordon.sh("cat ~/note", flags=["--keep-home", "a"]).ok().stdout == "kept\n"


@pytest.mark.once
def test_a_socket_in_a_copied_grant_is_refused_with_the_cause(cordon):
    out = cordon.mkdir("../out")
    with Listener(str(out / "socket")):
        cordon.own(out / "socket")
        flags = [*NESTED, "--write", out, "--socket", out / "socket", "--stage-method", "copy", "--stage=false"]
        assert "leave out --nested" in cordon.run("true", flags=flags).expect(125).stderr


def test_with_a_stage_only_the_grants_are_committed(cordon):
    out = cordon.mkdir("../out")
    done = cordon.sh(f"echo >a; echo >{out}/b", flags=[*NESTED, "--stage", "--write", out]).ok()
    assert os.listdir(out) == ["b"] and not (cordon.workspace / "a").exists()
    cordon("commit", done.result["stage"]).ok()
    assert (cordon.workspace / "a").exists()


PRIVILEGES = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
libc.syscall(437, -100, b"opened", struct.pack("QQQ", os.O_CREAT | os.O_WRONLY, 0o6755, 0), 24)  # openat2
for path in sys.argv[1:]:
    os.chmod(path, 0o6755)
    try:
        os.setxattr(path, "security.capability", struct.pack("5I", 0x2000001, 1 << 13, 0, 0, 0))
    except PermissionError:
        pass
"""


def test_no_file_of_the_hosts_becomes_setuid_or_gets_capabilities(cordon):
    def privileged(path):
        return bool(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)), "security.capability" in os.listxattr(path)

    control, opened = cordon.write("../control"), cordon.workspace / "opened"
    cordon.outside(*AS_ROOT, "python3", "-c", PRIVILEGES, control).ok()
    assert privileged(control) == (True, True) and privileged(opened)[0]
    opened.unlink()
    files = [cordon.write("program"), cordon.write("../single")]
    cordon.run(*AS_ROOT, "python3", "-c", PRIVILEGES, *files, flags=[*NESTED, "--write", files[1]]).ok()
    assert [privileged(path) for path in (*files, opened)] == [(False, False)] * 3
    assert all(os.access(path, os.X_OK) for path in files)


def test_a_setgid_chmod_goes_by_the_callers_own_mounts(cordon):
    script = """mkdir -p /tmp/a/folder; mount -t tmpfs none /tmp/a; mkdir /tmp/a/folder; chmod 2750 /tmp/a/folder
        stat -c %a /tmp/a/folder; umount /tmp/a; mount -o bind,ro,nosuid,nodev /tmp/a /tmp/a
        chmod 2750 /tmp/a/folder; stat -c %a /tmp/a/folder"""
    assert as_root(cordon, f"umask 022; {script}").stdout.split() == ["2750", "755"]


@pytest.mark.parametrize("kind", ["cgroup2", "overlay", "ramfs"])
def test_only_the_listed_file_systems_can_be_mounted(cordon, kind):
    options = "ro,lowerdir=/usr/bin:/usr/lib" if kind == "overlay" else "ro"
    script = f"mount -t {kind} -o {options} none {cordon.mkdir('point')}"
    cordon.outside(*AS_ROOT, "sh", "-c", script).ok()
    assert "permission denied" in as_root(cordon, script).stderr
    # By fsopen, and with the old mark in the flags, which looks like a change of propagation.
    calls = f"import ctypes; c = ctypes.CDLL(None); print(c.syscall(430, b'{kind}', 0) >= 0, "
    calls += f"c.mount(b'none', b'point', b'{kind}', ctypes.c_ulong(0xC0ED0001), b'{options[3:]}') == 0)"
    assert cordon.outside(*AS_ROOT, "python3", "-c", calls).ok().stdout == "True True\n"
    assert cordon.run(*AS_ROOT, "python3", "-c", calls, flags=NESTED).ok().stdout == "False False\n"


def test_nothing_is_mounted_for_a_command_without_the_capability(cordon):
    mount = "python3 -c \"import ctypes; print(ctypes.CDLL(None).mount(b'none', b'/tmp', b'tmpfs', 0, None))\""
    assert as_root(cordon, f"{mount}; setpriv --bounding-set -all {mount}").stdout.split() == ["0", "-1"]
    assert cordon.sh(mount, flags=NESTED).stdout == "-1\n"


def test_the_network_holds(cordon):
    probe = cordon.helper("probe")
    with Listener() as named, Listener() as other:
        script = f"ip link add name x type veth; {probe} connect {named.port}; {probe} connect {other.port}"
        as_root(cordon, script).expect(1)
        assert (named.connections, other.connections) == (0, 0)
        as_root(cordon, f"echo >made; {script}", "--host-port", named.port).expect(1)
        wait_for(lambda: named.connections == 1, "the allowed connection")
        assert other.connections == 0 and (cordon.workspace / "made").exists()


def test_cordons_process_is_out_of_reach(cordon):
    script = """kill -9 1; kill -STOP 1; cat /proc/1/environ && echo read; ls /proc/1/fd/ && echo listed
        nsenter -t 1 -m true && echo entered; mount -t tmpfs none /tmp && echo served"""
    assert as_root(cordon, script).ok().stdout == "served\n"


@pytest.mark.needs_cgroups
def test_limits_bind_what_is_nested(cordon):
    fill = "mount -t tmpfs none /tmp && head -c {}M /dev/zero >/tmp/full"
    as_root(cordon, fill.format(8), "--memory", "64M").ok()
    assert as_root(cordon, fill.format(128), "--memory", "64M").result["outcome"] == "out_of_memory"


def test_the_process_limit_counts_nested_processes(cordon):
    done = as_root(cordon, "for i in $(seq 64); do sleep 600 >/dev/null 2>&1 & echo $i; done", "--pids", "24")
    assert done.returncode != 0 and 1 <= int(done.stdout.split()[-1]) < 24


def test_nothing_nested_outlives_a_killed_cordon(cordon):
    def below(pid):
        tasks = os.listdir(f"/proc/{pid}/task")
        children = [c for task in tasks for c in Path(f"/proc/{pid}/task/{task}/children").read_text().split()]
        return [int(child) for child in children] + [more for child in children for more in below(child)]

    argv = cordon.run_argv(*AS_ROOT, "--pid", "--fork", "setsid", "sh", "-c", "echo up; exec sleep 600", flags=NESTED)
    running = cordon.popen(*argv)
    assert read_line(running.stdout) == "up"
    pids = below(running.pid)
    assert len(pids) >= 3
    running.kill()
    wait_for(lambda: not any(map(alive, pids)), "every process to end")
