"""--keep-home: what is kept, for whom, and that nothing in a kept home can mislead the next launch."""

import os
import random
import signal
import time

import pytest

from support.waiting import read_line

pytestmark = pytest.mark.declares("kept_home")

KEEP = ["--keep-home", "agent"]


def kept_files(box):
    (files,) = box.state.glob("homes/*/*/files")
    return files


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.core
def test_a_home_is_kept_for_its_name_and_workspace_alone(box):
    done = box.sh("mkdir ~/.agent; echo token > ~/.agent/new; mv ~/.agent/new ~/.login; echo a > ~/notes", flags=KEEP)
    assert (done.ok().stderr, done.result["notices"]) == ("", [])
    assert box.sh("cat ~/.login ~/notes", flags=KEEP).ok().stdout == "token\na\n"
    assert not (box.home / ".login").exists()
    look = f"cat ~/.login {kept_files(box)}/.login 2>/dev/null; echo ran"
    assert box.sh(look).ok().stdout == "ran\n"
    assert box.sh(look, flags=["--keep-home", "other"]).ok().stdout == "ran\n"
    assert box.sh(look, flags=KEEP, cwd=box.mkdir(box.root / "second")).ok().stdout == "ran\n"
    assert box("steps", "--json").json() == []


def test_what_cordon_puts_there_is_fresh_at_each_run_and_leaves_nothing(box):
    settings = box.write(box.home / ".agent/deep/settings.json", "one\n")
    skills = box.write(box.home / ".agent/skills/a", "skill\n").parent
    flags = [*KEEP, "--read", settings, "--read", skills]
    show = "cat ~/.agent/deep/settings.json ~/.agent/skills/a; grep name ~/.gitconfig; echo x >> ~/.agent/history"
    assert box.sh(show, flags=flags).ok().stdout.startswith("one\nskill\n")
    assert [path.name for path in kept_files(box).rglob("*") if not path.is_dir()] == ["history"]
    assert box.sh("echo two > ~/.agent/deep/settings.json", flags=flags).returncode != 0
    assert settings.read_text() == "one\n"

    settings.write_text("two\n")
    box.write(box.home / ".gitconfig", "[user]\n\tname = Renamed\n")
    shown = box.sh(show, flags=flags).ok().stdout
    assert shown.startswith("two\nskill\n") and "Renamed" in shown
    assert box.sh("cat ~/.agent/history; ls -A ~/.agent", flags=KEEP).ok().stdout == "x\nx\nhistory\n"


def test_a_workspace_beneath_the_home_works_and_is_no_part_of_it(box):
    workspace = box.mkdir(box.home / "code/app")
    box.sh("echo a > made; echo b > ~/.new; mv ~/.new ~/.state", flags=KEEP, cwd=workspace).ok()
    assert box.sh("cat made ~/.state", flags=KEEP, cwd=workspace).ok().stdout == "a\nb\n"
    assert [path.name for path in kept_files(box).rglob("*") if not path.is_dir()] == [".state"]


PLANTED = {
    "link to a folder": 'ln -s "$1" ~/.agent',
    "link to a file": 'mkdir ~/.agent; ln -s "$1/file" ~/.agent/settings.json; ln -sf "$1/file" ~/.gitconfig',
    "dangling link": 'mkdir ~/.agent; ln -s "$1/new" ~/.agent/settings.json; ln -sf "$1/new" ~/.gitconfig',
    "file for a folder": "echo x > ~/.agent",
    "folder for a file": "rm ~/.gitconfig; mkdir -p ~/.agent/settings.json/x ~/.gitconfig/x",
    "fifo": "mkdir ~/.agent; mkfifo ~/.agent/settings.json",
    "closed folders": "mkdir ~/.agent; chmod 0 ~/.agent ~",
    "the spare name too": "echo x > ~/.agent; mkdir -p ~/.agent.cordon-aside/x; chmod 0 ~/.agent.cordon-aside",
}


@pytest.mark.parametrize("planted", PLANTED)
def test_what_a_command_left_neither_redirects_nor_stops_the_next_launch(box, planted):
    outside = box.write(box.root / "outside/file", "the host's\n").parent
    settings = box.write(box.home / ".agent/settings.json", "settings\n")
    box.sh(PLANTED[planted], outside, flags=KEEP).ok()
    for _ in range(2):
        done = box.sh("cat ~/.agent/settings.json; grep -c email ~/.gitconfig", flags=[*KEEP, "--read", settings])
        assert done.ok().stdout == "settings\n1\n"
    assert names_in(outside) == ["file"] and (outside / "file").read_text() == "the host's\n"


def test_a_file_that_was_in_the_way_comes_back(box):
    config = box.home / ".gitconfig"
    config.rename(box.root / "saved")
    box.sh("echo own > ~/.gitconfig", flags=KEEP).ok()
    (box.root / "saved").rename(config)
    assert "~/.gitconfig is in the way" in box.sh("grep email ~/.gitconfig", flags=KEEP).ok().stderr
    config.unlink()
    assert box.sh("cat ~/.gitconfig; ls -A ~", flags=KEEP).ok().stdout == "own\n.gitconfig\n"


def test_no_file_in_it_becomes_setuid(box):
    box.sh("cp probe ~/program; chmod 6755 ~/program; true", flags=KEEP).ok()
    assert not (kept_files(box) / "program").stat().st_mode & 0o6000


def test_a_home_in_use_is_refused_and_a_kill_frees_it(box):
    settings = box.write(box.home / ".agent/settings.json")
    first = box.start_sh("echo a > ~/.login; echo up; sleep 600", flags=[*KEEP, "--read", settings])
    assert read_line(first.stdout) == "up"
    refused = box.sh("echo ran", flags=KEEP).expect(125)
    assert refused.stdout == "" and "in use" in refused.stderr and "--keep-home agent-2" in refused.stderr
    assert "in use" in box("homes", "remove", "agent").expect(125).stderr
    assert [home["in_use"] for home in box("homes", "--json").json()] == [True]

    os.kill(first.pid, signal.SIGKILL)
    first.wait()
    assert box.sh("cat ~/.login", flags=KEEP).ok().stdout == "a\n"
    assert names_in(kept_files(box)) == [".login"]


@pytest.mark.local
def test_a_kill_at_any_moment_of_a_launch_leaves_it_usable(box):
    for delay in random.Random(1).sample(range(150), 25):
        killed = box.start_sh("sleep 600", flags=KEEP)
        time.sleep(delay / 10000)
        os.kill(killed.pid, signal.SIGKILL)
        killed.wait()
        assert box.sh("grep -c email ~/.gitconfig; ls -A ~", flags=KEEP).ok().stdout == "1\n.gitconfig\n"


def test_a_long_lived_sandbox_holds_its_home_until_it_is_destroyed(box):
    box.at_exit(box.destroy_all)
    sandbox = box("create", *box.flags, *KEEP).ok().stdout.strip()
    box("exec", sandbox, "--", "sh", "-c", "echo a > ~/.login").ok()
    assert "in use" in box("create", *box.flags, *KEEP).expect(125).stderr
    box("destroy", sandbox).ok()
    assert box.sh("cat ~/.login", flags=KEEP).ok().stdout == "a\n"


@pytest.mark.declares("caches")
def test_it_keeps_what_was_added_to_a_cache_and_the_hosts_does_not(box):
    cached = box.write(box.home / ".cache/pip/wheel", "the host's\n")
    box.sh("echo added >> ~/.cache/pip/wheel", flags=[*KEEP, "--caches"]).ok()
    assert box.sh("cat ~/.cache/pip/wheel", flags=[*KEEP, "--caches"]).ok().stdout == "the host's\nadded\n"
    assert cached.read_text() == "the host's\n"
