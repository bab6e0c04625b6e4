/** Calls into the addon. addon/operations.c lists the operations. */

import { accessSync, chmodSync, constants, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { UnavailableError, fromLibrary } from "./errors";

export interface Abortable {
  /** Ends the call at once, which then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** Freed by `release`, or once it is collected. */
export type Handle = object & { readonly isHandle: true };
export type Argument = string | number | Uint8Array | readonly string[] | Handle | undefined;
export type Path = string | URL;

/** Each operation gives only some of these. Bytes are left out when there are none. */
export interface Reply {
  number: number;
  text: string;
  bytes?: Buffer;
  handle: Handle;
}

type Outcome = Reply | { code: number; errno: number; message: string };

interface Addon {
  call(name: string, args: Argument[]): Outcome;
  call(name: string, args: Argument[], cancel: Handle, done: (outcome: Outcome) => void): Outcome | undefined;
  release(handle: Handle): void;
}

const NATIVE = join(__dirname, "../native");
/** How long an aborted caller waits for the clean-up, which then goes on without it. */
const GRACE_MS = 500;

/** Some package managers and archives drop the right to execute. */
function restoreMode(program: string): void {
  try {
    accessSync(program, constants.X_OK);
  } catch {
    try {
      chmodSync(program, 0o755);
    } catch (cause) {
      throw new UnavailableError(`${program} is not executable: run chmod +x on each file in its folder`, { cause });
    }
  }
}

for (const name of readdirSync(NATIVE)) {
  if (!name.includes(".")) restoreMode(join(NATIVE, name));
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- an addon cannot be imported
const addon = require(join(NATIVE, "cordon.node")) as Addon;

export const release = (handle: Handle): void => addon.release(handle);

function unwrap(outcome: Outcome): Reply {
  if ("code" in outcome) throw fromLibrary(outcome.code, outcome.errno, outcome.message);
  return outcome;
}

/** For operations that never wait. */
export function callNow(name: string, ...args: Argument[]): Reply {
  return unwrap(addon.call(name, args));
}

/** Waits for `work`. On an abort it calls `stop`, gives that a moment, and rejects with the reason. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined, stop: () => Promise<unknown>) {
  if (!signal) return work;
  return new Promise<T>((resolve, reject) => {
    const abort = () => {
      const timer = setTimeout(reject, GRACE_MS, signal.reason);
      const end = () => {
        clearTimeout(timer);
        reject(signal.reason);
      };
      stop().then(end, end);
    };
    const settle = () => {
      signal.removeEventListener("abort", abort);
      if (!signal.aborted) resolve(work);
    };
    work.then(settle, settle);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
  });
}

/** On a thread of its own. `discard` takes back what the operation has made, if its caller no longer wants it. */
export async function call(
  name: string,
  args: Argument[],
  signal?: AbortSignal,
  discard: (reply: Reply) => unknown = (reply) => release(reply.handle),
): Promise<Reply> {
  signal?.throwIfAborted();
  const cancel = callNow("cancel").handle;
  const ended = new Promise<Outcome>((resolve) => {
    const done = (outcome: Outcome) => {
      release(cancel);
      resolve(outcome);
    };
    const refusal = addon.call(name, args, cancel, done);
    if (refusal) done(refusal);
  });
  const stop = async () => {
    release(cancel);
    await discard(unwrap(await ended));
  };
  return unwrap(await untilAborted(ended, signal, stop));
}

export async function report<T>(name: string, args: Argument[], signal?: AbortSignal): Promise<T> {
  return JSON.parse((await call(name, args, signal)).text) as T;
}

/** Releases the handle once `use` has ended. A call that still has it keeps it for as long as it runs. */
export async function using<T>(handle: Handle, use: (handle: Handle) => Promise<T>): Promise<T> {
  try {
    return await use(handle);
  } finally {
    release(handle);
  }
}

/** A number, a string, a Set or a Map in their place would silently state nothing. */
export function asOptions<T extends object>(options: T): T {
  if (typeof options !== "object" || !options || Symbol.iterator in options) {
    throw new TypeError("the options are an object of names and values");
  }
  return options;
}

/** An option that is misspelt or made up, such as dry_run or append, must not let the call go through without it. */
export function only<T extends Abortable>(options: T | undefined, ...known: (keyof T & string)[]): Partial<T> {
  const names: string[] = [...known, "signal"];
  const slip = Object.keys(asOptions(options ?? {})).find((name) => !names.includes(name));
  if (slip) throw new TypeError(`there is no option ${slip} here, but only ${names.join(", ")}`);
  return options ?? {};
}

export const pathText = (path: Path): string => (path instanceof URL ? fileURLToPath(path) : path);

export const toBytes = (data: string | Uint8Array): Uint8Array => (typeof data === "string" ? Buffer.from(data) : data);

export function filters(values: Record<string, string | number | undefined>): string[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [`${name}=${value}`]));
}
