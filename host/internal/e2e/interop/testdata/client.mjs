// client.mjs NODE_MODULES FOLDER OTHER_FOLDER (URL | COMMAND ARG...)
// Drives the three reference servers through Belay with the TypeScript SDK.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, folder, other, target, ...args] = process.argv.slice(2);
const sdk = (path) => createRequire(`${modules}/`)(`@modelcontextprotocol/sdk/${path}.js`);
const types = sdk("types");

const client = new (sdk("client/index").Client)(
  { name: "test", version: "1" },
  { capabilities: { sampling: {}, elicitation: {}, roots: { listChanged: true } } },
);
let askedForRoots = false;
client.setRequestHandler(types.ListRootsRequestSchema, () => {
  askedForRoots = true;
  return { roots: [{ uri: pathToFileURL(other).href }] };
});
client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
  role: "assistant", model: "test", content: { type: "text", text: "a sampled answer" },
}));
client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "an elicited name" } }));
const next = (schema) => new Promise((resolve) => client.setNotificationHandler(schema, resolve));
const call = async (name, given = {}, options) => JSON.stringify(await client.callTool({ name, arguments: given }, undefined, options));

await client.connect(target.startsWith("http")
  ? new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(target))
  : new (sdk("client/stdio").StdioClientTransport)({ command: target, args }));

// A server that is slow to start, or adds tools late, is announced as a change.
for (const wanted = ["trigger-sampling-request", "trigger-elicitation-request", "search_files", "memory_read_graph"]; ; ) {
  const changed = next(types.ToolListChangedNotificationSchema);
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  if (wanted.every((name) => names.includes(name))) break;
  await changed;
}

assert.match(await call("echo", { message: "größe" }), /größe/);
assert.match(await call("get-tiny-image"), /"type":"image"/);
assert.match(await call("get-structured-content", { location: "Chicago" }), /structuredContent/);
assert.match(await call("trigger-sampling-request", { prompt: "hello" }), /a sampled answer/);
assert.match(await call("trigger-elicitation-request"), /an elicited name/);
let steps = 0;
await call("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress: () => steps++ });
assert.ok(steps >= 2, `${steps} progress notifications`); // the SDK drops one that is read with the result

const messages = [];
const research = { name: "simulate-research-query", arguments: { topic: "ropes" } };
for await (const message of client.experimental.tasks.callToolStream(research, types.CallToolResultSchema, { task: {} })) messages.push(message);
assert.equal(messages[0].type, "taskCreated", JSON.stringify(messages[0]));
assert.match(JSON.stringify(messages.at(-1).result), /ropes/);

assert.match(JSON.stringify(await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } })), /Oslo/);
const { completion } = await client.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } });
assert.deepEqual(completion.values, ["Engineering"]);
const { uri } = (await client.listResources()).resources.find((resource) => resource.uri.startsWith("demo:"));
assert.equal((await client.readResource({ uri })).contents[0].uri, uri);
const template = (await client.listResourceTemplates()).resourceTemplates[0].uriTemplate;
assert.equal((await client.readResource({ uri: template.replace(/{.*}/, "7") })).contents.length, 1);
const updated = next(types.ResourceUpdatedNotificationSchema);
await client.subscribeResource({ uri });
await call("toggle-subscriber-updates");
assert.equal((await updated).params.uri, uri);
const logged = next(types.LoggingMessageNotificationSchema);
await client.setLoggingLevel("debug");
await call("toggle-simulated-logging");
await logged;

await call("memory_create_entities", { entities: [{ name: "rope", entityType: "gear", observations: ["60 m"] }] });
assert.match(await call("memory_read_graph"), /60 m/);

await client.sendRootsListChanged();
const allowed = await call("list_allowed_directories");
assert.ok(allowed.includes(folder) && !allowed.includes(other) && !askedForRoots, allowed);
const found = await call("search_files", { path: other, pattern: "*.txt" });
assert.ok(found.includes("inside.txt") && !found.includes("outside.txt"), found);

await client.close();
console.log("done");
