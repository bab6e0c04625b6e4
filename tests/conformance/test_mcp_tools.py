"""MCP's shell, background commands, edits and searches, on every provider."""

from support import wait_for
from support.mcp import Connection


def test_an_agent_s_tools_work_together(box):
    connection = Connection(box, *box.flags)
    connection.run("mkdir sub && cd sub && export WORD='one two' && echo old >file")
    assert connection.run('echo "${PWD##*/} $WORD"') == "sub one two\n"
    assert not connection.call("edit_file", path="sub/file", old_string="old", new_string="new")[1]
    assert connection.call("search", pattern="ne+w", glob="fil*") == ("sub/file:1:new\n", False)
    assert "the id 3" in connection.run("cat file; sleep 600", background=True, wait_seconds=0)
    wait_for(lambda: "new\n" in connection.call("read_output", id=3, wait_seconds=0)[0], "the log")
    assert connection.call("stop_command", id=3) == ("[stopped]\n", False)
    connection.process.stdin.close()
    assert connection.process.wait(timeout=120) == 0
