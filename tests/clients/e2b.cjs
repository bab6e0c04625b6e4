// usage: node e2b.cjs FOLDER_WITH_THE_SDK
// Uses the real E2B client as its own documentation does, and prints the name of each scenario that has passed.
const assert = require("node:assert/strict");
const { createRequire } = require("node:module");

const e2b = createRequire(`${process.argv[2]}/`)("e2b");
const { Sandbox, CommandExitError, FileNotFoundError, InvalidArgumentError, NotFoundError, TimeoutError } = e2b;

async function until(condition) {
  const deadline = Date.now() + 60000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `waited in vain for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

const run = async (box, script, options) => (await box.commands.run(script, options)).stdout;
const ids = (infos) => infos.map((info) => info.sandboxId);

const scenarios = {
  async commands(box) {
    assert.equal(await run(box, "echo $PWD $HOME $(whoami) $A $B", { envs: { B: "é" } }), "/home/user /home/user user 1 é\n");
    assert.equal(await run(box, "pwd; cat", { cwd: "/tmp", user: "user" }), "/tmp\n");
    assert.equal((await run(box, "yes | head -c 3000000")).length, 3000000);
    await assert.rejects(run(box, "echo bad >&2; exit 3"), { name: "CommandExitError", exitCode: 3, stderr: "bad\n" });
    await assert.rejects(run(box, "no-such-program"), { exitCode: 127 });
    await assert.rejects(run(box, "true", { cwd: "/nowhere" }), InvalidArgumentError);
    await assert.rejects(run(box, "sleep 600", { timeoutMs: 300 }), TimeoutError);
    await until(async () => (await box.commands.list()).length === 0);
  },

  async background(box) {
    const cat = await box.commands.run("echo $$ >pid; exec cat", { background: true, stdin: true, envs: { C: "3" } });
    await until(async () => (await box.files.exists("pid")) && (await box.files.read("pid")) === `${cat.pid}\n`);
    const [listed] = await box.commands.list();
    assert.deepEqual([listed.pid, listed.cmd, listed.envs], [cat.pid, "/bin/bash", { C: "3" }]);
    await box.commands.sendStdin(cat.pid, "before");
    await until(() => cat.stdout === "before");
    await cat.disconnect();
    const again = await box.commands.connect(cat.pid);
    await box.commands.sendStdin(cat.pid, "after");
    await box.commands.closeStdin(cat.pid);
    assert.equal((await again.wait()).stdout, "after");
    await assert.rejects(box.commands.connect(cat.pid), NotFoundError);

    const sleeper = await box.commands.run("sleep 600", { background: true });
    await assert.rejects(box.commands.sendStdin(sleeper.pid, "x"), InvalidArgumentError);
    assert.equal(await sleeper.kill(), true);
    await assert.rejects(sleeper.wait(), CommandExitError);
    assert.equal(await sleeper.kill(), false);
  },

  async terminal(box) {
    let shown = "";
    const onData = (bytes) => (shown += Buffer.from(bytes));
    const shell = await box.pty.create({ rows: 24, cols: 80, onData });
    await box.pty.sendInput(shell.pid, Buffer.from("stty size\n"));
    await until(() => shown.includes("24 80"));
    await box.pty.resize(shell.pid, { rows: 30, cols: 100 });
    await shell.disconnect();
    const again = await box.pty.connect(shell.pid, { onData });
    await box.pty.sendInput(shell.pid, Buffer.from("stty size; exit\n"));
    assert.equal((await again.wait()).exitCode, 0);
    assert.match(shown, /30 100/);
  },

  async files(box) {
    const { name, path, type } = await box.files.write("a/b é+.txt", "hello");
    assert.deepEqual([name, path, type], ["b é+.txt", "/home/user/a/b é+.txt", "file"]);
    assert.equal(await box.files.read("~/a/b é+.txt"), "hello");
    const bytes = require("node:crypto").randomBytes(1 << 20);
    const several = [{ path: 'a/c/"d"', data: new Blob([bytes]) }, { path: "/tmp/empty", data: "" }];
    assert.equal((await box.files.write(several)).length, 2);
    assert(bytes.equals(await box.files.read('a/c/"d"', { format: "bytes" })));
    assert.equal(await box.files.read("/tmp/empty"), "");
    assert.deepEqual((await box.files.list("a", { depth: 2 })).map((each) => each.name), [name, "c", '"d"']);
    const info = await box.files.getInfo(path);
    assert.deepEqual([info.size, info.permissions.slice(0, 4), info.owner], [5, "-rw-", "user"]);
    assert.deepEqual([await box.files.makeDir("x/y"), await box.files.makeDir("x/y")], [true, false]);
    assert.equal((await box.files.rename("a", "x/z")).type, "dir");
    await box.files.remove("x");
    await box.files.remove("x");
    assert.equal(await box.files.exists("x"), false);
    await assert.rejects(box.files.read("x"), FileNotFoundError);
    await assert.rejects(box.files.list("x"), FileNotFoundError);
  },

  async watching(box) {
    const seen = [];
    await box.files.makeDir("watched/deep");
    const watch = await box.files.watchDir("watched", (event) => seen.push(`${event.type} ${event.name}`), { recursive: true });
    await run(box, "echo a >watched/deep/a; rm watched/deep/a");
    await box.files.write("watched/b", "text");
    await until(() => seen.includes("create b"));
    assert.deepEqual(seen.slice(0, 3), ["create deep/a", "write deep/a", "remove deep/a"]);
    await watch.stop();
    await assert.rejects(box.files.watchDir("absent", () => {}), FileNotFoundError);
  },

  async refusals(box) {
    await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), e2b.AuthenticationError);
    await assert.rejects(Sandbox.create("absent"), /no profile/);
    await assert.rejects(Sandbox.create({ network: { allowOut: ["a.test"], denyOut: ["0.0.0.0/0"] } }), /allow_host/);
    await assert.rejects(Sandbox.create({ timeoutMs: 1000 * 86400 * 2 }), /ttl|TTL/);
    assert.deepEqual(ids(await Sandbox.list().nextItems()), [box.sandboxId]);
  },

  async lifetime(box) {
    const other = await Sandbox.create({ allowInternetAccess: false, metadata: { "a b": "c&d=%é" } });
    const pages = Sandbox.list({ limit: 1 });
    assert.deepEqual(ids([...(await pages.nextItems()), ...(await pages.nextItems())]), ids([other, box]));
    assert.equal(pages.hasNext, false);
    assert.deepEqual(ids(await Sandbox.list({ query: { metadata: { "a b": "c&d=%é" } } }).nextItems()), ids([other]));
    await box.setTimeout(3600000);
    const same = await Sandbox.connect(box.sandboxId, { timeoutMs: 60000 });
    assert.equal(await run(same, "echo $A"), "1\n");
    const info = await box.getInfo();
    assert.deepEqual([info.templateId, info.state, info.metadata], ["base", "running", { job: "test" }]);
    assert(info.endAt - Date.now() > 3000000, "connecting must not shorten its life");
    await other.setTimeout(1000);
    await until(async () => !(await other.isRunning()));
    assert.deepEqual([await box.isRunning(), await box.kill(), await box.kill()], [true, true, false]);
    await assert.rejects(Sandbox.connect(box.sandboxId), NotFoundError);
    await assert.rejects(run(box, "true"), /was not found|not running/);
  },
};

async function main() {
  const box = await Sandbox.create({ envs: { A: "1" }, metadata: { job: "test" }, timeoutMs: 1800000 });
  for (const [name, scenario] of Object.entries(scenarios)) {
    await scenario(box);
    console.log(name);
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
