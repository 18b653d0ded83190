variable "address" {
  description = "Where the API listens."
}

agent "support" {
  openapi "crm" {
    spec     = "crm.yaml"
    base_url = "http://${var.address}"
    allow    = ["getCustomer"]
    params   = { getCustomer = { tenant = { value = "acme" } } }
  }
}
