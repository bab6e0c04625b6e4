"""Stored secrets, and the network rules that put them into a sandbox's requests."""

import json

import pytest

from support.e2b import e2b_world
from support.secrets import VALUE, believed_context
from support.servers import HttpServer

once = pytest.mark.once


@pytest.fixture
def site(cordon):
    """The server, whose profile `online` allows api.test and other.test, and a site of those names that echoes."""
    context = believed_context(cordon, "api.test", "other.test")
    del cordon.env["API_KEY"]
    cordon.env["SSL_CERT_FILE"] = str(cordon.root / "ca.pem")

    def echo(request):
        return 200, {}, json.dumps(list(request.headers.items())).encode()

    with e2b_world(cordon) as e2b, HttpServer(echo, tls=context, port=8443) as server:
        hosts = ["api.test", "other.test"]
        profile = {"id": "online", "version": 1, "allow_host": [f"{host}:8443" for host in hosts]}
        profile["resolve"] = dict.fromkeys(hosts, "127.0.0.1")
        cordon.write(cordon.home / ".config/cordon/profiles/online.yaml", json.dumps(profile))
        e2b.site = server
        yield e2b


def with_headers(api, headers, host="api.test:8443", template="online"):
    network = {"rules": {host: [{"transform": {"headers": headers}}]}}
    return api("POST", "/v2/sandboxes", {"templateID": template, "network": network})


def files_with(folder, text):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_a_secret_reaches_its_host_and_never_the_sandbox(site):
    seen = site.js(
        """
        await Secret.create("Api-Key", given.value);
        const headers = { Authorization: `Bearer ${Secret.fill("api-key")}`, "X-Team": "static-team-name" };
        const rules = { "api.test:8443": [{ transform: { headers } }] };
        const box = await Sandbox.create("online", { network: { rules } });
        console.log(await sh(box, "curl -sS -H 'authorization: mine' https://api.test:8443/; env"));
        await sh(box, "curl -sSk https://other.test:8443/");
        console.log(JSON.stringify(await box.getInfo()));
        const [fork] = await box.fork();
        await sh(fork, "curl -sS https://api.test:8443/");
        await sh(await Sandbox.create((await box.createSnapshot()).snapshotId), "curl -sSk https://api.test:8443/");
        """,
        value=VALUE,
    )
    ruled, other, forked, restored = (request.headers for request in site.site.requests)
    assert (ruled.get_all("Authorization"), ruled["X-Team"]) == ([f"Bearer {VALUE}"], "static-team-name")
    assert (other["Authorization"], other["X-Team"]) == (None, None)
    assert (forked["Authorization"], restored["Authorization"]) == (f"Bearer {VALUE}", None)
    assert "Bearer cordon-" in seen and VALUE not in seen
    assert files_with(site.cordon.state, "api-key")
    assert files_with(site.cordon.state, VALUE) == files_with(site.cordon.state, "static-team-name") == []


@once
def test_secrets_are_kept_changed_and_removed(site):
    site.py("""
        made = [Secret.create(name, "first-value", metadata={"team": "a"}) for name in ("b", "a", "c")]
        equal(Secret.update(made[1].secret_id, "second-value").version, 2)
        pages = Secret.list(limit=2)
        equal([[secret.name for secret in pages.next_items()] for _ in range(2)], [["a", "b"], ["c"]])
        assert not pages.has_next and Secret.get_info("A").metadata == {"team": "a"}
        assert Secret.destroy("b") and not Secret.exists("b")
    """)
    site.serve()
    box = with_headers(site.api, {"X-Key": "${e2b.secrets.a}"}).expect(201).json()["sandboxID"]
    assert site.api.sh(f"/v1/sandboxes/{box}", "curl -sS https://api.test:8443/").result()["exit_code"] == 0
    assert site.site.requests[0].headers["X-Key"] == "second-value"
    with_headers(site.api, {"X-Key": "${e2b.secrets.b}"}).expect(400, "no secret 'b'")


@once
def test_a_secret_is_its_tokens_alone(site):
    made = site.api("POST", "/secrets", {"name": "key", "value": VALUE}).expect(201)
    assert VALUE not in made.body.decode()
    for stranger in (site.server.client("stranger"), site.server.client("operator", "--actor", "adm")):
        assert stranger("GET", "/secrets").expect(200).json() == []
        stranger("GET", f"/secrets/{made.json()['secretID']}").expect(404)
        stranger("DELETE", "/secrets/key").expect(404)
        with_headers(stranger, {"X-Key": "${e2b.secrets.key}"}).expect(400, "no secret")


@once
def test_a_rule_allows_no_host(site):
    box = with_headers(site.api, {"X-Key": "value"}, template="base").expect(201).json()["sandboxID"]
    assert site.api.sh(f"/v1/sandboxes/{box}", "curl -sS https://api.test:8443/").result()["exit_code"] != 0
    assert site.site.requests == []


@once
def test_what_is_refused(site):
    for name, value, words in [
        ("a b", VALUE, "a name has"),
        ("sec_1", VALUE, "sec_"),
        ("a", "x\r\nHost: y", "line break"),
        ("a", "abc", "4 to 8192"),
    ]:
        site.api("POST", "/secrets", {"name": name, "value": value}).expect(400, words)
    site.api("POST", "/secrets", {"name": "a", "value": VALUE}).expect(201)
    site.api("POST", "/secrets", {"name": "A", "value": VALUE}).expect(409)
    for headers, words in [
        ({"Host": "other.test"}, "not a header"),
        ({"Content-Length": "0"}, "not a header"),
        ({"a: b\r\nc": "d"}, "not a header"),
        ({"a": "b\r\nc: d"}, "control character"),
        ({"a": "${e2b.identity.tokens.aws}"}, "only to a secret"),
        ({"a": "${e2b.secrets.a"}, "only to"),
        ({"a": "${e2b.secrets.../x}"}, "no secret"),
    ]:
        with_headers(site.api, headers).expect(400, words)
    with_headers(site.api, {"a": "b"}, host="10.0.0.0/8").expect(400, "range")
    assert site.api("GET", "/v2/sandboxes").json() == []


@once
def test_a_fork_has_the_network_that_its_parent_has_by_then(site):
    site.py("""
        box = Sandbox.create("online")
        box.update_network({"deny_out": ["0.0.0.0/0"], "allow_out": ["other.test"]})
        (fork,) = box.fork()
        equal(sh(fork, "for h in api other; do curl -sk https://$h.test:8443 >/dev/null && echo $h; done"), "other\\n")
    """)
