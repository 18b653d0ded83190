version: "2"

run:
  build-tags: [integration]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    # Imports point one way, host → sdk ← plugins, so a bundled plugin can use
    # nothing that anyone else's cannot.
    depguard:
      rules:
        sdk:
          list-mode: lax
          files: ["${base-path}/sdk/**", "!$test"]
          allow: &sdk [github.com/belay-mcp/belay/sdk]
          deny:
            - pkg: github.com/belay-mcp/belay
              desc: the SDK imports nothing of the host or the plugins
        plugins:
          list-mode: lax
          files: ["${base-path}/plugins/**", "${base-path}/examples/**", "!$test"]
          allow: *sdk
          deny:
            - pkg: github.com/belay-mcp/belay
              desc: outside tests, plugins and examples import only the SDK from this module
        host:
          list-mode: lax
          files: ["${base-path}/host/**", "!${base-path}/host/cmd/belay/**", "!$test"]
          deny:
            - pkg: github.com/belay-mcp/belay/plugins
              desc: only host/cmd/belay names a bundled plugin
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, io.WriteString]
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    rules:
      - linters: [errcheck]
        text: Error return value of `(.*\.)?Close` is not checked

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
