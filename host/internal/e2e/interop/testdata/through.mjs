// through.mjs STARTER CLIENT SERVER_URL
// Has the test start a Belay in front of the server, and runs the client against it.
// That Belay lasts as long as this process.
import { spawnSync } from "node:child_process";

const [starter, client, server] = process.argv.slice(2);
const belay = (await fetch(`${starter}?url=${encodeURIComponent(server)}`)).headers.get("Location");
process.exit(spawnSync(client, [belay], { stdio: "inherit" }).status);
