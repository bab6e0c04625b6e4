"""python_cases.py CASE: uses the package as a program would, in a scratch work tree. mypy checks it too.

A `case_` succeeds or raises. A `stuck_` waits for a command that makes the file `started`, and is then signalled.
"""

import asyncio
import concurrent.futures
import contextlib
import errno
import gc
import inspect
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Coroutine, Iterator
from datetime import timedelta
from pathlib import Path

import cordon
from cordon import aio

BINARY = bytes(range(256)) * 4096
FOREVER = "touch started; exec sleep 1000"


@contextlib.contextmanager
def raises(kind: type[BaseException], *parts: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert all(part in str(error) for part in parts), str(error)
    else:
        raise AssertionError(f"no {kind.__name__}")


def wait_for(condition: Callable[[], object]) -> None:
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("the condition never held")


def slow_profile() -> str:
    path = Path.home() / ".config/cordon/profiles/slow.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(f'schema_version: 1\nid: slow\nversion: 1.0.0\nsetup: [[sh, -c, "{FOREVER}"]]\n')
    return "slow"


def sleepers(sandbox: cordon.Sandbox) -> int:
    return sandbox.exec("cat /proc/[0-9]*/comm", shell=True).stdout.split().count("sleep")


def case_run_gives_exact_output_and_status() -> None:
    result = cordon.run(["sh", "-c", "cat; echo oops >&2; exit 3"], input=BINARY)
    assert (result.stdout_bytes, result.stderr, result.returncode, result.ok) == (BINARY, "oops\n", 3, False)
    assert (result.outcome, result.report["tier"]) == ("exited", "process")
    words = ["a b", "", "$x", "\n", "--help", os.fsdecode(b"caf\xe9")]
    assert cordon.run(["printf", "%s|", *words]).stdout_bytes == b"a b||$x|\n|--help|caf\xe9|"
    assert cordon.run("echo 1; echo 2 >&2; echo 3", shell=True, stderr=subprocess.STDOUT).stdout == "1\n2\n3\n"
    assert cordon.run("no-such-program", shell=True).returncode == 127
    with open("out", "w") as file:
        file.write("first\n")
        assert cordon.run("echo second; echo lost >&2", shell=True, stdout=file, stderr=cordon.DEVNULL).stderr == ""
    assert Path("out").read_text() == "first\nsecond\n"


def case_options_reach_the_policy() -> None:
    outside = Path.home() / "notes"
    outside.write_text("mine")
    assert not cordon.run(["cat", outside]).ok
    assert cordon.run(["cat", outside], read=outside).stdout == "mine"
    os.environ["PASSED"] = "yours"
    shown = cordon.run("echo $A $PASSED; umask", shell=True, env={"A": "x=y", "PASSED": None}, umask=0o27, read=None)
    assert shown.stdout == "x=y yours\n0027\n"
    assert cordon.run(["true"], allow_command=["true"]).ok
    with raises(cordon.CordonError, "allow"):
        cordon.run(["true"], allow_command=[])
    with cordon.Sandbox(ttl=timedelta(minutes=2), name="work", metadata={"job": 7}, timeout=1e3) as sandbox:
        assert [record["id"] for record in cordon.sandboxes(metadata={"job": 7})] == [sandbox.id]
        assert cordon.sandboxes(metadata={"job": 8}) == []
        with cordon.Sandbox.open("work") as again:
            assert again.exec("pwd; echo $B", shell=True, cwd="/tmp", env={"B": "b"}).stdout == "/tmp\nb\n"
        before = sandbox.inspect()["expires_at"]
        sandbox.extend(3600)
        assert sandbox.inspect()["expires_at"] > before
    assert "native" in str(cordon.doctor()) and str(outside) in str(cordon.explain(outside, read=[outside]))


def case_bad_input_runs_nothing() -> None:
    touch = ["touch", "ran"]
    with raises(TypeError, "did you mean allow_host="):
        cordon.run(touch, alow_host="example.com")  # type: ignore[call-arg]
    with raises(TypeError, "stdout_bytes"):
        cordon.run(touch, text=True)  # type: ignore[call-arg]
    with raises(TypeError, "only for Sandbox()"):
        cordon.run(touch, ttl=5)  # type: ignore[call-arg]
    with raises(TypeError, "workspace="):
        cordon.run(touch, workspace=True)  # type: ignore[arg-type]
    with raises(TypeError, "stdout="):
        cordon.run(touch, stdout=False)  # Which is no descriptor 0.
    with raises(cordon.InvalidError, "memory", "512M"):
        cordon.run(touch, memory="lots")
    with raises(cordon.InvalidError, "timeout"):
        cordon.run(touch, timeout=0)
    with raises(ValueError, "NUL"):
        cordon.run(["touch", "ran\0x"])
    with raises(cordon.InvalidError, "'='"):
        cordon.run(touch, env={"A=B": "c"})
    with raises(cordon.InvalidError, "shell=True"):
        cordon.run("touch ran")
    with raises(cordon.InvalidError, "no command"):
        cordon.run([])
    with raises(cordon.RefusedError):
        cordon.run(touch, mode="strict", net="full")
    with raises(cordon.NotFoundError, "nobody"):
        cordon.Sandbox.open("nobody")
    with cordon.Sandbox(name="one") as sandbox:
        with raises(cordon.ConflictError, "one"):
            cordon.Sandbox(name="one")
        with raises(TypeError, "whole sandbox"):
            sandbox.exec(touch, memory="1G")  # type: ignore[call-arg]
    with raises(cordon.GoneError, sandbox.id):
        sandbox.exec(touch)
    assert not os.path.exists("ran")


def case_failures_and_timeouts_raise_with_the_result() -> None:
    with raises(cordon.CommandError, "status 1", "denied: ", "write in the workspace", "\\x1b"):
        cordon.run("printf '\\033[2J' >&2; touch ../beside", shell=True, check=True)
    with raises(FileNotFoundError, "no-such-program", "not found"):
        cordon.run("no-such-program")
    with raises(cordon.CommandError, "output_limit"):
        cordon.run("yes", max_output="1K")
    with cordon.Sandbox() as sandbox:
        with raises(cordon.CommandError, "working directory"):
            sandbox.exec("true", cwd="/absent")
        try:
            sandbox.exec("echo early; sleep 1000", shell=True, timeout=1.5)
        except cordon.CommandTimeoutError as error:
            assert (error.result.stdout, error.result.returncode) == ("early\n", 124)
        else:
            raise AssertionError("no timeout")
        assert sleepers(sandbox) == 0
        assert sandbox.exec("kill -9 $$", shell=True).returncode == 137
        threading.Thread(target=lambda: (wait_for(Path("started").exists), sandbox.extend(0.001))).start()  # type: ignore[func-returns-value]
        with raises(cordon.CommandError, "expired"):
            sandbox.exec(FOREVER, shell=True)


def case_a_process_streams_and_takes_signals() -> None:
    script = "trap 'echo bye; exit 7' TERM; read a; echo got $a; echo note >&2; while :; do sleep 0.05; done"
    with cordon.Sandbox() as sandbox:
        with sandbox.spawn(script, shell=True, stdin=cordon.PIPE, stdout=cordon.PIPE) as process:
            process.stdin.write("é\n".encode())
            lines = process.lines()
            assert next(lines) == "got é\n" and process.poll() is None
            with raises(TimeoutError):
                process.wait(0.01)
            with raises(cordon.InvalidError, "stderr=cordon.PIPE"):
                process.stderr.read()
            process.terminate()
            assert list(lines) == ["bye\n"]
            assert (process.wait().returncode, process.wait().stderr) == (7, "note\n")
        process.kill()
        with raises(KeyError), sandbox.spawn(["yes"], stdout=cordon.PIPE) as unread:
            unread.stdout.read(1)
            raise KeyError
        assert not unread.wait().ok
        with sandbox.spawn("sleep 1000 & echo done", shell=True, stdout=cordon.PIPE) as parent:
            assert parent.stdout.read() == b"done\n"
    with cordon.spawn(["tee", "copy"], stdin=cordon.PIPE, stdout=cordon.DEVNULL) as tee:
        tee.stdin.write(BINARY)
    assert Path("copy").read_bytes() == BINARY
    with cordon.spawn("stty size; read a; stty size", shell=True, terminal=(30, 100)) as terminal:
        assert terminal.stdout.readline() == b"30 100\r\n"
        terminal.stdin.write(b"\n")
        assert terminal.stdout.read().endswith(b"30 100\r\n")


def case_files() -> None:
    with cordon.Sandbox() as sandbox:
        files = sandbox.files
        files.write("/tmp/a/b.bin", BINARY, mode=0o600)
        assert files.read_bytes("/tmp/a/b.bin") == BINARY and files.stat("/tmp/a/b.bin")["mode"] == 0o600
        with raises(cordon.LimitError, "max_bytes"):
            files.read_bytes("/tmp/a/b.bin", max_bytes=100)
        files.mkdir("/tmp/a/c/d")
        files.move("/tmp/a/b.bin", "/tmp/a/e")
        assert [(entry["name"], entry["type"]) for entry in files.list("/tmp/a")] == [("c", "directory"), ("e", "file")]
        files.copy_out("/tmp/a", Path.home() / "out")
        files.remove("/tmp/a", recursive=True)
        assert not files.exists("/tmp/a")
        files.copy_in(Path.home() / "out", "/tmp/back")
        assert files.read_bytes("/tmp/back/e") == BINARY
        with raises(FileNotFoundError, "absent"):
            files.read_text("absent")
        try:
            files.read_text("/tmp")
        except cordon.CordonError as error:
            assert error.errno == errno.EISDIR
        with files.watch("/tmp/back") as watch, concurrent.futures.ThreadPoolExecutor() as pool:
            sandbox.exec(["mkdir", "/tmp/back/new"])
            event = watch.next()
            assert event and (event["type"], event["path"]) == ("create", "new")
            rest = pool.submit(list, watch)
            watch.close()
            rest.result()


def case_diff_and_undo() -> None:
    Path("a").write_text("old\n")
    result = cordon.run("echo new >a; echo b >b", shell=True)
    assert "-old\n+new\n" in str(cordon.diff(result))
    assert [change["path"] for change in cordon.diff(result, "b").changes] == ["b"]
    assert [step["id"] for step in cordon.steps()] == [result.step]
    # Neither a run that changed nothing nor an empty list may stand for something more.
    idle = cordon.run("true")
    assert cordon.diff(idle).changes == []
    with raises(cordon.NotFoundError):
        cordon.undo(idle)
    with raises(cordon.InvalidError):
        cordon.undo(result, [])
    cordon.undo(result, dry_run=True)
    Path("b").write_text("the user's")
    with raises(cordon.ConflictError, "force="):
        cordon.undo(result)
    cordon.undo(result, force=True)
    assert Path("a").read_text() == "old\n" and not os.path.exists("b")
    with cordon.Sandbox() as sandbox:
        sandbox.files.write("a", "written\n")
        assert b"+written" in sandbox.diff().patch
        sandbox.undo()
        assert Path("a").read_text() == "old\n"
    held = cordon.run("echo {} >.mcp.json", shell=True)
    assert not os.path.exists(".mcp.json") and held.report["held"]
    cordon.commit(held)
    assert os.path.exists(".mcp.json")


def case_stages() -> None:
    with cordon.Sandbox(stage=True) as sandbox:
        sandbox.exec(["touch", "a", "b"])
        assert [change["path"] for change in sandbox.diff().changes] == ["a", "b"]
    assert cordon.commit(sandbox, ["a"])["staged"]
    cordon.discard(sandbox)
    assert os.path.exists("a") and not os.path.exists("b")
    result = cordon.run(["touch", "c"], stage=True)
    with raises(cordon.InvalidError, "discard"):
        cordon.undo(result)
    assert not os.path.exists("c")
    cordon.commit(str(result.stage))
    assert os.path.exists("c")


def case_receipts() -> None:
    with cordon.Sandbox() as sandbox:
        for result in (
            cordon.run(["echo", "hi"], sign=True, label="x"),
            sandbox.exec(["echo", "hi"], sign=True, label="x"),
        ):
            assert cordon.verify(result.receipt, key=cordon.public_key(), stdout=b"hi\n")["predicate"]["label"] == "x"
            with raises(cordon.CordonError, "stdout"):
                cordon.verify(result.receipt, stdout=b"ho\n")
        with raises(cordon.InvalidError, "sign=True"):
            cordon.verify(sandbox.exec("true", input=bytearray(b"unsigned")).receipt)


def case_pause_snapshots_and_forks() -> None:
    with cordon.Sandbox(empty_workspace=True, env={"KEPT": "yes"}) as sandbox:
        sandbox.files.write("state", "one")
        sandbox.pause()
        assert sandbox.inspect()["state"] == "paused"
        sandbox.resume()
        snapshot = sandbox.snapshot("base")
        with sandbox.fork() as fork:
            fork.files.write("state", "two")
            assert (sandbox.files.read_text("state"), fork.files.read_text("state")) == ("one", "two")
        dropped = sandbox.fork().id
        wait_for(lambda: cordon.Sandbox.open(dropped).inspect()["state"] == "destroyed")
    assert [each["id"] for each in cordon.snapshots(name="base")] == [snapshot["id"]]
    with cordon.Sandbox(from_="base") as restored:
        assert restored.exec("cat state; echo $KEPT", shell=True).stdout == "oneyes\n"
    cordon.remove_snapshot("base")
    assert cordon.snapshots() == []


def case_connect() -> None:
    serve = "import socket; s = socket.create_server(('127.0.0.1', 8000)); print(flush=True); s.accept()[0].send(b'hi')"
    with cordon.Sandbox() as sandbox, sandbox.spawn(["python3", "-c", serve], stdout=cordon.PIPE) as server:
        server.stdout.readline()
        with sandbox.connect(8000) as link:
            assert link.recv(2) == b"hi"


def case_threads_share_a_sandbox_and_nothing_leaks() -> None:
    def work(number: int) -> str:
        sandbox.files.write(f"/tmp/{number}", str(number))
        with sandbox.spawn(["cat", f"/tmp/{number}"], stdout=cordon.PIPE) as process:
            return process.stdout.read().decode() + sandbox.exec(["echo", "-n", "!"]).stdout

    gc.disable()
    before = len(os.listdir("/proc/self/fd"))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        with pool.submit(cordon.Sandbox).result() as sandbox:
            assert list(pool.map(work, range(40))) == [f"{number}!" for number in range(40)]
            assert not sandbox.files.exists("absent")
        assert all(pool.map(lambda _: cordon.run("true").ok, range(8)))
    wait_for(lambda: len(os.listdir("/proc/self/fd")) == before and threading.active_count() == 1)


def case_an_exec_is_told_only_of_its_own_use() -> None:
    with cordon.Sandbox(memory="64M") as sandbox:
        assert sandbox.exec("true").ok
        with raises(cordon.CommandError, "out_of_memory"):
            sandbox.exec(["python3", "-c", "b'x' * (1 << 28)"])
        for _ in range(3):
            after = sandbox.exec("false")
            assert (after.outcome, after.report["limits_hit"]) == ("exited", [])
        cordon.Sandbox.open(sandbox.id).destroy()
        with raises(cordon.GoneError, sandbox.id, "destroyed"):
            sandbox.exec("true")


def case_the_last_reference_ends_a_sandbox_unless_it_is_kept() -> None:
    sandbox = cordon.Sandbox()
    view = cordon.Sandbox.open(sandbox.id)
    process = sandbox.spawn(["cat"], stdin=cordon.PIPE)
    del sandbox
    gc.collect()
    with process:
        process.stdin.write(b"alive")
    assert process.wait().stdout == "alive"
    wait_for(lambda: view.inspect()["state"] == "destroyed")
    script = "import cordon\nwith cordon.Sandbox(keep=True, name='kept'): pass"
    subprocess.run([sys.executable, "-c", script], check=True)
    kept = cordon.Sandbox.open("kept")
    assert kept.exec("true").ok
    kept.destroy()


def echo(sandbox: cordon.Sandbox) -> str:
    return sandbox.exec(["echo", "child"]).stdout


def case_a_forked_child_uses_a_sandbox_and_does_not_end_it() -> None:
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, of a fork beside a thread.
    with cordon.Sandbox() as sandbox, sandbox.spawn(["cat"], stdin=cordon.PIPE) as process:
        assert sandbox.exec("true").ok  # Which leaves a connection that only the parent may use.
        if (child := os.fork()) == 0:
            assert echo(sandbox) == "child\n" and cordon.run("true").ok
            sys.exit()  # Through both blocks, and the exit handlers.
        assert os.waitpid(child, 0)[1] == 0
        assert process.poll() is None
        process.stdin.close()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(echo, [sandbox]) == "child\n"
        assert sandbox.exec("true").ok


def case_a_child_can_be_forked_while_other_threads_are_in_the_library() -> None:
    done = threading.Event()

    def keep_busy() -> None:
        while not done.is_set():
            cordon.sandboxes()

    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, of just this.
    with cordon.Sandbox() as sandbox, concurrent.futures.ThreadPoolExecutor() as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(20):
                if (child := os.fork()) == 0:
                    signal.alarm(30)
                    cordon.Sandbox().destroy()
                    os._exit(sandbox.inspect()["state"] != "ready")
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
        assert not any(thread.exception() for thread in busy)


def case_ctrl_c_ends_only_what_was_waited_for() -> None:
    def interrupt() -> None:
        wait_for(lambda: os.path.exists("started"))
        os.remove("started")
        os.kill(os.getpid(), signal.SIGINT)

    with cordon.Sandbox() as sandbox:
        watch = sandbox.files.watch("/tmp")
        calls: list[Callable[[], object]] = [
            lambda: sandbox.exec(FOREVER, shell=True),
            lambda: sandbox.exec(FOREVER, shell=True, sign=True),
            lambda: cordon.run(FOREVER, shell=True),
            lambda: cordon.Sandbox(profile=slow_profile()),
            lambda: (Path("started").touch(), watch.next()),  # type: ignore[func-returns-value]
        ]
        for call in calls:
            with raises(KeyboardInterrupt):
                threading.Thread(target=interrupt).start()
                call()
            wait_for(lambda: not sleepers(sandbox) and [each["id"] for each in cordon.sandboxes()] == [sandbox.id])
            wait_for(lambda: threading.active_count() == 1)


async def case_async_forms() -> None:
    async with aio.Sandbox() as sandbox:
        results = await asyncio.gather(*(sandbox.exec(["echo", str(number)]) for number in range(20)))
        assert [int(result.stdout) for result in results] == list(range(20))
        await sandbox.files.write("a", "text")
        assert await sandbox.files.read_text("a") == "text"
        assert b"+text" in (await sandbox.diff()).patch
        with raises(FileNotFoundError):
            await sandbox.files.stat("absent")
        async with sandbox.spawn(["cat"], stdin=cordon.PIPE, stdout=cordon.PIPE) as process:
            process.stdin.write(b"one\n" + b"x" * (3 << 20) + "\né".encode())
            process.stdin.close()
            lines = [line async for line in process.lines()]
            assert lines[0] == "one\n" and "".join(lines[1:]) == "x" * (3 << 20) + "\né"
            assert (await process.wait()).ok
        async with sandbox.files.watch("/tmp") as watch:
            await sandbox.files.mkdir("/tmp/new")
            async for event in watch:
                assert event["path"] == "new"
                break
    async with aio.spawn("read a; echo got $a", shell=True, terminal=(24, 80)) as terminal:
        terminal.stdin.write(b"key\n")
        assert (await terminal.stdout.read()).endswith(b"got key\r\n")
    result = await aio.run(["touch", "b"], check=True)
    await aio.undo(result)
    assert not os.path.exists("b")
    with raises(cordon.InvalidError, "await"):
        await aio.Sandbox().exec("true")


async def case_async_forks() -> None:
    async with aio.Sandbox(empty_workspace=True) as sandbox:
        await sandbox.files.write("a", "text")
        forks = await asyncio.gather(sandbox.fork(), sandbox.fork())
        for fork in forks:
            async with fork:
                assert await fork.files.read_text("a") == "text"


async def case_the_loop_runs_on_and_cancels() -> None:
    """Each call ends only when it is cancelled, so a loop that it blocked would never get that far."""
    async with aio.Sandbox() as sandbox:

        async def stream() -> None:
            async with sandbox.spawn(FOREVER, shell=True) as process:
                await process.wait()

        slow = aio.Sandbox(profile=slow_profile())
        for call in (sandbox.exec(FOREVER, shell=True), aio.run(FOREVER, shell=True), stream(), slow):
            task = asyncio.ensure_future(call)
            while not os.path.exists("started"):
                assert not task.done(), task
                await asyncio.sleep(0.01)
            os.remove("started")
            task.cancel()
            with raises(asyncio.CancelledError):
                await task
            wait_for(lambda: not sleepers(cordon.Sandbox.open(sandbox.id)) and len(cordon.sandboxes()) == 1)
            wait_for(lambda: threading.active_count() == 1)


async def case_a_call_that_is_cancelled_as_it_ends_loses_and_leaves_nothing() -> None:
    async def cancel_late(call: Coroutine[object, None, object], cause: Callable[[], object]) -> None:
        """The loop is held up until the call's thread has ended, so the task has yet to hear of that."""
        task = asyncio.ensure_future(call)
        await asyncio.sleep(0)
        cause()
        wait_for(lambda: threading.active_count() == 1)
        task.cancel()
        with raises(asyncio.CancelledError):
            await task

    async with aio.Sandbox() as sandbox, sandbox.files.watch() as watch:
        await cancel_late(watch.next(), Path("first").mkdir)
        Path("second").mkdir()
        assert [event and event["path"] for event in (await watch.next(), await watch.next())] == ["first", "second"]
        await cancel_late(sandbox.snapshot(), lambda: wait_for(cordon.snapshots))
        wait_for(lambda: cordon.snapshots() == [])
        # Some of these reach the sandbox's supervisor only as it finishes.
        for step in range(30):
            with contextlib.suppress(asyncio.TimeoutError):
                await aio.remove_snapshot((await asyncio.wait_for(sandbox.snapshot(), step / 2000))["id"])
            wait_for(lambda: threading.active_count() == 1)
    assert cordon.snapshots() == []


def case_every_name_has_an_async_form() -> None:
    def public(holder: object) -> set[str]:
        return {name for name in dir(holder) if not name.startswith("_")}

    functions = {name for name in cordon.__all__ if inspect.isfunction(getattr(cordon, name))}
    assert functions and functions <= set(aio.__all__)
    for name in ("Sandbox", "Files", "Process", "Watch"):
        assert public(getattr(cordon, name)) <= public(getattr(aio, name))


def stuck_in_run() -> None:
    cordon.run(FOREVER, shell=True)


def stuck_in_exec() -> None:
    cordon.Sandbox().exec(FOREVER, shell=True)


def stuck_with_a_paused_sandbox() -> None:
    sandbox = cordon.Sandbox()
    sandbox.pause()
    Path("started").touch()
    threading.Event().wait()


def stuck_in_create() -> None:
    cordon.Sandbox(profile=slow_profile())


def stuck_with_a_forked_child() -> None:
    sandbox = cordon.Sandbox()
    if os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    sandbox.exec(FOREVER, shell=True)


async def stuck_in_asyncio() -> None:
    async with aio.Sandbox() as sandbox:
        await sandbox.exec(FOREVER, shell=True)


if __name__ == "__main__":
    if coroutine := globals()[sys.argv[1]]():
        asyncio.run(coroutine)
