"""`hosts:` in the deployment config. No test here gets as far as a connection."""

import pytest

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("hosts", "words"),
    [
        ("[a]", "hosts"),
        ("{LOCAL: {}}", "reserved"),
        ("{'a b': {}}", "a host's name"),
        ("{a: {shh: a.test}}", "ssh"),
        ("{a: {ssh: -oProxyCommand=x}}", "options go in"),
        ("{a: {ssh: '$(x)@a.test'}}", "is not [USER@]NAME"),
        ("{a: {ssh: 'a.test:22'}}", "ssh://"),
        ("{a: {ssh_config: relative}}", "absolute"),
        ("{a: {labels: ['x y']}}", "not a label"),
        ("{a: {capacity: 0}}", "capacity"),
        ("{a: {production: perhaps}}", "production"),
        ("{a: {timeout: 1h}}", "from 1s to 10m"),
        ('{a: {cordon: "a\\nb"}}', "one line"),
        (f"{{{', '.join(f'h{number}: {{}}' for number in range(257))}}}", "more than 256"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_entry_is_named_with_its_line_and_nothing_runs(cordon, hosts, words):
    cordon.config(f"\nhosts: {hosts}\n")
    said = cordon.run("touch", "ran").expect(125).stderr
    assert "config.yaml:2" in said and words in said and not (cordon.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("later", "name"),
    [
        ("{live: {production: false}}", "live"),
        ("{LIVE: {ssh: other.test}}", "live"),
        ("{twin: {ssh: LIVE.test}}", "twin"),
        ("{live: {ssh: other.test}, twin: {ssh: live.test}}", "twin"),
    ],
)
def test_no_later_file_opens_a_production_host(cordon, later, name):
    # Were it tried after all, ssh would stop at this.
    cordon.write(cordon.home / ".ssh/config", "ProxyCommand false\n")
    cordon.config("hosts: {live: {ssh: live.test, production: True}}\n")
    env = {"CORDON_CONFIG": cordon.write(cordon.root / "later.yaml", f"hosts: {later}\n")}
    assert "production" in cordon.run("true", flags=["--on", name], env=env).expect(125).stderr
    assert not (cordon.state / "ssh").exists()
