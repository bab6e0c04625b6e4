"""Files through E2B's real clients: links, metadata, watches and signed URLs."""

import base64
import hashlib

import pytest

from support.api import Client
from support.e2b import e2b_world
from support.waiting import wait_for

pytestmark = pytest.mark.once
FILESYSTEM = "/filesystem.Filesystem/"


def test_links_and_metadata(e2b):
    e2b.js("""
        const box = await Sandbox.create();
        const metadata = { Author: "a b", empty: "" }, kept = { author: "a b", empty: "" };
        for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
          assert.deepEqual((await box.files.write("d/f", "text", { metadata, ...options })).metadata, kept);
          assert.deepEqual((await box.files.list("d"))[0].metadata, kept);
          assert.equal((await box.files.write("d/f", "plain", options)).metadata, undefined);
        }
        await assert.rejects(box.files.write("d/f", "x", { metadata: { a: "a".repeat(4096) } }), /over the limit/);
        await assert.rejects(box.files.write("d/f", "x", { metadata: { ["k".repeat(247)]: "" } }), /1 to 246/);
        assert.equal(await box.files.read("d/f"), "plain");
        await sh(box, `python3 -c "import os; [os.setxattr('d/f', n, b'1') for n in ('user.e2b.a', 'user.b')]"`);
        assert.deepEqual((await box.files.rename("d/f", "d/g")).metadata, { a: "1" });

        await sh(box, "ln -s g d/first; ln -s d/../d/first second; ln -s absent dangling");
        assert.equal((await box.files.getInfo("second")).symlinkTarget, "/home/user/d/g");
        assert.equal((await box.files.getInfo("dangling")).symlinkTarget, "/home/user/absent");
    """)


def test_a_watch_sees_an_upload_as_e2b_shows_it(e2b):
    e2b.js("""
        const box = await Sandbox.create();
        const seen = [];
        const note = ({ type, name, entry }) => seen.push(`${type} ${name} ${entry?.path}`);
        await box.files.watchDir("/tmp", note, { includeEntry: true, allowNetworkMounts: true });
        await box.files.write("/tmp/f", "first");
        await box.files.write("/tmp/f", "second");
        await until(() => seen.length >= 4);
        await box.files.remove("/tmp/f");
        await until(() => seen.length >= 5);
        const present = ["create", "chmod", "write", "write"].map((type) => `${type} f /tmp/f`);
        assert.deepEqual(seen, [...present, "remove f undefined"]);
    """)


def test_a_poll_has_every_change_that_was_made_before_it(e2b):
    e2b.py("""
        box = Sandbox.create()
        watch = box.files.watch_dir("~", recursive=True, include_entry=True)
        equal(watch.get_new_events(), [])
        for number in range(30):
            box.files.write(f"{number}/deep/f", "text")
            written = [e for e in watch.get_new_events() if e.type == FilesystemEventType.WRITE]
            equal({(e.name, e.entry.size) for e in written}, {(f"{number}/deep/f", 4)})
        sh(box, "seq -f f%g 3000 | xargs touch")
        equal(sum(e.type == FilesystemEventType.CREATE for e in watch.get_new_events()), 3000)
        watch.stop()
        with raises(NotFoundException, "no such watcher"):
            watch.stop()

        watch = box.files.watch_dir("/tmp")
        sh(box, f"cd /tmp; seq $(($(cat /proc/sys/fs/inotify/max_queued_events) + 2000)) | xargs touch")
        with raises(SandboxException, "some were lost"):
            watch.get_new_events()
        box.files.make_dir("/tmp/later")
        equal([event.name for event in watch.get_new_events()], ["later"])
        box.kill()
        with raises(TimeoutException):
            watch.get_new_events()
    """)


def test_watchers_are_bounded_private_and_end_with_their_sandbox(plain_e2b):
    e2b = plain_e2b
    inside, other = e2b.create(), e2b.create()

    def poll(watcher, headers=inside):
        return e2b.envd("POST", FILESYSTEM + "GetWatcherEvents", watcher, headers=headers).status

    before = e2b.server.descriptors()
    watchers = []
    for _ in range(40):
        watchers.append(e2b.envd("POST", FILESYSTEM + "CreateWatcher", {}, headers=inside).expect(200).json())
        assert poll(watchers[0]) == 200
    assert [poll(watcher) for watcher in watchers] == [200] + [404] * 8 + [200] * 31
    assert poll(watchers[0], other) == 404
    assert e2b.server.descriptors() > before + 31
    e2b.cordon("destroy", inside["E2b-Sandbox-Id"]).ok()
    wait_for(lambda: e2b.server.descriptors() <= before, "the watchers to go")


@pytest.mark.parametrize("tls", [True, False], ids=["by name", "at one address"])
def test_a_signed_url_does_one_thing_in_one_sandbox(cordon, tls):
    script = """
        const [box, other] = [await Sandbox.create(), await Sandbox.create()];
        const path = "a b/é+&.txt";
        await other.files.write(path, "the other's");
        const form = (text) => ({ method: "POST", body: ((f) => (f.append("file", text), f))(new FormData()) });
        const status = async (url, options) => (await fetch(url, options)).status;
        const changed = (url, name, value) => ((url = new URL(url)).searchParams.set(name, value), url);

        const upload = await box.uploadUrl(path, { useSignatureExpiration: 600 });
        const download = await box.downloadUrl(path, { useSignatureExpiration: 600 });
        assert.equal(await status(upload, form("mine")), 200);
        const answer = await fetch(download);
        assert.equal(await answer.text(), "mine");
        assert.equal(answer.headers.get("Content-Disposition"), "attachment; filename*=UTF-8''%C3%A9%2B%26.txt");
        assert.equal(answer.headers.get("Access-Control-Allow-Origin"), "*");
        assert.equal(await (await fetch(await other.downloadUrl(path))).text(), "the other's");

        const forged = { path: ".profile", username: "user", signature_expiration: "9999999999", signature: "v1_" };
        for (const [name, value] of Object.entries(forged))
          assert.equal(await status(changed(download, name, value)), 401);
        assert.equal(await status(upload), 401);
        assert.equal(await status(download, form("forged")), 401);
        assert.equal(await status(download, { headers: { Authorization: `Basic ${btoa("root:")}` } }), 401);
        assert.equal(await status(download.replace("/files", "/health")), 401);
        const elsewhere = download.replace(box.sandboxId, other.sandboxId);
        assert.equal(await status(elsewhere, { headers: { "E2b-Sandbox-Id": other.sandboxId } }), 401);
        const expired = await fetch(await box.uploadUrl(path, { useSignatureExpiration: -5 }), form("late"));
        assert.deepEqual(await expired.json(), { code: 401, message: "signature is already expired" });
        assert.equal(await box.files.read(path), "mine");
        console.log(await box.downloadUrl(path));
    """
    with e2b_world(cordon, tls=tls) as e2b:
        url = e2b.js(script).strip()
        e2b.serve()
        assert e2b.run("curl", "-s", url) == "mine"
        cordon("token", "revoke", "program").ok()
        assert '"code":401' in e2b.run("curl", "-s", url)


def test_a_path_with_colons_cannot_be_split_into_another_operation(plain_e2b):
    inside = plain_e2b.create()
    digest = hashlib.sha256(f"a:write::read::{inside['X-Access-Token']}".encode()).digest()
    signature = "v1_" + base64.b64encode(digest).decode().rstrip("=")
    anyone = Client(plain_e2b.server, None)
    anyone("GET", "/files", path="a:write:", signature=signature).expect(404)
    raw = {"Content-Type": "application/octet-stream"}
    anyone("POST", "/files", body=b"x", headers=raw, path="a", username=":read:", signature=signature).expect(401)
