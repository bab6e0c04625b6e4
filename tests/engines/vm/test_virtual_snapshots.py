"""Pauses, snapshots and forks against the real QEMU. Each test asks much of one machine."""

import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from support import Listener, alive, free_port, read_line, seconds, wait_for
from support.api import Server
from support.network import allow, bring_program, read_all, remedies
from support.sandboxes import Sandbox, leftovers, wake_ups
from support.secrets import VALUE, secret_site
from support.snapshots import Fork, folder_of, restore, snapshot
from support.stages import changes
from support.virtual import busybox_provider, monitors

BOOT = 300
SMALL = ("--memory", "128M")
COUNTER = "n=0; while :; do echo $((n += 1)); sleep 0.05; done"


@pytest.fixture(scope="module")
def qemu(programs):
    with busybox_provider(programs) as provider:
        yield provider


@pytest.fixture
def vm(cordon, qemu):
    return cordon.use(qemu)


def log(box, exec_id):
    return box("logs", exec_id).ok().stdout


def await_more(box, exec_id):
    """Returns its whole lines, once there are more than now."""
    before = log(box, exec_id)
    wait_for(lambda: log(box, exec_id)[-40:] != before[-40:], f"exec {exec_id} to go on", BOOT)
    return log(box, exec_id).split("\n")[:-1]


def assert_counts_on(lines):
    numbers = [int(line) for line in lines]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def own_files(vm, report):
    return folder_of(vm, report) / "files"


@pytest.mark.once
def test_processes_go_on_in_each_sandbox_from_a_snapshot(vm):
    box = Sandbox(vm, *SMALL, timeout=BOOT)
    finished = box.detach("echo out; echo err >&2; exit 3")
    box.await_exec(finished)
    box.sh("mkfifo /tmp/ask; echo home >~/file; (word=remembered; read -r _ </tmp/ask; echo $word) >/tmp/said &")
    counter = box.detach(COUNTER)
    limited = box.detach("sleep 600", "--timeout", "10m")
    attached = box.start_sh("echo up; cat; echo input ended; sleep 600")
    assert read_line(attached.stdout, BOOT) == "up"
    terminal = vm.terminal(*box.exec_argv("sh", "-c", "test -t 0 && " + COUNTER))
    terminal.expect("2\r", BOOT)
    *_, attached_id, terminal_id = box.execs()
    before = await_more(box, counter)
    stored = snapshot(box)
    assert stored["has_processes"]

    attached.stdin.write(b"still here\n")
    attached.stdin.flush()
    assert read_line(attached.stdout, BOOT) == "still here"
    assert_counts_on(await_more(box, counter))
    box("destroy", timeout=BOOT).ok()

    started = time.time()
    one, other = restore(vm, stored), restore(vm, stored)
    draws = [each.sh("date +%s; head -c 16 /dev/urandom | od -An -x").ok().stdout.splitlines() for each in (one, other)]
    assert draws[0][1] != draws[1][1]
    assert int(draws[0][0]) >= int(started)
    vm("snapshots", "remove", stored["id"]).ok()
    one.sh("echo changed >~/file; echo >/tmp/ask").ok()
    wait_for(lambda: one.sh("cat /tmp/said").stdout == "remembered\n", "the process to answer", BOOT)
    assert other.sh("cat ~/file /tmp/said").ok().stdout == "home\n"
    for each in (one, other):
        lines = await_more(each, counter)
        assert lines[: len(before)] == before
        assert_counts_on(lines)
    assert_counts_on(await_more(one, terminal_id)[1:])
    wait_for(lambda: log(one, attached_id) == "input ended\n", "the caller's input to end", BOOT)
    execs = other.execs()
    assert [execs[each]["state"] for each in (finished, "2", counter)] == ["finished", "lingering", "running"]
    assert execs[finished]["result"]["exit_code"] == 3
    old_log = one("logs", finished)
    assert (old_log.stdout, old_log.stderr) == ("out\n", "err\n")
    one("kill", limited).ok()
    assert one.await_exec(limited)["result"]["outcome"] == "killed"
    assert other.execs()[limited]["state"] == "running"
    assert (
        one.sh("exec dd if=/dev/zero of=/dev/null bs=1000M count=1", timeout=BOOT).result["outcome"] == "out_of_memory"
    )
    data = os.urandom(1 << 20)
    vm("cp", vm.write(vm.root / "in", data), f"{one.id}:/tmp/copied", timeout=BOOT).ok()
    assert one.exec("cat", "/tmp/copied", timeout=BOOT).ok().output == data
    for each in (one, other):
        each("destroy", timeout=BOOT).ok()
    assert not leftovers(vm)


@pytest.mark.once
def test_output_that_is_on_its_way_is_neither_lost_nor_repeated(vm):
    box = Sandbox(vm, *SMALL, timeout=BOOT)
    flood = box.detach("seq 1000000000")
    for _ in range(3):
        await_more(box, flood)
        fork = Fork(box)
        fork("kill", flood).ok()
        fork.await_exec(flood)
        assert_counts_on(log(fork, flood).split("\n")[1:-1])
        fork("destroy", timeout=BOOT).ok()
    assert_counts_on(await_more(box, flood)[1:])


def test_a_fork_stages_its_workspace_and_keeps_its_grants_to_itself(vm):
    for name in ("early", "late", "hosts", "both"):
        vm.write(name, "old\n")
    granted = vm.write(vm.root / "out/file", "old\n")
    box = Sandbox(vm, *SMALL, "--stage", "--write", granted.parent, timeout=BOOT)
    box.sh("echo new >early; sync").ok()
    vm.write("hosts", "the host's\n")
    vm.write("added", "the host's\n")
    fork = Fork(box)
    assert "private copy" in fork.created.stderr
    fork.sh('echo new >late; echo fork >"$1"; sync', granted).ok()
    child = Fork(fork)
    child.sh("echo child >both").ok()
    assert child.sh('cat early late hosts "$1"', granted).ok().stdout == "new\nnew\nold\nfork\n"
    assert box.sh('cat late "$1"', granted).ok().stdout == "old\nold\n"
    for each in (fork, child):
        each("destroy", timeout=BOOT).ok()
    assert granted.read_text() == "old\n"
    assert changes(vm, fork.id) == {"early": "modified", "late": "modified"}
    vm("commit", fork.id).ok()
    assert [(vm.workspace / name).read_text() for name in ("late", "hosts", "added")] == [
        "new\n",
        *["the host's\n"] * 2,
    ]
    vm.write("both", "the host's\n")
    assert "both" in vm("commit", child.id).expect(125).stderr


@pytest.mark.once
def test_the_gate_of_a_fork_has_the_rules_the_addresses_and_the_authority(vm):
    curl = bring_program(vm, "curl")
    ports = free_port(), free_port()
    with secret_site(vm) as site, Listener() as server, Listener() as later:
        flags = [*allow("ok.test", server.port), *allow("gone.test", server.port), "--publish", f"{ports[0]}:8000"]
        box = Sandbox(vm, *SMALL, "--disk", "100M", *flags, timeout=BOOT)
        box.detach("nc -ll -p 8000 -e echo inside")
        connected = box.detach(f"sleep 600 | {{ nc ok.test {server.port}; echo closed; }}")
        wait_for(lambda: log(box, connected) == "hello\n", "the connection", BOOT)
        address = box.sh("nslookup -type=a ok.test | grep -o '127.65.[0-9.]*'").stdout.strip()
        box.sh('cp "$SSL_CERT_FILE" /tmp/loaded.pem').ok()
        box("revoke", "gone.test").ok()
        stored = snapshot(box)
        assert not any(VALUE.encode() in path.read_bytes() for path in own_files(vm, stored).iterdir())

        fork = restore(vm, stored, "--publish", f"{ports[1]}:8000", *allow("later.test", later.port))
        wait_for(lambda: log(fork, connected) == "hello\nclosed\n", "the fork's connection to end", BOOT)
        assert log(box, connected) == "hello\n"
        script = f"for to in '{address} {server.port}' 'later.test {later.port}' 'gone.test {server.port}' 'no.test 80'"
        done = fork.sh(script + "; do nc $to </dev/null; done", timeout=BOOT)
        assert (done.stdout, len(remedies(done))) == ("hello\n" * 2, 2)
        fork.sh(f'{curl} -fsS --cacert /tmp/loaded.pem -H "X-Key: $API_KEY" {site.address}', timeout=BOOT).ok()
        assert site.requests[-1].headers["X-Key"] == VALUE
        with socket.create_connection(("127.0.0.1", ports[1]), seconds(BOOT)) as connection:
            assert read_all(connection) == b"inside\n"
        assert (
            "no secret for other.test"
            in vm("create", "--from", stored["id"], "--secret", "API_KEY@other.test").expect(125).stderr
        )


@pytest.mark.once
def test_snapshots_share_what_has_not_changed_however_many_there_are(vm):
    box = Sandbox(vm, "--memory", "256M", timeout=BOOT)
    box.sh(
        "dd if=/dev/urandom of=part bs=1M count=1; for i in $(seq 20); do cat part; done >large; sync", timeout=BOOT
    ).ok()
    first = snapshot(box)
    for number in range(18):  # Beyond the depth at which layers are merged.
        box.sh(f"echo {number} >>list; sync").ok()
        last = snapshot(box)
        assert last["added_bytes"] < first["added_bytes"] / 4
    box.sh(
        "dd if=large of=/tmp/part bs=1M; cd /tmp; cat part part part >more", timeout=BOOT
    ).ok()  # Beyond what travels beside the old memory.
    assert (own_files(vm, snapshot(box)) / "state").stat().st_size < 5 << 20
    assert snapshot(box)["added_bytes"] < first["added_bytes"] / 4
    script = """dd if=list iflag=direct bs=4k; dd if=large iflag=direct bs=1M skip=19 | md5sum
        tail -c 1m /tmp/more | md5sum"""
    expected = box.sh(script, timeout=BOOT).ok().stdout
    assert expected.startswith("".join(f"{number}\n" for number in range(18)))
    assert Fork(box).sh(script, timeout=BOOT).ok().stdout == expected
    assert restore(vm, last).sh(script, timeout=BOOT).stdout.splitlines()[:-1] == expected.splitlines()[:-1]


@pytest.mark.once
def test_a_paused_machine_stands_still_and_can_be_forked(vm):
    box = Sandbox(vm, *SMALL, timeout=BOOT)
    counter = box.detach(COUNTER)
    await_more(box, counter)
    [monitor] = monitors(box.record()["keeper_pid"])
    box("pause").ok()
    forks = [Fork(box), Fork(box)]
    assert box.record()["state"] == "paused"

    def stays_asleep():
        before = wake_ups([monitor])
        time.sleep(1)
        return wake_ups([monitor]) == before

    wait_for(stays_asleep, "QEMU to be idle")
    held = log(box, counter)
    assert_counts_on(await_more(forks[1], counter))
    assert log(box, counter) == held
    resumed = time.time()
    box("resume").ok()
    assert int(box.sh("date +%s; echo kept >file").ok().stdout) >= int(resumed)
    assert_counts_on(await_more(box, counter))
    box("pause").ok()
    box("destroy", timeout=BOOT).ok()
    assert (vm.workspace / "file").read_text() == "kept\n"


@pytest.mark.once
def test_a_snapshot_that_cannot_be_used_says_why(vm, qemu):
    vm.env["CORDON_VM_IMAGES"] = str(vm.own(Path(shutil.copytree(qemu.env["CORDON_VM_IMAGES"], vm.root / "images"))))
    box = Sandbox(vm, *SMALL, timeout=BOOT)
    stored = snapshot(box)["id"]
    box("destroy", timeout=BOOT).ok()
    files = own_files(vm, {"id": stored})

    def refusal(*flags):
        return vm("create", "--from", stored, *flags, timeout=BOOT).expect(125).stderr

    def refusal_with(path, change):
        whole, times = path.read_bytes(), path.stat()
        path.write_bytes(change(whole))
        said = refusal()
        path.write_bytes(whole)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        return said

    def flip(data):
        return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]

    assert "'memory' differs" in refusal("--memory", "256M")
    assert "'deny' differs" in refusal("--deny", "/etc/passwd")
    for name in ("kernel", "root"):
        assert f"the {name} of the VM image has changed" in refusal_with(vm.root / "images/default" / name, flip)
    for name in ("state", "keeper", "options", "execs"):
        assert "damaged" in refusal_with(files / name, flip)
    release = json.loads((files / "machine.json").read_text())["release"].encode()
    older = b"0" * (len(release) - 2) + b".1"
    assert "was taken with QEMU 0" in refusal_with(
        files / "machine.json", lambda text: text.replace(b'"%s"' % release, b'"%s"' % older)
    )
    assert "later version" in refusal_with(
        files / "machine.json", lambda text: text.replace(b'"format":1', b'"format":2')
    )
    assert not leftovers(vm)

    vm("snapshots", "verify", stored).ok()
    restore(vm, {"id": stored}).exec("true").ok()
    with open(files / "disk-0", "r+b") as disk:
        disk.write(b"changed")
        disk.flush()
        assert "'disk-0'" in vm("snapshots", "verify", stored).expect(125).stderr
        disk.truncate(1 << 20)
    assert "damaged" in refusal()


@pytest.mark.once
@pytest.mark.parametrize("victim", ["client", "keeper"])
def test_a_kill_during_a_snapshot_leaves_the_others_whole(vm, victim):
    box = Sandbox(vm, *SMALL, timeout=BOOT)
    box.sh("echo kept >/tmp/file").ok()
    first = snapshot(box)
    keeper = box.record()["keeper_pid"]
    [monitor] = monitors(keeper)
    box("pause").ok()
    os.kill(monitor, signal.SIGSTOP)  # So that the snapshot cannot finish first.
    client = vm.start("snapshot", box.id)
    wait_for(lambda: list(vm.state.glob("snapshots/pending/*/files/execs")), "the snapshot to be under way")
    os.kill(client.pid if victim == "client" else keeper, signal.SIGKILL)
    client.wait(seconds(60))
    if victim == "client":
        os.kill(monitor, signal.SIGCONT)
        box("resume", timeout=BOOT).ok()
        assert box.sh("cat /tmp/file").ok().stdout == "kept\n"
        box("destroy", timeout=BOOT).ok()
    wait_for(lambda: not alive(monitor), "QEMU to end")
    vm("list").ok()
    assert [each["id"] for each in vm("snapshots", "--json").json()] == [first["id"]]
    assert not [*vm.state.glob("snapshots/pending/*"), *leftovers(vm)]
    assert restore(vm, first).sh("cat /tmp/file").ok().stdout == "kept\n"


@pytest.mark.once
def test_a_fork_takes_input_for_the_detached_commands_of_its_parent(vm):
    profile = {"id": "machine", "version": "1", "provider": "qemu", "memory": "128M"}
    vm.write(vm.home / ".config/cordon/profiles/machine.yaml", json.dumps(profile))
    api = Server(vm).client("agent", "--profile", "machine")
    box = api.create(profile="machine")
    cat = api.sh(box, "cat", detach=True, keep_stdin=True).expect(201).json()["id"]
    shell = (
        api.sh(box, "read line; stty size", detach=True, terminal={"rows": 24, "columns": 80}).expect(201).json()["id"]
    )
    api("POST", f"{box}/execs/{cat}/input", {"text": "a"}).expect(204)
    wait_for(lambda: api("GET", f"{box}/execs/{cat}/logs").output() == b"a", "the first input", BOOT)
    execs = "/v1/sandboxes/" + api("POST", f"{box}/fork", {}).expect(201).json()["id"] + "/execs"
    api("POST", f"{execs}/{cat}/input", {"text": "b", "close": True}).expect(204)
    assert api("GET", f"{execs}/{cat}/logs", follow="true").output() == b"ab"
    api("POST", f"{execs}/{shell}/resize", {"rows": 30, "columns": 100}).expect(204)
    api("POST", f"{execs}/{shell}/input", {"text": "\n"}).expect(204)
    assert b"30 100" in api("GET", f"{execs}/{shell}/logs", follow="true").output()
    assert api("GET", f"{box}/execs/{cat}/logs").output() == b"a"


@pytest.mark.as_root
def test_a_full_disk_fails_the_snapshot_and_leaves_the_machine_running(vm):
    vm.mkdir(vm.state)
    script = """mount -t tmpfs -o size=16M,mode=700 none "$CORDON_STATE_DIR"
        id=$("$0" create --tier vm --memory 128M); trap '"$0" destroy $id' EXIT
        "$0" exec $id -- sh -c 'echo kept >file'
        for verb in snapshot fork; do "$0" $verb $id || echo "failed with $?"; done
        du -sm "$CORDON_STATE_DIR" | cut -f1; "$0" snapshots --json; "$0" exec $id -- sh -c 'echo more >>file; sync'"""
    done = vm.outside("unshare", "-m", "sh", "-ec", script, vm.program, timeout=BOOT).ok()
    *failures, used_mib, snapshots = done.stdout.splitlines()
    assert (failures, snapshots) == (["failed with 125"] * 2, "[]")
    assert int(used_mib) < 8
    assert done.stderr.count("the disk that holds the state folder is full") == 2
    assert (vm.workspace / "file").read_text() == "kept\nmore\n"
