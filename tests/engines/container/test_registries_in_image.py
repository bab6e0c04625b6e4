"""The caller's package registries in an image."""

import pytest

from support.registries import TOKEN, Registry

pytestmark = pytest.mark.once


@pytest.mark.parametrize("container_provider", ["docker"])
def test_an_image_gets_the_settings_and_a_placeholder_that_works(contained):
    contained.env["NPM_CONFIG_GLOBALCONFIG"] = "/dev/null"
    contained.write(contained.home / ".cargo/config.toml", "registries.a.index = 'sparse+https://cargo.test/'\n")
    with Registry("registry.test") as registry:
        contained.write(contained.home / ".npmrc", f"registry={registry.url}/\n//{registry.host}/:_authToken={TOKEN}\n")
        script = """
            cat ~/.npmrc "$CARGO_HOME/config.toml"
            wget -qO /dev/null --header "Authorization: $(sed -n 's/.*_authToken=//p' ~/.npmrc)" "$1/npm/widget.tgz"
        """
        flags = ["--allow-registry", "npm", "--resolve", "registry.test=127.0.0.1"]
        done = contained.sh(script, registry.url, flags=flags).ok()
    assert registry.served and "cargo.test" in done.stdout and TOKEN not in done.stdout
