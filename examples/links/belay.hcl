agent "support" {
  mcp "crm" {
    command = ["go", "run", "../crm"]
    allow   = ["notes"]
    params  = { "*" = { tenant = { value = "acme" } } }
  }

  plugin "links" {
    command = ["go", "run", "."]
    hosts   = ["help.example.com"]
  }
}
