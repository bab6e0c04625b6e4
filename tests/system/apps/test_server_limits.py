"""What one served sandbox, and all of them together, may take of the host."""

import concurrent.futures

import pytest

from support.api import Server
from support.sandboxes import Sandbox

GIB = 1 << 30
BASE = {"memory_bytes": 2 * GIB, "milli_cpus": 2000, "pids": 512, "disk_bytes": GIB}
FORK = "i=0; while [ $i -lt 60 ]; do sleep 60 & i=$((i + 1)); done; echo all"


def write_profile(cordon, text):
    cordon.write(cordon.home / ".config/cordon/profiles/own.yaml", f"id: own\nversion: 1\n{text}\n")


@pytest.fixture(params=["cgroups", "none"])
def any_host(request, cordon):
    if request.param == "none":
        cordon.degrade("no-cgroups")


@pytest.mark.usefixtures("any_host")
def test_every_served_sandbox_has_limits_which_a_caller_can_only_lower(cordon):
    write_profile(cordon, "")
    api = Server(cordon).client()
    for profile in ("base", "own"):
        box = api.create(profile=profile)
        assert api("GET", box).json()["limits"] == BASE
        assert api.sh(box, "df -k --output=size . /tmp | xargs").output().split()[1:] == [b"1048576"] * 2
        for option in ({"memory": "3G"}, {"cpus": 3}, {"pids": 513}, {"disk": "2G"}):
            api("POST", "/v1/sandboxes", {"profile": profile, "options": option}).expect(403, "allows more")
    info = api("GET", box.removeprefix("/v1")).expect(200).json()
    assert (info["cpuCount"], info["memoryMB"], info["diskSizeMB"]) == (2, 2048, 1024)


@pytest.mark.usefixtures("any_host")
def test_a_served_sandbox_is_held_to_its_limits(cordon):
    api = Server(cordon).client()
    box = api.create(options={"memory": "64M", "pids": 32, "disk": "8M"})
    api("PUT", f"{box}/files", body=bytes(9 << 20), path="large").expect(507)
    hog = "import time; held = b'x' * (256 << 20); time.sleep(30)"
    assert api("POST", f"{box}/execs", {"argv": ["python3", "-c", hog]}).result()["outcome"] == "out_of_memory"
    assert api.sh(box, FORK).output() == b""


@pytest.mark.once
def test_filling_in_limits_leaves_a_profiles_own_required(cordon):
    write_profile(cordon, "memory: 256M")
    cordon.degrade("no-cgroups")
    Server(cordon).client()("POST", "/v1/sandboxes", {"profile": "own"}).expect(403, "--best-effort-limits")


@pytest.mark.once
def test_the_server_refuses_past_its_capacity(cordon):
    server = Server(cordon, "--capacity", "3")
    clients = [server.client("one"), server.client("two")]
    own = Sandbox(cordon)
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda api: api("POST", "/v1/sandboxes", {}), clients * 3))
    assert sorted(answer.status for answer in answers) == [201] * 2 + [503] * 4
    clients[0]("POST", "/v2/sandboxes", {"templateID": "base"}).expect(503, "--capacity of 3")
    own("destroy").ok()
    clients[0].create()


@pytest.mark.once
@pytest.mark.parametrize("profile", ["agent-dev", "build"])
def test_a_profile_for_ones_own_project_starts_without_cgroups(cordon, profile):
    cordon.degrade("no-cgroups")
    cordon.run("true", flags=["--profile", profile]).ok()
    Sandbox(cordon, "--profile", profile).exec("true").ok()
