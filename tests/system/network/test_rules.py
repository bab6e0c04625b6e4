"""What an allow-list lets through, what it reports, and how it shares the sandbox's ports."""

import base64
import json
import queue
import socket
import threading

import pytest

from support import HttpServer, Listener, free_port, read_line, seconds
from support.network import (
    Proxy,
    Server,
    allow,
    certify,
    greetings,
    need_ipv6,
    own_network,
    python,
    python_argv,
    read_all,
    remedies,
)
from support.sandboxes import Sandbox

REFUSED, NO_NAME = "ConnectionRefusedError", "gaierror"


@pytest.fixture
def server():
    with Listener() as listener:
        yield listener


@pytest.fixture
def unused_port():
    """Held, so that nothing else can come to listen on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


# Denials


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_each_kind_of_denial_is_reported_once_with_its_remedy(cordon, server, provider):
    with Listener() as other:
        flags = ["--provider", provider, *allow("*.ok.test", server.port), "--deny-host", "bad.ok.test"]
        denied = [("no.test", 443), ("bad.ok.test", server.port), ("a.ok.test", other.port)]
        done = greetings(cordon, ("a.ok.test", server.port), *denied, *denied, flags=flags)
        assert done.greetings == ["hello"] + [NO_NAME, NO_NAME, REFUSED] * 2
        assert (server.connections, other.connections) == (1, 0)
    assert remedies(done) == {
        "no.test": "--allow-host no.test",
        "bad.ok.test": "remove --deny-host bad.ok.test",
        f"a.ok.test:{other.port}": f"--allow-host a.ok.test:{other.port}",
    }
    assert len(done.result["denials"]) == 3 and all(denial["rule"] for denial in done.result["denials"])
    assert "network" in done.result["denials_observed"]
    assert done.stderr.count("--allow-host no.test") == 1


@pytest.mark.once
def test_a_flood_of_denied_names_leaves_a_short_summary(cordon, server):
    script = "for n in range(3000): greeting(f'n{n}.no.test', 80)\nprint(greeting('api.test', sys.argv[1]))"
    done = python(cordon, script, server.port, flags=allow("api.test", server.port)).ok()
    # Ten lines at once, one a second after that, and the summary.
    assert done.stdout == "hello\n" and 0 < len(done.stderr.splitlines()) < 15 + done.result["wall_ms"] / 1000


@pytest.mark.once
def test_a_server_that_is_down_is_no_denial(cordon, unused_port):
    done = greetings(cordon, ("api.test", unused_port), flags=allow("api.test", unused_port))
    assert (done.greetings, remedies(done)) == ([REFUSED], {})
    assert f"cannot reach api.test:{unused_port}: Connection refused" in done.stderr


@pytest.mark.once
def test_udp_does_not_pass(cordon):
    script = """
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.connect(("api.test", int(sys.argv[1])))
        datagrams.send(b"inside")
        try:
            datagrams.recv(1)
        except ConnectionRefusedError:
            print("refused")
    """
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        port = receiver.getsockname()[1]
        assert python(cordon, script, port, flags=allow("api.test", port)).ok().stdout == "refused\n"
        receiver.sendto(b"outside", receiver.getsockname())
        assert receiver.recv(100) == b"outside"


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["--allow-host", "https://api.test/v1"], "'api.test'"),
        (["--allow-host", "api.test:0"], "not a port"),
        (["--resolve", "api.test"], "NAME=ADDRESS"),
        (["--publish", "8000", "--host-port", "8000"], "cannot be both"),
        (["--net", "full", "--allow-host", "api.test"], "full"),
    ],
)
def test_a_bad_rule_runs_nothing(cordon, flags, hint):
    assert hint in cordon.run("touch", "ran", flags=flags).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.once
def test_explain_names_the_rule_or_the_remedy(cordon):
    shown = cordon("explain", "--allow-host", "*.ok.test", "a.ok.test:443", "no.test:22").stdout
    assert "--allow-host *.ok.test" in shown and "--allow-host no.test:22" in shown


# The resolver inside

DNS = """
        RESOLVER = (open("/etc/resolv.conf").read().split()[1], 53)
        def query(name):
            labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
            return b"id\\1\\0\\0\\1" + bytes(6) + labels + b"\\0\\0\\1\\0\\1"
        def ask(stream, name):
            stream.sendall(len(query(name)).to_bytes(2, "big") + query(name))
            reply = stream.recv(1000)
            return socket.inet_ntoa(reply[-4:]) if reply[9] else None
"""


@pytest.mark.once
def test_malformed_dns_closes_only_its_own_connection(cordon, server):
    script = f"""{DNS}
        import random
        good = connect(*RESOLVER)
        for size in range(100):
            socket.socket(type=socket.SOCK_DGRAM).sendto(random.Random(size).randbytes(size), RESOLVER)
        for junk in (b"\\0\\0", b"\\0\\3abc", b"\\xff\\xff"):
            bad = connect(*RESOLVER)
            bad.sendall(junk)
            assert bad.recv(1) == b""
        print(ask(good, b"no.test\\0.ok.test"), greeting(ask(good, b"A.OK.TEST"), sys.argv[1]))
    """
    assert python(cordon, script, server.port, flags=allow("*.ok.test", server.port)).ok().stdout == "None hello\n"


@pytest.mark.once
def test_a_name_that_the_host_resolves_to_loopback_is_denied(cordon, server):
    script = f"{DNS}        print(greeting(ask(connect(*RESOLVER), b'localhost'), sys.argv[1]))"
    done = python(cordon, script, server.port, flags=["--allow-host", f"localhost:{server.port}"]).ok()
    assert (done.stdout.strip(), server.connections) == (REFUSED, 0)
    assert "loopback address" in done.result["denials"][0]["rule"]


# A network of the test's own, in which the documentation ranges stand for the internet.


@pytest.fixture
def internet():
    with own_network("192.0.2.1", "192.0.2.2", "198.51.100.1"):
        yield


@pytest.mark.as_root
def test_address_rules(cordon, internet):
    with Listener(("0.0.0.0", 0)) as server:
        port = server.port
        for rules in (["192.0.2.1"], ["192.0.2.0/24", "--deny-host", "192.0.2.2"]):
            targets = [(host, port) for host in ("192.0.2.1", "192.0.2.2", "198.51.100.1")]
            done = greetings(
                cordon, *targets, ("192.0.2.1", 9), flags=["--allow-host", f"{rules[0]}:{port}", *rules[1:]]
            )
            assert done.greetings == ["hello", REFUSED, REFUSED, REFUSED]
            assert set(remedies(done)) == {f"192.0.2.2:{port}", f"198.51.100.1:{port}", "192.0.2.1:9"}
        assert server.connections == 2


@pytest.mark.as_root
@pytest.mark.parametrize("rule", ["[2001:db8::1]", "2001:db8::/64"])
def test_ipv6_address_rules(cordon, rule):
    need_ipv6()
    with own_network("2001:db8::1/128 nodad", "2001:db8:1::1/128 nodad"), Listener(("::", 0)) as server:
        targets = [("2001:db8::1", server.port), ("2001:db8:1::1", server.port)]
        done = greetings(cordon, *targets, flags=["--allow-host", f"{rule}:{server.port}"])
        assert (done.greetings[0], server.connections) == ("hello", 1)
        assert list(remedies(done)) == [f"[2001:db8:1::1]:{server.port}"]


@pytest.fixture
def name_server(cordon, internet):
    """The host's resolver, as `cordon` sees it. It knows public.test and inner.test, and is silent on slow.test."""
    known, asked = {b"public": "192.0.2.1", b"inner": "127.0.0.1"}, []

    def serve(datagrams):
        while (received := datagrams.recvfrom(512))[0]:
            packet, sender = received
            label, wants_ipv4 = packet[13 : 13 + packet[12]], packet[-4:-2] == b"\0\1"
            asked.extend([label.decode()] * wants_ipv4)
            if label in known:
                record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(known[label])
                head = packet[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + bytes(4)
                datagrams.sendto(head + packet[12:] + record * wants_ipv4, sender)

    settings = cordon.write(cordon.root / "resolv.conf", "nameserver 127.0.0.1\nsearch .\noptions timeout:30\n")
    _with_mounts(cordon, f"mount --bind {settings} /etc/resolv.conf")
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 53))
        thread = threading.Thread(target=serve, args=[datagrams], daemon=True)
        thread.start()
        yield asked
        datagrams.sendto(b"", ("127.0.0.1", 53))
        thread.join()


@pytest.mark.as_root
def test_an_allowed_name_is_looked_up_once_and_a_denied_one_never(cordon, name_server):
    with Listener(("0.0.0.0", 443)) as server:
        targets = [(f"{name}.test", 443) for name in ("public", "public", "inner", "secret")]
        done = greetings(cordon, *targets, flags=["--allow-host", "public.test", "--allow-host", "inner.test"])
        assert (done.greetings, server.connections) == (["hello", "hello", REFUSED, NO_NAME], 2)
    assert name_server == ["public", "inner"]
    assert remedies(done)["inner.test:443"] == "--resolve inner.test=127.0.0.1"


@pytest.mark.as_root
def test_a_look_up_that_hangs_holds_up_nothing_and_ends_with_the_sandbox(cordon, name_server):
    script = "waiting = socket.socket(); waiting.setblocking(False); waiting.connect_ex(('slow.test', 80))\n"
    script += "print(greeting('public.test', 80))"
    with Listener(("192.0.2.1", 80)):
        assert python(cordon, script, flags=["--allow-host", "*.test"], timeout=28).ok().stdout == "hello\n"
    assert not any(b"cordon-lookup" in _command_line(pid) for pid in cordon.cgroups.pids())


def _command_line(pid):
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as words:
            return words.read()
    except OSError:
        return b""


# TLS on port 443. The proxy stands in for a server on that port.

TLS = """
        import ssl
        def get(name):
            context = ssl.create_default_context(cafile="ca.pem")
            context.check_hostname = bool(name)
            try:
                stream = context.wrap_socket(connect("api.test", 443), server_hostname=name)
                stream.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
                return stream.recv(12).decode()[-3:]
            except OSError:
                return "closed"
"""


@pytest.mark.once
def test_the_tls_server_name_must_be_allowed_too(cordon):
    script = f"{TLS}        print(*map(get, ['api.test', 'other.test', 'fronted.test', None]))"
    with HttpServer(tls=certify(cordon, "api.test", "other.test", "fronted.test")) as site, Proxy(site.port) as proxy:
        flags = ["--allow-host", "api.test", "--allow-host", "other.test"]
        done = python(cordon, script, flags=flags, env={"HTTPS_PROXY": proxy.url}).ok()
    assert done.stdout.split() == ["200", "200", "closed", "200"]
    assert remedies(done) == {"fronted.test:443": "--allow-host fronted.test:443"}


@pytest.mark.once
def test_a_long_greeting_does_not_get_a_hello_past_inspection(cordon):
    heard = queue.Queue()

    def serve(connection):
        connection.sendall(bytes(24 << 20))
        heard.put(connection.recv(100))

    script = """
        connection = connect("api.test", 443)
        connection.makefile("rb").read(24 << 20)
        connection.sendall(b"\\x16\\3\\1\\0\\4junk")
        try:
            connection.recv(1)
        except OSError:
            print("reset")
    """
    with Server(serve) as server, Proxy(server.port) as proxy:
        done = python(cordon, script, flags=["--allow-host", "api.test"], env={"HTTPS_PROXY": proxy.url}).ok()
    assert done.stdout == "reset\n" and heard.empty()


@pytest.mark.once
def test_malformed_tls_goes_nowhere_and_other_protocols_pass(cordon):
    heard = queue.Queue()

    def serve(connection):
        connection.sendall(b"server first\n")
        heard.put(read_all(connection))

    script = """
        for opening in (b"\\x16\\3\\1\\0\\4junk", b"SSH-2.0-client"):
            connection = connect("api.test", 443)
            assert connection.recv(100) == b"server first\\n"
            connection.sendall(opening)
            try:
                connection.shutdown(socket.SHUT_WR)
                print(read_all(connection))
            except OSError:
                print("reset")
    """
    with Server(serve) as server, Proxy(server.port) as proxy:
        done = python(cordon, script, flags=["--allow-host", "api.test"], env={"HTTPS_PROXY": proxy.url}).ok()
        assert done.stdout.split() == ["reset", "b''"]
        while not (first := heard.get(timeout=seconds(30))):
            pass
        assert first == b"SSH-2.0-client"


# The caller's proxy


@pytest.mark.once
def test_the_policy_comes_before_the_proxy_and_its_password_stays_outside(cordon, server):
    script = """
        import glob
        print(greeting("api.test", 22), greeting("no.test", 22))
        for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
            try:
                print(open(path, errors="replace").read())
            except OSError:
                pass
    """
    with Proxy(server.port) as proxy:
        env = {"HTTPS_PROXY": f"http://me:dummy%40word@localhost:{proxy.port}"}
        done = python(cordon, script, flags=["--allow-host", "api.test:22"], env=env).ok()
    assert done.stdout.startswith(f"hello {NO_NAME}\n")
    (head,) = proxy.heads
    assert head.startswith("CONNECT api.test:22 HTTP/1.1\r\n")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:dummy@word').decode()}\r\n" in head
    assert "dummy" not in done.stdout + done.stderr + json.dumps(done.result)


@pytest.mark.once
def test_what_follows_the_proxys_reply_is_the_servers(cordon, server):
    with Proxy(server.port, b"HTTP/1.1 200 OK\r\n\r\nearly ") as proxy:
        done = greetings(cordon, ("api.test", 80), flags=["--allow-host", "api.test"], env={"https_proxy": proxy.url})
    assert done.greetings == ["early hello"]


@pytest.mark.once
def test_no_proxy_and_host_ports_go_direct(cordon, server):
    with Proxy(server.port) as proxy:
        flags = [*allow("api.inner.test", server.port), "--host-port", server.port]
        targets = [("api.inner.test", server.port), ("localhost", server.port)]
        done = greetings(cordon, *targets, flags=flags, env={"HTTPS_PROXY": proxy.url, "NO_PROXY": "x,.inner.test"})
    assert (done.greetings, proxy.heads) == (["hello", "hello"], [])


@pytest.mark.once
@pytest.mark.parametrize(
    ("reply", "cause"),
    [(b"HTTP/1.1 407 No\r\n\r\n", "407"), (b"junk\n", "not HTTP"), (b"", "closed"), (None, "Connection refused")],
)
def test_a_proxy_that_fails_is_named_and_never_bypassed(cordon, server, unused_port, reply, cause):
    with Proxy(server.port, reply) as proxy:
        env = {"HTTPS_PROXY": f"me:dummy@127.0.0.1:{unused_port if reply is None else proxy.port}"}
        done = greetings(cordon, ("api.test", server.port), flags=allow("api.test", server.port), env=env)
    assert (done.greetings, server.connections, remedies(done)) == ([REFUSED], 0, {})
    assert "through the proxy" in done.stderr and cause in done.stderr and "dummy" not in done.stderr


@pytest.mark.once
def test_a_proxy_of_another_kind_runs_nothing(cordon):
    done = cordon.run("true", flags=["--allow-host", "api.test"], env={"HTTPS_PROXY": "socks5://me:dummy@127.0.0.1"})
    assert "HTTPS_PROXY" in done.expect(125).stderr and "dummy" not in done.stderr


# Servers inside

SERVE = """
        import threading
        def serve(host, port, reuse=False):
            listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
            listener.bind((host, port))
            listener.listen()
            def answer():
                while True:
                    with listener.accept()[0] as connection:
                        connection.sendall(b"inside\\n")
            threading.Thread(target=answer, daemon=True).start()
"""


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "::"])
@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_a_server_inside_can_bind_a_port_that_also_leads_outward(cordon, server, host, provider):
    if host == "::":
        need_ipv6()
    script = f"""{SERVE}
        from concurrent.futures import ThreadPoolExecutor
        port, reuse, outward_first = map(int, sys.argv[1:])
        held = connect("a.ok.test", port) if outward_first else None
        ThreadPoolExecutor().submit(serve, {host!r}, port, reuse).result()
        print(*(greeting(host, port) for host in ("a.ok.test", "b.ok.test", "127.0.0.1")))
        try:
            serve({host!r}, port, reuse)
        except OSError as error:
            print(error.strerror)
    """
    for reuse, outward_first in ((0, 0), (0, 1), (1, 0), (1, 1)):
        flags = ["--provider", provider, *allow("*.ok.test", server.port)]
        done = python(cordon, script, server.port, reuse, outward_first, flags=flags).ok()
        assert done.stdout == "hello hello inside\nAddress already in use\n"


@pytest.mark.as_root
@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "::"])
def test_a_server_inside_can_bind_the_port_of_a_range(cordon, internet, host):
    if host == "::":
        need_ipv6()
    script = f"""{SERVE}
        serve({host!r}, 80)
        print(*{{(greeting("192.0.2.1", 80), greeting("127.0.0.1", 80)) for _ in range(20)}})
    """
    with Listener(("192.0.2.1", 80)):
        assert python(cordon, script, flags=["--allow-host", "192.0.2.0/24"]).ok().stdout == "('hello', 'inside')\n"


def test_a_host_port_opens_that_port_only(cordon, server):
    with Listener() as other:
        done = greetings(
            cordon, ("localhost", server.port), ("127.0.0.1", other.port), flags=["--host-port", server.port]
        )
        assert (done.greetings, other.connections) == (["hello", REFUSED], 0)


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0", "::1"])
def test_a_published_server_is_on_the_hosts_loopback_while_the_sandbox_lives(cordon, host):
    if host == "::1":
        need_ipv6()
    port = free_port()
    script = f"{SERVE}        input('idle\\n'); serve({host!r}, 8000); input('serving\\n')"
    run = cordon.popen(*cordon.run_argv(*python_argv(script), flags=["--publish", f"{port}:8000"]))

    def fetch(address="127.0.0.1"):
        with socket.create_connection((address, port), seconds(30)) as connection:
            return read_all(connection)

    assert read_line(run.stdout) == "idle"
    pytest.raises(ConnectionRefusedError, fetch)
    run.stdin.write(b"\n")
    run.stdin.flush()
    assert read_line(run.stdout) == "serving"
    assert [fetch() for _ in range(20)] == [b"inside\n"] * 20
    pytest.raises(ConnectionRefusedError, fetch, "127.0.0.2")
    run.communicate(b"\n", seconds(30))
    pytest.raises(ConnectionRefusedError, fetch)


@pytest.mark.once
def test_publishing_on_a_port_in_use_runs_nothing(cordon, server):
    assert "in use" in cordon.run("touch", "ran", flags=["--publish", server.port]).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


def test_a_long_lived_sandbox_keeps_its_gate_and_tells_each_exec_its_own_denials(cordon, server):
    port = free_port()
    with Proxy(server.port) as proxy:
        sandbox = Sandbox(
            cordon, "--allow-host", "api.test", "--publish", f"{port}:443", env={"HTTPS_PROXY": proxy.url}
        )
        script = f"{SERVE}        serve('0.0.0.0', 443); print(greeting('api.test', 443)); input()"
        serving = cordon.popen(*sandbox.exec_argv(*python_argv(script)))
        assert read_line(serving.stdout) == "hello"
        with socket.create_connection(("127.0.0.1", port), seconds(30)) as connection:
            assert read_all(connection) == b"inside\n"
        for name in ("first.test", "second.test"):
            done = sandbox.exec(*python_argv("print(greeting('api.test', 80), greeting(sys.argv[1], 80))", name)).ok()
            assert (done.stdout, list(remedies(done))) == (f"hello {NO_NAME}\n", [name])
    sandbox("destroy").ok()
    pytest.raises(ConnectionRefusedError, socket.create_connection, ("127.0.0.1", port))


# Poorer hosts


@pytest.mark.once
def test_without_seccomp_a_port_that_cannot_be_shared_is_explained(cordon, server):
    cordon.degrade("no-seccomp")
    script = f"{SERVE}        serve('0.0.0.0', int(sys.argv[1])); greeting('api.test', sys.argv[1])"
    done = python(cordon, script, server.port, flags=["--mode", "permissive", *allow("api.test", server.port)]).ok()
    assert f"api.test:{server.port} inside the sandbox: Address already in use" in done.stderr


def _with_mounts(cordon, script):
    cordon.wrapper = ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', cordon.mkdir(cordon.root / "mounts")]


@pytest.mark.as_root
def test_a_network_that_cannot_be_prepared_is_refused_or_said_to_be_missing(cordon, server):
    _with_mounts(cordon, 'mount -t proc proc "$0"; mount --bind -o ro /proc/sys /proc/sys')
    flags = allow("api.test", server.port)
    assert "Read-only file system" in cordon.run("true", flags=flags).expect(125).stderr
    done = greetings(cordon, ("api.test", server.port), flags=["--mode", "permissive", *flags])
    assert (done.greetings, done.result["provider"]) == ([NO_NAME], "native")
    assert "network_allow_list" in done.result["missing"] and "network" not in done.result["denials_observed"]


@pytest.mark.as_root
def test_the_hosts_own_name_files_do_not_come_between(cordon, server):
    hosts = cordon.write(cordon.root / "hosts", "127.0.0.1 api.test\n")
    switch = cordon.write(cordon.root / "nsswitch.conf", "passwd: files\nhosts: files # dns\n")
    _with_mounts(cordon, f"mount --bind {hosts} /etc/hosts; mount --bind {switch} /etc/nsswitch.conf")
    flags = ["--allow-host", f"api.test:{server.port}", "--allow-host", f"127.0.0.1:{server.port}"]
    script = "print(socket.gethostbyname('api.test'), greeting('api.test', sys.argv[1]))"
    assert python(cordon, script, server.port, flags=flags).ok().stdout == "127.65.0.1 hello\n"
