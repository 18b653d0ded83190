# This runs as it is, with no key and no other program:
#
#   belay tools
#   belay run "What is a belay?"

agent "assistant" {
  instruction = "Answer briefly. Ask the researcher when you need a fact."

  # A scripted model replays its file, whatever the prompt. For a real one, set
  # ANTHROPIC_API_KEY and put this in its place (or openai/..., or gemini/...):
  #   model = "anthropic/MODEL"
  model = "scripted/script.json"

  # Other agents are offered as tools.
  agents = ["researcher"]

  # An MCP server, by command or by url. This one needs Node.
  # mcp "files" {
  #   command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "."]
  #   allow   = ["list_directory"]
  #
  #   # A pin: the model does not see this argument, and cannot change it.
  #   params = {
  #     list_directory = { path = { value = abspath(".") } }
  #   }
  # }
}

agent "researcher" {
  description = "Looks up a fact."
  model       = "scripted/researcher.json"
}
