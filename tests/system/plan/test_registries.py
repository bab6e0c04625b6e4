"""The user's package registries: named inside every sandbox that may have a network, and opened by --allow-registry."""

import json
import os
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from support.build import SYSTEM_PATH, need_program
from support.network import certify, own_network, remedies
from support.registries import TOKEN, USER, PublicRegistry, Registry, encode

NAME = "registry.test"
PIN = ["--resolve", f"{NAME}=127.0.0.1"]
ANY_NETWORK = ["--allow-host", "unrelated.test"]
QUOTED_TOKEN = urllib.parse.quote(TOKEN, safe="")
TOOLS = ["npm", "pip", "cargo", "go", "maven"]
PACKAGE_ENDINGS = (".tgz", ".whl", "/download", ".zip", ".pom")

FETCH = {
    "npm": "npm install --no-audit --no-update-notifier --fetch-retries=0 @corp/widget",
    "pip": "python3 -m pip download --disable-pip-version-check --no-input --retries 0 widget",
    "cargo": "cargo fetch --config net.retry=0",
    "go": "go mod download corp.test/widget@v1.0.0",
    "maven": "mvn --batch-mode validate",
}
PROJECT = {
    "package.json": "{}",
    "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nwidget = "1"\n',
    "src/lib.rs": "",
    "go.mod": "module app\n",
    "pom.xml": "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent><groupId>corp</groupId>"
    "<artifactId>widget</artifactId><version>1</version><relativePath/></parent></project>",
}
MAVEN_MIRROR = "<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror></mirrors>"
MAVEN_LOGIN = (
    f"<servers><server><id>corp</id><username>{USER}</username><password>{{xml}}</password></server></servers>"
)
CARGO_REPLACED = '[source.crates-io]\nreplace-with = "my-corp"\n'
GO_ENV = "GOSUMDB=off\nGOPROXY={url}/go\n"
NETRC = (
    "# mine\nmachine other.test login me password dummy-other\nmachine {machine}\n login {user}\n password {token}\n"
)

# Ways to name a registry and its token: files of the home, and variables. The first of each tool is its usual one.
SETTINGS = {
    "npm": {".npmrc": "registry={url}/npm/\n//{host}/npm/:_authToken={token}\n"},
    "npm-scope": {
        ".npmrc": 'registry=https://unused.test/\n@corp:registry="{url}/npm/"\n'
        "//{host}/:_authToken=${{MY_TOKEN}} ; mine\n",
        "MY_TOKEN": "{token}",
    },
    "npm-password": {
        ".npmrc": f"//{{host}}/npm/:username={USER}\n//{{host}}/npm/:_password={encode(TOKEN)}\n",
        "NPM_CONFIG_REGISTRY": "{url}/npm/",
    },
    "npm-auth": {
        "elsewhere/npmrc": f"registry={{url}}/npm/\n//{{host}}/npm/:_auth={encode(f'{USER}:{TOKEN}')}\n",
        "npm_config_userconfig": "~/elsewhere/npmrc",
    },
    "pip": {".config/pip/pip.conf": "[global]\nindex-url = {login_url}/pip/\n"},
    "pip-netrc": {
        ".pip/pip.conf": "[global]\nindex_url: {url}/none/\n[download]\nextra-index-url =\n  {url}/pip/\n",
        ".netrc": NETRC.replace("{machine}", NAME),
    },
    "pip-variable": {"PIP_INDEX_URL": "{login_url}/pip/"},
    "cargo": {
        ".cargo/config.toml": CARGO_REPLACED + "[registries]\nmy-corp = {{ index = 'sparse+{url}/cargo/' }}\n",
        ".cargo/credentials.toml": '[registries.my-corp]\ntoken = "{token}"\n',
    },
    "cargo-variable": {
        ".cargo/config.toml": CARGO_REPLACED + '[registries.my-corp]\nindex = "sparse+https://unused.test/"\n',
        "CARGO_REGISTRIES_MY_CORP_INDEX": "sparse+{url}/cargo/",
        "CARGO_REGISTRIES_MY_CORP_TOKEN": "Bearer {token}",
    },
    "go": {".config/go/env": GO_ENV, ".netrc": NETRC.replace("{machine}", "{host}")},
    "go-variable": {"GOPROXY": "{login_url}/go,off", "GOSUMDB": "off"},
    "maven": {".m2/settings.xml": f'<?xml version="1.0"?>\n<settings>{MAVEN_MIRROR}{MAVEN_LOGIN}</settings>\n'},
    "maven-header": {
        ".m2/settings.xml": "<settings><profiles><profile><id>a</id><properties><base>{url}</base></properties>"
        "<repositories><repository><id>corp</id><url>${{base}}/maven</url></repository></repositories></profile>"
        "</profiles><activeProfiles><activeProfile>a</activeProfile></activeProfiles><mirrors><mirror><id>m</id>"
        "<mirrorOf>*,!corp</mirrorOf><url>https://unused.test</url></mirror></mirrors><servers><server><id>corp</id>"
        "<configuration><httpHeaders><property><name>Private-Token</name><value>${{env.MY_TOKEN}}</value></property>"
        "</httpHeaders></configuration></server></servers></settings>",
        "MY_TOKEN": "{token}",
    },
}


@pytest.fixture(autouse=True)
def _without_system_settings(cordon):
    cordon.env["NPM_CONFIG_GLOBALCONFIG"] = "/dev/null"


@pytest.fixture
def registry(cordon):
    """Its certificate is believed by way of SSL_CERT_FILE."""
    tls = certify(cordon, NAME, "localhost")
    cordon.env["SSL_CERT_FILE"] = shutil.move(cordon.workspace / "ca.pem", cordon.root / "ca.pem")
    with Registry(NAME, tls) as server:
        yield server


def use_tool(cordon, tool):
    program = Path(need_program({"pip": "pip3", "maven": "mvn"}.get(tool, tool)))
    if tool == "cargo" and shutil.which("rustup"):
        program = Path(subprocess.check_output(["rustup", "which", "cargo"], text=True).strip())
    if cordon.outside("test", "-x", program).returncode:
        pytest.skip(f"{tool} is installed for another user alone")
    cordon.env["PATH"] = f"{SYSTEM_PATH}:{program.parent}"
    for name, text in PROJECT.items():
        cordon.write(name, text)
    return program


def configure(cordon, settings, url="https://registry.test:8443", save=lambda text: text):
    scheme, host = url.split("://")
    values = {"url": url, "host": host, "user": USER, "token": TOKEN, "xml": TOKEN.replace("&", "&amp;")}
    values["login_url"] = f"{scheme}://{USER}:{QUOTED_TOKEN}@{host}"
    for name, text in settings.items():
        if "/" in name or name.startswith("."):
            cordon.write(cordon.home / name, save(text.format(**values)), 0o600)
        else:
            cordon.env[name] = text.format(**values)


def explain(cordon, tool, *flags, **options):
    return cordon("explain", "--json", "--allow-registry", tool, *flags, **options)


def allowed(cordon, tool, *flags, **options):
    return {row["host"]: row["token"] for row in explain(cordon, tool, *flags, **options).json()["registries"]}


def everything_inside(cordon, flags, script="true"):
    """Runs the script, and then prints the environment and every file of the home."""
    done = cordon.sh(f"({script}) >&2; status=$?; env; grep -rsIh '' ~ /tmp; exit $status", flags=flags, timeout=120)
    seen = done.stdout + done.stderr + json.dumps(done.result)
    for form in ("dummy-registry-token", "dummy-other", encode(TOKEN)[:20], encode(f"{USER}:{TOKEN}")[:32]):
        assert form not in seen
    return done


@pytest.mark.parametrize("way", SETTINGS)
def test_the_tool_fetches_with_a_token_that_never_enters(cordon, registry, way):
    tool = way.split("-")[0]
    use_tool(cordon, tool)
    configure(cordon, SETTINGS[way], registry.url)
    everything_inside(cordon, ["--allow-registry", tool, *PIN], FETCH[tool]).ok()
    assert any(path.endswith(PACKAGE_ENDINGS) for path in registry.served)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("flags", [ANY_NETWORK, []], ids=["gate", "no network"])
def test_without_the_option_the_tool_aims_at_the_same_registry_and_is_denied(cordon, registry, tool, flags):
    use_tool(cordon, tool)
    configure(cordon, SETTINGS[tool], registry.url)
    done = everything_inside(cordon, flags, FETCH[tool])
    assert done.returncode != 0 and {target.split(":")[0] for target in remedies(done)} == {NAME}
    assert not registry.requests


@pytest.mark.parametrize("way", SETTINGS)
@pytest.mark.parametrize("flags", [["--net", "full"], ["--net", "full", "--tier", "basic"]], ids=["process", "basic"])
def test_any_network_brings_the_names_and_no_credentials(cordon, way, flags):
    configure(cordon, SETTINGS[way])
    assert "https://registry.test:8443/" in everything_inside(cordon, flags).ok().stdout


def test_a_sandbox_that_can_never_have_a_network_gets_no_settings(cordon):
    for way in ("npm", "pip-variable", "cargo", "go", "maven"):
        configure(cordon, SETTINGS[way])
    assert NAME not in everything_inside(cordon, ["--mode", "strict"]).ok().stdout


@pytest.mark.parametrize("builtin", ["", "prefix=~/.nvm/moved\n"], ids=["beside node", "moved by npm"])
def test_the_global_file_of_an_installation_in_the_home_is_found(cordon, builtin):
    del cordon.env["NPM_CONFIG_GLOBALCONFIG"]
    prefix = cordon.home / ".nvm/node"
    cordon.write(prefix / "bin/node", "", 0o755)
    cordon.symlink(prefix / "bin/npm", cordon.write(prefix / "lib/npm/bin/npm-cli.js", "", 0o755))
    cordon.write(prefix / "lib/npm/npmrc", builtin)
    configure(cordon, {f".nvm/{'moved' if builtin else 'node'}/etc/npmrc": SETTINGS["npm"][".npmrc"]})
    cordon.env["PATH"] = f"{prefix}/bin:{SYSTEM_PATH}"
    assert allowed(cordon, "npm") == {"registry.test:8443": True}
    script = f"cat ~/.npmrc {prefix}/etc/npmrc; true"
    assert builtin or "registry=https://registry.test:8443/npm/" in cordon.sh(script).stdout


def test_npm_keeps_its_registry_where_the_home_is_the_hosts(cordon):
    use_tool(cordon, "npm")
    configure(cordon, SETTINGS["npm-scope"])
    done = cordon.sh("npm config get @corp:registry; cat ~/.npmrc", flags=[*ANY_NETWORK, "--read", cordon.home])
    assert done.stdout == "https://registry.test:8443/npm/\n"


def test_a_projects_settings_still_win_inside_and_allow_nothing(cordon):
    use_tool(cordon, "npm")
    configure(cordon, SETTINGS["npm"])
    cordon.write(".npmrc", "registry=https://planted.test/\n")
    cordon.write(".cargo/config.toml", "registries.a.index = 'sparse+https://planted.test/'\n")
    cordon.write(cordon.root / ".cargo/config.toml", "registries.b.index = 'sparse+https://above.test/'\n")
    configure(cordon, SETTINGS["cargo"])
    assert allowed(cordon, "npm") == allowed(cordon, "cargo") == {"registry.test:8443": True}
    done = cordon.sh("npm config get registry; cat ~/.cargo/config.toml", flags=ANY_NETWORK).ok()
    assert done.stdout.startswith("https://planted.test/\n") and "above.test" in done.stdout


@pytest.mark.parametrize("how", ["link", "variable"])
def test_settings_that_a_sandbox_can_write_allow_nothing_and_draw_no_variable(cordon, how):
    planted = cordon.write("npmrc", "registry=https://${MY_NAME}.planted.test/\n")
    cordon.env["MY_NAME"] = "dummy-other"
    if how == "link":
        cordon.symlink(cordon.home / ".npmrc", planted)
    else:
        cordon.env["NPM_CONFIG_USERCONFIG"] = planted
    assert "is in a folder that a sandbox can write" in explain(cordon, "npm").expect(125).stderr
    assert "${MY_NAME}.planted.test" in everything_inside(cordon, ANY_NETWORK).stdout


@pytest.mark.parametrize("tool", TOOLS)
def test_files_with_a_byte_order_mark_and_crlf_give_the_same(cordon, tool):
    configure(cordon, SETTINGS[tool], save=lambda text: "\ufeff" + text.replace("\n", "\r\n"))
    assert allowed(cordon, tool) == {"registry.test:8443": True}


@pytest.mark.parametrize("tool", ["npm", "pip"])
def test_files_with_bare_returns_and_no_break_spaces_give_what_the_tool_reads(cordon, tool):
    use_tool(cordon, tool)
    name, text, query = {
        "npm": (".npmrc", "fund=false\rregistry\u00a0=\u00a0{url}/\r", "npm config get registry"),
        "pip": (".pip/pip.conf", "[global]\rindex-url\u00a0=\u00a0{url}/\r", "python3 -m pip config list"),
    }[tool]
    configure(cordon, {name: text})
    assert "https://registry.test:8443/" in cordon.outside(*query.split()).ok().stdout
    assert "https://registry.test:8443/" in cordon.sh(query).ok().stdout
    assert allowed(cordon, tool) == {"registry.test:8443": False}


def test_explain_says_what_was_allowed_and_why(cordon):
    configure(cordon, SETTINGS["npm-scope"])
    report = explain(cordon, "npm", "registry.test:8443", "registry.test:443").json()
    assert report["registries"] == [
        {"tool": "npm", "host": "unused.test:443", "source": f"{cordon.home}/.npmrc", "token": False},
        {"tool": "npm", "host": "registry.test:8443", "source": f"{cordon.home}/.npmrc", "token": True},
    ]
    assert [subject["access"] for subject in report["subjects"]] == ["allowed", "denied"]
    assert "registry.test=private" in json.dumps(report["policy"]["resolve"]).replace('": "', "=")
    assert (
        f"npm: registry.test:8443 with its token, from {cordon.home}/.npmrc"
        in cordon("explain", "--allow-registry", "npm").stdout
    )


def test_a_token_for_another_host_passes_only_if_that_host_is_allowed(cordon):
    configure(cordon, {".npmrc": "registry={url}/\n//other.test/:_authToken=dummy-other\n"})
    assert allowed(cordon, "npm") == {"registry.test:8443": False}
    assert allowed(cordon, "npm", "--allow-host", "other.test") == {"registry.test:8443": False, "other.test:443": True}


@pytest.mark.parametrize("secure", [True, False], ids=["https", "http"])
def test_a_registry_on_localhost_works(cordon, secure):
    use_tool(cordon, "npm")
    with Registry("localhost", certify(cordon, "localhost") if secure else None) as server:
        configure(cordon, SETTINGS["npm"], server.url)
        env = {"SSL_CERT_FILE": cordon.workspace / "ca.pem"} if secure else {}
        cordon.sh(FETCH["npm"], flags=["--allow-registry", "npm"], env=env).ok()
    assert "/npm/widget.tgz" in server.served


@pytest.mark.parametrize("has_token", [True, False], ids=["token", "open"])
@pytest.mark.parametrize(
    ("tool", "line"), [("npm", "cafile={}\n"), ("pip", "cert = {}\n"), ("cargo", "[http]\ncainfo = '{}'\n")]
)
def test_the_authority_that_the_settings_name_is_believed(cordon, registry, tool, line, has_token):
    use_tool(cordon, tool)
    settings = dict(SETTINGS[tool])
    settings[next(iter(settings))] += line.format(cordon.env.pop("SSL_CERT_FILE"))
    configure(cordon, settings, registry.url)
    flags = ["--allow-registry", tool] if has_token else ["--allow-host", registry.host]
    cordon.sh(FETCH[tool], flags=[*flags, *PIN])
    assert registry.requests and bool(registry.served) == has_token


def test_a_registrys_authority_vouches_for_no_other_secrets_host(cordon, registry):
    configure(cordon, {".npmrc": f"registry={{url}}/npm/\ncafile={cordon.env.pop('SSL_CERT_FILE')}\n"}, registry.url)
    cordon.env["API_KEY"] = TOKEN
    flags = ["--allow-registry", "npm", *PIN, "--host-port", registry.port]
    flags += ["--secret", f"API_KEY@{registry.host}", "--secret", f"API_KEY@localhost:{registry.port}"]

    def fetch(host):
        script = f'curl -fsS -o /dev/null -H "Authorization: $API_KEY" https://{host}/npm/widget.tgz'
        return cordon.sh(script, flags=flags)

    # The one certificate has both names.
    assert f"the certificate of localhost:{registry.port} is not believed" in fetch(f"localhost:{registry.port}").stderr
    assert not registry.requests
    fetch(registry.host).ok()


def test_cargo_may_download_from_the_host_that_its_copy_of_the_index_names(cordon):
    configure(cordon, SETTINGS["cargo"])
    for folder, host in ((NAME, "files.test"), (f"{NAME}-two.test", "unrelated.test")):
        copy = cordon.home / f".cargo/registry/index/{folder}-0123456789abcdef/config.json"
        cordon.write(copy, json.dumps({"dl": f"https://{host}/{{crate}}", "auth-required": True}))
    assert allowed(cordon, "cargo") == {"registry.test:8443": True, "files.test:443": True}


DEFAULTS = {
    "npm": {"registry.npmjs.org:443"},
    "pip": {"pypi.org:443", "files.pythonhosted.org:443"},
    "cargo": {"index.crates.io:443", "*.crates.io:443"},
    "go": {"proxy.golang.org:443", "sum.golang.org:443"},
    "maven": {"repo.maven.apache.org:443"},
}


def use_trusted_tool(cordon, tool):
    program = use_tool(cordon, tool)
    if tool == "cargo" and not program.is_relative_to("/usr"):
        installed = cordon.mkdir(cordon.home / ".rustup/toolchains/stable/bin")
        cordon.own(shutil.copy(program, installed))


@pytest.mark.parametrize("tool", TOOLS)
def test_with_no_settings_the_tool_fetches_from_its_default(cordon, tool):
    use_trusted_tool(cordon, tool)
    tls = certify(cordon, *PublicRegistry.NAMES)
    trusting = ("SSL_CERT_FILE", "NPM_CONFIG_CAFILE", "PIP_CERT", "CARGO_HTTP_CAINFO")
    flags = [f"--env={name}={cordon.workspace}/ca.pem" for name in trusting] + ["--env=GONOSUMDB=corp.test"]
    flags += [f"--resolve={name}=127.0.0.1" for name in PublicRegistry.NAMES]
    flags += ["--env=MAVEN_OPTS=-Dmaven.wagon.http.ssl.insecure=true -Daether.connector.https.securityMode=insecure"]
    with own_network(), PublicRegistry(tls) as server:
        done = cordon.sh(FETCH[tool], flags=["--allow-registry", tool, *flags], timeout=120).ok()
    assert not remedies(done) and any(path.endswith(PACKAGE_ENDINGS) for path in server.served)


@pytest.mark.parametrize("tool", TOOLS)
def test_the_default_comes_from_the_tool_and_never_from_a_planted_one(cordon, tool):
    use_trusted_tool(cordon, tool)
    marker = cordon.root / "ran"
    folders = [cordon.workspace / "bin", cordon.home / "other/bin", cordon.home / ".venv/bin"]
    cordon.write(cordon.home / ".venv/pyvenv.cfg")
    for folder in folders:
        for name in ("npm", "node", "python3", "cargo", "go", "mvn", "java"):
            cordon.write(folder / name, f"#!/bin/sh\n# sparse+https://a.planted.test/\n: >{marker}\n", 0o755)
    cordon.write(".mvn/jvm.config", "-XX:+NoSuchOption\n")
    cordon.write("go.mod", "module app\ngo 1.999\n")
    cordon.write(".npmrc", "registry=https://planted.test/\n")
    cordon.write("pip/__init__.py", f"open('{marker}', 'w')\n")
    path = os.pathsep.join([".", *map(str, folders), cordon.env["PATH"]])
    with own_network():
        report = explain(cordon, tool, env={"PATH": path, "PIP_CONFIG_FILE": "/dev/null"}).json()
    assert {row["host"] for row in report["registries"]} == DEFAULTS[tool]
    assert not marker.exists() and not report["policy"].get("resolve")


def test_a_tool_that_cannot_be_asked_is_an_error(cordon):
    if shutil.which("go", path="/usr/bin:/bin"):
        pytest.skip("go is installed in a folder that is always searched")
    assert "no go in a system folder" in explain(cordon, "go", env={"PATH": "/nowhere"}).expect(125).stderr


@pytest.mark.parametrize(
    ("tool", "settings", "cause"),
    [
        ("npm", {".npmrc": "registry={url}/\n//{host}/:_authToken=${{UNSET}}\n"}, "needs the variable UNSET"),
        ("npm", {".npmrc": "registry=https://me:dummy-other@a b/\n"}, "no valid host"),
        ("npm", {".npmrc": "#" * (1 << 21)}, "larger than 1 MiB"),
        ("pip", {".pip/pip.conf": "index-url = {login_url}\n"}, "pip.conf': a line is neither"),
        ("cargo", {".cargo/config.toml": "[a]\nb = 'dummy-other\n"}, "line 2 is not TOML"),
        ("go", {"GOPROXY": "off", "GOSUMDB": "off"}, "name no registry"),
        ("maven", {".m2/settings.xml": "<settings>\n<a></settings>"}, "line 2 is not XML"),
        (
            "maven",
            {".m2/settings.xml": f"<settings>{MAVEN_MIRROR}{MAVEN_LOGIN.format(xml='{{AAAA}}')}</settings>"},
            "is encrypted",
        ),
    ],
    ids=range(8),
)
def test_bad_settings_are_an_error_and_nothing_runs(cordon, tool, settings, cause):
    configure(cordon, settings)
    done = cordon.run("touch", "ran", flags=["--allow-registry", tool]).expect(125)
    assert cause in done.stderr and "dummy-" not in done.stderr and not (cordon.workspace / "ran").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {".cargo/config.toml": "[source\n"},
        {".m2/settings.xml": "<settings>"},
        {".npmrc": "registry=https://registry.test/${{MY_TOKEN}}/\n", "MY_TOKEN": "dummy-other"},
        {"PIP_INDEX_URL": "https://registry.test/simple?token=dummy-other"},
    ],
    ids=range(4),
)
def test_a_registry_that_cannot_be_named_inside_is_not_replaced_by_the_public_one(cordon, settings):
    configure(cordon, settings)
    assert ".invalid/" in everything_inside(cordon, ANY_NETWORK).ok().stdout


def test_a_password_with_a_slash_is_not_taken_for_a_path(cordon):
    cordon.env["PIP_INDEX_URL"] = "https://me:a/dummy-other@registry.test/simple"
    assert "PIP_INDEX_URL=https://registry.test/simple\n" in everything_inside(cordon, ANY_NETWORK).stdout


def test_a_shown_file_with_a_token_is_hidden(cordon):
    configure(cordon, SETTINGS["pip"])
    script = "cat ~/.config/pip/pip.conf; python3 -m pip config list"
    flags = ["--read", cordon.home / ".config"]
    assert QUOTED_TOKEN in cordon.sh(script, flags=flags).stdout
    done = cordon.sh(script, flags=[*flags, "--allow-registry", "pip"])
    assert QUOTED_TOKEN not in done.stdout and f"@{NAME}" in done.stdout


def test_a_long_lived_sandbox_keeps_the_token_to_itself(cordon, registry):
    use_tool(cordon, "pip")
    configure(cordon, SETTINGS["pip"], registry.url)
    sandbox = cordon("create", "--allow-registry", "pip", *PIN).ok().stdout.strip()
    try:
        cordon("exec", sandbox, "--", *FETCH["pip"].split()).ok()
    finally:
        cordon("destroy", sandbox).ok()
    assert registry.served
    assert not [path for path in cordon.state.rglob("*") if path.is_file() and b"dummy-registry" in path.read_bytes()]


@pytest.mark.parametrize("flags", [["--provider", "bubblewrap"], ["--stage"], ["--keep-home", "a"], []], ids=str)
def test_the_token_works_in_each_kind_of_sandbox(cordon, registry, flags):
    use_tool(cordon, "npm")
    configure(cordon, SETTINGS["npm-password"], registry.url)
    if not flags:
        cordon.degrade("no-listener")  # With no broker, the plan is made a second time.
    everything_inside(cordon, ["--allow-registry", "npm", *PIN, *flags], FETCH["npm"]).ok()


def test_a_file_that_the_user_puts_in_the_home_is_left_alone(cordon):
    use_tool(cordon, "npm")
    configure(cordon, SETTINGS["npm"])
    own = cordon.write(cordon.root / "npmrc", "registry=https://mounted.test/\n")
    flags = [*ANY_NETWORK, "--mount", f"{own}:{cordon.home}/.npmrc"]
    assert cordon.run("npm", "config", "get", "registry", flags=flags).ok().stdout == "https://mounted.test/\n"


def test_a_long_lived_sandbox_has_the_settings_before_it_is_given_a_network(cordon):
    configure(cordon, SETTINGS["npm"])
    cordon.at_exit(cordon.destroy_all)
    sandbox = cordon("create").ok().stdout.strip()
    done = cordon("exec", sandbox, "--", "cat", cordon.home / ".npmrc").ok()
    assert done.stdout == "registry=https://registry.test:8443/npm/\n"


def test_a_sandbox_that_is_not_the_users_own_gets_no_settings(cordon):
    configure(cordon, SETTINGS["npm"] | SETTINGS["pip-variable"])
    flags = [*ANY_NETWORK, "--empty-workspace"]
    assert NAME in everything_inside(cordon, flags).stdout
    cordon.env["GIT_CONFIG_GLOBAL"] = "/dev/null"  # As `cordon serve` sets it.
    assert NAME not in everything_inside(cordon, flags).stdout
