"""What a host needs for a private root, and what is said of one."""

import json

import pytest

from support.private_root import FIRST_SUBORDINATE_ID, SECRET, copy_root, give_subordinate_ids, mount, prepare_user
from support.sandboxes import Sandbox


def test_the_result_and_explain_tell_of_it(host):
    result = host.run("true").ok().result
    assert (result["user"], result["missing"]) == ("user", [])
    assert "private copy-on-write root" in result["enforcement"]["filesystem"]["detail"]
    assert "read-only root" not in result["enforcement"]["filesystem"]["detail"]
    assert "no capabilities" not in result["enforcement"]["processes"]["detail"]
    assert ["copy", "system", "/usr"] in map(str.split, host("explain", "--private-root").ok().stdout.splitlines())
    assert "private_root" in host.capabilities("native")


def test_with_no_stated_home_the_caller_is_the_default_account(host):
    host.flags = ["--private-root"]
    assert host.sh("id -u; sudo id -u; touch made").ok().stdout == f"{host.uid}\n0\n"
    assert (host.workspace / "made").stat().st_uid == host.uid


@pytest.mark.as_root
@pytest.mark.parametrize(
    "flags", [["--stage"], ["--nested"], ["--keep-home", "a"], ["--provider", "bubblewrap"]], ids=str
)
def test_what_cannot_go_with_it_is_refused_or_else_goes_without(host, flags):
    assert flags[0] in host.run("true", flags=flags).expect(125).stderr
    host.flags = ["--best-effort-root"]
    assert "user" not in host.sh("! test -e /dev/.root", flags=flags).ok().result


@pytest.mark.once
def test_a_grant_of_the_hosts_root_is_refused_and_base_goes_without(host):
    assert "a grant of '/'" in host.run("true", flags=["--read", "/"]).expect(125).stderr
    host.flags = ["--profile", "base"]
    assert "user" not in host.sh("! test -e /dev/.root", flags=["--read", "/"]).ok().result


def test_base_has_one_where_the_host_can_give_it(host):
    host.flags = []
    box = Sandbox(host, "--profile", "base")
    assert box.exec("sh", "-c", "id; pwd; sudo id -u").ok().stdout.split()[::3] == ["uid=1000(user)", "/home/user"]


@pytest.mark.as_user
def test_each_thing_that_an_ordinary_user_lacks_is_named(bare_host):
    def check(remedy):
        assert remedy in bare_host.doctor("native")["remedies"]["private_root"]
        assert remedy in bare_host.run("true", flags=["--private-root"]).expect(125).stderr
        box = Sandbox(bare_host, "--profile", "base")
        assert box.exec("id", "-un", flags=["--user", "user"]).ok().stdout == "user\n"
        assert remedy in box.exec("true", flags=["--user", "root"]).expect(125).stderr
        assert remedy in bare_host("cp", "--user", "root", f"{box.id}:/etc/passwd", "-").expect(125).stderr

    check("/etc/subuid")
    assert "/etc/subuid" in bare_host("image", "copy-root").expect(125).stderr
    give_subordinate_ids(bare_host)
    check("cordon image copy-root")


@pytest.mark.as_user
def test_base_goes_without_when_the_launch_fails(host):
    mount("--bind", "/bin/false", "/usr/bin/newgidmap")
    assert "subordinate ids" in host.run("true").expect(125).stderr
    assert "private_root" not in host.capabilities("native")
    host.flags = []
    box = Sandbox(host, "--profile", "base")
    assert box.exec("id", "-u").ok().stdout == f"{host.uid}\n"
    assert "subordinate ids" in box.exec("true", flags=["--user", "root"]).expect(125).stderr
    assert "read-only root" in json.dumps(box("inspect", "--json").json()["enforcement"])


@pytest.mark.as_user
def test_a_limit_that_only_one_account_can_be_held_to_comes_first(host):
    host.degrade("no-cgroups")
    assert "limit_pids" in host.run("true", flags=["--pids", "64"]).expect(125).stderr
    host.flags = ["--best-effort-root"]
    done = host.run("true", flags=["--pids", "64"]).ok()
    assert "no private root" in done.stderr and not done.result["missing"]


@pytest.mark.as_user
def test_a_snapshot_that_was_taken_without_one_never_gets_one(bare_host, shared_copy):
    box = Sandbox(bare_host, "--profile", "base")
    box.exec("sh", "-c", "echo kept > file").ok()
    snapshot = box("snapshot").ok().stdout.strip()
    prepare_user(bare_host, shared_copy)
    restored = Sandbox(bare_host, "--from", snapshot)
    assert restored.exec("sh", "-c", "echo more >> file; id -u").ok().stdout == f"{bare_host.uid}\n"


@pytest.mark.as_user
def test_the_copy_has_only_what_was_public_and_stays_while_it_is_used(bare_host):
    give_subordinate_ids(bare_host)
    copies = bare_host.state / "root"
    assert "needs it" in bare_host("image", "copy-root", "--without", "/usr/bin").expect(125).stderr
    copy_root(bare_host).ok()
    files = [path for path in (copies / "tree-1").glob("[eo]*/**/*") if path.is_file() and not path.is_symlink()]
    assert copies / "tree-1/opt/setuid" in files and not list(copies.rglob(SECRET))
    assert {(path.stat().st_uid, path.stat().st_mode & 0o6000) for path in files} == {(FIRST_SUBORDINATE_ID, 0)}
    assert not [path for path in files if path.stat().st_size == len(SECRET) and path.read_text() == SECRET]

    box = Sandbox(bare_host, "--private-root", "--empty-workspace")
    assert "stays while sandboxes use it" in bare_host("image", "remove-root").ok().stderr
    assert box.exec("cat", "/opt/public").ok().stdout == "public\n"
    box("destroy").ok()
    bare_host("image", "remove-root").ok()
    assert not list(copies.iterdir())


@pytest.mark.as_root
def test_root_uses_the_copy_where_the_hosts_folders_cannot_be_mapped(host):
    mount("-t", "overlay", "-o", f"lowerdir={host.mkdir(host.root / 'empty')}:/etc", "none", "/etc")
    assert "cordon image copy-root" in host.run("true").expect(125).stderr
    copy_root(host).ok()
    script = "useradd ann; echo more >> /opt/public; cat /opt/public /opt/root-only /opt/mounted/beneath; id -un ann"
    assert host.run("sudo", "sh", "-c", script).ok().stdout == "public\nmore\nann\n"
