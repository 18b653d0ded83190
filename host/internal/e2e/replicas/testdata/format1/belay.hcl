variable "crm" {}
variable "rival" {}

agent "support" {
  model = "scripted/script.json"

  mcp "rival" {
    url = var.rival
  }

  mcp "crm" {
    url = var.crm
  }

  plugin "session" {
    handles = true
    keep    = "876000h"
  }
}
