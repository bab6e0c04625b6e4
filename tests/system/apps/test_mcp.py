"""`cordon mcp`, through the official client and line by line."""

import json
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from support import need_program, wait_for
from support.mcp import Connection
from support.npm import npm_package
from support.sandboxes import Sleeper, keepers


def through_official_client(cordon, revision, calls, *flags):
    package = ("sdk", "1") if revision == "sdk" else ("client", "2")
    folder = npm_package(f"@modelcontextprotocol/{package[0]}", package[1])
    client = shutil.copytree(folder, cordon.root / "client", symlinks=True)
    script = shutil.copy(Path(__file__).parents[2] / "clients/mcp.mjs", cordon.root)
    server = [cordon.program, "mcp", *flags]
    seen = cordon.outside(need_program("node"), script, client, revision, json.dumps(calls), *server).ok().json()
    assert seen["errors"] == []
    return seen


def texts(answer):
    return [block["text"] for block in answer["content"]]


@pytest.mark.once
@pytest.mark.parametrize(("revision", "negotiated"), [("sdk", None), ("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_official_clients_work_in_a_staged_workspace(cordon, revision, negotiated):
    cordon.write("dot.gif", b"GIF89a\1\0\1\0\0\0\0;")
    calls = [
        ["write_file", {"path": "new/a.txt", "content": "hello\n"}],
        ["edit_file", {"path": "new/a.txt", "old_string": "he", "new_string": "hé"}],
        ["run_command", {"command": "tr a-z A-Z <new/a.txt >b.txt; cat; echo oops >&2; exit 3", "stdin": "in\n"}],
        ["read_file", {"path": "b.txt"}],
        ["list_directory", {"path": "new"}],
        ["search", {"pattern": "L+O"}],
        ["diff", {}],
        ["read_image", {"path": "dot.gif"}],
    ]
    seen = through_official_client(cordon, revision, calls, "--stage")
    answers = seen["answers"]
    assert seen.get("negotiated") == negotiated
    assert set(seen["tools"]) == {name for name, _ in calls} | {"read_output", "stop_command"}
    assert "no network" in seen["instructions"]
    assert [(texts(answer), answer["failed"]) for answer in answers[2:6]] == [
        (["in\n[stderr]\noops\n[exit status 3]\n"], True),
        (["HéLLO\n"], False),
        (["a.txt (7 bytes)\n"], False),
        (["b.txt:1:HéLLO\n"], False),
    ]
    assert "+++ b/b.txt\n" in texts(answers[6])[0] and "+héllo\n" in texts(answers[6])[0]
    assert answers[7]["content"] == [{"type": "image", "data": "R0lGODlhAQABAAAAADs=", "mimeType": "image/gif"}]
    assert not (cordon.workspace / "b.txt").exists()
    wait_for(lambda: not keepers(cordon), "the sandbox to end")


@pytest.mark.once
@pytest.mark.parametrize("revision", ["sdk", "2026-07-28"])
def test_a_command_outlives_the_official_client_s_timeout(cordon, revision):
    cordon.outside("mkfifo", "go").ok()
    calls = [
        ["run_command", {"command": "echo first; read line <go; echo $line"}, {"timeout": 100}],
        ["run_command", {"command": "echo last >go"}],
        ["read_output", {"id": 1}, {"progress": True}],
    ]
    timed_out, next_one, followed = through_official_client(cordon, revision, calls)["answers"]
    assert "timed out" in timed_out["error"]
    assert "left running, with the id 1" in texts(next_one)[1]
    assert texts(followed) == ["first\nlast\n[exit status 0]\n"]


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
    assert f"`cordon allow {cordon('list', '--json').json()[0]['id']} HOST`" in text
    connection.ask("tools/call", name="commit")
    assert connection.receive()["error"]["code"] == -32602


@pytest.mark.once
def test_every_denied_host_comes_with_its_remedy(cordon):
    text, _ = Connection(cordon, "--allow-host", "ok.test").call("run_command", command="getent hosts {a..f}.test")
    for name in "abcdef":
        assert re.search(rf"network denied: {name}.test.*tell the user: .*--allow-host {name}.test", text)


@pytest.mark.once
def test_a_command_that_runs_on_tells_of_its_denials(cordon):
    connection = Connection(cordon, "--allow-host", "ok.test")
    connection.run("getent hosts other.test; sleep 600", background=True, wait_seconds=0)
    wait_for(lambda: "--allow-host other.test" in connection.call("read_output", id=1, from_start=True)[0])
    assert "running" in connection.call("read_output")[0]


@pytest.mark.once
def test_no_answer_tells_whether_a_hidden_file_exists(cordon):
    connection = Connection(cordon)
    absent, _ = connection.call("run_command", command="cat ~/notes/todo")
    cordon.write(cordon.home / "notes/todo")
    assert connection.call("run_command", command="cat ~/notes/todo") == (absent, True)


def test_under_nested_the_diff_shows_what_has_yet_to_reach_the_workspace(cordon):
    connection = Connection(cordon, "--nested", revision="2025-11-25")
    assert "only when this session ends" in connection.initialized["instructions"]
    connection.run("echo new >file")
    assert "+new" in connection.call("diff")[0] and not (cordon.workspace / "file").exists()


@pytest.mark.once
def test_a_refused_write_and_a_refused_call_come_with_their_remedies(cordon):
    shown = cordon.mkdir(cordon.root / "shown")
    connection = Connection(cordon, "--read", shown)
    text, _ = connection.call("run_command", command=f"touch {shown}/a")
    assert re.search(rf"path denied: {shown}/a .*tell the user: --write {shown}", text)
    text, _ = connection.call("run_command", command=f"{need_program('unshare')} --user true")
    assert re.search("call denied: .*tell the user: --nested", text)


@pytest.mark.once
def test_the_instructions_name_what_the_user_has_let_in_and_no_secret(cordon):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(cordon.root / "s"))
        listener.listen()
        (cordon.root / "s").chmod(0o666)
        flags = ["--secret", "TOKEN@api.test", "--socket", cordon.root / "s", "--keep-home", "work"]
        connection = Connection(cordon, *flags, revision="2025-11-25", env={"TOKEN": "dummy-secret-value"})
    words = connection.initialized["instructions"]
    assert "TOKEN@api.test" in words and str(cordon.root / "s") in words and "home is kept" in words
    assert "dummy-secret" not in words and "no network" not in words


@pytest.mark.once
def test_no_answer_tells_whether_the_host_has_a_hidden_file(cordon):
    cordon.write(cordon.home / "here/notes", "dummy-secret")
    connection = Connection(cordon)

    def answers(name):
        path = str(cordon.home / name / "notes")
        calls = [
            connection.call("run_command", command=f"cat {path}"),
            connection.call("run_command", command=f"echo >>{path}"),
            connection.call("edit_file", path=path, old_string="a", new_string="b"),
            *(connection.call(tool, path=path) for tool in ["read_file", "read_image", "list_directory", "search"]),
        ]
        assert all(failed for _, failed in calls)
        return [text.replace(f"/{name}", "/NAME") for text, _ in calls]

    assert answers("here") == answers("gone")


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


@pytest.mark.once
def test_an_edit_is_a_step_and_the_shell_stands_in_no_undo_s_way(cordon):
    kept = cordon.write("kept", "old\n")
    connection = Connection(cordon)
    connection.run("mkdir made; cd made; export A=1")
    assert connection.call("diff")[0].startswith("[step") and ": mkdir made; cd made;" in connection.call("diff")[0]
    connection.call("edit_file", path="kept", old_string="old", new_string="new")
    assert "-old\n+new\n" in connection.call("diff")[0]
    assert not connection.call("undo")[1] and kept.read_text() == "old\n"
    assert not connection.call("undo")[1] and not (cordon.workspace / "made").exists()
    text, failed = connection.call("run_command", command="rm kept")
    assert failed and "nothing was run" in text and kept.exists()
    assert connection.run("echo $PWD $A") == f"{cordon.workspace} 1\n"
