"""The server's proxy to a sandbox's ports, on the wire. e2b/test_get_host.py has the real clients."""

import base64
import contextlib
import hashlib
import http.client
import itertools
import random

import pytest

from support import SANITIZED, wait_for
from support.api import Client, Server
from support.served_ports import UPGRADE, Site, echo
from support.servers import Listener

once = pytest.mark.once
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def api(cordon):
    return Server(cordon).client()


@pytest.fixture
def site(api):
    return Site(api)


def seen(answer):
    """The headers that reached the server inside."""
    return {name.lower(): value for name, value in answer.expect(200).json()["fields"]}


def raw(answer):
    return "/raw?" + base64.urlsafe_b64encode(answer).decode()


def exchange(site, request):
    """All that the server says to these bytes."""
    with site.api.server.connect() as connection:
        connection.sendall(request.replace(b"HOST", b"Host: " + site.host.encode()))
        with contextlib.suppress(ConnectionResetError):
            return b"".join(iter(lambda: connection.recv(65536), b""))
    return b""


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_request_arrives_as_it_was_sent(api, address):
    site = Site(api, address)
    body = random.Random(1).randbytes(1 << 20)
    headers = {"Cookie": "a=b; c=d", "Authorization": "Bearer its-own", "X-API-Key": "also", "X-Access-Token": "too"}
    for method, sent in [("PATCH", body), ("PROPFIND", iter([body[:7], body[7:]]))]:
        answer = site(method, "/v1/a%2Fb/../%00?x=%26&x&y=a+b", body=sent, headers=headers)
        assert answer.json()["line"] == f"{method} /v1/a%2Fb/../%00?x=%26&x&y=a+b HTTP/1.1"
        assert answer.json()["sha256"] == hashlib.sha256(body).hexdigest()
        assert seen(answer).items() >= {name.lower(): value for name, value in headers.items()}.items()
        assert seen(answer)["host"] == site.host
    assert seen(site("GET", "/", headers={"Host": site.host.upper()}))


@once
def test_a_stranger_needs_the_secret_in_the_name(api, site):
    other = Site(api)
    assert seen(site("GET", "/"))
    key = site.made["domain"].partition(".")[0]
    for domain in ("localhost", "0" * 32 + ".localhost", f"{key[:-1]}.localhost", other.made["domain"]):
        site("GET", "/", headers={"Host": f"8000-{site.id}.{domain}"}).expect(403, "traffic access token")
    site.stranger("GET", "/", headers=site.by_headers).expect(403)
    site("GET", "/", headers={"Host": site.host.replace("8000", "49999", 1)}).expect(403)
    # A page cannot use one sandbox's name for another, or for the API.
    assert seen(site("GET", "/", headers=other.by_headers))["host"] == site.host
    envd = {"Host": site.host.replace("8000", "49983", 1)}
    api("GET", "/sandboxes", headers=envd).expect(404, "no route")
    site("GET", "/health", headers=envd).expect(401)
    site("GET", "/health", headers=envd | {"X-Access-Token": site.made["envdAccessToken"]}).expect(204)


@once
def test_private_ports_take_only_their_own_sandboxs_tokens(api):
    site, other = Site(api, network={"allowPublicTraffic": False}), Site(api)
    foreign = api.server.token("foreign")
    right = [site.token, {"X-Access-Token": site.made["envdAccessToken"]},
             {"Authorization": f"Bearer {api.token}", "X-API-Key": "its-own"}]  # fmt: skip
    wrong = [{}, other.token, {"X-Access-Token": other.made["envdAccessToken"]}, {"X-API-Key": api.token},
             {"Authorization": f"Bearer {foreign}"}, {"X-Access-Token": site.made["trafficAccessToken"]}]  # fmt: skip
    for way in ({"Host": site.host}, site.by_headers):
        for shown in right:
            assert seen(site.stranger("GET", "/", headers=way | shown))
        for shown in wrong:
            site.stranger("GET", "/", headers=way | shown).expect(403)
    pass_for_files = {"E2b-Sandbox-Id": site.id, "X-Access-Token": site.made["trafficAccessToken"]}
    site.stranger("GET", "/health", headers=pass_for_files).expect(401)
    interpreter = site.by_headers | site.token | {"E2b-Sandbox-Port": "49999"}
    site.stranger("POST", "/execute", {"code": "1"}, headers=interpreter).expect(403, "X-Access-Token")
    native = api.create().rpartition("/")[2]
    domain = api("GET", f"/sandboxes/{native}").json()["domain"]
    site.stranger("GET", "/", headers={"Host": f"8000-{native}.{domain}"}).expect(403)


@once
def test_no_credential_of_the_servers_gets_in(api, site):
    secrets = [api.token, api.server.token("foreign", "--e2b"), site.made["envdAccessToken"], *site.token.values()]
    headers = {"Authorization": f"Bearer {secrets[0]}", "X-API-Key": secrets[1], "X-Access-Token": secrets[2]}
    headers |= site.token | {"Cookie": f"key={secrets[0]}", "Proxy-Authorization": "Basic YTpi", "Kept": "yes"}
    headers |= {"Connection": "Upgrade, HTTP2-Settings, Own", "Upgrade": "h2c", "Own": "1", "HTTP2-Settings": "AA"}
    answer = site("GET", "/", headers=headers)
    assert not [secret for secret in secrets if secret in answer.body.decode()]
    assert seen(answer).keys() == {"host", "x-forwarded-proto", "connection", "accept-encoding", "kept"}


@once
def test_the_domain_is_the_operators_and_the_host_can_be_masked(cordon):
    api = Server(cordon, "--domain", "Boxes.test:8443").client()
    site = Site(api, network={"maskRequestHost": "localhost:${PORT}"}, metadata={"mine": "1"})
    assert site.made["domain"] == "Boxes.test:8443"
    headers = seen(site("GET", "/", headers={"X-Forwarded-Host": "forged.test"}))
    assert (headers["host"], headers["x-forwarded-host"]) == ("localhost:8000", site.host)
    site("GET", "/", headers={"Host": f"8000-{site.id}.other.test"}).expect(403)
    assert api("GET", f"/sandboxes/{site.id}").json()["metadata"] == {"mine": "1"}
    for mask in ("", "a\r\nB: c", "a b", "a" * 300):
        api("POST", "/sandboxes", {"templateID": "base", "network": {"maskRequestHost": mask}}).expect(400, "a host")
    for domain in ("https://boxes.test", "*.boxes.test", "boxes.test:0", "127.0.0.1"):
        assert "is not a name" in cordon("serve", "--domain", domain).expect(125).stderr


@once
def test_what_cannot_be_reached_gets_e2bs_answers(cordon, api, site):
    closed = site("GET", "/", headers={"Host": site.host.replace("8000", "8001", 1)}).expect(502).json()
    assert closed == {"sandboxId": site.id, "port": 8001, "code": 502,
                      "message": "The sandbox is running but port is not open"}  # fmt: skip
    api("GET", "/", headers=site.by_headers | {"E2b-Sandbox-Port": "65536"}).expect(400, "E2b-Sandbox-Port")
    api("GET", "/", headers=site.by_headers | {"E2b-Sandbox-Id": site.id[:6]}).expect(502, "was not found")
    with Listener() as service:
        for number, grant in enumerate(["net: full", f"host_port: [{service.port}]"]):
            cordon.write(
                cordon.home / f".config/cordon/profiles/p{number}.yaml", f"id: p{number}\nversion: 1\n{grant}\n"
            )
            headers = {"E2b-Sandbox-Id": api.create(profile=f"p{number}")[-12:], "E2b-Sandbox-Port": str(service.port)}
            api("GET", "/", headers=headers).expect(403, "the host's")
    api("DELETE", site.box).expect(204)
    assert site("GET", "/").expect(502).json()["message"] == "The sandbox was not found"


@once
def test_an_answer_is_framed_anew(site):
    def fetch(answer, method="GET"):
        """Twice on one connection, which a byte too many or too few would put out of step."""
        connection = site.send(method, raw(answer))
        connection.getresponse().read()
        connection.request(method, raw(answer), headers={"Host": site.host})
        with contextlib.closing(connection):
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    second = OK + b"Content-Length: 6\r\n\r\nforged"
    assert fetch(OK + b"Content-Length: 2\r\n\r\nab" + second)[:2] == (200, b"ab")
    assert fetch(CHUNKED + b"1;x=y\r\na\r\n1\r\nb\r\n0\r\nLate: 1\r\n\r\n" + second)[:2] == (200, b"ab")
    assert fetch(b"HTTP/1.0 418 Tea\r\n\r\nto the end")[:2] == (418, b"to the end")
    assert fetch(b"HTTP/1.1 103 Soon\r\nLink: a\r\n\r\n" + OK + b"Content-Length: 0\r\n\r\n")[:2] == (200, b"")
    for status, framing in itertools.product((204, 304), (b"", b"Content-Length: 44\r\n")):
        assert fetch(b"HTTP/1.1 %d No\r\n%s\r\n" % (status, framing) + second)[:2] == (status, b"")
    assert fetch(CHUNKED + second, "HEAD")[:2] == (200, b"")
    assert fetch(second, "HEAD")[2]["Content-Length"] == "6"
    fields = b"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nEmpty:\r\nConnection: own\r\nOwn: 1\r\nX-Accel-Redirect: /x\r\n"
    headers = fetch(b"HTTP/1.1 401 No\r\n" + fields + b"Content-Length: 0\r\n\r\n")[2]
    assert headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert sorted(headers) == ["Content-Length", "Date", "Empty", "Set-Cookie", "Set-Cookie"]


@once
def test_under_the_servers_own_name_an_answer_is_no_page_and_is_not_kept(site):
    orders = dict.fromkeys(["Cache-Control", "CDN-Cache-Control", "Surrogate-Control"], "max-age=99")
    orders["X-Accel-Expires"] = "99"
    path = raw(OK + "".join(f"{name}: {value}\r\n" for name, value in orders.items()).encode() + b"\r\n")
    by_name = site("GET", path).expect(200).headers
    assert {name: by_name[name] for name in orders} == orders and "Content-Security-Policy" not in by_name
    by_headers = site.api("GET", path, headers=site.by_headers).expect(200).headers
    assert [field for field in by_headers.items() if field[0] in orders] == [("Cache-Control", "no-store")]
    assert by_headers["Content-Security-Policy"] == "sandbox"


@once
def test_a_strangers_body_is_not_held(cordon):
    server = Server(cordon)
    before = server.peak_mib()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(16)]
        for connection in connections:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 8000001\r\n\r\n" + b" " * 8000000)
        for connection in connections:
            connection.sendall(b" ")
            assert connection.recv(12).startswith(b"HTTP/1.1 200")
    assert SANITIZED or server.peak_mib() < before + 32


@once
def test_a_malformed_answer_is_a_502_or_a_broken_connection(site):
    for answer in [
        b"",
        b"SSH-2.0-OpenSSH\r\n",
        OK + b"Cut: short",
        OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        OK + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        OK + b"Transfer-Encoding: gzip\r\n\r\n",
        OK + b"A: b\rSet-Cookie: c\r\n\r\n",
        OK + b"A b: c\r\n\r\n",
        OK + b"A: %s\r\n\r\n" % (b"a" * 40000),
        OK + b"A: b\r\n" * 300 + b"\r\n",
        b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n",
    ]:
        site("POST", "/raw", body=answer).expect(502, "no valid answer")
    for answer in (OK + b"Content-Length: 9\r\n\r\nabc", CHUNKED + b"3\r\nabc\r\n", CHUNKED + b"3\r\nabc\r\nzz\r\n"):
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            site("POST", "/raw", body=answer)
    assert site("POST", "/raw", body=OK + b"A: %s\r\n\r\n" % (b"a" * 32000)).expect(200).headers["A"] == "a" * 32000


@once
def test_a_request_that_could_be_read_in_two_ways_is_refused(site):
    start = b"POST / HTTP/1.1\r\nHOST\r\nConnection: close\r\n"
    assert exchange(site, start + b"Content-Length: 1\r\n\r\na").startswith(b"HTTP/1.1 200")
    for request in [
        start + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        start + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        start + b"A: b\rContent-Length: 1\r\n\r\n",
        start + b"Content-Length : 1\r\n\r\na",
        start + b"Host: other\r\n\r\n",
        start.replace(b"/", b"/a b", 1) + b"\r\n",
        start.replace(b"POST", b"CONNECT") + b"\r\n",
    ]:
        assert exchange(site, request).startswith(b"HTTP/1.1 400"), request


def test_events_arrive_one_by_one(site):
    response = site.send("GET", "/events").getresponse()
    assert response.headers["Content-Type"] == "text/event-stream"
    for number in range(2):
        site("GET", "/release").expect(200)
        assert response.read(9) == b"data: %d\n\n" % number
    assert response.read() == b""


@once
def test_large_bodies_pass_in_constant_memory(site):
    before = site.api.server.peak_mib()
    sent = site("PUT", "/", body=itertools.repeat(bytes(1 << 20), 96)).json()
    assert sent["sha256"] == hashlib.sha256(bytes(96 << 20)).hexdigest()
    assert len(site("GET", "/zeros?96").body) == 96 << 20
    assert SANITIZED or site.api.server.peak_mib() < before + 24


@once
def test_a_server_may_answer_before_it_has_read_the_request(cordon):
    site = Site(Server(cordon, "--idle-timeout", "2s", "--max-upload", "80M").client())
    site("PUT", "/refuse", body=bytes(32 << 20)).expect(413, "too much")
    body = random.Random(1).randbytes(8 << 20)
    assert site("PUT", "/mirror", body=body).body == body
    site("PUT", "/mirror", body=bytes(64 << 20)).expect(502, "before it had read the request")
    site("PUT", "/deaf", body=bytes(64 << 20)).expect(504, "stopped reading")
    site("PUT", "/", body=bytes(81 << 20)).expect(413, "over the limit")


def test_a_client_that_leaves_closes_the_connection_inside(site):
    wait_for(lambda: site.others() == 0)
    before = site.api.server.descriptors()
    clients = [site.send("GET", "/silent"), site.send("GET", "/zeros?100000"), site.websocket()]
    assert echo(clients[2], b"ping") == b"ping"
    wait_for(lambda: site.others() == 3)
    for client in clients:
        client.close()
    wait_for(lambda: site.others() == 0, "the connections inside to end")
    wait_for(lambda: site.api.server.descriptors() <= before, "the server's descriptors to be closed")


@once
def test_a_quiet_websocket_stays_and_a_stalled_one_is_closed(cordon):
    site = Site(Server(cordon, "--idle-timeout", "1s").client())
    quiet, stalled = site.websocket(), site.websocket()
    with pytest.raises(ConnectionError):
        for _ in range(4096):
            stalled.sendall(b"\x82\xfe\xff\xff" + bytes(4 + 0xFFFF))
    assert echo(quiet, b"still here") == b"still here"


@once
def test_open_connections_end_with_the_token_the_sandbox_and_the_server(cordon):
    server = Server(cordon, "--idle-timeout", "1s")
    revoked, destroyed, left = (Site(server.client(name)) for name in "abc")
    sockets = [site.websocket() for site in (revoked, destroyed, left)]
    download = revoked.send("GET", "/zeros?100000").getresponse()
    cordon("token", "revoke", "a").ok()
    revoked("GET", "/").expect(403)
    revoked("GET", "/", headers=revoked.token | UPGRADE).expect(403)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        while download.read(1 << 20):
            pass
    assert sockets[0].recv(1) == b""
    destroyed.api("DELETE", destroyed.box).expect(204)
    assert sockets[1].recv(1) == b""
    waiting = left.send("GET", "/silent")
    assert echo(sockets[2], b"last") == b"last"
    server.stop()
    assert sockets[2].recv(1) == b""
    waiting.close()
    left.api = Client(Server(cordon), left.api.token)
    assert seen(left("GET", "/"))
