agent "a" {
  plugin "session" {
    handle  = true
    keep    = 30
    capture = [caller.subject]
  }
  plugin "budget" {
    command = ["budget"]
    limits  = { ci = { cals = 1 } }
  }
  plugin "policy" {
    rules "a" {}
    rule { when = true }
    rule "b" { when = caller.subjct == "x" }
    rule "c" { when = args.a ? startwith(args.b, "x") : false }
    rule "d" { when = file(args.path) == "" }
  }
}
