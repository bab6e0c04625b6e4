"""allowOut, denyOut and updateNetwork, with E2B's real clients, against servers in the test's own network."""

import contextlib

import pytest

from support import Listener
from support.e2b import e2b_world

pytestmark = pytest.mark.once

# The profile allows the first three, and denies the third again. The last it does not name.
ADDRESSES = {
    "a.test": "203.0.113.1",
    "b.test": "203.0.113.2",
    "denied.test": "203.0.113.3",
    "other.test": "198.51.100.1",
}
PROFILE = """
id: online
version: 1
allow_host: [a.test, b.test, denied.test, 203.0.113.0/24]
deny_host: [denied.test, 203.0.113.3]
"""
REACHED_JS = """
    const all = "0.0.0.0/0", [a, b] = [given.addresses["a.test"], given.addresses["b.test"]];
    const reached = async (box) => (await sh(box, `for host in ${Object.entries(given.addresses).flat().join(" ")}; do
        (exec 3<>/dev/tcp/$host/80 && read -t 20 <&3) 2>/dev/null && echo $host
      done; true`)).split("\\n").slice(0, -1);
"""


@pytest.fixture
def e2b(cordon):
    cordon.write(cordon.home / ".config/cordon/profiles/online.yaml", PROFILE)
    cordon.write(cordon.home / ".config/cordon/profiles/open.yaml", "id: open\nversion: 1\nnet: full\n")
    with e2b_world(cordon, addresses=ADDRESSES.values()) as world, contextlib.ExitStack() as servers:
        world.names.update(ADDRESSES)
        for address in ADDRESSES.values():
            servers.enter_context(Listener((address, 80)))
        yield world


def test_a_filter_works_alike_at_the_start_and_later_and_an_exception_beats_a_denial(e2b):
    e2b.js(REACHED_JS + """
        const cases = [
          [{ denyOut: [all] }, []],
          [{ denyOut: [all], allowOut: ["a.test", b] }, ["a.test", b]],
          [{ denyOut: [b] }, ["a.test", a]],
          [{ denyOut: ["203.0.113.0/24"], allowOut: ["b.test"] }, ["b.test"]],
          [{ denyOut: ["203.0.113.0/24"], allowOut: [a] }, ["a.test", a]],
          [{ denyOut: ["a.test"] }, [a, "b.test", b]],
          [{ allowOut: ["a.test"] }, ["a.test", a, "b.test", b]],
          [{}, ["a.test", a, "b.test", b]],
        ];
        const changing = await Sandbox.create("online", { allowInternetAccess: false });
        assert.deepEqual([await reached(changing), (await changing.getInfo()).allowInternetAccess], [[], false]);
        for (const [network, expected] of cases) {
          const fresh = await Sandbox.create("online", { network });
          await changing.updateNetwork(network);
          for (const box of [fresh, changing]) {
            const told = (await box.getInfo()).network;
            assert.deepEqual(await reached(box), expected);
            assert.deepEqual([told.allowOut, told.denyOut], [network.allowOut, network.denyOut]);
          }
          await fresh.kill();
        }
    """, addresses=ADDRESSES)  # fmt: skip


def test_no_filter_leads_beyond_the_profile_or_past_the_operator(e2b):
    box = e2b.js(REACHED_JS + """
        const box = await Sandbox.create("online", { network: { denyOut: [all] } });
        for (const beyond of ["other.test", given.addresses["other.test"], "127.0.0.1"]) {
          await assert.rejects(box.updateNetwork({ allowOut: [beyond] }), /403.*profile/);
          await assert.rejects(Sandbox.create("online", { network: { allowOut: [beyond] } }), /403.*profile/);
        }
        await assert.rejects(box.updateNetwork({ denyOut: ["no host"] }), /400/);
        assert.deepEqual(await reached(box), []);
        await box.updateNetwork({ allowOut: [all, "*.test", "denied.test", given.addresses["denied.test"]] });
        assert.deepEqual(await reached(box), ["a.test", a, "b.test", b]);
        console.log(box.sandboxId);
    """, addresses=ADDRESSES).strip()  # fmt: skip
    e2b.cordon("revoke", box, "203.0.113.2").ok()
    e2b.js(REACHED_JS + """
        const box = await Sandbox.connect(given.box);
        await box.updateNetwork({ allowOut: [b, "b.test"] });
        assert.deepEqual(await reached(box), ["a.test", a]);
    """, addresses=ADDRESSES, box=box)  # fmt: skip
    assert "denies nothing, except 203.0.113.2, b.test" in e2b.cordon("events", box).ok().stdout


def test_a_denial_ends_open_connections_and_holds_in_a_fork(e2b):
    e2b.js(REACHED_JS + """
        const box = await Sandbox.create("online");
        const open = await box.commands.run("cat </dev/tcp/a.test/80; true", { background: true });
        await until(() => open.stdout);
        await box.updateNetwork({ denyOut: [a] });
        await open.wait();
        const [fork] = await box.fork();
        assert.deepEqual(await reached(fork), ["b.test", b]);
        await fork.updateNetwork({});
        assert.deepEqual([await reached(fork), await reached(box)], [["a.test", a, "b.test", b], ["b.test", b]]);
    """, addresses=ADDRESSES)  # fmt: skip


def test_the_hosts_network_can_only_be_given_up_whole_and_at_the_start(e2b):
    e2b.js(REACHED_JS + """
        const box = await Sandbox.create("open");
        assert((await reached(box)).includes(a));
        await assert.rejects(box.updateNetwork({ allowInternetAccess: false }), /403.*host's network/);
        await assert.rejects(Sandbox.create("open", { network: { denyOut: [a] } }), /403.*host's network/);
        assert.deepEqual(await reached(await Sandbox.create("open", { allowInternetAccess: false })), []);
    """, addresses=ADDRESSES)  # fmt: skip
