"""What the newest clients may add when they create a sandbox."""

import contextlib

import pytest

from support import wait_for
from support.api import Server

pytestmark = pytest.mark.once


def test_one_key_makes_one_sandbox(e2b):
    script = """
        const create = async (options) => (await Sandbox.create({ idempotencyKey: "a-1", ...options })).sandboxId;
        const ids = new Set(await Promise.all([1, 2, 3, 4].map(() => create())));
        assert.equal(ids.size, 1);
        const [id] = ids;
        assert.equal(await sh(await Sandbox.create({ idempotencyKey: "a-1" }), "echo works"), "works\\n");
        await assert.rejects(create({ envs: { A: "1" } }), /with other options/);
        assert.notEqual(await create({ idempotencyKey: "a-2" }), id);
        assert.notEqual(await create({ apiKey: given.other }), id);
        assert.deepEqual((await Sandbox.getInfo(id)).metadata, {});
        const [fork] = await (await Sandbox.connect(id)).fork();
        await Sandbox.kill(id);
        assert(![id, fork.sandboxId].includes(await create()));
    """
    e2b.js(script, other=e2b.server.token("other", "--e2b"))


def test_a_slow_creation_holds_up_no_other_key(cordon):
    cordon.write(cordon.home / ".config/cordon/profiles/slow.yaml", "id: slow\nversion: 2\nsetup: [sleep 600]\n")
    server = Server(cordon)
    api, other = server.client(), server.client("other")
    with contextlib.ExitStack() as stack:
        stack.callback(cordon.destroy_all)
        for key in "abcd":
            slow = api.send("POST", "/v2/sandboxes", {"templateID": "slow"}, headers={"Idempotency-Key": key})
            stack.callback(slow.close)
        wait_for(lambda: api("GET", "/v1/sandboxes").body.count(b'"slow"') >= 4)
        for key in range(400):
            other("POST", "/v2/sandboxes", {"templateID": "none"}, headers={"Idempotency-Key": str(key)}).expect(404)


def test_a_size_narrows_the_template(e2b):
    e2b.py("""
        info = Sandbox.create(cpu_count=1, memory_mb=512).get_info()
        equal((info.cpu_count, info.memory_mb), (1, 512))
        equal([each.sandbox_id for each in Sandbox.list().next_items()], [info.sandbox_id])
        for size in ({"cpu_count": 64}, {"memory_mb": 65536}, {"memory_mb": 0}):
            with raises(SandboxException, "cpus|memory"):
                Sandbox.create(**size)
    """)


def test_a_list_takes_a_time_in_any_zone(e2b):
    e2b.py("""
        from datetime import timedelta, timezone
        started = Sandbox.create().get_info().started_at
        for hours in (0, 5.5, -8):
            for later_ms, count in ((0, 1), (1, 0)):
                time = (started + timedelta(milliseconds=later_ms)).astimezone(timezone(timedelta(hours=hours)))
                equal(len(Sandbox.list(query=SandboxQuery(started_after=time)).next_items()), count)
    """)
    assert len(e2b.api("GET", "/v2/sandboxes", startedAfter="2001-01-01T00:00:00Z").json()) == 1
    for wrong in ("2001-01-01", "2001-01-01T00:00:00", "2001-13-01T00:00:00Z", "2001-01-01T00:00:00Z and more"):
        e2b.api("GET", "/v2/sandboxes", startedAfter=wrong).expect(400, "startedAfter")


def test_only_a_paused_sandbox_says_when_it_will_be_deleted(e2b):
    route = "/sandboxes/" + e2b.create()["E2b-Sandbox-Id"]
    running = e2b.api("GET", route).json()
    e2b.api("POST", f"{route}/pause").expect(204)
    assert running["expiresAt"] is None and e2b.api("GET", route).json()["expiresAt"] > running["endAt"]


def test_the_mcp_gateway_is_the_templates_to_bring(e2b):
    e2b.js("""
        await assert.rejects(Sandbox.create({ mcp: { server: {} } }), /mcp-gateway/);
        await assert.rejects(Sandbox.create("base", { mcp: { server: {} } }), /mcp-gateway|root/);
        assert.deepEqual(await Sandbox.list().nextItems(), []);
    """)
