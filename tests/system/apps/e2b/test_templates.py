"""Templates that are built with E2B's builder, by its real clients."""

import io
import json
import tarfile
from urllib.parse import urlsplit

import pytest

from support.api import Client
from support.build import need_program
from support.e2b import OLDEST_JS
from support.waiting import wait_for

# Most steps need a private root, which an ordinary user has only with subordinate ids.
pytestmark = pytest.mark.as_root
HASH = "a" * 64


def write_profile(e2b, id, **keys):
    folder = e2b.cordon.mkdir(e2b.cordon.home / ".config/cordon/profiles")
    (folder / f"{id}.json").write_text(json.dumps({"id": id, "version": 2, "home": "/home/user"} | keys))


def request_build(api, name, **options):
    made = api("POST", "/v3/templates", {"name": name} | options).expect(202).json()
    return f"/templates/{made['templateID']}/builds/{made['buildID']}"


def start_build(api, name, *commands, **recipe):
    path = request_build(api, name)
    steps = [step if isinstance(step, dict) else {"type": "RUN", "args": [step]} for step in commands]
    api("POST", f"/v2{path}", {"steps": steps} | recipe).expect(202)
    return path


def status_of(api, path):
    return api("GET", f"{path}/status").expect(200).json()


def outcome_of(api, path):
    wait_for(lambda: status_of(api, path)["status"] != "building")
    return status_of(api, path)


def await_output(api, path, line):
    wait_for(lambda: line in status_of(api, path)["logs"])


def snapshots(e2b):
    return e2b.cordon("snapshots", "--json").ok().json()


def test_every_kind_of_step(e2b):
    script = r"""
        from pathlib import Path
        for name, text in {"src/a.txt": "a", "src/deep/b.txt": "b", "src/c.md": "c", "root/etc/added": "d"}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        Path("src/link").symlink_to("a.txt")
        Path("tool").write_text("#!/bin/sh\necho tool")
        template = (
            Template(file_context_path=".").from_base_image()
            .copy("src", "/app").copy("src/*.txt", "texts").copy("src/c.md", "/app/deep/").copy("root", "/", gzip=False)
            .copy("tool", "/opt/bin/renamed", user="root", mode=0o755)
            .set_envs({"PATH": "/opt/bin:$PATH", "A": 'a "$(b)"', "B": "template"})
            .set_user("worker").set_workdir("/srv").set_workdir("site")
            .run_cmd('echo "$(whoami) $PWD $A $(renamed)" | tee built')
            .run_cmd("whoami > /etc/built", user="root")
            .set_start_cmd('echo "$B" >> starts; exec python3 -m http.server 8000', wait_for_url("http://localhost:8000"))
        )
        logs = []
        Template.build(template, "Whole", memory_mb=1024, cpu_count=1, on_build_logs=lambda e: logs.append(e.message))
        assert 'worker /srv/site a "$(b)" tool' in logs, logs
        equal(Sandbox.list().next_items(), [])

        box = Sandbox.create("whole", envs={"B": "caller"})
        equal(sh(box, "curl -s localhost:8000/starts"), "caller\n")
        shown = sh(box, 'echo "$(whoami) $PWD $A $B $(renamed) $(cat /etc/built)"')
        equal(shown, 'worker /srv/site a "$(b)" caller tool root\n')
        equal(sh(box, "cd /app; cat a.txt link deep/b.txt deep/c.md /etc/added; readlink link"), "aabcda.txt\n")
        equal(sh(box, "ls ~/texts", user="user"), "a.txt\n")
        owners = sh(box, "stat -c %U / /etc /etc/added /app /app/deep/b.txt /opt/bin/renamed /srv/site built").split()
        equal(owners, ["root", "root", "user", "user", "user", "root", "worker", "worker"])
        equal(box.files.write("written", "x").path, "/home/worker/written")
        equal(box.files.get_info("written").owner, "worker")
        info = box.get_info()
        equal((info.template_id, info.memory_mb, info.cpu_count, info.metadata), ("whole", 1024, 1, {}))
        equal(sh(box, "pwd", user="root"), "/srv/site\n")
        assert not Sandbox.create("whole").files.exists("written")
        for copy in Sandbox.create(box.create_snapshot().snapshot_id), *box.fork():
            equal(sh(copy, 'echo "$(whoami) $PWD $B"'), "worker /srv/site caller\n")

        Template.build(Template().from_template("whole").run_cmd('echo "$(whoami) $A" > child'), "child")
        Template.delete("whole")
        equal(sh(Sandbox.create("child"), "curl -s localhost:8000/child"), 'worker a "$(b)"\n')
    """
    e2b.py(script)


@pytest.mark.parametrize("options", [{}, {"version": OLDEST_JS}])
def test_javascript_client(plain_e2b, options):
    script = r"""
        require("fs").writeFileSync("note", "copied");
        const dockerfile = "FROM e2bdev/base\nWORKDIR /app\nENV A=b\nCOPY note .\nRUN whoami > who\n";
        assert.equal(await Template.exists("app"), false);
        const template = Template({ fileContextPath: "." }).fromDockerfile(dockerfile);
        const build = await Template.buildInBackground(template, "app");
        await until(async () => (await Template.getBuildStatus(build)).status !== "building");
        assert.equal((await Template.getBuildStatus(build)).status, "ready");
        assert.ok((await Template.exists("app")) && (await Template.exists("base")));
        assert.equal(await sh(await Sandbox.create("app"), "echo $A $(whoami) $(cat note who)"), "b user copiedroot\n");
    """
    plain_e2b.js(script, **options)


def test_variables_are_filled_in_and_never_run(plain_e2b):
    values = {
        "$CODE ${CODE} \\$CODE $UNSET.": "$(echo ran) $(echo ran) $CODE .",
        "${CODE@P} ${P[$(echo 0)]} ${log.dir} `id` $1 ${P:-": "${CODE@P} ${P[$(echo 0)]} ${log.dir} `id` $1 ${P:-",
        '${UNSET:-${P}/"$(id)"} ${P:+$CODE}': '/a/b/"$(id)" $(echo ran)',
        "${P%/*} ${P##*/} ${P//\\//&} ${P/a/$CODE}\n": "/a b &a&b /$(echo ran)/b\n",
    }
    script = r"""
        open("note", "w").write("copied")
        dockerfile = (
            "FROM e2bdev/base\nENV APP=/srv/app WHO=worker\nUSER $WHO\nWORKDIR ${APP}/${SUB:-site}\n"
            "COPY --chown=$WHO note $APP/\n"
        )
        template = Template(file_context_path=".").from_dockerfile(dockerfile)
        template = template.set_envs({"CODE": "$(echo ran)", "P": "/a/b", "PATH": "/nowhere"}).copy("note", "$id.tsx")
        Template.build(template.set_envs({f"V{at}": text for at, (text, _) in enumerate(given["values"])}), "app")
        box = Sandbox.create("app")
        shown = sh(box, "PATH=/usr/bin:/bin; whoami; pwd; ls; stat -c %U ../note")
        equal(shown.split(), ["worker", "/srv/app/site", "$id.tsx", "worker"])
        for at, (_, value) in enumerate(given["values"]):
            equal(sh(box, f'printf %s "$V{at}"'), value)
    """
    plain_e2b.py(script, values=list(values.items()))


def test_a_dockerfiles_command_is_awaited_only_until_it_serves(plain_e2b):
    script = r"""
        # This one spares the builds their 20 s, and leaves a mark.
        open("sleep", "w").write("#!/bin/sh\ntouch /tmp/slept; until curl -s localhost:8000; do /bin/sleep 0.1; done")
        open("serve.py", "w").write("import http.server as h, time; time.sleep(1); h.test(h.SimpleHTTPRequestHandler)")
        dockerfile = "FROM e2bdev/base\nCOPY --chmod=755 sleep /usr/local/bin/\nCOPY serve.py /\nCMD python3 /serve.py"
        Template.build(Template(file_context_path=".").from_dockerfile(dockerfile), "app")
        Template.build(Template().from_template("app"), "child")
        for name in "app", "child":
            box = Sandbox.create(name, request_timeout=19)
            sh(box, "curl -s localhost:8000")
            assert not box.files.exists("/tmp/slept")
    """
    plain_e2b.py(script)


def test_a_build_lasts_no_longer_than_its_profile_allows(plain_e2b):
    write_profile(plain_e2b, "short", ttl={"default": "1m", "max": "10m"})
    write_profile(plain_e2b, "instant", ttl={"default": "3s", "max": "3s"})
    api = plain_e2b.api
    assert outcome_of(api, start_build(api, "app", "true", fromTemplate="short"))["status"] == "ready"
    reason = outcome_of(api, start_build(api, "app", "sleep 600", fromTemplate="instant"))["reason"]
    assert reason["message"] == "the build passed its limit of 3s"


def test_a_template_and_a_snapshot_cannot_share_a_name(plain_e2b):
    script = """
        Template.build(Template().from_base_image(), "built")
        box = Sandbox.create()
        box.create_snapshot(name="Taken:v1")
        with raises(Exception, "'built' is a template's name"):
            box.create_snapshot(name="built")
        with raises(Exception, "'Taken:v1' is a snapshot's name"):
            Template.build(Template().from_base_image(), "taken")
        print(box.sandbox_id)
    """
    route = f"/v1/sandboxes/{plain_e2b.py(script).strip()}/snapshots"
    plain_e2b.api("POST", route, {"name": f"template.{'0' * 32}.hidden"}).expect(400)


def test_a_failure_names_its_step_and_keeps_the_last_good_build(plain_e2b):
    api = plain_e2b.api
    assert outcome_of(api, start_build(api, "app", "echo good > version"))["status"] == "ready"
    copy = {"type": "COPY", "args": ["a", "b"], "filesHash": HASH}
    for steps, recipe, step, words in [
        (["echo bad > version", "echo why >&2; exit 3"], {}, "2", "exit status 3\nwhy"),
        ([{"type": "RUN", "args": ["true", "stranger"]}], {}, "1", "stranger"),
        ([copy], {}, "1", "have not been uploaded"),
        ([{"type": "ENV", "args": ["a b", "c"]}], {}, "finalize", "a space follows the name"),
        ([], {"fromImage": "example.com/private:1"}, "base", "no profile of this token's offers the image"),
        ([], {"fromTemplate": "missing"}, "base", "no profile 'missing'"),
        ([], {"startCmd": "echo broken; exit 4", "readyCmd": "false"}, "finalize", "exit status 4\nbroken"),
    ]:
        reason = outcome_of(api, start_build(api, "app", *steps, **recipe))["reason"]
        assert (reason["step"], words in reason["message"]) == (step, True), reason
    script = """
        equal(sh(Sandbox.create("app"), "cat version"), "good\\n")
        with raises(BuildException, "memory"):
            Template.build(Template().from_base_image(), "greedy", memory_mb=1 << 20)
        assert not Template.exists("greedy")
    """
    plain_e2b.py(script)


def test_bad_requests(plain_e2b):
    api = plain_e2b.api
    for name, status in ("", 400), ("../up", 400), ("a:", 400), ("tags", 400), ("n" * 200, 400), ("base", 409):
        api("POST", "/v3/templates", {"name": name}).expect(status)
    for recipe in [
        {"steps": [{"type": "EXPOSE", "args": ["80"]}]},
        {"steps": [{"type": "ENV", "args": ["A", "b", "C"]}]},
        {"steps": [{"type": "COPY", "args": ["a", "b"], "filesHash": "../../tokens"}]},
        {"fromImage": "a", "fromImageRegistry": {"type": "registry", "username": "u", "password": "dummy"}},
    ]:
        path = request_build(api, "app")
        api("POST", f"/v2{path}", recipe).expect(400)
        assert status_of(api, path)["status"] == "error"
    api("POST", f"/v2{start_build(api, 'app')}", {}).expect(409)


def test_unchanged_steps_are_not_run_again(plain_e2b):
    script = r"""
        from pathlib import Path
        def build(text, **options):
            Path("input").write_text(text)
            template = Template(file_context_path=".").from_base_image().run_cmd("date +%N > first")
            template = template.set_envs({"A": "b"}).copy("input", "input").run_cmd("date +%N > second")
            Template.build(template, "app", **options)
            return sh(Sandbox.create("app"), "cat first second input; echo '' $A").split()

        first, same, changed, forced = build("1"), build("1"), build("2"), build("2", skip_cache=True)
        equal(same, first)
        equal([a == b for a, b in zip(changed, first)], [True, False, False, True])
        equal([a == b for a, b in zip(forced, changed)], [False, False, True, True])
    """
    plain_e2b.py(script)


def test_tags_lists_and_deletion(plain_e2b):
    script = r"""
        async def build(name, text, **options):
            template = AsyncTemplate().from_base_image().run_cmd(f"echo {text} > v")
            return await AsyncTemplate.build(template, name, **options)
        def version(name):
            with Sandbox.create(name) as box:
                return sh(box, "cat v").strip()

        one, two = await build("app:v1", "one"), await build("app", "two", tags=["v2", "latest"])
        with raises(Exception, "no finished build with the tag 'default'"):
            version("app")
        equal(Template.assign_tags("app:v1", ["default", "stable"]).build_id, one.build_id)
        equal([version(name) for name in ("app", "app:latest", f"app:{two.build_id}")], ["one", "two", "two"])
        Template.remove_tags("app", "stable")
        equal(sorted(each.tag for each in Template.get_tags("app")), ["default", "latest", "v1", "v2"])
        equal((Template.exists("app:v2"), Template.exists("app:stable")), (True, False))
        equal([each.build_id for each in Template.list_builds("app", tags=["v2"]).next_items()], [two.build_id])

        for number in range(8):
            await build("app-many", number)
        info = Template.get_info("app-many")
        equal((info.build_count, info.default_build.memory_mb), (8, 2048))
        pages, builds = Template.list(limit=1), Template.list_builds("app-many", limit=4)
        equal([[each.names for each in pages.next_items()] for _ in range(2)], [[["app"]], [["app-many"]]])
        equal(([len(builds.next_items()) for _ in range(2)], builds.has_next, pages.has_next), ([4, 2], False, False))
        equal(Sandbox.list_snapshots().next_items(), [])
    """
    plain_e2b.py(script)
    wait_for(lambda: len(snapshots(plain_e2b)) == 2 + 6)
    plain_e2b.py('equal([Template.delete(name) for name in ("app", "app-many", "app")], [True, True, False])')
    assert snapshots(plain_e2b) == []


def test_a_token_has_only_its_own_templates_profiles_and_quota(plain_e2b):
    api = plain_e2b.api
    write_profile(plain_e2b, "python-3-12", env={"FROM": "profile"})
    path = start_build(api, "app", 'test "$FROM" = profile', fromImage="python:3.12")
    assert outcome_of(api, path)["status"] == "ready"
    token = plain_e2b.cordon("token", "create", "other", "--profile", "base", "--quota", "1").ok().stdout.strip()
    other = Client(plain_e2b.server, token)
    assert other("GET", "/v2/templates").expect(200).json() == []
    for method, route in [("GET", f"{path}/status"), ("GET", "/templates/aliases/app"), ("DELETE", "/templates/app")]:
        other(method, route).expect(404)
    for recipe in (
        {"fromTemplate": "app"},
        {"fromImage": "python:3.12"},
        {"fromTemplate": snapshots(plain_e2b)[0]["id"]},
    ):
        assert outcome_of(other, start_build(other, "mine", **recipe))["reason"]["step"] == "base"

    await_output(other, start_build(other, "slow", "echo running; sleep 600"), "running")
    other("POST", "/v2/sandboxes", {"templateID": "base"}).expect(429)
    assert "quota" in outcome_of(other, start_build(other, "second"))["reason"]["message"]
    other("DELETE", "/templates/slow").expect(204)
    wait_for(lambda: other("GET", "/v2/sandboxes").json() == [])


def test_an_upload_needs_its_link_and_is_unpacked_only_inside(plain_e2b):
    api, outside = plain_e2b.api, plain_e2b.cordon.mkdir(plain_e2b.cordon.root / "outside")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        link = tarfile.TarInfo("a/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        for entry in link, tarfile.TarInfo("a/link/planted"), tarfile.TarInfo(str(outside / "absolute")):
            writer.addfile(entry)
    request_build(api, "app")
    offer = api("GET", f"/templates/app/files/{HASH}").expect(201).json()
    link = "{0.path}?{0.query}".format(urlsplit(offer["url"]))
    assert not offer["present"]
    for wrong in link.replace(HASH, "b" * 64), link.replace("expires=", "expires=1"), link.partition("&")[0]:
        plain_e2b.envd("PUT", wrong, body=archive.getvalue()).expect(401)
    plain_e2b.envd("PUT", link, body=archive.getvalue()).expect(204)
    assert api("GET", f"/templates/app/files/{HASH}").json()["present"]
    copy = {"type": "COPY", "args": ["a", "/"], "filesHash": HASH}
    assert "planted" in outcome_of(api, start_build(api, "app", copy))["reason"]["message"]
    assert list(outside.iterdir()) == []


def test_a_step_leaves_no_process(plain_e2b):
    steps = "setsid sleep 600 >/dev/null 2>&1 & echo $! > pid; kill -0 $!", '! kill -0 "$(cat pid)"'
    assert outcome_of(plain_e2b.api, start_build(plain_e2b.api, "app", *steps))["status"] == "ready"


def test_installed_packages_reach_the_code_interpreter(plain_e2b):
    need_program("pip")
    pytest.importorskip("ipykernel")
    script = r"""
        import subprocess, zipfile
        from pathlib import Path
        with zipfile.ZipFile("answer-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("answer.py", "value = 42")
            wheel.writestr("answer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
            wheel.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr("answer-1.dist-info/RECORD", "")
        Path("deb/DEBIAN").mkdir(parents=True)
        Path("deb/DEBIAN/control").write_text("Package: dummy\nVersion: 1\nArchitecture: all\nDescription: d\n")
        subprocess.run(["dpkg-deb", "--build", "deb", "dummy.deb"], check=True)
        template = Template(file_context_path=".").from_template("code-interpreter-v1").copy(["*.whl", "*.deb"], "/tmp")
        template = template.pip_install("--no-index /tmp/*.whl")
        Template.build(template.run_cmd("apt-get install -y /tmp/dummy.deb", user="root"), "science")
        box = Sandbox.create("science")
        equal((box.run_code("import answer; answer.value").text, sh(box, "dpkg-query -W dummy")), ("42", "dummy\t1\n"))

        box = Sandbox.create()
        equal(box.run_code("import answer").error.name, "ModuleNotFoundError")
        box.files.write("answer-1-py3-none-any.whl", Path("answer-1-py3-none-any.whl").read_bytes())
        sh(box, "pip install --no-index *.whl")
        equal(box.run_code("import answer; answer.value").text, "42")
    """
    plain_e2b.py(script, interpreter=True)


def test_with_no_root_only_the_home_changes(plain_e2b):
    write_profile(plain_e2b, "plain")
    script = r"""
        open("note", "w").write("copied")
        def base():
            return Template(file_context_path=".").from_template("plain")
        Template.build(base().set_workdir("app").copy("note", ".").set_envs({"PATH": "/x:$PATH"}), "app")
        equal(sh(Sandbox.create("app"), "pwd; cat note; echo ' '${PATH%%:*}"), "/home/user/app\ncopied /x\n")
        owned = base().copy("note", ".", user="root")
        for template in base().run_cmd("true", user="root"), base().set_user("root"), owned:
            with raises(BuildException, "private.root"):
                Template.build(template, "app")
    """
    plain_e2b.py(script)


def test_a_build_over_the_storage_quota_fails(plain_e2b):
    api = plain_e2b.server.client("small", "--storage", "2M")
    reason = outcome_of(api, start_build(api, "app", "true", "head -c 4M /dev/urandom > big"))["reason"]
    assert (reason["step"], "storage" in reason["message"]) == ("2", True), reason
    assert outcome_of(api, start_build(api, "app", "true"))["status"] == "ready"


def test_builds_with_no_tag_make_room_for_a_new_one(plain_e2b):
    api = plain_e2b.server.client("small", "--storage", "5M")
    for number in range(4):
        path = start_build(api, "app", f"head -c 2M /dev/urandom > {number}")
        assert outcome_of(api, path)["status"] == "ready"


def test_a_user_by_number_or_with_a_group(plain_e2b):
    steps = []
    for user, ids in {
        "user:user": '"$(id -un):$(id -gn)" = user:user',
        "1234:2345": '"$(id -u):$(id -g)" = 1234:2345',
        "3456": '"$(id -u)" = 3456',
        "app:crew": '"$(id -un):$(id -gn)" = app:crew',
        "app:root": '"$(id -un):$(id -gn)" = app:root',
    }.items():
        steps += [{"type": "USER", "args": [user]}, f"test {ids}"]
    assert outcome_of(plain_e2b.api, start_build(plain_e2b.api, "app", *steps)).get("reason") is None


def test_a_flood_of_output_is_cut(plain_e2b):
    path = start_build(plain_e2b.api, "app", "seq 2000000; exit 1")
    assert outcome_of(plain_e2b.api, path)["reason"]["message"].endswith("\n2000000")
    (warning, _) = plain_e2b.api("GET", f"{path}/status?level=warn").json()["logs"]
    assert "further output is left out" in warning


def test_a_killed_server_loses_no_template_and_leaves_no_build(plain_e2b):
    outcome_of(plain_e2b.api, start_build(plain_e2b.api, "app", "echo kept > version"))
    path = start_build(plain_e2b.api, "app", "echo lost > version", "echo running; sleep 600")
    await_output(plain_e2b.api, path, "running")
    plain_e2b.server.process.kill()
    plain_e2b.server.process.wait()
    plain_e2b.serve()
    assert "the server was stopped" in status_of(plain_e2b.api, path)["reason"]["message"]
    wait_for(lambda: plain_e2b.api("GET", "/v2/sandboxes").json() == [])
    plain_e2b.py('equal(sh(Sandbox.create("app"), "cat version"), "kept\\n"); Template.delete("app")')
    assert snapshots(plain_e2b) == []


def test_the_start_command_runs_again_wherever_the_processes_were_lost(e2b):
    e2b.js("""
        const start = "echo $WORD >> starts; exec python3 -m http.server 8000";
        const template = (command) => Template().fromBaseImage().setStartCmd(command, "curl -sf localhost:8000");
        await assert.rejects(Template.build(template(start + " #" + "x".repeat(9000)), "long"), /over 8192 bytes/);
        await Template.build(template(start), "site");
        const box = await Sandbox.create("site", { envs: { WORD: "a" } });
        const starts = (sandbox) => sh(sandbox, "curl -sS localhost:8000/starts | tr -d '\\n'");
        assert(await Sandbox.deleteSnapshot("site")); // which is the route for templates too
        const copies = [...await box.fork(), await Sandbox.create((await box.createSnapshot()).snapshotId)];
        for (const copy of copies)
          assert.deepEqual([await starts(copy), await starts((await copy.fork())[0])], ["aa", "aaa"]);
        const ways = [[{}, {}, "a"], [{ keepMemory: false }, {}, "aa"], [{}, { onResume: "reboot" }, "aaa"]];
        for (const [pause, connect, expected] of ways) {
          await box.pause(pause);
          await box.connect(connect);
          assert.equal(await starts(box), expected);
        }
        await assert.rejects(Sandbox.create({ metadata: { "cordon.start": "true" } }), /the server's/);
    """)
