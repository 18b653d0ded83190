variable "key" {
  default   = "hunter2
  sensitive = true
}
