auth {
  none = true
  token "local" { value = "hunter2 hunter2 hunter2" }
  token "oidc:ann" {}
  token "ci" { value = env.TEST_SECRET }
  token "cd" {
    value  = env.TEST_SECRET
    claims = ["a"]
  }
  oidc {
    issuer = "http://login.example.com"
    scopes = ["a b"]

    ignore_claims = ["iss"]
  }
  oidc {}
}

auth {}

agent "a" {
  callers = ["ci", {}, { groups = ["a", "b"] }]

  mcp "crm" {
    url     = "https://example.com"
    shared  = true
    roots   = "client"
    headers = { A = args.id, Host = caller.subject }
  }

  mcp "erp" {
    url     = "https://example.com"
    headers = caller.claims.headers
  }
}
