"""An edit never changes who may use a file, although a sandbox has no numbers for other users and groups."""

import os
import stat
import subprocess

import pytest

from support.build import need_program, unavailable
from support.providers import LOCAL
from support.sandboxes import Sandbox, descendants_named, wake_ups

STRANGER, TEAM, OTHER_TEAM = 61001, 61002, 61003
ACL = f"u:{STRANGER}:rw,g:{OTHER_TEAM}:r"
COPY2 = "import shutil, sys; shutil.copy2(*sys.argv[1:])"
# As editors and Node's write-file-atomic do it: the old file is closed by then, and a failed chown is ignored.
REPLACE = """
import contextlib, os
old = os.stat("file")
with open("new", "w") as new:
    new.write("changed")
    with contextlib.suppress(OSError):
        os.fchown(new.fileno(), -1, old.st_gid)
    os.fchmod(new.fileno(), old.st_mode)
os.rename("new", "file")
"""
EDITS = {
    "sed": ["sed", "-i", "s/first/changed/", "file"],
    "cp-and-mv": ["sh", "-c", "cp -p file new && echo changed >new && mv new file"],
    "perl": ["perl", "-i", "-pe", "s/first/changed/", "file"],
    "replace": ["python3", "-c", REPLACE],
}


def access(path):
    """The owner, the group, the mode and both ACLs."""
    status = path.lstat()
    lists = {name: os.getxattr(path, name) for name in os.listxattr(path) if name.startswith("system.posix_acl")}
    return status.st_uid, status.st_gid, oct(stat.S_IMODE(status.st_mode)), lists


def set_acl(path, *options):
    if subprocess.run([need_program("setfacl"), *options, path], check=False).returncode != 0:
        unavailable("this file system has no ACLs")
    return path


def shared_by_acl(cordon, name="file"):
    return set_acl(cordon.write(name, "first\n", 0o600), "-m", ACL)


def shared_by_group(cordon, name="file", group=TEAM):
    """The user is in TEAM and not in any other."""
    if os.geteuid() != 0:
        pytest.skip("only root can give a user another group")
    cordon.group = TEAM
    path = cordon.write(name, "first\n", 0o660)
    os.chown(path, -1, group)
    return path


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_keeps_the_acl(cordon, edit):
    path = shared_by_acl(cordon)
    before = access(path)
    assert cordon.run(*EDITS[edit]).ok().stderr == ""
    assert ("changed" in path.read_text(), access(path)) == (True, before)


def test_copies_keep_the_acl_as_outside(cordon):
    path = shared_by_acl(cordon, "folder/file")
    set_acl(set_acl(path.parent, "-m", ACL), "-d", "-m", f"u:{STRANGER}:r")
    script = 'cp -a folder "$1" && python3 -c "$2" folder/file "$1/copied" && touch "$1/new" && getfacl -nc "$1"/*'
    outside = cordon.outside("sh", "-c", script, "sh", "outside", COPY2).ok()
    inside = cordon.sh(script, "inside", COPY2).ok()
    assert (inside.stdout, inside.stderr) == (outside.stdout, "")
    for name in (".", "file", "copied", "new"):
        assert access(cordon.workspace / "inside" / name) == access(cordon.workspace / "outside" / name)


@pytest.mark.once
def test_a_long_listing_does_not_wake_the_broker(cordon):
    count = 300
    for number in range(count):
        cordon.write(f"file{number}")
    box = Sandbox(cordon)
    guest = descendants_named(box.record()["keeper_pid"], "cordon-guest")[:1]
    before = wake_ups(guest)
    box.sh("ls -l >/dev/null").ok()
    assert wake_ups(guest) - before < count // 3


@pytest.mark.as_user
def test_an_acl_that_cannot_be_kept_gives_the_group_nothing(cordon):
    """The private /tmp can hold no other user's id."""
    shared_by_acl(cordon)
    script = 'cp -p file /tmp/a; python3 -c "$1" file /tmp/b; stat -c %a file /tmp/a /tmp/b'
    done = cordon.sh(script, COPY2).ok()
    assert done.stdout.split() == ["660", "600", "600"]
    assert "preserving permissions" in done.stderr


@pytest.mark.as_user
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_keeps_a_supplementary_group(cordon, edit):
    path = shared_by_group(cordon)
    before = access(path)
    cordon.run(*EDITS[edit]).ok()
    assert ("changed" in path.read_text(), access(path)) == (True, before)


@pytest.mark.as_user
def test_a_copy_keeps_a_supplementary_group(cordon):
    path = shared_by_group(cordon)
    cordon.run("cp", "-a", "file", "copy").ok()
    assert access(cordon.workspace / "copy") == access(path)


@pytest.mark.as_user
@pytest.mark.parametrize("edit", EDITS)
def test_a_group_that_cannot_be_kept_leaves_its_rights_to_no_other(cordon, edit):
    path = shared_by_group(cordon, group=OTHER_TEAM)
    cordon.run(*EDITS[edit]).ok()
    assert access(path) == (cordon.uid, cordon.uid, "0o600", {})


@pytest.mark.as_user
@pytest.mark.parametrize("provider", ["native", "landlock"])
def test_what_cordon_writes_keeps_both(cordon, provider):
    """The file API's files, and guarded ones."""
    cordon.use(LOCAL[provider])
    paths = [set_acl(shared_by_group(cordon, name), "-m", ACL) for name in ("file", ".git/config")]
    paths[1].write_text("[core]\n\tbare = false\n")
    before = [access(path) for path in paths]
    box = Sandbox(cordon)
    cordon("cp", cordon.write(cordon.root / "source", "changed", 0o660), f"{box.id}:file").ok()
    box.sh("printf '[user]\\n\\tname = changed\\n' >>.git/config").ok()
    assert all("changed" in path.read_text() for path in paths)
    assert [access(path) for path in paths] == before


@pytest.mark.as_root
def test_ids_in_another_users_tree_are_mapped_both_ways(cordon):
    """Root's sandbox acts as the tree's owner, whom it sees as root."""
    path = set_acl(cordon.write("file", "first\n", 0o600), "-m", f"u:0:r,u:{STRANGER}:rw,g:0:r")
    for each in (cordon.workspace, path):
        os.chown(each, STRANGER, TEAM)
    before = access(path)
    cordon.run(*EDITS["sed"]).ok()
    assert (path.read_text(), access(path)) == ("changed\n", before)


@pytest.mark.as_root
@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_roots_edit_of_another_users_file_keeps_the_owner_or_fails(cordon, provider):
    path = cordon.write("file", "first\n", 0o664)
    os.chown(path, STRANGER, TEAM)
    before = access(path)
    done = cordon.use(LOCAL[provider]).run(*EDITS["sed"])
    assert (done.returncode == 0, path.read_text() == "changed\n") == (provider == "bubblewrap",) * 2
    assert access(path) == before


@pytest.mark.as_root
def test_root_sets_no_acl_on_a_file_that_the_sandbox_does_not_own(cordon):
    path = cordon.write("file", "first\n", 0o644)
    os.chown(path, STRANGER, 0)
    before = access(path)
    assert cordon.run("setfacl", "-m", f"g:{TEAM}:rw", "file").returncode == 1
    assert access(path) == before
    cordon.outside("setfacl", "-m", f"g:{TEAM}:rw", "file").ok()


def test_undo_gives_back_the_acl_and_the_group(cordon, user):
    make = shared_by_group if user == "user" and os.geteuid() == 0 else shared_by_acl
    paths = [set_acl(make(cordon, name), "-m", ACL) for name in ("file", "written", "removed", "relisted")]
    before = [access(path) for path in paths]
    script = 'python3 -c "$1" && echo more >>written && cp -a removed copy && rm removed && setfacl -m "$2" relisted'
    cordon.sh(script, REPLACE, f"u:{STRANGER + 9}:r").ok()
    assert access(paths[-1]) != before[-1]
    cordon("undo").ok()
    assert [(path.read_text(), access(path)) for path in paths] == [("first\n", each) for each in before]
    assert not (cordon.workspace / "copy").exists()
