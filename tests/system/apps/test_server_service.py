"""The server as a service: under many clients, with vanished ones, and across restarts."""

import concurrent.futures
import contextlib
import http.client
import signal
import socket

import pytest

from support import SANITIZED, wait_for
from support.api import Client, Server
from support.load import Load
from support.network import own_network
from support.served_ports import Site

pytestmark = pytest.mark.once
TCP_REPAIR = 19


def test_200_clients_get_no_error_and_leave_nothing(cordon):
    load = Load(Server(cordon))
    load.round()
    footprints = [load.settle()]
    for _ in range(5):
        load.round()
        footprints.append(load.settle(within=footprints[0]))
    assert not load.errors, load.errors[:10]
    if not SANITIZED:  # Whose allocator holds on to what is freed.
        for name in ("server_kib", "keepers_kib"):
            sizes = [getattr(footprint, name) for footprint in footprints]
            assert min(sizes[-2:]) <= max(sizes[:3]) + 1024, (name, sizes)


@pytest.mark.parametrize("action", ["v1_files", "v1_exec", "e2b_command", "proxy_request"])
def test_200_clients_may_all_do_the_same_in_one_sandbox(cordon, action):
    load = Load(Server(cordon), sites=1)
    load.round(only=getattr(load, action))
    assert not load.errors, (len(load.errors), load.errors[:10])


def test_200_uploads_into_one_sandbox_may_be_under_way_at_once(cordon):
    api = Server(cordon).client()
    box = api.create()
    headers = {"Content-Length": "2", "Expect": "100-continue"}
    uploads = [api.send("PUT", f"{box}/files", headers=headers, path=f"file-{number}") for number in range(200)]
    for upload in uploads:
        assert upload.sock.recv(4096).startswith(b"HTTP/1.1 100 ")
    for upload in uploads:
        upload.sock.sendall(b"ab")
    assert [upload.getresponse().status for upload in uploads] == [200] * 200
    assert api.sh(box, "cat file-* | wc -c").output() == b"400\n"


def test_a_client_whose_machine_has_gone_is_noticed(cordon):
    with own_network():
        site = Site(Server(cordon, "--idle-timeout", "1s").client())
        clients = [site.websocket(), site.send("GET", "/silent").sock]
        wait_for(lambda: site.others() == 2)
        for client in clients:
            client.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)  # It then closes without a word.
            client.close()
        wait_for(lambda: site.others() == 0, "the connections inside to end")


def restart(server, api, signal_number):
    server.process.send_signal(signal_number)
    server.process.wait()
    return Client(Server(server.cordon, listen=server.url.removeprefix("http://")), api.token)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_restart_loses_nothing(cordon, signal_number):
    server = Server(cordon)
    api = server.client()
    volume = api("POST", "/volumes", {"name": "data"}).expect(201).json()
    site = Site(api, volumeMounts=[{"name": "data", "path": "/data"}])
    api.sh(site.box, "echo in-volume >/data/file; echo in-snapshot >file")
    snapshot = api("POST", f"{site.box}/snapshots", {"name": "before"}).expect(201).json()
    paused = api.create()
    api("POST", f"{paused}/execs", {"argv": ["cat"], "detach": True, "keep_stdin": True}).expect(201)
    api("POST", f"{paused}/pause").expect(200)
    held = site.websocket()

    site.api = api = restart(server, api, signal_number)
    held.close()
    assert site("GET", "/").status == 200, "its name, and the server inside"
    envd = {"E2b-Sandbox-Id": site.id, "X-Access-Token": site.made["envdAccessToken"]}
    assert site.stranger("GET", "/files", headers=envd, path="/data/file").body == b"in-volume\n"
    by_pass = Client(api.server, volume["token"])
    assert by_pass("GET", f"/volumecontent/{volume['volumeID']}/file", path="/file").body == b"in-volume\n"
    assert api("GET", "/v1/snapshots").json()["snapshots"] == [snapshot]
    assert api.sh(api.create(**{"from": "before"}), "cat file").output() == b"in-snapshot\n"
    assert api("GET", paused).json()["state"] == "paused"
    api("POST", f"{paused}/resume").expect(200)
    api("POST", f"{paused}/execs/1/input", {"text": "alive", "close": True}).expect(204)
    assert api("GET", f"{paused}/execs/1/logs", follow="true").output() == b"alive"


def test_what_was_acknowledged_survives_a_kill_in_the_midst_of_work(cordon):
    api = Server(cordon, "--capacity", "500").client("agent", "--quota", "500")
    sandboxes, snapshots = [], []

    def work(client):
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            for _ in range(20):
                sandboxes.append(box := client.create())
                client("PUT", f"{box}/files", body=b"kept", path="file").expect(200)
                snapshots.append(client("POST", f"{box}/snapshots", {}).expect(201).json()["id"])
                client("POST", f"{box}/pause").expect(200)

    for count in (2, 5, 9):
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            jobs = [pool.submit(work, api) for _ in range(4)]
            wait_for(lambda count=count: len(snapshots) >= count)
            api.server.process.kill()
        for job in jobs:
            job.result()
        api = restart(api.server, api, signal.SIGKILL)
    for box in sandboxes:
        api("POST", f"{box}/resume").expect(200)
        assert api.sh(box, "echo up").output() == b"up\n"
    for snapshot in snapshots:
        assert api.sh(api.create(**{"from": snapshot}), "cat file").output() == b"kept"
