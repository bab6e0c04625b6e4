"""`cordon cp`, and the library's file API through tests/helpers/file_api.c."""

import errno
import json
import os
import shutil
import signal

import pytest

from support.sandboxes import Sandbox
from support.trees import snapshot
from support.waiting import read_line, wait_for

INVALID, NOT_FOUND, CONFLICT, GONE, LIMIT, SYSTEM = 1, 3, 4, 5, 6, 10


class Box(Sandbox):
    def at(self, path):
        return f"{self.id}:{path}"

    def sh(self, script):
        return super().sh(script).ok().stdout

    def call(self, *arguments, **options):
        return self.cordon.outside(self.cordon.programs / "file_api", self.id, *arguments, **options)

    def failure(self, *arguments, **options):
        return tuple(map(int, self.call(*arguments, **options).expect(1).stderr.split()[:2]))

    def watch(self, *arguments):
        process = self.cordon.popen(self.cordon.programs / "file_api", self.id, *arguments)
        assert read_line(process.stdout) == "watching"
        return process


@pytest.fixture
def box(cordon):
    return Box(cordon)


def events_until(process, path):
    seen = []
    while not seen or seen[-1][1] != path:
        event = json.loads(read_line(process.stdout))
        seen.append((event["type"], event["path"]))
    return seen[:-1]


def test_a_tree_goes_in_and_out_with_its_modes_times_and_links(cordon, box):
    source = cordon.mkdir(cordon.root / "source")
    cordon.write(source / "bin/tool", "#!/bin/sh\n", 0o755)
    cordon.write(source / "private", os.urandom(300_000), 0o600)
    cordon.write(source / "empty")
    cordon.write(source / os.fsdecode(b"odd \n\xff name"), "odd")
    cordon.write(source / "closed/inner", "inner", 0o444)
    cordon.symlink(source / "link", "bin/tool")
    cordon.symlink(source / "dangling", "/nowhere")
    cordon.mkdir(source / "hollow")
    (source / "closed").chmod(0o555)
    for name in ("private", "bin"):
        os.utime(source / name, ns=(0, 1_500_000_000_123_456_789))
    cordon("cp", source, box.at("/tmp/tree")).ok()
    assert box.sh("stat -c %a /tmp/tree/bin/tool; /tmp/tree/link") == "755\n"
    cordon("cp", box.at("/tmp/tree"), cordon.root / "back").ok()
    cordon("cp", box.at("/tmp/tree/."), cordon.root / "back").ok()
    assert snapshot(cordon.root / "back") == snapshot(source)
    for name in ("private", "bin"):
        assert (cordon.root / "back" / name).stat().st_mtime_ns == 1_500_000_000_123_456_789


@pytest.mark.once
def test_a_copy_goes_into_a_folder_that_exists_and_otherwise_takes_the_name(cordon, box):
    cordon.write(cordon.root / "d/f", "text")
    box.sh("mkdir /tmp/into /tmp/contents")
    cordon("cp", cordon.root / "d", box.at("/tmp/into")).ok()
    cordon("cp", f"{cordon.root}/d/.", box.at("/tmp/contents")).ok()
    cordon("cp", cordon.root / "d/f", box.at("/tmp/renamed")).ok()
    cordon("cp", cordon.root / "d/f", box.at("")).ok()
    assert box.sh("cat /tmp/into/d/f /tmp/contents/f /tmp/renamed f") == "text" * 4
    assert "No such file" in cordon("cp", cordon.root / "d/f", box.at("/tmp/missing/")).expect(125).stderr
    cordon("cp", box.at("/tmp/renamed"), cordon.root / "d").ok()
    assert (cordon.root / "d/renamed").read_text() == "text"


def test_stdio_is_byte_exact(cordon, box):
    data = os.urandom(3_000_000)
    cordon("cp", "-", box.at("/tmp/data"), input=data).ok()
    assert cordon("cp", box.at("/tmp/data"), "-").ok().output == data
    assert box.call("read", "/tmp/data").ok().output == data


@pytest.mark.once
def test_bad_operands_are_named(cordon, box):
    for source, destination, words in [
        ("a", "b", "one side must be ID:PATH"),
        (box.at("a"), box.at("b"), "only one side"),
        ("missing", box.at("b"), "cannot read 'missing': No such file"),
        (box.at("missing"), "b", "cannot read 'missing': No such file"),
        (box.at("/tmp"), "-", "Is a directory"),
        ("nobody:a", "b", "nobody"),
        (box.at("/etc/passwd"), "/dev/null", "does not replace"),
    ]:
        assert words in cordon("cp", source, destination).expect(125).stderr
    assert snapshot(cordon.workspace) == {}


def test_files_are_reached_with_just_a_commands_view_and_rights(cordon, has_broker):
    secret = cordon.write(cordon.home / ".ssh/key", "dummy secret")
    cordon.symlink("out", secret)
    config = (cordon.workspace / ".git/config").read_text()
    box = Box(cordon)
    assert cordon.outside("cat", "out").ok().stdout == "dummy secret"
    for path in ("out", "../home/.ssh/key", secret, f"/proc/1/root{secret}", f"/proc/self/root{secret}"):
        assert "dummy" not in cordon("cp", box.at(path), "-").expect(125).stdout
        cordon("cp", "-", box.at(path), input="overwritten")
    for path in (".git/config", ".git/hooks/pre-commit", "/usr/planted"):
        for source in ("-", cordon.write("../planted", "[core]\npager = planted\n")):
            done = cordon("cp", source, box.at(path), input="planted")
            assert "held" in done.stderr if has_broker and path[0] != "/" else done.expect(125)
    if not has_broker:  # With one, what is guarded may be removed, and that can be undone.
        box.call("move", ".git/hooks", "hooks").expect(1)
        box.call("remove", ".git/config").expect(1)
    assert secret.read_text() == "dummy secret"
    assert (cordon.workspace / ".git/config").read_text() == config
    assert not list((cordon.workspace / ".git/hooks").iterdir())


def test_the_guests_own_descriptors_and_program_are_out_of_reach(cordon, box):
    for path in ("/proc/self/exe", "/proc/1/exe", "/proc/self/fd/3", "/proc/1/fd/3", "/dev/stdin"):
        assert cordon("cp", box.at(path), "-").expect(125).output == b""


def test_a_fifo_never_causes_a_hang(cordon, box):
    box.sh("mkdir /tmp/d; mkfifo /tmp/d/fifo; echo text >/tmp/d/file")
    assert box.failure("read", "/tmp/d/fifo") == (INVALID, errno.EINVAL)
    assert box.failure("write", "/tmp/d/fifo", input="text") == (INVALID, errno.EINVAL)
    assert box.failure("list", "/tmp/d/fifo") == (SYSTEM, errno.ENOTDIR)
    assert box.failure("read", "/dev/zero") == (INVALID, errno.EINVAL)
    cordon("cp", box.at("/tmp/d/fifo"), "out").expect(125)
    assert "left out 1 " in cordon("cp", box.at("/tmp/d"), "out").ok().stderr
    assert list(snapshot(cordon.workspace / "out")) == ["file"]


def test_copying_out_follows_no_link_and_makes_nothing_setuid(cordon, box):
    outside = cordon.write(cordon.root / "outside/file", "host")
    cordon.symlink("out/folder", outside.parent)
    cordon.symlink("out/file", outside)
    box.sh("mkdir -p /tmp/a/folder /tmp/b; cd /tmp; echo in >a/folder/file; echo in >b/file; chmod 6755 b/file")
    assert "is a link" in cordon("cp", box.at("/tmp/a/."), "out").expect(125).stderr
    assert "is a link" in cordon("cp", box.at("/tmp/b/file"), "out/file").expect(125).stderr
    cordon("cp", box.at("/tmp/b/."), "out").ok()
    assert snapshot(cordon.workspace / "out")["file"] == ("0o100755", b"in\n")
    assert outside.read_text() == "host"


@pytest.mark.once
def test_an_interrupted_write_leaves_the_old_file_whole(cordon, box):
    cordon.write("file", "old")
    box.call("abandon", "file", input="new").ok()
    copy = cordon.start("cp", "-", box.at("file"))
    copy.stdin.write(bytes(2_000_000))  # More than the pipe and the socket hold, so some has arrived.
    copy.stdin.flush()
    copy.send_signal(signal.SIGKILL)
    wait_for(lambda: snapshot(cordon.workspace) == {"file": ("0o100644", b"old")}, "only the old file")


@pytest.mark.once
def test_a_sparse_file_cannot_fill_the_hosts_disk(cordon, box):
    box.sh(f"truncate -s {2 * shutil.disk_usage(cordon.root).total} /tmp/sparse")
    cordon.wrapper = ["prlimit", "--fsize=100000000"]  # Should the check fail.
    done = cordon("cp", box.at("/tmp/sparse"), "copy")
    assert done.returncode > 0 and "nine tenths of the disk's free space" in done.stderr
    assert os.listdir(cordon.workspace) == [".git"]


@pytest.mark.once
def test_a_write_keeps_the_mode_and_goes_through_a_link(cordon, box):
    cordon.write("tool", "old", 0o750)
    cordon.write("locked", "old", 0o444)
    cordon.symlink("link", "tool")
    assert box.call("write", "link", input="new").json()["size_bytes"] == 3
    assert box.failure("write", "locked", input="new") == (SYSTEM, errno.EACCES)
    assert box.failure("write", "a/b/c", input="") == (NOT_FOUND, errno.ENOENT)
    assert box.call("write+", "a/b/c", "4666", input="").json()["mode"] == 0o666
    tree = snapshot(cordon.workspace)
    assert (tree["tool"], tree["link"][1]) == (("0o100750", b"new"), "tool")


def test_folders_are_made_listed_moved_and_removed(cordon, box):
    box.call("mkdir+", "a/b", "750").ok()
    box.call("mkdir+", "a/b").ok()
    assert box.failure("mkdir", "a/b") == (CONFLICT, errno.EEXIST)
    cordon.write("a/file", "12345")
    cordon.symlink("a/alias", "b")
    listed = box.call("list", "a").json()
    assert [(each["name"], each["type"], each["target_type"]) for each in listed] == [
        ("alias", "symlink", "directory"),
        ("b", "directory", None),
        ("file", "file", None),
    ]
    assert listed[1]["mode"] == 0o750
    assert box.call("stat", "./a/file").json() == listed[2]
    assert (listed[2]["path"], listed[2]["size_bytes"]) == (f"{cordon.workspace}/a/file", 5)
    box.call("remove+", "a/alias/").ok()
    box.call("move+", "a", "x/y").ok()
    assert sorted(snapshot(cordon.workspace)) == ["x", "x/y", "x/y/b", "x/y/file"]
    assert box.failure("remove", "x") == (CONFLICT, errno.ENOTEMPTY)
    assert box.failure("remove+", ".") == (SYSTEM, errno.EINVAL)
    box.call("remove+", "x").ok()
    assert box.failure("remove+", "x") == box.failure("stat", "x") == (NOT_FOUND, errno.ENOENT)


@pytest.mark.once
def test_a_watch_tells_of_each_change_until_the_sandbox_ends(cordon, box):
    box.sh("mkdir -p /tmp/w/old")
    flat, deep = box.watch("watch", "/tmp/w"), box.watch("watch+", "/tmp/w")
    box.sh("cd /tmp/w; echo a >f; chmod 600 f; mv f g; rm g; : >old/inner; mkdir 1")
    top = [("create", "f"), ("write", "f"), ("chmod", "f"), ("rename", "f"), ("create", "g"), ("remove", "g")]
    assert events_until(flat, "1") == top
    assert events_until(deep, "1") == [*top, ("create", "old/inner")]
    box.sh("cd /tmp/w; mv old moved; mkdir -p new/deeper; : >new/deeper/file")
    events_until(deep, "new/deeper/file")
    box.sh("rm /tmp/w/moved/inner")
    events_until(deep, "moved/inner")
    cordon("destroy", box.id).ok()
    assert flat.communicate(timeout=60)[1].startswith(b"%d " % GONE)


@pytest.mark.parametrize("folder", ["/tmp/w", "w"], ids=["private", "workspace"])
def test_a_watch_sees_an_overwrite_as_one_write_and_no_temporary_name(cordon, box, folder):
    box.sh(f"mkdir {folder}")
    watch = box.watch("watch+", folder)
    box.call("write", f"{folder}/f", "640", input="first").ok()
    box.call("write", f"{folder}/f", input="second").ok()
    cordon("cp", cordon.write("source", "third"), box.at(f"{folder}/f")).ok()
    box.sh(f"cd {folder}; : >.cordon-notes; : >'#12'; mkdir end")
    made = [("create", name) for name in ("f", ".cordon-notes", "#12")]
    assert events_until(watch, "end") == [made[0], ("write", "f"), ("write", "f"), *made[1:]]


def test_an_entry_has_its_attributes_and_a_link_its_resolved_target(box):
    box.sh("mkdir -p a/b; : >a/b/file; ln -s a/b folder; ln -s folder/../b/file first; ln -s first second")
    box.sh("ln -s absent/../../x a/dangling; ln -s loop loop")
    top = box.sh("pwd").strip()
    for link, target in (("second", "a/b/file"), ("a/dangling", "x"), ("loop", "loop")):
        assert box.call("stat", link).json()["target_path"] == f"{top}/{target}"
    assert box.call("label", "new", "user.colour", input="text").json()["attributes"] == {"user.colour": "é"}
    assert box.call("stat", "new").json()["attributes"] == {"user.colour": "é"}
    assert not {"attributes", "target_path"} & box.call("stat", "a/b/file").json().keys()
    assert box.failure("label", "other", "security.capability", input="")[0] == INVALID
    assert box.failure("label", "other", "user.overlay.opaque", input="") == (SYSTEM, errno.EINVAL)
    assert box.failure("stat", "other")[0] == NOT_FOUND


@pytest.mark.once
def test_operations_under_way_are_capped_and_do_not_hold_up_commands(cordon, box):
    cordon.write("large", bytes(4_000_000))
    done = box.call("crowd", "large").expect(1)
    assert (done.stdout, done.stderr.split()[0]) == ("256\n", str(LIMIT))
    assert box.sh("echo alive") == "alive\n"
    wait_for(lambda: box.call("stat", "large").returncode == 0, "the workers to end")


@pytest.mark.as_root
def test_what_is_written_to_a_private_folder_counts_against_the_memory_limit(cordon):
    box = Box(cordon, "--memory", "32M")
    with open(cordon.write("large"), "r+b") as file:
        file.truncate(200 << 20)
    cordon("cp", "large", box.at("/tmp/large")).expect(125)
    assert box.sh("ls -A /tmp") == ""


def test_a_pipe_or_descriptor_is_copied_as_its_bytes(cordon, box):
    script = """
        set -e; cp() { "$0" cp "$@"; }
        cp <(echo substituted) $1/a
        echo piped | cp /dev/stdin $1/b
        printf 'skipped\\nredirected\\n' >file; { read -r line; cp /dev/stdin $1/c; } <file
        mkfifo fifo; echo named >fifo & cp fifo $1/d
        exec 7< <(echo foreign); cp /proc/$$/fd/7 $1/e
        cp $1/a /dev/stdout; cp $1/b >(tr a-z A-Z); wait $!
    """
    box.sh("cd /tmp; echo old | tee a b c d e")
    assert cordon.outside("bash", "-c", script, cordon.program, box.at("/tmp")).ok().stdout == "substituted\nPIPED\n"
    assert "Bad file descriptor" in cordon("cp", "/dev/fd/3", box.at("/tmp/a")).expect(125).stderr
    assert box.sh("cd /tmp; cat a b c d e") == "substituted\npiped\nredirected\nnamed\nforeign\n"
