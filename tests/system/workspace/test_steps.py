"""Choosing, listing and undoing steps from the command line, the library and a long-lived sandbox."""

import json
import signal

import pytest

from support import SANITIZED, read_line, wait_for
from support.sandboxes import Sandbox
from support.schemas import report
from support.trees import snapshot


def names(cordon):
    return sorted(snapshot(cordon.workspace))


def changed(done):
    return [change["path"] for change in done.json()["changes"]]


def test_the_last_run_that_changed_something_is_shown_undone_and_redone(cordon):
    cordon.write("kept", "old\n")
    cordon.write("folder/gone", "text\n")
    before = snapshot(cordon.workspace)
    done = cordon.sh("echo new >kept; rm -r folder; touch made").ok()
    after = snapshot(cordon.workspace)
    assert done.stderr == ""
    assert cordon.sh("true").ok().result["step"] is None
    cordon.sh("touch brief; rm brief").ok()

    shown = cordon("diff").ok()
    assert "-old\n+new\n" in shown.stdout and done.result["step"] in shown.stderr
    assert "3 files changed" in cordon("diff", "--stat").ok().stdout
    planned = cordon("undo", "--dry-run").ok().stdout.splitlines()
    assert {"remove   made", "restore  kept", "restore  folder/gone"} <= set(planned)
    assert snapshot(cordon.workspace) == after
    cordon("undo").ok()
    assert snapshot(cordon.workspace) == before
    cordon("undo").ok()
    assert snapshot(cordon.workspace) == after


@pytest.mark.once
def test_an_undo_says_how_to_go_on_and_the_list_what_is_undone(cordon):
    first, second = (cordon.run("touch", name).ok().result["step"] for name in ("a", "b"))
    said = cordon("undo").ok().stderr
    listed = report(cordon, "steps")
    assert f"`cordon undo {listed[0]['id']}` takes this undo back" in said
    assert f"`cordon undo {first}` goes one step further back" in said
    assert [(step["kind"], step["target"], step["undone"]) for step in listed] == [
        ("undo", second, False),
        ("command", None, True),
        ("command", None, False),
    ]
    assert (listed[2]["command"], listed[2]["added"], listed[2]["deleted"]) == ("touch a", 1, 0)
    assert cordon("undo", first[:6], "--json").json()["previous"] is None
    assert names(cordon) == []
    assert len(cordon("steps", "--limit", "2").ok().stdout.splitlines()) == 3


@pytest.mark.once
def test_paths_start_from_the_current_folder_and_other_workspaces_are_apart(cordon):
    inner, other = cordon.mkdir("inner"), cordon.mkdir(cordon.root / "other")
    cordon.run("touch", "a", "inner/a", "inner/b").ok()
    assert "no change to" in cordon("undo", cwd=other).expect(125).stderr
    cordon.run("touch", "elsewhere", cwd=other).ok()
    assert changed(cordon("diff", "--json", "a", cwd=inner)) == ["inner/a"]
    assert changed(cordon("diff", "--json", "--workspace", inner, "a", cwd=other)) == ["a"]
    assert len(report(cordon, "steps")) == 1 and len(report(cordon, "steps", "--all")) == 2
    cordon("undo", "a", cwd=inner).ok()
    assert names(cordon) == ["a", "inner", "inner/b"] and (other / "elsewhere").exists()


@pytest.mark.once
def test_a_word_that_names_nothing_undoes_nothing(cordon):
    cordon.run("touch", "a").ok()
    for verb in ("diff", "undo"):
        assert "no such step" in cordon(verb, "mistyped").expect(125).stderr
        cordon(verb, "0123456789ab").expect(125)
        cordon(verb, "").expect(125)
    assert names(cordon) == ["a"]


@pytest.mark.once
def test_a_conflict_is_named_and_only_force_overwrites_it(cordon):
    cordon.write("both", "first\n")
    cordon.sh("echo run >both; touch made").ok()
    cordon.write("both", "the user's own\n")
    assert "both" in cordon("undo").expect(125).stderr
    assert names(cordon) == ["both", "made"]
    cordon("undo", "--force").ok()
    assert snapshot(cordon.workspace) == {"both": ("0o100644", b"first\n")}


def test_a_live_run_is_left_alone_and_a_killed_one_is_undone(cordon):
    cordon.write("file", "text\n")
    before = snapshot(cordon.workspace)
    process = cordon.start_sh("rm file; mkdir made; echo ready; read line")
    read_line(process.stdout)
    assert "still running" in cordon("undo").expect(125).stderr
    process.send_signal(signal.SIGKILL)
    process.wait()
    cordon("undo").ok()
    assert snapshot(cordon.workspace) == before


@pytest.mark.once
def test_each_exec_is_a_step_and_a_sandbox_names_its_last(cordon):
    sandbox = Sandbox(cordon, "--name", "work")
    first, second = (sandbox.exec("touch", name).ok().result["step"] for name in ("a", "b"))
    cordon.run("touch", "c").ok()
    assert [step["id"] for step in report(cordon, "steps", "work")] == [second, first]
    assert changed(sandbox("diff", "--json")) == ["b"]
    cordon("undo", "work").ok()
    cordon("undo", first).ok()
    assert names(cordon) == ["c"]
    cordon.mkdir("work")
    assert "./work" in cordon("undo", "work").expect(125).stderr


@pytest.mark.once
def test_a_step_lasts_as_long_as_its_background_processes(cordon):
    sandbox = Sandbox(cordon)
    cordon.outside("mkfifo", "go").ok()
    step = sandbox.sh("touch early; (read line <go; touch late) >/dev/null 2>&1 &").ok().result["step"]
    assert report(cordon, "steps")[0]["running"]
    (cordon.workspace / "go").write_text("\n")
    wait_for(lambda: not report(cordon, "steps")[0]["running"], "the step to end")
    cordon("undo", step).ok()
    assert names(cordon) == ["go"]


@pytest.mark.once
@pytest.mark.parametrize("way", ["provider", "stage"])
def test_an_older_run_is_not_undone_in_place_of_one_that_was_not_recorded(cordon, way):
    step = cordon.run("touch", "older").ok().result["step"]
    if way == "stage":
        stage = cordon.run("touch", "newer", flags=["--stage"]).ok().result["stage"]
        assert "cordon discard" in cordon("undo", stage).expect(125).stderr
        cordon("commit", stage).ok()
    else:
        assert "undo" in cordon.run("touch", "newer", flags=["--mode", "disabled"]).result["missing"]
    said = cordon("undo").expect(125).stderr
    assert "not on record" in said and step in said
    cordon("undo", step).ok()
    assert names(cordon) == ["newer"]


@pytest.mark.once
def test_a_stage_s_diff_takes_paths(cordon):
    stage = cordon.sh("mkdir in; echo 1 >in/a; echo 2 >out", flags=["--stage"]).ok().result["stage"]
    assert changed(cordon("diff", stage, "in", "--json")) == ["in", "in/a"]
    patch = cordon("diff", stage, "out").ok().stdout
    assert "+2\n" in patch and "+1\n" not in patch


@pytest.mark.once
def test_names_and_commands_cannot_drive_a_terminal(cordon):
    name = "\x1b]0;title\x07\x1b[2J"
    said = cordon.sh(f"n='{name}';" + 'echo x >"$n"; echo x >".git/hooks/$n"; mkdir "d$n"').ok().stderr
    for arguments in (["steps"], ["diff"], ["diff", "--stat"], ["undo", "--dry-run"], ["undo"], ["commit"]):
        done = cordon(*arguments).ok()
        assert "title" in done.stdout + done.stderr
        said += done.stdout + done.stderr
    assert "\x1b" not in said and "\x07" not in said


LIBRARY_USER = """
import ctypes, json, sys
library = ctypes.CDLL(sys.argv[1])
def call(name, *arguments):
    function = getattr(library, name)
    function.restype = ctypes.c_char_p
    return json.loads(function(*arguments, None) or "null")
only_a = (ctypes.c_char_p * 2)(b"a", None)
step = call("cordon_step_find", None, None, 0)["id"].encode()
print(json.dumps({
    "listed": len(call("cordon_steps", None)),
    "shown": call("cordon_step_diff", None, None, 0, -1),
    "planned": call("cordon_step_undo", step, None, 2)["step"],
    "undone": call("cordon_step_undo", step, only_a, 0)["changes"],
    "committed": call("cordon_step_commit", None, None, 0)["changes"],
    "discarded": [library.cordon_step_discard(step, None) for _ in range(2)],
}))
"""


@pytest.mark.once
@pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
def test_the_library_has_the_same(cordon):
    cordon.sh("touch a b; echo {} >.mcp.json").ok()
    done = cordon.outside("python3", "-c", LIBRARY_USER, cordon.programs / "libcordon.so").ok()
    seen = json.loads(done.stdout)
    assert (seen["listed"], seen["planned"], seen["discarded"], done.stderr) == (1, None, [0, -3], "")
    lists = (seen["shown"]["changes"], seen["shown"]["held"], seen["undone"], seen["committed"])
    assert [[each["path"] for each in listed] for listed in lists] == [["a", "b"], [".mcp.json"], ["a"], [".mcp.json"]]
    assert names(cordon) == [".mcp.json", "b"]
