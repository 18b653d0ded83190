agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["lookup", "invoices"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  plugin "compose" {
    command = ["go", "run", "."]
  }
}
