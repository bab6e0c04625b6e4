"""A single file that is granted for writing is held by its name."""

import os

import pytest

from support.sandboxes import Sandbox


@pytest.fixture
def granted(cordon):
    cordon.write(cordon.home / ".tool/neighbour", "secret\n")
    return cordon.write(cordon.home / ".tool/settings", "first\n", 0o640)


def replace(cordon, path, text):
    os.rename(cordon.write(f"{path}.new", text), path)


@pytest.mark.parametrize("mounted", [False, True])
def test_the_grant_outlasts_the_host_replacing_the_file(cordon, granted, mounted):
    sandbox = Sandbox(cordon, f"--mount={granted}:/settings:rw" if mounted else f"--write={granted}")
    inside = "/settings" if mounted else granted
    sandbox.sh('echo early >>"$1"', inside).ok()
    replace(cordon, granted, "the second\n")
    script = 'cat "$1"; stat -c %s "$1"; python3 -c "import os; print(os.stat(\'$1\').st_size)"; echo more >>"$1"'
    assert sandbox.sh(script, inside).ok().stdout == "the second\n11\n11\n"
    assert granted.read_text() == "the second\nmore\n"
    granted.unlink()
    sandbox.sh('! test -e "$1" && echo anew >"$1"', inside).ok()
    assert granted.read_text() == "anew\n"
    assert sandbox("destroy").ok().stderr == ""


@pytest.mark.once
def test_without_a_broker_a_save_by_rename_is_kept(cordon, granted):
    cordon.degrade("no-listener")
    done = cordon.sh('echo saved >"$1.new"; ! mv "$1.new" "$1"', granted, flags=["--write", granted]).ok()
    assert "a copy is kept" in done.stderr and "rules_by_name" in done.result["missing"]
    assert granted.read_text() == "first\n"


@pytest.mark.once
def test_the_file_api_writes_it(cordon, granted):
    sandbox = Sandbox(cordon, "--write", granted)
    replace(cordon, granted, "second\n")
    cordon("cp", cordon.write("copy", "copied\n"), f"{sandbox.id}:{granted}").ok()
    assert granted.read_text() == "copied\n"


@pytest.mark.once
def test_a_pattern_that_matches_it_wins(cordon, granted):
    for rule, shown in (("--deny", ""), ("--protect", "first\n")):
        flags = ["--write", granted, rule, "~/.tool/set*"]
        assert cordon.sh('cat "$1"; echo more >>"$1"', granted, flags=flags).stdout == shown
        assert granted.read_text() == "first\n"


@pytest.mark.once
def test_a_draft_that_is_still_being_written_does_not_replace_it(cordon, granted):
    script = 'exec 3>"$1.new"; mv "$1.new" "$1"; echo late >&3'
    assert "busy" in cordon.sh(script, granted, flags=["--write", granted]).ok().stderr
    assert granted.read_text() == "first\n"


def test_a_link_in_its_place_is_not_followed(cordon, granted):
    sandbox = Sandbox(cordon, "--write", granted)
    granted.unlink()
    cordon.symlink(granted, "neighbour")
    assert sandbox.sh('cat "$1" "${1%/*}/neighbour"; echo more >>"$1"', granted).stdout == ""
    assert granted.read_text() == "secret\n"


def test_a_save_by_rename_reaches_the_host_and_can_be_undone(cordon, granted):
    done = cordon.sh('sed -i s/first/saved/ "$1" && ls -A "${1%/*}"', granted, flags=["--write", granted]).ok()
    assert done.stdout == "settings\n" and "not saved" not in done.stderr
    assert (granted.read_text(), granted.stat().st_mode & 0o777) == ("saved\n", 0o640)
    cordon("undo").ok()
    assert granted.read_text() == "first\n"
    assert sorted(os.listdir(granted.parent)) == ["neighbour", "settings"]
