// The loop of program_kernel.py for Node. It is run with -e, so that modules are found from the current folder. The
// inspector's REPL mode allows `await` at the top level, and a `const` to be declared again.
(() => {
  const [file, answers, language] = process.argv.splice(1);
  const { readFileSync, writeFileSync } = require("node:fs");
  const { stripTypeScriptTypes } = require("node:module");
  const { inspect, promisify } = require("node:util");
  const vm = require("node:vm");
  const session = new (require("node:inspector").Session)();
  const post = promisify(session.post).bind(session);
  const own = { import: (name) => import(name) };
  const OWN = "globalThis[Symbol.for('cordon')]";
  const IMPORT = /^[ \t]*import\s+(?:([\w$]+)\s*,?\s*)?(?:\*\s*as\s+([\w$]+)|(\{[^}]*\}))?\s*(?:from\s*)?(["'][^"'\n]+["'])/gm;
  globalThis[Symbol.for("cordon")] = own;

  function compiles(code) {
    try {
      return Boolean(new (async () => {}).constructor(code));
    } catch {
      return false;
    }
  }

  function declaration(usual, whole, named, from) {
    const patterns = [usual && `{ default: ${usual} }`, whole, named?.replace(/\s+as\s+/g, ": ")].filter(Boolean);
    const module = `await ${OWN}.import(${from})`;
    return patterns.map((pattern) => `const ${pattern} = ${module}`).join("; ") || `void (${module})`;
  }

  // A script has no import statement, and the inspector gives it no import() either. The same words in a string or a
  // comment must stay: the code before those is unfinished, and a stray "@" among them does no harm.
  function translate(source) {
    let code = "";
    let at = 0;
    for (const match of source.matchAll(IMPORT)) {
      code += source.slice(at, match.index);
      code += compiles(code) ? declaration(...match.slice(1)) : match[0];
      at = match.index + match[0].length;
    }
    code += source.slice(at);
    const isCode = (index) => !compiles(`${code.slice(0, index)}@${code.slice(index)}`);
    return code.replace(/(?<![.\w$])import\(/g, (call, index) => (isCode(index) ? `${OWN}.import(` : call));
  }

  function read() {
    const source = readFileSync(file, "utf8");
    if (language !== "typescript") return source;
    if (!stripTypeScriptTypes) throw new Error(`TypeScript needs Node 22.13 or later, and this is ${process.version}`);
    return stripTypeScriptTypes(source);
  }

  async function valueOf({ objectId, value, unserializableValue }) {
    const target = (await post("Runtime.evaluate", { expression: OWN, objectGroup: "cell" })).result.objectId;
    const functionDeclaration = "function (value) { this.value = value; }";
    const given = objectId ? { objectId } : unserializableValue ? { unserializableValue } : { value };
    await post("Runtime.callFunctionOn", { objectId: target, functionDeclaration, arguments: [given] });
    await post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
    return own.value;
  }

  async function evaluate() {
    const expression = translate(read());
    own.start = () => post("Runtime.evaluate", { expression, replMode: true, objectGroup: "cell" });
    const { result, exceptionDetails } = await vm.runInThisContext(`${OWN}.start()`, { breakOnSigint: true });
    const value = await valueOf(exceptionDetails?.exception ?? result);
    if (exceptionDetails) throw value;
    return value === undefined ? {} : { text: inspect(value, { depth: 4, maxStringLength: null }) };
  }

  function describe(error) {
    const traceback = typeof error?.stack === "string" ? [error.stack.replace(/\n +at Session.post [^]*/, "")] : [];
    const [name, value] = traceback.length ? [error.name, error.message] : ["Error", inspect(error)];
    return { error: { ename: String(name), evalue: String(value), traceback } };
  }

  session.connect();
  process.removeAllListeners("warning");
  process.on("SIGINT", () => own.interrupt?.(new Error("interrupted")));
  process.on("uncaughtException", (error) => console.error(error));
  process.stdin.on("end", () => process.exit());
  process.stdin.on("data", async () => {
    const interruption = new Promise((_, reject) => (own.interrupt = reject));
    const answer = await Promise.race([evaluate(), interruption]).catch(describe);
    // What a full pipe has not taken yet belongs to this execution.
    for (const stream of [process.stdout, process.stderr]) await new Promise((done) => stream.write("", done));
    writeFileSync(Number(answers), JSON.stringify(answer) + "\n");
  });
})();
