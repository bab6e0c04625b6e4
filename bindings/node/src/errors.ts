/** An exception for each of the library's codes. */

import { getSystemErrorName } from "node:util";

import { LONG_LIVED, ONE_SHOT } from "./options";
import type { Result } from "./result";

/** The message names the cause and the remedy. */
export class CordonError extends Error {
  override name = this.constructor.name;
  /** The system's name for the failure if it had one, as in `fs`: "ENOENT". */
  code: string | undefined;
}

/** Bad input. Nothing was run. */
export class InvalidError extends CordonError {}
/** The policy cannot be enforced here, or the deployment config forbids it. */
export class RefusedError extends CordonError {}
/** There is no such sandbox, snapshot, stage, step, profile or file. */
export class NotFoundError extends CordonError {}
/** The name is taken, or what it names is in use or was changed meanwhile. */
export class ConflictError extends CordonError {}
/** The sandbox has expired, failed or been destroyed. */
export class GoneError extends CordonError {}
/** A stated size, count or rate was passed. */
export class LimitError extends CordonError {}
/** A sandbox, engine or host did not answer in time. */
export class NoAnswerError extends CordonError {}
/** A provider, engine or host cannot be used. */
export class UnavailableError extends CordonError {}
/** The other side sent something malformed. */
export class ProtocolError extends CordonError {}
/** A system call failed: see `code`. */
export class SystemCallError extends CordonError {}

/** A command could not be run, was cut short, or failed under `check`. A missing program has the code "ENOENT". */
export class CommandError extends CordonError {
  declare readonly result: Result;

  constructor(result: Result) {
    const lines = [
      `'${result.args[0]}' ended with the status ${result.status} (${result.outcome})`,
      result.outcome === "killed" && "its sandbox has expired or was destroyed, or it was told to end",
      result.error,
      result.stderrBytes.subarray(-2000).toString().trim(),
      ...result.denials.slice(0, 10).map((denial) => `denied: ${denial.target}; ${denial.remedy ?? denial.rule}`),
    ];
    // An uncaught error goes to a terminal, which the command's words must not control.
    const spell = (control: string) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`;
    super(
      withOptions(
        lines
          .filter(Boolean)
          .join("\n")
          .replace(/(?![\t\n])\p{Cc}/gu, spell),
      ),
    );
    Object.defineProperty(this, "result", { value: result });
    if (result.status === 127 && result.error) this.code = "ENOENT";
  }
}

/** A command was stopped by its `timeout`. The result has its output so far. */
export class CommandTimeoutError extends CommandError {}

const BY_CODE = [
  CordonError,
  InvalidError,
  RefusedError,
  NotFoundError,
  ConflictError,
  GoneError,
  LimitError,
  NoAnswerError,
  UnavailableError,
  ProtocolError,
  SystemCallError,
];

const OPTIONS = new Map([
  ["--force", "force"],
  ["--held", "held"],
]);
for (const [name, option] of [...ONE_SHOT, ...LONG_LIVED]) OPTIONS.set(`--${option.key.replaceAll("_", "-")}`, name);

/** A remedy names the command's flags. They are not replaced, since the message may also quote the user. */
function withOptions(message: string): string {
  const flags = [...new Set(message.match(/--[a-z-]+/g))].filter((flag) => OPTIONS.has(flag));
  const hints = flags.map((flag) => `${flag} is the option ${OPTIONS.get(flag)}`).join(", ");
  return hints ? `${message} (in Node, ${hints})` : message;
}

/** @internal */
export function fromLibrary(code: number, errno: number, message: string): CordonError {
  const error = new (BY_CODE[code] ?? CordonError)(withOptions(message));
  if (errno > 0) error.code = getSystemErrorName(-errno);
  return error;
}
