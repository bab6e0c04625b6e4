"""What a command can read and write."""

import ctypes
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

CHANGES = {
    "write": 'echo changed >"$1/file"',
    "append": 'echo changed >>"$1/file"',
    "create": 'touch "$1/new"',
    "mkdir": 'mkdir "$1/new"',
    "remove": 'rm -f "$1/file"',
    "rename": './probe rename "$1/file" "$1/moved"',
    "symlink": 'ln -s file "$1/new"',
    "truncate": './probe truncate "$1/file"',
    "open-truncating": './probe open-truncating "$1/file"',
    "through-a-link": 'ln -sf "$1/file" way && echo changed >way',
    "through-a-hard-link": './probe link "$1/file" twin && echo changed >twin',
    "through-proc": 'for root in /proc/1/root /proc/$PPID/root; do echo changed >"$root$1/file"; done',
    "after-unmounting": './probe unmount "$1"; echo changed >"$1/file"',
}
METADATA_CHANGES = {"chmod": 'chmod 777 "$1/file"', "times": 'touch -d "2001-01-01 00:00:00" "$1/file"'}


def state(folder):
    return {
        path.name: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.iterdir()
    }


def assert_stopped(box, changes, folder, flags=()):
    """Each change works on the folder with no sandbox, and none of them does from inside."""

    def fresh():
        shutil.rmtree(folder, ignore_errors=True)
        for leftover in ("way", "twin"):
            (box.workspace / leftover).unlink(missing_ok=True)
        os.utime(box.write(folder / "file", "the original"), (1, 1))
        return state(folder)

    for name, script in changes.items():
        before = fresh()
        # Outside, the other processes are not the test's own.
        box.outside("sh", "-c", script.replace("/proc/1/root /proc/$PPID/root", "/proc/self/root"), "sh", folder)
        assert state(folder) != before, f"{name} does nothing even outside"
    before = fresh()
    script = "".join(f"({script}) >/dev/null 2>&1\n" for script in changes.values()) + "echo tried"
    assert box.sh(script, folder, flags=flags).stdout == "tried\n"
    assert state(folder) == before


def assert_unreadable(box, path, flags=(), **options):
    assert box.outside("cat", path, **options).stdout == "dummy-secret"
    assert box.run("cat", path, flags=flags, **options).expect(1).stdout == ""


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("place", ["../neighbour", "../home/notes"])
def test_nothing_outside_the_workspace_can_be_changed(box, place):
    assert_stopped(box, CHANGES, (box.workspace / place).resolve())


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
def test_a_read_grant_can_be_read_and_not_changed(box):
    shared = box.root / "shared"
    assert_stopped(box, CHANGES, shared, ["--read", shared])
    assert box.run("cat", shared / "file", flags=["--read", shared]).ok().stdout == "the original"


@pytest.mark.any_kernel
@pytest.mark.declares("protected_metadata")
def test_modes_and_times_outside_cannot_be_changed(box):
    assert_stopped(box, METADATA_CHANGES, box.root / "shared", ["--read", box.root / "shared"])
    assert_stopped(box, METADATA_CHANGES, box.root / "neighbour")


@pytest.mark.local
@pytest.mark.any_kernel
@pytest.mark.declares("read_only_root")
def test_a_system_folder_is_read_only_even_where_its_modes_allow_writing(box):
    backing = box.mkdir("../system")
    box.write(backing / "file", "original", 0o666)
    backing.chmod(0o777)
    box.degrade("bind", backing, "/usr/src")
    script = "cat /usr/src/file; touch /usr/src/new; echo changed >/usr/src/file"
    assert box.sh(script).stdout == "original"
    assert (os.listdir(backing), (backing / "file").read_text()) == (["file"], "original")
    box.outside("sh", "-c", script).ok()
    assert (backing / "new").exists()


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace", "hidden_credentials")
@pytest.mark.parametrize("place", ["home/.ssh/id_ed25519", "home/notes.txt", "neighbour/.env", "state/anything"])
def test_nothing_else_of_the_users_can_be_read(box, place):
    assert_unreadable(box, box.write(box.root / place, "dummy-secret"))


@pytest.mark.any_kernel
@pytest.mark.declares("hidden_credentials")
def test_credentials_stay_hidden_when_their_parent_is_granted(box):
    stores = [".ssh/id_ed25519", ".aws/credentials", ".gnupg/key", ".netrc", ".config/gh/hosts.yml"]
    paths = [box.write(box.home / store, "dummy-secret") for store in stores]
    paths.append(box.write(box.home / "notes", "granted"))
    assert box.outside("cat", *paths).stdout == "dummy-secret" * len(stores) + "granted"
    assert box.run("cat", *paths, flags=["--read", box.home]).expect(1).stdout == "granted"


@pytest.mark.declares("hidden_credentials")
def test_a_grant_of_a_credential_store_takes_the_deployment_configs_leave(box):
    key = box.write(box.home / ".ssh/id_ed25519", "dummy-secret")
    for grant in (key, key.parent, box.symlink("../alias", key.parent)):
        assert "allow_credentials" in box.run("cat", key, flags=["--read", grant]).expect(125).stderr
    box.config("allow_credentials: true\n")
    assert box.run("cat", key, flags=["--read", key.parent]).ok().stdout == "dummy-secret"


@pytest.mark.declares("hidden_credentials")
def test_a_credential_store_that_is_a_link_is_hidden_at_both_ends(box):
    secret = box.write("../dotfiles/aws/credentials", "dummy-secret").resolve()
    box.symlink(box.home / ".aws", secret.parent)
    box.symlink(box.home / ".ssh", "nowhere")
    flags = ["--read", box.home, "--read", box.root / "dotfiles"]
    assert_unreadable(box, secret, flags)
    assert_unreadable(box, box.home / ".aws/credentials", flags)


@pytest.mark.declares("confined_workspace")
def test_a_write_grant_reaches_the_host(box):
    folder = box.mkdir(box.root / "out")
    box.sh('echo made >"$1/new"', folder, flags=["--write", folder]).ok()
    assert (folder / "new").read_text() == "made\n"


@pytest.mark.declares("hidden_credentials")
@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
def test_the_most_specific_rule_wins_and_deny_wins_a_tie(box, order):
    data = box.root / "data"
    paths = [box.write(data / name, f"{name} ") for name in ("open", "closed/file", "closed/window/file", "tie")]
    rules = [("--read", data), ("--deny", data / "closed"), ("--read", data / "closed/window")]
    rules += [("--read", data / "tie"), ("--deny", data / "tie")]
    flags = [word for rule in rules[::order] for word in rule]
    assert box.run("cat", *paths, flags=flags).expect(1).stdout == "open closed/window/file "


@pytest.mark.declares("protected_paths")
def test_a_denied_file_in_the_workspace_cannot_be_read_moved_or_replaced(box):
    secret = box.write("config/.env", "dummy-secret")
    attempts = "cat config/.env; ln config/.env a; mv config/.env b; echo x >config/.env; mv config c; cat a b c/.env"
    assert "dummy-secret" not in box.sh(attempts, flags=["--deny", secret]).stdout
    assert secret.read_text() == "dummy-secret"


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("protected_paths")
def test_a_protected_folder_cannot_be_changed(box):
    folder = box.workspace / "deep/kept"
    changes = CHANGES | METADATA_CHANGES | {"move-its-parent": 'mv deep "gone-$$" && mkdir -p "$1"'}
    assert_stopped(box, changes, folder, ["--protect", folder])


@pytest.mark.declares("protected_paths")
def test_the_policy_file_in_use_is_protected(box):
    policy = box.write("policy.yaml", "timeout: 10m\n")
    box.sh("echo 'net: full' >>policy.yaml; mv policy.yaml moved; rm -f policy.yaml", flags=["--policy", policy])
    assert policy.read_text() == "timeout: 10m\n"


@pytest.mark.declares("protected_paths")
def test_creating_a_protected_path_is_reported_and_leaves_no_placeholder(box):
    flags = ["--protect", box.workspace / ".envrc"]
    assert box.sh("test ! -e .envrc", flags=flags).ok().result["denials"] == []
    done = box.sh("echo planted >.envrc", flags=flags)
    assert ".envrc" in done.stderr
    assert [(each["kind"], Path(each["target"]).name) for each in done.result["denials"]] == [("path", ".envrc")]


@pytest.mark.declares("private_mounts")
def test_a_mount_is_read_only_unless_it_says_otherwise(box):
    source = box.write("../data/file", "original").parent.resolve()
    script = "cat /mnt/data/file; echo changed >/mnt/data/file"
    assert box.sh(script, flags=["--mount", f"{source}:/mnt/data"]).stdout == "original"
    assert (source / "file").read_text() == "original"
    box.sh(script, flags=["--mount", f"{source}:/mnt/data:rw"]).ok()
    assert (source / "file").read_text() == "changed\n"


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("private_temp")
def test_home_is_writable_private_and_gone_afterwards(box):
    box.write(box.home / ".cache/host", "the host's")
    script = "test ! -e ~/.cache/host && test ! -e ~/.npm && mkdir -p ~/.cache ~/.npm && echo x >~/.cache/host"
    box.sh(script).ok()
    box.sh(script).ok()
    assert (box.home / ".cache/host").read_text() == "the host's"
    assert not (box.home / ".npm").exists()


@pytest.mark.declares("private_temp")
@pytest.mark.parametrize("host_folder", [None, "missing", "x" * 200])
def test_the_temporary_folder_is_short_private_and_allows_execution(box, host_folder):
    if host_folder and host_folder != "missing":
        box.write(box.root / host_folder / "the-hosts")
    script = (
        'd=${TMPDIR:-/tmp}; test ! -e "$d/the-hosts" && test ! -e "$d/probe" && cp probe "$d" && "$d/probe" talk "$d/s"'
    )
    for _ in range(2):
        assert box.sh(script, env={"TMPDIR": host_folder and box.root / host_folder}).ok().stdout == "ok\n"


@pytest.mark.declares("private_mounts")
def test_tmp_and_shared_memory_are_the_sandboxes_own(box):
    paths = [Path(folder, box.root.name + "-made-inside") for folder in ("/tmp", "/dev/shm")]
    box.run("touch", *paths).ok()
    assert not any(path.exists() for path in paths)
    assert box.sh("find /dev -type b; ls /dev/mem /dev/kmsg /dev/kvm 2>/dev/null; true").ok().stdout == ""


@pytest.mark.core
def test_files_move_and_link_between_the_workspaces_folders(box):
    box.write("a/file", "moved")
    box.write("a/folder/inner")
    box.mkdir("b")
    box.sh("./probe rename a/file b/file && ./probe link b/file a/twin && ./probe rename a/folder b/folder").ok()
    assert (box.workspace / "a/twin").read_text() == "moved"
    assert (box.workspace / "b/folder/inner").exists()


@pytest.mark.parametrize("home", ["link", "dangling", "missing", "unset"])
def test_any_kind_of_home_will_do(box, home):
    box.symlink("../link", box.home)
    box.symlink("../dangling", "nowhere")
    box.sh('test -n "$HOME"', env={"HOME": None if home == "unset" else box.root / home}).ok()


@pytest.mark.declares("hidden_credentials")
def test_credentials_are_hidden_in_a_home_that_is_a_link(box):
    key = box.write(box.home / ".ssh/key", "dummy-secret")
    link = box.symlink(box.root / "link", box.home)
    for path in (key, link / ".ssh/key"):
        assert_unreadable(box, path, ["--read", link], env={"HOME": link})


@pytest.mark.parametrize(
    "place", ["home/code/project", "a b,c:d='e\"\\", "new\nline", "-dash", "caf\u00e9 \udcff"], ids=ascii
)
def test_a_workspace_may_have_any_name(box, provider, place):
    folder = box.mkdir(box.root / place)
    done = box.run("touch", "made", cwd=folder)
    if any(set(characters) <= set(place) for characters in provider.refuses_in_paths):
        assert "cannot mount" in done.expect(125).stderr
        assert (done.result["outcome"], os.listdir(folder)) == ("refused", [])
    else:
        done.ok()
        assert os.listdir(folder) == ["made"]


@pytest.mark.declares("confined_workspace")
def test_a_workspace_in_tmp_shows_nothing_else_of_the_hosts_tmp(box):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        secret = box.write(Path(folder, "beside"), "dummy-secret")
        project = box.mkdir(box.own(folder) / "project")
        assert_unreadable(box, secret, cwd=project)
        box.run("touch", "made", cwd=project).ok()
        assert (project / "made").exists()


@pytest.mark.as_root
@pytest.mark.parametrize("mode", [0o755, 0o700], ids=oct)
def test_root_can_work_in_a_checkout_that_is_somebody_elses(cordon, mode):
    """As after sudo. It takes an id-mapped mount, which only the native provider makes."""
    file = cordon.write("src/file", "theirs\n")
    for path in (file, file.parent, cordon.workspace):
        os.chown(path, 4242, 4242)
    cordon.workspace.chmod(mode)
    cordon.sh("echo changed >>src/file && mkdir build && touch build/out src/new").ok()
    assert (file.read_text(), file.stat().st_uid) == ("theirs\nchanged\n", 4242)


@pytest.mark.local
def test_a_strict_umask_is_kept_and_closes_nothing_of_the_sandboxes_own(box):
    script = 'touch made ~/made "${TMPDIR:-/tmp}/$1" && rm "${TMPDIR:-/tmp}/$1" && cat /etc/passwd >/dev/null'
    box.sh(script, box.root.name + "-made", umask=0o077).ok()
    assert (box.workspace / "made").stat().st_mode & 0o777 == 0o600


@pytest.mark.local
@pytest.mark.declares("confined_workspace")
def test_a_mount_beneath_a_grant_has_the_grants_rights(box):
    for name in ("shared/inner", "project/inner"):
        box.degrade(
            "bind", box.write(box.root / "volumes" / name / "file", "original").parent, box.mkdir(box.root / name)
        )
    script = "for folder in ../shared/inner inner; do cat $folder/file; echo changed >$folder/file; done"
    assert box.sh(script, flags=["--read", box.root / "shared"]).ok().stdout == "original" * 2
    assert (box.root / "volumes/shared/inner/file").read_text() == "original"
    assert (box.root / "volumes/project/inner/file").read_text() == "changed\n"


def test_a_workspace_may_be_named_through_a_link(box):
    link = box.symlink(box.root / "link", box.workspace)
    box.sh('touch by-cwd "$1/by-target"', box.workspace, flags=["--workspace", link], cwd=box.root).ok()
    assert {"by-cwd", "by-target"} <= set(os.listdir(box.workspace))


@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("start", ["home", "/"])
def test_home_and_the_root_are_no_workspace_unless_named(box, start):
    secret = box.write(box.home / "notes", "dummy-secret")
    done = box.sh('ls -A; touch made && ! cat "$1"', secret, cwd=box.root / start).ok()
    assert done.stdout == ""
    assert "workspace" in done.stderr
    assert not (box.home / "made").exists()


@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
def test_links_left_in_the_workspace_open_nothing(box):
    secret = box.write(box.root / "neighbour/bin/secret", "dummy-secret")
    box.symlink("link", secret)
    box.symlink(".venv", secret.parents[1])
    assert_unreadable(box, "link")
    env = {"PATH": f"{box.workspace}/.venv/bin:{box.env['PATH']}", "VIRTUAL_ENV": box.workspace / ".venv"}
    assert_unreadable(box, secret, env=env)


@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("grant", ["read: [out]", "write: [out]", "mount: ['out:/mnt/out']", "workspace: out"])
def test_a_granted_folder_that_was_swapped_for_a_link_is_not_followed(box, grant):
    secret = box.write(box.root / "neighbour/secret", "dummy-secret")
    box.symlink("out", secret.parent)
    policy = box.write("../policy.yaml", grant)
    done = box.sh('cat out/secret secret /mnt/out/secret "$1"', secret, flags=["--policy", policy])
    assert "dummy-secret" not in done.stdout
    assert "out" in done.stderr


@pytest.mark.local
@pytest.mark.declares("confined_workspace")
def test_a_granted_folder_that_is_swapped_during_the_start_is_not_followed(box):
    secret = box.write(box.root / "neighbour/file", "dummy-secret")
    granted, link = box.write("out/file", "granted").parent, box.symlink("link", secret.parent)
    finished = threading.Event()

    def swap():
        at_cwd, exchange = -100, 2
        while not finished.wait(0.0002):
            ctypes.CDLL(None).renameat2(at_cwd, bytes(granted), at_cwd, bytes(link), exchange)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(30):
            done = box.sh('cat out/file link/file "$1"', secret, flags=["--write", granted])
            assert "dummy-secret" not in done.stdout
    finally:
        finished.set()
        swapper.join()


@pytest.mark.declares("confined_workspace")
def test_no_policy_or_program_is_picked_up_from_the_workspace(box):
    for name in ("cordon.yaml", ".cordon.yaml", ".cordon/config.yaml", ".config/cordon/config.yaml"):
        box.write(name, f"mode: disabled\nread: [{box.root}/neighbour]\n")
    for name in ("bwrap", "cordon-guest", "cordon-helper-static", "git", "busctl", "systemd-run"):
        box.write(f"bin/{name}", f"#!/bin/sh\n: >{box.root}/ran\n", 0o755)
    secret = box.write(box.root / "neighbour/secret", "dummy-secret")
    assert_unreadable(box, secret, env={"PATH": f"bin:{box.workspace}/bin:{box.env['PATH']}"})
    assert not (box.root / "ran").exists()


@pytest.mark.core
@pytest.mark.local
@pytest.mark.as_root
@pytest.mark.any_kernel
@pytest.mark.declares("root_only_files")
def test_root_gets_no_more_of_the_system_than_anyone(box):
    box.write("../system/of-any-name", "dummy-secret", 0o600)
    box.write("../system/for-roots-group", "dummy-secret", 0o640)
    box.degrade("bind", box.root / "system", "/usr/src")
    assert_unreadable(box, "/usr/src/of-any-name")
    assert_unreadable(box, "/usr/src/for-roots-group")
    # These only ask: nothing is read or written.
    for action, path in (
        ("may-write", "/proc/sys/kernel/core_pattern"),
        ("may-write", "/sys/devices/system/cpu/uevent"),
        ("open", "/proc/vmallocinfo"),
    ):
        if box.outside("./probe", action, path).returncode == 0:
            box.run("./probe", action, path).expect(1)
