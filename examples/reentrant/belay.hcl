agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["lookup", "invoices"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  mcp "reports" {
    command   = ["go", "run", "."]
    reentrant = true
  }
}
