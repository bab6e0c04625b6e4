"""The corpus: where each fuzzer starts, and the inputs that once failed. A target's C file describes its input."""

import base64
import gzip
import json
import struct

from fuzz import guard_seeds
from support import frames as f
from support.build import REPOSITORY


def vector(body, width=2):
    return len(body).to_bytes(width, "big") + body


def each(selector, *inputs):
    return [bytes([selector]) + (data.encode() if isinstance(data, str) else data) for data in inputs]


def answer():
    thing = {"kind": "pod", "name": "a", "place": None, "sandbox": "b", "created_at": None, "age_s": 1}
    thing |= {"standing": "orphaned", "reason": None}
    space = {"total_bytes": 4599999999999999000, "available_bytes": None}
    status = dict.fromkeys(["hostname", "kernel", "architecture", "cordon_version"], "a") | {
        "cpus": 2,
        "load": {"last_1m": 0.5, "last_5m": 1, "last_15m": None},
        "memory": space,
        "disk": space,
        "counts": {"sandboxes": 1, "containers": None, "running_containers": 0, "orphans": 0},
        "engines": [{"name": "docker", "address": "a", "containers": 1, "running": 0}],
        "inventory": [thing],
        "problems": ["a"],
    }
    ran = {"tier": "process", "provider": None}
    checks = [{"name": "work", "status": "passed", "detail": ""}]
    answers = [
        status,
        {"items": [thing], "problems": []},
        {"items": [thing | {"outcome": "removed", "error": None}], "problems": []},
        ran | {"sandboxes": 0, "refusal": None, "mode": "strict", "missing": ["a"]},
        ran | {"sandbox": None, "checks": checks, "before": status, "after": status},
    ]
    return [bytes([ask]) + json.dumps(said).encode() for ask, said in enumerate(answers)]


def bodies():
    parts = (
        b'preamble\r\n--b\r\nContent-Disposition: form-data; name="file"; filename="a%22\\\\b"\r\n'
        b"Content-Type: text/plain\r\n\r\none\r\n-\r\n--b \t\r\n\r\ntwo\r\n--b--\r\nepilogue"
    )
    return [
        *each(0, b"\0" + vector(b'{"process":{"cmd":"ls"}}', 4), b"\1" + vector(b"x", 4)),
        *each(1, b"multipart/form-data; boundary=b\0" + parts),
        *each(7, b'multipart/form-data; a="b;c"; Boundary="b"\0' + parts[10:]),
    ]


def channel():
    setup = struct.pack(">I7B2I2Q2B", 1, 1, 1, 0, 1, 0, 0, 0, 5, 6, 7, 8, 0, 1) + f.strings("sh") + b"/bin\0/w\0"
    setup += f.strings("a", "b") + f.strings() + struct.pack(">I", 1) + b"/usr\0\3"
    command = f.strings("sh", "-c") + f.strings("A=b") + b"/w\0label\0\1\2\3\1" + bytes(55 + 22)
    of_keeper = f.frame(f.GUEST_SETUP, setup) + f.frame(f.FILES_READ, b"/a\0b\0" + bytes(8))
    of_guest = (
        f.frame(f.GUEST_READY, bytes(61))
        + f.frame(f.COMMAND_ENDED, f.ending(9, 2, "step"), id=1, flags=1)
        + f.frame(f.GUEST_FAILED, f.failure("no"))
        + f.frame(f.GATE_CONNECTION, f.endpoint("192.0.2.1", 443))
        + f.link("a", "b")
    )
    return [*each(0, of_keeper, of_guest), *each(13, of_guest), *each(0xC0, f.frame(f.COMMAND_START, command, fds=3))]


STACK = """\
x-common: &common {image: "example.test/${A:-${B}}:1", init: true}
services:
  app:
    <<: *common
    command: sh -c 'echo "$$A" \\x'
    entrypoint: [a, b]
    environment: {A: "${EMPTY-x}", B: null}
    env_file: [a.env, {path: b.env, required: false}]
    user: "1:1"
    working_dir: /w
    depends_on: {db: {condition: service_healthy}}
    volumes: [./a:/a:ro, data:/d, /e, {type: tmpfs, target: /t}, {type: bind, source: ., target: /b, read_only: true}]
    tmpfs: /run:size=1m
    networks: {back: {aliases: [x]}}
    cap_add: [CHOWN]
    cap_drop: [ALL]
    ulimits: {nofile: {soft: 1, hard: 2}}
    deploy: {resources: {limits: {memory: 1g, cpus: "0.5", pids: 9}}}
    secrets: [key]
    ports: ["80:80"]
  db:
    build: {context: ., dockerfile: D, target: t, args: [A=b]}
    healthcheck: {test: [CMD, "true"], interval: 1s, retries: 3}
    shm_size: 64m
    network_mode: none
    security_opt: [no-new-privileges]
volumes: {data: {}}
networks: {back: {internal: true}}
secrets: {key: {file: ./key}}
"""


def compose():
    refused = "services: {app: {image: a, privileged: true, pid: host, cap_add: [SYS_ADMIN], links: [b], scale: 2}}"
    return [
        *each(0, STACK, refused),
        *each(1, "export B=\"a\\n${A:+x}\" # c\r\nC='$A'\nD=${B:?e}\nA\n"),
        *each(
            2, '# escape=`\nFROM a\nADD --chown=1 `\n ["a", "b"]\nRUN <<E\nx\nE\nONBUILD add https://example.test/a /\n'
        ),
    ]


PROFILE = """\
schema_version: 1
id: site
version: "1.2"
description: d
inputs:
  name: string
  count: {type: integer, default: 3, description: d}
  kind: {type: choice, choices: [a, b], default: a}
  where: {type: path, required: true}
  loud: {type: boolean, default: yes}
outputs: [out/site, "*.log"]
setup: {commands: [make, [sh, -c, "true"]], timeout: 5m}
teardown: make clean
readiness: {command: [test, -e, x], timeout: 1s, interval: 10ms}
ttl: {default: 1h, max: 2h, idle: 10m}
placement: {prefer: [a], fallback: local}
read: &paths [~/a, b]
protect: *paths
"""


def documents():
    config = "mode: permissive\nmin_tier: none\nmount_roots: [/, /usr]\nallow_credentials: true\ncpu_watts: 1.5\n"
    merged = "a: &a {mode: disabled}\n<<: [*a, {b: !!str c}]\nd: |\n  e\n"
    built_in = [path.read_bytes() for path in sorted((REPOSITORY / "profiles").glob("*.yaml"))]
    return [*each(0, config, merged, config.encode("utf-16"), '{"mode": "Strict"}'), *each(1, PROFILE, *built_in)]


def envd():
    def field(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    command = field(1, b"ls") + field(2, b"-l") + field(3, field(1, b"A") + field(2, b"b"))
    return [
        *each(0, b"\2" + gzip.compress(b"text" * 40, mtime=0) + gzip.compress(b"", mtime=0)),
        *each(1, field(1, command) + field(2, field(1, b"\x08\x50\x10\x18")) + b"\x20\1"),
        *each(2, field(1, field(1, b"\x08\7")), field(2, field(2, field(1, b"\0\xff")))),
        *each(3, field(1, field(2, b"tag")) + b"\x10\x09"),
    ]


def git():
    config = (
        '\ufeff# c\n[core]\n\thooksPath = "a b" ; c\n\tbare\n[includeIf "gitdir:~/w\\"/"] path = a\\\n b\\n\\t\n'
        "[a.b]\nc=d\n"
    )
    entry = bytes(24) + struct.pack(">I", 0o100644) + bytes(12)
    extension = b"TREE" + vector(b"abc", 4)
    return [
        config.encode(),
        b"REFT\1" + bytes(19) + b"r\0\0\x43\0\11a\0" + bytes(20) + b"\0\13b\0\5refs/\0\0\x1c\0\1\0\0REFT",
        b"DIRC" + struct.pack(">II", 2, 1) + entry + bytes(20) + b"\0\1a\0" + extension + bytes(20),
        b"DIRC" + struct.pack(">II", 4, 1) + entry + bytes(32) + b"\x40\1\0\0\x80\0a\0" + bytes(32),
        b"DIRC"
        + struct.pack(">II", 4, 2)
        + (entry + bytes(20)).join([b"", b"\0\7\0a/.gitx\0", b"\0\6\1\0"])
        + bytes(20),
    ]


def mcp():
    call = '{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"%s","arguments":{%s}}}'
    lines = [
        call % (1, "run_command", '"command":"ls","cwd":"/","stdin":"\\u0000","timeout_seconds":5'),
        call % ('"a"', "read_file", '"path":"a\\u0000","offset":-1'),
        call % (1.5, "write_file", '"path":"a","content":"\\ud83d\\ude00"'),
        call % (2, "list_directory", '"path":null,"net":"full"'),
        call % (3, "diff", ""),
        call % ('"\\ud800"', "edit_file", '"path":"a","old_string":"\\udc00","new_string":"","replace_all":true'),
        call % (10**30, "stop_command", '"id":1'),
        "[" + call % (4, "read_output", '"id":1.0') + ", 7," + call % (5, "search", '"pattern":"],\\""') + "]",
        '{"params":{"_meta":{"progressToken":"t"}},"method":"ping","jsonrpc":"2.0","\\u0069d":6}',
        "/a\n\x000022\n\x00export A='1'\nexport B=2\n\x00"
        "/b\n\x000077\n\x00declare -x A=$'\\n\\''\ndeclare -x C=\"\n\"\n\x00",
        "\3a\nb a\r\nb\r\na\nb",
        '\ufeff {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}',
        '{"id":1,"result":{},"error":[]}',
    ]
    return [line.encode() for line in lines]


def network():
    query = struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + b"\3WwW\7example\3com\0\0\1\0\1"

    def hello(name):
        extensions = b"\0\x0a" + vector(b"\0\0") + b"\0\0" + vector(vector(b"\0" + vector(name)))
        return b"\1" + vector(b"\3\3" + bytes(33) + vector(b"\x13\1") + b"\1\0" + vector(extensions), 3)

    def records(*pieces):
        return b"\0\x30" + b"".join(b"\x16\3\1" + vector(piece) for piece in pieces)

    named = hello(b"Example.com.")
    return [
        *each(0, query),
        *each(1, records(named), records(named[:3], named[3:40], named[40:]), records(hello(b"2001:db8::1"))),
        *each(2, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\nVia: x\n\nrest"),
        *each(3, ".example.com:443, 192.0.2.0/24,*\0 http://a%40:b%0a@proxy.test:3128/", "\0[2001:db8::1]"),
        *each(4, "*.Example.com:8443", "[2001:db8::/32]:1", "10.0.0.0/8", "::ffff:1.2.3.4", "0x7f.1"),
    ]


def policy():
    values = (
        "profile=agent-dev\nmode=Strict\ntier=vm\nprovider=native\nimage=a:b\nworkspace=~/w\nempty-workspace=no\n"
        "home=h\ncwd=.\nread=/a\nwrite=b\ndeny=c\nprotect=d\nunprotect=e\nmount=a:/b/../c:rw\nstage=yes\n"
        "stage_method=copy\nenv=A=b\nenv=A\nallow_command=sh\ndevice=gpu\nnet=none\nallow_host=*.example.com:443\n"
        "deny_host=10.0.0.0/8\nresolve=a.test=192.0.2.1\nhost_port=80\npublish=1:2\nmemory=1.5 GiB\ncpus=0.5\npids=9\n"
        "open_files=64\ncpu_time=1h30m\ntimeout=5\nmax_output=1k\nenergy=2Wh\nresult=r\nreceipt=s\nlabel=l\nname=n\n"
        "ttl=1d\nactor=agt\non=a\ninput=a=b\n"
    )
    text = "\ufeffschema_version: 1\r\nprofile: build\nenv: {A: b}\nread: &r [a, '~']\ndeny: *r\nallow_host: [~]\n"
    remote = '{"mode":"strict","memory":"512M","allow_host":["a.example.com"],"env":{"A":"b"},"deny":"a","pids":5}'
    wire = b"\1read\0\7\0\1\0\1" + f.strings("a", "b", "c") + b"mode\0\4\0\0\0\0" + bytes(8) + b"image\0\1\0\0\0\0i\0\0"
    wire += f.strings("/p.yaml") + b"a@1\0" + vector(b"id: a\nversion: 1\n", 4) + b"\0"
    return [
        *each(0, values),
        *each(1, text, '{"memory": 1000000000, "stage": true}'),
        *each(2, remote),
        *each(3, wire),
        *each(4, "1.5 GiB", "1d2h3m4s5ms", "0.001Wh", "18446744073709551615"),
    ]


def proxy():
    ok, upgrade = b"HTTP/1.1 200 OK\r\n", b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    return [
        *each(0, b"3000-0123456789aB.key.localhost:8080", b"0123456789ab", b"49983"),
        *each(1, b"GET\0/a?b\0Host\0a\0Connection\0x, Upgrade\0Upgrade\0websocket\0E2B-Traffic-Access-Token\0t\0"),
        *each(1, b"PUT\0/\0Transfer-Encoding\0chunked\0X-API-Key\0e2b_" + b"0" * 64 + b"\0"),
        *each(1, b"PUT\0/\0Content-Length\0" + b"12\0Expect\0" + b"100-continue\0"),
        *each(2, b"\0HTTP/1.1 100 Go\r\n\r\n" + ok + b"Connection: a\r\nA: b\r\nC:\r\nContent-Length: 2\r\n\r\nabc"),
        *each(5, b"\0" + ok + b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nab\r\n0\r\nA: b\r\n\r\n"),
        *each(9, b"\0HTTP/1.0 304 Same\r\n\r\n", b"\0" + ok + b"\r\nrest", b"\1" + ok + b"Content-Length: 2\r\n\r\n"),
        *each(3, b"\2HTTP/1.1 101 Go\r\n" + upgrade + b"\x81\x02hi"),
    ]


def receipt():
    statement = (
        b'{"_type":"https://in-toto.io/Statement/v1","predicateType":"urn:cordon:receipt:v1","predicate":{"id":"%s",'
        b'"schema_version":1,"streams":{"stdout":{"sha256":"00","bytes":1,"part_of":null}}}}' % (b"0" * 32)
    )
    envelope = b'{"payloadType":"application/vnd.in-toto+json","payload":"%s","signatures":[{"keyid":"","sig":"%s"}]}'

    def pem(kind, prefix):
        return b"-----BEGIN %s KEY-----\r\n%s\n-----END %s KEY-----\n" % (
            kind,
            base64.b64encode(bytes.fromhex(prefix) + bytes(32)),
            kind,
        )

    return [
        *each(0, envelope % (base64.b64encode(statement), base64.b64encode(bytes(64)))),
        *each(1, statement),
        *each(2, pem(b"PUBLIC", "302a300506032b6570032100"), pem(b"PRIVATE", "302e020100300506032b657004220420")),
    ]


def tree():
    plain = f.folder("", f.file("a", mode=0o6755), f.folder("r", f.link("l", "a"), mode=0o500), f.info("o", f.OTHER))
    through_own_link = f.folder("", f.link("x", "../../outside"), f.folder("x", f.file("file")))
    deep = b""
    for _ in range(40):
        deep = f.folder("r", deep)
    return [
        *each(0, f.tree(f.folder("", deep))),
        *each(0, f.tree(plain) * 2, f.tree(through_own_link), f.tree(f.link("", "../outside")) + f.tree(plain)),
        *each(0, f.tree(f.folder("", f.file("../../outside/file"))), f.tree(f.folder("", f.folder("..", f.file("a"))))),
        *each(1, f.tree(f.folder("", f.file("f"), f.folder("r", f.file("a")), f.folder("d", f.file("file"))))),
        *each(2, f.tree(f.file("", b"new"))),
        *each(3, f.tree(f.folder("", f.file("file"))), f.tree(f.file(""))),
    ]


def rewriter():
    def talk(*records):
        return b"".join(bytes([event]) + vector(data) for event, data in records)

    value, placeholder = b"sk-0123456789abcdefghi~k", b"cordon-00000000000000000"
    get = b"GET / HTTP/1.1\r\nHost: api.test\r\nAuthorization: Bearer %s\r\n" % placeholder
    post = b"POST /%s HTTP/1.1\r\nHost: api.test:443\r\nUser-Agent: %s\r\n" % (placeholder, placeholder)
    basic = b"Authorization: Basic %s\r\n" % base64.b64encode(b"me:" + placeholder)
    chunks = b"Transfer-Encoding: chunked\r\n\r\n9\r\n%s\r\n"
    upgrade = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    ok, packed = b"HTTP/1.1 200 OK\r\n", gzip.compress(value * 3, mtime=0)
    return [
        talk((0, (get + b"\r\n") * 2), (1, ok + b"Echo: %s\r\nContent-Length: 24\r\n\r\n%s" % (value, value))),
        talk((0, post + basic + chunks % b"123456789" + b"0\r\nSum: 1\r\n\r\n"), (1, ok + chunks % value[:9]),
             (2, b""), (1, b"f\r\n%s\r\n0\r\nEcho: %s\r\n\r\n" % (value[9:], value))),
        talk((0, post + b"Expect: 100-continue\r\nContent-Length: 24\r\n\r\n"), (1, b"HTTP/1.1 100 Go\r\n\r\n"),
             (0, placeholder), (1, ok + b"\r\n" + value[:9]), (2, b""), (1, value[9:]), (3, b"")),
        talk((0, get + b"Accept-Encoding: br, gzip\r\n\r\n"),
             (1, ok + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(packed), packed))),
        talk((0, get + upgrade), (1, b"HTTP/1.1 101 Go\r\n" + upgrade + b"\x01\x09" + value[:9]), (2, b""),
             (0, b"\x81\x80abcd"), (1, b"\x89\x01!\x80\x7e\x00\x0f" + value[9:])),
        talk((0, b"HEAD / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"), (1, ok + b"Content-Length: 3\r\n\r\n")),
    ]  # fmt: skip


def ssh():
    def string(body):
        return vector(body, 4)

    sign = b"\x0d" + string(b"key") + string(b"data") + bytes(4)
    bind = b"\x1b" + string(b"session-bind@openssh.com") + string(b"a") * 3 + b"\0"
    requests = [b"\x0b", sign, bind, b"\x13", b"\x1b" + string(b"query"), b"\x0b" + string(b"\x13")]
    lines = ['Host a "b c" # d', "USER = 'a\\'b'", "Match !host a user=b final", 'Match all "ex"ec a', "Include a\\ b"]
    key = "ssh-ed25519 " + base64.b64encode(string(b"ssh-ed25519") + string(bytes(32))).decode()
    hosts = f"a.test {key} comment\r\n@revoked * {key}\n# {key}\n"
    return each(0, *map(string, requests), b"".join(map(string, requests))) + each(1, *lines) + each(2, hosts)


def learn():
    def messages(kind, use, *paths):
        return b"".join(bytes([kind, use]) + f.string(path) for path in paths)

    paths = ["a", 'a/"\nnet: full', ".ssh/key", "a/.env", "a/denied", "a/.aws/config", "a/link", "a/link/key"]
    paths += [".local/state/cordon/key", "work/file", "new/file"]
    seeds = [messages(kind, 0, *paths) for kind in range(5)] + [messages(2, use, *paths) for use in range(1, 5)]
    return [*seeds, messages(1, 0, "a/../.ssh/key"), messages(1, 0, "/.ssh/key")]


def registries():
    toml = [
        '[source.crates-io] # a\r\nreplace-with = \'a\'\n[registries]\n"a.b" = { index = "\\u00e9\\n", n = 1.5 }\n',
        '[[a]]\nb = [1, [\'c\'], { d.e = true },\n]\n[f]\ng = """\n h\\\n  ""\\U0001f600"""""\n',
        "i = 1979-05-27 07:32:00\n",
    ]
    xml = '<?xml version="1.0" encoding="windows-1252"?><a><!-- b --><c d="e"> &lt;<![CDATA[&]]>&#13;f </c><g/></a>'
    return [*each(0, *toml), *each(1, xml, "<a>é</a>".encode("utf-16"))]


def terminal():
    harmless = (
        "\033[1;31mé”\033[?1049h\033[18t\033(0\033]8;;a\033\\\033]0;a\a\033Pq#0~\033\\\033_Gt=d;AA\033\\\033P$qm\033\\"
    )
    harmful = "\033]52;c;?\a\033Ptmux;\033\033]52;c;AA\a\033\\\x9d52;c;?\x9c\033[21t\033[?2l\033_Gt=f;AA\033\\\030"
    return [*each(0, harmless.encode(), harmful.encode()), *each(6, (harmless + harmful).encode("latin-1", "ignore"))]


def tunnel():
    ours = 0x80000000
    opened = b"".join(f.frame(f.TUNNEL_OPEN, bytes([access]), id=access) for access in (1, 2, 3))
    opened += f.frame(f.COMMAND_STARTED, bytes(4), id=1, fds=3)
    traffic = f.frame(f.TUNNEL_DATA, b"a", id=3) + f.frame(f.TUNNEL_CREDIT, b"\0\1\0\0", id=ours + 1)
    held = f.frame(f.TUNNEL_DATA, b"a", id=ours + 2, flags=200) + f.frame(f.COMMAND_ENDED, f.ending(), id=1, flags=1)
    held += f.frame(f.COMMAND_DRAINED, id=1)
    closing = f.frame(f.TUNNEL_END, id=3) + f.frame(f.TUNNEL_QUIT, id=2) + f.frame(f.TUNNEL_END, id=ours + 3)
    growing = f.frame(f.TUNNEL_DATA, id=ours + 3, flags=128) * 12
    return [
        *each(4, opened + traffic + held + closing),
        *each(8 + 2 + 32, opened + traffic + held + closing),
        *each(16, held),
        *each(1, growing),
    ]


# Each target's seeds, and the sources that it is for.
TARGETS = {
    "answer": (answer, ["fleet/query/query_reply.c"]),
    "bodies": (bodies, ["apps/server/formats/connect.c", "apps/server/formats/multipart.c"]),
    "broker": (guard_seeds.broker, ["guest/linux/calls/target.c", "workspace/undo/log.c"]),
    "channel": (
        channel,
        ["protocol/channel.c", "protocol/message.c", "protocol/setup.c", "protocol/command.c"],
    ),
    "compose": (compose, ["providers/compose/file/*.c"]),
    "documents": (documents, ["policy/document*.c", "policy/profile.c", "policy/config.c"]),
    "envd": (envd, ["apps/server/formats/gzip.c", "apps/server/formats/protobuf.c"]),
    "git": (
        git,
        [
            "plan/git/config_file.c",
            "workspace/stage/git_index.c",
            "workspace/guard/index_format.c",
            "workspace/guard/index_paths.c",
        ],
    ),
    "guard": (guard_seeds.guard, ["workspace/guard/*.c", "plan/git/programs.c"]),
    "learn": (learn, ["sandbox/learn/*.c"]),
    "mcp": (
        mcp,
        [f"apps/mcp/{name}.c" for name in ("arguments", "raw_json", "rpc", "shell_state", "text_edit", "tools")],
    ),
    "network": (
        network,
        ["protocol/dns.c", "network/tls_hello.c", "network/proxy.c", "policy/network_rules.c", "base/address.c"],
    ),
    "policy": (
        policy,
        [
            "policy/policy*.c",
            "policy/option_value.c",
            "policy/setting.c",
            "policy/tighten.c",
            "policy/network_rules.c",
            "base/units.c",
        ],
    ),
    "proxy": (proxy, ["apps/server/proxy/*.c", "base/http_reader.c"]),
    "receipt": (
        receipt,
        ["store/receipt/envelope.c", "store/receipt/verify.c", "store/receipt/pem.c", "store/receipt/statement.c"],
    ),
    "rewriter": (rewriter, ["network/secrets/http/*.c"]),
    "ssh": (ssh, ["network/unix/agent_*.c", "plan/ssh/config_line.c"]),
    "registries": (registries, ["plan/registries/toml.c", "plan/registries/xml.c"]),
    "terminal": (terminal, ["base/escape_filter.c"]),
    "tree": (tree, ["protocol/tree_receive.c"]),
    "tunnel": (tunnel, ["protocol/tunnel.c", "protocol/tunnel_streams.c"]),
}


def write_seeds(target, folder):
    """Returns the files."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[target][0]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths
