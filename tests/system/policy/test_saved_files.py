"""Profiles, configs, receipts and path rules as editors save them and as people type them."""

import pytest

pytestmark = pytest.mark.once

SAVERS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no-last-line-end": lambda text: text.rstrip("\n").encode(),
    "tabs-after-values": lambda text: text.replace("\n", "\t\n").encode(),
}
CONFIG = """\
mode: Strict
hub: HTTP://hub.test:8000/
hosts:
  live:
    labels: linux
    production: Yes
"""


def profile_path(cordon, name):
    return cordon.home / ".config/cordon/profiles" / name


@pytest.mark.parametrize("saver", SAVERS)
def test_a_config_means_the_same_however_it_was_saved(cordon, saver):
    cordon.config(SAVERS[saver](CONFIG))
    assert cordon("hub", "--json").json()["hub"] == "http://hub.test:8000"
    assert cordon("explain", "--json").json()["mode"] == "strict"
    assert "production" in cordon("explain", "--on", "live").expect(125).stderr


@pytest.mark.parametrize("saver", ["crlf", "utf-16"])
def test_a_profile_s_script_gets_no_carriage_returns(cordon, saver):
    text = "id: mine\nversion: 1\nopen_files: 99.0\nsetup: |\n  echo one > made\n  ulimit -n >> made\n"
    cordon.write(profile_path(cordon, "MINE.YAML"), SAVERS[saver](text))
    cordon("destroy", cordon("create", "--profile", "mine").ok().stdout.strip()).ok()
    assert (cordon.workspace / "made").read_bytes() == b"one\n99\n"


def test_a_receipt_and_its_key_verify_however_they_were_saved(cordon):
    cordon.run("true", flags=["--receipt", "receipt.json"]).ok()
    receipt, key = (cordon.workspace / "receipt.json").read_text(), cordon("key").ok().stdout
    for save in SAVERS.values():
        cordon("verify", cordon.write("saved.json", save(receipt)), "--key", cordon.write("key.pem", save(key))).ok()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("deny: [\u201csecret\u201d]", "typographic quote"),
        ("deny: secret\u00a0", "invisible space"),
        ("deny: secret\u200b", "invisible space"),
        ('deny: "secret "', "ends with a space"),
        ("deny: secret, other", "a value of its own"),
        ("deny:\n  -secret\n  -other", "must follow each '-'"),
        ('deny: "!secret"', "take no '!'"),
        ("protect: $HOME/secret", "variables are not expanded"),
        ("protect: .\\secret", "backslash"),
        ("memory: 512", "as in 512M"),
        ("pids: 2.000", "not a whole number"),
        ('{"mode": "strict", // why\n"deny": "secret"}', "start each with '#'"),
    ],
)
def test_a_slip_is_named_and_nothing_runs(cordon, text, cause):
    cordon.write("secret", "dummy")
    done = cordon.run("cat", "secret", flags=["--policy", cordon.write("policy.yaml", text)]).expect(125)
    assert cause in done.stderr and not done.stdout


SLIPS = [
    ('[\n  "other",\n  // the keys\n  "secret"\n]', 5, "comment"),
    ('[\n  /* the keys */ "secret"]', 4, "comment"),
    ("\n  - secret // the keys", 4, "comment"),
    ("secret# the keys", 3, "comment"),
    ("secret,sub", 3, "a value of its own"),
    ("./sub/../secret;sub", 3, "a value of its own"),
    ("secret/,sub", 3, "a value of its own"),
    ("|-\n  secret\n  sub", 3, "a value of its own"),
    ("\n  - secret\n    - sub", 4, "indented alike"),
    ('\n  - secret"', 4, "quote"),
    ('"{secret,sub}"', 3, "patterns"),
]
# These are told from a name by what the workspace holds.
NEAR_MISSES = [
    ("[absent\n  secret]", 3, "a value of its own"),
    ("secret:absent", 3, "a value of its own"),
    ("/secret", 3, "leading '/'"),
    ("\n  -secret", 3, "must follow each '-'"),
    ("secret.", 3, "full stop"),
    ("Secret", 3, "letter case"),
]


@pytest.mark.parametrize("key", ["deny", "protect"])
def test_a_slip_in_a_restriction_is_refused_with_its_line(cordon, key):
    cordon.write("secret", "dummy")
    cordon.mkdir("sub")
    for entry, line, cause in SLIPS + NEAR_MISSES:
        policy = cordon.write("policy.yaml", f"\n\n{key}: {entry}\n")
        profile = cordon.write(profile_path(cordon, "mine.yaml"), f"id: mine\nversion: 1\n{key}: {entry}\n")
        for file, arguments in (
            (policy, ["run", "--policy", policy, "--", "cat", "secret"]),
            (profile, ["run", "--profile", "mine", "--", "cat", "secret"]),
            (profile, ["profiles", "validate", "mine"]),
            (profile, ["profiles", "validate", profile]),
        ):
            done = cordon(*arguments).expect(125)
            assert f"{file}:{line}: {key}: " in done.stderr and cause in done.stderr and not done.stdout


def test_a_slip_keeps_its_line_through_a_pipe_and_a_keeper(cordon):
    done = cordon.outside(
        "sh", "-c", r"printf 'mode: strict\ndeny: a,b' | $0 create --policy /dev/stdin", cordon.program
    )
    done.expect(125)
    assert "/dev/stdin:2: deny: " in done.stderr


def test_odd_names_that_exist_and_plain_ones_that_do_not_are_taken(cordon):
    secret = cordon.write("a, b*/\u201cc\u201d", "dummy")
    cordon.symlink("link", "nothing*")
    flags = ["--deny", secret, "--deny", secret.parent / "Not yet", "--protect", "link", "--protect", "$id.[x]"]
    cordon.write("Makefile")
    flags += ["--protect", "Makefile", "--protect", "makefile", "--deny", f"{cordon.workspace}//later"]
    assert cordon.sh('cat "$1" || echo hidden', secret, flags=flags).ok().stdout == "hidden\n"


def test_a_profile_that_breaks_before_its_id_is_not_passed_over(cordon):
    cordon.write(profile_path(cordon, "mine.yaml"), "```yaml\nid: build\nversion: 2\n```\n")
    for name in ("build", "something-else"):
        assert "Markdown fence" in cordon("explain", "--profile", name).expect(125).stderr
    cordon("explain", "--profile", "base").ok()


@pytest.mark.parametrize("name", ["config.yml", "config.json"])
def test_a_config_under_another_ending_holds_beside_the_usual_one(cordon, name):
    path = cordon.write(cordon.home / ".config/cordon" / name, '{"mode": "strict"}')
    assert cordon("explain", "--json").json()["mode"] == "strict"
    cordon.config("mode: permissive\n")
    assert cordon("explain", "--json").json()["mode"] == "strict"
    cordon.write(path, '{"mode": ')
    assert name in cordon.run("true").expect(125).stderr


def test_a_switch_in_place_of_a_choice_is_never_read_as_the_looser_one(cordon):
    def explain(text):
        return cordon("explain", "--json", "--policy", cordon.write("policy.yaml", text))

    for word in ("false", "No", "OFF"):
        assert explain(f"net: {word}").json()["policy"]["net"] == "none"
    assert "allow_host" in explain("net: true").expect(125).stderr
    assert "did you mean" not in explain("tier: no").expect(125).stderr


def test_env_takes_a_pattern_and_a_stated_value_wins(cordon):
    env = {"X_A": "a", "X_B": "b", "X_C": "c", "XX": "dummy-secret"}
    seen = cordon.sh("env | grep '^X[X_]' | sort", flags=["--env", "X_A=1", "--env", "X_*", "--env", "X_C=3"], env=env)
    assert seen.ok().stdout == "X_A=1\nX_B=b\nX_C=3\n"
    for slip, cause in (("X_*=1", "takes none"), ("X_A,X_B", "not one name"), ("$X_A", "not one name")):
        assert cause in cordon.run("true", flags=["--env", slip], env=env).expect(125).stderr
