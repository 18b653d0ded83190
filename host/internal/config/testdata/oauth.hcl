agent "a" {
  mcp "process" {
    command = ["server"]
    oauth {}
    oauth {}
  }
  mcp "cleartext" {
    url     = "http://crm.example.com/mcp"
    headers = { authorization = "Bearer x" }
    oauth {
      issuer              = "http://login.example.com"
      scopes              = ["a b"]
      audience            = "crm"
      redirect_url        = "http://example.com:80/back"
      client_metadata_url = "https://example.com"
    }
  }
  mcp "anywhere" {
    url = "https://crm.example.com/mcp"
    oauth {
      grant         = "client_credentials"
      client_id     = ""
      client_secret = env.TEST_SECRET
      private_key   = env.TEST_SECRET
    }
  }
  mcp "exchange" {
    url    = "https://crm.example.com/mcp"
    shared = true
    oauth {
      grant     = "token_exchange"
      issuer    = "https://login.example.com"
      client_id = "belay"
      scope     = "a"
    }
  }
}
