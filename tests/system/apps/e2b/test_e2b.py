"""The E2B protocol: through the real client, and on the wire for what that client never sends."""

import json
import struct

import pytest

from support.api import Client, Server
from support.e2b import NEWEST_JS, NEWEST_PYTHON, OLDEST_JS, OLDEST_PYTHON

SCENARIOS = ["commands", "background", "terminal", "files", "watching", "refusals", "lifetime"]
once = pytest.mark.once


@pytest.fixture
def server(cordon):
    return Server(cordon)


@pytest.fixture
def api(server):
    return server.client("program", "--e2b")


def create(api, **request):
    """Returns the headers that lead into the new sandbox."""
    made = api("POST", "/v2/sandboxes", {"templateID": "base"} | request).expect(201).json()
    return {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}


@pytest.mark.parametrize("version", [NEWEST_JS, OLDEST_JS])
def test_the_javascript_client(plain_e2b, version):
    assert plain_e2b.js_file("e2b.cjs", version=version, timeout=300).split() == SCENARIOS


@once
@pytest.mark.parametrize("version", [NEWEST_PYTHON, OLDEST_PYTHON])
def test_the_python_client(e2b, version):
    script = """
        with Sandbox.create() as box:
            box.files.write("main.py", "print(6 * 7)")
            print(sh(box, "python3 main.py"))
        async with await AsyncSandbox.create(envs={"WORD": given["word"]}) as box:
            print((await box.commands.run("echo $WORD")).stdout)
    """
    assert e2b.py(script, version=version, word="é").split() == ["42", "é"]


@once
def test_clients_at_once_do_not_get_in_each_others_way(e2b):
    report = json.loads(e2b.js_file("e2b_rounds.cjs", "16", "1"))
    assert (report["errors"], len(report["times_ms"])) == ([], 16)


@once
def test_the_guides_example(e2b):
    script = """
        const sandbox = await Sandbox.create();
        await sandbox.files.write("main.py", "print(6 * 7)");
        console.log((await sandbox.commands.run("python3 main.py")).stdout);
        await sandbox.kill();
    """
    assert e2b.js(script).split() == ["42"]
    assert e2b.api("GET", "/v2/sandboxes").json() == []


@once
def test_an_access_token_opens_one_sandbox_until_its_token_is_revoked(server, api, cordon):
    first, second, envd = create(api), create(api), Client(server, None)
    envd("GET", "/health", headers=first).expect(204)
    envd("GET", "/health").expect(401)
    for wrong in (second["X-Access-Token"], api.token, "../" * 30):
        envd("GET", "/health", headers=first | {"X-Access-Token": wrong}).expect(401)
    Client(server, first["X-Access-Token"])("GET", "/v2/sandboxes").expect(401)
    stranger = server.client("stranger", "--e2b")
    for method, action in (("GET", ""), ("DELETE", ""), ("POST", "/connect"), ("POST", "/timeout")):
        assert stranger(method, f"/sandboxes/{first['E2b-Sandbox-Id']}{action}").expect(404).json()["code"] == 404
    cordon("token", "revoke", "program").ok()
    envd("GET", "/health", headers=first).expect(401)


@once
def test_options_that_cannot_be_met_are_refused(api):
    api("POST", "/v2/sandboxes", {"templateID": "base", "allow_internet_access": True}).expect(403, "no network")
    for option in ({"iam": {}}, {"network": {"unknown": True}}):
        api("POST", "/v2/sandboxes", {"templateID": "base"} | option).expect(400)


@once
def test_malformed_frames_and_uploads_name_their_cause_and_change_nothing(server, api):
    inside, envd = create(api), Client(server, None)
    start = b'{"process": {"cmd": "touch", "args": ["ran"]}}'
    for body, words in [
        (b"\0\0", "shorter"),
        (struct.pack(">BI", 0, 2**32 - 1) + start, "announces"),
        (struct.pack(">BI", 0, len(start)) + start + b"more", "announces"),
        (struct.pack(">BI", 1, len(start)) + start, "compressed"),
        (struct.pack(">BI", 0, 1) + b"{", "malformed JSON"),
    ]:
        envd("POST", "/process.Process/Start", body=body, headers=inside).expect(400, words)
    form = inside | {"Content-Type": "multipart/form-data; boundary=edge"}
    part = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="new"\r\n\r\n' + b"data" * 100
    envd("POST", "/files", body=part, headers=form).expect(400, "closing boundary")
    envd("POST", "/files", body=part.replace(b'"file"', b'"other"'), headers=form).expect(400, "named 'file'")
    envd("POST", "/files", body=part, headers=form | {"Content-Encoding": "br"}).expect(415)
    envd("POST", "/filesystem.Filesystem/Unknown", {}, headers=inside).expect(501)
    assert envd("POST", "/filesystem.Filesystem/ListDir", {}, headers=inside).json() == {"entries": []}
    envd("POST", "/files", body=b"raw", headers=inside | {"Content-Type": "application/octet-stream"}, path="new")
    assert envd("GET", "/files", headers=inside, path="new").body == b"raw"
