"""`cordon mcp` under each revision of the protocol."""

import json

import pytest

from support import read_line
from support.mcp import Connection
from support.sandboxes import Sleeper

pytestmark = pytest.mark.once

PREFIX = "io.modelcontextprotocol/"
STATELESS = {PREFIX + "protocolVersion": "2026-07-28", PREFIX + "clientCapabilities": {}}


@pytest.mark.parametrize(
    ("asked", "given", "extras", "has_batches"),
    [
        ("2024-11-05", "2024-11-05", set(), False),
        ("2025-03-26", "2025-03-26", {"annotations"}, True),
        ("2025-06-18", "2025-06-18", {"annotations", "title"}, False),
        ("2025-11-25", "2025-11-25", {"annotations", "title"}, False),
        ("2026-07-28", "2025-11-25", {"annotations", "title"}, False),
        ("1999-01-01", "2025-11-25", {"annotations", "title"}, False),
    ],
)
def test_a_handshake_settles_the_revision_s_rules(cordon, asked, given, extras, has_batches):
    connection = Connection(cordon, revision=asked)
    assert connection.initialized["protocolVersion"] == given
    listed = connection.result(connection.ask("tools/list"))
    assert set(listed) == {"tools"} and set(listed["tools"][0]) == {"name", "description", "inputSchema"} | extras
    assert set(connection.result(connection.begin("list_directory"))) == {"content", "isError"}
    connection.send([connection.request("ping")])
    answer = connection.receive()
    if has_batches:
        assert answer == [{"jsonrpc": "2.0", "id": connection.last_id, "result": {}}]
    else:
        assert answer["error"]["code"] == -32600 and ("id" in answer) == (given < "2025-11-25")


def test_the_stateless_revision_needs_no_handshake(cordon):
    connection = Connection(cordon)
    found, listed, called = (
        connection.result(connection.ask(method, _meta=STATELESS, **params))
        for method, params in [("server/discover", {}), ("tools/list", {}), ("tools/call", {"name": "list_directory"})]
    )
    assert found["supportedVersions"][0] == "2026-07-28" and "sandbox" in found["instructions"]
    for result in (found, listed, called):
        assert result["resultType"] == "complete" and result["_meta"][PREFIX + "serverInfo"]["name"] == "cordon"
    assert all(result["ttlMs"] == 0 and result["cacheScope"] == "private" for result in (found, listed))
    changing = {tool["name"] for tool in listed["tools"] if not tool["annotations"]["readOnlyHint"]}
    assert changing == {"run_command", "stop_command", "write_file", "edit_file", "undo"}
    for method, meta, code in [
        ("ping", STATELESS, -32601),
        ("server/discover", {}, -32602),
        ("tools/list", {PREFIX + "protocolVersion": "2026-07-28"}, -32602),
        ("tools/list", {PREFIX + "clientCapabilities": {}}, -32602),
        ("tools/list", STATELESS | {PREFIX + "protocolVersion": "2099-01-01"}, -32022),
    ]:
        connection.ask(method, _meta=meta)
        error = connection.receive()["error"]
        assert error["code"] == code, (method, meta)
    assert error["data"] == {"supported": found["supportedVersions"], "requested": "2099-01-01"}
    asked = connection.ask("subscriptions/listen", _meta=STATELESS, notifications={"toolsListChanged": True})
    assert connection.receive()["params"] == {"_meta": {PREFIX + "subscriptionId": asked}, "notifications": {}}
    assert connection.result(asked)["_meta"][PREFIX + "subscriptionId"] == asked


def test_a_batch_is_answered_as_one_without_what_was_cancelled(cordon):
    connection = Connection(cordon, revision="2025-03-26")
    sleeper = Sleeper()
    slow, quick = (
        connection.request("tools/call", name="run_command", arguments={"command": command})
        for command in (str(sleeper), 'echo "],["')
    )
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    handshake = connection.request("initialize")
    connection.send([slow, notification, quick, 7, handshake])
    sleeper.await_count(1)
    connection.send([notification])
    connection.notify("notifications/cancelled", requestId=float(slow["id"]))
    answers = {answer["id"]: answer for answer in connection.receive()}
    assert set(answers) == {quick["id"], None, handshake["id"]}
    assert answers[quick["id"]]["result"]["content"][0]["text"] == "],[\n"
    assert answers[None]["error"]["code"] == answers[handshake["id"]]["error"]["code"] == -32600
    for line, code in [([], -32600), ([notification] * 101, -32600), (b'[{"id": 1},\n', -32700)]:
        connection.send(line)
        assert connection.receive()["error"]["code"] == code


@pytest.mark.parametrize("spelling", [b'"\\ud83d"', b"123456789012345678901234567890", b"7.0", b'"a\\u0000\\"}"', b"0"])
def test_an_id_comes_back_as_it_was_spelt(cordon, spelling):
    connection = Connection(cordon)
    connection.send(b'{"jsonrpc": "2.0", "params": {"id": 5}, "id" : %s , "method": "ping"}\n' % spelling)
    line = read_line(connection.process.stdout)
    assert json.loads(line)["id"] == json.loads(spelling)


def test_a_message_that_cannot_be_read_is_refused_under_its_id(cordon):
    connection = Connection(cordon)
    for value in [b'"\xff"', b"1e999", b"[" * 5000 + b"]" * 5000, b'"%s"' % (b"}" * (17 << 20))]:
        connection.send(b'{"method": "ping", "params": {"a": %s}, "jsonrpc": "2.0", "id": 9}\n' % value)
        answer = connection.receive()
        assert answer["id"] == 9 and "error" in answer


def test_half_of_a_surrogate_pair_becomes_a_replacement_character(cordon):
    text, failed = Connection(cordon).call("write_file", path="a", content="\ud83d 😀 \ude00\ud83d\\ud83d")
    assert not failed and "U+FFFD" in text
    assert (cordon.workspace / "a").read_text() == "\ufffd 😀 \ufffd\ufffd\\ud83d"


def test_a_whole_number_may_be_written_as_a_fraction(cordon):
    cordon.write("a", "0123")
    connection = Connection(cordon)
    assert connection.run("echo ok", timeout_seconds=30.0, wait_seconds=None) == "ok\n"
    assert connection.call("read_file", path="a", offset=2.0) == ("23", False)
    assert "timeout" in connection.call("run_command", command=str(Sleeper()), timeout_seconds=1.0)[0]
    for bad in [0.5, -1, 1e300, "3", True]:
        text, failed = connection.call("read_file", path="a", offset=bad)
        assert failed and "whole number" in text


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-11-25"])
def test_progress_brings_the_output_so_far_and_the_answer_all_of_it(cordon, revision):
    cordon.outside("mkfifo", "go", "end").ok()
    connection = Connection(cordon, revision=revision)
    arguments = {"command": r"printf 'one \303'; read a <go; printf '\251'; read a <end; echo"}
    asked = connection.ask("tools/call", name="run_command", arguments=arguments, _meta={"progressToken": "t"})
    last = 0
    for expected, fifo in [("one ", "go"), ("é", "end")]:
        note = next(n for n in iter(connection.receive, None) if "still running" not in n["params"].get("message", ""))
        assert note["method"] == "notifications/progress" and note["params"]["progressToken"] == "t"
        assert note["params"].get("message") == (expected if revision > "2025" else None)
        assert note["params"]["progress"] > last
        last = note["params"]["progress"]
        (cordon.workspace / fifo).write_text("\n")
    assert connection.answer(asked) == ("one é\n", False)
