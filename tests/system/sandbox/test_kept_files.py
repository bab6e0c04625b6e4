"""The copies of what sandboxes leave in their private homes: every way to end, and the limits."""

import json
import os
import time

import pytest

from support import read_line
from support.sandboxes import Sandbox

pytestmark = pytest.mark.once

GIB = 1 << 30
DAY_S = 24 * 60 * 60


def copies(cordon, name):
    return [path.read_text() for path in cordon.state.glob(f"kept/*/home/{name}")]


def test_git_cannot_make_a_work_tree_that_would_vanish(cordon):
    project = cordon.mkdir(cordon.home / "work/app")
    done = cordon.sh("git init -q && git commit -qm first --allow-empty && git worktree add ../wt", cwd=project)
    assert done.returncode != 0 and "Read-only file system" in done.stderr
    explained = cordon("explain", "--json", "../wt", cwd=project)
    assert json.loads(explained.output)["subjects"][0]["access"] == "hidden"


@pytest.mark.parametrize("place", ["work/cargo", "cargo"])
def test_cargos_folder_is_scratch_wherever_it_is(cordon, place):
    script = 'mkdir -p "$CARGO_HOME/registry" && touch "$CARGO_HOME/registry/crate"'
    done = cordon.sh(script, cwd=cordon.mkdir(cordon.home / "work/app"), env={"CARGO_HOME": cordon.home / place})
    assert done.ok().stderr == ""


def test_they_are_kept_after_a_timeout(cordon):
    cordon.sh("echo notes >~/notes; sleep 100", flags=["--timeout", "1s"]).expect(124)
    assert copies(cordon, "notes") == ["notes\n"]


def test_they_are_kept_at_the_end_of_a_ttl_and_named_in_the_record(cordon):
    sandbox = Sandbox(cordon)
    sandbox.sh("echo notes >~/notes").ok()
    sandbox("extend", "--ttl", "1s").ok()
    record = json.dumps(sandbox.await_state("destroyed"))
    assert "'notes'" in record and f"kept/{sandbox.id}-" in record
    assert copies(cordon, "notes") == ["notes\n"]


def test_an_mcp_client_cannot_write_to_a_sibling_and_what_it_leaves_in_the_home_is_kept(cordon):
    server = cordon.start("mcp", cwd=cordon.mkdir(cordon.home / "work/app"), bufsize=0)

    def write_file(path):
        call = {"name": "write_file", "arguments": {"path": str(path), "content": "notes"}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        return json.loads(read_line(server.stdout))["result"]

    assert "Read-only file system" in write_file(cordon.home / "work/sibling/notes")["content"][0]["text"]
    assert not write_file(cordon.home / "notes")["isError"]
    assert b"'notes'" in server.communicate()[1]
    assert copies(cordon, "notes") == ["notes"]


def test_the_hosts_own_files_are_not_copied_wherever_their_mount_has_moved(cordon):
    granted = cordon.write(cordon.home / ".cache/models/large").parent
    assert cordon.sh("mv ~/.cache ~/moved", flags=["--read", granted]).ok().stderr == ""


def test_a_changed_git_config_is_kept(cordon):
    cordon.run("git", "config", "--global", "alias.st", "status").ok()
    assert "st = status" in copies(cordon, ".gitconfig")[0]


def test_what_is_too_large_or_too_deep_is_named_and_the_rest_is_kept(cordon):
    script = 'cd; echo a >a; truncate -s 2G huge; echo z >z; mkdir -p "$1"'
    said = cordon.sh(script, "d/" * 300).ok().stderr
    left_out = next(line for line in said.splitlines() if "not kept" in line)
    assert "'huge'" in left_out and "'d/d/d/" in left_out
    assert sorted(copies(cordon, "[ahz]*")) == ["a\n", "z\n"]


def test_copies_make_way_only_once_they_are_a_week_old(cordon):
    earlier = cordon.write(cordon.state / "kept/run-earlier/home/large")
    os.truncate(earlier, 4 * GIB)
    for age_days, kept in ((6, []), (8, ["notes\n"])):
        os.utime(earlier.parents[1], (time.time() - age_days * DAY_S,) * 2)
        said = cordon.sh("echo notes >~/notes").ok().stderr
        assert "'notes'" in said
        assert (copies(cordon, "notes"), earlier.exists(), "holds 4 GiB" in said) == (kept, not kept, not kept)


def test_names_are_few_and_cannot_steer_the_terminal(cordon):
    said = cordon.sh('cd; for i in $(seq 20); do touch "$1$i"; done', "\x1b]0;\n").ok().stderr
    assert "\x1b" not in said and len(said.splitlines()) == 2
    assert "and 12 more" in said
    assert len(copies(cordon, "*")) == 20
