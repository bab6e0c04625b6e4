"""--caches: the host's package caches are warm and writable inside, never changed outside, and bring no credential."""

import base64
import hashlib
import json
import os
from types import SimpleNamespace

import pytest

from support import HttpServer
from support.archives import tar_of, zip_of
from support.tools import need_tool

CACHES = ["--caches"]
KEPT = ["--caches", "--keep-home", "agent"]
TOKEN = "dummy-token"

USUAL = [
    ".npm/_cacache",
    ".local/share/pnpm/store",
    ".cache/pnpm",
    ".cache/yarn",
    ".yarn/berry/cache",
    ".cache/pip",
    ".cache/uv",
    ".cargo/registry",
    ".cargo/git",
    "go/pkg/mod",
    ".cache/go-build",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches/modules-2",
    ".gradle/wrapper/dists",
    ".cache/pre-commit",
    ".cache/ccache",
    ".cache/ms-playwright/chromium-1200",
]

CREDENTIALS = {
    ".npmrc": TOKEN,
    ".npm/_logs/debug.log": TOKEN,
    ".npm/_cacache/index-v5/aa/bb/cc": f'{{"key":"pacote:tarball:git+https://me:{TOKEN}@git.test/a"}}',
    ".npm/_cacache/index-v5/aa/bb/dd": f'{{"reqHeaders":{{"authorization":"Bearer {TOKEN}"}}}}',
    f".local/share/pnpm/store/v10/git+https+++me+{TOKEN}@git.test+a/integrity.json": TOKEN,
    ".cache/yarn/v6/.tmp/1/.git/config": TOKEN,
    ".cache/yarn/v6/npm-a/node_modules/a/.yarn-metadata.json": f'{{"reference": "https://me:{TOKEN}@git.test/a"}}',
    ".cache/pnpm/dlx/1/pnpm-lock.yaml": TOKEN,
    ".cache/pip/http-v2/a/b/c/d/e/abcde1": b"\xa4vary\x81\xa6Cookie\xada=" + TOKEN.encode(),
    ".cache/pip/wheels/a/b/c/d/origin.json": f'{{"url": "https://index.test/a.tar.gz?a=b&private_token={TOKEN}"}}',
    ".cache/uv/simple-v9/index/1/a.rkyv": f"\0https://index.test/a/authorizationBearer {TOKEN}\0",
    ".cache/uv/flat-index-v1/html/1.msgpack": f"\0https://{TOKEN}@index.test/a\0",
    ".cache/uv/wheels-v5/url/1/a/1-py3-none-any.http": f"\0https://index.test/a.whl?sig={TOKEN}\0",
    ".cache/uv/sdists-v9/index/1/a/1/revision.http": f"\0authorizationBasic {TOKEN}\0",
    ".cache/uv/environments-v2/a/lib/direct_url.json": TOKEN,
    ".cache/uv/archive-v0/1/lib/python3/site-packages/a.dist-info/direct_url.json": f"https://a.test/?token={TOKEN}",
    ".m2/repository/a/b/c/resolver-status.properties": f"a.error=from (https\\://me\\:{TOKEN}@maven.test)",
    ".gradle/caches/modules-2/metadata-2.107/resource-at-url.bin": f"\0https://me:{TOKEN}@maven.test/a.pom\0",
    ".cargo/credentials.toml": TOKEN,
    ".cargo/config.toml": TOKEN,
    "go/pkg/mod/cache/vcs/1/config": TOKEN,
    ".m2/settings.xml": TOKEN,
    ".gradle/gradle.properties": TOKEN,
    ".gradle/caches/8.5/scripts/init.class": TOKEN,
    ".cache/pre-commit/db.db": f"SQLite format 3\0https://me:{TOKEN}@git.test/av1",
    ".cache/pre-commit/repo1/.git/config": f"\turl = https://me:{TOKEN}@git.test/a\n",
    ".cache/pre-commit/pre-commit.log": TOKEN,
    ".cache/ccache/ccache.conf": TOKEN,
    ".cache/ms-playwright/mcp-chrome-1234/Cookies": TOKEN,
    ".cache/huggingface/token": TOKEN,
    ".cache/git/secret": TOKEN,  # Its folder has the name of one of cargo's.
}


def fill(cordon, folders=USUAL):
    for folder in folders:
        cordon.write(cordon.home / folder / "package/file", f"{folder}\n")


def snapshot(folder):
    return {path: (path.lstat().st_ctime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize("flags", [CACHES, KEPT, [*CACHES, "--stage"], [*KEPT, "--nested"]], ids=" ".join)
def test_each_cache_is_warm_and_writable_and_the_hosts_never_changes(cordon, flags):
    fill(cordon)
    before = snapshot(cordon.home)
    # A folder that the host has can be renamed, which an overlay alone refuses.
    script = """for cache; do cd ~/$cache; cat package/file; echo more >> package/file; echo new > new
        python3 -Sc 'import os; os.rename("package", "moved")'; rm -r moved; mkdir package; done"""
    done = cordon.sh(f"set -e; {script}", *USUAL, flags=flags).ok()
    assert done.stdout.split() == USUAL
    assert "caches" not in done.result["missing"] and "cache" not in done.stderr and "left in" not in done.stderr
    assert snapshot(cordon.home) == before
    assert cordon.sh("cat ~/.cache/pip/package/file").returncode != 0


def test_a_workspace_in_the_home_leaves_the_caches_writable(cordon):
    fill(cordon)
    script = "echo new > ~/.cache/pip/new && cat ~/.cache/pip/new ~/go/pkg/mod/package/file"
    done = cordon.sh(script, flags=KEPT, cwd=cordon.mkdir(cordon.home / "go/src/app")).ok()
    assert done.stdout == "new\ngo/pkg/mod\n"


@pytest.mark.parametrize("flags", [CACHES, KEPT], ids=["in memory", "kept"])
def test_no_credential_beside_or_within_a_cache_is_shown(cordon, flags):
    fill(cordon)
    for name, text in CREDENTIALS.items():
        cordon.write(cordon.home / name, text)
    look = ["sh", "-c", f"cd; grep -rl {TOKEN} . | wc -l; find . -name '*{TOKEN}*' | wc -l; find . -name file | wc -l"]
    assert cordon.outside(*look).stdout.split() == [str(len(CREDENTIALS)), "1", str(len(USUAL))]
    for _ in range(2):
        assert cordon.run(*look, flags=flags).ok().stdout.split() == ["0", "0", str(len(USUAL))]


def test_a_credential_that_a_tool_notes_later_is_left_out_too(cordon):
    index = cordon.write(cordon.home / ".npm/_cacache/index-v5/aa/bb/cc", '{"key":"https://registry.test/a"}')
    assert "registry.test" in cordon.run("cat", index, flags=CACHES).ok().stdout
    index.write_text(f'{{"key":"https://me:{TOKEN}@registry.test/a"}}')
    cordon.write(cordon.home / ".npm/_cacache/tmp/download")
    assert cordon.run("cat", index, flags=CACHES).expect(1).stdout == ""


@pytest.mark.parametrize("name", ["a/b/1/b-1.pom.lastUpdated", "a/b/2/new.lastUpdated"], ids=["rewritten", "new"])
def test_a_change_deep_in_a_cache_with_no_stamp_is_seen(cordon, name):
    repository = cordon.home / ".m2/repository"
    cordon.write(repository / "a/b/1/b-1.pom.lastUpdated", "https\\://maven.test/.error=")
    for _ in range(2):
        assert cordon.run("grep", "-r", "maven.test", repository, flags=CACHES).ok().stdout
    (repository / name).parent.mkdir(exist_ok=True)
    (repository / name).write_text(f"https\\://me\\:{TOKEN}@maven.test/.error=")
    assert "No such file" in cordon.run("cat", repository / name, flags=CACHES).expect(1).stderr


def test_a_folder_that_cannot_be_searched_is_left_out_and_the_rest_is_shown(cordon):
    fill(cordon, [".m2/repository"])
    repository = cordon.home / ".m2/repository"
    cordon.write(repository / "closed/a.lastUpdated", f"https://me:{TOKEN}@maven.test").parent.chmod(0o100)
    cordon.write(repository / ("deep/" * 40) / "a.lastUpdated", f"https://me:{TOKEN}@maven.test")
    done = cordon.sh("cd ~/.m2/repository; cat closed/a.lastUpdated; find deep -type f; cat package/file", flags=CACHES)
    assert done.ok().stdout == ".m2/repository\n"


def test_additions_last_with_a_kept_home_alone_and_the_hosts_own_still_appear(cordon):
    fill(cordon, [".cache/pip"])
    add = "echo added > ~/.cache/pip/package/added"
    listing = "ls ~/.cache/pip/package"
    cordon.sh(add, flags=CACHES).ok()
    assert cordon.sh(listing, flags=CACHES).ok().stdout.split() == ["file"]
    cordon.sh(add, flags=KEPT).ok()
    cordon.write(cordon.home / ".cache/pip/package/later")
    (cordon.home / ".cache/pip/package/file").unlink()
    fill(cordon, [".npm/_cacache"])
    assert cordon.sh(listing, flags=KEPT).ok().stdout.split() == ["added", "later"]
    assert cordon.sh(listing, flags=[*CACHES, "--keep-home", "other"]).ok().stdout.split() == ["later"]
    assert all(home["cache_bytes"] for home in cordon("homes", "--json").json())
    cordon("homes", "remove", "agent").ok()
    assert cordon.sh(listing, flags=KEPT).ok().stdout.split() == ["later"]


def test_what_a_command_did_to_a_kept_cache_does_not_stop_the_next_launch(cordon):
    fill(cordon)
    cordon.sh(
        "cd ~/go/pkg/mod; ln -s / cache; chmod 0 . ~/.cache/pip; mv ~/.npm ~/.was; ln -s / ~/.npm", flags=KEPT
    ).ok()
    done = cordon.sh("chmod 700 ~/.cache/pip; cat ~/.cache/pip/package/file ~/.npm/_cacache/package/file", flags=KEPT)
    assert done.ok().stdout == ".cache/pip\n.npm/_cacache\n"


@pytest.mark.parametrize(
    "variable, part, inside",
    [
        ("XDG_CACHE_HOME", "pip", "~/.cache/pip"),
        ("XDG_CACHE_HOME", "uv", "$UV_CACHE_DIR"),
        ("npm_config_cache", "_cacache", "~/.npm/_cacache"),
        ("CARGO_HOME", "registry", "~/.cargo/registry"),
        ("GOPATH", "pkg/mod", "$GOMODCACHE"),
        ("GRADLE_USER_HOME", "caches/modules-2", "~/.gradle/caches/modules-2"),
        ("CCACHE_DIR", ".", "~/.cache/ccache"),
    ],
)
def test_a_tools_variable_says_where_its_cache_is(cordon, variable, part, inside):
    cordon.write(cordon.root / "disk" / part / "file", "warm\n")
    done = cordon.sh(f"cd {inside} && touch new && cat file", flags=CACHES, env={variable: cordon.root / "disk"})
    assert done.ok().stdout == "warm\n"


def test_pnpm_is_told_of_its_store_in_a_way_that_npm_does_not_warn_of(cordon):
    store = cordon.mkdir(cordon.home / ".local/share/pnpm/store")
    done = cordon.sh("cat ~/.config/pnpm/rc; env | grep npm_config", flags=CACHES).ok()
    assert done.stdout == f"store-dir={store}\npnpm_config_store_dir={store}\n"


def test_a_cache_behind_a_link_or_a_mount_is_shown(cordon):
    fill(cordon, [".npm/_cacache", ".m2/repository"])
    cordon.write(cordon.root / "disk/pip/file", "warm\n")
    cordon.symlink(cordon.home / ".cache", cordon.root / "disk")
    if os.geteuid() == 0:
        cordon.degrade("bind", cordon.mkdir(cordon.root / "other"), cordon.mkdir(cordon.home / ".npm/mounted"))
    done = cordon.sh("cat ~/.cache/pip/file ~/.npm/_cacache/*/file ~/.m2/repository/*/file", flags=KEPT).ok()
    assert done.stdout == "warm\n.npm/_cacache\n.m2/repository\n"


def test_other_rules_win_over_a_cache(cordon):
    fill(cordon)
    cache = cordon.home / ".cache"
    flags = [*CACHES, "--deny", cache / "pip", "--deny", cache / "uv/package", "--write", cache / "go-build"]
    done = cordon.sh("cd ~/.cache; cat pip/*/file uv/*/file yarn/*/file; touch go-build/new", flags=flags).ok()
    assert done.stdout == ".cache/yarn\n" and "another rule names a path within it" in done.stderr
    assert (cache / "go-build/new").exists()


def test_a_variable_cannot_make_a_cache_of_the_home_or_a_credential_store(cordon):
    cordon.write(cordon.home / ".ssh/key", TOKEN)
    env = {"CCACHE_DIR": cordon.home, "PIP_CACHE_DIR": cordon.home / ".ssh"}
    done = cordon.sh(f"grep -r {TOKEN} ~; echo ran", flags=CACHES, env=env).ok()
    assert done.stdout == "ran\n" and "it holds the home" in done.stderr


def test_writes_to_a_cache_count_against_disk(cordon):
    fill(cordon, [".cache/pip"])
    flags = [*CACHES, "--empty-workspace", "--disk", "4M"]
    cordon.sh("head -c 1M /dev/zero > ~/.cache/pip/big", flags=flags).ok()
    assert "No space" in cordon.sh("head -c 8M /dev/zero > ~/.cache/pip/big", flags=flags).expect(1).stderr


def test_explain_names_each_cache(cordon):
    fill(cordon, [".cache/pip"])
    report = cordon("explain", "--json", *CACHES, cordon.home / ".cache/pip/package/file").json()
    assert (report["subjects"][0]["access"], report["subjects"][0]["rule"]) == ("cache", "cache")


@pytest.mark.parametrize("host", ["bubblewrap", "landlock", "no overlay"])
def test_where_they_cannot_be_shown_a_profile_runs_without_them_and_the_flag_is_refused(cordon, host):
    fill(cordon, [".cache/pip"])
    uv = cordon.mkdir(cordon.root / "uv")
    cordon.write(cordon.home / ".config/cordon/profiles/warm.yaml", "id: warm\nversion: 1\ncaches: true\n")
    cordon.flags = ["--provider", "native" if host == "no overlay" else host]
    if host == "no overlay":
        cordon.degrade("no-overlay")
    script = 'mkdir -p ~/.cache/pip && ls ~/.cache/pip && echo "${UV_CACHE_DIR-cold}"'
    done = cordon.sh(script, flags=["--profile", "warm"], env={"UV_CACHE_DIR": uv}).ok()
    assert done.stdout == "cold\n" and "caches" in done.result["missing"]
    assert "package caches are not shown" in done.stderr
    assert "caches" in cordon.sh("echo ran", flags=CACHES).expect(125).stderr


# The real tools. Each cache is filled on the host from a source that has gone by the time the sandbox starts.


def serve(files, headers=None):
    headers = {"Cache-Control": "max-age=86400", "Vary": "Authorization, Cookie"} | (headers or {})
    return HttpServer(lambda request: (200, headers, files[request.path]) if request.path in files else (404, {}, b""))


def fill_npm(cordon, server, files):
    manifest = '{"name": "dep", "version": "1.0.0"}'
    files["/dep.tgz"] = tar_of({"package/package.json": manifest, "package/index.js": "console.log('warm')"})
    cordon.write("package.json", json.dumps({"dependencies": {"dep": f"{server.url}/dep.tgz"}}))
    cordon.env |= {"npm_config_registry": server.url, "npm_config_update_notifier": "false"}
    cordon.outside("sh", "-c", "npm install --no-audit && rm -r node_modules").ok()
    return "npm ci --offline --no-audit && node -e 'require(\"dep\")'"


def fill_pip(cordon, server, files):
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\n",
        "RECORD": "",
    }
    contents = {f"dep-1.dist-info/{name}": text for name, text in about.items()} | {"dep.py": "print('warm')"}
    files["/dep-1-py3-none-any.whl"] = zip_of(contents)
    install = "pip install -q --no-index --disable-pip-version-check --retries 0 --trusted-host 127.0.0.1 "
    install += f"{server.url}/dep-1-py3-none-any.whl --target"
    cordon.outside("sh", "-c", f"{install} ../on-host").ok()
    return f"{install} /tmp/lib && python3 /tmp/lib/dep.py"


def fill_cargo(cordon, server, files):
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tar_of(
        {"dep-1.0.0/Cargo.toml": package.format("dep"), "dep-1.0.0/src/lib.rs": 'pub const A: &str = "warm";'}
    )
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    files["/config.json"] = json.dumps({"dl": server.url}).encode()
    files |= {"/3/d/dep": json.dumps(entry).encode(), "/dep/1.0.0/download": crate}
    cordon.write(".cargo/config.toml", f'[registries.own]\nindex = "sparse+{server.url}/"\n')
    cordon.write("Cargo.toml", package.format("app") + '[dependencies]\ndep = { version = "1", registry = "own" }\n')
    cordon.write("src/main.rs", 'fn main() { println!("{}", dep::A); }')
    cordon.outside("cargo", "fetch").ok()
    return "cargo run --quiet --offline"


def fill_go(cordon, server, files):
    module = "module example.test/dep\n"
    source = {"example.test/dep@v1.0.0/go.mod": module, "example.test/dep@v1.0.0/dep.go": "package dep // warm\n"}
    versions = {"info": b'{"Version": "v1.0.0"}', "mod": module.encode(), "zip": zip_of(source)}
    files |= {f"/example.test/dep/@v/v1.0.0.{kind}": content for kind, content in versions.items()}
    cordon.write("go.mod", "module app\ngo 1.18\nrequire example.test/dep v1.0.0\n")
    cordon.write("app.go", 'package app\nimport _ "example.test/dep"\n')
    cordon.outside("go", "mod", "tidy", env={"GOPROXY": server.url, "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}).ok()
    return "GOPROXY=off go build -buildvcs=false && echo warm"


def fill_mvn(cordon, server, files):
    named = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
    project = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    files["/test/parent/1/parent-1.pom"] = project.format(named).encode()
    source = f"<repositories><repository><id>central</id><url>{server.url}</url></repository></repositories>"
    cordon.write("pom.xml", project.format(f"<parent>{named}</parent><artifactId>app</artifactId>{source}"))
    cordon.outside("mvn", "-q", "validate", env={"MAVEN_OPTS": f"-Duser.home={cordon.home}"}).ok()
    return "mvn -q -o validate >&2 && echo warm"


def fill_ccache(cordon, _server, _files):
    cordon.write("a.c", "int a;\n")
    cordon.outside("ccache", "gcc", "-c", "a.c").ok()
    return "ccache gcc -c a.c && ccache --print-stats | grep -q '_cache_hit.1' && echo warm"


def fill_pre_commit(cordon, _server, _files):
    hook = "- {id: a, name: a, entry: echo warm, language: system, always_run: true, verbose: true}\n"
    hooks = cordon.write(cordon.root / "hooks/.pre-commit-hooks.yaml", hook).parent
    cordon.outside("sh", "-c", "git init -q && git add . && git commit -qm a && git tag v1.0", cwd=hooks).ok()
    cordon.write(".pre-commit-config.yaml", f"repos:\n- {{repo: '{hooks}', rev: v1.0, hooks: [{{id: a}}]}}\n")
    cordon.outside("pre-commit", "install-hooks").ok()
    return "pre-commit run --all-files | grep -x warm"


FILLERS = {"npm": fill_npm, "pip": fill_pip, "cargo": fill_cargo, "go": fill_go, "mvn": fill_mvn}
FILLERS |= {"ccache": fill_ccache, "pre-commit": fill_pre_commit}


@pytest.mark.parametrize("tool", FILLERS)
def test_a_tool_works_offline_from_the_hosts_cache(cordon, tool):
    need_tool(cordon, tool)
    files = {}
    with serve(files) as server:
        script = FILLERS[tool](cordon, server, files)
    before = snapshot(cordon.home)
    assert cordon.sh(script, flags=KEPT).ok().stdout.splitlines()[-1] == "warm"
    assert snapshot(cordon.home) == before
    if tool != "cargo":  # With no network, its crates are shown along with its programs.
        assert cordon.sh(script).returncode != 0


def assert_hidden(cordon, text):
    look = ["grep", "-rlF", text, cordon.home]
    assert cordon.outside(*look).ok().stdout
    assert cordon.run(*look, flags=CACHES).expect(1).stdout == ""


@pytest.mark.parametrize("way", ["password", "cookie"])
def test_a_header_that_pip_has_stored_is_left_out(cordon, way):
    need_tool(cordon, "pip")
    files = {}
    with serve(files, {"Set-Cookie": f"session={TOKEN}"} if way == "cookie" else {}) as server:
        url = server.url.replace("//", f"//me:{TOKEN}@") if way == "password" else server.url
        fill_pip(cordon, SimpleNamespace(url=url), files)
    assert_hidden(cordon, base64.b64encode(f"me:{TOKEN}".encode()).decode() if way == "password" else TOKEN)


def test_a_password_that_maven_has_noted_after_a_failure_is_left_out(cordon):
    need_tool(cordon, "mvn")
    with serve({}) as server, pytest.raises(AssertionError):
        fill_mvn(cordon, SimpleNamespace(url=server.url.replace("//", f"//me:{TOKEN}@")), {})
    assert_hidden(cordon, TOKEN)
