// usage: node mcp.mjs FOLDER_WITH_THE_CLIENT REVISION CALLS SERVER [ARG...]
// Makes each [tool, arguments, options] call of CALLS through an official client, and prints all that came back as JSON.
// REVISION is "sdk" for @modelcontextprotocol/sdk. For @modelcontextprotocol/client it is "legacy", "auto" or a date.
// The options are the client's own, and "progress" asks for notifications.
import { createRequire } from "node:module";

const [folder, revision, calls, command, ...args] = process.argv.slice(2);
const load = createRequire(`${folder}/`);
const isSdk = revision === "sdk";
const { Client } = load(isSdk ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = load(`@modelcontextprotocol/${isSdk ? "sdk/client/stdio.js" : "client/stdio"}`);

async function call(client, name, values, { progress: wantsProgress, ...options } = {}) {
  const progress = [];
  const request = { name, arguments: values };
  if (wantsProgress) options.onprogress = (note) => progress.push(note.message);
  try {
    const answer = await (isSdk ? client.callTool(request, undefined, options) : client.callTool(request, options));
    return { content: answer.content, failed: answer.isError, progress };
  } catch (error) {
    return { error: error.message, progress };
  }
}

async function main() {
  const mode = /^\d/.test(revision) ? { pin: revision } : revision;
  const client = new Client({ name: "test", version: "1" }, isSdk ? {} : { versionNegotiation: { mode } });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const answers = [];
  for (const each of JSON.parse(calls)) answers.push(await call(client, ...each));
  const negotiated = client.getNegotiatedProtocolVersion?.();
  console.log(JSON.stringify({ negotiated, tools, instructions: client.getInstructions(), answers, errors }));
  await client.close();
}

main();
