"""The Python package. Each case is a program of its own, in tests/bindings/python_cases.py."""

import signal

import pytest

from support.build import need_program, scratch_folder, unavailable
from support.packages import (
    assert_a_signal_leaves_nothing,
    assert_nothing_left,
    case_names,
    copy_python,
    examples,
    option_keys,
)
from support.secrets import VALUE, secret_site


@pytest.fixture(scope="session")
def site():
    with scratch_folder() as folder:
        yield copy_python(folder)


@pytest.fixture
def python(cordon, site):
    cordon.env["PYTHONPATH"] = site
    cordon.at_exit(cordon.destroy_all)
    return [need_program("python3"), "-X", "dev"]


@pytest.mark.once
@pytest.mark.parametrize("case", case_names("python_cases.py", r"def (case_\w+)"))
def test_case(cordon, python, site, case):
    if "own_use" in case and "limit_memory" not in cordon.capabilities("native"):
        unavailable("no cgroup is delegated to this user")
    assert cordon.outside(*python, site / "python_cases.py", case).ok().stderr == ""
    assert_nothing_left(cordon)


@pytest.mark.once
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.parametrize("case", case_names("python_cases.py", r"def (stuck_\w+)"))
def test_an_interpreter_that_ends_leaves_nothing(cordon, python, site, case, number):
    assert_a_signal_leaves_nothing(cordon, [*python, site / "python_cases.py", case], number)


@pytest.mark.once
def test_every_option_of_the_command_is_a_keyword(cordon, python):
    script = "import cordon; print(*cordon.RunPolicy.__annotations__, *cordon.SandboxPolicy.__annotations__)"
    keywords = {name.rstrip("_") for name in cordon.outside(*python, "-c", script).ok().stdout.split()}
    assert keywords == option_keys(cordon)


@pytest.mark.once
def test_a_secret_goes_through_the_packages_own_tls(cordon, python):
    script = """import cordon, sys
cordon.run(f'curl -sS -H "Key: $API_KEY" {sys.argv[1]}', shell=True, check=True, secret=sys.argv[2],
           resolve={"api.test": "127.0.0.1"})"""
    with secret_site(cordon) as server:
        cordon.outside(*python, "-c", script, server.address, f"API_KEY@api.test:{server.port}").ok()
    assert [request.headers["Key"] for request in server.requests] == [VALUE]


@pytest.mark.parametrize("example", examples("python.md", "python"), ids=lambda _: "")
def test_the_guides_example_runs(cordon, python, example):
    cordon.outside(*python, "-c", example).ok()
    assert_nothing_left(cordon)
