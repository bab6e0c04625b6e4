"""`make soak`, too small to judge memory by."""

import pytest

from soak.rounds import soak


def test_a_small_soak_leaves_and_loses_nothing(cordon, user):
    if not cordon.doctor("native")["available"]:
        pytest.skip("the native provider is not available here")
    counts = soak(cordon, runs=40, lifecycles=10, jobs=4, seed=user).site.counts
    assert (counts["runs"], counts["lifecycles"]) == (40, 10) and counts["events acknowledged"] > 0
