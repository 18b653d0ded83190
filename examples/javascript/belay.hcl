agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["lookup", "refund"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  plugin "budget" {
    command   = ["go", "run", "../budget"]
    max_calls = 100
  }

  plugin "dry-run" {
    command = ["node", "plugin.js"]
    tools   = ["refund"]
  }
}
