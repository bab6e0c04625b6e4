"""The agents' profiles. Each real agent runs in an empty network, where its vendor's names lead to a stand-in."""

import shutil

import pytest

from support import HttpServer, need_program
from support.build import SYSTEM_PATH
from support.model_apis import DONE, respond_with
from support.network import own_network
from support.npm import npm_program
from support.secrets import VALUE, believed_context

pytestmark = pytest.mark.once

# The package and its version, the key's variable, the header that it is to arrive in, and the arguments.
AGENTS = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358", "ANTHROPIC_API_KEY", "x-api-key",
               ["-p", "Fix it", "--dangerously-skip-permissions"]),
    "codex": ("@openai/codex", "0.177.4", "CODEX_API_KEY", "Authorization", ["exec", "-c", "model=gpt-5", "Fix it"]),
    "gemini": ("@google/gemini-cli", "0.72.0", "GEMINI_API_KEY", "x-goog-api-key",
               ["--yolo", "--skip-trust", "-m", "gemini-2.5-pro", "-p", "Fix it"]),
    "opencode": ("opencode-ai", "1.19.5", "ANTHROPIC_API_KEY", "x-api-key", ["run", "Fix it"]),
}  # fmt: skip
HOSTS = [
    "api.anthropic.com",
    "api.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "models.opencode.ai",
]
EDIT = "echo fixed > a.txt && git add a.txt && git commit -qm fix && env > seen.txt"


@pytest.mark.parametrize("name", AGENTS)
def test_a_real_agent_edits_and_commits_with_no_key_inside(cordon, name):
    package, version, variable, header, arguments = AGENTS[name]
    installed = npm_program(package, version, cordon.root / "agent")
    node = need_program("node").rpartition("/")[0]
    context = believed_context(cordon, *HOSTS)
    cordon.env |= {"PATH": f"{installed}:{node}:{SYSTEM_PATH}", variable: VALUE}
    flags = ["--profile", name, *(f"--resolve={host}=127.0.0.1" for host in HOSTS)]
    with own_network(), HttpServer(respond_with(EDIT), tls=context, port=443) as api:
        done = cordon.run(name, *arguments, flags=flags, timeout=120).ok()
    assert DONE in done.stdout and cordon.git("log", "--format=%s", "--name-only") == "fix\n\na.txt\n"
    assert {request.headers[header].removeprefix("Bearer ") for request in api.requests if request.body} == {VALUE}
    assert "CORDON_SANDBOX=1" in (seen := (cordon.workspace / "seen.txt").read_text()) and VALUE not in seen
    assert not [path for path in cordon.state.rglob("*") if path.is_file() and VALUE.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", AGENTS)
def test_a_login_stays_and_a_key_is_not_needed(cordon, name):
    flags = ["--profile", name]
    assert cordon.sh("mkdir -p ~/.agent && echo token > ~/.agent/login", flags=flags).ok().stderr == ""
    assert cordon.sh("cat ~/.agent/login", flags=flags).ok().stdout == "token\n"
    assert not (cordon.home / ".agent").exists()


def test_a_placeholder_is_the_same_in_every_run(cordon):
    flags, env = ["--profile", "claude"], {"ANTHROPIC_API_KEY": VALUE}
    first, second = (cordon.run("printenv", "ANTHROPIC_API_KEY", flags=flags, env=env).ok().stdout for _ in range(2))
    assert first == second and first.startswith("cordon-")


def test_the_hosts_settings_are_seen_and_never_changed(cordon):
    settings = cordon.write(cordon.home / ".claude/settings.json", '{"model": "opus"}\n')
    command = cordon.write(cordon.home / ".claude/commands/review.md", "Review\n")
    cordon.write(cordon.home / ".claude/.credentials.json", VALUE)
    script = """cd ~/.claude; cat settings.json commands/review.md; test ! -e .credentials.json || exit
        echo {} > new && mv new settings.json || exit; ! echo planted > commands/review.md"""
    for _ in range(2):
        assert cordon.sh(script, flags=["--profile", "claude"]).ok().stdout == '{"model": "opus"}\nReview\n'
    assert (settings.read_text(), command.read_text()) == ('{"model": "opus"}\n', "Review\n")


@pytest.mark.parametrize("flags", [[], ["--home", "/home/other"]])
def test_a_linked_skill_is_found_in_any_home(cordon, flags):
    cordon.write(cordon.home / ".agents/skills/a/SKILL.md", "skill")
    cordon.symlink(cordon.home / ".claude/skills/a", "../../.agents/skills/a")
    for _ in range(2):
        assert cordon.sh("cat ~/.claude/skills/a/*", flags=["--profile", "claude", *flags]).ok().stdout == "skill"


@pytest.mark.parametrize("way", ["link", "grant"])
def test_settings_that_a_grant_reaches_are_protected(cordon, way):
    folder = cordon.workspace / "dot-files" if way == "link" else cordon.home / ".claude"
    files = [cordon.write(folder / name, "mine") for name in ("settings.json", "hooks/stop", "notes")]
    flags = ["--profile", "claude", "--write", folder]
    if way == "link":
        cordon.symlink(cordon.home / ".claude", folder)
    script = 'cd "$1"; for name in settings.json hooks/stop notes CLAUDE.md; do printf new > $name; done'
    cordon.sh(script, folder, flags=flags)
    assert [file.read_text() for file in files] == ["mine", "mine", "new"] and not (folder / "CLAUDE.md").exists()
    cordon.sh(script, folder, flags=[*flags, "--unprotect", folder]).ok()
    assert [file.read_text() for file in files] == ["new"] * 3


@pytest.mark.parametrize(
    "name, text, copy",
    [
        ("a.json", '{"env": {"GITHUB_TOKEN": "hunter2", "MODE": "a \\"b\\""}, "url": "https://me:pw@a.test"}',
         '{"env": {"GITHUB_TOKEN": "", "MODE": "a \\"b\\""}, "url": ""}'),
        ("a.json", '\ufeff{\r\n "apiKey": "{env:KEY}",\r\n "args": ["--token", "abcd1234abcd1234abcd1234"]\r\n}\r\n',
         '\ufeff{\r\n "apiKey": "{env:KEY}",\r\n "args": ["--token", ""]\r\n}\r\n'),
        ("a.toml", "# it's mine\nenv_key = \"MY_KEY\"\napi_key = 'hunter2'\n[projects.\"/a\"]\n",
         "# it's mine\nenv_key = \"MY_KEY\"\napi_key = ''\n[projects.\"/a\"]\n"),
        ("a.json", '{"token":\n "hunter2", "args": ["--api-key",\n "hunter2", "--token", "-v", "x"]}',
         '{"token":\n "", "args": ["--api-key",\n "", "--token", "-v", "x"]}'),
        ("a.toml", 'token = """\nhunter2"""\nuse_token = 1\n', 'token = """"""\nuse_token = 1\n'),
        ("a.yaml", "a:\r\n  token: hunter2 # 'mine'\r\n  use_token: true\r\n  secret: 'hunter2'\r\n  b: [c]",
         "a:\r\n  token: \r\n  use_token: true\r\n  secret: ''\r\n  b: [c]"),
        ("rc", "api_key = hunter2\n[a]\nurl=https://a.test\nabcd1234abcd1234abcd1234", "api_key = \n[a]\nurl=https://a.test\n"),
    ],
)  # fmt: skip
def test_a_copy_of_settings_has_no_secrets(cordon, name, text, copy):
    path = cordon.write(cordon.home / ".tool" / name, text)
    done = cordon.run("cat", path, flags=["--settings", path, "--settings", "~/.tool/missing"]).ok()
    assert done.stdout == copy and "like a secret; pass a key with --secret" in done.stderr


def test_rules_and_references_are_not_taken_for_secrets(cordon):
    text = '{"deny": ["Bash(gh auth token:*)"], "Authorization": "Bearer ${TOKEN}", "env_key": "MY_KEY_2"}'
    path = cordon.write(cordon.home / ".tool/a.json", text)
    done = cordon.run("cat", path, flags=["--settings", path]).ok()
    assert (done.stdout, done.stderr) == (text, "")


def test_settings_with_a_private_key_stay_hidden(cordon):
    path = cordon.write(cordon.home / ".tool/a.yaml", "tls: |\n  -----BEGIN PRIVATE KEY-----\n  ab/cd\n")
    assert "it holds a private key" in cordon.run("cat", path, flags=["--settings", path]).expect(1).stderr


def test_a_secret_in_settings_becomes_its_placeholder(cordon):
    cordon.write(cordon.home / ".claude/settings.json", f'{{"env": {{"ANTHROPIC_API_KEY": "{VALUE}"}}}}')
    script = 'grep -c "\\"$ANTHROPIC_API_KEY\\"" ~/.claude/settings.json'
    assert cordon.sh(script, flags=["--profile", "claude"], env={"ANTHROPIC_API_KEY": VALUE}).ok().stdout == "1\n"


def test_a_link_that_a_sandbox_made_does_not_choose_the_settings(cordon):
    cordon.symlink(cordon.home / ".claude/CLAUDE.md", cordon.workspace / "CLAUDE.md")
    cordon.symlink("CLAUDE.md", cordon.write(cordon.home / "diary", "private"))
    assert cordon.outside("cat", cordon.home / ".claude/CLAUDE.md").ok().stdout == "private"
    done = cordon.sh("cat ~/.claude/CLAUDE.md", flags=["--profile", "claude"]).expect(1)
    assert "a sandbox could have written the link" in done.stderr


def test_settings_outside_the_home_are_refused(cordon):
    assert "use --read" in cordon.run("true", flags=["--settings", cordon.root]).expect(125).stderr


@pytest.mark.parametrize("name", [*AGENTS, "build"])
def test_a_known_agent_without_a_profile_is_told_the_line(cordon, name):
    program = cordon.own(shutil.copy("/bin/true", cordon.workspace / name))
    said = cordon.run(program).ok().stderr
    assert said.endswith(f": cordon run --profile {name} -- {name}\n") if name in AGENTS else said == ""
    assert cordon.run(program, flags=["--profile", name]).ok().stderr.count("--profile") == 0


def test_a_profiles_arguments_are_for_its_program_alone(cordon):
    profile = "id: mine\nversion: 1\nprogram: echo\narguments: [first]\n"
    cordon.write(cordon.home / ".config/cordon/profiles/mine.yaml", profile)
    done = cordon.run("/bin/echo", "second", flags=["--profile", "mine"]).ok()
    assert (done.stdout, done.result["command"]) == ("first second\n", ["/bin/echo", "first", "second"])
    assert cordon.run("printf", "second", flags=["--profile", "mine"]).ok().stdout == "second"
