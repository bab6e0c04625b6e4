"""--socket: what passes through, what is refused, and what is said of it. tests/conformance has each provider."""

import os
import socket
import struct

import pytest

from support import Listener, alive, read_line, seconds, wait_for
from support.providers import LOCAL, landlock_abi
from support.receipts import verified

once = pytest.mark.once
closes_sockets = pytest.mark.skipif(landlock_abi() < 9, reason="this kernel cannot close a socket that is shown")

CONNECT = "import os, socket, sys\ns = socket.socket(socket.AF_UNIX)\ns.connect(sys.argv[1])\n"


@pytest.fixture
def path(cordon):
    cordon.helper("probe")
    return cordon.mkdir(cordon.root / "run") / "server"


@pytest.fixture
def server(cordon, path):
    """Only its owner may connect."""
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        listener.settimeout(seconds(30))
        cordon.own(path).chmod(0o600)
        path.parent.chmod(0o700)
        yield listener


def start_client(cordon, path, script):
    return cordon.popen(*cordon.run_argv("python3", "-c", CONNECT + script, path, flags=["--socket", path]))


def accept(server):
    connection = server.accept()[0]
    connection.settimeout(seconds(30))
    return connection


def test_the_server_sees_the_caller_and_descriptors_pass_both_ways(cordon, path, server):
    script = (
        "r, w = os.pipe(); socket.send_fds(s, [b'a'], [w])\n"
        "print(os.read(socket.recv_fds(s, 1, 1)[1][0], 9).decode(), os.read(r, 9).decode())"
    )
    client = start_client(cordon, path, script)
    with accept(server) as connection, cordon.write("../given", "inward").open() as given:
        assert struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1] == cordon.uid
        with open(socket.recv_fds(connection, 1, 1)[1][0], "w") as pipe:
            pipe.write("outward")
        socket.send_fds(connection, [b"b"], [given.fileno()])
        assert read_line(client.stdout) == "inward outward"


@once
def test_a_large_stream_is_exact_and_each_side_may_close_its_half(cordon, path):
    script = (
        "import threading\ndata = os.urandom(20 << 20)\n"
        "threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()\n"
        "assert s.makefile('rb').read() == b'hello\\n' + data"
    )
    with Listener(path):
        cordon.run("python3", "-c", CONNECT + script, path, flags=["--socket", path]).ok()


@once
def test_what_a_command_writes_just_before_its_end_arrives(cordon, path, server):
    assert start_client(cordon, path, "s.sendall(b'x' * 100000)").wait(seconds(30)) == 0
    with accept(server) as connection, connection.makefile("rb") as stream:
        assert stream.read() == b"x" * 100000


@once
def test_clients_beyond_the_limit_wait_their_turn(cordon, path):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
clients = [s, *(socket.socket(socket.AF_UNIX) for _ in range(1100))]
for client in clients[1:]:
    client.connect(sys.argv[1])
for client in clients:
    assert client.recv(6) == b"hello\\n"
    client.close()
"""
    with socket.create_server(str(path), family=socket.AF_UNIX, backlog=2048) as listener:
        listener.settimeout(seconds(30))
        cordon.own(path)
        client = start_client(cordon, path, script)
        for _ in range(1101):
            with accept(listener) as connection:
                connection.sendall(b"hello\n")
        assert client.wait(seconds(30)) == 0, client.stderr.read()


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_SEQPACKET], ids=["datagram", "packet"])
def test_messages_keep_their_bounds(cordon, path, kind):
    script = f"import socket, sys\ns = socket.socket(socket.AF_UNIX, {int(kind)})\ns.connect(sys.argv[1])\n"
    with socket.socket(socket.AF_UNIX, kind) as receiver:
        receiver.settimeout(seconds(30))
        receiver.bind(str(path))
        cordon.own(path).chmod(0o700)
        if kind == socket.SOCK_SEQPACKET:
            receiver.listen()
        cordon.run("python3", "-c", script + "s.send(b'one'); s.send(b'two')", path, flags=["--socket", path]).ok()
        if kind == socket.SOCK_DGRAM:
            assert [receiver.recv(9), receiver.recv(9)] == [b"one", b"two"]
            return
        with accept(receiver) as trial, accept(receiver) as connection:
            assert [trial.recv(9), connection.recv(9), connection.recv(9)] == [b"", b"one", b"two"]


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_it_outlasts_a_restart_but_follows_no_link_put_in_its_place(cordon, path, provider):
    cordon.at_exit(cordon.destroy_all)
    with Listener(path):
        sandbox = cordon("create", *LOCAL[provider].options, "--socket", path).ok().stdout.strip()
    connect = ["exec", sandbox, "--", "./probe", "connect", path]
    path.unlink()
    cordon(*connect).expect(1)
    with Listener(path):
        cordon(*connect).ok()
    path.unlink()
    with Listener(path.with_name("other")) as other:
        path.symlink_to("other")
        cordon(*connect).expect(1)
        assert other.connections == 0


@closes_sockets
def test_a_command_cannot_give_its_name_to_another_socket(cordon, path):
    cordon.degrade("no-listener")  # A broker would refuse the moves.
    with Listener(cordon.mkdir("a") / "s") as granted, Listener(cordon.mkdir("b") / "s") as other:
        script = "! mv b/s a/s && mv a moved && mv b a && ./probe connect moved/s && ! ./probe connect a/s"
        cordon.sh(script, flags=["--socket", "a/s"]).ok()
        assert (granted.connections, other.connections) == (1, 0)


@once
@pytest.mark.parametrize("target", ["outside", "neighbour"])
def test_a_link_in_a_writable_folder_is_refused(cordon, path, target):
    real = path if target == "outside" else cordon.workspace / "other"
    with Listener(real):
        cordon.symlink("planted", real)
        done = cordon.sh("echo ran", flags=["--socket", "planted"]).expect(125)
        assert done.stdout == "" and "a sandbox could have made" in done.stderr


@pytest.mark.parametrize("method", ["overlay", "copy"])
def test_with_a_stage(cordon, path, method):
    flags = ["--stage", "--stage-method", method]
    with Listener(path), Listener(cordon.workspace / "inner"):
        cordon.run("./probe", "connect", path, flags=[*flags, "--socket", path]).ok()
        done = cordon.run("./probe", "connect", "inner", flags=[*flags, "--socket", "inner"])
        assert done.ok() if method == "overlay" else "move the socket out" in done.expect(125).stderr


@once
@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "No such file"), ("file", "is not a socket"), (".", "name the socket in it")]
)
def test_what_is_no_socket_is_an_error(cordon, path, name, cause):
    cordon.write(path.with_name("file"))
    done = cordon.sh("echo ran", flags=["--socket", path.parent / name]).expect(125)
    assert done.stdout == "" and cause in done.stderr


@once
def test_cordons_own_sockets_cannot_be_granted(cordon):
    cordon.at_exit(cordon.destroy_all)
    cordon("create").ok()
    (own,) = (path for path in cordon.state.rglob("*") if path.is_socket())
    for name in (own, cordon.symlink(cordon.root / "link", own)):
        assert "state folder" in cordon.sh("echo ran", flags=["--socket", name]).expect(125).stderr


@once
@pytest.mark.parametrize(
    ("config", "name", "cause"),
    [
        ("mode: strict", "run/server", "strict"),
        ("mount_roots: [WORKSPACE]", "run/server", "mount_roots"),
        ("{}", "home/.gnupg/S.gpg-agent", "allow_credentials: true"),
        ("allow_credentials: false", "run/S.gpg-agent", "allow_credentials: false"),
    ],
)
def test_the_deployment_config_holds(cordon, path, config, name, cause):
    path = cordon.mkdir((cordon.root / name).parent) / os.path.basename(name)
    with Listener(path):
        cordon.config(config.replace("WORKSPACE", str(cordon.workspace)))
        assert cause in cordon.run("true", flags=["--socket", path]).expect(125).stderr
        cordon.config("allow_credentials: true")
        cordon.run("./probe", "connect", path, flags=["--socket", path]).ok()


@once
def test_the_remedy_for_a_hidden_socket_is_this_option(cordon, path):
    with Listener(path):
        done = cordon.run("ls", path).expect(2)
    assert f"--socket {path}" in done.stderr


@once
def test_a_denial_wins(cordon, path):
    with Listener(path) as listener:
        cordon.run("./probe", "connect", path, flags=["--socket", path, "--deny", path]).expect(1)
        assert listener.connections == 0


@once
@closes_sockets
@pytest.mark.parametrize("flag", [None, "--read", "--write", "--socket"])
def test_explain_says_what_a_run_finds(cordon, path, flag):
    flags = [flag, path] if flag else []
    with Listener(path):
        report = cordon("explain", "--json", *flags, path).json()
        done = cordon.run("./probe", "connect", path, flags=flags).expect(0 if flag == "--socket" else 1)
    (verdict,) = report["subjects"]
    expected = {None: "hidden", "--socket": "connect"}.get(flag, "closed")
    assert (verdict["access"], verdict["remedy"]) == (expected, None if flag == "--socket" else "--socket")
    assert [entry["access"] for entry in report["paths"] if entry["path"] == str(path)] == [expected] * bool(flag)
    assert ("--socket" in done.stderr) == (flag != "--socket")


@once
@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("docker.sock", "container engine"),
        ("podman/podman.sock", "container engine"),
        ("containerd/containerd.sock", "container engine"),
        ("libvirt/libvirt-sock", "virtual machine"),
        ("dbus/system_bus_socket", "D-Bus"),
        ("systemd/private", "service"),
        (".X11-unix/X0", "desktop"),
        ("wayland-0", "desktop"),
        ("tmux-1000/default", "terminal"),
        ("screen/S-me/1.pts-0.host", "terminal"),
        ("ssh-XXXX/agent.1", "--ssh-agent"),
        ("gnupg/S.gpg-agent", "key store"),
    ],
)
def test_a_key_to_the_host_is_called_so_under_any_name(cordon, path, name, owner):
    """These are listeners of the test's own, with only the names of the real ones."""
    known = cordon.mkdir((path.parent / name).parent) / os.path.basename(name)
    with Listener(known), Listener(path):
        assert cordon("explain", "--json", "--socket", path).json()["notices"] == []
        link = cordon.symlink(cordon.root / "link", known)
        assert owner in cordon("explain", "--socket", link).ok().stdout
        known.unlink()
        known.symlink_to(path)
        (warning,) = cordon("explain", "--json", "--socket", known).json()["notices"]
        assert owner in warning and "key to the host" in warning


@once
def test_the_warning_is_on_stderr_and_in_the_result_and_the_receipt(cordon, path):
    with Listener(path):
        flags = ["--socket", path, "--receipt", cordon.root / "receipt.json"]
        done = cordon.run("true", flags=flags, env={"DOCKER_HOST": f"unix://{path}"}).ok()
    (warning,) = done.result["notices"]
    receipt = verified(cordon, cordon.root / "receipt.json")
    assert "key to the host" in warning and warning in done.stderr
    assert (receipt["notices"], receipt["grants"]["socket"]) == ([warning], [str(path)])
    assert warning in cordon("verify", cordon.root / "receipt.json").ok().stdout


@once
@pytest.mark.parametrize("killed", [False, True])
def test_the_forwarder_and_its_folder_end_with_the_run(cordon, path, server, killed):
    client = start_client(cordon, path, "sys.stdin.read()")
    with accept(server) as connection:
        pid = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        inode = os.readlink(f"/proc/{pid}/fd/4")[len("socket:[") : -1]
        with open("/proc/net/unix") as table:
            (stand_in,) = (line.split()[7] for line in table if line.split()[6] == inode)
        assert os.stat(os.path.dirname(stand_in)).st_mode & 0o777 == 0o700
        client.kill() if killed else client.stdin.close()
        client.wait(seconds(30))
        wait_for(lambda: not alive(pid) and not os.path.exists(os.path.dirname(stand_in)), "the forwarder to go")
