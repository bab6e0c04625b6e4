"""Snapshots and forks through the server: whose they are, what they may take, and which policy they bring."""

import json

import pytest

from support.api import Server

once = pytest.mark.once


@pytest.fixture
def server(cordon):
    return Server(cordon)


def route_of(answer):
    return "/v1/sandboxes/" + answer.expect(201).json()["id"]


def write_profile(cordon, **keys):
    cordon.write(cordon.home / ".config/cordon/profiles/team.yaml", json.dumps({"id": "team", "version": 1} | keys))


def test_a_snapshot_outlives_its_sandbox_and_the_server(cordon, server):
    api = server.client()
    box = api.create(options={"env": {"WORD": "kept"}}, metadata={"job": "1"})
    api.sh(box, "echo before > file").result()
    taken = api("POST", f"{box}/snapshots", {"name": "start"}).expect(201).json()
    api("POST", f"{box}/snapshots", {"name": "start"}).expect(409)
    api.sh(box, "echo after > file").result()
    fork = api("POST", f"{box}/fork", {"options": {"name": "other"}, "metadata": {"try": "2"}})
    assert (fork.json()["name"], fork.json()["metadata"]) == ("other", {"job": "1", "try": "2"})
    assert api.sh(route_of(fork), "cat file; echo changed > file").output() == b"after\n"
    assert api.sh(box, "cat file").output() == b"after\n"
    api("DELETE", box).expect(204)
    server.process.kill()
    server.process.wait()

    api.server = Server(cordon)
    assert api("GET", "/v1/snapshots").expect(200).json()["snapshots"] == [taken]
    restored = api.create(**{"from": "start"})
    api("DELETE", f"/v1/snapshots/{taken['id']}").expect(204)
    api("GET", "/v1/snapshots/start").expect(404)
    assert api.sh(restored, "cat file; echo $WORD").output() == b"before\nkept\n"


@once
def test_a_snapshot_is_its_tokens_alone(cordon, server):
    owner, stranger, operator = server.client(), server.client("stranger"), server.client("root", "--actor", "adm")
    box = owner.create()
    taken = owner("POST", f"{box}/snapshots", {"name": "mine"}).expect(201).json()
    assert stranger("GET", "/v1/snapshots", sandbox=taken["sandbox"]).json()["snapshots"] == []
    for route in ("snapshots", "fork"):
        stranger("POST", f"{box}/{route}").expect(404)
    for reference in (taken["id"], taken["id"][:6], "mine"):
        stranger("GET", f"/v1/snapshots/{reference}").expect(404)
        stranger("DELETE", f"/v1/snapshots/{reference}").expect(404)
        stranger("POST", "/v1/sandboxes", {"from": reference}).expect(404)
        stranger("POST", "/v1/sandboxes", {"options": {"from": reference}}).expect(403)
        stranger("POST", "/v2/sandboxes", {"templateID": reference}).expect(404)
        stranger("DELETE", f"/templates/{reference}").expect(404)
    stranger("POST", f"{stranger.create()}/snapshots", {"name": "mine"}).expect(201)
    assert len(operator("GET", "/v1/snapshots").json()["snapshots"]) == 2
    operator("DELETE", f"/v1/snapshots/{taken['id']}").expect(204)


@once
def test_the_quotas_hold_for_snapshots_and_forks(server):
    api = server.client("small", "--quota", "2", "--storage", "4M")
    box = api.create()
    api.sh(box, "head -c 3000000 /dev/urandom > a").result()
    first = api("POST", f"{box}/snapshots").expect(201).json()
    api("POST", f"{box}/fork").expect(201)
    api("POST", f"{box}/fork").expect(429, "quota of 2")
    api("POST", "/v1/sandboxes", {"from": first["id"]}).expect(429, "quota of 2")
    api.sh(box, "head -c 3000000 /dev/urandom > a").result()
    api("POST", f"{box}/snapshots").expect(429, "storage of 4M")
    assert api("GET", "/v1/snapshots").json()["snapshots"] == [first]


@once
def test_a_snapshot_keeps_its_limits_and_loses_what_the_profile_has_lost(cordon, server):
    write_profile(cordon, allow_host=["a.test", "b.test", "c.test"], memory="1G", pids=100, best_effort_limits=True)
    api = server.client()
    box = api.create(profile="team", options={"allow_host": ["a.test", "b.test"], "memory": "512M", "pids": 80})
    taken = api("POST", f"{box}/snapshots").expect(201).json()["id"]
    api("POST", f"{box}/fork", {"options": {"memory": "1G"}}).expect(403)
    api("POST", "/v1/sandboxes", {"from": taken, "options": {"allow_host": ["c.test"]}}).expect(403)

    write_profile(cordon, allow_host=["b.test", "c.test"], memory="2G", pids=50, best_effort_limits=True)
    for made in (api("POST", "/v1/sandboxes", {"from": taken}), api("POST", f"{box}/fork")):
        record = made.expect(201).json()
        assert record["policy"]["allow_host"] == ["b.test"]
        assert (record["limits"]["memory_bytes"], record["limits"]["pids"]) == (512 << 20, 50)
