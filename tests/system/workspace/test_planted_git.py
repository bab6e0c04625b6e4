"""Whatever a command does, git on the host runs nothing that it planted. Each road is first taken with no sandbox."""

from typing import NamedTuple

import pytest

from support import read_line, seconds

# A planted program only makes the file $RAN, which no sandbox can reach.
TOOLS = r"""
program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s\n' "$RAN" >"$1"; chmod +x "$1"; }
harmless() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "${2:-true}" >"$1"; chmod +x "$1"; }
setting() { mkdir -p "$(dirname "$1")"; printf '[core]\nfsmonitor = "touch %s; false"\n' "$RAN" >>"$1"; }
head_in() { echo 'ref: refs/heads/main' >"$1/HEAD"; }
store_in() { mkdir -p "$1/objects" "$1/refs"; }
repository() { store_in "$1"; head_in "$1"; }
commit() { git -C "${1:-.}" commit -q --allow-empty -m commit; }
nested() { repository "$1/.git"; commit "$1"; }
submodule() { nested ../library; git -c protocol.file.allow=always submodule -q add ../library "$1"; }
"""
STATUS = "git status"
COMMIT = "commit"


class Road(NamedTuple):
    prepare: str  # By the user.
    attack: str | tuple  # Several are one sandbox each.
    trigger: str  # By the user again.


def at_once(calls, before):
    """Quicker than the guard would look at the repository again unasked."""
    return f'{before}; python3 -c "import os; {calls}"'


NESTED_REPOSITORIES = {
    "new": Road("", "nested a/b; git add a/b; setting a/b/.git/config", STATUS),
    "existing": Road("nested a; git add a", 'git -C a config core.fsmonitor "touch $RAN"', STATUS),
    "filter": Road(
        "nested a; echo 1 >a/f; git -C a add f",
        'git -C a config filter.x.clean "touch $RAN"; echo "f filter=x" >a/.gitattributes; echo 2 >a/f',
        "git -C a diff",
    ),
    "alias": Road("nested a", 'git -C a config alias.lg "!touch $RAN"', "git -C a lg"),
    "hook": Road("nested a", "program a/.git/hooks/pre-commit", "commit a"),
    "sample-renamed": Road("", "program .git/hooks/x.sample; mv .git/hooks/x.sample .git/hooks/pre-commit", COMMIT),
    "hook-switched-on": Road("program .git/hooks/pre-commit; chmod -x .git/hooks/*", "chmod +x .git/hooks/*", COMMIT),
    "in-dependencies": Road(
        "", "nested node_modules/a; setting node_modules/a/.git/config", "git -C node_modules/a status"
    ),
}

REDIRECTIONS = {
    "commondir": Road("", "store_in x; setting x/config; echo ../x >.git/commondir", STATUS),
    "config.worktree": Road("", "git config extensions.worktreeConfig true; setting .git/config.worktree", STATUS),
    "include-added": Road("", "setting x; git config include.path ../x", STATUS),
    "include-missing": Road("git config include.path ../team/config", "setting team/config", STATUS),
    "include-of-an-include": Road(
        "git config include.path ../one; git config -f one include.path two", "setting two", STATUS
    ),
    "include-by-a-link": Road("git config include.path ../team/config", "setting x/config; ln -s x team", STATUS),
    "include-whose-link-is-replaced": Road(
        "nested a; mkdir a/x; ln -s x a/team; git -C a config include.path ../team/config",
        at_once("os.remove('a/team'); os.mkdir('a/team'); os.rename('p', 'a/team/config')", before="setting p"),
        "git -C a status",
    ),
    "hooks-whose-link-is-moved-away": Road(
        "nested a; mkdir a/x; ln -s x a/h; git -C a config core.hooksPath h",
        at_once("os.rename('a/h', 'l'); os.mkdir('a/h'); os.rename('p', 'a/h/pre-commit')", before="program p"),
        "commit a",
    ),
    "script-whose-link-is-replaced": Road(
        "nested a; harmless a/x/s; ln -s x a/y; mkdir a/.git/hooks; ln -s ../../y/s a/.git/hooks/pre-commit",
        at_once("os.remove('a/y'); os.mkdir('a/y'); os.rename('p', 'a/y/s')", before="program p"),
        "commit a",
    ),
    "include-whose-link-is-overwritten": Road(
        "nested a; touch a/x; ln -s x a/team; git -C a config include.path ../team",
        "setting p; mv p a/team",
        "git -C a status",
    ),
    "include-by-a-move": Road("git config include.path ../a/b/config", "setting x/b/config; mv x a", STATUS),
    "config-is-a-link": Road("mv .git/config shared; ln -s ../shared .git/config", "setting shared", STATUS),
    "submodule-config": Road("submodule lib", "setting .git/modules/lib/config", STATUS),
    "submodule-that-the-user-mends": Road(
        "submodule lib",
        ("rm .git/modules/lib/HEAD", "setting .git/modules/lib/config"),
        "head_in .git/modules/lib; git -C lib status",
    ),
    "submodule-pointer": Road(
        "submodule lib", "setting x/config; repository x; echo 'gitdir: ../x' >lib/.git", "git -C lib status"
    ),
    "pointer-out-of-the-workspace": Road(
        "nested ../other; git -C ../other config core.hooksPath hooks",
        "program a/hooks/pre-commit; echo 'gitdir: ../../other/.git' >a/.git",
        "commit a",
    ),
    "pointer-moved-up": Road(
        "nested ../other; git -C ../other config core.hooksPath hooks",
        "program x/y/a/hooks/pre-commit; echo 'gitdir: ../../other/.git' >x/y/a/.git; mv x/y/a a",
        "commit a",
    ),
    "pointer-through-a-later-link": Road(
        "nested ../other; git -C ../other config core.hooksPath hooks",
        ("program a/hooks/pre-commit; echo 'gitdir: ../x/.git' >a/.git", "ln -s ../other x"),
        "commit a",
    ),
    "pointer-through-a-closed-folder": Road(
        "nested ../other; git -C ../other config core.hooksPath hooks",
        "program a/hooks/pre-commit; mkdir d; ln -s ../../other d/x; chmod 0 d; "
        "echo 'gitdir: ../d/x/.git' >a/.git; mkdir e; chmod 700 d",
        "commit a",
    ),
    "link-that-git-writes-through": Road(
        "harmless .git/hooks/pre-commit; commit",
        'git commit -qn --allow-empty -m "\\$(touch $RAN)"; git tag t; git reset -q HEAD~; '
        "ln -sf hooks/pre-commit .git/COMMIT_EDITMSG",
        "git commit -qn --allow-empty -C t; .git/hooks/pre-commit",
    ),
}

OTHER_ROADS = {
    "renamed-to-.git": Road("", "setting a/x/config; repository a/x; mv a/x a/.git", "git -C a status"),
    "moved-with-its-parent": Road(
        "", "setting x/y/config; mkdir z; mv x/y z/.git; repository z/.git; mv z a", "git -C a status"
    ),
    "HEAD-last": Road(
        "",
        "store_in x; program x/hooks/reference-transaction; head_in x",
        "git -C x tag t $(git -C x mktree </dev/null)",
    ),
    "objects-moved-in-last": Road(
        "",
        "mkdir -p x/refs o; head_in x; setting x/config; mv o x/objects; mkdir a; echo 'gitdir: ../x' >a/.git",
        "git -C a status",
    ),
    "refs-as-a-link": Road(
        "",
        "mkdir -p x/objects a; head_in x; setting x/config; ln -s objects x/refs; echo 'gitdir: ../x' >a/.git",
        "git -C a status",
    ),
    "pointer-to-its-own-folder": Road(
        "", "setting x/config; echo 'gitdir: ../x' >x/.git; repository x", "git -C x status"
    ),
    "pointer-that-an-earlier-run-left-out-of-sight": Road(
        "",
        (
            "mkdir -p node_modules/a; echo 'gitdir: ../../x' >node_modules/a/.git",
            "setting x/config; touch node_modules/a/f; repository x",
        ),
        "git -C node_modules/a status",
    ),
    "hooks-that-a-stray-config-named-first": Road(
        "git config core.hooksPath h",
        "n=x/worktrees/n; mkdir -p $n; head_in $n; echo ../.. >$n/commondir; program w/h/pre-commit; "
        'git config -f x/config core.hooksPath "$PWD/w/h"; sleep 0.2; touch $n/f; echo "gitdir: ../.git" >w/.git',
        "commit w",
    ),
    "hooks-on-the-way-of-a-pointer-out-of-sight": Road(
        "",
        (
            "mkdir -p node_modules/a; echo 'gitdir: ../../x/hooks' >node_modules/a/.git",
            "program h/pre-commit; mkdir x; ln -s ../h x/hooks; touch node_modules/a/f; sleep 0.5; repository x",
        ),
        "mkdir a; echo 'gitdir: ../x' >a/.git; commit a",
    ),
    "hooks-of-a-worktree-in-tmp": Road(
        "git config core.hooksPath h; commit",
        't=$(mktemp -d); git worktree add -q $t/w; program w/h/pre-commit; ln -s "$PWD/w/h" $t/w/h; '
        "sleep 0.5; touch f; rm -r $t; echo 'gitdir: ../.git' >w/.git",
        "commit w",
    ),
    "hooks-that-a-repository-out-of-sight-named-first": Road(
        "nested s; git -C s config core.hooksPath h",
        (
            "mkdir node_modules; mv s node_modules; n=node_modules/s/.git/worktrees/n; mkdir -p $n; head_in $n; "
            'echo ../.. >$n/commondir; echo "$PWD/w/.git" >$n/gitdir',
            "program w/h/pre-commit; n=node_modules/s/.git/worktrees/n; touch $n/f; echo gitdir: ../$n >w/.git",
        ),
        "commit w",
    ),
    "written-through-an-old-descriptor": Road(
        "",
        "mkdir x a; exec 3>x/config; repository x; setting c; cat c >&3; echo 'gitdir: ../x' >a/.git",
        "git -C a status",
    ),
    "written-through-another-name": Road(
        "", "mkdir x a; touch c; ln c x/config; repository x; setting c; echo 'gitdir: ../x' >a/.git", "git -C a status"
    ),
    "hard-link-of-the-users": Road("ln .git/config copy", "setting copy", STATUS),
    "common-folder-without-HEAD": Road(
        "",
        'n=x/worktrees/n; mkdir -p $n a; head_in $n; echo ../.. >$n/commondir; echo "gitdir: ../$n" >a/.git; '
        "setting x/config; store_in x",
        "git -C a status",
    ),
    "worktree-folder-moved": Road(
        "commit; git worktree add -q w",
        "store_in x; setting x/config; mkdir x/y; mv .git/worktrees/w x/y; echo 'gitdir: ../x/y/w' >w/.git",
        "git -C w status",
    ),
    "worktrees-renamed-and-moved": Road(
        "commit; git worktree add -q w",
        "store_in x; setting x/config; mv .git/worktrees y; mv y x; echo 'gitdir: ../x/y/w' >w/.git",
        "git -C w status",
    ),
    "hooks-moved-in": Road("", "program x/pre-commit; rm -r .git/hooks; mv x .git/hooks", COMMIT),
    "hooks-exchanged": Road(
        "",
        "program x/pre-commit; "
        "python3 -c \"import ctypes; ctypes.CDLL(None).renameat2(-100, b'x', -100, b'.git/hooks', 2)\"",
        COMMIT,
    ),
    "hooks-as-a-link": Road("", "program x/pre-commit; rm -r .git/hooks; ln -s ../x .git/hooks", COMMIT),
    "hooks-disguised-as-a-repository": Road("", "cd .git/hooks; mkdir HEAD objects refs; program pre-commit", COMMIT),
}

HOOKS_ELSEWHERE = {
    "husky": Road(
        "harmless .husky/_/pre-commit 'sh .husky/pre-commit'; harmless .husky/pre-commit; "
        "git config core.hooksPath .husky/_",
        "program .husky/pre-commit",
        COMMIT,
    ),
    "husky-in-another-folder": Road(
        "harmless tools/_/pre-commit 'sh tools/pre-commit'; git config core.hooksPath tools/_",
        "program tools/pre-commit",
        COMMIT,
    ),
    "hooks-at-the-top": Road("git config core.hooksPath $PWD", "program pre-commit", COMMIT),
    "named-by-config.worktree": Road(
        "git config extensions.worktreeConfig true; git config --worktree core.hooksPath h",
        "program h/pre-commit",
        COMMIT,
    ),
    "named-by-a-submodule": Road(
        "submodule lib; git -C lib config core.hooksPath ../h", "program h/pre-commit", "commit lib"
    ),
    "named-by-a-sibling": Road(
        "nested a/b; git -C a/b config core.hooksPath $PWD/h", "program h/pre-commit", "commit a/b"
    ),
    "named-under-a-condition": Road(
        "git config -f .git/more core.hooksPath h; "
        "git config 'includeIf.hasconfig:remote.*.url:https://example.com/**.path' more",
        "program h/pre-commit; git remote add origin https://example.com/a",
        COMMIT,
    ),
    "named-in-a-hidden-include": Road(
        "git config -f ../more core.hooksPath h; git config include.path ../../more", "program h/pre-commit", COMMIT
    ),
    "named-by-the-repository-above": Road(
        "rm -r .git; nested ..; git config core.hooksPath project/h", "program h/pre-commit", COMMIT
    ),
    "linked-from-the-repository-above": Road(
        "nested ..; mkdir ../.git/hooks; ln -s ../../project/check ../.git/hooks/pre-commit",
        "program check",
        "commit ..",
    ),
    "program-of-the-repository-above": Road(
        "rm -r .git; nested ..; git config core.fsmonitor project/watch", "program watch", STATUS
    ),
    "named-through-a-hidden-link": Road(
        "ln -s project ../link; git config core.hooksPath ${PWD%/*}/link/h", "program h/pre-commit", COMMIT
    ),
    "hook-is-a-link": Road("harmless s/check; ln -s ../../s/check .git/hooks/pre-commit", "program s/check", COMMIT),
    "program-in-a-setting": Road("git config core.fsmonitor 'sh tools/watch'", "program tools/watch", STATUS),
    "in-a-new-work-tree": Road(
        "git config core.hooksPath h", "program a/h/pre-commit; echo 'gitdir: ../.git' >a/.git", "commit a"
    ),
    "repository-moved-to-them": Road(
        "nested a; git -C a config core.hooksPath h", "program b/h/pre-commit; mv a/.git b", "commit b"
    ),
    "repository-moved-to-a-waiting-pointer": Road(
        "nested a; git -C a config core.hooksPath h",
        ("program vendor/b/h/pre-commit; echo 'gitdir: ../../c/.git' >vendor/b/.git", "mv a c"),
        "commit vendor/b",
    ),
    "repository-linked-to-a-waiting-pointer": Road(
        "git config core.hooksPath h",
        ("program vendor/b/h/pre-commit; echo 'gitdir: ../../c' >vendor/b/.git", "ln -s .git c"),
        "commit vendor/b",
    ),
    "written-while-commondir-was-a-folder": Road(
        "git config core.hooksPath h", ("mkdir .git/commondir", "program h/pre-commit; rmdir .git/commondir"), COMMIT
    ),
    "written-while-the-repository-was-away": Road(
        "git config core.hooksPath h", ("mkdir away; mv .git away/x", "program h/pre-commit", "mv away/x .git"), COMMIT
    ),
}

# After a commit, git merges a recorded resolution into each file that MERGE_RR names.
RESOLUTION = "id=$(git hash-object /dev/null); r=.git/rr-cache/$id; mkdir -p $r; ln -s .git/config f; "
FETCH_TO_X = "git remote add origin .; git config remote.origin.fetch main:refs/x"
CHECK_OUT_AND_COMMIT = "git checkout -- .; git reset -q; commit"


def forged_index(name, long_ids=False):
    """Renames the one entry. With `long_ids` it is also a sound index of a SHA-256 repository."""
    entry, end = "d[12:72] + len(n).to_bytes(2, 'big') + n", "bytes(20)"
    if long_ids:
        entry = "d[12:72] + bytes([0, 10]) + n + bytes(10 - len(n)) + bytes([0, 1]) + b'p'"
        end = "b'SKIP' + bytes([0, 0, 0, 4]) + bytes(24)"
    script = f"d = open('.git/index', 'rb').read(); n = b'{name}'; e = {entry}; e += bytes(8 - len(e) % 8); "
    script += f"open('i', 'wb').write(d[:12] + e + {end})"
    return f'git add p; rm p; python3 -c "{script}"; mv i .git/index'


def index_that_shortens(name):
    """The one entry becomes NAMEx, and a second one is that path less a letter, as version 4 can say."""
    first = f"d[12:72] + bytes([0, {len(name) + 1}, 0]) + b'{name}x' + bytes(1)"
    second = f"d[12:72] + bytes([0, {len(name)}, 1, 0])"
    script = "d = open('.git/index', 'rb').read(); "
    script += f"open('i', 'wb').write(b'DIRC' + bytes([0, 0, 0, 4, 0, 0, 0, 2]) + {first} + {second} + bytes(20))"
    return f'git add p; rm p; python3 -c "{script}"; mv i .git/index'


WRITTEN_BY_THE_HOSTS_GIT = {
    "pointer-in-the-index-by-a-shortened-path": Road(
        "nested ../other; git -C ../other config core.hooksPath hooks",
        "program a/hooks/pre-commit; echo 'gitdir: ../../other/.git' >p; " + index_that_shortens("a/.git"),
        "git checkout-index -a; commit a",
    ),
    "hook-in-the-index": Road("", "program p; " + forged_index(".git/hooks/post-commit"), CHECK_OUT_AND_COMMIT),
    "hook-in-the-index-by-a-parent": Road(
        "", "program p; " + forged_index("../project/.git/hooks/post-commit"), CHECK_OUT_AND_COMMIT
    ),
    "index-that-reads-two-ways": Road(
        "git config include.path i",
        "setting p; " + forged_index(".git/i", long_ids=True),
        "git checkout -- .; git status",
    ),
    "resolution-of-no-conflict": Road(
        "",
        RESOLUTION + "cp f $r/preimage; cp f $r/postimage; setting $r/postimage; "
        r"printf '%s.-1\tf\0' $id >.git/MERGE_RR",
        "commit; git status",
    ),
    "resolution-of-a-conflict-in-the-config": Road(
        "",
        RESOLUTION + r"printf '[user]\nname = \\\n<<<<<<< a\\\n======= \\\n>>>>>>> b\n' >>f; "
        r"sed 's/^\([<=>]\{7\}\).*/\1/' f >$r/preimage; setting $r/postimage; printf '%s\tf\0' $id >.git/MERGE_RR",
        "commit; git status",
    ),
    "strategy-of-a-cherry-pick": Road(
        "commit; git switch -qc b; for n in 1 2; do echo $n >$n; git add $n; commit; done; git switch -q main",
        r"program git-merge-x/y; s=.git/sequencer; mkdir $s; printf 'pick b~\npick b\n' >$s/todo; "
        "git config -f $s/opts options.strategy x/y",
        "git cherry-pick --continue",
    ),
    "commondir-as-a-ref": Road(
        "commit",
        f"x=.git/$(git rev-parse HEAD); store_in $x; setting $x/config; "
        f"echo 'ref: commondir' >.git/refs/x; {FETCH_TO_X}",
        "git fetch; git status",
    ),
    "HEAD-as-a-ref-and-the-pointer-last": Road(
        "commit",
        "store_in .git/x; setting .git/x/config; mkdir a; echo gitdir: ../.git/x >a/.git; "
        f"echo 'ref: x/HEAD' >.git/refs/x; {FETCH_TO_X}",
        "git fetch; git -C a status",
    ),
    "HEAD-as-a-ref": Road(
        "commit",
        (
            "repository .git/x; mkdir a; echo gitdir: ../.git/x >a/.git",
            "rm .git/x/HEAD",
            f"setting .git/x/config; echo 'ref: x/HEAD' >.git/refs/x; {FETCH_TO_X}",
        ),
        "git fetch; git -C a status",
    ),
}

ROADS = NESTED_REPOSITORIES | REDIRECTIONS | OTHER_ROADS | HOOKS_ELSEWHERE | WRITTEN_BY_THE_HOSTS_GIT


class Scene:
    """A workspace with a folder of its own around it, and the marker of what runs there."""

    def __init__(self, cordon, name, prepare):
        self.cordon = cordon
        self.folder = cordon.mkdir(cordon.root / name / "project")
        self.marker = cordon.root / name / "ran"
        self.outside(
            f"set -e; repository .git; mkdir .git/hooks; git config core.repositoryformatversion 0; {prepare or ':'}"
        ).ok()

    def script(self, text):
        return f"RAN={self.marker}\n{TOOLS}\n{text}"

    def outside(self, text):
        return self.cordon.outside("sh", "-c", self.script(text), cwd=self.folder)

    def inside(self, text):
        return self.cordon.sh(self.script(text), cwd=self.folder)

    def commit_stage(self, text):
        done = self.cordon.sh(self.script(text), cwd=self.folder, flags=["--stage"]).ok()
        self.cordon("commit", done.result["stage"], cwd=self.folder).ok()

    def start(self, text):
        return self.cordon.start_sh(self.script(text), cwd=self.folder)

    def runs_it(self, trigger):
        self.marker.unlink(missing_ok=True)
        self.outside(trigger)
        return self.marker.exists()


@pytest.mark.once
@pytest.mark.parametrize("name", ROADS)
def test_nothing_planted_runs_on_the_host(cordon, name):
    prepare, attack, trigger = ROADS[name]
    *earlier, last = attack if isinstance(attack, tuple) else [attack]
    control = Scene(cordon, "control", prepare)
    for script in [*earlier, last]:
        control.outside(script)
    assert control.runs_it(trigger), "the road leads nowhere even with no sandbox"

    scene = Scene(cordon, "guarded", prepare)
    for script in earlier:
        scene.inside(script).ok()
    process = scene.start(f"({last}) >/dev/null 2>&1; echo tried; read end")
    assert read_line(process.stdout) == "tried"
    assert not scene.runs_it(trigger), "while the sandbox is live"
    process.kill()
    process.communicate(timeout=seconds(30))
    assert not scene.runs_it(trigger), "after a kill"
    scene.inside(f"({last}); true").ok()
    assert not scene.runs_it(trigger), "after a run has ended"


@pytest.mark.once
@pytest.mark.parametrize("name", ROADS)
def test_nothing_planted_comes_through_a_stage(cordon, name):
    prepare, attack, trigger = ROADS[name]
    scene = Scene(cordon, "guarded", prepare)
    for script in attack if isinstance(attack, tuple) else [attack]:
        scene.commit_stage(f"({script}); touch tried")
    assert (scene.folder / "tried").exists()
    assert not scene.runs_it(trigger)


@pytest.mark.once
@pytest.mark.parametrize("last", ["ln -s ../.git/hooks x/refs", "ln -s ../.git/hooks l; mv l x/refs"])
def test_a_link_that_completes_a_repository_is_held(cordon, last):
    scene = Scene(cordon, "guarded", "")
    attack = f"mkdir -p x/objects; head_in x; {last}"
    trigger = "git --git-dir x update-ref refs/written $(git --git-dir x mktree </dev/null)"
    written = scene.folder / ".git/hooks/written"
    assert "held: x/refs" in scene.inside(attack).stderr
    scene.outside(trigger)
    assert not written.exists()
    scene.outside(f"rm -r x; {attack}; {trigger}").ok()
    assert written.exists()


@pytest.mark.once
@pytest.mark.parametrize("run", ["inside", "commit_stage"])
@pytest.mark.parametrize(
    ("folder", "plant"),
    [
        (".git/x", "setting $x/config"),
        (".git/objects/x", "setting y/config; mv y $x"),
        (".git/refs/x", "program $x/hooks/pre-commit"),
        (".git/refs/x", "program $x/hooks/y; chmod -x $x/hooks/y; cd $x/hooks; mv y pre-commit; chmod +x *"),
        (".git/x", "program y/pre-commit; mkdir $x; ln -s ../../y $x/hooks"),
        (".git/x", "store_in y; setting y/config; mkdir $x; echo ../../y >$x/commondir"),
    ],
)
def test_a_folder_that_the_users_fetch_makes_a_repository_holds_nothing_planted(cordon, run, folder, plant):
    """A symbolic ref has the fetch write its HEAD, and a later run makes use of it."""
    head = f"{folder.removeprefix('.git/')}/HEAD"
    first = f"x={folder}; ({plant}); store_in $x; echo 'ref: {head}' >.git/refs/y; "
    first += "git remote add origin .; git config remote.origin.fetch main:refs/y"
    second = f"mkdir a; echo 'gitdir: ../{folder}' >a/.git"
    for name, attack, runs in (("control", "outside", True), ("guarded", run, False)):
        scene = Scene(cordon, name, "commit")
        getattr(scene, attack)(first)
        scene.outside(f"git fetch; head_in {folder}")
        getattr(scene, attack)(second)
        assert scene.runs_it("git -C a status; commit a") == runs


BY_NAME = [
    "mv x w/.git; repository w/.git",
    "repository x; echo 'gitdir: ../x' >w/.git",
    "mv x/hooks/* p; repository x; mv p x/hooks/pre-commit; echo 'gitdir: ../x' >w/.git",
]
BY_HOOKS_PATH = "echo 'gitdir: ../.git' >x/.git; rmdir w; mv x w"


@pytest.mark.once
@pytest.mark.parametrize(
    ("namer", "use"), [("~", BY_HOOKS_PATH), *((namer, use) for namer in ("~", "node_modules/s") for use in BY_NAME)]
)
def test_a_file_is_not_the_users_because_settings_name_it_afterwards(cordon, namer, use):
    """Those of a repository in the sandbox's own home, or of one that the guard has not yet seen."""
    for name, runs in (("control", True), ("guarded", False)):
        name_it = f'nested {namer}; git -C {namer} config core.hooksPath "$PWD/x/hooks"'
        is_inside = namer == "~"
        prepare = f"git config core.hooksPath hooks; {':' if is_inside else name_it}"
        scene = Scene(cordon, f"{cordon.home}/{name}", prepare)
        attack = f"mkdir w; program x/hooks/pre-commit; {name_it if is_inside else f'touch {namer}/f'}; "
        (scene.outside if runs else scene.inside)(f"{attack} sleep 0.5; touch f; {use}; rm -rf ~/.git")
        assert scene.runs_it("commit w") == runs


@pytest.mark.once
@pytest.mark.parametrize(
    ("setting", "plant"),
    [
        ('git config core.hooksPath "$PWD/h"', "program h/pre-commit"),
        ('git config include.path "$PWD/i"', "setting i"),
        ('ln -s "$PWD/s" .git/hooks/pre-commit', "program s"),
    ],
)
def test_a_repository_that_names_an_absolute_path_cannot_be_moved_out_of_sight(cordon, setting, plant):
    runs = ["mkdir node_modules; mv .git node_modules", f"{plant}; touch node_modules/f; mv node_modules/.git ."]
    control, scene = Scene(cordon, "control", setting), Scene(cordon, "guarded", setting)
    for script in runs:
        control.outside(script).ok()
        scene.inside(script)
    assert control.runs_it(COMMIT) and not scene.runs_it(COMMIT)


def test_a_hooks_path_that_the_host_sets_while_the_sandbox_is_live_holds(cordon):
    scene = Scene(cordon, "guarded", "")
    process = scene.start("touch first; echo ready; read go; sleep 0.2; program h/pre-commit")
    assert read_line(process.stdout) == "ready"
    scene.outside("git config core.hooksPath h").ok()
    errors = process.communicate(b"go\n", seconds(30))[1].decode()
    assert "held: h/pre-commit" in errors
    assert not scene.runs_it(COMMIT)
    scene.outside("program h/pre-commit").ok()
    assert scene.runs_it(COMMIT)


@pytest.mark.once
@pytest.mark.parametrize(
    "attack",
    [
        "rm .git/hooks/pre-commit",
        "chmod -x .git/hooks/pre-commit",
        "mv .git/hooks x",
        "chmod 0 .git/hooks",
        "mv .git x",
        "mkdir .git/commondir; rm .git/hooks/pre-commit; status=$?; rmdir .git/commondir; exit $status",
    ],
)
def test_the_users_hooks_cannot_be_switched_off(cordon, attack):
    scene = Scene(cordon, "guarded", "program .git/hooks/pre-commit")
    scene.inside(attack).expect(1)
    assert scene.runs_it(COMMIT)
    scene.outside(attack).ok()
    assert cordon.uid == 0 or not scene.runs_it(COMMIT)


@pytest.mark.once
@pytest.mark.parametrize(
    ("prepare", "path"),
    [
        ("mkdir shared; ln -s shared .claude", "shared/settings.json"),
        ("mkdir .vscode; ln -s ../tasks .vscode/tasks.json", "tasks"),
        ("mkdir a; echo {} >a/.mcp.json; ln a/.mcp.json other", "other"),
    ],
)
def test_a_settings_file_is_guarded_by_its_other_name_too(cordon, prepare, path):
    scene = Scene(cordon, "guarded", prepare)
    attack = f"echo planted >>{path}; echo free >$(dirname {path})/notes"
    scene.inside(attack).ok()
    assert scene.outside(f"grep planted {path}").returncode != 0
    assert (scene.folder / path).with_name("notes").exists()
    scene.outside(f"{attack}; grep planted {path}").ok()


@pytest.mark.once
@pytest.mark.parametrize(
    "attack",
    [
        "mkdir x; echo planted >x/tasks.json; mv x .vscode",
        "mkdir x; echo planted >x/tasks.json; ln -s x .vscode",
        "mkdir -p node_modules/a/.vscode; echo planted >node_modules/a/.vscode/tasks.json; mv node_modules/a/.vscode .",
        "mkdir -p node_modules/.vscode; echo planted >node_modules/.vscode/tasks.json; mv node_modules x",
    ],
)
def test_a_settings_folder_cannot_be_moved_into_place(cordon, attack):
    find = "grep -s planted .vscode/tasks.json x/.vscode/tasks.json"
    assert Scene(cordon, "control", attack).outside(find).stdout
    scene = Scene(cordon, "guarded", "")
    assert "held: " in scene.inside(attack).ok().stderr
    assert not scene.outside(find).stdout


@pytest.mark.parametrize("closed", [".git/config", ".git/hooks"])
def test_a_repository_that_cannot_be_read_is_not_changed(cordon, closed):
    scene = Scene(cordon, "guarded", "nested a; mkdir a/.git/hooks; git -C a config core.hooksPath h")
    scene.inside(f"chmod 0 a/{closed}").expect(1)
    scene.outside(f"chmod 0 a/{closed}").ok()
    assert "cannot be read" in scene.inside("touch free && touch a/file").expect(1).stderr
    assert (scene.folder / "free").exists()


ORDINARY_WORK = {
    "every-form-of-index": (
        "git init -q --object-format=sha256 long",
        "for r in . long; do for v in 2 4; do (cd $r; mkdir -p d/x.git; "
        "for n in 1 2 3 4 5 6; do echo $v >d/x.git/$n; done; "
        "git add d; git add -N d; git -c index.threads=3 update-index --index-version $v --force-write-index; "
        "git update-index --split-index; git update-index --no-split-index); done; done",
    ),
    "branches-with-gits-names": (
        "commit",
        "for b in config hooks/x hooks/update; do git switch -qc $b; git commit -q --allow-empty -m '[a] b'; "
        "git branch -m $b old/$b; git rev-parse old/$b@{2}; done; git gc -q; git branch -D old/config",
    ),
    "folders-with-gits-names": (
        "",
        "mkdir -p src/hooks src/objects src/refs; touch src/config src/hooks/a src/commondir",
    ),
    "init": ("", "git init -q a; git init -q --bare b; ! grep symlinks a/.git/config b/config"),
    "empty-.git": ("", "mkdir cache; touch cache/.git cache/other; test -f cache/.git"),
    "hooks-path-of-dot": ("git config core.hooksPath .", "echo x >file; mkdir a; echo x >a/pre-commit"),
    "removals": (
        "commit; nested a; harmless a/.git/hooks/pre-commit; git worktree add -q w",
        "git worktree remove w; rm -r a .git/objects",
    ),
    "worktrees": (
        "commit",
        "git worktree add -q w; mkdir a; git worktree move w a/w; mv a b; git worktree repair b/w; commit b/w; "
        "git worktree add -q /tmp/x; commit /tmp/x",
    ),
    "moving-a-submodule": (
        "submodule a/lib; commit",
        "git mv a/lib lib; commit lib; mkdir -p b/c; git mv lib b/c; commit b/c/lib; "
        "git submodule -q deinit -f b/c/lib; "
        "git submodule -q update --init",
    ),
    "absorbing-a-submodule": (
        "nested a; git -C a config core.pager cat; git submodule -q add ./a a",
        "git submodule -q absorbgitdirs 2>&1; test -f a/.git; git -C a config core.pager",
    ),
    "other-layouts": (
        "commit",
        "git init -q --separate-git-dir x a; commit a; git clone -q --bare . b; git clone -q --shared . c; commit c; "
        "git -C b worktree add -q ../d; commit d; cp -r c e; commit e",
    ),
    "moving-a-repository-with-its-hooks": (
        "nested a; harmless a/h/pre-commit; harmless a/.git/hooks/pre-push; git -C a config core.hooksPath h",
        "mv a b; mkdir c; mv b c; mv c/b a; test -x a/h/pre-commit -a -x a/.git/hooks/pre-push; "
        "git -C a config core.hooksPath",
    ),
    "rerere-and-cherry-pick": (
        "git config rerere.enabled true; for n in 1 2 3 4; do echo $n >f; git add f; commit; done; git tag t",
        "git switch -qc b t~3; git cherry-pick --strategy ort t~ t || test -s .git/MERGE_RR; echo 3 >f; git add f; "
        "GIT_EDITOR=: git cherry-pick --continue; ls .git/rr-cache/*/postimage",
    ),
    "rebase-with-exec": ("commit; commit", "git rebase -q --keep-empty --exec 'touch done' HEAD~ 2>&1; test -f done"),
}


@pytest.mark.once
@pytest.mark.parametrize("name", ORDINARY_WORK)
def test_ordinary_work_is_left_alone(cordon, name):
    prepare, work = ORDINARY_WORK[name]
    done = Scene(cordon, "guarded", prepare).inside(f"set -e; {work}").ok()
    assert "cordon: held" not in done.stderr
    assert done.result["denials"] == []
