"""E2B's `user` and sudo, with the real clients. tests/system/providers/private_root has the root itself."""

import pytest

from support.build import unavailable


@pytest.fixture
def with_root(e2b):
    if "private_root" not in e2b.cordon.capabilities("native"):
        unavailable("this host gives no private root")
    return e2b


@pytest.mark.as_root
def test_commands_terminals_and_files_take_a_user(with_root):
    with_root.js("""
        const box = await Sandbox.create();
        const who = "echo $(id -un) $(id -u) $HOME $PWD";
        assert.equal(await sh(box, who), "user 1000 /home/user /home/user\\n");
        assert.equal(await sh(box, who, { user: "root" }), "root 0 /root /root\\n");
        await sh(box, "sudo useradd -m ann && sudo -u ann mkdir ~ann/sub && python -c pass");
        assert.equal(await sh(box, "pwd", { user: "ann", cwd: "sub" }), "/home/ann/sub\\n");
        await assert.rejects(sh(box, "true", { user: "absent" }), /no user 'absent'/);

        let shown = "";
        const onData = (bytes) => (shown += Buffer.from(bytes));
        const terminal = await box.pty.create({ cols: 80, rows: 24, user: "ann", onData });
        await box.pty.sendInput(terminal.pid, Buffer.from("echo is-$(stat -c %U $(tty))-$(id -un)\\n"));
        await until(async () => shown.includes("is-ann-ann"));

        const owners = async (path) => (({ owner, group }) => `${owner}:${group}`)(await box.files.getInfo(path));
        await box.files.write("/app/x", "text");
        assert.equal((await box.files.write("~/own", "a", { user: "ann" })).path, "/home/ann/own");
        assert.equal((await box.files.write("own", "r", { user: "root" })).path, "/root/own");
        await box.files.makeDir("/srv/made", { user: "ann" });
        const paths = ["/app", "/app/x", "/home/ann/own", "/root/own", "/srv/made", "/usr/bin"];
        const expected = ["user", "user", "ann", "root", "ann", "root"].map((name) => `${name}:${name}`);
        assert.deepEqual(await Promise.all(paths.map(owners)), expected);
        assert.equal(await sh(box, "echo more >> /app/x; cat /app/x"), "textmore\\n");
        assert.equal(await box.files.read("/root/own"), "r");
        await assert.rejects(box.files.read("x", { user: "absent" }), /no user 'absent'/);

        const other = await Sandbox.create();
        assert.equal(await other.files.exists("/app"), false);
    """)


@pytest.mark.as_user
def test_without_a_root_all_else_works_and_the_error_has_the_remedy(e2b):
    if "private_root" in e2b.cordon.capabilities("native"):
        pytest.skip("this user has a private root")
    e2b.py("""
        box = Sandbox.create()
        equal(box.commands.run("id -un", user="user").stdout, "user\\n")
        box.files.write("a", "text", user="user")
        equal((box.files.get_info("a").owner, box.files.get_info("a").group), ("user", "user"))
        with raises(SandboxException, "private root.*(subuid|copy-root)"):
            box.commands.run("true", user="root")
        with raises(SandboxException, "private root.*(subuid|copy-root)"):
            box.files.write("b", "text", user="root")
    """)
