"""Telemetry and placement, on two real sshd hosts and in real container engines."""

import contextlib
import json
from pathlib import Path

import pytest

from support import Cordon, engines, seconds, wait_for
from support.fleet import checks, columns, cordon_pids, kill_together, without_engines
from support.sandboxes import Sandbox, family
from support.schemas import report
from support.ssh_hosts import register, ssh_hosts

pytestmark = pytest.mark.as_root
BRIEF = {"timeout": "2s"}  # For a host that is cut off.


@pytest.fixture(autouse=True)
def _no_engines(cordon):
    without_engines(cordon)


@pytest.fixture
def hosts(programs, cordon):
    with ssh_hosts(programs) as both:
        register(cordon, *both)
        yield both


@contextlib.contextmanager
def sandbox_on(host):
    name = host.cordon("create", "--empty-workspace").ok().stdout.strip()
    try:
        yield name
    finally:
        host.cordon("destroy", name)


def profile(cordon, **keys):
    text = json.dumps({"id": "placed", "version": 1, "empty_workspace": True} | keys)
    cordon.write(cordon.home / ".config/cordon/profiles/placed.json", text)
    return ["--profile", "placed"]


def placement(cordon, *flags, **options):
    plan = cordon("explain", "--json", *flags, **options).json()
    return plan["host"], {host["host"]: host["reason"] for host in plan["placement"]}


def impersonate(host, answer):
    """Puts a script in Cordon's place, which keeps what it is sent and gives this answer."""
    host.write("answer", answer if isinstance(answer, str) else json.dumps(answer))
    script = "#!/bin/sh\nprintf '\\ncordon-over-ssh 1\\n'\ncat >question\ncat answer\n"
    return {"cordon": host.write("impostor", script, 0o755)}


# hosts


def test_each_host_reports_itself(cordon, hosts):
    alpha, _ = hosts
    register(cordon, *hosts, alpha={"capacity": 4, "labels": ["linux"]})
    with sandbox_on(alpha) as sandbox:
        _, first, second = report(cordon, "hosts")
        assert "1/4" in cordon("hosts", "--on", "linux").ok().stdout
    assert [host["status"]["hostname"] for host in (first, second)] == ["alpha", "beta"]
    assert columns(first["status"]["inventory"], "kind", "sandbox") == [("sandbox", sandbox)]
    assert (first["capacity"], second["status"]["counts"]["sandboxes"]) == (4, 0)


def test_a_host_that_is_down_or_has_no_cordon_is_told_from_a_clean_one(cordon, hosts):
    alpha, beta = hosts
    register(cordon, *hosts, alpha=BRIEF)
    beta.install(False)
    with alpha.cut_off():
        assert [host["state"] for host in report(cordon, "hosts")] == ["up", "down", "unusable"]
        assert "alpha: " in cordon("reap-stale", "--apply", "--on", "alpha").expect(1).stderr


def test_hosts_are_asked_side_by_side(cordon, hosts):
    alpha, beta = hosts
    register(cordon, *hosts, alpha={"timeout": "10m"})
    with alpha.cut_off():
        process = cordon.start("hosts", "--json")
        wait_for(beta.state.exists, "beta to be asked while alpha is silent")
    listed = json.loads(process.communicate(timeout=seconds(60))[0])
    assert listed[2]["state"] == "up"


def test_a_production_host_is_never_contacted(cordon, hosts):
    alpha, _ = hosts
    register(cordon, *hosts, alpha={"production": True})
    assert report(cordon, "hosts")[1]["state"] == "production"
    assert report(cordon, "reap-stale", "--apply") == []
    assert "production" in cordon("reap-stale", "--apply", "--on", "alpha").expect(1).stderr
    assert "production" in cordon("canary", "--on", "alpha").expect(125).stderr
    assert placement(cordon, *profile(cordon, placement={"prefer": ["alpha", "beta"]}))[0] == "beta"
    assert alpha.link.connections == 0


def test_what_a_host_says_is_validated_and_stays_text(cordon, hosts):
    alpha, _ = hosts
    honest = report(cordon, "hosts", "--on", "alpha")[0]["status"]
    for answer, words in [
        ("not JSON", "no answer that can be read"),
        ("[" * 100_000, "no answer that can be read"),
        (honest | {"cpus": "many"}, "malformed at 'cpus'"),
        (honest | {"hostname": "x" * 9000}, "malformed at 'hostname'"),
        (honest | {"problems": [""] * 10_001}, "malformed at 'problems'"),
        (honest | {"padding": "x" * (9 << 20)}, "no answer that can be read"),
    ]:
        register(cordon, *hosts, alpha=impersonate(alpha, answer))
        (host,) = report(cordon, "hosts", "--on", "alpha")
        assert host["state"] == "unusable" and words in host["error"]

    loud = "\x1b]0;title\x07\nlocal"
    resource = dict.fromkeys(("kind", "name", "place", "sandbox", "created_at", "standing", "reason"), loud) | {
        "age_s": 1
    }
    impersonate(alpha, honest | {"inventory": [resource], "problems": [loud], "items": [resource | {"host": "beta"}]})
    for done in (cordon("hosts", "--inventory", "--on", "alpha"), cordon("stale", "--on", "alpha")):
        assert "title" in done.stdout and not {"\x1b", "\x07"} & set(done.stdout + done.stderr)
    assert json.loads(cordon("stale", "--on", "alpha", "--json").output)[0]["host"] == "alpha"


# stale and reap-stale


def test_leftovers_on_a_host_are_reaped_from_here(cordon, hosts):
    alpha, _ = hosts
    with sandbox_on(alpha) as living, sandbox_on(alpha) as dead:
        kill_together([alpha.cordon("inspect", dead, "--json").json()["keeper_pid"]])
        found = [("alpha", "folder", dead), ("alpha", "sandbox", dead)]
        assert columns(report(cordon, "reap-stale"), "host", "kind", "sandbox") == found
        assert columns(report(cordon, "stale"), "host", "kind", "sandbox") == found
        assert columns(report(cordon, "reap-stale", "--apply"), "outcome") == [("removed",)] * 2
        assert [path.name for path in alpha.state.glob("sandboxes/*")] == [living]
        alpha.cordon("exec", living, "--", "true").ok()


def test_a_workspace_left_by_a_power_cut_is_reaped_unless_it_holds_staged_changes(cordon, hosts):
    alpha, _ = hosts
    register(cordon, *hosts, alpha={"work_dir": "scratch"})
    plain = Sandbox(cordon, "--on", "alpha", "--empty-workspace", "--read", cordon.workspace)
    staged = Sandbox(cordon, "--on", "alpha")
    staged.sh("echo work >new").ok()
    unmarked = alpha.write("scratch/0123456789ab/notes", "the account's own").parent
    assert report(cordon, "reap-stale", "--apply") == []
    kill_together(cordon_pids(alpha))
    assert ("folder", plain.id) in columns(report(cordon, "reap-stale", "--apply"), "kind", "sandbox")
    assert {path.name for path in (alpha.home / "scratch").iterdir()} == {staged.id, unmarked.name}
    old = report(cordon, "stale", "--on", "alpha", "--older-than", "0s")
    assert columns(old, "sandbox", "standing") == [(staged.id, "kept")]


def stray(engine, name, labels):
    engine.api("POST", f"/containers/create?name={name}", {"Image": engines.IMAGE, "Cmd": ["true"], "Labels": labels})
    return name


def names(engine):
    return {container["Names"][0].lstrip("/") for container in engine.containers()}


@pytest.mark.parametrize("container_provider", ["docker", "podman"])
def test_only_this_state_folders_dead_containers_are_reaped(programs, engine, contained, container_provider):
    with Cordon.world(programs, "root") as neighbour:
        theirs = Sandbox(without_engines(neighbour).use(engine.provider(container_provider)))
        (foreign,) = names(engine)
        ours = Sandbox(contained)
        (live,) = names(engine) - {foreign}
        owner = engine.api("GET", f"/containers/{live}/json")["Config"]["Labels"]["cordon.owner"]
        orphan = stray(
            engine, "cordon-0123456789abcdef", {"cordon.owner": owner, "cordon.lease": "cordon-0123456789abcdef"}
        )
        others = [
            stray(engine, "cordon-fedcba9876543210", {}),
            stray(engine, "from-a-committed-image", {"cordon.owner": owner, "cordon.lease": orphan}),
        ]
        try:
            status = report(contained, "hosts")[0]["status"]
            assert (status["counts"]["containers"], status["counts"]["running_containers"]) == (5, 2)
            standings = {resource["name"]: resource["standing"] for resource in status["inventory"]}
            assert [standings[name] for name in (live, foreign, orphan)] == ["in_use", "foreign", "orphaned"]
            assert report(neighbour, "reap-stale", "--apply") == []
            assert columns(report(contained, "reap-stale"), "name") == [(orphan,)] and orphan in names(engine)
            assert columns(report(contained, "reap-stale", "--apply"), "name", "outcome") == [(orphan, "removed")]
            assert names(engine) == {foreign, live, *others}
            for sandbox in (ours, theirs):
                sandbox.exec("true").ok()
        finally:
            ours("destroy")
            for name in names(engine) & {orphan, *others}:
                engine.api("DELETE", f"/containers/{name}")


@pytest.mark.parametrize("container_provider", ["docker"])
def test_nothing_is_left_after_reaping_a_container_whose_helpers_were_all_killed(engine, contained):
    sandbox = Sandbox(contained)
    kill_together(family(sandbox.record()["keeper_pid"]))
    reaped = report(contained, "reap-stale", "--apply")
    assert "containers" in {resource["place"] for resource in reaped}
    assert not engine.containers() and not list(contained.state.glob("containers/*"))


# canary


def test_the_canary_brings_its_own_cordon_and_takes_it_away(cordon, hosts):
    alpha, _ = hosts
    alpha.install(False)
    canary = report(cordon, "canary", env={"CORDON_HOST": "alpha"}, timeout=600)
    assert canary["passed"] and {checks(canary)[name] for name in ("deploy", "read_outside", "undeploy")} == {"passed"}
    assert (canary["host"], canary["before"]["hostname"], canary["deltas"]["sandboxes"]) == ("alpha", "alpha", 0)
    assert Path(canary["saved_as"]).parent == cordon.state / "canary"
    wait_for(lambda: not alpha.leftovers(), "the host to be clean")
    assert not list(alpha.home.glob(".cordon-canary-*"))


def test_the_canary_fails_on_a_host_without_walls_and_on_one_that_is_down(cordon, hosts):
    alpha, beta = hosts
    register(cordon, *hosts, beta=BRIEF)
    alpha.config("mode: disabled\n")
    assert checks(report(cordon, "canary", "--on", "alpha", status=1, timeout=600))["read_outside"] == "failed"
    with beta.cut_off():
        canary = report(cordon, "canary", "--on", "beta", status=1)
    assert (checks(canary), canary["before"]) == ({"deploy": "failed"}, None)


def test_the_canary_tests_a_containers_walls(contained, container_provider):
    canary = report(contained, "canary", *contained.flags, timeout=600)
    assert (canary["passed"], canary["provider"], canary["deltas"]["containers"]) == (True, container_provider, 0)
    assert {checks(canary)[name] for name in ("read_outside", "network", "memory_limit")} == {"passed"}


def test_a_deployment_that_was_cut_short_is_reaped_once_no_canary_can_be_using_it(cordon, hosts):
    alpha, _ = hosts
    old, recent = (alpha.write(f".cache/cordon/deployed/{digit * 16}/cordon", "").parent for digit in "01")
    alpha.run("touch", "-d", "2 days ago", old).ok()
    assert columns(report(cordon, "reap-stale", "--apply"), "host", "name") == [("alpha", old.name)]
    assert recent.exists() and not old.exists()


# Placement


def test_on_comes_before_the_variable_and_that_before_the_profile(cordon, hosts):
    register(cordon, *hosts, beta={"labels": {"size": "big"}})
    flags = profile(cordon, placement={"prefer": ["size=big"], "fallback": ["alpha"]})
    host, reasons = placement(cordon, *flags)
    assert (host, reasons["alpha"]) == ("beta", "beta comes before it")
    assert placement(cordon, *flags, env={"CORDON_HOST": "alpha"})[0] == "alpha"
    assert placement(cordon, *flags, "--on", "beta", env={"CORDON_HOST": "alpha"})[0] == "beta"


def test_hosts_that_are_down_full_or_unable_are_passed_over(cordon, hosts):
    alpha, beta = hosts
    flags = profile(cordon, net="full", placement={"prefer": ["alpha"], "fallback": ["beta", "local"]})
    register(cordon, *hosts, alpha=BRIEF)
    with alpha.cut_off():
        host, reasons = placement(cordon, *flags)
    assert host == "beta" and reasons["alpha"].startswith("it is down")

    register(cordon, *hosts, alpha={"capacity": 1})
    beta.config("mode: strict\n")
    with sandbox_on(alpha):
        host, reasons = placement(cordon, *flags)
    assert (host, reasons["alpha"]) == ("local", "it is full, with 1 of 1 sandboxes")
    assert reasons["beta"].startswith("it cannot enforce the plan") and "strict" in reasons["beta"]
    assert placement(cordon, *flags)[0] == "alpha"


def test_a_host_is_judged_by_the_stricter_of_its_config_and_the_callers(cordon, hosts):
    alpha, _ = hosts
    alpha.config("mode: disabled\n")
    foreseen = cordon("explain", "--on", "alpha", "--json").json()
    used = cordon.run("true", flags=["--on", "alpha"]).ok().result
    assert (foreseen["mode"], foreseen["provider"]) == (used["mode"], used["provider"]) == ("standard", "native")


def test_a_candidate_is_told_no_variable_and_no_path(cordon, hosts):
    alpha, _ = hosts
    register(cordon, *hosts, alpha=impersonate(alpha, {"error": "not today"}))
    flags = ["--on", "alpha", "--env", "TOKEN=dummy-secret", "--workspace", cordon.workspace, "--memory", "1G"]
    assert "alpha (--on): not today" in cordon("explain", *flags).expect(125).stderr
    question = (alpha.home / "question").read_text(errors="replace")
    assert "memory" in question and "TOKEN" not in question and str(cordon.workspace) not in question


def test_a_sandbox_goes_to_the_first_host_with_room_and_is_counted_there_alone(cordon, hosts):
    register(cordon, *hosts, alpha={"capacity": 1}, beta={"capacity": 1})
    flags = profile(cordon, placement={"prefer": ["alpha"], "fallback": ["beta"]})
    sandboxes = [Sandbox(cordon, *flags) for _ in hosts]
    assert [sandbox.record()["host"] for sandbox in sandboxes] == ["alpha", "beta"]
    refusal = cordon("create", *flags).expect(125).stderr
    assert "alpha (prefer): it is full" in refusal and "beta (fallback): it is full" in refusal
    assert len(cordon("list", "--all", "--json").json()) == 2
    assert [host["status"]["counts"]["sandboxes"] for host in report(cordon, "hosts")] == [0, 1, 1]
    assert report(cordon, "reap-stale", "--apply") == []
    for sandbox in sandboxes:
        sandbox.exec("true").ok()


def test_sandboxes_made_at_the_same_moment_never_exceed_a_capacity(cordon, hosts):
    register(cordon, *hosts, alpha={"capacity": 2}, beta={"capacity": 3})
    flags = profile(cordon, empty_workspace=False, placement={"prefer": ["alpha"], "fallback": ["beta"]})
    creators = [cordon.start("create", *flags, "--stage", "--name", f"job-{number}") for number in range(7)]
    errors = [creator.communicate(timeout=seconds(120))[1].decode() for creator in creators]
    assert sorted(creator.returncode for creator in creators) == [0] * 5 + [125] * 2, errors
    assert sum("alpha (prefer): it is full" in text and "beta (fallback): it is full" in text for text in errors) == 2
    listed = cordon("list", "--json").json()
    assert columns(listed, "host", "state") == [("alpha", "ready")] * 2 + [("beta", "ready")] * 3
    assert {stage.name for stage in cordon.state.glob("stages/*")} - {"pending"} == {each["id"] for each in listed}
    assert [host["status"]["counts"]["sandboxes"] for host in report(cordon, "hosts")] == [0, 2, 3]
    assert report(cordon, "stale") == []
