"""Device grants and energy. All hardware here is made up, in the test's own mount namespace."""

import itertools
import os
import stat
import threading

import pytest

from support import need_program, wait_for
from support.receipts import classes, verified

RECEIPT = ["--receipt", "receipt.json"]
ZERO, FULL, RANDOM = 5, 7, 8  # Minor numbers of harmless devices, which the made-up nodes stand for.
SPIN = "timeout 60 sh -c 'while :; do :; done'"

MOUNTS = """
mount -t tmpfs -o mode=755 none /dev; cp -a "$0/dev/." /dev
for part in "$0"/sys/* "$0"/run; do mount --bind "$part" "${part#"$0"}"; done
exec "$@"
"""

# Two cards that each draw 100 W, listed in the other order than their nodes. The second has no counter.
NVML = """
#include <time.h>
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { *card = 2 - index; return 0; }
int nvmlDeviceGetMinorNumber(long card, unsigned *minor) { *minor = card - 1; return 0; }
int nvmlDeviceGetTotalEnergyConsumption(long card, unsigned long long *millijoules)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = now.tv_sec * 100000ULL + now.tv_nsec / 10000;
    return card == 1 ? 0 : 3;
}
"""


class Hardware:
    def __init__(self, cordon):
        self.cordon = cordon
        self.root = cordon.root / "hardware"
        for folder in ("class", "dev/char", "devices", "kernel", "bus", "module", "../run"):
            self.folder(f"/sys/{folder}")
        for name, minor in {"null": 3, "zero": ZERO, "full": FULL, "random": RANDOM, "urandom": 9, "tty": 3}.items():
            self.node(f"/dev/{name}", minor)
        cordon.wrapper = [need_program("unshare"), "--mount", "sh", "-ec", MOUNTS, self.root]

    def folder(self, path):
        return self.cordon.mkdir(os.path.normpath(f"{self.root}{path}"))

    def file(self, path, text):
        return self.cordon.write(f"{self.root}{path}", f"{text}\n")

    def link(self, path, target):
        self.cordon.symlink(f"{self.root}{path}", target)

    def node(self, path, minor=ZERO, mode=0o666, kind=stat.S_IFCHR):
        self.folder(os.path.dirname(path))
        os.mknod(f"{self.root}{path}", kind, os.makedev(1, minor))
        os.chmod(f"{self.root}{path}", mode)

    def card(self, address, vendor, link, pci_class="0x030000"):
        self.file(f"/sys/devices/pci/{address}/vendor", vendor)
        self.file(f"/sys/devices/pci/{address}/class", pci_class)
        self.link(link, f"/sys/devices/pci/{address}")

    def nvidia(self, *, nvml):
        for name in ("nvidia0", "nvidiactl", "nvidia-uvm"):
            self.node(f"/dev/{name}")
        self.node("/dev/dri/renderD128", FULL)
        self.card("0000:01:00.0", "0x10de", f"/sys/dev/char/1:{FULL}/device")
        self.file("/sys/module/nvidia/initstate", "live")
        if nvml:
            library = self.folder("/run/opengl-driver/lib") / "libnvidia-ml.so.1"
            self.cordon.outside(need_program("cc"), "-shared", "-fPIC", "-xc", "-", "-o", library, input=NVML).ok()


@pytest.fixture
def hardware(cordon):
    return Hardware(cordon)


def readable(cordon, paths, *flags):
    script = 'for path; do head -c1 "$path" >/dev/null 2>&1 && echo "$path"; done; true'
    assert cordon.outside("sh", "-c", script, "sh", *paths).stdout.split() == paths
    return cordon.sh(script, *paths, flags=flags).ok().stdout.split()


@pytest.mark.as_root
@pytest.mark.parametrize("provider", ["native", "bubblewrap", "landlock"])
def test_only_a_granted_node_can_be_opened(cordon, hardware, provider):
    cordon.flags = ["--provider", provider, "--tier", "basic"]
    nodes = ["/dev/probe0", "/dev/probe1"]
    for node in nodes:
        hardware.node(node)
    hardware.link("/dev/by-id/probe", "../probe1")
    assert readable(cordon, nodes) == []
    assert readable(cordon, nodes, "--device", "cpu") == []
    assert readable(cordon, nodes, "--device", nodes[0]) == nodes[:1]
    assert readable(cordon, ["/dev/by-id/probe"], "--device", "/dev/by-id/probe") == ["/dev/by-id/probe"]
    cordon.sh("echo x >/dev/probe0", flags=["--device", "/dev/probe0"]).ok()


@pytest.mark.as_root
def test_root_can_grant_a_node_that_is_closed_to_others(cordon, hardware):
    hardware.node("/dev/probe0", mode=0o600)
    script = 'echo x >"$1" && head -c4 "$1" && ! chmod 666 "$1"'
    assert cordon.sh(script, "/dev/probe0", flags=["--device", "/dev/probe0"]).ok().output == bytes(4)
    done = cordon.sh("sleep 1 </dev/probe0; true", flags=["--device", "/dev/probe0", *RECEIPT]).ok()
    assert classes(done.result["devices"]["seen_in_use"])["other"] == ["/dev/probe0"]


@pytest.mark.as_root
def test_each_class_brings_its_own_nodes_and_what_their_drivers_need(cordon, hardware):
    hardware.nvidia(nvml=False)
    for node in ("/dev/dri/card0", "/dev/accel/accel0", "/dev/apex_0", "/dev/vfio/vfio", "/dev/vfio/1", "/dev/vfio/2"):
        hardware.node(node, RANDOM)
    hardware.card("0000:02:00.0", "0x1ae0", "/sys/kernel/iommu_groups/1/devices/0000:02:00.0", "0xff0000")
    hardware.card("0000:03:00.0", "0x1ae0", "/sys/kernel/iommu_groups/2/devices/0000:03:00.0", "0x020000")
    expected = {
        "gpu": ["/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dri/renderD128"],
        "npu": ["/dev/accel/accel0"],
        "tpu": ["/dev/apex_0", "/dev/vfio/1", "/dev/vfio/vfio"],
    }
    every_node = [*(node for nodes in expected.values() for node in nodes), "/dev/dri/card0", "/dev/vfio/2"]
    for name, nodes in expected.items():
        assert readable(cordon, every_node, "--device", name, *RECEIPT) == nodes
        assert classes(verified(cordon)["devices"]["granted"]) == {"cpu": [], name: nodes}
    driver = ["/sys/module/nvidia/initstate", f"/sys/dev/char/1:{FULL}/device/vendor"]
    assert readable(cordon, driver, "--device", "gpu") == driver
    assert readable(cordon, driver, "--device", "npu") == []
    assert cordon.sh('echo x >"$1"', driver[0], flags=["--device", "gpu"]).returncode != 0


@pytest.mark.as_root
@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("gpu", "this host has no gpu"),
        ("npu", "this host has no npu"),
        ("tpu", "this host has no tpu"),
        ("/dev/missing", "No such file"),
        ("/dev", "is not a device"),
        ("/dev/disk", "is a disk"),
        ("/dev/mem", "the host's memory"),
        ("planted", "link outside /dev"),
    ],
)
def test_what_cannot_be_granted_is_refused(cordon, hardware, device, message):
    hardware.node("/dev/disk", 255, mode=0, kind=stat.S_IFBLK)
    hardware.node("/dev/mem", 1, mode=0)
    device = cordon.symlink(device, "/dev/zero") if device == "planted" else device
    done = cordon.run("true", flags=["--device", device]).expect(125)
    assert message in done.stderr and done.result["outcome"] == "refused"


@pytest.mark.once
def test_mount_roots_bound_named_nodes(cordon):
    cordon.config(f"mount_roots: [{cordon.workspace}]\n")
    assert "mount_roots" in cordon.run("true", flags=["--device", "/dev/full"]).expect(125).stderr


def test_granted_is_kept_apart_from_seen_in_use(cordon):
    cordon.sh("sleep 1 </dev/full; true", flags=["--device", "/dev/full", "--device", "/dev/zero", *RECEIPT]).ok()
    predicate = verified(cordon)
    assert classes(predicate["devices"]["granted"]) == {"cpu": [], "other": ["/dev/full", "/dev/zero"]}
    assert classes(predicate["devices"]["seen_in_use"]) == {"cpu": [], "other": ["/dev/full"]}
    assert predicate["energy"]["other"] == {"microjoules": None, "provenance": "unmetered", "source": None}


# Energy


@pytest.mark.as_root
def test_without_counters_energy_is_estimated_at_the_configured_wattage(cordon, hardware):
    cordon.config("cpu_watts: 4\n")
    cordon.sh("head -c 20000000 /dev/urandom | cksum", flags=RECEIPT).ok()
    predicate = verified(cordon)
    cpu = predicate["energy"]["cpu"]
    assert (cpu["provenance"], cpu["source"], cpu["cpu_milliwatts"]) == ("estimated", "cpu_time", 4000)
    assert cpu["microjoules"] > 0 and abs(cpu["microjoules"] / 4000 - predicate["cpu_ms"]) < 5


@pytest.mark.as_root
def test_readable_counters_are_used(cordon, hardware):
    zone = "/sys/class/powercap/intel-rapl:0"
    hardware.file(f"{zone}/name", "package-0")
    hardware.file(f"{zone}/max_energy_range_uj", 10**12)
    counter = hardware.file(f"{zone}/energy_uj", f"{0:012}")
    stop = threading.Event()

    def count():
        with counter.open("r+b", buffering=0) as file:
            for step in itertools.takewhile(lambda _: not stop.wait(0.0005), range(1, 10**6)):
                os.pwrite(file.fileno(), b"%012d" % (step * 1000), 0)

    counting = threading.Thread(target=count)
    counting.start()
    cordon.at_exit(counting.join)
    cordon.at_exit(stop.set)

    def measured():
        """On a loaded machine the counter may stand still, and the figure is then rightly an estimate."""
        cpu = cordon.sh("head -c 5000000 /dev/urandom | cksum", flags=RECEIPT).ok().result["energy"]["cpu"]
        return cpu if cpu["source"] == "rapl" else None

    cpu = wait_for(measured)
    assert cpu["provenance"] == "measured_share" and 0 < cpu["microjoules"] <= int(counter.read_text())


@pytest.mark.needs_cgroups
def test_a_budget_ends_the_whole_tree(cordon):
    done = cordon.sh(f"setsid {SPIN} & {SPIN} & sleep 60", flags=["--energy", "3J", *RECEIPT])
    assert done.returncode != 0 and "energy" in done.stderr
    predicate = verified(cordon)
    assert done.result["outcome"] == predicate["outcome"] == "energy_limit"
    assert predicate["energy"]["cpu"]["microjoules"] >= 3 * 10**6
    assert predicate["enforcement"]["limits"]["status"] == "active"


@pytest.mark.needs_cgroups
def test_waiting_costs_no_energy(cordon):
    result = cordon.run("sleep", "0.5", flags=["--energy", "3J"]).ok().result
    assert result["energy"]["cpu"]["microjoules"] < 3 * 10**6 and "streams" not in result


@pytest.mark.once
def test_a_budget_over_a_device_without_a_meter_is_refused(cordon):
    done = cordon.run("true", flags=["--energy", "50J", "--device", "/dev/full"]).expect(125)
    assert "'/dev/full' cannot be metered" in done.stderr


@pytest.mark.as_root
@pytest.mark.needs_cgroups
def test_without_nvml_a_gpu_has_no_figure_and_allows_no_budget(cordon, hardware):
    hardware.nvidia(nvml=False)
    assert cordon.run("true", flags=["--device", "gpu", *RECEIPT]).ok().result["energy"]["gpu"]["microjoules"] is None
    done = cordon.run("touch", "ran", flags=["--device", "gpu", "--energy", "50J"]).expect(125)
    assert "does not load" in done.stderr and done.result["outcome"] == "refused"
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.as_root
@pytest.mark.needs_cgroups
def test_a_gpu_is_charged_once_it_is_used_and_counts_towards_the_budget(cordon, hardware):
    hardware.nvidia(nvml=True)
    flags = ["--device", "gpu", *RECEIPT]
    assert cordon.sh("sleep 1; true", flags=flags).ok().result["energy"]["gpu"]["microjoules"] == 0
    gpu = cordon.sh("sleep 1 </dev/nvidia0; true", flags=flags).ok().result["energy"]["gpu"]
    assert (gpu["provenance"], gpu["source"]) == ("measured_device", "nvml") and gpu["microjoules"] > 0
    result = cordon.run("sleep", "60", flags=[*flags, "--energy", "20J"]).result
    assert result["outcome"] == "energy_limit"
    assert sum(figure["microjoules"] for figure in result["energy"].values()) >= 20 * 10**6
    hardware.node("/dev/nvidia1")
    assert "no energy counter" in cordon.run("true", flags=[*flags, "--energy", "20J"]).expect(125).stderr
