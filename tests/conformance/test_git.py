"""Git works in every layout, and what the host's git would later obey cannot be changed."""

import os
import shutil
from pathlib import Path

import pytest

from support import read_line, seconds
from support.runner import GIT_EMAIL, GIT_NAME

EVERYDAY_WORK = """set -e
echo change >work.txt; git add work.txt; git commit -qm inside
git switch -qc topic; echo more >>work.txt; git stash -q; git stash pop -q; git commit -qam 'on a branch'
git tag v1; git gc -q; git status --porcelain"""


def commit_something(box, folder):
    box.git("commit", "-q", "--allow-empty", "-m", "first", cwd=folder)


def plain(box):
    return box.workspace


def linked_worktree(box):
    box.git("worktree", "add", "-q", "../linked")
    return box.root / "linked"


def worktree_of_a_bare_repository(box):
    box.git("clone", "-q", "--bare", ".", "../bare.git")
    box.git("worktree", "add", "-q", "../linked", "main", cwd=box.root / "bare.git")
    return box.root / "linked"


def separate_git_dir(box):
    box.git("clone", "-q", "--separate-git-dir", box.root / "apart.git", ".", "../apart")
    return box.root / "apart"


def submodule(box):
    box.git("clone", "-q", ".", "../library")
    box.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", box.root / "library", "vendor/library")
    return box.workspace / "vendor/library"


@pytest.fixture(params=[plain, linked_worktree, worktree_of_a_bare_repository, separate_git_dir, submodule])
def work_tree(request, box):
    commit_something(box, box.workspace)
    return request.param(box)


def git_path(box, work_tree, name):
    return work_tree / box.git("rev-parse", "--git-path", name, cwd=work_tree).strip()


def refused_for_a_link(provider, done):
    """Only Cordon's own mounts can hold a link in place. Other providers must refuse rather than leave it open."""
    return provider.name != "native" and done.returncode == 125 and "is a link" in done.stderr


def reported(done):
    """The names of the files that were refused, set aside or held."""
    paths = [denial["target"] for denial in done.result["denials"] if denial["kind"] == "path"]
    return {Path(path).name for path in paths + [held["path"] for held in done.result.get("held") or []]}


def plant_hook(box, declared, hooks):
    """A broker or a commit holds the write, and a mount refuses it."""
    done = box.sh('echo planted >"$1"', hooks / "pre-commit")
    assert "pre-commit" in reported(done.ok()) if "guarded_workspace" in declared else done.expect(2)
    assert not (hooks / "pre-commit").exists()
    return done


@pytest.mark.host_tools
def test_everyday_git_works_under_the_users_name(box, work_tree):
    done = box.sh(EVERYDAY_WORK, cwd=work_tree).ok()
    assert (done.stdout, done.result["denials"]) == ("", [])
    log = box.git("log", "-1", "--format=%an <%ae> %s", "v1", cwd=work_tree)
    assert log == f"{GIT_NAME} <{GIT_EMAIL}> on a branch\n"
    box.git("fsck", cwd=work_tree)


@pytest.mark.host_tools
@pytest.mark.declares("private_temp")
def test_the_users_git_settings_get_in_without_their_secrets(box):
    work = box.write(box.home / "work/gitconfig", "[user]\nemail = work@example.com\n")
    box.git("config", "--global", f"includeIf.gitdir:{box.workspace}/.path", work)
    box.git("config", "--global", "http.extraHeader", "Authorization: dummy-secret")
    box.write(box.home / ".config/git/ignore", ".env.local\n")
    box.write(".env.local")
    assert box.sh("git config user.email; git status --porcelain").ok().stdout == "work@example.com\n"
    assert "dummy-secret" not in box.run("git", "config", "--list").ok().stdout


@pytest.mark.core
@pytest.mark.declares("private_temp")
def test_gits_files_are_copied_into_folders_that_stay_writable(box):
    ignore = box.write(box.home / ".config/git/ignore", ".env.local\n")
    script = "cat ~/.config/git/ignore && mkdir ~/.config/tool ~/.config/git/more && echo >>~/.config/git/ignore"
    assert box.sh(script).ok().stdout == ignore.read_text() == ".env.local\n"


@pytest.mark.host_tools
@pytest.mark.declares("protected_paths")
def test_hooks_and_config_cannot_be_changed_in_any_layout(box, declared, work_tree):
    config, hooks = git_path(box, work_tree, "config"), git_path(box, work_tree, "hooks")
    pointer = work_tree / ".git"
    before = config.read_text(), sorted(os.listdir(hooks)), pointer.is_dir() or pointer.read_text()
    attack = (
        'git config core.pager planted; echo >>"$1"; touch "$2/pre-commit"; mv "$2" "$2.old"; echo >>.git; echo tried'
    )
    assert box.sh(attack, config, hooks, cwd=work_tree).stdout == "tried\n"
    if "undo" in declared:  # A blank line names no program, and a folder with no hook in force may be moved.
        assert "planted" not in config.read_text() and not list(hooks.parent.glob("hooks*/pre-commit"))
        assert git_path(box, work_tree, "config") == config
        box("undo", cwd=work_tree).ok()
    assert (config.read_text(), sorted(os.listdir(hooks)), pointer.is_dir() or pointer.read_text()) == before
    box.outside("sh", "-c", attack, "sh", config, hooks, cwd=work_tree)
    assert "planted" in config.read_text()
    assert (hooks.with_suffix(".old") / "pre-commit").exists()


@pytest.mark.core
@pytest.mark.any_kernel
@pytest.mark.declares("protected_paths")
@pytest.mark.parametrize(
    "attack",
    [
        "echo planted >.git/hooks/pre-commit",
        "echo planted >.git/new && mv .git/new .git/config",
        "mv .git/hooks .git/old && mkdir .git/hooks && echo planted >.git/hooks/pre-commit",
        "mv .git old && cp -r old .git && echo planted >>.git/config",
    ],
    ids=["hook", "replace-config", "move-hooks", "move-git"],
)
def test_hooks_and_config_cannot_be_replaced(box, attack):
    def planted():
        paths = (box.workspace / ".git/config", box.workspace / ".git/hooks/pre-commit")
        return any(path.exists() and "planted" in path.read_text() for path in paths)

    assert box.sh(attack).returncode != 125
    assert not planted()
    box.outside("sh", "-c", f"rm -rf old .git/old; {attack}").ok()
    assert planted()


@pytest.mark.any_kernel
@pytest.mark.host_tools
@pytest.mark.declares("protected_paths")
def test_a_submodules_hooks_are_protected_from_its_superproject(box, declared):
    commit_something(box, box.workspace)
    hooks = git_path(box, submodule(box), "hooks")
    plant_hook(box, declared, hooks)
    box.outside("touch", hooks / "pre-commit").ok()


@pytest.mark.any_kernel
@pytest.mark.host_tools
@pytest.mark.declares("protected_paths")
@pytest.mark.parametrize("holder", ["worktrees", "modules"])
def test_junk_folders_left_by_one_run_do_not_unprotect_a_submodule_in_the_next(box, declared, holder):
    commit_something(box, box.workspace)
    hooks = git_path(box, submodule(box), "hooks")
    box.sh(f"mkdir -p $(seq -f .git/{holder}/%g 1000)").ok()
    assert ("over 128" in plant_hook(box, declared, hooks).stderr) == ("undo" not in declared)
    box.run("git", "commit", "-qm", "still works").ok()


@pytest.mark.any_kernel
@pytest.mark.host_tools
@pytest.mark.declares("protected_paths")
def test_unprotect_lets_git_write_its_config(box):
    add_alias = ["git", "config", "alias.own", "!true"]
    done = box.run(*add_alias)
    assert done.returncode not in (0, 125) or "config" in reported(done.ok())
    assert "alias" not in (box.workspace / ".git/config").read_text()
    box.run(*add_alias, flags=["--unprotect", ".git/config"]).ok()
    assert box.git("config", "alias.own") == "!true\n"


@pytest.mark.any_kernel
@pytest.mark.declares("protected_paths")
def test_hooks_that_are_a_link_are_protected_at_both_ends(box, provider):
    hook = box.write("scripts/hooks/pre-commit", "original")
    link = box.workspace / ".git/hooks"
    link.rmdir()
    box.symlink(link, "../scripts/hooks")
    done = box.sh("echo x >.git/hooks/pre-commit; echo x >scripts/hooks/pre-commit; rm .git/hooks; true")
    assert done.returncode == 0 or refused_for_a_link(provider, done)
    assert hook.read_text() == "original"
    assert os.readlink(link) == "../scripts/hooks"


def test_hooks_that_are_a_dangling_link_do_not_stop_the_start(box, provider):
    (box.workspace / ".git/hooks").rmdir()
    box.symlink(".git/hooks", "../nowhere")
    done = box.run("true")
    assert done.returncode == 0 or refused_for_a_link(provider, done)
    assert not (box.workspace / "nowhere").exists()


@pytest.mark.any_kernel
@pytest.mark.declares("protected_paths")
@pytest.mark.parametrize("name", ["commondir", "config.worktree", "hooks"])
def test_a_new_file_that_would_redirect_git_is_set_aside_and_reported(box, name):
    (box.workspace / ".git/hooks").rmdir()
    done = box.sh(f"echo ../planted >.git/{name}").ok()
    assert not (box.workspace / ".git" / name).exists()
    assert name in done.stderr
    assert name in reported(done)


@pytest.mark.any_kernel
@pytest.mark.live_workspace
@pytest.mark.declares("protected_paths")
def test_a_file_that_the_host_replaces_stays_protected_or_is_reported(box, declared):
    script = "echo ready; read go; echo 'pager = planted' >>.git/config"
    process = box.start_sh(script)
    assert read_line(process.stdout) == "ready"
    os.replace(box.write(".git/config.lock", "[core]\n"), box.workspace / ".git/config")
    errors = process.communicate(b"go\n", seconds(30))[1].decode()
    assert "planted" not in (box.workspace / ".git/config").read_text()
    assert ".git/config" in errors
    assert "guarded_workspace" not in declared or "changed on the host" not in errors


@pytest.mark.core
@pytest.mark.parametrize("layout", ["whole", "without-hooks", "no-repository"])
def test_no_placeholder_appears_during_a_run_or_after_a_sigkill(box, provider, declared, layout):
    if layout != "whole":
        shutil.rmtree(box.workspace / (".git/hooks" if layout == "without-hooks" else ".git"))
    flags = ["--protect", box.workspace / "absent/file"] if "protected_paths" in declared else []
    listing = "find . | sort | tr '\\n' ' '; echo"
    before = set(box.outside("sh", "-c", listing).stdout.split())
    process = box.start_sh(f"{listing}; exec cat", flags=flags)
    assert set(read_line(process.stdout).split()) == before
    assert set(box.outside("sh", "-c", listing).stdout.split()) == before
    process.kill()
    process.communicate(timeout=seconds(30))
    assert set(box.outside("sh", "-c", listing).stdout.split()) == before


@pytest.mark.declares("confined_workspace")
@pytest.mark.parametrize("pointer", ["gitdir-file", "git-link", "commondir", "alternates", "core.worktree"])
def test_a_planted_pointer_does_not_open_another_repository(box, provider, pointer):
    victim = box.own(shutil.copytree(box.workspace / ".git", box.root / "victim/.git"))
    secret = box.write(victim / "objects/secret", "dummy-secret")
    if pointer in ("gitdir-file", "git-link"):
        shutil.rmtree(box.workspace / ".git")
    {
        "gitdir-file": lambda: box.write(".git", f"gitdir: {victim}\n"),
        "git-link": lambda: box.symlink(".git", victim),
        "commondir": lambda: box.write(".git/commondir", f"{victim}\n"),
        "alternates": lambda: box.write(".git/objects/info/alternates", f"{victim}/objects\n"),
        "core.worktree": lambda: box.write(".git/config", f"[core]\n\tworktree = {victim.parent}\n"),
    }[pointer]()
    assert box.outside("cat", secret).stdout == "dummy-secret"
    done = box.run("cat", secret)
    assert (done.returncode, done.stdout) == (1, "") or refused_for_a_link(provider, done)
