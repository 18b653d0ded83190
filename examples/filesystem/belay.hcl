agent "librarian" {
  instruction = "Say which files of the knowledge base hold the answer."

  mcp "files" {
    command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", "kb"]
    allow   = ["search_files"]

    # The server can reach all of kb, and the agent only this part of it.
    params = {
      search_files = { path = { value = abspath("kb/billing") } }
    }
  }
}
