// node_cases.mjs CASE: uses the package as a program would, in a scratch work tree.
// A `case_` succeeds or throws. A `stuck_` waits for a command that makes the file `started`, and is then signalled.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { homedir } from "node:os";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";

import * as cordon from "cordon";
import { Sandbox, run, spawn } from "cordon";

const BINARY = Buffer.alloc(3 << 20, Buffer.from(Array.from({ length: 251 }, (_, index) => index)));
const FOREVER = "touch started; exec sleep 1000";
const shell = { shell: true };

async function waitFor(condition: () => unknown): Promise<void> {
  for (let tries = 0; !(await condition()); tries++) {
    assert(tries < 6000, "the condition never held");
    await sleep(10);
  }
}

async function rejects(work: Promise<unknown>, kind: new (...args: never[]) => Error, ...parts: string[]) {
  await assert.rejects(work, (error) => error instanceof kind && parts.every((part) => error.message.includes(part)));
}

function slowProfile(): string {
  fs.mkdirSync(`${homedir()}/.config/cordon/profiles`, { recursive: true });
  const profile = `schema_version: 1\nid: slow\nversion: 1.0.0\nsetup: [[sh, -c, "${FOREVER}"]]\n`;
  fs.writeFileSync(`${homedir()}/.config/cordon/profiles/slow.yaml`, profile);
  return "slow";
}

async function started(): Promise<void> {
  await waitFor(() => fs.existsSync("started"));
  fs.rmSync("started");
}

const isIdle = async (sandbox: Sandbox) =>
  !(await sandbox.exec("cat /proc/[0-9]*/comm", shell)).stdout.includes("sleep");
const hasEnded = async (id: string) => (await (await Sandbox.open(id)).inspect()).state === "destroyed";

const cases: Record<string, () => Promise<unknown>> = {
  async case_run_gives_exact_output_and_status() {
    const result = await run("sh", ["-c", "cat; echo oops >&2; exit 3"], { input: BINARY });
    assert(result.stdoutBytes.equals(BINARY));
    assert.deepEqual([result.stderr, result.status, result.ok, result.outcome], ["oops\n", 3, false, "exited"]);
    assert.equal((await run("printf", ["%s|", "a b", "", "$x", "\n", "é"])).stdout, "a b||$x|\n|é|");
    assert.equal((await run("echo 1; echo 2 >&2; echo 3", { shell: true, stderr: "stdout" })).stdout, "1\n2\n3\n");
    assert.equal((await run("no-such-program", shell)).status, 127);
    const stdout = fs.openSync("out", "w");
    assert.equal((await run("echo kept; echo lost >&2", { shell: true, stdout, stderr: "ignore" })).stderr, "");
    assert.equal(fs.readFileSync("out", "utf8"), "kept\n");
  },

  async case_large_output_is_exact_and_is_collected() {
    const large = Buffer.concat(Array.from({ length: 10 }, () => BINARY));
    await using sandbox = await Sandbox.create();
    await sandbox.files.write("/tmp/large", large);
    const isSame = async (bytes: Promise<Buffer>) => assert((await bytes).equals(large));
    const before = process.memoryUsage.rss();
    for (let round = 0; round < 3; round++) {
      await isSame(sandbox.exec("cat", ["/tmp/large"]).then(({ stdoutBytes }) => stdoutBytes));
      await isSame(sandbox.files.readBytes("/tmp/large", { maxBytes: round ? large.length : Infinity }));
    }
    await rejects(sandbox.files.readBytes("/tmp/large", { maxBytes: large.length - 1 }), cordon.LimitError);
    await waitFor(() => (gc?.(), process.memoryUsage.rss() < before + 3 * large.length));
  },

  async case_options_reach_the_policy() {
    const outside = `${homedir()}/notes`;
    fs.writeFileSync(outside, "mine");
    assert(!(await run("cat", [outside])).ok);
    assert.equal((await run("cat", [outside], { read: pathToFileURL(outside) })).stdout, "mine");
    const shown = await run("echo $A ${B-unset}; umask", { shell: true, env: { A: "x=y", B: undefined }, umask: 0o27 });
    assert.equal(shown.stdout, "x=y unset\n0027\n");
    assert((await run("true", { allowCommand: ["true"] })).ok);
    await rejects(run("true", { allowCommand: [] }), cordon.CordonError, "allow");
    await using sandbox = await Sandbox.create({ ttl: 120_000, name: "work", metadata: { job: 7 } });
    assert.deepEqual(
      (await cordon.sandboxes({ metadata: { job: 7 } })).map(({ id }) => id),
      [sandbox.id],
    );
    {
      await using again = await Sandbox.open("work");
      assert.equal((await again.exec("pwd", { cwd: "/tmp" })).stdout, "/tmp\n");
    }
    const left = async () => Date.parse(String((await sandbox.inspect()).expires_at)) - Date.now();
    assert((await left()) <= 120_000);
    await sandbox.extend("1h");
    assert((await left()) > 120_000);
    assert(JSON.stringify([await cordon.doctor(), await cordon.explain([outside])]).includes(outside));
  },

  async case_bad_input_runs_nothing() {
    // @ts-expect-error a slip
    await rejects(run("touch", ["ran"], { allow_host: "example.com" }), TypeError, "did you mean allowHost");
    // @ts-expect-error for a long-lived sandbox
    await rejects(run("touch", ["ran"], { ttl: 5 }), TypeError, "only for Sandbox.create");
    // @ts-expect-error no path
    await rejects(run("touch", ["ran"], { workspace: true }), TypeError, "workspace");
    // @ts-expect-error no list
    await rejects(run("touch", ["ran"], { env: new Map([["A", "b"]]) }), TypeError, "env");
    await rejects(run("touch", ["ran"], { memory: "lots" }), cordon.InvalidError, "memory", "512M");
    await rejects(run("touch", ["ran\0x"]), cordon.InvalidError, "NUL");
    await rejects(run("touch ran"), cordon.InvalidError, "shell: true");
    await rejects(run("touch", ["ran"], { mode: "strict", net: "full" }), cordon.RefusedError);
    await assert.rejects(run("touch", ["ran"], { signal: AbortSignal.abort() }), { name: "AbortError" });
    await rejects(Sandbox.open("nobody"), cordon.NotFoundError, "nobody");
    const sandbox = await Sandbox.create({ name: "one" });
    await rejects(Sandbox.create({ name: "one" }), cordon.ConflictError, "one");
    // @ts-expect-error for a whole sandbox
    await rejects(sandbox.spawn("touch", ["ran"], { memory: "1G" }), TypeError, "whole sandbox");
    // @ts-expect-error no path
    await rejects(sandbox.files.copyIn(undefined, "a"), cordon.InvalidError, "string");
    const stray = (options: unknown) => options as never;
    for (const call of [
      () => sandbox.files.write("ran", "", stray({ append: true })),
      () => sandbox.files.write("ran", "", stray(0o755)),
      () => sandbox.files.mkdir("ran", stray({ recursive: false })),
      () => sandbox.files.move("a", "ran", stray({ overwrite: false })),
      () => sandbox.exec("touch", stray(new Set(["ran"]))),
      () => sandbox.exec("touch ran", stray(shell), stray({ cwd: "/tmp" })),
      () => run("touch", ["ran"], stray(new Map([["stage", true]]))),
      () => Sandbox.create(stray(new Map([["stage", true]]))),
      () => cordon.discard(sandbox, stray({ paths: ["a"] })),
      () => cordon.sandboxes(stray({ name: "other" })),
    ]) {
      await rejects(call(), TypeError, "option");
    }
    await sandbox.close();
    await rejects(sandbox.spawn("touch", ["ran"]), cordon.GoneError, sandbox.id);
    assert(!fs.existsSync("ran"));
  },

  async case_failures_and_timeouts_reject_with_the_result() {
    const denied = run("printf '\\033[2J' >&2; touch ../beside", { shell: true, check: true });
    await rejects(denied, cordon.CommandError, "status 1", "write in the workspace", "\\x1b");
    await assert.rejects(run("no-such-program"), { name: "CommandError", code: "ENOENT" });
    await rejects(run("yes", { maxOutput: "1K" }), cordon.CommandError, "output_limit");
    await using sandbox = await Sandbox.create();
    const error: unknown = await sandbox
      .exec("echo early; sleep 1000", { shell: true, timeout: 1500 })
      .catch((thrown) => thrown);
    assert(error instanceof cordon.CommandTimeoutError);
    assert.deepEqual([error.result.stdout, error.result.status, await isIdle(sandbox)], ["early\n", 124, true]);
    assert.equal((await sandbox.exec("kill -9 $$", shell)).status, 137);
    const expired = rejects(sandbox.exec(FOREVER, shell), cordon.CommandError, "expired");
    await Promise.all([expired, started().then(() => sandbox.extend(1))]);
  },

  async case_a_process_streams_and_takes_signals() {
    await using sandbox = await Sandbox.create();
    const script = "trap 'printf bye; exit 7' TERM; read a; echo got $a; head -c 1000000 /dev/zero >&2; echo ready; ";
    const process = await sandbox.spawn(`${script} while :; do sleep 0.05; done`, shell);
    process.stdin.write("é\n");
    const lines = [];
    for await (const line of process.lines()) {
      if (lines.push(line) === 2) process.kill("SIGTERM");
    }
    assert.deepEqual([lines, (await process.wait()).status], [["got é", "ready", "bye"], 7]);
    assert.equal((await buffer(process.stderr)).length, 1000000);
    process.kill();
    const unread = await sandbox.spawn("yes");
    await once(unread.stdout, "readable");
    await unread[Symbol.asyncDispose]();
    assert(!(await unread.wait()).ok);

    const cat = await spawn("cat", { stderr: "capture" });
    assert.throws(() => cat.stderr, /stderr: "pipe"/);
    cat.stdin.end(BINARY);
    assert((await buffer(cat.stdout)).equals(BINARY) && (await cat.wait()).ok);
    const deaf = await spawn("true");
    deaf.stdin.write(BINARY);
    assert((await deaf.wait()).ok);
    const terminal = await spawn("read a; stty size", { shell: true, terminal: { rows: 30, columns: 100 } });
    terminal.stdin.write("\n");
    assert.match(await text(terminal.stdout), /30 100\r\n$/);
  },

  async case_files() {
    await using sandbox = await Sandbox.create();
    const { files } = sandbox;
    await files.write("/tmp/a/b.bin", BINARY, { mode: 0o600 });
    assert((await files.readBytes("/tmp/a/b.bin")).equals(BINARY) && (await files.stat("/tmp/a/b.bin")).mode === 0o600);
    await rejects(files.readBytes("/tmp/a/b.bin", { maxBytes: 100 }), cordon.LimitError, "maxBytes");
    await files.write("/tmp/empty", "");
    assert.equal(await files.readText("/tmp/empty"), "");
    await files.mkdir("/tmp/a/c/d");
    await files.move("/tmp/a/b.bin", "/tmp/a/e");
    assert.deepEqual(
      (await files.list("/tmp/a")).map(({ name }) => name),
      ["c", "e"],
    );
    await files.copyOut("/tmp/a", `${homedir()}/out`);
    await files.remove("/tmp/a", { recursive: true });
    assert(!(await files.exists("/tmp/a")));
    await files.copyIn(`${homedir()}/out`, "/tmp/back");
    assert((await files.readBytes("/tmp/back/e")).equals(BINARY));
    await assert.rejects(files.readText("absent"), { name: "NotFoundError", code: "ENOENT" });
    using watch = await files.watch("/tmp/back");
    await sandbox.exec("mkdir", ["/tmp/back/new"]);
    const seen = [];
    for await (const event of watch) {
      seen.push([event.type, event.path]);
      setImmediate(() => watch.close());
    }
    assert.deepEqual(seen, [["create", "new"]]);
  },

  async case_diff_undo_and_stages() {
    fs.writeFileSync("a", "old\n");
    const result = await run("echo new >a; echo b >b", shell);
    assert((await cordon.diff(result)).patch.includes("-old\n+new\n"));
    assert.deepEqual(
      (await cordon.diff(result, { paths: ["b"] })).changes.map(({ path }) => path),
      ["b"],
    );
    assert.deepEqual(
      (await cordon.steps()).map(({ id }) => id),
      [result.step],
    );
    // Neither a run that changed nothing, an empty list nor a slip may stand for something more.
    const idle = await run("true");
    assert.deepEqual((await cordon.diff(idle)).changes, []);
    await rejects(cordon.undo(idle), cordon.NotFoundError);
    await rejects(cordon.undo(idle.step as string), TypeError);
    await rejects(cordon.undo(result, { paths: [] }), cordon.InvalidError);
    await rejects(cordon.undo(result, { dry_run: true } as object), TypeError, "dryRun");
    await cordon.undo(result, { dryRun: true });
    fs.writeFileSync("b", "the user's");
    await rejects(cordon.undo(result), cordon.ConflictError, "the option force");
    await cordon.undo(result, { force: true });
    assert(fs.readFileSync("a", "utf8") === "old\n" && !fs.existsSync("b"));

    const staged = await Sandbox.create({ stage: true });
    await staged.exec("touch", ["c", "d"]);
    assert.deepEqual(
      (await staged.diff()).changes.map(({ path }) => path),
      ["c", "d"],
    );
    await staged.close();
    assert((await cordon.commit(staged, { paths: ["c"] })).staged);
    await cordon.discard(staged);
    assert(fs.existsSync("c") && !fs.existsSync("d"));
  },

  async case_receipts() {
    const { receipt } = await run("echo", ["hi"], { sign: true, label: "x" });
    assert.equal(
      (await cordon.verify(receipt, { key: await cordon.publicKey(), stdout: "hi\n" })).predicate.label,
      "x",
    );
    await rejects(cordon.verify(receipt, { stdout: "ho\n" }), cordon.CordonError, "stdout");
    await rejects(cordon.verify((await run("true")).receipt), cordon.InvalidError, "sign: true");
  },

  async case_pause_snapshots_and_forks() {
    await using sandbox = await Sandbox.create({ emptyWorkspace: true });
    await sandbox.files.write("state", "one");
    await sandbox.pause();
    assert.equal((await sandbox.inspect()).state, "paused");
    await sandbox.resume();
    const snapshot = await sandbox.snapshot("base");
    await using fork = await sandbox.fork();
    await fork.files.write("state", "two");
    await using restored = await Sandbox.create({ from: snapshot.id });
    const states = await Promise.all([sandbox, fork, restored].map(({ files }) => files.readText("state")));
    assert.deepEqual(states, ["one", "two", "one"]);
    await cordon.removeSnapshot("base");
    assert.deepEqual(await cordon.snapshots(), []);
  },

  async case_connect() {
    await using sandbox = await Sandbox.create();
    const serve =
      "import socket; s = socket.create_server(('127.0.0.1', 8000)); print(flush=True); s.accept()[0].send(b'hi')";
    await using server = await sandbox.spawn("python3", ["-c", serve]);
    await server.lines().next();
    assert.equal(await text(await sandbox.connect(8000)), "hi");
  },

  // Each call ends only when it is aborted, so a loop that it blocked would never get that far.
  async case_the_loop_runs_on_and_aborts() {
    await using sandbox = await Sandbox.create();
    const calls = [
      (signal: AbortSignal) => sandbox.exec(FOREVER, { shell: true, signal }),
      (signal: AbortSignal) => run(FOREVER, { shell: true, signal }),
      async (signal: AbortSignal) => (await sandbox.spawn(FOREVER, { shell: true, signal })).wait(),
      (signal: AbortSignal) => Sandbox.create({ profile: slowProfile(), signal }),
    ];
    for (const call of calls) {
      for (const delay of [started, () => sleep(1)]) {
        const control = new AbortController();
        const aborted = assert.rejects(call(control.signal), /enough/);
        await delay();
        control.abort(new Error("enough"));
        await aborted;
        await waitFor(async () => (await isIdle(sandbox)) && (await cordon.sandboxes()).length === 1);
        fs.rmSync("started", { force: true });
      }
    }
  },

  async case_a_snapshot_that_is_aborted_as_it_ends_is_removed() {
    await using sandbox = await Sandbox.create();
    const control = new AbortController();
    const aborted = assert.rejects(sandbox.snapshot("late", { signal: control.signal }), { name: "AbortError" });
    // This holds the loop up, which so has yet to hear that the snapshot is made.
    const poll =
      "const { snapshots } = require('cordon'), poll = async () => (await snapshots()).length || poll(); poll()";
    execFileSync(process.execPath, ["-e", poll], { timeout: 60_000 });
    control.abort();
    await aborted;
    await waitFor(async () => (await cordon.snapshots()).length === 0);
  },

  async case_many_commands_leave_the_thread_pool_free_and_leak_nothing() {
    await using sandbox = await Sandbox.create();
    const round = async () => {
      const waiting = await Promise.all(Array.from({ length: 12 }, () => sandbox.spawn("cat")));
      await fs.promises.stat(".");
      for (const process of waiting) process.stdin.end("unread");
      assert((await Promise.all(waiting.map((process) => process.wait()))).every(({ ok }) => ok));
    };
    const open = () => fs.readdirSync("/proc/self/fd").length;
    const before = open() + 1; // libuv keeps one in reserve from its first stream on.
    await round();
    await waitFor(() => open() <= before);
  },

  async case_garbage_ends_a_sandbox_unless_it_is_busy_or_kept() {
    const begin = async () => {
      const sandbox = await Sandbox.create();
      return { id: sandbox.id, cat: await sandbox.spawn("cat") };
    };
    const { id, cat } = await begin();
    for (let round = 0; round < 5; round++) await sleep(10, gc?.());
    cat.stdin.end("alive");
    assert.equal(await text(cat.stdout), "alive");
    await waitFor(() => (gc?.(), hasEnded(id)));
    const script = "require('cordon').Sandbox.create({ keep: true, name: 'kept' }).then((kept) => kept.close())";
    execFileSync(process.execPath, ["-e", script]);
    const kept = await Sandbox.open("kept");
    assert((await kept.exec("true")).ok);
    await kept.destroy();
  },

  async case_a_worker_that_is_terminated_leaves_nothing() {
    await using sandbox = await Sandbox.create({ name: "shared" });
    for (const name of ["stuck_in_run", "stuck_in_exec", "stuck_in_create", "execInShared"]) {
      const worker = new Worker(new URL(import.meta.url), { argv: [name] });
      await started();
      await worker.terminate();
      await waitFor(async () => (await isIdle(sandbox)) && (await cordon.sandboxes()).length === 1);
      assert.equal((await run("true")).status, 0);
    }
  },

  execInShared: async () => (await Sandbox.open("shared")).exec(FOREVER, shell),
  stuck_in_run: () => run(FOREVER, shell),
  stuck_in_exec: async () => (await Sandbox.create()).exec(FOREVER, shell),
  stuck_in_create: () => Sandbox.create({ profile: slowProfile() }),
};

const chosen = cases[String(process.argv[2])];
assert(chosen);
await chosen();
