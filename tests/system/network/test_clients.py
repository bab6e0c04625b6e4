"""Real clients reach an allowed host with no proxy settings."""

import json
import subprocess

import pytest

from support import HttpServer, need_program
from support.archives import tar_of
from support.network import Server, allow, certify, python, remedies

pytestmark = pytest.mark.once


@pytest.fixture
def site(cordon):
    """An HTTPS server that later runs may reach, at `address`."""
    with HttpServer(tls=certify(cordon, "api.test")) as server:
        server.address = f"https://api.test:{server.port}"
        cordon.flags += allow("api.test", server.port)
        yield server


@pytest.mark.parametrize("prefix", [[], ["env", "-i"]], ids=["plain", "empty environment"])
def test_curl(cordon, site, prefix):
    done = cordon.run(*prefix, need_program("curl"), "-sS", "--cacert", "ca.pem", site.address).ok()
    assert (done.stdout, done.stderr) == ("hello\n", "")


def test_an_origins_own_refusal_is_no_denial(cordon, site):
    site.respond = lambda _: (403, {}, b"")
    done = cordon.run(need_program("curl"), "-sS", "-w", "%{http_code}", "--cacert", "ca.pem", site.address).ok()
    assert (done.stdout, done.stderr, remedies(done)) == ("403", "", {})


def test_a_redirect_to_another_host_is_denied(cordon, site):
    site.respond = lambda _: (302, {"Location": "https://elsewhere.test/"}, b"")
    done = cordon.run(need_program("curl"), "-sL", "--cacert", "ca.pem", site.address).expect(6)
    assert remedies(done) == {"elsewhere.test": "--allow-host elsewhere.test"}


def test_python(cordon, site):
    script = """
        import ssl, urllib.request
        print(urllib.request.urlopen(sys.argv[1], context=ssl.create_default_context(cafile="ca.pem")).read())
    """
    assert python(cordon, script, site.address).ok().stdout == "b'hello\\n'\n"


def test_nodes_fetch(cordon, site):
    script = "fetch(process.argv[1]).then(reply => reply.text()).then(text => process.stdout.write(text))"
    done = cordon.run(need_program("node"), "-e", script, site.address, flags=["--env", "NODE_EXTRA_CA_CERTS=ca.pem"])
    assert done.ok().stdout == "hello\n"


def test_javas_http_client(cordon):
    source = """
        import java.net.URI;
        import java.net.http.*;
        class Get {
            public static void main(String[] arguments) throws Exception {
                var request = HttpRequest.newBuilder(URI.create(arguments[0])).build();
                System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            }
        }
    """
    cordon.write("Get.java", source)
    need_program("javac")
    with HttpServer() as server:
        url = f"http://api.test:{server.port}/"
        done = cordon.run(need_program("java"), "Get.java", url, flags=allow("api.test", server.port), timeout=180)
    assert (done.ok().stdout, remedies(done)) == ("hello\n", {})


def test_npm_install(cordon, site):
    package = {"name": "answer", "version": "1.0.0"}
    tarball = tar_of({"package/package.json": json.dumps(package), "package/index.js": "module.exports = 42"})
    version = package | {"dist": {"tarball": f"{site.address}/answer.tgz"}}
    listing = json.dumps({"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})
    site.respond = lambda request: (200, {}, tarball if request.path.endswith(".tgz") else listing.encode())
    cordon.write("package.json", "{}")
    options = ["--registry", site.address, "--cafile", "ca.pem", "--no-audit", "--no-update-notifier"]
    cordon.run(need_program("npm"), "install", *options, "answer", timeout=180).ok()
    assert (cordon.workspace / "node_modules/answer/index.js").read_text() == "module.exports = 42"


@pytest.fixture
def origin(cordon):
    """A repository outside the workspace, with one file."""
    path = cordon.mkdir(cordon.root / "origin")
    cordon.write(path / "file", "from the origin\n")
    cordon.outside("sh", "-ec", "git init -q; git add file; git commit -qm first", cwd=path).ok()
    return path


def test_git_over_https(cordon, site, origin):
    def respond(request):
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": origin, "GIT_HTTP_EXPORT_ALL": 1, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"REQUEST_METHOD": request.method, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
        head, _, body = cordon.outside("git", "http-backend", env=env, input=request.body).output.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body

    site.respond = respond
    cordon.run("git", "-c", "http.sslCAInfo=ca.pem", "clone", "-q", f"{site.address}/.git", "copy").ok()
    assert (cordon.workspace / "copy/file").read_text() == "from the origin\n"


def test_git_over_ssh(cordon, origin):
    keys = cordon.mkdir(cordon.root / "keys")
    # OpenSSH runs only for a user with an account. The server can serve nothing but this repository.
    accounts = cordon.write(keys / "passwd", f"tester:x:{cordon.uid}:{cordon.uid}::{keys}:/bin/sh\n")
    with_account = [need_program("bwrap"), "--dev-bind", "/", "/", "--ro-bind", accounts, "/etc/passwd"]
    for key in (keys / "host", cordon.workspace / "identity"):
        cordon.outside(*with_account, need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).ok()
    settings = f"HostKey {keys}/host\nAuthorizedKeysFile {cordon.workspace}/identity.pub\nStrictModes no\nUsePAM no\n"
    config = cordon.write(keys / "config", settings + f"ForceCommand git-upload-pack {origin}\n")
    sshd = [*with_account, need_program("sshd"), "-i", "-f", config]

    def serve(connection):
        cordon.popen(*sshd, stdin=connection, stdout=connection, stderr=subprocess.DEVNULL).wait()

    with Server(serve) as server:
        cordon.write("known_hosts", f"[git.test]:{server.port} {(keys / 'host.pub').read_text()}")
        ssh = "core.sshCommand=ssh -F none -i identity -o UserKnownHostsFile=known_hosts -o BatchMode=yes"
        url = f"ssh://tester@git.test:{server.port}/origin"
        cordon.run("git", "-c", ssh, "clone", "-q", url, "copy", flags=allow("git.test", server.port)).ok()
    assert (cordon.workspace / "copy/file").read_text() == "from the origin\n"
