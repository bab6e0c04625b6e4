"""Commands through E2B's real clients: a sandbox that ends beneath one, and input as a stream."""

import json
import struct

import pytest

from support.e2b import NEWEST_JS, OLDEST_JS

pytestmark = pytest.mark.once


@pytest.mark.parametrize("version", [NEWEST_JS, OLDEST_JS])
def test_a_command_whose_sandbox_ends_is_a_timeout_and_one_that_is_killed_is_not(e2b, version):
    script = """
        for (const end of [(box) => box.kill(), (box) => box.setTimeout(1)]) {
          const box = await Sandbox.create();
          const killed = await box.commands.run("sleep 600", { background: true });
          await killed.kill();
          await assert.rejects(killed.wait(), CommandExitError);
          await assert.rejects(box.commands.run("kill -9 $$"), CommandExitError);
          const command = await box.commands.run("sleep 600", { background: true, timeoutMs: 0 });
          const shell = await box.pty.create({ rows: 24, cols: 80, onData() {}, timeoutMs: 0 });
          let watchFailure;
          await box.files.watchDir("/tmp", () => {}, { onExit: (error) => (watchFailure = error), timeoutMs: 0 });
          await end(box);
          await assert.rejects(command.wait(), TimeoutError);
          await assert.rejects(shell.wait(), TimeoutError);
          await until(() => watchFailure);
          assert(watchFailure instanceof TimeoutError, watchFailure);
          await assert.rejects(box.files.read("a"), TimeoutError);
          await assert.rejects(box.files.list("/"), TimeoutError);
          assert.equal(await box.isRunning(), false);
        }
    """
    e2b.js(script, version=version)


def test_the_python_clients_say_that_the_sandbox_has_ended(e2b):
    e2b.py("""
        box = Sandbox.create()
        command = box.commands.run("sleep 600", background=True)
        box.kill()
        with raises(TimeoutException, "killed or reached its end of life"):
            command.wait()
        with raises(TimeoutException, "was not found"):
            box.commands.run("true")

        box = await AsyncSandbox.create()
        command = await box.commands.run("sleep 600", background=True)
        await box.set_timeout(1)
        with raises(TimeoutException, "killed or reached its end of life"):
            await command.wait()
    """)


def test_streamed_input_arrives_in_order_and_before_the_stream_ends(e2b):
    e2b.js("""
        const box = await Sandbox.create();
        const cat = await box.commands.run("cat", { background: true, stdin: true });
        const input = await box.commands.streamInput(cat.pid);
        await input.send("first ");
        await until(() => cat.stdout === "first ");
        const rest = Array.from({ length: 300 }, (_, number) => `${number},`.repeat(number * 4));
        for (const piece of rest) await input.send(piece);
        await input.close();
        await box.commands.closeStdin(cat.pid);
        assert.equal((await cat.wait()).stdout, "first " + rest.join(""));
        await assert.rejects((await box.commands.streamInput(cat.pid)).close(), NotFoundError);

        let shown = "";
        const shell = await box.pty.create({ rows: 24, cols: 80, onData: (bytes) => (shown += Buffer.from(bytes)) });
        const keys = await box.pty.streamInput(shell.pid);
        await keys.send("echo $((6 * 7))\\n");
        await until(() => shown.includes("42"));
        await keys.close();
    """)
    e2b.py("""
        import hashlib
        pieces = [bytes([number]) * 100_000 for number in range(120)]
        expected = hashlib.sha256(b"".join(pieces)).hexdigest()
        box = Sandbox.create()
        command = box.commands.run("sha256sum", background=True, stdin=True)
        box.commands.stream_input(command.pid, iter(pieces))
        box.commands.close_stdin(command.pid)
        equal(command.wait().stdout[:64], expected)
        with raises(NotFoundException):
            box.commands.stream_input(command.pid, [b"late"])
    """)


def test_a_malformed_stream_of_input_names_its_cause(e2b):
    inside = e2b.create()

    def frame(message):
        return struct.pack(">BI", 0, len(text := json.dumps(message).encode())) + text

    for body, words in [
        (frame({"data": {"input": {"stdin": ""}}}), "before any 'data'"),
        (frame({}), "needs one of"),
        (frame({"start": {"process": {"pid": 1}}}), "no such process"),
        (frame({"keepalive": {}}) + b"\0\0", "ends within a frame"),
        (struct.pack(">BI", 0, 2**32 - 1), "over the limit"),
    ]:
        assert words.encode() in e2b.envd("POST", "/process.Process/StreamInput", body=body, headers=inside).body


def test_git_through_the_client(e2b):
    e2b.js("""
        const box = await Sandbox.create();
        await box.git.init("origin", { bare: true, initialBranch: "main" });
        await box.git.clone("origin", { path: "work" });
        await box.git.configureUser("Test User", "user@example.com");
        await box.files.write("work/a.txt", "text");
        assert.equal((await box.git.status("work")).untrackedCount, 1);
        await box.git.add("work");
        await box.git.commit("work", "First");
        await box.git.push("work", { remote: "origin", branch: "main" });
        assert.equal(await sh(box, "git -C origin log --format='%an %s'"), "Test User First\\n");
    """)


def test_a_sandbox_that_was_asked_not_to_be_secure_works_and_is_secure(e2b):
    script = """
        const box = await Sandbox.create({ secure: false });
        await box.files.write("a", "text");
        const url = new URL(await box.downloadUrl("a"));
        assert.equal(await (await fetch(url)).text(), "text");
        url.searchParams.delete("signature");
        assert.equal((await fetch(url)).status, 401);
    """
    e2b.js(script, version=OLDEST_JS)
