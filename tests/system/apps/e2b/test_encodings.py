"""Binary Protobuf and gzip. The Python client's own generated stubs stand for any Connect client."""

import gzip
import struct

import pytest

from support.e2b import e2b_world

pytestmark = pytest.mark.once
RAW_GZIP = {"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"}
EVERY_CALL = """
    import os
    from connectrpc.compression.gzip import GzipCompression
    from connectrpc.errors import ConnectError
    from e2b.envd.filesystem import filesystem_connect, filesystem_pb as f
    from e2b.envd.process import process_connect, process_pb as p
    from protobuf import Oneof

    options = {"send_compression": GzipCompression() if given["gzip"] else None}
    files = filesystem_connect.FilesystemClientSync(os.environ["E2B_SANDBOX_URL"], **options)
    processes = process_connect.ProcessClientSync(os.environ["E2B_SANDBOX_URL"], **options)
    to = {"headers": given["inside"]}
    box = Sandbox.connect(given["inside"]["E2b-Sandbox-Id"])

    stream = files.watch_dir(f.WatchDirRequest(path="~", include_entry=True), **to)
    equal(next(stream).event.field, "start")
    watcher = files.create_watcher(f.CreateWatcherRequest(path="~"), **to).watcher_id
    equal(files.make_dir(f.MakeDirRequest(path="é"), **to).entry.type, f.FileType.DIRECTORY)
    equal(next(stream).event.value.entry.path, "/home/user/é")
    events = files.get_watcher_events(f.GetWatcherEventsRequest(watcher_id=watcher), **to).events
    equal([(event.name, event.type) for event in events], [("é", f.EventType.CREATE)])
    files.remove_watcher(f.RemoveWatcherRequest(watcher_id=watcher), **to)
    box.files.write("é/a", "text", metadata={"k": "v"})
    sh(box, "touch -d 2001-02-03T04:05:06.789Z é/a; ln -s b é/link")
    files.move(f.MoveRequest(source="é/a", destination="é/b"), **to)
    file, link = files.list_dir(f.ListDirRequest(path="é", depth=2), **to).entries
    equal((file.size, file.mode, file.owner, dict(file.metadata)), (4, 0o644, "user", {"k": "v"}))
    equal((file.modified_time.seconds, file.modified_time.nanos), (981173106, 789000000))
    equal((file.has_field("symlink_target"), link.symlink_target), (False, "/home/user/é/b"))
    files.remove(f.RemoveRequest(path="é"), **to)
    with raises(ConnectError, "No such file"):
        files.stat(f.StatRequest(path="é"), **to)
    with raises(ConnectError, "no NUL"):
        files.stat(f.StatRequest(path="/tmp\\0/other"), **to)

    def start(*args, **more):
        config = p.ProcessConfig(cmd="sh", args=["-c", *args], envs={"A": "é", "B": ""})
        events = (answer.event.event for answer in processes.start(p.StartRequest(process=config, **more), **to))
        return p.ProcessSelector(selector=Oneof("pid", next(events).value.pid)), events

    def typed(data):
        return p.ProcessInput(input=Oneof("stdin", data))

    chosen, events = start('printf "$A$1$B"; cat; exit 3', "", "", tag="cat")
    (listed,) = processes.list(p.ListRequest(), **to).processes
    equal((listed.tag, dict(listed.config.envs), len(listed.config.args)), ("cat", {"A": "é", "B": ""}, 4))
    processes.send_input(p.SendInputRequest(process=chosen, input=typed(b"\\0\\xff")), **to)
    R = p.StreamInputRequest
    messages = [("start", R.StartEvent(process=chosen)), ("keepalive", R.KeepAlive())]
    messages += [("data", R.DataEvent(input=typed(data))) for data in (b"", b"end")]
    processes.stream_input((R(event=Oneof(*message)) for message in messages), **to)
    processes.close_stdin(p.CloseStdinRequest(process=chosen), **to)
    *output, end = events
    equal(b"".join(event.value.output.value for event in output), "é".encode() + b"\\0\\xffend")
    equal((end.value.exit_code, end.value.exited), (3, True))

    chosen, events = start("sleep 600", pty=p.PTY(size=p.PTY.Size(cols=80, rows=24)))
    processes.update(p.UpdateRequest(process=chosen, pty=p.PTY(size=p.PTY.Size(cols=9, rows=9))), **to)
    equal(next(processes.connect(p.ConnectRequest(process=chosen), **to)).event.event.field, "start")
    processes.send_signal(p.SendSignalRequest(process=chosen, signal=p.Signal.SIGKILL), **to)
    equal(list(events)[-1].value.exit_code, -1)
    with raises(ConnectError, "no such process"):
        next(processes.connect(p.ConnectRequest(process=chosen), **to))
"""


@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "gzip"])
def test_every_call_in_binary(plain_e2b, compressed):
    plain_e2b.py(EVERY_CALL, inside=plain_e2b.create(), gzip=compressed)


def test_malformed_and_enormous_messages_are_refused(plain_e2b):
    inside = plain_e2b.create()

    def call(route, body, **headers):
        return plain_e2b.envd("POST", route, body=body, headers=inside | headers)

    unary = {"Content-Type": "application/proto"}
    stat = "/filesystem.Filesystem/Stat"
    assert call(stat, b"\x0a\x01/", **unary).expect(200).headers["Content-Type"] == "application/proto"
    call(stat, b"\x0a\x05/", **unary).expect(400, "not valid Protobuf")
    call(stat, b"\x0a\x01\xff", **unary).expect(400, "UTF-8")
    call(stat, b"\x78\x01", **unary).expect(400, "field 15")
    call(stat, b"\x78\x01" * 4_000_000, **unary).expect(413, "too many values")
    bomb = gzip.compress(b" " * (9 << 20))
    call(stat, bomb, **{"Content-Encoding": "gzip"}).expect(413, "over the limit")
    frame = struct.pack(">BI", 1, len(bomb)) + bomb
    call("/process.Process/Start", frame, **{"Connect-Content-Encoding": "gzip"}).expect(413, "over the limit")


def test_a_streams_compressed_frames_count_together(cordon):
    with e2b_world(cordon, "--max-upload", "1M", tls=False) as e2b:
        headers = e2b.create() | {"Connect-Content-Encoding": "gzip"}
        message = gzip.compress(b'{"keepalive": {}}' + b" " * 400_000)
        frame = struct.pack(">BI", 1, len(message)) + message
        for count, is_refused in (2, False), (3, True):
            answer = e2b.envd("POST", "/process.Process/StreamInput", body=frame * count, headers=headers)
            assert (b"over the limit" in answer.expect(200).body) == is_refused


def test_files_in_gzip_through_the_clients(e2b):
    e2b.js("""
        const box = await Sandbox.create();
        const bytes = Buffer.concat([require("node:crypto").randomBytes(300000), Buffer.alloc(3000000)]);
        await box.files.write("f", new Blob([bytes]).stream(), { gzip: true });
        assert.equal((await box.files.getInfo("f")).size, bytes.length);
        assert(bytes.equals(await box.files.read("f", { format: "bytes", gzip: true })));
        await box.files.write("empty", "", { gzip: true });
        assert.equal(await box.files.read("empty", { gzip: true }), "");
    """)
    e2b.py("""
        box = Sandbox.create()
        box.files.write("f", "é" * 500000, gzip=True)
        equal(sh(box, "wc -c <f"), "1000000\\n")
        assert box.files.read("f", gzip=True) == "é" * 500000
    """)


def test_a_damaged_or_oversized_gzip_upload_leaves_the_old_file(cordon):
    with e2b_world(cordon, "--max-upload", "1M", tls=False) as e2b:
        inside = e2b.create()

        def upload(body):
            return e2b.envd("POST", "/files", body=body, headers=inside | RAW_GZIP, path="f")

        upload(gzip.compress(b"one ") + gzip.compress(b"two")).expect(200)
        whole = gzip.compress(b"new" * 1000)
        for cut in (b"", whole[:-1], whole[:20]):
            upload(cut).expect(400, "cut short")
        for damaged in (b"plain text", whole + b"more", whole[:-8] + bytes(4) + whole[-4:]):
            upload(damaged).expect(400, "not valid gzip")
        upload(gzip.compress(bytes((1 << 20) + 1))).expect(413, "over the limit")

        def download(accepted):
            return e2b.envd("GET", "/files", headers=inside | {"Accept-Encoding": accepted}, path="f").body

        assert gzip.decompress(download("gzip")) == download("gzip, deflate") == b"one two"
