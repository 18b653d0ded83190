variable "tenant" {}
variable "count" {
  type    = number
  default = "many"
}

locals {
  a    = local.b
  b    = [local.a]
  who  = caller.subject
  huge = "n${1e99999999}"
  typo = var.tenat
  all  = env
}

agent "a" {
  description = "${var.tenant} ${try(env.TEST_OPTIONAL, "")} ${env.TEST_UNSET}"
  agents      = ["b", "nobody"]
}
agent "b" { agents = ["a"] }
