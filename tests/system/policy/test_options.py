"""Flags, policy files, the deployment config and profiles, as people write them and as they get them wrong."""

import json
import os

import pytest

pytestmark = pytest.mark.once

CLEAN = "mode: strict\nmemory: 512M\ntimeout: 90s\ndeny:\n  - secret\n"
AS_JSON = {"mode": "strict", "memory": "512M", "timeout": 90, "deny": ["secret"]}
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 28))


def refusal(cordon, *flags, **options):
    """What is said when a run is refused, having checked that nothing ran and that the result says the same."""
    result = cordon.root / "refusal.json"
    done = cordon("run", *flags, "--result", result, "--", "touch", "ran", **options).expect(125)
    assert not (cordon.workspace / "ran").exists()
    assert done.stdout == ""
    assert json.loads(result.read_text())["outcome"] == "refused"
    return done.stderr


def install_profile(cordon, file, text):
    return cordon.write(cordon.home / ".config/cordon/profiles" / file, text)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        b"---\nmode: Strict\nmemory: 512 MiB\ntimeout: 1m30s\ndeny: secret\n---\n",
        json.dumps(AS_JSON, indent="\t").encode(),
        b"\t" + json.dumps(AS_JSON).encode(),
    ],
    ids=["bom", "crlf", "utf-16", "other-spellings", "json-with-tabs", "json-after-a-tab"],
)
def test_a_policy_file_means_the_same_however_it_was_saved(cordon, saved):
    def plan(content):
        cordon.write("policy.yaml", content)
        return cordon("explain", "--json", "--policy", "policy.yaml").json()

    assert plan(saved) == plan(CLEAN) != plan("{}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("# nothing\n", "the file is empty"),
        ("tier: process\nmemroy: 1G\n", ":2: unknown key 'memroy'; did you mean 'memory'"),
        ("net: none\nnet: full\n", ":2: the key 'net' is repeated"),
        ('{"net": "none", "net": "full"}', ":1: the key 'net' is repeated"),
        ('{"deny": ["a",', "cut short"),
        ("deny:\n", ":1: deny: has no value"),
        ("\nmemory: 12X\n", ":2: memory: '12X' is not a size"),
        ("pids: 0\n", "must be more than zero"),
        ("tier: proces\n", "did you mean 'process'"),
        ("net: none\n---\nnet: full\n", ":3: a second document"),
        ("read:\n\t- a\n", "spaces, not tabs"),
        ("allow_host: [*.example.com]\n", "in quotes"),
        ("read: [~]\n", "in quotes"),
        ('deny: "a\\0b"\n', "NUL"),
        ("net: none\n\0", ":2: control characters"),
        ("net:\u00a0none\nmode: strict\n", "no-break space"),
        ("```yaml\nnet: none\n```\n", "Markdown fence"),
        ("- a\n", "found a list"),
        ("result: out.json\n", "give --result on the command line"),
        ("policy: other.yaml\n", "a file cannot state this"),
        ("net: none\nprofile: untrustd\n", ":2: profile: unknown profile 'untrustd'"),
        ("profile: [base]\n", ":1: profile: expected a single value"),
        ("schema_version: 2\n", "version 1 only"),
        pytest.param(ALIAS_BOMB, "counting what aliases repeat", id="alias-bomb"),
        pytest.param("[" * 100000, "levels deep", id="deep"),
        pytest.param("#" * (1 << 20) + "\n", "larger than 1 MiB", id="large"),
    ],
)
def test_a_broken_policy_file_runs_nothing(cordon, text, cause):
    cordon.write("policy.yaml", text)
    said = refusal(cordon, "--policy", "policy.yaml")
    assert "policy.yaml" in said
    assert cause in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--memroy", "1G"], "unknown flag '--memroy'; did you mean '--memory'"),
        (["--memory=lots"], "--memory: 'lots' is not a size"),
        (["--deny"], "--deny needs a value"),
        (["--deny", ""], "the path is empty"),
        (["--mode", "loose"], "is not one of strict"),
        (["--mount", "a:b"], "must be an absolute path"),
        (["--ttl", "1h"], "does not apply to run"),
        (["--policy", "missing.yaml"], "No such file"),
        (["--policy", "."], "Is a directory"),
        (["--profile", "untrustd"], "did you mean 'untrusted'"),
        (["--profile", "untrusted@7"], "no version '7'"),
        (["--net", "full", "--allow-host", ""], "takes no host rules"),
        (["--\x1b[2J"], "\\x1b[2J"),
    ],
)
def test_a_bad_flag_runs_nothing(cordon, flags, cause):
    assert cause in refusal(cordon, *flags)


def test_a_fifo_with_no_writer_is_an_empty_policy(cordon):
    os.mkfifo(cordon.workspace / "policy.yaml", 0o644)
    assert "empty" in refusal(cordon, "--policy", "policy.yaml")


def test_a_command_needs_no_dashes_and_keeps_its_own_flags(cordon):
    done = cordon("run", "--env=A=1", "sh", "-c", 'echo "$A" "$@"', "sh", "--help", "--", "--env")
    assert done.ok().stdout == "1 --help -- --env\n"


def test_flags_win_over_a_file_and_a_file_over_a_profile(cordon):
    install_profile(cordon, "base.yaml", "id: base\nversion: 1\nenv: {A: profile, B: profile, C: profile}\n")
    cordon.write("policy.yaml", "env: [A=file, B=file]\n")
    flags = ["--env", "A=flag", "--policy", "policy.yaml", "--profile", "base"]
    assert cordon.sh("echo $A $B $C", flags=flags).ok().stdout == "flag file profile\n"


def test_a_broken_config_stops_every_run(cordon):
    config = cordon.write(cordon.home / ".config/cordon/config.yaml", "mode: strict\nmin_teir: vm\n")
    assert f"{config}:2: unknown key 'min_teir'; did you mean 'min_tier'" in refusal(cordon)
    config.unlink()
    config.symlink_to("gone")
    assert str(config) in refusal(cordon)
    config.unlink()
    assert "gone.yaml" in refusal(cordon, env={"CORDON_CONFIG": "gone.yaml"})


def test_a_config_of_zero_bytes_is_pointed_out(cordon):
    config = cordon.write(cordon.home / ".config/cordon/config.yaml")
    assert f"'{config}' is empty" in cordon.run("true").ok().stderr


def test_an_unreadable_config_stops_every_run(cordon):
    if cordon.uid == 0:
        pytest.skip("root can read any file")
    config = cordon.write(cordon.home / ".config/cordon/config.yaml", "mode: strict\n", mode=0)
    assert "Permission denied" in refusal(cordon)
    config.parent.chmod(0)
    try:
        assert "Permission denied" in refusal(cordon)
    finally:
        config.parent.chmod(0o755)


def test_a_later_config_or_a_flag_cannot_loosen_the_mode(cordon):
    cordon.write(cordon.home / ".config/cordon/config.yaml", "mode: Strict\r\n")
    env = {"CORDON_CONFIG": str(cordon.write(cordon.root / "later.yaml", "mode: disabled\n"))}
    done = cordon.run("true", env=env).ok()
    assert done.result["mode"] == "strict"
    assert "is ignored" in done.stderr
    assert "weaker than strict" in refusal(cordon, "--mode", "standard", env=env)


def test_requiring_a_sandbox_overrides_an_opt_out(cordon):
    cordon.write(cordon.home / ".config/cordon/config.yaml", "mode: disabled\n")
    env = {"CORDON_REQUIRE_SANDBOX": "1"}
    assert cordon.run("true").ok().result["tier"] == "none"
    assert cordon.run("true", env=env).ok().result["tier"] == "process"
    assert "CORDON_REQUIRE_SANDBOX" in refusal(cordon, "--mode", "permissive", env=env)
    assert "neither true nor false" in refusal(cordon, env={"CORDON_REQUIRE_SANDBOX": "sure"})


def test_the_built_in_profiles_are_listed_and_valid(cordon):
    profiles = {profile["id"]: profile for profile in cordon("profiles", "--json").json()}
    assert {"agent-dev", "build", "untrusted"} <= profiles.keys()
    expected = {"empty_workspace": True, "cpus": 2, "memory": "1G", "pids": 256, "timeout": "30s", "max_output": "10M"}
    assert expected.items() <= profiles["untrusted"]["policy"].items()
    assert all(verdict["valid"] for verdict in cordon("profiles", "validate", "--json").json())


def test_the_highest_matching_version_is_taken(cordon):
    for version in ("1.9", "1.10", "2"):
        install_profile(cordon, f"tool-{version}.yaml", f"id: tool\nversion: {version}\n")
    for reference, version in (("tool", "2"), ("tool@1", "1.10"), ("tool@1.9", "1.9")):
        assert cordon("profiles", "show", reference, "--json").json()["version"] == version


def test_a_broken_profile_is_never_passed_over_for_a_built_in_one(cordon):
    path = install_profile(cordon, "mine.yaml", "id: build\nversion: 2\nsetpu: make\n")
    assert f"{path}:3: unknown key 'setpu'; did you mean 'setup'" in refusal(cordon, "--profile", "build")
    assert "setpu" in cordon("profiles", "validate", path).expect(125).stderr
    assert "untrusted" in cordon("profiles").ok().stdout


def test_no_profile_comes_from_the_workspace(cordon):
    for file in ("local.yaml", "profiles/local.yaml", ".config/cordon/profiles/local.yaml"):
        cordon.write(file, "id: local\nversion: 1\n")
    assert "unknown profile" in refusal(cordon, "--profile", "local", env={"XDG_CONFIG_HOME": ".config"})
    assert "NAME@VERSION" in refusal(cordon, "--profile", "./local.yaml")


def test_a_mistyped_command_gets_a_suggestion(cordon):
    assert "did you mean 'run'" in cordon("runn").expect(125).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ru", "run"), ("run --mem", "--memory"), ("run --tier co", "container"), ("run --profile un", "untrusted")],
)
def test_bash_completes_commands_flags_and_values(cordon, typed, offered):
    script = (
        'eval "$(cordon completion bash)"; COMP_WORDS=(cordon "$@"); COMP_CWORD=$#; _cordon; echo "${COMPREPLY[@]}"'
    )
    env = {"PATH": f"{cordon.programs}:{cordon.env['PATH']}"}
    assert cordon.outside("bash", "-c", script, "bash", *typed.split(), env=env).ok().stdout.split() == [offered]
