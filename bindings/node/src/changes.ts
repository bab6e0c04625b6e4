/** What commands changed in the host's folders: steps, which can be undone, and stages, which wait for a commit. */

import { InvalidError, NotFoundError, UnavailableError } from "./errors";
import { type Abortable, type Path, call, filters, only, pathText, report, using } from "./native";
import type { Changes, Report } from "./reports";
import { Result } from "./result";

/** A result, a sandbox, or the id of a step, stage or sandbox. */
export type Target = Result | { readonly id: string } | string;

interface Selection extends Abortable {
  /** They start from the workspace. By default, all. */
  paths?: readonly string[] | undefined;
}

export interface DiffOptions extends Selection {
  /** Of a stage: also the guarded files that a commit would hold back. */
  held?: boolean | undefined;
}

export interface UndoOptions extends Selection {
  /** Overwrite what someone has changed since. */
  force?: boolean | undefined;
  dryRun?: boolean | undefined;
}

export interface CommitOptions extends DiffOptions {
  /** Overwrite what someone has changed since. */
  force?: boolean | undefined;
}

export interface Diff extends Changes {
  /** For `git apply`. It is the command's own bytes, so take care on a terminal. */
  patch: Buffer;
}

const DIFF_HELD = 8,
  FORCE = 1,
  COMMIT_HELD = 2,
  DRY_RUN = 2;

async function hasStage(id: string): Promise<boolean> {
  try {
    const inspect = using((await call("sandbox_open", [id])).handle, (sandbox) =>
      report<Report>("sandbox_inspect", [sandbox]),
    );
    return Boolean((await inspect).staged);
  } catch (error) {
    if (error instanceof NotFoundError) return false;
    throw error;
  }
}

/** Nothing for a command that changed nothing. */
async function identify(target: Target): Promise<{ kind: "stage" | "step"; id: string } | undefined> {
  if (!(target instanceof Result)) {
    const id = typeof target === "string" ? target : target?.id;
    if (typeof id !== "string") throw new TypeError("a result, a sandbox or an id is needed: `steps` lists the ids");
    return { kind: (await hasStage(id)) ? "stage" : "step", id };
  }
  if (target.stage) return { kind: "stage", id: target.stage };
  if (target.step) return { kind: "step", id: target.step };
  if ((target.report.missing as string[] | undefined)?.includes("undo")) {
    throw new UnavailableError("this provider keeps no record of a command's changes: use stage: true");
  }
  return undefined;
}

async function find(target: Target) {
  const found = await identify(target);
  if (!found) throw new NotFoundError("the command changed nothing in the host's folders");
  return found;
}

function selection<T extends Selection>(options: T, ...known: (keyof T & string)[]): readonly string[] | undefined {
  const { paths } = only(options, "paths", ...known);
  if (paths?.length === 0) throw new InvalidError("the list of paths is empty: leave it out to take them all");
  return paths;
}

export async function diff(target: Target, options: DiffOptions = {}): Promise<Diff> {
  const [paths, found] = [selection(options, "held"), await identify(target)];
  const reply =
    found && (await call(`${found.kind}_diff`, [found.id, paths, options.held ? DIFF_HELD : 0], options.signal));
  return { changes: [], ...(JSON.parse(reply?.text ?? "{}") as Report), patch: reply?.bytes ?? Buffer.alloc(0) };
}

/**
 * Takes a step back; of a sandbox, its last. If someone has changed one of its paths since, it rejects with
 * ConflictError and changes nothing. `not_undone` has what had to stay.
 */
export async function undo(target: Target, options: UndoOptions = {}): Promise<Changes> {
  const [paths, { kind, id }] = [selection(options, "force", "dryRun"), await find(target)];
  if (kind === "stage")
    throw new InvalidError("these changes are staged, and have not reached the workspace: use discard");
  return report("step_undo", [id, paths, (options.force ? FORCE : 0) | (options.dryRun ? DRY_RUN : 0)], options.signal);
}

/** Applies a stage whose sandbox has ended, or the files that a step holds: all of them, or none. */
export async function commit(target: Target, options: CommitOptions = {}): Promise<Changes> {
  const [paths, { kind, id }] = [selection(options, "force", "held"), await find(target)];
  const flags = (options.force ? FORCE : 0) | (options.held ? COMMIT_HELD : 0);
  return report(`${kind}_commit`, [id, paths, flags], options.signal);
}

/** Drops a stage, or the record of a step. The workspace stays as it is. */
export async function discard(target: Target, options?: Abortable): Promise<void> {
  const [{ signal }, { kind, id }] = [only(options), await find(target)];
  await call(`${kind}_discard`, [id], signal);
}

/** Those of a sandbox or a workspace, by default the current folder's, newest first. */
export async function steps(
  options?: { workspace?: Path; sandbox?: string; limit?: number } & Abortable,
): Promise<(Report & { id: string })[]> {
  const { workspace, sandbox, limit, signal } = only(options, "workspace", "sandbox", "limit");
  return report("steps", [filters({ workspace: workspace && pathText(workspace), sandbox, limit })], signal);
}
