agent "support" {
  instruction = "You talk to the customer. Leave the books to the accountant."
  model       = "scripted/support.json"
  max_tokens  = 200000 # the accountant's tokens count too

  # Each is offered as a tool with one argument, task.
  agents = ["accountant"]
}

# It has a model, servers and a chain of its own. support never sees its tools.
agent "accountant" {
  description = "Answers a question about the customer's invoices."
  model       = "scripted/accountant.json"
  max_turns   = 5

  mcp "billing" {
    command = ["go", "run", "../quickstart/server"]
    timeout = "5m" # the first start compiles it
    allow   = ["list_invoices", "get_invoice"]

    params = {
      "*" = { tenant = { value = "acme" } }
    }
  }
}
