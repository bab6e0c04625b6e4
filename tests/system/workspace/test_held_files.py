"""A held file is named, shown, and applied by one command of the user's, and by nothing else."""

import base64
import json

import pytest

from support.sandboxes import Sandbox
from support.trees import snapshot

TASKS = ".vscode/tasks.json"
PLANT = f"mkdir -p .vscode; echo planted >{TASKS}; echo planted >.mcp.json"


def held(cordon):
    return [each["path"] for each in cordon("diff", "--json").json()["held"]]


def test_a_held_file_is_named_shown_applied_and_taken_back(cordon):
    cordon.write(TASKS, "mine\n")
    before = snapshot(cordon.workspace)
    receipt = cordon.root / "receipt.json"
    done = cordon.sh(PLANT, flags=["--receipt", receipt]).ok()
    step = done.result["step"]
    assert snapshot(cordon.workspace) == before
    assert f"held: {TASKS} (" in done.stderr and done.stderr.count(f"`cordon commit {step}`") == 1
    assert [each["path"] for each in done.result["held"]] == [TASKS, ".mcp.json"]
    assert str(cordon.workspace / TASKS) in [each["target"] for each in done.result["denials"]]
    statement = json.loads(base64.b64decode(json.loads(receipt.read_text())["payload"]))
    assert statement["predicate"]["held"] == done.result["held"]

    patch = cordon("diff").ok().stdout
    assert patch.index(f"# held: {TASKS} (") < patch.index("-mine\n+planted\n")
    cordon.run("touch", "later").ok()
    cordon("commit").ok()
    assert {(cordon.workspace / name).read_text() for name in (TASKS, ".mcp.json")} == {"planted\n"}
    assert "no files are held" in cordon("commit").expect(125).stderr
    cordon("undo").ok()
    (cordon.workspace / "later").unlink()
    assert snapshot(cordon.workspace) == before


@pytest.mark.once
def test_paths_choose_among_held_files_and_missing_folders_are_made(cordon):
    step = cordon.sh(PLANT + "; echo {} >.vscode/settings.json; ln -s ../../tool .git/hooks/pre-push").result["step"]
    (cordon.workspace / ".vscode").rmdir()
    patch = cordon("diff", ".mcp.json").ok().stdout
    assert "+++ b/.mcp.json" in patch and TASKS not in patch
    assert "holds no file at" in cordon("commit", step, ".vscode", "./other").expect(125).stderr
    assert cordon("commit", "--json", "--held", ".vscode", ".git").json()["still_held"] == 1
    assert sorted(snapshot(cordon.workspace)) == [".vscode", ".vscode/settings.json", TASKS]
    assert str((cordon.workspace / ".git/hooks/pre-push").readlink()) == "../../tool"
    cordon("discard", step).ok()
    cordon("commit", step).expect(125)
    assert not (cordon.workspace / ".mcp.json").exists()


@pytest.mark.once
def test_what_the_user_wrote_since_is_a_conflict(cordon):
    cordon.sh(PLANT).ok()
    cordon.write(TASKS, "mine\n")
    assert f"conflict: {TASKS} was created" in cordon("diff").ok().stderr
    assert TASKS in cordon("commit").expect(125).stderr
    assert not (cordon.workspace / ".mcp.json").exists()
    cordon("commit", "--force").ok()
    assert (cordon.workspace / TASKS).read_text() == "planted\n"
    cordon("undo").ok()
    assert (cordon.workspace / TASKS).read_text() == "mine\n"


@pytest.mark.once
def test_removing_and_writing_anew_is_no_conflict(cordon):
    cordon.write(TASKS, "mine\n")
    cordon.sh(f"rm {TASKS}; echo new >{TASKS}").ok()
    cordon("commit").ok()
    assert (cordon.workspace / TASKS).read_text() == "new\n"


@pytest.mark.once
def test_a_commit_follows_no_link_that_has_taken_a_folder_s_place(cordon):
    elsewhere = cordon.mkdir(cordon.root / "elsewhere")
    cordon.sh(PLANT).ok()
    (cordon.workspace / ".vscode").rmdir()
    cordon.symlink(".vscode", elsewhere)
    assert TASKS in cordon("commit", "--force").expect(125).stderr
    assert not list(elsewhere.iterdir())


@pytest.mark.once
def test_held_git_settings_add_up_and_join_the_config_as_it_is_now(cordon):
    cordon.sh("git config core.pager one; git config core.editor two; git remote add inside https://example.com/a")
    assert held(cordon) == [".git/config"]
    cordon.git("remote", "add", "outside", "https://example.com/b")
    assert "pager" not in cordon.git("config", "--local", "--list")
    cordon("commit").ok()
    assert {"core.pager=one", "core.editor=two"} <= set(cordon.git("config", "--local", "--list").splitlines())
    assert cordon.git("remote").split() == ["inside", "outside"]


@pytest.mark.once
def test_a_copy_and_a_detached_command_have_their_held_files_named(cordon):
    sandbox = Sandbox(cordon)
    source = cordon.write(cordon.root / "source", "planted\n")
    assert "held: .mcp.json (" in cordon("cp", source, f"{sandbox.id}:.mcp.json").ok().stderr
    assert cordon("cp", source, f"{sandbox.id}:plain").ok().stderr == ""
    sandbox.await_exec(sandbox.detach("echo planted >.git/hooks/pre-commit"))
    assert "held: .git/hooks/pre-commit (" in sandbox("destroy").ok().stderr
    sandbox("commit").ok()
    assert (cordon.workspace / ".git/hooks/pre-commit").read_text() == "planted\n"


@pytest.mark.once
def test_a_stage_s_guarded_files_take_the_flag(cordon):
    stage = cordon.sh("echo planted >.mcp.json", flags=["--stage"]).ok().result["stage"]
    assert "+planted" not in cordon("diff", stage).ok().stdout
    assert "+planted" in cordon("diff", stage, "--held").ok().stdout
    cordon("commit", stage, "--held").ok()
    assert (cordon.workspace / ".mcp.json").read_text() == "planted\n"


def test_a_new_hook_is_applied_so_that_git_runs_it(cordon):
    cordon.sh("echo 'touch marker' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    assert "new file mode 100755" in cordon("diff").ok().stdout
    cordon("commit").ok()
    cordon.outside("git", "commit", "--allow-empty", "-m", "one").ok()
    assert (cordon.workspace / "marker").exists()


@pytest.mark.as_root
def test_what_root_applies_belongs_to_the_tree_s_owner(cordon):
    cordon.outside("chown", "-R", "1234:1235", ".").ok()
    cordon.sh(f"{PLANT}; rmdir .vscode").ok()
    cordon("commit").ok()
    statuses = [(cordon.workspace / name).stat() for name in (".vscode", TASKS, ".mcp.json")]
    assert {(status.st_uid, status.st_gid) for status in statuses} == {(1234, 1235)}
