variable "key" {
  sensitive = true
  type      = number
  default   = "hunter2"
}

locals {
  secret = env.TEST_SECRET
  number = tonumber(local.secret)
  twice  = { for k in [local.secret, local.secret] : k => 1 }
  branch = true ? { (local.secret) = [] } : { a = 1 }
  text   = file(local.secret)
  pinned = "hunter2"
}

agent "a" {
  model  = "${local.secret}/model"
  agents = [local.secret]
  mcp "crm" {
    url     = local.secret
    allow   = ["${local.secret}x"]
    confirm = [local.secret]
    params  = { id = tonumber(local.pinned) }
  }
  plugin "budget" {
    command   = ["budget"]
    max_calls = local.secret
    limits    = { (local.secret) = { calls = "x" } }
  }
}
