"""What is particular to containers. What they share with every provider is in the conformance suite."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import Cordon, engines, need_program, read_line

pytestmark = pytest.mark.once
only = lambda *names: pytest.mark.parametrize("container_provider", names)  # noqa: E731


def test_the_engine_holds_the_defaults_and_labels(contained, engine, container_provider):
    running = contained.start_sh("echo up; read line")
    assert read_line(running.stdout) == "up"
    [listed] = engine.containers()
    assert listed["Labels"]["cordon.workspace"] == str(contained.workspace)
    assert listed["Labels"]["cordon.keeper"] == str(running.pid)
    host = engine.api("GET", f"/containers/{listed['Id']}/json")["HostConfig"]
    assert (host["Memory"], host["CpuQuota"] / host["CpuPeriod"]) == (1 << 30, 2)
    assert (host["ReadonlyRootfs"], host["NetworkMode"], host["LogConfig"]["Type"]) == (True, "none", "none")
    assert host["Runtime"] == "runsc" if container_provider == "gvisor" else host["PidsLimit"] == 256
    running.communicate(b"\n", 60)
    assert running.returncode == 0
    assert engine.containers() == []
    assert list((contained.state / "containers").iterdir()) == []


@pytest.mark.parametrize("account", ["root", "user"])
def test_the_caller_has_an_account_and_owns_what_is_written(engine, container_provider, programs, account):
    with Cordon.world(programs, account) as cordon:
        cordon.use(engine.provider(container_provider))
        done = cordon.sh('id -u; id -un; echo "$USER"; grep CapEff /proc/self/status; touch made ~/private').ok()
        uid, name, variable, capabilities = done.stdout.splitlines()
        assert (int(uid), name, int(capabilities.split()[1], 16)) == (cordon.uid, variable, 0)
        assert (cordon.workspace / "made").stat().st_uid == cordon.uid
        assert (done.result["tier"], done.result["provider"]) == ("container", container_provider)


@only("docker")
def test_the_library_s_host_may_reap_every_child_and_interrupt_every_call(contained):
    contained.at_exit(contained.destroy_all)
    options = [word.removeprefix("--") for word in contained.flags]
    done = contained.outside(contained.programs / "unruly_host", *options, timeout=300).ok()
    assert (done.stdout, done.stderr) == ("", "")


@only("gvisor")
def test_gvisor_has_a_kernel_of_its_own(contained):
    assert contained.run("uname", "-r").ok().stdout.strip() != os.uname().release


def test_an_image_needs_nothing_but_the_command(contained, engine):
    image = engine.add_image("cordon.test/bare:latest", {"echo": Path(need_program("busybox"))})
    assert contained.run("/echo", "alone", flags=["--image", image]).ok().stdout == "alone\n"
    contained.run("sh", flags=["--image", image]).expect(127)


def test_an_image_gives_its_variables_but_not_its_user_or_entry_point(contained, engine):
    files = engines.busybox_files() | {"tools/tool": b'#!/bin/sh\necho "$COLOUR $SHAPE $HOME $(id -u)"\n'}
    changes = ["ENV PATH=/tools:/bin", "ENV COLOUR=red", "ENV SHAPE=round", "ENV HOME=/else", "USER 77"]
    image = engine.add_image("cordon.test/tools:latest", files, *changes, 'ENTRYPOINT ["/bin/false"]')
    done = contained.run("tool", flags=["--image", image, "--env", "SHAPE=square"]).ok()
    assert done.stdout == f"red square {contained.home} {contained.uid}\n"


@only("docker", "podman")
def test_an_image_s_volumes_end_with_it_and_never_cover_the_workspace(contained, engine):
    image = engine.add_image("cordon.test/volume:latest", engines.busybox_files(), "VOLUME /data")
    contained.run("ls", "/data", flags=["--image", image]).ok()
    assert not engine.api("GET", "/volumes")["Volumes"]
    image = engine.add_image("cordon.test/cover:latest", engines.busybox_files(), f"VOLUME {contained.workspace}/new")
    assert "has a volume at" in contained.run("true", flags=["--image", image]).expect(125).stderr
    assert not (contained.workspace / "new").exists()


def test_a_grant_can_lie_within_a_denied_folder_and_within_home(contained):
    contained.write("closed/secret", "secret")
    contained.write("closed/open/note", "note\n")
    cached = contained.write(contained.home / ".cache/tool/data", "data\n")
    script = 'cat closed/open/note "$1" && touch ~/.cache/other && ! cat closed/secret && ! ls closed'
    done = contained.sh(script, cached, flags=["--deny", "closed", "--read", "closed/open", "--read", cached.parent])
    assert done.ok().stdout == "note\ndata\n"


def test_links_and_git_s_config_are_made_in_the_private_home(contained):
    contained.write(contained.root / "store/data", "data\n")
    link = contained.symlink(contained.home / "shortcuts/store", contained.root / "store")
    script = "cat ~/shortcuts/store/data && mv ~/.gitconfig ~/moved && grep -c email ~/moved"
    assert contained.sh(script, flags=["--read", link]).ok().stdout == "data\n1\n"


@only("docker")
def test_a_protected_link_is_put_back_if_it_is_git_s_and_else_refused(contained):
    (contained.workspace / ".git/hooks").rmdir()
    link = contained.symlink(".git/hooks", contained.mkdir("hooks"))
    done = contained.sh("rm .git/hooks && mkdir .git/hooks && touch .git/hooks/pre-commit").ok()
    assert [denial["target"] for denial in done.result["denials"]] == [str(link)]
    assert link.readlink() == contained.workspace / "hooks"
    assert list(link.parent.glob("hooks.set-aside-*/pre-commit"))
    other = contained.symlink("other", "hooks")
    assert "protected_paths" in contained.run("true", flags=["--protect", other]).expect(125).stderr


def test_bytes_that_detach_a_client_are_just_bytes(contained):
    running = contained.start_sh("echo up; cat")
    assert read_line(running.stdout) == "up"
    for byte in (b"\x10", b"\x11"):
        os.write(running.stdin.fileno(), byte)
        assert os.read(running.stdout.fileno(), 1) == byte
    running.communicate(timeout=60)
    assert running.returncode == 0


def test_a_missing_image_is_pulled_once_with_progress(contained, engine):
    with engines.registry(engine, engines.busybox_files() | {"mark": str(contained.root).encode()}) as host:
        first = contained.run("cat", "/mark", flags=["--image", f"{host}/served"]).ok()
    assert first.stdout == str(contained.root)
    assert f"pulling {host}/served" in first.stderr and "layers" in first.stderr
    assert contained.run("true", flags=["--image", f"{host}/served"]).ok().stderr == ""


def test_doctor_asks_the_engine(contained, container_provider):
    report = contained.doctor(container_provider)
    assert (report["available"], report["tier"]) == (True, "container")
    assert report["capabilities"]["limit_memory"] and report["capabilities"]["image_root"]
    assert report["capabilities"]["host_network"] == (container_provider != "gvisor")


@only("docker", "podman")
def test_a_rootless_engine_s_usual_socket_is_found(contained, engine, container_provider):
    path = {"docker": "docker.sock", "podman": "podman/podman.sock"}[container_provider]
    contained.symlink(contained.root / "run" / path, engine.socket)
    contained.run("true", env=dict.fromkeys(engine.env) | {"XDG_RUNTIME_DIR": contained.root / "run"}).ok()


@only("docker")
def test_the_tier_alone_picks_a_container(cordon, engine):
    flags = ["--tier", "container", "--image", engines.IMAGE]
    assert cordon.run("true", flags=flags, env=engine.env).ok().result["provider"] == "docker"


@only("docker")
def test_the_config_names_the_image_that_the_tier_alone_gets(cordon, engine):
    cordon.flags, cordon.env = ["--tier", "container"], cordon.env | engine.env
    assert "container_image" in cordon.run("true").expect(125).stderr
    assert "container_image" in cordon("explain", *cordon.flags).expect(125).stderr
    marked = engine.add_image("cordon.test/marked:latest", engines.busybox_files() | {"mark": b"default\n"})
    cordon.config(f"container_image: {marked}\n")
    assert cordon.run("cat", "/mark").ok().stdout == "default\n"
    cordon.run("cat", "/mark", flags=["--image", engines.IMAGE]).expect(1)
    cordon.flags = []
    assert cordon.run("true").ok().result["tier"] == "process"


@only("docker")
def test_explain_tells_of_the_image_and_not_of_the_host_s_system(contained):
    tools = contained.write(contained.home / ".cargo/bin/cargo", mode=0o755).parent
    env = {"PATH": f"{tools}:/usr/bin", "CARGO_HOME": tools.parent}
    assert "CARGO_HOME" in contained("explain", "--json", env=env).json()["env"]
    subjects = ["/usr/bin/env", "/etc/shadow", tools, "file"]
    report = contained("explain", *contained.flags, "--json", *subjects, env=env).json()
    assert report["paths"][0] == {"path": "/", "access": "read", "rule": "image", "source": engines.IMAGE}
    assert not [each for each in report["paths"] if each["path"].startswith(("/usr", "/etc", str(tools.parent)))]
    assert [each["access"] for each in report["subjects"]] == ["image", "image", "hidden", "write"]
    assert set(report["env"]) <= {line.split("=")[0] for line in contained.run("env", env=env).ok().stdout.split()}


def test_a_stage_takes_the_changes_and_holds_back_git_s_hooks(contained):
    edited, removed = contained.write("edited", "old\n"), contained.write("removed")
    script = "echo new >>edited && rm removed && mkdir made && echo new >made/file && touch .git/hooks/pre-commit"
    stage = contained.sh(script, flags=["--stage"]).ok().result["stage"]
    assert (edited.read_text(), removed.exists(), (contained.workspace / "made").exists()) == ("old\n", True, False)
    report = contained("diff", stage, "--json").json()
    assert [each["path"] for each in report["changes"]] == ["edited", "made", "made/file", "removed"]
    assert [each["path"] for each in report["held_back"]] == [".git/hooks/pre-commit"]
    contained("commit", stage).ok()
    assert (edited.read_text(), removed.exists()) == ("old\nnew\n", False)
    assert (contained.workspace / "made/file").stat().st_uid == contained.uid
    assert not (contained.workspace / ".git/hooks/pre-commit").exists()
    assert "overlay" in contained.run("true", flags=["--stage", "--stage-method", "overlay"]).expect(125).stderr


@only("podman")
def test_podman_protects_a_workspace_with_a_comma_in_its_name(contained):
    kept = contained.write(contained.root / 'one, "two"/kept', "old\n")
    contained.sh("touch made && ! echo new >kept", flags=["--protect", "kept"], cwd=kept.parent).ok()
    assert (kept.read_text(), (kept.parent / "made").exists()) == ("old\n", True)


# For a mount namespace: a /dev with two made-up nodes, which stand for /dev/zero.
MADE_UP_DEVICES = """
mount -t tmpfs -o mode=755 none "$0"; cd /dev; cp -a null zero full random urandom tty ptmx "$0"; cd - >/dev/null
for name in pts shm; do mkdir "$0/$name"; mount --rbind /dev/$name "$0/$name"; done
for name in probe0 probe1; do mknod -m 666 "$0/$name" c 1 5; done
mount --rbind "$0" /dev; umount -l "$0"; exec "$@"
"""


@pytest.mark.as_root
@only("docker", "podman")
def test_only_a_granted_device_is_there(contained, engine):
    set_up = ["sh", "-ec", MADE_UP_DEVICES, str(contained.mkdir(contained.root / "dev"))]
    beside_engine = ["nsenter", "--mount", "--target", str(engine.process.pid)]
    contained.wrapper = ["unshare", "--mount", *set_up]
    script = (
        "for node in /dev/probe0 /dev/probe1; do head -c1 $node >/dev/null && echo x >$node && echo $node; done; true"
    )
    subprocess.run([*beside_engine, *set_up, "true"], check=True)
    try:
        assert contained.sh(script).ok().stdout == ""
        assert contained.sh(script, flags=["--device", "/dev/probe0"]).ok().stdout == "/dev/probe0\n"
    finally:
        subprocess.run([*beside_engine, "umount", "--lazy", "/dev"], check=True)


def test_a_long_lived_container_keeps_its_files_until_destroyed(contained, engine):
    sandbox = contained("create", *contained.flags).ok().stdout.strip()
    contained("cp", "-", f"{sandbox}:/tmp/note", input="kept").ok()
    assert contained("exec", sandbox, "--", "cat", "/tmp/note").ok().stdout == "kept"
    assert json.loads(contained("inspect", sandbox, "--json").output)["tier"] == "container"
    contained("destroy", sandbox).ok()
    assert engine.containers() == []


def test_a_rootless_engine_keeps_files_the_caller_s_and_admits_to_having_no_limits(cordon):
    with engines.podman(cordon.uid) as engine:
        cordon.use(engine.provider("podman"))
        done = cordon.sh('touch made ~/private && [ "$(id -un)" = "$USER" ]').ok()
        assert (cordon.workspace / "made").stat().st_uid == cordon.uid
        usual = cordon.mkdir(cordon.root / "run/podman")
        cordon.symlink(usual / "podman.sock", engine.socket)
        found = {"CONTAINER_HOST": None, "XDG_RUNTIME_DIR": usual.parent}
        assert cordon.run("id", "-u", env=found).ok().stdout == "0\n"
        assert "memory" not in done.result["enforcement"]["limits"]["detail"]
        assert "limit_memory" in cordon.run("true", flags=["--memory", "256M"]).expect(125).stderr
        assert not cordon.capabilities("podman") & {"limit_memory", "limit_cpus", "limit_pids", "limit_cpu_time"}


def test_an_engine_is_reached_over_tls_only_if_it_proves_who_it_is(cordon):
    def certify(name):
        folder = cordon.mkdir(cordon.root / name)
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        names = ["-subj", "/CN=cordon.test", "-addext", "subjectAltName=IP:127.0.0.1"]
        cordon.outside(need_program("openssl"), "req", "-x509", *key, *names, "-out", "cert.pem", cwd=folder).ok()
        cordon.symlink(folder / "ca.pem", "cert.pem")
        return folder

    known, stranger = certify("known"), certify("stranger")
    files = [f"--tlscacert={known}/ca.pem", f"--tlscert={known}/cert.pem", f"--tlskey={known}/key.pem"]
    with engines.docker("-H", "tcp://127.0.0.1:2376", "--tlsverify", *files) as engine, engine.network():
        cordon.use(engine.provider("docker")).env |= {"DOCKER_HOST": "tcp://127.0.0.1", "DOCKER_TLS_VERIFY": "1"}
        data = os.urandom(4 << 20)
        assert cordon.run("cat", input=data, env={"DOCKER_CERT_PATH": known}).ok().output == data
        assert "certificate" in cordon.run("true", env={"DOCKER_CERT_PATH": stranger}).expect(125).stderr
