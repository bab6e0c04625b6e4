"""A write to a place that looks like the host's reaches the host, fails, or is kept and named."""

import os
import re
from pathlib import Path

import pytest

from support.sandboxes import Sandbox
from support.waiting import seconds


@pytest.fixture(autouse=True)
def _on_this_host(request):
    if "provider" in request.fixturenames and "--on" in request.getfixturevalue("provider").flags:
        pytest.skip("on another host, the home and the copies are that host's")


@pytest.mark.core
@pytest.mark.once
@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("place", ["home/work", "home/work/deep/er", "home/go/src/example.com", "in-var-tmp"])
def test_a_write_beside_the_workspace_fails(box, declared, place):
    project = box.mkdir(box.root / place / "app")
    script = "echo x >../out.txt; mkdir ../sibling; mv ../app ../moved; touch ./made && ls .. >listed"
    done = box.sh(script, cwd=project)
    assert os.listdir(project.parent) == ["app"]
    assert (project / "made").exists()
    if "private_mounts" in declared:
        assert (project / "listed").read_text() == "app\n"
        assert done.stderr.count("Read-only file system") == 3
    else:
        assert done.stderr.count("Permission denied") >= 3


@pytest.mark.once
@pytest.mark.declares("private_mounts")
@pytest.mark.parametrize("denied", [None, "data", "data/sets"])
def test_a_write_beside_a_grant_fails(box, denied):
    granted = box.write(box.home / "data/sets/one/file", "granted\n").parent
    flags = ["--read", granted, *(["--deny", box.home / denied] if denied else [])]
    done = box.sh("cat ~/data/sets/one/file; touch ~/data/new ~/data/sets/new", flags=flags).expect(1)
    assert (done.stdout, done.stderr.count("Read-only file system")) == ("granted\n", 2)


@pytest.mark.once
@pytest.mark.declares("private_temp")
def test_the_tools_folders_stay_writable_around_a_grant_and_are_not_kept(box):
    flags = ["--read", box.mkdir(box.home / ".cache/tool/models")]
    project = box.mkdir(box.home / "go/src/app")
    script = """
        mkdir -p ~/.cache/other ~/.npm ~/go/pkg/mod
        touch ~/.cache/tool/lock ~/.npm/a ~/go/pkg/mod/a ~/.bash_history "${TMPDIR:-/tmp}/a"
    """
    assert box.run("sh", "-ec", script, flags=flags, cwd=project).ok().stderr == ""
    assert not (box.state / "kept").exists()


@pytest.mark.once
@pytest.mark.parametrize("link", ["home/app", "home/links/app", "app"])
def test_a_workspace_is_there_by_the_name_that_the_user_came_in_by(box, provider, link):
    box.write("src/file", "there\n")
    entered = box.symlink(box.root / link, box.workspace) / "src"
    done = box.sh('cat "$1/file" && echo made >"$1/new" && pwd', entered, cwd=entered, env={"PWD": entered}).ok()
    assert done.stdout.splitlines()[0] == "there"
    assert (box.workspace / "src/new").read_text() == "made\n"
    if provider.host_tools:
        assert done.stdout.splitlines()[1] == str(entered)


@pytest.mark.once
def test_a_mount_may_be_named_through_the_link_that_the_user_came_in_by(cordon):
    entered = cordon.symlink(cordon.home / "app", cordon.workspace)
    cordon.mkdir("data")
    flags = ["--mount", f"{cordon.write(cordon.root / 'data/file', 'mounted').parent}:{entered}/data"]
    assert cordon.run("cat", "data/file", flags=flags, cwd=entered, env={"PWD": entered}).ok().stdout == "mounted"


def kept(box, said):
    """The one copy that the notices name."""
    (path,) = re.findall(r"a copy is kept for 7 days: (.*)", said)
    assert Path(path).is_relative_to(box.state / "kept")
    return Path(path)


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.core
@pytest.mark.declares("private_temp")
def test_files_left_in_the_home_are_named_and_kept(box):
    secret = box.write(box.root / "neighbour/secret", "dummy-secret")
    script = """
        cd ~; echo report >out.txt; echo alias >.bashrc; mkdir -p .cache tree/closed go/bin go/pkg
        touch .cache/a go/pkg/a go/bin/tool; ln -s "$1" tree/link; mkfifo pipe
        echo program >tree/program; chmod 755 tree/program; chmod 6755 tree/program; echo inner >tree/closed/file
        chmod 0 tree/closed/file tree/closed .; exit 3
    """
    done = box.sh(script, secret).expect(3)
    named = next(notice for notice in done.result["notices"] if "not saved to the host" in notice)
    assert sorted(re.findall(r"'([^' ]+)'(?:,|$)", named)) == [".bashrc", "go/bin", "out.txt", "tree"]
    assert named in done.stderr
    copy = kept(box, done.stderr)
    assert listing(copy) == [
        *(".bashrc", "go", "go/bin", "go/bin/tool", "out.txt"),
        *("tree", "tree/closed", "tree/closed/file", "tree/link", "tree/program"),
    ]
    assert [(copy / name).read_text() for name in ("out.txt", "tree/closed/file")] == ["report\n", "inner\n"]
    assert (copy / "tree/program").stat().st_mode & 0o7777 == 0o755
    assert (copy / "tree/link").readlink() == secret
    assert not (box.home / "out.txt").exists()


@pytest.mark.once
@pytest.mark.declares("private_temp")
@pytest.mark.parametrize("parent", [".", ".config", ".tool/worktrees"])
def test_a_write_beside_a_workspace_whose_parent_must_be_writable_is_kept(box, parent):
    project = box.write(box.home / parent / "app/source").parent
    done = box.sh('mkdir -p ~/"$1"/sibling ~/.cache; echo x >~/"$1"/sibling/file', parent, cwd=project).ok()
    files = [name for name in listing(kept(box, done.stderr)) if name.endswith(("file", "source", ".cache"))]
    assert files == [os.path.normpath(f"{parent}/sibling/file")]


@pytest.mark.once
@pytest.mark.declares("private_temp")
def test_files_left_in_a_workspace_that_is_empty_unasked_are_kept(box):
    done = box.sh("echo x >out.txt", cwd=box.home).ok()
    assert (kept(box, done.stderr) / "out.txt").read_text() == "x\n"
    assert box.sh("echo x >out.txt; echo x >~/out.txt", flags=["--empty-workspace"]).ok().stderr == ""


@pytest.mark.once
@pytest.mark.declares("private_temp")
def test_a_long_lived_sandboxes_home_is_kept_when_it_is_destroyed(box):
    sandbox = Sandbox(box)
    sandbox.sh("echo notes >~/notes; sleep 100 >/dev/null 2>&1 &").ok()
    said = sandbox("destroy").ok().stderr
    assert "'notes'" in said
    assert listing(kept(box, said)) == ["notes"]


@pytest.mark.once
@pytest.mark.declares("private_temp")
@pytest.mark.parametrize("name", [".tool.json", ".config/tool/settings.json"])
def test_a_save_by_rename_over_a_granted_file_is_never_lost(box, name):
    granted = box.write(box.home / name, "old\n")
    flags = ["--write", granted]
    assert box.sh('echo in-place >~/"$1"', name, flags=flags).ok().stderr == ""
    assert granted.read_text() == "in-place\n"
    done = box.sh('echo saved >~/"$1.tmp"; ./probe rename ~/"$1.tmp" ~/"$1"; true', name, flags=flags).ok()
    if {"rules_by_name", "private_mounts"} & set(done.result["missing"]):
        assert [path.read_text() for path in kept(box, done.stderr).rglob("*") if path.is_file()] == ["saved\n"]
    else:
        assert (granted.read_text(), done.stderr) == ("saved\n", "")


@pytest.mark.once
@pytest.mark.local
@pytest.mark.declares("private_mounts")
@pytest.mark.parametrize("place", ["home/.tool.json", "settings/tool.json"])
def test_a_write_to_a_granted_file_that_the_host_has_replaced_is_kept(box, place):
    box.degrade("no-listener")  # With a broker it reaches the new file.
    granted = box.write(box.root / place, "old\n")
    process = box.start_sh('echo ready; read line; echo "the sandboxes" >"$1"', granted, flags=["--write", granted])
    assert process.stdout.readline() == b"ready\n"
    box.write(box.root / "newer", "the host's\n").rename(granted)
    said = process.communicate(b"\n", seconds(60))[1].decode()
    assert f"the host replaced '{granted}'" in said
    assert (granted.read_text(), kept(box, said).read_text()) == ("the host's\n", "the sandboxes\n")
