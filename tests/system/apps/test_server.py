"""`cordon serve` and its native API. Every exchange is also checked against the OpenAPI file: see support/api.py."""

import base64
import concurrent.futures
import json
import os
import re
import socket
import stat

import pytest

from support import REPOSITORY, SANITIZED, need_program, wait_for
from support.api import Client, Server, operations
from support.sandboxes import Sleeper

once = pytest.mark.once


@pytest.fixture
def server(cordon):
    return Server(cordon, env={"SERVER_SECRET": "dummy-secret"})


@pytest.fixture
def api(server):
    return server.client()


def write_profile(cordon, name, text):
    cordon.write(cordon.home / f".config/cordon/profiles/{name}.yaml", f"id: {name}\nversion: 1\n{text}\n")


def test_the_specification_has_exactly_the_servers_routes():
    source = (REPOSITORY / "src/apps/server/routes.c").read_text().replace('SANDBOX "', '"/v1/sandboxes/*')
    source = source.replace("SANDBOX,", '"/v1/sandboxes/*",')
    rows = re.findall(r'\{ "(\w+)", "([^"]+)", DIALECT_(?:NATIVE|PUBLIC), \.handle = \w+(?:, "([^"]*)")?', source)
    served = {(method, path): set(query.split()) for method, path, query in rows}
    del served["PUT", "/template-uploads/*"]  # A signed URL of E2B's template builder.
    assert served == {(method, re.sub(r"\{\w+\}", "*", path)): query for method, path, _, query in operations()}


def test_a_sandbox_from_creation_to_destruction(api):
    box = api.create(options={"name": "work", "ttl": "10m", "env": {"A": "1"}}, metadata={"job": "7"})
    record = api("GET", "/v1/sandboxes/work").expect(200).json()
    assert (record["profile"], record["actor"], record["metadata"]) == ("base", "agt", {"job": "7"})
    script = 'echo "$PWD $HOME $(whoami) $A$B"; cat; printf "\\377\\0" >&2; exit 3'
    done = api.sh(box, script, env={"B": "2"}, stdin="in")
    assert done.output() == b"/home/user /home/user user 12\nin"
    assert (done.output("stderr"), done.result()["exit_code"]) == (b"\xff\0", 3)
    assert api("POST", f"{box}/execs", {"argv": ["no-such-program"]}).result()["exit_code"] == 127
    assert api.sh(box, "sleep 60", timeout="50ms").result()["outcome"] == "timeout"
    assert api("POST", f"{box}/extend", {"ttl": "1h"}).expect(200).json()["expires_at"] > record["expires_at"]
    api("DELETE", box).expect(204)
    api("DELETE", box).expect(204)
    api.sh(box, "true").expect(410, "destroyed")
    events = [line["event"] for line in api("GET", f"{box}/events").lines()]
    assert (events[-1]["event"], events[-1]["actor"]) == ("destroyed", "agt")
    assert api("GET", "/v1/events", after=events[-1]["sequence"]).lines() == []


@once
def test_the_base_profile_starts_without_cgroups(cordon):
    cordon.degrade("no-cgroups")
    api = Server(cordon).client()
    assert api.sh(api.create(), "echo a >b; cat ~/b").output() == b"a\n"


@once
def test_what_a_command_leaves_running_lives_on_and_can_write(api):
    box = api.create()
    api.sh(box, "(until [ -e go ]; do sleep 0.02; done; echo late; echo late >&2; touch survived) &").result()
    api.sh(box, "touch go")
    wait_for(lambda: api("GET", f"{box}/files/info", path="survived").status == 200)


@once
def test_detached_commands_take_input_signals_and_a_terminal(api):
    box = api.create()

    def detach(script, **request):
        return f"{box}/execs/" + api.sh(box, script, detach=True, **request).expect(201).json()["id"]

    cat = detach("cat", keep_stdin=True)
    api("POST", f"{cat}/input", {"text": "a"}).expect(204)
    api("POST", f"{cat}/input", {"base64": "Yg==", "close": True}).expect(204)
    assert api("GET", f"{cat}/logs", follow="true").output() == b"ab"
    shell = detach("read line; stty size", terminal={"rows": 24, "columns": 80})
    api("POST", f"{shell}/resize", {"rows": 30, "columns": 100}).expect(204)
    api("POST", f"{shell}/input", {"text": "\n"}).expect(204)
    assert b"30 100" in api("GET", f"{shell}/logs", follow="true").output()
    signalled, killed = detach("exec sleep 60"), detach("sleep 60")
    api("POST", f"{signalled}/signal", {"signal": 15}).expect(204)
    assert api("GET", f"{signalled}/logs", follow="true").result()["signal"] == 15
    api("DELETE", killed).expect(204)
    assert api("GET", f"{box}/execs").json()["execs"][-1]["result"]["outcome"] == "killed"
    chatty = detach("head -c 3000000 /dev/zero")
    api("GET", f"{chatty}/logs", follow="true")
    assert api("GET", f"{chatty}/logs").lines()[0]["type"] == "missed"


def test_files_go_in_and_out(api):
    box, content = api.create(), os.urandom(300_000)
    info = api("PUT", f"{box}/files", body=content, path="a b/é+.bin", mode="600").expect(200).json()
    assert (info["path"], info["size_bytes"], info["mode"]) == ("/home/user/a b/é+.bin", len(content), 0o600)
    api("POST", f"{box}/files/move", {"from": "a b/é+.bin", "to": "c/d"}).expect(204)
    assert api("GET", f"{box}/files", path="c/d").expect(200).body == content
    api("PUT", f"{box}/folders", path="c/e/f").expect(204)
    assert [entry["name"] for entry in api("GET", f"{box}/folders", path="c").json()["entries"]] == ["d", "e"]
    api("GET", f"{box}/files", path="c").expect(400)
    api("DELETE", f"{box}/files", path="c").expect(409)
    api("DELETE", f"{box}/files", path="c", recursive="true").expect(204)
    api("GET", f"{box}/files/info", path="c").expect(404)
    api("PUT", f"{box}/files", body=content, path="/usr/new").expect(403)


@once
def test_lists_come_in_pages(api):
    made = [api.create(metadata={"odd": str(number % 2)}).rpartition("/")[2] for number in range(3)]
    first = api("GET", "/v1/sandboxes", limit=2).json()
    second = api("GET", "/v1/sandboxes", limit=2, after=first["next"]).json()
    assert ([record["id"] for record in first["sandboxes"] + second["sandboxes"]], second["next"]) == (made, None)
    assert [each["id"] for each in api("GET", "/v1/sandboxes", metadata='{"odd":"1"}').json()["sandboxes"]] == made[1:2]
    assert 'cordon_sandboxes{state="ready"} 3\n' in api("GET", "/metrics").body.decode()
    api("GET", "/metrics").expect(200, 'cordon_http_requests_total{api="native",code="201"} 3\n')


@once
def test_a_receipt_can_be_verified_here_or_elsewhere(api, cordon):
    receipt = api.sh(api.create(), "echo signed", receipt=True).lines()[-1]["receipt"]
    assert api("POST", "/v1/receipts/verify", receipt).expect(200).json()["predicate"]
    key = cordon.write("key.pem", api("GET", "/v1/receipts/key").body)
    output = cordon.write("output", "signed\n")
    cordon("verify", cordon.write("receipt.json", json.dumps(receipt)), "--key", key, "--stdout", output).ok()
    forged = base64.b64encode(base64.b64decode(receipt["payload"]).replace(b"signed", b"forged")).decode()
    api("POST", "/v1/receipts/verify", receipt | {"payload": forged}).expect(400)


def test_no_caller_gets_a_kept_home_or_the_hosts_caches(api, cordon):
    for key, value in (("keep_home", "shared"), ("caches", "true")):
        write_profile(cordon, "own", f"{key}: {value}")
        api("POST", "/v1/sandboxes", {"profile": "own"}).expect(403, "keep_home or caches")
        api("POST", "/v1/sandboxes", {"options": {key: value}}).expect(403, key)


def test_a_profiles_folder_is_staged_and_only_an_operator_commits(server, api, cordon):
    write_profile(cordon, "project", f"workspace: {cordon.workspace}")
    box, other = api.create(profile="project"), api.create(profile="project")
    api.sh(box, "echo new >made")
    assert api.sh(other, "test -e made").result()["exit_code"] == 1
    api.sh(other, "touch unwanted")
    assert [change["path"] for change in api("GET", f"{box}/changes").json()["changes"]] == ["made"]
    api("GET", f"{box}/changes/diff").expect(200, "+new")
    for route in (box, f"{box}/changes", "/v1/sandboxes", "/v1/profiles", "/v1/capabilities", "/v1/events"):
        assert str(cordon.root).encode() not in api("GET", route).expect(200).body
    for each in (box, other):
        api("DELETE", each)
    api("POST", f"{box}/changes/commit", {}).expect(403, "operator")
    api("DELETE", f"{other}/changes").expect(204)
    assert not (cordon.workspace / "made").exists()
    server.client("boss", "--actor", "adm")("POST", f"{box}/changes/commit", {"paths": ["made"]}).expect(200)
    assert (cordon.workspace / "made").read_text() == "new\n" and not (cordon.workspace / "unwanted").exists()


@once
def test_not_even_an_operator_widens_a_sandbox_or_sees_the_hosts_own_runs(server, cordon):
    boss = server.client("boss", "--actor", "adm")
    cordon.start_sh("read line", flags=["--name", "by-hand"])
    wait_for(lambda: "by-hand" in cordon("list").stdout, "the run's record")
    for route in ("/v1/sandboxes", "/v1/events"):
        assert b"by-hand" not in boss("GET", route).expect(200).body
    boss("DELETE", "/v1/sandboxes/by-hand").expect(404)
    assert cordon("inspect", "by-hand", "--json").json()["state"] == "active"
    boss("POST", "/v1/sandboxes", {"profile": "base", "options": {"ask": True}}).expect(403, "ask")


@once
def test_a_caller_can_only_tighten_and_sees_nothing_of_the_server(api, cordon):
    for options in ({"read": ["/var"]}, {"workspace": "/"}, {"tier": "basic"}, {"mode": "disabled"}, {"net": "full"},
                    {"allow_host": ["example.test"]}, {"env": ["SERVER_SECRET"]}, {"empty_workspace": False},
                    {"home": "/var"}, {"policy": "/etc/passwd"}, {"actor": "adm"}, {"protect": ["file"]}):  # fmt: skip
        api("POST", "/v1/sandboxes", {"options": options}).expect(403, next(iter(options)))
    write_profile(cordon, "plain", "")
    write_profile(cordon, "relative", "write: [.]")
    api("POST", "/v1/sandboxes", {"profile": "relative"}).expect(403, "current project")
    api("POST", "/v1/sandboxes", {"profile": "absent"}).expect(404, "no profile")
    marker = cordon.write("marker", "in the server's directory")
    box = api.create(profile="plain", options={"open_files": 100})
    seen = api.sh(box, f"ulimit -n; ls -A; cat {marker} ~/.gitconfig; env | grep -c dummy-secret").output()
    assert seen == b"100\n0\n"
    api.sh(box, "true", env=["SERVER_SECRET"]).expect(400, "env")


@once
def test_a_token_is_needed_and_sees_only_its_own(server, api):
    box, stranger = api.create(), server.client("stranger", "--profile", "untrusted")
    Client(server, None)("GET", "/healthz").expect(200)
    for method, path, _, _ in operations():
        route = path.replace("/v1/sandboxes/{sandbox}", box).replace("{exec}", "1")
        for wrong in (None, api.token + "0") if path != "/healthz" else ():
            Client(server, wrong)(method, route).expect(401)
        if "{sandbox}" in path:
            stranger(method, route).expect(404, "there is no sandbox")
    assert stranger("GET", "/v1/sandboxes").json()["sandboxes"] == stranger("GET", "/v1/events").lines() == []
    assert [profile["id"] for profile in stranger("GET", "/v1/profiles").json()["profiles"]] == ["untrusted"]
    stranger("POST", "/v1/sandboxes", {}).expect(403, "may not use")
    assert server.client("boss", "--actor", "adm").sh(box, "echo in").output() == b"in\n"


@once
def test_tokens_are_stored_hashed_and_revocation_ends_their_streams(server, api, cordon):
    (stored,) = (cordon.state / "tokens").iterdir()
    assert api.token.partition("_")[2] not in stored.read_text() and stat.S_IMODE(stored.stat().st_mode) == 0o600
    (listed,) = cordon("token", "list", "--json").json()
    assert listed.keys() == {
        "schema_version",
        "id",
        "name",
        "actor",
        "profiles",
        "quota",
        "storage_bytes",
        "created_at",
    }
    for arguments in (["agent"], ["a b"], ["b", "--actor", "king"], ["b", "--quota", "x"], ["b", "--profile", "x"]):
        cordon("token", "create", *arguments).expect(125)
    box = api.create()
    stream = api.send("POST", f"{box}/execs", {"command": "while echo tick; do sleep 0.05; done"}).getresponse()
    cordon("token", "revoke", "agent").ok()
    assert json.loads(stream.read().splitlines()[-1])["error"]["code"] == "unauthorized"
    api("GET", box).expect(401)
    server.client("agent")("GET", box).expect(404)
    cordon("token", "revoke", "nobody").expect(125)


@once
def test_a_quota_holds_against_callers_at_once(server):
    api = server.client("few", "--quota", "3")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api("POST", "/v1/sandboxes", {}), range(8)))
    assert sorted(answer.status for answer in answers) == [201] * 3 + [429] * 5
    api("DELETE", "/v1/sandboxes/" + next(each.json()["id"] for each in answers if each.status == 201))
    api.create()


@once
def test_bad_requests_name_their_cause(cordon):
    api = Server(cordon, "--max-upload", "1M").client()
    box = api.create()
    for body, status, words in [
        (b"{", 400, "malformed JSON"),
        (b"[]", 400, "object"),
        (b'{"command": "a\\u0000"}', 400, "NUL"),
        (b'{"command": "\xff"}', 400, "malformed JSON"),
        (b'{"command": "a", "command": "b"}', 400, "duplicate"),
        (b'{"comand": "true"}', 400, "did you mean 'command'"),
        (b'{"argv": [1]}', 400, "array of text"),
        (b'{"argv": []}', 400, "no command"),
        (b'{"command": "true", "timeout": "soon"}', 400, "timeout"),
        (b'{"command": "true", "stdin_base64": "!"}', 400, "base64"),
        (b"[" * 100_000, 400, "nested"),
        (b'{"argv": [' + b'"",' * 100_000 + b'""]}', 413, "values"),
        (b" " * (9 << 20), 413, "8M"),
        (iter([b" " * (1 << 20)] * 9), 413, "8M"),
    ]:
        api("POST", f"{box}/execs", body=body).expect(status, words)
    assert api("GET", box).json()["state"] == "ready"
    assert api("POST", f"{box}/execs", body=b'\xef\xbb\xbf{\r\n"command": "echo a"}\r\n').output() == b"a\n"
    api("PUT", f"{box}/files", body=iter([bytes(1 << 20), b"x"]), path="large").expect(413, "1M")
    api("GET", f"{box}/files", path="large").expect(404)
    api("GET", f"{box}/files", path="a\0b").expect(400, "NUL")
    api("GET", "/v1/sandboxes", limt=1).expect(400, "limt")
    api("GET", "/v1/sandboxes", limit=0).expect(400, "limit")
    api("GET", "/v1/sandboxes", headers={"X-Long": "x" * 40_000}).expect(431)
    api("PATCH", "/v1/sandboxes").expect(405)
    api("GET", "/v1/nothing").expect(404)


@once
def test_a_client_that_vanishes_leaks_nothing(server):
    before = server.descriptors()
    api, sleeper = server.client(), Sleeper()
    box = api.create()
    api("PUT", f"{box}/files", body=b"old", path="file")
    held = [
        api.send("POST", f"{box}/execs", {"command": str(sleeper)}),
        api.send("PUT", f"{box}/files", body=b"half", headers={"Content-Length": "1000"}, path="file"),
        api.send("GET", "/v1/events", follow="true"),
    ]
    sleeper.await_count(1)
    for connection in held:
        connection.close()
    sleeper.await_count(0)
    wait_for(lambda: server.descriptors() == before, "the server to close everything")
    assert api.sh(box, "ls -A; cat file").output() == b"file\nold"


@once
def test_events_are_streamed_as_they_happen(api):
    stream = api.send("GET", "/v1/events", follow="true").getresponse()
    box = api.create()
    event = next(line["event"] for line in map(json.loads, stream) if line.get("event", {}).get("event") == "ready")
    assert box.endswith(event["sandbox_id"])


@once
def test_a_slow_reader_holds_the_command_up_and_loses_nothing(server, api):
    box, size = api.create(), 48 << 20
    script = f"touch started; yes | head -c {size}; touch ended"
    stream = api.send("POST", f"{box}/execs", {"command": script}).getresponse()
    wait_for(lambda: api("GET", f"{box}/files/info", path="started").status == 200)
    api("GET", f"{box}/files/info", path="ended").expect(404)
    assert sum(len(json.loads(line).get("text", "")) for line in stream) == size
    assert SANITIZED or server.peak_mib() < 32


@once
def test_idle_connections_are_closed_but_not_those_that_wait_for_a_command(cordon):
    server = Server(cordon, "--idle-timeout", "2s")
    api = server.client()
    with server.connect() as idle:
        assert api.sh(api.create(), "sleep 3; echo done").output() == b"done\n"
        assert idle.recv(1) == b""


@once
def test_connections_beyond_the_limit_are_not_served(cordon):
    server = Server(cordon, "--max-connections", "1")
    first = Client(server, None).send("GET", "/healthz")
    assert first.getresponse().read()
    with server.connect() as second, pytest.raises((ConnectionError, TimeoutError)):
        second.settimeout(1)
        second.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        if not second.recv(1):
            raise ConnectionAbortedError


def test_a_restart_loses_no_sandbox(cordon):
    first = Server(cordon, listen=None)
    assert first.url == f"unix:{cordon.state}/server.sock"
    assert "in use" in cordon("serve").expect(125).stderr
    api = first.client()
    box = api.create()
    api.sh(box, "echo kept >file")
    first.process.kill()
    first.process.wait()
    second = Server(cordon, listen=None)
    assert Client(second, api.token).sh(box, "cat file").output() == b"kept\n"
    second.stop()
    assert not (cordon.state / "server.sock").exists()


@once
def test_plain_http_beyond_loopback_takes_a_flag(cordon):
    assert "--allow-plain-http" in cordon("serve", "--listen", "0.0.0.0:0").expect(125).stderr
    for address in ("nowhere", "127.0.0.1:70000", "::1:80", "unix:"):
        cordon("serve", "--listen", address).expect(125)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cordon("serve", "--listen", f":{taken.getsockname()[1]}").expect(125).stderr


@once
def test_tls_with_a_given_certificate(cordon):
    cordon.outside(need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                   "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1",
                   "-keyout", "key.pem", "-out", "cert.pem").ok()  # fmt: skip
    assert "TLS" in cordon("serve", "--tls-cert", "key.pem", "--tls-key", "cert.pem").expect(125).stderr
    server = Server(cordon, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    curl = [need_program("curl"), "-fsS", "--cacert", "cert.pem", "-H", f"Authorization: Bearer {server.token()}"]
    made = cordon.outside(*curl, "-d", "{}", f"{server.url}/v1/sandboxes").json()
    done = cordon.outside(*curl, "-d", '{"command": "echo safe"}', f"{server.url}/v1/sandboxes/{made['id']}/execs")
    assert json.loads(done.ok().stdout.splitlines()[0])["text"] == "safe\n"


@once
def test_an_upload_that_is_partial_or_conditional_changes_nothing(api):
    files = api.create() + "/files"
    api("PUT", files, body="first line", path="f", headers={"Content-Range": "bytes 0-9/10"}).expect(200)
    for name, value in [
        ("Content-Range", "bytes 6-9/10"),
        ("Content-Range", "bytes 0-3/10"),
        ("Content-Range", "bytes 0-3/*"),
        ("If-None-Match", "*"),
        ("If-Match", '"1"'),
        ("If-Unmodified-Since", "Sat, 01 Jan 2000 00:00:00 GMT"),
    ]:
        api("PUT", files, body="line", path="f", headers={name: value}).expect(400, name)
    api("DELETE", files, path="f", headers={"If-Match": '"1"'}).expect(400)
    connected = api("POST", f"/sandboxes/{files.split('/')[3]}/connect", {"timeout": 60}).json()
    headers = {"E2b-Sandbox-Id": connected["sandboxID"], "X-Access-Token": connected["envdAccessToken"]}
    headers["Content-Type"] = "multipart/form-data; boundary=b"
    for header in ("Content-Range: bytes 6-9/10", "Content-Transfer-Encoding: base64"):
        body = f'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n{header}\r\n\r\nline\r\n--b--'
        Client(api.server, None)("POST", "/files", body=body, headers=headers).expect(400, "a whole file")
    assert api("GET", files, path="f").body == b"first line"


@once
def test_names_that_are_not_utf8_stay_apart_and_can_be_used(cordon, server):
    write_profile(cordon, "project", f"workspace: {cordon.workspace}")
    api = server.client("operator", "--actor", "adm")
    box = api.create(profile="project")
    spelt = {b"a\xfe": "a\ufffdxFE", b"a\xff": "a\ufffdxFF", "a\ufffd".encode(): "a\ufffd"}
    spelt["a\ufffdxFF".encode()] = "a\ufffdxEF\ufffdxBF\ufffdxBDxFF"
    for name in spelt:
        octal = "".join(f"\\{byte:03o}" for byte in name)
        api.sh(box, f"""d=d/$(printf '{octal}'); mkdir -p "$d"; printf {name.hex()} >"$d/f" """).result()
    listed = api("GET", f"{box}/folders", path="d").json()["entries"]
    assert sorted(entry["name"] for entry in listed) == sorted(spelt.values())
    for name, spelling in spelt.items():
        assert api("GET", f"{box}/files", path=f"d/{spelling}/f").body.decode() == name.hex()
        assert api.sh(box, "cat f", cwd=f"d/{spelling}").output().decode() == name.hex()
    api("DELETE", box).expect(204)
    changes = {change["path"] for change in api("GET", f"{box}/changes").json()["changes"]}
    assert {f"d/{spelling}/f" for spelling in spelt.values()} <= changes
    api("POST", f"{box}/changes/commit", {"paths": ["d/a\ufffdxFE"]}).expect(200)
    assert os.listdir(bytes(cordon.workspace / "d")) == [b"a\xfe"]
