"""A write to a place that looks like the host's reaches the host, fails, or is kept and named."""

import os

import pytest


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
