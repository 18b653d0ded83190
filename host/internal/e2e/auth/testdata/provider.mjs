// Runs oidc-provider on loopback: node provider.mjs NODE_MODULES ADDRESS.
// It makes a new key at each start, so a restart is a rotation.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createRequire } from "node:module";

const [modules, address] = process.argv.slice(2);
const { default: Provider } = createRequire(`${modules}/`)("oidc-provider");
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(`http://${address}`, {
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  clients: ["acme", "bolt"].map((id) => ({
    client_id: id,
    client_secret: `secret-of-${id}`,
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({ scope: "mcp", audience: resource, accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: (_, token) => ({ tenant: token.clientId }),
});
const [host, port] = address.split(":");
provider.listen(Number(port), host, () => console.error("listening"));
