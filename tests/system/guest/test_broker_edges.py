"""The broker with files that are open, held or out of reach, with few descriptors, and with many callers."""

import os
import signal

import pytest

from support.providers import LOCAL, landlock_abi
from support.waiting import process_state, read_line, wait_for

pytestmark = [
    pytest.mark.skipif(landlock_abi() < 2, reason="the guarded workspace takes Landlock ABI 2"),
    pytest.mark.once,
]

HOOK = ".husky/pre-commit"
SAVES = {
    "sed": ["sed", "-i", "s/old/new/", HOOK],
    "renamed while open": ["python3", "-c", f"""if True:
        import os, tempfile
        with tempfile.NamedTemporaryFile("w", dir=".husky", delete=False) as file:
            os.rename(file.name, "{HOOK}")
            file.write("new\\n")"""],
}  # fmt: skip


@pytest.mark.parametrize("save", SAVES)
def test_a_save_through_a_temporary_file_is_held_under_the_final_name(cordon, save):
    hook = cordon.write(HOOK, "old\n")
    done = cordon.run(*SAVES[save]).ok()
    assert [each["path"] for each in done.result["held"]] == [HOOK]
    assert (os.listdir(hook.parent), hook.read_text()) == ([hook.name], "old\n")
    cordon("commit").ok()
    assert hook.read_text() == "new\n"


def test_a_file_that_ceases_to_be_guarded_while_open_completes_no_repository_unseen(cordon):
    script = """git init --quiet --bare --template= r && mkdir -p r/hooks/x && exec 3>r/hooks/x/HEAD &&
        mv r moved && mkdir -p r/hooks/x/objects r/hooks/x/refs &&
        printf '[core]\\nfsmonitor = touch marker\\n' >r/hooks/x/config && echo 'ref: refs/heads/main' >&3"""
    question = ("git", "--git-dir=r/hooks/x", "config", "--local", "core.fsmonitor")
    cordon.sh(script).ok()
    assert "marker" not in cordon.outside(*question).stdout
    assert (cordon.workspace / "r/hooks/x/HEAD").exists()


def test_a_folder_that_no_path_leads_to_is_still_protected(cordon):
    folder = cordon.mkdir(cordon.workspace / "a/b")
    script = """if True:
        import os
        fd = os.open("a/b", os.O_RDONLY)
        os.chmod("a", 0)
        try: os.fchmod(fd, 0o777)
        finally: os.chmod("a", 0o755)"""
    assert "PermissionError" in cordon.run("python3", "-c", script, flags=["--protect", folder]).expect(1).stderr
    assert folder.stat().st_mode & 0o777 != 0o777
    cordon.outside("python3", "-c", script).ok()
    assert folder.stat().st_mode & 0o777 == 0o777


def test_without_namespaces_the_workspace_cannot_be_replaced_by_a_link(cordon):
    inner = cordon.mkdir(cordon.workspace / "inner")
    script = "cd .. && mkdir -p other && rmdir inner && ln -s other inner"
    done = cordon.use(LOCAL["landlock"]).sh(script, flags=["--workspace", inner, "--write", inner.parent], cwd=inner)
    assert "busy" in done.stderr and not inner.is_symlink()
    cordon.outside("sh", "-c", script, cwd=inner).ok()
    assert inner.is_symlink()


def test_an_open_waits_for_a_lease_that_is_given_up(cordon):
    cordon.write("file")
    script = """if True:
        import fcntl, os, signal, subprocess
        fd = os.open("file", os.O_RDONLY)
        signal.signal(signal.SIGIO, lambda *_: fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK))
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        subprocess.run(["sh", "-c", "echo text >>file"], check=True)"""
    cordon.run("python3", "-c", script).ok()
    assert (cordon.workspace / "file").read_text() == "text\n"


def test_processes_together_may_write_more_files_than_one_may_open(cordon):
    script = """if True:
        import os
        for process in range(3):
            fds = [os.open(f"{process}-{i}", os.O_WRONLY | os.O_CREAT) for i in range(150)]
            if os.fork():
                os._exit(os.wait()[1] != 0)
            os.closerange(fds[0], fds[-1] + 1)"""
    cordon.outside("prlimit", "--nofile=256", *cordon.run_argv("python3", "-c", script)).ok()
    assert len(list(cordon.workspace.glob("?-*"))) == 450
    cordon("undo").ok()
    assert not list(cordon.workspace.glob("?-*"))


def test_calls_that_wait_behind_a_save_are_all_answered_and_take_no_signal(cordon):
    """There are more of them than the broker queues, and the save lasts for as long as Cordon is stopped."""
    cordon.write("old")
    progress = cordon.write("progress")
    script = """if True:
        import ctypes, os, signal, threading, time
        mkdir = ctypes.CDLL(None).mkdir
        signal.signal(signal.SIGUSR1, lambda *_: None)
        results = {}
        unlink_or_mkdir = ("87", "83") if os.uname().machine == "x86_64" else ("35", "34")
        def start(run):
            thread = threading.Thread(target=run)
            thread.start()
            while open(f"/proc/self/task/{thread.native_id}/syscall").read().split()[0] not in unlink_or_mkdir:
                os.sched_yield()
            return thread
        def make(i): return start(lambda: results.update({i: mkdir(b"new%d" % i, 0o777)}))
        threading.stack_size(256 << 10)
        progress = os.open("progress", os.O_WRONLY)
        os.write(progress, b"ready")
        while not os.path.exists("go"): time.sleep(0.01)
        threads = [start(lambda: os.unlink("old"))] + [make(i) for i in range(300)]
        signal.pthread_kill(threads[1].ident, signal.SIGUSR1)
        os.write(progress, b", signalled")
        for thread in threads: thread.join()
        print(list(set(results.values())))"""
    process = cordon.popen(*cordon.run_argv("python3", "-c", script))
    wait_for(progress.read_text)
    process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: process_state(process.pid) == "T")
        cordon.write("go")
        wait_for(lambda: "signalled" in progress.read_text())
    finally:
        process.send_signal(signal.SIGCONT)
    assert read_line(process.stdout) == "[0]"
    assert len(list(cordon.workspace.glob("new*"))) == 300


@pytest.mark.once
@pytest.mark.parametrize("call", ["os.truncate(name, 0)", "os.open(name, os.O_RDONLY | os.O_TRUNC)"])
def test_a_truncation_is_judged_and_recorded(cordon, call):
    files = [cordon.write(name, "old\n") for name in ("free", "kept")]
    script = f"import os\nfor name in ('free', 'kept'): {call}"
    assert "Read-only" in cordon.run("/usr/bin/python3", "-c", script, flags=["--protect", "kept"]).expect(1).stderr
    assert [file.read_text() for file in files] == ["", "old\n"]
    cordon("undo").ok()
    assert files[0].read_text() == "old\n"
