"""What people want root for: packages, accounts and sudo, and keeping the outcome."""

import hashlib
import json
import os
import stat
import subprocess
import zipfile

import pytest

from support import HttpServer, need_program
from support.network import allow
from support.pausing import Counters
from support.private_root import SPARE_IDS, SUBORDINATE_IDS
from support.receipts import verified
from support.sandboxes import Sandbox

POSTINST = """#!/bin/sh -e
useradd --system --user-group --home-dir /var/lib/greeter greeter
install -d -o greeter -g greeter -m 750 /var/lib/greeter
chown greeter: /etc/greeter.conf
su greeter -s /bin/sh -c 'id -un > /var/lib/greeter/made-by'
ldconfig
"""


def make_repository(folder):
    """A flat one, whose second package depends on the first and replaces a file that is installed already."""
    packages = {
        "greeter-data": ("", {"usr/share/greeter/word": "hello"}),
        "greeter": (
            "Depends: greeter-data\nReplaces: base-files\n",
            {"usr/bin/greeter": "#!/bin/sh\ncat /usr/share/greeter/word", "etc/greeter.conf": "",
             "usr/lib/os-release": "ID=greeter\n", "DEBIAN/postinst": POSTINST},
        ),
    }  # fmt: skip
    files, index = {}, ""
    for name, (relations, contents) in packages.items():
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: a <a@example.com>\n{relations}"
        control += "Description: dummy\n"
        for path, text in (contents | {"DEBIAN/control": control}).items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(text)
            (folder / name / path).chmod(0o4755 if path == "usr/bin/greeter" else 0o755)
        subprocess.run([need_program("dpkg-deb"), "--root-owner-group", "-b", folder / name], check=True)
        files[f"{name}.deb"] = data = (folder / f"{name}.deb").read_bytes()
        index += f"{control}Filename: {name}.deb\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n\n"
    return files | {"Packages": index.encode()}


@pytest.mark.parametrize("workspace", ["empty", "guarded"])
def test_apt_installs_packages_with_their_scripts(host, workspace):
    need_program("apt-get")
    files = make_repository(host.root / "packages")

    def serve(request):
        name = request.path.rpartition("/")[2]
        return (200, {}, files[name]) if name in files else (404, {}, b"")

    script = """set -e
        sudo rm -f /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/*
        echo "deb [trusted=yes] http://deb.test:$1 ./" | sudo tee /etc/apt/sources.list >&2
        sudo apt-get update >&2
        sudo apt-get install -y greeter >&2
        greeter; echo
        cat /usr/lib/os-release
        sudo cat /var/lib/greeter/made-by
        stat -c '%U:%G %a' /var/lib/greeter /etc/greeter.conf /usr/bin/greeter
        sudo apt-get purge -y greeter-data >&2
        ! test -e /usr/bin/greeter"""
    with HttpServer(serve) as server:
        flags = [*allow("deb.test", server.port), *(["--empty-workspace"] if workspace == "empty" else [])]
        done = host.sh(script, server.port, flags=flags, timeout=180).ok()
    assert done.stdout == "hello\nID=greeter\ngreeter\ngreeter:greeter 750\ngreeter:greeter 755\nroot:root 755\n"
    assert not [denial for denial in done.result["denials"] if denial["kind"] == "network"]
    assert "unsandboxed" not in done.stderr, "apt's downloads run as its own account"
    assert host.sh("id greeter || test -e /usr/share/greeter").returncode == 1


def test_pip_installs_into_the_systems_python(host):
    if host.outside("/usr/bin/python3", "-c", "import pip").returncode:
        pytest.skip("the system's Python has no pip")
    with zipfile.ZipFile(host.workspace / "greeter-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeter.py", "print(__file__)")
        wheel.writestr("greeter-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n")
        wheel.writestr("greeter-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeter-1.dist-info/RECORD", "")
    script = "sudo /usr/bin/python3 -m pip install --no-index *.whl >&2 && /usr/bin/python -c 'import greeter'"
    path = host.sh(script).ok().stdout.strip()
    assert path.startswith("/usr/") and not os.path.exists(path)


def test_sudo_takes_the_usual_options(host):
    cases = {
        "id -u": "1000",
        "sudo id -u": "0",
        "sudo -n -k -- sh -c 'echo $HOME $USER $SUDO_USER $SUDO_UID'": "/root root user 1000",
        "sudo -E sh -c 'echo $HOME'": "/home/user",
        "A=kept sudo B=set sh -c 'echo $A $B'": "kept set",
        "sudo -u nobody id -un; sudo -u '#1' -g 5 sh -c 'id -u; id -g'": "nobody\n1\n5",
        "sudo -i pwd; sudo -D /usr pwd": "/root\n/usr",
        "sudo -s echo 'a  b;' '' '$USER'": "a  b;  root",
        "echo piped | sudo -S cat": "piped",
        "sudo sudo id -u; sudo -v; echo $?": "0\n0",
        "sudo sh -c 'exit 7'; echo $?": "7",
        "sudo absent 2>&1; echo $?": "sudo: absent: command not found\n1",
        "sudo -u absent id 2>&1": "sudo: unknown user absent",
        "sudo -u nobody sudo id 2>&1": "sudo: within sudo, only root may use sudo again",
        "sudo 2>&1 | cut -c1-11 | head -1": "usage: sudo",
        "sleep 600 & sudo kill $!; wait $! 2>/dev/null; echo $?": "143",
        "sudo sleep 600 & kill $!; wait $! 2>/dev/null; echo $?": "143",
    }
    answers = host.sh("; echo --\n".join(cases)).stdout.split("--\n")
    assert dict(zip(cases, map(str.strip, answers), strict=True)) == cases


def test_sudo_stays_in_its_terminals_foreground(host):
    terminal = host.terminal(*host.run_argv("sudo", "sh", "-c", 'read a </dev/tty; echo "got $a $(id -u)"; sleep 600'))
    terminal.send("word\n")
    terminal.expect("got word 0")
    terminal.send("\x03")
    assert terminal.wait() in (130, -2)


@pytest.mark.once
def test_a_change_to_the_accounts_is_not_reported_as_refused(host):
    done = host.sh("sudo useradd ann; sudo ln -sf /opt/public /etc/hosts; id -un ann; cat /etc/hosts").ok()
    assert (done.stdout, done.stderr) == ("ann\npublic\n", "")


@pytest.mark.parametrize("flags", [["--empty-workspace"], [], ["--deny", "*.key"]], ids=["empty", "guarded", "denial"])
def test_accounts_keep_to_their_own_files(host, flags):
    script = """set -e
        sudo useradd -m ann
        sudo mkdir /app; sudo chown ann: /app
        sudo -u ann sh -c 'umask 077; echo a > /app/own; ln -s own /app/link'
        sudo -u ann sh -c 'chmod 2700 /app/own; touch -d 2001-01-01 /app/own'
        sudo /usr/bin/python3 -c 'import os; os.fchown(os.open("/usr", os.O_TMPFILE | os.O_WRONLY), 5, 5)'
        stat -c '%U:%G %a' /app/own /app/link /tmp
        for attempt in 'touch /new' 'touch /etc/passwd' 'cat /app/own' 'chmod 777 /app' 'chmod 4755 /app' \\
            'chown user /app' 'rm -f /app/own'
        do if $attempt 2>/dev/null; then echo "$attempt worked"; fi; done"""
    assert host.sh(script, flags=flags).ok().stdout == "ann:ann 700\nann:ann 777\nroot:root 1777\n"


def test_commands_and_files_take_a_user(host):
    box = Sandbox(host, "--empty-workspace")
    box.exec("useradd", "-m", "-G", "daemon", "ann", flags=["--user", "root"]).ok()
    script = 'echo $(id -un) $(id -Gn) $HOME $USER "$PWD" > /dev/stdout'
    report, receipt = host.root / "result.json", host.workspace / "receipt.json"
    done = box.exec("sh", "-c", script, flags=["--user", "ann", "--result", report, "--receipt", receipt]).ok()
    assert done.stdout == "ann ann daemon /home/ann ann /home/user\n"
    assert json.loads(report.read_text())["user"] == "ann"
    assert '"user": "ann"' in json.dumps(verified(host))
    assert box.exec("pwd", flags=["--user", "ann", "--cwd", "~"]).ok().stdout == "/home/ann\n"
    assert "default account" in box.exec("sudo", "id", flags=["--user", "ann"]).expect(1).stderr
    assert box.exec("su", "user", "-c", "sudo id -u", flags=["--user", "root"]).ok().stdout == "0\n"
    assert box.exec("id", "-u", flags=["--user", "4321"]).ok().stdout == "4321\n"
    assert "no user 'absent'" in box.exec("id", flags=["--user", "absent"]).expect(125).stderr

    source = host.write("note", "text")
    assert "Permission denied" in host("cp", source, f"{box.id}:/home/ann/").expect(125).stderr
    assert "no user 'absent'" in host("cp", "--user", "absent", source, f"{box.id}:/tmp").expect(125).stderr
    host("cp", "--user", "ann", source, f"{box.id}:/home/ann/").ok()
    host("cp", "--user", "root", source, f"{box.id}:/note").ok()
    assert box.exec("sudo", "stat", "-c", "%U", "/home/ann/note", "/note").ok().stdout == "ann\nroot\n"


def test_any_account_can_serve_on_a_port_that_is_also_allowed_outward(host):
    script = "import socket; socket.gethostbyname('deb.test'); socket.create_server(('0.0.0.0', 80))"
    for name in ("root", "nobody"):
        host.run("sudo", "-u", name, "/usr/bin/python3", "-c", script, flags=allow("deb.test", 80)).ok()


def test_every_accounts_processes_are_paused_and_ended(host):
    host.degrade("no-cgroups")
    box = Sandbox(host, "--empty-workspace")
    script = "sudo -b sleep 600 >/dev/null 2>&1; sudo -u nobody sleep 600"
    box.exec("sh", "-c", script, flags=["--timeout", "500ms"]).expect(124)
    assert "sleep" not in box.exec("ps", "-eo", "comm").ok().stdout
    loop = "sh -c 'while :; do echo; sleep 0.01; done'"
    counters = Counters(box, {name: f"sudo -u {name} {loop}" for name in ("root", "nobody", "user")})
    box("pause").ok()
    assert not counters.moving()
    box("resume").ok()
    counters.await_progress()


CHANGES = """set -e
    useradd -m ann; install -d -o daemon /app; echo a > /app/file; chown ann:daemon /app/file; chmod 0 /app/file
    echo more >> /opt/public; touch /opt/setuid; rm /usr/bin/yes; echo r > /home/user/roots; echo t > /tmp/roots"""
LOOK = """cat /app/file /opt/public; id -u ann >/dev/null; ! test -e /usr/bin/yes && ! cat /opt/root-only 2>/dev/null &&
    stat -c '%n %U:%G %a' / /app/file /home/ann /home/user /home/user/roots /tmp /tmp/roots /etc/shadow"""


def test_snapshots_and_forks_carry_the_roots_changes_with_their_owners(host):
    box = Sandbox(host, "--empty-workspace")
    box.exec("sudo", "sh", "-c", CHANGES).ok()
    expected = box.exec("sudo", "sh", "-c", LOOK).ok().stdout
    assert "/app/file ann:daemon 0\n" in expected
    host.flags = []
    snapshot = box("snapshot").ok().stdout.strip()
    restored = Sandbox(host, "--from", snapshot)
    restored.exec("sudo", "sh", "-c", "echo b > /etc/later; chown ann /etc/later").ok()
    fork = restored("fork").ok().stdout.strip()
    for copy in (restored.id, fork):
        assert host("exec", copy, "--", "sudo", "sh", "-c", LOOK).ok().stdout == expected
    assert host("exec", fork, "--", "stat", "-c", "%U", "/etc/later").ok().stdout == "ann\n"
    box.exec("test", "-e", "/etc/later").expect(1)
    rename = "import os; os.rename('/app', '/moved')"
    host("exec", fork, "--", "python3", "-c", rename).expect(1)
    host("exec", fork, "--", "sudo", "python3", "-c", rename).ok()
    assert host("exec", fork, "--", "stat", "-c", "%U", "/moved", "/moved/file").ok().stdout == "daemon\nann\n"

    stored = [path.lstat() for path in (host.state / "snapshots").rglob("*")]
    assert not [status for status in stored if stat.S_ISREG(status.st_mode) and status.st_mode & 0o6000]
    others = {status.st_uid for status in stored} - {host.uid}
    assert others and all(uid in SPARE_IDS or uid in SUBORDINATE_IDS for uid in others)
    host.destroy_all()
    host("snapshots", "remove", snapshot).ok()
    assert not list((host.state / "snapshots").rglob("file"))
