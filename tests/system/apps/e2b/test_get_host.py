"""getHost, with E2B's real clients."""

import pytest

from support.served_ports import INSIDE_SERVER

pytestmark = pytest.mark.once

START_JS = """
    const serve = async (options) => {
      const box = await Sandbox.create(options);
      await box.files.write("server.py", given.server);
      await box.commands.run("python3 server.py 127.0.0.1 8000", { background: true });
      const headers = { "e2b-traffic-access-token": box.trafficAccessToken };
      await until(async () => (await fetch(`${given.scheme}://${box.getHost(8000)}`, { headers })).ok);
      return [box, `${given.scheme}://${box.getHost(8000)}`, headers];
    };
"""
TALK_JS = """
    const [box, url] = await serve();
    assert.equal((await (await fetch(`${url}/a?b`, { method: "POST", body: "c" })).json()).line, "POST /a?b HTTP/1.1");

    const socket = new WebSocket(`${url.replace("http", "ws")}/socket`);
    const next = (type) => new Promise((resolve, reject) => {
      socket.addEventListener(type, resolve, { once: true });
      socket.onerror = reject;
    });
    assert.equal((await next("message")).data, "hi");
    for (const text of ["short", "long".repeat(1 << 20)]) {
      socket.send(text);
      assert((await next("message")).data === text);
    }
    socket.close(1000);
    assert((await next("close")).wasClean);

    assert.equal((await Sandbox.connect(box.sandboxId)).getHost(8000), box.getHost(8000));
    await box.kill();
    const gone = await fetch(url);
    assert.deepEqual([gone.status, (await gone.json()).message], [502, "The sandbox was not found"]);
"""


def test_http_and_websockets_under_tls(e2b):
    e2b.js(START_JS + TALK_JS, server=INSIDE_SERVER, scheme="https")


def test_one_machine_needs_no_setting(plain_e2b):
    plain_e2b.names["*.localhost"] = "127.0.0.1"  # As systemd-resolved answers.
    plain_e2b.js(START_JS + TALK_JS, server=INSIDE_SERVER, scheme="http")


def test_private_ports_and_a_masked_host(e2b):
    script = """
        const network = { allowPublicTraffic: false, maskRequestHost: "a.test:${PORT}" };
        const [, url, headers] = await serve({ network });
        assert.equal((await fetch(url)).status, 403);
        const fields = Object.fromEntries((await (await fetch(url, { headers })).json()).fields);
        assert.deepEqual([fields.Host, fields["X-Forwarded-Proto"]], ["a.test:8000", "https"]);
    """
    e2b.js(START_JS + script, server=INSIDE_SERVER, scheme="https")


def test_the_python_client(e2b):
    script = """
        import httpx
        box = Sandbox.create(network={"allow_public_traffic": False})
        box.files.write("index.html", "hello")
        box.commands.run("python3 -m http.server 8000", background=True)
        url, headers = f"https://{box.get_host(8000)}", {"e2b-traffic-access-token": box.traffic_access_token}
        until(lambda: httpx.get(url, headers=headers).text == "hello")
        equal(httpx.get(url).status_code, 403)
    """
    e2b.py(script)
