"""Volumes: their files from outside and inside, who may reach them, and the token's storage."""

import os

import pytest

from support.api import Client
from support.waiting import wait_for

once = pytest.mark.once


class Volume:
    def __init__(self, api, name="data"):
        made = api("POST", "/volumes", {"name": name}).expect(201).json()
        self.id, self.client = made["volumeID"], Client(api.server, made["token"])
        self.folder = next(api.server.cordon.state.glob(f"tenants/*/volumes/{self.id}"))

    def __call__(self, method, route, path, value=None, **options):
        return self.client(method, f"/volumecontent/{self.id}/{route}", value, path=path, **options)


def mounting(api, name="data", path="/mnt/data"):
    return api("POST", "/v2/sandboxes", {"templateID": "base", "volumeMounts": [{"name": name, "path": path}]})


def route_of(answer):
    return "/v1/sandboxes/" + answer.expect(201).json()["sandboxID"]


def test_sandboxes_share_a_volume_that_outlives_them(e2b):
    e2b.js("""
        const volume = await Volume.create("data");
        await volume.writeFile("/in.txt", "from outside");
        const first = await Sandbox.create({ volumeMounts: { "/mnt/data": volume } });
        const second = await Sandbox.create({ volumeMounts: { "/home/user/shared": "data" } });
        assert.deepEqual((await first.getInfo()).volumeMounts, [{ name: "data", path: "/mnt/data" }]);
        assert.deepEqual((await first.getInfo()).metadata ?? {}, {});
        await sh(first, "cd /mnt/data && echo ' and inside' >> in.txt && mkdir sub && cp in.txt sub/out.txt");
        assert.equal(await second.files.read("shared/sub/out.txt"), "from outside and inside\\n");
        await first.kill();
        await second.kill();
    """)
    e2b.serve()
    e2b.py("""
        (listed,) = Volume.list()
        volume = Volume.connect(listed.volume_id)
        equal(volume.read_file("/sub/out.txt"), "from outside and inside\\n")
        equal([entry.path for entry in volume.list("/", depth=2)], ["/in.txt", "/sub", "/sub/out.txt"])
        assert Volume.destroy(listed.volume_id) and not Volume.destroy(listed.volume_id)
    """)
    assert not list(e2b.cordon.state.glob("tenants/*/volumes/*"))


def test_files_from_outside(e2b):
    e2b.py("""
        volume = await AsyncVolume.create("data")
        written = await volume.write_file("/é.bin", bytes(range(256)) * 1000, uid=5, gid=6, mode=0o400)
        equal((written.name, written.size, written.uid, written.gid, written.mode), ("é.bin", 256000, 5, 6, 0o400))
        equal(await volume.read_file("/é.bin", format="bytes"), bytes(range(256)) * 1000)
        changed = await volume.update_metadata("/é.bin", uid=7)
        equal((changed.uid, changed.gid, changed.mode), (7, 6, 0o400))
        with raises(VolumeException, "exists"):
            await volume.write_file("/é.bin", "other", force=False)
        await volume.write_file("/é.bin", "", force=True)
        equal(await volume.read_file("/é.bin"), "")
        with raises(NotFoundException):
            await volume.make_dir("/a/b")
        equal((await volume.make_dir("/a/b", force=True, mode=0o700)).mode, 0o700)
        await volume.remove("/a")
        assert not await volume.exists("/a/b") and await volume.exists("/")
    """)


@once
def test_no_path_leads_out_of_a_volume(plain_e2b):
    cordon, volume = plain_e2b.cordon, Volume(plain_e2b.api)
    outside = cordon.mkdir(cordon.root / "outside")
    (outside / "secret").write_text("dummy")
    box = route_of(mounting(plain_e2b.api))
    plain_e2b.api.sh(box, f"cd /mnt/data; ln -s {outside} folder; ln -s {outside}/secret file; mkfifo pipe").result()
    assert (volume.folder / "file").read_text() == "dummy"

    assert volume("GET", "path", "/file").expect(200).json()["target"] == f"{outside}/secret"
    for path in ("/file", "/folder/secret", "/pipe"):
        volume("GET", "file", path).expect(400)
        volume("PATCH", "path", path, {"mode": 0}).expect(400)
    volume("GET", "dir", "/folder").expect(400)
    volume("PUT", "file", "/folder/new", body=b"x", force="true").expect(400)
    volume("GET", "file", os.path.relpath(outside / "secret", volume.folder)).expect(404)
    volume("PUT", "file", "/file", body=b"replaced", force="true").expect(201)
    volume("DELETE", "path", "/folder").expect(204)
    volume("PUT", "file", "/program", body=b"x", mode=0o4755).expect(400, "mode")
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"secret": "dummy"}


@once
def test_a_volume_is_its_tokens_alone(plain_e2b):
    api, stranger = plain_e2b.api, plain_e2b.server.client("stranger")
    volume, other = Volume(api), Volume(api, "other")
    assert stranger("GET", "/volumes").expect(200).json() == []
    for method in ("GET", "DELETE"):
        stranger(method, f"/volumes/{volume.id}").expect(404)
    mounting(stranger).expect(400, "no volume named 'data'")
    for client in (stranger, other.client):
        client("GET", f"/volumecontent/{volume.id}/dir", path="/").expect(401)
    volume.client("GET", "/volumes").expect(401)
    assert Volume(stranger).id != volume.id
    plain_e2b.cordon("token", "revoke", "program").ok()
    volume("GET", "dir", "/").expect(401)


def test_a_volume_that_a_command_closed_can_be_read(plain_e2b):
    volume = Volume(plain_e2b.api)
    script = "echo kept > /mnt/data/file && chmod 0 /mnt/data"
    assert plain_e2b.api.sh(route_of(mounting(plain_e2b.api)), script).result()["exit_code"] == 0
    assert volume("GET", "file", "/file").expect(200).body == b"kept\n"


def test_what_cannot_be_made_or_mounted(plain_e2b):
    api = plain_e2b.api
    Volume(api)
    api("POST", "/volumes", {"name": "data"}).expect(409)
    for name in ("", "../x", "a b", "x" * 129):
        api("POST", "/volumes", {"name": name}).expect(400, "a name has")
    for path in ("data", "/", "/home/user", "/home", "/proc/x", "/dev/x", "/tmp/..", "/bin/x", "/usr/bin/env/x"):
        mounting(api, path=path).expect(400)
    mounts = [{"name": "data", "path": path} for path in ("/mnt/a", "/mnt/a/b")]
    for order in (mounts, mounts[::-1]):
        api("POST", "/v2/sandboxes", {"templateID": "base", "volumeMounts": order}).expect(400)
    assert api("GET", "/v2/sandboxes").json() == []


def test_the_tokens_storage_bounds_its_volumes(plain_e2b):
    api = plain_e2b.server.client("small", "--storage", "4M")
    volume = Volume(api)
    volume("PUT", "file", "/kept", body=b"x" * (3 << 20)).expect(201)
    volume("PUT", "file", "/kept", body=b"y" * (2 << 20), force="true").expect(429, "storage of 4M")
    assert volume("GET", "file", "/kept").body == b"x" * (3 << 20)

    box = route_of(mounting(api))
    script = "for i in $(seq 300); do head -c 100000 /dev/zero >> /mnt/data/log; sleep 0.1; done"
    result = api.sh(box, script).result()
    assert result["signal"] == 9 and "volumes" in result["enforcement"]["filesystem"]["detail"]
    api("POST", "/volumes", {"name": "more"}).expect(429)
    assert api.sh(route_of(mounting(api)), "rm /mnt/data/*").result()["exit_code"] == 0
    volume("PUT", "file", "/again", body=b"y" * (2 << 20)).expect(201)


@once
def test_an_upload_that_breaks_off_leaves_the_old_file_and_its_room(plain_e2b):
    volume = Volume(plain_e2b.server.client("small", "--storage", "4M"))
    volume("PUT", "file", "/file", body=b"old").expect(201)
    before = plain_e2b.server.descriptors()
    volume.client.send("PUT", f"/volumecontent/{volume.id}/file", body=b"x" * (3 << 20), path="/file", force="true",
                       headers={"Content-Length": str(4 << 20)}).close()  # fmt: skip
    wait_for(lambda: plain_e2b.server.descriptors() <= before)
    assert {file.name: file.read_text() for file in volume.folder.iterdir()} == {"file": "old"}
    wait_for(lambda: volume("PUT", "file", "/next", body=b"y" * (3 << 20)).status == 201)


@once
def test_an_upload_through_a_sandbox_counts_where_it_goes_into_a_volume(e2b):
    script = """
        volume = Volume.create("data")
        box = Sandbox.create(volume_mounts={"/home/user/data": volume})
        box.files.write("data/kept", b"x" * (3 << 20))
        for path in ("data/kept", "~/data/more", "/tmp/../home/user/data/more"):
            with raises(RateLimitException, "storage of 4M"):
                box.files.write(path, b"y" * (2 << 20))
        box.files.write("database", b"y" * (5 << 20))
        box.files.write("data/small", "fits")
        equal({entry.name: entry.size for entry in volume.list("/")}, {"kept": 3 << 20, "small": 4})
    """
    e2b.py(script, env={"E2B_API_KEY": e2b.server.token("small", "--e2b", "--storage", "4M")})


@once
def test_an_operators_fork_does_not_get_the_operators_volume_of_that_name(plain_e2b):
    api, operator = plain_e2b.api, plain_e2b.server.client("operator", "--actor", "adm")
    Volume(api), Volume(operator)
    operator("POST", f"{route_of(mounting(api))}/fork", {}).expect(403, "another token's volumes")
    operator("POST", f"{api.create()}/fork", {}).expect(201)
