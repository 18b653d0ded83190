plugin "guard" { command = ["guard"] }

agent "drops" {
  chain = ["sesion", "policy"]
  plugin "mine" { command = ["mine"] }
}

agent "moves" {
  chain = ["pin", "guard", "mine"]
  plugin "mine" { command = ["mine"] }
}

agent "changes" {
  plugin "guard" { mode = "audit" }
  plugin "polcy" {}
  plugin "drift" {
    sha256     = "abc"
    on_failure = "pass"
  }
}

agent "unpinned" {
  chain = ["guard"]
  mcp "crm" {
    command = ["crm"]
    params  = {}
  }
}
