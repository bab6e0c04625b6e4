"""The server, with E2B's real clients. See support/e2b.py."""

import pytest

from support.e2b import e2b_world


@pytest.fixture
def e2b(cordon):
    """With TLS, and a name for each port of each sandbox."""
    with e2b_world(cordon) as world:
        yield world


@pytest.fixture
def plain_e2b(cordon):
    """With plain HTTP, and one address for everything."""
    with e2b_world(cordon, tls=False) as world:
        yield world
