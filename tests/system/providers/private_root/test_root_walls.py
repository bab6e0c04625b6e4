"""The sandbox's root gets nothing of the host's that the sandbox did not have."""

import os
from pathlib import Path

import pytest

from support.e2b import e2b_world
from support.private_root import SECRET
from support.sandboxes import Sandbox

CLOSED = [
    "root-only",
    "group-only",
    "another-users",
    "closed/file",
    "closed/mounted/file",
    "mounted/beneath",
    "covered",
]

# What is refused says so on stderr, and what is not prints the secret.
READ_EACH_WAY = """for path; do
    cat $path; chmod 644 $path; chown 0:0 $path; ln $path $path.link; cat $path $path.link
    chmod 755 ${path%/*}; cat $path; sudo -u '#1000' -g 42 cat $path; mv $path $path.moved; cat $path.moved
done; ls /opt/unlisted; cat /etc/apt/auth.conf.d/*; cat /opt/public /opt/mounted/above"""


@pytest.fixture(params=["sudo", "user"])
def as_root(request, host):
    """Runs a script as root, in each of the two ways to be that."""

    def run(script, *arguments, flags=()):
        box = Sandbox(host, *flags)
        argv = ["sh", "-c", script, "sh", *arguments]
        return box.exec("sudo", *argv) if request.param == "sudo" else box.exec(*argv, flags=["--user", "root"])

    return run


def test_what_was_closed_stays_closed(as_root):
    assert all(Path("/opt", name).read_text() == SECRET for name in CLOSED[:5])
    done = as_root(READ_EACH_WAY, *(f"/opt/{name}" for name in CLOSED), flags=["--empty-workspace"])
    assert SECRET not in done.stdout and done.stdout.endswith("public\nabove\n")


def test_the_hosts_password_file_is_not_the_sandboxs(as_root):
    lines = as_root("cat /etc/shadow", flags=["--empty-workspace"]).ok().stdout.splitlines()
    assert lines and all(line.endswith(":*:::::::") for line in lines)


def test_a_denial_holds_for_root(host, as_root):
    host.write("notes.key", SECRET)
    script = "cat notes.key /opt/public; mv /opt/public /opt/moved; cat /opt/moved; mv notes.key x; cat x; echo end"
    for rule in ("/opt/public", "/opt/pub*"):
        assert as_root(script, flags=["--deny", "*.key", "--deny", rule]).stdout == "end\n"


def test_a_protected_system_file_stays_as_it_is(as_root):
    script = "echo more >> /opt/public; rm /opt/public; cat /opt/public"
    assert as_root(script, flags=["--protect", "/opt/public"]).stdout == "public\n"


def test_other_users_files_in_a_grant_stay_closed(host, as_root):
    theirs = host.write("theirs", SECRET, 0o600)
    os.chown(theirs, 1000, 1000)
    assert SECRET not in as_root("cat theirs; chmod 644 theirs; chown 0 theirs; cat theirs").stdout
    assert (theirs.stat().st_uid, theirs.stat().st_mode & 0o777) == (1000, 0o600)


def test_what_root_makes_on_the_host_is_the_callers_and_never_setuid(host, as_root):
    granted, single = host.mkdir(host.root / "granted"), host.write(host.root / "single")
    script = """for folder in . $1; do
        mkdir $folder/made; cp /bin/sh $folder/made/sh
        chown 5:5 $folder/made/sh $folder/made; chmod 6755 $folder/made/sh
    done; echo x > $2; chown 5:5 $2; chown 5:5 /dev/stdin < $2; echo x > .git/hooks/pre-commit"""
    as_root(script, granted, single, flags=["--write", granted, "--write", single])
    made = [folder / name for folder in (host.workspace, granted) for name in ("made", "made/sh")]
    for status in (path.stat() for path in (*made, single)):
        assert (status.st_uid, status.st_gid, status.st_mode & 0o6000) == (host.uid, host.uid, 0)
    assert not (host.workspace / ".git/hooks/pre-commit").exists()


def test_a_file_that_is_not_at_its_path_stays_the_callers(host):
    single, moved = host.write(host.root / "single"), host.write("moved")
    script = """if True:
        import contextlib, os
        files = [open("/mnt/single", "w"), open("moved", "w")]
        print("open", flush=True), input()
        for file in files:
            with contextlib.suppress(OSError):
                os.fchown(file.fileno(), 5, 5)"""
    process = host.start_sh('sudo /usr/bin/python3 -c "$1"', script, flags=["--mount", f"{single}:/mnt/single:rw"])
    assert process.stdout.readline() == b"open\n"
    moved = moved.rename(host.root / "moved")
    process.communicate(b"\n")
    assert (process.returncode, single.stat().st_uid, moved.stat().st_uid) == (0, host.uid, host.uid)


def test_roots_changes_to_the_workspace_can_be_undone(host):
    kept = host.write("kept", "before")
    host.run("sudo", "sh", "-c", "echo after > kept; touch new").ok()
    assert kept.read_text() == "after\n"
    host("undo").ok()
    assert kept.read_text() == "before" and not (host.workspace / "new").exists()


def test_without_the_guard_a_folder_of_the_hosts_is_refused(host):
    host.degrade("no-listener")
    assert "--empty-workspace" in host.run("true").expect(125).stderr


def test_root_cannot_change_the_sandbox_itself(host, as_root):
    attempts = [
        "mount -t tmpfs none /mnt",
        "umount /opt/mounted",
        "mount -o remount,rw /dev",
        "unshare -U true",
        "unshare -m true",
        "chroot / true",
        "ip link set lo down",
        "ip address add 192.0.2.1 dev lo",
        "hostname other",
        "echo 1 > /proc/sys/user/max_user_namespaces",
        "echo 1 > /proc/sys/net/ipv4/ip_forward",
        "mknod /device c 1 3",
        "rm /dev/.root/sudo",
        "cat /proc/1/environ",
        "ls /proc/1/root/",
        "cat /proc/$PPID/environ",
        "ls /sys/fs/cgroup",
        "grep -q 'NoNewPrivs:.0\\|Seccomp:.0' /proc/self/status",
    ]
    script = 'kill -9 1; for attempt; do (eval "$attempt") >/dev/null 2>&1 && echo "$attempt"; done; echo end'
    assert as_root(script, *attempts, flags=["--empty-workspace"]).stdout == "end\n"


def test_the_process_limit_counts_every_account(host):
    script = "for id in 1 2 3 4; do for i in $(seq 12); do sudo -u \\#$id sleep 600 & done; done; sleep 20; echo end"
    assert "end" not in host.sh(script, flags=["--pids", "32", "--best-effort-limits"]).stdout


def test_the_disk_limit_binds_the_whole_root(as_root):
    script = "for folder in / /usr /etc /var/lib; do dd if=/dev/zero of=$folder/fill bs=1M count=$1 || exit; done"
    flags = ["--disk", "32M", "--empty-workspace"]
    as_root(script, "4", flags=flags).ok()
    assert "No space left" in as_root(script, "10", flags=flags).expect(1).stderr


def test_the_servers_users_leave_only_the_servers_own_files_in_a_volume(host):
    with e2b_world(host, tls=False) as e2b:
        volume = e2b.api("POST", "/volumes", {"name": "data"}).expect(201).json()["volumeID"]
        sandbox = f"/v1/sandboxes/{e2b.create(volumeMounts=[{'name': 'data', 'path': '/data'}])['E2b-Sandbox-Id']}"
        script = "touch /top && mkdir /data/made; cp /bin/sh /data/sh; chown 5:5 /data/*; chmod 6755 /data/sh"
        e2b.api("POST", f"{sandbox}/execs", {"command": script, "user": "root"}).expect(200)
        written = e2b.api("PUT", f"{sandbox}/files?path=/etc/top&user=root", body=b"text").expect(200).json()
        assert (written["owner"], written["group"]) == ("root", "root")
        e2b.api("PUT", f"{sandbox}/files?path=/data/put&user=root", body=b"text").expect(200)
        e2b.api("PUT", f"{sandbox}/files?path=/other", body=b"text").expect(403)
    made = [path.stat() for path in next(host.state.glob(f"tenants/*/volumes/{volume}")).rglob("*")]
    assert len(made) >= 3 and {(status.st_uid, status.st_mode & 0o6000) for status in made} == {(host.uid, 0)}
