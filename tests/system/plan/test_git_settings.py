"""Inside, git gives the answers that it gives outside, less credentials."""

import os

import pytest

from support.build import SYSTEM_PATH, need_program
from support.git import newest_git_folder
from support.runner import GIT_EMAIL

once = pytest.mark.once
SETTINGS = r"""
[user]
    name = "A \"B\" C"  # not the dummy-secret of a comment
    email = home@example.com
[core]
    excludesFile = ~/.gitignore_global
    autocrlf
    editor = vi
[alias]
    st = status --short
    hello = "!f() { echo \"hello;\t$1\"; }; f"
    token = log -S secret --author=me
[safe]
    directory =
    directory = ~/shared/*
[http "https://git.example.com/a.b"]
    sslCAInfo = ~/.certificates/own.pem
[url "ssh://git@example.com/"]
    insteadOf = ex:
[filter "lfs"]
    clean = git-lfs clean -- %f
[pull]
    rebase = true
[include]
    path = ~/.gitconfig.local
    path = ~/.absent
"""
SECRETS = """
[http]
    extraHeader = Authorization: dummy-secret
    proxy = http://me:dummy-secret@proxy.test
[http "https://me:dummy-secret@example.com"]
    sslVerify = false
[http "https://dummy-secret@example.com"]
    sslCAInfo = /etc/ssl/own.pem
[url "https://dummy-secret@example.com/"]
    insteadOf = https://example.com/
[remote "origin"]
    pushurl = https://example.com/a?private_token=dummy-secret
[credential]
    helper = "!echo password=dummy-secret"
[github]
    oauth = dummy-secret
[sendemail]
    smtpPass = dummy-secret
[user]
    password = dummy-secret
[core]
    token = dummy-secret
[alias]
    pr = !GH_TOKEN=dummy-secret gh pr create
[filter "crypt"]
    clean = openssl enc -aes-256-cbc -k dummy-secret
"""
AUTHOR = ["git", "config", "user.email"]


@pytest.fixture(params=["system", pytest.param("newest", marks=pytest.mark.as_root)])
def each_git(request, cordon):
    """Only its owner can reach the cache that holds the newest."""
    if request.param == "newest":
        cordon.env["PATH"] = f"{newest_git_folder()}:{SYSTEM_PATH}"
        assert cordon.run("git", "version").ok().stdout == cordon.git("version")


def configure(cordon, text, name=".gitconfig"):
    return cordon.write(cordon.home / name, text)


def include_work(cordon, condition, name="work/.gitconfig"):
    configure(cordon, "[user]\nemail = work@example.com\n", name)
    cordon.git("config", "--global", f"includeIf.{condition}.path", f"~/{name}")


def same_answer(cordon, *command, **options):
    outside = cordon.outside(*command, **{name: options[name] for name in options.keys() - {"flags"}}).ok().stdout
    assert cordon.run(*command, **options).ok().stdout == outside
    return outside.strip()


def test_every_setting_and_its_origin_are_as_outside(cordon, each_git):
    configure(cordon, SETTINGS)
    configure(
        cordon, "[init]\r\ndefaultBranch = trunk\r\n[include]\r\npath = ~/.gitconfig.d/more\r\n", ".gitconfig.local"
    )
    configure(cordon, "[merge]\nff = only\n", ".gitconfig.d/more")
    configure(cordon, "[pull]\nrebase = false\n", ".config/git/config")
    configure(cordon, "a certificate\n", ".certificates/own.pem")
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "Core.Abbrev", "GIT_CONFIG_VALUE_0": "9"}
    assert "merge.ff=only" in same_answer(cordon, "git", "config", "--list", "--show-origin", "--show-scope", env=env)
    assert same_answer(cordon, "git", "hello", "you") == "hello;\tyou"
    read_authority = 'cat "$(git config --path --get-urlmatch http.sslCAInfo https://git.example.com/a.b)"'
    assert same_answer(cordon, "sh", "-c", read_authority) == "a certificate"


@once
def test_no_secret_of_the_config_gets_in(cordon):
    configure(cordon, SETTINGS + SECRETS)
    configure(cordon, SECRETS, ".gitconfig.local")
    configure(cordon, "https://me:dummy-secret@example.com\n", ".config/git/credentials")
    configure(cordon, "-----BEGIN PRIVATE KEY-----\ndummy-secret\n", ".certificates/own.pem")
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "dummy-secret"}
    seen = cordon.sh("git config --list; env; grep -r . ~", flags=["--net", "full"], env=env).ok().stdout
    assert "alias.st=" in seen and "dummy-secret" not in seen
    assert "seems to hold a secret" in cordon.run("git", "pr").expect(1).stderr
    cordon.write(".gitattributes", "vault filter=crypt\n")
    cordon.write("vault", "in the clear")
    assert "seems to hold a secret" in cordon.run("git", "add", "vault").expect(128).stderr


@once
@pytest.mark.parametrize("layout", ["default", "xdg-variable", "named", "outside-the-home", "linked", "repository"])
def test_the_global_ignore_and_attributes_files_apply(cordon, layout):
    folder = {"xdg-variable": cordon.root / "xdg/git", "outside-the-home": cordon.root / "elsewhere"}.get(
        layout, cordon.home / ("dotfiles" if layout in ("named", "linked") else ".config/git")
    )
    prefix = "own-" if layout == "repository" else ""
    ignore = cordon.write(folder / f"{prefix}ignore", ".env.local\n")
    attributes = cordon.write(folder / f"{prefix}attributes", "*.bin -diff\n")
    if layout == "xdg-variable":
        cordon.env["XDG_CONFIG_HOME"] = folder.parent
    elif layout == "linked":
        cordon.symlink(cordon.home / ".config/git", folder)
    elif layout != "default":
        scope = "--local" if layout == "repository" else "--global"
        cordon.git("config", scope, "core.excludesFile", ignore)
        cordon.git("config", scope, "core.attributesFile", attributes)
    neighbour = cordon.write(folder / "neighbour", "dummy-secret")
    cordon.write(".env.local")
    cordon.write("a.bin")
    assert cordon.sh('git add -A && git ls-files && ! cat "$1"', neighbour).ok().stdout == "a.bin\n"
    assert same_answer(cordon, "git", "check-attr", "diff", "a.bin") == "a.bin: diff: unset"


@pytest.mark.parametrize(
    ("condition", "change"),
    [
        ("hasconfig:remote.*.url:https://work.example.com/**", "git remote add origin https://work.example.com/a/b"),
        ("onbranch:work/**", "git switch -qc work/topic"),
        ("gitdir:work-*/", "git init -q work-a && cd work-a"),
        ("gitdir/i:**/WORK/.git", "git init -q work && cd work"),
        ("gitdir:~/", "git init -q ~/.clone && cd ~/.clone"),
    ],
    ids=["hasconfig", "onbranch", "gitdir", "gitdir-i", "home"],
)
def test_a_condition_is_judged_when_git_runs(cordon, each_git, condition, change):
    include_work(cordon, condition)
    script = f"git config user.email && {change} && git config user.email"
    inside = cordon.sh(script, flags=["--stage"]).ok().stdout
    assert inside == cordon.outside("sh", "-c", script).ok().stdout == f"{GIT_EMAIL}\nwork@example.com\n"


@once
@pytest.mark.parametrize("flags", [[], ["--provider", "landlock"], ["--home", "/home/other"]], ids=str)
@pytest.mark.parametrize("pattern", ["~/link/", "./link/", "~/disk/"])
def test_a_condition_holds_through_a_link_and_wherever_the_home_is(cordon, flags, pattern):
    cordon.git("init", "-q", cordon.home / "disk/app")
    cordon.git("init", "-q", cordon.home / "other")
    entered = cordon.symlink(cordon.home / "link", "disk") / "app"
    include_work(cordon, f"gitdir:{pattern}")
    assert same_answer(cordon, *AUTHOR, flags=flags, cwd=entered, env={"PWD": entered}) == "work@example.com"
    assert same_answer(cordon, *AUTHOR, flags=flags, cwd=cordon.home / "other") == GIT_EMAIL


@once
def test_the_author_can_come_from_a_variable_or_the_repositorys_include(cordon):
    configure(cordon, "[user]\nemail = work@example.com\n", ".gitconfig-work")
    cordon.git("config", "include.path", "~/.gitconfig-work")
    assert same_answer(cordon, *AUTHOR) == "work@example.com"
    author = ["sh", "-c", "git var GIT_AUTHOR_IDENT | cut -d'>' -f1"]
    assert same_answer(cordon, *author, env={"GIT_AUTHOR_EMAIL": "bot@example.com"}).endswith("<bot@example.com")


@pytest.mark.parametrize("scope", ["--global", "--local"])
@pytest.mark.parametrize("kind", ["openpgp", "ssh"])
def test_signing_with_a_hidden_key_fails_with_the_remedy(cordon, each_git, kind, scope):
    key = cordon.write(cordon.home / ".ssh/id.pub") if kind == "ssh" else "0123456789ABCDEF"
    for name, value in (("commit.gpgSign", "true"), ("gpg.format", kind), ("user.signingKey", key)):
        cordon.git("config", scope, name, value)
    commit = ["git", "commit", "--allow-empty", "-m", "one"]
    assert "--no-gpg-sign" in cordon.run(*commit).expect(128).stderr
    assert cordon.git("log", "--all", "--oneline") == ""
    assert cordon.run(*commit, "--no-gpg-sign").ok().stderr == ""


@pytest.mark.as_root
def test_signing_works_with_a_key_that_is_granted(cordon):
    """ssh-keygen needs an account, which the ordinary user of these tests has only inside."""
    key = cordon.mkdir(cordon.home / "keys") / "id"
    cordon.outside(need_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).ok()
    configure(cordon, f"{GIT_EMAIL} {key.with_suffix('.pub').read_text()}", ".signers")
    for name, value in (("gpg.format", "ssh"), ("user.signingKey", key), ("gpg.ssh.allowedSignersFile", "~/.signers")):
        cordon.git("config", "--global", name, value)
    cordon.sh("git commit -S --allow-empty -m one && git verify-commit HEAD", flags=["--read", key.parent]).ok()


@pytest.mark.as_user
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's repository")
def test_safe_directory_opens_another_users_repository(cordon):
    theirs = cordon.root / "theirs"
    cordon.git("init", "-q", theirs)
    for path in (theirs, theirs / ".git"):
        os.chown(path, 4242, 4242)
    status = ["git", "-C", theirs, "status", "--short"]
    assert "dubious" in cordon.run(*status, flags=["--read", theirs]).expect(128).stderr
    cordon.git("config", "--global", "safe.directory", theirs)
    cordon.run(*status, flags=["--read", theirs]).ok()


@once
def test_the_users_hooks_run_and_cannot_be_changed(cordon):
    hook = cordon.write(cordon.home / "dotfiles/check", "#!/bin/sh\necho stopped; exit 1\n", 0o755)
    cordon.symlink(cordon.home / ".githooks/pre-commit", hook)
    cordon.git("config", "--global", "core.hooksPath", "~/.githooks")
    assert cordon.run("git", "commit", "--allow-empty", "-m", "one").expect(1).stderr == "stopped\n"
    cordon.sh('! echo >>"$1"', hook).ok()


@once
def test_hooks_named_under_a_condition_or_in_a_denied_file_are_protected(cordon, has_broker):
    hook = cordon.write("hooks/pre-commit")
    more = configure(cordon, "[core]\nhooksPath = hooks\n", ".more")
    cordon.git("config", "--global", "includeIf.onbranch:later.path", more)
    for flags in ([], ["--deny", more]):
        done = cordon.sh('echo >>"$1"', hook, flags=flags)
        assert ("held: hooks/pre-commit" if has_broker else "Read-only") in done.stderr
        assert hook.read_text() == ""


@once
@pytest.mark.parametrize("way", ["repository", "dotfiles", "link", "deny", "store"])
def test_a_setting_does_not_fetch_a_file_that_must_stay_hidden(cordon, way):
    secret = configure(cordon, "dummy-secret\n", ".ssh/notes" if way == "store" else ".notes")
    named = cordon.symlink("ignore", secret) if way == "link" else secret
    if way == "dotfiles":
        cordon.git("config", "--global", "include.path", cordon.write("gitconfig", f"[commit]\ntemplate = {secret}\n"))
    else:
        cordon.git("config", "--local" if way == "repository" else "--global", "commit.template", named)
    seen = cordon.sh("git status && grep -rs . ~", flags=["--deny", secret] if way == "deny" else []).stdout
    assert GIT_EMAIL in seen and "dummy-secret" not in seen


@once
def test_a_repository_cannot_have_the_config_copied_unfiltered(cordon):
    configure(cordon, SECRETS, ".config/git/config")
    cordon.git("config", "--global", "github.token", "dummy-secret")
    cordon.git("config", "commit.template", "~/.config/../.gitconfig")
    cordon.git("config", "mailmap.file", "~/.config/git/../git/config")
    seen = cordon.sh("grep -rs . ~").stdout
    assert GIT_EMAIL in seen and "dummy-secret" not in seen


@pytest.mark.as_root
def test_a_token_in_the_systems_config_stays_out(cordon):
    cordon.write(cordon.root / "etc/gitconfig", "[own]\nkept = yes\n[http]\nextraHeader = X: dummy-secret\n")
    cordon.degrade("bind", cordon.root / "etc", "/etc")
    assert "dummy-secret" in cordon.git("config", "--system", "--list")
    assert cordon.run("git", "config", "--system", "--list").ok().stdout == "own.kept=yes\n"


@once
def test_a_config_that_includes_itself_fails_in_git_alone(cordon):
    configure(cordon, "[include]\npath = .loop\n")
    configure(cordon, "[include]\npath = .loop\npath = ./.loop\npath = .gitconfig\n", ".loop")
    cordon.run("true").ok()
    assert "include depth" in cordon.run("git", "config", "--list").expect(128).stderr
