"""People's own tools run as they do outside."""

import ctypes
import os
import shutil

import pytest

from support.build import SYSTEM_PATH
from support.tools import need_tool

C_PROGRAM = '#include <stdio.h>\nint main(void) { puts("hello"); return 0; }\n'
LANGUAGES = {
    "make": ("hello.c", C_PROGRAM, "make -s hello && ./hello"),
    "python3": ("hello.py", 'import sqlite3, ssl, threading\nprint("hello")\n', "python3 hello.py"),
    "node": (
        "hello.js",
        'require("child_process").exec("echo hello", (_, out) => require("fs").promises.writeFile("said", out));',
        "node hello.js && cat said",
    ),
    "javac": (
        "Hello.java",
        'class Hello { public static void main(String[] args) { System.out.println("hello"); } }',
        "javac Hello.java && java Hello",
    ),
    "cargo": ("src/main.rs", 'fn main() { println!("hello"); }', "cargo run --quiet --offline"),
}


def memory_limit(declared):
    return ["--memory", "512M"] if "limit_memory" in declared else []


@pytest.mark.host_tools
@pytest.mark.parametrize("tool", LANGUAGES)
def test_a_program_is_built_and_run_within_512_mb(box, declared, tool):
    need_tool(box, tool)
    name, source, script = LANGUAGES[tool]
    box.write(name, source)
    box.write("Cargo.toml", '[package]\nname = "hello"\nversion = "0.1.0"\nedition = "2021"\n')
    assert box.sh(script, flags=memory_limit(declared), timeout=180).ok().stdout == "hello\n"


@pytest.mark.host_tools
def test_the_sanitizers_find_what_they_should(box, declared):
    """A stale pointer on the stack hides a block from the leak check now and then, so many are leaked."""
    need_tool(box, "cc")
    box.write("leak.c", "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 100; i++) (void)!malloc(7); }\n")
    # The runner's own options send reports to a file.
    script = "unset ASAN_OPTIONS UBSAN_OPTIONS; cc -fsanitize=address,undefined leak.c && ./a.out"
    done = box.sh(script, flags=memory_limit(declared))
    assert "LeakSanitizer: detected memory leaks" in done.stderr


@pytest.mark.host_tools
def test_a_debugger_stops_at_a_breakpoint(box):
    need_tool(box, "gdb")
    box.write("hello.c", C_PROGRAM)
    done = box.sh("cc -g hello.c && gdb -nx -batch -readnever -ex 'break main' -ex run -ex continue ./a.out").ok()
    assert "Breakpoint 1," in done.stdout
    assert "exited normally" in done.stdout
    assert "Error disabling address space randomization" not in done.stderr


@pytest.mark.host_tools
def test_archives_unpack_and_copies_keep_their_attributes(box):
    """Root's tar and cp restore owners, and an archive's are seldom the sandbox's."""
    box.write("tree/file", "packed")
    box.outside("tar", "--owner=4242", "--group=4242", "-cf", "tree.tar", "tree").ok()
    script = "mkdir out && tar -C out -xf tree.tar && cp -a out copy && cp -p /etc/passwd copy && cat copy/tree/file"
    assert box.sh(script).ok().stdout == "packed"


@pytest.mark.core
def test_a_child_can_be_traced(box):
    box.run("./probe", "debug-child").ok()


@pytest.mark.core
@pytest.mark.declares("limit_memory")
def test_a_memory_limit_leaves_the_address_space_alone(box):
    box.run("./probe", "reserve", "64", flags=["--memory", "128M"]).ok()


@pytest.mark.core
@pytest.mark.declares("private_mounts")
def test_the_usual_devices_and_facts_are_there(box):
    script = """set -e
        ./probe openpty; ./probe semaphore /lock; head -c 3 /dev/urandom >/dev/null; head -c 3 /dev/zero | wc -c
        read pid rest </proc/self/stat; test "$pid" = $$; test "$(nproc)" -ge 1; test "$(whoami)" = "$USER"; id -gn"""
    assert box.sh(script).ok().stdout.split()[:3] == ["ok", "ok", "3"]


@pytest.mark.host_tools
def test_process_substitution_and_the_cpu_count_are_as_outside(box):
    script = ["bash", "-c", "cat <(echo substituted); nproc; getconf _NPROCESSORS_ONLN; id -u; umask"]
    assert box.run(*script).ok().stdout == box.outside(*script).stdout


@pytest.mark.host_tools
@pytest.mark.declares("private_mounts", "private_loopback")
def test_python_pools_asyncio_and_localhost_work(box):
    program = """if True:
        import asyncio, concurrent.futures, getpass, multiprocessing, os, pwd, socket
        with multiprocessing.Pool(2) as pool, concurrent.futures.ProcessPoolExecutor(2) as executor:
            assert pool.map(abs, [-1, -2]) == list(executor.map(abs, [-1, -2])) == [1, 2]
        assert pwd.getpwuid(os.getuid()).pw_name == getpass.getuser()
        socket.gethostbyname(socket.gethostname())
        async def main():
            server = await asyncio.start_server(lambda _, writer: writer.write(b"hello\\n"), "localhost", 8000)
            reader, _ = await asyncio.open_connection("localhost", 8000)
            print((await reader.readline()).decode(), end="")
        asyncio.run(main())
    """
    assert box.run("python3", "-c", program).ok().stdout == "hello\n"


@pytest.mark.local
@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace", "hidden_credentials")
@pytest.mark.parametrize(
    ("on_path", "real", "credentials"),
    [
        (".pyenv/shims", ".pyenv/versions/1/bin", ".netrc"),
        (".nvm/versions/node/v1/bin", ".nvm/versions/node/v1/lib/tool", ".npmrc"),
        (".cargo/bin", ".rustup/toolchains/stable/bin", ".cargo/credentials.toml"),
        ("sdk/bin", "sdk/libexec", "sdk/token"),
    ],
    ids=["pyenv", "nvm", "rustup", "prefix"],
)
def test_a_toolchain_on_path_runs_read_only_without_its_credentials(box, on_path, real, credentials):
    tool = box.write(box.home / real / "tool", "#!/bin/sh\necho the real tool\n", 0o755)
    shim = box.write(box.home / on_path / "tool", f'#!/bin/sh\nexec {tool} "$@"\n', 0o755)
    secret = box.write(box.home / credentials, "dummy-secret")
    box.env["PATH"] = f"{shim.parent}:{SYSTEM_PATH}"
    assert box.run("tool").ok().stdout == "the real tool\n"
    assert box.sh('! echo >>"$1" && ! echo >>"$2" && ! cat "$3"', tool, shim, secret).ok().stdout == ""


@pytest.mark.local
@pytest.mark.as_root
@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("name", ["resolv.conf", "ssl/certs/ca-certificates.crt"])
def test_of_a_chain_of_links_out_of_etc_only_the_target_is_shown(box, name):
    run = box.root / "run"
    box.write(run / "service/target", "the target")
    box.write(run / "service/sibling", "dummy-secret")
    box.symlink(run / "hop", "service/target")
    box.symlink(box.root / "etc" / name, "/run/hop")
    box.degrade("bind", run, "/run", "bind", box.root / "etc", "/etc")
    both = ["cat", f"/etc/{name}", "/run/service/sibling"]
    assert box.outside(*both).stdout == "the targetdummy-secret"
    assert box.run(*both, flags=["--net", "full"]).stdout == "the target"


@pytest.mark.local
@pytest.mark.as_root
def test_no_program_of_the_hosts_is_assumed(box, provider):
    """As on NixOS, where /bin and /usr/bin hold next to nothing."""
    store = box.mkdir(box.root / "store/bin")
    shutil.copy(box.programs / "probe", store)
    shutil.copy(shutil.which("bwrap", path=SYSTEM_PATH), store)
    for folder in {os.path.realpath(folder) for folder in ("/bin", "/usr/bin")}:
        box.degrade("bind", box.mkdir(box.root / "empty"), folder)
    assert box.run("probe", "pair", env={"PATH": store}).ok().stdout == "ok\n"


@pytest.mark.local
def test_starting_walks_none_of_the_workspaces_folders(box):
    """So that its size cannot matter, which `make bench` measures."""
    libc, opened_or_read = ctypes.CDLL(None), 0x20 | 0x1
    watch = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    box.at_exit(os.close, watch)
    for folder in ("src", "node_modules", ".git/objects"):
        assert libc.inotify_add_watch(watch, bytes(box.mkdir(folder)), opened_or_read) >= 0
    box.run("true").ok()
    with pytest.raises(BlockingIOError):
        os.read(watch, 4096)
    box.run("ls", "src").ok()
    assert os.read(watch, 4096)


@pytest.mark.local
@pytest.mark.as_root
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="the dead mount is made with FUSE")
def test_a_dead_mount_elsewhere_does_not_delay_the_start(box):
    dead = box.mkdir(box.home / "network-share")
    box.degrade("dead-mount", dead)
    assert box.outside("timeout", "--foreground", "-s", "KILL", "0.2", "ls", dead).returncode in (124, 137)
    box.run("true").ok()
