agent "support" {
  model     = "antropic/model"
  max_turns = 1.5
  instructions = "Be kind."
  description  = support

  mcp "files" {
    command = "npx -y pkg"
    timeout = 30
    alow    = ["read"]
    dir     = "C:\Users\x"
  }

  mcp "more" {
    command = ["npx -y pkg"]
    dir     = "C:\new\tools"
    env {
      A = "b"
    }
  }
}

agnet "other" {}
auth {}
