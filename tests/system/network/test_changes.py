"""`cordon allow`, `cordon revoke` and --ask. tests/conformance has what every provider must do."""

import contextlib
import json
import re

import pytest

from support import Listener, need_program, read_line, seconds, wait_for
from support.network import Proxy, Server, allow, certify, own_network, python_argv, read_all
from support.receipts import verified
from support.sandboxes import Sandbox

PINS = ["--resolve", "*.ok.test=127.0.0.1"]

# Takes one order a line. A connection that is opened stays open, and a name is kept with its first address.
CLIENT = """
opened, kept = {}, {}
print("up")
for line in sys.stdin:
    order, host, port = line.split()
    if order == "open":
        opened[host] = connect(host, port)
        print(opened[host].recv(6).decode().strip())
    elif order == "use":
        try:
            opened[host].sendall(b"open")
            print(opened[host].recv(4).decode() or "closed")
        except OSError as error:
            print(type(error).__name__)
    else:
        print(greeting(kept.setdefault(host, socket.gethostbyname(host)) if order == "kept" else host, port))
"""


class Run:
    """A one-shot run of CLIENT."""

    def __init__(self, cordon, *flags, **options):
        self.cordon, self.report = cordon, cordon.root / "result.json"
        flags = ["--name", "run", "--result", self.report, *flags]
        self.process = cordon.popen(*cordon.run_argv(*python_argv(CLIENT), flags=flags), **options)
        assert read_line(self.process.stdout) == "up"
        self.id = self.record()["id"]

    def __call__(self, verb, *arguments, **options):
        return self.cordon(verb, "run", *arguments, **options)

    def record(self):
        return self("inspect", "--json").json()

    def events(self):
        return [(event["event"], event["detail"]) for event in self("events", "--json").json()]

    def send(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.stdin.flush()

    def do(self, *words):
        self.send(*words)
        return read_line(self.process.stdout)

    def finish(self):
        self.process.communicate(timeout=seconds(30))
        return json.loads(self.report.read_bytes())


def echo(connection):
    connection.sendall(b"hello\n")
    with contextlib.suppress(ConnectionResetError):
        while data := connection.recv(4):
            connection.sendall(data)


def test_a_default_run_names_the_refused_host_at_once_and_can_be_allowed(cordon):
    script = "greeting('a.ok.test', 80); print(greeting('a.ok.test', input()))"
    process = cordon.popen(*cordon.run_argv(*python_argv(script), flags=PINS))
    told = r"cordon: network denied: a.ok.test \(now: cordon allow (\w+) a.ok.test; next time: --allow-host a.ok.test\)"
    run_id = re.fullmatch(told, read_line(process.stderr))[1]
    assert "allow-list" not in cordon("inspect", run_id, "--json").json()["enforcement"]["network"]["detail"]
    with Listener() as server:
        cordon("allow", run_id, f"a.ok.test:{server.port}").ok()
        assert "allow-list" in cordon("inspect", run_id, "--json").json()["enforcement"]["network"]["detail"]
        assert process.communicate(b"%d\n" % server.port, seconds(30))[0] == b"hello\n"


@pytest.mark.parametrize(("flags", "warns"), [([], True), (["--ask"], False)])
def test_allowing_a_name_warns_where_its_other_ports_would_fail_unreported(cordon, flags, warns):
    run = Run(cordon, *flags)
    assert ("as in a.test:22" in run("allow", "a.test").ok().stderr) == warns
    assert run("allow", "a.test:22").ok().stderr == ""


def test_each_change_is_in_the_events_the_record_the_result_and_the_receipt(cordon):
    run = Run(cordon, "--receipt", "receipt.json")
    run.do("new", "a.test", 80)
    run("allow", " A.Test. ", "[::1]:22").ok()
    run("revoke", "*.b.test", "--actor", "atm").ok()
    changes = run.record()["network_changes"]
    assert [(change["action"], change["host"], change["actor"]) for change in changes] == [
        ("allow", "a.test", "adm"),
        ("allow", "[::1]:22", "adm"),
        ("revoke", "*.b.test", "atm"),
    ]
    assert run.record()["created_at"] <= changes[0]["time"] <= changes[2]["time"]
    assert run.events()[2:] == [("allowed", "a.test"), ("allowed", "[::1]:22"), ("revoked", "*.b.test")]
    result = run.finish()
    assert result["network_changes"] == verified(cordon)["network_changes"] == changes
    assert result["denials"] == [
        {"kind": "network", "target": "a.test", "rule": "not in the allow-list", "remedy": "--allow-host a.test"}
    ]


def test_a_client_that_kept_an_address_follows_the_changes(cordon):
    with Listener() as first, Listener() as second:
        run = Run(cordon, *allow("a.ok.test", first.port))
        assert run.do("kept", "a.ok.test", second.port) == "ConnectionRefusedError"
        run("allow", f"a.ok.test:{second.port}").ok()
        assert run.do("kept", "a.ok.test", second.port) == "hello"
        run("revoke", f"a.ok.test:{first.port}").ok()
        assert [run.do("kept", "a.ok.test", server.port) for server in (first, second)] == [
            "ConnectionRefusedError",
            "hello",
        ]
        assert first.connections == 0


def test_revoking_holds_over_a_wildcard_and_ends_only_what_it_closes(cordon):
    with Server(echo) as server:
        run = Run(cordon, *allow("*.ok.test", server.port))
        assert [run.do("open", name, server.port) for name in ("a.ok.test", "b.ok.test")] == ["hello"] * 2
        said = run("revoke", "a.ok.test").ok().stderr
        assert f"although the rule *.ok.test:{server.port} covers it" in said and "ended 1 open connection" in said
        assert [run.do("use", name, 0) for name in ("a.ok.test", "b.ok.test")] == ["ConnectionResetError", "open"]
        assert run.do("new", "a.ok.test", server.port) == "gaierror"
        run("allow", f"a.ok.test:{server.port}").ok()
        assert run.do("new", "a.ok.test", server.port) == "hello"
        assert "no rule allowed a.ok.tset" in run("revoke", "a.ok.tset").ok().stderr

        assert "ended" in run("revoke", "127.0.0.0/8").ok().stderr  # Where the names lead.
        assert run.do("use", "b.ok.test", 0) == "ConnectionResetError"
        assert run.do("new", "b.ok.test", server.port) == "ConnectionRefusedError"


def test_a_port_of_the_host_can_be_allowed_and_revoked(cordon):
    with Listener() as stated, Listener() as later:
        run = Run(cordon, "--host-port", stated.port)
        assert run.do("new", "localhost", stated.port) == "hello"
        run("revoke", f"127.0.0.1:{stated.port}").ok()
        run("allow", f"127.0.0.1:{later.port}").ok()
        assert [run.do("new", "localhost", server.port) for server in (stated, later)] == [
            "ConnectionRefusedError",
            "hello",
        ]
        assert stated.connections == 1


@pytest.mark.as_root
def test_addresses_and_tls_names(cordon):
    context = certify(cordon, "a.ok.test", "b.ok.test")

    def serve(connection):
        with contextlib.suppress(OSError):
            read_all(context.wrap_socket(connection, server_side=True))

    script = """
        import ssl
        context = ssl.create_default_context(cafile="ca.pem")
        link = context.wrap_socket(connect("a.ok.test", 443), server_hostname="b.ok.test")
        print("up")
        link.recv(1)
    """
    with own_network("203.0.113.7"), Server(echo, ("203.0.113.7", 22)), Server(serve, ("127.0.0.1", 443)):
        run = Run(cordon, "--allow-host", "other.test")
        assert run.do("new", "203.0.113.7", 22) == "ConnectionRefusedError"
        run("allow", "203.0.113.0/24:22").ok()
        assert run.do("new", "203.0.113.7", 22) == "hello"

        sandbox = Sandbox(cordon, *allow("*.ok.test", 443))
        client = cordon.popen(*sandbox.exec_argv(*python_argv(script)))
        assert read_line(client.stdout) == "up"
        assert "ended 1 open connection" in sandbox("revoke", "b.ok.test").ok().stderr


def test_the_callers_proxy_serves_what_is_allowed_later(cordon):
    with Listener() as origin, Proxy(origin.port) as proxy:
        run = Run(cordon, env={"HTTPS_PROXY": proxy.url})
        run("allow", "a.test").ok()
        assert run.do("new", "a.test", 80) == "hello"
        assert proxy.heads[0].startswith("CONNECT a.test:80 ")


@pytest.mark.parametrize(
    ("flags", "host", "cause"),
    [
        (["--deny-host", "*.bad.test"], "a.bad.test:22", "--deny-host *.bad.test, which nothing lifts"),
        (["--mode", "strict"], "a.test", "the mode strict"),
        (["--net", "full"], "a.test", "without --net full"),
        (["--provider", "landlock", "--tier", "basic"], "a.test", "no network_allow_list"),
        ([], "203.0.114.7", "--ask or --allow-host"),
        ([], "https://a.test/x", "a URL is not a host"),
        ([], "localhost:22", "127.0.0.1:PORT"),
        ([], "*", "name each host"),
        ([], "", "is not a host"),
    ],
)
@pytest.mark.once
def test_what_cannot_be_allowed_is_refused_and_changes_nothing(cordon, flags, host, cause):
    run = Run(cordon, *flags)
    assert cause in run("allow", host).expect(125).stderr
    assert "network_changes" not in run.finish()


def test_a_wildcard_does_not_lift_a_deny_rule(cordon):
    with Listener() as server:
        run = Run(cordon, "--ask", "--deny-host", "bad.ok.test", *PINS)
        assert "--deny-host bad.ok.test still holds" in run("allow", f"*.ok.test:{server.port}").ok().stderr
        assert [run.do("new", name, server.port) for name in ("bad.ok.test", "a.ok.test")] == ["gaierror", "hello"]


def test_a_config_that_became_strict_lets_rules_be_revoked_only(cordon):
    run = Run(cordon, "--allow-host", "a.test")
    cordon.config("mode: strict\n")
    assert "the mode strict" in run("allow", "b.test").expect(125).stderr
    run("revoke", "a.test").ok()


def test_a_question_is_shown_and_nothing_goes_out_before_its_answer(cordon):
    with Listener() as origin, Proxy(origin.port) as proxy:
        run = Run(cordon, "--ask", env={"HTTPS_PROXY": proxy.url})
        run.send("new", "a.test", 2222)
        question = (
            f"a connection to a.test:2222 waits for you (yes: cordon allow {run.id} a.test:2222; "
            f"no: cordon revoke {run.id} a.test:2222)"
        )
        assert read_line(run.process.stderr) == f"cordon: {question}"
        wait_for(lambda: ("asked", question) in run.events(), "the event")
        assert proxy.heads == []
        run("allow", "a.test:2222").ok()
        assert read_line(run.process.stdout) == "hello"
        assert "network_questions" not in run.record()


def test_a_refused_host_is_asked_about_once(cordon):
    run = Run(cordon, "--ask")
    run.send("kept", "a.test", 443)
    read_line(run.process.stderr)
    assert run("revoke", "a.test").ok().stderr == ""
    assert read_line(run.process.stdout) == "ConnectionRefusedError"
    assert run.do("new", "a.test", 8443) == "gaierror"
    run.finish()
    assert [event for event, _ in run.events()].count("asked") == 1


def test_questions_are_limited_and_those_left_open_are_denials(cordon):
    script = """
        clients = [socket.socket() for _ in range(16)]
        for number, client in enumerate(clients):
            client.setblocking(False)
            client.connect_ex((f"n{number}.test", 443))
        input()
        print(greeting("last.test", 443))
    """
    report = cordon.root / "result.json"
    process = cordon.popen(*cordon.run_argv(*python_argv(script), flags=["--ask", "--name", "run", "--result", report]))
    wait_for(lambda: cordon("events", "run").stdout.count("waits for you") == 16, "the questions")
    assert process.communicate(b"\n", seconds(30))[0] == b"ConnectionRefusedError\n"
    result = json.loads(report.read_bytes())
    assert "16 questions may wait" in result["network_failures"][0]
    assert sum("not answered" in denial["rule"] for denial in result["denials"]) == 16


def test_a_question_interrupts_a_progress_meter_but_no_full_screen_program(cordon):
    curl = need_program("curl")
    meter = cordon.terminal(*cordon.run_argv("sh", "-c", f"printf 10%%; {curl} -s a.test", flags=["--ask"]))
    meter.expect(r"10%\r\ncordon: a connection to a.test:80 waits")

    script = rf"printf '\033[?1049h'; {curl} -s b.test & read line; printf '\033[?1049lleft\n'; wait"
    editor = cordon.terminal(*cordon.run_argv("sh", "-c", script, flags=["--ask", "--name", "editor"]))
    wait_for(lambda: "b.test:80 waits" in cordon("events", "editor").stdout, "the question")
    editor.send("\n")
    editor.expect(r"\A[^:]*left\r\ncordon: a connection to b.test:80 waits")


@pytest.mark.parametrize("flags", [[], ["--nested"]])
def test_the_command_cannot_answer_its_own_question(cordon, flags):
    answer = f"CORDON_STATE_DIR={cordon.state} {cordon.program} allow run a.ok.test:$1"
    with Listener() as server:
        script = f"{need_program('curl')} -s a.ok.test:$1 & read line; {answer} 2>&1; echo $?; wait"
        flags = ["--ask", "--name", "run", "--read", cordon.root, "--read", cordon.programs, *PINS, *flags]
        process = cordon.start_sh(script, server.port, flags=flags)
        wait_for(lambda: "waits for you" in cordon("events", "run").stdout, "the question")
        process.stdin.write(b"\n")
        process.stdin.flush()
        assert read_line(process.stdout).startswith("cordon: ")
        assert read_line(process.stdout) == "125"
        record = cordon("inspect", "run", "--json").json()
        assert "network_changes" not in record and record["network_questions"] and server.connections == 0
        cordon.outside("sh", "-c", answer, "sh", server.port).ok()
        wait_for(lambda: server.connections == 1, "the held connection")
