"""The caller's package registries on another host."""

import pytest

from support.ssh_fixtures import alpha, hosts  # noqa: F401

pytestmark = [pytest.mark.as_root, pytest.mark.usefixtures("alpha")]


def test_the_callers_settings_name_the_registries_and_no_token_leaves(cordon):
    npmrc = cordon.write(cordon.home / ".npmrc", "registry=https://npm.test/\n")
    cordon.env |= {"PIP_INDEX_URL": "https://me:dummy-password@pip.test/", "NPM_CONFIG_GLOBALCONFIG": "/dev/null"}
    flags = ["--on", "alpha", "--allow-registry", "npm"]
    done = cordon.sh("cat ~/.npmrc; echo $PIP_INDEX_URL; getent hosts npm.test | wc -l", flags=flags).ok()
    assert done.stdout == "registry=https://npm.test/\nhttps://pip.test/\n1\n"

    cordon.write(npmrc, "registry=https://npm.test/\n//npm.test/:_authToken=dummy-token\n")
    assert "is not sent to another host" in cordon.run("true", flags=flags).expect(125).stderr
