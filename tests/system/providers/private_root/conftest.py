import pytest

from support.build import scratch_folder, unavailable
from support.private_root import prepare_user, scratch_host


@pytest.fixture(scope="session")
def shared_copy():
    with scratch_folder() as folder:
        folder.chmod(0o755)
        yield folder


@pytest.fixture
def bare_host(cordon):
    """The runner, on a host that cannot be changed, where an ordinary user has no subordinate ids."""
    with scratch_host(cordon):
        yield cordon


@pytest.fixture
def host(bare_host, user, shared_copy):
    """The same with all that a private root takes, and every run asking for one, as the account `user`."""
    if user != "root":
        prepare_user(bare_host, shared_copy)
    elif "private_root" not in bare_host.capabilities("native"):
        unavailable(bare_host.doctor("native")["remedies"]["private_root"])
    bare_host.flags = ["--private-root", "--home", "/home/user"]
    return bare_host
