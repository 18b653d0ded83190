agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["lookup"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  plugin "budget" {
    command   = ["go", "run", "."]
    max_calls = 2
    per       = "1h"
  }
}
