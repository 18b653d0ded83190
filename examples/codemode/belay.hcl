agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["lookup", "invoices", "notes"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  plugin "codemode" {}
}
