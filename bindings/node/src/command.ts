/** Turns a command's arguments, options and streams into the library's. */

import { Socket } from "node:net";

import { InvalidError } from "./errors";
import { type Abortable, type Handle, asOptions, callNow, release, toBytes } from "./native";
import { ONE_SHOT, type Option, type RunPolicy } from "./options";
import { unknown, values } from "./policy";

/** A number is a descriptor. `run` and `exec` capture the output in the result, and `spawn` makes pipes. */
export type Stdio = "pipe" | "capture" | "inherit" | "ignore" | number | undefined;

export interface CommandOptions extends Abortable {
  /** The command is one string, for /bin/sh. */
  shell?: boolean | undefined;
  /** Reject with CommandError unless the status is 0. */
  check?: boolean | undefined;
  /** All of stdin. */
  input?: string | Uint8Array | undefined;
  stdin?: Exclude<Stdio, "capture">;
  stdout?: Stdio;
  stderr?: Stdio | "stdout";
  /** For spawn: a terminal, which the process's stdin and stdout then lead to. */
  terminal?: { rows: number; columns: number } | undefined;
  /** Give the result a receipt. */
  sign?: boolean | undefined;
  umask?: number | undefined;
  /** "root", in a sandbox with privateRoot. */
  user?: string | undefined;
}

const SHARED = ["env", "cwd", "timeout", "label", "receipt", "service", "keepFd"] as const;

export interface RunOptions extends CommandOptions, RunPolicy {}
export interface ExecOptions extends CommandOptions, Pick<RunPolicy, (typeof SHARED)[number]> {}

/** As in child_process, the arguments may be left out. */
export type Invocation<Options> =
  [file: string, options?: Options] | [file: string, args: readonly string[], options?: Options];

const STREAMS = ["stdin", "stdout", "stderr"] as const;
const SETTINGS = new Map<string, Option | undefined>([
  ...SHARED.map((name) => [name, ONE_SHOT.get(name)] as const),
  ["sign", { key: "sign", kind: "switch" }],
  ["user", { key: "user", kind: "text" }],
]);
export const COMMAND_OPTIONS = new Set([
  ...STREAMS,
  "signal",
  "shell",
  "check",
  "input",
  "terminal",
  "sign",
  "umask",
  "user",
]);

export function parse<Options extends CommandOptions>([file, first, second]: Invocation<Options>): [string[], Options] {
  const isMisplaced = first && !Array.isArray(first) && (second || Symbol.iterator in Object(first));
  if (typeof file !== "string" || isMisplaced) {
    throw new TypeError("the program is a string, its arguments an array after it, and the options come last");
  }
  const words = Array.isArray(first) ? (first as string[]) : [];
  const options = asOptions((Array.isArray(first) ? second : (first ?? second)) ?? {}) as Options;
  if (typeof options.shell === "string") throw new TypeError("shell is true or false: run another shell by its name");
  if (options.shell && words.length)
    throw new InvalidError("with shell, the command is one string and has no arguments");
  if (!options.shell && !Array.isArray(first) && /\S\s+\S/.test(file)) {
    throw new InvalidError("a command is a program and an array of arguments: split this string, or add shell: true");
  }
  return [options.shell ? ["/bin/sh", "-c", file] : [file, ...words], options];
}

export class Command {
  readonly handle: Handle;
  /** The caller's ends, by stream. The command's own are closed with the handle. */
  readonly pipes: (Socket | undefined)[] = [];

  constructor(
    readonly argv: string[],
    readonly options: ExecOptions,
    streamed: boolean,
  ) {
    this.handle = callNow("command_new", argv).handle;
    try {
      this.#set();
      this.#connect(streamed);
    } catch (error) {
      this.abandon();
      throw error;
    }
  }

  abandon(): void {
    release(this.handle);
    for (const pipe of this.pipes) pipe?.destroy();
  }

  #set(): void {
    for (const [name, value] of Object.entries(this.options)) {
      const option = SETTINGS.get(name);
      if (!option && !COMMAND_OPTIONS.has(name)) throw unknown(name);
      if (option) values(name, option, value).forEach((text) => callNow("command_set", this.handle, option.key, text));
    }
    if (this.options.umask !== undefined) callNow("command_set", this.handle, "umask", this.options.umask.toString(8));
  }

  #connect(streamed: boolean): void {
    const { input, stdin, terminal } = this.options;
    if (!streamed) callNow("command_set", this.handle, "wait_briefly", "true");
    if (terminal && !streamed) throw new InvalidError("a terminal must be read while the command runs: use spawn");
    if (terminal) callNow("command_set_terminal", this.handle, terminal.rows, terminal.columns);
    if (input !== undefined && stdin !== undefined) throw new InvalidError("give input or stdin, and not both");
    if (input !== undefined) callNow("command_set_input", this.handle, toBytes(input));
    for (const [stream, name] of STREAMS.entries()) {
      const isTaken = terminal || (name === "stdin" && input !== undefined);
      const target = this.options[name] ?? (isTaken ? "capture" : "pipe");
      if (target === "capture" || (target === "pipe" && !streamed)) continue;
      if (target === "pipe") {
        const fd = callNow("command_pipe", this.handle, stream).number;
        this.pipes[stream] = new Socket({ fd, readable: stream > 0, writable: stream === 0 });
      } else if (target === "stdout" && name === "stderr") {
        callNow("command_set", this.handle, "merge_stderr", "true");
      } else if (target === "ignore") {
        callNow("command_ignore", this.handle, stream);
      } else if (target === "inherit" || typeof target === "number") {
        callNow("command_set_descriptor", this.handle, stream, target === "inherit" ? stream : target);
      } else {
        throw new TypeError(`${name} is "pipe", "capture", "inherit", "ignore" or a descriptor`);
      }
    }
  }
}
