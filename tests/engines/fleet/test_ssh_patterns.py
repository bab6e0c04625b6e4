"""Patterns hold in the copies that go to another host."""
# ruff: noqa: F811

import os

import pytest

from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = pytest.mark.as_root


def test_matches_never_travel_and_new_ones_do_not_come_back(cordon, alpha):
    cordon.write("a/.env.local", "dummy-secret")
    cordon.write("a/plain", "plain\n")
    script = "cat a/plain; ls -A a; echo new | tee a/.env.new a/new.lock a/other >/dev/null; true"
    done = cordon.sh(script, flags=["--on", "alpha", "--deny", "**/.env*", "--protect", "*.lock"]).ok()
    assert done.stdout == "plain\nplain\n"
    assert sorted(os.listdir(cordon.workspace / "a")) == [".env.local", "other", "plain"]
