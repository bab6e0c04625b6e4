/** What belongs to no one sandbox: listings, this host's abilities, and receipts. */

import { InvalidError } from "./errors";
import {
  type Abortable,
  type Path,
  asOptions,
  call,
  callNow,
  filters,
  only,
  pathText,
  report,
  toBytes,
  using,
} from "./native";
import { ONE_SHOT, type RunPolicy } from "./options";
import { makePolicy } from "./policy";
import type { Report, Snapshot } from "./reports";

export const version: string = callNow("version").text;

/** The records that `cordon list` shows, oldest first; with `metadata`, those that have all of it. */
export async function sandboxes(options?: { metadata?: Report } & Abortable): Promise<(Report & { id: string })[]> {
  const { metadata, signal } = only(options, "metadata");
  return report("list", [filters({ metadata: metadata && JSON.stringify(metadata) })], signal);
}

export async function snapshots(options?: { sandbox?: string; name?: string } & Abortable): Promise<Snapshot[]> {
  const { sandbox, name, signal } = only(options, "sandbox", "name");
  return report("snapshots", [filters({ sandbox, name })], signal);
}

/** Sandboxes that were made from it stay whole. */
export async function removeSnapshot(idOrName: string, options?: Abortable): Promise<void> {
  await call("snapshot_remove", [idOrName], only(options).signal);
}

/** What each provider can enforce on this host. */
export async function doctor(options?: Abortable): Promise<Report> {
  return report("doctor", [], only(options).signal);
}

/** What a command would get under these options, and the rule that decides each path or host. It runs nothing. */
export async function explain(subjects: readonly Path[] = [], options: RunPolicy & Abortable = {}): Promise<Report> {
  const { signal, ...others } = asOptions(options);
  return using(await makePolicy(others, ONE_SHOT), async (policy) =>
    report("explain", [policy, subjects.map(pathText)], signal),
  );
}

/** The key that checks this user's receipts, as PEM. */
export async function publicKey(options?: Abortable): Promise<string> {
  return (await call("public_key", [], only(options).signal)).text;
}

interface VerifyOptions extends Abortable {
  /** As PEM. By default, this user's own. */
  key?: string | undefined;
  /** Output that is given must be what the receipt records. */
  stdout?: string | Uint8Array | undefined;
  stderr?: string | Uint8Array | undefined;
}

/** Gives the statement of a receipt that the key has signed. */
export async function verify(
  receipt: string | Uint8Array | undefined,
  options?: VerifyOptions,
): Promise<Report & { predicate: Report }> {
  const { key, stdout, stderr, signal } = only(options, "key", "stdout", "stderr");
  if (!receipt)
    throw new InvalidError("there is no receipt: run the command with sign: true, and see the result's error");
  const statement = (await call("receipt_verify", [toBytes(receipt), key], signal)).text;
  for (const [stream, output] of Object.entries({ stdout, stderr })) {
    if (output !== undefined) await call("receipt_check", [statement, stream, toBytes(output)], signal);
  }
  return JSON.parse(statement) as Report & { predicate: Report };
}
