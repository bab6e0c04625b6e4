"""--write of a folder that does not exist yet."""

import pytest


@pytest.mark.parametrize("flags", [[], ["--provider", "bubblewrap"], ["--tier", "basic"], ["--stage"]], ids=str)
def test_the_folder_is_made_with_its_parents(cordon, flags):
    folder = cordon.root / "out/build-1.2"
    done = cordon.sh('echo a > "$1/file"', folder, flags=[*flags, "--write", "../out/build-1.2"]).ok()
    assert (folder / "file").read_text() == "a\n" and f"made the folder '{folder}'" in done.stderr
    assert folder.stat().st_uid == cordon.uid


@pytest.mark.parametrize("flags", [[], ["--provider", "bubblewrap"], ["--tier", "basic"], ["--stage"]], ids=str)
def test_the_command_can_make_it_once_as_if_it_were_not_there(cordon, flags):
    flags = [*flags, "--write", "../out/deep"]
    cordon.sh("mkdir ../out && mkdir ../out/deep/ && ! mkdir ../out/deep", flags=flags).ok()
    assert "File exists" in cordon.run("mkdir", "../out/deep", flags=flags).expect(1).stderr


def test_it_is_made_within_the_workspace_and_a_read_only_grant(cordon):
    shared = cordon.mkdir(cordon.root / "shared")
    flags = ["--read", shared, "--write", shared / "out", "--write", "build"]
    cordon.sh("touch build/a ../shared/out/b && ! touch ../shared/c", flags=flags).ok()
    assert (cordon.workspace / "build/a").exists() and (shared / "out/b").exists()


def test_explain_makes_nothing(cordon):
    report = cordon("explain", "--json", "--write", "../out", "../out/file").json()
    assert report["subjects"][0]["access"] == "write" and "would make the folder" in report["notices"][0]
    assert not (cordon.root / "out").exists()


@pytest.mark.parametrize("refused", [["--read", "../absent"], ["--disk", "1M"], ["--keep-home", "busy"]], ids=str)
def test_a_run_that_is_refused_leaves_none(cordon, refused):
    cordon.at_exit(cordon.destroy_all)
    cordon("create", "--keep-home", "busy").ok()
    cordon.run("true", flags=["--write", "../out/deep", *refused]).expect(125)
    assert not (cordon.root / "out").exists()


@pytest.mark.parametrize("target", ["../outside", "../outside/dangling", ".git/hooks"])
def test_none_is_made_through_a_link_that_a_command_could_have_left(cordon, target):
    cordon.mkdir("../outside")
    cordon.symlink("out", target)
    assert "through the link" in cordon.run("true", flags=["--write", "out/new"]).expect(125).stderr
    assert not (cordon.workspace / target / "new").exists()


@pytest.mark.parametrize("name", [".claude.json", ".bashrc", "notes.txt", ".ssh", "absent/../out"])
def test_none_is_made_for_the_name_of_a_file_or_a_credential_store(cordon, name):
    assert "No such file" in cordon.run("true", flags=["--write", f"{cordon.home}/{name}"]).expect(125).stderr
    assert [path.name for path in cordon.home.iterdir()] == [".gitconfig"]


def test_a_slash_says_that_it_is_a_folder(cordon):
    cordon.run("true", flags=["--write", "../site.old/"]).ok()
    assert (cordon.root / "site.old").is_dir()
