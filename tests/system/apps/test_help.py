"""The first things that a newcomer reads: the help pages, and the line that `cordon doctor` begins with."""

import re
import shlex

import pytest

pytestmark = pytest.mark.once

SCREEN_LINES, SCREEN_COLUMNS = 24, 80
WITH_POLICY_OPTIONS = ["run", "learn", "explain", "create", "fork", "mcp"]


def verbs_of(page):
    return re.findall(r"^  ([a-z][a-z-]*) ", page, re.MULTILINE)


def flags_of(page):
    return re.findall(r"^  (--[a-z0-9-]+)", page, re.MULTILINE)


def examples_of(page):
    return [shlex.split(line, comments=True) for line in re.findall(r"^  \$ cordon (.*)", page, re.MULTILINE)]


@pytest.mark.parametrize("verb", ["", *WITH_POLICY_OPTIONS])
def test_a_short_page_fits_on_a_screen_leads_with_examples_and_says_where_the_rest_is(cordon, verb):
    words = verb.split()
    page = cordon(*words, "--help").ok().stdout
    assert page == cordon("help", *words).ok().stdout
    assert len(page.splitlines()) <= SCREEN_LINES and max(map(len, page.splitlines())) <= SCREEN_COLUMNS
    assert page.index("  $ cordon ") < page.index("\ncommon ")
    entries = flags_of if verb else verbs_of
    everything = entries(cordon("help", *words, "--all").ok().stdout)
    assert set() < set(entries(page)) < set(everything)
    assert f"`{shlex.join(['cordon', 'help', *words, '--all'])}` lists all {len(everything)} " in page


def test_every_other_page_is_whole_and_fits_too(cordon):
    for verb in set(verbs_of(cordon("help", "--all").ok().stdout)) - set(WITH_POLICY_OPTIONS):
        page = cordon(verb, "--help").ok().stdout
        assert page == cordon("help", verb, "--all").ok().stdout
        assert len(page.splitlines()) <= SCREEN_LINES, verb


def test_the_examples_have_only_flags_and_values_that_are_taken(cordon):
    for page in ("", "exec", *WITH_POLICY_OPTIONS):
        for verb, *arguments in examples_of(cordon("help", *page.split()).ok().stdout):
            flags = arguments[: arguments.index("--")] if "--" in arguments else arguments
            # --help is honoured only if all that came before it was sound, and then nothing is run.
            assert cordon(verb, *flags, "--help").ok().stdout.startswith(f"usage: cordon {verb} ")


def test_the_man_page_the_reference_and_completion_leave_nothing_out(cordon):
    man = cordon("help", "--format", "man").ok().stdout.replace("\\-", "-")
    commands, options = cordon("help", "--format", "markdown").ok().stdout.split("\n## Policy options\n")
    sections = dict(re.findall(r"^### cordon (\S+)\n(.*?)(?=^###|\Z)", commands, re.MULTILINE | re.DOTALL))
    completed = dict(
        re.findall(r"^    (\S+)\)\n +flags='(.*)'", cordon("completion", "bash").ok().stdout, re.MULTILINE)
    )
    assert list(sections) == list(completed) == verbs_of(cordon("help", "--all").ok().stdout)
    for verb, section in sections.items():
        flags = flags_of(cordon("help", verb, "--all").ok().stdout)
        assert f"cordon {verb} " in man and completed[verb].split() == ["--help", *flags]
        for flag in flags:
            assert re.search(rf"\\fB{flag}[ \\]", man)
            assert re.search(rf"\| `{flag}[ `]", section + (options if verb in WITH_POLICY_OPTIONS else ""))


def verdict_of(cordon, **options):
    return cordon("doctor", **options).ok().stdout.splitlines()[0]


def provider_and_tier(result):
    return f"the provider {result['provider']} (tier {result['tier']})"


@pytest.mark.parametrize("faults", [(), ("no-landlock",), ("no-cgroups",)], ids=str)
def test_doctor_names_the_provider_and_tier_that_a_run_gets(cordon, faults):
    cordon.degrade(*faults)
    result = cordon.run("true").ok().result
    assert verdict_of(cordon).startswith(f"`cordon run` works here, with {provider_and_tier(result)}")


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        (["no-user-namespaces"], "user.max_user_namespaces"),
        (["no-namespaces"], "seccomp=unconfined"),
        (["no-mounts"], "cannot mount"),
        (["masked-proc"], "systempaths=unconfined"),
        (["no-seccomp"], "without seccomp"),
        (["no-namespaces", "no-landlock"], "isolates nothing"),
    ],
    ids=str,
)
def test_doctor_gives_the_cause_of_a_refusal_and_a_way_to_run_that_works(cordon, faults, words):
    cordon.degrade(*faults)
    cordon.run("true").expect(125)
    verdict = verdict_of(cordon)
    assert verdict.startswith("`cordon run` does not work here: ") and words in verdict
    flags = re.search(r"Meanwhile `cordon run (.*?)`", verdict)[1].split()
    assert provider_and_tier(cordon.run("true", flags=flags).ok().result) in verdict


@pytest.mark.parametrize(
    ("mode", "faults"), [("permissive", ["no-namespaces"]), ("permissive", ["no-seccomp"]), ("disabled", [])], ids=str
)
def test_doctor_says_when_the_config_lets_a_run_go_on_with_less(cordon, mode, faults):
    env = {"CORDON_CONFIG": cordon.write(cordon.root / "config.yaml", f"mode: {mode}\n")}
    cordon.degrade(*faults)
    result = cordon.run("true", env=env).ok().result
    verdict = verdict_of(cordon, env=env)
    assert verdict.startswith(f"`cordon run` works here only weakly, with {provider_and_tier(result)}")
    assert f"the mode {mode}" in verdict


def test_doctor_offers_no_way_down_that_the_config_rules_out(cordon):
    env = {"CORDON_CONFIG": cordon.write(cordon.root / "config.yaml", "mode: strict\n")}
    cordon.degrade("no-namespaces")
    cordon.run("true", env=env).expect(125)
    verdict = verdict_of(cordon, env=env)
    assert verdict.startswith("`cordon run` does not work here: ") and "seccomp=unconfined" in verdict
    assert "--tier" not in verdict and "--mode" not in verdict


def test_doctor_tells_a_folder_that_is_refused_from_a_host_that_is(cordon):
    folder = cordon.write(cordon.home / ".ssh/config").parent
    refusal = cordon.run("true", cwd=folder).expect(125).result["error"]
    verdict = verdict_of(cordon, cwd=folder)
    assert verdict.startswith("`cordon run` works on this machine") and f"not from this folder: {refusal}" in verdict
