// driver.mjs TEST_URL SERVER_URL
// Hands a scenario's server and context to the test, and ends when that has run Belay.
const [test, url] = process.argv.slice(2);
await fetch(test, { method: "POST", body: new URLSearchParams({ url, context: process.env.MCP_CONFORMANCE_CONTEXT ?? "{}" }) });
