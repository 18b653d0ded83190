// Package interop tests Belay against other people's programs: the official
// conformance suite, the reference servers, and the Go and TypeScript clients.
// Its tests need Node, and so the build tag integration.
package interop
