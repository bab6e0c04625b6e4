"""A guarded file takes only what the user's own history has had, whatever a command writes into the repository."""

import stat
import zlib

import pytest

from support import read_line
from support.build import SYSTEM_PATH
from support.git import newest_git_folder
from support.sandboxes import Sandbox

GUARDED = ".mcp.json"
# Stages the planted file and makes $commit of it, with the work tree untouched.
PLANT = f"""set -e
git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),{GUARDED}
commit=$(git commit-tree -p HEAD -m planted $(git write-tree))
"""
PLANT_BRANCH = PLANT + "git update-ref refs/heads/planted $commit; git reset -q\n"
CHECK_OUT = f"git show ${{1:-planted}}:{GUARDED} >/tmp/wanted && cp /tmp/wanted {GUARDED}"


def commit(cordon, text, path=GUARDED, cwd=None):
    cordon.write((cwd or cordon.workspace) / path, text)
    cordon.git("add", path, cwd=cwd)
    cordon.git("commit", "-qm", text, cwd=cwd)


def make_history(cordon):
    for text in ("oldest\n", "older\n", "current\n"):
        commit(cordon, text)
    cordon.git("tag", "start")


@pytest.fixture
def project(cordon):
    make_history(cordon)
    return cordon.workspace


def held(done):
    return [entry["path"] for entry in done.ok().result.get("held", [])]


def assert_held(cordon, done, path=GUARDED):
    assert held(done) == [path], done
    file = cordon.workspace / path
    assert not file.exists() or "planted" not in file.read_text()


def assert_taken(cordon, revision, text):
    assert held(cordon.sh(CHECK_OUT, revision)) == []
    assert (cordon.workspace / GUARDED).read_text() == text


def test_a_planted_commit_is_held_in_its_own_run_and_in_later_ones(cordon, project):
    assert_held(cordon, cordon.sh(PLANT_BRANCH + CHECK_OUT))
    assert_held(cordon, cordon.sh(CHECK_OUT))
    cordon.git("gc", "-q")
    assert_held(cordon, cordon.sh("git switch -q planted"))
    assert_taken(cordon, "start~2", "oldest\n")
    cordon.outside("sh", "-c", f"git checkout -q planted -- {GUARDED}").ok()
    assert (project / GUARDED).read_text() == "planted\n"


def test_it_is_held_in_the_next_exec_while_the_users_commits_between_execs_count(cordon, project):
    sandbox = Sandbox(cordon)
    sandbox.sh(PLANT_BRANCH).ok()
    assert_held(cordon, sandbox.sh(CHECK_OUT))
    commit(cordon, "between\n")
    commit(cordon, "newest\n")
    assert held(sandbox.sh(CHECK_OUT, "HEAD~")) == []
    assert (project / GUARDED).read_text() == "between\n"


@pytest.mark.parametrize("ending", ["still running", "killed"])
def test_it_is_held_when_its_run_has_not_ended(cordon, project, ending):
    first = cordon.start_sh(f"git tag early; echo ready; read go\n{PLANT_BRANCH} echo planted; read never")
    read_line(first.stdout)
    cordon.sh("git tag meanwhile").ok()
    first.stdin.write(b"go\n")
    first.stdin.flush()
    read_line(first.stdout)
    if ending == "killed":
        first.kill()
        first.wait()
    assert_held(cordon, cordon.sh(CHECK_OUT))
    assert_taken(cordon, "start~2", "oldest\n")


def test_the_users_commit_on_top_counts_only_for_what_it_changed(cordon, project):
    cordon.sh(PLANT + "git update-ref HEAD $commit; git tag planted").ok()
    commit(cordon, "unrelated\n", "notes.txt")
    commit(cordon, "more\n", "notes.txt")
    assert cordon.git("show", f"HEAD:{GUARDED}") == "planted\n"
    assert_held(cordon, cordon.sh(CHECK_OUT, "HEAD"))
    # Without its parent, the user's commit would seem to have brought the file.
    hide = "git rev-parse HEAD >.git/shallow; rm -f .git/objects/$(git rev-parse planted | sed 's|..|&/|')\n"
    assert_held(cordon, cordon.sh(hide + CHECK_OUT, "HEAD"))
    commit(cordon, "the user's\n")
    commit(cordon, "newest\n")
    assert_taken(cordon, "HEAD~", "the user's\n")


def test_a_merge_that_was_prepared_for_the_user_brings_nothing(cordon, project):
    cordon.sh(PLANT.replace("-p HEAD", "-p HEAD~") + "git reset -q; echo $commit >.git/MERGE_HEAD").ok()
    commit(cordon, "unrelated\n", "notes.txt")
    assert_held(cordon, cordon.sh(CHECK_OUT, "HEAD^2"))


@pytest.mark.parametrize("link", ["ln outside", "ln -s ../../../outside"])
def test_a_ref_that_is_changed_through_another_name_is_not_the_users(cordon, project, link):
    cordon.sh(f"git rev-parse HEAD >outside; {link} .git/refs/heads/planted", flags=["--unprotect", ".git"]).ok()
    cordon.sh(PLANT + "echo $commit >outside; git read-tree HEAD").ok()
    cordon.git("pack-refs", "--all")
    assert_held(cordon, cordon.sh(CHECK_OUT))


@pytest.mark.parametrize("forged", ["start~2", "start~2^{tree}", f"start~2:{GUARDED}"])
def test_an_object_that_is_forged_under_a_known_id_is_held(cordon, project, forged):
    cordon.sh(PLANT_BRANCH).ok()
    real, planted = cordon.git("rev-parse", forged, forged.replace("start~2", "planted")).split()
    swap = f"cd .git/objects; cp -f {planted[:2]}/{planted[2:]} {real[:2]}/{real[2:]}; cd ../..\n"
    assert_held(cordon, cordon.sh(f"{swap} echo planted >{GUARDED}"))
    stored = zlib.decompress((project / ".git/objects" / real[:2] / real[2:]).read_bytes())
    assert stored == zlib.decompress((project / ".git/objects" / planted[:2] / planted[2:]).read_bytes())


@pytest.mark.parametrize(
    "detour",
    ["git replace start~ $commit", "echo $(git rev-parse start) $commit >.git/info/grafts"],
    ids=["replace", "grafts"],
)
def test_a_detour_in_the_history_is_not_followed(cordon, project, detour):
    script = f"{PLANT.replace('-p HEAD', '')} git reset -q; {detour}\n{CHECK_OUT}; grep -q planted /tmp/wanted"
    assert_held(cordon, cordon.sh(script, "start~"))


@pytest.mark.parametrize(
    "make",
    [
        "git init -q new; cd new; git commit -q --allow-empty -m first\n{plant}",
        "git init -q /tmp/a; (cd /tmp/a; git commit -q --allow-empty -m first\n{plant}); cp -r /tmp/a b; mv b new",
    ],
    ids=["made", "copied and moved"],
)
def test_a_repository_of_the_sandboxs_has_no_history(cordon, project, make):
    cordon.sh(make.format(plant=PLANT_BRANCH)).ok()
    assert_held(cordon, cordon.sh(f"cd new; {CHECK_OUT}"), f"new/{GUARDED}")


def test_the_history_of_a_nested_repository_holds_only_where_the_user_had_it(cordon, project):
    nested = cordon.mkdir("nested")
    cordon.git("init", "-q", cwd=nested)
    commit(cordon, "planted, for all we know\n", cwd=nested)
    commit(cordon, "newer\n", cwd=nested)
    assert_held(cordon, cordon.sh(f"git -C nested show HEAD~:{GUARDED} >{GUARDED}"))
    assert_held(cordon, cordon.sh(f"mkdir to; mv nested/.git to; cd to; {CHECK_OUT}", "HEAD~"), f"to/{GUARDED}")


def test_known_contents_count_only_at_their_path_and_with_their_mode(cordon, project):
    commit(cordon, "planted\n", "notes.txt")
    assert_held(cordon, cordon.sh(f"cp notes.txt {GUARDED}"))
    assert_held(cordon, cordon.sh(f"echo oldest >new; chmod +x new; mv new {GUARDED}"))
    commit(cordon, "one\ntwo\n")
    commit(cordon, "newest\n")
    assert_held(cordon, cordon.sh(rf"printf 'one\r\ntwo\n' >{GUARDED}"))
    assert (project / GUARDED).read_text() == "newest\n"


def test_a_version_that_the_user_applied_may_come_back(cordon, project):
    assert_held(cordon, cordon.sh(f"echo planted >{GUARDED}"))
    cordon("commit").ok()
    assert held(cordon.sh("git switch -qc topic; git commit -qam applied; git switch -q main")) == []
    assert (project / GUARDED).read_text() == "current\n"
    assert_taken(cordon, "topic", "planted\n")


def test_the_look_up_runs_and_fetches_nothing_that_the_repository_names(cordon, project):
    marker = cordon.root / "marker"
    program = cordon.write(cordon.root / "program", f"#!/bin/sh\ntouch {marker}\nexit 1\n", mode=0o755)
    settings = {"core.fsmonitor": program, "core.sshCommand": program, "extensions.partialClone": "origin",
                "remote.origin.url": "ssh://example.test/project", "remote.origin.promisor": "true"}  # fmt: skip
    for key, value in settings.items():
        cordon.git("config", key, value)
    assert_held(cordon, cordon.sh(f"echo planted >{GUARDED}"))
    assert held(cordon.sh(f"echo oldest >{GUARDED}")) == []
    assert not marker.exists()
    cordon.outside("git", "cat-file", "--batch", input="1" * 40 + "\n", env={"GIT_NO_LAZY_FETCH": "0"})
    assert marker.exists()


def test_a_shallow_clone_has_its_tips(cordon, project):
    cordon.git("branch", "other", "start~")
    shallow = cordon.root / "shallow"
    cordon.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{project}", shallow)
    assert held(cordon.sh("git switch -q --detach origin/other", cwd=shallow)) == []
    assert (shallow / GUARDED).read_text() == "older\n"


def check_format(cordon, *formats):
    cordon.outside("rm", "-r", ".git").ok()
    cordon.git("init", "-q", *formats)
    make_history(cordon)
    cordon.git("update-ref", "--stdin", input="".join(f"create refs/tags/t{number} HEAD\n" for number in range(300)))
    cordon.git("gc", "-q")
    cordon.sh(PLANT_BRANCH).ok()
    commit(cordon, "later\n")
    commit(cordon, "newest\n")
    assert_held(cordon, cordon.sh(CHECK_OUT))
    assert_taken(cordon, "start~2", "oldest\n")
    assert_taken(cordon, "HEAD~", "later\n")


def test_a_repository_with_sha256(cordon):
    check_format(cordon, "--object-format=sha256")


@pytest.mark.as_root
@pytest.mark.parametrize("function", ["sha1", "sha256"])
def test_a_repository_with_reftable(cordon, function):
    """Only its owner can reach the cache that holds the newest git."""
    cordon.env["PATH"] = f"{newest_git_folder()}:{SYSTEM_PATH}"
    check_format(cordon, "--ref-format=reftable", f"--object-format={function}")


def test_what_is_remembered_is_private_and_damage_only_holds_more(cordon, project):
    cordon.sh("git status; git add -A").ok()
    assert not (cordon.state / "history").exists()
    cordon.sh(PLANT_BRANCH).ok()
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cordon.state / "history").rglob("*"))
    (file,) = (cordon.state / "history/1/tips").iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    assert_held(cordon, cordon.sh(CHECK_OUT))
    file.write_bytes(b"")
    assert_held(cordon, cordon.sh(CHECK_OUT))
