"""The container providers where no engine can be used. Those that need a real one are in tests/engines."""

import socket

import pytest

from support import HttpServer

pytestmark = pytest.mark.as_user
FLAGS = ["--image", "cordon.test/image"]


def engine_at(address):
    return {"DOCKER_HOST": address, "CONTAINER_HOST": address}


def refusal(cordon, address, *flags):
    done = cordon.run("touch", "ran", flags=[*FLAGS, *flags], env=engine_at(address)).expect(125)
    assert done.result["outcome"] == "refused"
    assert not (cordon.workspace / "ran").exists()
    assert not list(cordon.state.glob("containers/*"))
    return done.stderr


@pytest.mark.parametrize("provider", ["docker", "podman", "gvisor"])
def test_a_missing_socket_is_named(cordon, provider):
    address = f"unix://{cordon.root}/none"
    assert f"no engine answers at '{cordon.root}/none'" in refusal(cordon, address, "--provider", provider)
    cordon.env |= engine_at(address)
    assert not cordon.doctor(provider)["available"]


def test_only_the_permissive_mode_falls_back(cordon):
    address = f"unix://{cordon.root}/none"
    refusal(cordon, address, "--tier", "container")
    done = cordon.run("true", flags=[*FLAGS, "--tier", "container", "--mode", "permissive"], env=engine_at(address))
    assert done.ok().result["tier"] in ("process", "basic", "none")


def test_a_closed_socket_is_told_from_a_missing_one(cordon):
    path = cordon.root / "closed"
    with socket.create_server(str(path), family=socket.AF_UNIX):
        path.chmod(0)
        assert "no permission" in refusal(cordon, f"unix://{path}", "--provider", "docker")


def test_an_engine_that_never_answers_has_a_deadline(cordon):
    path = cordon.root / "silent"
    with socket.create_server(str(path), family=socket.AF_UNIX):
        path.chmod(0o666)
        assert "did not answer within 10 s" in refusal(cordon, f"unix://{path}", "--provider", "docker")


@pytest.mark.parametrize("address", ["ssh://host.test", "unix://relative", "tcp://", "/plain/path"])
def test_an_address_that_cannot_be_used_is_refused(cordon, address):
    assert "must be unix:///PATH or tcp://HOST:PORT" in refusal(cordon, address, "--provider", "docker")


@pytest.mark.parametrize(("headers", "words"), [({}, "not a container engine"), ({"API-Version": "1.24"}, "API 1.24")])
def test_a_server_that_will_not_do_is_refused(cordon, headers, words):
    with HttpServer(lambda _: (200, headers, b"OK")) as server:
        assert words in refusal(cordon, f"tcp://127.0.0.1:{server.port}", "--provider", "docker")


@pytest.mark.parametrize(("offered", "spoken"), [("1.41", "/v1.41/"), ("1.99", "/v1.47/")])
def test_the_api_s_version_is_the_newest_that_both_know(cordon, offered, spoken):
    def respond(request):
        return (200, {"Api-Version": offered}, b"OK") if request.path == "/_ping" else (500, {}, b'{"message": "ill"}')

    with HttpServer(respond) as server:
        assert "ill" in refusal(cordon, f"tcp://127.0.0.1:{server.port}", "--provider", "docker")
    assert server.requests[1].path.startswith(spoken)
