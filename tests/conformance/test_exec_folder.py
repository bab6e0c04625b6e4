"""`cordon exec` starts where its caller is, within the workspace."""

import pytest

from support.sandboxes import Sandbox


def place(sandbox, cwd, *flags):
    """Each folder has its name in a file, since another host may show it at another path."""
    return sandbox.exec("cat", "name", flags=flags, cwd=cwd).ok().stdout


@pytest.fixture
def folders(box):
    box.write("name", "top")
    return [box.write(f"{name}/name", name).parent for name in ("a b", "other")]


@pytest.mark.parametrize("staged", [False, True])
def test_an_exec_follows_its_caller(box, provider, declared, folders, staged):
    if staged and "staged_workspace" not in declared:
        pytest.skip(f"{provider.name} cannot stage")
    if provider.name == "compose" and "--on" in provider.flags:
        pytest.skip("a stack on another host starts where its service does")
    sandbox = Sandbox(box, *["--stage"] * staged)
    assert place(sandbox, folders[0]) == "a b"
    assert place(sandbox, box.symlink("../link", folders[1])) == "other"
    assert place(sandbox, box.mkdir("../project-beside")) == "top"
    assert place(sandbox, folders[0], "--cwd", "other") == "other"
    exec_id = sandbox("exec", "--detach", "--", "cat", "name", cwd=folders[0]).ok().stdout.strip()
    sandbox.await_exec(exec_id)
    assert sandbox("logs", exec_id).ok().stdout == "a b"


def test_the_sandboxs_own_cwd_wins(box, folders):
    assert place(Sandbox(box, "--cwd", folders[1]), folders[0]) == "other"


@pytest.mark.declares("staged_workspace")
def test_nothing_runs_elsewhere_if_the_sandbox_lacks_the_folder(box, folders):
    sandbox = Sandbox(box, "--stage")
    sandbox.sh("rm -r other").ok()
    done = sandbox.exec("echo", "ran", cwd=folders[1])
    assert done.returncode != 0 and done.stdout == "" and "working directory" in done.stderr
