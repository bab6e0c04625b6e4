/** Run commands that nobody has vetted in a sandbox, and learn what was enforced. */

export { commit, diff, discard, steps, undo } from "./changes";
export type { CommitOptions, Diff, DiffOptions, Target, UndoOptions } from "./changes";
export type { CommandOptions, ExecOptions, RunOptions, Stdio } from "./command";
export {
  CommandError,
  CommandTimeoutError,
  ConflictError,
  CordonError,
  GoneError,
  InvalidError,
  LimitError,
  NoAnswerError,
  NotFoundError,
  ProtocolError,
  RefusedError,
  SystemCallError,
  UnavailableError,
} from "./errors";
export { Files, Watch } from "./files";
export { doctor, explain, publicKey, removeSnapshot, sandboxes, snapshots, verify, version } from "./host";
export type { Abortable } from "./native";
export type { RunPolicy, SandboxPolicy } from "./options";
export { Process, run, spawn } from "./process";
export type { Change, Changes, Denial, FileEvent, FileInfo, Report, Snapshot } from "./reports";
export { Result } from "./result";
export { Sandbox } from "./sandbox";
export type { ForkOptions, SandboxOptions } from "./sandbox";
