"""A file that is broken, or asks too much, gives a clear error and leaves nothing."""

import os

import pytest

from support import stacks
from support.manual import assert_documented
from support.stacks import stack_parts, write_stack

pytestmark = pytest.mark.once


@pytest.fixture
def refusal(docker_engine, cordon):
    cordon.use(stacks.provider(docker_engine))

    def refuse(*flags):
        done = cordon.run("touch", "ran", flags=flags).expect(125)
        assert not (cordon.workspace / "ran").exists()
        assert not stack_parts(docker_engine) and not list(cordon.state.glob("stacks/*"))
        return done.stderr

    return refuse


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"privileged": True}, "compose.yaml:6: privileged: refused"),
        ({"volumes": ["/:/host"]}, "'/' is refused, because it leads outside the workspace"),
        ({"volumes": ["..:/up"]}, "leads outside the workspace"),
        ({"volumes": ["~:/home"]}, "leads outside the workspace"),
        ({"volumes": ["./link:/out"]}, "leads outside the workspace"),
        ({"volumes": ["./link/new:/out"]}, "leads outside the workspace"),
        ({"volumes": ["./dangling:/out"]}, "cannot follow"),
        ({"volumes": ["./denied:/in"]}, "hidden from the sandbox"),
        ({"volumes": ["./pipe:/in"]}, "neither a file nor a folder"),
        ({"volumes": ["./.git/hooks/new:/in"]}, "the sandbox may not make it"),
        ({"env_file": "link/file"}, "leads outside the workspace"),
        ({"env_file": "denied"}, "hidden from the sandbox"),
        ({"env_file": "pipe"}, "not a regular file"),
        ({"env_file": "absent"}, "No such file"),
        ({"secrets": ["out"]}, "leads outside the workspace"),
        ({"build": "link"}, "leads outside the workspace"),
        ({"build": {"dockerfile": "link/file"}}, "leads outside the workspace"),
        ({"build": "."}, "Dockerfile:2: this may ADD a URL"),
        ({"image": "a/../../containers"}, "not the name of a container image"),
        ({"command": []}, "neither it nor its image has a command"),
    ],
    ids=str,
)
def test_a_service_is_refused(cordon, refusal, keys, said):
    cordon.write("../outside/file", "TOKEN=dummy-secret\n")
    cordon.symlink("link", "../outside")
    cordon.symlink("dangling", "../outside/absent")
    cordon.write("denied", "TOKEN=dummy-secret\n")
    cordon.write("Dockerfile", "FROM scratch\nADD http://example.test/a /a\n")
    os.mkfifo(cordon.workspace / "pipe")
    write_stack(cordon, top={"secrets": {"out": {"file": "link/file"}}}, app=keys)
    assert said in refusal("--deny", "denied")
    assert [path.name for path in (cordon.workspace / "../outside").iterdir()] == ["file"]


def test_the_file_itself_must_be_there_and_be_the_workspace_s(cordon, refusal):
    assert "holds no compose.yaml" in refusal()
    assert "No such file" in refusal("--compose", "absent.yaml")
    cordon.symlink("compose.yaml", write_stack(cordon, "../elsewhere.yaml", app={}))
    assert "leads outside the workspace" in refusal()
    cordon.write("broken.yaml", "services:\n\tapp: {}\n")
    assert "broken.yaml:2:" in refusal("--compose", "broken.yaml")


def test_no_mode_runs_a_command_without_its_stack(cordon, refusal):
    write_stack(cordon, app={})
    cordon.env["DOCKER_HOST"] = f"unix://{cordon.root}/absent"
    cordon.flags = ["--compose", "."]
    assert "no engine answers" in refusal("--mode", "permissive")
    assert "isolates nothing" in refusal("--mode", "disabled")


def test_options_that_a_stack_cannot_honour_are_refused(cordon, refusal):
    write_stack(cordon, app={})
    assert "never joins the host's network" in refusal("--net", "full")
    assert "neither --image" in refusal("--image", "any")
    assert "refuses every network grant" in refusal("--mode", "strict", "--build-net", "full")
    assert "there is no service 'db', only app" in refusal("--service", "db")
    cordon.flags = []
    assert "need a Compose file" in refusal("--service", "app")
    assert "needs a Compose file" in refusal("--provider", "compose")


def test_the_provider_is_listed_and_never_chosen_without_a_file(cordon, refusal):
    assert_documented(cordon, "compose")
    write_stack(cordon, app={})
    cordon.flags = []
    assert "compose" not in refusal("--tier", "container")
