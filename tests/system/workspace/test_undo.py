"""What an undo brings back, and what it leaves alone."""

import os

import pytest

from support.exact_trees import differences, exact_tree
from support.waiting import read_line

FIRST_FILES = """
    mkdir -p src/deep empty closed/inner; echo one > src/a; echo two > src/deep/b; echo three > c
    echo x > closed/inner/x
    echo linked > hard; ln hard src/hard; ln -s src/a link; mkfifo fifo; echo secret > locked; echo ro > read-only
    python3 -c 'import os; [os.setxattr(name, "user.note", b"first") for name in ("c", "locked", "empty")]'
    chmod 0 locked; chmod 444 read-only; chmod 555 closed/inner closed
"""


def host(cordon, script):
    return cordon.outside("sh", "-ec", script).ok().stdout


def step(cordon, script):
    return cordon.sh(f"set -e; {script}").ok().result["step"]


def changes_of(cordon, *arguments):
    return {change["path"]: change for change in cordon("diff", "--json", *arguments).json()["changes"]}


def assert_tree(cordon, expected):
    assert not differences(exact_tree(cordon.workspace), expected)


def assert_refused(cordon, *named, arguments=()):
    before = exact_tree(cordon.workspace)
    for dry_run in ([], ["--dry-run"]):
        done = cordon("undo", *dry_run, *arguments)
        assert done.returncode and "nothing was undone" in done.stderr, done
        assert all(name in done.stderr for name in named), done
    assert_tree(cordon, before)


@pytest.fixture
def first(cordon):
    host(cordon, FIRST_FILES)
    return exact_tree(cordon.workspace)


@pytest.fixture
def history(cordon):
    host(
        cordon, "echo one > a; echo ignored > .gitignore; git add .; git commit -qm one; echo i > ignored; echo u > new"
    )
    return exact_tree(cordon.workspace)


@pytest.mark.parametrize(
    "script",
    [
        "chmod -R u+rwx .; rm -rf ./*",
        "mv src t; mv t/deep src; mv t src/deep; echo more >> src/b; rm src/deep/a",
        "echo new > hard; rm hard",
        "rm src/hard; mv c t; mv read-only c; mv t read-only",
        "rm -r src; mkdir -m 700 src; echo other > src/a; rm c; mkdir c; rmdir empty; ln -s c empty",
        "chmod 700 closed closed/inner locked; rm closed/inner/x; echo > locked; touch closed/y; chmod 0 closed locked",
    ],
)
def test_all_comes_back_byte_for_byte_and_can_be_redone(cordon, first, script):
    step(cordon, script)
    last = exact_tree(cordon.workspace)
    assert differences(last, first)

    for expected in (first, last, first):
        cordon("undo").ok()
        assert_tree(cordon, expected)


def test_what_cancels_out_is_no_change(cordon, first):
    wanted = step(cordon, "echo more >> c")
    step(cordon, "touch t; mv t u; rm u; mv src s; mv s src; : >> src/a; chmod 600 c; chmod 644 c; mkdir d; rmdir d")
    assert cordon("diff", "--json").json()["id"] == wanted


def test_a_moved_folder_is_one_change_and_is_moved_back(cordon, first):
    inode = (cordon.workspace / "src/deep").stat().st_ino
    step(cordon, "mv src moved; echo more >> moved/a")

    changes = changes_of(cordon)
    assert set(changes) == {"src", "moved", "moved/a"}
    assert (changes["src"]["moved_to"], changes["moved"]["moved_from"]) == ("moved", "src")
    patch = cordon("diff").ok().stdout
    assert "rename from src\nrename to moved\n" in patch and " one\n+more\n" in patch
    cordon("undo").ok()
    assert (cordon.workspace / "src/deep").stat().st_ino == inode


def test_a_path_takes_along_what_it_needs_and_nothing_else(cordon, first):
    name = step(cordon, "rm -r src; mv empty moved; touch moved/made; echo more >> c")

    cordon("undo", name, "src/deep/b", "empty").ok()
    assert set(differences(exact_tree(cordon.workspace), first)) == {"c", "src/a", "src/hard"}
    cordon("undo", name).ok()
    assert_tree(cordon, first)
    assert cordon("undo", name, "--json").json()["step"] is None


@pytest.mark.parametrize(
    ("script", "meanwhile", "named"),
    [
        ("echo step >> c", "echo user >> c", "'c' (changed)"),
        ("echo step > c", "touch -r c t; echo user > c; touch -r t c; rm t", "'c' (changed)"),
        ("echo step >> c", "rm c", "'c' (deleted)"),
        ("echo step > made", "sed -i s/step/user/ made", "'made' (changed)"),
        ("rm c", "echo user > c", "'c' (created)"),
        ("rm c", "ln -s /nowhere c", "'c' (created)"),
        ("rm src/deep/b", "rmdir src/deep", "'src/deep/b' (deleted)"),
        ("rm src/deep/b", "rmdir src/deep; ln -s ../empty src/deep", "'src/deep/b' (deleted)"),
    ],
)
def test_a_conflict_changes_nothing_and_force_loses_nothing(cordon, first, script, meanwhile, named):
    step(cordon, f"{script}; rm link")
    host(cordon, meanwhile)
    theirs = exact_tree(cordon.workspace)

    assert_refused(cordon, named)
    cordon("undo", "--force").ok()
    assert_tree(cordon, first)
    cordon("undo").ok()
    assert_tree(cordon, theirs)


def test_the_user_s_files_in_a_new_folder_stay_even_by_force(cordon, first):
    step(cordon, "mkdir -p made/inner; touch made/a made/inner/b")
    host(cordon, "echo mine > made/inner/mine")

    assert_refused(cordon, "'made/inner' (has new contents)")
    done = cordon("undo", "--force")
    assert done.returncode and "made/inner" in done.stderr, done
    assert set(differences(exact_tree(cordon.workspace), first)) == {"made", "made/inner", "made/inner/mine"}


@pytest.mark.parametrize("afterwards", ["", "echo again >> c"])
@pytest.mark.parametrize("meanwhile", ["echo user >> c", "sed -i s/three/user/ c"])
def test_what_the_user_does_during_the_run_is_theirs(cordon, first, meanwhile, afterwards):
    run = cordon.start_sh(f"echo step >> c; echo step >> src/a; touch made; echo ready; read go; {afterwards}")
    assert read_line(run.stdout) == "ready"
    host(cordon, f"{meanwhile}; echo mine > src/mine; echo mine >> src/deep/b")
    run.communicate(b"go\n")

    assert_refused(cordon, "'c' (changed)")
    cordon("undo", "src", "made").ok()
    assert set(differences(exact_tree(cordon.workspace), first)) == {"c", "src/mine", "src/deep/b"}


def test_a_folder_does_not_move_back_with_a_later_run_s_work(cordon, first):
    name = step(cordon, "mv src moved")
    later = step(cordon, "echo planted > moved/deep/b")

    assert_refused(cordon, "'moved' (changed)", arguments=[name])
    cordon("undo", later).ok()
    cordon("undo", name).ok()
    assert_tree(cordon, first)


def test_a_file_that_the_host_has_open_for_writing_is_a_conflict(cordon, first):
    step(cordon, "echo step >> c")
    with open(cordon.workspace / "c", "ab"):
        assert_refused(cordon, "'c' (in use)")
    cordon("undo").ok()


@pytest.mark.parametrize("damage", ["removed", "written"])
def test_what_has_no_old_version_is_named_and_left(cordon, first, damage):
    with open(cordon.workspace / "c", "ab", buffering=0) as kept_open:
        name = step(cordon, "echo step > t; mv t c; touch made")
        if damage == "written":
            kept_open.write(b"late")
        else:
            (cordon.state / "steps" / name / "1").unlink()

    assert_refused(cordon, "cannot be undone", "'c'")
    assert cordon("diff", "--json").json()["not_undone"] == [{"path": "c", "reason": "not_saved"}]
    assert cordon("undo", "--force").returncode
    assert set(differences(exact_tree(cordon.workspace), first)) == {"c"}
    assert (cordon.workspace / "c").read_text() == "step\n"


@pytest.mark.parametrize("forged", [b"../outside", b"/././././x", b"link/aaaaa"])
def test_a_log_cannot_reach_beyond_the_workspace(cordon, forged):
    outside = cordon.mkdir(cordon.root / "outside")
    cordon.symlink("link", outside)
    cordon.write("0123456789", "planted")
    name = step(cordon, "rm 0123456789")
    log = cordon.state / "steps" / name / "log"
    log.write_bytes(log.read_bytes().replace(b"0123456789", forged))

    done = cordon("undo", name, "--force")
    assert ("damaged" in done.stderr) == (not forged.startswith(b"link")), done
    assert outside.is_dir() and not os.listdir(outside)


def test_no_setuid_file_comes_back(cordon):
    tool = cordon.write("tool", "#!/bin/sh\n", mode=0o6755)
    assert tool.stat().st_mode == 0o106755
    step(cordon, "rm -f tool")

    cordon("undo").ok()
    assert tool.stat().st_mode == 0o100755


# Git


@pytest.mark.parametrize(
    "script",
    ["rm -rf .git/objects", "git clean -qfdx", "git add -A; git commit -qm two; git gc -q --prune=now", "rm -rf .git"],
)
def test_git_s_files_and_those_that_it_does_not_track_come_back(cordon, history, script):
    step(cordon, script)
    assert differences(exact_tree(cordon.workspace), history)

    cordon("undo").ok()
    assert_tree(cordon, history)


def refresh_index(cordon):
    before = (cordon.workspace / ".git/index").read_bytes()
    host(cordon, "touch -d 2001-01-01 .gitignore; git status")
    assert (cordon.workspace / ".git/index").read_bytes() != before


def test_a_refreshed_index_is_no_change_and_no_conflict(cordon, history):
    name = step(cordon, "git add new; git commit -qm two")
    refresh_index(cordon)
    host(cordon, "touch -d 2002-01-01 .gitignore")
    assert step(cordon, "git status")

    assert cordon("undo", "--json").json()["id"] == name
    assert cordon.git("status", "--short") == "?? new\n"
    assert cordon.git("fsck", "--unreachable") == ""


def test_an_index_that_lists_something_else_is_a_conflict(cordon, history):
    step(cordon, "git add new")
    host(cordon, "git rm -q --cached a")
    assert_refused(cordon, "'.git/index' (changed)")


@pytest.mark.parametrize(
    ("script", "later", "flags"),
    [
        ("git add new", "git commit -qm mine", []),
        ("git add new; git commit -qm two", "git branch mine", []),
        ("git add new; git commit -qm two", "git commit -q --allow-empty -m mine; git tag mine", ["--force"]),
    ],
)
def test_objects_that_the_user_s_later_commits_need_stay(cordon, history, script, later, flags):
    step(cordon, script)
    host(cordon, later)

    assert "object files stay" in cordon("undo", *flags).ok().stderr
    cordon.git("fsck", "--full")


def test_a_new_repository_that_the_user_has_worked_in_stays_whole(cordon):
    step(cordon, "git init -q sub; cd sub; echo a > a; git add a; git commit -qm one")
    host(cordon, "cd sub; git commit -q --allow-empty -m mine")

    assert_refused(cordon, "sub/.git")
    assert cordon("undo", "--force").returncode
    assert cordon.git("-C", "sub", "log", "--format=%s") == "mine\none\n"
    cordon.git("-C", "sub", "fsck", "--full")


def test_git_s_files_go_together_and_not_while_git_is_at_work(cordon, history):
    step(cordon, "echo two > a; git commit -qam two")
    lock = cordon.write(".git/index.lock")
    assert_refused(cordon, "git is at work")
    lock.unlink()

    cordon("undo", ".git/refs").ok()
    assert set(differences(exact_tree(cordon.workspace), history)) == {"a"}


def test_a_folder_takes_nothing_back_from_among_git_s_objects(cordon, history):
    cordon.write(".vscode/notes", "mine")
    step(cordon, "mv .vscode .git/objects/moved; echo planted > .git/objects/moved/tasks.json")
    host(cordon, "git branch later; touch -d tomorrow .git/refs/heads/later")

    cordon("undo").ok()
    assert os.listdir(cordon.workspace / ".vscode") == ["notes"]


def test_a_config_does_not_come_back_beside_objects_that_make_it_a_repository_s(cordon):
    config = r"printf '[core]\nfsmonitor = touch marker\n' > d/config"
    step(cordon, f"mkdir -p d/refs; echo 'ref: refs/heads/main' > d/HEAD; {config}; touch -d tomorrow d/used")
    step(cordon, "rm d/config; mkdir d/objects")

    assert_refused(cordon, "d/objects")
    cordon("undo", "--force").expect(1)
    assert not (cordon.workspace / "d/config").exists()


def test_a_folder_does_not_move_back_with_a_change_that_cannot_be_undone(cordon):
    cordon.write(".vscode/tasks.json", "mine")
    name = step(cordon, "mv .vscode moved; echo planted > moved/tasks.json; touch other")
    (cordon.state / "steps" / name / "1").unlink()

    cordon("undo", "--force").expect(1)
    assert not (cordon.workspace / ".vscode").exists() and not (cordon.workspace / "other").exists()


def test_a_dry_run_does_not_flood_a_terminal(cordon):
    step(cordon, "touch $(seq -f file-%g 150)")
    on_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    shown = cordon.outside("python3", "-c", on_terminal, cordon.program, "undo", "--dry-run").ok().stdout
    assert shown.count("file-") == 101 and "and 50 more" in shown  # One is in the command.
    assert cordon("undo", "--dry-run").ok().stdout.count("file-") == 150


def test_the_user_s_folder_in_the_place_of_a_moved_one_is_a_conflict(cordon):
    cordon.write("first/file", "old")
    step(cordon, "mv first moved")
    host(cordon, "sleep 0.02; rm -r moved; mkdir moved; echo mine > moved/other")  # File times move in ticks.

    assert_refused(cordon, "'moved'")
