import pytest

from support.build import unavailable
from support.sandboxes import Sandbox


@pytest.fixture(autouse=True)
def _needs_snapshots(cordon):
    if "snapshots" not in cordon.capabilities("native"):
        unavailable("the native provider has no snapshots here")


@pytest.fixture
def parent(cordon):
    return Sandbox(cordon, "--empty-workspace")
