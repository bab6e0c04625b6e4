/** Commands while they run. */

import { Socket } from "node:net";
import { constants } from "node:os";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

import { COMMAND_OPTIONS, Command, type Invocation, type RunOptions, parse } from "./command";
import { InvalidError } from "./errors";
import { type Handle, type Reply, call, callNow, release, untilAborted, using } from "./native";
import { ONE_SHOT } from "./options";
import { makePolicy } from "./policy";
import { Result } from "./result";

type Begin<T> = (operation: string, place: Handle, command: Command) => Promise<T>;

const LINE_MAX_LENGTH = 1 << 20;
/** Output that nobody reads is held up to this size, and then the command waits. */
const UNREAD_MAX_BYTES = 16 << 20;

/** A command that has ended, or has closed its stdin, is no error of the pipe's. */
function quiet(pipe: Socket): Socket {
  return pipe.on("error", () => pipe.destroy());
}

function buffered(pipe: Socket): Readable {
  const output = new PassThrough({ highWaterMark: UNREAD_MAX_BYTES / 2 });
  quiet(pipe)
    .on("close", () => output.end())
    .pipe(output);
  return output.on("close", () => pipe.destroy());
}

/** A command that is running. Disposing of it kills it, if it has not ended. */
export class Process implements AsyncDisposable {
  readonly args: readonly string[];
  /** The sandbox is here so that collecting garbage never ends a command. */
  #held: { exec: Handle; place: Handle } | undefined;
  readonly #input: Socket | undefined;
  readonly #outputs: (Readable | undefined)[];
  readonly #ended: Promise<Result>;
  readonly #awaited: Promise<Result>;
  readonly #check: boolean;

  /** @internal */
  constructor(command: Command, exec: Handle, place: Handle) {
    const { pipes, options } = command;
    const terminal = options.terminal && new Socket({ fd: callNow("exec_terminal", exec).number });
    this.args = command.argv;
    this.#check = Boolean(options.check);
    this.#held = { exec, place };
    this.#input = pipes[0] ? quiet(pipes[0]) : terminal;
    this.#outputs = [pipes[1] ?? terminal, pipes[2]].map((pipe) => pipe && buffered(pipe));
    if (terminal && pipes[1]) quiet(terminal).resume();
    this.#ended = call("exec_wait", [exec])
      .then((reply) => new Result(this.args, reply.handle))
      .finally(() => {
        this.#held = undefined;
        release(exec);
        pipes[0]?.destroy();
      });
    this.#awaited = untilAborted(this.#ended, options.signal, () => this[Symbol.asyncDispose]());
    this.#awaited.catch(() => "`wait` tells of it");
  }

  get stdin(): Writable {
    return piped(this.#input, "stdin");
  }

  get stdout(): Readable {
    return piped(this.#outputs[0], "stdout");
  }

  get stderr(): Readable {
    return piped(this.#outputs[1], "stderr");
  }

  /** Stdout as it comes, without the ends of the lines. A line of over a million characters comes in pieces. */
  async *lines(): AsyncGenerator<string, void> {
    const decoder = new StringDecoder();
    let rest = "";
    for await (const chunk of this.stdout.iterator({ destroyOnReturn: false })) {
      const lines = (rest + decoder.write(chunk as Buffer)).split(/\r?\n/);
      rest = (lines.at(-1) ?? "").length < LINE_MAX_LENGTH ? (lines.pop() ?? "") : "";
      yield* lines;
    }
    if ((rest += decoder.end())) yield rest;
  }

  async wait(): Promise<Result> {
    const result = await this.#awaited;
    return this.#check ? result.check() : result;
  }

  /** Sends the command a signal. With none, it ends the command and all that it has started. */
  kill(signal?: NodeJS.Signals | number): void {
    const number = typeof signal === "string" ? constants.signals[signal] : signal;
    if (signal !== undefined && number === undefined) throw new InvalidError(`there is no signal ${signal}`);
    if (this.#held) callNow(number === undefined ? "exec_kill" : "exec_signal", this.#held.exec, number);
  }

  resize(rows: number, columns: number): void {
    if (this.#held) callNow("exec_resize", this.#held.exec, rows, columns);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill();
    this.#input?.destroy();
    for (const output of this.#outputs) output?.destroy();
    await this.#ended.catch(() => "`wait` tells of it");
  }
}

function piped<T>(stream: T | undefined, name: string): T {
  if (!stream) throw new InvalidError(`the command's ${name} is no pipe: start it with ${name}: "pipe"`);
  return stream;
}

async function discard({ handle, number: hasEnded }: Reply): Promise<void> {
  await using(handle, async (exec) => {
    if (hasEnded) return;
    callNow("exec_kill", exec);
    release((await call("exec_wait", [exec])).handle);
  });
}

async function send(operation: string, place: Handle, command: Command): Promise<Reply> {
  try {
    const reply = await call(operation, [place, command.handle], command.options.signal, discard);
    release(command.handle);
    return reply;
  } catch (error) {
    command.abandon();
    throw error;
  }
}

/** @internal `place` is a policy for "spawn", and a sandbox for "sandbox_spawn". */
export async function start(operation: string, place: Handle, command: Command): Promise<Process> {
  return new Process(command, (await send(operation, place, command)).handle, place);
}

/** @internal A command that could not be run or was cut short always rejects: it must not pass for a whole run. */
export async function complete(operation: string, place: Handle, command: Command): Promise<Result> {
  const { handle, number: hasEnded } = await send(operation, place, command);
  const result = hasEnded ? new Result(command.argv, handle) : await new Process(command, handle, place).wait();
  const isCutShort = result.error || !["exited", "signaled"].includes(result.outcome);
  return command.options.check || isCutShort ? result.check() : result;
}

async function oneShot<T>(invocation: Invocation<RunOptions>, streamed: boolean, begin: Begin<T>): Promise<T> {
  const [argv, options] = parse(invocation);
  const part = (isOwn: boolean) =>
    Object.fromEntries(Object.entries(options).filter(([name]) => COMMAND_OPTIONS.has(name) === isOwn));
  const policy = await makePolicy(part(false), ONE_SHOT);
  return using(policy, async () => begin("spawn", policy, new Command(argv, part(true), streamed)));
}

/** Starts a command in a fresh sandbox, which ends with it. */
export function spawn(...invocation: Invocation<RunOptions>): Promise<Process> {
  return oneShot(invocation, true, start);
}

/** Runs a command in a fresh sandbox, and waits. */
export function run(...invocation: Invocation<RunOptions>): Promise<Result> {
  return oneShot(invocation, false, complete);
}
