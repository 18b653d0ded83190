# Build the plugin, and see it deny a call:
#
#   go build
#   belay call refund '{"task": "Refund order 7.", "amount": 900}'

agent "support" {
  # Copy this block into any agent. The path starts at the folder of its file.
  plugin "PLUGIN_NAME" {
    command = ["./PLUGIN_NAME"]
    max     = 500
  }

  # A stand-in for your mcp blocks, which needs no other program.
  agents = ["refund"]
}

agent "refund" {
  description = "Refunds an order."
  model       = "scripted/refund.json"
}
