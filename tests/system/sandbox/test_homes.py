"""`cordon homes`, and where --keep-home is refused. tests/conformance/test_kept_home.py has the home itself."""

import json
import os

import pytest

from support import read_line, seconds

KEEP = ["--keep-home", "agent"]


def test_homes_are_listed_with_the_last_used_first(cordon):
    assert cordon("homes", "--json").json() == []
    other = cordon.mkdir(cordon.root / "other")
    cordon.sh("head -c 1M /dev/urandom > ~/.big", flags=KEEP).ok()
    cordon.sh("true", flags=["--keep-home", "second"], cwd=other).ok()
    second, first = cordon("homes", "--json").json()
    assert (first["name"], first["workspace"], first["in_use"]) == ("agent", str(cordon.workspace), False)
    assert (second["name"], second["workspace"]) == ("second", str(other))
    assert first["home_bytes"] >= 1 << 20 > second["home_bytes"]
    assert second["last_used_at"] >= first["last_used_at"]
    assert cordon("homes").ok().stdout.splitlines()[2].split()[:3] == [first["id"], "agent", "free"]


def test_a_name_means_this_workspaces_home_and_an_id_any(cordon):
    other = cordon.mkdir(cordon.root / "other")
    precious = cordon.write(cordon.root / "precious/file")
    cordon.sh('mkdir -p ~/a/b; ln -s "$1" ~/link; chmod 0 ~/a/b ~/a ~', precious.parent, flags=KEEP).ok()
    cordon.sh("true", flags=KEEP, cwd=other).ok()
    cordon("homes", "remove", "agent", cwd=cordon.mkdir("sub")).ok()
    (left,) = cordon("homes", "--json").json()
    assert left["workspace"] == str(other) and precious.exists()
    assert "has no home 'agent'" in cordon("homes", "remove", "agent").expect(125).stderr
    cordon("homes", "remove", "..").expect(125)
    other.rmdir()
    cordon("homes", "remove", left["id"]).ok()
    assert cordon("homes", "--json").json() == []


@pytest.mark.parametrize("record, cause", [({"version": 2}, "newer version"), ("{", "damaged")])
def test_a_home_of_another_format_is_refused_and_can_be_removed(cordon, record, cause):
    cordon.sh("true", flags=KEEP).ok()
    (stored,) = cordon.state.glob("homes/*/home.json")
    assert json.loads(stored.read_text())["version"] == 1
    stored.write_text(record if isinstance(record, str) else json.dumps(record))
    assert cause in cordon.sh("echo ran", flags=KEEP).expect(125).stderr
    cordon("homes", "remove", cordon("homes", "--json").json()[0]["id"]).ok()
    cordon.sh("true", flags=KEEP).ok()


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--keep-home", "../up"], "not a valid name"),
        ([*KEEP, "--read", "~"], "no private home to keep"),
        ([*KEEP, "--empty-workspace", "--disk", "1M"], "a kept home has no quota"),
    ],
)
def test_what_cannot_be_kept_is_refused_and_makes_no_home(cordon, flags, cause):
    done = cordon.sh("echo ran", flags=flags).expect(125)
    assert done.stdout == "" and cause in done.stderr
    assert cordon("homes", "--json").json() == []


def test_an_empty_name_turns_off_a_profiles_home(cordon):
    cordon.write(cordon.home / ".config/cordon/profiles/own.yaml", "id: own\nversion: 1\nkeep_home: own\n")
    cordon.sh("touch ~/.login", flags=["--profile", "own"]).ok()
    cordon.sh("test -e ~/.login", flags=["--profile", "own"]).ok()
    cordon.sh("test -e ~/.login", flags=["--profile", "own", "--keep-home", ""]).expect(1)


def test_explain_says_that_it_is_kept_and_makes_nothing(cordon):
    assert cordon("explain", "--json", *KEEP, "~/.login").json()["subjects"][0]["access"] == "kept"
    assert cordon("homes", "--json").json() == []


@pytest.mark.parametrize("way", ['echo "gitdir: $1" > sub/.git', 'ln -s "$1" sub/.git'])
def test_the_hosts_git_cannot_be_led_to_a_repository_in_a_kept_home(cordon, way):
    marker = cordon.root / "marker"
    cordon.sh('git init -q ~/repo && git -C ~/repo config core.fsmonitor "touch $1; false"', marker, flags=KEEP).ok()
    (planted,) = cordon.state.glob("homes/*/*/files/repo/.git")
    cordon.git("status", cwd=planted.parent)
    marker.unlink()
    planted = planted.parents[3] / "open/files/repo/.git"
    cordon.sh(f"mkdir sub; {way}; git update-index --add --cacheinfo 160000,{'1' * 40},sub", planted, flags=KEEP)
    assert not os.path.lexists(cordon.workspace / "sub/.git")


def test_a_link_that_a_command_leaves_to_its_home_leads_nowhere(cordon):
    script = """touch ~/.login; ln -s "$(grep -o '/[^ ]*/homes/[^ ]*' /proc/self/mountinfo)" link; echo up; read -r _"""
    running = cordon.start_sh(script, flags=KEEP)
    assert read_line(running.stdout) == "up"
    assert os.readlink(cordon.workspace / "link").endswith("/open/files")
    if cordon.uid != 0:
        assert "Permission denied" in cordon.outside("ls", "link/").stderr
    running.communicate(b"\n", seconds(60))
    assert "No such file" in cordon.outside("ls", "link/").stderr
    cordon.sh("test -e ~/.login", flags=KEEP).ok()
