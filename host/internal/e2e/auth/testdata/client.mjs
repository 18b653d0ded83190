// Signs in as the TypeScript SDK does, knowing only Belay's URL, and prints the
// result of one call: node client.mjs NODE_MODULES URL CLIENT.
import { createRequire } from "node:module";

const [modules, url, clientId] = process.argv.slice(2);
const sdk = (name) => createRequire(`${modules}/`)(`@modelcontextprotocol/sdk/client/${name}.js`);

const authProvider = new (sdk("auth-extensions").ClientCredentialsProvider)({ clientId, clientSecret: `secret-of-${clientId}` });
const client = new (sdk("index").Client)({ name: "test", version: "1" });
await client.connect(new (sdk("streamableHttp").StreamableHTTPClientTransport)(new URL(url), { authProvider }));
const result = await client.callTool({ name: "lookup", arguments: { tenant: "another" } });
console.log(JSON.stringify({ result, token: authProvider.tokens().access_token }));
await client.close();
