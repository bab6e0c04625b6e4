"""
One suite for every provider: what it declares must hold, and what it does not must be refused.

A test that takes `box` runs once for each provider that its marks allow (they are listed in pyproject.toml). Unless it
is marked host_tools or local, it needs nothing inside but busybox and the static ./probe.
"""

import pytest

from support import need_program
from support.providers import LOCAL, chosen_providers

_declared = {}


def pytest_generate_tests(metafunc):
    if "provider" in metafunc.fixturenames:
        metafunc.parametrize("provider", chosen_providers(), ids=lambda provider: provider.label)


def _applies(item):
    provider = item.callspec.params.get("provider") if hasattr(item, "callspec") else None
    if item.path.parent.name != "conformance":
        return True
    if provider is None:
        return LOCAL["native"] in chosen_providers()
    marks = {mark.name for mark in item.iter_markers()}
    return (
        (provider.host_tools or "host_tools" not in marks)
        and (provider.live_workspace or "live_workspace" not in marks)
        and (provider.name in LOCAL or "local" not in marks)
        and (provider.landlock_abi is None or "any_kernel" in marks)
    )


def pytest_collection_modifyitems(items):
    items[:] = filter(_applies, items)


@pytest.fixture
def declared(cordon, provider, user):
    """The names of the capabilities that the provider declares here. From now on the runner uses that provider."""
    cordon.use(provider)
    if (provider.label, user) not in _declared:
        entry = cordon.doctor(provider.name)
        assert entry["available"], entry["reason"]
        _declared[provider.label, user] = {name for name, holds in entry["capabilities"].items() if holds}
        if "--on" in provider.flags:  # The doctor is this host's. Another has copies, and no broker, sockets or homes.
            _declared[provider.label, user] -= {"rules_by_name", "undo", "socket_grants", "kept_home", "private_root"}
    return _declared[provider.label, user]


@pytest.fixture
def box(request, cordon, provider, declared):
    """The runner, on one provider, with ./probe in its workspace."""
    wanted = {name for mark in request.node.iter_markers("declares") for name in mark.args}
    if lacking := wanted - declared:
        pytest.skip(f"{provider.name} does not declare {', '.join(sorted(lacking))}")
    cordon.helper("probe")
    cordon.write(".git/info/exclude", "/probe\n")
    return cordon


@pytest.fixture
def nc(box, provider):
    return f"{need_program('busybox') if provider.name in ('native', 'bubblewrap') else 'busybox'} nc"
