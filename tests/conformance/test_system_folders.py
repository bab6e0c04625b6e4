"""What programs expect of /run and /sys is there, and nothing of them that is the host's own."""

import os
from pathlib import Path

import pytest

pytestmark = [pytest.mark.local, pytest.mark.declares("read_only_root")]

READ_BY_RUNTIMES = [
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/cpu/possible",
    "/sys/devices/system/node/node0/cpulist",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
]


@pytest.mark.declares("private_mounts")
def test_run_is_private_and_has_the_usual_folders(box):
    script = """echo >/var/run/cordon-test.pid && echo >/var/lock/cordon-test && echo >$XDG_RUNTIME_DIR/cordon-test
        stat -c '%a %u' /run/lock $XDG_RUNTIME_DIR; find /run -type f -name 'cordon-test*' -o -type s | sort"""
    done = box.sh(script).ok()
    made = ["/run/cordon-test.pid", "/run/lock/cordon-test", f"/run/user/{box.uid}/cordon-test"]
    assert done.stdout.splitlines() == [f"1777 {box.uid}", f"700 {box.uid}", *made]
    assert not any(map(os.path.exists, made)) and "cordon:" not in done.stderr


@pytest.mark.declares("private_mounts")
def test_a_mount_within_run_has_read_only_parents(box):
    box.write("../shared/file", "shown")
    flags = ["--mount", "../shared:/run/media/disk", "--mount", f"../shared:/run/user/{box.uid}/shared"]
    script = "cat /run/media/disk/file $XDG_RUNTIME_DIR/shared/file && touch $XDG_RUNTIME_DIR/a && touch /run/media/b"
    done = box.sh(script, flags=flags).expect(1)
    assert done.stdout == "shownshown" and "/run/media/b': Read-only" in done.stderr


def test_runtimes_find_the_shape_of_the_machine(box):
    present = [path for path in READ_BY_RUNTIMES if os.path.exists(path)]
    assert box.run("cat", *present).ok().stdout == "".join(Path(path).read_text() for path in present)
    assert box.run("./probe", "may-write", present[-1]).returncode != 0


def test_nothing_in_sys_tells_the_machine_from_another(box):
    box.outside("cat", "/sys/class/net/lo/address").ok()
    closed = "class class/net/lo devices/virtual firmware kernel/debug kernel/mm/ksm block bus module fs/cgroup"
    assert box.sh("for name; do ls /sys/$name/ 2>/dev/null; done", *closed.split()).stdout == ""
