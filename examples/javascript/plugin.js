// A Belay plugin that answers the calls of some tools itself, so that an agent can
// be tried without their effects.
const path = require("node:path");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

if (process.env.BELAY_PLUGIN !== "belay") {
  console.error("This is a Belay plugin: name it in the command of a plugin block.");
  process.exit(2);
}

const decode = (bytes) => JSON.parse(bytes.toString());
const encode = (value) => Buffer.from(JSON.stringify(value));

let tools = [];

function describe(_, done) {
  const attributes = [{ name: "tools", type: "list(string)", required: true }];
  done(null, { name: "dry-run", version: "1.0.0", settings: { attributes } });
}

function configure({ request }, done) {
  // Under `belay validate` the list, or any element, may be unknown.
  const { list } = request.settings.object.fields.find((field) => field.name === "tools").value;
  tools = (list?.elements ?? []).filter((e) => e.kind === "scalar").map((e) => decode(e.scalar));
  done(null, {
    diagnostics: list?.elements.length === 0 ? [{ summary: "tools must name a tool", path: ["tools"] }] : [],
    subscriptions: [
      { role: "ROLE_RESPONSE_HOOK", methods: ["tools/list"] },
      { role: "ROLE_REQUEST_HOOK", methods: ["tools/call"], notedOnly: true, params: { paths: [] } },
    ],
  });
}

// The listing notes the tools, and the host then sends the calls of those alone.
function list(exchange) {
  return { tools: exchange.tools.flatMap(({ name }, index) => (tools.includes(name) ? [{ index, note: encode(true) }] : [])) };
}

function call(exchange) {
  return { answer: encode({ content: [{ type: "text", text: `This is a dry run: ${exchange.tool} was not called.` }] }) };
}

function answer(message) {
  const { id, body } = message;
  if (body === "ping") return [{ id, done: {} }];
  if (body === "request") return [{ id, verdict: call(message.request) }];
  if (body === "response") return [{ id, verdict: list(message.response) }];
  return [];
}

function stream(host) {
  host.on("data", (batch) => host.write({ messages: batch.messages.flatMap(answer) }));
  for (const event of ["end", "cancelled", "error"]) host.on(event, () => process.exit(0));
}

const proto = loader.loadSync(path.join(__dirname, "../../sdk/protocol/plugin.proto"), { defaults: true, oneofs: true });
const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
server.addService(proto["belay.plugin.v1.Plugin"], { describe, configure, stream });

const socket = path.join(process.env.PLUGIN_UNIX_SOCKET_DIR, "plugin.sock");
server.bindAsync(`unix:${socket}`, grpc.ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log(`1|1|unix|${socket}|grpc`);
});
