"""Everyday git works in a guarded workspace as it does outside, and the host sees the result."""

import pytest

from support.build import need_program

TASKS = ".vscode/tasks.json"


def commit(cordon, message, cwd=None):
    cordon.git("add", "-A", cwd=cwd)
    cordon.git("commit", "-qm", message, cwd=cwd)


def work(cordon, script, *arguments, **options):
    """Runs a script that must neither fail nor have anything held or refused, and returns its output."""
    done = cordon.sh(f"set -e\n{script}", *arguments, **options).ok()
    assert (done.result.get("held", []), done.result["denials"]) == ([], []), done
    assert "error" not in done.stderr and "warning" not in done.stderr, done
    return done.stdout


def assert_clean(cordon, cwd=None):
    assert cordon.git("status", "--porcelain", cwd=cwd) == ""


@pytest.fixture
def project(cordon):
    """Two branches of the user's, which differ in a guarded file."""
    cordon.write(TASKS, "first\n")
    cordon.write("notes.txt", "notes\n")
    cordon.write(".gitignore", "/scratch/\n")
    commit(cordon, "first")
    cordon.git("switch", "-qc", "topic")
    cordon.write(TASKS, "second\n")
    commit(cordon, "second")
    cordon.git("switch", "-q", "main")
    return cordon.workspace


@pytest.fixture
def remote(cordon, project):
    path = cordon.root / "remote.git"
    cordon.git("clone", "-q", "--bare", ".", path)
    cordon.flags += ["--write", path]
    return path


def test_remotes_and_upstreams_are_set(cordon, project, remote):
    cordon.git("branch", "-qD", "topic")
    cordon.git("branch", "-q", "kept", "topic", cwd=remote)
    script = """
        git remote add origin "$1"; git remote add other https://example.com/other.git
        git remote set-url other git@example.com:other.git; git remote rename other mirror
        git fetch -q origin
        git switch -qc feature; echo more >>notes.txt; git commit -qam more; git push -qu origin feature
        git branch -m feature renamed
        git branch -q --track tracking origin/kept; git branch -q --unset-upstream tracking
        git config user.name Another; git config pull.rebase true; git pull -q"""
    work(cordon, script, remote)
    assert cordon.git("rev-parse", "--abbrev-ref", "renamed@{upstream}") == "origin/feature\n"
    assert cordon.git("rev-parse", "feature", cwd=remote) == cordon.git("rev-parse", "renamed")
    assert cordon.git("remote", "get-url", "mirror") == "git@example.com:other.git\n"
    assert cordon.git("config", "user.name") == "Another\n"
    work(cordon, "git remote remove mirror")
    assert cordon.git("remote") == "origin\n"


def test_a_switch_to_a_remote_branch_tracks_it(cordon, project, remote):
    cordon.git("remote", "add", "origin", remote)
    cordon.git("fetch", "-q", "origin")
    cordon.git("branch", "-qD", "topic")
    work(cordon, "git switch -q topic")
    assert cordon.git("rev-parse", "--abbrev-ref", "@{upstream}") == "origin/topic\n"
    assert (project / TASKS).read_text() == "second\n"
    assert_clean(cordon)


def test_a_clone_in_a_subfolder_fetches_and_switches(cordon, project, remote):
    work(cordon, 'git clone -q . scratch/local; git clone -q "file://$1" scratch/far', remote)
    work(cordon, "cd scratch/far; git fetch -q ../local main:copy; git switch -q topic")
    for name, text in (("local", "first\n"), ("far", "second\n")):
        assert (project / "scratch" / name / TASKS).read_text() == text
        assert_clean(cordon, project / "scratch" / name)
        cordon.git("fsck", cwd=project / "scratch" / name)


def test_work_trees_are_added_moved_and_removed(cordon, project):
    work(cordon, "git worktree add -q scratch/one topic; git worktree move scratch/one scratch/two")
    assert (project / "scratch/two" / TASKS).read_text() == "second\n"
    assert_clean(cordon, project / "scratch/two")
    work(cordon, "git -C scratch/two switch -q --detach main; git worktree remove scratch/two; git worktree prune")
    assert len(cordon.git("worktree", "list").splitlines()) == 1


def test_a_linked_work_tree_as_the_workspace_switches(cordon, project):
    linked = cordon.root / "linked"
    cordon.git("worktree", "add", "-q", "--detach", linked)
    work(cordon, "git switch -q topic", cwd=linked)
    assert (linked / TASKS).read_text() == "second\n"
    assert_clean(cordon, linked)


def test_a_submodule_is_checked_out_with_its_guarded_files(cordon, project):
    library = cordon.mkdir(cordon.root / "library")
    cordon.git("init", "-q", cwd=library)
    cordon.write(library / ".mcp.json", "the library's\n")
    commit(cordon, "library", library)
    cordon.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "parts/library")
    commit(cordon, "with a submodule")
    fresh = cordon.root / "fresh"
    cordon.git("clone", "-q", ".", fresh)
    options = {"cwd": fresh, "flags": ["--read", library]}
    work(cordon, "git -c protocol.file.allow=always submodule -q update --init", **options)
    assert (fresh / "parts/library/.mcp.json").read_text() == "the library's\n"
    assert_clean(cordon, fresh)
    work(cordon, "git submodule -q sync; git submodule -q deinit --all; git submodule -q update --init", **options)
    assert (fresh / "parts/library/.mcp.json").exists()
    assert_clean(cordon, fresh)


def test_rebase_merge_stash_bisect_and_gc_leave_a_clean_tree(cordon, project):
    cordon.write(TASKS, "not committed\n")
    work(cordon, "git stash -q")
    script = """
        git switch -qc mine; echo more >>notes.txt; git commit -qam mine; git rebase -q topic; cat $1
        git reset -q --hard main; cat $1; git cherry-pick topic >/dev/null; cat $1
        git revert --no-edit HEAD >/dev/null; git restore -s topic $1; cat $1; git restore $1
        git gc -q --prune=now; git switch -q main; git merge -q topic
        git bisect start mine main~ >/dev/null; git bisect reset >/dev/null 2>&1; git reset -q --hard main~"""
    assert work(cordon, script, TASKS) == "second\nfirst\nsecond\nsecond\n"
    assert_clean(cordon)
    work(cordon, "git stash pop -q")
    assert (project / TASKS).read_text() == "not committed\n"
    cordon.git("fsck")


def test_an_older_stash_of_the_users_comes_back(cordon, project):
    for text in ("older\n", "newer\n"):
        cordon.write(TASKS, text)
        cordon.git("stash", "-q")
    work(cordon, "git stash pop -q 'stash@{1}'")
    assert (project / TASKS).read_text() == "older\n"


def test_switching_between_all_kinds_of_difference_needs_no_refresh(cordon, project):
    cordon.write(".claude/settings.json", "removed later\n")
    cordon.write(".husky/pre-commit", "true\n")
    cordon.write(".mcp.json", "a file at first\n")
    commit(cordon, "before")
    cordon.git("switch", "-qc", "after")
    cordon.git("rm", "-q", ".claude/settings.json", ".mcp.json")
    cordon.write(TASKS, "changed\n" * 10000)
    cordon.write(".vscode/settings.json", "")
    cordon.write(".husky/pre-commit", "true\n", mode=0o755)
    cordon.write(".husky/pre-push", "true\n", mode=0o755)
    cordon.write(".vscode/mcp.json", "added\n")
    cordon.symlink(".mcp.json", ".vscode/mcp.json")
    commit(cordon, "after")
    cordon.git("switch", "-q", "main")
    for branch in ("after", "main"):
        work(cordon, "git switch -q $1; git diff-index --exit-code HEAD", branch)
        cordon.git("diff-index", "--exit-code", "HEAD")
        assert_clean(cordon)
        assert (project / ".mcp.json").is_symlink() == (branch == "after")


@pytest.mark.parametrize("how", ["autocrlf", "attribute"])
def test_converted_line_ends_are_no_new_contents(cordon, project, how):
    if how == "autocrlf":
        cordon.git("config", "core.autocrlf", "true")
    else:
        cordon.write(".git/info/attributes", "*.json text eol=crlf\n")
    work(cordon, "git switch -q topic")
    assert (project / TASKS).read_bytes() == b"second\r\n"
    assert_clean(cordon)


def test_a_new_repository_gets_the_hooks_of_the_users_template(cordon, project):
    hook = cordon.write(cordon.home / "template/hooks/pre-commit", "#!/bin/sh\ntrue\n", mode=0o755)
    cordon.git("config", "--global", "init.templateDir", "~/template")
    work(cordon, "git init -q scratch/new")
    made = project / "scratch/new/.git/hooks/pre-commit"
    assert (made.read_text(), made.stat().st_mode & 0o100) == (hook.read_text(), 0o100)
    assert cordon.sh('cp "$1" "${1%/*}/post-commit"', made).result["held"]


def test_lfs_is_installed_tracks_pushes_and_clones(cordon, project, remote):
    need_program("git-lfs")
    script = """
        git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null
        head -c 100000 /dev/urandom >data.bin; git add -A; git commit -qm data
        git remote add origin "file://$1"; git push -qu origin main
        git clone -q "file://$1" scratch/copy; cd scratch/copy; git lfs install --local >/dev/null; git lfs pull"""
    work(cordon, script, remote)
    assert cordon.git("cat-file", "blob", "main:data.bin", cwd=remote).startswith("version https://git-lfs")
    assert (project / "scratch/copy/data.bin").read_bytes() == (project / "data.bin").read_bytes()
    assert "git lfs pre-push" in (project / ".git/hooks/pre-push").read_text()
    assert_clean(cordon)


def test_a_guarded_file_that_lfs_keeps_is_known(cordon, project):
    need_program("git-lfs")
    cordon.git("lfs", "install")
    cordon.git("switch", "-qc", "large")
    cordon.git("lfs", "track", ".mcp.json")
    cordon.write(".mcp.json", "large\n")
    commit(cordon, "large")
    cordon.git("switch", "-q", "main")
    work(cordon, "git switch -q large")
    assert (project / ".mcp.json").read_text() == "large\n"


def test_a_package_with_guarded_files_unpacks_in_a_dependency_folder(cordon, project):
    script = "mkdir -p $1; git archive topic | tar -xC $1"
    for folder in ("node_modules/package", "vendor/package", ".venv/lib/package", "target/package"):
        work(cordon, script, folder)
        assert (project / folder / TASKS).read_text() == "second\n"
