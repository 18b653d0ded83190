# What each agent's servers may offer. Commit this file and review its changes.
# "belay drift lock" writes it, and "belay drift diff" compares it with the servers.

version = 1

agent "support" {
  server "crm" {
    instructions = ""

    tools = {
      lookup = {
        inputSchema = {
          properties = {
            link = {}
            tenant = {
              type = "string"
            }
          }
          type = "object"
        }
      }
    }
  }
  server "rival" {
    instructions = ""

    tools = {
    }
  }
}
