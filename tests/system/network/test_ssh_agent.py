"""--ssh-agent, with OpenSSH's own agent, client and server."""

import base64
import subprocess

import pytest

from support import need_program
from support.providers import LOCAL, landlock_abi
from support.runner import GIT_EMAIL
from support.ssh_agent import EXTENSION, FAILURE, LIST, LISTED, SIGN, Agent, string
from support.ssh_hosts import ACCOUNT, make_key, register, ssh_host

once = pytest.mark.once
AGENT = ["--ssh-agent"]

# Sends each argument on one connection, and prints the type of each reply, or null once the connection has ended.
ASK = """
import json, os, socket, struct, sys
s = socket.socket(socket.AF_UNIX)
s.connect(os.environ["SSH_AUTH_SOCK"])
replies = s.makefile("rb")
def ask(message):
    s.sendall(message)
    head = replies.read(4)
    return replies.read(struct.unpack(">I", head)[0])[0] if head else None
print(json.dumps([ask(bytes.fromhex(word)) for word in sys.argv[1:]]))
"""


@pytest.fixture
def agent(cordon):
    return Agent(cordon)


@pytest.fixture
def key(cordon, agent):
    return agent.add_new_key(cordon.home / ".ssh/work")


@pytest.fixture(scope="module")
def server(programs):
    with ssh_host(programs, "git", installed=False) as host:
        yield host


def public_half(key):
    return " ".join(key.with_suffix(".pub").read_text().split()[:2])


def settings_inside(cordon, host, flags=()):
    settings = {}
    for line in cordon.run("ssh", "-G", host, flags=[*AGENT, *flags]).ok().stdout.splitlines():
        settings.setdefault(line.split()[0], []).append(line.partition(" ")[2])
    return settings


def home_inside(cordon, flags=()):
    return cordon.sh('find "$HOME/.ssh" -type f -print -exec cat {} +', flags=[*AGENT, *flags]).ok().stdout


@pytest.mark.parametrize("provider", ["native", "bubblewrap", "landlock"])
def test_keys_are_listed_and_the_agent_itself_is_out_of_reach(cordon, agent, key, provider):
    if provider == "landlock" and landlock_abi() < 9:
        pytest.skip("with no namespaces, this kernel closes all named sockets")
    script = 'import os, sys; os.environ["SSH_AUTH_SOCK"] = sys.argv.pop(1)\n' + ASK
    direct = ["python3", "-c", script, agent.path, string(bytes([LIST])).hex()]
    assert cordon.outside(*direct).json() == [LISTED]
    cordon.use(LOCAL[provider])
    assert cordon.run("ssh-add", "-L", flags=AGENT).ok().stdout.split()[:2] == public_half(key).split()
    for flags in ([], ["--read", agent.path.parent], ["--env", "SSH_AUTH_SOCK"]):
        cordon.run(*direct, flags=[*AGENT, *flags]).expect(1)
    cordon.run("cat", key, flags=AGENT).expect(1)


@once
def test_a_mount_hides_the_agent_where_landlock_cannot(cordon, agent, key):
    cordon.wrapper = [cordon.programs / "landlock_abi", 5]
    direct = ["env", f"SSH_AUTH_SOCK={agent.path}", "ssh-add", "-l"]
    cordon.run(*direct, flags=["--read", agent.path.parent]).ok()
    cordon.run(*direct, flags=[*AGENT, "--read", agent.path.parent]).expect(2)


def test_the_agent_cannot_be_changed(cordon, agent, key):
    cordon.own(make_key(cordon.workspace / "new"))
    cordon.own("new.pub")
    cordon.write("askpass", "#!/bin/sh\necho dummy\n", 0o755)
    before = agent.ssh_add("-L").stdout
    add = ["env", "SSH_ASKPASS=./askpass", "SSH_ASKPASS_REQUIRE=force", "ssh-add"]
    for arguments in (["new"], ["-t", "60", "new"], ["-d", f"{key}.pub"], ["-D"], ["-x"]):
        cordon.run(*add, *arguments, flags=AGENT).expect(1)
        assert agent.ssh_add("-L").stdout == before
    cordon.run(*add, "-D", flags=["--socket", agent.path, "--env", "SSH_AUTH_SOCK"]).ok()
    assert agent.ssh_add("-L").stdout != before


@once
def test_only_listing_and_signing_get_an_answer(cordon, agent, key):
    sign = bytes([SIGN]) + string(base64.b64decode(public_half(key).split()[1])) + string(b"data") + bytes(4)
    refused = [bytes([number]) for number in range(256) if number != LIST]
    refused += [bytes([LIST, 0]), sign + b"\0", sign[:-1], bytes([EXTENSION]) + string(b"query")]
    requests = [string(request).hex() for request in (*refused, bytes([LIST]), sign)]
    replies = cordon.run("python3", "-c", ASK, *requests, flags=AGENT).json()
    assert replies == [FAILURE] * len(refused) + [LISTED, SIGN + 1]
    assert public_half(key) in agent.ssh_add("-L").stdout


@once
@pytest.mark.parametrize("length", [0, 256 * 1024 + 1, 2**32 - 1])
def test_an_impossible_length_ends_the_connection(cordon, agent, length):
    assert cordon.run("python3", "-c", ASK, f"{length:08x}", flags=AGENT).json() == [None]


@once
@pytest.mark.parametrize("state", ["unset", "empty", "gone", "dead", "file"])
def test_no_agent_is_an_error(cordon, agent, state):
    if state == "dead":
        agent.process.kill()
        agent.process.wait()
    named = {"unset": None, "empty": "", "gone": cordon.root / "gone", "dead": agent.path, "file": cordon.write("a")}
    done = cordon.sh("echo ran", flags=AGENT, env={"SSH_AUTH_SOCK": named[state]}).expect(125)
    assert done.stdout == "" and "SSH_AUTH_SOCK" in done.stderr
    assert ("is not a socket" if state == "file" else "ssh-agent") in done.stderr


@once
def test_what_forbids_it(cordon, agent):
    assert "unfiltered" in cordon.run("true", flags=[*AGENT, "--socket", agent.path]).expect(125).stderr
    for config in ("mode: strict", "allow_credentials: false", f"mount_roots: [{cordon.workspace}]"):
        cordon.config(config)
        cordon.run("true").ok()
        assert config.split(":")[0] in cordon.run("true", flags=AGENT).expect(125).stderr


@pytest.mark.as_root
def test_another_host_gets_no_agent(cordon, programs, agent):
    with ssh_host(programs, "far") as far:
        register(cordon, far)
        cordon.run("true", flags=["--on", "far"]).ok()
        assert "--ssh-agent" in cordon.run("true", flags=["--on", "far", *AGENT]).expect(125).stderr


@pytest.mark.parametrize(
    "flags", [["--keep-home", "kept"], ["--nested"], ["--stage"], ["--read", "/run"]], ids=" ".join
)
def test_with_other_options(cordon, agent, key, flags):
    for port in ("23", "24"):
        cordon.write(cordon.home / ".ssh/config", f"Port {port}\n")
        script = "ssh-add -T ~/.ssh/work.pub && ssh -G a.test 2>/dev/null"
        assert f"port {port}\n" in cordon.sh(script, flags=[*AGENT, *flags]).ok().stdout


@once
def test_a_long_lived_sandbox_outlasts_its_agent(cordon, agent, key):
    cordon.at_exit(cordon.destroy_all)
    listing = ["exec", cordon("create", *AGENT).ok().stdout.strip(), "--", "ssh-add", "-L"]
    assert public_half(key) in cordon(*listing).ok().stdout
    agent.stop()
    agent.start()
    other = agent.add_new_key(cordon.root / "keys/other")
    assert cordon(*listing).ok().stdout.split()[:2] == public_half(other).split()


CONFIG = """\
Include conf.d/*  # dummy-secret
Host work "two words"
    HOSTNAME=work.test
    user = me
    ProxyJump jump.test
    IdentityFile "~/my keys/work"
    IdentitiesOnly yes
    LocalCommand echo dummy-secret
    PermitLocalCommand yes
    ControlPath ~/dummy-secret
    SetEnv TOKEN=dummy-secret
    IdentityAgent ~/dummy-secret.sock
    ForwardAgent yes
    Include ~/elsewhere
    Compression yes
Match host work.test !EXEC "false dummy-secret"
    ConnectTimeout 7
Match originalhost work
    ConnectTimeout 9
Host other
    ProxyCommand connect --password dummy-secret
"""


@once
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "bom-crlf"])
def test_the_harmless_parts_of_the_config_are_brought(cordon, agent, saved):
    key = agent.add_new_key(cordon.home / "my keys/work")
    cordon.write(cordon.home / ".ssh/config", saved(CONFIG))
    cordon.write(cordon.home / ".ssh/conf.d/ports", saved("Host work\nPort 2222\nHost none\n"))
    cordon.write(cordon.home / "elsewhere", saved("HostKeyAlias alias\nHost other\nPort 1\nInclude ~/elsewhere\n"))
    cordon.write(
        cordon.home / ".ssh/known_hosts", saved(f"work.test {public_half(key)} dummy-secret\n# dummy-secret\n")
    )
    settings = settings_inside(cordon, "work")
    expected = {"hostname": "work.test", "user": "me", "port": "2222", "proxyjump": "jump.test", "compression": "yes"}
    expected |= {"hostkeyalias": "alias", "identitiesonly": "yes", "connecttimeout": "9", "forwardagent": "no"}
    assert {name: settings[name][0] for name in expected} == expected
    assert settings_inside(cordon, "other")["port"] == ["22"]
    named = settings["identityfile"][0].replace("~", str(cordon.home))
    assert cordon.run("cat", f"{named}.pub", flags=AGENT).ok().stdout == public_half(key) + "\n"
    cordon.run("ssh-keygen", "-F", "work.test", flags=AGENT).ok()
    shown = home_inside(cordon)
    assert "dummy-secret" not in shown and "PRIVATE" not in shown


@once
def test_no_host_behind_a_proxy_command_is_dialled_directly(cordon, agent):
    commands = {"direct": "None", "old": "ssh -q -W %h:%p me@old.test", "other": "connect 'dummy-secret"}
    commands["flags"] = "ssh -p 23 -W %h:%p dummy-secret.test"
    blocks = [f"Host {host}\n ProxyCommand {command}\n" for host, command in commands.items()]
    cordon.write(cordon.home / ".ssh/config", "".join(blocks) + "Host *\n ProxyJump jump.test\n")
    assert not {"proxyjump", "proxycommand"} & set(settings_inside(cordon, "direct"))
    assert settings_inside(cordon, "old")["proxyjump"] == ["me@old.test"]
    for host in ("other", "flags"):
        assert "ProxyCommand for this host" in cordon.run("ssh", host, flags=AGENT).expect(255).stderr
    assert "dummy-secret" not in home_inside(cordon)


@once
def test_settings_that_take_a_program_are_missed_aloud(cordon, agent):
    config = cordon.write(cordon.home / ".ssh/config", "Match exec true\n ControlMaster auto\nHost *\n Port 23\n")
    assert "goes without" not in cordon.run("true", flags=AGENT).ok().stderr
    config.write_text("KnownHostsCommand /bin/true\nMatch exec true\n ProxyJump jump.test\n Port 23\n")
    said = cordon.run("true", flags=AGENT).ok().stderr
    assert said.count("Match exec") == said.count("KnownHostsCommand") == 1


@pytest.mark.parametrize("form", ["text", "krl", "global"])
def test_a_revoked_host_key_stays_revoked(cordon, agent, key, server, form):
    assert agent.ssh_add(server.identity).returncode == 0
    known = cordon.write(cordon.home / ".ssh/known_hosts", (server.folder / "known_hosts").read_text())
    revoked = cordon.home / ("revoked" if form == "krl" else ".ssh/revoked")
    keyword = "GlobalKnownHostsFile" if form == "global" else "RevokedHostKeys"
    cordon.write(cordon.home / ".ssh/config", f"{keyword} {revoked}\nStrictHostKeyChecking yes\nUser {ACCOUNT}\n")
    flags = [*AGENT, "--allow-host", "git.test:22", "--resolve", "git.test=127.0.0.1"]

    def log_in(revoked_key):
        cordon.write(revoked, f"{'@revoked * ' * (form == 'global')}{revoked_key}\n", 0o600)
        if form == "krl":
            listed = revoked.rename(cordon.root / "listed")
            subprocess.run([need_program("ssh-keygen"), "-qkf", revoked, listed], check=True)
            cordon.own(revoked)
        with server.network():
            return cordon.run("ssh", "git.test", "true", flags=flags)

    if form == "krl":
        assert "give it with --read" in log_in(public_half(key)).expect(255).stderr
        flags += ["--read", revoked]
    log_in(public_half(key)).ok()
    assert "revoked" in log_in(" ".join(known.read_text().split()[1:3])).expect(255).stderr


@once
def test_the_hosts_known_hosts_stay_as_they_are_and_can_be_denied(cordon, key):
    known = cordon.write(cordon.home / ".ssh/known_hosts", f"@cert-authority *.a.test {public_half(key)}\n")
    before = known.read_text()
    assert cordon.sh("cat ~/.ssh/known_hosts && echo more >> ~/.ssh/known_hosts", flags=AGENT).ok().stdout == before
    assert known.read_text() == before
    assert "a.test" not in home_inside(cordon, ["--deny", known])
    cordon.sh("test -e ~/.ssh/known_hosts").expect(1)


@once
def test_a_config_that_a_sandbox_could_have_written_brings_in_no_other_file(cordon, key):
    secret = cordon.write(cordon.home / ".my.cnf", "user = dummy-secret\npassword is dummy-secret\n")
    lines = [
        f"{keyword} {path}\n"
        for keyword in ("Include", "UserKnownHostsFile", "IdentityFile", "RevokedHostKeys")
        for path in (secret, key)
    ]
    cordon.symlink("planted", secret)
    lines += [f"Include {cordon.workspace}/plant*\n", "Include .*/.my.cnf\n"]
    cordon.symlink(cordon.home / ".ssh/config", cordon.write("dotfiles/ssh", "".join(lines) + "Port 23\n"))
    shown = home_inside(cordon)
    assert "port 23" in shown
    cordon.run("cat", secret, flags=AGENT).expect(1)
    assert "dummy-secret" not in shown and key.read_text().splitlines()[2] not in shown


@pytest.mark.parametrize("scope", ["--global", "--local"])
@pytest.mark.parametrize("named", ["public", "private", "tilde", "literal", "no-public-file", "elsewhere", "command"])
def test_commits_are_signed(cordon, agent, key, scope, named):
    if named == "elsewhere":
        key = agent.add_new_key(cordon.root / "keys/id")
    elif named == "no-public-file":
        key = agent.add_new_key(cordon.home / ".ssh/id_ed25519")
    public = public_half(key)
    if named == "no-public-file":
        key.with_suffix(".pub").unlink()
    value = {"public": f"{key}.pub", "tilde": "~/.ssh/work", "literal": f"key::{public}"}.get(named, key)
    setting = ("gpg.ssh.defaultKeyCommand", "ssh-add -L") if named == "command" else ("user.signingKey", value)
    cordon.git("config", scope, *setting)
    cordon.git("config", scope, "gpg.format", "ssh")
    cordon.git("config", "--global", "gpg.ssh.program", "/opt/a-password-manager/sign")
    cordon.write(cordon.home / ".ssh/allowed_signers", f'{GIT_EMAIL} namespaces="git" {public}\n')
    cordon.git("config", "--global", "gpg.ssh.allowedSignersFile", "~/.ssh/allowed_signers")
    done = cordon.run("git", "commit", "-S", "--allow-empty", "-m", "one", flags=AGENT)
    if (scope, named) == ("--local", "elsewhere"):  # The workspace does not choose which files are read.
        assert "ssh-add -L" in done.expect(128).stderr
        return
    done.ok()
    cordon.run("git", "verify-commit", "HEAD", flags=AGENT).ok()


@pytest.mark.parametrize("way", ["plain", "constrained", "jump", "basic"])
def test_git_pushes_with_no_private_key_inside(cordon, agent, server, way):
    if way == "basic" and (cordon.uid or landlock_abi() < 9):
        pytest.skip("at this tier ssh needs an account of the host's, and Landlock ABI 9")
    need_program("ssh")
    key = cordon.write(cordon.home / ".ssh/work", server.identity.read_text(), 0o600)
    known = cordon.write(cordon.home / ".ssh/known_hosts", (server.folder / "known_hosts").read_text())
    limits = ["-H", known, "-h", f"{ACCOUNT}@git.test"] if way == "constrained" else []
    agent.add_new_key(cordon.home / ".ssh/unrelated")
    assert agent.ssh_add(*limits, server.identity).returncode == 0
    name = "127.0.0.1\n ProxyJump git.test\n HostKeyAlias git.test" if way == "jump" else "git.test"
    if way == "basic":
        name = "127.0.0.1\n HostKeyAlias git.test"
    config = f"Host forge\n HostName {name}\nHost *\n User {ACCOUNT}\n IdentityFile {key}\n IdentitiesOnly yes\n"
    cordon.write(cordon.home / ".ssh/config", config + " StrictHostKeyChecking yes\n")
    remote = f"{cordon.root.name}.git"
    server.run("git", "init", "-q", "--bare", remote).ok()
    cordon.git("commit", "--allow-empty", "-m", "one")
    network = ["--allow-host", "git.test:22", "--resolve", "git.test=127.0.0.1"]
    if way == "basic":
        network = [*LOCAL["landlock"].options, "--net", "full"]  # The server's own, which holds nothing else.
    with server.network():
        push = f'git push forge:{remote} main && ! grep -rs "PRIVATE KEY" ~/ {key}'
        cordon.sh(push, flags=network).expect(128)
        cordon.sh(push, flags=[*network, *AGENT]).ok()
    assert server.run("git", "-C", remote, "rev-parse", "main").ok().stdout == cordon.git("rev-parse", "main")
