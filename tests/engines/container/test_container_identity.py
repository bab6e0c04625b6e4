"""Who a container's command is on the host."""

import pytest


@pytest.mark.as_root
@pytest.mark.parametrize("container_provider", ["docker"])
def test_every_supplementary_group_of_the_caller_is_kept(contained):
    groups = [str(gid) for gid in range(70000, 70300)]
    contained.wrapper = ["setpriv", "--groups", ",".join(groups)]
    assert set(groups) <= set(contained.sh("grep Groups: /proc/self/status").ok().stdout.split())


@pytest.mark.once
@pytest.mark.parametrize("container_provider", ["docker"])
def test_containers_do_not_use_the_same_process_ids(contained):
    assert len({contained.sh("echo $$").ok().stdout for _ in range(3)}) > 1
