"""The tier vm against the real QEMU. A boot takes seconds under emulation, so each test asks much of one machine."""

import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from support import (
    Listener,
    alive,
    debian,
    engines,
    free_port,
    need_program,
    read_line,
    seconds,
    wait_for,
)
from support.build import scratch_folder
from support.manual import assert_documented
from support.network import allow, read_all, remedies
from support.sandboxes import Sandbox, leftovers
from support.ssh_agent import Agent
from support.virtual import PATIENT_BOOT, busybox_provider, busybox_root, monitors

BOOT = 300


@pytest.fixture(scope="module")
def qemu(programs):
    with busybox_provider(programs) as provider:
        yield provider


@pytest.fixture
def vm(cordon, qemu):
    """A runner whose every run is in a machine of busybox."""
    return cordon.use(qemu)


@pytest.fixture(scope="module")
def kernel():
    """A copy that any user can read."""
    image = debian.kernel().image
    with scratch_folder() as folder:
        yield shutil.copytree(image.parents[1], folder / "linux", symlinks=True) / "boot" / image.name


@pytest.fixture
def build(cordon, kernel):
    """Runs `cordon image build`."""
    cordon.flags = ["--tier", "vm"]

    def run(*arguments):
        long_timeout = [] if "--boot-timeout" in arguments else PATIENT_BOOT
        return cordon("image", "build", "--kernel", kernel, *long_timeout, *arguments, timeout=BOOT)

    return run


@pytest.fixture
def root(cordon):
    return busybox_root(cordon.root / "root", {"etc/mark": b"own root\n"})


def refusal(cordon, *flags):
    done = cordon.run("touch", "ran", flags=flags, timeout=BOOT).expect(125)
    assert not (cordon.workspace / "ran").exists()
    assert not [*cordon.state.glob("scratch*"), *cordon.state.glob("stages/*/*")]
    assert not list(cordon.cgroups.pids())
    return done.stderr


@pytest.mark.once
def test_the_hosts_sockets_are_refused_and_a_fall_back_is_told(vm):
    for flags in (["--socket", Agent(vm).path], ["--ssh-agent"]):
        assert "sockets cannot be reached from a virtual machine" in vm.run("true", flags=flags).expect(125).stderr
    assert "not at the tier vm" in vm.run("true", flags=["--ssh-agent", "--mode", "permissive"]).ok().stderr


def start_sleeper(cordon):
    running = cordon.start_sh("touch made; echo up; sleep 600")
    try:
        assert read_line(running.stdout, BOOT) == "up"
    except AssertionError as failure:
        running.kill()
        raise AssertionError(f"the machine did not come up: {running.stderr.read()!r}") from failure
    [monitor] = monitors(running.pid)
    return running, monitor


@pytest.mark.once
def test_the_workspace_goes_in_and_comes_back_without_its_protected_paths(vm):
    for name in ("edited", "removed", "kept", "secret/key", "guarded/file"):
        vm.write(name, "old\n")
    before = (vm.workspace / "kept").stat()
    script = """
        uname -r; cat secret/key
        echo new >>edited; rm removed; mkdir -p a/b; seq 200000 >a/b/long; chmod 700 a/b/long; ln -s /etc link
        echo new >guarded/file || echo closed; echo new >absent; sleep 600 &
    """
    done = vm.sh(script, flags=["--deny", "secret", "--protect", "guarded", "--protect", "absent"], timeout=BOOT).ok()
    assert done.stdout == debian.kernel().release + "\nclosed\n"
    assert (done.result["tier"], done.result["provider"]) == ("vm", "qemu")
    assert done.result["enforcement"]["filesystem"]["detail"].startswith(("QEMU with KVM", "QEMU with emulation"))

    assert (vm.workspace / "edited").read_text() == "old\nnew\n"
    assert not (vm.workspace / "removed").exists()
    long = vm.workspace / "a/b/long"
    assert long.read_text().split() == [str(number + 1) for number in range(200000)]
    assert (long.stat().st_mode & 0o777, long.stat().st_uid) == (0o700, vm.uid)
    assert os.readlink(vm.workspace / "link") == "/etc"
    assert (vm.workspace / "kept").stat().st_ctime_ns == before.st_ctime_ns

    assert [(vm.workspace / name).read_text() for name in ("secret/key", "guarded/file")] == ["old\n"] * 2
    assert not (vm.workspace / "absent").exists()
    assert "absent: protected" in done.stderr
    assert [(each["kind"], each["target"]) for each in done.result["denials"]] == [
        ("path", str(vm.workspace / "absent"))
    ]
    assert done.result["notices"] == []


@pytest.mark.once
def test_only_an_accelerated_machine_has_several_cpus(vm):
    done = vm.run("nproc", flags=["--cpus", "2"], timeout=BOOT).ok()
    accelerated = "KVM" in done.result["enforcement"]["filesystem"]["detail"]
    assert int(done.stdout) == (min(2, os.cpu_count()) if accelerated else 1)


@pytest.mark.once
def test_grants_to_write_come_back_even_beside_a_stage(vm):
    out, mounted, idle = (vm.mkdir(vm.root / name) for name in ("out", "mounted", "idle"))
    for name in ("removed", "secret/key", "guarded/file", "within/covered"):
        vm.write(out / name, "old\n")
    single = vm.write(vm.root / "logs/single", "old\n")
    beside = vm.write(vm.root / "logs/beside", "old\n")
    flags = ["--stage", "--write", out, "--write", single, "--write", idle, "--mount", f"{mounted}:{out}/within:rw"]
    flags += ["--deny", out / "secret", "--protect", out / "guarded", "--protect", out / "absent"]
    script = """
        echo new >staged; echo new >>"$2"; ls "${2%/*}"; cd "$1"; cat secret/key
        rm removed; mkdir -p clone/.git; echo new >clone/.git/description; echo new >within/file; echo new >absent
        echo new >guarded/file || echo closed
    """
    done = vm.sh(script, out, single, flags=flags, timeout=BOOT).ok()
    assert done.stdout == "single\nclosed\n"
    assert not (vm.workspace / "staged").exists()
    assert sorted(os.listdir(out)) == ["clone", "guarded", "secret", "within"]
    assert os.listdir(out / "within") == ["covered"]
    assert [path.read_text() for path in (out / "clone/.git/description", mounted / "file")] == ["new\n"] * 2
    assert [path.read_text() for path in (out / "secret/key", out / "guarded/file", beside)] == ["old\n"] * 3
    assert single.read_text() == "old\nnew\n"
    assert [each["target"] for each in done.result["denials"]] == [str(out / "absent")]
    assert sorted(os.listdir(vm.state / "stages")) == sorted([done.result["stage"], "pending"])


@pytest.mark.once
def test_a_grant_may_hold_the_workspace_and_is_kept_as_a_stage_after_a_conflict(vm):
    both = vm.write(vm.root / "code/both", "old\n")
    project = vm.mkdir(both.parent / "project")
    running = vm.start_sh(
        "echo inside >../both; echo new >made; echo up; read go", flags=["--write", both.parent], cwd=project
    )
    assert read_line(running.stdout, BOOT) == "up"
    both.write_text("host\n")
    errors = running.communicate(b"go\n", seconds(BOOT))[1].decode()
    assert (both.read_text(), (project / "made").read_text()) == ("host\n", "new\n")
    vm("commit", re.search(r"kept as stage ([\w-]+):", errors)[1], "--force").ok()
    assert (both.read_text(), (project / "made").read_text()) == ("inside\n", "new\n")


@pytest.mark.once
def test_a_machine_cannot_send_back_more_than_the_limit(vm):
    done = vm.sh("touch made; dd of=sparse bs=1M seek=1000000 count=0", timeout=BOOT).expect(125)
    assert "the changes to the workspace are lost: the copy is over the limit" in done.stderr
    assert not {"made", "sparse"} & set(os.listdir(vm.workspace))
    assert not list(vm.state.glob("stages/*/*"))


@pytest.mark.as_root
def test_a_stage_keeps_the_changes_and_the_receipt_has_their_digest(vm):
    receipt = vm.root / "receipt.json"
    script = "echo new >file; echo '|/bin/true' >/proc/sys/kernel/core_pattern || touch /file || echo closed"
    done = vm.sh(script, flags=["--stage", "--receipt", receipt], timeout=BOOT).ok()
    assert done.stdout == "closed\n"
    assert not (vm.workspace / "file").exists()
    assert done.result["staged_change"]["sha256"] in vm("diff", done.result["stage"], "--json").ok().stdout
    vm("commit", done.result["stage"]).ok()
    assert (vm.workspace / "file").read_text() == "new\n"


@pytest.mark.once
def test_a_long_lived_machine_runs_commands_copies_files_and_reaches_allowed_hosts(vm):
    granted = vm.write(vm.root / "data/file", "granted\n").parent
    vm.write(granted / "denied", "secret\n")
    port = free_port()
    with Listener() as server, Listener() as local:
        flags = [*allow("ok.test", server.port), "--memory", "128M", "--read", granted, "--deny", granted / "denied"]
        box = Sandbox(vm, *flags, "--host-port", local.port, "--publish", f"{port}:8000", timeout=BOOT)
        done = box.sh(f"nc ok.test {server.port} </dev/null; nc no.test {server.port}", timeout=BOOT)
        assert (done.stdout, list(remedies(done))) == ("hello\n", ["no.test"])
        assert box.sh(f"nc 127.0.0.1 {local.port} </dev/null").stdout == "hello\n"
    box.detach("nc -l -p 8000 -e echo inside")
    wait_for(lambda: ":8000" in box.sh("netstat -ltn").stdout, "the server inside", BOOT)
    with socket.create_connection(("127.0.0.1", port), seconds(BOOT)) as connection:
        assert read_all(connection) == b"inside\n"
    assert box.sh("ls /sys/class/net").ok().stdout == "lo\n"
    assert box.sh("id -u; echo kept >/tmp/file; echo kept >~/file").ok().stdout == f"{vm.uid}\n"
    assert box.sh("cat /tmp/file ~/file").ok().stdout == "kept\nkept\n"
    assert box.sh('cat "$1"/*; touch "$1/file"', granted).expect(1).stdout == "granted\n"

    data = os.urandom(2 << 20)
    assert box.exec("cat", input=data, timeout=BOOT).ok().output == data
    vm("cp", vm.write(vm.root / "in", data), f"{box.id}:copied", timeout=BOOT).ok()
    hungry = box.sh("exec dd if=/dev/zero of=/dev/null bs=1000M count=1", timeout=BOOT)
    assert hungry.result["outcome"] == "out_of_memory"

    [monitor] = monitors(box.record()["keeper_pid"])
    assert "Seccomp:\t2" in Path(f"/proc/{monitor}/status").read_text()
    assert not (vm.workspace / "copied").exists()
    box("destroy", timeout=BOOT).ok()
    assert (vm.workspace / "copied").read_bytes() == data
    assert not alive(monitor)
    assert not leftovers(vm)


@pytest.mark.once
def test_the_list_of_commands_and_the_limit_on_cpu_time_hold(vm):
    vm.helper("probe")
    flags = ["--allow-command", "sh", "--cpu-time", "2s"]
    done = vm.sh("./probe 2>&1; echo saved >file; while :; do :; done", flags=flags, timeout=BOOT)
    assert "Permission denied" in done.stdout
    assert done.result["outcome"] == "cpu_limit"
    assert (vm.workspace / "file").read_text() == "saved\n"


@pytest.mark.once
def test_a_machine_that_dies_fails_the_run_and_changes_nothing(vm):
    running, monitor = start_sleeper(vm)
    os.kill(monitor, signal.SIGKILL)
    errors = running.communicate(timeout=seconds(60))[1].decode()
    assert running.returncode == 125
    assert "the virtual machine has stopped" in errors
    assert "the changes to the workspace are lost" in errors
    assert not (vm.workspace / "made").exists()


@pytest.mark.once
def test_even_a_frozen_machine_ends_when_its_keeper_is_killed(vm):
    running, monitor = start_sleeper(vm)
    os.kill(monitor, signal.SIGSTOP)
    running.kill()
    wait_for(lambda: not alive(monitor), "QEMU to end")
    assert not list(vm.state.glob("scratch*"))
    assert not (vm.workspace / "made").exists()


@pytest.mark.once
def test_what_a_machine_cannot_do_is_refused(vm):
    assert_documented(vm, "qemu")
    assert "host_network" in refusal(vm, "--net", "full")
    assert "limit_energy" in refusal(vm, "--energy", "1kJ")
    assert "network_address_rules" in refusal(vm, "--allow-host", "127.0.0.1:9")
    many = [word for number in range(33) for word in ("--write", vm.mkdir(vm.root / f"out{number}"))]
    assert "at most 32 grants" in refusal(vm, *many)


@pytest.mark.once
def test_an_unknown_image_is_named_and_only_permissive_falls_back(cordon):
    assert "cordon image build default" in refusal(cordon, "--tier", "vm")
    assert "no VM image 'unknown'" in refusal(cordon, "--tier", "vm", "--image", "unknown")
    assert "--container debian:12" in refusal(cordon, "--tier", "vm", "--image", "debian:12")
    assert "No such file" in refusal(cordon, "--tier", "vm", "--image", "./missing.img")
    assert not cordon.doctor("qemu")["available"]
    assert cordon.run("true", flags=["--tier", "vm", "--mode", "permissive"]).ok().result["tier"] == "process"


@pytest.mark.as_root
def test_a_missing_qemu_is_named(vm):
    cover = 'mount --bind /dev/null "$0" && exec "$@"'
    vm.wrapper = ["unshare", "--mount", "sh", "-c", cover, need_program("qemu-system-x86_64")]
    assert "install qemu-system-x86" in refusal(vm)


@pytest.mark.once
def test_a_machine_that_never_boots_is_given_up(cordon, build, root):
    build("--root", root, "--boot-timeout", "50ms").ok()
    assert "did not boot within 50ms" in refusal(cordon)
    (cordon.state / "images/default/kernel").write_bytes(b"damaged" * 100)
    (cordon.state / "images/default/image.json").write_text('{"format": 1}')
    assert "did not boot: qemu" in refusal(cordon)


@pytest.mark.once
def test_an_image_is_built_from_the_hosts_packages(cordon, build):
    assert "'no-such-package' is not installed" in build("--package", "no-such-package").expect(125).stderr
    build("tools", "--package", "git").ok()
    script = "git init -q made && awk 'BEGIN { print 6 * 7 }'; command -v gcc || echo no gcc"
    assert cordon.sh(script, flags=["--image", "tools"], timeout=BOOT).ok().stdout == "42\nno gcc\n"
    assert (cordon.workspace / "made/.git/HEAD").exists()


@pytest.mark.as_root
@pytest.mark.parametrize("name", ["docker", "podman"])
def test_an_image_is_built_from_a_container_image_with_its_variables(cordon, build, request, name):
    engine = request.getfixturevalue(f"{name}_engine")
    files = engines.busybox_files() | {"tools/tool": b'#!/bin/sh\necho "$COLOUR $SHAPE $HOME"\n'}
    changes = ["ENV PATH=/tools:/bin", "ENV COLOUR=red", "ENV SHAPE=round", "ENV HOME=/else"]
    cordon.env |= engine.env
    build("--container", engine.add_image("cordon.test/exported:latest", files, *changes)).ok()
    assert f"{name} failed" in build("--container", "Not An Image").expect(125).stderr
    assert not engine.containers()
    assert (
        cordon.run("tool", flags=["--env", "SHAPE=square"], timeout=BOOT).ok().stdout == f"red square {cordon.home}\n"
    )


@pytest.mark.once
def test_an_image_is_built_from_a_qcow2_disk_and_a_machine_that_expires_gives_its_work_back(cordon, build, root):
    raw, disk = debian.make_disk(root, cordon.root / "system.img", "16M"), cordon.root / "system.qcow2"
    cordon.outside(need_program("qemu-img"), "convert", "-O", "qcow2", raw, disk).ok()
    build("--disk", disk).ok()
    disk.unlink()
    box = Sandbox(cordon, "--protect", "absent", timeout=BOOT)
    box.sh("cp /etc/mark made && touch absent", timeout=BOOT).ok()
    [monitor] = monitors(box.record()["keeper_pid"])
    box("extend", "--ttl", "100ms").ok()
    wait_for(lambda: box.record()["state"] == "destroyed", "the machine to expire", BOOT)
    assert (cordon.workspace / "made").read_text() == "own root\n"
    assert not (cordon.workspace / "absent").exists()
    assert box.record()["warnings"] == ["held back: absent"]
    assert not alive(monitor)


@pytest.mark.once
def test_a_ready_disk_with_partitions_is_named_by_its_path(cordon, build, root):
    system = debian.make_disk(root, cordon.root / "system.img", "16M").read_bytes()
    # One partition, a mebibyte in.
    entry = (
        bytes([0, 0, 0, 0, 0x83, 0, 0, 0]) + (2048).to_bytes(4, "little") + (len(system) // 512).to_bytes(4, "little")
    )
    table = (bytes(446) + entry).ljust(510, b"\0") + b"\x55\xaa"
    disk = cordon.write(cordon.root / "ready.img", table.ljust(1 << 20, b"\0") + system)
    build("--root", cordon.mkdir(cordon.root / "empty")).ok()
    assert cordon.run("cat", "/etc/mark", flags=["--image", disk], timeout=BOOT).ok().stdout == "own root\n"

    backed = cordon.write("backed.qcow2", (b"QFI\xfb\0\0\0\3" + (512).to_bytes(8, "big")).ljust(1024, b"\0"))
    assert "refers to another file" in cordon.run("true", flags=["--image", backed]).expect(125).stderr
    assert "refers to another file" in build("--disk", backed).expect(125).stderr


@pytest.mark.once
def test_images_are_listed_replaced_whole_and_removed(cordon, build, root):
    build("one", "--root", root).ok()
    [listed] = cordon("image", "list", "--json").json()
    assert (listed["name"], listed["kernel"], listed["source"]) == ("one", debian.kernel().release, str(root))
    for arguments, complaint in {
        ("one", "--root", "missing"): "cannot read the root folder",
        ("one", "--root", root, "--kernel", root / "bin/busybox"): "is not a Linux kernel",
        ("one", "--root", root, "--disk", "file"): "only one of",
        ("../one", "--root", root): "cannot name a VM image",
    }.items():
        assert complaint in build(*arguments).expect(125).stderr
    assert cordon("image", "list", "--json").json() == [listed]

    (cordon.state / "images/one/image.json").write_text('{"format": 2}')
    assert "from a newer Cordon" in refusal(cordon, "--image", "one")
    cordon("image", "remove", "one").ok()
    cordon("image", "remove", "one").expect(125)
    assert not list((cordon.state / "images").iterdir())
