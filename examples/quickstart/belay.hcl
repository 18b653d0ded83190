variable "tenant" {
  default = "acme"
}

agent "support" {
  instruction = "You answer a customer's billing questions."

  # It replays a file, so it needs no key. For a real one: --model anthropic/MODEL
  model = "scripted/script.json"

  mcp "billing" {
    command = ["go", "run", "./server"]
    timeout = "5m" # the first start compiles it
    allow   = ["list_invoices", "get_invoice", "how_to_pay"]

    # The model does not see tenant, and whatever it writes there is replaced.
    params = {
      "*" = { tenant = { value = var.tenant } }
    }
  }

  # The model reaches the other tools from scripts. session, pin and drift are in
  # every chain, and check those calls too.
  plugin "codemode" {
    keep = ["list_invoices", "how_to_pay"]
  }
}
