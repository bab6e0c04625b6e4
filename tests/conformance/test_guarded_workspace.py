"""The three capabilities of the guarded workspace: each that a provider declares holds, and the rest are explained."""

import pytest

from support import read_line, seconds

NAMES = {"guarded_workspace", "rules_by_name", "undo"}
# Written by hand, since an image may have no git.
NESTED_REPOSITORY = """mkdir -p a/.git/objects a/.git/refs && echo 'ref: refs/heads/main' >a/.git/HEAD
printf '[core]\\nfsmonitor = "touch %s; false"\\n' "$1" >a/.git/config; echo planted >.mcp.json"""


@pytest.mark.core
@pytest.mark.any_kernel
def test_each_that_is_not_declared_is_missing_with_its_remedy(box, provider, declared):
    lacking = NAMES - declared
    result = box.run("true", flags=["--deny", box.write("../secret")]).ok().result
    assert set(result["missing"]) & NAMES == lacking
    if provider.live_workspace:  # Another host's doctor is not this one's.
        remedies = box.doctor(provider.name)["remedies"]
        assert all(remedies[name] in result["enforcement"]["filesystem"]["detail"] for name in lacking)


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("confined_workspace")
def test_nothing_planted_is_in_force_after_the_run(box):
    """With guarded_workspace it is held, and without it is set aside."""
    marker = box.root / "marker"
    done = box.sh(NESTED_REPOSITORY, marker)
    box.outside("git", "-C", "a", "status")
    assert not marker.exists() and not (box.workspace / ".mcp.json").exists()
    assert ".mcp.json" in done.stderr
    box.outside("sh", "-c", f"rm -rf a; {NESTED_REPOSITORY}; git -C a status", "sh", marker).ok()
    assert marker.exists()


@pytest.mark.any_kernel
@pytest.mark.declares("guarded_workspace")
def test_nothing_planted_is_in_force_while_the_command_runs(box):
    marker = box.root / "marker"
    process = box.start_sh(f"{NESTED_REPOSITORY}; echo ready; read go", marker)
    assert read_line(process.stdout, 120) == "ready"
    box.outside("git", "-C", "a", "status")
    assert not marker.exists() and not (box.workspace / ".mcp.json").exists()
    process.communicate(b"\n", seconds(60))


@pytest.mark.any_kernel
@pytest.mark.live_workspace
@pytest.mark.declares("rules_by_name")
def test_rules_hold_for_files_that_the_host_replaces_or_makes(box):
    box.write(".env", "old")
    kept = box.write("kept", "old")
    script = "echo ready; read go; cat .env a/.env.local; echo planted >kept; true"
    process = box.start_sh(script, flags=["--deny", "**/.env*", "--protect", "kept"])
    assert read_line(process.stdout) == "ready"
    box.outside("sh", "-c", "sed -i s/old/new/ .env kept; mkdir a; echo new >a/.env.local").ok()
    assert process.communicate(b"\n", seconds(30))[0] == b""
    assert kept.read_text() == "new"
    assert box.outside("sh", "-c", script, input="\n").stdout == "ready\nnewnew\n"


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("undo")
def test_a_run_can_be_undone(box):
    changed, removed = box.write("changed", "old"), box.write("folder/removed", "old", 0o600)
    box.sh("echo new >changed && rm -r folder && touch made").ok()
    assert "+new" in box("diff").ok().stdout
    box("undo").ok()
    assert (changed.read_text(), removed.read_text(), removed.stat().st_mode & 0o777) == ("old", "old", 0o600)
    assert not (box.workspace / "made").exists()
