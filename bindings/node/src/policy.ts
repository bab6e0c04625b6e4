/** Turns an object of options into the library's settings. */

import { InvalidError } from "./errors";
import { type Handle, call, pathText } from "./native";
import { LONG_LIVED, ONE_SHOT, type Option } from "./options";

export function spell(name: string, kind: string, value: unknown): string {
  if (typeof value === "string" || value instanceof URL) return pathText(value);
  if (typeof value === "boolean" && (kind === "switch" || kind === "choice")) return String(value);
  if (typeof value === "number" && kind === "duration") return `${value}ms`;
  if (typeof value === "number" && kind === "number") return String(value);
  throw new TypeError(`the option ${name} takes a ${kind}, and not ${value === null ? "null" : `a ${typeof value}`}`);
}

/** A value that is undefined is left out, as in child_process. */
function pairs(name: string, record: object): string[] {
  return Object.entries(record).flatMap(([key, value]) => {
    if (key.includes("=")) throw new InvalidError(`${name}: the name '${key}' holds '='`);
    return value === undefined ? [] : [`${key}=${spell(name, "text", value)}`];
  });
}

export function values(name: string, option: Option, value: unknown): string[] {
  if (value === undefined) return [];
  if (option.isList && Array.isArray(value)) {
    // An empty allow-list allows nothing, which leaving it out would not say.
    return !value.length && option.isAllowList ? [""] : value.map((item) => spell(name, option.kind, item));
  }
  // A Map or a Set has no entries that count, and would silently state nothing.
  if (option.hasPairs && typeof value === "object" && value && !(Symbol.iterator in value)) return pairs(name, value);
  return [spell(name, option.kind, value)];
}

export function unknown(name: string): TypeError {
  const [isOneShot, isLongLived] = [ONE_SHOT.has(name), LONG_LIVED.has(name)];
  if (isOneShot && isLongLived)
    return new TypeError(`${name} is for a whole sandbox: give it to Sandbox.create or run`);
  if (isOneShot || isLongLived)
    return new TypeError(`${name} is only for ${isOneShot ? "run and spawn" : "Sandbox.create"}`);
  const plain = (word: string) => word.toLowerCase().replace(/[-_]|s$/g, "");
  const nearest = [...ONE_SHOT.keys(), ...LONG_LIVED.keys()].find((known) => plain(known) === plain(name));
  return new TypeError(`there is no option ${name}${nearest ? `; did you mean ${nearest}?` : ""}`);
}

/** It may read a policy file and a profile. */
export async function makePolicy(options: object, table: ReadonlyMap<string, Option>, tied = false): Promise<Handle> {
  const settings = Object.entries(options).flatMap(([name, value]) => {
    const option = table.get(name);
    if (!option) throw unknown(name);
    return values(name, option, value).flatMap((text) => [option.key, text]);
  });
  return (await call("policy", [settings, Number(tied)])).handle;
}
