"""`cordon explain` and `cordon doctor`, and the corners of the plan that they show."""

from pathlib import Path

import pytest

from support import read_line, wait_for
from support.manual import assert_documented


def verdicts(cordon, *arguments):
    report = cordon("explain", "--json", *arguments).ok().json()
    return [(subject["access"], subject["rule"]) for subject in report["subjects"]]


def test_explain_names_the_rule_that_decides_each_path_and_a_run_agrees(cordon, has_broker):
    cordon.write(cordon.home / ".ssh/id", "dummy")
    cordon.write(cordon.home / "notes", "dummy")
    for name in ("open", "secret/key", "secret/public/key", ".git/hooks/pre-commit"):
        cordon.write(name, "dummy")
    flags = ["--read", "secret/public", "--deny", "secret", "--read", cordon.home]
    expected = {
        "./open": ("write", "workspace"),
        "secret/key": ("hidden", "deny"),
        "secret/public/key": ("read", "read"),
        ".git/hooks/pre-commit": ("held", "guard") if has_broker else ("read", "protect"),
        str(cordon.home / "notes"): ("read", "read"),
        str(cordon.home / ".ssh/id"): ("hidden", "credential"),
    }
    assert verdicts(cordon, *flags, *expected) == list(expected.values())
    script = """for f; do
        if (echo new >>"$f") 2>&-; then grep -q new "$f" && echo write || echo held
        elif cat "$f" >&2; then echo read; else echo hidden; fi
    done"""
    seen = cordon.sh(script, *expected, flags=flags).ok().stdout.split()
    assert seen == [access for access, _ in expected.values()]


@pytest.mark.once
def test_explain_shows_the_plan_without_the_values_of_variables(cordon):
    done = cordon("explain", "--env", "TOKEN=dummy-secret", "--timeout", "90").ok()
    assert "dummy-secret" not in done.stdout + cordon("explain", "--json", "--env", "TOKEN=dummy-secret").ok().stdout
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["provider", "native"] in rows and ["write", "workspace", str(cordon.workspace)] in rows
    assert "TOKEN" in done.stdout


@pytest.mark.once
def test_explain_refuses_what_a_run_would(cordon):
    cordon.write("kept", "")
    cordon.degrade("no-listener")
    done = cordon("explain", "--provider", "landlock", "--protect", "kept").expect(125)
    assert "protected_paths" in done.stderr and "--tier process" in done.stderr


@pytest.mark.once
def test_doctor_gives_a_remedy_for_all_that_is_missing(cordon):
    report = cordon("doctor", "--json").ok().json()
    text = cordon("doctor").ok().stdout
    for provider in report["providers"]:
        lacking = {name for name, holds in provider["capabilities"].items() if not holds}
        assert set(provider["capabilities"]) == set(report["meanings"])
        assert set(provider["remedies"]) == (lacking if provider["available"] else set())
        assert all(words in text for words in provider["remedies"].values() or [provider["reason"]])


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_a_mount_gets_room_in_a_system_folder_but_no_placeholder_in_the_workspace(cordon, provider):
    data = cordon.write(cordon.root / "data/file", "mounted\n").parent
    flags = ["--provider", provider, "--mount", f"{data}:/usr/cordon-test/data"]
    done = cordon.sh("cat /usr/cordon-test/data/file && ! touch /usr/x /usr/cordon-test/x", flags=flags).ok()
    assert done.stdout == "mounted\n"
    done = cordon.run("true", flags=["--provider", provider, "--mount", f"{data}:{cordon.workspace}/new"]).expect(125)
    assert "create it first" in done.stderr and not (cordon.workspace / "new").exists()


@pytest.mark.once
def test_input_that_a_command_leaves_in_a_file_is_given_back(cordon):
    cordon.write("lines", "a\nb\nc\n")
    script = 'while read -r line; do "$0" run -- echo "$line"; done <lines'
    assert cordon.outside("sh", "-c", script, cordon.program).ok().stdout == "a\nb\nc\n"


@pytest.mark.once
def test_a_policy_for_another_host_is_not_run_here(cordon):
    policy = cordon.write(cordon.root / "policy.yaml", "on: builder\n")
    assert "'builder'" in cordon.run("touch", "ran", flags=["--policy", policy]).expect(125).stderr
    assert not (cordon.workspace / "ran").exists()


@pytest.mark.parametrize("provider", ["host", "landlock", "native", "bubblewrap"])
def test_the_manual_lists_every_capability_that_a_provider_declares(cordon, provider):
    assert_documented(cordon, provider)


@pytest.mark.parametrize("killed", [False, True])
def test_the_basic_tier_leaves_no_private_folder(cordon, killed):
    process = cordon.start("run", "--tier", "basic", "--", "sh", "-c", 'touch "$TMPDIR/f"; echo "$TMPDIR"; exec cat')
    scratch = Path(read_line(process.stdout)).parent
    assert (scratch / "tmp/f").exists()
    if killed:
        process.kill()
        wait_for(lambda: not scratch.exists(), "the cleaner")
    else:
        process.communicate()
        assert not scratch.exists()
