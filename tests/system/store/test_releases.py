"""Programs that were written against any release keep working, and what it stored opens whole."""

import shutil

import pytest

from support.api import Client, Server
from support.interface import broken, interface
from support.releases import AFTER, RELEASES, reports, restore

pytestmark = pytest.mark.once


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


def holds(old, new):
    """Whether `new` says all that `old` does."""
    if isinstance(old, dict):
        return all(name in new and holds(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(holds, old, new))
    return old == new


def test_the_interface_is_kept(cordon, release):
    assert broken((release / "interface.txt").read_text().splitlines(), interface(cordon)) == []


def test_a_break_would_be_noticed():
    recorded = [
        "flag run --a VALUE",
        "json a.gone string",
        "json a.kept null",
        "json a.list[].b string",
        "json a.n number",
    ]
    current = {"flag run --a", "json a.kept string", "json a.list null", "json a.n string"}
    assert broken(recorded, current) == ["flag run --a VALUE", "json a.gone string", "json a.n number"]


def test_its_files_are_still_read(cordon, release):
    for source in release.glob("*.yaml"):
        cordon.write(source.name, source.read_text())
    cordon("profiles", "validate", "./profile.yaml").ok()
    plan = cordon("explain", "--json", "--policy", "policy.yaml", env={"CORDON_CONFIG": "config.yaml"}).json()
    assert plan["policy"]["allow_host"] == ["api.example.com", "*.example.org:8443"]


def test_its_receipt_verifies(cordon, release):
    for name in ("receipt.json", "key.pem"):
        cordon.own(shutil.copy(release / name, cordon.workspace))
    cordon("verify", "receipt.json", "--key", "key.pem", "--stdout", cordon.write("output", "hello\n")).ok()


def test_its_state_folder_opens_whole(cordon, release):
    said = restore(cordon, release)
    now = reports(cordon)
    assert holds({name: said.get(name, {}) for name in now}, now), now
    assert cordon("key").ok().stdout == (release / "key.pem").read_text()
    Client(Server(cordon), said["token"])("GET", "/v1/sandboxes").expect(200)


@pytest.mark.parametrize("number", [0, 1], ids=["overlay", "copy"])
def test_its_staged_changes_can_be_committed(cordon, release, number):
    stage_id = [*restore(cordon, release)["diffs"]][number]
    cordon("commit", "--force", stage_id).ok()  # Unpacking has changed every file's ctime.
    files = {str(path.relative_to(cordon.workspace)): path for path in cordon.workspace.rglob("*") if path.is_file()}
    assert {name: path.read_text() for name, path in files.items()} == AFTER
