"""A server's volumes in containers."""

import json

from support.api import Client, Server
from support.engines import IMAGE


def test_containers_share_a_volume_within_the_tokens_storage(contained, container_provider):
    profile = {"id": "boxed", "version": "1", "provider": container_provider, "image": IMAGE}
    contained.write(contained.home / ".config/cordon/profiles/boxed.yaml", json.dumps(profile))
    api = Server(contained).client("small", "--storage", "4M")
    volume = api("POST", "/volumes", {"name": "data"}).expect(201).json()
    content, route = Client(api.server, volume["token"]), f"/volumecontent/{volume['volumeID']}/file"
    content("PUT", route, body=b"outside\n", path="/file").expect(201)
    wanted = {"templateID": "boxed", "volumeMounts": [{"name": "data", "path": "/mnt/data"}]}
    box = "/v1/sandboxes/" + api("POST", "/v2/sandboxes", wanted).expect(201).json()["sandboxID"]
    fork = "/v1/sandboxes/" + api("POST", f"{box}/fork", {}).expect(201).json()["id"]

    assert api.sh(box, "echo parent >>/mnt/data/file").result()["exit_code"] == 0
    assert api.sh(fork, "echo fork >>/mnt/data/file").result()["exit_code"] == 0
    assert content("GET", route, path="/file").body == b"outside\nparent\nfork\n"
    script = "for i in $(seq 300); do head -c 100000 /dev/zero >>/mnt/data/log; sleep 0.1; done"
    assert api.sh(box, script).result()["signal"] == 9
    for each in (box, fork):
        api("DELETE", each).expect(204)
    api("DELETE", f"/volumes/{volume['volumeID']}").expect(204)
