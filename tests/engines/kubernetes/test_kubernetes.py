"""Sandboxes as pods of a real cluster, which Cordon uses with only the roles that it ships."""

import contextlib
import hashlib
import json
import os
import random
import signal
from pathlib import Path

import pytest

from support import Listener, read_line, run_conformance, seconds, wait_for
from support import cluster as clusters
from support.manual import assert_documented
from support.network import allow
from support.sandboxes import Sandbox, keepers, leftovers

pytestmark = pytest.mark.once

START = 240  # For a pod to start, or to go.


@pytest.fixture(scope="module")
def running_cluster():
    with clusters.cluster() as running:
        yield running


@pytest.fixture
def cluster(running_cluster):
    """The test must leave it no pod."""
    try:
        yield running_cluster
        wait_for(lambda: not running_cluster.pods(), "the test's pods to be removed", 60)
    finally:
        running_cluster.kubectl("delete", "pods", "--all")


@pytest.fixture
def road(cluster):
    """Cordon's way to the cluster, which is not the administrator's."""
    with contextlib.closing(clusters.Road(cluster)) as own:
        yield own


@pytest.fixture
def use(cluster, road, cordon):
    """Gives the runner, on that cluster, with these settings in its deployment config."""
    cordon.at_exit(road.mend)
    return lambda **settings: cordon.use(cluster.provider(port=road.port, **settings))


def run(cordon, script, *flags):
    return cordon.sh(script, flags=flags, timeout=START)


def create(cordon, *flags):
    return Sandbox(cordon, *flags, timeout=START)


def processes_named(cordon, name):
    found = []
    for pid in cordon.cgroups.pids():
        with contextlib.suppress(OSError):
            found += [pid] if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n" else []
    return found


def await_reach(sandbox, reachable):
    wait_for(lambda: sandbox.record()["reachable"] == reachable, f"reachable to be {reachable}", 120)


def test_the_conformance_suite_passes(running_cluster):
    """The whole suite starts about 250 pods. CORDON_TEST_KUBERNETES_CONFORMANCE=all runs it."""
    chosen = [] if os.environ.get("CORDON_TEST_KUBERNETES_CONFORMANCE") == "all" else ["-m", "core"]
    try:
        print(run_conformance(running_cluster.provider(), "-n", "4", *chosen, users="user", time_scale=6))
    finally:
        running_cluster.kubectl("delete", "pods", "--all")  # Of tests that kill all of Cordon.


def test_the_role_allows_no_more_and_the_namespace_enforces_the_standard(cluster, use):
    cordon = use()
    for asked in ("get secrets", "patch pods", "get pods --subresource=log", "list nodes", "create networkpolicies"):
        assert cordon.outside("kubectl", "auth", "can-i", *asked.split()).stdout.startswith("no")
    refused = cordon.outside("kubectl", "run", "plain", "--image", clusters.IMAGE, "--dry-run=server").expect(1)
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_a_pod_has_its_labels_limits_and_deadline_and_no_token(cluster, use):
    cordon = use(max_lifetime="2h")
    cordon.write("kept", "old\n")
    cordon.write("secret/key", "dummy-secret")
    granted = cordon.mkdir("../granted")
    flags = ["--memory", "200M", "--cpus", "0.5", "--ttl", "30m", "--deny", "secret", "--write", granted]
    sandbox = create(cordon, *flags)
    (pod,) = cluster.pods()
    labels, spec = pod["metadata"]["labels"], pod["spec"]
    assert (labels["app.kubernetes.io/managed-by"], labels["cordon.sandbox"]) == ("cordon", sandbox.id)
    assert spec["containers"][0]["resources"]["limits"] == {"cpu": "500m", "memory": str(200 << 20)}
    assert 7200 <= spec["activeDeadlineSeconds"] <= 7500
    record = sandbox.record()
    assert record["pod"] == {"context": "tests", "namespace": "cordon", "name": pod["metadata"]["name"]}
    assert "seccomp" in record["enforcement"]["network"]["detail"]

    sandbox.sh("test ! -e /var/run/secrets && test ! -e /run/join && test ! -e secret/key && [ $(id -u) != 0 ]").ok()
    variables = sandbox.exec("env").ok().stdout
    assert "FROM_IMAGE=yes" in variables and "KUBERNETES" not in variables
    assert "Permission denied" in sandbox.sh("nc -l -p 8000").expect(1).stderr
    sandbox.sh("echo planted >.git/hooks/pre-commit").ok()
    sandbox.sh('echo new >kept; echo closed >closed; chmod 0 closed; echo out >"$1/made"', granted).ok()

    assert "max_lifetime" in sandbox("extend", "--ttl", "3h").expect(125).stderr
    assert sandbox.record()["expires_at"] == record["expires_at"]
    # The user may turn to another cluster meanwhile.
    kubeconfig = Path(cordon.env["KUBECONFIG"])
    kubeconfig.write_text(json.dumps(json.loads(kubeconfig.read_text()) | {"current-context": "elsewhere"}))
    sandbox("destroy", timeout=START).ok()
    assert not cluster.pods() and not leftovers(cordon) and not processes_named(cordon, "kubectl")
    assert [(cordon.workspace / name).read_text() for name in ("kept", "closed")] == ["new\n", "closed\n"]
    assert (granted / "made").read_text() == "out\n"
    assert not (cordon.workspace / ".git/hooks/pre-commit").exists()


def test_it_is_never_chosen_unasked_and_doctor_says_what_it_lacks(cluster, use):
    cordon = use()
    unasked = cordon("run", "--image", clusters.IMAGE, "--", "true").expect(125)
    assert "kubernetes" not in unasked.stderr
    entry = cordon.doctor("kubernetes")
    assert entry["available"], entry["reason"]
    assert "NetworkPolicy" in entry["remedies"]["private_loopback"]
    assert not entry["capabilities"]["limit_pids"]
    assert_documented(cordon, "kubernetes")
    assert "network-policy.yaml" in run(cordon, "true", "--allow-host", "ok.test").expect(125).stderr


def test_a_policy_that_the_cluster_ignores_does_not_count(cluster, use):
    cordon = use()
    with cluster.network_policy(enforced=False):
        refused = run(cordon, "echo ran", "--allow-host", "ok.test").expect(125)
        providers = cordon("doctor", "--json", timeout=START).json()["providers"]
    assert refused.stdout == "" and "does not enforce NetworkPolicy" in refused.stderr
    (entry,) = (each for each in providers if each["name"] == "kubernetes")
    assert "does not enforce NetworkPolicy" in entry["remedies"]["private_loopback"]


def test_a_policy_that_is_seen_to_hold_gives_loopback_and_allow_lists(cluster, use):
    cordon = use()
    cordon.helper("probe")
    with cluster.network_policy(enforced=True), Listener() as server:
        script = f"./probe talk 8000; nc ok.test {server.port}; nc other.test {server.port}"
        done = run(cordon, script, *allow("ok.test", server.port)).expect(1)
        assert (done.stdout, server.connections, done.result["missing"]) == ("ok\nhello\n", 1, ["undo"])
        assert "NetworkPolicy" in done.result["enforcement"]["network"]["detail"]

        opening = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "dns"}}
        cluster.apply(opening | {"spec": {"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]}})
        cordon.at_exit(cluster.kubectl, "delete", "networkpolicy", "dns")
        assert "lets traffic through" in run(cordon, "true", "--allow-host", "ok.test").expect(125).stderr


def test_a_limit_on_processes_is_refused_unless_it_shows_in_the_pod(use):
    limit = str(clusters.COUNTED_PIDS)
    refused = run(use(), "echo ran", "--pids", limit).expect(125)
    assert refused.stdout == "" and "limit_pids" in refused.stderr
    script = "i=0; while [ $i -lt 100 ]; do sleep 600 >/dev/null 2>&1 & i=$((i + 1)); echo $i; done"
    done = run(use(runtime_class=clusters.COUNTED_CLASS), script, "--pids", limit)
    assert 1 <= int(done.stdout.split()[-1]) < clusters.COUNTED_PIDS
    assert clusters.COUNTED_CLASS in done.result["enforcement"]["filesystem"]["detail"]


@pytest.mark.parametrize(
    ("settings", "flags", "cause"),
    [
        ({"schedule_timeout": f"{seconds(10):.0f}s"}, ["--cpus", "500"], "cannot be scheduled"),
        ({"image": "127.0.0.1:9/absent:1"}, [], "cannot pull the image '127.0.0.1:9/absent:1'"),
        ({"guest_image": "127.0.0.1:9/guest:1"}, [], "cannot pull the image '127.0.0.1:9/guest:1'"),
        ({"guest_image": clusters.IMAGE}, [], "cordon-pod"),
        ({"image": "$(touch${IFS}made)"}, [], "InvalidImageName"),
        ({"runtime_class": "absent"}, [], 'RuntimeClass "absent" not found'),
        ({"namespace": "kube-system"}, [], "forbidden"),
        ({"context": "--absent"}, [], "--absent"),
    ],
    ids=["unschedulable", "image", "guest-image", "no-guest", "image-name", "runtime-class", "namespace", "context"],
)
def test_a_pod_that_cannot_start_says_why_and_leaves_nothing(cluster, use, settings, flags, cause):
    cordon = use(**settings)
    assert cause in cordon("create", *cordon.flags, *flags, timeout=START).expect(125).stderr
    assert not cluster.pods() and not (cordon.workspace / "made").exists()
    wait_for(lambda: not leftovers(cordon), "the clean-up")


def test_commands_and_their_bytes_survive_dropped_connections(use, road):
    sandbox = create(use())
    data = random.Random(1).randbytes(6 << 20)
    copying = sandbox.start_sh("echo up; cat >copy; cat copy")
    assert read_line(copying.stdout) == "up"
    for start in range(0, len(data), 2 << 20):
        copying.stdin.write(data[start : start + (2 << 20)])
        road.drop()
    copying.stdin.close()
    first = copying.stdout.read(1 << 20)
    for pid in processes_named(sandbox.cordon, "kubectl"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert hashlib.sha256(first + copying.stdout.read()).digest() == hashlib.sha256(data).digest()
    assert copying.wait(seconds(60)) == 0


def test_a_sandbox_that_is_cut_off_is_not_gone_and_is_destroyed_once_it_is_back(cluster, use, road):
    cordon = use(reconnect_timeout=f"{seconds(5):.0f}s")
    sandbox = create(cordon)
    waiting = sandbox.detach("until [ -e go ]; do sleep 0.1; done; echo survived")
    attached = sandbox.start_sh("echo up; sleep 600")
    assert read_line(attached.stdout) == "up"

    road.stall()
    await_reach(sandbox, False)
    assert sandbox.record()["state"] == "active"
    wait_for(lambda: [each["reachable"] for each in cordon("list", "--json").json()] == [False], "the list to say so")
    for refused in (sandbox.exec("true"), sandbox("extend", "--ttl", "1h")):
        assert "out of reach" in refused.expect(125).stderr
    assert b"out of reach" in attached.communicate(timeout=seconds(120))[1] and attached.returncode == 125
    road.mend()
    await_reach(sandbox, True)
    sandbox.sh("touch go").ok()
    assert sandbox.await_exec(waiting)["result"]["exit_code"] == 0
    assert sandbox("logs", waiting).ok().stdout == "survived\n"

    road.cut()
    assert "not gone yet" in sandbox("destroy", timeout=START).expect(125).stderr
    assert sandbox.record()["state"] == "destroying" and len(cluster.pods()) == 1
    road.mend()
    wait_for(lambda: sandbox.record()["state"] == "destroyed", "the sandbox's end", START)
    assert not cluster.pods() and (cordon.workspace / "go").exists()
    wait_for(lambda: not leftovers(cordon), "the clean-up")


def test_a_cut_during_create_fails_it_and_the_pod_is_removed_afterwards(cluster, use, road):
    cordon = use(reconnect_timeout="2s")
    road.cut()
    assert "cannot reach the cluster" in cordon("create", *cordon.flags, timeout=START).expect(125).stderr
    road.mend()
    creating = cordon.start("create", *cordon.flags, "--cpus", "500")  # Which keeps it waiting.
    wait_for(cluster.pods, "the pod", START)
    road.cut()
    creating.communicate(timeout=seconds(START))
    assert creating.returncode == 125 and len(cluster.pods()) == 1
    road.mend()
    wait_for(lambda: not cluster.pods() and not processes_named(cordon, "cordon-kube"), "the clean-up", START)


def test_the_ttl_holds_with_cordon_gone_and_the_pod_is_then_stale(cluster, use, road):
    cordon = use()
    sandbox = create(cordon, "--ttl", "1h")
    assert "pod" not in cordon("reap-stale", "--apply").ok().stdout and len(cluster.pods()) == 1
    sandbox("extend", "--ttl", f"{seconds(15):.0f}s").ok()
    road.cut()
    for pid in [*keepers(cordon), *processes_named(cordon, "cordon-kube")]:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: cluster.pods()[0]["status"]["phase"] == "Failed", "the pod to end", START)
    (pod,) = cluster.pods()
    assert "TTL ran out" in json.dumps(pod["status"]["containerStatuses"])
    road.mend()
    assert pod["metadata"]["name"] in cordon("stale").stdout
    cordon("reap-stale", "--apply", timeout=START).ok()
    assert not cluster.pods()


def test_a_killed_run_and_a_deleted_pod_are_each_noticed(cluster, use):
    cordon = use()
    running = cordon.start_sh("echo up; sleep 600")
    assert read_line(running.stdout, START) == "up"
    running.kill()
    wait_for(lambda: not cluster.pods(), "the pod to be removed", START)

    running = cordon.start_sh("echo up; sleep 600")
    assert read_line(running.stdout, START) == "up"
    cluster.kubectl("delete", "pods", "--all")
    assert b"pod has been deleted" in running.communicate(timeout=seconds(START))[1]
    assert running.returncode == 125
