"""--socket opens one of the host's sockets, and no other."""

import pytest

from support import Listener

pytestmark = pytest.mark.any_kernel


@pytest.mark.core
def test_a_socket_is_let_through_if_declared_and_else_refused(box, declared):
    path = box.mkdir(box.root / "run") / "server"
    with Listener(path) as listener:
        done = box.run("./probe", "connect", path, flags=["--socket", path])
        if "socket_grants" in declared:
            assert "socket_grants" not in done.ok().result["missing"]
        else:
            assert "socket" in done.expect(125).stderr
        assert listener.connections == ("socket_grants" in declared)


@pytest.mark.declares("socket_grants", "host_socket_files")
@pytest.mark.parametrize("place", ["hidden", "read", "workspace", "home"])
def test_its_neighbour_stays_closed(box, place):
    folder = box.mkdir({"workspace": "run", "home": box.home / ".run"}.get(place, box.root / "run"))
    flags = ["--socket", folder / "granted", *(["--read", folder] if place == "read" else [])]
    with Listener(folder / "granted"), Listener(folder / "other") as other:
        box.outside("./probe", "connect", folder / "other").ok()
        script = './probe connect "$1/granted" && test -S "$1/granted" && ! ./probe connect "$1/other"'
        box.sh(script, folder, flags=flags).ok()
        assert other.connections == 1


@pytest.mark.declares("socket_grants")
def test_it_is_there_by_the_name_that_was_given_and_by_its_own(box):
    folder = box.mkdir(box.root / "run")
    link = box.symlink(box.root / "var/run", "../run")
    with Listener(folder / "server") as listener:
        script = './probe connect "$1/server" && ./probe connect "$2/server"'
        box.sh(script, link, folder, flags=["--socket", link / "server"]).ok()
        assert listener.connections == 2
