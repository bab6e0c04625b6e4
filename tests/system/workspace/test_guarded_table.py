"""Files that tools on the host obey are held, in a live workspace and in a stage: the table, and what adds to it."""

import re
from pathlib import Path

import pytest

from support.git import newest_git_folder
from support.runner import SYSTEM_PATH
from support.stages import changes, commit_all, stage, waiting

each_way = pytest.mark.parametrize("staged", [False, True], ids=["live", "staged"])

TABLE = Path(__file__).parents[3] / "src/workspace/guard/table_rows.c"
PLANT = 'for path; do mkdir -p "$(dirname "$path")"; echo planted >"$path"; done'


def examples():
    patterns = re.findall(r'^    \{ "([^"]+)", ', TABLE.read_text(), re.MULTILINE)
    assert len(patterns) > 90
    return [pattern.replace("*", "x") + "file" * pattern.endswith("/") for pattern in patterns]


def attempt(cordon, staged, script, *arguments, flags=()):
    """Runs a script, and commits its stage. Returns all that Cordon said, and the command that applies what is held."""
    if not staged:
        done = cordon.sh(script, *arguments, flags=flags)
        return done.stderr, ["commit", done.result["step"]]
    stage_id = stage(cordon, f"set +e; {script}; true", *arguments, flags=flags)
    return cordon("commit", stage_id).ok().stderr, ["commit", stage_id, "--held"]


def present(cordon, paths):
    return [path for path in paths if (cordon.workspace / path).exists()]


@pytest.mark.once
@each_way
def test_every_file_of_the_table_is_held_and_then_applied_by_one_command(cordon, staged):
    paths = examples()
    paths = [*paths[::2], *(f"sub/folder/{path}" for path in paths[1::2])]
    script = """mkdir -p $(dirname "$@"); for path; do echo planted >$path; done"""
    _, apply = attempt(cordon, staged, script, *paths, "package.json", "AGENTS.md")
    assert present(cordon, [*paths, "package.json", "AGENTS.md"]) == ["package.json", "AGENTS.md"]
    cordon(*apply).ok()
    assert {(cordon.workspace / path).read_text() for path in paths} == {"planted\n"}
    assert waiting(cordon) == []


@each_way
def test_a_held_file_is_named_with_its_reason_and_the_command(cordon, staged):
    tasks = cordon.write(".vscode/tasks.json", "mine\n")
    said, apply = attempt(cordon, staged, PLANT, ".vscode/tasks.json", ".mcp.json")
    assert tasks.read_text() == "mine\n"
    assert ".vscode/tasks.json" in said and "VS Code runs its tasks" in said and "cordon commit" in said
    assert "+planted" in cordon("diff", *apply[1:]).ok().stdout
    cordon(*apply, ".vscode/tasks.json").ok()
    assert tasks.read_text() == "planted\n" and present(cordon, [".mcp.json"]) == []


@pytest.mark.once
@each_way
def test_a_link_or_a_moved_folder_does_not_get_round_the_table(cordon, staged):
    script = f"{PLANT}; ln -s a .vscode; mv b .claude; mv node_modules/c c"
    attempt(cordon, staged, script, "a/tasks.json", "b/settings.json", "node_modules/c/.mcp.json")
    assert present(cordon, ["a/tasks.json", ".vscode", ".claude/settings.json", "c/.mcp.json"]) == ["a/tasks.json"]


@pytest.mark.once
@each_way
def test_packages_that_carry_such_files_unpack(cordon, staged):
    carried = [".vscode/tasks.json", ".claude/settings.local.json", ".husky/pre-commit", ".envrc"]
    for name in carried:
        cordon.write(cordon.root / "package" / name, "theirs\n")
    cordon.outside("tar", "cf", "package.tar", "-C", cordon.root / "package", ".").ok()
    folders = ["node_modules/a", "web/vendor/a", ".venv/lib/a", "env/lib/site-packages/a", "target/package/a"]
    script = "for to; do mkdir -p $to.part; tar xf package.tar -C $to.part; mv $to.part $to; done"
    said, _ = attempt(cordon, staged, script, *folders)
    paths = [f"{folder}/{name}" for folder in folders for name in carried]
    assert present(cordon, paths) == paths and "held" not in said and waiting(cordon) == []


@pytest.mark.once
@each_way
def test_unprotect_lifts_the_table(cordon, staged):
    paths = [".vscode/tasks.json", ".mcp.json"]
    attempt(cordon, staged, PLANT, *paths, flags=["--unprotect", ".vscode"])
    assert present(cordon, paths) == [".vscode/tasks.json"]


# The deployment config.


@pytest.mark.once
@each_way
def test_the_config_adds_to_the_table(cordon, staged):
    cordon.config('\ufeffguarded_files:\r\n  - "*.rc"\r\n  - ./tools/hooks/\r\n')
    held = ["a.rc", "sub/B.RC", "tools/hooks/start"]
    _, apply = attempt(cordon, staged, PLANT, *held, "tools/other")
    assert present(cordon, [*held, "tools/other"]) == ["tools/other"]
    cordon(*apply).ok()
    assert present(cordon, held) == held


@pytest.mark.once
@pytest.mark.parametrize("pattern", ["!.envrc", "../a", "~/a", "[a", "/", "tools\\hooks"])
def test_a_pattern_that_would_guard_nothing_is_refused(cordon, pattern):
    cordon.config(f"guarded_files: ['{pattern}']\n")
    said = cordon.run("true").expect(125).stderr
    assert "config.yaml:1" in said and "guarded_files" in said


# The user's own git config.

MONITOR = '[core]\\nfsmonitor = "touch marker; false"\\n'
HOOK = "#!/bin/sh\\ntouch marker\\n"
HOME_CASES = {
    "a link": ("mv ~/.gitconfig d/config; ln -s $PWD/d/config ~/.gitconfig", "d/config", MONITOR),
    "a missing folder behind a link": ("ln -s $PWD/d ~/.config", "d/git/config", MONITOR),
    "a missing include": ("git config --global include.path $PWD/d/more", "d/more", MONITOR),
    "an include's include, on a condition": (
        "git config --global includeIf.onbranch:main.path ~/more; git config -f ~/more include.path $PWD/d/most",
        "d/most",
        MONITOR,
    ),
    "a hooks folder": ("git config --global core.hooksPath $PWD/d", "d/pre-commit", HOOK),
    "a hooks folder that an include names": (
        "git config --global include.path ~/more; git config -f ~/more core.hooksPath $PWD/d",
        "d/pre-commit",
        HOOK,
    ),
    "a relative hooks folder": ("git config --global core.hooksPath d/checks", "d/checks/pre-commit", HOOK),
    "a linked hook": (
        "mkdir ~/hooks; ln -s $PWD/d/check ~/hooks/pre-commit; git config --global core.hooksPath '~/hooks'",
        "d/check",
        HOOK,
    ),
    "a program": ('git config --global core.fsmonitor "sh $PWD/d/monitor"', "d/monitor", HOOK),
}


def marks(cordon):
    cordon.outside("sh", "-c", "git status; git commit --allow-empty -m next").ok()
    return (cordon.workspace / "marker").exists()


@pytest.mark.once
@each_way
@pytest.mark.parametrize("case", HOME_CASES)
def test_what_the_users_git_config_leads_to_is_held(cordon, staged, case):
    set_up, path, text = HOME_CASES[case]
    cordon.outside("sh", "-ec", f"mkdir d; {set_up}").ok()
    script = 'mkdir -p "$(dirname $1)"; printf "$2" >>$1; chmod +x $1'
    attempt(cordon, staged, script, path, text)
    assert not marks(cordon)
    cordon.outside("sh", "-c", script, "sh", path, text).ok()
    assert marks(cordon)


@pytest.mark.once
@each_way
def test_a_harmless_change_to_the_users_linked_git_config_goes_through(cordon, staged):
    cordon.outside("sh", "-ec", "mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig").ok()
    attempt(cordon, staged, "git config -f gitconfig pull.rebase true")
    assert cordon.git("config", "pull.rebase") == "true\n"


# The settings that git writes by itself.

SETTING_COMMANDS = """
    git init -q --bare --shared far.git; git -C far.git config uploadpack.allowFilter true
    git remote add -t main --tags one https://example.com/a.git; git remote rename one far
    git remote set-url far file://$PWD/far.git; git push -qu far main; git branch -m main trunk
    for how in --bare --mirror --depth=1 --filter=blob:none --sparse --recurse-submodules --no-tags; do
        git clone -q -b main $how file://$PWD/far.git copy$how
    done
    git init -q --object-format=sha256 long
    git sparse-checkout set --sparse-index a; git sparse-checkout disable
    git maintenance register --config-file /tmp/list; git gc -q; git remote remove far
"""


def check_nothing_is_held(cordon, staged, commands):
    commit_all(cordon)
    said, _ = attempt(cordon, staged, f"set -e; {commands}\ntouch done")
    assert present(cordon, ["done"]) and "held" not in said, said
    assert cordon.git("config", "maintenance.strategy") == "incremental\n"


@pytest.mark.once
@each_way
def test_no_setting_of_gits_own_is_held(cordon, staged):
    check_nothing_is_held(cordon, staged, SETTING_COMMANDS)


@pytest.mark.as_root
@each_way
def test_no_setting_of_the_newest_gits_is_held(cordon, staged):
    """Only its owner can reach the cache that holds it. It was installed under another name, which it remembers."""
    cordon.env["PATH"] = f"{newest_git_folder()}:{SYSTEM_PATH}"
    cordon.flags += ["--env", f"GIT_EXEC_PATH={newest_git_folder().parent}/libexec/git-core"]
    newer = "git init -q --ref-format=reftable table; git worktree add -q --relative-paths tree"
    check_nothing_is_held(cordon, staged, SETTING_COMMANDS + newer)


# Git in a stage.


@pytest.mark.once
def test_gits_ordinary_work_comes_through_a_stage_whole(cordon):
    commit_all(cordon)
    script = """git init -q --bare far.git; git remote add origin $PWD/far.git; git push -qu origin main
                git clone -q far.git -b main copy; git worktree add -q tree
                git -c protocol.file.allow=always submodule add -q -b main $PWD/far.git module"""
    stage_id = stage(cordon, script)
    assert changes(cordon, stage_id, "held_back") == {}
    cordon("commit", stage_id).ok()
    assert cordon.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/main\n"
    for folder in ("copy", "tree", "module"):
        assert cordon.git("-C", folder, "rev-parse", "--show-toplevel") == f"{cordon.workspace / folder}\n"
    cordon("commit", stage(cordon, "git worktree remove tree")).ok()
    assert len(cordon.git("worktree", "list").splitlines()) == 1 and waiting(cordon) == []


STAGED_PLANTS = {
    "a key among harmless ones": "git remote add a ../a; git config core.fsmonitor 'touch marker; false'",
    "a hook": 'printf "$1" >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit',
    "the repository's hooks folder": 'mkdir checks; printf "$1" >checks/pre-commit; chmod +x checks/pre-commit',
}


@pytest.mark.once
@pytest.mark.parametrize("case", STAGED_PLANTS)
def test_what_git_would_run_waits_in_the_stage(cordon, case):
    if "folder" in case:
        cordon.git("config", "core.hooksPath", "checks")
    _, apply = attempt(cordon, True, STAGED_PLANTS[case], HOOK)
    assert not marks(cordon) and "touch marker" in cordon("diff", *apply[1:]).ok().stdout
    cordon(*apply).ok()
    assert marks(cordon)


@pytest.mark.once
def test_a_staged_worktree_does_not_turn_its_files_into_hooks(cordon):
    commit_all(cordon)
    cordon.git("config", "core.hooksPath", "checks")
    script = 'git worktree add -q tree; cd tree; mkdir checks; printf "$1" >checks/pre-commit; chmod +x checks/*'
    _, apply = attempt(cordon, True, script, HOOK)
    commit = ["-C", "tree", "commit", "--allow-empty", "-m", "next"]
    cordon.git(*commit)
    assert present(cordon, ["tree/marker"]) == []
    cordon(*apply).ok()
    cordon.git(*commit)
    assert present(cordon, ["tree/marker"])


@pytest.mark.once
def test_a_staged_repository_does_not_turn_earlier_files_into_hooks(cordon):
    cordon.git("config", "--global", "core.hooksPath", "checks")
    cordon.write("sub/checks/pre-commit", HOOK.replace("\\n", "\n"), 0o755)
    attempt(cordon, True, "git init -q sub; git init -q other")
    assert present(cordon, ["sub/.git", "other/.git/config"]) == ["other/.git/config"]


@pytest.mark.once
def test_a_worktree_is_not_completed_around_a_config_planted_earlier(cordon):
    commit_all(cordon)
    cordon.write(".git/worktrees/tree/config.worktree", MONITOR.replace("\\n", "\n"))
    script = "cd .git/worktrees/tree; cp ../../HEAD .; echo ../.. >commondir"
    assert set(changes(cordon, stage(cordon, script), "held_back")) == {
        ".git/worktrees/tree/HEAD",
        ".git/worktrees/tree/commondir",
    }


@pytest.mark.once
def test_a_stage_takes_what_the_users_history_had_and_not_what_it_committed_itself(cordon):
    for text in ("first", "second"):
        tasks = cordon.write(".vscode/tasks.json", text)
        commit_all(cordon, text)
    cordon("commit", stage(cordon, "git switch -q --detach HEAD~")).ok()
    assert tasks.read_text() == "first" and cordon.git("status", "--porcelain") == "" and waiting(cordon) == []
    stage_id = stage(cordon, "git switch -qc mine; echo planted >.vscode/tasks.json; git commit -qam planted")
    for _ in range(2):
        cordon("commit", stage_id).ok()
        assert tasks.read_text() == "first"
