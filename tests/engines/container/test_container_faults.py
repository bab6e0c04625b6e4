"""Each fault gives a clear error, runs nothing and leaves nothing."""

import os
import signal
import threading
from pathlib import Path

import pytest

from support import alive, engines, read_line, wait_for

pytestmark = pytest.mark.once
only = lambda *names: pytest.mark.parametrize("container_provider", names)  # noqa: E731


def refusal(cordon, **options):
    done = cordon.run("touch", "ran", **options).expect(125)
    assert not (cordon.workspace / "ran").exists()
    assert not list(cordon.state.glob("containers/*"))
    return done.stderr


def helper_pid(cordon):
    [pid] = [pid for pid in cordon.cgroups.pids() if Path(f"/proc/{pid}/comm").read_text() == "cordon-engine\n"]
    return pid


def first_process(engine):
    [listed] = engine.containers()
    return engine.api("GET", f"/containers/{listed['Id']}/json")["State"]["Pid"]


def start_sleeper(cordon, *flags):
    running = cordon.start_sh("echo up; sleep 600", flags=flags)
    assert read_line(running.stdout, 60) == "up"
    return running


def test_an_unknown_image_is_named(contained, engine):
    with engines.registry(engine, {}) as host:
        assert f"cannot pull the image '{host}/unknown'" in refusal(contained, flags=["--image", f"{host}/unknown"])


@only("docker")
def test_an_image_s_name_cannot_reach_another_part_of_the_api(contained):
    for name in ("a/../../containers", "a?b=c", "a%2Fb"):
        assert "image" in refusal(contained, flags=["--image", name])


@only("docker")
def test_a_pull_ends_with_its_keeper(contained, engine):
    asked, release = threading.Event(), threading.Event()
    with engines.registry(engine, {"file": b"stalled"}, lambda: (asked.set(), release.wait(60))) as host:
        running = contained.start_sh("true", flags=["--image", f"{host}/served"])
        assert asked.wait(60)
        puller = helper_pid(contained)
        running.send_signal(signal.SIGINT)
        running.wait(30)
        wait_for(lambda: not alive(puller), "cordon-engine to end")
        release.set()


@pytest.mark.parametrize("victims", ["keeper", "helper", "both"])
def test_no_container_outlives_a_kill(contained, engine, victims):
    running = start_sleeper(contained)
    guest = first_process(engine)
    pids = {"keeper": [running.pid], "helper": [helper_pid(contained)], "both": [running.pid, helper_pid(contained)]}
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids[victims]:
            os.kill(pid, number)
    errors = running.communicate(timeout=60)[1].decode()
    if victims == "helper":
        assert running.returncode == 125 and "cordon-engine" in errors
    wait_for(lambda: not alive(guest) and not engine.containers(), "the container to go")
    wait_for(lambda: not list(contained.state.glob("containers/*")), "its folder to go")


@only("docker", "podman")
@pytest.mark.parametrize("victim", ["keeper", "helper"])
def test_a_container_that_was_made_but_not_started_is_removed(contained, engine, victim):
    made, killed = threading.Event(), threading.Event()

    def pause(data):
        if b"/attach" in data:
            made.set()
            killed.wait(60)

    with engines.tap(engine, contained.root / "tap", pause) as env:
        running = contained.start_sh("touch ran", env=env)
        assert made.wait(60) and len(engine.containers()) == 1
        os.kill(running.pid if victim == "keeper" else helper_pid(contained), signal.SIGKILL)
        killed.set()
        running.wait(60)
        wait_for(lambda: not engine.containers(), "the container to go")
    assert not (contained.workspace / "ran").exists()


def test_a_container_that_is_removed_from_outside_is_reported(contained, engine):
    running = start_sleeper(contained)
    engine.api("POST", f"/containers/{engine.containers()[0]['Id']}/kill")
    assert "the container ended" in running.communicate(timeout=60)[1].decode()
    assert running.returncode == 125


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_an_engine_that_dies_ends_the_run_and_the_container(cordon, name):
    with getattr(engines, name)() as engine:
        running = start_sleeper(cordon.use(engine.provider(name)))
        guest = first_process(engine)
        engine.process.kill()
        assert "the container engine has stopped" in running.communicate(timeout=60)[1].decode()
        assert running.returncode == 125
        wait_for(lambda: not alive(guest), "the container to end")


def test_a_source_that_is_swapped_for_a_link_and_back_is_noticed(contained, engine):
    granted = contained.mkdir("inner/granted")
    secret = contained.write(contained.home / "private/secret", "secret")

    def swap(data):
        if b"/start" in data:
            granted.rename(granted.with_name("aside"))
            granted.symlink_to(secret.parent)
            threading.Thread(target=swap_back).start()

    def swap_back():
        wait_for(lambda: all(listed["State"] != "created" for listed in engine.containers()), "the start")
        granted.unlink()
        granted.with_name("aside").rename(granted)

    with engines.tap(engine, contained.root / "tap", swap) as env:
        assert "was replaced while" in refusal(contained, env=env, flags=["--mount", f"{granted}:/data"])
    wait_for(lambda: granted.is_dir() and not granted.is_symlink(), "the swap back")


@only("docker", "podman")
def test_a_limit_that_the_engine_drops_is_not_claimed(contained, engine):
    def drop(data):
        return data.replace(b'"Memory":', b'"Ignore":').replace(b'"MemorySwap":', b'"IgnoreSwap":')

    with engines.tap(engine, contained.root / "tap", drop) as env:
        assert "limit_memory" in refusal(contained, env=env, flags=["--memory", "256M"])
        assert "memory" not in contained.run("true", env=env).ok().result["enforcement"]["limits"]["detail"]
    assert "memory" in contained.run("true").ok().result["enforcement"]["limits"]["detail"]


@only("gvisor")
@pytest.mark.parametrize("setting", ["Runtime", "ReadonlyRootfs"])
def test_a_wall_that_the_engine_drops_stops_the_launch(contained, engine, setting):
    key = f'"{setting}":'.encode()
    with engines.tap(engine, contained.root / "tap", lambda data: data.replace(key, b'"X' + key[2:])) as env:
        assert f"did not apply the setting {setting}" in refusal(contained, env=env)


@only("docker")
def test_a_path_that_json_cannot_carry_is_refused(contained):
    folder = contained.mkdir(os.fsdecode(b"caf\xe9"))
    assert "is not UTF-8" in refusal(contained, flags=["--read", folder])


@only("podman")
def test_a_path_cannot_add_options_to_a_mount(contained):
    note = contained.write("a,rw/note", "old\n")
    done = contained.sh("cat /data/note && echo new >/data/note", flags=["--mount", f"{note.parent}:/data"])
    assert (done.expect(1).stdout, note.read_text()) == ("old\n", "old\n")
    assert "Read-only file system" in done.stderr
    assert "because of a colon" in refusal(contained, flags=["--read", contained.mkdir(contained.root / "b,c:rw")])


@only("podman")
def test_one_engine_does_not_pass_for_another(contained, engine, docker_engine):
    assert "is not Podman" in refusal(contained, env={"CONTAINER_HOST": docker_engine.env["DOCKER_HOST"]})
    env = {"DOCKER_HOST": engine.env["CONTAINER_HOST"]}
    assert "gVisor needs Docker" in refusal(contained, env=env, flags=["--provider", "gvisor"])


def test_filling_the_private_folders_is_out_of_memory(contained):
    done = contained.sh("exec dd if=/dev/zero of=/tmp/fill bs=1M count=400", flags=["--memory", "128M"])
    assert done.result["outcome"] == "out_of_memory", done


@only("docker", "gvisor")
def test_what_a_container_planted_is_set_aside_after_its_keeper_was_killed(contained, engine):
    """The command plants for as long as it lives, so a check that did not wait for its end would miss the last."""
    running = contained.start_sh("echo up; for i in $(seq 20000); do echo ../planted >.git/commondir; done; sleep 600")
    assert read_line(running.stdout, 60) == "up"
    wait_for((contained.workspace / ".git/commondir").exists)
    running.kill()
    wait_for(lambda: not list(contained.state.glob("audits/*/pending")), "the check", timeout=60)
    assert not (contained.workspace / ".git/commondir").exists()
    assert "commondir" in wait_for(lambda: contained.run("true").ok().stderr, "the finding")
