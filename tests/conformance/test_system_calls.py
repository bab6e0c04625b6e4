"""What the system call filter allows and refuses, alike for 64-bit and 32-bit programs."""

import os
import platform
import stat
import subprocess

import pytest

from support import read_line
from support.build import REPOSITORY, need_program, unavailable
from support.providers import LOCAL

pytestmark = pytest.mark.declares("syscall_filter")

SETID = stat.S_ISUID | stat.S_ISGID
ADJUSTMENTS = ("affinity", "parameters", "scheduler", "priority", "io", "limit")
CHMODS = ("chmod", "fchmod", "fchmodat", "nofollow", "proc", "fchmodat2")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """tests/helpers/calls.c for each word size that this machine runs."""
    programs = {}
    for bits, flags in {64: [], 32: ["-m32"]}.items():
        if bits == 64 or platform.machine() == "x86_64":
            path = tmp_path_factory.mktemp("calls") / "calls"
            source = REPOSITORY / "tests/helpers/calls.c"
            argv = [need_program("gcc"), *flags, "-D_GNU_SOURCE", "-static", "-pthread", "-o", path, source]
            if subprocess.run(argv, check=False).returncode != 0:
                unavailable(f"gcc cannot build a {bits}-bit program")
            programs[bits] = path.read_bytes()
    return programs


@pytest.fixture
def calls(box, provider, built):
    """Runs one subject with each word size, in a folder of its own. Gives the folders and what each call answered."""
    if provider.name == "gvisor":  # It runs no 32-bit program.
        built = {64: built[64]}

    def run(subject, flags=(), outside=False):
        place = f"{subject}-{'outside' if outside else 'inside'}"
        for bits, program in built.items():
            box.write(f"calls{bits}", program, 0o755)
            box.write(f"{place}/{bits}/folder/file")
        script = f"for bits in $*; do (cd {place}/$bits && ../../calls$bits {subject}) || exit; echo; done"
        done = box.outside("sh", "-c", script, "sh", *built) if outside else box.sh(script, *built, flags=flags)
        answers = [dict(line.split() for line in part.splitlines()) for part in done.ok().stdout.strip().split("\n\n")]
        return [(box.workspace / place / str(bits), each) for bits, each in zip(built, answers, strict=True)]

    return run


@pytest.fixture
def judged(provider):
    """For tests of what the guest decides."""
    if provider.name == "gvisor":
        pytest.skip("gVisor has no seccomp listener")


def privileged(folder):
    return sorted(
        path.name
        for path in folder.rglob("*")
        if path.is_file() and (path.stat().st_mode & SETID or "security.capability" in os.listxattr(path))
    )


@pytest.mark.core
def test_no_call_makes_a_setuid_program(calls):
    for folder, _ in calls("chmod-files", outside=True) + calls("create", outside=True):
        assert len(privileged(folder)) >= 4
    for folder, _ in calls("chmod-files"):
        assert privileged(folder) == []
    for folder, answers in calls("create"):
        assert privileged(folder) == []
        assert "ok" not in answers.values()


@pytest.mark.live_workspace
@pytest.mark.usefixtures("judged")
@pytest.mark.parametrize("subject, mode", [("chmod-files", 0o755), ("chmod-folders", 0o6755)])
def test_chmod_sets_the_rest_of_the_mode_and_all_of_a_folders(calls, provider, subject, mode):
    forms = CHMODS if provider.name in LOCAL else CHMODS[:-1]  # An engine's own filter may be older than fchmodat2.
    for folder, answers in calls(subject):
        for name in forms:
            assert (name, answers[name], stat.S_IMODE((folder / name).stat().st_mode)) == (name, "ok", mode)


@pytest.mark.once
@pytest.mark.local
def test_a_wrong_chmod_gets_the_kernels_error(calls):
    inside, outside = ([answers for _, answers in calls("chmod-wrongly", outside=where)] for where in (False, True))
    assert inside == outside


@pytest.mark.once
@pytest.mark.local
def test_a_command_cannot_answer_its_own_calls(calls):
    for _, answers in calls("listen"):
        assert answers == {"listener": "EBUSY", "filter": "ok"}


@pytest.mark.host_tools
def test_shared_folders_and_copies_of_setuid_files_still_work(box):
    box.write("tree/program", "#!/bin/sh\n", 0o4755)
    (box.workspace / "tree").chmod(0o2775)
    box.sh("""set -e
        git init -q --shared shared; cd shared; echo > file; git add file; git commit -qm first; cd ..
        cp -a tree copied
        mkdir unpacked; tar -c tree | tar -xp -C unpacked
        install -m 4755 tree/program installed
    """).ok()
    for folder in ("shared/.git/objects", "copied", "unpacked/tree"):
        assert stat.S_IMODE((box.workspace / folder).stat().st_mode) == 0o2775
    for file in ("copied/program", "unpacked/tree/program", "installed"):
        assert stat.S_IMODE((box.workspace / file).stat().st_mode) == 0o755


@pytest.mark.once
@pytest.mark.local
def test_without_a_listener_what_the_guest_would_judge_is_refused(box, calls):
    box.degrade("no-listener")
    box.write("file")
    done = box.sh("chmod 755 file && chmod 4755 file").expect(1)
    assert "Operation not permitted" in done.stderr
    assert stat.S_IMODE((box.workspace / "file").stat().st_mode) == 0o755
    for _, narrow in calls("walls")[1:]:
        assert narrow["packet"] == narrow["datagram-pair"] == "ENOSYS"


@pytest.mark.once
@pytest.mark.local
def test_the_guest_judges_calls_where_an_outer_filter_refuses_process_vm_readv(box, calls):
    box.degrade("no-process-vm")
    for _, answers in calls("chmod-folders"):
        assert answers == dict.fromkeys(CHMODS, "ok")
    for _, answers in calls("chmod-wrongly"):
        assert answers["address"] == "EFAULT"


@pytest.mark.once
@pytest.mark.usefixtures("judged")
def test_sendfile_and_splice_need_no_offset(calls, provider):
    for folder, answers in calls("copy"):
        assert answers.pop("splice-socket") == ("ok" if provider.name in LOCAL else "EINVAL")
        assert set(answers.values()) == {"ok"}, answers
        assert (folder / "sent").read_text() == (folder / "spliced").read_text() == "from a file"


@pytest.mark.once
@pytest.mark.local
def test_a_thread_can_be_adjusted_by_its_id(calls):
    for _, answers in calls("adjust-self"):
        assert answers == dict.fromkeys(ADJUSTMENTS, "ok")


@pytest.mark.local
def test_a_host_process_cannot_be_adjusted(box, calls):
    other = box.popen("sh", "-c", "echo ready; exec cat")
    assert read_line(other.stdout) == "ready"
    box.env["OTHER_PID"] = other.pid
    for _, answers in calls("adjust-other", outside=True):
        assert answers == dict.fromkeys(ADJUSTMENTS, "ok")
    for _, answers in calls("adjust-other", flags=["--env", "OTHER_PID"]):
        assert set(answers.values()) <= {"EPERM", "ESRCH"}


@pytest.mark.once
def test_without_namespaces_a_command_can_adjust_its_child_but_not_the_guest(cordon):
    script = "sleep 60 & prlimit --core=0 --pid $! && echo child; prlimit --core=0 --pid $PPID"
    done = cordon.sh(script, flags=["--tier", "basic"]).expect(1)
    assert done.stdout == "child\n"
    assert "Operation not permitted" in done.stderr


@pytest.mark.once
@pytest.mark.usefixtures("judged")
def test_a_32_bit_program_works(calls):
    for _, answers in calls("work"):
        assert set(answers.values()) == {"ok"}, answers


@pytest.mark.once
@pytest.mark.usefixtures("judged")
def test_a_32_bit_program_meets_the_same_walls(calls):
    (_, wide), *others = calls("walls")
    assert (wide["packet"], wide["terminal"], wide["namespace"]) == ("EAFNOSUPPORT", "EPERM", "EPERM")
    for _, narrow in others:
        assert narrow == wide


@pytest.mark.once
@pytest.mark.local
@pytest.mark.declares("staged_workspace")
def test_a_32_bit_program_renames_a_staged_folder(calls):
    for _, answers in calls("work", flags=["--stage"]):
        assert answers["rename"] == "ok"
