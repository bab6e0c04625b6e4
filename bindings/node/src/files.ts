/** A sandbox's files, with exactly a command's view and rights. */

import { constants } from "node:buffer";

import { CordonError, InvalidError, LimitError } from "./errors";
import {
  type Abortable,
  type Handle,
  type Path,
  call,
  only,
  pathText,
  release,
  report,
  toBytes,
  using,
} from "./native";
import type { FileEvent, FileInfo } from "./reports";

interface ReadOptions extends Abortable {
  /** 1 GiB by default. A Buffer holds 4000 MiB at most, and a string 512 MiB. */
  maxBytes?: number | undefined;
}

interface ModeOptions extends Abortable {
  mode?: number | undefined;
}

interface RecursiveOptions extends Abortable {
  recursive?: boolean | undefined;
}

const READ_MAX_BYTES = 1 << 30;
/** With the piece that shows a file to be longer, a Buffer of every version of Node can hold this. */
const BUFFER_MAX_BYTES = 4000 * 2 ** 20;
const WRITE_PIECE_BYTES = 1 << 20;
const RECURSIVE = 2;

function modeOf(options: ModeOptions): number {
  const { mode } = only(options, "mode");
  if (mode === 0) throw new InvalidError("a mode of 0 cannot be given: run chmod in the sandbox");
  return mode ?? 0;
}

/** The changes to a folder, for `for await`. The loop ends once it is closed. */
export class Watch implements AsyncIterable<FileEvent>, Disposable {
  readonly #held: { file: Handle; sandbox: Handle };
  readonly #signal: AbortSignal | undefined;
  readonly #closing = new AbortController();
  #turn: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(file: Handle, sandbox: Handle, signal: AbortSignal | undefined) {
    this.#held = { file, sandbox };
    this.#signal = signal;
  }

  /** Undefined once it is closed. */
  next(): Promise<FileEvent | undefined> {
    // The library's handle is for one thread at a time.
    const event = this.#turn.then(() => this.#receive());
    this.#turn = event.catch(() => "its caller is told");
    return event;
  }

  async #receive(): Promise<FileEvent | undefined> {
    const closed = this.#closing.signal;
    try {
      return await report(
        "file_event",
        [this.#held.file],
        this.#signal ? AbortSignal.any([closed, this.#signal]) : closed,
      );
    } catch (error) {
      if (closed.aborted) return undefined;
      throw error;
    }
  }

  close(): void {
    this.#closing.abort();
    release(this.#held.file);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<FileEvent, void> {
    for (let event; (event = await this.next());) yield event;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** A relative path starts from the sandbox's working directory. */
export class Files {
  readonly #sandbox: Handle;

  /** @internal */
  constructor(sandbox: Handle) {
    this.#sandbox = sandbox;
  }

  async readBytes(path: string, options?: ReadOptions): Promise<Buffer> {
    const { maxBytes = READ_MAX_BYTES, signal } = only(options, "maxBytes");
    const limit = Math.min(maxBytes, BUFFER_MAX_BYTES);
    return using((await call("sandbox_read", [this.#sandbox, path], signal)).handle, async (file) => {
      const { bytes = Buffer.alloc(0) } = await call("file_read", [file, Math.ceil(limit / 1024)], signal);
      if (bytes.length > limit) throw new LimitError(`'${path}' is over ${limit} bytes: use copyOut, or see maxBytes`);
      return bytes;
    });
  }

  async readText(path: string, options?: ReadOptions): Promise<string> {
    const { maxBytes = READ_MAX_BYTES, signal } = only(options, "maxBytes");
    return (
      await this.readBytes(path, { maxBytes: Math.min(maxBytes, constants.MAX_STRING_LENGTH), signal })
    ).toString();
  }

  /** Replaces the file whole or not at all, and makes missing folders. */
  async write(path: string, data: string | Uint8Array, options: ModeOptions = {}): Promise<void> {
    const bytes = toBytes(data);
    if (!(bytes instanceof Uint8Array)) throw new TypeError("the data is neither a string nor a Uint8Array");
    const { signal } = options;
    await using((await call("sandbox_write", [this.#sandbox, path, modeOf(options)], signal)).handle, async (file) => {
      for (let at = 0; at < bytes.length; at += WRITE_PIECE_BYTES) {
        await call("file_write", [file, bytes.subarray(at, at + WRITE_PIECE_BYTES)], signal);
      }
      await call("file_finish", [file], signal);
    });
  }

  /** Of a link itself. */
  async stat(path: string, options?: Abortable): Promise<FileInfo> {
    return report("sandbox_stat", [this.#sandbox, path], only(options).signal);
  }

  async exists(path: string, options?: Abortable): Promise<boolean> {
    try {
      return Boolean(await this.stat(path, options));
    } catch (error) {
      if (error instanceof CordonError && (error.code === "ENOENT" || error.code === "ENOTDIR")) return false;
      throw error;
    }
  }

  async list(path = ".", options?: Abortable): Promise<FileInfo[]> {
    return report("sandbox_list_folder", [this.#sandbox, path], only(options).signal);
  }

  /** As `mkdir -p`. */
  async mkdir(path: string, options: ModeOptions = {}): Promise<void> {
    await call("sandbox_make_folder", [this.#sandbox, path, modeOf(options)], options.signal);
  }

  async move(source: string, target: string, options?: Abortable): Promise<void> {
    await call("sandbox_move", [this.#sandbox, source, target], only(options).signal);
  }

  async remove(path: string, options?: RecursiveOptions): Promise<void> {
    const { recursive, signal } = only(options, "recursive");
    await call("sandbox_remove", [this.#sandbox, path, recursive ? RECURSIVE : 0], signal);
  }

  /** Copies a file or a tree as `cordon cp` does. Gives how many devices, FIFOs and sockets were left out. */
  async copyIn(hostPath: Path, path: string, options?: Abortable): Promise<number> {
    return (await call("sandbox_copy_in", [this.#sandbox, pathText(hostPath), path], only(options).signal)).number;
  }

  async copyOut(path: string, hostPath: Path, options?: Abortable): Promise<number> {
    return (await call("sandbox_copy_out", [this.#sandbox, path, pathText(hostPath)], only(options).signal)).number;
  }

  /** Reports every change that is made after this has resolved. */
  async watch(path = ".", options?: RecursiveOptions): Promise<Watch> {
    const { recursive, signal } = only(options, "recursive");
    const { handle } = await call("sandbox_watch", [this.#sandbox, path, recursive ? RECURSIVE : 0], signal);
    return new Watch(handle, this.#sandbox, signal);
  }
}
