"""Snapshots and forks of containers, which get copies of the files and none of the processes."""

import pytest

from support.sandboxes import Sandbox, leftovers
from support.snapshots import Fork, restore, snapshot, stored
from support.stages import changes

LIST = 'for top; do cd "$top"; find . -name "kept*" | sort | xargs stat -c "%n %F %a %Y %N"; cat kept/file; done'
FILL = """for top; do
    mkdir -p "$top/kept/kept-empty" "$top/kept-closed"; cd "$top"; echo "$top" >kept/file; ln -s /etc kept-link
    echo closed >kept-file; chmod 0 kept-file; chmod 500 kept-closed; touch -d 2001-02-03 kept/kept-empty
done"""


def test_a_sandbox_from_a_snapshot_has_the_files_and_no_process(contained):
    contained.write(contained.home / ".config/granted/file", "granted\n")
    box = Sandbox(contained, "--read", contained.home / ".config/granted")
    tops = ("/tmp", "/dev/shm", contained.home, contained.home / ".config")
    box.sh(FILL, *tops).ok()
    box.sh("echo gone >/tmp/removed; head -c 3m /dev/urandom >/tmp/large").ok()
    running = box.detach("sleep 600")
    first = snapshot(box)
    box.sh("rm /tmp/removed").ok()
    second = snapshot(box)
    assert not second["has_processes"]
    assert second["added_bytes"] < 1 << 20 < first["added_bytes"]
    assert box.execs()[running]["state"] == "running"
    expected = box.sh(LIST, *tops).ok().stdout
    box("destroy").ok()

    one, other = restore(contained, first), restore(contained, second)
    assert one.sh("cat /tmp/removed; echo mine >/tmp/mine").ok().stdout == "gone\n"
    assert other.sh("ls /tmp/removed /tmp/mine").expect(1).stdout == ""
    assert other.sh(LIST, *tops).ok().stdout == expected
    assert (
        other.sh("chmod 600 /tmp/kept-file; cat /tmp/kept-file ~/.config/granted/file").ok().stdout
        == "closed\ngranted\n"
    )
    assert not other.execs()
    one.sh("rm /tmp/removed").ok()
    child = Fork(one)
    assert child.sh("cat /tmp/mine /tmp/removed; wc -c </tmp/large").stdout == f"mine\n{3 << 20}\n"
    for each in (one, other, child):
        each("destroy").ok()
        contained("discard", each.id).ok()
    contained("snapshots", "remove", first["id"], second["id"]).ok()
    assert not [*stored(contained), *leftovers(contained)]


@pytest.mark.parametrize("flags", [[], ["--stage"]], ids=["live", "staged"])
def test_a_fork_stages_its_workspace_and_keeps_its_grants_to_itself(contained, flags):
    for name in ("early", "late", "hosts", "dropped", "both", "secret"):
        contained.write(name, "old\n")
    granted = contained.write(contained.root / "out/file", "old\n")
    box = Sandbox(contained, *flags, "--write", granted.parent, "--deny", "secret")
    box.sh("echo new >early").ok()
    report = snapshot(box)
    contained.write("hosts", "the host's\n")
    contained.write("added", "the host's\n")
    (contained.workspace / "dropped").unlink()
    fork = restore(contained, report)
    fork.sh('echo new >late; echo fork >"$1"', granted).ok()
    child = Fork(fork)
    child.sh("echo child >both").ok()
    assert child.sh('cat early late hosts dropped "$1" added secret', granted).stdout == "new\nnew\nold\nold\nfork\n"
    assert box.sh('cat late "$1"', granted).ok().stdout == "old\nold\n"
    for each in (fork, child):
        each("destroy").ok()
    assert changes(contained, fork.id) == {"late": "modified"} | ({"early": "modified"} if flags else {})
    assert changes(contained, fork.id, "held_back", "path") == {}
    contained("commit", fork.id).ok()
    found = {path.name: path.read_text() for path in contained.workspace.iterdir() if path.is_file()}
    hosts = "the host's\n"
    assert found == {
        "early": "new\n",
        "late": "new\n",
        "hosts": hosts,
        "added": hosts,
        "both": "old\n",
        "secret": "old\n",
    }
    contained.write("both", hosts)
    assert "both" in contained("commit", child.id).expect(125).stderr
