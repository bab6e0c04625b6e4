/** Long-lived sandboxes. */

import { Socket } from "node:net";

import { type Diff, type DiffOptions, type UndoOptions, diff, undo } from "./changes";
import { Command, type ExecOptions, type Invocation, parse } from "./command";
import { Files } from "./files";
import {
  type Abortable,
  type Argument,
  type Handle,
  type Reply,
  asOptions,
  call,
  callNow,
  only,
  report,
  using,
} from "./native";
import { LONG_LIVED, type SandboxPolicy } from "./options";
import { makePolicy, spell } from "./policy";
import { type Process, complete, start } from "./process";
import type { Changes, Report, Snapshot } from "./reports";
import type { Result } from "./result";

export interface ForkOptions extends SandboxPolicy, Abortable {
  /** Only its TTL or `destroy` ends it, and `Sandbox.open` finds it again. */
  keep?: boolean | undefined;
}

export interface SandboxOptions extends ForkOptions {
  /** For finding it with `sandboxes`. */
  metadata?: Report | undefined;
}

/** The handles of the sandboxes that end with this thread, by id. */
const tied = new Map<string, WeakRef<Handle>>();
const collected = new FinalizationRegistry<string>((id) => tied.delete(id));

// They would end anyway, but a moment after the process.
process.once("exit", () => {
  for (const handle of tied.values()) {
    try {
      callNow("sandbox_destroy", handle.deref());
    } catch {
      // Its tie ends it.
    }
  }
});

/**
 * A sandbox for many commands. It ends once it is disposed of or collected, with the thread or process that made it, or
 * with its TTL, whichever is first.
 */
export class Sandbox implements AsyncDisposable {
  readonly id: string;
  readonly files: Files;
  readonly #handle: Handle;

  private constructor({ text, handle }: Reply) {
    this.id = text;
    this.#handle = handle;
    this.files = new Files(handle);
  }

  static async create(options: SandboxOptions = {}): Promise<Sandbox> {
    const { metadata, ...others } = asOptions(options);
    return Sandbox.#make("sandbox_create", metadata && JSON.stringify(metadata), others);
  }

  /** One that exists. Disposing of this object does not end it. */
  static async open(idOrName: string, options?: Abortable): Promise<Sandbox> {
    return new Sandbox(await call("sandbox_open", [idOrName], only(options).signal));
  }

  static async #make(
    operation: string,
    argument: Argument,
    { keep, signal, ...options }: ForkOptions,
  ): Promise<Sandbox> {
    const discard = (unwanted: Reply) => new Sandbox(unwanted).destroy();
    const policy = await makePolicy(options, LONG_LIVED, !keep);
    const reply = await using(policy, () => call(operation, [policy, argument], signal, discard));
    if (!keep) {
      tied.set(reply.text, new WeakRef(reply.handle));
      collected.register(reply.handle, reply.text);
    }
    return new Sandbox(reply);
  }

  /** Runs a command, and waits. What it leaves running stays. */
  async exec(...invocation: Invocation<ExecOptions>): Promise<Result> {
    return complete("sandbox_exec", this.#handle, new Command(...parse(invocation), false));
  }

  /** Starts a command. */
  async spawn(...invocation: Invocation<ExecOptions>): Promise<Process> {
    return start("sandbox_spawn", this.#handle, new Command(...parse(invocation), true));
  }

  /** Of its stage, or else of the last command or file operation that changed the host's folders. */
  diff(options?: DiffOptions): Promise<Diff> {
    return diff(this, options);
  }

  /** Takes back the last command or file operation that changed the host's folders. */
  undo(options?: UndoOptions): Promise<Changes> {
    return undo(this, options);
  }

  /** It keeps its processes and uses no CPU, and its TTL stands still. */
  async pause(options?: Abortable): Promise<void> {
    await call("sandbox_pause", [this.#handle], only(options).signal);
  }

  async resume(options?: Abortable): Promise<void> {
    await call("sandbox_resume", [this.#handle], only(options).signal);
  }

  /** Stores all that it has written, for the option `from`. */
  async snapshot(name?: string, options?: Abortable): Promise<Snapshot> {
    const read = (reply: Reply) => JSON.parse(reply.text) as Snapshot;
    const discard = (unwanted: Reply) => call("snapshot_remove", [read(unwanted).id]);
    return read(await call("sandbox_snapshot", [this.#handle, name], only(options).signal, discard));
  }

  /** An independent sandbox that starts from this one as it is now. Options are laid over this one's. */
  async fork(options: ForkOptions = {}): Promise<Sandbox> {
    return Sandbox.#make("sandbox_fork", this.#handle, asOptions(options));
  }

  async inspect(options?: Abortable): Promise<Report> {
    return report("sandbox_inspect", [this.#handle], only(options).signal);
  }

  /** It expires that long from now. A number is milliseconds. */
  async extend(ttl: number | string, options?: Abortable): Promise<void> {
    await call("sandbox_extend", [this.#handle, spell("ttl", "duration", ttl)], only(options).signal);
  }

  async allow(host: string, options?: Abortable): Promise<void> {
    await call("sandbox_allow", [this.#handle, host], only(options).signal);
  }

  async revoke(host: string, options?: Abortable): Promise<void> {
    await call("sandbox_revoke", [this.#handle, host], only(options).signal);
  }

  /** A connection to a TCP port on the sandbox's own loopback. */
  async connect(port: number, options?: Abortable): Promise<Socket> {
    const open = (reply: Reply) => new Socket({ fd: reply.number });
    return open(
      await call("sandbox_connect", [this.#handle, port], only(options).signal, (unwanted) => open(unwanted).destroy()),
    );
  }

  /** Resolves once everything in it has ended. A stage stays, for `commit` or `discard`. */
  async destroy(options?: Abortable): Promise<void> {
    await call("sandbox_destroy", [this.#handle], only(options).signal);
    callNow("sandbox_release", this.#handle);
    tied.delete(this.id);
  }

  /** Destroys it, if this object made it without `keep`. */
  async close(): Promise<void> {
    if (tied.get(this.id)?.deref() === this.#handle) await this.destroy();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
