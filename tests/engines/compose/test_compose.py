"""Stacks that come up. Each takes some seconds, so a test asks several things of one."""

import ipaddress
import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import engines, run_conformance, seconds, stacks, wait_for
from support.network import bring_program, network_of
from support.sandboxes import Sandbox, keepers
from support.servers import HttpServer
from support.stacks import AWAIT_ROOTS_FILE, WRITES_AS_ROOT, inspect_service, stack_parts, write_stack

pytestmark = pytest.mark.once
PATIENCE = 180
PARTS = 6  # Two services and a volume; a network, its parent and the container that holds that up.

WEB_APP = """\
version: "3.8"
x-common: &common
  image: cordon.test/busybox
  restart: unless-stopped
services:
  db:
    <<: *common
    container_name: the-db
    user: "70"
    env_file: db.env
    command: sh -c 'echo "$$ROW of ${OWNER:-nobody}" >/tmp/index.html; exec httpd -f -p 5432 -h /tmp'
    volumes: [data:/data]
    tmpfs: /tmp:mode=1777
    secrets: [password]
    ports: ["5432:5432"]
    mem_limit: 64m
    healthcheck: {test: "wget -qO- localhost:5432", interval: 300ms, timeout: 60s, retries: 200}
  migrate:
    <<: *common
    command: [sh, -c, "wget -qO /data/migrated db:5432"]
    volumes: [data:/data]
    depends_on: {db: {condition: service_healthy}}
  app:
    build: {context: ./app, args: {FLAVOUR: plain}}
    image: cordon.test/busybox:replaced
    init: true
    working_dir: /src
    volumes: [".:/src", /src/node_modules, "data:/data:ro"]
    environment: [HOST_TOKEN, "PRICE=$$5 \\u2028\\U0001F600"]
    depends_on: {migrate: {condition: service_completed_successfully}}
  debugger:
    <<: *common
    profiles: [debug]
volumes:
  data:
secrets:
  password: {file: ./password}
"""
DOCKERFILE = """\
FROM cordon.test/busybox
ARG FLAVOUR
COPY . /built
RUN echo "$FLAVOUR" >/built/flavour && ls /sys/class/net >/built/interfaces
CMD ["sleep", "3600"]
"""


@pytest.fixture
def stacked(docker_engine, cordon):
    """A runner for the workspace's compose.yaml. The test must leave nothing of a stack."""
    yield cordon.use(stacks.provider(docker_engine))
    for keeper in keepers(cordon):
        subprocess.run(["kill", str(keeper)], check=False)
    await_removal(docker_engine, cordon)


def await_removal(engine, cordon):
    wait_for(lambda: not stack_parts(engine) and not list(cordon.state.glob("stacks/*")), "the stack to go", PATIENCE)


def create(cordon, *flags, **options):
    return Sandbox(cordon, *flags, timeout=PATIENCE, **options)


def failure(cordon, engine, *flags):
    done = cordon.run("touch", "ran", flags=flags, timeout=PATIENCE).expect(125)
    assert not (cordon.workspace / "ran").exists()
    assert not stack_parts(engine) and not list(cordon.state.glob("stacks/*"))
    return done.stderr


def test_an_app_with_its_database_comes_up_and_goes_away(stacked, docker_engine):
    stacked.write("compose.yaml", WEB_APP)
    stacked.write(".env", "\ufeffOWNER='the tests'\r\n")
    stacked.write("db.env", "# comment\nexport ROW=first # row\n")
    stacked.write("password", "dummy\n")
    stacked.write("app/Dockerfile", DOCKERFILE)
    stacked.write("app/secret", "dummy-secret")
    box = create(stacked, "--deny", "app/secret", "--memory", "256M", env={"HOST_TOKEN": "dummy-secret"})

    done = box.sh('pwd; wget -qO- the-db:5432; cat /data/migrated /built/flavour; echo "$PRICE"; echo made >new').ok()
    assert done.stdout.split("\n") == ["/src", *["first of the tests"] * 2, "plain", "$5 \u2028\U0001f600", ""]
    assert (
        (stacked.workspace / "new").stat().st_uid == (stacked.workspace / "node_modules").stat().st_uid == stacked.uid
    )
    assert (done.result["provider"], done.result["tier"], done.result["service"]) == ("compose", "container", "app")
    assert "internal networks only" in done.result["enforcement"]["network"]["detail"]
    assert "for each service" in done.result["enforcement"]["limits"]["detail"]
    assert any("'ports' are not published" in notice for notice in done.result["notices"])
    assert "eth0" not in box.exec("cat", "/built/interfaces").ok().stdout
    assert "dummy-secret" not in box.sh("env; cat /built/secret /src/app/secret; true").ok().stdout
    for path in ("/built/flavour", "/data/migrated", "/src/.git/config"):
        assert box.sh('echo changed >>"$1"', path).returncode != 0

    in_db = ["--service", "db"]
    receipt = stacked.root / "receipt.json"
    done = box.sh("id -u; echo $ROW; cat /run/secrets/password; ls /src", flags=[*in_db, "--receipt", receipt]).expect(
        1
    )
    assert (done.stdout, done.result["service"]) == ("70\nfirst\ndummy\n", "db")
    stacked("verify", receipt).ok()
    assert box.exec("sleep", "600", flags=[*in_db, "--timeout", "200ms"]).expect(124).result["outcome"] == "timeout"
    detached = box.detach("echo begun; sleep 600", *in_db)
    wait_for(lambda: box("logs", detached).stdout == "begun\n", "the detached command's output")
    box("kill", detached).ok()
    assert "only app, db, migrate" in box.exec("true", flags=["--service", "debugger"]).expect(125).stderr
    assert "has run to its end" in box.exec("true", flags=["--service", "migrate"]).expect(125).stderr

    db = inspect_service(docker_engine, "db")
    assert (db["HostConfig"]["Memory"], inspect_service(docker_engine, "app")["HostConfig"]["Memory"]) == (2**26, 2**28)
    assert not db["HostConfig"]["PortBindings"] and db["HostConfig"]["RestartPolicy"]["Name"] == "no"
    assert "replaced" not in json.dumps(docker_engine.api("GET", "/images/json"))

    docker_engine.api("POST", f"/containers/{db['Id']}/kill")
    wait_for(lambda: "takes no commands" in box.exec("true", flags=in_db).stderr, "the service's end to be seen")
    box.exec("true").ok()
    box("destroy", timeout=PATIENCE).ok()
    assert not stack_parts(docker_engine) and not list(stacked.state.glob("stacks/*"))


def test_a_stack_reaches_itself_and_what_the_gate_allows_and_no_more(stacked, docker_engine):
    serve = "sh -c 'echo inside >/tmp/index.html; exec httpd -f -p 80 -h /tmp'"
    write_stack(
        stacked,
        top={"networks": {"front": None, "back": None}},
        app={"networks": ["front", "back"]},
        web={"command": serve, "tmpfs": ["/tmp"], "networks": {"back": {"aliases": ["site"]}}},
        apart={"networks": ["front"]},
    )
    with docker_engine.network():
        engine_side = socket.create_server(("", 0))
        addresses = lambda: subprocess.check_output(["ip", "-4", "-o", "address"], text=True)  # noqa: E731
    with engine_side, HttpServer(lambda _: (200, {}, b"outside\n")) as allowed:
        rules = ["--allow-host", f"ok.test:{allowed.port}", "--resolve", "ok.test=127.0.0.1"]
        box = create(stacked, *rules)
        wait_for(lambda: box.exec("wget", "-qO-", "site").stdout == "inside\n", "the other service to answer")
        assert box.exec("wget", "-qO-", f"ok.test:{allowed.port}").ok().stdout == "outside\n"
        done = box.exec("wget", "-qO-", "no.test").expect(1)
        assert "no.test" in [denial["target"] for denial in done.result["denials"]]
        box.exec("wget", "-qO-", "site", flags=["--service", "apart"]).expect(1)

        with docker_engine.network():
            assert "br-" not in addresses()
        for network in inspect_service(docker_engine, "app")["NetworkSettings"]["Networks"].values():
            [plan] = docker_engine.api("GET", f"/networks/{network['NetworkID']}")["IPAM"]["Config"]
            gateway = plan["Subnet"].rpartition(".")[0] + ".1"
            box.exec("nc", "-w", "2", gateway, str(engine_side.getsockname()[1])).expect(1)
        engine_side.setblocking(False)
        with pytest.raises(BlockingIOError):
            engine_side.accept()


def test_a_service_s_datagrams_reach_the_other_services_and_not_the_host(stacked, docker_engine):
    """The test makes its sockets in the services' networks, and sets no option that a service could not."""
    write_stack(stacked, app={}, ear={})
    with docker_engine.network(), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as host:
        host.bind(("", 0))
        port = host.getsockname()[1]
        box = create(stacked)
        [network] = inspect_service(docker_engine, "ear")["NetworkSettings"]["Networks"].values()
        subnet = ipaddress.ip_interface(f"{network['IPAddress']}/{network['IPPrefixLen']}").network
        with network_of(inspect_service(docker_engine, "ear")["State"]["Pid"]):
            ear = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        with network_of(inspect_service(docker_engine, "app")["State"]["Pid"]):
            mouth = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        with ear, mouth:
            ear.bind(("", port))
            ear.settimeout(seconds(30))
            mouth.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            mouth.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
            for address in ("255.255.255.255", "224.0.0.1", str(subnet.broadcast_address), network["IPAddress"]):
                mouth.sendto(address.encode(), (address, port))
                assert ear.recv(100) == address.encode()
        assert "datagrams" not in box.exec("true").ok().result["enforcement"]["network"]["detail"]
        with pytest.raises(BlockingIOError):
            host.recv(100, socket.MSG_DONTWAIT)


def test_a_service_s_root_leaves_no_setuid_or_setgid_program(stacked):
    attempts = """
        cd /w
        cp /bin/busybox $$0-user; chmod 4755 $$0-user
        cp /bin/busybox $$0-group; chmod 2755 $$0-group
        cp /bin/setuid $$0-copy
        echo >>$$0-old
        cp /bin/busybox $$0-plain && chmod 750 $$0-plain && mv $$0-plain folder/ && touch $$0-done
    """
    elsewhere = "cp /bin/busybox /s && chmod 4755 /s && exec sleep 3600"
    write_stack(
        stacked,
        app={
            "build": ".",
            "volumes": [".:/w"],
            "command": ["sh", "-c", f"{attempts}\nexec sleep 3600", "service"],
            "healthcheck": {"test": ["CMD", "sh", "-c", attempts, "check"], "interval": "500ms", "retries": 100},
        },
        without_binds={"command": ["sh", "-c", elsewhere]},
    )
    stacked.write("Dockerfile", f"FROM {engines.IMAGE}\nRUN cp /bin/busybox /bin/setuid && chmod 6755 /bin/setuid\n")
    stacked.mkdir("folder")
    for name in ("service-old", "check-old"):
        stacked.write(name).chmod(0o4755)
    stacked.sh("until [ -e service-done -a -e check-done ]; do sleep 0.1; done", timeout=PATIENCE).ok()
    assert {path.name for path in stacked.workspace.glob("*-user")} == {"service-user", "check-user"}
    assert [path.name for path in stacked.workspace.glob("*-*") if path.stat().st_mode & 0o6000] == []
    assert (stacked.workspace / "folder/service-plain").stat().st_mode & 0o7777 == 0o750


def test_a_service_s_own_root_gets_no_more_of_the_workspace_than_a_command(stacked):
    attempts = (
        "echo x >>/w/.git/config; mv /w/.git /w/moved; cat /w/secret >/w/seen; mknod /w/node c 1 3; touch /w/done"
    )
    write_stack(stacked, app={"volumes": [".:/w"], "command": ["sh", "-c", f"{attempts}; exec sleep 3600"]})
    stacked.write("secret", "dummy-secret")
    config = (stacked.workspace / ".git/config").read_text()
    script = f"until [ -e done ]; do sleep 0.1; done; {bring_program(stacked, 'getent')} ahostsv4 localhost"
    done = stacked.sh(script, flags=["--deny", "secret"], timeout=PATIENCE).ok()
    assert "loopback only" in done.result["enforcement"]["network"]["detail"]
    assert (stacked.workspace / ".git/config").read_text() == config
    assert (stacked.workspace / "seen").read_text() == ""
    assert not (stacked.workspace / "node").exists()


def test_a_command_reaches_its_service_s_socket_files(stacked):
    write_stack(stacked, app={"command": "syslogd -n -O /dev/shm/log"})
    script = "for try in $(seq 300); do logger through; grep through /dev/shm/log && exit; sleep 0.1; done; exit 1"
    stacked.sh(script, timeout=PATIENCE).ok()


def test_a_service_cannot_swap_a_link_into_a_later_one_s_bind(stacked, docker_engine):
    outside = stacked.mkdir("../outside")
    stacked.mkdir("data")
    write_stack(
        stacked,
        first={"volumes": [".:/w"], "command": ["sh", "-c", f"rmdir /w/data && ln -s {outside} /w/data"]},
        second={
            "volumes": ["./data:/data"],
            "command": "sh -c 'touch /data/reached; sleep 3600'",
            "depends_on": {"first": {"condition": "service_completed_successfully"}},
        },
    )
    assert "the source of '/data' was replaced" in failure(stacked, docker_engine)
    assert (stacked.workspace / "data").is_symlink() and not list(outside.iterdir())


def test_an_image_s_link_cannot_lead_a_bind_elsewhere(stacked, docker_engine):
    image = docker_engine.add_image("cordon.test/linked", engines.busybox_files() | {"real/file": b"", "w": "real"})
    write_stack(stacked, app={"image": image, "volumes": [".:/w"], "command": "touch /w/ran"})
    assert "the mount for '/w' is not in its place" in failure(stacked, docker_engine)


@pytest.mark.parametrize(
    ("db", "said"),
    [
        ({"command": "sh -c 'echo no such table; exit 3'"}, "'db' ended with the status 3: no such table"),
        (
            {"healthcheck": {"test": "echo refused; exit 1", "interval": "100ms", "retries": 1}},
            "'db' is unhealthy: its check exited with 1: refused",
        ),
        ({"build": "."}, "cannot build the stack's images"),
    ],
    ids=["ends", "unhealthy", "build"],
)
def test_a_stack_that_cannot_start_says_why_and_leaves_nothing(stacked, docker_engine, db, said):
    stacked.write("Dockerfile", f"FROM {engines.IMAGE}\nRUN false\n")
    never_ready = {"healthcheck": {"test": "false", "interval": "1s", "retries": 1000}, "volumes": ["/data"]}
    write_stack(stacked, app=never_ready, db=db)
    assert said in failure(stacked, docker_engine)


def test_an_engine_that_drops_a_wall_starts_nothing(stacked, docker_engine):
    write_stack(stacked, app={}, db={})
    requests = []

    def open_the_network(data):
        requests.append(data)
        return data.replace(b'"Internal": true', b'"Internal":false').replace(b'"Internal":true', b'"Xnternal":true')

    with engines.tap(docker_engine, stacked.root / "tap", open_the_network) as env:
        stacked.env |= env
        assert "did not make the network 'default' an internal one" in failure(stacked, docker_engine)
    assert not [request for request in requests if b"/start" in request and b".networks/" not in request]


def helper_pids(cordon):
    return [pid for pid in cordon.cgroups.pids() if Path(f"/proc/{pid}/comm").read_text() == "cordon-compose\n"]


@pytest.mark.parametrize("ending", ["ttl", "keeper", "helpers", "service"])
def test_the_stack_goes_however_the_sandbox_ends(stacked, docker_engine, ending):
    write_stack(stacked, app={"volumes": ["/data"]}, db={})
    box = create(stacked)
    assert len(stack_parts(docker_engine)) == PARTS
    if ending == "ttl":
        box("extend", "--ttl", "1s").ok()
    elif ending == "service":
        docker_engine.api("POST", f"/containers/{inspect_service(docker_engine, 'app')['Id']}/kill")
    else:
        subprocess.run(
            ["kill", "-9", *map(str, keepers(stacked) if ending == "keeper" else helper_pids(stacked))], check=False
        )
    await_removal(docker_engine, stacked)
    if ending == "service":
        box.await_state("failed")
        assert "the service 'app'" in json.dumps(box.record())


def test_a_stack_that_is_starting_goes_with_its_keeper(stacked, docker_engine):
    write_stack(stacked, app={"healthcheck": {"test": "false", "interval": "1s", "retries": 1000}})
    running = stacked.start_sh("true")
    wait_for(lambda: [each for each in docker_engine.containers() if each["State"] == "running"], "a start", PATIENCE)
    running.kill()
    await_removal(docker_engine, stacked)


def test_only_a_stack_that_lost_all_its_processes_is_reaped(stacked, docker_engine):
    write_stack(stacked, app={"volumes": ["/data"]}, db={})
    create(stacked)
    stale = lambda: [each for each in stacked("stale", "--json").json() if each["kind"] == "stack"]  # noqa: E731
    stacked("reap-stale", "--apply", timeout=PATIENCE).ok()
    assert stacked("stale", "--json").json() == [] and len(stack_parts(docker_engine)) == PARTS
    doomed = [*map(str, keepers(stacked) + helper_pids(stacked))]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        subprocess.run(["kill", f"-{number.value}", *doomed], check=True)
    wait_for(stale, "the stack to be stale")
    assert len(stack_parts(docker_engine)) == PARTS
    stacked("reap-stale", "--apply", timeout=PATIENCE).ok()
    assert not stack_parts(docker_engine)


def test_the_profile_takes_the_file_and_the_service_as_inputs(stacked):
    write_stack(
        stacked, "e2e/docker-compose.yml", app={}, tests={"volumes": ["..:/project"], "working_dir": "/project"}
    )
    stacked.flags = []
    box = create(stacked, "--profile", "compose-e2e", "--input", "file=e2e", "--input", "service=tests")
    assert box.sh("echo $CI; ls").ok().stdout == "true\ne2e\n"


def test_an_input_with_a_secret_s_value_gives_a_service_the_placeholder(stacked):
    write_stack(stacked, app={"environment": {"GIVEN": "$CORDON_INPUT_KEY"}})
    profile = "id: mine\nversion: 1\nsecret: [KEY@api.test]\ninputs:\n  key: {type: string}\n"
    stacked.write(stacked.home / ".config/cordon/profiles/mine.yaml", profile)
    box = create(stacked, "--profile", "mine", "--input", "key=dummy-value", env={"KEY": "dummy-value"})
    assert box.sh("echo $GIVEN").ok().stdout.startswith("cordon-")


def test_what_a_service_s_root_writes_is_staged_and_becomes_the_caller_s(stacked):
    write_stack(stacked, app=WRITES_AS_ROOT)
    stage = stacked.sh(AWAIT_ROOTS_FILE, flags=["--stage"], timeout=PATIENCE).ok().result["stage"]
    assert not (stacked.workspace / "cache").exists()
    stacked("commit", stage).ok()
    assert (stacked.workspace / "cache/file").read_text() == "kept\n"
    assert not list(stacked.state.glob("stages/**/cache"))


def test_the_core_of_the_conformance_suite_passes(docker_engine, stacked):
    file = write_stack(stacked, docker_engine.folder / "compose.yaml", app={})
    print(run_conformance(stacks.provider(docker_engine, file), "-n", "3", "-m", "core", users="user", time_scale=3))
