agent "a" {
  use = ["shard", "both"]
  mcp "both" {
    command = ["x"]
    url     = "https://example.com"
  }
  mcp "neither" {}
  mcp "Both" {}
  mcp "a/b" {
    url     = "example.com/mcp"
    dir     = "."
    allow   = []
    roots   = "kb"
    prefix  = "a b"
    headers = { "X Y" = "1", Host = "h", A = "1\n", a = "2", Who = "3" }
  }
  mcp "crm" {
    url     = "https://user@example.com"
    headers = { Who = caller.subject }
    allow   = ["lookup", "refund", "lookup"]
    confirm = ["refnd"]
    params  = { lookup = { a = 1, a = 2 } }
    oauht {}
  }
  openapi "api" {
    spec  = "https://example.com/openapi.json"
    allow = null
  }
}

mcp "shared" { command = ["x"] }
mcp "both" { command = ["x"] }
provider "local" {}
