"""Snapshots and forks with the real clients."""

import pytest

once = pytest.mark.once


def test_sandboxes_start_from_a_snapshot(e2b):
    e2b.js("""
        const box = await Sandbox.create({ envs: { WORD: "kept" } });
        await sh(box, "echo home > file; echo tmp > /tmp/file");
        const { snapshotId } = await box.createSnapshot();
        await sh(box, "rm file");
        await box.kill();
        const [one, two] = [await Sandbox.create(snapshotId), await Sandbox.create(snapshotId)];
        await one.files.write("file", "changed");
        assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
        assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
        assert.equal(await sh(two, "cat file /tmp/file; echo $WORD"), "home\\ntmp\\nkept\\n");
        await assert.rejects(Sandbox.create(snapshotId));
    """)


@once
def test_a_name_passes_to_the_next_snapshot(e2b):
    e2b.py("""
        box, other = Sandbox.create(), Sandbox.create()
        for name, text in [("app", "first"), ("app", "second"), ("app:v1", "tagged")]:
            box.files.write("file", text)
            box.create_snapshot(name=name)
        unnamed = other.create_snapshot().snapshot_id
        ids = lambda pages: [snapshot.snapshot_id for snapshot in pages.next_items()]
        equal(ids(Sandbox.list_snapshots(name="app")), ["app:v1", "app:default"])
        equal(ids(other.list_snapshots()), [unnamed])
        pages = Sandbox.list_snapshots(limit=2)
        equal((ids(pages), ids(pages), pages.has_next), ([unnamed, "app:v1"], ["app:default"], False))
        equal([Sandbox.create(name).files.read("file") for name in ("app", "app:v1")], ["second", "tagged"])
        with raises(SandboxException, "a name has"):
            box.create_snapshot(name="../app")
    """)


@once
def test_forks_have_the_files_and_volumes_and_each_its_own_outcome(e2b):
    key = e2b.server.token("three", "--e2b", "--quota", "3")
    script = """
        const volume = await Volume.create("data");
        const box = await Sandbox.create({ metadata: { job: "1" }, volumeMounts: { "/mnt/data": volume } });
        await sh(box, "echo parent > file; echo shared > /mnt/data/file");
        const [one, two, refused] = await box.fork({ count: 3, timeoutMs: 60000 });
        assert.match(refused.message, /quota of 3/);
        await sh(one, "echo one > file; echo more >> /mnt/data/file");
        assert.equal(await sh(two, "cat file /mnt/data/file"), "parent\\nshared\\nmore\\n");
        assert.deepEqual((await two.getInfo()).metadata, { job: "1" });
        assert.deepEqual(await Sandbox.listSnapshots().nextItems(), []);

        const { snapshotId } = await box.createSnapshot();
        await one.kill();
        const restored = await Sandbox.create(snapshotId);
        assert.equal(await sh(restored, "cat file; ls /mnt/data 2>/dev/null || true"), "parent\\n");
    """
    e2b.js(script, env={"E2B_API_KEY": key})


@once
def test_a_chain_of_forks_cannot_outgrow_the_tokens_storage(plain_e2b):
    api = plain_e2b.server.client("small", "--storage", "4M")
    parent = api.create()
    api.sh(parent, "head -c 3M /dev/urandom >first").result()
    fork = "/v1/sandboxes/" + api("POST", f"{parent}/fork", {}).expect(201).json()["id"]
    api.sh(fork, "head -c 3M /dev/urandom >second").result()
    api("POST", f"{fork}/fork", {}).expect(429, "storage of token 'small', 4M")
    api.sh(fork, "rm second").result()
    for each in ("/v1/sandboxes/" + api("POST", f"{fork}/fork", {}).expect(201).json()["id"], fork):
        api("DELETE", each).expect(204)
    api.sh(parent, "head -c 3M /dev/urandom >first").result()  # No fork has the old one now.
    api("POST", f"{parent}/fork", {}).expect(201)
    assert api("GET", "/v1/snapshots").json()["snapshots"] == []
