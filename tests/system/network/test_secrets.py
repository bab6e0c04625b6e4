"""--secret: the server gets the value, and the sandbox never does."""

import base64
import gzip
import hashlib
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from support import HttpServer, need_program, read_line, seconds, wait_for
from support.network import Proxy, allow, certify, python
from support.secrets import VALUE, believed_context, raw_secret_site, secret_site

pytestmark = pytest.mark.once

GET = 'curl -sS -H "Authorization: Bearer $API_KEY" "$@"'
TLS = """
    import os, ssl
    key = os.environ["API_KEY"]
    tls = ssl.create_default_context().wrap_socket(connect("api.test", sys.argv[1]), server_hostname="api.test")
"""


@pytest.fixture
def site(cordon):
    with secret_site(cordon) as server:
        yield server


def seen(site, header="Authorization"):
    return [request.headers[header] for request in site.requests]


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_the_server_gets_the_value_and_the_command_a_placeholder(cordon, site, provider):
    done = cordon.sh(f'echo "$API_KEY"; {GET} -H "x-api-key: $API_KEY"', site.address, flags=["--provider", provider])
    placeholder, answer = done.ok().stdout.split()
    assert (placeholder[:7], answer, done.stderr) == ("cordon-", "hello", "")
    assert (seen(site), seen(site, "x-api-key")) == ([f"Bearer {VALUE}"], [VALUE])


GO = """package main
import ("io"; "net/http"; "os")
func main() {
    request, _ := http.NewRequest("GET", os.Args[1], nil)
    request.Header.Set("Authorization", "Bearer " + os.Getenv("API_KEY"))
    reply, err := http.DefaultClient.Do(request)
    if err != nil { panic(err) }
    io.Copy(os.Stdout, reply.Body)
}"""
JAVA = """import java.net.http.*;
class Get {
    public static void main(String[] arguments) throws Exception {
        var request = HttpRequest.newBuilder(java.net.URI.create(arguments[0]))
            .header("Authorization", "Bearer " + System.getenv("API_KEY")).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}"""
NODE = """fetch(process.argv[2], {headers: {authorization: `Bearer ${process.env.API_KEY}`}})
    .then(reply => reply.text()).then(text => process.stdout.write(text))"""
PYTHON = """import os, ssl, sys, urllib.request as u
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
request = u.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["API_KEY"]})
print(u.urlopen(request, context=context).read().decode(), end="")"""


@pytest.mark.parametrize(
    "command, name, source",
    [(["python3"], "get.py", PYTHON), (["node"], "get.js", NODE), (["java"], "Get.java", JAVA),
     (["go", "run"], "get.go", GO)],
    ids=["python", "node", "java", "go"],
)  # fmt: skip
def test_each_runtime_trusts_the_sandboxs_authority(cordon, site, command, name, source):
    program = need_program(command[0])
    done = cordon.run(program, *command[1:], cordon.write(name, source), site.address, timeout=200)
    assert (done.ok().stdout, seen(site)) == ("hello\n", [f"Bearer {VALUE}"])


def test_git_clones_and_pushes_with_basic_credentials(cordon, site):
    expected = "Basic " + base64.b64encode(f"me:{VALUE}".encode()).decode()
    cordon.git("init", "-q", "--bare", "-b", "main", cordon.root / "origin.git")

    def respond(request):
        if request.headers["Authorization"] != expected:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": cordon.root, "GIT_HTTP_EXPORT_ALL": 1, "REMOTE_USER": "me", "PATH_INFO": path,
               "QUERY_STRING": query, "REQUEST_METHOD": request.method,
               "CONTENT_TYPE": request.headers["Content-Type"]}  # fmt: skip
        head, _, body = cordon.outside("git", "http-backend", env=env, input=request.body).output.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ") for line in head.decode().split("\r\n")), body

    site.respond = respond
    script = """git clone -q "https://me:$API_KEY@$1/origin.git" /tmp/copy && cd /tmp/copy &&
        git commit -q --allow-empty -m sent && git push -q origin HEAD:main"""
    cordon.sh(script, f"api.test:{site.port}").ok()
    assert cordon.git("-C", cordon.root / "origin.git", "log", "--format=%s", "main") == "sent\n"


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_the_value_is_nowhere_inside_nor_in_what_is_recorded(cordon, site, provider):
    receipt = cordon.root / "receipt.json"
    script = f"""{GET} >/dev/null; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null
        find /run "$HOME" /tmp -type f -exec cat {{}} + ; touch changed"""
    flags = ["--env", "*", "--env", f"COPY=key={VALUE}", "--receipt", receipt, "--provider", provider]
    done = cordon.sh(script, site.address, "-H", f"X-Typed: {VALUE}", flags=flags, env={"ALIAS": VALUE}).ok()
    assert seen(site, "X-Typed") == [VALUE]
    assert "ALIAS=cordon-" in done.stdout and "COPY=key=cordon-" in done.stdout
    statement = base64.b64decode(json.loads(receipt.read_text())["payload"]).decode()
    stored = b"".join(path.read_bytes() for path in cordon.state.rglob("*") if path.is_file()).decode(errors="replace")
    assert f"API_KEY@api.test:{site.port}" in statement
    assert VALUE not in done.stdout + done.stderr + json.dumps(done.result) + statement + stored


def test_a_value_that_holds_another_is_concealed_whole(cordon, site):
    longer = f"{VALUE}:the-rest"
    done = cordon.sh('echo "$1 $LOGIN"', longer, flags=["--secret", "LOGIN@other.test"], env={"LOGIN": longer})
    argument, placeholder = done.ok().stdout.split()
    assert argument == placeholder and "the-rest" not in placeholder


def test_the_receipt_of_a_refusal_has_no_value(cordon, site):
    receipt = cordon.root / "receipt.json"
    cordon.run("echo", VALUE, flags=["--receipt", receipt, "--read", "/missing"]).expect(125)
    command = json.loads(base64.b64decode(json.loads(receipt.read_text())["payload"]))["predicate"]["command"]
    assert command[1].startswith("cordon-")


def test_a_long_lived_sandbox_keeps_the_value_of_its_creator(cordon, site):
    cordon.at_exit(cordon.destroy_all)
    sandbox = cordon("create", *site.flags).ok().stdout.strip()
    assert cordon("exec", sandbox, "--", "sh", "-c", GET, "sh", site.address, env={"API_KEY": None}).ok().stdout
    passed = cordon("exec", "--env", "API_KEY", sandbox, "--", "printenv", "API_KEY").ok().stdout
    assert seen(site) == [f"Bearer {VALUE}"] and passed.startswith("cordon-")
    assert VALUE not in cordon("inspect", "--json", sandbox).ok().stdout + cordon("events", sandbox).ok().stdout
    assert not [path for path in cordon.state.rglob("*") if path.is_file() and VALUE.encode() in path.read_bytes()]


def test_an_echo_comes_back_as_the_placeholder(cordon, site):
    site.respond = lambda request: (200, {"Echo": request.headers["Authorization"]}, bytes(request.headers))
    done = cordon.sh(f'echo "$API_KEY"; {GET} -i', site.address).ok()
    assert done.stdout.count(f"Bearer {done.stdout.split()[0]}") == 2 and VALUE not in done.stdout
    assert "api.test sent the secret API_KEY back, which was masked" in done.stderr


@pytest.mark.parametrize("user_name", ["a", "ab", "abc"])
def test_echoed_basic_credentials_are_masked(cordon, site, user_name):
    site.respond = lambda request: (200, {}, request.headers["Authorization"].split()[1].encode())
    echoed = base64.b64decode(cordon.sh('curl -sS -u "$1:$API_KEY" "$2"', user_name, site.address).ok().stdout)
    assert base64.b64decode(seen(site)[0].split()[1]).decode() == f"{user_name}:{VALUE}"
    assert b"rdon-" in echoed and VALUE[2:8].encode() not in echoed


@pytest.mark.parametrize("asked", ["--compressed", "--no-compressed"])
def test_a_compressed_echo_is_masked(cordon, site, asked):
    site.respond = lambda request: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(request.headers)))
    assert "Bearer cordon-" in cordon.sh(GET, asked, site.address).ok().stdout
    assert seen(site, "Accept-Encoding") == ["gzip" if asked == "--compressed" else "identity"]


def test_an_answer_that_cannot_be_searched_is_refused(cordon, site):
    site.respond = lambda request: (200, {"Content-Encoding": "br"}, b"anything")
    done = cordon.sh(GET, "-w", "%{http_code}", site.address).ok()
    assert done.stdout.endswith("502") and "cannot be searched" in done.result["network_failures"][0]


def test_another_host_gets_the_placeholder_and_its_tls_is_not_opened(cordon, site):
    with HttpServer(tls=certify(cordon, "other.test")) as other:
        url = f"https://other.test:{other.port}"
        cordon.sh(GET, "--cacert", "ca.pem", url, flags=allow("other.test", other.port)).ok()
    assert seen(other)[0].startswith("Bearer cordon-")


def test_a_secret_does_not_go_to_another_secrets_host(cordon):
    with HttpServer(tls=believed_context(cordon, "a.test", "b.test")) as server:
        flags = ["--secret", f"API_KEY@a.test:{server.port}", "--secret", f"OTHER@b.test:{server.port}"]
        flags += ["--resolve", "a.test=127.0.0.1", "--resolve", "b.test=127.0.0.1"]
        url = f"https://b.test:{server.port}"
        cordon.sh(GET + ' -H "Other: $OTHER"', url, flags=flags, env={"OTHER": "dummy-other"}).ok()
    assert seen(server)[0].startswith("Bearer cordon-") and seen(server, "Other") == ["dummy-other"]


@pytest.mark.parametrize("option", [["-H", "Host: other.test"], ["--request-target", "https://other.test/"]])
def test_a_request_for_another_site_on_that_server_is_refused(cordon, site, option):
    done = cordon.sh(GET, "-w", "%{http_code}", *option, site.address).ok()
    assert (done.stdout[-3:], site.requests) == ("400", [])


def test_only_headers_that_may_carry_a_credential_get_the_value(cordon, site):
    cordon.sh('curl -sS -A "$API_KEY" -e "$API_KEY" -d "$API_KEY" "$1/$API_KEY"', site.address).ok()
    (request,) = site.requests
    assert request.body.startswith(b"cordon-") and VALUE not in request.path + str(request.headers)


def test_plain_http_gets_no_secret(cordon):
    with HttpServer() as server:
        flags = ["--secret", f"API_KEY@api.test:{server.port}", "--resolve", "api.test=127.0.0.1"]
        done = cordon.sh(GET, f"http://api.test:{server.port}", flags=flags, env={"API_KEY": VALUE}).ok()
    assert seen(server)[0].startswith("Bearer cordon-") and "since it is not HTTPS" in done.stderr


@pytest.mark.parametrize("fault", ["unknown authority", "other name"])
def test_a_server_that_is_not_believed_gets_nothing(cordon, fault):
    with HttpServer(tls=believed_context(cordon, "other.test" if fault == "other name" else "api.test")) as server:
        flags = ["--secret", f"API_KEY@api.test:{server.port}", "--resolve", "api.test=127.0.0.1"]
        env = {} if fault == "other name" else {"SSL_CERT_FILE": None}
        done = cordon.sh(GET, "--insecure", f"https://api.test:{server.port}", flags=flags, env=env)
    assert done.returncode and not server.requests
    assert f"the certificate of api.test:{server.port} is not believed" in done.stderr


def test_each_sandbox_has_an_authority_for_its_own_hosts_alone(cordon, site):
    script = 'openssl x509 -in "$NODE_EXTRA_CA_CERTS" -noout -pubkey -ext nameConstraints; ls /run/cordon'
    first, second = (cordon.sh(script).ok().stdout for _ in range(2))
    assert first != second and "PRIVATE" not in cordon.sh("cat /run/cordon/*.pem").ok().stdout
    assert "critical Permitted: DNS:api.test Excluded: IP:0.0.0.0/0.0.0.0 IP:0:0" in " ".join(first.split())


def test_what_was_trusted_inside_still_is(cordon, site):
    with HttpServer(tls=certify(cordon, "other.test")) as other:
        flags = [*allow("other.test", other.port), "--env", f"CURL_CA_BUNDLE={cordon.workspace}/ca.pem"]
        done = cordon.sh(GET, site.address, f"https://other.test:{other.port}", flags=flags)
    assert done.ok().stdout == "hello\nhello\n"


@pytest.mark.parametrize("host, name", [("*.api.test", "deep.eu.api.test"), ("localhost", "localhost")])
def test_wildcards_and_localhost(cordon, host, name):
    with HttpServer(tls=believed_context(cordon, name)) as server:
        flags = ["--secret", f"API_KEY@{host}:{server.port}", "--resolve", "*.api.test=127.0.0.1"]
        cordon.sh(GET, f"https://{name}:{server.port}", flags=flags).ok()
    assert seen(server) == [f"Bearer {VALUE}"]


def test_through_the_callers_proxy(cordon, site):
    cordon.flags = ["--secret", "API_KEY@api.test"]
    with Proxy(site.port) as proxy:
        cordon.sh(GET, "https://api.test", env={"HTTPS_PROXY": proxy.url}).ok()
    assert seen(site) == [f"Bearer {VALUE}"] and proxy.heads[0].startswith("CONNECT api.test:443 ")


def test_one_connection_carries_many_requests(cordon, site):
    done = cordon.sh(GET, "-w", "%{num_connects}", *[site.address] * 20).ok()
    assert (done.stdout, seen(site)) == ("hello\n1" + "hello\n0" * 19, [f"Bearer {VALUE}"] * 20)


def test_large_bodies_go_both_ways_unchanged(cordon, site):
    site.respond = lambda request: (200, {}, request.body)
    done = cordon.sh(
        f"head -c 50000000 /dev/urandom >/tmp/a; {GET} -T /tmp/a | cmp - /tmp/a", site.address, timeout=120
    )
    assert (done.ok().stderr, len(site.requests[0].body)) == ("", 50_000_000)


@pytest.mark.parametrize("first", [b"data: one\n\n", b"no line break"])
def test_a_stream_arrives_as_it_is_sent_and_a_split_echo_is_masked(cordon, first):
    heard = threading.Event()

    def serve(stream, _head):
        def chunk(data):
            stream.sendall(b"%x\r\n%s\r\n" % (len(data), data))

        stream.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        chunk(first + VALUE[:20].encode())
        heard.wait(seconds(30))
        chunk(VALUE[20:].encode())
        chunk(b"")

    with raw_secret_site(cordon, serve) as site:
        process = cordon.start_sh(GET, "-N", site.address)
        assert process.stdout.read(len(first)) == first and not heard.is_set()
        heard.set()
        rest = process.stdout.read()
    assert (rest[:7], len(rest), process.wait()) == (b"cordon-", len(VALUE), 0)


def test_a_websocket_works_and_an_echo_across_its_frames_is_masked(cordon):
    def serve(stream, head):
        fields = dict(line.lower().split(": ")[:1] + line.split(": ")[1:] for line in head.decode().split("\r\n")[1:-2])
        digest = hashlib.sha1((fields["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode()).digest()
        stream.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                       b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n")  # fmt: skip
        frame = stream.makefile("rb").read(10)
        said = bytes(byte ^ frame[2 + index] for index, byte in enumerate(frame[6:]))
        echo = fields["x-api-key"].encode()
        received.extend([said, echo.decode()])
        stream.sendall(b"\x01\x0a" + echo[:10] + b"\x89\x01!" + bytes([0x80, len(echo) - 10]) + echo[10:])
        stream.recv(1)

    received = []
    script = """
        const socket = new WebSocket(process.argv[1], {headers: {'x-api-key': process.env.API_KEY}});
        socket.onopen = () => socket.send('ping');
        socket.onmessage = event => { console.log(event.data === process.env.API_KEY); process.exit(); };
    """
    with raw_secret_site(cordon, serve) as site:
        url = site.address.replace("https", "wss")
        done = cordon.run(need_program("node"), "--experimental-websocket", "-e", script, url)
    assert (done.ok().stdout, received) == ("true\n", [b"ping", VALUE])


def test_a_request_is_delivered_although_the_command_ends_at_once(cordon):
    heads = []
    arrived = threading.Event()
    with raw_secret_site(cordon, lambda _, head: (heads.append(head), arrived.set())) as site:
        script = TLS + r'    tls.sendall(f"GET / HTTP/1.1\r\nHost: api.test\r\nKey: {key}\r\n\r\n".encode())'
        python(cordon, script, site.port).ok()
        assert arrived.wait(seconds(10))
    assert f"Key: {VALUE}\r\n".encode() in heads[0]


def test_an_answer_that_is_cut_short_fails(cordon):
    with raw_secret_site(
        cordon, lambda stream, _: stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab")
    ) as site:
        done = cordon.sh(GET, site.address)
    assert done.stdout == "ab" and done.returncode in (18, 56)


def helper_of(process):
    """The pid of its cordon-tls, or None."""
    listed = subprocess.run(["ps", "-o", "pid=,comm=", "--ppid", str(process.pid)], capture_output=True, check=False)
    return next((int(line.split()[0]) for line in listed.stdout.splitlines() if line.endswith(b"cordon-tls")), None)


def next_line(process):
    process.stdin.write(b"\n")
    process.stdin.flush()
    return read_line(process.stdout).strip()


def test_the_helper_runs_only_from_the_first_connection(cordon, site):
    process = cordon.start_sh(f"read _; echo ready; read _; {GET}; read _", site.address)
    assert next_line(process) and not helper_of(process)
    assert next_line(process) and helper_of(process)


def test_a_helper_that_was_killed_is_replaced(cordon, site):
    process = cordon.start_sh(f"while read _; do {GET}; done", site.address)
    assert next_line(process)
    os.kill(helper := helper_of(process), signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{helper}").exists())
    assert next_line(process) and seen(site) == [f"Bearer {VALUE}"] * 2
    assert b"the next connection starts another" in process.communicate()[1]


def test_an_answer_that_comes_during_an_upload_arrives(cordon):
    answer = b"HTTP/1.1 413 Too large\r\nContent-Length: 3\r\nConnection: close\r\n\r\nbig"
    heard = threading.Event()
    with raw_secret_site(cordon, lambda stream, _: (stream.sendall(answer), heard.wait(seconds(30)))) as site:
        done = cordon.sh(f"truncate -s 80M /tmp/a; {GET} -H Expect: -T /tmp/a", site.address)
        heard.set()
    assert done.ok().stdout == "big"


def test_a_body_that_unpacks_to_much_is_not_held_in_the_helper(cordon, site):
    def peak_kib():
        return int(Path(f"/proc/{helper_of(process)}/status").read_text().split("VmHWM:")[1].split()[0])

    process = cordon.start_sh(f"while read _; do {GET} | wc -c; done", site.address)
    assert next_line(process)
    before = peak_kib()
    site.respond = lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(50_000_000)))
    assert int(next_line(process)) == 50_000_000 and peak_kib() - before < 12 * 1024


@pytest.mark.parametrize(
    "flags, value, message",
    [
        (["--secret", "API_KEY@api.test"], None, "the variable API_KEY is not set"),
        (["--secret", "API_KEY@api.test"], "", "the variable API_KEY is empty"),
        (["--secret", "API_KEY@api.test"], "dummy\r\nX: y", "holds a line break"),
        (["--secret", "API_KEY@api.test"], "d" * 8193, "4 to 8192 bytes"),
        (["--secret", "API_KEY"], VALUE, "write NAME@HOST"),
        (["--secret", f"API_KEY={VALUE}@api.test"], VALUE, "write NAME@HOST"),
        (["--secret", "API_KEY@10.0.0.0/8"], VALUE, "is a range"),
        (["--secret", "API_KEY@https://api.test"], VALUE, "api.test"),
        (["--secret", "API_KEY@api.test", "--net", "full"], VALUE, "where --secret cannot act"),
        (["--secret", "API_KEY@api.test", "--mode", "strict"], VALUE, "refuses every network grant"),
        (["--secret", "API_KEY@api.test", "--tier", "basic", "--provider", "landlock"], VALUE, "network_allow_list"),
    ],
)
def test_bad_input_is_refused(cordon, flags, value, message):
    done = cordon.sh("touch ran", flags=flags, env={"API_KEY": value}).expect(125)
    assert message in done.stderr and VALUE not in done.stderr and not (cordon.workspace / "ran").exists()


def test_an_optional_secret_may_be_unset(cordon, site):
    cordon.flags = ["--secret", f"API_KEY?@api.test:{site.port}", "--resolve", "api.test=127.0.0.1"]
    cordon.sh(GET, site.address).ok()
    cordon.sh(GET + ' && [ -z "${API_KEY+set}" ]', "--insecure", site.address, env={"API_KEY": None}).ok()
    assert seen(site) == [f"Bearer {VALUE}", "Bearer "]
