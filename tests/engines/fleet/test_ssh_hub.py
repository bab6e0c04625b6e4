"""What a State Hub is told of a sandbox on another host."""
# ruff: noqa: F811

import pytest

from support import wait_for
from support.hub import Hub, hub_helpers
from support.sandboxes import Sandbox
from support.ssh_fixtures import alpha, hosts  # noqa: F401
from support.ssh_hosts import register

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]


def test_a_host_s_events_are_posted_with_the_times_that_they_had_there(cordon, hosts):
    with Hub() as hub:
        register(cordon, *hosts, more=f"hub: {hub.url}\n")
        sandbox = Sandbox(cordon, "--on", "alpha")
        sandbox.exec("true").ok()
        sandbox("destroy").ok()
        events = sandbox("events", "--json").json()
        assert events[-1]["event"] == "destroyed"
        for message, event in zip(hub.await_progress(len(events)), events, strict=True):
            assert message["detail"].items() >= (event | {"host": "alpha"}).items()
        wait_for(lambda: not hub_helpers(cordon), "the delivery process to end")
