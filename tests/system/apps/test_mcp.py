"""`cordon mcp`, through the official client and line by line."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from support import need_program, read_line, wait_for
from support.npm import npm_package
from support.sandboxes import Sleeper, keepers


class Connection:
    def __init__(self, cordon, *flags):
        self.process = cordon.start("mcp", *flags, bufsize=0)
        self.last_id = 0

    def send(self, line):
        data = memoryview(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")
        while data:
            data = data[self.process.stdin.write(data) :]

    def receive(self):
        return json.loads(read_line(self.process.stdout))

    def ask(self, method, **params):
        self.last_id += 1
        self.send({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
        return self.last_id

    def call(self, tool, **arguments):
        self.ask("tools/call", name=tool, arguments=arguments)
        result = self.receive()["result"]
        return result["content"][0]["text"], result["isError"]


def test_the_official_client_works_in_a_staged_workspace(cordon):
    sdk = cordon.root / "sdk"
    shutil.copytree(npm_package("@modelcontextprotocol/sdk", "1"), sdk, symlinks=True)
    script = shutil.copy(Path(__file__).parents[2] / "clients/mcp.mjs", cordon.root)
    calls = [
        ["write_file", {"path": "new/a.txt", "content": "héllo\n"}],
        ["run_command", {"command": "tr a-z A-Z <new/a.txt >b.txt; cat; echo oops >&2; exit 3", "stdin": "in\n"}],
        ["read_file", {"path": "b.txt"}],
        ["list_directory", {"path": "new"}],
        ["diff", {}],
    ]
    seen = cordon.outside(need_program("node"), script, sdk, json.dumps(calls), cordon.program, "mcp", "--stage")
    seen = seen.ok().json()
    assert seen["tools"] == ["run_command", "read_file", "write_file", "list_directory", "diff"]
    assert "no network" in seen["instructions"]
    assert seen["answers"][1:4] == [
        {"text": "in\n[stderr]\noops\n[exit status 3]\n", "failed": True},
        {"text": "HéLLO\n", "failed": False},
        {"text": "a.txt (7 bytes)\n", "failed": False},
    ]
    assert "+++ b/b.txt\n" in seen["answers"][4]["text"]
    assert not (cordon.workspace / "b.txt").exists()
    wait_for(lambda: not keepers(cordon), "the sandbox to end")


@pytest.mark.once
@pytest.mark.parametrize("way", ["close", signal.SIGTERM, signal.SIGKILL])
def test_the_sandbox_goes_with_the_client(cordon, way):
    connection = Connection(cordon)
    sleeper = Sleeper()
    connection.call("run_command", command=f"{sleeper} >/dev/null 2>&1 &")
    sleeper.await_count(1)
    if way == "close":
        connection.process.stdin.close()
    else:
        connection.process.send_signal(way)
    sleeper.await_count(0)
    wait_for(lambda: cordon("list", "--json").ok().json() == [], "the record to end")


@pytest.mark.once
def test_the_model_cannot_widen_the_policy_and_is_told_why(cordon):
    secret = cordon.write(cordon.home / "notes", "dummy-secret")
    connection = Connection(cordon, "--allow-host", "ok.test")
    text, failed = connection.call("run_command", command="true", write=["/"])
    assert failed and "no argument 'write'" in text
    text, failed = connection.call("read_file", path=str(secret))
    assert failed and "dummy-secret" not in text and "policy" in text
    text, failed = connection.call("write_file", path=".git/hooks/pre-commit", content="x")
    assert not failed and "held: .git/hooks/pre-commit" in text
    text, failed = connection.call("run_command", command="touch /usr/x")
    assert failed and "System files are read-only" in text
    text, failed = connection.call("run_command", command="getent hosts other.test")
    assert failed and "network denied: other.test" in text and "only these hosts: ok.test" in text
    connection.ask("tools/call", name="commit")
    assert connection.receive()["error"]["code"] == -32602


@pytest.mark.once
def test_long_output_is_cut_and_says_so(cordon):
    connection = Connection(cordon)
    text, failed = connection.call("run_command", command="seq 3000000 | tee big")
    assert not failed and len(text) < 34000
    assert text.startswith("1\n2\n") and text.endswith("\n3000000\n") and "of 22888896 bytes left out" in text
    text, _ = connection.call("read_file", path="big")
    assert text.endswith("[truncated: the file goes on at offset 65536]\n")
    assert connection.call("read_file", path="big", offset=22888888) == ("3000000\n", False)
    assert connection.call("run_command", command=r"printf '\377\0'") == ("\ufffd\0\n", False)


@pytest.mark.once
def test_a_running_command_holds_nothing_up_and_can_be_cancelled_or_time_out(cordon):
    connection = Connection(cordon)
    sleeper = Sleeper()
    slow = connection.ask("tools/call", name="run_command", arguments={"command": str(sleeper)})
    sleeper.await_count(1)
    assert connection.call("run_command", command="echo quick") == ("quick\n", False)
    connection.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}})
    sleeper.await_count(0)
    text, failed = connection.call("run_command", command=str(sleeper), timeout_seconds=1)
    assert failed and "timeout" in text and "[exit status 124]" in text


@pytest.mark.once
def test_malformed_messages_get_an_error_and_the_connection_lives(cordon):
    connection = Connection(cordon)
    for line, code in [
        (b"{nope\n", -32700),
        (b"[" * 100000 + b"\n", -32700),
        (b"[]\n", -32600),
        (b'{"id": 1, "method": "ping"}\n', -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "ping"}\n', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "other"}\n', -32601),
        (b" " * (17 << 20) + b"\n", -32600),
    ]:
        connection.send(line)
        assert connection.receive()["error"]["code"] == code, line[:60]
    connection.send(b'\r\n\xef\xbb\xbf{"jsonrpc": "2.0", "id": "a", "method": "ping"}\r\n')
    assert connection.receive() == {"jsonrpc": "2.0", "id": "a", "result": {}}
    assert connection.call("run_command", command="echo a\0b") == ("'command' cannot hold a NUL", True)
    assert connection.call("run_command") == ("'command' is required", True)


@pytest.mark.once
def test_bytes_that_are_not_utf8_are_never_mended_in_a_file_or_its_name(cordon):
    cordon.write("d/a\udcfe", "one")
    cordon.write("d/a\udcff", b"caf\xe9 au lait")
    connection = Connection(cordon)
    assert connection.call("list_directory", path="d")[0] == "a\ufffdxFE (3 bytes)\na\ufffdxFF (12 bytes)\n"
    assert connection.call("read_file", path="d/a\ufffdxFE") == ("one", False)
    text, failed = connection.call("read_file", path="d/a\ufffdxFF")
    assert failed and "not text in UTF-8" in text


@pytest.mark.once
def test_an_agent_sees_and_undoes_its_own_steps_from_the_last_one_back(cordon):
    kept = cordon.write("kept", "old\n")
    users = cordon.run("touch", "users").ok().result["step"]
    connection = Connection(cordon)
    connection.call("write_file", path="kept", content="new\n")
    text, failed = connection.call("diff")
    assert not failed and "-old\n+new\n" in text
    first = text.split()[1].rstrip(",")
    connection.call("run_command", command="rm kept")
    for tool, step in [("diff", users), ("undo", users), ("undo", first)]:
        assert connection.call(tool, step=step)[1]
    redo = connection.call("undo")[0].split()[-1].rstrip(".")
    assert kept.read_text() == "new\n"
    assert not connection.call("undo", step=redo)[1] and not kept.exists()
    assert not connection.call("undo")[1] and not connection.call("undo")[1]
    assert kept.read_text() == "old\n"
    assert connection.call("undo")[1] and (cordon.workspace / "users").exists()


@pytest.mark.once
def test_an_agent_s_undo_applies_no_held_file_and_overwrites_nothing_of_the_user_s(cordon):
    connection = Connection(cordon)
    text, _ = connection.call("run_command", command="echo planted >.mcp.json; echo agent >both")
    assert "held: .mcp.json" in text
    committed = cordon("commit", "--json").json()["step"]
    taken_back = cordon("undo", committed, "--json").json()["step"]
    assert connection.call("undo", step=taken_back)[1]
    both = cordon.write("both", "the user's own\n")
    assert connection.call("undo")[1] and connection.call("undo", force="true")[1]
    assert both.read_text() == "the user's own\n" and not (cordon.workspace / ".mcp.json").exists()


@pytest.mark.once
def test_an_agent_cannot_undo_beside_a_process_or_a_step_that_overlapped(cordon):
    connection = Connection(cordon)
    cordon.outside("mkfifo", "go").ok()
    connection.call("run_command", command="touch a; (read line <go; touch c) >/dev/null 2>&1 &")
    connection.call("run_command", command="touch b")
    assert "still running" in connection.call("undo")[0]
    (cordon.workspace / "go").write_text("\n")
    wait_for(lambda: "at the same time" in connection.call("undo")[0], "the process to end")
    assert (cordon.workspace / "b").exists()
