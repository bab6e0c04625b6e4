"""Pausing, waking and metrics, with E2B's real clients."""

import pytest

from support.served_ports import INSIDE_SERVER

once = pytest.mark.once

LISTED_JS = """
    const listed = async (...state) =>
      (await Sandbox.list({ query: { state } }).nextItems()).map((each) => each.sandboxId);
    const paused = (box) => until(async () => (await box.getInfo()).state === "paused");
"""


@once
def test_a_pause_keeps_processes_and_only_connect_ends_it(e2b):
    e2b.js(LISTED_JS + """
        const [box, other] = [await Sandbox.create(), await Sandbox.create()];
        const cat = await box.commands.run("cat", { background: true, stdin: true });
        assert.deepEqual([await box.pause(), await box.pause(), await box.isRunning()], [true, false, false]);
        assert.deepEqual([await listed("paused"), await listed("running")], [[box.sandboxId], [other.sandboxId]]);
        assert.equal((await listed("running", "paused")).length, 2);
        assert.equal((await Sandbox.list().nextItems()).length, 2);
        for (const call of [() => sh(box, "true"), () => box.files.makeDir("new"), () => box.files.write("a", "b")])
          await assert.rejects(call, /paused/);

        await box.connect({ timeoutMs: 3_600_000 });
        const info = await box.getInfo();
        assert.deepEqual([info.state, info.lifecycle], ["running", { onTimeout: "kill", autoResume: false }]);
        assert(info.endAt - Date.now() > 3_000_000);
        await box.commands.sendStdin(cat.pid, "still here");
        await box.commands.closeStdin(cat.pid);
        assert.equal((await cat.wait()).stdout, "still here");
        await box.pause();
        assert.deepEqual([await box.kill(), await listed("paused")], [true, []]);
    """)  # fmt: skip


def test_without_memory_the_files_stay_and_the_processes_and_the_boot_id_do_not(e2b):
    e2b.js(LISTED_JS + """
        const box = await Sandbox.create({ lifecycle: { onTimeout: { action: "pause", keepMemory: false } } });
        const ways = [
          [true, async () => { await box.pause(); await box.connect(); }],
          [false, async () => { await box.pause({ keepMemory: false }); await box.connect(); }],
          [false, async () => { await box.pause(); await box.connect({ onResume: "reboot" }); }],
          [false, async () => { await box.setTimeout(1); await paused(box); await box.connect(); }],
        ];
        await box.files.write("/tmp/note", "kept");
        for (const [keeps, way] of ways) {
          const before = await sh(box, "cat /proc/sys/kernel/random/boot_id");
          assert.match(before, /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\\n$/);
          const pid = await sh(box, "setsid sleep 600 >/dev/null 2>&1 & echo -n $!");
          await way();
          assert.equal(await sh(box, "cat /proc/sys/kernel/random/boot_id") === before, keeps);
          const found = await sh(box, `test -d /proc/${pid} && echo alive; cat /tmp/note`);
          assert.equal(found, keeps ? "alive\\nkept" : "kept");
        }
        await assert.rejects(sh(box, "echo 1 >/proc/sys/kernel/random/boot_id"));
    """)  # fmt: skip


@once
def test_a_call_or_an_admitted_request_wakes_it_with_auto_resume(e2b):
    e2b.js(LISTED_JS + """
        const lifecycle = { onTimeout: "pause", autoResume: true };
        const box = await Sandbox.create({ lifecycle, network: { allowPublicTraffic: false } });
        const url = `https://${box.getHost(8000)}`, headers = { "e2b-traffic-access-token": box.trafficAccessToken };
        await box.files.write("server.py", given.server);
        await box.commands.run("python3 server.py 127.0.0.1 8000", { background: true, timeoutMs: 0 });
        await until(async () => (await fetch(url, { headers })).ok);
        const calls = [() => sh(box, "true"), () => box.files.read("server.py"),
                       async () => assert((await fetch(url, { headers })).ok)];
        for (const call of calls) {
          await box.setTimeout(1);
          await paused(box);
          assert.deepEqual([(await fetch(url)).status, await box.isRunning()], [403, false]);
          await Promise.all([call(), call(), call()]);
          const info = await box.getInfo();
          assert.deepEqual([info.state, info.lifecycle, info.metadata], ["running", lifecycle, {}]);
        }
    """, server=INSIDE_SERVER)  # fmt: skip


@once
def test_a_paused_sandbox_counts_towards_the_quota_and_is_only_its_owners(e2b):
    api = e2b.server.client("small", "--quota", "1")
    route = api.create()
    e2b.api("POST", f"{route}/pause").expect(404)
    assert api("POST", f"{route}/pause").expect(200).json()["state"] == "paused"
    api("POST", "/v1/sandboxes", {}).expect(429)
    api("POST", f"{route}/execs", {"argv": ["true"]}).expect(409, "cordon resume")
    api("GET", "/metrics").expect(200, 'cordon_sandboxes{state="paused"} 1\n')
    assert api("GET", "/sandboxes").json() == [] and len(api("GET", "/v2/sandboxes").json()) == 1
    api("GET", "/v2/sandboxes", state="paused,asleep").expect(400)
    e2b.api("POST", f"{route}/resume").expect(404)
    assert api("POST", f"{route}/resume").expect(200).json()["state"] == "ready"


def test_metrics_show_what_the_sandbox_uses(e2b):
    e2b.py("""
        from datetime import datetime, timedelta
        idle, busy = Sandbox.create(), Sandbox.create()
        sh(busy, "head -c 50M /dev/zero >file")
        busy.files.write("hog.py", "held = b'x' * (100 << 20)\\nprint(1)\\nwhile True: pass")
        hog = busy.commands.run("python3 -u hog.py", background=True)
        next(iter(hog))
        (low,), (high,) = idle.get_metrics(), busy.get_metrics()
        assert low.mem_used < 20 << 20 and 100 << 20 < high.mem_used < 150 << 20, (low, high)
        assert 50 << 20 <= high.disk_used - low.disk_used < 55 << 20, (low, high)
        assert low.cpu_used_pct == 0 < high.cpu_used_pct <= 100, (low, high)
        equal((high.cpu_count, high.mem_total, high.disk_total), (2, 2 << 30, 1 << 30))
        equal(busy.get_metrics(end=datetime.now() - timedelta(minutes=1)), [])
        equal(busy.get_metrics(start=datetime.now() + timedelta(minutes=1)), [])
        until(lambda: len(busy.get_metrics()) > 1)
        busy.pause()
        equal(busy.get_metrics()[0], high)
    """)
