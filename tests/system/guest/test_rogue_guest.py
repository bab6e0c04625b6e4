"""A guest that has been taken over cannot crash, hang or grow its keeper or the command, or write beyond a copy."""

import contextlib
import os
import re
import shutil
import signal
import socket
import textwrap
from pathlib import Path

import pytest

from support import frames as f
from support.build import REPOSITORY, SANITIZED, scratch_folder
from support.providers import LOCAL
from support.runner import Cordon
from support.sandboxes import Sandbox, descendants_named, leftovers
from support.servers import Listener, free_port
from support.traces import cleaners_of
from support.waiting import alive, process_state, seconds, wait_for

pytestmark = pytest.mark.once
GATE = ["--allow-host", "ok.test"]


@pytest.fixture(scope="module")
def rogue_programs(programs):
    with scratch_folder() as folder:
        shutil.copytree(programs, folder / "bin", symlinks=True, copy_function=os.link)
        (folder / "bin/rogue_guest").replace(folder / "bin/cordon-guest")
        yield folder / "bin"


@pytest.fixture
def cordon(rogue_programs, user):
    with Cordon.world(rogue_programs, user) as runner:
        for name in ("frames.py", "rogue.py"):
            runner.write(name, (REPOSITORY / "tests/support" / name).read_text())
        runner.flags = ["--provider", "native"]
        yield runner
        assert "".join(path.read_text() for path in runner.workspace.glob("traceback")) == ""


def take_over(script):
    """The guest stays afterwards, whatever becomes of its channel, so that only its keeper can end the sandbox."""
    body = textwrap.indent(textwrap.dedent(script), " ")
    return [
        "take-over",
        "/usr/bin/python3",
        "-Bc",
        f"from rogue import *\nwith contextlib.suppress(ConnectionError):\n{body}\nstay()",
    ]


def taken_over_sandbox(cordon, script, *flags):
    sandbox = Sandbox(cordon, *flags)
    sandbox.exec(*take_over("start(); end()\n" + textwrap.dedent(script))).ok()
    return sandbox


def peak_memory_bytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def holds_pidfd(pid):
    with contextlib.suppress(OSError):
        return any("pidfd" in os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir())


def await_mark(cordon, name):
    wait_for((cordon.workspace / name).exists, f"the guest's mark '{name}'")


def hold_while_given(cordon, pid):
    """The other half of give_away()."""
    await_mark(cordon, "armed")
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: all(process_state(task.name) == "T" for task in Path(f"/proc/{pid}/task").iterdir()), "the stop")
    cordon.write("stopped")
    await_mark(cordon, "given")
    os.kill(pid, signal.SIGCONT)


BREACHES = {
    "oversized": ("send(f.frame(f.COMMAND_ENDED, size=1 << 31))", "over the limits"),
    "unknown": ("tell(0x7777)", "unknown type"),
    "short": ("tell(f.COMMAND_ENDED, b'x')", "malformed"),
    "reordered": ("tell(f.COMMAND_DRAINED)", "out of turn"),
    "other slot": ("send(f.frame(f.COMMAND_ENDED, f.ending(), id=99))", "out of turn"),
    "ready again": ("tell(f.GUEST_READY, bytes(61))", "unknown type"),
    "cut short": ("send(f.frame(f.COMMAND_ENDED, size=50)); CHANNEL.close()", "channel was closed"),
    "escapes": (r"tell(f.GUEST_FAILED, f.failure(b'\x1b[2J\xff'))", r"\x1b[2J"),
    "missing descriptor": ("send(f.frame(f.COMMAND_STARTED, bytes(4), fds=1))", "without its descriptors"),
    "too many descriptors": ("send(b'x', [0] * 200)", "too long"),
    "stray descriptors": ("while True: send(f.frame(f.GATE_LOOKUP, b'\\0'), [0] * 12)", "without a message"),
    "never reads": ("while True: send(f.frame(f.GATE_LOOKUP, b'ok.test\\0') * 1000)", "stopped reading"),
    "file for a connection": ("tell(f.GATE_CONNECTION, f.endpoint('192.0.2.1', 80), [0])", "other than a connection"),
    "socket pair for a connection": (
        "tell(f.GATE_CONNECTION, f.endpoint('192.0.2.1', 80), socket.socketpair()[:1])",
        "other than a connection",
    ),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_of_the_protocol_fails_the_run_and_leaves_nothing(cordon, breach):
    script, cause = BREACHES[breach]
    done = cordon.run(*take_over(script), flags=GATE)
    if breach != "short":  # The bytes that are there say that it exited, which is the guest's to say.
        assert (done.returncode, done.result["outcome"]) == (125, "failed"), done
        assert cause in done.stderr
    assert done.result and "\x1b" not in done.stderr and not leftovers(cordon)


@pytest.mark.parametrize("breach", ["oversized", "reordered", "never reads"])
def test_a_breach_ends_a_long_lived_sandbox(cordon, breach):
    script, cause = BREACHES[breach]
    sandbox = Sandbox(cordon, *GATE)
    assert cause in sandbox.exec(*take_over(script)).expect(125).stderr
    sandbox.await_state("failed")
    wait_for(lambda: not leftovers(cordon), "the clean-up")


@pytest.mark.parametrize(
    "words",
    [f.frame(f.GUEST_READY, bytes(61)), f.frame(f.GUEST_READY, b"x"), f.frame(f.COMMAND_ENDED, f.ending(), id=1)],
    ids=["no walls", "short", "early end"],
)
def test_no_command_starts_after_a_wrong_first_message(cordon, words):
    cordon.run("touch", "control").ok()
    cordon.write("first-words", words)
    cordon.run("touch", "ran").expect(125)
    assert not (cordon.workspace / "ran").exists() and not leftovers(cordon)


@pytest.mark.parametrize("status", [0xFFFFFFFF, 0x7E])
def test_an_absurd_ending_still_gives_a_result(cordon, status):
    done = cordon.run(*take_over(f"start(); tell(f.COMMAND_ENDED, f.ending({status}, cpu_us=(1 << 64) - 1))"))
    assert done.returncode >= 0 and done.result["outcome"] in ("exited", "signaled"), done


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_a_guest_that_says_it_is_done_does_not_outlive_the_run(cordon, provider):
    """The guest holds the run's stdout, which therefore ends only when it does. Whether it was killed was a race."""
    cordon.flags = ["--provider", provider]
    for _ in range(4):
        cordon.outside(*cordon.run_argv(*take_over("start(); end(7)"))).expect(7)


@pytest.mark.parametrize("provider", ["native", "bubblewrap", "landlock"])
@pytest.mark.parametrize("long_lived", [False, True], ids=["run", "create"])
def test_a_guest_does_not_outlive_a_keeper_that_is_killed(cordon, provider, long_lived):
    """Without cgroups, whose removal would end it too."""
    cordon.degrade("no-cgroups")
    cordon.use(LOCAL[provider])
    script = "if not os.fork(): os.setsid(); os.fork(); mark('armed')"
    if long_lived:
        keeper = taken_over_sandbox(cordon, script).record()["keeper_pid"]
    else:
        keeper = cordon.popen(*cordon.run_argv(*take_over(f"start()\n{script}"))).pid
    await_mark(cordon, "armed")
    rogues = descendants_named(keeper, "python")
    pidfds = [os.pidfd_open(pid) for pid in rogues]
    try:
        assert len(rogues) >= 2
        wait_for(lambda: any(holds_pidfd(pid) for pid in cleaners_of(cordon, keeper)), "the cleaner to hold the guest")
        os.kill(keeper, signal.SIGKILL)
        wait_for(lambda: not any(map(alive, rogues)), "the guest and its children to end")
    finally:
        for pidfd in pidfds:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            os.close(pidfd)


def test_silence_is_given_up_on(cordon):
    """Together, since each takes the keeper's whole patience."""
    sandbox = Sandbox(cordon)
    scripts = ["pass", "start(); send(f.frame(f.COMMAND_ENDED, size=1 << 20))", "while True: start(); time.sleep(0.05)"]
    timed = [cordon.popen(*cordon.run_argv(*take_over(script), flags=["--timeout", "1s"])) for script in scripts]
    timed.append(cordon.popen(*sandbox.exec_argv(*take_over("start()"), flags=["--timeout", "1s"])))
    undrained = cordon.popen(*cordon.run_argv(*take_over("start(); tell(f.COMMAND_ENDED, f.ending(3 << 8, alone=0))")))
    assert [process.wait(seconds(120)) for process in [*timed, undrained]] == [124, 124, 124, 124, 3]
    sandbox.await_state("failed")
    wait_for(lambda: not leftovers(cordon), "the clean-up")


def test_endless_messages_do_not_grow_the_keeper(cordon):
    script = """
        for round in range(16):
            send(b"".join(f.frame(f.GATE_LOOKUP, b"n%d-%d.test\\0" % (round, i)) for i in range(100)))
            for _ in range(100):
                receive(f.GATE_ANSWER)
            send(b"".join(f.frame(f.GATE_CANNOT_LISTEN, bytes(16) + struct.pack(">HH", i, round)) for i in range(500)))
            tell(f.COMMAND_STOPPED, struct.pack(">I", 19) + bytes(2 << 20))
            start(*[0] * 12)
            tell(f.GATE_DIALLED, fds=connection()[:1])
            tell(f.GATE_CONNECTION, f.endpoint("192.0.2.1", 1 + round), connection()[:1])
        catch_up()
        end()
    """
    sandbox = Sandbox(cordon, *GATE)
    keeper = sandbox.record()["keeper_pid"]
    sandbox.exec("true").ok()
    memory, descriptors = peak_memory_bytes(keeper), len(os.listdir(f"/proc/{keeper}/fd"))
    assert len(sandbox.exec(*take_over(script), timeout=180).ok().result["denials"]) == 100
    assert SANITIZED or peak_memory_bytes(keeper) < memory + (16 << 20)
    wait_for(lambda: len(os.listdir(f"/proc/{keeper}/fd")) <= descriptors, "the descriptors to be closed")


def test_a_guest_that_reads_nothing_does_not_hold_up_destroy(cordon):
    sandbox = taken_over_sandbox(cordon, "pass")
    waiting = cordon.start("cp", f"{sandbox.id}:a", "b")
    sandbox("destroy").ok()
    assert waiting.wait(seconds(30)) > 0 and not leftovers(cordon)


# Descriptors that both hold


@pytest.mark.parametrize("taken_first", [1, 24 << 20], ids=["copied", "spliced"])
def test_a_connection_that_is_made_to_block_does_not_stall_the_gate(cordon, taken_first):
    with Listener(greeting=bytes(96 << 20)) as server:
        script = f"""
            near, far = connection()
            tell(f.GATE_CONNECTION, f.endpoint("127.0.0.1", {server.port}), [near])
            far.makefile("rb").read({taken_first})
            os.set_blocking(near.fileno(), True)
            for _ in range(20):
                far.recv(1 << 20)
                time.sleep(0.01)
                catch_up()
            end(7)
        """
        cordon.run(*take_over(script), flags=["--host-port", server.port]).expect(7)


def test_a_terminal_that_is_made_to_block_does_not_stall_the_keeper(cordon):
    script = """
        import tty
        master, slave = os.openpty()
        tty.setraw(slave)
        tty.setraw(FDS[0]) if os.isatty(FDS[0]) else None
        start(master)
        catch_up()
        for fd in (master, *FDS):
            os.set_blocking(fd, True)
        tell(f.COMMAND_STOPPED, struct.pack(">I", 21))  # as for a read, so that the keys are passed on
        mark("armed")
        await_mark("typed")
        catch_up()
        end(7)
    """
    terminal = cordon.terminal(*cordon.run_argv(*take_over(script), flags=GATE))
    await_mark(cordon, "armed")
    wait_for(lambda: not terminal.settings()[3] & 2, "the terminal to be raw")
    for _ in range(100):
        terminal.send("x" * 1000)
    cordon.write("typed")
    assert terminal.wait() == 7


LINGERING = {
    "with a message": "give_away([f.frame(0x7777, fds=1)], [lingering()])",
    "one too many": "give_away([b'x'], [CHANNEL.dup()] * 28 + [lingering()])",
    "without a message": "give_away([f.frame(0x7777)], [lingering()])",
    "never read": "give_away([f.frame(0x7777, bytes(20000)), bytes(20000), b'x'], [], [], [lingering()])",
    "inside another": """
        outer, inner = socket.socketpair()
        with lingering() as bomb:
            send(b"x", [bomb], inner)
        give_away([f.frame(f.GATE_DIALLED, fds=1)], [outer])
    """,
    "as a connection": """
        denied = f.frame(f.GATE_CONNECTION, f.endpoint("192.0.2.1", 80), fds=1)
        give_away([denied, f.frame(0x7777)], [lingering()], [])
    """,
}


@pytest.mark.parametrize("way", LINGERING)
def test_a_lingering_socket_does_not_stall_the_keeper(cordon, way):
    sandbox = taken_over_sandbox(cordon, LINGERING[way], *GATE)
    hold_while_given(cordon, sandbox.record()["keeper_pid"])
    sandbox.await_state("failed")


def test_a_connection_that_is_made_to_linger_does_not_stall_the_gate(cordon):
    port = free_port()
    script = """
        tell(f.GATE_SERVED, struct.pack(">I", 80))
        catch_up()
        mark("open")
        number, _, _ = receive(f.GATE_DIAL)
        near, far = connection()
        send(f.frame(f.GATE_DIALLED, id=number, fds=1), [near])
        catch_up()
        make_linger(near)
        near.close()
        far.shutdown(socket.SHUT_WR)
        mark("armed")
        await_mark("closed")
        for _ in range(10):
            time.sleep(0.02)
            catch_up()
        mark("served")
    """
    taken_over_sandbox(cordon, script, "--publish", f"{port}:80")
    await_mark(cordon, "open")
    with socket.create_connection(("127.0.0.1", port), seconds(30)) as client:
        await_mark(cordon, "armed")
        assert client.recv(1) == b""
    cordon.write("closed")
    await_mark(cordon, "served")


# Files


def copy_out(cordon, answer):
    """`cordon cp` of a folder into root/to, which has a link to root/outside."""
    outside = cordon.write(cordon.root / "outside/file", "kept")
    cordon.symlink(cordon.root / "to/planted", "../outside")
    # The second operation is the request for unsaved files, which `destroy` would wait for.
    script = f"link = file_operation()\nwith contextlib.suppress(ConnectionError):\n {answer}\nfile_operation().close()"
    sandbox = taken_over_sandbox(cordon, script)
    done = cordon("cp", f"{sandbox.id}:.", cordon.root / "to")
    assert os.listdir(outside.parent) == ["file"] and outside.read_text() == "kept"
    assert not list(cordon.root.glob("to/**/.cordon-*")) and "\x1b" not in done.stderr
    return done


def tree_of(*entries):
    return f"link.sendall({f.tree(f.folder('', *entries))!r})"


HOSTILE_COPIES = {
    "path": (tree_of(f.file("../outside/file")), "does not belong"),
    "dots": (tree_of(f.folder("..", f.folder("outside", f.file("file")))), "does not belong"),
    "own link": (tree_of(f.link("l", "../outside"), f.folder("l", f.file("file"))), "is a link"),
    "planted link": (tree_of(f.folder("planted", f.file("file"))), "is a link"),
    "left twice": (tree_of(f.frame(f.FILES_LEAVE), f.file("outside")), "does not belong"),
    "endless depth": ("while True: link.sendall(f.info('d', f.FOLDER))", "folders deep"),
    "oversized piece": (tree_of(f.info("a", f.REGULAR), f.frame(f.FILES_DATA, size=1 << 30)), "over the limits"),
    "cut short": ("link.sendall(f.info('', f.FOLDER) + f.file('a')[:-12]); link.shutdown(1)", "cut short"),
    "escapes": (r"link.sendall(f.frame(f.FILES_FAILED, f.failure('\x1b[2J')))", r"\x1b[2J"),
}


@pytest.mark.parametrize("copy", HOSTILE_COPIES)
def test_a_hostile_copy_is_refused_and_stays_in_its_destination(cordon, copy):
    answer, cause = HOSTILE_COPIES[copy]
    done = copy_out(cordon, answer)
    assert done.returncode > 0 and cause in done.stderr, done
    assert not (cordon.root / "to/a").exists()


def test_a_copy_replaces_a_link_and_drops_setuid(cordon):
    copy_out(cordon, tree_of(f.link("l", "../outside/file"), f.file("l", b"new", mode=0o6755))).ok()
    assert (cordon.root / "to/l").lstat().st_mode == 0o100755


@pytest.mark.parametrize("frames", ["[f.frame(0x7777, fds=1)], [bomb]", "[f.frame(0x7777), b'x'], [], [bomb]"])
def test_a_lingering_socket_does_not_stall_a_copy(cordon, frames):
    sandbox = taken_over_sandbox(cordon, f"link, bomb = file_operation(), lingering(); give_away({frames}, to=link)")
    copy = cordon.start("cp", f"{sandbox.id}:a", "b")
    hold_while_given(cordon, copy.pid)
    assert copy.wait(seconds(30)) > 0


def guard_requests():
    """Python that names the broker's requests. Their numbers may change, so they are read from the header."""
    header = (REPOSITORY / "src/protocol/guard.h").read_text().partition("enum guard_message_type")[2]
    names = re.findall(r"^    (GUARD_\w+)", header, re.MULTILINE)
    return f"{', '.join(names)} = KINDS = range(0x901, {0x901 + len(names)})\n"


def run_as_broker(cordon, script):
    return cordon.run(*take_over(f"start()\n{guard_requests()}{textwrap.dedent(script)}\nend()"))


def stored_bytes(cordon):
    return b"".join(path.read_bytes() for path in cordon.state.rglob("*") if path.is_file() and not path.is_symlink())


def test_a_broker_can_have_nothing_saved_or_held_outside_its_roots(cordon):
    secret = cordon.write("../outside/secret", "dummy-secret")
    inside = cordon.write("inside", "dummy-contents")
    cordon.symlink("link", secret.parent)
    script = f"""
        def save(root, path, inode):
            return ask_guard(GUARD_SAVE, bytes([root]) + f.string(path) + struct.pack(">QIB", inode, 1, 1))[0]
        ask_guard(GUARD_OPEN_LOG)
        for root, path in [(0, "../outside/secret"), (0, "{secret}"), (0, "link/secret"), (200, "inside")]:
            assert save(root, path, {secret.stat().st_ino}), path
            held = bytes([root]) + f.string(path) + struct.pack(">IB", 0o104755, 1) + f.string(b"\\x1b[2J")
            ask_guard(GUARD_HOLD, held, [memory_file(b"planted")])
        assert save(0, "inside", {inside.stat().st_ino}) == 0
    """
    done = run_as_broker(cordon, script).ok()
    assert b"dummy-contents" in stored_bytes(cordon) and b"dummy-secret" not in stored_bytes(cordon)
    assert "\x1b" not in done.stderr + cordon("diff").stdout
    cordon("commit")
    cordon("undo", "--force")
    assert (secret.read_text(), secret.stat().st_mode & 0o7777) == ("dummy-secret", 0o644)


def test_every_request_of_a_broker_is_answered_whatever_comes_with_it(cordon):
    script = """
        import random
        chance = random.Random(1)
        near, far = os.pipe()
        bodies = [b"", b"\\0", b"\\0a\\0" + bytes(20), b"\\0" + b"a/" * 5000 + bytes(20), chance.randbytes(64)]
        for kind in [*KINDS, KINDS[-1] + 1]:
            for slot in (SLOT, 99, 1 << 31):
                for body in bodies:
                    for fds in ([], [near], [os.open(".", os.O_RDONLY)], [memory_file(b"x"), near]):
                        for fd in ask_guard(kind, body, fds, slot)[1] + [each for each in fds if each != near]:
                            os.close(fd)
        for slot in range(1 << 31, (1 << 31) + 1000):
            cause, fds = ask_guard(GUARD_OPEN_LOG, slot=slot)
            list(map(os.close, fds))
        assert cause, "there is no limit on the steps of file operations"
        for number in range(500):
            tell(f.COMMAND_DENIED, bytes([number % 7, number % 5]) + f.string(f"/../{number}") + f.string("x" * 1000))
    """
    result = run_as_broker(cordon, script).ok().result
    assert len(result["denials"]) <= 100 < result["denials_dropped"]


@pytest.mark.parametrize(
    "script",
    [
        "send(f.frame(GUARD_SAVE, size=50, id=SLOT), to=guard_socket())",
        "send(f.frame(GUARD_SAVE, size=1 << 31), to=guard_socket())",
        "link = guard_socket(); link.setblocking(False)\n"
        "with contextlib.suppress(BlockingIOError):\n"
        "    for _ in range(10000): link.send(f.frame(GUARD_DROP_SAVED, bytes(4), id=SLOT) * 100)",
    ],
    ids=["cut short", "oversized", "never reads"],
)
def test_a_broker_that_stalls_does_not_keep_the_run_from_ending(cordon, script):
    run_as_broker(cordon, script).ok()


def test_a_log_of_junk_or_of_paths_outside_undoes_nothing_there(cordon):
    victim = cordon.write("../outside/victim", "kept")
    cordon.symlink("link", victim.parent)
    cordon.sh("touch made-in-the-workspace").ok()
    (log,) = [path for path in cordon.state.rglob("log") if b"made-in-the-workspace" in path.read_bytes()]
    for name in (b"./../outside///victim", b"link/./././././victim", bytes(range(1, 22))):
        forged = log.read_bytes().replace(b"made-in-the-workspace", name)
        run_as_broker(cordon, f"os.write(ask_guard(GUARD_OPEN_LOG)[1][0], {forged!r})").ok()
        assert 0 <= cordon("diff").returncode <= 125
        assert 0 <= cordon("undo", "--force").returncode <= 125
        assert victim.read_text() == "kept"
