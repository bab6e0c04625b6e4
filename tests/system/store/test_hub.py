"""Reports to a State Hub, which a server on loopback stands in for."""

import base64
import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import ssl

import pytest

from support import REPOSITORY, need_program, wait_for
from support.hub import Hub, hub_helpers
from support.sandboxes import Sandbox
from support.waiting import alive

LIFE = ["requested", "provisioning", "ready", "destroying", "destroyed"]
once = pytest.mark.once


@pytest.fixture
def hub(cordon):
    with Hub() as server:
        config = cordon.config(f"hub: {server.url}\n")
        yield server
        config.unlink(missing_ok=True)
        cordon("hub", "drop", "all")
    wait_for(lambda: not hub_helpers(cordon), "cordon-hub to end")


def live(cordon, *flags, **options):
    sandbox = Sandbox(cordon, *flags, **options)
    sandbox("destroy", **options).ok()
    return sandbox


def outbox(cordon):
    return cordon("hub", "--json").json()


def await_failure(cordon, words):
    wait_for(lambda: words in (outbox(cordon)["messages"][0]["error"] or ""), f"a failure with {words!r}")


def events_of(messages):
    return [message["detail"]["event"] for message in messages]


def end_hub_helpers(cordon):
    while pids := hub_helpers(cordon):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def change_records(cordon, script):
    """As the user, who must own whatever files SQLite makes."""
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 60).executescript(sys.argv[2])"
    cordon.outside("python3", "-c", program, cordon.state / "cordon.db", script).ok()


def test_each_event_is_posted_in_order_and_then_nothing_runs(cordon, hub):
    sandbox = Sandbox(cordon, "--name", "box", "--profile", "base", "--actor", "atm")
    sandbox.exec("true").ok()
    sandbox.await_state("active")
    sandbox("extend", "--ttl", "1h").ok()
    sandbox("destroy").ok()
    events = sandbox("events", "--json").json()
    messages = hub.await_progress(len(events))
    assert events_of(messages) == [*LIFE[:3], "active", "extended", *LIFE[3:]]
    for message, event in zip(messages, events, strict=True):
        assert message.keys() == {"summary", "event_type", "author", "detail"}
        assert message["event_type"] == f"sandbox.{event['event']}"
        assert message["summary"].startswith(f"Sandbox box on local: {event['event']}")
        assert message["author"] == f"cordon@{socket.gethostname()}"
        assert message["detail"].items() >= (event | {"profile": "base", "host": "local"}).items()
    assert len({message["detail"]["message_id"] for message in messages}) == len(events)
    assert {(r.method, r.path, r.headers["Content-Type"]) for r in hub.requests} == {
        ("POST", "/progress/", "application/json")
    }
    wait_for(lambda: not hub_helpers(cordon), "cordon-hub to end")
    assert outbox(cordon) == {"schema_version": 1, "hub": hub.url, "waiting": 0, "messages": []}


@once
def test_without_a_hub_nothing_is_queued(cordon):
    live(cordon)
    assert not (cordon.state / "hub.lock").exists()
    assert outbox(cordon) == {"schema_version": 1, "hub": None, "waiting": 0, "messages": []}
    for verb in (["register"], ["hub", "flush"]):
        assert "names no hub" in cordon(*verb).expect(125).stderr


@once
def test_an_expiry_is_posted_with_no_command_running(cordon, hub):
    cordon.write("mine.yaml", f"hub: {hub.url}/api/\n")
    cordon("create", "--ttl", "1s", env={"CORDON_CONFIG": "mine.yaml"}).ok()
    wait_for(lambda: "destroyed" in events_of(hub.progress()), "the end")
    assert "expired" in events_of(hub.progress())
    assert {request.path for request in hub.requests} == {"/api/progress/"}


@once
def test_delivery_resumes_by_itself_after_failures(cordon, hub):
    hub.status = lambda _: 503
    live(cordon)
    await_failure(cordon, "HTTP status 503")
    shown = cordon("hub").ok().stdout
    assert "waiting  5" in shown and "503" in shown and "\x1b" not in shown
    assert "503" in cordon("hub", "flush").expect(125).stderr
    wait_for(lambda: len(hub_helpers(cordon)) == 1, "one cordon-hub to stay")
    assert {json.loads(request.body)["detail"]["event"] for request in hub.requests} == {"requested"}
    hub.status = lambda _: 200
    assert events_of(hub.await_progress(5)) == LIFE
    wait_for(lambda: not hub_helpers(cordon), "cordon-hub to end")


@once
def test_a_silent_hub_holds_nothing_up_and_a_killed_helper_sends_again(cordon, hub):
    hub.awake.clear()
    sandbox = live(cordon)
    wait_for(lambda: hub.requests and not alive(sandbox.record().get("keeper_pid")), "the first request")
    assert outbox(cordon)["waiting"] == 5 and not hub.taken
    end_hub_helpers(cordon)
    hub.awake.set()
    wait_for(lambda: hub.taken, "the held request to be answered")
    cordon("list").ok()
    assert events_of(hub.await_progress(5)) == LIFE
    assert hub.requests[0].body == hub.requests[1].body


@once
def test_many_writers_have_one_sender(cordon, hub):
    creators = [cordon.start("create", "--ttl", "2s") for _ in range(6)]
    for creator in creators:
        creator.communicate()
    wait_for(lambda: not cordon("list", "--json").json(), "all to expire")
    sequences = [event["sequence"] for event in cordon("events", "--json").json()]
    assert len(sequences) >= 6 * len(LIFE)
    assert [message["detail"]["sequence"] for message in hub.await_progress(len(sequences))] == sequences
    assert hub.most_at_once == 1


@once
def test_pruned_events_are_still_sent_and_a_corrected_url_gets_them(cordon, hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cordon.config(f"hub: http://127.0.0.1:{closed.getsockname()[1]}\n")
        first = live(cordon)
        change_records(cordon, "UPDATE sandboxes SET ended_at = 1")
        live(cordon)
        first("inspect").expect(125)
        await_failure(cordon, "no answer from")
        cordon.config(f"hub: {hub.url}\n")
    assert cordon("hub", "flush", "--json").json()["waiting"] == 0
    assert events_of(hub.progress()) == LIFE * 2
    assert hub.progress()[0]["detail"]["sandbox_id"] == first.id


@once
def test_the_end_is_queued_even_while_the_config_is_broken(cordon, hub):
    sandbox = Sandbox(cordon)
    keeper = sandbox.record()["keeper_pid"]
    cordon.config("hub: [")
    os.kill(keeper, signal.SIGKILL)
    sandbox.await_state("failed")
    cordon.config(f"hub: {hub.url}\n")
    cordon("list").ok()
    assert "its supervisor process was killed" in hub.await_progress(4)[3]["summary"]


@once
def test_an_event_and_its_message_are_one_change(cordon, hub):
    sandbox = Sandbox(cordon)
    before = sandbox.record()["expires_at"]
    change_records(cordon, "CREATE TRIGGER jam BEFORE INSERT ON outbox BEGIN SELECT raise(ABORT, 'jammed'); END")
    assert "jammed" in sandbox("extend", "--ttl", "9h").expect(125).stderr
    assert "extended" not in sandbox.events() and sandbox.record()["expires_at"] == before
    change_records(cordon, "DROP TRIGGER jam")


@once
def test_a_refused_message_waits_until_it_is_dropped(cordon, hub):
    hub.status = lambda _: 422 if b"sandbox.ready" in hub.requests[-1].body else 201
    live(cordon)
    await_failure(cordon, "422")
    refused = outbox(cordon)["messages"][0]
    assert refused["event_type"] == "sandbox.ready" and events_of(hub.progress()) == LIFE[:2]
    for wrong in (["drop"], ["drop", "0"], ["drop", "99"], ["drop", "some"], ["flush", "1"], ["send"]):
        cordon("hub", *wrong).expect(125)
    cordon("hub", "drop", refused["sequence"]).ok()
    assert events_of(hub.await_progress(4)) == LIFE[:2] + LIFE[3:]


@once
def test_a_full_outbox_refuses_new_sandboxes_and_loses_nothing(cordon, hub):
    hub.status = lambda _: 503
    sandbox = Sandbox(cordon)
    change_records(
        cordon,
        "WITH RECURSIVE n(i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n WHERE i < 250000) "
        "INSERT INTO outbox (route, queued_at, body) SELECT '/progress/', 1, '{}' FROM n",
    )
    assert "the outbox is full" in cordon("create").expect(125).stderr
    cordon.run("true").ok()
    sandbox("destroy").ok()
    assert outbox(cordon)["waiting"] == 250002
    assert "and 249982 more" in cordon("hub").ok().stdout
    assert cordon("hub", "drop", "all", "--json").json()["waiting"] == 0
    live(cordon)


@once
def test_a_helper_ends_with_its_state_folder(cordon, hub):
    hub.status = lambda _: 503
    live(cordon)
    await_failure(cordon, "503")
    wait_for(lambda: len(hub_helpers(cordon)) == 1, "one cordon-hub to stay")
    (cordon.state / "cordon.db").unlink()
    wait_for(lambda: not hub_helpers(cordon), "cordon-hub to end")


@once
def test_records_of_the_first_schema_are_migrated(cordon, hub):
    cordon.mkdir(cordon.state)
    with contextlib.closing(sqlite3.connect(cordon.state / "cordon.db")) as old:
        old.executescript("""
            CREATE TABLE sandboxes (id TEXT PRIMARY KEY, state TEXT NOT NULL, name TEXT, profile TEXT,
                host TEXT NOT NULL, actor TEXT NOT NULL, tier TEXT, provider TEXT, workspace TEXT, owner TEXT,
                metadata TEXT, details TEXT, end_reason TEXT, cause TEXT, created_at INTEGER NOT NULL,
                expires_at INTEGER, ended_at INTEGER, staged INTEGER NOT NULL);
            CREATE TABLE events (sequence INTEGER PRIMARY KEY AUTOINCREMENT, sandbox TEXT NOT NULL,
                time INTEGER NOT NULL, event TEXT NOT NULL, state TEXT NOT NULL, actor TEXT NOT NULL, detail TEXT);
            INSERT INTO sandboxes (id, state, name, host, actor, created_at, staged)
                VALUES ('0123456789ab', 'ready', 'old', 'local', 'agt', 1, 0);
            INSERT INTO events VALUES (7, '0123456789ab', 1, 'ready', 'ready', 'agt', NULL);
            PRAGMA user_version = 1;
        """)
    cordon.own(cordon.state)
    assert [event["event"] for event in cordon("events", "old", "--json").json()] == ["ready", "failed"]
    [message] = hub.await_progress(1)
    assert (message["detail"]["name"], message["detail"]["sequence"]) == ("old", 8)


def test_register_posts_the_facts_of_the_registry(cordon, hub):
    assert cordon("register", "--dry-run").json()["title"] and not hub.requests
    printed = cordon("register", "--json").json()
    assert hub.taken == [("/capability-catalog/", printed)]
    head = (REPOSITORY / "registry/capabilities/execution.sandbox-provision.md").read_text().split("---\n")[1]
    facts = dict(line.split(": ", 1) for line in re.sub(r"(>-)?\n +", " ", head).splitlines())
    facts = {key: value.strip() for key, value in facts.items()} | {"keywords": facts["keywords"][1:-1].split(", ")}
    assert facts.pop("id") == "execution.sandbox-provision"
    assert facts == {key: printed[key] for key in ("capability_type", "title", "description", "keywords")}


@once
@pytest.mark.parametrize(("status", "words"), [(409, None), (500, "HTTP status 500"), (307, "redirects to")])
def test_register_says_what_the_hub_answered(cordon, hub, status, words):
    hub.status = lambda _: status
    done = cordon("register").expect(125 if words else 0)
    assert (words or "") in done.stderr and "\x1b" not in done.stderr and len(hub.requests) == 1


@once
def test_a_profile_registers_at_boot_without_blocking_events(cordon, hub):
    shipped = cordon("profiles", "show", "vm-build").ok().stdout
    assert "tier: vm\n" in shipped
    without_a_machine = re.sub(r"(?m)^(tier|cpus|memory):.*\n", "", shipped)
    cordon.write(cordon.home / ".config/cordon/profiles/vm-build.yaml", without_a_machine)
    hub.status = lambda path: 404 if "catalog" in path else 201
    live(cordon, "--profile", "vm-build")
    last = live(cordon, "--profile", "vm-build")
    assert events_of(hub.await_progress(10)) == LIFE * 2
    hub.status = lambda _: 201
    cordon("hub", "flush").ok()
    [capability] = [body for path, body in hub.taken if path == "/capability-catalog/"]
    assert capability["detail"].items() >= {"profile": "vm-build", "sandbox_id": last.id}.items()


@once
def test_https_is_verified_and_a_password_comes_from_netrc(cordon):
    key, certificate = cordon.root / "key.pem", cordon.root / "certificate.pem"
    cordon.outside(need_program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                   "-nodes", "-subj", "/CN=hub.test", "-addext", "subjectAltName=IP:127.0.0.1",
                   "-keyout", key, "-out", certificate).ok()  # fmt: skip
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    cordon.write(cordon.home / ".netrc", "machine 127.0.0.1 login cordon password dummy\n", 0o600)
    with Hub(tls=tls) as hub:
        cordon.config(f"hub: {hub.url.upper()}/\n")
        assert "certificate" in cordon("register").expect(125).stderr and not hub.requests
        cordon("register", env={"SSL_CERT_FILE": certificate}).ok()
        assert hub.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"cordon:dummy").decode()


@once
@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("hub.test:8000", "must start with"),
        ("file:///dev/null", "must start with"),
        ("http://", "no valid host"),
        ("http://hub.test:99999", "no valid host"),
        ("http://me:dummy@hub.test", ".netrc"),
        ("http://hub.test/?a=b", "query"),
        ('"http://hub.test/\\r\\nA: b"', "no space"),
        ("[a, b]", "hub"),
    ],
)
def test_a_bad_url_is_refused_with_its_line(cordon, value, words):
    cordon.config(f"mode: standard\nhub: {value}\n")
    said = cordon("hub").expect(125).stderr
    assert "config.yaml:2" in said and words in said and "dummy" not in said
