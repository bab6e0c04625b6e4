import { CommandError, CommandTimeoutError } from "./errors";
import { type Handle, callNow, release } from "./native";
import type { Denial, Report } from "./reports";

/** What a command did, and what was enforced. */
export class Result {
  readonly args: readonly string[];
  /** The command's own status; 128+N after signal N, 124 after a timeout, 127 if it was not found. */
  readonly status: number;
  /** Such as "exited", "signaled", "timeout" or "out_of_memory". */
  readonly outcome: string;
  readonly stdoutBytes: Buffer;
  readonly stderrBytes: Buffer;
  /** With `sign` or `receipt`: the signed envelope, for `verify`. */
  readonly receipt: string | undefined;
  /** Every field, as `cordon run --result` writes them. */
  readonly report: Report;

  /** @internal It takes the handle. */
  constructor(args: readonly string[], handle: Handle) {
    this.args = args;
    this.status = callNow("result_status", handle).number;
    this.stdoutBytes = callNow("result_output", handle, 1).bytes ?? Buffer.alloc(0);
    this.stderrBytes = callNow("result_output", handle, 2).bytes ?? Buffer.alloc(0);
    this.receipt = callNow("result_receipt", handle).text;
    this.report = JSON.parse(callNow("result_json", handle).text) as Report;
    this.outcome = String(this.report.outcome);
    release(handle);
  }

  get ok(): boolean {
    return this.status === 0;
  }

  /** As UTF-8, with U+FFFD for other bytes. `stdoutBytes` is exact. */
  get stdout(): string {
    return this.stdoutBytes.toString();
  }

  get stderr(): string {
    return this.stderrBytes.toString();
  }

  /** Why the command could not be run, or its receipt not be made. */
  get error(): string | undefined {
    return this.#text("error") ?? this.#text("receipt_error");
  }

  get denials(): Denial[] {
    return (this.report.denials ?? []) as Denial[];
  }

  /** The id of what it changed in the host's folders. */
  get step(): string | undefined {
    return this.#text("step");
  }

  /** With `stage`: the id of the changes that wait for `commit`. */
  get stage(): string | undefined {
    return this.#text("stage");
  }

  /** Throws CommandError unless the command succeeded. */
  check(): this {
    if (!this.ok) throw new (this.outcome === "timeout" ? CommandTimeoutError : CommandError)(this);
    return this;
  }

  #text(name: string): string | undefined {
    return (this.report[name] as string | null | undefined) ?? undefined;
  }
}
