"""`cordon learn`: the policy that it prints is enough, each grant in it is needed, and the run itself is safe."""

import json
import os
import re
import threading

import pytest
import yaml

from support import HttpServer, Listener, need_program
from support.network import Server, certify, own_network, python_argv
from support.waiting import read_line

GRANTS = ("read", "write", "allow_host", "env")
DUMMY = "dummy-secret-value"
PUBLIC = "192.0.2.1"


def learn(cordon, *command, flags=(), **options):
    done = cordon("learn", *cordon.flags, *flags, "--", *command, **options)
    done.policy = yaml.safe_load(done.stdout) or {}
    done.grants = {key: sorted(done.policy[key]) for key in GRANTS if key in done.policy}
    done.comments = " ".join(" ".join(line.strip(" #") for line in done.stdout.splitlines() if "#" in line).split())
    return done


def learn_sh(cordon, script, *arguments, **options):
    return learn(cordon, "sh", "-ec", script, "sh", *arguments, **options)


def run_under(cordon, text, command, **options):
    return cordon.run(*command, flags=["--policy", cordon.write(cordon.root / "policy.yaml", text)], **options)


def round_trip(cordon, *command, flags=(), **options):
    """Learns; then the command must fail without any one of the grants, and succeed under the file as it is."""
    done = learn(cordon, *command, flags=flags, **options).ok()
    for key, values in done.grants.items():
        for value in values:
            less = done.policy | {key: [other for other in values if other != value]}
            less = {key: value for key, value in less.items() if value != []}
            failed = run_under(cordon, json.dumps(less), command, **options)
            assert failed.returncode not in (0, 125), f"{key}: {value} is not needed"
    done.again = run_under(cordon, done.stdout, command, **options).ok()
    return done


@pytest.mark.parametrize("provider", ["native", "bubblewrap"])
def test_a_shell_script_gets_its_files_host_and_variable_in_one_run(cordon, provider):
    need_program("curl")
    if provider == "bubblewrap":
        need_program("bwrap")
    cordon.flags = ["--provider", provider]
    for name in ("a", "b"):
        cordon.write(cordon.home / f"data/{name}.csv", f"{name}\n")
    cordon.write(cordon.home / "notes/one.txt", "one\n")
    cordon.write(cordon.home / "notes/unread.txt")
    out = cordon.mkdir(cordon.root / "out")
    with HttpServer() as server:
        cordon.write("job.sh", f"""set -eu
            cat ~/data/a.csv ~/data/b.csv ~/notes/one.txt >../out/all
            curl -fsS http://api.test:{server.port}/ >>../out/all
            echo "$GREETING" >>../out/all; cat ../out/all""")  # fmt: skip
        env = {"GREETING": "good morning", "UNRELATED": "x"}
        done = round_trip(cordon, "sh", "job.sh", flags=["--resolve", "api.test=127.0.0.1"], env=env)
    assert done.grants == {
        "read": ["~/data", "~/notes/one.txt"],
        "write": [str(out)],
        "allow_host": [f"api.test:{server.port}"],
        "env": ["GREETING"],
    }
    assert (out / "all").read_text() == "a\nb\none\nhello\ngood morning\n"
    assert "good morning" in done.stderr and "good morning" not in done.stdout
    lines = done.stdout.splitlines()
    assert all(lines[i - 1].startswith("  #") for i, line in enumerate(lines) if line.startswith("  - "))
    for told in (done.stderr, done.comments):
        assert "every public host" in told and "copies of yours" in told and "GREETING UNRELATED" in told


def test_nothing_is_proposed_that_the_default_gives(cordon):
    cordon.write(cordon.home / ".cache/pip/wheel")
    cordon.write(cordon.home / ".cache/tool/old")
    script = """cat /etc/passwd >made; git add made; git commit -qm made; ls / ~ .. /tmp; echo x >/tmp/scratch
        mkdir -p ~/.cache/tool ~/.cache/pip ~/.new; echo x | tee ~/.cache/tool/new ~/.new/x
        ls ~/.cache/pip; echo $LANG"""
    done = learn_sh(cordon, script).ok()
    assert set(done.policy) <= {"schema_version", "memory", "timeout"}
    assert "--caches" in done.comments
    assert cordon.git("log", "--format=%s") == "made\n"


def test_python_imports_and_its_variables(cordon):
    cordon.write(cordon.home / "lib/shapes/__init__.py", "from .square import area\n")
    cordon.write(cordon.home / "lib/shapes/square.py", "def area(side): return side * side\n")
    cordon.write("settings.py", "import os\nSIDE = int(os.environ['SQUARE_SIDE'])\n")
    cordon.write("main.py", "import os, sys, settings\nsys.path.append(os.path.expanduser('~/lib'))\n"
                 "import shapes\nprint(shapes.area(settings.SIDE))\n")  # fmt: skip
    env = {"SQUARE_SIDE": "7"}
    assert cordon.outside("python3", "main.py", env=env).ok().stdout == "49\n"  # which leaves compiled files
    done = round_trip(cordon, "python3", "main.py", env=env)
    assert (done.grants, done.again.stdout) == ({"read": ["~/lib"], "env": ["SQUARE_SIDE"]}, "49\n")


def test_node_requires_a_neighbour_and_fetches(cordon):
    node = need_program("node")
    cordon.write("../shared/package.json", '{"main": "main.js"}')
    cordon.write("../shared/main.js", "exports.word = 'shared'")
    with HttpServer() as server:
        cordon.write("app.js", f"""const {{word}} = require('../shared');
            require('http').get('http://api.test:{server.port}/',
                r => r.on('data', d => console.log(word + ' ' + d)))""")  # fmt: skip
        done = round_trip(cordon, node, "app.js", flags=["--resolve", "api.test=127.0.0.1"])
    assert done.grants == {"read": [str(cordon.root / "shared")], "allow_host": [f"api.test:{server.port}"]}
    assert done.again.stdout.strip() == "shared hello"


def test_git_clones_another_repository(cordon):
    other = cordon.mkdir(cordon.home / "src/other")
    cordon.write(other / "file", "text\n")
    cordon.outside("sh", "-ec", "git init -q; git add .; git commit -qm first", cwd=other).ok()
    done = round_trip(cordon, "sh", "-ec", "git clone -q ~/src/other /tmp/copy; cat /tmp/copy/file")
    assert done.grants in ({"read": ["~/src/other"]}, {"read": ["~/src/other/.git"]})
    assert done.again.stdout == "text\n"


def test_make_compiles_against_a_folder_and_installs_into_a_new_one(cordon):
    need_program("make"), need_program("cc")
    cordon.write(cordon.home / "sdk/answer.h", "#define ANSWER 42\n")
    cordon.write("main.c", "#include <answer.h>\nint main(void) { return ANSWER - 42; }\n")
    cordon.write("Makefile", "all:\n\tcc -I$(SDK_DIR) -o /tmp/main main.c\n\tinstall -D /tmp/main ../dist/bin/main\n")
    done = round_trip(cordon, "make", env={"SDK_DIR": cordon.home / "sdk"})
    assert done.grants == {"read": ["~/sdk/answer.h"], "write": [str(cordon.root / "dist")], "env": ["SDK_DIR"]}
    cordon.outside(cordon.root / "dist/bin/main").ok()


def test_a_plain_mkdir_beside_the_workspace_succeeds_again(cordon):
    done = round_trip(cordon, "sh", "-ec", "mkdir ../new; echo x >../new/file")
    assert done.grants == {"write": [str(cordon.root / "new")]} and (cordon.root / "new/file").exists()


@pytest.mark.parametrize(
    ("script", "read"),
    [
        ("stat ~/place/file", "~/place/file"),
        ("test -r ~/place/file", "~/place/file"),
        ("cd ~/place", "~/place"),
        ('test -n "$(ls ~/place)"', "~/place"),
        ("cat ~/link/file", "~/link/file"),
        ("readlink ~/link && cat ~/place/file", "~/link/file"),
        ("cat ~/to-workspace/.git/HEAD", None),
    ],
)
def test_every_way_to_need_a_path_counts(cordon, script, read):
    cordon.write(cordon.home / "place/file")
    cordon.symlink(cordon.home / "link", "place")
    cordon.symlink(cordon.home / "to-workspace", cordon.workspace)
    done = round_trip(cordon, "sh", "-ec", script)
    assert done.grants == ({"read": [read]} if read else {"write": ["~/to-workspace"]})


def test_a_program_and_its_interpreter_are_found(cordon):
    shell = cordon.write(cordon.home / "runtime/shell", open("/bin/sh", "rb").read(), mode=0o755)  # noqa: SIM115
    tool = cordon.write(cordon.home / "tools/tool", f"#!{shell}\necho ran\n", mode=0o755)
    for command in ([tool], ["sh", "-c", tool]):
        assert round_trip(cordon, *command).grants == {"read": ["~/runtime/shell", "~/tools/tool"]}


def test_files_are_never_folded_into_the_home_or_a_shared_folder(cordon):
    names = [
        "a",
        "b",
        "c",
        "d/x",
        "e/x",
        ".config/p.conf",
        ".config/q.conf",
        "Documents/p",
        "Documents/q",
        "../beside-1",
        "../beside-2",
    ]
    paths = [os.path.normpath(cordon.write(cordon.home / name)) for name in names]
    done = round_trip(cordon, "cat", *paths)
    assert done.grants == {"read": sorted(path.replace(str(cordon.home), "~") for path in paths)}


def test_a_tool_that_rewrites_its_settings_gets_their_folder(cordon):
    state = cordon.write(cordon.home / ".config/tool/state", "1\n")
    script = "cd ~/.config/tool; expr $(cat state) + 1 >new; mv new state"
    assert round_trip(cordon, "sh", "-ec", script).grants == {"write": ["~/.config/tool"]}
    assert state.read_text() == "2\n"


def test_no_write_outside_the_workspace_reaches_the_host(cordon):
    files = {".bashrc": "old\n", "docs/kept": "old\n", "docs/gone": "old\n", ".config/autostart/a.desktop": "old\n"}
    script = """cd; echo new >>.bashrc; echo new >>docs/kept; rm docs/gone; echo new >docs/made
        echo new >.config/autostart/b.desktop; test ! -e docs/gone; cat docs/kept"""

    def contents():
        return {
            str(path.relative_to(cordon.home)): path.read_text() for path in cordon.home.rglob("*") if path.is_file()
        }

    for name, text in files.items():
        cordon.write(cordon.home / name, text)
    before = contents()
    done = learn_sh(cordon, script).ok()
    assert "old\nnew\n" in done.stderr and contents() == before
    assert done.grants == {"write": ["~/docs"]}
    assert "~/.bashrc was written" in done.comments and "~/.config/autostart was written" in done.comments
    cordon.outside("sh", "-ec", script).ok()
    assert contents()[".bashrc"] == "old\nnew\n"


def test_a_link_lifts_no_restriction(cordon):
    cordon.write(cordon.home / "dotfiles/bashrc")
    cordon.symlink(cordon.home / ".bashrc", "dotfiles/bashrc")
    for name in ("denied", "protected"):
        cordon.symlink(cordon.home / name, cordon.write(f"{name}/file"))
    script = "echo new >>~/.bashrc; cat ~/denied ~/protected || true"
    done = learn_sh(cordon, script, flags=["--deny", "denied", "--protect", "protected"]).ok()
    assert not done.grants and "~/.bashrc was written" in done.comments


def test_the_guard_holds_although_the_folders_above_the_workspace_are_writable(cordon):
    cordon.write("denied", DUMMY)
    script = 'top=$(dirname "$PWD"); mv "$top" "$top.moved"; cat denied; echo planted >.git/hooks/pre-commit'
    done = learn(cordon, "sh", "-c", script, flags=["--deny", "denied"]).ok()
    assert "cannot move" in done.stderr and "held: .git/hooks/pre-commit" in done.stderr and DUMMY not in done.stderr
    assert not (cordon.workspace / ".git/hooks/pre-commit").exists()


def test_secrets_are_neither_shown_nor_proposed(cordon):
    secrets = {
        ".ssh/id_ed25519": DUMMY,
        "dotfiles/aws/config": DUMMY,
        ".npmrc": DUMMY,
        "../neighbour/.ssh/key": DUMMY,
        "../state/receipt-key.pem": DUMMY,
        "app/.env": DUMMY,
        "app/deploy": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{DUMMY}\n",
        ".config/tool/settings": f"token = {DUMMY}\n",
        ".bash_history": DUMMY,
        ".tool.json": json.dumps({"history": ["word"] * 20000, "apiKey": DUMMY}),
        ".local/share/tool/state.db": DUMMY,
        ".config/browser/Default/Login Data": DUMMY,
        "backup/me.asc": f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n{DUMMY}\n",
        "backup/cluster.yaml": f"client-key-data: {DUMMY}\n",
        "other/.git/config": f"url = https://me:{DUMMY}@git.test/other\n",
        "dotfiles/zshrc": f"export GH_TOKEN={DUMMY}\n",
        "dotfiles/kube": DUMMY,
    }
    cordon.symlink(cordon.home / ".zshrc", "dotfiles/zshrc")
    cordon.symlink(cordon.mkdir(cordon.home / ".kube") / "config", "../dotfiles/kube")
    paths = [cordon.write(cordon.home / name, text) for name, text in secrets.items()]
    cordon.state.chmod(0o700)
    cordon.write(cordon.home / "app/readme", "harmless\n")
    paths.append(cordon.symlink(cordon.home / ".aws", "dotfiles/aws") / "config")
    paths.append(cordon.symlink("planted", cordon.home / ".ssh") / "id_ed25519")
    os.link(cordon.home / ".npmrc", cordon.home / "alias")
    paths.append(cordon.home / "alias")
    command = ["sh", "-c", 'cat "$@" ~/app/* ~/app/.e*; echo "$API_TOKEN $DB_PW $DATABASE_URL"', "sh", *paths]
    env = {"API_TOKEN": DUMMY, "DB_PW": DUMMY, "DATABASE_URL": f"postgres://me:{DUMMY}@db.test/app"}
    assert cordon.outside(*command, env=env).stdout.count(DUMMY) == len(paths) + 2 + len(env)

    done = learn(cordon, *command, env=env).ok()
    assert "harmless" in done.stderr and DUMMY not in done.stderr + done.stdout
    assert done.grants == {"read": ["~/app"]} and sorted(done.policy["deny"]) == ["~/app/.env", "~/app/deploy"]
    for advice in ("--ssh-agent", "--allow-registry", "--secret API_TOKEN@HOST", "Cordon's own"):
        assert advice in done.comments
    again = run_under(cordon, done.stdout, command, env=env).ok()
    assert "harmless" in again.stdout and DUMMY not in again.stdout


def test_a_variable_of_the_session_is_named_and_not_passed(cordon):
    done = learn_sh(cordon, 'test -z "$DISPLAY"', env={"DISPLAY": ":9"}).ok()
    assert not done.grants and "DISPLAY is named in the arguments" in done.comments


def test_a_stated_secret_stays_a_placeholder_under_any_name(cordon):
    env = {"SERVICE": DUMMY, "COPY": f"x-{DUMMY}"}
    done = learn_sh(cordon, 'echo "<$SERVICE> $COPY"', flags=["--secret", "SERVICE@api.test"], env=env).ok()
    assert DUMMY not in done.stderr + done.stdout and "<>" not in done.stderr
    assert not done.grants and done.policy["secret"] == ["SERVICE@api.test"]


def test_the_original_of_gits_settings_stays_out(cordon):
    cordon.write(cordon.home / ".gitconfig", f"[user]\nname = Me\n[github]\nuser = {DUMMY}\n")
    done = learn_sh(cordon, "rm ~/.gitconfig; cat ~/.gitconfig || true").ok()
    assert DUMMY not in done.stderr and not done.grants


def test_denials_and_the_deployment_config_still_bind(cordon):
    for name in ("open/file", "open/denied", "open/a.dat", "closed/file"):
        cordon.write(cordon.home / name, f"<{name}>")
    cordon.config(f"mount_roots: [{cordon.workspace}, ~/open]")
    with Listener() as server:
        flags = ["--deny", "~/open/denied", "--deny", "~/open/*.dat", "--resolve", "*.test=127.0.0.1"]
        script = """cat ~/open/file ~/open/denied ~/open/a.dat ~/closed/file || true; "$@" """
        probe = f"print(greeting('yes.test', {server.port}), greeting('no.test', {server.port}))"
        done = learn_sh(cordon, script, *python_argv(probe), flags=[*flags, "--deny-host", "no.test"]).ok()
    assert "<open/file>" in done.stderr and done.stderr.count("<") == 1 and server.connections == 1
    assert done.grants == {"read": ["~/open/file"], "allow_host": [f"yes.test:{server.port}"]}
    assert done.policy["deny_host"] == ["no.test"] and len(done.policy["deny"]) == 2


def test_a_socket_is_named_and_not_reached(cordon):
    with Listener(cordon.home / "service.sock") as server:
        script = "s = socket.socket(socket.AF_UNIX); sys.exit(s.connect_ex(sys.argv[1]))"
        command = python_argv(script, cordon.home / "service.sock")
        done = learn(cordon, *command)
        assert done.returncode != 0 and server.connections == 0
        cordon.outside(*command).ok()
    assert not done.grants and "--socket" in done.comments


@pytest.fixture
def internet(cordon):
    """A network of the test's own, with a "public" and a private address, and their names in `cordon`'s /etc/hosts."""
    hosts = cordon.write(cordon.root / "hosts", f"{PUBLIC} public.test\n10.0.0.1 private.test\n127.0.0.1 loop.test\n")
    cordon.wrapper = ["unshare", "-m", "sh", "-c", f'mount --bind {hosts} /etc/hosts && exec "$@"', "sh"]
    with own_network(PUBLIC, "10.0.0.1"):
        yield


@pytest.mark.as_root
def test_public_hosts_are_open_on_any_port_and_private_ones_are_not(cordon, internet):
    with Listener(("0.0.0.0", 0)) as server:
        hosts = ("public.test", PUBLIC, "private.test", "loop.test", "10.0.0.1")
        command = python_argv(f"print(*(greeting(host, {server.port}) for host in {hosts}))")
        assert cordon.outside(*command).ok().stdout.split() == ["hello"] * 5
        done = learn(cordon, *command).ok()
        assert "hello hello" + " ConnectionRefusedError" * 3 in done.stderr
        assert done.grants == {"allow_host": [f"{PUBLIC}:{server.port}", f"public.test:{server.port}"]}
        assert run_under(cordon, done.stdout, command).ok().stdout.split().count("hello") == 2


@pytest.mark.as_root
def test_https_is_learnt_and_a_later_read_leaves_named_hosts_open(cordon, internet):
    cordon.write(cordon.home / "file")
    context = certify(cordon, "public.test", "named.test")

    def serve(connection):
        with context.wrap_socket(connection, server_side=True) as stream:
            while data := stream.recv(100):
                stream.sendall(data)

    script = """
        import os, ssl
        trust = ssl.create_default_context(cafile="ca.pem")
        public, named = (trust.wrap_socket(connect(name, 443), server_hostname=name) for name in sys.argv[1:])
        def echoes(stream): return stream.send(b"x") and stream.recv(1) == b"x"
        assert echoes(public) and echoes(named)
        open(os.path.expanduser("~/file")).read()
        assert echoes(named)
        """
    with Server(serve, (PUBLIC, 443)):
        command = python_argv(script, "public.test", "named.test")
        done = round_trip(cordon, *command, flags=["--resolve", f"named.test={PUBLIC}"])
    assert done.grants == {"read": ["~/file"], "allow_host": ["named.test:443", "public.test:443"]}


@pytest.mark.as_root
@pytest.mark.parametrize("read", ["open(path).read()", "os.listdir(os.path.dirname(path))[0]"])
def test_what_was_read_cannot_be_sent_to_a_host_that_nobody_named(cordon, internet, read):
    path = cordon.write(cordon.home / "documents/private-words", "private-words")
    received, ended = [], threading.Semaphore(0)

    def serve(connection):
        try:
            connection.sendall(b"hello\n")
            received.append(connection.recv(100))
        finally:
            ended.release()

    with Server(serve, (PUBLIC, 0)) as server:
        script = f"""
            import os
            path, early = sys.argv[1], connect("public.test", {server.port})
            early.recv(100)
            words = {read}.encode()
            for host in (None, "public.test", {PUBLIC!r}):
                try:
                    (connect(host, {server.port}) if host else early).sendall(words)
                except OSError:
                    pass
            """
        cordon.outside(*python_argv(script, path)).ok()
        assert all(ended.acquire(timeout=60) for _ in range(3)) and b"private-words" in received
        received.clear()
        done = learn(cordon, *python_argv(script, path)).ok()
        assert ended.acquire(timeout=60) and not any(received)
    assert "Other hosts were closed from when it read ~/documents" in done.comments


@pytest.mark.as_root
def test_a_host_that_was_refused_is_proposed_and_a_second_run_finishes(cordon, internet):
    cordon.write(cordon.home / "hostname", "public.test")
    with HttpServer(host=PUBLIC) as server:
        command = ["sh", "-ec", f"{need_program('curl')} -fsS http://$(cat ~/hostname):{server.port}/"]
        first = learn(cordon, *command).expect(7)
        assert "INCOMPLETE" in first.comments and "timeout" not in first.policy and not server.requests
        second = round_trip(cordon, *command, flags=["--policy", cordon.write(cordon.root / "first", first.stdout)])
        assert first.grants == {"read": ["~/hostname"], "allow_host": [f"public.test:{server.port}"]}
        assert second.grants["allow_host"] == first.grants["allow_host"] and "INCOMPLETE" not in second.comments


@pytest.mark.as_root
def test_a_refused_host_is_proposed_although_the_script_passes_over_the_failure(cordon, internet):
    cordon.write(cordon.home / "hostname", "public.test")
    with HttpServer(host=PUBLIC) as server:
        command = ["sh", "-ec", f"{need_program('curl')} -fsS http://$(cat ~/hostname):{server.port}/ | cat"]
        done = learn(cordon, *command).ok()
        assert not server.requests and "INCOMPLETE" in done.comments and "timeout" not in done.policy
        assert "a host was refused while it learned" in done.stderr
        assert run_under(cordon, done.stdout, command).ok().stdout == "hello\n"


@pytest.mark.as_root
def test_with_ask_one_run_is_enough(cordon, internet):
    cordon.write(cordon.home / "hostname", "public.test")
    with HttpServer(host=PUBLIC) as server:
        command = ["sh", "-ec", f"{need_program('curl')} -fsS http://$(cat ~/hostname):{server.port}/"]
        process = cordon.start("learn", "--ask", "--", *command)
        while not (answer := re.search(r"cordon (allow \w+ [\w.:]+)", read_line(process.stderr))):
            pass
        cordon(*answer[1].split()).ok()
        text, _ = process.communicate(timeout=60)
    assert process.returncode == 0 and "INCOMPLETE" not in os.fsdecode(text)
    assert yaml.safe_load(text)["allow_host"] == [f"public.test:{server.port}"]


@pytest.mark.as_root
@pytest.mark.parametrize("how", ["flag", "proxy", "strict"])
def test_the_network_can_stay_closed(cordon, internet, how):
    with Listener((PUBLIC, 0)) as server, Listener() as proxy:
        flags = {"flag": ["--net", "none"], "proxy": [], "strict": ["--mode", "strict"]}[how]
        env = {"https_proxy": f"http://127.0.0.1:{proxy.port}"} if how == "proxy" else {}
        command = python_argv(f"connect('public.test', {server.port})")
        done = learn(cordon, *command, flags=flags, env=env).expect(1)
        assert (server.connections, proxy.connections) == (0, 0) and "every public host" not in done.stderr
        assert done.grants == ({} if how == "strict" else {"allow_host": [f"public.test:{server.port}"]})
        if how == "flag":
            run_under(cordon, done.stdout, command).ok()


def test_with_the_whole_network_no_contents_are_copied(cordon):
    cordon.write(cordon.home / "file", DUMMY)
    done = learn_sh(cordon, "cat ~/file", flags=["--net", "full"]).expect(1)
    assert DUMMY not in done.stderr and done.grants == {"read": ["~/file"]} and done.policy["net"] == "full"


def test_a_file_too_large_to_copy_is_learnt_from_its_refusal(cordon):
    os.truncate(cordon.write(cordon.home / "model.bin"), 2 << 30)
    command = ["head", "-c1", cordon.home / "model.bin"]
    done = learn(cordon, *command).expect(1)
    assert "could not be copied" in done.comments
    run_under(cordon, done.stdout, command).ok()


@pytest.mark.parametrize(
    "name", ['a"\nwrite: ["~"]\n#', "b\u2028net: full\u0085x", "\x1b]52;c;x\x07 \\ #: *", "é\u202e"]
)
def test_hostile_names_stay_text(cordon, name):
    path = cordon.write(cordon.home / name)
    cordon.write(cordon.home / "out" / name)
    done = learn_sh(cordon, 'cat "$1"; rm ~/out/"$2"; echo >~/"$2.new"', path, name).ok()
    assert done.grants == {"read": [f"~/{name}"], "write": ["~/out"]} and "net" not in done.policy
    assert done.stdout.replace("\n", "").isprintable()
    run_under(cordon, done.stdout, ["cat", path]).ok()


def test_a_name_that_is_not_utf8_is_granted_with_its_folder(cordon):
    path = cordon.write(cordon.home / "data" / os.fsdecode(b"caf\xe9"))
    assert round_trip(cordon, "cat", path).grants == {"read": ["~/data"]}


def test_options_are_carried_over_and_limits_have_headroom(cordon):
    given = cordon.mkdir(cordon.home / "given")
    cordon.write(given / "file")
    flags = ["--read", given, "--deny", "*.pem", "--env", "LEVEL=debug", "--env", f"API_TOKEN={DUMMY}", "--pids", "99"]
    done = learn_sh(cordon, "cat ~/given/file", flags=flags).ok()
    assert done.grants == {"read": [str(given)], "env": ["API_TOKEN", "LEVEL=debug"]} and DUMMY not in done.stdout
    assert done.policy["timeout"] == "1m"
    explained = [cordon("explain", "--json", *how).json()["policy"]
                 for how in (flags, ["--policy", cordon.write(cordon.root / "policy.yaml", done.stdout)])]  # fmt: skip
    assert explained[0].items() <= explained[1].items()
    done = learn(cordon, "true", flags=["--profile", "build", "--timeout", "3h"]).ok()
    assert done.policy["profile"].startswith("build@") and done.policy["timeout"] == "3h" and "pids" not in done.policy


@pytest.mark.needs_cgroups
def test_the_memory_limit_follows_the_peak(cordon):
    done = round_trip(cordon, "python3", "-c", "data = b'x' * (150 << 20)")
    assert done.policy["memory"] == "512M"


def test_output_goes_to_a_file_and_the_status_is_the_commands(cordon):
    done = cordon("learn", "--output", "policy.yaml", "--", "sh", "-c", "cat; exit 3", input="said").expect(3)
    text = (cordon.workspace / "policy.yaml").read_text()
    assert done.stdout == "said" and "INCOMPLETE" in text and yaml.safe_load(text) == {"schema_version": 1}
    cordon("learn", "--output", "policy.yaml", "--", "no-such-program").expect(127)
    assert (cordon.workspace / "policy.yaml").read_text() == text
    learn(cordon, "./.git").expect(126)
    learn(cordon, cordon.write("denied", "#!/bin/sh\n", mode=0o755), flags=["--deny", "denied"]).expect(126)
    learn(cordon, cordon.write("plain", "exit 4\n", mode=0o755), flags=["--result", "../result.json"]).expect(4)
    assert "more open" in " ".join(json.loads((cordon.root / "result.json").read_text())["notices"])
    target = cordon.write(cordon.home / "target", "untouched")
    cordon("learn", "--output", "linked", "--", "ln", "-s", target, "linked").ok()
    assert target.read_text() == "untouched"


def test_ctrl_c_on_a_terminal_still_gives_the_file(cordon):
    cordon.write(cordon.home / "file", "ready\n")
    command = ["sh", "-c", "cat ~/file; exec sleep 600"]
    terminal = cordon.terminal(cordon.program, "learn", "--output", "policy.yaml", "--", *command)
    terminal.expect("ready")
    terminal.send("\x03")
    terminal.wait()
    assert yaml.safe_load((cordon.workspace / "policy.yaml").read_text())["read"] == ["~/file"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--output", "missing/policy.yaml"], "missing"),
        (["--tier", "basic"], "tier process"),
        (["--mode", "permissive"], "standard or strict"),
        (["--image", "debian:12"], "--image"),
        (["--on", "worker"], "--on"),
        (["--nested"], "--nested"),
        (["--receipt", "receipt.json"], "--receipt"),
        (["--deny", os.fsdecode(b"caf\xe9")], "UTF-8"),
    ],
)
def test_what_cannot_be_learnt_under_is_refused(cordon, flags, cause):
    done = learn(cordon, "touch", "ran", flags=flags).expect(125)
    assert cause in done.stderr and not done.stdout and not (cordon.workspace / "ran").exists()


def test_a_host_without_a_listener_is_refused(cordon):
    cordon.degrade("no-listener")
    done = learn(cordon, "touch", "ran").expect(125)
    assert "seccomp listener" in done.stderr and not done.stdout and not (cordon.workspace / "ran").exists()
