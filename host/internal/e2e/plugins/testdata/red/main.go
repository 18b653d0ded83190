package main

import "github.com/belay-mcp/belay/host/internal/e2e/plugins/testdata/stamp"

func main() { stamp.Serve("red") }
