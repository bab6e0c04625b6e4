"""On every provider a command can tell that it is in a sandbox, and its user why it failed."""

import re

import pytest

from support import need_program
from support.sandboxes import Sandbox


def denials(done, kind):
    return {each["target"]: each["remedy"] for each in done.result["denials"] if each["kind"] == kind}


@pytest.mark.core
def test_a_command_can_tell_that_it_is_isolated(box, provider):
    script = 'echo "${CORDON_SANDBOX-unset}"'
    expected = "unset\n" if provider.name == "host" else "1\n"
    assert box.sh(script, env={"CORDON_SANDBOX": "0"}).ok().stdout == expected
    assert Sandbox(box).sh(script, env={"CORDON_SANDBOX": "0"}).ok().stdout == expected


@pytest.mark.declares("confined_workspace")
def test_a_hidden_file_that_a_failed_command_wanted_is_named(box):
    notes = box.write(box.home / "notes.txt", "dummy")
    assert box.outside("cat", notes).ok().stdout == "dummy"
    done = box.run("cat", notes, box.home / "absent.txt").expect(1)
    assert denials(done, "path") == {str(notes): f"--read {notes}"}
    assert done.stderr.count(f"--read {notes}") == 1


@pytest.mark.host_tools
@pytest.mark.declares("confined_workspace")
def test_a_refused_write_is_named_and_its_remedy_works(box):
    folder = box.mkdir(box.root / "data")
    done = box.run("touch", folder / "new", flags=["--read", folder]).expect(1)
    assert re.match(r"--write .*in place of --read", denials(done, "path")[str(folder / "new")])
    box.run("touch", folder / "new", flags=["--write", folder]).ok()
    assert (folder / "new").exists()


@pytest.mark.host_tools
@pytest.mark.declares("syscall_filter")
def test_a_refused_namespace_is_named(box):
    done = box.run(need_program("unshare"), "--user", "true").expect(1)
    assert denials(done, "call")["unshare"].startswith("--nested")
