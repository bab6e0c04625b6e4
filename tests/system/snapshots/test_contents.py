"""What a sandbox from a snapshot finds in its folders, and what a snapshot costs."""

import os
import stat
from pathlib import Path

import pytest

from support import random_operations, read_line, wait_for
from support.sandboxes import Sandbox
from support.snapshots import Fork, layers_of, listed, restore, snapshot, stored, trees_inside

MIB = 1 << 20
EVERY_KIND = """
import os, socket, stat
os.makedirs("deep/er/est"); os.mkdir("closed"); os.mkdir("sticky"); os.chmod("sticky", 0o1777)
for name in ("plain", "deep/er/est/file", "closed/inner", "unreadable", "-\\n\\udcff", "/tmp/t", "/dev/shm/s"):
    with open(name, "w") as file: file.write(ascii(name))
os.link("plain", "deep/other name"); os.symlink("/etc/passwd", "out"); os.symlink("nowhere", "dangling")
os.mkfifo("fifo")
os.setxattr("plain", "user.note", b"kept"); os.utime("deep/er/est/file", ns=(1, 2))
os.chmod("unreadable", 0); os.chmod("closed", 0)
socket.socket(socket.AF_UNIX).bind("socket")
"""


def python(sandbox, script, *arguments):
    return sandbox.exec("python3", "-I", "-S", "-", *arguments, input=script).ok().stdout


def test_every_kind_of_file_comes_back_as_it_was(cordon, parent):
    python(parent, EVERY_KIND)
    parent.sh("mkdir ~/.tool; echo kept >~/.tool/file").ok()
    report = snapshot(parent)
    tops = ("/workspace", "/tmp", "/dev/shm", cordon.home / ".tool")
    expected = trees_inside(parent, *tops)
    assert len(expected) > 14
    parent("destroy").ok()
    assert trees_inside(restore(cordon, report), *tops) == expected
    cordon("snapshots", "verify", report["id"]).ok()


@pytest.mark.parametrize("forks_every", [0, 1, 7])
def test_random_changes_are_kept_over_more_snapshots_than_an_overlay_has_layers(cordon, parent, forks_every):
    script = Path(random_operations.__file__).read_text()
    sandbox = parent
    for turn in range(30):
        # A folder's name is the seed, so each turn does other things to the same trees.
        tops = [f"/workspace/{turn * 2}", f"/workspace/{turn * 2 + 1}"]
        sandbox.sh('for new; do mv "$((${new##*/} - 2))" "$new" 2>/dev/null || mkdir "$new"; done', *tops).ok()
        python(sandbox, script, 25, *tops)
        sandbox.sh('mkdir -p steady/"$1"; echo "$1" >steady/"$1"/file; rm -rf steady/$(($1 - 3))', turn).ok()
        if forks_every and turn % forks_every == 0:
            sandbox, last = Fork(sandbox), sandbox
            last("destroy").ok()
        else:
            snapshot(sandbox)
    report = snapshot(sandbox)
    expected = trees_inside(sandbox, "/workspace")
    assert len(expected) > 15
    assert 12 < len(layers_of(cordon, report)["/workspace"]) <= 24
    found = trees_inside(restore(cordon, report), "/workspace")
    # An overlay parts the names of a file when one of them is written.
    assert {path: entry[:-1] for path, entry in found.items()} == {path: entry[:-1] for path, entry in expected.items()}


def test_what_was_removed_or_replaced_stays_so(cordon, parent):
    parent.sh("mkdir -p gone/a emptied/a to_file/a; touch file to_folder emptied/b").ok()
    snapshot(parent)
    child = Fork(parent)
    script = "rm -r gone file emptied to_file to_folder; mkdir emptied to_folder; touch to_file to_folder/new"
    for sandbox in (parent, child):
        sandbox.sh(script).ok()
        found = Fork(sandbox).sh("find . -mindepth 1 | sort").ok().stdout.split()
        assert found == ["./emptied", "./to_file", "./to_folder", "./to_folder/new"]


def test_a_folder_from_a_snapshot_can_be_renamed(parent):
    parent.sh("mkdir -p a/b ~/c/d; echo kept >a/b/file").ok()
    fork = Fork(parent)
    python(fork, "import os; os.rename('a', 'z'); os.chdir(os.environ['HOME']); os.rename('c', 'y')")
    assert Fork(fork).sh("ls . ~/y; cat z/b/file").ok().stdout.split()[-1] == "kept"


def test_a_second_snapshot_stores_only_what_changed(cordon, parent):
    parent.sh("head -c 8M /dev/urandom >big; mkdir many; cd many; for n in $(seq 200); do echo $n >$n; done").ok()
    first = snapshot(parent)
    parent.sh("cat big many/* >/dev/null; echo more >>many/7").ok()
    second, third = snapshot(parent), snapshot(parent)
    assert first["added_bytes"] > 8 * MIB and 0 < second["added_bytes"] < MIB / 16 and third["added_bytes"] == 0
    assert second["size_bytes"] == first["size_bytes"] + second["added_bytes"]
    newest = layers_of(cordon, second)["/workspace"][-1]
    assert [path.name for path in newest.rglob("*")] == ["many", "7"]
    assert snapshot(restore(cordon, second))["added_bytes"] < MIB / 16


MAPPED_WRITE = """
import mmap, os, sys
with open(os.open("file", os.O_RDWR | os.O_NOATIME), "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
    for line in sys.stdin:
        pages[0]
        pages[:3] = line[:3].encode()
        print("written", flush=True)
"""


@pytest.mark.parametrize("in_fork", [False, True])
def test_a_change_that_leaves_size_and_time_alone_is_seen(cordon, parent, in_fork):
    parent.sh("touch other").ok()
    sandbox = Fork(parent) if in_fork else parent

    def contents():
        # Long enough ago that no time is doubted merely for being in the present tick of the clock.
        sandbox.sh("sleep 0.05").ok()
        return restore(cordon, snapshot(sandbox)).sh("cat file").ok().stdout

    sandbox.sh("printf one >file; cat file; touch -r file /tmp/time; cat file").ok()
    assert contents() == "one"
    sandbox.sh("printf two >file; touch -r /tmp/time file; sleep 0.05; cat file").ok()
    assert contents() == "two"
    # A page of a tmpfs that is read first is then written without the kernel's notice.
    sandbox.exec("python3", "-c", MAPPED_WRITE, input="new\n").ok()
    assert contents() == "new"
    writer = cordon.popen(*sandbox.exec_argv("python3", "-c", MAPPED_WRITE), bufsize=0)
    for text in ("abc", "xyz"):
        writer.stdin.write(f"{text}\n".encode())
        assert read_line(writer.stdout) == "written"
        assert contents() == text


def test_a_snapshot_is_of_one_moment(cordon, parent):
    parent.sh("mkdir between; cd between; seq 300 | xargs touch").ok()
    parent.detach("n=0; while n=$((n + 1)); do echo $n >>a; echo $n >>z; echo $n >>/tmp/z; done")
    wait_for(lambda: parent.sh("test -s /tmp/z").returncode == 0)
    seen = set()
    for _ in range(4):
        a, z, last = map(int, Fork(parent).sh("for file in a z /tmp/z; do wc -l <$file; done").ok().stdout.split())
        assert last <= z <= a <= last + 1
        seen.add(a)
    assert len(seen) > 1


def test_a_paused_sandbox_stays_paused(cordon, parent):
    parent.sh("echo kept >file").ok()
    parent("pause").ok()
    assert Fork(parent).sh("cat file").ok().stdout == "kept\n"
    assert parent.record()["state"] == "paused"


def test_many_forks_at_once(cordon, parent):
    parent.sh("echo kept >file").ok()
    cordon.at_exit(cordon.destroy_all)
    forks = [cordon.start("fork", parent.id) for _ in range(8)]
    ids = {process.communicate(timeout=120)[0].decode().strip() for process in forks}
    assert [cordon("exec", each, "--", "cat", "file").ok().stdout for each in ids] == ["kept\n"] * 8
    assert listed(cordon) == []
    cordon.destroy_all()
    wait_for(lambda: stored(cordon) == [], "the layers to go with the last fork")


def test_sparse_and_much_linked_files_take_only_their_data(cordon, parent):
    parent.sh("""truncate -s 1T hole; echo end >>hole; head -c 1M /dev/urandom >linked
                 for n in $(seq 300); do ln linked $n; done""").ok()  # fmt: skip
    report = snapshot(parent)
    (tree,) = layers_of(cordon, report)["/workspace"]
    assert report["size_bytes"] < 2 * MIB
    assert (tree / "hole").stat().st_blocks < 100 and (tree / "linked").stat().st_nlink == 301
    parent.sh("touch -a hole").ok()
    assert restore(cordon, snapshot(parent)).sh("tail -c 4 hole").ok().stdout == "end\n"


def test_marks_of_an_overlay_cannot_be_forged(cordon, parent):
    parent.sh("mkdir folder; touch folder/old").ok()
    snapshot(parent)
    python(parent, "import os; os.setxattr('folder', 'user.overlay.opaque', b'y'); open('folder/new', 'w')\n"
                   "os.setxattr('folder/new', 'user.overlay.whiteout', b'y')")  # fmt: skip
    assert Fork(parent).sh("ls folder").ok().stdout == "new\nold\n"


def test_no_stored_file_is_setuid(cordon):
    cordon.write("program", mode=0o6755)
    assert (cordon.workspace / "program").stat().st_mode & stat.S_ISUID
    (tree,) = layers_of(cordon, snapshot(Sandbox(cordon)))[str(cordon.workspace)]
    assert stat.S_IMODE((tree / "program").stat().st_mode) == 0o755


def test_folders_beyond_the_greatest_depth_are_refused(cordon, parent):
    descend = (
        "import os, sys\nfor _ in range(int(sys.argv[1])): os.makedirs('deeper', exist_ok=True); os.chdir('deeper')"
    )
    python(parent, descend, 1024)
    count = "import os\nn = 0\nwhile os.listdir(): os.chdir('deeper'); n += 1\nprint(n)"
    assert python(Fork(parent), count) == "1024\n"
    python(parent, descend, 1025)
    assert "nest at most 1024 deep" in parent("snapshot").expect(125).stderr
    parent.sh("true").ok()


def test_a_link_in_a_snapshot_leads_no_mount_point_or_generated_file_to_the_host(cordon):
    target = cordon.mkdir(cordon.root / "target")
    shown = cordon.write(cordon.home / ".config/tool/shown/file", "shown").parent
    flags = ["--empty-workspace", "--read", shown]
    parent = Sandbox(cordon, *flags)
    parent.sh('cd; mv .config moved; ln -s "$1" .config; rm .gitconfig; ln -s "$1/planted" .gitconfig', target).ok()
    assert Fork(parent).sh('cat "$1/file"', shown).ok().stdout == "shown"
    assert os.listdir(target) == []


def test_generated_files_are_made_anew_unless_they_were_changed(cordon, parent):
    untouched = snapshot(parent)
    parent.sh("git config --global user.name Changed").ok()
    changed = snapshot(parent)
    cordon.git("config", "--global", "user.name", "Today")
    names = [restore(cordon, report).sh("git config user.name").ok().stdout for report in (untouched, changed)]
    assert names == ["Today\n", "Changed\n"]


def test_an_idle_sandbox_is_not_read_again_and_any_use_ends_that(cordon, parent):
    def contents():
        return Fork(parent).sh("cat file").ok().stdout

    parent.sh("echo first >file").ok()
    assert [contents(), contents()] == ["first\n"] * 2
    cordon("cp", cordon.write("copied", "copied\n"), f"{parent.id}:file").ok()
    assert [contents(), contents()] == ["copied\n"] * 2
    parent.sh("(while date +%N >>file; do sleep 0.01; done) >/dev/null 2>&1 &").ok()
    earlier = contents()
    wait_for(lambda: contents() != earlier, "a fork to have what was written in the background")


def test_a_fork_that_is_thrown_away_does_not_make_the_next_copy_all_again(cordon, parent):
    parent.sh("touch file").ok()
    Fork(parent)("destroy").ok()
    assert listed(cordon) == [] and snapshot(parent)["added_bytes"] == 0
