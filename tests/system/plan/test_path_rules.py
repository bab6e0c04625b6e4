"""Path rules in combination, and what an earlier command may have left in the workspace to bend them."""

import itertools
import shutil

import pytest


def writable(cordon, paths, flags=(), **options):
    """Those of the folders in which a command can make a file. Writing one that is held succeeds, and leaves none."""
    script = 'for at; do (echo >"$at/new" && test -s "$at/new" && rm "$at/new") 2>/dev/null && echo "$at"; done; true'
    return cordon.sh(script, *paths, flags=flags, **options).ok().stdout.split()


def test_a_protected_workspace_includes_its_repository(cordon, has_broker):
    assert writable(cordon, [".", ".git"]) == [".", ".git"]
    assert writable(cordon, [".", ".git"], ["--protect", "."]) == []


@pytest.mark.once
@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["--protect=a", "--protect=a/b/c"], []),
        (["--protect=a", "--read=a/b/c"], []),
        (["--protect=a", "--unprotect=a/b", "--protect=a/b/c"], ["a/b"]),
    ],
)
def test_nested_rules_hold_in_any_order(cordon, has_broker, rules, expected):
    cordon.mkdir("a/b/c")
    for flags in itertools.permutations(rules):
        assert writable(cordon, ["a", "a/b", "a/b/c"], flags) == expected, flags


@pytest.mark.once
def test_a_denial_in_proc_is_refused_rather_than_ignored(cordon):
    assert "nothing can be hidden" in cordon.run("true", flags=["--deny", "/proc/version"]).expect(125).stderr


@pytest.mark.once
@pytest.mark.parametrize("layout", ["subfolder", "linked-worktree", "git-is-a-link"])
def test_unprotect_finds_gits_config_from_wherever_git_does(cordon, has_broker, layout):
    cordon.git("commit", "-q", "--allow-empty", "-m", "first")
    top = cordon.workspace
    if layout == "linked-worktree":
        top = cordon.root / "linked"
        cordon.git("worktree", "add", "-q", top)
    elif layout == "git-is-a-link":
        cordon.symlink(".git", (top / ".git").rename(top / "repository").name)
    hooks = cordon.workspace / ".git/hooks"
    for name, cwd in {"top": top, "deep": cordon.mkdir(top / "src/deep")}.items():
        add_alias = ["git", "config", f"alias.{name}", "!true"]
        assert cordon.run(*add_alias, cwd=cwd).returncode not in (0, 125)
        done = cordon.run(*add_alias, flags=["--unprotect", ".git/config"], cwd=cwd).ok()
        assert done.result["denials"] == []
        assert writable(cordon, [hooks], ["--unprotect", ".git/config"], cwd=cwd) == []
    assert cordon.git("config", "--name-only", "--get-regexp", "alias").split() == ["alias.top", "alias.deep"]


@pytest.mark.once
def test_unprotecting_a_future_clone_leaves_the_workspaces_repository_protected(cordon, has_broker):
    cordon.mkdir("clone")
    assert writable(cordon, [".git/hooks"], ["--unprotect", "clone/.git/hooks"]) == []


@pytest.mark.once
def test_unprotect_follows_no_link_that_a_command_could_have_made(cordon, has_broker):
    cordon.symlink("cache", ".")
    cordon.symlink("vendor/out", cordon.mkdir(cordon.root / "neighbour"))
    assert writable(cordon, [".git/hooks"], ["--unprotect", "cache"]) == []
    assert writable(cordon, ["vendor/out"], ["--protect", "vendor", "--unprotect", "vendor/out"]) == []
    assert "through the link" in cordon.run("true", flags=["--unprotect", "cache/.git"]).expect(125).stderr


@pytest.mark.once
def test_unprotect_lifts_the_protection_of_hooks_that_are_a_link(cordon, has_broker):
    shutil.move(cordon.workspace / ".git/hooks", cordon.workspace / "hooks")
    cordon.symlink(".git/hooks", "../hooks")
    assert writable(cordon, ["hooks"]) == []
    assert writable(cordon, ["hooks"], ["--unprotect", ".git/hooks"]) == ["hooks"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("rule", "target"),
    [
        ("--read={}", "secrets/key"),
        ("--mount={}:/data", "secrets/key"),
        ("--write={}", ".git/hooks/pre-commit"),
        ("--workspace={}", ".git/hooks"),
        ("--workspace={}", "../neighbour"),
    ],
)
def test_a_link_in_the_workspace_leads_no_grant_past_a_rule(cordon, has_broker, rule, target):
    cordon.write("secrets/key", "dummy-secret")
    cordon.write(".git/hooks/pre-commit")
    cordon.mkdir(cordon.root / "neighbour")
    cordon.symlink("data", target)
    deny = ["--deny", "secrets"]
    assert "a sandbox could have made" in cordon.run("true", flags=[*deny, rule.format("data")]).expect(125).stderr
    cordon.run("true", flags=[*deny, rule.format(target)]).ok()


@pytest.mark.once
@pytest.mark.parametrize("disguise", ["rm vendor/library/HEAD", "touch vendor/HEAD vendor/config"])
def test_a_submodule_disguised_by_an_earlier_command_stays_protected(cordon, has_broker, disguise):
    hooks = cordon.mkdir(".git/modules/vendor/library/hooks")
    for name in ("objects", "refs"):
        cordon.mkdir(hooks.with_name(name))
    cordon.write(hooks.with_name("HEAD"), "ref: refs/heads/main\n")
    cordon.write(hooks.with_name("config"), "[core]\n")
    cordon.outside("sh", "-c", f"cd .git/modules && {disguise}").ok()
    assert writable(cordon, [hooks, hooks.parent]) == [str(hooks.parent)]


@pytest.mark.as_user
def test_a_redirection_of_git_is_set_aside_even_from_a_read_only_folder(cordon, has_broker):
    done = cordon.sh("echo ../planted >.git/commondir; chmod a-w .git").ok()
    assert ("held: .git/commondir" if has_broker else "set aside") in done.stderr
    assert not (cordon.workspace / ".git/commondir").exists()


@pytest.mark.parametrize("name", [".git", ".git/hooks"])
def test_bubblewrap_starts_where_git_has_a_link_and_the_link_is_put_back(cordon, has_broker, name):
    link = cordon.workspace / name
    target = link.rename(cordon.workspace / "moved")
    cordon.symlink(link, target)
    flags = ["--provider", "bubblewrap"]
    assert writable(cordon, [".", ".git/hooks"], flags) == ["."]
    done = cordon.sh(f"rm {name} && mkdir -p .git/hooks && echo planted >.git/hooks/pre-commit", flags=flags)
    if has_broker:
        assert done.result["held"] or done.result["denials"]
    else:
        assert "the link was put back" in done.ok().stderr
        assert link.readlink() == target
    assert not (cordon.workspace / ".git/hooks/pre-commit").exists()


@pytest.mark.as_root
def test_bubblewrap_names_the_cause_for_root_in_another_users_private_checkout(cordon):
    cordon.outside("chown", "-R", "4321:4321", ".").ok()
    cordon.workspace.chmod(0o700)
    assert "another user's private folder" in cordon.run("true", flags=["--provider", "bubblewrap"]).expect(125).stderr


@pytest.mark.as_root
def test_the_accounts_credentials_stay_hidden_when_home_points_elsewhere(cordon):
    home = cordon.root / "account"
    key = cordon.write(home / ".ssh/key", "dummy-secret")
    notes = cordon.write(home / "notes", "plain")
    accounts = cordon.write(cordon.root / "passwd", f"root:x:0:0:root:{home}:/bin/sh\n")
    cordon.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"', accounts]
    assert cordon.run("cat", notes, key, flags=["--read", home]).expect(1).stdout == "plain"
    assert "credential store" in cordon.run("true", flags=["--read", key]).expect(125).stderr


@pytest.mark.once
def test_the_usual_state_folder_stays_hidden_while_another_is_in_use(cordon):
    key = cordon.write(cordon.home / ".local/state/cordon/receipt-key.pem", "dummy")
    other = {"CORDON_STATE_DIR": cordon.root / "other-state"}
    assert cordon.outside("cat", key).ok().stdout == "dummy"
    assert cordon.run("cat", key, flags=["--read", cordon.home], env=other).expect(1).stdout == ""


@pytest.mark.once
def test_no_toolchain_variable_leads_outside_mount_roots(cordon):
    release = cordon.write(cordon.root / "jdk/release", "dummy")
    env = {"JAVA_HOME": release.parent}
    assert cordon.run("cat", release, env=env).ok().stdout == "dummy"
    cordon.config(f"mount_roots: [{cordon.workspace}]\n")
    assert cordon.run("cat", release, env=env).expect(1).stdout == ""


@pytest.mark.once
def test_a_relative_restriction_is_refused_for_an_empty_workspace(cordon):
    policy = cordon.write(cordon.root / "policy.yaml", "empty_workspace: true\ndeny: secrets\n")
    assert "an empty one" in cordon.run("true", flags=["--policy", policy]).expect(125).stderr


@pytest.mark.once
def test_the_users_own_hooks_path_is_protected_and_a_bare_repository_is_reported(cordon, has_broker):
    cordon.mkdir(".githooks")
    cordon.outside("git", "config", "--global", "core.hooksPath", ".githooks").ok()
    assert writable(cordon, [".githooks"]) == []
    if has_broker:
        cordon.sh("mkdir objects refs; printf '[core]\\npager = planted\\n' >config; cp .git/HEAD HEAD")
        assert "planted" not in cordon.outside("git", "--git-dir=.", "config", "core.pager").stdout
    else:
        denials = cordon.run("touch", "HEAD").ok().result["denials"]
        assert [denial["target"] for denial in denials] == [str(cordon.workspace / "HEAD")]


@pytest.mark.as_root
def test_the_system_config_folder_that_root_makes_is_open_to_other_users(cordon):
    """Another user's Cordon refuses to run where it cannot look for the system's config."""
    etc = cordon.mkdir(cordon.root / "etc")
    for name in ("passwd", "group"):
        shutil.copy(f"/etc/{name}", etc)
    cordon.wrapper = ["unshare", "--mount", "sh", "-c", 'umask 077; mount --bind "$0" /etc && exec "$@"', etc]
    assert writable(cordon, ["/etc", "/etc/cordon"], ["--write", "/etc"]) == ["/etc"]
    assert (etc / "cordon").stat().st_mode & 0o777 == 0o755
