// usage: node e2b_prelude.cjs FOLDER_WITH_THE_SDK PACKAGE SCRIPT GIVEN
// Runs a test's script as the body of an async function, with the package's exports and a few helpers in scope.
const assert = require("node:assert/strict");
const { createRequire } = require("node:module");
const { runInThisContext } = require("node:vm");

const [folder, name, script, given] = process.argv.slice(2);
const load = createRequire(`${folder}/`);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function until(condition) {
  const deadline = Date.now() + 60000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `waited in vain for ${condition}`);
    await sleep(20);
  }
}

const sh = async (box, command, options) => (await box.commands.run(command, options)).stdout;

Object.assign(globalThis, load("e2b"), load(name), { assert, require: load, until, sh, given: JSON.parse(given) });
runInThisContext(`(async () => {${script}\n})()`, "script").then(
  () => process.stdout.write("", () => process.exit(0)),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
