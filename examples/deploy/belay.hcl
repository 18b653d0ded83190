auth {
  token "ci" {
    value = env.BELAY_TOKEN
  }
}

agent "support" {
  mcp "crm" {
    url = env.CRM_URL
  }
}
