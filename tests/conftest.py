"""
Fixtures for the black-box tests. See support/runner.py for what a runner can do.

CORDON_BUILD_DIR        the build to test (build/)
CORDON_TEST_USERS       "root", "user" or both with a comma; only "user" when the tests are not started as root
CORDON_TEST_PROVIDERS   the conformance suite's providers (support/providers.py)
CORDON_TEST_TIME_SCALE  stretches every deadline
CORDON_TEST_TMPDIR      where scratch folders go (/var/tmp)
"""

import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support.build import copy_programs, scratch_folder, unavailable  # noqa: E402
from support.providers import landlock_abi  # noqa: E402
from support.runner import Cordon  # noqa: E402

# A shell's background job, or nohup, starts with these ignored, and every process of a test would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)

USERS = os.environ.get("CORDON_TEST_USERS", "root,user").split(",") if os.geteuid() == 0 else ["user"]


def pytest_generate_tests(metafunc):
    if "user" in metafunc.fixturenames:
        marks = {mark.name for mark in metafunc.definition.iter_markers()}
        users = ["root"] if "as_root" in marks else ["user"] if "as_user" in marks else USERS
        metafunc.parametrize("user", users[-1:] if "once" in marks else users)


def pytest_collection_modifyitems(config, items):
    """A test for a kind of user that is not on offer does not apply. That is no skip, which CI may count a failure."""
    kept, dropped = [], []
    for item in items:
        user = item.callspec.params.get("user") if hasattr(item, "callspec") else None
        lacks_root = os.geteuid() != 0 and item.get_closest_marker("as_root")
        (dropped if lacks_root or user not in (None, *USERS) else kept).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and item.path.parent.name == "engines":
        report.outcome = "failed"
        report.longrepr = f"no engine test may be skipped in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def programs():
    """A folder that any user can read, with `cordon`, its helpers, the shared library and the test helpers."""
    with scratch_folder() as folder:
        yield copy_programs(folder / "bin")


@pytest.fixture
def cordon(request, programs, user):
    """A runner, once as root and once as an ordinary user. The marks as_root, as_user and once narrow that."""
    with Cordon.world(programs, user) as runner:
        if request.node.get_closest_marker("needs_cgroups") and "limit_memory" not in runner.capabilities("native"):
            unavailable("no cgroup is delegated to this user")
        yield runner


@pytest.fixture(params=["broker", "mounts"])
def has_broker(request, cordon):
    """Runs a test on this host, and again as on one where mounts and the audit stand in for the broker."""
    if request.param == "mounts":
        cordon.degrade("no-listener")
    elif landlock_abi() < 2:
        unavailable("this kernel has no Landlock for a broker")
    return request.param == "broker"
